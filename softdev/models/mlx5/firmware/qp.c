// SPDX-License-Identifier: BSD-2-Clause
/* Making a queue pair from the firmware's context, and describing one as such. */
#include "softdev/models/mlx5/firmware/handlers.h"
#include "softdev/models/mlx5/formats.h"

static const enum fw_service services[] = {
	[MLX5_RC] = SERVICE_RC,	       [MLX5_UC] = SERVICE_UC,	      [MLX5_UD] = SERVICE_UD,
	[MLX5_XRC_SEND] = SERVICE_XRC, [MLX5_XRC_RECV] = SERVICE_XRC, [MLX5_DCI] = SERVICE_DCI,
};

static const struct fw_bus_fields bus_fields = {
	.has_ring_umem = QP_IN_HAS_UMEM,
	.has_record_umem = FIELD_AT(QPC_AT, QPC_HAS_RECORD_UMEM),
	.log_page_size = FIELD_AT(QPC_AT, QPC_LOG_PAGE_SIZE),
	.page_offset = FIELD_AT(QPC_AT, QPC_PAGE_OFFSET),
};

/* A kernel's QPs for management are UD. Its QP for UMRs is a UC that is never connected. */
static int decode_service(struct fw_command *command, const uint8_t *qpc,
			  enum mlx5_service *service)
{
	unsigned int st = field_get(qpc, QPC_SERVICE);

	if (command->is_privileged && st == SERVICE_XRC) {
		*service = field_get(qpc, QPC_NO_SQ) ? MLX5_XRC_RECV : MLX5_XRC_SEND;
		return 0;
	}
	if (command->is_privileged && (st == SERVICE_QP0 || st == SERVICE_QP1))
		st = SERVICE_UD;
	if (command->is_privileged && st == SERVICE_UMR)
		st = SERVICE_UC;
	for (*service = 0; *service < ARRAY_SIZE(services); ++*service)
		if (services[*service] == st && st != SERVICE_XRC)
			return 0;
	return fw_fail(command, STATUS_BAD_PARAMETER, RULE_DEVX_FIELD_UNSUPPORTED,
		       "st is %#x; the model makes RC (0), UC (1), UD (2) and DCI (5)", st);
}

static int check_context(struct fw_command *command, const uint8_t *qpc, enum mlx5_service service)
{
	const struct fw_rule rules[] = {
		{ "rq_type", QPC_RQ_TYPE, 0, RQ_NONE },
		{ "log_rq_stride", QPC_LOG_RQ_STRIDE, 0,
		  log2_of(MLX5_MAX_RECEIVE_WQE_SIZE) - LOG_SEGMENT },
		{ "cs_req", QPC_SCATTER_REQUESTS, 0, 2 * SCATTER_REQUESTS_STEP },
		{ "cs_res", QPC_SCATTER_RESPONSES, 0, 2 },
		{ 0 },
	};
	int err = fw_check_fields(command, qpc, rules);

	if (!err && field_get(qpc, QPC_RQ_TYPE) == RQ_OF_OTHER_QP)
		err = fw_fail(command, STATUS_BAD_PARAMETER, RULE_DEVX_FIELD_UNSUPPORTED,
			      "rq_type is 2; the model has its own (0), an RMP (1) or none (3)");
	return err || service == MLX5_XRC_RECV ? err
					       : fw_check_uar(command, field_get(qpc, QPC_UAR));
}

static enum fw_rq_type rq_type_of(const uint8_t *qpc, enum mlx5_service service)
{
	if (service == MLX5_DCI || service == MLX5_XRC_SEND || service == MLX5_XRC_RECV)
		return RQ_NONE;
	return field_get(qpc, QPC_RQ_TYPE);
}

void fw_decode_qp(const uint8_t *qpc, bool user_indexes, struct mlx5_qp *qp)
{
	if (!field_get(qpc, QPC_NO_SQ))
		qp->base.sq.depth = 1 << field_get(qpc, QPC_LOG_SQ_SIZE);
	if (rq_type_of(qpc, qp->service) == RQ_OWN)
		qp->base.rq.depth = 1 << field_get(qpc, QPC_LOG_RQ_SIZE);
	qp->receive_stride = MLX5_SEGMENT << field_get(qpc, QPC_LOG_RQ_STRIDE);
	qp->receive_heads = field_get(qpc, QPC_SIGNATURE);
	qp->user_index = user_indexes ? field_get(qpc, QPC_USER_INDEX) : MLX5_NO_USER_INDEX;
	qp->block_self_multicast = field_get(qpc, QPC_BLOCK_SELF_MULTICAST);
	qp->scatter_receives = field_get(qpc, QPC_SCATTER_RESPONSES) * SCATTER_STEP;
	qp->scatter_responses =
		field_get(qpc, QPC_SCATTER_REQUESTS) / SCATTER_REQUESTS_STEP * SCATTER_STEP;
}

static uint64_t sq_offset(const struct mlx5_qp *qp)
{
	return align_up((uint64_t)qp->base.rq.depth * qp->receive_stride, MLX5_BLOCK);
}

uint64_t fw_qp_ring_size(const struct mlx5_qp *qp)
{
	return sq_offset(qp) + (uint64_t)qp->base.sq.depth * MLX5_BLOCK;
}

void fw_qp_place(struct mlx5_qp *qp, struct model_memory ring)
{
	qp->receives = ring;
	qp->sends = model_memory_at(ring, sq_offset(qp));
}

