/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps of both posting interfaces, which stage send entries. Errors are explained as call's.
 */
#ifndef PROVIDERS_EFA_SEND_H
#define PROVIDERS_EFA_SEND_H

#include <endian.h>

#include "common/qp_rules.h"
#include "providers/efa/efa.h"

static inline void efa_sq_begin(struct efa_sq *sq)
{
	queue_lock(&sq->lock);
	sq->staged_count = 0;
}

/* Hands the device the first count staged entries, and unlocks. */
void efa_sq_submit(struct efa_sq *sq, uint32_t count);

static inline int efa_sq_check(const struct efa_qp *qp, unsigned int flags, uint32_t position,
			       const char *call)
{
	const struct ibv_qp *ibv = &qp->base.ibv;

	if (unlikely(ibv->state != IBV_QPS_RTS && ibv->state != IBV_QPS_SQD))
		return vb_reject(qp, EINVAL, "post-qp-state",
				 "%s: QP %#x is in %s; EFA takes sends in RTS and SQD", call,
				 ibv->qp_num, qp_state_name(ibv->state));
	if (unlikely(!(flags & IBV_SEND_SIGNALED) && !qp->sq.signals_all))
		return vb_reject(qp, EINVAL, "efa-unsignaled-send",
				 "%s: the flags are %#x; EFA completes every request, so it needs "
				 "IBV_SEND_SIGNALED or sq_sig_all",
				 call, flags);
	if (unlikely(flags & ~(IBV_SEND_SIGNALED | IBV_SEND_INLINE)))
		return vb_reject(qp, EINVAL, "post-send-flags",
				 "%s: the flags are %#x; EFA has only IBV_SEND_SIGNALED and "
				 "IBV_SEND_INLINE",
				 call, flags);
	if (unlikely(efa_requests_full_at(&qp->sq.requests, position)))
		return vb_reject(qp, ENOMEM, "post-queue-full",
				 "%s: the send queue of QP %#x is full, at %u requests", call,
				 ibv->qp_num, qp->sq.requests.depth);
	return 0;
}

/* Stages an entry as sq.newest, without its operands, data and address. */
static inline int efa_sq_append(struct efa_qp *qp, enum efa_operation operation, uint64_t wr_id,
				unsigned int flags, const char *call)
{
	struct efa_sq *sq = &qp->sq;
	uint32_t position = efa_requests_posted(&sq->requests) + sq->staged_count;
	bool odd_lap = position & sq->requests.depth;
	struct efa_wqe *wqe;
	int err = efa_sq_check(qp, flags, position, call);

	if (unlikely(err))
		return err;
	wqe = (struct efa_wqe *)(sq->staged + (size_t)sq->staged_count++ * sq->wqe_size);
	memset(wqe, 0, EFA_WQE_NARROW);
	if (sq->wqe_size == EFA_WQE_WIDE)
		memset((uint8_t *)wqe + EFA_WQE_NARROW, 0, EFA_WQE_WIDE - EFA_WQE_NARROW);
	wqe->kind = EFA_WQE_METADATA | operation;
	wqe->control =
		EFA_WQE_FIRST | EFA_WQE_LAST | EFA_WQE_SIGNALED | (odd_lap ? EFA_WQE_PHASE : 0);
	if (sq->has_64_bit_ids) {
		wqe->id = htole16(wr_id);
		wqe->id_high[0] = htole16(wr_id >> 16);
		wqe->id_high[1] = htole16(wr_id >> 32);
		wqe->id_high[2] = htole16(wr_id >> 48);
	} else {
		wqe->id = htole16(efa_requests_take_id(&sq->requests, position, wr_id));
	}
	sq->newest = wqe;
	return 0;
}

static inline void efa_wqe_set_imm(struct efa_wqe *wqe, __be32 imm_data)
{
	wqe->kind |= EFA_WQE_HAS_IMM;
	wqe->imm = htole32(be32toh(imm_data));
}

static inline int efa_sq_set_sges(struct efa_qp *qp, const struct ibv_sge *sges, long count,
				  const char *call)
{
	struct efa_wqe *wqe = qp->sq.newest;
	bool is_send = (wqe->kind & EFA_WQE_OPERATION) == EFA_SEND;
	struct efa_segment *local = is_send ? wqe->send.local : wqe->rdma.local;
	uint32_t limit = is_send ? qp->sq.max_sge : EFA_RDMA_SGES;

	if (unlikely((unsigned long)count > limit))
		return vb_reject(qp, EINVAL, "post-too-many-sges",
				 "%s: num_sge is %ld; %s on QP %#x takes %u", call, count,
				 is_send ? "a send" : "a read or write", qp->base.ibv.qp_num,
				 limit);
	for (long i = 0; i < count; i++)
		local[i] = (struct efa_segment){
			.length = htole32(sges[i].length),
			.key = htole32(sges[i].lkey & EFA_KEY_MASK),
			.address = htole64(sges[i].addr),
		};
	if (!is_send)
		wqe->rdma.remote.length = count ? local->length : 0;
	wqe->kind &= ~EFA_WQE_INLINE;
	wqe->count = htole16(count);
	return 0;
}

/* Makes the entry inline and empty, for efa_sq_add_inline() to fill. */
static inline int efa_sq_begin_inline(struct efa_qp *qp, const char *call)
{
	struct efa_wqe *wqe = qp->sq.newest;
	enum efa_operation operation = wqe->kind & EFA_WQE_OPERATION;

	if (unlikely(operation == EFA_READ || (operation == EFA_WRITE && !qp->sq.has_inline_write)))
		return vb_reject(qp, EINVAL, "post-inline-opcode",
				 "%s: only sends take inline data, and writes on a QP with "
				 "EFADV_QP_FLAGS_INLINE_WRITE",
				 call);
	wqe->kind |= EFA_WQE_INLINE;
	wqe->count = 0;
	return 0;
}

static inline int efa_sq_add_inline(struct efa_qp *qp, const void *data, size_t length,
				    const char *call)
{
	struct efa_wqe *wqe = qp->sq.newest;
	bool is_send = (wqe->kind & EFA_WQE_OPERATION) == EFA_SEND;
	uint32_t used = le16toh(wqe->count);

	if (unlikely(length > qp->sq.max_inline - used))
		return vb_reject(qp, EINVAL, "post-inline-too-long",
				 "%s: %zu bytes are inline; the max_inline_data of QP %#x is %u",
				 call, used + length, qp->base.ibv.qp_num, qp->sq.max_inline);
	if (length)
		memcpy((is_send ? wqe->send.data : wqe->rdma.data) + used, data, length);
	wqe->count = htole16(used + length);
	if (!is_send)
		wqe->rdma.remote.length = htole32(used + length);
	return 0;
}

static inline int efa_sq_set_address(struct efa_qp *qp, struct ibv_ah *ah, uint32_t qpn,
				     uint32_t qkey, const char *call)
{
	struct efa_wqe *wqe = qp->sq.newest;

	if (unlikely(!ah || ah->context->device != qp->base.ibv.context->device))
		return vb_reject(qp, EINVAL, "post-ah", "%s: ah is NULL or another device's", call);
	if (unlikely(qpn >= EFA_QP_NUMBERS))
		return vb_reject(qp, EINVAL, "efa-remote-qpn",
				 "%s: remote_qpn is %#x; EFA's QP numbers have 16 bits", call, qpn);
	wqe->ah = htole16(EFA_OF(ah, ah)->number);
	wqe->remote_qpn = htole16(qpn);
	wqe->qkey = htole32(qkey);
	return 0;
}

#endif
