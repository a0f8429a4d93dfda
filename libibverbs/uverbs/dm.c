// SPDX-License-Identifier: BSD-2-Clause
/* Commands on device memory and DMA handles. */
#include "libibverbs/uverbs/uverbs.h"

int vb_cmd_alloc_dm(struct ibv_dm *dm, const struct ibv_alloc_dm_attr *attr, struct vb_attrs *extra)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_u64(&attrs, UVERBS_ATTR_ALLOC_DM_LENGTH, attr->length);
	vb_attrs_u32(&attrs, UVERBS_ATTR_ALLOC_DM_ALIGNMENT, attr->log_align_req);
	return uverbs_create(dm->context, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, &attrs, extra,
			     &dm->handle);
}

int vb_cmd_free_dm(struct ibv_dm *dm)
{
	return vb_cmd_destroy(dm->context, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE,
			      UVERBS_ATTR_FREE_DM_HANDLE, dm->handle);
}

int vb_cmd_export_dmabuf(struct ibv_context *context, uint64_t mmap_offset, int *dmabuf_fd)
{
	struct vb_attrs attrs = { 0 };
	uint32_t fd;
	int err;

	vb_attrs_u64(&attrs, KABI_ATTR_ALLOC_DMABUF_PGOFF, mmap_offset);
	err = uverbs_create(context, KABI_OBJECT_DMABUF, KABI_METHOD_DMABUF_ALLOC, &attrs, NULL,
			    &fd);
	if (!err)
		*dmabuf_fd = fd;
	return err;
}

int vb_cmd_alloc_dmah(struct ibv_dmah *dmah, const struct ibv_dmah_init_attr *attr)
{
	struct vb_attrs attrs = { 0 };

	if (attr->comp_mask & IBV_DMAH_INIT_ATTR_MASK_CPU_ID)
		vb_attrs_u32(&attrs, KABI_ATTR_ALLOC_DMAH_CPU_ID, attr->cpu_id);
	if (attr->comp_mask & IBV_DMAH_INIT_ATTR_MASK_TPH_MEM_TYPE)
		vb_attrs_enum(&attrs, KABI_ATTR_ALLOC_DMAH_TPH_MEM_TYPE, attr->tph_mem_type, NULL,
			      0);
	if (attr->comp_mask & IBV_DMAH_INIT_ATTR_MASK_PH)
		vb_attrs_in(&attrs, KABI_ATTR_ALLOC_DMAH_PH, &attr->ph, sizeof(attr->ph));
	return uverbs_create(dmah->context, KABI_OBJECT_DMAH, KABI_METHOD_DMAH_ALLOC, &attrs, NULL,
			     &dmah_of(dmah)->handle);
}

int uverbs_free_dmah(struct ibv_dmah *dmah)
{
	return vb_cmd_destroy(dmah->context, KABI_OBJECT_DMAH, KABI_METHOD_DMAH_FREE,
			      KABI_ATTR_FREE_DMAH_HANDLE, dmah_of(dmah)->handle);
}
