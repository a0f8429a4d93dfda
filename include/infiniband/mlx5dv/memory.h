/* SPDX-License-Identifier: BSD-2-Clause */
/* Where queues get their memory; memory on the adapter; dma-buf regions. */
#ifndef INFINIBAND_MLX5DV_MEMORY_H
#define INFINIBAND_MLX5DV_MEMORY_H

#include <infiniband/mlx5dv/base.h>

__VERBS_BEGIN_DECLS

/* The resource_type that a parent domain's allocator sees. DBR is a doorbell record. */
#define __MLX5DV_RES_TYPE(number) (((uint64_t)RDMA_DRIVER_MLX5 << 32) + (number))
#define MLX5DV_RES_TYPE_QP __MLX5DV_RES_TYPE(1)
#define MLX5DV_RES_TYPE_RWQ __MLX5DV_RES_TYPE(2)
#define MLX5DV_RES_TYPE_DBR __MLX5DV_RES_TYPE(3)
#define MLX5DV_RES_TYPE_SRQ __MLX5DV_RES_TYPE(4)
#define MLX5DV_RES_TYPE_CQ __MLX5DV_RES_TYPE(5)

/* Serves the whole context, where no parent domain does. Rings must start on a page. */
struct mlx5dv_ctx_allocators {
	void *(*alloc)(size_t size, void *data);
	void (*free)(void *memory, void *data);
	void *data;
};

enum mlx5dv_set_ctx_attr_type {
	MLX5DV_CTX_ATTR_BUF_ALLOCATORS = 1, /* value is a struct mlx5dv_ctx_allocators */
};

int mlx5dv_set_context_attr(struct ibv_context *context, enum mlx5dv_set_ctx_attr_type type,
			    void *value);

struct mlx5dv_alloc_dm_attr {
	enum mlx5dv_alloc_dm_type type;
	uint64_t comp_mask;
};

struct ibv_dm *mlx5dv_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr,
			       struct mlx5dv_alloc_dm_attr *mlx5_attr);
/* A second view of the memory, in which each access is atomic: 0 increments, 1 tests and sets. */
void *mlx5dv_dm_map_op_addr(struct ibv_dm *dm, uint8_t operation);

/* ibv_reg_dmabuf_mr(), with MLX5DV_REG_DMABUF_ACCESS_ flags. */
struct ibv_mr *mlx5dv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
				    uint64_t iova, int fd, int access, int mlx5_access);
/* The PCI function through which MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT regions are reached. */
int mlx5dv_get_data_direct_sysfs_path(struct ibv_context *context, char *path, size_t size);

__VERBS_END_DECLS

#endif
