/* SPDX-License-Identifier: BSD-2-Clause */
/* DevX resources. Each keeps what names it in the form of its blob, which is rdma-core 65's. */
#ifndef PROVIDERS_MLX5_DEVX_H
#define PROVIDERS_MLX5_DEVX_H

#include "providers/mlx5/mlx5.h"

/* Only the handle matters here. rdma-core's steering code trusts the rest of what it imports. */
struct mlx5_obj_blob {
	uint32_t handle;
	uint32_t type; /* enum steering_type in sharing.c */
	uint32_t number;
	uint64_t rx_icm_address;
	uint8_t log_range;
};

struct mlx5_umem_blob {
	uint32_t handle, number;
};

struct mlx5_var_blob {
	uint32_t handle, page_id, length;
	uint64_t mmap_offset;
};

struct mlx5dv_devx_obj {
	struct ibv_context *context;
	struct mlx5_obj_blob blob;
};

struct mlx5_umem {
	struct mlx5dv_devx_umem base;
	struct ibv_context *context;
	uint32_t handle;
	/* What is hidden from fork(): nothing for a dma-buf or an import. */
	void *addr;
	size_t size;
};

struct mlx5_var {
	struct mlx5dv_var base;
	struct ibv_context *context;
	uint32_t handle;
};

/* The part that every command and every answer starts with. */
#define MLX5_DEVX_HEADER_SIZE 16

/* devx.c: as the checks in arguments.c. */
int mlx5_devx_check_command(const char *call, const void *in, size_t in_size, size_t out_size);
/* mlx5_method(), for methods that the kernel refuses a context without DevX. */
int mlx5_devx_method(const char *call, struct ibv_context *context, uint16_t object,
		     uint16_t method, struct vb_attrs *attrs);

/* sharing.c */
void mlx5_obj_blob_fill(struct mlx5_obj_blob *blob, const void *in, size_t in_size,
			const void *out);

#endif
