// SPDX-License-Identifier: BSD-2-Clause
/* Creating, modifying and destroying QPs, with the checks of the kernel's driver and the device. */
#include <unistd.h>

#include "softdev/kernel/drivers/efa/driver.h"

enum {
	/* Not 0, so that a provider which ignores them fails here as it would on hardware. */
	SQ_DOORBELL_OFFSET = 0x40,
	RQ_DOORBELL_OFFSET = 0x80,
	SQ_OFFSET = 0x200,

	MODIFIABLE = IBV_QP_STATE | IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY |
		     IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY | IBV_QP_SQ_PSN |
		     IBV_QP_RNR_RETRY,
};

enum pages {
	SQ,
	SQ_DOORBELL,
	RQ,
	RQ_DOORBELL
};

struct efa_kernel_qp {
	struct efa_qp device;
	struct efa_area area;
};

static struct efa_qp *device_of(const struct uverbs_qp *common)
{
	return &((struct efa_kernel_qp *)common->driver)->device;
}

static int check_request(struct uverbs_call *call, const struct uverbs_qp *common,
			 const struct kabi_efa_qp *request)
{
	uint32_t known = KABI_EFA_QP_WITH_UNSOLICITED_WRITE_RECV;

	if (efa_capabilities() & KABI_EFA_CAP_SQ_64_BIT_REQ_ID)
		known |= KABI_EFA_QP_WITH_64_BIT_REQ_ID;
	if (request->comp_mask || !uverbs_is_zero(request->reserved, sizeof(request->reserved)))
		return uverbs_reject(call, EINVAL, RULE_COMMAND_RESERVED,
				     "the driver data's comp_mask and reserved bytes must be 0");
	if (request->flags & ~known)
		return uverbs_reject(call, EOPNOTSUPP, RULE_EFA_QP_FLAGS,
				     "the driver's flags are %#x; the model supports %#x",
				     request->flags, known);
	if (common->type == IBV_QPT_DRIVER &&
	    request->driver_qp_type != KABI_EFA_QP_DRIVER_TYPE_SRD)
		return uverbs_reject(call, EOPNOTSUPP, RULE_EFA_QP_TYPE,
				     "driver_qp_type is %u; the only one is SRD (0)",
				     request->driver_qp_type);
	return 0;
}

static int check_shape(struct uverbs_call *call, struct efa_qp *qp, const struct ibv_qp_cap *cap,
		       const struct kabi_efa_qp *request)
{
	int err = uverbs_check(call, efa_rules_qp, qp, request->sl);

	err = err ?: uverbs_check(call, efa_rules_sq, qp, cap->max_send_wr, request->sq_ring_size);
	if (!err && qp->wqe_size == EFA_WQE_SMALL)
		err = uverbs_check_limit(call, RULE_QP_CAP_RANGE,
					 "with 64-byte WQEs, max_inline_data", cap->max_inline_data,
					 EFA_INLINE_SMALL);
	return err ?: uverbs_check(call, efa_rules_rq, qp, request->rq_ring_size);
}

static int find_memory(struct uverbs_call *call, struct efa_kernel_qp *qp)
{
	struct efa_qp *device = &qp->device;
	struct efa_pages *pages = qp->area.pages;
	int err;

	pages[SQ].size = SQ_OFFSET + (size_t)device->base.sq.depth * device->wqe_size;
	pages[RQ].size = device->base.rq.depth * sizeof(struct efa_rqe);
	pages[SQ_DOORBELL] =
		(struct efa_pages){ getpagesize(), &device->sq.trap, SQ_DOORBELL_OFFSET };
	pages[RQ_DOORBELL] =
		(struct efa_pages){ getpagesize(), &device->rq.trap, RQ_DOORBELL_OFFSET };
	err = efa_area_create(call, &qp->area);
	device->sq.entries = efa_pages_at(&pages[SQ], SQ_OFFSET);
	device->rq.entries = efa_pages_at(&pages[RQ], 0);
	device->sq.doorbell = efa_pages_at(&pages[SQ_DOORBELL], SQ_DOORBELL_OFFSET);
	device->rq.doorbell = efa_pages_at(&pages[RQ_DOORBELL], RQ_DOORBELL_OFFSET);
	return err;
}

