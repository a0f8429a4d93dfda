// SPDX-License-Identifier: BSD-2-Clause
/* Work queues. The model runs each as a raw packet QP's receive half. */
#include "softdev/kernel/drivers/mlx5/driver.h"

enum {
	KNOWN_FLAGS = IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING | IB_UVERBS_WQ_FLAGS_SCATTER_FCS |
		      IB_UVERBS_WQ_FLAGS_DELAY_DROP | IB_UVERBS_WQ_FLAGS_PCI_WRITE_END_PADDING,
	/* The driver ignores a change to the other two. */
	CHECKED_CHANGES =
		IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING | IB_UVERBS_WQ_FLAGS_PCI_WRITE_END_PADDING,
	KNOWN_ATTRIBUTES = IBV_WQ_ATTR_STATE | IBV_WQ_ATTR_CURR_STATE | IBV_WQ_ATTR_FLAGS,
};

const struct mlx5_ib_striding_rq_caps mlx5_stride_caps = {
	.min_single_stride_log_num_of_bytes = MLX5_LOG_MIN_STRIDE,
	.max_single_stride_log_num_of_bytes = MLX5_LOG_MAX_STRIDE,
	.min_single_wqe_log_num_of_strides = MLX5_LOG_MIN_STRIDES,
	.max_single_wqe_log_num_of_strides = MLX5_LOG_MAX_STRIDES,
	.supported_qpts = 1 << IBV_QPT_RAW_PACKET,
};

static const char *const state_names[] = {
	[IBV_WQS_RESET] = "RESET",
	[IBV_WQS_RDY] = "RDY",
	[IBV_WQS_ERR] = "ERR",
};

struct kernel_wq {
	struct mlx5_qp device; /* first, for DevX */
	struct mlx5_buffer ring, record;
	struct uverbs_source async; /* nothing can happen that would raise an event */
	enum ibv_wq_state state;
};

static int destroy_wq(struct uverbs_context *context, struct uverbs_object *object,
		      struct uverbs_removal *removal)
{
	struct kernel_wq *wq = object->local;

	if (wq->device.raw.listings && !removal->forced)
		return vb_reject(object, EBUSY, RULE_OBJECT_BUSY,
				 "%s: WQ %#x is in an indirection table; destroy that first",
				 removal->call, object->id);
	if (wq->device.base.fabric)
		mlx5_qp_stop(&wq->device);
	mlx5_buffer_put(&wq->ring);
	mlx5_buffer_put(&wq->record);
	removal->async_events = uverbs_source_disconnect(&wq->async);
	return 0;
}

static const struct uverbs_kind kind = {
	.type = UVERBS_OBJECT_WQ,
	.name = "WQ",
	.user_names = "TIRs",
	.local_size = sizeof(struct kernel_wq),
	.destroy = destroy_wq,
};

static int check_offloads(struct uverbs_call *call, const char *field, uint32_t flags)
{
	if (!(flags & ~IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING))
		return 0;
	return uverbs_reject(call, EOPNOTSUPP, RULE_VERB_UNSUPPORTED,
			     "%s has %#x; of a WQ's offloads the model has only CVLAN stripping",
			     field, flags);
}

static int check_strides(struct uverbs_call *call, const struct mlx5_ib_create_wq *request)
{
	const struct mlx5_ib_striding_rq_caps *caps = &mlx5_stride_caps;
	const uint32_t bytes = request->single_stride_log_num_of_bytes;
	const uint32_t strides = request->single_wqe_log_num_of_strides;

	if (bytes < caps->min_single_stride_log_num_of_bytes ||
	    bytes > caps->max_single_stride_log_num_of_bytes ||
	    strides < caps->min_single_wqe_log_num_of_strides ||
	    strides > caps->max_single_wqe_log_num_of_strides)
		return uverbs_reject(
			call, EINVAL, RULE_MLX5_STRIDE_RANGE,
			"the model cannot divide a receive into 2^%u strides of 2^%u bytes",
			strides, bytes);
	return 0;
}

static int read_request(struct uverbs_call *call, struct mlx5_ib_create_wq *request,
			uint32_t *flags)
{
	const size_t least = SIZE_THROUGH(struct mlx5_ib_create_wq, single_stride_log_num_of_bytes);
	const uint64_t type = uverbs_get(call, UVERBS_ATTR_CREATE_WQ_TYPE);
	int err = uverbs_get_flags(call, UVERBS_ATTR_CREATE_WQ_FLAGS, KNOWN_FLAGS, flags);

	err = err ?: uverbs_check_limit(call, RULE_MLX5_WQ_TYPE, "wq_type", type, IBV_WQT_RQ);
	err = err ?: uverbs_get_driver_data(call, request, least, sizeof(*request));
	if (err)
		return err;
	if (request->comp_mask & ~MLX5_IB_CREATE_WQ_STRIDING_RQ)
		return uverbs_reject(call, EOPNOTSUPP, RULE_UNKNOWN_MASK_BITS,
				     "the driver's comp_mask is %#x; only striding (1) is defined",
				     request->comp_mask);
	if (!request->rq_wqe_count)
		return uverbs_reject(call, EINVAL, RULE_MLX5_QUEUE_SHAPE,
				     "rq_wqe_count is 0; a WQ must hold a receive");
	err = request->comp_mask ? check_strides(call, request) : 0;
	err = err
		      ?: uverbs_check_limit(call, RULE_MLX5_WQ_SIZE_RANGE, "max_wr",
					    uverbs_get(call, UVERBS_ATTR_CREATE_WQ_MAX_WR),
					    1 << MLX5_LOG_MAX_QP_DEPTH);
	return err ?: check_offloads(call, "create_flags", *flags);
}

