// SPDX-License-Identifier: BSD-2-Clause
/* Commands on address handles. */
#include "libibverbs/uverbs/uverbs.h"

int vb_cmd_create_ah(struct ibv_ah *ah, const struct ibv_ah_attr *attr, struct vb_attrs *extra)
{
	struct ib_uverbs_create_ah request = {
		.user_handle = (uintptr_t)ah,
		.pd_handle = ah->pd->handle,
		.attr.grh.flow_label = attr->grh.flow_label,
		.attr.grh.sgid_index = attr->grh.sgid_index,
		.attr.grh.hop_limit = attr->grh.hop_limit,
		.attr.grh.traffic_class = attr->grh.traffic_class,
		.attr.dlid = attr->dlid,
		.attr.sl = attr->sl,
		.attr.src_path_bits = attr->src_path_bits,
		.attr.static_rate = attr->static_rate,
		.attr.is_global = attr->is_global,
		.attr.port_num = attr->port_num,
	};
	struct ib_uverbs_create_ah_resp resp = { 0 };
	int err;

	memcpy(request.attr.grh.dgid, &attr->grh.dgid, sizeof(request.attr.grh.dgid));
	err = vb_cmd_write(ah->context, IB_USER_VERBS_CMD_CREATE_AH, &request, sizeof(request),
			   &resp, sizeof(resp), extra);
	ah->handle = resp.ah_handle;
	return err;
}

int vb_cmd_destroy_ah(struct ibv_ah *ah)
{
	return vb_cmd_destroy(ah->context, UVERBS_OBJECT_AH, UVERBS_METHOD_AH_DESTROY,
			      UVERBS_ATTR_DESTROY_AH_HANDLE, ah->handle);
}
