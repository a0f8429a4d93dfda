/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a captured process tells the writer of `anyverbs run --capture`: one datagram for each
 * record, with the data after it. The writer cuts that into a wire's packets, and numbers them.
 */
#ifndef CAPTURE_RECORD_H
#define CAPTURE_RECORD_H

#include "softdev/link/packet.h"

struct capture_end {
	uint64_t guid; /* of its port; 0 if no port has the address */
	union ibv_gid gid;
	uint32_t qpn;
	uint16_t lid;
};

struct capture_path {
	struct capture_end requester, responder;
	uint32_t flow_label;
	uint8_t sl, hop_limit, traffic_class;
	bool is_ethernet;
	bool is_global; /* on InfiniBand, it has a GRH */
};

struct capture_record {
	struct packet packet; /* the request, or a fragment of it. An answer has its verdict */
	struct capture_path path;
	uint64_t time_ns;    /* CLOCK_REALTIME */
	uint64_t started_at; /* tells one life of the requester's QP from the next */
	uint32_t offset;     /* in the message, of the packet's `size` bytes */
	uint32_t serial;     /* the same in each copy of a multicast or a raw frame; or 0 */
	bool is_answer;
	bool is_direct; /* no link carried it, so it has used up no PSN of a route */
};

/* Stores a big-endian number of `size` bytes. */
static inline void put_be(uint8_t *at, uint64_t value, size_t size)
{
	for (; size--; value >>= 8)
		at[size] = value;
}

#endif
