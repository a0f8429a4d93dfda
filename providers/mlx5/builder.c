// SPDX-License-Identifier: BSD-2-Clause
/*
 * The ibv_wr_ calls. An operation opens an entry, setters fill it in any order, and the next
 * operation or ibv_wr_complete() closes it. Dropping a batch is forgetting its cursor.
 */
#include "providers/mlx5/send.h"

#define QP_OF_DV(pointer) container_of(pointer, struct mlx5_qp, dv)

static void measure_data_from_now_on(struct mlx5_qp *qp);

/* For a full queue, or an operation that is not in send_ops_flags: programs post those too. */
static cold_path bool admit(struct mlx5_qp *qp, enum ibv_wr_opcode opcode, const char *call)
{
	const uint32_t bit = 1U << opcode;
	int err;

	if (!(bit & (qp->sq.opcodes | mlx5_qp_type_opcodes(qp->base.ibv.qp_type))))
		err = vb_reject(qp, EOPNOTSUPP, RULE_POST_SEND_OPS_FLAGS,
				"%s: QP %#x lacks this, by its type or its send_ops_flags", call,
				qp->base.ibv.qp_num);
	else if (mlx5_sq_is_full(&qp->sq, &qp->batch.cursor))
		err = mlx5_refuse_full(qp, call);
	else
		err = mlx5_check_room(qp, qp->sq.header_size + mlx5_operands_size(bit), call);
	if (err)
		mlx5_batch_fail(&qp->batch, err);
	else if (qp->sq.transport != MLX5_TRANSPORT_ETHERNET)
		measure_data_from_now_on(qp);
	return !err;
}

static cold_path void refuse_setter(struct mlx5_qp *qp, const char *call)
{
	if (!qp->batch.error)
		qp->batch.error = vb_reject(qp, EINVAL, RULE_POST_SETTER,
					    "%s: no request before it on QP %#x takes this", call,
					    qp->base.ibv.qp_num);
}

static cold_path void refuse_incomplete(struct mlx5_qp *qp)
{
	static const char *const setters[] = {
		[MLX5_TRANSPORT_UD] = "ibv_wr_set_ud_addr",
		[MLX5_TRANSPORT_XRC] = "ibv_wr_set_xrc_srqn",
		[MLX5_TRANSPORT_DC] = "mlx5dv_wr_set_dc_addr",
		[MLX5_TRANSPORT_ETHERNET] = "its frame from a data setter, such as ibv_wr_set_sge",
	};

	if (!qp->batch.error && qp->sq.transport == MLX5_TRANSPORT_CONNECTED)
		qp->batch.error = vb_reject(qp, EINVAL, RULE_POST_SETTER,
					    "ibv_wr_complete: mlx5dv_wr_mkey_configure() on QP %#x "
					    "lacks %u of its setters",
					    qp->base.ibv.qp_num, qp->batch.key.setters_left);
	if (!qp->batch.error)
		qp->batch.error = vb_reject(qp, EINVAL, RULE_POST_NO_ADDRESS,
					    "ibv_wr_complete: each request on QP %#x needs %s()",
					    qp->base.ibv.qp_num, setters[qp->sq.transport]);
}

static hot_inline void close_entry(struct mlx5_qp *qp)
{
	struct mlx5_batch *batch = &qp->batch;

	if (unlikely(batch->is_incomplete))
		refuse_incomplete(qp);
	mlx5_sq_close(&qp->sq, &batch->cursor, batch->entry, batch->end);
}

/* NULL if it is refused. The caller sets the entry's data and end. */
static hot_inline uint8_t *open_entry(struct mlx5_qp *qp, enum ibv_wr_opcode opcode,
				      __be32 immediate, const char *call)
{
	struct mlx5_batch *batch = &qp->batch;
	struct ibv_qp_ex *ex = &qp->base.ex;

	if (batch->entry)
		close_entry(qp);
	if (unlikely(!(qp->sq.opcodes >> opcode & 1) || mlx5_sq_is_full(&qp->sq, &batch->cursor)) &&
	    !admit(qp, opcode, call))
		return NULL;
	batch->is_incomplete = qp->sq.transport != MLX5_TRANSPORT_CONNECTED;
	batch->entry =
		mlx5_sq_open(&qp->sq, &batch->cursor, opcode, ex->wr_id, ex->wr_flags, immediate);
	return batch->entry;
}

