/* SPDX-License-Identifier: BSD-2-Clause */
/* What every part of mlx5dv.h starts from. */
#ifndef INFINIBAND_MLX5DV_BASE_H
#define INFINIBAND_MLX5DV_BASE_H

/* Programs rely on getting all of these through mlx5dv.h. */
#include <endian.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include <infiniband/mlx5_api.h>
#include <infiniband/tm_types.h>
#include <infiniband/verbs.h>

#define MLX5DV_ALWAYS_INLINE __attribute__((always_inline)) inline

struct mlx5_wqe_av;
struct mlx5dv_dek;
struct mlx5dv_devx_obj;

#endif
