// SPDX-License-Identifier: BSD-2-Clause
/* Commands on memory regions and memory windows. */
#include "libibverbs/uverbs/uverbs.h"

/* An implicit on-demand MR covers all 64 bits, whatever the size of a size_t. */
static uint64_t wire_length(const struct ibv_mr_init_attr *attr)
{
	bool implicit = attr->access & IBV_ACCESS_ON_DEMAND && attr->length == SIZE_MAX;

	return implicit ? UINT64_MAX : attr->length;
}

static int reg_address(struct ibv_mr *mr, const struct ibv_mr_init_attr *attr,
		       struct vb_attrs *extra)
{
	struct ib_uverbs_reg_mr request = {
		.start = (uintptr_t)attr->addr,
		.length = wire_length(attr),
		.hca_va = attr->iova,
		.pd_handle = mr->pd->handle,
		.access_flags = attr->access,
	};
	struct ib_uverbs_reg_mr_resp resp = { 0 };
	int err = vb_cmd_write(mr->context, IB_USER_VERBS_CMD_REG_MR, &request, sizeof(request),
			       &resp, sizeof(resp), extra);

	mr->handle = resp.mr_handle;
	mr->lkey = resp.lkey;
	mr->rkey = resp.rkey;
	return err;
}

static int reg_dmabuf(struct ibv_mr *mr, const struct ibv_mr_init_attr *attr,
		      struct vb_attrs *extra)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, mr->pd->handle);
	vb_attrs_u64(&attrs, UVERBS_ATTR_REG_DMABUF_MR_OFFSET, attr->fd_offset);
	vb_attrs_u64(&attrs, UVERBS_ATTR_REG_DMABUF_MR_LENGTH, attr->length);
	vb_attrs_u64(&attrs, UVERBS_ATTR_REG_DMABUF_MR_IOVA, attr->iova);
	vb_attrs_u32(&attrs, UVERBS_ATTR_REG_DMABUF_MR_FD, attr->fd);
	vb_attrs_u32(&attrs, UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, attr->access);
	vb_attrs_out(&attrs, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, &mr->lkey, sizeof(mr->lkey));
	vb_attrs_out(&attrs, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, &mr->rkey, sizeof(mr->rkey));
	return uverbs_create(mr->context, UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR, &attrs,
			     extra, &mr->handle);
}

static int reg_general(struct ibv_mr *mr, const struct ibv_mr_init_attr *attr,
		       struct vb_attrs *extra)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, KABI_ATTR_REG_MR_PD_HANDLE, mr->pd->handle);
	if (attr->comp_mask & IBV_REG_MR_MASK_DMAH)
		vb_attrs_handle(&attrs, KABI_ATTR_REG_MR_DMA_HANDLE, dmah_of(attr->dmah)->handle);
	vb_attrs_u64(&attrs, KABI_ATTR_REG_MR_IOVA, attr->iova);
	vb_attrs_u64(&attrs, KABI_ATTR_REG_MR_LENGTH, wire_length(attr));
	vb_attrs_u32(&attrs, KABI_ATTR_REG_MR_ACCESS_FLAGS, attr->access);
	if (attr->comp_mask & IBV_REG_MR_MASK_FD) {
		vb_attrs_fd(&attrs, KABI_ATTR_REG_MR_FD, attr->fd);
		vb_attrs_u64(&attrs, KABI_ATTR_REG_MR_FD_OFFSET, attr->fd_offset);
	} else {
		vb_attrs_u64(&attrs, KABI_ATTR_REG_MR_ADDR, (uintptr_t)attr->addr);
	}
	vb_attrs_out(&attrs, KABI_ATTR_REG_MR_RESP_LKEY, &mr->lkey, sizeof(mr->lkey));
	vb_attrs_out(&attrs, KABI_ATTR_REG_MR_RESP_RKEY, &mr->rkey, sizeof(mr->rkey));
	return uverbs_create(mr->context, UVERBS_OBJECT_MR, KABI_METHOD_REG_MR, &attrs, extra,
			     &mr->handle);
}

/* Uses the oldest command that can say it all, so that no kernel needs probing. */
int vb_cmd_reg_mr(struct ibv_mr *mr, const struct ibv_mr_init_attr *attr, struct vb_attrs *extra)
{
	bool has_dmah = attr->comp_mask & IBV_REG_MR_MASK_DMAH;
	int err;

	if (!has_dmah && attr->comp_mask & IBV_REG_MR_MASK_FD)
		err = reg_dmabuf(mr, attr, extra);
	else if (!has_dmah && uverbs_is_driver_data_only(extra))
		err = reg_address(mr, attr, extra);
	else
		err = reg_general(mr, attr, extra);
	mr_of(mr)->in_kernel = !err;
	return err;
}

