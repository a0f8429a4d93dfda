// SPDX-License-Identifier: BSD-2-Clause
/* A QP that stops in SQD after a signature error, so that what was posted can be cancelled. */
#include "providers/mlx5/devx.h"
#include "providers/mlx5/send.h"

#define IN_CHANGES_DRAINING 0x94, 1
#define IN_DRAINS 0xe5, 1

#define OPCODE_QUERY_QP 0x50b
#define OUT_STATE 0xc0, 4
#define OUT_NEXT_BLOCK 0x660, 16
#define STATE_DRAINED 5

int mlx5_pipelining_enable(struct ibv_qp *qp)
{
	__be32 in[MLX5_QP_CHANGE_WORDS] = { htobe32(MLX5_OPCODE_INIT2INIT_QP << 16), 0,
					    htobe32(qp->qp_num) };
	__be32 out[4];

	_devx_set(in, 1, IN_CHANGES_DRAINING);
	_devx_set(in, 1, IN_DRAINS);
	return mlx5_firmware_modify_qp(MLX5_COMMAND("ibv_modify_qp", in, out), qp);
}

/* Each keeps its size and its flags, and so completes if it was to. */
static int cancel_from(struct mlx5_sq *sq, uint16_t next, uint64_t wr_id)
{
	int count = 0;

	for (int left = (uint16_t)(sq->posted.blocks - next); left > 0;) {
		const size_t block = (sq->posted.blocks - left) & sq->block_mask;
		uint8_t *entry = sq->ring + block * MLX5_SEND_WQE_BB;
		struct mlx5_wqe_ctrl_seg *control = (void *)entry;

		if (sq->requests[block].wr_id == wr_id &&
		    mlx5_entry_opcode(entry) != MLX5_OPCODE_NOP) {
			control->opmod_idx_opcode &= htobe32(UINT16_MAX << 8);
			count++;
		}
		left -= MAX(
			howmany(entry[MLX5_ENTRY_SIZE_BYTE] * MLX5_SEGMENT_SIZE, MLX5_SEND_WQE_BB),
			1);
	}
	return count;
}

int mlx5dv_qp_cancel_posted_send_wrs(struct mlx5dv_qp_ex *dv, uint64_t wr_id)
{
	BRIDGE_DIRECT(-EOPNOTSUPP, mlx5dv_qp_cancel_posted_send_wrs, dv, wr_id);

	__be32 in[4] = { htobe32(OPCODE_QUERY_QP << 16) }, out[68] = { 0 };
	int result = -mlx5_check_given(__func__, "qp", dv);
	struct mlx5_qp *qp;

	if (result)
		return result;
	qp = container_of(dv, struct mlx5_qp, dv);
	in[2] = htobe32(qp->base.ibv.qp_num);
	result = -mlx5_firmware_query_qp(MLX5_COMMAND(__func__, in, out), &qp->base.ibv);
	if (result)
		return result;
	if (_devx_get(out, OUT_STATE) != STATE_DRAINED)
		return -vb_reject(qp, EINVAL, RULE_MLX5_CANCEL_STATE,
				  "%s: QP %#x has not stopped in SQD", __func__,
				  qp->base.ibv.qp_num);
	queue_lock(&qp->sq.lock);
	result = cancel_from(&qp->sq, _devx_get(out, OUT_NEXT_BLOCK), wr_id);
	queue_unlock(&qp->sq.lock);
	return result;
}
