// SPDX-License-Identifier: BSD-2-Clause
/* The firmware's commands on receive memory pools, which verbs call SRQs, and on XRC's SRQs. */
#include "softdev/models/mlx5/firmware/handlers.h"

enum {
	LOG_MIN_STRIDE = 5
};

const struct fw_bus_fields fw_wq_fields = {
	.has_ring_umem = FIELD_AT(RMPC_AT, RMPC_HAS_UMEM),
	.has_record_umem = FIELD_AT(RMPC_AT, RMPC_HAS_RECORD_UMEM),
	.log_page_size = FIELD_AT(RMPC_AT, RMPC_LOG_PAGE_SIZE),
	.page_offset = FIELD_AT(RMPC_AT, RMPC_PAGE_OFFSET),
};

static const struct fw_bus_fields xrc_fields = {
	.has_ring_umem = XRC_IN_HAS_UMEM,
	.has_record_umem = FIELD_AT(XRCC_AT, XRCC_HAS_RECORD_UMEM),
	.log_page_size = FIELD_AT(XRCC_AT, XRCC_LOG_PAGE_SIZE),
	.page_offset = FIELD_AT(XRCC_AT, XRCC_PAGE_OFFSET),
};

static int check_context(struct fw_command *command, const uint8_t *rmpc)
{
	const struct fw_rule rules[] = {
		{ "state", RMPC_STATE, RMP_READY, RMP_READY },
		{ "wq_type", RMPC_TYPE, RMP_LINKED, RMP_CYCLIC },
		{ "log_wq_sz", RMPC_LOG_SIZE, 0, MLX5_LOG_MAX_SRQ_DEPTH },
		{ "log_wq_stride", RMPC_LOG_STRIDE, LOG_MIN_STRIDE,
		  log2_of(MLX5_MAX_RECEIVE_WQE_SIZE) },
		{ 0 },
	};

	return fw_check_fields(command, rmpc, rules);
}

static int start(struct fw_command *command, union fw_queue *queue,
		 const struct fw_bus_fields *fields, const struct fw_span *ring,
		 const struct fw_span *record, uint32_t limit)
{
	struct mlx5_srq *srq = &queue->srq;
	int err = fw_use_pd(command, srq->pd);

	err = err ?: fw_use_ring(command, fields, ring, &srq->entries);
	err = err ?: fw_use_record(command, fields, record, &srq->record);
	if (err)
		return err;
	if (!model_memory_exists(&srq->entries) || !model_memory_exists(&srq->record))
		return fw_queue_leave_idle(command);
	err = fw_queue_start(command, queue);
	if (!err)
		fab_srq_set_limit(command->object.queue->srq.base.rq.fabric, limit);
	return err;
}

int fw_create_rmp(struct fw_command *command)
{
	const uint8_t *rmpc = command->in + RMPC_AT;
	uint32_t depth = UINT32_C(1) << field_get(rmpc, RMPC_LOG_SIZE);
	uint32_t stride = UINT32_C(1) << field_get(rmpc, RMPC_LOG_STRIDE);
	const struct fw_span *ring_span =
		FW_RING("wq_umem_id", field_get(rmpc, RMPC_UMEM), field_get(rmpc, RMPC_UMEM_OFFSET),
			(uint64_t)depth * stride, false);
	const struct fw_span *record_span =
		FW_RECORD(field_get(rmpc, RMPC_RECORD_UMEM), field_get(rmpc, RMPC_RECORD_OFFSET));
	union fw_queue queue = { .srq = { .base.rq.depth = depth,
					  .stride = stride,
					  .cyclic = field_get(rmpc, RMPC_TYPE) == RMP_CYCLIC,
					  .pd = field_get(rmpc, RMPC_PD) } };
	int err = check_context(command, rmpc) ?: fw_object_create(command, rmpc, RMPC_SIZE);

	return err
		       ?: start(command, &queue, &fw_wq_fields, ring_span, record_span,
				field_get(rmpc, RMPC_LIMIT));
}

static void read_context(struct fw_command *command, uint8_t *rmpc)
{
	const struct mlx5_srq *srq = (void *)command->object.queue;

	fw_read_context(command, rmpc, RMPC_SIZE);
	if (!srq)
		return;
	field_set(rmpc, RMPC_STATE, RMP_READY);
	field_set(rmpc, RMPC_TYPE, srq->cyclic ? RMP_CYCLIC : RMP_LINKED);
	field_set(rmpc, RMPC_PD, srq->pd);
	field_set(rmpc, RMPC_LOG_SIZE, log2_of(srq->base.rq.depth));
	field_set(rmpc, RMPC_LOG_STRIDE, log2_of(srq->stride));
	field_set(rmpc, RMPC_LIMIT, fab_srq_limit(srq->base.rq.fabric));
}

