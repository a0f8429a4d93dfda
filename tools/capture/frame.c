// SPDX-License-Identifier: BSD-2-Clause
/* By the InfiniBand specification: chapters 5, 7.8 and 8.3, and annex A17 for RoCE v2. */
#include "tools/capture/frame.h"

#include <net/ethernet.h>
#include <netinet/in.h>

#include "common/util.h"
#include "softdev/transport/wire.h"

enum {
	LRH_SIZE = 8,
	GRH_SIZE = 40, /* as an IPv6 header */
	IPV4_SIZE = 20,
	UDP_SIZE = 8,
	BTH_SIZE = 12,
	ICRC_SIZE = 4,
	VCRC_SIZE = 2,

	LRH_NEXT_BTH = 2,
	LRH_NEXT_GRH = 3,
	GRH_NEXT_BTH = 0x1b,
	IPV4_DONT_FRAGMENT = 0x4000,
	ROCE_PORT = 4791,
	DEFAULT_PKEY = 0xffff,
	BTH_MIGRATED = 0x40,
};

void frame_add(struct frame *frame, uint64_t value, size_t size)
{
	put_be(frame->bytes + frame->size, value, size);
	frame->size += size;
}

void frame_add_bytes(struct frame *frame, const void *bytes, size_t size)
{
	memcpy(frame->bytes + frame->size, bytes, size);
	frame->size += size;
}

static bool is_ipv4(const struct frame *frame)
{
	return frame->path->is_ethernet && gid_is_ipv4(&frame->path->responder.gid);
}

/* ---- Headers. Their lengths and checksums come later. ---- */

/* A port's is locally administered, and made from its GUID. */
static void add_mac(struct frame *frame, const struct capture_end *end)
{
	uint32_t low = (uint32_t)be64toh(end->gid.global.interface_id);

	if (!gid_is_multicast(&end->gid)) {
		frame_add(frame, 0x02, 1);
		frame_add(frame, end->guid, 5);
	} else if (gid_is_ipv4(&end->gid)) {
		frame_add(frame, UINT64_C(0x01005e000000) | (low & 0x7fffff), ETH_ALEN);
	} else {
		frame_add(frame, UINT64_C(0x333300000000) | low, ETH_ALEN);
	}
}

static void add_grh(struct frame *frame, uint8_t next_header)
{
	const struct capture_path *path = frame->path;

	frame_add(frame, 6U << 28 | path->traffic_class << 20 | path->flow_label, 4);
	frame_add(frame, 0, 2);
	frame_add(frame, next_header, 1);
	frame_add(frame, path->hop_limit, 1);
	frame_add_bytes(frame, &frame->source->gid, sizeof(union ibv_gid));
	frame_add_bytes(frame, &frame->destination->gid, sizeof(union ibv_gid));
}

static void add_ipv4(struct frame *frame)
{
	frame_add(frame, 4 << 4 | IPV4_SIZE / 4, 1);
	frame_add(frame, frame->path->traffic_class, 1);
	frame_add(frame, 0, 4); /* the length and the identification */
	frame_add(frame, IPV4_DONT_FRAGMENT, 2);
	frame_add(frame, frame->path->hop_limit, 1);
	frame_add(frame, IPPROTO_UDP, 1);
	frame_add(frame, 0, 2);
	frame_add_bytes(frame, &frame->source->gid.raw[12], 4);
	frame_add_bytes(frame, &frame->destination->gid.raw[12], 4);
}

/* As Linux spreads connections over a network's paths: both directions get one port. */
static uint16_t source_port(const struct capture_path *path)
{
	uint64_t label = (uint64_t)path->requester.qpn * path->responder.qpn;

	label ^= label >> 20;
	label ^= label >> 40;
	return ibv_flow_label_to_udp_sport(path->flow_label ?: label & IB_GRH_FLOWLABEL_MASK);
}

static void start_roce(struct frame *frame)
{
	add_mac(frame, frame->destination);
	add_mac(frame, frame->source);
	frame_add(frame, is_ipv4(frame) ? ETHERTYPE_IP : ETHERTYPE_IPV6, 2);
	frame->network_at = frame->size;
	if (is_ipv4(frame))
		add_ipv4(frame);
	else
		add_grh(frame, IPPROTO_UDP);
	frame_add(frame, source_port(frame->path), 2);
	frame_add(frame, ROCE_PORT, 2);
	frame_add(frame, 0, 4);
}

static void start_infiniband(struct frame *frame)
{
	const struct capture_path *path = frame->path;

	frame_add(frame, path->sl << 4 | (path->is_global ? LRH_NEXT_GRH : LRH_NEXT_BTH), 2);
	frame_add(frame, frame->destination->lid, 2);
	frame_add(frame, 0, 2);
	frame_add(frame, frame->source->lid, 2);
	frame->network_at = frame->size;
	if (path->is_global)
		add_grh(frame, GRH_NEXT_BTH);
}

