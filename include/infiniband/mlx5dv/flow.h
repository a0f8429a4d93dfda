/* SPDX-License-Identifier: BSD-2-Clause */
/* Flow rules in the firmware's own match format. */
#ifndef INFINIBAND_MLX5DV_FLOW_H
#define INFINIBAND_MLX5DV_FLOW_H

#include <infiniband/mlx5dv/base.h>

__VERBS_BEGIN_DECLS

/* A mask, or the values under it. */
struct mlx5dv_flow_match_parameters {
	size_t match_sz;
	__extension__ uint64_t match_buf[];
};

/* A matcher is a mask and a priority that many rules share. */

struct mlx5dv_flow_matcher;

enum mlx5dv_flow_matcher_attr_mask {
	MLX5DV_FLOW_MATCHER_MASK_FT_TYPE = 0x1,
	MLX5DV_FLOW_MATCHER_MASK_IB_PORT = 0x2,
};

struct mlx5dv_flow_matcher_attr {
	enum ibv_flow_attr_type type;
	uint32_t flags; /* enum ibv_flow_flags */
	uint16_t priority;
	uint8_t match_criteria_enable; /* a bit for each section of the mask that is in use */
	struct mlx5dv_flow_match_parameters *match_mask;
	uint64_t comp_mask;
	enum mlx5dv_flow_table_type ft_type;
	uint32_t ib_port;
};

struct mlx5dv_flow_matcher *mlx5dv_create_flow_matcher(struct ibv_context *context,
						       struct mlx5dv_flow_matcher_attr *attr);
int mlx5dv_destroy_flow_matcher(struct mlx5dv_flow_matcher *matcher);

/* What a rule does with a packet. */

enum mlx5dv_flow_action_type {
	MLX5DV_FLOW_ACTION_DEST_IBV_QP = 0,
	MLX5DV_FLOW_ACTION_DROP = 1,
	MLX5DV_FLOW_ACTION_IBV_COUNTER = 2,
	MLX5DV_FLOW_ACTION_IBV_FLOW_ACTION = 3,
	MLX5DV_FLOW_ACTION_TAG = 4,
	MLX5DV_FLOW_ACTION_DEST_DEVX = 5,
	MLX5DV_FLOW_ACTION_COUNTERS_DEVX = 6,
	MLX5DV_FLOW_ACTION_DEFAULT_MISS = 7,
	MLX5DV_FLOW_ACTION_COUNTERS_DEVX_WITH_OFFSET = 8,
};

struct mlx5dv_flow_action_attr {
	enum mlx5dv_flow_action_type type;
	__extension__ union {
		struct ibv_qp *qp;
		struct ibv_counters *counter;
		struct ibv_flow_action *action;
		uint32_t tag_value;
		struct mlx5dv_devx_obj *obj;
		struct {
			struct mlx5dv_devx_obj *obj;
			uint32_t offset;
		} bulk_obj;
	};
};

struct ibv_flow *__mlx5dv_create_flow(struct mlx5dv_flow_matcher *matcher,
				      struct mlx5dv_flow_match_parameters *values, size_t count,
				      struct mlx5dv_flow_action_attr actions[], size_t action_size);

static inline struct ibv_flow *_mlx5dv_create_flow(struct mlx5dv_flow_matcher *matcher,
						   struct mlx5dv_flow_match_parameters *values,
						   size_t count,
						   struct mlx5dv_flow_action_attr actions[])
{
	return __mlx5dv_create_flow(matcher, values, count, actions, sizeof(actions[0]));
}

/* The function of this name is for programs from before actions had a size. */
#define mlx5dv_create_flow(matcher, values, count, actions)                                        \
	_mlx5dv_create_flow(matcher, values, count, actions)

/* Actions that change a packet. */

enum mlx5dv_flow_action_esp_mask {
	MLX5DV_FLOW_ACTION_ESP_MASK_FLAGS = 0x1,
};

struct mlx5dv_flow_action_esp {
	uint64_t comp_mask;
	uint32_t action_flags; /* enum mlx5dv_flow_action_flags */
};

struct ibv_flow_action *mlx5dv_create_flow_action_esp(struct ibv_context *context,
						      struct ibv_flow_action_esp_attr *attr,
						      struct mlx5dv_flow_action_esp *mlx5_attr);
struct ibv_flow_action *mlx5dv_create_flow_action_modify_header(struct ibv_context *context,
								size_t size, uint64_t changes[],
								enum mlx5dv_flow_table_type table);
struct ibv_flow_action *
mlx5dv_create_flow_action_packet_reformat(struct ibv_context *context, size_t size, void *header,
					  enum mlx5dv_flow_action_packet_reformat_type type,
					  enum mlx5dv_flow_table_type table);

/* An anchor lets a program's own table send packets back into the kernel's. */

struct mlx5dv_steering_anchor {
	uint32_t id;
};

struct mlx5dv_steering_anchor_attr {
	enum mlx5dv_flow_table_type ft_type;
	uint16_t priority;
	uint64_t comp_mask;
};

struct mlx5dv_steering_anchor *
mlx5dv_create_steering_anchor(struct ibv_context *context,
			      struct mlx5dv_steering_anchor_attr *attr);
int mlx5dv_destroy_steering_anchor(struct mlx5dv_steering_anchor *anchor);

__VERBS_END_DECLS

#endif