int fw_query_rmp(struct fw_command *command)
{
	read_context(command, command->out + RMPC_AT);
	return 0;
}

/* Arms the limit event. */
int fw_modify_rmp(struct fw_command *command)
{
	static const struct fw_rule rules[] = {
		{ "rmp_state", RMP_IN_STATE, RMP_READY, RMP_READY },
		{ "state", FIELD_AT(RMPC_AT, RMPC_STATE), RMP_READY, RMP_READY },
		{ "bitmask", RMP_IN_SELECT, 0, RMP_SELECT_LIMIT },
		{ 0 },
	};
	struct mlx5_srq *srq = (void *)command->object.queue;
	uint32_t limit = field_get(command->in + RMPC_AT, RMPC_LIMIT);
	uint8_t rmpc[RMPC_SIZE] = { 0 };
	int err = fw_check_fields(command, command->in, rules);

	if (err || !field_get(command->in, RMP_IN_SELECT))
		return err;
	read_context(command, rmpc);
	err = fw_check_range(command, "lwm", limit, 0,
			     (UINT32_C(1) << field_get(rmpc, RMPC_LOG_SIZE)) - 1);
	if (err)
		return err;
	if (srq)
		fab_srq_set_limit(srq->base.rq.fabric, limit);
	field_set(rmpc, RMPC_LIMIT, limit);
	fw_write_context(command, rmpc, RMPC_SIZE);
	return 0;
}

int fw_create_xrc_srq(struct fw_command *command)
{
	const struct fw_rule rules[] = {
		{ "log_rq_stride", XRCC_LOG_STRIDE, LOG_MIN_STRIDE - LOG_SEGMENT,
		  log2_of(MLX5_MAX_RECEIVE_WQE_SIZE) - LOG_SEGMENT },
		{ "log_page_size", XRCC_LOG_PAGE_SIZE, 0, 31 },
		{ 0 },
	};
	const uint8_t *in = command->in, *context = in + XRCC_AT;
	uint32_t depth = UINT32_C(1) << field_get(context, XRCC_LOG_SIZE);
	uint32_t stride = UINT32_C(1) << (LOG_SEGMENT + field_get(context, XRCC_LOG_STRIDE));
	const struct fw_span *ring_span =
		FW_RING("xrc_srq_umem_id", field_get(in, XRC_IN_UMEM),
			field_get(in, XRC_IN_UMEM_OFFSET), (uint64_t)depth * stride, false);
	const struct fw_span *record_span = FW_RECORD(field_get(context, XRCC_RECORD_UMEM),
						      field_get(context, XRCC_RECORD_OFFSET));
	union fw_queue queue = { .srq = { .base.rq.depth = depth,
					  .stride = stride,
					  .pd = field_get(context, XRCC_PD),
					  .xrcd = field_get(context, XRCC_XRCD),
					  .user_index = field_get(context, XRCC_USER_INDEX) } };
	struct fw_object xrcd;
	void *cq = NULL;
	int err = fw_check_fields(command, context, rules)
			  ?: fw_object_create(command, context, XRCC_SIZE);

	err = err ?: command->host->use(command, "xrcd", OP_ALLOC_XRCD, queue.srq.xrcd, &xrcd);
	err = err
		      ?: fw_use_queue(command, "cqn", OP_CREATE_CQ, field_get(context, XRCC_CQ),
				      true, &cq);
	queue.srq.cq = cq;
	return err
		       ?: start(command, &queue, &xrc_fields, ring_span, record_span,
				field_get(context, XRCC_LIMIT));
}

int fw_query_xrc_srq(struct fw_command *command)
{
	fw_read_context(command, command->out + XRCC_AT, XRCC_SIZE);
	field_set(command->out + XRCC_AT, XRCC_LIMIT,
		  fab_srq_limit(command->object.queue->srq.base.rq.fabric));
	return 0;
}

int fw_arm_xrc_srq(struct fw_command *command)
{
	const struct model_rq *rq = &command->object.queue->srq.base.rq;
	uint32_t limit = field_get(command->in, XRC_IN_LIMIT);
	int err = fw_check_range(command, "lwm", limit, 0, rq->depth - 1);

	if (!err)
		fab_srq_set_limit(rq->fabric, limit);
	return err;
}
