// SPDX-License-Identifier: BSD-2-Clause
/* Builds frames byte by byte, sharing nothing with the devices. */
#include "frame_bytes.h"

#include <arpa/inet.h>

static uint8_t *put16(uint8_t *at, unsigned int value)
{
	at[0] = value >> 8;
	at[1] = value;
	return at + 2;
}

uint8_t *put_station(uint8_t *at, uint8_t station)
{
	return mempcpy(at, (uint8_t[]){ 0x02, 0, 0, 0, 1, station }, 6);
}

/* RFC 1071 */
static uint16_t checksum(uint32_t sum, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}

uint32_t frame_write(uint8_t *bytes, const struct frame *frame)
{
	const char *source = frame->source ?: "10.0.0.1", *target = frame->target ?: "10.0.0.2";
	const bool is_ipv6 = strchr(source, ':');
	const uint8_t protocol = frame->protocol ?: IPPROTO_UDP;
	const size_t address_size = is_ipv6 ? 16 : 4, ip_size = is_ipv6 ? 40 : 20;
	const size_t header_size = protocol == IPPROTO_TCP ? 20 : 8;
	const size_t l4_size = header_size + frame->payload_size;
	uint8_t *ip = put_station(put_station(bytes, frame->station), 0xff), *l4, *addresses;
	uint16_t sum;

	if (frame->vlan)
		ip = put16(put16(ip, 0x8100), frame->vlan);
	ip = put16(ip, is_ipv6 ? 0x86dd : 0x0800);
	l4 = ip + ip_size;
	addresses = l4 - 2 * address_size;
	memset(ip, 0, ip_size + header_size);
	ip[0] = is_ipv6 ? 0x60 : 0x45;
	put16(ip + (is_ipv6 ? 4 : 2), l4_size + (is_ipv6 ? 0 : ip_size));
	ip[is_ipv6 ? 6 : 9] = protocol;
	ip[is_ipv6 ? 7 : 8] = 64;
	check(inet_pton(is_ipv6 ? AF_INET6 : AF_INET, source, addresses) == 1 &&
		      inet_pton(is_ipv6 ? AF_INET6 : AF_INET, target, addresses + address_size) ==
			      1,
	      "%s and %s are not two addresses of one version", source, target);
	put16(put16(l4, frame->source_port), frame->target_port);
	if (protocol == IPPROTO_TCP)
		l4[12] = 5 << 4;
	else
		put16(l4 + 4, l4_size);
	fill_pattern(l4 + header_size, frame->payload_size, frame->seed);
	if (frame->lacks_checksums)
		return l4 + l4_size - bytes;
	if (!is_ipv6)
		put16(ip + 10, checksum(0, ip, ip_size));
	sum = checksum(protocol + l4_size, addresses, 2 * address_size + l4_size);
	put16(l4 + (protocol == IPPROTO_TCP ? 16 : 6),
	      sum || protocol == IPPROTO_TCP ? sum : 0xffff);
	return l4 + l4_size - bytes;
}

void expect_frame_at(struct place place, const uint8_t *bytes, uint32_t length,
		     const struct frame *frame)
{
	uint8_t expected[FRAME_MAX];
	uint32_t expected_length = frame_write(expected, frame);

	check_at(place, length == expected_length, "the frame has %u bytes, not %u", length,
		 expected_length);
	for (uint32_t i = 0; i < length; i++)
		check_at(place, bytes[i] == expected[i], "byte %u of %u is %#x, not %#x", i, length,
			 bytes[i], expected[i]);
}
