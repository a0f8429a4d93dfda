// SPDX-License-Identifier: BSD-2-Clause
/* The provider's table. Where it has no slot, the kernel's plain command is all that is needed. */
#include "providers/mlx5/mlx5.h"

VB_PROVIDER(mlx5) = {
	.size = sizeof(struct vb_provider_ops),
	.context_size = sizeof(struct mlx5_context),
	.pd_size = sizeof(struct mlx5_pd),
	.td_size = sizeof(struct mlx5_td),
	.dm_size = sizeof(struct mlx5_dm),
	.ah_size = sizeof(struct mlx5_ah),
	.counters_size = sizeof(struct mlx5_counters),
	.flow_size = sizeof(struct mlx5_flow),
	.buf_size = sizeof(struct mlx5_buf),

	.open_context = mlx5_context_open,
	.import_context = mlx5_context_import,
	.close_context = mlx5_context_close,
	.query_device = mlx5_device_query,
	.query_port_speed = vb_cmd_query_port_speed,
	.query_rt_values = mlx5_clock_query,

	.alloc_pd = mlx5_pd_alloc,
	.import_pd = mlx5_pd_import,
	.alloc_td = mlx5_td_alloc,
	.dealloc_td = mlx5_td_dealloc,
	.alloc_parent_domain = mlx5_parent_domain_alloc,

	.reg_mr = mlx5_mr_register,
	.alloc_null_mr = mlx5_mr_alloc_null,
	.alloc_dmah = mlx5_dmah_alloc,
	.check_buf = mlx5_buf_check,
	.alloc_buf = mlx5_buf_alloc,
	.free_buf = mlx5_buf_free,
	.alloc_dm = mlx5_dm_alloc,
	.free_dm = mlx5_dm_free,
	.import_dm = mlx5_dm_import,
	.unimport_dm = mlx5_dm_unimport,
	.export_dm = mlx5_dm_export,

	.create_ah = mlx5_ah_create,
	.destroy_ah = mlx5_ah_destroy,
	.create_flow = mlx5_flow_create,
	.destroy_flow = mlx5_flow_destroy,
	.attach_counters_point = mlx5_counters_attach_point,
};
