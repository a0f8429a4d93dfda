/* SPDX-License-Identifier: BSD-2-Clause */
/* Ethernet frames with right checksums. */
#ifndef TESTS_SUPPORT_FRAME_BYTES_H
#define TESTS_SUPPORT_FRAME_BYTES_H

#include <netinet/in.h>

#include "random.h"

enum {
	FRAME_MAX = 10000,
	FRAME_IP_AT = 14, /* without a VLAN tag */
};

/* Zero is the default in every field: an empty UDP datagram over IPv4, to station 0. */
struct frame {
	uint8_t station;	     /* the last byte of the target's MAC address */
	uint16_t vlan;		     /* its control word; 0 for no tag */
	const char *source, *target; /* IP addresses of either version */
	uint8_t protocol;
	uint16_t source_port, target_port;
	uint32_t payload_size;
	uint64_t seed; /* of the payload's pattern */
	bool lacks_checksums;
};

#define FRAME(...) (&(struct frame){ __VA_ARGS__ })

/* Writes a MAC address, and returns its end. */
uint8_t *put_station(uint8_t *at, uint8_t station);

/* Returns its length. */
uint32_t frame_write(uint8_t *bytes, const struct frame *frame);

void expect_frame_at(struct place place, const uint8_t *bytes, uint32_t length,
		     const struct frame *frame);
#define expect_frame(...) expect_frame_at(HERE, __VA_ARGS__)

#endif
