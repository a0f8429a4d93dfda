/* SPDX-License-Identifier: BSD-2-Clause */
/* The rings, records and registers behind verbs objects, for programs that drive them. */
#ifndef INFINIBAND_MLX5DV_OBJECTS_H
#define INFINIBAND_MLX5DV_OBJECTS_H

#include <infiniband/mlx5dv/base.h>
#include <infiniband/mlx5dv/queues.h>

__VERBS_BEGIN_DECLS

/* Where a struct here has masks, its comp_mask asks for fields and returns those filled in. */

/* The commands in a uar_mmap_offset from before Linux 5.7. */
enum {
	MLX5_MMAP_GET_REGULAR_PAGES_CMD = 0,
	MLX5_MMAP_GET_NC_PAGES_CMD = 3,
};

enum mlx5dv_dm_comp_mask {
	MLX5DV_DM_MASK_REMOTE_VA = 0x1,
};

struct mlx5dv_dm {
	void *buf;
	uint64_t length, comp_mask;
	uint64_t remote_va; /* the adapter's own address for it */
};

struct mlx5dv_ah {
	struct mlx5_wqe_av *av;
	uint64_t comp_mask;
};

struct mlx5dv_pd {
	uint32_t pdn;
	uint64_t comp_mask;
};

struct mlx5dv_devx {
	uint32_t handle; /* the kernel's */
};

/* clang-format off */
struct mlx5dv_obj {
	struct { struct ibv_qp *in; struct mlx5dv_qp *out; } qp;
	struct { struct ibv_cq *in; struct mlx5dv_cq *out; } cq;
	struct { struct ibv_srq *in; struct mlx5dv_srq *out; } srq;
	struct { struct ibv_wq *in; struct mlx5dv_rwq *out; } rwq;
	struct { struct ibv_dm *in; struct mlx5dv_dm *out; } dm;
	struct { struct ibv_ah *in; struct mlx5dv_ah *out; } ah;
	struct { struct ibv_pd *in; struct mlx5dv_pd *out; } pd;
	struct { struct mlx5dv_devx_obj *in; struct mlx5dv_devx *out; } devx;
};
/* clang-format on */

enum mlx5dv_obj_type {
	MLX5DV_OBJ_QP = 0x01,
	MLX5DV_OBJ_CQ = 0x02,
	MLX5DV_OBJ_SRQ = 0x04,
	MLX5DV_OBJ_RWQ = 0x08,
	MLX5DV_OBJ_DM = 0x10,
	MLX5DV_OBJ_AH = 0x20,
	MLX5DV_OBJ_PD = 0x40,
	MLX5DV_OBJ_DEVX = 0x80,
};

/* For each of the types, describes its in object in its out struct. */
int mlx5dv_init_obj(struct mlx5dv_obj *objects, uint64_t types);

__VERBS_END_DECLS

#endif
