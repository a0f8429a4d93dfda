/* SPDX-License-Identifier: BSD-2-Clause */
/* A program's own steering tables: the mlx5dv_dr_ calls. */
#ifndef INFINIBAND_MLX5DV_STEERING_H
#define INFINIBAND_MLX5DV_STEERING_H

#include <infiniband/mlx5dv/flow.h>

__VERBS_BEGIN_DECLS

/* A domain has tables, a table has matchers, a matcher has rules, and a rule has actions. */
struct mlx5dv_dr_action;
struct mlx5dv_dr_domain;
struct mlx5dv_dr_matcher;
struct mlx5dv_dr_rule;
struct mlx5dv_dr_table;

enum mlx5dv_dr_domain_type {
	MLX5DV_DR_DOMAIN_TYPE_NIC_RX = 0,
	MLX5DV_DR_DOMAIN_TYPE_NIC_TX = 1,
	MLX5DV_DR_DOMAIN_TYPE_FDB = 2,
};

enum mlx5dv_dr_domain_sync_flags {
	MLX5DV_DR_DOMAIN_SYNC_FLAGS_SW = 0x1,
	MLX5DV_DR_DOMAIN_SYNC_FLAGS_HW = 0x2,
	MLX5DV_DR_DOMAIN_SYNC_FLAGS_MEM = 0x4,
};

struct mlx5dv_dr_domain *mlx5dv_dr_domain_create(struct ibv_context *context,
						 enum mlx5dv_dr_domain_type type);
void mlx5dv_dr_domain_allow_duplicate_rules(struct mlx5dv_dr_domain *domain, bool on);
void mlx5dv_dr_domain_set_reclaim_device_memory(struct mlx5dv_dr_domain *domain, bool on);
int mlx5dv_dr_domain_sync(struct mlx5dv_dr_domain *domain, uint32_t flags);
int mlx5dv_dump_dr_domain(FILE *file, struct mlx5dv_dr_domain *domain);
int mlx5dv_dr_domain_destroy(struct mlx5dv_dr_domain *domain);

struct mlx5dv_dr_table *mlx5dv_dr_table_create(struct mlx5dv_dr_domain *domain, uint32_t level);
int mlx5dv_dump_dr_table(FILE *file, struct mlx5dv_dr_table *table);
int mlx5dv_dr_table_destroy(struct mlx5dv_dr_table *table);

enum mlx5dv_dr_matcher_layout_flags {
	MLX5DV_DR_MATCHER_LAYOUT_RESIZABLE = 0x1,
	MLX5DV_DR_MATCHER_LAYOUT_NUM_RULE = 0x2,
};

struct mlx5dv_dr_matcher_layout {
	uint32_t flags, log_num_of_rules_hint;
};

struct mlx5dv_dr_matcher *mlx5dv_dr_matcher_create(struct mlx5dv_dr_table *table, uint16_t priority,
						   uint8_t sections,
						   struct mlx5dv_flow_match_parameters *mask);
int mlx5dv_dr_matcher_set_layout(struct mlx5dv_dr_matcher *matcher,
				 struct mlx5dv_dr_matcher_layout *layout);
int mlx5dv_dump_dr_matcher(FILE *file, struct mlx5dv_dr_matcher *matcher);
int mlx5dv_dr_matcher_destroy(struct mlx5dv_dr_matcher *matcher);

struct mlx5dv_dr_rule *mlx5dv_dr_rule_create(struct mlx5dv_dr_matcher *matcher,
					     struct mlx5dv_flow_match_parameters *values,
					     size_t count, struct mlx5dv_dr_action *actions[]);
int mlx5dv_dump_dr_rule(FILE *file, struct mlx5dv_dr_rule *rule);
int mlx5dv_dr_rule_destroy(struct mlx5dv_dr_rule *rule);

int mlx5dv_dr_action_destroy(struct mlx5dv_dr_action *action);

/* Actions that say where a packet goes. */

struct mlx5dv_dr_action *mlx5dv_dr_action_create_default_miss(void);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_devx_tir(struct mlx5dv_devx_obj *tir);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_ib_port(struct mlx5dv_dr_domain *domain,
							      uint32_t port);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_ibv_qp(struct ibv_qp *qp);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_root_table(struct mlx5dv_dr_table *root,
								 uint16_t priority);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_table(struct mlx5dv_dr_table *table);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_dest_vport(struct mlx5dv_dr_domain *domain,
							    uint32_t vport);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_drop(void);

enum mlx5dv_dr_action_dest_type {
	MLX5DV_DR_ACTION_DEST = 0,
	MLX5DV_DR_ACTION_DEST_REFORMAT = 1,
};

