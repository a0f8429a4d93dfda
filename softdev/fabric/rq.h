/* SPDX-License-Identifier: BSD-2-Clause */
/* Receive queues, a QP's own or shared. All under the lock. */
#ifndef FABRIC_RQ_H
#define FABRIC_RQ_H

#include "softdev/fabric/cq.h"

struct fab_rq {
	struct fab_receive_ring ring;
	uint32_t taken;
	uint32_t pd;
	struct fab_qp *qp; /* NULL if shared */
	struct fab_events events;
	void (*refill)(void *cookie);

	/* Of an SRQ */
	uint32_t limit;
	uint32_t number; /* 0 unless XRC */
	struct fab_cq *cq;
	struct list entry;
};

/* A receive that has left its queue and is being filled. */
struct fab_landing {
	struct fab_rq *rq; /* NULL while there is none */
	struct fab_cq *cq;
	const struct fab_counter *counter;
	uint32_t qpn;
	uint32_t num_sge;
	uint64_t wr_id;
	uint64_t capacity;
	struct ibv_sge sge[FAB_MAX_SGE];
};

int fab_rq_init(struct fab_rq *rq, uint32_t pd, uint32_t depth, uint32_t max_sge);
void fab_rq_set_gate(struct fab_rq *rq, enum fab_gate gate);
void fab_rq_check_limit(struct fab_rq *rq, uint32_t waiting);
uint32_t fab_rq_refill(struct fab_rq *rq); /* returns ring.posted */
void fab_srqs_visit_gates(void (*visit)(_Atomic enum fab_gate *gate));
void fab_srqs_forget(void);

/* Moves the oldest receive to a landing, whose cq, counter and qpn the caller sets. */
static inline bool fab_rq_take(struct fab_rq *rq, struct fab_landing *landing)
{
	/* Pairs with fab_rq_submit(). */
	uint32_t posted = atomic_load(&rq->ring.posted);
	const struct fab_receive *receive = fab_ring_slot(&rq->ring.ring, rq->taken);

	if (unlikely(posted == rq->taken || rq->limit))
		posted = fab_rq_refill(rq);
	if (posted == rq->taken)
		return false;
	landing->rq = rq;
	landing->wr_id = receive->wr_id;
	landing->num_sge = receive->num_sge;
	landing->capacity = 0;
	for (uint32_t i = 0; i < receive->num_sge; i++) {
		landing->sge[i] = receive->sge[i];
		landing->capacity += receive->sge[i].length;
	}
	rq->taken++;
	if (unlikely(rq->limit))
		fab_rq_check_limit(rq, posted - rq->taken);
	return true;
}

/* Starts the receive's completion. The caller fills in the rest, and passes it on below. */
static inline struct fab_completion *fab_landing_completion(const struct fab_landing *landing)
{
	struct fab_completion *completion =
		fab_cq_reserve(landing->cq, landing->qpn, landing->wr_id);

	completion->wc.opcode = IBV_WC_RECV;
	completion->driver = landing->rq->ring.driver;
	completion->is_send = false;
	return completion;
}

static inline void fab_landing_complete(struct fab_landing *landing,
					struct fab_completion *completion, bool solicited)
{
	fab_count(landing->counter, !completion->wc.status, completion->wc.byte_len);
	landing->rq = NULL;
	fab_cq_publish(landing->cq, completion, solicited);
}

void fab_landing_fail(struct fab_landing *landing, enum ibv_wc_status status);

/* The sender will not finish its message. Harmless on an empty landing. */
void fab_landing_abort(struct fab_landing *landing);

#endif
