// SPDX-License-Identifier: BSD-2-Clause
/* The checksums of IP, TCP and UDP. A sum is the same in either byte order, so none is swapped. */
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "softdev/transport/wire.h"

/* Where the sums of a frame's outer IP packet are made. Offsets are from the frame's start. */
struct extents {
	uint32_t header_end, end;
	uint32_t addresses, addresses_size;
	uint32_t l4_field; /* 0 unless it is a whole TCP segment or UDP datagram */
};

static uint16_t load_word(const uint8_t *bytes)
{
	uint16_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static uint64_t add_up(const uint8_t *bytes, size_t size)
{
	uint8_t tail[sizeof(uint32_t)] = { 0 };
	uint64_t sum = 0;
	uint32_t word;

	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		sum += word;
	}
	for (size_t i = 0; i < size; i++)
		tail[i] = bytes[i];
	return sum + load_word(tail) + load_word(tail + 2);
}

static uint16_t fold(uint64_t sum)
{
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return sum;
}

static uint32_t find_l4_field(const struct fab_layers *layers, uint32_t end)
{
	if (!layers->l4 || layers->fragment)
		return 0;
	if (layers->protocol == IPPROTO_TCP && layers->l4 + sizeof(struct tcphdr) <= end)
		return layers->l4 + offsetof(struct tcphdr, check);
	if (layers->protocol == IPPROTO_UDP && layers->l4 + sizeof(struct udphdr) <= end)
		return layers->l4 + offsetof(struct udphdr, check);
	return 0;
}

/* False unless the frame holds all of an IP packet. */
static bool measure(const struct fab_frame *frame, struct extents *at)
{
	const uint32_t l3 = frame->outer.l3;
	const uint8_t *ip = frame->bytes + l3;

	if (frame->outer.ip_version == 4)
		*at = (struct extents){
			.header_end = l3 + (ip[0] & 0xf) * 4,
			.end = l3 + be16toh(load_word(ip + offsetof(struct iphdr, tot_len))),
			.addresses = l3 + offsetof(struct iphdr, saddr),
			.addresses_size = 2 * sizeof(struct in_addr),
		};
	else if (frame->outer.ip_version == 6)
		*at = (struct extents){
			.header_end = l3 + sizeof(struct ip6_hdr),
			.end = l3 + sizeof(struct ip6_hdr) +
			       be16toh(load_word(ip + offsetof(struct ip6_hdr, ip6_plen))),
			.addresses = l3 + offsetof(struct ip6_hdr, ip6_src),
			.addresses_size = 2 * sizeof(struct in6_addr),
		};
	else
		return false;
	at->l4_field = find_l4_field(&frame->outer, at->end);
	return at->addresses + at->addresses_size <= at->header_end && at->header_end <= at->end &&
	       at->end <= frame->length;
}

uint32_t fab_frame_packet_end(const struct fab_frame *frame)
{
	struct extents at;

	return measure(frame, &at) ? at.end : 0;
}

static uint64_t sum_between(const struct fab_frame *frame, uint32_t start, uint32_t end)
{
	return add_up(frame->bytes + start, end - start);
}

static uint64_t sum_of_pseudo_header(const struct fab_frame *frame, const struct extents *at)
{
	return add_up(frame->bytes + at->addresses, at->addresses_size) +
	       htobe16(frame->outer.protocol) + htobe16(at->end - frame->outer.l4);
}

struct fab_frame_check fab_frame_check(const struct fab_frame *frame)
{
	const struct fab_layers *layers = &frame->outer;
	struct fab_frame_check check = { 0 };
	uint64_t payload;
	struct extents at;
	uint32_t l4;

	if (!measure(frame, &at))
		return check;
	l4 = at.l4_field ? layers->l4 : at.header_end;
	payload = sum_between(frame, l4, at.end);
	check.sum = fold(sum_between(frame, layers->l3, l4) + payload);
	if (layers->ip_version == 6 ||
	    fold(sum_between(frame, layers->l3, at.header_end)) == UINT16_MAX)
		check.right = FAB_IP_CHECKSUM;
	if (!at.l4_field)
		return check;
	/* Over IPv4, a datagram may go without one. */
	if (layers->protocol == IPPROTO_UDP && !load_word(frame->bytes + at.l4_field)
		    ? layers->ip_version == 4
		    : fold(payload + sum_of_pseudo_header(frame, &at)) == UINT16_MAX)
		check.right |= FAB_L4_CHECKSUM;
	return check;
}

static void store_word(const struct fab_frame *frame, uint32_t field, uint16_t word)
{
	memcpy(frame->room + field, &word, sizeof(word));
}

void fab_frame_fill_checksums(const struct fab_frame *frame, unsigned int which)
{
	const struct fab_layers *layers = &frame->outer;
	struct extents at;
	uint16_t sum;

	if (!measure(frame, &at))
		return;
	if (which & FAB_IP_CHECKSUM && layers->ip_version == 4) {
		const uint32_t field = layers->l3 + offsetof(struct iphdr, check);

		store_word(frame, field, 0);
		store_word(frame, field, ~fold(sum_between(frame, layers->l3, at.header_end)));
	}
	if (!(which & FAB_L4_CHECKSUM) || !at.l4_field)
		return;
	store_word(frame, at.l4_field, 0);
	sum = ~fold(sum_between(frame, layers->l4, at.end) + sum_of_pseudo_header(frame, &at));
	store_word(frame, at.l4_field, sum || layers->protocol != IPPROTO_UDP ? sum : UINT16_MAX);
}
