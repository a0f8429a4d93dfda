/* SPDX-License-Identifier: BSD-2-Clause */
/* mlx5_0: the kernel's driver for the ConnectX model. */
#ifndef DRIVERS_MLX5_DRIVER_H
#define DRIVERS_MLX5_DRIVER_H

#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include "kernel-headers/mlx5.h"
#include "softdev/kernel/uverbs/wq.h"
#include "softdev/models/mlx5/firmware/firmware.h"
#include "softdev/models/mlx5/formats.h"

extern const struct uverbs_driver mlx5_driver;

/* ---- context.c ---- */

/*
 * UARs come a page at a time. A context without MLX5_LIB_CAP_DYN_UAR numbers its own pages first,
 * static then dynamic.
 */
enum {
	MLX5_FIRST_UAR_PAGE = 1,
	MLX5_MAX_UAR_PAGES = 4096,
	MLX5_BFREGS_PER_UAR = 2,
};

/* What every process of a context shares. It lies in the command fd. */
struct mlx5_context {
	uint64_t lib_caps;
	uint32_t static_bfregs, dynamic_bfregs; /* both 0 with MLX5_LIB_CAP_DYN_UAR */
	uint32_t next_bfreg;
	uint8_t uar_pages[MLX5_MAX_UAR_PAGES / 8]; /* a bit for each that exists */
	uint8_t cqe_version;
	bool maps_seen; /* some mmap() has come through the preload */
	bool devx;	/* it was opened with MLX5_IB_ALLOC_UCTX_DEVX */
};

static inline struct mlx5_context *mlx5_context_of(const struct uverbs_context *context)
{
	return (struct mlx5_context *)context->shared->driver;
}

static inline uint32_t mlx5_bfregs_per_page(const struct mlx5_context *context)
{
	return MLX5_BFREGS_PER_UAR *
	       (context->lib_caps & MLX5_LIB_CAP_4K_UAR ? mlx5_uars_per_page() : 1);
}

/* What one process keeps for a context. */
struct mlx5_local {
	struct mlx5_adapter adapter;
	void *clock_page;
	unsigned int looping_qps;
	struct devx_local *devx;
};

/* NULL before this process's first mlx5_adapter_get(). */
static inline struct mlx5_local *mlx5_local_of(const struct uverbs_context *context)
{
	return context->driver_local;
}

int mlx5_adapter_get(struct uverbs_call *call, struct mlx5_adapter **adapter);

/*
 * The verbs object of the context that has a hardware number, or NULL. type is UVERBS_OBJECT_PD,
 * CQ, SRQ, QP or XRCD, or MLX5_IB_OBJECT_UAR. Each has its number in id.
 */
struct uverbs_object *mlx5_object_by_number(struct uverbs_context *context, uint16_t type,
					    uint32_t number);

/* The model's half of a verbs object that this process owns. */
struct mlx5_cq *mlx5_cq_of(const struct uverbs_object *cq);
struct mlx5_srq *mlx5_srq_of(const struct uverbs_object *srq);
struct mlx5_qp *mlx5_qp_of(const struct uverbs_object *qp);

int mlx5_open_context(struct uverbs_call *call);
int mlx5_query_context(struct uverbs_call *call);
void mlx5_close_context(struct uverbs_context *context);

/* What a queue's CQEs will carry, given the uidx of its request if that has one. */
int mlx5_find_user_index(struct uverbs_call *call, const uint32_t *given, uint32_t *index);

/* ---- pages.c ---- */

extern const struct uverbs_interface mlx5_pages_interface;

int mlx5_map(struct uverbs_call *call, struct vfile_mapping *mapping);
int mlx5_alloc_dm(struct uverbs_call *call, struct uverbs_object *dm);

/* Fills the pages that a program may map from the start. Gives a mapping of the clock's. */
int mlx5_clock_pages_fill(struct uverbs_call *call, void **clock_page);

void mlx5_uar_page_mark(struct mlx5_context *context, uint32_t page, bool exists);
uint32_t mlx5_uar_of_dynamic_bfreg(const struct mlx5_context *context, uint32_t bfreg);

