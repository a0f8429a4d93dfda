/* SPDX-License-Identifier: BSD-2-Clause */
/* A receive's list of buffers, which is the same in every kind of receive queue. */
#ifndef PROVIDERS_MLX5_RECEIVE_H
#define PROVIDERS_MLX5_RECEIVE_H

#include "common/barrier.h"
#include "providers/mlx5/queues.h"

/* The entry has room for max_sge segments, and wr has no more. */
static inline void mlx5_receive_write(struct mlx5_wqe_data_seg *segment, uint32_t max_sge,
				      const struct ibv_recv_wr *wr)
{
	const struct mlx5_wqe_data_seg *end = segment + max_sge;
	const struct ibv_sge *sge = wr->sg_list;

	for (int left = wr->num_sge; left; left--, sge++) {
		/* A length of 0 stands for 2 GiB, which is also the longest message. */
		if (likely((int32_t)sge->length > 0))
			mlx5dv_set_data_seg(segment++, sge->length, sge->lkey, sge->addr);
		else if (sge->length)
			mlx5dv_set_data_seg(segment++, 0, sge->lkey, sge->addr);
	}
	if (segment != end)
		mlx5dv_set_data_seg(segment, 0, MLX5_INVALID_LKEY, 0);
}

/* Receive queues have no doorbell: the adapter reads the record when a message arrives. */
static inline void mlx5_receive_publish(__be32 *record, uint16_t posted)
{
	/* Pairs with the adapter's read of the entries, which follows its read of the record. */
	barrier_before_doorbell();
	record_write_be32(record, posted);
}

#endif
