// SPDX-License-Identifier: BSD-2-Clause
/* Receive queues, and the life of shared ones. */
#include "softdev/fabric/rq.h"

#include <stdlib.h>

#include "softdev/fabric/qp.h"
#include "softdev/fabric/source.h"

static struct list srqs = LIST_INITIALIZER(srqs);

int fab_rq_init(struct fab_rq *rq, uint32_t pd, uint32_t depth, uint32_t max_sge)
{
	rq->pd = pd;
	return fab_ring_init(&rq->ring.ring, depth,
			     sizeof(struct fab_receive) + max_sge * sizeof(struct ibv_sge));
}

void fab_rq_set_gate(struct fab_rq *rq, enum fab_gate gate)
{
	/* Pairs with fab_rq_submit(); the load of posted follows in fab_rq_take(). */
	atomic_store(&rq->ring.gate, gate);
}

void fab_rq_check_limit(struct fab_rq *rq, uint32_t waiting)
{
	if (waiting >= rq->limit)
		return;
	rq->limit = 0;
	fab_raise(&rq->events, IBV_EVENT_SRQ_LIMIT_REACHED);
}

uint32_t fab_rq_refill(struct fab_rq *rq)
{
	if (rq->refill && rq->ring.gate != FAB_GATE_CLOSED)
		rq->refill(rq->events.cookie);
	return rq->ring.posted;
}

void fab_rq_flush(struct fab_rq *rq)
{
	fab_lock();
	if (rq->ring.gate == FAB_GATE_FLUSHING)
		fab_qp_flush_receives(rq->qp);
	fab_unlock();
}

struct fab_receive_ring *fab_rq_ring(struct fab_rq *rq)
{
	return &rq->ring;
}

void fab_landing_fail(struct fab_landing *landing, enum ibv_wc_status status)
{
	struct fab_completion *completion = fab_landing_completion(landing);

	completion->wc.status = status;
	fab_landing_complete(landing, completion, false);
}

void fab_landing_abort(struct fab_landing *landing)
{
	if (landing->rq)
		fab_landing_fail(landing, IBV_WC_WR_FLUSH_ERR);
}

int fab_srq_create(const struct fab_srq_attr *attr, struct fab_rq **result)
{
	struct fab_rq *srq = calloc(1, sizeof(*srq));
	int err = srq ? fab_rq_init(srq, attr->pd, attr->depth, attr->max_sge) : ENOMEM;

	if (err) {
		free(srq);
		return err;
	}
	srq->events = attr->events;
	srq->refill = attr->refill;
	srq->cq = attr->cq;
	srq->ring.gate = FAB_GATE_OPEN;

	fab_lock();
	if (attr->xrcd)
		err = fab_endpoint_take(FAB_XRC_SRQ, attr->xrcd, srq, &srq->number);
	list_append(&srqs, &srq->entry);
	fab_unlock();
	if (err) {
		fab_srq_destroy(srq);
		return err;
	}
	*result = srq;
	return 0;
}

void fab_srq_destroy(struct fab_rq *srq)
{
	fab_lock();
	list_remove(&srq->entry);
	if (srq->number) {
		fab_sources_drop_receives(srq, 0, false);
		fab_endpoint_release(srq->number);
	}
	fab_unlock();
	free(srq->ring.ring.slots);
	free(srq);
}

uint32_t fab_srq_number(const struct fab_rq *srq)
{
	return srq->number;
}

void fab_srq_set_limit(struct fab_rq *srq, uint32_t limit)
{
	fab_lock();
	srq->limit = limit;
	fab_unlock();
}

uint32_t fab_srq_limit(const struct fab_rq *srq)
{
	uint32_t limit;

	fab_lock();
	limit = srq->limit;
	fab_unlock();
	return limit;
}

void fab_srqs_visit_gates(void (*visit)(_Atomic enum fab_gate *gate))
{
	list_for_each(struct fab_rq, srq, &srqs, entry)
		visit(&srq->ring.gate);
}

void fab_srqs_forget(void)
{
	list_init(&srqs);
}