/* Whether a queue of this context may name the UAR, be it an object's or the context's own. */
bool mlx5_uar_exists(struct uverbs_context *context, uint32_t number);
int mlx5_check_uar(struct uverbs_call *call, uint32_t number);

/* ---- buffer.c: a queue's memory, named by an address or by a buffer descriptor ---- */

/* It stays in one place until it is put. */
struct mlx5_buffer {
	struct model_memory memory;
	struct fab_pin pin;
	struct uverbs_dmabuf dmabuf;
};

enum mlx5_use {
	MLX5_READ,
	MLX5_WRITTEN,
	MLX5_MARKED, /* read, but the model writes to it if it can: a CQ's record */
};

enum {
	MLX5_NO_DESCRIPTOR = UINT16_MAX
};

int mlx5_buffer_get(struct uverbs_call *call, const struct kabi_buffer_desc *source,
		    enum mlx5_use use, struct mlx5_buffer *buffer);
int mlx5_ring_get(struct uverbs_call *call, uint16_t descriptor, uint64_t address, size_t size,
		  enum mlx5_use use, struct mlx5_buffer *ring);
int mlx5_record_get(struct uverbs_call *call, uint16_t descriptor, uint64_t address,
		    enum mlx5_use use, struct mlx5_buffer *record);
void mlx5_buffer_put(struct mlx5_buffer *buffer); /* harmless on a zeroed one */

/* ---- cq.c, srq.c, qp.c and qp_state.c: the driver's hooks ---- */

int mlx5_create_cq(struct uverbs_call *call, struct uverbs_cq *cq, struct fab_cq_attr *attr);
int mlx5_resize_cq(struct uverbs_call *call, struct uverbs_cq *cq, uint32_t depth);
void mlx5_moderate_cq(struct uverbs_cq *cq, uint16_t count, uint16_t period_us);
void mlx5_destroy_cq(struct uverbs_context *context, struct uverbs_cq *cq);

int mlx5_create_srq(struct uverbs_call *call, struct uverbs_srq *srq, struct fab_srq_attr *attr);
void mlx5_destroy_srq(struct uverbs_context *context, struct uverbs_srq *srq);

int mlx5_create_qp(struct uverbs_call *call, struct uverbs_qp *qp, struct fab_qp_attr *attr);
void mlx5_destroy_qp(struct uverbs_context *context, struct uverbs_qp *qp);
int mlx5_check_modify(struct uverbs_call *call, struct uverbs_qp *qp,
		      const struct ibv_qp_attr *attr, int *mask);
int mlx5_modify_qp(struct uverbs_call *call, struct uverbs_qp *qp, const struct ibv_qp_attr *attr,
		   int mask, const struct fab_address *path);

/* Checks a receive ring's shape, and puts it in a QP's context. */
int mlx5_encode_rq(struct uverbs_call *call, uint32_t depth, uint32_t stride_shift, bool has_heads,
		   uint8_t *qpc);

/* ---- flow.c, pacing.c and wq.c: what raw packets would pass through ---- */

extern const struct uverbs_interface mlx5_flow_interface, mlx5_pacing_interface;
extern const struct uverbs_wq_hooks mlx5_wq_hooks;
extern const struct mlx5_packet_pacing_caps mlx5_pacing_caps;
extern const struct mlx5_ib_rss_caps mlx5_hash_caps;
extern const struct mlx5_ib_striding_rq_caps mlx5_stride_caps;

int mlx5_check_rate_limit(struct uverbs_call *call, uint32_t rate,
			  const struct mlx5_ib_burst_info *burst);

/* Checks the request for a QP that has an indirection table, and makes a TIR's part of it. */
int mlx5_read_rss_qp(struct uverbs_call *call, const struct uverbs_qp *qp, struct mlx5_tir *tir);

static inline void mlx5_choose_loopback(struct mlx5_tir *tir, uint32_t qp_flags)
{
	tir->choices.loops_unicast = qp_flags & MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_UC;
	tir->choices.loops_multicast = qp_flags & MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_MC;
}

/* ---- layouts.c ---- */

extern const struct trace_layout mlx5_trace_layouts[];

#endif
