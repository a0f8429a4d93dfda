/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory windows: remote access to part of a region, granted and revoked by work requests. */
#ifndef INFINIBAND_VERBS_MW_H
#define INFINIBAND_VERBS_MW_H

#include <infiniband/verbs/mr.h>

__VERBS_BEGIN_DECLS

struct ibv_mw {
	struct ibv_context *context;
	struct ibv_pd *pd;
	uint32_t rkey;
	uint32_t handle;
	enum ibv_mw_type type;
};

struct ibv_mw_bind_info {
	struct ibv_mr *mr;
	uint64_t addr;
	uint64_t length;	      /* 0 unbinds a type 1 window */
	unsigned int mw_access_flags; /* enum ibv_access_flags */
};

struct ibv_mw_bind {
	uint64_t wr_id;
	unsigned int send_flags; /* enum ibv_send_flags */
	struct ibv_mw_bind_info bind_info;
};

static inline struct ibv_mw *ibv_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	const struct ibv_context_ops *ops = &pd->context->ops;

	return __verbs_require(!!ops->alloc_mw) ? ops->alloc_mw(pd, type) : NULL;
}

static inline int ibv_dealloc_mw(struct ibv_mw *mw)
{
	return mw->context->ops.dealloc_mw(mw);
}

/* Posts the bind of a type 1 window, and puts the key that it will have in mw->rkey. */
static inline int ibv_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *mw_bind)
{
	const struct ibv_mr *region = mw_bind->bind_info.mr;
	const uint64_t has_range = mw_bind->bind_info.addr | mw_bind->bind_info.length;

	if (mw->type != IBV_MW_TYPE_1 || (has_range && !region))
		return EINVAL;
	return region && region->pd != mw->pd ? EPERM : mw->context->ops.bind_mw(qp, mw, mw_bind);
}

/* The next key for a window: its low byte is the user's, and wraps. */
static inline uint32_t ibv_inc_rkey(uint32_t rkey)
{
	return (rkey & 0xffffff00U) | ((rkey + 1) & 0xffU);
}

__VERBS_END_DECLS

#endif
