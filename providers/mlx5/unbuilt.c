// SPDX-License-Identifier: BSD-2-Clause
/* Operations that no mlx5 adapter has. A program that calls one gets a failed batch. */
#include "providers/mlx5/send.h"

static void refuse(struct mlx5_qp *qp, const char *call)
{
	mlx5_batch_fail(&qp->batch, vb_reject(qp, EOPNOTSUPP, RULE_POST_SEND_OPS_FLAGS,
					      "%s: no mlx5 QP has this operation here", call));
}

#define UNBUILT_VERB(name, ...)                                                                    \
	static void wr_##name(struct ibv_qp_ex *ex, __VA_ARGS__)                                   \
	{                                                                                          \
		refuse(MLX5_OF(qp, ex), "ibv_wr_" #name);                                          \
	}

UNBUILT_VERB(atomic_write, uint32_t rkey, uint64_t address, const void *value)
UNBUILT_VERB(flush, uint32_t rkey, uint64_t address, size_t length, uint8_t type, uint8_t level)

void mlx5_builder_install_unbuilt(struct mlx5_qp *qp)
{
	qp->base.ex.wr_atomic_write = wr_atomic_write;
	qp->base.ex.wr_flush = wr_flush;
}
