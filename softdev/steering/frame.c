// SPDX-License-Identifier: BSD-2-Clause
/* Finds a frame's headers. It heeds no length field of theirs, only the frame's own length. */
#include "softdev/steering/inside.h"

enum {
	VXLAN_PORT = 4789,
	VXLAN_GPE_PORT = 4790,
	GENEVE_PORT = 6081,
	MPLS_PORT = 6635,
	TUNNEL_SIZE = 8, /* of the header that the first three share */
	LABEL_SIZE = 4,
	GRE_WORD = 4,
};

/* Each step returns where the next header starts, or 0 if the frame ends first. */

static uint32_t parse_ethernet(const struct fab_frame *frame, struct fab_layers *layers,
			       uint32_t at)
{
	if (!frame_holds(frame, at, ETH_HLEN))
		return 0;
	layers->l2 = at;
	for (at += MACS_SIZE;; at += VLAN_SIZE, layers->vlans++) {
		layers->ethertype = load_bytes(frame->bytes + at, 2);
		if ((layers->ethertype != ETH_P_8021Q && layers->ethertype != ETH_P_8021AD) ||
		    layers->vlans == 2 || !frame_holds(frame, at, VLAN_SIZE + 2))
			return at + 2;
	}
}

static uint32_t skip_labels(const struct fab_frame *frame, uint32_t at)
{
	for (; frame_holds(frame, at, LABEL_SIZE); at += LABEL_SIZE)
		if (frame->bytes[at + 2] & 1) /* the bottom of the stack */
			return at + LABEL_SIZE;
	return 0;
}

static uint32_t parse_ipv4(const struct fab_frame *frame, struct fab_layers *layers, uint32_t at)
{
	const uint8_t *header = frame->bytes + at;
	uint32_t size = (header[0] & 0xf) * 4, fragment;

	if (size < IPV4_SIZE || !frame_holds(frame, at, size))
		return 0;
	fragment = load_bytes(header + 6, 2);
	layers->l3 = at;
	layers->ip_version = 4;
	layers->protocol = header[9];
	layers->fragment = fragment & 0x3fff;
	return fragment & 0x1fff ? 0 : at + size;
}

static bool is_ipv6_option(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT;
}

static uint32_t parse_ipv6(const struct fab_frame *frame, struct fab_layers *layers, uint32_t at)
{
	const uint32_t unit = 8;

	if (!frame_holds(frame, at, IPV6_SIZE))
		return 0;
	layers->l3 = at;
	layers->ip_version = 6;
	layers->protocol = frame->bytes[at + 6];
	for (at += IPV6_SIZE; is_ipv6_option(layers->protocol);) {
		const uint8_t *option = frame->bytes + at;
		bool is_fragment = layers->protocol == IPPROTO_FRAGMENT;

		if (!frame_holds(frame, at, unit))
			return 0;
		layers->protocol = option[0];
		layers->fragment |= is_fragment;
		if (is_fragment && load_bytes(option + 2, 2) >> 3)
			return 0;
		at += is_fragment ? unit : (option[1] + 1) * unit;
	}
	return at;
}

static uint32_t least_size_of(uint8_t protocol)
{
	switch (protocol) {
	case IPPROTO_TCP:
		return TCP_SIZE;
	case IPPROTO_GRE:
		return GRE_WORD;
	default:
		return UDP_SIZE;
	}
}

/* Only the version tells what lies beneath MPLS. */
static void parse_packet(const struct fab_frame *frame, struct fab_layers *layers, uint32_t at)
{
	bool labelled = is_mpls(layers->ethertype);
	unsigned int version;

	if (at && labelled)
		at = skip_labels(frame, at);
	if (!at || !frame_holds(frame, at, 1))
		return;
	version = frame->bytes[at] >> 4;
	if (version == 4 && (labelled || layers->ethertype == ETH_P_IP))
		at = parse_ipv4(frame, layers, at);
	else if (version == 6 && (labelled || layers->ethertype == ETH_P_IPV6))
		at = parse_ipv6(frame, layers, at);
	else
		return;
	if (at && frame_holds(frame, at, least_size_of(layers->protocol)))
		layers->l4 = at;
}

static void enter_tunnel(struct fab_frame *frame, enum fab_tunnel tunnel, uint32_t header,
			 uint32_t size, uint16_t carried)
{
	uint32_t at = header + size;

	if (!frame_holds(frame, header, size))
		return;
	frame->tunnel = tunnel;
	frame->tunnel_header = header;
	frame->tunnel_payload = at;
	if (carried == ETH_P_TEB)
		at = parse_ethernet(frame, &frame->inner, at);
	else
		frame->inner.ethertype = carried;
	parse_packet(frame, &frame->inner, at);
}

static void parse_udp_tunnel(struct fab_frame *frame)
{
	static const uint16_t gpe_protocols[] = { ETH_P_TEB, ETH_P_IP, ETH_P_IPV6, ETH_P_TEB };
	const uint32_t at = frame->outer.l4 + UDP_SIZE;
	const uint8_t *header = frame->bytes + at;

	if (!frame_holds(frame, at, TUNNEL_SIZE))
		return;
	switch (load_bytes(frame->bytes + frame->outer.l4 + 2, 2)) {
	case VXLAN_PORT:
		enter_tunnel(frame, FAB_VXLAN, at, TUNNEL_SIZE, ETH_P_TEB);
		break;
	case VXLAN_GPE_PORT:
		enter_tunnel(frame, FAB_VXLAN_GPE, at, TUNNEL_SIZE,
			     header[3] < ARRAY_SIZE(gpe_protocols) ? gpe_protocols[header[3]] : 0);
		break;
	case GENEVE_PORT:
		enter_tunnel(frame, FAB_GENEVE, at, TUNNEL_SIZE + (header[0] & 0x3f) * 4,
			     load_bytes(header + 2, 2));
		break;
	case MPLS_PORT:
		enter_tunnel(frame, FAB_MPLS_OVER_UDP, at, 0, ETH_P_MPLS_UC);
		break;
	default:
		break;
	}
}

void fab_frame_parse(struct fab_frame *frame)
{
	const uint8_t gre_options = GRE_HAS_CHECKSUM | GRE_HAS_KEY | GRE_HAS_SEQUENCE;
	struct fab_layers *outer = &frame->outer;
	const uint8_t *header;

	frame->outer = frame->inner = (struct fab_layers){ 0 };
	frame->tunnel = FAB_NO_TUNNEL;
	frame->tunnel_header = frame->tunnel_payload = 0;
	parse_packet(frame, outer, parse_ethernet(frame, outer, 0));
	if (!outer->l4 || outer->fragment)
		return;
	header = frame->bytes + outer->l4;
	if (outer->protocol == IPPROTO_UDP)
		parse_udp_tunnel(frame);
	else if (outer->protocol == IPPROTO_GRE)
		enter_tunnel(frame, FAB_GRE, outer->l4,
			     GRE_WORD * (1 + __builtin_popcount(header[0] & gre_options)),
			     load_bytes(header + 2, 2));
	else if (outer->protocol == IPPROTO_IPIP || outer->protocol == IPPROTO_IPV6)
		enter_tunnel(frame, FAB_IP_IN_IP, outer->l4, 0,
			     outer->protocol == IPPROTO_IPIP ? ETH_P_IP : ETH_P_IPV6);
}