static int find_memory(struct fw_command *command, const uint8_t *qpc, struct mlx5_qp *qp)
{
	const struct fw_span *record_span =
		FW_RECORD(field_get(qpc, QPC_RECORD_UMEM), field_get(qpc, QPC_RECORD_OFFSET));
	const struct fw_span *ring_span =
		FW_RING("wq_umem_id", field_get(command->in, QP_IN_UMEM),
			field_get(command->in, QP_IN_UMEM_OFFSET), fw_qp_ring_size(qp), false);
	struct model_memory ring, record;
	int err = fw_use_ring(command, &bus_fields, ring_span, &ring)
			  ?: fw_use_record(command, &bus_fields, record_span, &record);

	if (err || !model_memory_exists(&ring))
		return err;
	if (!model_memory_exists(&record))
		return fw_fail(command, STATUS_BAD_RESOURCE_STATE, RULE_DEVX_QUEUES_APART,
			       "dbr_umem_id is %#x; the model needs it in the memory of the same "
			       "process as wq_umem_id",
			       record_span->umem);
	qp->record = record;
	fw_qp_place(qp, ring);
	return 0;
}

static int find_queues(struct fw_command *command, const uint8_t *qpc, struct mlx5_qp *qp)
{
	enum fw_rq_type rq_type = rq_type_of(qpc, qp->service);
	void *send_cq = NULL, *recv_cq = NULL, *srq = NULL;
	bool runs = model_memory_exists(&qp->record);
	int err = 0;

	if (qp->base.sq.depth)
		err = fw_use_queue(command, "cqn_snd", OP_CREATE_CQ, field_get(qpc, QPC_SEND_CQ),
				   runs, &send_cq);
	if (!err && rq_type != RQ_NONE)
		err = fw_use_queue(command, "cqn_rcv", OP_CREATE_CQ, field_get(qpc, QPC_RECEIVE_CQ),
				   runs, &recv_cq);
	if (!err && rq_type == RQ_SHARED)
		err = fw_use_queue(command, "srqn_rmpn_xrqn", OP_CREATE_RMP,
				   field_get(qpc, QPC_SRQ), runs, &srq);
	qp->send_cq = send_cq;
	qp->recv_cq = recv_cq;
	qp->srq = srq;
	return err;
}

/* It has no memory, and takes its PD and its CQ from the SRQ that each message names. */
static int start_xrc_target(struct fw_command *command, const uint8_t *qpc, union fw_queue *queue)
{
	struct fw_object xrcd;

	queue->qp.xrcd = field_get(qpc, QPC_XRCD);
	return command->host->use(command, "xrcd", OP_ALLOC_XRCD, queue->qp.xrcd, &xrcd)
		       ?: fw_queue_start(command, queue);
}

int fw_create_qp(struct fw_command *command)
{
	const uint8_t *qpc = command->in + QPC_AT;
	union fw_queue queue = { .qp = { .pd = field_get(qpc, QPC_PD),
					 .uar = field_get(qpc, QPC_UAR),
					 .ece = field_get(command->in, QP_IN_ECE) ? MLX5_ECE_OFFER
										  : 0 } };
	struct mlx5_qp *qp = &queue.qp;
	int err = decode_service(command, qpc, &qp->service)
			  ?: check_context(command, qpc, qp->service);

	if (err)
		return err;
	fw_decode_qp(qpc, command->device->user_indexes, qp);
	qp->is_privileged = command->is_privileged && field_get(qpc, QPC_FAST_REGISTRATION);
	field_set(command->out, QP_OUT_ECE, qp->ece);
	err = fw_object_create(command, qpc, QPC_SIZE);
	if (!err && qp->service == MLX5_XRC_RECV)
		return start_xrc_target(command, qpc, &queue);
	if (field_get(qpc, QPC_SERVICE) == SERVICE_UMR)
		qp->pd = 0; /* it comes with RST2INIT */
	else if (!err)
		err = fw_use_pd(command, qp->pd);
	err = err ?: find_memory(command, qpc, qp) ?: find_queues(command, qpc, qp);
	if (err)
		return err;
	field_set(command->object.context, QPC_STATE, QP_RESET);
	if (!model_memory_exists(&qp->record))
		return fw_queue_leave_idle(command);
	return fw_queue_start(command, &queue);
}

void fw_describe_qp(const struct mlx5_qp *qp, uint8_t *qpc)
{
	enum fw_rq_type own_rq = qp->base.rq.depth ? RQ_OWN : RQ_NONE;

	if (field_get(qpc, QPC_SERVICE) < SERVICE_QP0)
		field_set(qpc, QPC_SERVICE, services[qp->service]);
	field_set(qpc, QPC_PD, qp->pd);
	field_set(qpc, QPC_USER_INDEX, qp->user_index);
	field_set(qpc, QPC_NO_SQ, !qp->base.sq.depth);
	field_set(qpc, QPC_LOG_SQ_SIZE, log2_of(qp->base.sq.depth));
	field_set(qpc, QPC_RQ_TYPE, qp->srq ? RQ_SHARED : own_rq);
	if (qp->base.rq.depth) {
		field_set(qpc, QPC_LOG_RQ_SIZE, log2_of(qp->base.rq.depth));
		field_set(qpc, QPC_LOG_RQ_STRIDE, log2_of(qp->receive_stride) - LOG_SEGMENT);
	}
	if (qp->srq)
		field_set(qpc, QPC_SRQ, qp->srq->number);
	if (qp->send_cq)
		field_set(qpc, QPC_SEND_CQ, qp->send_cq->number);
	if (qp->recv_cq)
		field_set(qpc, QPC_RECEIVE_CQ, qp->recv_cq->number);
}