uint8_t *mlx5_batch_open(struct mlx5_qp *qp, enum ibv_wr_opcode opcode, const char *call)
{
	return open_entry(qp, opcode, 0, call);
}

static hot_inline void expect_data(struct mlx5_qp *qp, uint8_t *place)
{
	qp->batch.data = qp->batch.end = place;
}

/* For an entry that was written whole, or refused with err if end is NULL. */
static void expect_nothing(struct mlx5_qp *qp, uint8_t *end, int err)
{
	qp->batch.data = NULL;
	qp->batch.end = end;
	qp->batch.is_incomplete = false;
	if (!end)
		mlx5_batch_fail(&qp->batch, err);
}

void mlx5_batch_end_key_change(struct mlx5_qp *qp, uint8_t *end, int err)
{
	expect_nothing(qp, end, err);
	qp->batch.cursor.after_key_change = MLX5_AFTER_KEY_CHANGE;
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);

	queue_lock(&qp->sq.lock);
	qp->batch.cursor = qp->sq.posted;
	qp->batch.error = 0;
	qp->batch.entry = qp->batch.data = NULL;
	qp->batch.has_inline = false;
	if (unlikely(!qp->sq.is_started))
		qp->batch.error = mlx5_refuse_early(qp, EINVAL, "ibv_wr_start");
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);
	struct mlx5_batch *batch = &qp->batch;
	int err;

	if (likely(batch->entry)) {
		close_entry(qp);
		if (likely(!batch->error))
			mlx5_sq_submit(&qp->sq, &batch->cursor, batch->entry, batch->has_inline);
	}
	err = batch->error;
	queue_unlock(&qp->sq.lock);
	return err;
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	queue_unlock(&MLX5_OF(qp, ex)->sq.lock);
}

/* Operations. */

static hot_inline void open_send(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode, __be32 immediate,
				 const char *call)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);
	uint8_t *entry = open_entry(qp, opcode, immediate, call);

	if (likely(entry))
		expect_data(qp, entry + qp->sq.header_size);
}

static hot_inline void open_rdma(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode, __be32 immediate,
				 uint32_t rkey, uint64_t address, const char *call)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);
	uint8_t *entry = open_entry(qp, opcode, immediate, call);

	if (likely(entry))
		expect_data(qp, mlx5_put_remote(entry + qp->sq.header_size, rkey, address));
}

static hot_inline void add_operands(struct ibv_qp_ex *ex, uint64_t swap_or_add, uint64_t compare)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);

	if (likely(qp->batch.data))
		expect_data(qp, mlx5_put_operands(qp->batch.data, swap_or_add, compare));
}

static void wr_send(struct ibv_qp_ex *ex)
{
	open_send(ex, IBV_WR_SEND, 0, "ibv_wr_send");
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm_data)
{
	open_send(ex, IBV_WR_SEND_WITH_IMM, imm_data, "ibv_wr_send_imm");
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	open_send(ex, IBV_WR_SEND_WITH_INV, htobe32(rkey), "ibv_wr_send_inv");
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	open_rdma(ex, IBV_WR_RDMA_WRITE, 0, rkey, address, "ibv_wr_rdma_write");
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			      __be32 imm_data)
{
	open_rdma(ex, IBV_WR_RDMA_WRITE_WITH_IMM, imm_data, rkey, address, "ibv_wr_rdma_write_imm");
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	open_rdma(ex, IBV_WR_RDMA_READ, 0, rkey, address, "ibv_wr_rdma_read");
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			      uint64_t compare, uint64_t swap)
{
	open_rdma(ex, IBV_WR_ATOMIC_CMP_AND_SWP, 0, rkey, address, "ibv_wr_atomic_cmp_swp");
	add_operands(ex, swap, compare);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, uint64_t add)
{
	open_rdma(ex, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, rkey, address, "ibv_wr_atomic_fetch_add");
	add_operands(ex, add, 0);
}

static void wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *range)
{
	static const char call[] = "ibv_wr_bind_mw";
	struct mlx5_qp *qp = MLX5_OF(qp, ex);
	uint8_t *end, *entry = open_entry(qp, IBV_WR_BIND_MW, 0, call);
	int err = 0;

	if (!entry)
		return;
	end = mlx5_put_bind(qp, entry, mw, rkey, range, &err, call);
	mlx5_batch_end_key_change(qp, end, err);
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);
	uint8_t *entry = open_entry(qp, IBV_WR_LOCAL_INV, 0, "ibv_wr_local_inv");

	if (entry)
		mlx5_batch_end_key_change(qp, mlx5_put_invalidation(entry, rkey), 0);
}

