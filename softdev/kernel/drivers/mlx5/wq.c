// SPDX-License-Identifier: BSD-2-Clause
/* Work queues, tables and RSS QPs, as the model's RQs, RQTs and TIRs. */
#include "softdev/kernel/drivers/mlx5/driver.h"

enum {
	RSS_FLAGS = MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_UC | MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_MC
};

static_assert((int)UVERBS_LOG_MAX_TABLE_SIZE == MLX5_LOG_MAX_TABLE_SIZE,
	      "the firmware must claim the same");

const struct mlx5_ib_rss_caps mlx5_hash_caps = {
	.rx_hash_fields_mask = (MLX5_RX_HASH_IPSEC_SPI << 1) - 1,
	.rx_hash_function = MLX5_RX_HASH_FUNC_TOEPLITZ,
};

const struct mlx5_ib_striding_rq_caps mlx5_stride_caps = {
	.min_single_stride_log_num_of_bytes = MLX5_LOG_MIN_STRIDE,
	.max_single_stride_log_num_of_bytes = MLX5_LOG_MAX_STRIDE,
	.min_single_wqe_log_num_of_strides = MLX5_LOG_MIN_STRIDES,
	.max_single_wqe_log_num_of_strides = MLX5_LOG_MAX_STRIDES,
	.supported_qpts = 1 << IBV_QPT_RAW_PACKET,
};

struct kernel_wq {
	struct mlx5_qp device; /* first: uverbs_wq.driver points at both */
	struct mlx5_buffer ring, record;
};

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

static int read_request(struct uverbs_call *call, struct mlx5_ib_create_wq *request)
{
	const size_t least = SIZE_THROUGH(struct mlx5_ib_create_wq, single_stride_log_num_of_bytes);
	int err = uverbs_get_driver_data(call, request, least, sizeof(*request));

	if (err)
		return err;
	if (request->comp_mask & ~MLX5_IB_CREATE_WQ_STRIDING_RQ)
		return uverbs_reject(call, EOPNOTSUPP, RULE_UNKNOWN_MASK_BITS,
				     "the driver's comp_mask is %#x; only striding (1) is defined",
				     request->comp_mask);
	if (!request->rq_wqe_count)
		return uverbs_reject(call, EINVAL, RULE_MLX5_QUEUE_SHAPE,
				     "rq_wqe_count is 0; a WQ must hold a receive");
	return request->comp_mask ? check_strides(call, request) : 0;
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

static void free_wq(struct kernel_wq *wq)
{
	mlx5_buffer_put(&wq->ring);
	mlx5_buffer_put(&wq->record);
	free(wq);
}

static int create_wq(struct uverbs_call *call, struct uverbs_wq *common,
		     const struct fab_qp_attr *attr)
{
	const struct mlx5_ib_create_wq_resp response = { sizeof(response.response_length) };
	struct kernel_wq *wq = calloc(1, sizeof(*wq));
	struct mlx5_ib_create_wq request;
	int err;

	if (!wq)
		return ENOMEM;
	wq->device = (struct mlx5_qp){ .service = MLX5_RAW_PACKET,
				       .pd = attr->pd,
				       .recv_cq = mlx5_cq_of(common->cq),
				       .raw.strips_vlans = common->flags };
	err = read_request(call, &request) ?: start(call, &request, wq);
	if (err) {
		free_wq(wq);
		return err;
	}
	common->driver = wq;
	common->fabric = wq->device.base.fabric;
	uverbs_put_driver_data(call, &response, response.response_length);
	return 0;
}

static int destroy_wq(struct uverbs_wq *common, const struct uverbs_removal *removal)
{
	struct kernel_wq *wq = common->driver;

	if (wq->device.raw.listings && !removal->forced)
		return vb_reject(common, EBUSY, RULE_OBJECT_BUSY,
				 "%s: WQ %#x is in an RQT; destroy that first", removal->call,
				 wq->device.base.number);
	mlx5_qp_stop(&wq->device);
	free_wq(wq);
	return 0;
}

static int modify_wq(struct uverbs_call *call, struct uverbs_wq *wq, enum ibv_wq_state state,
		     const struct ib_uverbs_ex_modify_wq *change)
{
	const uint32_t stripping = IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING;
	struct mlx5_ib_modify_wq request;
	int err = uverbs_get_driver_data(call, &request, sizeof(request), sizeof(request));

	if (!err && (request.comp_mask || request.reserved))
		return uverbs_reject(call, EOPNOTSUPP, RULE_COMMAND_RESERVED,
				     "the driver's comp_mask and reserved must be 0");
	err = err ?: mlx5_wq_enter(wq->driver, state);
	if (!err && change->attr_mask & IBV_WQ_ATTR_FLAGS && change->flags_mask & stripping)
		mlx5_rq_strip_vlans(wq->driver, change->flags & stripping);
	return err;
}

static int create_table(struct uverbs_call *call, struct uverbs_table *common)
{
	const struct mlx5_ib_create_rwq_ind_tbl_resp response = { sizeof(
		response.response_length) };
	struct mlx5_table *table = calloc(1, sizeof(*table));
	uint32_t *rqs = calloc(common->size, sizeof(*rqs));
	int err = table && rqs ? mlx5_adapter_get(call, &table->adapter) : ENOMEM;

	if (err) {
		free(table);
		free(rqs);
		return err;
	}
	for (uint32_t i = 0; i < common->size; i++)
		rqs[i] = common->wqs[i]->id;
	mlx5_table_fill(table, rqs, common->size);
	call->created->id = table->number = mlx5_new_number(table->adapter);
	common->driver = table;
	uverbs_put_driver_data(call, &response, response.response_length);
	return 0;
}

static void destroy_table(struct uverbs_table *common)
{
	mlx5_table_empty(common->driver);
	free(common->driver);
}

const struct uverbs_wq_hooks mlx5_wq_hooks = {
	.flags = IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING,
	.create = create_wq,
	.destroy = destroy_wq,
	.modify = modify_wq,
	.create_table = create_table,
	.destroy_table = destroy_table,
};

int mlx5_read_rss_qp(struct uverbs_call *call, const struct uverbs_qp *qp, struct mlx5_tir *tir)
{
	struct mlx5_ib_create_qp_rss request;

	if (uverbs_get_driver_data(call, &request, sizeof(request), sizeof(request)))
		return EINVAL;
	if (request.flags & ~RSS_FLAGS || qp->create_flags)
		return uverbs_reject(
			call, EINVAL, RULE_MLX5_QP_FLAGS,
			"the driver's flags are %#x and create_flags is %#x; a QP with "
			"rwq_ind_tbl on the model may have %#x and 0",
			request.flags, qp->create_flags, RSS_FLAGS);
	if (request.comp_mask)
		return uverbs_reject(call, EOPNOTSUPP, RULE_COMMAND_RESERVED,
				     "the driver's comp_mask must be 0");
	tir->table = qp->table->driver;
	mlx5_choose_loopback(tir, request.flags);
	return uverbs_decode_hash(
		call,
		&(struct ibv_rx_hash_conf){ request.rx_hash_function, request.rx_key_len,
					    request.rx_hash_key, request.rx_hash_fields_mask },
		qp->table, &tir->choices.hash);
}
