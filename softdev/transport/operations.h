/* SPDX-License-Identifier: BSD-2-Clause */
/* What each opcode does, for both ends of the wire. */
#ifndef TRANSPORT_OPERATIONS_H
#define TRANSPORT_OPERATIONS_H

#include "softdev/link/packet.h"
#include "softdev/transport/cq.h"

/* Those that carry data come first, and those with operands follow a read. */
enum operation_kind {
	OP_SEND,
	OP_WRITE,
	OP_READ,
	OP_ATOMIC,
	OP_ATOMIC_WRITE,
	OP_FLUSH,
	OP_LOCAL, /* it never leaves the requester */
};

struct operation {
	const char *name;
	uint8_t kind; /* enum operation_kind */
	uint8_t wc_opcode;
	uint8_t counted, counted_remotely; /* enum counted */
	uint8_t right;			   /* what the target's key and QP must allow */
	bool immediate;
};

#define SEND OP_SEND, IBV_WC_SEND, COUNTED_SEND, COUNTED_NOTHING, 0
#define WRITE COUNTED_WRITE, COUNTED_REMOTE_WRITE, IBV_ACCESS_REMOTE_WRITE
#define UNCOUNTED COUNTED_NOTHING, COUNTED_NOTHING

/* Here, so that a constant opcode leaves no look-up. */
static const struct operation operations[IBV_WR_ATOMIC_WRITE + 1] = {
	[IBV_WR_SEND] = { "send", SEND },
	[IBV_WR_SEND_WITH_IMM] = { "send", SEND, .immediate = true },
	[IBV_WR_SEND_WITH_INV] = { "send with invalidate", SEND },
	[IBV_WR_RDMA_WRITE] = { "RDMA write", OP_WRITE, IBV_WC_RDMA_WRITE, WRITE },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { "RDMA write", OP_WRITE, IBV_WC_RDMA_WRITE, WRITE,
					 .immediate = true },
	[IBV_WR_ATOMIC_WRITE] = { "atomic write", OP_ATOMIC_WRITE, IBV_WC_ATOMIC_WRITE, WRITE },
	[IBV_WR_RDMA_READ] = { "RDMA read", OP_READ, IBV_WC_RDMA_READ, COUNTED_READ,
			       COUNTED_REMOTE_READ, IBV_ACCESS_REMOTE_READ },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { "compare and swap", OP_ATOMIC, IBV_WC_COMP_SWAP, UNCOUNTED,
					IBV_ACCESS_REMOTE_ATOMIC },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { "fetch and add", OP_ATOMIC, IBV_WC_FETCH_ADD, UNCOUNTED,
					  IBV_ACCESS_REMOTE_ATOMIC },
	[IBV_WR_FLUSH] = { "flush", OP_FLUSH, IBV_WC_FLUSH, UNCOUNTED },
	[IBV_WR_BIND_MW] = { "bind", OP_LOCAL, IBV_WC_BIND_MW, UNCOUNTED },
	[FAB_WR_NOTHING] = { "no-op", OP_LOCAL, IBV_WC_DRIVER1, UNCOUNTED },
	[FAB_WR_MODELS] = { "local operation", OP_LOCAL, IBV_WC_DRIVER1, UNCOUNTED },
	[IBV_WR_LOCAL_INV] = { "local invalidate", OP_LOCAL, IBV_WC_LOCAL_INV, UNCOUNTED },
};

#undef SEND
#undef WRITE
#undef UNCOUNTED

/* Why a responder gave no answer, or called a request invalid. */
enum refusal {
	REFUSAL_NO_ROUTE,
	REFUSAL_OTHER_PORT,
	REFUSAL_NO_QP,
	REFUSAL_PROCESS_GONE,
	REFUSAL_NOT_READY,
	REFUSAL_QP_FAILED,
	REFUSAL_OTHER_PEER,
	REFUSAL_NO_ROUTE_BACK,
	REFUSAL_PSN,
	REFUSAL_QKEY,
	REFUSAL_DC_KEY,
	REFUSAL_MTU,
	REFUSAL_QP_RIGHTS,
	REFUSAL_NO_RESOURCES,
	REFUSAL_TOO_LONG,
	REFUSAL_MISALIGNED,
	REFUSAL_NO_SRQ,
	REFUSAL_INVALIDATE,
	REFUSAL_NO_LINK,
	REFUSAL_DELAY,
	/* The rest are obstacles on the path. */
	REFUSAL_PORT_DOWN,
	REFUSAL_FAR_PORT_DOWN,
	REFUSAL_NO_CARRIER,
	REFUSAL_PARTITION,
	REFUSAL_COUNT
};

/* Each is said of the target QP, as "it". */
extern const char *const refusal_texts[REFUSAL_COUNT] __attribute__((visibility("hidden")));

static inline bool kind_expects_response(enum operation_kind kind)
{
	return kind == OP_READ || kind == OP_ATOMIC;
}

static inline bool kind_is_word_sized(enum operation_kind kind)
{
	return kind == OP_ATOMIC || kind == OP_ATOMIC_WRITE;
}

/* What a one-sided packet's whole message asks of the target's memory. */
static inline struct access packet_access(const struct packet *packet, uint8_t opcode, uint32_t pd)
{
	bool flush = opcode == IBV_WR_FLUSH;

	return (struct access){
		.address = packet->remote_addr,
		.length = flush ? packet->operands[0] : packet->length,
		.key = packet->rkey,
		.pd = pd,
		.rights = flush ? packet->immediate : operations[opcode].right,
	};
}

#endif