struct mlx5dv_dr_action_dest_reformat {
	struct mlx5dv_dr_action *reformat, *dest;
};

struct mlx5dv_dr_action_dest_attr {
	enum mlx5dv_dr_action_dest_type type;
	__extension__ union {
		struct mlx5dv_dr_action *dest;
		struct mlx5dv_dr_action_dest_reformat *dest_reformat;
	};
};

/* A copy goes to each. */
struct mlx5dv_dr_action *
mlx5dv_dr_action_create_dest_array(struct mlx5dv_dr_domain *domain, size_t count,
				   struct mlx5dv_dr_action_dest_attr *destinations[]);

/* Actions that change a packet. */

enum mlx5dv_dr_action_flags {
	MLX5DV_DR_ACTION_FLAGS_ROOT_LEVEL = 0x1,
};

struct mlx5dv_dr_action *mlx5dv_dr_action_create_modify_header(struct mlx5dv_dr_domain *domain,
							       uint32_t flags, size_t size,
							       __be64 changes[]);
struct mlx5dv_dr_action *
mlx5dv_dr_action_create_packet_reformat(struct mlx5dv_dr_domain *domain, uint32_t flags,
					enum mlx5dv_flow_action_packet_reformat_type type,
					size_t size, void *header);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_pop_vlan(void);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_push_vlan(struct mlx5dv_dr_domain *domain,
							   __be32 header);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_tag(uint32_t tag);

/* Actions that measure traffic. */

struct mlx5dv_dr_flow_meter_attr {
	struct mlx5dv_dr_table *next_table;
	uint8_t active, reg_c_index;
	size_t flow_meter_parameter_sz;
	void *flow_meter_parameter;
};

struct mlx5dv_dr_flow_sampler_attr {
	uint32_t sample_ratio; /* one packet in this many */
	struct mlx5dv_dr_table *default_next_table;
	uint32_t num_sample_actions;
	struct mlx5dv_dr_action **sample_actions;
	__be64 action;
};

struct mlx5dv_dr_action *mlx5dv_dr_action_create_flow_counter(struct mlx5dv_devx_obj *counters,
							      uint32_t index);
struct mlx5dv_dr_action *
mlx5dv_dr_action_create_flow_sampler(struct mlx5dv_dr_flow_sampler_attr *attr);
struct mlx5dv_dr_action *mlx5dv_dr_action_create_flow_meter(struct mlx5dv_dr_flow_meter_attr *attr);
int mlx5dv_dr_action_modify_flow_meter(struct mlx5dv_dr_action *meter,
				       struct mlx5dv_dr_flow_meter_attr *attr, __be64 fields);

/* ASO actions keep state in a DevX object: a tracked connection, a first hit or a meter. */

enum mlx5dv_dr_action_aso_ct_flags {
	MLX5DV_DR_ACTION_FLAGS_ASO_CT_DIRECTION_INITIATOR = 0x1,
	MLX5DV_DR_ACTION_FLAGS_ASO_CT_DIRECTION_RESPONDER = 0x2,
};

enum mlx5dv_dr_action_aso_first_hit_flags {
	MLX5DV_DR_ACTION_FLAGS_ASO_FIRST_HIT_SET = 0x1,
};

enum mlx5dv_dr_action_aso_flow_meter_flags {
	MLX5DV_DR_ACTION_FLAGS_ASO_FLOW_METER_RED = 0x1,
	MLX5DV_DR_ACTION_FLAGS_ASO_FLOW_METER_YELLOW = 0x2,
	MLX5DV_DR_ACTION_FLAGS_ASO_FLOW_METER_GREEN = 0x4,
	MLX5DV_DR_ACTION_FLAGS_ASO_FLOW_METER_UNDEFINED = 0x8,
};

struct mlx5dv_dr_action *mlx5dv_dr_action_create_aso(struct mlx5dv_dr_domain *domain,
						     struct mlx5dv_devx_obj *state, uint32_t index,
						     uint32_t flags, uint8_t result_register);
int mlx5dv_dr_action_modify_aso(struct mlx5dv_dr_action *action, uint32_t index, uint32_t flags,
				uint8_t result_register);
int mlx5dv_dr_aso_other_domain_link(struct mlx5dv_devx_obj *state, struct mlx5dv_dr_domain *owner,
				    struct mlx5dv_dr_domain *domain, uint32_t flags,
				    uint8_t result_register);
int mlx5dv_dr_aso_other_domain_unlink(struct mlx5dv_devx_obj *state,
				      struct mlx5dv_dr_domain *domain);

__VERBS_END_DECLS

#endif
