// SPDX-License-Identifier: BSD-2-Clause
/* Queue entries as lines of a trace, but for reserved bytes: providers leave old ones there. */
#include <inttypes.h>

#include "softdev/models/mlx5/engine.h"

static void add_buffer(struct trace_line *line, const char *label, const struct ibv_sge *sge)
{
	if (sge->lkey == FAB_NULL_KEY)
		trace_add(line, " %s=null/%u", label, sge->length);
	else
		trace_add_memory(line, label, sge->lkey, sge->addr, sge->length);
}

static void add_data(struct trace_line *line, const char *label, const struct mlx5_data *data)
{
	add_buffer(line, label,
		   &(struct ibv_sge){ be64toh(data->address), be32toh(data->length),
				      be32toh(data->key) });
}

static void add_address(struct trace_line *line, const struct mlx5_qp *qp,
			const struct mlx5_address *address)
{
	uint32_t target = be32toh(address->target), route = be32toh(address->route);
	uint64_t key = be64toh(address->key);
	bool ethernet = line->port->ethernet;

	trace_add_qp(line, "to", target & MLX5_NUMBER_MASK);
	if (qp->service == MLX5_DCI)
		trace_add(line, " dc_key=%#" PRIx64, key);
	else
		trace_add(line, " qkey=%#" PRIx64, key >> 32);
	trace_add(line, " rate_sl=%#x path=%#x", address->rate_and_sl, address->path_bits);
	/* Without a flow label, a provider draws the UDP port at random. */
	if (!ethernet)
		trace_add_lid(line, "lid", be16toh(address->rlid));
	else if (route & 0xfffff)
		trace_add(line, " udp_port=%#x", be16toh(address->rlid));
	if (!(target & MLX5_ADDRESS_LONG))
		return;
	trace_add(line, " route=%#x class=%#x hops=%u", route, address->traffic_class,
		  address->hop_limit);
	if (ethernet)
		trace_add_bytes(line, "mac", address->mac, sizeof(address->mac));
	if (ethernet || route & MLX5_ROUTE_GLOBAL)
		trace_add_gid(line, "gid", address->gid);
}

static void add_umr(struct trace_line *line, struct mlx5_wqe *wqe)
{
	const struct mlx5_umr *umr = &wqe->umr;
	uint32_t key = be32toh(wqe->control.operand), qp_and_tag = be32toh(umr->key.qp_and_tag);
	struct mlx5_data entry;

	trace_add_window(line, NULL, key);
	trace_add(line, " umr=%#x list=%u+%u mask=%#" PRIx64 " state=%#x", umr->flags,
		  be16toh(umr->list_offset), be16toh(umr->list_segments),
		  (uint64_t)be64toh(umr->changes), umr->key.state);
	if (qp_and_tag >> 8 != MLX5_NUMBER_MASK)
		trace_add_qp(line, "owner", qp_and_tag >> 8);
	if (umr->key.state & MLX5_KEY_FREE)
		return;
	trace_add(line, " tag=+%u rights=%#x length=%" PRIu64 "%s", (uint8_t)(qp_and_tag - key),
		  umr->key.rights, (uint64_t)be64toh(umr->key.length),
		  umr->key.start ? "" : " zero_based");
	for (uint32_t left = be16toh(umr->list_segments);
	     left && mlx5_wqe_take(wqe, &entry, sizeof(entry)); left--) {
		if (be32toh(entry.key) == MLX5_ROUNDS_MARK)
			trace_add_bytes(line, "rounds", &entry, sizeof(entry));
		else if (entry.key)
			add_data(line, "target", &entry);
	}
	if (umr->list_offset && !(umr->flags & MLX5_UMR_HAS_OFFSET))
		trace_add_bytes(line, "formats", wqe->data, wqe->end - wqe->data);
}

static void add_segments(struct trace_line *line, const struct mlx5_qp *qp, struct mlx5_wqe *wqe)
{
	uint8_t op = wqe->control.op;
	struct mlx5_piece piece;

	if (op == MLX5_OP_SEND_INVALIDATE)
		trace_add_window(line, "invalidate", be32toh(wqe->control.operand));
	else if (wqe->control.operand || op == MLX5_OP_SEND_IMMEDIATE ||
		 op == MLX5_OP_WRITE_IMMEDIATE)
		trace_add(line, " imm=%#x", be32toh(wqe->control.operand));
	if (wqe->has_address)
		add_address(line, qp, &wqe->address);
	if (op == MLX5_OP_COPY) {
		add_data(line, "from", &wqe->copy.from);
		add_data(line, "to", &wqe->copy.to);
	}
	if (wqe->has_xrc)
		trace_add_srq(line, "to", be32toh(wqe->xrc.srq));
	if (wqe->ethernet)
		trace_add_bytes(line, "ethernet", wqe->ethernet, wqe->ethernet_size);
	if (wqe->has_remote)
		trace_add_memory(line, "remote", be32toh(wqe->remote.key),
				 be64toh(wqe->remote.address), 0);
	if (wqe->has_atomic)
		trace_add(line, " operand=%#" PRIx64, (uint64_t)be64toh(wqe->atomic.swap_or_add));
	if (op == MLX5_OP_COMPARE_SWAP)
		trace_add(line, " compare=%#" PRIx64, (uint64_t)be64toh(wqe->atomic.compare));
	while (op != MLX5_OP_NOP && mlx5_wqe_take_piece(wqe, &piece)) {
		if (piece.bytes)
			trace_add_bytes(line, "inline", piece.bytes, piece.sge.length);
		else
			add_buffer(line, "local", &piece.sge);
	}
}

