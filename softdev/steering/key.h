/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What rules match on, and how they change headers. Both have the ConnectX's layout, on every
 * device: it is the richest, and its commands then need no translation.
 */
#ifndef STEERING_KEY_H
#define STEERING_KEY_H

#include "softdev/base/fields.h"

enum fab_key_section {
	KEY_OUTER = 0x000, /* where each starts, in bytes */
	KEY_MISC = 0x040,
	KEY_INNER = 0x080,
	KEY_MISC2 = 0x0c0,
	KEY_MISC3 = 0x100,
	KEY_MISC4 = 0x140,
	KEY_MISC5 = 0x180,
	KEY_SECTION_SIZE = 64,
	KEY_SIZE = 512,
};

/* A frame's fields, a mask over them, or the values under a mask. */
union fab_key {
	uint8_t bytes[KEY_SIZE];
	uint64_t words[KEY_SIZE / sizeof(uint64_t)];
};

/* In KEY_OUTER and KEY_INNER. An IPv4 address is the last word of an IPv6 one. */
enum {
	KEY_SOURCE_MAC_AT = 0,
	KEY_ETHERTYPE = FIELD(0x30, 16),
	KEY_DESTINATION_MAC_AT = 8,
	KEY_VLAN = FIELD(0x70, 16),
	KEY_PROTOCOL = FIELD(0x80, 8),
	KEY_TRAFFIC_CLASS = FIELD(0x88, 8),
	KEY_HAS_CVLAN = FIELD(0x90, 1),
	KEY_HAS_SVLAN = FIELD(0x91, 1),
	KEY_FRAGMENT = FIELD(0x92, 1),
	KEY_IP_VERSION = FIELD(0x93, 4),
	KEY_TCP_FLAGS = FIELD(0x97, 9),
	KEY_TCP_PORTS = FIELD(0xa0, 32), /* the source's, then the destination's */
	KEY_IPV4_WORDS = FIELD(0xd0, 4),
	KEY_HOPS = FIELD(0xd8, 8),
	KEY_UDP_PORTS = FIELD(0xe0, 32),
	KEY_SOURCE_IPV6_AT = 32,
	KEY_SOURCE_IPV4 = FIELD(0x160, 32),
	KEY_DESTINATION_IPV6_AT = 48,
	KEY_DESTINATION_IPV4 = FIELD(0x1e0, 32),
};

#define KEY_FIELD(section, first_bit, width) FIELD_AT(KEY_##section, FIELD(first_bit, width))

/* From the start of the key. */
enum {
	KEY_GRE_FLAGS = KEY_FIELD(MISC, 0x00, 4),
	KEY_SENDER = KEY_FIELD(MISC, 0x08, 24),
	KEY_OUTER_SECOND_VLAN = KEY_FIELD(MISC, 0x40, 16),
	KEY_INNER_SECOND_VLAN = KEY_FIELD(MISC, 0x50, 16),
	KEY_OUTER_HAS_SECOND_CVLAN = KEY_FIELD(MISC, 0x60, 1),
	KEY_INNER_HAS_SECOND_CVLAN = KEY_FIELD(MISC, 0x61, 1),
	KEY_OUTER_HAS_SECOND_SVLAN = KEY_FIELD(MISC, 0x62, 1),
	KEY_INNER_HAS_SECOND_SVLAN = KEY_FIELD(MISC, 0x63, 1),
	KEY_GRE_PROTOCOL = KEY_FIELD(MISC, 0x70, 16),
	KEY_GRE_KEY = KEY_FIELD(MISC, 0x80, 32),
	KEY_VXLAN_VNI = KEY_FIELD(MISC, 0xa0, 24),
	KEY_BTH_OPCODE = KEY_FIELD(MISC, 0xb8, 8),
	KEY_GENEVE_VNI = KEY_FIELD(MISC, 0xc0, 24),
	KEY_GENEVE_OAM = KEY_FIELD(MISC, 0xdf, 1),
	KEY_OUTER_FLOW_LABEL = KEY_FIELD(MISC, 0xec, 20),
	KEY_INNER_FLOW_LABEL = KEY_FIELD(MISC, 0x10c, 20),
	KEY_GENEVE_OPTION_WORDS = KEY_FIELD(MISC, 0x12a, 6),
	KEY_GENEVE_PROTOCOL = KEY_FIELD(MISC, 0x130, 16),
	KEY_BTH_QP = KEY_FIELD(MISC, 0x148, 24),
	KEY_INNER_SPI = KEY_FIELD(MISC, 0x160, 32),
	KEY_OUTER_SPI = KEY_FIELD(MISC, 0x180, 32),