static int start(struct uverbs_call *call, const struct mlx5_ib_create_wq *request,
		 struct kernel_wq *wq)
{
	struct mlx5_qp *device = &wq->device;
	uint8_t qpc[QPC_SIZE] = { 0 };
	struct mlx5_adapter *adapter;
	size_t size;
	int err = mlx5_encode_rq(call, request->rq_wqe_count, request->rq_wqe_shift,
				 request->comp_mask, qpc);

	if (err)
		return err;
	field_set(qpc, QPC_NO_SQ, 1);
	field_set(qpc, QPC_USER_INDEX, request->user_index);
	fw_decode_qp(qpc, mlx5_context_of(call->context)->cqe_version, device);
	if (request->comp_mask) {
		device->raw.strides = 1 << request->single_wqe_log_num_of_strides;
		device->raw.stride_size = 1 << request->single_stride_log_num_of_bytes;
		device->raw.shifts_frames = request->two_byte_shift_en;
	}
	size = (size_t)device->base.rq.depth * device->receive_stride;
	err = uverbs_lock_memory(call, call->created, request->buf_addr, size);
	if (!err)
		err = mlx5_ring_get(call, MLX5_NO_DESCRIPTOR, request->buf_addr, size, MLX5_READ,
				    &wq->ring);
	if (!err)
		err = mlx5_record_get(call, MLX5_NO_DESCRIPTOR, request->db_addr, MLX5_READ,
				      &wq->record);
	device->receives = wq->ring.memory;
	device->record = wq->record.memory;
	return err ?: mlx5_adapter_get(call, &adapter) ?: mlx5_qp_start(adapter, device);
}

static int create_wq(struct uverbs_call *call)
{
	struct uverbs_object *pd = uverbs_get_object(call, UVERBS_ATTR_CREATE_WQ_PD_HANDLE);
	struct uverbs_object *cq = uverbs_get_object(call, UVERBS_ATTR_CREATE_WQ_CQ_HANDLE);
	const struct mlx5_ib_create_wq_resp response = { sizeof(response.response_length) };
	struct mlx5_ib_create_wq request;
	struct kernel_wq *wq;
	uint32_t flags = 0;
	int err = uverbs_require_ethernet(call, "a WQ") ?: read_request(call, &request, &flags);

	err = err ?: uverbs_object_create(call, &kind, MLX5_MAX_WQS);
	if (err)
		return err;
	uverbs_object_use(call->created, pd);
	uverbs_object_use(call->created, cq);
	wq = call->created->local;
	wq->device = (struct mlx5_qp){ .service = MLX5_RAW_PACKET,
				       .pd = pd->id,
				       .recv_cq = mlx5_cq_of(cq),
				       .raw.strips_vlans = flags };
	err = uverbs_source_connect(call, &wq->async, UVERBS_ASYNC_EVENTS,
				    uverbs_get_event_fd(call, UVERBS_ATTR_CREATE_WQ_EVENT_FD),
				    uverbs_get(call, UVERBS_ATTR_CREATE_WQ_USER_HANDLE));
	err = err ?: start(call, &request, wq);
	if (err)
		return err;
	call->created->id = wq->device.base.number;
	/* As in Linux, the sizes come back as they were asked for. */
	uverbs_put_u32(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_WR,
		       uverbs_get(call, UVERBS_ATTR_CREATE_WQ_MAX_WR));
	uverbs_put_u32(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_SGE,
		       uverbs_get(call, UVERBS_ATTR_CREATE_WQ_MAX_SGE));
	uverbs_put_u32(call, UVERBS_ATTR_CREATE_WQ_RESP_WQ_NUM, wq->device.base.number);
	uverbs_put_driver_data(call, &response, response.response_length);
	return 0;
}