static void wr_memcpy(struct mlx5dv_qp_ex *dv, uint32_t to_lkey, uint64_t to, uint32_t from_lkey,
		      uint64_t from, size_t length)
{
	struct mlx5_qp *qp = QP_OF_DV(dv);
	uint8_t *end, *entry = open_entry(qp, MLX5_WR_COPY, 0, "mlx5dv_wr_memcpy");
	int err = 0;

	if (!entry)
		return;
	end = mlx5_put_copy(qp, entry, to_lkey, to, from_lkey, from, length, &err);
	expect_nothing(qp, end, err);
}

static void wr_raw_wqe(struct mlx5dv_qp_ex *dv, const void *wqe)
{
	static const char call[] = "mlx5dv_wr_raw_wqe";
	const size_t size =
		((const uint8_t *)wqe)[MLX5_ENTRY_SIZE_BYTE] * (size_t)MLX5_SEGMENT_SIZE;
	const __be32 counter_bits = htobe32(UINT16_MAX << 8);
	struct mlx5_qp *qp = QP_OF_DV(dv);
	struct mlx5_wqe_ctrl_seg *control = (void *)open_entry(qp, MLX5_WR_RAW_WQE, 0, call);
	__be32 counter;

	if (!control)
		return;
	if (!size || size > qp->sq.entry_size) {
		mlx5_batch_fail(&qp->batch,
				vb_reject(qp, EINVAL, RULE_MLX5_RAW_WQE_SIZE,
					  "%s: the entry has %zu bytes; QP %#x takes 16 to %u",
					  call, size, qp->base.ibv.qp_num, qp->sq.entry_size));
		return;
	}
	counter = control->opmod_idx_opcode & counter_bits;
	memcpy(control, wqe, size);
	control->opmod_idx_opcode = (control->opmod_idx_opcode & ~counter_bits) | counter;
	expect_nothing(qp, (uint8_t *)control + size, 0);
}

/* Data. */

static hot_inline bool takes_data(struct mlx5_qp *qp, const char *call)
{
	if (likely(qp->batch.data))
		return true;
	refuse_setter(qp, call);
	return false;
}

static hot_inline void set_end(struct mlx5_qp *qp, uint8_t *end, int err)
{
	if (likely(end))
		qp->batch.end = end;
	else
		mlx5_batch_fail(&qp->batch, err);
}

static hot_inline void set_sges(struct mlx5_qp *qp, size_t count, const struct ibv_sge *sges,
				const char *call)
{
	uint8_t *end;
	int err = 0;

	if (!takes_data(qp, call))
		return;
	end = mlx5_put_sges(qp, qp->batch.data, sges, count, &err, call);
	set_end(qp, end, err);
}

static hot_inline void set_inline(struct mlx5_qp *qp, size_t count,
				  const struct ibv_data_buf *buffers, const char *call)
{
	uint8_t *place = qp->batch.data;
	size_t length = 0;

	if (!takes_data(qp, call))
		return;
	/* The opcodes from here on are those of reads and atomics. */
	if (unlikely(mlx5_entry_opcode(qp->batch.entry) >= MLX5_OPCODE_RDMA_READ)) {
		mlx5_batch_fail(&qp->batch, mlx5_refuse_inline_fetch(qp, call));
		return;
	}
	for (; count; count--, length += buffers++->length)
		if (!mlx5_inline_append(&qp->sq, place, length, buffers->addr, buffers->length)) {
			mlx5_batch_fail(&qp->batch,
					mlx5_refuse_inline(qp, length + buffers->length, call));
			return;
		}
	qp->batch.end = mlx5_inline_finish(place, length);
	qp->batch.has_inline = true;
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t address, uint32_t length)
{
	set_sges(MLX5_OF(qp, ex), 1, &(struct ibv_sge){ address, length, lkey }, "ibv_wr_set_sge");
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sges)
{
	set_sges(MLX5_OF(qp, ex), count, sges, "ibv_wr_set_sge_list");
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *data, size_t length)
{
	set_inline(MLX5_OF(qp, ex), 1, &(struct ibv_data_buf){ data, length },
		   "ibv_wr_set_inline_data");
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				    const struct ibv_data_buf *buffers)
{
	set_inline(MLX5_OF(qp, ex), count, buffers, "ibv_wr_set_inline_data_list");
}

