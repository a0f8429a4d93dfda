// SPDX-License-Identifier: BSD-2-Clause
/* Makes a frame's key. One table says where each field comes from, and so which fields exist. */
#include <stdio.h>

#include "softdev/steering/inside.h"

enum {
	ROCE_PORT = 4791,
	BTH_SIZE = 12,
};

enum header {
	/* Of the outer or the inner layers */
	ETHERNET,
	FIRST_VLAN,
	SECOND_VLAN,
	LABEL,
	IPV4,
	IPV6,
	TCP,
	UDP,
	ESP,
	/* Of the outer ones alone */
	ICMP,
	ICMPV6,
	BTH,
	GRE,
	GRE_KEY,
	GRE_LABEL,
	UDP_LABEL,
	VXLAN,
	GPE,
	GENEVE,
	HEADERS
};

/* clang-format off */
#define BOTH(field) { FIELD_AT(KEY_OUTER, field), FIELD_AT(KEY_INNER, field) }
#define PAIR(name) { KEY_OUTER_##name, KEY_INNER_##name }
#define WORD(header, from, to) { header, from, 4, 0, BOTH(FIELD((to) * 8, 32)) }
#define MAC(from, to) WORD(ETHERNET, from, to), { ETHERNET, (from) + 4, 2, 0, BOTH(FIELD((to) * 8 + 32, 16)) }
#define ADDRESS(from, to) \
	WORD(IPV6, from, to), WORD(IPV6, (from) + 4, (to) + 4), \
	WORD(IPV6, (from) + 8, (to) + 8), WORD(IPV6, (from) + 12, (to) + 12)

/* A field is the low bits of some bytes of a header, once they are shifted. */
static const struct source {
	uint8_t header, offset, size, shift;
	unsigned int fields[2]; /* for the outer layers, and the inner */
} sources[] = {
	MAC(0, KEY_DESTINATION_MAC_AT),
	MAC(ETH_ALEN, KEY_SOURCE_MAC_AT),
	{ FIRST_VLAN,   2, 2,  0, BOTH(KEY_VLAN) },
	{ SECOND_VLAN,  2, 2,  0, PAIR(SECOND_VLAN) },
	{ LABEL,        0, 4,  0, PAIR(MPLS) },
	{ IPV4,         0, 1,  0, BOTH(KEY_IPV4_WORDS) },
	{ IPV4,         1, 1,  0, BOTH(KEY_TRAFFIC_CLASS) },
	{ IPV4,         8, 1,  0, BOTH(KEY_HOPS) },
	{ IPV4,        12, 4,  0, BOTH(KEY_SOURCE_IPV4) },
	{ IPV4,        16, 4,  0, BOTH(KEY_DESTINATION_IPV4) },
	{ IPV6,         0, 2,  4, BOTH(KEY_TRAFFIC_CLASS) },
	{ IPV6,         1, 3,  0, PAIR(FLOW_LABEL) },
	{ IPV6,         7, 1,  0, BOTH(KEY_HOPS) },
	ADDRESS(8, KEY_SOURCE_IPV6_AT),
	ADDRESS(24, KEY_DESTINATION_IPV6_AT),
	{ TCP,          0, 4,  0, BOTH(KEY_TCP_PORTS) },
	{ TCP,          4, 4,  0, PAIR(TCP_SEQUENCE) },
	{ TCP,          8, 4,  0, PAIR(TCP_ACK) },
	{ TCP,         12, 2,  0, BOTH(KEY_TCP_FLAGS) },
	{ UDP,          0, 4,  0, BOTH(KEY_UDP_PORTS) },
	{ ESP,          0, 4,  0, PAIR(SPI) },
	{ ICMP,         0, 2,  0, { KEY_ICMP_KIND } },
	{ ICMP,         4, 4,  0, { KEY_ICMP_DATA } },
	{ ICMPV6,       0, 2,  0, { KEY_ICMPV6_KIND } },
	{ ICMPV6,       4, 4,  0, { KEY_ICMPV6_DATA } },
	{ BTH,          0, 1,  0, { KEY_BTH_OPCODE } },
	{ BTH,          5, 3,  0, { KEY_BTH_QP } },
	{ GRE,          0, 1,  4, { KEY_GRE_FLAGS } },
	{ GRE,          2, 2,  0, { KEY_GRE_PROTOCOL } },
	{ GRE_KEY,      0, 4,  0, { KEY_GRE_KEY } },
	{ GRE_LABEL,    0, 4,  0, { KEY_MPLS_OVER_GRE } },
	{ UDP_LABEL,    0, 4,  0, { KEY_MPLS_OVER_UDP } },
	{ VXLAN,        4, 3,  0, { KEY_VXLAN_VNI } },
	{ GPE,          0, 1,  0, { KEY_GPE_FLAGS } },
	{ GPE,          3, 1,  0, { KEY_GPE_PROTOCOL } },
	{ GPE,          4, 3,  0, { KEY_GPE_VNI } },
	{ GENEVE,       0, 1,  0, { KEY_GENEVE_OPTION_WORDS } },
	{ GENEVE,       1, 1,  7, { KEY_GENEVE_OAM } },
	{ GENEVE,       2, 2,  0, { KEY_GENEVE_PROTOCOL } },
	{ GENEVE,       4, 3,  0, { KEY_GENEVE_VNI } },
};

