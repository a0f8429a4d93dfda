// SPDX-License-Identifier: BSD-2-Clause
/* The provider's table, with its protection domains, address handles and memory regions. */
#include "providers/efa/efa.h"

static int pd_alloc(struct ibv_pd *pd)
{
	struct kabi_efa_pd_resp resp;
	struct vb_attrs extra = { 0 };

	return vb_cmd_alloc_pd(pd, vb_attrs_driver_data(&extra, NULL, 0, &resp, sizeof(resp)));
}

static int ah_create(struct ibv_ah *ah, struct ibv_ah_attr *attr)
{
	const uint64_t serial = vb_last_diagnostic()->serial;
	struct kabi_efa_ah_resp resp = { 0 };
	struct vb_attrs extra = { 0 };
	int err = vb_cmd_create_ah(ah, attr,
				   vb_attrs_driver_data(&extra, NULL, 0, &resp, sizeof(resp)));

	/* The core explains a bad port or source. What is left is the device's own check. */
	if (err == EINVAL && vb_last_diagnostic()->serial == serial && attr->is_global &&
	    attr->port_num == 1 && !attr->grh.sgid_index)
		vb_explain(ah->context, RULE_EFA_AH_GID,
			   "ibv_create_ah: %s refuses the dgid; it must be that of an EFA adapter "
			   "which it can reach",
			   ah->context->device->name);
	EFA_OF(ah, ah)->number = resp.efa_address_handle;
	return err;
}

int efadv_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr, uint32_t inlen)
{
	BRIDGE_DIRECT(EOPNOTSUPP, efadv_query_ah, ah, attr, inlen);

	struct efadv_ah_attr answer = { 0 };
	int err = efa_check_device(__func__, ah->context);

	if (err)
		return err;
	answer.ahn = EFA_OF(ah, ah)->number;
	return efa_struct_out(__func__, &answer, sizeof(answer), END_OF(struct efadv_ah_attr, ahn),
			      attr, inlen);
}

static int mr_register(struct ibv_mr *mr, const struct ibv_mr_init_attr *attr,
		       const void *driver_attr)
{
	uint32_t allowed = IBV_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_OPTIONAL_RANGE;
	int err = vb_cmd_reg_mr(mr, attr, NULL);

	if (efa_device_has(mr->context, KABI_EFA_CAP_RDMA_READ))
		allowed |= IBV_ACCESS_REMOTE_READ;
	if (efa_device_has(mr->context, KABI_EFA_CAP_RDMA_WRITE))
		allowed |= IBV_ACCESS_REMOTE_WRITE;
	if (err == EOPNOTSUPP)
		dv_check_bits("ibv_reg_mr", mr->context, err, "access", attr->access, allowed);
	return err;
}

int efadv_query_mr(struct ibv_mr *mr, struct efadv_mr_attr *attr, uint32_t inlen)
{
	BRIDGE_DIRECT(EOPNOTSUPP, efadv_query_mr, mr, attr, inlen);

	struct efadv_mr_attr answer = { 0 };
	struct vb_attrs attrs = { 0 };
	int err = efa_check_device(__func__, mr->context);

	if (err)
		return err;
	vb_attrs_handle(&attrs, KABI_EFA_ATTR_QUERY_MR_HANDLE, mr->handle);
	vb_attrs_out(&attrs, KABI_EFA_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY, &answer.ic_id_validity,
		     sizeof(uint16_t));
	vb_attrs_out(&attrs, KABI_EFA_ATTR_QUERY_MR_RESP_RECV_IC_ID, &answer.recv_ic_id,
		     sizeof(uint16_t));
	vb_attrs_out(&attrs, KABI_EFA_ATTR_QUERY_MR_RESP_RDMA_READ_IC_ID, &answer.rdma_read_ic_id,
		     sizeof(uint16_t));
	vb_attrs_out(&attrs, KABI_EFA_ATTR_QUERY_MR_RESP_RDMA_RECV_IC_ID, &answer.rdma_recv_ic_id,
		     sizeof(uint16_t));
	err = vb_cmd_method(mr->context, UVERBS_OBJECT_MR, KABI_EFA_METHOD_MR_QUERY, &attrs);
	if (err == EPROTONOSUPPORT)
		return errno = vb_reject(mr->context, err, RULE_KERNEL_LACKS_COMMAND,
					 "%s: the driver of %s is too old to describe a region",
					 __func__, mr->context->device->name);
	if (err)
		return errno = vb_reject(mr, err, RULE_CALL_FAILED,
					 "%s: the kernel refuses MR %#x: %s", __func__, mr->lkey,
					 strerror(err));
	return efa_struct_out(__func__, &answer, sizeof(answer), sizeof(answer), attr, inlen);
}

static int qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	if (efa_device_has(qp->context, KABI_EFA_CAP_DATA_POLLING_128))
		return IBV_QUERY_QP_DATA_IN_ORDER_ALIGNED_128_BYTES;
	return 0;
}

VB_PROVIDER(efa) = {
	.size = sizeof(struct vb_provider_ops),
	.context_size = sizeof(struct efa_context),
	.ah_size = sizeof(struct efa_ah),
	.cq_size = sizeof(struct efa_cq),
	.qp_size = sizeof(struct efa_qp),
	.comp_cntr_size = sizeof(struct efa_counter),

	.post_send = efa_post_send,
	.post_recv = efa_post_recv,
	.poll_cq = efa_cq_poll,
	.req_notify_cq = efa_cq_arm,

	.open_context = efa_context_open,
	.close_context = efa_context_close,
	.query_device = efa_device_query,
	.query_port_speed = vb_cmd_query_port_speed,
	.alloc_pd = pd_alloc,
	.reg_mr = mr_register,
	.create_cq = efa_cq_create,
	.destroy_cq = efa_cq_destroy,
	.cq_event = efa_cq_count_event,
	.create_qp = efa_qp_create,
	.modify_qp = efa_qp_modify,
	.destroy_qp = efa_qp_destroy,
	.query_qp_data_in_order = qp_data_in_order,
	.create_ah = ah_create,
	.query_comp_cntr_caps = vb_cmd_query_comp_cntr_caps,
	.create_comp_cntr = efa_counter_create,
	.read_comp_cntr = efa_counter_refuse_read,
};