/* After operands that the QP was not sized for, data within its limits may still not fit. */
static bool has_room(struct mlx5_qp *qp, uint64_t size, const char *call)
{
	struct mlx5_batch *batch = &qp->batch;
	int err = batch->data ? mlx5_check_room(qp, batch->data - batch->entry + size, call) : 0;

	if (err)
		mlx5_batch_fail(batch, err);
	return !err;
}

static void measured_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sges)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);

	if (count > qp->sq.max_sge || has_room(qp, count * MLX5_SEGMENT_SIZE, "ibv_wr_set_sge"))
		wr_set_sge_list(ex, count, sges);
}

static void measured_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t address, uint32_t length)
{
	measured_set_sge_list(ex, 1, &(struct ibv_sge){ address, length, lkey });
}

static void measured_set_inline_list(struct ibv_qp_ex *ex, size_t count,
				     const struct ibv_data_buf *buffers)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);
	uint64_t length = 0;

	for (size_t i = 0; i < count; i++)
		length += MIN(buffers[i].length, UINT32_MAX);
	if (!length || length > qp->sq.max_inline ||
	    has_room(qp, MLX5_INLINE_HEADER_SIZE + length, "ibv_wr_set_inline_data"))
		wr_set_inline_data_list(ex, count, buffers);
}

static void measured_set_inline(struct ibv_qp_ex *ex, void *data, size_t length)
{
	measured_set_inline_list(ex, 1, &(struct ibv_data_buf){ data, length });
}

/* So that a QP which keeps to its send_ops_flags pays nothing for this. */
static void measure_data_from_now_on(struct mlx5_qp *qp)
{
	struct ibv_qp_ex *ex = &qp->base.ex;

	ex->wr_set_sge = measured_set_sge;
	ex->wr_set_sge_list = measured_set_sge_list;
	ex->wr_set_inline_data = measured_set_inline;
	ex->wr_set_inline_data_list = measured_set_inline_list;
}

/* Addresses. */

/* A change of keys has no address, but programs give every request one. */
static hot_inline bool takes_address(struct mlx5_qp *qp, enum mlx5_transport transport,
				     const char *call)
{
	if (unlikely(qp->sq.transport != transport || !qp->batch.entry)) {
		refuse_setter(qp, call);
		return false;
	}
	qp->batch.is_incomplete = false;
	return qp->batch.data;
}

static hot_inline bool set_address(struct mlx5_qp *qp, enum mlx5_transport transport,
				   struct ibv_ah *ah, uint32_t number, uint64_t key,
				   const char *call)
{
	if (!takes_address(qp, transport, call))
		return false;
	if (unlikely(!mlx5_ah_is_usable(qp, ah))) {
		mlx5_batch_fail(&qp->batch, mlx5_refuse_ah(qp, call));
		return false;
	}
	mlx5_entry_set_address(qp->batch.entry, ah, number, key);
	return true;
}

static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	set_address(MLX5_OF(qp, ex), MLX5_TRANSPORT_UD, ah, qpn, (uint64_t)qkey << 32,
		    "ibv_wr_set_ud_addr");
}

static void wr_set_dc_addr(struct mlx5dv_qp_ex *dv, struct ibv_ah *ah, uint32_t dctn, uint64_t key)
{
	set_address(QP_OF_DV(dv), MLX5_TRANSPORT_DC, ah, dctn, key, "mlx5dv_wr_set_dc_addr");
}

static void wr_set_dc_addr_stream(struct mlx5dv_qp_ex *dv, struct ibv_ah *ah, uint32_t dctn,
				  uint64_t key, uint16_t stream)
{
	struct mlx5_qp *qp = QP_OF_DV(dv);

	if (set_address(qp, MLX5_TRANSPORT_DC, ah, dctn, key, "mlx5dv_wr_set_dc_addr_stream"))
		((struct mlx5_wqe_ctrl_seg *)qp->batch.entry)->dci_stream_channel_id =
			htobe16(stream);
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *ex, uint32_t srqn)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);

	if (takes_address(qp, MLX5_TRANSPORT_XRC, "ibv_wr_set_xrc_srqn"))
		mlx5_entry_set_srq(qp->batch.entry, srqn);
}

