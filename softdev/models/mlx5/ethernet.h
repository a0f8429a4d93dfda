/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The way of a frame from a flow rule to a receive: a TIR chooses an RQ, by a hash over a table of
 * them or directly. An RQ or an SQ is a raw packet QP that has one half.
 */
#ifndef MODELS_MLX5_ETHERNET_H
#define MODELS_MLX5_ETHERNET_H

#include "softdev/models/mlx5/mlx5.h"
#include "softdev/steering/hash.h"
#include "softdev/transport/wire.h"

enum {
	MLX5_LOG_MAX_TABLE_SIZE = 11,
	MLX5_LOG_MIN_STRIDE = 6, /* in bytes */
	MLX5_LOG_MAX_STRIDE = 13,
	MLX5_LOG_MIN_STRIDES = 3, /* in a receive */
	MLX5_LOG_MAX_STRIDES = 16,
};

/* ---- ethernet.c ---- */

/* A QP that has failed is in IBV_WQS_ERR. */
enum ibv_wq_state mlx5_wq_state(const struct mlx5_qp *wq);
int mlx5_wq_enter(struct mlx5_qp *wq, enum ibv_wq_state state);

void mlx5_rq_strip_vlans(struct mlx5_qp *rq, bool strips);

/* ---- tir.c ---- */

/* NULL unless such an RQ runs. */
struct mlx5_qp *mlx5_rq_find(const struct mlx5_adapter *adapter, uint32_t number);

/* It names RQs by number, so one that ends first only loses its frames. */
struct mlx5_table {
	struct mlx5_adapter *adapter;
	uint32_t number;
	uint32_t size; /* a power of two */
	uint32_t *rqs;
};

/* The caller has set the adapter. The table takes over the allocated list. */
void mlx5_table_fill(struct mlx5_table *table, uint32_t *rqs, uint32_t size);
void mlx5_table_empty(struct mlx5_table *table);

struct mlx5_tir {
	struct mlx5_qp *rq; /* or else a table. Either outlasts it */
	const struct mlx5_table *table;
	uint32_t domain;
	struct mlx5_tir_choices {
		struct fab_hash hash;
		bool loops_unicast, loops_multicast; /* from its own domain */
	} choices;

	struct fab_flow_sink sink;
	struct mlx5_adapter *adapter;
	uint32_t number;
	struct list in_adapter;
};

/* These three exclude each other, as commands do. */
void mlx5_tir_start(struct mlx5_adapter *adapter, struct mlx5_tir *tir);
void mlx5_tir_stop(struct mlx5_tir *tir); /* harmless if it never started */
struct fab_flow_sink *mlx5_tir_find(struct mlx5_adapter *adapter, uint32_t number);

void mlx5_tir_change(struct mlx5_tir *tir, const struct mlx5_tir_choices *choices);

#endif
