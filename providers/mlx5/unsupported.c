/* SPDX-License-Identifier: BSD-2-Clause */
/* The calls of libmlx5 that are not built. docs/compatibility.md lists them. */
#include "common/unsupported.h"

/* VFIO */
UNSUPPORTED_NULL(mlx5dv_get_vfio_device_list)
UNSUPPORTED_MINUS_ONE(mlx5dv_vfio_get_events_fd)
UNSUPPORTED_ERRNO(mlx5dv_vfio_process_events)

/* DevX calls that need VFIO */
UNSUPPORTED_NULL(mlx5dv_devx_alloc_msi_vector)
UNSUPPORTED_NULL(mlx5dv_devx_create_eq)
UNSUPPORTED_ERRNO(mlx5dv_devx_destroy_eq)
UNSUPPORTED_ERRNO(mlx5dv_devx_free_msi_vector)

/* Linux has removed ESP flow actions. */
UNSUPPORTED_NULL(mlx5dv_create_flow_action_esp)

/* No entry of the firmware's tables can lead to these meters: only software steering reaches them.
 */
UNSUPPORTED_NULL(mlx5dv_dr_action_create_flow_meter)
UNSUPPORTED_ERRNO(mlx5dv_dr_action_modify_flow_meter)

/* These share a tracked connection, and the firmware's tables execute no ASO but meters. */
UNSUPPORTED_ERRNO(mlx5dv_dr_aso_other_domain_link)
UNSUPPORTED_ERRNO(mlx5dv_dr_aso_other_domain_unlink)
