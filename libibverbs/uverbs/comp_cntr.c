// SPDX-License-Identifier: BSD-2-Clause
/* Commands on completion counters. */
#include "libibverbs/uverbs/uverbs.h"

int vb_cmd_query_comp_cntr_caps(struct ibv_context *context, struct ibv_comp_cntr_caps *caps)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_out(&attrs, KABI_ATTR_QUERY_COMP_CNTR_CAPS_MAX_COUNTERS, &caps->max_counters,
		     sizeof(caps->max_counters));
	vb_attrs_out(&attrs, KABI_ATTR_QUERY_COMP_CNTR_CAPS_MAX_VALUE, &caps->max_value,
		     sizeof(caps->max_value));
	vb_attrs_out(&attrs, KABI_ATTR_QUERY_COMP_CNTR_CAPS_SUPPORTED_QP_ATTACH_OPS,
		     &caps->supported_qp_attach_ops, sizeof(caps->supported_qp_attach_ops));
	return vb_cmd_method(context, UVERBS_OBJECT_DEVICE, KABI_METHOD_QUERY_COMP_CNTR_CAPS,
			     &attrs);
}

int vb_cmd_create_comp_cntr(struct ibv_comp_cntr *cntr, struct vb_attrs *extra)
{
	struct vb_attrs attrs = { 0 };

	return uverbs_create(cntr->context, KABI_OBJECT_COMP_CNTR, KABI_METHOD_COMP_CNTR_CREATE,
			     &attrs, extra, &cntr->handle);
}

int vb_cmd_modify_comp_cntr(struct ibv_comp_cntr *cntr, enum vb_cntr_entry entry,
			    enum vb_cntr_change change, uint64_t value)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, KABI_ATTR_MODIFY_COMP_CNTR_HANDLE, cntr->handle);
	vb_attrs_u64(&attrs, KABI_ATTR_MODIFY_COMP_CNTR_ENTRY, entry);
	vb_attrs_u64(&attrs, KABI_ATTR_MODIFY_COMP_CNTR_OP, change);
	vb_attrs_u64(&attrs, KABI_ATTR_MODIFY_COMP_CNTR_VALUE, value);
	return vb_cmd_method(cntr->context, KABI_OBJECT_COMP_CNTR, KABI_METHOD_COMP_CNTR_MODIFY,
			     &attrs);
}

int vb_cmd_read_comp_cntr(struct ibv_comp_cntr *cntr, enum vb_cntr_entry entry, uint64_t *value)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, KABI_ATTR_READ_COMP_CNTR_HANDLE, cntr->handle);
	vb_attrs_u64(&attrs, KABI_ATTR_READ_COMP_CNTR_ENTRY, entry);
	vb_attrs_out(&attrs, KABI_ATTR_READ_COMP_CNTR_RESP_VALUE, value, sizeof(*value));
	return vb_cmd_method(cntr->context, KABI_OBJECT_COMP_CNTR, KABI_METHOD_COMP_CNTR_READ,
			     &attrs);
}

int vb_cmd_attach_comp_cntr(struct ibv_qp *qp, struct ibv_comp_cntr *cntr, uint32_t op_mask)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, KABI_ATTR_QP_ATTACH_COMP_CNTR_QP_HANDLE, qp->handle);
	vb_attrs_handle(&attrs, KABI_ATTR_QP_ATTACH_COMP_CNTR_CNTR_HANDLE, cntr->handle);
	vb_attrs_u32(&attrs, KABI_ATTR_QP_ATTACH_COMP_CNTR_OP_MASK, op_mask);
	return vb_cmd_method(qp->context, UVERBS_OBJECT_QP, KABI_METHOD_QP_ATTACH_COMP_CNTR,
			     &attrs);
}

int vb_cmd_destroy_comp_cntr(struct ibv_comp_cntr *cntr)
{
	return vb_cmd_destroy(cntr->context, KABI_OBJECT_COMP_CNTR, KABI_METHOD_COMP_CNTR_DESTROY,
			      KABI_ATTR_DESTROY_COMP_CNTR_HANDLE, cntr->handle);
}
