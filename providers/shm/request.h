/* SPDX-License-Identifier: BSD-2-Clause */
/* Checking and writing send requests, for both posting interfaces. Errors name `call`. */
#ifndef PROVIDERS_SHM_REQUEST_H
#define PROVIDERS_SHM_REQUEST_H

#include "providers/shm/shm.h"

#define SHM_OPCODE(name) (1U << IBV_WR_##name)

enum {
	SHM_SENDS = SHM_OPCODE(SEND) | SHM_OPCODE(SEND_WITH_IMM),
	SHM_WRITES = SHM_OPCODE(RDMA_WRITE) | SHM_OPCODE(RDMA_WRITE_WITH_IMM),
	SHM_INLINE_OPCODES = SHM_SENDS | SHM_WRITES | SHM_OPCODE(SEND_WITH_INV),
	SHM_LOCAL_OPCODES = SHM_OPCODE(BIND_MW) | SHM_OPCODE(LOCAL_INV),
	SHM_SEND_FLAGS = IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_IP_CSUM,
};

/* The slow halves, in request.c. Each explains what is wrong and returns the errno. */
int shm_reject_start(const struct shm_qp *qp, uint32_t index, unsigned int opcode,
		     const char *call);
int shm_reject_sges(const struct shm_qp *qp, long count, const char *call);
int shm_reject_inline(const struct shm_qp *qp, uint64_t length, const char *call);
int shm_reject_ah(const struct shm_qp *qp, const struct ibv_ah *ah, const char *call);

void shm_request_bind(struct fab_request *request, const struct ibv_mw *mw, uint32_t rkey,
		      const struct ibv_mw_bind_info *info, enum ibv_mw_type type);

static inline bool shm_sq_has_room(const struct shm_sq *sq, uint32_t index)
{
	return atomic_load_explicit(&sq->queue->gate, memory_order_relaxed) != FAB_GATE_CLOSED &&
	       shm_has_slot(sq->queue, index);
}

/* Starts the request at an index of the ring, with no data. opcodes are those allowed. */
static inline int shm_request_start(const struct shm_qp *qp, uint32_t index, uint32_t opcodes,
				    unsigned int opcode, const char *call,
				    struct fab_request **result)
{
	struct fab_request *request = fab_ring_slot(&qp->sq.queue->ring, index);

	*result = request;
	if (unlikely(!shm_sq_has_room(&qp->sq, index) || opcode >= 32 || !(opcodes >> opcode & 1)))
		return shm_reject_start(qp, index, opcode, call);
	request->opcode = opcode;
	request->num_sge = 0;
	request->refusal = 0;
	request->length = 0;
	return 0;
}

static inline int shm_request_gather(const struct shm_qp *qp, struct fab_request *request,
				     const struct ibv_sge *sges, size_t count, const char *call)
{
	uint64_t length;

	if (unlikely(count > qp->sq.max_sge))
		return shm_reject_sges(qp, count, call);
	length = shm_copy_sges(request->sge, sges, count);
	request->num_sge = count;
	request->length = MIN(length, UINT32_MAX); /* too long either way */
	request->flags &= ~IBV_SEND_INLINE;
	return 0;
}

/* Appends to the request's inline data. */
static inline int shm_request_inline(const struct shm_qp *qp, struct fab_request *request,
				     const void *data, size_t length, const char *call)
{
	char *end = (char *)request->sge + request->length;

	if (unlikely(length > qp->sq.max_inline - request->length))
		return shm_reject_inline(qp, (uint64_t)request->length + length, call);
	request->length += length;
	request->flags |= IBV_SEND_INLINE;
	if (length - 8 <= 8) {
		memcpy(end, data, 8);
		memcpy(end + length - 8, (const char *)data + length - 8, 8);
	} else if (length) {
		memcpy(end, data, length);
	}
	return 0;
}

static inline int shm_request_address(const struct shm_qp *qp, struct fab_request *request,
				      const struct ibv_ah *ah, uint32_t qpn, uint32_t qkey,
				      const char *call)
{
	if (unlikely(!ah || ah->context != qp->base.ibv.context))
		return shm_reject_ah(qp, ah, call);
	request->address = ((const struct shm_ah *)ah)->address;
	request->remote_number = qpn & FAB_MULTICAST_QPN;
	request->qkey = qkey;
	return 0;
}

#endif
