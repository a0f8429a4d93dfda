/* SPDX-License-Identifier: BSD-2-Clause */
/* Indirect MKEYs, and the WQEs that the adapter executes by itself. */
#ifndef MODELS_MLX5_MKEY_H
#define MODELS_MLX5_MKEY_H

#include "softdev/memory/indirect.h"
#include "softdev/models/mlx5/wqe.h"

/* The model's lock guards all of it. */
struct mlx5_mkey {
	struct fab_indirect base;
	struct mlx5_adapter *adapter;
	struct mlx5_key_context context;
	struct model_memory
		memory;		  /* if it exists, the key's bytes lie there and it has no table */
	uint32_t room;		  /* of the table */
	bool is_interleaved;	  /* the table starts with a struct mlx5_rounds */
	struct mlx5_data table[]; /* of pieces of other keys, or of pages: two to an entry */
};

/* ---- mkey.c ---- */

/* The table starts with `count` entries. fab_region_deregister() ends the key. */
int mlx5_mkey_create(struct mlx5_adapter *adapter, const struct mlx5_key_context *context,
		     uint32_t room, const void *entries, uint32_t count, uint32_t *key);

/* For a guest's memory, which is no region's. */
int mlx5_mkey_create_on(struct mlx5_adapter *adapter, const struct mlx5_key_context *context,
			struct model_memory memory, uint32_t *key);

/* The rest need the model locked. */

/* By any key that it has had. NULL unless it is this process's. */
struct mlx5_mkey *mlx5_mkey_find(const struct mlx5_adapter *adapter, uint32_t key);

/* Puts a change of its context or its table into effect. */
void mlx5_mkey_publish(struct mlx5_mkey *mkey);

/* ---- umr.c ---- */

/* Turns a request that holds a UMR for any other key into a window's bind or invalidation. */
bool mlx5_umr_to_window(const struct mlx5_qp *qp, struct fab_request *request);

enum ibv_wc_status mlx5_umr_execute(const struct mlx5_qp *qp, struct mlx5_wqe *wqe,
				    const struct fab_reach *reach);

/* ---- copy.c ---- */

enum ibv_wc_status mlx5_copy_execute(const struct mlx5_qp *qp, struct mlx5_wqe *wqe,
				     const struct fab_reach *reach);

#endif