int vb_cmd_reg_dm_mr(struct ibv_mr *mr, struct ibv_dm *dm, uint64_t offset, unsigned int access,
		     struct vb_attrs *extra)
{
	struct vb_attrs attrs = { 0 };
	int err;

	vb_attrs_u64(&attrs, UVERBS_ATTR_REG_DM_MR_OFFSET, offset);
	vb_attrs_u64(&attrs, UVERBS_ATTR_REG_DM_MR_LENGTH, mr->length);
	vb_attrs_handle(&attrs, UVERBS_ATTR_REG_DM_MR_PD_HANDLE, mr->pd->handle);
	vb_attrs_u32(&attrs, UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, access);
	vb_attrs_handle(&attrs, UVERBS_ATTR_REG_DM_MR_DM_HANDLE, dm->handle);
	vb_attrs_out(&attrs, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, &mr->lkey, sizeof(mr->lkey));
	vb_attrs_out(&attrs, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, &mr->rkey, sizeof(mr->rkey));
	err = uverbs_create(mr->context, UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, &attrs, extra,
			    &mr->handle);
	mr_of(mr)->in_kernel = !err;
	return err;
}

int vb_cmd_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		    int access, struct vb_attrs *extra)
{
	struct ib_uverbs_rereg_mr request = {
		.mr_handle = mr->handle,
		.flags = flags,
		.start = (uintptr_t)addr,
		.length = length,
		.hca_va = (uintptr_t)addr,
		.pd_handle = flags & IBV_REREG_MR_CHANGE_PD ? pd->handle : 0,
		.access_flags = access,
	};
	struct ib_uverbs_rereg_mr_resp resp = { 0 };
	int err = vb_cmd_write(mr->context, IB_USER_VERBS_CMD_REREG_MR, &request, sizeof(request),
			       &resp, sizeof(resp), extra);

	if (err)
		return err;
	mr->lkey = resp.lkey;
	mr->rkey = resp.rkey;
	return 0;
}

int vb_cmd_query_mr(struct ibv_mr *mr)
{
	struct vb_attrs attrs = { 0 };
	uint64_t length = 0;
	int err;

	vb_attrs_handle(&attrs, UVERBS_ATTR_QUERY_MR_HANDLE, mr->handle);
	vb_attrs_out(&attrs, UVERBS_ATTR_QUERY_MR_RESP_LKEY, &mr->lkey, sizeof(mr->lkey));
	vb_attrs_out(&attrs, UVERBS_ATTR_QUERY_MR_RESP_RKEY, &mr->rkey, sizeof(mr->rkey));
	vb_attrs_out(&attrs, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, &length, sizeof(length));
	err = vb_cmd_method(mr->context, UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR, &attrs);
	if (!err)
		mr->length = length;
	return err;
}

int vb_cmd_dereg_mr(struct ibv_mr *mr)
{
	if (!mr_of(mr)->in_kernel)
		return 0;
	return vb_cmd_destroy(mr->context, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY,
			      UVERBS_ATTR_DESTROY_MR_HANDLE, mr->handle);
}

int vb_cmd_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		     const struct ibv_sge *sg_list, uint32_t num_sge)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, UVERBS_ATTR_ADVISE_MR_PD_HANDLE, pd->handle);
	vb_attrs_u64(&attrs, UVERBS_ATTR_ADVISE_MR_ADVICE, advice);
	vb_attrs_u32(&attrs, UVERBS_ATTR_ADVISE_MR_FLAGS, flags);
	vb_attrs_in(&attrs, UVERBS_ATTR_ADVISE_MR_SGE_LIST, sg_list, num_sge * sizeof(*sg_list));
	return vb_cmd_method(pd->context, UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR, &attrs);
}

int vb_cmd_alloc_mw(struct ibv_mw *mw, struct vb_attrs *extra)
{
	struct ib_uverbs_alloc_mw request = { .pd_handle = mw->pd->handle, .mw_type = mw->type };
	struct ib_uverbs_alloc_mw_resp resp = { 0 };
	int err = vb_cmd_write(mw->context, IB_USER_VERBS_CMD_ALLOC_MW, &request, sizeof(request),
			       &resp, sizeof(resp), extra);

	mw->handle = resp.mw_handle;
	mw->rkey = resp.rkey;
	return err;
}

int vb_cmd_dealloc_mw(struct ibv_mw *mw)
{
	return vb_cmd_destroy(mw->context, UVERBS_OBJECT_MW, UVERBS_METHOD_MW_DESTROY,
			      UVERBS_ATTR_DESTROY_MW_HANDLE, mw->handle);
}
