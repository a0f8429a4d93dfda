/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection domains, thread domains, parent domains and XRC domains. */
#ifndef INFINIBAND_VERBS_PD_H
#define INFINIBAND_VERBS_PD_H

#include <infiniband/verbs/context.h>

__VERBS_BEGIN_DECLS

struct ibv_pd {
	struct ibv_context *context;
	uint32_t handle; /* what ibv_import_pd() takes */
};

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context);
/* EBUSY while an object uses the domain. */
int ibv_dealloc_pd(struct ibv_pd *pd);
struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t pd_handle);
/* Ends this process's view of the domain, and leaves the domain itself. */
void ibv_unimport_pd(struct ibv_pd *pd);

/* A promise that one thread at a time uses the objects in the domain, so they need no locks. */
struct ibv_td {
	struct ibv_context *context;
};

struct ibv_td_init_attr {
	uint32_t comp_mask;
};

static inline struct ibv_td *ibv_alloc_td(struct ibv_context *context,
					  struct ibv_td_init_attr *init_attr)
{
	return __VERBS_CREATE(context, alloc_td, context, init_attr);
}

static inline int ibv_dealloc_td(struct ibv_td *td)
{
	return __VERBS_CALL(td->context, dealloc_td, td);
}

enum ibv_parent_domain_init_attr_mask {
	IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS = 1 << 0,
	IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT = 1 << 1,
	IBV_PARENT_DOMAIN_INIT_ATTR_ALLOW_CC_UNPROTECTED_ALLOC = 1 << 2,
};

/* A parent domain's alloc() returns this to leave an allocation to the provider. */
#define IBV_ALLOCATOR_USE_DEFAULT ((void *)-1)

struct ibv_parent_domain_init_attr {
	struct ibv_pd *pd;
	struct ibv_td *td; /* may be NULL */
	uint32_t comp_mask;
	void *(*alloc)(struct ibv_pd *pd, void *pd_context, size_t size, size_t alignment,
		       uint64_t resource_type);
	void (*free)(struct ibv_pd *pd, void *pd_context, void *ptr, uint64_t resource_type);
	void *pd_context; /* passed to alloc() and free() */
};

/* A PD with a thread domain or allocators attached. Free it with ibv_dealloc_pd(). */
static inline struct ibv_pd *ibv_alloc_parent_domain(struct ibv_context *context,
						     struct ibv_parent_domain_init_attr *attr)
{
	return __VERBS_CREATE(context, alloc_parent_domain, context, attr);
}

struct ibv_xrcd {
	struct ibv_context *context;
};

enum ibv_xrcd_init_attr_mask {
	IBV_XRCD_INIT_ATTR_FD = 1 << 0,
	IBV_XRCD_INIT_ATTR_OFLAGS = 1 << 1,
	IBV_XRCD_INIT_ATTR_RESERVED = 1 << 2,
};

struct ibv_xrcd_init_attr {
	uint32_t comp_mask;
	int fd;	    /* processes that name one file share the domain; -1 for a private one */
	int oflags; /* O_CREAT, O_EXCL */
};

static inline struct ibv_xrcd *ibv_open_xrcd(struct ibv_context *context,
					     struct ibv_xrcd_init_attr *xrcd_init_attr)
{
	return __VERBS_CREATE(context, open_xrcd, context, xrcd_init_attr);
}

static inline int ibv_close_xrcd(struct ibv_xrcd *xrcd)
{
	return __VERBS_CALL(xrcd->context, close_xrcd, xrcd);
}

__VERBS_END_DECLS

#endif
