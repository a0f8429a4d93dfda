// SPDX-License-Identifier: BSD-2-Clause
/* Translates ibv_create_flow()'s specs. It accepts the fields that Linux's mlx5 driver does. */
#include <net/ethernet.h>
#include <netinet/in.h>

#include "softdev/kernel/uverbs/flow.h"

enum {
	MAX_SPECS = 10,
	MAX_PIECES = 6,
};

union filter {
	struct ib_uverbs_flow_eth_filter eth;
	struct ib_uverbs_flow_ipv4_filter ipv4;
	struct ib_uverbs_flow_ipv6_filter ipv6;
	struct ib_uverbs_flow_tcp_udp_filter tcp_udp;
	struct ib_uverbs_flow_tunnel_filter tunnel;
	struct ib_uverbs_flow_spec_esp_filter spec_esp;
	struct ib_uverbs_flow_gre_filter gre;
	struct ib_uverbs_flow_mpls_filter mpls;
	uint8_t bytes[sizeof(struct ib_uverbs_flow_ipv6_filter)];
};

/* Some bytes of a filter, and where they go in the key: for an outer spec, and an inner one. */
struct piece {
	uint8_t from, size;
	uint16_t to[2];
};

/* clang-format off */
#define BYTE_OF(field) (((field) >> 8) / 8)
#define PIECE(member, skipped, outer, inner) \
	{ offsetof(union filter, member) + (skipped), \
	  sizeof(((union filter *)0)->member) - (skipped), { outer, inner } }
#define LAYER(member, at) PIECE(member, 0, KEY_OUTER + (at), KEY_INNER + (at))
#define PORTS(field) \
	LAYER(tcp_udp.src_port, BYTE_OF(field)), LAYER(tcp_udp.dst_port, BYTE_OF(field) + 2)
#define MISC(member, skipped, field) PIECE(member, skipped, BYTE_OF(field), BYTE_OF(field))
#define FILTER(type, member) IBV_FLOW_SPEC_##type, #type, sizeof(((union filter *)0)->member)

/* The kernel's IPV4 is the library's IPV4_EXT. A mask may have no bit outside the pieces. */
static const struct layout {
	uint32_t type;
	const char *name;
	uint8_t size;
	uint8_t ip_version, protocol; /* that it implies */
	struct piece pieces[MAX_PIECES];
} layouts[] = {
	{ FILTER(ETH, eth), .pieces = {
		LAYER(eth.dst_mac, KEY_DESTINATION_MAC_AT), LAYER(eth.src_mac, KEY_SOURCE_MAC_AT),
		LAYER(eth.ether_type, BYTE_OF(KEY_ETHERTYPE)), LAYER(eth.vlan_tag, BYTE_OF(KEY_VLAN)) } },
	{ FILTER(IPV4, ipv4), .ip_version = 4, .pieces = {
		LAYER(ipv4.src_ip, BYTE_OF(KEY_SOURCE_IPV4)),
		LAYER(ipv4.dst_ip, BYTE_OF(KEY_DESTINATION_IPV4)),
		LAYER(ipv4.proto, BYTE_OF(KEY_PROTOCOL)), LAYER(ipv4.tos, BYTE_OF(KEY_TRAFFIC_CLASS)) } },
	{ FILTER(IPV6, ipv6), .ip_version = 6, .pieces = {
		LAYER(ipv6.src_ip, KEY_SOURCE_IPV6_AT), LAYER(ipv6.dst_ip, KEY_DESTINATION_IPV6_AT),
		PIECE(ipv6.flow_label, 1, BYTE_OF(KEY_OUTER_FLOW_LABEL), BYTE_OF(KEY_INNER_FLOW_LABEL)),
		LAYER(ipv6.next_hdr, BYTE_OF(KEY_PROTOCOL)),
		LAYER(ipv6.traffic_class, BYTE_OF(KEY_TRAFFIC_CLASS)) } },
	{ FILTER(TCP, tcp_udp), .protocol = IPPROTO_TCP, .pieces = { PORTS(KEY_TCP_PORTS) } },
	{ FILTER(UDP, tcp_udp), .protocol = IPPROTO_UDP, .pieces = { PORTS(KEY_UDP_PORTS) } },
	{ FILTER(VXLAN_TUNNEL, tunnel), .pieces = { MISC(tunnel.tunnel_id, 1, KEY_VXLAN_VNI) } },
	{ FILTER(GRE, gre), .protocol = IPPROTO_GRE, .pieces = {
		MISC(gre.protocol, 0, KEY_GRE_PROTOCOL), MISC(gre.key, 0, KEY_GRE_KEY) } },
	{ FILTER(MPLS, mpls), .pieces = {
		PIECE(mpls.label, 0, BYTE_OF(KEY_OUTER_MPLS), BYTE_OF(KEY_INNER_MPLS)) } },
};