/* The rest are what the parser found. describe_layers() has their values, in this order. */
static const unsigned int findings[][2] = {
	BOTH(KEY_ETHERTYPE), BOTH(KEY_IP_VERSION), BOTH(KEY_PROTOCOL), BOTH(KEY_FRAGMENT),
	BOTH(KEY_HAS_CVLAN), BOTH(KEY_HAS_SVLAN), PAIR(HAS_SECOND_CVLAN), PAIR(HAS_SECOND_SVLAN),
};
/* clang-format on */

static const uint8_t *header_if(const struct fab_frame *frame, bool present, uint32_t at,
				uint32_t size)
{
	return present && frame_holds(frame, at, size) ? frame->bytes + at : NULL;
}

static const uint8_t *l4_of(const struct fab_frame *frame, const struct fab_layers *layers,
			    uint8_t protocol)
{
	return layers->l4 && layers->protocol == protocol ? frame->bytes + layers->l4 : NULL;
}

static void find_layers(const struct fab_frame *frame, const struct fab_layers *layers,
			const uint8_t **headers)
{
	bool has_l2 = layers == &frame->outer || layers->l2;
	uint32_t tags = layers->l2 + MACS_SIZE;

	headers[ETHERNET] = header_if(frame, has_l2, layers->l2, ETH_HLEN);
	headers[FIRST_VLAN] = header_if(frame, layers->vlans > 0, tags, VLAN_SIZE);
	headers[SECOND_VLAN] = header_if(frame, layers->vlans > 1, tags + VLAN_SIZE, VLAN_SIZE);
	headers[LABEL] = header_if(frame, has_l2 && is_mpls(layers->ethertype),
				   tags + layers->vlans * VLAN_SIZE + 2, 4);
	headers[IPV4] = header_if(frame, layers->ip_version == 4, layers->l3, IPV4_SIZE);
	headers[IPV6] = header_if(frame, layers->ip_version == 6, layers->l3, IPV6_SIZE);
	headers[TCP] = l4_of(frame, layers, IPPROTO_TCP);
	headers[UDP] = l4_of(frame, layers, IPPROTO_UDP);
	headers[ESP] = l4_of(frame, layers, IPPROTO_ESP);
}

static void find_outer_headers(const struct fab_frame *frame, const uint8_t **headers)
{
	const uint8_t *udp = headers[UDP], *tunnel = frame->bytes + frame->tunnel_header;
	bool gre = frame->tunnel == FAB_GRE;

	headers[ICMP] = l4_of(frame, &frame->outer, IPPROTO_ICMP);
	headers[ICMPV6] = l4_of(frame, &frame->outer, IPPROTO_ICMPV6);
	headers[BTH] = header_if(frame, udp && load_bytes(udp + 2, 2) == ROCE_PORT,
				 frame->outer.l4 + UDP_SIZE, BTH_SIZE);
	headers[VXLAN] = frame->tunnel == FAB_VXLAN ? tunnel : NULL;
	headers[GPE] = frame->tunnel == FAB_VXLAN_GPE ? tunnel : NULL;
	headers[GENEVE] = frame->tunnel == FAB_GENEVE ? tunnel : NULL;
	headers[GRE] = gre ? tunnel : NULL;
	if (gre && tunnel[0] & GRE_HAS_KEY)
		headers[GRE_KEY] = tunnel + (tunnel[0] & GRE_HAS_CHECKSUM ? 8 : 4);
	headers[GRE_LABEL] = header_if(frame, gre && is_mpls(load_bytes(tunnel + 2, 2)),
				       frame->tunnel_payload, 4);
	headers[UDP_LABEL] =
		header_if(frame, frame->tunnel == FAB_MPLS_OVER_UDP, frame->tunnel_payload, 4);
}

