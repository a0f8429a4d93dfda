/* SPDX-License-Identifier: BSD-2-Clause */
/* How a QP's packets leave: their rate, their port and their share of it. */
#ifndef INFINIBAND_MLX5DV_TRAFFIC_H
#define INFINIBAND_MLX5DV_TRAFFIC_H

#include <infiniband/mlx5dv/base.h>

__VERBS_BEGIN_DECLS

/* An entry in the adapter's table of rates, which a DevX send queue names by index. */
struct mlx5dv_pp {
	uint16_t index;
};

/* rate is in the firmware's format. flags may have MLX5DV_PP_ALLOC_FLAGS_DEDICATED_INDEX. */
struct mlx5dv_pp *mlx5dv_pp_alloc(struct ibv_context *context, size_t size, const void *rate,
				  uint32_t flags);
void mlx5dv_pp_free(struct mlx5dv_pp *pp);

/* The rest of this file is declared, but not built. */

/* The member of a bond that a QP is given, and the one that it uses while that is down. */
int mlx5dv_query_qp_lag_port(struct ibv_qp *qp, uint8_t *given, uint8_t *active);
int mlx5dv_modify_qp_lag_port(struct ibv_qp *qp, uint8_t port);
/* Switches hash RoCE v2's source port to choose a path. */
int mlx5dv_modify_qp_udp_sport(struct ibv_qp *qp, uint16_t source_port);
/* Sends through the AH use the congestion control that the QP negotiated. */
int mlx5dv_map_ah_to_qp(struct ibv_ah *ah, uint32_t qpn);

/* Lets a DCI use a stream again after an error on it. */
int mlx5dv_dci_stream_id_reset(struct ibv_qp *qp, uint16_t stream);

/* A number that no QP will have, for connection managers that want one. */
int mlx5dv_reserved_qpn_alloc(struct ibv_context *context, uint32_t *qpn);
int mlx5dv_reserved_qpn_dealloc(struct ibv_context *context, uint32_t qpn);

/* A tree that divides bandwidth, with QPs on its leaves. */

struct mlx5dv_sched_leaf;
struct mlx5dv_sched_node;

enum mlx5dv_sched_elem_attr_flags {
	MLX5DV_SCHED_ELEM_ATTR_FLAGS_BW_SHARE = 0x1,
	MLX5DV_SCHED_ELEM_ATTR_FLAGS_MAX_AVG_BW = 0x2,
};

struct mlx5dv_sched_attr {
	struct mlx5dv_sched_node *parent; /* NULL for the root */
	uint32_t flags, bw_share, max_avg_bw;
	uint64_t comp_mask;
};

struct mlx5dv_sched_node *mlx5dv_sched_node_create(struct ibv_context *context,
						   const struct mlx5dv_sched_attr *attr);
int mlx5dv_sched_node_modify(struct mlx5dv_sched_node *node, const struct mlx5dv_sched_attr *attr);
int mlx5dv_sched_node_destroy(struct mlx5dv_sched_node *node);

struct mlx5dv_sched_leaf *mlx5dv_sched_leaf_create(struct ibv_context *context,
						   const struct mlx5dv_sched_attr *attr);
int mlx5dv_sched_leaf_modify(struct mlx5dv_sched_leaf *leaf, const struct mlx5dv_sched_attr *attr);
int mlx5dv_sched_leaf_destroy(struct mlx5dv_sched_leaf *leaf);

int mlx5dv_modify_qp_sched_elem(struct ibv_qp *qp, const struct mlx5dv_sched_leaf *requests,
				const struct mlx5dv_sched_leaf *responses);

__VERBS_END_DECLS

#endif
