// SPDX-License-Identifier: BSD-2-Clause
/* Commands on completion queues and completion channels. */
#include "libibverbs/uverbs/uverbs.h"

int uverbs_create_comp_channel(struct ibv_context *context, int *fd)
{
	struct ib_uverbs_create_comp_channel request = { 0 };
	struct ib_uverbs_create_comp_channel_resp resp = { 0 };
	int err = vb_cmd_write(context, IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, &request,
			       sizeof(request), &resp, sizeof(resp), NULL);

	*fd = resp.fd;
	return err;
}

int vb_cmd_create_cq(struct ibv_cq *cq, const struct ibv_cq_init_attr_ex *attr,
		     struct vb_attrs *extra)
{
	struct vb_attrs attrs = { 0 };
	uint32_t flags = 0;

	if (attr->wc_flags &
	    (IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK))
		flags |= IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	if (attr->flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN)
		flags |= IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;

	vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_CQ_CQE, attr->cqe);
	vb_attrs_u64(&attrs, UVERBS_ATTR_CREATE_CQ_USER_HANDLE, (uintptr_t)cq);
	if (attr->channel)
		vb_attrs_fd(&attrs, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, attr->channel->fd);
	vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, attr->comp_vector);
	if (flags)
		vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_CQ_FLAGS, flags);
	vb_attrs_out(&attrs, UVERBS_ATTR_CREATE_CQ_RESP_CQE, &cq->cqe, sizeof(uint32_t));
	uverbs_add_event_fd(&attrs, UVERBS_ATTR_CREATE_CQ_EVENT_FD, cq->context);
	return uverbs_create(cq->context, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, &attrs, extra,
			     &cq->handle);
}

int vb_cmd_resize_cq(struct ibv_cq *cq, int cqe, struct vb_attrs *extra)
{
	struct ib_uverbs_resize_cq request = { .cq_handle = cq->handle, .cqe = cqe };
	struct ib_uverbs_resize_cq_resp resp = { 0 };
	int err = vb_cmd_write(cq->context, IB_USER_VERBS_CMD_RESIZE_CQ, &request, sizeof(request),
			       &resp, sizeof(resp), extra);

	if (!err)
		cq->cqe = resp.cqe;
	return err;
}

int vb_cmd_modify_cq(struct ibv_cq *cq, const struct ibv_modify_cq_attr *attr)
{
	struct ib_uverbs_ex_modify_cq request = {
		.cq_handle = cq->handle,
		.attr_mask = attr->attr_mask,
		.attr.cq_count = attr->moderate.cq_count,
		.attr.cq_period = attr->moderate.cq_period,
	};

	return vb_cmd_write(cq->context, EXTENDED(MODIFY_CQ), &request, sizeof(request), NULL, 0,
			    NULL);
}

int vb_cmd_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	struct ib_uverbs_req_notify_cq request = { .cq_handle = cq->handle,
						   .solicited_only = !!solicited_only };

	return vb_cmd_write(cq->context, IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, &request, sizeof(request),
			    NULL, 0, NULL);
}

int vb_cmd_destroy_cq(struct ibv_cq *cq)
{
	struct ib_uverbs_destroy_cq_resp resp = { 0 };
	int err = uverbs_destroy_queue(cq->context, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY,
				       cq->handle, &resp, sizeof(resp));

	if (err)
		return err;
	events_await("ibv_destroy_cq", cq, "ibv_ack_cq_events", &cq->mutex, &cq->cond,
		     &cq->comp_events_completed, resp.comp_events_reported);
	events_await("ibv_destroy_cq", cq, "ibv_ack_async_event", &cq->mutex, &cq->cond,
		     &cq->async_events_completed, resp.async_events_reported);
	return 0;
}
