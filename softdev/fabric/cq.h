/* SPDX-License-Identifier: BSD-2-Clause */
/* Completion queues and counters, as the rest of the fabric fills them. All under the lock. */
#ifndef FABRIC_CQ_H
#define FABRIC_CQ_H

#include "softdev/fabric/engine.h"
#include "softdev/fabric/queues.h"

enum fab_arming {
	FAB_UNARMED,
	FAB_ARMED_SOLICITED,
	FAB_ARMED
};

struct fab_cq {
	struct fab_completion_ring ring;
	struct fab_cq_attr attr;
	enum fab_arming arming;
	bool failed;
	uint16_t moderation_count, moderation_period_us;
	uint16_t moderated; /* completions that the pending event stands for */
	struct fab_timer moderation_timer, failure_timer;
	struct fab_completion spare; /* for one that the ring cannot take */
};

/* The bit numbers of IBV_QP_ATTACH_COMP_CNTR_OP_*. */
enum fab_counted {
	FAB_COUNT_SEND,
	FAB_COUNT_RECV,
	FAB_COUNT_READ,
	FAB_COUNT_REMOTE_READ,
	FAB_COUNT_WRITE,
	FAB_COUNT_REMOTE_WRITE,
	FAB_COUNT_NOTHING,
};

int fab_ring_init(struct fab_ring *ring, uint32_t depth, size_t entry_size);
void fab_raise(const struct fab_events *events, enum ibv_event_type event);

/* Gives the spare completion to a device model, or else the CQ has overrun. */
void fab_cq_divert(struct fab_cq *cq, bool solicited);
void fab_cq_fail(struct fab_cq *cq); /* and soon its QPs */
void fab_cq_consider_event(struct fab_cq *cq, bool solicited);
bool fab_cqs_are_armed(void);

/* Hands data to a model with the next completion. */
static inline void fab_cq_scatter(struct fab_cq *cq, const void *data)
{
	cq->spare.scattered = data;
}

/* Where to write the next completion. It is blank, but for its QP's number and its wr_id. */
static inline struct fab_completion *fab_cq_reserve(struct fab_cq *cq, uint32_t qpn, uint64_t wr_id)
{
	uint32_t produced = atomic_load_explicit(&cq->ring.produced, memory_order_relaxed);
	/* Pairs with the driver's release of consumed: it has read the slot that we reuse. */
	uint32_t consumed = atomic_load_explicit(&cq->ring.consumed, memory_order_acquire);
	struct fab_completion *completion = fab_ring_slot(&cq->ring.ring, produced);

	if (unlikely(produced - consumed >= cq->ring.ring.depth || cq->failed))
		completion = &cq->spare;
	completion->wc = (struct ibv_wc){ .wr_id = wr_id, .qp_num = qpn };
	return completion;
}

static inline void fab_cq_publish(struct fab_cq *cq, struct fab_completion *completion,
				  bool solicited)
{
	uint32_t produced = atomic_load_explicit(&cq->ring.produced, memory_order_relaxed);

	solicited |= completion->wc.status != IBV_WC_SUCCESS;
	if (unlikely(cq->attr.timestamps))
		completion->timestamp = monotonic_ns();
	if (unlikely(completion == &cq->spare)) {
		fab_cq_divert(cq, solicited);
		return;
	}
	/* Pairs with the driver's acquire of produced: the entry and its data are complete. */
	atomic_store_explicit(&cq->ring.produced, produced + 1, memory_order_release);
	if (unlikely(cq->arming))
		fab_cq_consider_event(cq, solicited);
}

static inline void fab_count(const struct fab_counter *counter, bool succeeded, uint32_t bytes)
{
	if (likely(!counter))
		return;
	if (succeeded)
		fab_counter_advance(counter->completions, counter->counts_bytes ? bytes : 1);
	else
		fab_counter_advance(counter->errors, 1);
}

#endif
