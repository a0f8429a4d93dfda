/* SPDX-License-Identifier: BSD-2-Clause */
/* What the driver adds to flow rules. */
#ifndef DRIVERS_MLX5_FLOW_H
#define DRIVERS_MLX5_FLOW_H

#include <netinet/in.h>

#include "softdev/kernel/drivers/mlx5/driver.h"
#include "softdev/kernel/uverbs/flow.h"
#include "softdev/models/mlx5/firmware/steering.h"

/* ---- flow.c ---- */

int mlx5_read_table_type(struct uverbs_call *call, uint64_t type, enum fab_direction *direction);

/* Ends this process's flows and tables, before what they lead to. */
void mlx5_flows_leave(struct uverbs_context *context);

/* ---- flow_actions.c. The two functions make call->created a user of the object. ---- */

extern const struct uverbs_interface mlx5_flow_action_interface;

int mlx5_add_flow_change(struct uverbs_call *call, struct uverbs_flow *flow, uint32_t handle);
int mlx5_add_flow_action(struct uverbs_call *call, struct uverbs_flow *flow, uint32_t spec_type,
			 uint32_t handle);

#endif
