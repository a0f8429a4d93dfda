// SPDX-License-Identifier: BSD-2-Clause
/* Handing staged entries to the device, and ibv_post_send(). */
#include "providers/efa/send.h"

#include "common/barrier.h"

void efa_sq_submit(struct efa_sq *sq, uint32_t count)
{
	const uint32_t size = sq->wqe_size, mask = sq->requests.mask;
	uint32_t position = efa_requests_posted(&sq->requests);
	const uint32_t end = position + count;
	const uint8_t *staged = sq->staged;
	uint8_t *ring = sq->ring.start;

	efa_requests_publish(&sq->requests, end);
	while (position != end) {
		uint32_t batch_end = position + MIN(end - position, sq->max_batch);

		/*
		 * Pairs with the device's handling of these entries: by then it must see their
		 * payload, and the last doorbell, which made room for another batch.
		 */
		barrier_before_wc_writes();
		for (; position != batch_end; position++, staged += size)
			mmio_copy_lines(ring + (size_t)(position & mask) * size, staged, size);
		/* Pairs with the device's read of the entries, which the doorbell sets off. */
		barrier_flush_wc_writes();
		mmio_write_le32(sq->doorbell.start, (uint16_t)position);
	}
	queue_unlock(&sq->lock);
}

static int stage(struct efa_qp *qp, const struct ibv_send_wr *wr)
{
	static const char call[] = "ibv_post_send";
	int err;

	/* struct ibv_send_wr holds an address handle or remote memory, and RDMA needs both. */
	if (unlikely(wr->opcode != IBV_WR_SEND && wr->opcode != IBV_WR_SEND_WITH_IMM))
		return vb_reject(qp, EINVAL, "post-opcode",
				 "%s: opcode is %d; on EFA it posts only sends, and the ibv_wr_ "
				 "calls post reads and writes",
				 call, wr->opcode);
	err = efa_sq_append(qp, EFA_SEND, wr->wr_id, wr->send_flags, call);
	if (likely(!err))
		err = efa_sq_set_address(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					 wr->wr.ud.remote_qkey, call);
	if (unlikely(err))
		return err;
	if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		efa_wqe_set_imm(qp->sq.newest, wr->imm_data);
	if (!(wr->send_flags & IBV_SEND_INLINE))
		return efa_sq_set_sges(qp, wr->sg_list, wr->num_sge, call);
	err = efa_sq_begin_inline(qp, call);
	for (int i = 0; !err && i < wr->num_sge; i++)
		err = efa_sq_add_inline(qp, u64_to_pointer(wr->sg_list[i].addr),
					wr->sg_list[i].length, call);
	return err;
}

int efa_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct efa_qp *qp = EFA_OF(qp, ibv);
	uint32_t accepted = 0;
	int err = 0;

	efa_sq_begin(&qp->sq);
	for (; wr; wr = wr->next, accepted++) {
		err = stage(qp, wr);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	efa_sq_submit(&qp->sq, accepted);
	return err;
}
