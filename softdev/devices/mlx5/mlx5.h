/* SPDX-License-Identifier: BSD-2-Clause */
/* mlx5_0: the kernel driver's half of the ConnectX model. queues.h is the adapter's half. */
#ifndef DEVICES_MLX5_MLX5_H
#define DEVICES_MLX5_MLX5_H

#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include "softdev/devices/mlx5/queues.h"
#include "softdev/uverbs/driver.h"

extern const struct uverbs_driver mlx5_driver;

/* ---- context.c ---- */

/* What every process of a context shares. It lies in the command fd. */
struct mlx5_context {
	uint64_t lib_caps;
	uint32_t static_bfregs, dynamic_bfregs; /* both 0 with MLX5_LIB_CAP_DYN_UAR */
	uint32_t next_bfreg;
	uint8_t cqe_version;
	bool devx;		/* it was opened with MLX5_IB_ALLOC_UCTX_DEVX */
	uint64_t firmware[256]; /* devx/ lays it out */
};

static inline struct mlx5_context *mlx5_context_of(const struct uverbs_context *context)
{
	return (struct mlx5_context *)context->shared->driver;
}

/*
 * The verbs object of the context that has a hardware number, or NULL. type is UVERBS_OBJECT_PD,
 * CQ, SRQ, QP or XRCD, or MLX5_IB_OBJECT_UAR. Each has its number in id.
 */
struct uverbs_object *mlx5_object_by_number(struct uverbs_context *context, uint16_t type,
					    uint32_t number);

/* The engine's half of a verbs object that this process owns. */
struct mlx5_cq *mlx5_cq_of(const struct uverbs_object *cq);
struct mlx5_srq *mlx5_srq_of(const struct uverbs_object *srq);
struct mlx5_qp *mlx5_qp_of(const struct uverbs_object *qp);

/* The lkey with which reads give zeros and writes vanish, in any PD. */
#define MLX5_NULL_KEY UINT32_C(0xfffffe00)

/* ---- pages.c: what mmap() gives ---- */

/* The offset at which a UAR or a VAR is mapped: one page. */
uint64_t mlx5_mmap_offset(const struct uverbs_object *object);

/* Whether a queue of this context may name the UAR, be it an object or a context's own. */
bool mlx5_uar_exists(struct uverbs_context *context, uint32_t number);

#endif
