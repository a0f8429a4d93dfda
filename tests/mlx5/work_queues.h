/* SPDX-License-Identifier: BSD-2-Clause */
/* Work queues, their tables, and the QPs that hash over them. A try_ call may give NULL. */
#ifndef TESTS_MLX5_WORK_QUEUES_H
#define TESTS_MLX5_WORK_QUEUES_H

#include "fixture.h"

#define HASH_KEY_SIZE 40
#define HASH_IPV4_UDP (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 | IBV_RX_HASH_DST_PORT_UDP)

#define WQ(...) (&(struct ibv_wq_init_attr){ __VA_ARGS__ })
#define STRIDES(...)                                                                               \
	(&(struct mlx5dv_wq_init_attr){ MLX5DV_WQ_INIT_ATTR_MASK_STRIDING_RQ, { __VA_ARGS__ } })

/* On e's PD and receive CQ. */
static inline struct ibv_wq *try_wq(const struct endpoint *e, struct ibv_wq_init_attr *attr,
				    struct mlx5dv_wq_init_attr *strides)
{
	attr->pd = e->pd;
	attr->cq = e->recv_cq;
	return strides ? mlx5dv_create_wq(e->context, attr, strides)
		       : ibv_create_wq(e->context, attr);
}

static inline int wq_try_enter(struct ibv_wq *wq, enum ibv_wq_state state)
{
	return ibv_modify_wq(wq, &(struct ibv_wq_attr){ IBV_WQ_ATTR_STATE, state });
}

static inline int wq_try_post(struct ibv_wq *wq, uint64_t id, struct ibv_sge *sges, int count)
{
	struct ibv_recv_wr *bad, wr = { .wr_id = id, .sg_list = sges, .num_sge = count };

	return ibv_post_wq_recv(wq, &wr, &bad);
}

static inline struct mlx5dv_rwq wq_layout(struct ibv_wq *wq)
{
	struct mlx5dv_rwq layout = { 0 };

	expect_ok(mlx5dv_init_obj(&(struct mlx5dv_obj){ .rwq = { wq, &layout } }, MLX5DV_OBJ_RWQ));
	return layout;
}

static inline struct ibv_rwq_ind_table *try_table(struct ibv_wq **wqs, uint32_t log_size)
{
	return ibv_create_rwq_ind_table(wqs[0]->context,
					&(struct ibv_rwq_ind_table_init_attr){ log_size, wqs });
}

static inline struct ibv_qp_init_attr_ex rss_attr(struct ibv_pd *pd,
						  struct ibv_rwq_ind_table *table, uint64_t fields)
{
	static uint8_t key[2 * HASH_KEY_SIZE] = "forty bytes that key the Toeplitz hash..";

	return (struct ibv_qp_init_attr_ex){
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = pd,
		.rwq_ind_tbl = table,
		.rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, HASH_KEY_SIZE, key, fields },
	};
}

#endif
