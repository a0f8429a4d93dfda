// SPDX-License-Identifier: BSD-2-Clause
/* Receive queues, a QP's own, shared, or a WQ. */
#include "providers/shm/shm.h"

static const struct {
	const char *call, *queue, *max_wr, *max_sge;
} words[] = {
	[SHM_OF_QP] = { "ibv_post_recv", "the QP", "max_recv_wr", "max_recv_sge" },
	[SHM_OF_SRQ] = { "ibv_post_srq_recv", "the SRQ", "max_wr", "max_sge" },
	[SHM_OF_WQ] = { "ibv_post_wq_recv", "the WQ", "max_wr", "max_sge" },
};

void shm_rq_init(struct shm_rq *rq, struct fab_rq *fabric, uint32_t max_sge)
{
	rq->fabric = fabric;
	rq->queue = fab_rq_queue(fabric);
	rq->max_sge = max_sge;
}

int shm_reject_inherited(const void *queue, const char *call)
{
	return vb_reject(queue, EINVAL, RULE_POST_AFTER_FORK,
			 "%s: the queue belongs to the process that forked this one; a child must "
			 "open the device itself",
			 call);
}

static cold_path int reject_receive(const struct shm_rq *rq, const void *owner,
				    const struct ibv_recv_wr *wr)
{
	const char *call = words[rq->kind].call, *queue = words[rq->kind].queue;

	if (rq->queue->gate == FAB_GATE_CLOSED)
		return vb_reject(owner, EINVAL, RULE_POST_QP_STATE, "%s: %s has not reached %s",
				 call, queue, rq->kind == SHM_OF_WQ ? "RDY" : "INIT");
	if ((uint32_t)wr->num_sge > rq->max_sge)
		return vb_reject(owner, EINVAL, RULE_POST_TOO_MANY_SGES,
				 "%s: num_sge is %d; %s has %s %u", call, wr->num_sge, queue,
				 words[rq->kind].max_sge, rq->max_sge);
	return vb_reject(
		owner, ENOMEM, RULE_POST_QUEUE_FULL,
		"%s: %s has %u receives outstanding, which is its %s; a receive stays until "
		"its completion is polled",
		call, queue, rq->queue->ring.depth, words[rq->kind].max_wr);
}

static inline int post(struct shm_rq *rq, const void *owner, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad_wr)
{
	struct fab_work_queue *queue = rq->queue;
	enum fab_gate gate;
	int err = 0;

	fab_prefetch_reply();
	if (unlikely(!fab_enter(queue->binding))) {
		*bad_wr = wr;
		return shm_reject_inherited(owner, words[rq->kind].call);
	}
	gate = atomic_load_explicit(&queue->gate, memory_order_relaxed);
	for (; wr; wr = wr->next) {
		struct fab_receive *receive = fab_ring_slot(&queue->ring, queue->posted);

		if (unlikely(gate == FAB_GATE_CLOSED || (uint32_t)wr->num_sge > rq->max_sge ||
			     !shm_has_slot(queue, queue->posted))) {
			err = reject_receive(rq, owner, wr);
			*bad_wr = wr;
			break;
		}
		receive->wr_id = wr->wr_id;
		receive->num_sge = wr->num_sge;
		shm_copy_sges(receive->sge, wr->sg_list, wr->num_sge);
		queue->posted++;
	}
	if (unlikely(gate == FAB_GATE_FLUSHING))
		fab_rq_flush(rq->fabric);
	fab_leave(queue->binding);
	return err;
}

__attribute__((flatten)) int shm_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
					   struct ibv_recv_wr **bad_wr)
{
	struct shm_rq *rq = &shm_qp_of(qp)->rq;

	if (likely(rq->fabric))
		return post(rq, qp, wr, bad_wr);
	*bad_wr = wr;
	return vb_reject(
		qp, EINVAL, RULE_POST_NO_QUEUE,
		"ibv_post_recv: QP %#x has no receive queue of its own; post to an SRQ or a WQ",
		qp->qp_num);
}

int shm_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post(&shm_srq_of(srq)->rq, srq, wr, bad_wr);
}

int shm_create_srq(struct ibv_srq *ibv_srq, struct ibv_srq_init_attr_ex *attr)
{
	struct shm_srq *srq = shm_srq_of(ibv_srq);
	struct shm_create_queue_response response;
	struct vb_attrs attrs = { 0 };
	int err = vb_cmd_create_srq(ibv_srq, attr, shm_ask_object(&attrs, &response));

	if (err)
		return err;
	shm_rq_init(&srq->rq, u64_to_pointer(response.object), attr->attr.max_sge);
	srq->rq.kind = SHM_OF_SRQ;
	return 0;
}

static int post_to_wq(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post(&((struct shm_wq *)wq)->rq, wq, wr, bad_wr);
}

int shm_create_wq(struct ibv_wq *ibv_wq, struct ibv_wq_init_attr *attr, const void *driver_attr)
{
	struct shm_wq *wq = (struct shm_wq *)ibv_wq;
	struct shm_create_queue_response response;
	struct vb_attrs attrs = { 0 };
	int err = vb_cmd_create_wq(ibv_wq, attr, shm_ask_object(&attrs, &response));

	if (err)
		return err;
	shm_rq_init(&wq->rq, fab_qp_rq(u64_to_pointer(response.object)), attr->max_sge);
	wq->rq.kind = SHM_OF_WQ;
	ibv_wq->post_recv = post_to_wq;
	return 0;
}
