// SPDX-License-Identifier: BSD-2-Clause
/* A provider that adds nothing to the kernel's commands, so that tests see the core's own work. */
#include <anyverbs/provider.h>

static int create_cq(struct ibv_cq *cq, struct ibv_cq_init_attr_ex *attr, const void *extra)
{
	return vb_cmd_create_cq(cq, attr, (struct vb_attrs *)extra);
}

static int create_qp(struct ibv_qp *qp, struct ibv_qp_init_attr_ex *attr, const void *driver_attr)
{
	return vb_cmd_create_qp(qp, attr, NULL);
}

static int create_srq(struct ibv_srq *srq, struct ibv_srq_init_attr_ex *attr)
{
	return vb_cmd_create_srq(srq, attr, NULL);
}

static int create_wq(struct ibv_wq *wq, struct ibv_wq_init_attr *attr, const void *driver_attr)
{
	return vb_cmd_create_wq(wq, attr, NULL);
}

static int alloc_dm(struct ibv_dm *dm, const struct ibv_alloc_dm_attr *attr,
		    const void *driver_attr)
{
	return vb_cmd_alloc_dm(dm, attr, NULL);
}

/* Each handle has its own page. */
static int export_dm(struct ibv_dm *dm, int *fd)
{
	return vb_cmd_export_dmabuf(dm->context, dm->handle, fd);
}

/* A context without allocators names a heap. */
static int alloc_parent_domain(struct ibv_pd *pd, const struct ibv_parent_domain_init_attr *attr)
{
	return attr->pd_context && !attr->alloc ? vb_pd_use_dma_heap(pd, attr->pd_context) : 0;
}

VB_PROVIDER(mock) = {
	.size = sizeof(struct vb_provider_ops),
	.create_cq = create_cq,
	.create_qp = create_qp,
	.create_srq = create_srq,
	.create_wq = create_wq,
	.alloc_dm = alloc_dm,
	.export_dm = export_dm,
	.alloc_parent_domain = alloc_parent_domain,
};
