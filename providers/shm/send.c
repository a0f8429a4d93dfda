// SPDX-License-Identifier: BSD-2-Clause
/* ibv_post_send() and ibv_bind_mw(). */
#include "providers/shm/request.h"

static const char post_send[] = "ibv_post_send";

static inline int write_target(const struct shm_qp *qp, struct fab_request *request,
			       const struct ibv_send_wr *wr, unsigned int opcode)
{
	if (qp->base.ibv.qp_type == IBV_QPT_UD)
		return shm_request_address(qp, request, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					   wr->wr.ud.remote_qkey, post_send);
	request->remote_number = wr->qp_type.xrc.remote_srqn;
	switch (opcode) {
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		request->remote_addr = wr->wr.atomic.remote_addr;
		request->rkey = wr->wr.atomic.rkey;
		request->atomic.compare_add = wr->wr.atomic.compare_add;
		request->atomic.swap = wr->wr.atomic.swap;
		break;
	case IBV_WR_BIND_MW:
		shm_request_bind(request, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info,
				 IBV_MW_TYPE_2);
		break;
	default:
		request->remote_addr = wr->wr.rdma.remote_addr;
		request->rkey = wr->wr.rdma.rkey;
	}
	return 0;
}

static inline int write_data(const struct shm_qp *qp, struct fab_request *request,
			     const struct ibv_send_wr *wr, unsigned int opcode, int num_sge)
{
	int err = 0;

	if (opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV)
		return 0;
	if (!(wr->send_flags & IBV_SEND_INLINE))
		return shm_request_gather(qp, request, wr->sg_list, num_sge, post_send);
	if (unlikely(!(SHM_INLINE_OPCODES >> opcode & 1)))
		return vb_reject(
			qp, EINVAL, RULE_POST_INLINE_OPCODE,
			"ibv_post_send: opcode is %u; only sends and writes take inline data",
			opcode);
	if (unlikely((uint32_t)num_sge > qp->sq.max_sge))
		return shm_reject_sges(qp, num_sge, post_send);
	for (int i = 0; i < num_sge && !err; i++)
		err = shm_request_inline(qp, request, u64_to_pointer(wr->sg_list[i].addr),
					 wr->sg_list[i].length, post_send);
	return err;
}

/* `opcode` and `num_sge` are the work request's. What the caller knows of them folds away. */
static inline int post_request(const struct shm_qp *qp, const struct ibv_send_wr *wr,
			       unsigned int opcode, int num_sge)
{
	struct fab_work_queue *queue = qp->sq.queue;
	struct fab_request *request = NULL;
	int err;

	if (unlikely(opcode == IBV_WR_FLUSH || opcode == IBV_WR_ATOMIC_WRITE))
		return vb_reject(
			qp, EINVAL, RULE_POST_OPCODE,
			"ibv_post_send: opcode is %u, which only the ibv_wr_ calls can post",
			opcode);
	err = shm_request_start(qp, queue->posted, qp->sq.opcodes, opcode, post_send, &request);
	if (unlikely(err))
		return err;
	request->wr_id = wr->wr_id;
	request->flags = wr->send_flags & SHM_SEND_FLAGS;
	request->imm_data = wr->imm_data;
	err = write_data(qp, request, wr, opcode, num_sge) ?: write_target(qp, request, wr, opcode);
	queue->posted += !err;
	return err;
}

static __attribute__((flatten, noinline)) int
post_list(const struct shm_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	int err = 0;

	while (wr && likely(!(err = post_request(qp, wr, wr->opcode, wr->num_sge))))
		wr = wr->next;
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

/* Takes the locks, or explains why the QP takes no requests. */
static inline int enter(struct shm_qp *qp, const char *call)
{
	if (unlikely(!qp->fabric))
		return vb_reject(qp, EINVAL, RULE_POST_NO_QUEUE,
				 "%s: QP %#x only receives, and has no send queue", call,
				 qp->base.ibv.qp_num);
	queue_lock(&qp->sq.lock);
	if (likely(fab_enter(qp->sq.queue->binding)))
		return 0;
	queue_unlock(&qp->sq.lock);
	return shm_reject_inherited(qp, call);
}

static inline void submit_and_leave(struct shm_qp *qp)
{
	fab_qp_submit(qp->fabric);
	fab_leave(qp->sq.queue->binding);
	queue_unlock(&qp->sq.lock);
}

__attribute__((flatten)) int shm_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr,
					   struct ibv_send_wr **bad_wr)
{
	struct shm_qp *qp = shm_qp_of(ibv_qp);
	int err;

	fab_prefetch_reply();
	err = enter(qp, post_send);
	if (unlikely(err)) {
		*bad_wr = wr;
		return err;
	}
	if (unlikely(!wr || wr->next || wr->num_sge != 1 || wr->opcode > IBV_WR_RDMA_READ))
		err = post_list(qp, wr, bad_wr);
	else if (unlikely(err = post_request(qp, wr, wr->opcode, 1)))
		*bad_wr = wr;
	submit_and_leave(qp);
	return err;
}

int shm_bind_mw(struct ibv_qp *ibv_qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct shm_qp *qp = shm_qp_of(ibv_qp);
	struct fab_request *request = NULL;
	int err;

	if (bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return vb_reject(
			mw, EINVAL, RULE_MW_BIND,
			"ibv_bind_mw: mw_access_flags has IBV_ACCESS_ZERO_BASED, which only "
			"a type 2 window can be");
	err = enter(qp, "ibv_bind_mw");
	if (err)
		return err;
	err = shm_request_start(qp, qp->sq.queue->posted, qp->sq.opcodes, IBV_WR_BIND_MW,
				"ibv_bind_mw", &request);
	if (!err) {
		request->wr_id = bind->wr_id;
		request->flags = bind->send_flags & SHM_SEND_FLAGS;
		mw->rkey = ibv_inc_rkey(mw->rkey);
		shm_request_bind(request, mw, mw->rkey, &bind->bind_info, IBV_MW_TYPE_1);
		qp->sq.queue->posted++;
	}
	submit_and_leave(qp);
	return err;
}
