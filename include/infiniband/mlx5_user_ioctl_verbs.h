/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The system's <rdma/mlx5_user_ioctl_verbs.h>, and what that header gained after Linux 6.1. The
 * additions are macros for the reason that ib_user_ioctl_verbs.h gives.
 */
#ifndef INFINIBAND_MLX5_USER_IOCTL_VERBS_H
#define INFINIBAND_MLX5_USER_IOCTL_VERBS_H

#include <linux/types.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#define MLX5_IB_UAPI_DM_TYPE_ENCAP_SW_ICM ((enum mlx5_ib_uapi_dm_type)4)
#define MLX5_IB_UAPI_FLOW_TABLE_TYPE_RDMA_TRANSPORT_RX ((enum mlx5_ib_uapi_flow_table_type)5)
#define MLX5_IB_UAPI_FLOW_TABLE_TYPE_RDMA_TRANSPORT_TX ((enum mlx5_ib_uapi_flow_table_type)6)

#define mlx5_ib_uapi_reg_dmabuf_flags __mlx5_reg_dmabuf_flags
#define MLX5_IB_UAPI_REG_DMABUF_ACCESS_DATA_DIRECT __MLX5_REG_DMABUF_ACCESS_DATA_DIRECT
enum mlx5_ib_uapi_reg_dmabuf_flags {
	MLX5_IB_UAPI_REG_DMABUF_ACCESS_DATA_DIRECT = 1 << 0,
};

#define mlx5_ib_uapi_var_alloc_flags __mlx5_var_alloc_flags
#define MLX5_IB_UAPI_VAR_ALLOC_FLAG_TLP __MLX5_VAR_ALLOC_FLAG_TLP
enum mlx5_ib_uapi_var_alloc_flags {
	MLX5_IB_UAPI_VAR_ALLOC_FLAG_TLP = 1 << 0,
};

#endif
