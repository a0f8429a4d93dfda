/* SPDX-License-Identifier: BSD-2-Clause */
/* DevX resources in another process, which has called ibv_import_device() on the same cmd_fd. */
#ifndef INFINIBAND_MLX5DV_SHARING_H
#define INFINIBAND_MLX5DV_SHARING_H

#include <infiniband/mlx5dv/devx.h>

__VERBS_BEGIN_DECLS

/* The bytes of each kind of blob. */
struct mlx5dv_export_sizes {
	uint32_t var_attrs_size, devx_umem_attrs_size, devx_obj_attrs_size;
};

void _mlx5dv_get_export_sizes(struct mlx5dv_export_sizes *sizes, size_t size);

static inline void mlx5dv_get_export_sizes(struct mlx5dv_export_sizes *sizes)
{
	_mlx5dv_get_export_sizes(sizes, sizeof(*sizes));
}

/* Each fills a blob, which the program carries to the other process as it likes. */
int mlx5dv_devx_obj_export(struct mlx5dv_devx_obj *obj, void *blob);
int mlx5dv_devx_umem_export(struct mlx5dv_devx_umem *umem, void *blob);
int mlx5dv_var_export(struct mlx5dv_var *var, void *blob);

/* An import is a second name, not a reference: destroying through either ends both. */
struct mlx5dv_devx_obj *mlx5dv_devx_obj_import(struct ibv_context *context, void *blob);
struct mlx5dv_devx_umem *mlx5dv_devx_umem_import(struct ibv_context *context, void *blob);
struct mlx5dv_var *mlx5dv_var_import(struct ibv_context *context, void *blob);

/* Each forgets this process's name for the resource, and leaves the resource. */
void mlx5dv_devx_obj_unimport(struct mlx5dv_devx_obj *obj);
void mlx5dv_devx_umem_unimport(struct mlx5dv_devx_umem *umem);
void mlx5dv_var_unimport(struct mlx5dv_var *var);

__VERBS_END_DECLS

#endif
