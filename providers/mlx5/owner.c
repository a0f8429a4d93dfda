// SPDX-License-Identifier: BSD-2-Clause
/*
 * How a completion finds its queue. Since ConnectX-4 an entry carries an index that we chose.
 * Before that (cqe_version 0) it has only the adapter's numbers for the QP and the SRQ.
 */
#include "providers/mlx5/queues.h"

int mlx5_owner_reserve(struct mlx5_owner *owner, struct ibv_context *ibv, uint32_t *user_index)
{
	struct mlx5_context *context = MLX5_OF(context, ibv);
	int err;

	*user_index = MLX5_NUMBER_MASK; /* the driver's word for none */
	if (!context->caps.cqe_version)
		return 0;
	err = mlx5_table_add(&context->user_indexes, owner, user_index);
	if (!err) {
		owner->table = &context->user_indexes;
		owner->key = *user_index;
	}
	return err;
}

int mlx5_owner_list(struct mlx5_owner *owner, struct ibv_context *ibv, struct mlx5_table *numbers,
		    uint32_t number)
{
	struct mlx5_context *context = MLX5_OF(context, ibv);
	int err;

	if (owner->table)
		return 0;
	pthread_mutex_lock(&context->numbers_lock);
	err = mlx5_table_set(numbers, number, owner);
	pthread_mutex_unlock(&context->numbers_lock);
	if (!err) {
		owner->table = numbers;
		owner->key = number;
	}
	return err;
}

struct mlx5_owner *mlx5_owner_by_number(struct mlx5_cq *cq, const struct mlx5_cqe64 *cqe)
{
	struct mlx5_context *context = MLX5_OF(context, cq->base.ibv.context);

	/* An XRC receive QP is never listed, so its completions fall to the SRQ. */
	return mlx5_table_find(&context->qp_numbers, be32toh(cqe->sop_drop_qpn))
		       ?: mlx5_table_find(&context->srq_numbers, be32toh(cqe->srqn_uidx));
}

void mlx5_owner_remove(struct mlx5_owner *owner)
{
	if (owner->table)
		mlx5_table_remove(owner->table, owner->key);
}

void mlx5_owner_begin_removal(struct ibv_context *context)
{
	if (!MLX5_OF(context, context)->caps.cqe_version)
		pthread_mutex_lock(&MLX5_OF(context, context)->numbers_lock);
}

void mlx5_owner_end_removal(struct ibv_context *context)
{
	if (!MLX5_OF(context, context)->caps.cqe_version)
		pthread_mutex_unlock(&MLX5_OF(context, context)->numbers_lock);
}