static bool tag_is(const uint8_t *tag, uint16_t type)
{
	return tag && load_bytes(tag, 2) == type;
}

static void describe_layers(const struct fab_layers *layers, const uint8_t *const *headers,
			    bool inner, union fab_key *key)
{
	const uint32_t found[ARRAY_SIZE(findings)] = {
		layers->ethertype,
		layers->ip_version,
		layers->protocol,
		layers->fragment,
		tag_is(headers[FIRST_VLAN], ETH_P_8021Q),
		tag_is(headers[FIRST_VLAN], ETH_P_8021AD),
		tag_is(headers[SECOND_VLAN], ETH_P_8021Q),
		tag_is(headers[SECOND_VLAN], ETH_P_8021AD),
	};

	/* Unrolled, each row becomes a test, a load and a store. */
#pragma GCC unroll 16
	for (size_t i = 0; i < ARRAY_SIZE(findings); i++)
		field_set(key->bytes, findings[i][inner], found[i]);
#pragma GCC unroll 64
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		const struct source *source = &sources[i];
		const uint8_t *header = headers[source->header];

		if (header && source->fields[inner])
			field_set(key->bytes, source->fields[inner],
				  load_bytes(header + source->offset, source->size) >>
					  source->shift);
	}
}

static unsigned int field_of_register(unsigned int number)
{
	return number == FAB_SENDER_REGISTER ? KEY_SENDER_REGISTER
					     : KEY_FIRST_REGISTER - FIELD(32 * number, 0);
}

void key_describe(const struct fab_frame *frame, union fab_key *key)
{
	const uint8_t *outer[HEADERS] = { 0 };

	memset(key, 0, sizeof(*key));
	find_layers(frame, &frame->outer, outer);
	find_outer_headers(frame, outer);
	describe_layers(&frame->outer, outer, false, key);
	if (frame->tunnel) {
		const uint8_t *inner[HEADERS] = { 0 };

		find_layers(frame, &frame->inner, inner);
		describe_layers(&frame->inner, inner, true, key);
	}
	field_set(key->bytes, KEY_SENDER, frame->sender);
	for (unsigned int i = 0; i <= FAB_SENDER_REGISTER; i++)
		field_set(key->bytes, field_of_register(i), frame->registers[i]);
}

int fab_key_bit_outside(const union fab_key *value, const union fab_key *mask)
{
	for (int byte = 0; byte < KEY_SIZE; byte++) {
		unsigned int outside = value->bytes[byte] & ~mask->bytes[byte];

		if (outside)
			return byte * 8 + __builtin_clz(outside) - 24;
	}
	return -1;
}

int fab_key_unknown_bit(const union fab_key *mask)
{
	union fab_key known = { 0 };

	for (int inner = 0; inner < 2; inner++) {
		for (size_t i = 0; i < ARRAY_SIZE(findings); i++)
			field_set(known.bytes, findings[i][inner], UINT32_MAX);
		for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
			if (sources[i].fields[inner])
				field_set(known.bytes, sources[i].fields[inner], UINT32_MAX);
	}
	field_set(known.bytes, KEY_SENDER, UINT32_MAX);
	for (unsigned int i = 0; i <= FAB_SENDER_REGISTER; i++)
		field_set(known.bytes, field_of_register(i), UINT32_MAX);
	return fab_key_bit_outside(mask, &known);
}

void fab_key_keep_sections(union fab_key *key, unsigned int sections)
{
	for (size_t i = 0; i < KEY_SIZE / KEY_SECTION_SIZE; i++)
		if (!(sections >> i & 1))
			memset(key->bytes + i * KEY_SECTION_SIZE, 0, KEY_SECTION_SIZE);
}

struct fab_key_place fab_key_describe_bit(int bit)
{
	static const char *const sections[KEY_SIZE / KEY_SECTION_SIZE] = {
		"outer_headers",     "misc_parameters",	  "inner_headers",     "misc_parameters_2",
		"misc_parameters_3", "misc_parameters_4", "misc_parameters_5", "the reserved end",
	};
	struct fab_key_place place;

	snprintf(place.text, sizeof(place.text), "bit %#x of %s", bit % (KEY_SECTION_SIZE * 8),
		 sections[bit / (KEY_SECTION_SIZE * 8)]);
	return place;
}