/* A label's place depends on the spec before it. */
static const struct layout label_over_udp = {
	FILTER(MPLS, mpls), .pieces = { MISC(mpls.label, 0, KEY_MPLS_OVER_UDP) }
}, label_over_gre = {
	FILTER(MPLS, mpls), .pieces = { MISC(mpls.label, 0, KEY_MPLS_OVER_GRE) }
};
/* clang-format on */

struct reading {
	struct uverbs_call *call;
	struct uverbs_flow *flow;
	unsigned int index;
	uint32_t last_type;
	bool only_multicast;
};

#define refuse(reading, error, rule, format, ...)                                                  \
	uverbs_reject((reading)->call, error, rule, "spec %u " format, (reading)->index,           \
		      ##__VA_ARGS__)

static const struct layout *layout_of(uint32_t type, uint32_t last_type)
{
	if (type == IBV_FLOW_SPEC_MPLS && last_type == IBV_FLOW_SPEC_UDP)
		return &label_over_udp;
	if (type == IBV_FLOW_SPEC_MPLS && last_type == IBV_FLOW_SPEC_GRE)
		return &label_over_gre;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].type == type)
			return &layouts[i];
	return NULL;
}

static void match_whole(struct uverbs_flow *flow, unsigned int field, uint32_t value)
{
	field_set(flow->mask.bytes, field, UINT32_MAX);
	field_set(flow->value.bytes, field, value);
}

/* Leaves in mask what has no place in the key. */
static void place_pieces(struct uverbs_flow *flow, const struct layout *layout, bool inner,
			 const union filter *value, union filter *mask)
{
	for (const struct piece *piece = layout->pieces; piece->size; piece++) {
		uint8_t *masked = mask->bytes + piece->from;

		/* These two count only with a mask. In any other, a stray value is an error. */
		if (uverbs_is_zero(masked, piece->size) &&
		    (piece->to[0] == BYTE_OF(KEY_PROTOCOL) || piece->to[0] == BYTE_OF(KEY_VLAN)))
			continue;
		memcpy(flow->value.bytes + piece->to[inner], value->bytes + piece->from,
		       piece->size);
		memcpy(flow->mask.bytes + piece->to[inner], masked, piece->size);
		memset(masked, 0, piece->size);
	}
}

static bool is_for_multicasts(uint32_t type, const union filter *value, const union filter *mask)
{
	if (type == IBV_FLOW_SPEC_IPV4)
		return IN_MULTICAST(be32toh(value->ipv4.dst_ip));
	return type == IBV_FLOW_SPEC_ETH && value->eth.dst_mac[0] & mask->eth.dst_mac[0] & 1;
}

static int add_filter(struct reading *reading, const struct layout *layout, bool inner,
		      const union filter *value, union filter *mask)
{
	const unsigned int section = inner ? KEY_INNER : KEY_OUTER;
	const unsigned int protocol = FIELD_AT(section, KEY_PROTOCOL);
	struct uverbs_flow *flow = reading->flow;
	uint8_t asked = field_get(flow->value.bytes, protocol);
	bool was_asked = field_get(flow->mask.bytes, protocol);

	if (layout->type == IBV_FLOW_SPEC_ETH && mask->eth.vlan_tag)
		match_whole(flow, FIELD_AT(section, KEY_HAS_CVLAN), 1);
	place_pieces(flow, layout, inner, value, mask);
	if (layout->ip_version)
		match_whole(flow, FIELD_AT(section, KEY_IP_VERSION), layout->ip_version);
	if (layout->protocol)
		match_whole(flow, protocol, layout->protocol);
	if (was_asked && asked != field_get(flow->value.bytes, protocol))
		return refuse(reading, EINVAL, RULE_FLOW_SPECS_DISAGREE,
			      "(%s) is for another IP protocol than an earlier spec's %u",
			      layout->name, asked);
	if (fab_key_unknown_bit(&flow->mask) >= 0 ||
	    (layout->type == IBV_FLOW_SPEC_VXLAN_TUNNEL && mask->bytes[0]) ||
	    (layout->type == IBV_FLOW_SPEC_IPV6 && mask->ipv6.flow_label))
		return refuse(reading, EINVAL, RULE_FLOW_FIELD,
			      "(%s) has too wide a mask: a flow label has 20 bits, and a VNI 24",
			      layout->name);
	if (!uverbs_is_zero(mask, sizeof(*mask)))
		return refuse(reading, EOPNOTSUPP, RULE_FLOW_FIELD,
			      "(%s) masks a field that no rule can match: ttl, hop_limit, or the "
			      "flags of IPv4 or GRE",
			      layout->name);
	return 0;
}

