// SPDX-License-Identifier: BSD-2-Clause
/* Commands on work queues and their indirection tables. */
#include "libibverbs/uverbs/uverbs.h"

int vb_cmd_create_wq(struct ibv_wq *wq, struct ibv_wq_init_attr *attr, struct vb_attrs *extra)
{
	struct vb_attrs attrs = { 0 };

	vb_attrs_handle(&attrs, UVERBS_ATTR_CREATE_WQ_PD_HANDLE, wq->pd->handle);
	vb_attrs_handle(&attrs, UVERBS_ATTR_CREATE_WQ_CQ_HANDLE, wq->cq->handle);
	vb_attrs_u64(&attrs, UVERBS_ATTR_CREATE_WQ_USER_HANDLE, (uintptr_t)wq);
	vb_attrs_u64(&attrs, UVERBS_ATTR_CREATE_WQ_TYPE, attr->wq_type);
	uverbs_add_event_fd(&attrs, UVERBS_ATTR_CREATE_WQ_EVENT_FD, wq->context);
	vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_WQ_MAX_WR, attr->max_wr);
	vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_WQ_MAX_SGE, attr->max_sge);
	vb_attrs_u32(&attrs, UVERBS_ATTR_CREATE_WQ_FLAGS, attr->create_flags);
	vb_attrs_out(&attrs, UVERBS_ATTR_CREATE_WQ_RESP_MAX_WR, &attr->max_wr, sizeof(uint32_t));
	vb_attrs_out(&attrs, UVERBS_ATTR_CREATE_WQ_RESP_MAX_SGE, &attr->max_sge, sizeof(uint32_t));
	vb_attrs_out(&attrs, UVERBS_ATTR_CREATE_WQ_RESP_WQ_NUM, &wq->wq_num, sizeof(uint32_t));
	return uverbs_create(wq->context, UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_CREATE, &attrs, extra,
			     &wq->handle);
}

int vb_cmd_modify_wq(struct ibv_wq *wq, const struct ibv_wq_attr *attr, struct vb_attrs *extra)
{
	struct ib_uverbs_ex_modify_wq request = { .attr_mask = attr->attr_mask,
						  .wq_handle = wq->handle };

	if (attr->attr_mask & IBV_WQ_ATTR_STATE)
		request.wq_state = attr->wq_state;
	if (attr->attr_mask & IBV_WQ_ATTR_CURR_STATE)
		request.curr_wq_state = attr->curr_wq_state;
	if (attr->attr_mask & IBV_WQ_ATTR_FLAGS) {
		request.flags = attr->flags;
		request.flags_mask = attr->flags_mask;
	}
	return vb_cmd_write(wq->context, EXTENDED(MODIFY_WQ), &request, sizeof(request), NULL, 0,
			    extra);
}

int vb_cmd_destroy_wq(struct ibv_wq *wq)
{
	uint32_t reported = 0;
	int err = uverbs_destroy_queue(wq->context, UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_DESTROY,
				       wq->handle, &reported, sizeof(reported));

	if (!err)
		events_await("ibv_destroy_wq", wq, "ibv_ack_async_event", &wq->mutex, &wq->cond,
			     &wq->events_completed, reported);
	return err;
}

int uverbs_create_ind_table(struct ibv_rwq_ind_table *table,
			    const struct ibv_rwq_ind_table_init_attr *attr)
{
	struct ib_uverbs_ex_create_rwq_ind_table_resp resp = { 0 };
	struct ib_uverbs_ex_create_rwq_ind_table *request;
	size_t count = (size_t)1 << attr->log_ind_tbl_size;
	size_t size = align_up(sizeof(*request) + count * sizeof(uint32_t), 8);
	int err;

	request = calloc(1, size);
	if (!request)
		return ENOMEM;
	request->log_ind_tbl_size = attr->log_ind_tbl_size;
	for (size_t i = 0; i < count; i++)
		request->wq_handles[i] = attr->ind_tbl[i]->handle;
	err = vb_cmd_write(table->context, EXTENDED(CREATE_RWQ_IND_TBL), request, size, &resp,
			   sizeof(resp), NULL);
	free(request);
	table->ind_tbl_handle = resp.ind_tbl_handle;
	table->ind_tbl_num = resp.ind_tbl_num;
	return err;
}

int uverbs_destroy_ind_table(struct ibv_rwq_ind_table *table)
{
	return vb_cmd_destroy(table->context, UVERBS_OBJECT_RWQ_IND_TBL,
			      UVERBS_METHOD_RWQ_IND_TBL_DESTROY,
			      UVERBS_ATTR_DESTROY_RWQ_IND_TBL_HANDLE, table->ind_tbl_handle);
}
