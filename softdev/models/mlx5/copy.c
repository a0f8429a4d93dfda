// SPDX-License-Identifier: BSD-2-Clause
/* The WQE with which the adapter copies between two keys of its own host. */
#include "softdev/models/mlx5/engine.h"
#include "softdev/models/mlx5/mkey.h"

enum {
	SCRATCH_SIZE = 64
};

static bool touch(const struct fab_reach *reach, enum memory_op op, const struct mlx5_data *data,
		  uint32_t offset, void *bytes, size_t size)
{
	return fab_touch(reach, op, be32toh(data->key), be64toh(data->address) + offset, bytes,
			 size);
}

enum ibv_wc_status mlx5_copy_execute(const struct mlx5_qp *qp, struct mlx5_wqe *wqe,
				     const struct fab_reach *reach)
{
	const struct mlx5_copy *copy = &wqe->copy;
	const uint32_t length = mlx5_data_length(&copy->from);
	uint8_t bytes[4096] = { 0 };

	if (length > 1U << MLX5_LOG_MAX_COPY || length != mlx5_data_length(&copy->to))
		return mlx5_wqe_refuse(qp, wqe, IBV_WC_LOC_LEN_ERR, RULE_MLX5_COPY_LENGTH,
				       "it copies %u bytes into %u; they must be equal, and at "
				       "most %u",
				       length, mlx5_data_length(&copy->to),
				       1U << MLX5_LOG_MAX_COPY);
	/* An adapter keeps its progress there, so the key must let it. */
	if (!touch(reach, MEMORY_WRITE, &copy->scratch, 0, bytes, SCRATCH_SIZE))
		return IBV_WC_LOC_PROT_ERR;
	for (uint32_t done = 0; done < length; done += sizeof(bytes)) {
		const size_t size = MIN(length - done, sizeof(bytes));

		if (!touch(reach, MEMORY_READ, &copy->from, done, bytes, size) ||
		    !touch(reach, MEMORY_WRITE, &copy->to, done, bytes, size))
			return IBV_WC_LOC_PROT_ERR;
	}
	return IBV_WC_SUCCESS;
}