/* Raw packets. The frame holds its own address. */

static void open_packet(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode, const void *headers,
			uint16_t size, uint16_t mss, const char *call)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);
	uint8_t *entry = open_entry(qp, opcode, 0, call);
	int err = 0;

	if (!entry)
		return;
	expect_data(qp, mlx5_put_ethernet(qp, entry, ex->wr_flags, headers, size, mss, &err, call));
	if (err)
		mlx5_batch_fail(&qp->batch, err);
}

static void set_frame(struct ibv_qp_ex *ex, const struct mlx5_frame *frame, const char *call)
{
	struct mlx5_qp *qp = MLX5_OF(qp, ex);
	uint8_t *end;
	int err = 0;

	if (!takes_data(qp, call))
		return;
	end = mlx5_put_frame(qp, qp->batch.entry, frame, &err, call);
	set_end(qp, end, err);
	qp->batch.is_incomplete = false;
	qp->batch.has_inline = frame->is_inline;
}

static void packet_send(struct ibv_qp_ex *ex)
{
	open_packet(ex, IBV_WR_SEND, NULL, 0, 0, "ibv_wr_send");
}

static void packet_send_tso(struct ibv_qp_ex *ex, void *headers, uint16_t size, uint16_t mss)
{
	open_packet(ex, IBV_WR_TSO, headers, size, mss, "ibv_wr_send_tso");
}

static void packet_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sges)
{
	set_frame(ex, &(struct mlx5_frame){ .sges = sges, .count = count }, "ibv_wr_set_sge");
}

static void packet_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t address, uint32_t length)
{
	packet_set_sge_list(ex, 1, &(struct ibv_sge){ address, length, lkey });
}

static void packet_set_inline_list(struct ibv_qp_ex *ex, size_t count,
				   const struct ibv_data_buf *buffers)
{
	set_frame(ex,
		  &(struct mlx5_frame){ .buffers = buffers,
					.count = count,
					.has_buffers = true,
					.is_inline = true },
		  "ibv_wr_set_inline_data");
}

static void packet_set_inline(struct ibv_qp_ex *ex, void *data, size_t length)
{
	packet_set_inline_list(ex, 1, &(struct ibv_data_buf){ data, length });
}

void mlx5_builder_install(struct mlx5_qp *qp)
{
	const bool is_raw = qp->sq.transport == MLX5_TRANSPORT_ETHERNET;
	struct ibv_qp_ex *ex = &qp->base.ex;

	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;

	ex->wr_send = is_raw ? packet_send : wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_send_inv = wr_send_inv;
	ex->wr_send_tso = packet_send_tso;
	ex->wr_rdma_write = wr_rdma_write;
	ex->wr_rdma_write_imm = wr_rdma_write_imm;
	ex->wr_rdma_read = wr_rdma_read;
	ex->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	ex->wr_atomic_fetch_add = wr_atomic_fetch_add;
	ex->wr_bind_mw = wr_bind_mw;
	ex->wr_local_inv = wr_local_inv;
	qp->dv.wr_memcpy = wr_memcpy;
	qp->dv.wr_raw_wqe = wr_raw_wqe;

	ex->wr_set_sge = is_raw ? packet_set_sge : wr_set_sge;
	ex->wr_set_sge_list = is_raw ? packet_set_sge_list : wr_set_sge_list;
	ex->wr_set_inline_data = is_raw ? packet_set_inline : wr_set_inline_data;
	ex->wr_set_inline_data_list = is_raw ? packet_set_inline_list : wr_set_inline_data_list;

	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_xrc_srqn = wr_set_xrc_srqn;
	qp->dv.wr_set_dc_addr = wr_set_dc_addr;
	qp->dv.wr_set_dc_addr_stream = wr_set_dc_addr_stream;
	mlx5_builder_install_keys(qp);
	mlx5_builder_install_unbuilt(qp);
}

struct mlx5dv_qp_ex *mlx5dv_qp_ex_from_ibv_qp_ex(struct ibv_qp_ex *qp)
{
	BRIDGE_DIRECT(NULL, mlx5dv_qp_ex_from_ibv_qp_ex, qp);
	/* Programs pass on a DC target's ibv_qp_to_qp_ex(), and never use the result. */
	if (!qp || mlx5_check_device(__func__, qp->qp_base.context))
		return NULL;
	return &MLX5_OF(qp, qp)->dv;
}
