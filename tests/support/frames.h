/* SPDX-License-Identifier: BSD-2-Clause */
/* Ethernet frames with right checksums, and raw packet QPs that send and take them. */
#ifndef TESTS_SUPPORT_FRAMES_H
#define TESTS_SUPPORT_FRAMES_H

#include <netinet/in.h>

#include "traffic.h"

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

/* Returns its length. */
uint32_t frame_write(uint8_t *bytes, const struct frame *frame);

void expect_frame_at(struct place place, const uint8_t *bytes, uint32_t length,
		     const struct frame *frame);
#define expect_frame(...) expect_frame_at(HERE, __VA_ARGS__)

/* Writes it to the endpoint's last FRAME_MAX bytes, sends it and awaits the completion. */
uint32_t frame_send(struct endpoint *endpoint, const struct frame *frame, unsigned int send_flags);

/* A rule that gives the QP one station's frames, with a flow tag unless that is 0. */
struct ibv_flow *flow_to_station(struct ibv_qp *qp, uint8_t station, uint32_t tag);

#endif
