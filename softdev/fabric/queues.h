/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The fabric's data path. As with an adapter, a driver writes requests into rings and reads
 * completions from one. Each ring has one producer and one consumer: the driver locks its own
 * side, and checks requests against the queue's limits. Counters wrap.
 */
#ifndef FABRIC_QUEUES_H
#define FABRIC_QUEUES_H

#include <stdatomic.h>

#include "common/util.h"
#include "softdev/fabric/fabric.h"

#pragma GCC visibility push(default)

enum {
	/* With `deliver`: a signaled read or atomic of up to 64 bytes arrives in its completion. */
	FAB_SEND_SCATTER_TO_CQ = 0x80
};

/* For a model: an opcode that does nothing, and completes in its turn. */
#define FAB_WR_NOTHING IBV_WR_DRIVER1

struct fab_request {
	uint64_t wr_id;
	uint8_t opcode; /* enum ibv_wr_opcode */
	uint8_t flags;	/* enum ibv_send_flags, and the one above */
	uint8_t num_sge;
	uint8_t refusal; /* if not 0, a model has explained why it must fail with LOC_QP_OP_ERR */
	uint32_t length; /* of the gather list or the inline data */
	union {
		__be32 imm_data;
		uint32_t invalidate_key;
	};
	uint32_t rkey;		/* or the key that a bind gives its window */
	uint64_t remote_addr;	/* or the start of a window */
	uint32_t remote_number; /* the target of UD, SRD and DC, or an XRC SRQ */
	uint32_t qkey;
	union {
		struct fab_address address; /* UD and SRD */
		struct {
			uint64_t compare_add, swap; /* an atomic write stores swap */
		} atomic;
		struct {
			uint64_t length;
			uint32_t window_key, region_key;
			unsigned int access;
			enum ibv_mw_type type;
		} bind;
		struct {
			uint64_t length;
			uint8_t placement, selectivity;
		} flush;
	};
	struct ibv_sge sge[]; /* or, with IBV_SEND_INLINE, the data */
};

struct fab_receive {
	uint64_t wr_id;
	uint32_t num_sge;
	struct ibv_sge sge[];
};

struct fab_ring {
	char *slots;
	uint32_t stride, mask;
	uint32_t depth; /* how many entries may be outstanding */
};

static inline void *fab_ring_slot(const struct fab_ring *ring, uint32_t index)
{
	return ring->slots + (size_t)(index & ring->mask) * ring->stride;
}

/* What a driver may do with a queue. The fabric changes it as the QP's state changes. */
enum fab_gate {
	FAB_GATE_CLOSED, /* the QP is not ready for requests */
	FAB_GATE_OPEN,
	FAB_GATE_FLUSHING, /* requests complete in error; a receive needs fab_rq_flush() */
	FAB_GATE_ORPHANED, /* inherited over fork() */
};

struct fab_send_ring {
	struct fab_ring ring; /* of struct fab_request */
	_Atomic enum fab_gate gate;
	void *driver;		       /* the driver sets it; completions carry it */
	const void *_Atomic next_line; /* a guess at the shared line that the next request writes */
};

/* First thing in a post: the line then leaves the peer's cache while the request is checked. */
static inline void fab_send_ring_prepare(const struct fab_send_ring *ring)
{
	prefetch_for_write(atomic_load_explicit(&ring->next_line, memory_order_relaxed));
}

struct fab_receive_ring {
	struct fab_ring ring; /* of struct fab_receive */
	_Atomic enum fab_gate gate;
	_Atomic uint32_t posted;
	void *driver;
};

struct fab_completion {
	struct ibv_wc wc;
	uint64_t timestamp;
	void *driver;	     /* of the ring that held the request */
	uint32_t send_index; /* a send's place in its ring */
	bool is_send;
	bool solicited;	       /* for `deliver` */
	const void *scattered; /* for `deliver`: NULL, or wc.byte_len bytes that were not placed */
};

struct fab_completion_ring {
	struct fab_ring ring; /* of struct fab_completion; changes in fab_cq_resize() */
	_Atomic uint32_t produced, consumed;
};

/* A move to RESET empties a QP's rings and keeps their counters. */
struct fab_send_ring *fab_qp_send_ring(struct fab_qp *qp);
struct fab_rq *fab_qp_rq(struct fab_qp *qp); /* its own receive queue, or NULL */
struct fab_receive_ring *fab_rq_ring(struct fab_rq *rq);
struct fab_completion_ring *fab_cq_ring(struct fab_cq *cq);

/* The doorbell: the requests before index `posted` are written. */
void fab_qp_submit(struct fab_qp *qp, uint32_t posted);

void fab_rq_flush(struct fab_rq *rq);

/* Publishes the receives before index `posted`. */
static inline void fab_rq_submit(struct fab_rq *rq, struct fab_receive_ring *ring, uint32_t posted)
{
	/*
	 * Pairs with fab_rq_set_gate(), which stores the gate and then loads posted: one of us
	 * sees the other's store, so a receive that races with an error is still flushed.
	 */
	atomic_store(&ring->posted, posted);
	if (atomic_load(&ring->gate) == FAB_GATE_FLUSHING)
		fab_rq_flush(rq);
}

/* Does the process's pending work on the calling thread. A poller calls it when its CQ is empty. */
void fab_poll(void);

/* Asks for one completion event, for the next completion or the next solicited or failed one. */
void fab_cq_arm(struct fab_cq *cq, bool solicited_only);

#pragma GCC visibility pop

#endif