static void free_qp(struct efa_kernel_qp *qp)
{
	efa_area_destroy(&qp->area);
	free(qp);
}

static void respond(struct uverbs_call *call, const struct efa_kernel_qp *qp)
{
	const struct efa_pages *pages = qp->area.pages;
	struct kabi_efa_qp_resp response = {
		.rq_db_offset = RQ_DOORBELL_OFFSET,
		.sq_db_offset = SQ_DOORBELL_OFFSET,
		.llq_desc_offset = SQ_OFFSET,
		.rq_mmap_key = pages[RQ].key,
		.rq_mmap_size = pages[RQ].size,
		.rq_db_mmap_key = pages[RQ].size ? pages[RQ_DOORBELL].key : 0,
		.sq_db_mmap_key = pages[SQ_DOORBELL].key,
		.llq_desc_mmap_key = pages[SQ].key,
		.send_sub_cq_idx = qp->device.sq.sub_cq,
		.recv_sub_cq_idx = qp->device.rq.sub_cq,
	};

	uverbs_put_driver_data(call, &response, sizeof(response));
}

int efa_create_qp(struct uverbs_call *call, struct uverbs_qp *common, struct fab_qp_attr *attr)
{
	struct kabi_efa_qp request;
	struct efa_kernel_qp *qp;
	struct efa_local *local;
	int err = efa_get_request(call, &request, SIZE_THROUGH(struct kabi_efa_qp, driver_qp_type),
				  sizeof(request));

	err = err ?: check_request(call, common, &request);
	err = err ?: efa_local_get(call->context, &local);
	if (err)
		return err;
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return ENOMEM;
	qp->device.pd = attr->pd;
	qp->device.srd = common->type == IBV_QPT_DRIVER;
	qp->device.long_ids = request.flags & KABI_EFA_QP_WITH_64_BIT_REQ_ID;
	qp->device.unsolicited_writes = request.flags & KABI_EFA_QP_WITH_UNSOLICITED_WRITE_RECV;
	qp->device.sq.cq = &((struct efa_kernel_cq *)common->send_cq->driver)->device;
	qp->device.rq.cq = &((struct efa_kernel_cq *)common->recv_cq->driver)->device;
	qp->device.max_receives = attr->cap.max_recv_wr;
	err = check_shape(call, &qp->device, &attr->cap, &request);
	err = err ?: find_memory(call, qp);
	err = err ?: efa_qp_start(&local->adapter, &qp->device);
	if (err) {
		free_qp(qp);
		return err;
	}
	common->driver = qp;
	common->fabric = qp->device.base.fabric;
	common->rules = IBV_QPT_UD;
	respond(call, qp);
	return 0;
}

void efa_destroy_qp(struct uverbs_context *context, struct uverbs_qp *common)
{
	efa_qp_stop(device_of(common));
	free_qp(common->driver);
}

int efa_check_modify(struct uverbs_call *call, struct uverbs_qp *common,
		     const struct ibv_qp_attr *attr, int *mask)
{
	struct ibv_qp_attr now;

	if (*mask & ~MODIFIABLE)
		return uverbs_reject(call, EOPNOTSUPP, RULE_EFA_QP_ATTR_UNSUPPORTED,
				     "attr_mask is %#x; the model does not support %#x", *mask,
				     *mask & ~MODIFIABLE);
	if (*mask & IBV_QP_PKEY_INDEX && attr->pkey_index)
		return uverbs_reject(call, EOPNOTSUPP, RULE_PKEY_INDEX_RANGE,
				     "pkey_index is %u; the model has only 0", attr->pkey_index);
	fab_qp_query(common->fabric, &now);
	*mask = efa_qp_mask_as_ud(device_of(common), now.qp_state, attr->qp_state, *mask);
	return 0;
}

int efa_modify_qp(struct uverbs_call *call, struct uverbs_qp *common,
		  const struct ibv_qp_attr *attr, int mask, const struct fab_address *path)
{
	return efa_qp_modify(device_of(common), attr, mask);
}
