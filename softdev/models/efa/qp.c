// SPDX-License-Identifier: BSD-2-Clause
/* A queue pair, and its send queue's format. */
#include <anyverbs/diagnostics.h>

#include "common/rules/rules.h"
#include "softdev/models/efa/efa.h"
#include "softdev/models/trace/trace.h"

/* What the device chooses for itself. */
enum {
	RNR_PAUSE = 7, /* 120 us */
	RNR_RETRY_FOREVER = 7,
};

void efa_qp_read_wqe(const struct efa_qp *qp, uint16_t index, struct efa_wqe *wqe)
{
	memset(wqe, 0, sizeof(*wqe));
	model_read(&qp->sq.entries, (uint64_t)(index % qp->base.sq.depth) * qp->wqe_size, wqe,
		   qp->wqe_size);
}

static uint16_t read_doorbell(const struct model_qp *base)
{
	return efa_doorbell_read(&efa_qp_of(base)->sq.doorbell);
}

static void fetch(struct model_qp *base, unsigned int announced, struct fab_request *request)
{
	struct efa_qp *qp = efa_qp_of(base);
	uint16_t index = base->sq.fetched++;
	struct efa_wqe wqe;

	efa_qp_read_wqe(qp, index, &wqe);
	if (qp->learns_phase)
		qp->first_phase = wqe.ctrl2 & EFA_CTRL2_PHASE;
	qp->learns_phase = false;
	efa_wqe_decode(qp, &wqe, qp->first_phase != !!(index & base->sq.depth), request);
}

static void reset(struct model_qp *base)
{
	struct efa_qp *qp = efa_qp_of(base);

	/* rdma-core keeps its phase over a reset. What the device expects is not documented. */
	qp->learns_phase = true;
	qp->sq.traced = qp->rq.traced = qp->sq.rung = 0;
	model_store(&qp->sq.doorbell, 0, 0);
	model_store(&qp->rq.doorbell, 0, 0);
}

void efa_sq_ring(struct efa_qp *qp, __le32 word)
{
	uint16_t batch;

	if (!model_lock(qp->base.model))
		return;
	/* Only a trap sees each store, and so each batch. */
	batch = le32toh(word) - qp->sq.rung;
	qp->sq.rung = le32toh(word);
	if (batch * qp->wqe_size > EFA_MAX_BATCH * EFA_WQE_SMALL)
		vb_explain(qp, RULE_EFA_SQ_BATCH,
			   "QP %#x: one doorbell announced %u WQEs; the device's limit is %u",
			   qp->base.number, batch, EFA_MAX_BATCH * EFA_WQE_SMALL / qp->wqe_size);
	if (trace_is_on())
		efa_describe_sq_doorbell(qp, le32toh(word));
	model_store(&qp->sq.doorbell, 0, word);
	model_expect(qp->base.model, &qp->base.watch);
	model_unlock(qp->base.model);
}

void efa_rq_ring(struct efa_qp *qp, __le32 word)
{
	if (!model_lock(qp->base.model))
		return;
	if (trace_is_on())
		efa_describe_rq_doorbell(qp, le32toh(word));
	model_store(&qp->rq.doorbell, 0, word);
	model_unlock(qp->base.model);
}

static void sq_doorbell_trapped(struct trace_doorbell *trap, const struct trace_store *store)
{
	efa_sq_ring(container_of(trap, struct efa_qp, sq.trap), store->word);
}

static void rq_doorbell_trapped(struct trace_doorbell *trap, const struct trace_store *store)
{
	efa_rq_ring(container_of(trap, struct efa_qp, rq.trap), store->word);
}

static void add_demand(struct efa_qp *qp, int64_t sign)
{
	/* Unsolicited writes use no receive, so nothing limits them. */
	uint32_t arrivals = qp->unsolicited_writes ? UINT32_MAX : qp->max_receives;

	efa_cq_add_demand(qp->sq.cq, qp->sq.sub_cq, sign * qp->base.sq.depth);
	efa_cq_add_demand(qp->rq.cq, qp->rq.sub_cq, sign * arrivals);
}

int efa_qp_start(struct efa_adapter *adapter, struct efa_qp *qp)
{
	static const struct model_qp_format format = { .overrun_rule = RULE_EFA_SQ_DOORBELL,
						       .early_rule = RULE_EFA_SQ_NOT_READY,
						       .read_doorbell = read_doorbell,
						       .fetch = fetch,
						       .reset = reset };
	const struct fab_qp_attr attr = {
		.transport = qp->srd ? FAB_SRD : FAB_UD,
		.pd = qp->pd,
		.send_cq = qp->sq.cq->base.fabric,
		.recv_cq = qp->rq.cq->base.fabric,
		.cap = { .max_send_wr = qp->base.sq.depth,
			 .max_send_sge = EFA_SEND_SGES,
			 .max_inline_data = EFA_INLINE_LARGE,
			 .max_recv_sge = EFA_RECEIVE_SGES },
		.jumbo_datagrams = true,
		.unsolicited_writes = qp->unsolicited_writes,
	};
	int err;

	qp->adapter = adapter;
	qp->base.model = &adapter->model;
	qp->base.format = &format;
	qp->base.rq.format = &efa_rq_format;
	qp->base.watch.doorbells[0] = qp->sq.doorbell;
	qp->base.watch.doorbells[1] = qp->rq.doorbell;
	if (qp->srd && adapter->shuffle)
		qp->base.sq.shuffle = adapter->shuffle += 2;
	qp->sq.sub_cq = qp->sq.cq->users++ % qp->sq.cq->sub_cqs;
	qp->rq.sub_cq = qp->rq.cq->users++ % qp->rq.cq->sub_cqs;
	trace_doorbell_init(&qp->sq.trap, sq_doorbell_trapped);
	trace_doorbell_init(&qp->rq.trap, rq_doorbell_trapped);
	err = model_qp_start(&qp->base, attr);
	if (!err)
		add_demand(qp, 1);
	return err;
}

void efa_qp_stop(struct efa_qp *qp)
{
	trace_doorbell_forget(&qp->sq.trap);
	trace_doorbell_forget(&qp->rq.trap);
	model_qp_stop(&qp->base);
	add_demand(qp, -1);
}

int efa_qp_modify(struct efa_qp *qp, const struct ibv_qp_attr *wanted, int mask)
{
	struct ibv_qp_attr attr = *wanted;

	if (mask & IBV_QP_STATE && attr.qp_state == IBV_QPS_INIT) {
		attr.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
		attr.min_rnr_timer = RNR_PAUSE;
		attr.rnr_retry = RNR_RETRY_FOREVER;
		mask |= IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | IBV_QP_RNR_RETRY;
	}
	return model_qp_modify(&qp->base, &attr, mask, NULL);
}