	KEY_OUTER_MPLS = KEY_FIELD(MISC2, 0x00, 32),
	KEY_INNER_MPLS = KEY_FIELD(MISC2, 0x20, 32),
	KEY_MPLS_OVER_GRE = KEY_FIELD(MISC2, 0x40, 32),
	KEY_MPLS_OVER_UDP = KEY_FIELD(MISC2, 0x60, 32),
	KEY_FIRST_REGISTER = KEY_FIELD(MISC2, 0x160, 32), /* each further one lies a word lower */
	KEY_SENDER_REGISTER = KEY_FIELD(MISC2, 0x180, 32),

	KEY_INNER_TCP_SEQUENCE = KEY_FIELD(MISC3, 0x00, 32),
	KEY_OUTER_TCP_SEQUENCE = KEY_FIELD(MISC3, 0x20, 32),
	KEY_INNER_TCP_ACK = KEY_FIELD(MISC3, 0x40, 32),
	KEY_OUTER_TCP_ACK = KEY_FIELD(MISC3, 0x60, 32),
	KEY_GPE_VNI = KEY_FIELD(MISC3, 0x88, 24),
	KEY_GPE_PROTOCOL = KEY_FIELD(MISC3, 0xa0, 8),
	KEY_GPE_FLAGS = KEY_FIELD(MISC3, 0xa8, 8),
	KEY_ICMP_DATA = KEY_FIELD(MISC3, 0xc0, 32),
	KEY_ICMPV6_DATA = KEY_FIELD(MISC3, 0xe0, 32),
	KEY_ICMP_KIND = KEY_FIELD(MISC3, 0x100, 16), /* the type, then the code */
	KEY_ICMPV6_KIND = KEY_FIELD(MISC3, 0x110, 16),
};

/* One change to a header or a register. */
enum {
	EDIT_SIZE = 8,
	EDIT_KIND = FIELD(0x00, 4),
	EDIT_FIELD = FIELD(0x04, 12),
	EDIT_SHIFT = FIELD(0x13, 5), /* from the field's lowest bit */
	EDIT_WIDTH = FIELD(0x1b, 5), /* 0 stands for 32 */
	EDIT_DATA = FIELD(0x20, 32),
	EDIT_COPY_FIELD = FIELD(0x24, 12),
	EDIT_COPY_SHIFT = FIELD(0x33, 5),

	EDIT_SET = 1,
	EDIT_ADD = 2,
	EDIT_COPY = 3,
};

#pragma GCC visibility push(default)

/* The first bit of value that mask lacks, or -1. */
int fab_key_bit_outside(const union fab_key *value, const union fab_key *mask);

/* The first bit of mask that lies in no field above, or -1. */
int fab_key_unknown_bit(const union fab_key *mask);

/* Clears the sections that have no bit in `sections`, whose lowest stands for the first. */
void fab_key_keep_sections(union fab_key *key, unsigned int sections);

/* Its place, as the firmware's manual gives it. */
struct fab_key_place {
	char text[48];
} fab_key_describe_bit(int bit);

/* NULL, or why the edit cannot be made. */
const char *fab_edit_fault(const uint8_t *edit);

#pragma GCC visibility pop

#endif