static int check_change(struct uverbs_call *call, const struct ib_uverbs_ex_modify_wq *change)
{
	struct mlx5_ib_modify_wq request;
	int err;

	if (!change->attr_mask || change->attr_mask & ~KNOWN_ATTRIBUTES)
		return uverbs_reject(call, EINVAL, RULE_UNKNOWN_MASK_BITS,
				     "attr_mask is %#x; it needs some of %#x, and no other",
				     change->attr_mask, KNOWN_ATTRIBUTES);
	err = uverbs_get_driver_data(call, &request, sizeof(request), sizeof(request));
	if (!err && (request.comp_mask || request.reserved))
		return uverbs_reject(call, EOPNOTSUPP, RULE_COMMAND_RESERVED,
				     "the driver's comp_mask and reserved must be 0");
	if (!err && change->attr_mask & IBV_WQ_ATTR_FLAGS)
		return check_offloads(call, "flags_mask", change->flags_mask & CHECKED_CHANGES);
	return err;
}

static int enter_state(struct uverbs_call *call, struct kernel_wq *wq,
		       const struct ib_uverbs_ex_modify_wq *change)
{
	const uint32_t to = change->attr_mask & IBV_WQ_ATTR_STATE ? change->wq_state : wq->state;
	int err = uverbs_check_limit(call, RULE_MLX5_WQ_STATE, "wq_state", to, IBV_WQS_ERR);

	if (err)
		return err;
	if (change->attr_mask & IBV_WQ_ATTR_CURR_STATE && change->curr_wq_state != wq->state)
		return uverbs_reject(call, EINVAL, RULE_MLX5_WQ_STATE,
				     "curr_wq_state is %u; WQ %#x is in %s (%u)",
				     change->curr_wq_state, wq->device.base.number,
				     state_names[wq->state], wq->state);
	if (!mlx5_wq_may_enter(wq->state, to))
		return uverbs_reject(call, EINVAL, RULE_MLX5_WQ_STATE,
				     "WQ %#x cannot go from %s to %s", wq->device.base.number,
				     state_names[wq->state], state_names[to]);
	err = mlx5_wq_enter(&wq->device, to);
	if (err)
		return err;
	wq->state = to;
	if (change->attr_mask & IBV_WQ_ATTR_FLAGS &&
	    change->flags_mask & IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING)
		mlx5_rq_strip_vlans(&wq->device,
				    change->flags & IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING);
	return 0;
}

static int modify_wq(struct uverbs_call *call, const void *in, void *out)
{
	const struct ib_uverbs_ex_modify_wq *change = in;
	struct uverbs_object *wq;
	int err = uverbs_object_find(call, kind.type, change->wq_handle, &wq);

	return err ?: check_change(call, change) ?: enter_state(call, wq->local, change);
}

static const struct uverbs_method methods[] = {
	{ UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_CREATE, "ibv_create_wq", create_wq,
	  ATTRS(ATTR_NEW_HANDLE(UVERBS_ATTR_CREATE_WQ_HANDLE),
		ATTR_HANDLE(UVERBS_ATTR_CREATE_WQ_PD_HANDLE, UVERBS_OBJECT_PD, REQUIRED),
		ATTR_HANDLE(UVERBS_ATTR_CREATE_WQ_CQ_HANDLE, UVERBS_OBJECT_CQ, REQUIRED),
		ATTR_CONST(UVERBS_ATTR_CREATE_WQ_TYPE, REQUIRED),
		ATTR_IN(UVERBS_ATTR_CREATE_WQ_USER_HANDLE, uint64_t, REQUIRED),
		ATTR_IN(UVERBS_ATTR_CREATE_WQ_MAX_WR, uint32_t, REQUIRED),
		ATTR_IN(UVERBS_ATTR_CREATE_WQ_MAX_SGE, uint32_t, REQUIRED),
		ATTR_FLAGS(UVERBS_ATTR_CREATE_WQ_FLAGS, REQUIRED),
		ATTR_RAW_HANDLE(UVERBS_ATTR_CREATE_WQ_EVENT_FD, OPTIONAL),
		ATTR_OUT(UVERBS_ATTR_CREATE_WQ_RESP_MAX_WR, uint32_t, REQUIRED),
		ATTR_OUT(UVERBS_ATTR_CREATE_WQ_RESP_MAX_SGE, uint32_t, REQUIRED),
		ATTR_OUT(UVERBS_ATTR_CREATE_WQ_RESP_WQ_NUM, uint32_t, OPTIONAL),
		ATTR_DRIVER_DATA) },
	{ UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_DESTROY, "ibv_destroy_wq", uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(UVERBS_ATTR_DESTROY_WQ_HANDLE, REQUIRED),
		ATTR_OUT(UVERBS_ATTR_DESTROY_WQ_RESP, uint32_t, REQUIRED)) },
	{ 0 },
};

static const struct uverbs_command commands[] = {
	{ UVERBS_EXTENDED(MODIFY_WQ), "ibv_modify_wq", modify_wq,
	  sizeof(struct ib_uverbs_ex_modify_wq),
	  .min_request = SIZE_THROUGH(struct ib_uverbs_ex_modify_wq, curr_wq_state) },
	{ 0 },
};

const struct uverbs_interface mlx5_wq_interface = { KINDS(&kind), methods, commands };
