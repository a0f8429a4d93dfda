/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Direct verbs for ConnectX adapters, source and binary compatible with rdma-core 65. Link with
 * -lmlx5. See docs/mlx5.md; docs/compatibility.md lists the calls that are declared but not built.
 *
 * Calls report errors as those of verbs.h do. On another vendor's device they give EOPNOTSUPP.
 *
 * Include this file, not its parts: other implementations do not have them.
 */
#ifndef _MLX5DV_H_
#define _MLX5DV_H_

#include <infiniband/mlx5dv/clock.h>
#include <infiniband/mlx5dv/cqe.h>
#include <infiniband/mlx5dv/crypto.h>
#include <infiniband/mlx5dv/device.h>
#include <infiniband/mlx5dv/devx.h>
#include <infiniband/mlx5dv/devx_fields.h>
#include <infiniband/mlx5dv/flow.h>
#include <infiniband/mlx5dv/memory.h>
#include <infiniband/mlx5dv/mkey.h>
#include <infiniband/mlx5dv/objects.h>
#include <infiniband/mlx5dv/qp_ex.h>
#include <infiniband/mlx5dv/queues.h>
#include <infiniband/mlx5dv/sharing.h>
#include <infiniband/mlx5dv/steering.h>
#include <infiniband/mlx5dv/traffic.h>
#include <infiniband/mlx5dv/wqe.h>

#endif