static int read_filter(struct reading *reading, uint32_t type, const char *body, size_t size)
{
	const struct layout *layout = layout_of(type & ~IBV_FLOW_SPEC_INNER, reading->last_type);
	union filter value = { .bytes = { 0 } }, mask = value;
	const size_t half = size / 2;

	if ((type & ~IBV_FLOW_SPEC_INNER) == IBV_FLOW_SPEC_ESP)
		return refuse(reading, EOPNOTSUPP, RULE_FLOW_FIELD,
			      "is ESP, which no rule can match");
	if (!layout || type == (IBV_FLOW_SPEC_INNER | IBV_FLOW_SPEC_VXLAN_TUNNEL))
		return refuse(reading, EINVAL, RULE_MLX5_FLOW_SPEC,
			      "has type %#x, which is unknown", type);
	if (!half || half % sizeof(uint32_t) ||
	    (half > layout->size &&
	     !uverbs_is_zero(body + half + layout->size, half - layout->size)))
		return refuse(reading, EINVAL, RULE_MLX5_FLOW_SPEC,
			      "(%s) has a filter of %zu bytes; it takes whole words, up to %u",
			      layout->name, half, layout->size);
	memcpy(&value, body, MIN(half, layout->size));
	memcpy(&mask, body + half, MIN(half, layout->size));
	if (!reading->index)
		reading->only_multicast = is_for_multicasts(type, &value, &mask);
	return add_filter(reading, layout, type & IBV_FLOW_SPEC_INNER, &value, &mask);
}

/* Each but DROP has a word, and a reserved one. */
static int read_action(struct reading *reading, uint32_t type, const char *body, size_t size)
{
	const struct uverbs_driver *driver = reading->call->context->driver;
	uint32_t words[2] = { 0 };
	size_t expected = type == IBV_FLOW_SPEC_ACTION_DROP ? 0 : sizeof(words);

	if (size != expected)
		return refuse(reading, EINVAL, RULE_MLX5_FLOW_SPEC,
			      "has %zu bytes after its header; that action takes %zu", size,
			      expected);
	memcpy(words, body, size);
	if (type == IBV_FLOW_SPEC_ACTION_DROP) {
		reading->flow->actions.drops = true;
		return 0;
	}
	if (type == IBV_FLOW_SPEC_ACTION_TAG)
		return uverbs_flow_set_tag(reading->call, reading->flow, words[0]);
	if (!driver->add_flow_action)
		return refuse(reading, EOPNOTSUPP, RULE_FLOW_ACTION,
			      "counts or changes frames; %s only tags and drops them",
			      driver->device_name);
	return driver->add_flow_action(reading->call, reading->flow, type, words[0]);
}

static int check_ethertype(struct uverbs_call *call, const struct uverbs_flow *flow,
			   unsigned int section)
{
	const uint8_t *value = flow->value.bytes + section;
	uint16_t mask = field_get(flow->mask.bytes + section, KEY_ETHERTYPE);
	uint16_t type = field_get(value, KEY_ETHERTYPE);
	unsigned int version = field_get(value, KEY_IP_VERSION);

	if (!mask || !version ||
	    (mask == UINT16_MAX && (type == (version == 4 ? ETH_P_IP : ETH_P_IPV6) ||
				    type == ETH_P_MPLS_UC || type == ETH_P_MPLS_MC)))
		return 0;
	return uverbs_reject(call, EINVAL, RULE_FLOW_SPECS_DISAGREE,
			     "ether_type is %#x under mask %#x, but another spec is for IPv%u",
			     type, mask, version);
}

int uverbs_flow_read_specs(struct uverbs_call *call, const struct ib_uverbs_flow_attr *attr,
			   struct uverbs_flow *flow, bool *only_multicast)
{
	struct reading reading = { call, flow };
	const char *spec = call->request_tail;
	struct ib_uverbs_flow_spec_hdr header;
	size_t left = attr->size;

	for (; reading.index < attr->num_of_specs && reading.index < MAX_SPECS; reading.index++) {
		int err;

		if (left > call->request_tail_length || left < sizeof(header))
			break;
		memcpy(&header, spec, sizeof(header));
		if (header.size < sizeof(header) || header.size > left || header.reserved)
			break;
		err = (header.type >= IBV_FLOW_SPEC_ACTION_TAG &&
				       header.type <= IBV_FLOW_SPEC_ACTION_COUNT
			       ? read_action
			       : read_filter)(&reading, header.type, spec + sizeof(header),
					      header.size - sizeof(header));
		if (err)
			return err;
		reading.last_type = header.type;
		spec += header.size;
		left -= header.size;
	}
	if (left || reading.index != attr->num_of_specs)
		return uverbs_reject(call, EINVAL, RULE_MLX5_FLOW_SPEC,
				     "num_of_specs is %u and size is %u; at most %d specs must "
				     "fill exactly that",
				     attr->num_of_specs, attr->size, MAX_SPECS);
	*only_multicast = reading.only_multicast;
	return check_ethertype(call, flow, KEY_OUTER) ?: check_ethertype(call, flow, KEY_INNER);
}
