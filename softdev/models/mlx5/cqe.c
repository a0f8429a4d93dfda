// SPDX-License-Identifier: BSD-2-Clause
/* Turns the fabric's completions into CQEs. */
#include "softdev/models/mlx5/engine.h"

static uint8_t syndrome_of(enum ibv_wc_status status)
{
	static const uint8_t syndromes[] = {
		[IBV_WC_LOC_LEN_ERR] = 0x01,	[IBV_WC_LOC_QP_OP_ERR] = 0x02,
		[IBV_WC_LOC_PROT_ERR] = 0x04,	[IBV_WC_WR_FLUSH_ERR] = 0x05,
		[IBV_WC_MW_BIND_ERR] = 0x06,	[IBV_WC_BAD_RESP_ERR] = 0x10,
		[IBV_WC_LOC_ACCESS_ERR] = 0x11, [IBV_WC_REM_INV_REQ_ERR] = 0x12,
		[IBV_WC_REM_ACCESS_ERR] = 0x13, [IBV_WC_REM_OP_ERR] = 0x14,
		[IBV_WC_RETRY_EXC_ERR] = 0x15,	[IBV_WC_RNR_RETRY_EXC_ERR] = 0x16,
		[IBV_WC_REM_ABORT_ERR] = 0x22,
	};

	if (status < ARRAY_SIZE(syndromes) && syndromes[status])
		return syndromes[status];
	return syndromes[IBV_WC_LOC_QP_OP_ERR];
}

static void complete_request(const struct fab_completion *completion, struct mlx5_cqe *cqe)
{
	const struct mlx5_qp *qp = mlx5_qp_from(completion->queue->driver);
	const struct ibv_wc *wc = &completion->wc;
	uint8_t op = wc->wr_id >> MLX5_ID_OP_SHIFT;

	cqe->user_index = htobe32(qp->user_index == MLX5_NO_USER_INDEX ? 0 : qp->user_index);
	cqe->op_and_qp |= htobe32((uint32_t)op << 24);
	if (wc->status)
		cqe->kind_and_flags = MLX5_CQE_OF_FAILED_REQUEST << MLX5_CQE_KIND_SHIFT;
	else
		cqe->length = htobe32(wc->byte_len);
}

static uint32_t user_index_of_receive(const struct mlx5_adapter *adapter,
				      const struct fab_completion *completion)
{
	const struct mlx5_qp *qp = mlx5_qp_from(completion->queue->driver);
	const struct mlx5_srq *srq = container_of(completion->queue->driver, struct mlx5_srq, base);
	uint32_t index;

	if (!(completion->wc.wr_id & MLX5_ID_OF_SRQ))
		return qp->user_index == MLX5_NO_USER_INDEX ? 0 : qp->user_index;
	index = srq->xrcd ? srq->user_index
			  : mlx5_qp_find(adapter, completion->wc.qp_num)->user_index;
	return index == MLX5_NO_USER_INDEX ? srq->number : index;
}

static enum mlx5_cqe_kind kind_of_receive(const struct ibv_wc *wc)
{
	if (wc->status)
		return MLX5_CQE_OF_FAILED_RECEIVE;
	if (wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
		return MLX5_CQE_OF_WRITE_IMMEDIATE;
	if (wc->wc_flags & IBV_WC_WITH_INV)
		return MLX5_CQE_OF_SEND_INVALIDATE;
	return wc->wc_flags & IBV_WC_WITH_IMM ? MLX5_CQE_OF_SEND_IMMEDIATE : MLX5_CQE_OF_SEND;
}

static void complete_receive(const struct mlx5_adapter *adapter,
			     const struct fab_completion *completion, struct mlx5_cqe *cqe)
{
	const struct ibv_wc *wc = &completion->wc;
	const struct mlx5_qp *qp = mlx5_qp_find(adapter, wc->qp_num);

	cqe->user_index = htobe32(user_index_of_receive(adapter, completion));
	cqe->kind_and_flags = kind_of_receive(wc) << MLX5_CQE_KIND_SHIFT;
	if (wc->status)
		return;
	if (completion->solicited)
		cqe->kind_and_flags |= MLX5_CQE_SOLICITED;
	cqe->length = htobe32(wc->byte_len);
	if (qp && qp->service == MLX5_RAW_PACKET) {
		mlx5_cqe_add_frame(qp, cqe);
		return;
	}
	cqe->operand =
		wc->wc_flags & IBV_WC_WITH_INV ? htobe32(wc->invalidated_rkey) : wc->imm_data;
	if (qp && qp->is_privileged && qp->service == MLX5_UD && !(wc->wc_flags & IBV_WC_WITH_IMM))
		cqe->operand = htobe32(PORT_PKEY); /* for QP1, which takes any partition's */
	if (completion->scattered && wc->byte_len <= sizeof(cqe->payload))
		return;
	cqe->slid = htobe16(wc->slid);
	cqe->source = htobe32((wc->wc_flags & IBV_WC_GRH ? MLX5_CQE_GRH_IN_BUFFER : 0) |
			      wc->sl << 24 | wc->src_qp);
}

void mlx5_cqe_encode(const struct mlx5_adapter *adapter, const struct fab_completion *completion,
		     struct mlx5_cqe *cqe)
{
	const struct ibv_wc *wc = &completion->wc;

	cqe->op_and_qp = htobe32(wc->qp_num);
	cqe->index = htobe16(wc->wr_id & MLX5_ID_INDEX);
	if (completion->is_send)
		complete_request(completion, cqe);
	else
		complete_receive(adapter, completion, cqe);
	if (wc->status)
		cqe->syndrome = syndrome_of(wc->status);
	else
		cqe->timestamp = htobe64(mlx5_clock_advance(adapter));
}