void mlx5_describe_wqe(const struct mlx5_qp *qp, uint16_t index, const uint8_t *bytes, size_t size)
{
	struct mlx5_control control;
	struct trace_line line;
	struct mlx5_wqe wqe;

	memcpy(&control, bytes, sizeof(control));
	size = MIN(size, mlx5_control_size(&control));
	line.port = qp->base.model->port;
	trace_begin(&line, "wqe");
	trace_add_qp(&line, NULL, qp->base.number);
	trace_add(&line, " slot=%u %s index=%u ds=%u flags=%#x", index % qp->base.sq.depth,
		  mlx5_op_name(control.op) ?: "unknown", be16toh(control.index),
		  mlx5_control_size(&control) / MLX5_SEGMENT, control.flags);
	if (control.modifier || control.stream)
		trace_add(&line, " opmod=%#x stream=%u", control.modifier, be16toh(control.stream));
	if (!mlx5_wqe_split(qp->service, bytes, size, &wqe))
		trace_add_bytes(&line, "malformed", bytes, MAX(size, sizeof(control)));
	else if (wqe.has_umr)
		add_umr(&line, &wqe);
	else if (control.op == MLX5_OP_SET_PSV)
		trace_add_bytes(&line, "psv", wqe.data, wqe.end - wqe.data);
	else
		add_segments(&line, qp, &wqe);
	trace_end(&line);
}

void mlx5_describe_receive(struct trace_line *line, const struct mlx5_data *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct ibv_sge sge = { be64toh(list[i].address), be32toh(list[i].length),
				       be32toh(list[i].key) };

		if (sge.lkey == MLX5_END_OF_LIST_KEY && !sge.length) {
			trace_add(line, " end");
			break;
		}
		add_buffer(line, "local", &sge);
	}
	trace_end(line);
}

static const char *kind_name(enum mlx5_cqe_kind kind)
{
	static const char *const names[] = {
		[MLX5_CQE_OF_WRITE_IMMEDIATE] = "write_imm",
		[MLX5_CQE_OF_SEND] = "send",
		[MLX5_CQE_OF_SEND_IMMEDIATE] = "send_imm",
		[MLX5_CQE_OF_SEND_INVALIDATE] = "send_inv",
		[MLX5_CQE_OF_FAILED_RECEIVE] = "failed",
	};

	return names[kind];
}

void mlx5_describe_cqe(const struct mlx5_cq *cq, const struct mlx5_cqe *cqe, const void *payload)
{
	enum mlx5_cqe_kind kind = cqe->kind_and_flags >> MLX5_CQE_KIND_SHIFT;
	bool of_request = kind == MLX5_CQE_OF_REQUEST || kind == MLX5_CQE_OF_FAILED_REQUEST;
	uint32_t op_and_qp = be32toh(cqe->op_and_qp);
	struct trace_line line;

	trace_begin(&line, "cqe cq%u", cq->trace_name);
	if (kind == MLX5_CQE_OF_RESIZE || kind == MLX5_CQE_OF_SIGNATURE_ERROR) {
		trace_add(&line, kind == MLX5_CQE_OF_RESIZE ? " resize" : " signature_error");
		trace_end(&line);
		return;
	}
	trace_add_qp(&line, NULL, op_and_qp & MLX5_NUMBER_MASK);
	trace_add(&line, " %s %s index=%u flags=%02x", of_request ? "sq" : "rq",
		  of_request ? mlx5_op_name(op_and_qp >> 24) ?: "unknown" : kind_name(kind),
		  be16toh(cqe->index), cqe->kind_and_flags);
	if (kind >= MLX5_CQE_OF_FAILED_REQUEST)
		trace_add(&line, " syndrome=%#x", cqe->syndrome);
	else
		trace_add(&line, " length=%u", be32toh(cqe->length));
	if (kind == MLX5_CQE_OF_SEND_IMMEDIATE || kind == MLX5_CQE_OF_WRITE_IMMEDIATE)
		trace_add(&line, " imm=%#x", be32toh(cqe->operand));
	if (payload)
		trace_add_bytes(&line, "inline", payload, be32toh(cqe->length));
	trace_end(&line);
}
