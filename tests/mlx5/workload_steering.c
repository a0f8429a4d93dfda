// SPDX-License-Identifier: BSD-2-Clause
/* Each call that makes something in the kernel's flow tables, for test_comparison.py. */
#include "steering.h"
#include "workload.h"

#define REFORMAT(name) MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_##name

static void run_flows(struct endpoint *e, struct mlx5dv_devx_obj *counters)
{
	struct mlx5dv_flow_matcher *in =
		flow_matcher(e->context, false, 3, OUTER, match(~0U, MATCH_UDP_PORT));
	struct mlx5dv_flow_matcher *out = flow_matcher(e->context, true, 0, 0, MATCH_ANY);
	uint64_t changes[] = { header_change(ADD, FIELD_TTL, 0xff),
			       header_change(SET, FIELD_UDP_TARGET, 9) };
	struct mlx5dv_steering_anchor_attr anchor = { MLX5DV_FLOW_TABLE_TYPE_NIC_TX, 2 };
	struct ibv_flow_action *edit, *removing, *adding;
	uint8_t header[TUNNEL_SIZE];

	write_tunnel(header, 77, 0);
	edit = OWN(mlx5dv_create_flow_action_modify_header(e->context, sizeof(changes), changes,
							   MLX5DV_FLOW_TABLE_TYPE_NIC_RX),
		   end_flow_action);
	removing = OWN(mlx5dv_create_flow_action_packet_reformat(e->context, 0, NULL,
								 REFORMAT(L2_TUNNEL_TO_L2),
								 MLX5DV_FLOW_TABLE_TYPE_NIC_RX),
		       end_flow_action);
	adding = OWN(mlx5dv_create_flow_action_packet_reformat(e->context, sizeof(header), header,
							       REFORMAT(L2_TO_L2_TUNNEL),
							       MLX5DV_FLOW_TABLE_TYPE_NIC_TX),
		     end_flow_action);
	FLOW(in, match(1, MATCH_UDP_PORT), DO(IBV_FLOW_ACTION, .action = removing),
	     DO(TAG, .tag_value = 0x123456), DO(IBV_FLOW_ACTION, .action = edit),
	     DO(DEST_IBV_QP, .qp = e->qp));
	FLOW(in, match(2, MATCH_UDP_PORT), DO(COUNTERS_DEVX, .obj = counters), DO(DROP));
	FLOW(in, match(3, MATCH_UDP_PORT),
	     DO(COUNTERS_DEVX_WITH_OFFSET, .bulk_obj = { counters, 5 }), DO(DEFAULT_MISS));
	FLOW(in, match(4, MATCH_UDP_PORT),
	     DO(COUNTERS_DEVX_WITH_OFFSET, .bulk_obj = { counters, 0 }), DO(DROP));
	FLOW(out, MATCH_ANY, DO(IBV_FLOW_ACTION, .action = adding));
	OWN(mlx5dv_create_steering_anchor(e->context, &anchor), end_anchor);
}

static void run_root_rules(struct endpoint *e, struct mlx5dv_devx_obj *counters)
{
	struct mlx5dv_dr_domain *domain = DOMAIN_OF(e->context, NIC_RX);
	struct mlx5dv_dr_table *root = TABLE(domain, 0);
	struct mlx5dv_dr_matcher *matcher = MATCHER(root, 4, OUTER, match(~0U, MATCH_UDP_PORT));
	__be64 change = header_change(SET, FIELD_UDP_TARGET, 9);
	struct mlx5dv_dr_action *edit = ACTION(
		modify_header, domain, MLX5DV_DR_ACTION_FLAGS_ROOT_LEVEL, sizeof(change), &change);
	struct mlx5dv_dr_action *count = ACTION(flow_counter, counters, 0),
				*later = ACTION(flow_counter, counters, 6);
	struct mlx5dv_dr_action *tag = ACTION(tag, 0x7654321), *to_qp = ACTION(dest_ibv_qp, e->qp);
	struct mlx5dv_dr_action *drop = ACTION(drop), *miss = ACTION(default_miss);

	RULE(matcher, match(1, MATCH_UDP_PORT), tag, edit, count, to_qp);
	RULE(matcher, match(2, MATCH_UDP_PORT), later, drop);
	RULE(matcher, match(3, MATCH_UDP_PORT), miss);
}

void run_steering(struct ibv_pd *pd)
{
	struct endpoint *e =
		endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_RAW_PACKET, .pd = pd });
	struct box in = command_on(ALLOC_FLOW_COUNTER, 0), out;
	struct mlx5dv_devx_obj *counters;

	_devx_set(&in, 1, 0x78, 8); /* 128 of them */
	counters = own_obj(mlx5dv_devx_obj_create(pd->context, &in, 16, &out, 16));
	run_flows(e, counters);
	run_root_rules(e, counters);
}
