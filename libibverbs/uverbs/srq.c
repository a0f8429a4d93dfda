// SPDX-License-Identifier: BSD-2-Clause
/* Commands on shared receive queues. */
#include "libibverbs/uverbs/uverbs.h"

int vb_cmd_create_srq(struct ibv_srq *srq, struct ibv_srq_init_attr_ex *attr,
		      struct vb_attrs *extra)
{
	struct ibv_srq_attr *size = &attr->attr;
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, UVERBS_ATTR_CREATE_SRQ_PD_HANDLE, srq->pd->handle);
	vb_attrs_u64(&attrs, UVERBS_ATTR_CREATE_SRQ_USER_HANDLE, (uintptr_t)srq);
	vb_attrs_u64(&attrs, UVERBS_ATTR_CREATE_SRQ_TYPE, attr->srq_type);
	vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_SRQ_MAX_WR, size->max_wr);
	vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_SRQ_MAX_SGE, size->max_sge);
	vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_SRQ_LIMIT, size->srq_limit);
	if (attr->srq_type != IBV_SRQT_BASIC)
		vb_attrs_handle(&attrs, UVERBS_ATTR_CREATE_SRQ_CQ_HANDLE, attr->cq->handle);
	if (attr->srq_type == IBV_SRQT_TM)
		vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_SRQ_MAX_NUM_TAGS,
			     attr->tm_cap.max_num_tags);
	if (attr->srq_type == IBV_SRQT_XRC) {
		vb_attrs_handle(&attrs, UVERBS_ATTR_CREATE_SRQ_XRCD_HANDLE,
				xrcd_of(attr->xrcd)->handle);
		vb_attrs_out(&attrs, UVERBS_ATTR_CREATE_SRQ_RESP_SRQ_NUM, &srq_of(srq)->vb.number,
			     sizeof(uint32_t));
	}
	uverbs_add_event_fd(&attrs, UVERBS_ATTR_CREATE_SRQ_EVENT_FD, srq->context);
	vb_attrs_out(&attrs, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR, &size->max_wr, sizeof(uint32_t));
	vb_attrs_out(&attrs, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, &size->max_sge, sizeof(uint32_t));
	return uverbs_create(srq->context, UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE, &attrs,
			     extra, &srq->handle);
}

int vb_cmd_modify_srq(struct ibv_srq *srq, const struct ibv_srq_attr *attr, int mask,
		      struct vb_attrs *extra)
{
	struct ib_uverbs_modify_srq request = {
		.srq_handle = srq->handle,
		.attr_mask = mask,
		.max_wr = mask & IBV_SRQ_MAX_WR ? attr->max_wr : 0,
		.srq_limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : 0,
	};

	return vb_cmd_write(srq->context, IB_USER_VERBS_CMD_MODIFY_SRQ, &request, sizeof(request),
			    NULL, 0, extra);
}

int vb_cmd_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	struct ib_uverbs_query_srq request = { .srq_handle = srq->handle };
	struct ib_uverbs_query_srq_resp resp = { 0 };
	int err = vb_cmd_write(srq->context, IB_USER_VERBS_CMD_QUERY_SRQ, &request, sizeof(request),
			       &resp, sizeof(resp), NULL);

	if (!err)
		*attr = (struct ibv_srq_attr){ resp.max_wr, resp.max_sge, resp.srq_limit };
	return err;
}

int vb_cmd_destroy_srq(struct ibv_srq *srq)
{
	struct ib_uverbs_destroy_srq_resp resp = { 0 };
	int err = uverbs_destroy_queue(srq->context, UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_DESTROY,
				       srq->handle, &resp, sizeof(resp));

	if (!err)
		events_await("ibv_destroy_srq", srq, "ibv_ack_async_event", &srq->mutex, &srq->cond,
			     &srq->events_completed, resp.events_reported);
	return err;
}
