// SPDX-License-Identifier: BSD-2-Clause
/* The checker in front of the ibv_wr_ calls. A batch is posted, and so copied, when it completes.
 */
#include "softdev/check/checker.h"

static struct checked_qp *qp_of(struct ibv_qp_ex *verbs)
{
	return checked_qp_of(&verbs->qp_base);
}

/* Each request gets a record, even one with no memory, for its flags. */
static const struct ibv_qp_ex *begin(struct ibv_qp_ex *verbs, enum ibv_wr_opcode opcode,
				     uint32_t rkey, uint64_t remote_addr)
{
	struct checked_qp *qp = qp_of(verbs);
	struct request model = { .wr_id = verbs->wr_id,
				 .remote_addr = remote_addr,
				 .rkey = rkey,
				 .opcode = opcode,
				 .flags = verbs->wr_flags |
					  (qp->signals_all ? IBV_SEND_SIGNALED : 0) };

	if (!qp_is_checked(qp))
		return &qp->provider;
	checker_lock();
	qp->building = request_new(&model, NULL, 0);
	if (qp->building)
		list_append(&qp->batch, &qp->building->in_queue);
	checker_unlock();
	return &qp->provider;
}

static const struct ibv_qp_ex *set_data(struct ibv_qp_ex *verbs, const struct ibv_sge *list,
					size_t count)
{
	struct checked_qp *qp = qp_of(verbs);
	struct request *bare = qp->building, *request;

	qp->building = NULL;
	if (!qp_is_checked(qp) || !bare || !count || bare->flags & IBV_SEND_INLINE)
		return &qp->provider;
	checker_lock();
	request = request_new(bare, list, count);
	request_discard(bare);
	if (request)
		list_append(&qp->batch, &request->in_queue);
	checker_unlock();
	return &qp->provider;
}

static void wr_send(struct ibv_qp_ex *qp)
{
	begin(qp, IBV_WR_SEND, 0, 0)->wr_send(qp);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 imm_data)
{
	begin(qp, IBV_WR_SEND_WITH_IMM, 0, 0)->wr_send_imm(qp, imm_data);
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t key)
{
	begin(qp, IBV_WR_SEND_WITH_INV, 0, 0)->wr_send_inv(qp, key);
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
	begin(qp, IBV_WR_RDMA_READ, rkey, address)->wr_rdma_read(qp, rkey, address);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
	begin(qp, IBV_WR_RDMA_WRITE, rkey, address)->wr_rdma_write(qp, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
			      __be32 imm_data)
{
	begin(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)
		->wr_rdma_write_imm(qp, rkey, address, imm_data);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
			      uint64_t compare, uint64_t swap)
{
	begin(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address)
		->wr_atomic_cmp_swp(qp, rkey, address, compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t add)
{
	begin(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address)
		->wr_atomic_fetch_add(qp, rkey, address, add);
}

static void wr_local_inv(struct ibv_qp_ex *qp, uint32_t key)
{
	begin(qp, IBV_WR_LOCAL_INV, 0, 0);
	set_data(qp, NULL, 0)->wr_local_inv(qp, key);
}

static void wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	begin(qp, IBV_WR_BIND_MW, 0, 0);
	set_data(qp, NULL, 0)->wr_bind_mw(qp, mw, rkey, info);
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
	set_data(qp, &(struct ibv_sge){ address, length, lkey }, 1)
		->wr_set_sge(qp, lkey, address, length);
}

static void wr_set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *list)
{
	set_data(qp, list, count)->wr_set_sge_list(qp, count, list);
}

static const struct ibv_qp_ex *set_inline(struct ibv_qp_ex *verbs, const struct ibv_data_buf *list,
					  size_t count)
{
	checker_lock();
	for (size_t i = 0; i < count; i++)
		memory_send_inline(list[i].addr, list[i].length);
	checker_unlock();
	return set_data(verbs, NULL, 0);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *data, size_t length)
{
	set_inline(qp, &(struct ibv_data_buf){ data, length }, 1)
		->wr_set_inline_data(qp, data, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				    const struct ibv_data_buf *list)
{
	set_inline(qp, list, count)->wr_set_inline_data_list(qp, count, list);
}

static int wr_complete(struct ibv_qp_ex *verbs)
{
	struct checked_qp *qp = qp_of(verbs);
	int32_t signaled = 0;
	struct place *place;
	uint64_t first;
	int err;

	if (!qp_is_checked(qp))
		return qp->provider.wr_complete(verbs);
	place = place_here();
	checker_lock();
	first = checker.serial + 1;
	qp->building = NULL;
	list_for_each(struct request, request, &qp->batch, in_queue) {
		list_remove(&request->in_queue);
		request->place = place;
		signaled += !!(request->flags & IBV_SEND_SIGNALED);
		qp_post(qp, request, request->flags);
	}
	checker_unlock();
	err = qp->provider.wr_complete(verbs);
	if (!err)
		return 0;
	checker_lock();
	requests_take_back(&qp->unsent, first);
	qp_owe(qp, -signaled);
	checker_unlock();
	return err;
}

static void wr_abort(struct ibv_qp_ex *verbs)
{
	struct checked_qp *qp = qp_of(verbs);

	if (qp_is_checked(qp)) {
		checker_lock();
		qp->building = NULL;
		requests_take_back(&qp->batch, 0);
		checker_unlock();
	}
	qp->provider.wr_abort(verbs);
}

void builder_wrap(struct checked_qp *qp)
{
	struct ibv_qp_ex *verbs = &container_of(qp->verbs, struct vb_qp, ibv)->ex;

	qp->provider = *verbs;
#define WRAP(name) (verbs->name = verbs->name ? (name) : NULL)
	WRAP(wr_send);
	WRAP(wr_send_imm);
	WRAP(wr_send_inv);
	WRAP(wr_rdma_read);
	WRAP(wr_rdma_write);
	WRAP(wr_rdma_write_imm);
	WRAP(wr_atomic_cmp_swp);
	WRAP(wr_atomic_fetch_add);
	WRAP(wr_local_inv);
	WRAP(wr_bind_mw);
	WRAP(wr_set_sge);
	WRAP(wr_set_sge_list);
	WRAP(wr_set_inline_data);
	WRAP(wr_set_inline_data_list);
	WRAP(wr_complete);
	WRAP(wr_abort);
#undef WRAP
}