void frame_start(struct frame *frame, const struct capture_path *path, bool is_answer,
		 struct bth bth)
{
	frame->path = path;
	frame->source = is_answer ? &path->responder : &path->requester;
	frame->destination = is_answer ? &path->requester : &path->responder;
	frame->size = 0;
	if (path->is_ethernet)
		start_roce(frame);
	else
		start_infiniband(frame);
	frame->transport_at = frame->size;
	frame_add(frame, bth.opcode, 1);
	frame_add(frame, bth.solicited << 7 | BTH_MIGRATED, 1);
	frame_add(frame, DEFAULT_PKEY, 2);
	frame_add(frame, frame->destination->qpn & 0xffffff, 4);
	frame_add(frame, bth.wants_ack << 7, 1);
	frame_add(frame, bth.psn, 3);
}

/* ---- Checksums ---- */

struct crc {
	uint32_t polynomial; /* with its bits reversed */
	uint32_t table[256];
};

static void crc_prepare(struct crc *crc)
{
	for (uint32_t byte = 0; byte < ARRAY_SIZE(crc->table); byte++) {
		uint32_t entry = byte;

		for (int bit = 0; bit < 8; bit++)
			entry = entry >> 1 ^ (entry & 1 ? crc->polynomial : 0);
		crc->table[byte] = entry;
	}
}

static uint32_t crc_add(struct crc *crc, uint32_t sum, const uint8_t *bytes, size_t size)
{
	if (!crc->table[1])
		crc_prepare(crc);
	for (size_t i = 0; i < size; i++)
		sum = sum >> 8 ^ crc->table[(sum ^ bytes[i]) & 0xff];
	return sum;
}

/* Whatever a switch or a router may change counts as ones, and so does the LRH, even on RoCE. */
static uint32_t invariant_crc(const struct frame *frame)
{
	static struct crc crc = { 0xedb88320 };
	uint8_t headers[LRH_SIZE + GRH_SIZE + UDP_SIZE + BTH_SIZE], *network = headers + LRH_SIZE;
	size_t rest_at = frame->transport_at + BTH_SIZE, size = rest_at - frame->network_at;
	uint8_t *bth = network + size - BTH_SIZE;
	uint32_t sum;

	memset(headers, 0xff, LRH_SIZE);
	memcpy(network, frame->bytes + frame->network_at, size);
	if (is_ipv4(frame)) {
		network[1] = network[8] = network[10] = network[11] = 0xff;
	} else if (bth != network) {
		network[0] |= 0x0f;
		network[1] = network[2] = network[3] = network[7] = 0xff;
	} else {
		/* Within a subnet, only the LRH's virtual lane changes. */
		memcpy(headers, frame->bytes, LRH_SIZE);
		headers[0] |= 0xf0;
	}
	if (frame->path->is_ethernet)
		bth[-2] = bth[-1] = 0xff;
	bth[4] = 0xff;
	sum = crc_add(&crc, UINT32_MAX, headers, LRH_SIZE + size);
	return ~crc_add(&crc, sum, frame->bytes + rest_at, frame->size - rest_at);
}

static uint16_t variant_crc(const struct frame *frame)
{
	static struct crc crc = { 0xd008 };

	return ~crc_add(&crc, UINT16_MAX, frame->bytes, frame->size);
}

/* Adapters leave UDP's 0, for the ICRC covers as much. Over IPv6, Wireshark calls that an error. */
static void fill_checksum(struct frame *frame)
{
	struct fab_frame parsed = { .bytes = frame->bytes,
				    .length = frame->size,
				    .room = frame->bytes };

	fab_frame_parse(&parsed);
	fab_frame_fill_checksums(&parsed, is_ipv4(frame) ? FAB_IP_CHECKSUM : FAB_L4_CHECKSUM);
}

/* `end` is that of the ICRC. */
static void fill_lengths(struct frame *frame, size_t end)
{
	uint8_t *network = frame->bytes + frame->network_at;
	size_t udp_at = frame->transport_at - UDP_SIZE;

	if (frame->path->is_ethernet)
		put_be(frame->bytes + udp_at + 4, end - udp_at, 2);
	else
		put_be(frame->bytes + 4, end / 4, 2);
	if (is_ipv4(frame))
		put_be(network + 2, end - frame->network_at, 2);
	else if (frame->transport_at != frame->network_at)
		put_be(network + 4, end - frame->network_at - GRH_SIZE, 2);
}

void frame_finish(struct frame *frame, size_t kept)
{
	size_t padding = -(frame->size - frame->transport_at) % 4;

	frame->bytes[frame->transport_at + 1] |= padding << 4;
	frame_add(frame, 0, padding);
	fill_lengths(frame, frame->size + ICRC_SIZE);
	/* Both go out with their low byte first. */
	frame_add(frame, frame->size < kept ? __builtin_bswap32(invariant_crc(frame)) : 0,
		  ICRC_SIZE);
	if (!frame->path->is_ethernet)
		frame_add(frame, frame->size < kept ? __builtin_bswap16(variant_crc(frame)) : 0,
			  VCRC_SIZE);
	else
		fill_checksum(frame);
}
