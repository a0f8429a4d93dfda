/* SPDX-License-Identifier: BSD-2-Clause */
/* What each opcode does, for both ends of the wire. */
#ifndef FABRIC_OPERATIONS_H
#define FABRIC_OPERATIONS_H

#include "softdev/fabric/cq.h"
#include "softdev/fabric/keys.h"

/* Those that carry data come first, and those with operands follow a read. */
enum fab_operation_kind {
	FAB_OP_SEND,
	FAB_OP_WRITE,
	FAB_OP_READ,
	FAB_OP_ATOMIC,
	FAB_OP_ATOMIC_WRITE,
	FAB_OP_FLUSH,
	FAB_OP_LOCAL, /* it never leaves the requester */
};

struct fab_operation {
	const char *name;
	uint8_t kind; /* enum fab_operation_kind */
	uint8_t wc_opcode;
	uint8_t counted, counted_remotely; /* enum fab_counted */
	uint8_t right;			   /* what the target's key and QP must allow */
	bool immediate;
};

extern const struct fab_operation fab_operations[IBV_WR_ATOMIC_WRITE + 1]
	__attribute__((visibility("hidden")));

/* Why a responder gave no answer, or called a request invalid. */
enum fab_reason {
	FAB_REASON_NO_ROUTE,
	FAB_REASON_NO_QP,
	FAB_REASON_PROCESS_GONE,
	FAB_REASON_NOT_READY,
	FAB_REASON_QP_FAILED,
	FAB_REASON_OTHER_PEER,
	FAB_REASON_NO_ROUTE_BACK,
	FAB_REASON_PSN,
	FAB_REASON_QKEY,
	FAB_REASON_DC_KEY,
	FAB_REASON_MTU,
	FAB_REASON_QP_RIGHTS,
	FAB_REASON_NO_RESOURCES,
	FAB_REASON_TOO_LONG,
	FAB_REASON_MISALIGNED,
	FAB_REASON_NO_SRQ,
	FAB_REASON_INVALIDATE,
	FAB_REASON_NO_LINK,
	FAB_REASON_PORT_DOWN,
	FAB_REASON_DELAY,
	FAB_REASON_COUNT
};

/* Each is said of the target QP, as "it". */
extern const char *const fab_reasons[FAB_REASON_COUNT] __attribute__((visibility("hidden")));

static inline bool fab_expects_response(const struct fab_operation *operation)
{
	return operation->kind == FAB_OP_READ || operation->kind == FAB_OP_ATOMIC;
}

/* What a one-sided packet's whole message asks of the target's memory. */
static inline struct fab_access fab_packet_access(const struct fab_packet *packet, uint32_t pd)
{
	bool flush = packet->opcode == IBV_WR_FLUSH;

	return (struct fab_access){
		.address = packet->remote_addr,
		.length = flush ? packet->operands[0] : packet->length,
		.key = packet->rkey,
		.pd = pd,
		.rights = flush ? packet->immediate : fab_operations[packet->opcode].right,
	};
}

#endif
