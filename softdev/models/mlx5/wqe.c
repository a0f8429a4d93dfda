// SPDX-License-Identifier: BSD-2-Clause
/* Turns a send WQE into a request for the fabric, or says why an adapter would refuse it. */
#include "softdev/models/mlx5/wqe.h"

#include <anyverbs/diagnostics.h>
#include <inttypes.h>
#include <string.h>

#include "common/rules/rules.h"
#include "common/util.h"

#define SERVICE(name) (1 << MLX5_##name)
#define NOBODYS_KEY UINT32_MAX /* stands for an lkey of 0, which in a request means inline data */

enum {
	RELIABLE = SERVICE(RC) | SERVICE(XRC_SEND) | SERVICE(DCI),
	WRITERS = RELIABLE | SERVICE(UC),
	SENDERS = WRITERS | SERVICE(UD),
	ANY = SENDERS | SERVICE(RAW_PACKET),
};

static const struct operation {
	const char *name;
	uint8_t opcode; /* enum ibv_wr_opcode */
	uint8_t services;
	uint8_t modifier;
	bool local, remote, atomic;
	bool responds; /* its data segments receive */
} operations[] = {
	[MLX5_OP_NOP] = { "nop", FAB_WR_NOTHING, ANY, .local = true },
	[MLX5_OP_SEND] = { "send", IBV_WR_SEND, ANY },
	[MLX5_OP_SEGMENT] = { "lso", IBV_WR_SEND, SERVICE(RAW_PACKET) },
	[MLX5_OP_SEND_IMMEDIATE] = { "send_imm", IBV_WR_SEND_WITH_IMM, SENDERS },
	[MLX5_OP_SEND_INVALIDATE] = { "send_inv", IBV_WR_SEND_WITH_INV, WRITERS },
	[MLX5_OP_WRITE] = { "write", IBV_WR_RDMA_WRITE, WRITERS, .remote = true },
	[MLX5_OP_WRITE_IMMEDIATE] = { "write_imm", IBV_WR_RDMA_WRITE_WITH_IMM, WRITERS,
				      .remote = true },
	[MLX5_OP_READ] = { "read", IBV_WR_RDMA_READ, RELIABLE, .remote = true, .responds = true },
	[MLX5_OP_COMPARE_SWAP] = { "compare_swap", IBV_WR_ATOMIC_CMP_AND_SWP, RELIABLE,
				   .remote = true, .atomic = true, .responds = true },
	[MLX5_OP_FETCH_ADD] = { "fetch_add", IBV_WR_ATOMIC_FETCH_AND_ADD, RELIABLE, .remote = true,
				.atomic = true, .responds = true },
	/* The model keeps no PSV: each block's signature starts from its key's format. */
	[MLX5_OP_SET_PSV] = { "set_psv", FAB_WR_NOTHING, WRITERS, .local = true },
	[MLX5_OP_UMR] = { "umr", FAB_WR_MODELS, WRITERS, .local = true },
	[MLX5_OP_COPY] = { "copy", FAB_WR_MODELS, SERVICE(RC) | SERVICE(DCI), MLX5_COPY_MODIFIER,
			   .local = true },
};

const char *mlx5_op_name(uint8_t op)
{
	return op < ARRAY_SIZE(operations) ? operations[op].name : NULL;
}

bool mlx5_wqe_take(struct mlx5_wqe *wqe, void *segment, size_t size)
{
	if ((size_t)(wqe->end - wqe->data) < size)
		return false;
	memcpy(segment, wqe->data, size);
	wqe->data += size;
	return true;
}

static bool take_address(struct mlx5_wqe *wqe)
{
	if (!mlx5_wqe_take(wqe, &wqe->address, MLX5_SEGMENT))
		return false;
	return !(be32toh(wqe->address.target) & MLX5_ADDRESS_LONG) ||
	       mlx5_wqe_take(wqe, (char *)&wqe->address + MLX5_SEGMENT,
			     sizeof(wqe->address) - MLX5_SEGMENT);
}

static bool take_ethernet(struct mlx5_wqe *wqe)
{
	const uint8_t *start = wqe->data;
	struct mlx5_ethernet segment;
	size_t size;

	if (!mlx5_wqe_take(wqe, &segment, sizeof(segment)))
		return false;
	size = offsetof(struct mlx5_ethernet, headers) + be16toh(segment.header_size);
	if (size > (size_t)(wqe->end - start))
		return false;
	wqe->ethernet = start;
	wqe->ethernet_size = size;
	wqe->data = start + align_up(size, MLX5_SEGMENT);
	return true;
}

bool mlx5_wqe_split(enum mlx5_service service, const uint8_t *bytes, size_t size,
		    struct mlx5_wqe *wqe)
{
	const struct operation *operation;

	*wqe = (struct mlx5_wqe){ .data = bytes, .end = bytes + align_down(size, MLX5_SEGMENT) };
	if (!mlx5_wqe_take(wqe, &wqe->control, sizeof(wqe->control)) ||
	    !mlx5_op_name(wqe->control.op))
		return false;
	operation = &operations[wqe->control.op];
	if (wqe->control.op == MLX5_OP_UMR)
		return wqe->has_umr = mlx5_wqe_take(wqe, &wqe->umr, sizeof(wqe->umr));
	if (wqe->control.op == MLX5_OP_COPY)
		return mlx5_wqe_take(wqe, &wqe->copy, sizeof(wqe->copy));
	if (operation->local)
		return true;
	if (service == MLX5_RAW_PACKET)
		return take_ethernet(wqe);
	wqe->has_address = service == MLX5_UD || service == MLX5_DCI;
	wqe->has_xrc = service == MLX5_XRC_SEND;
	wqe->has_remote = operation->remote;
	wqe->has_atomic = operation->atomic;
	return (!wqe->has_address || take_address(wqe)) &&
	       (!wqe->has_xrc || mlx5_wqe_take(wqe, &wqe->xrc, sizeof(wqe->xrc))) &&
	       (!wqe->has_remote || mlx5_wqe_take(wqe, &wqe->remote, sizeof(wqe->remote))) &&
	       (!wqe->has_atomic || mlx5_wqe_take(wqe, &wqe->atomic, sizeof(wqe->atomic)));
}

bool mlx5_wqe_take_piece(struct mlx5_wqe *wqe, struct mlx5_piece *piece)
{
	struct mlx5_data data;
	uint64_t size = sizeof(data);

	if (wqe->data == wqe->end)
		return false;
	memcpy(&data, wqe->data, sizeof(data));
	if (be32toh(data.length) & MLX5_DATA_INLINE) {
		*piece = (struct mlx5_piece){ wqe->data + sizeof(data.length),
					      { .length = be32toh(data.length) &
							  ~MLX5_DATA_INLINE } };
		size = align_up(sizeof(data.length) + piece->sge.length, MLX5_SEGMENT);
	} else {
		*piece = (struct mlx5_piece){
			.sge = { be64toh(data.address), mlx5_data_length(&data), be32toh(data.key) }
		};
	}
	if (size > (size_t)(wqe->end - wqe->data))
		return false;
	wqe->data += size;
	return true;
}

struct decoding {
	const struct mlx5_qp *qp;
	uint16_t index;
	struct mlx5_wqe wqe;
	struct fab_request *request;
};

#define refuse(decoding, rule, format, ...)                                                        \
	vb_reject((decoding)->qp, false, rule, "QP %#x: the WQE in block %u: " format,             \
		  (decoding)->qp->base.number, (decoding)->index, ##__VA_ARGS__)

static bool check_control(const struct decoding *d, const struct mlx5_control *control,
			  size_t announced)
{
	unsigned int size = mlx5_control_size(control);

	if (be16toh(control->index) != d->index)
		return refuse(d, RULE_MLX5_WQE_INDEX,
			      "its control segment has index %u; it is stale or misplaced",
			      be16toh(control->index));
	if (mlx5_control_qp(control) != d->qp->base.number)
		return refuse(d, RULE_MLX5_WQE_QP, "its control segment names QP %#x",
			      mlx5_control_qp(control));
	if (!size || size > announced)
		return refuse(d, RULE_MLX5_WQE_SIZE,
			      "ds is %u; it must be 1 to the %zu that the doorbell announced",
			      size / MLX5_SEGMENT, announced / MLX5_SEGMENT);
	if (!mlx5_op_name(control->op) || control->modifier != operations[control->op].modifier)
		return refuse(d, RULE_MLX5_WQE_OPCODE,
			      "opcode is %#x and opmod is %#x; the model does not execute that",
			      control->op, control->modifier);
	if (!(operations[control->op].services & 1 << d->qp->service))
		return refuse(d, RULE_MLX5_WQE_TRANSPORT, "it is a %s, which this kind of QP lacks",
			      mlx5_op_name(control->op));
	return true;
}

/* A frame's first bytes. Any other WQE gives none. */
static struct mlx5_piece inline_headers(const struct mlx5_wqe *wqe)
{
	const size_t at = offsetof(struct mlx5_ethernet, headers);

	if (!wqe->ethernet)
		return (struct mlx5_piece){ 0 };
	return (struct mlx5_piece){ wqe->ethernet + at, { .length = wqe->ethernet_size - at } };
}

static bool decode_offloads(const struct decoding *d)
{
	const uint8_t both = MLX5_ETHERNET_IP_CHECKSUM | MLX5_ETHERNET_L4_CHECKSUM;
	struct fab_request *request = d->request;
	struct mlx5_ethernet segment;

	memcpy(&segment, d->wqe.ethernet, sizeof(segment));
	if (segment.checksums & ~both || segment.own_parsing_flags)
		return refuse(
			d, RULE_MLX5_WQE_OFFLOAD,
			"cs_flags is %#x and swp_flags is %#x; the model fills only the outer "
			"checksums (%#x), and parses the frame itself",
			segment.checksums, segment.own_parsing_flags, both);
	request->flags |= segment.checksums ? IBV_SEND_IP_CSUM : 0;
	request->frame.metadata = be32toh(segment.metadata);
	request->frame.kept_checksums =
		(segment.checksums & MLX5_ETHERNET_IP_CHECKSUM ? 0 : FAB_IP_CHECKSUM) |
		(segment.checksums & MLX5_ETHERNET_L4_CHECKSUM ? 0 : FAB_L4_CHECKSUM);
	return true;
}

/* The fabric takes a list or inline data. A WQE may have both, and then the copy follows the list.
 */
static bool decode_data(struct decoding *d)
{
	struct fab_request *request = d->request;
	uint8_t *copy = (uint8_t *)&request->sge[FAB_MAX_SGE];
	size_t copied = 0;
	uint64_t length = 0;
	struct mlx5_piece piece = inline_headers(&d->wqe);

	for (bool has_piece = true; has_piece; has_piece = mlx5_wqe_take_piece(&d->wqe, &piece)) {
		if (piece.bytes && operations[d->wqe.control.op].responds)
			return refuse(d, RULE_MLX5_WQE_INLINE, "a %s cannot have inline data",
				      mlx5_op_name(d->wqe.control.op));
		if (!piece.sge.length)
			continue;
		if (request->num_sge == FAB_MAX_SGE)
			return refuse(d, RULE_MLX5_WQE_SGE_COUNT,
				      "it has more than %d data segments", FAB_MAX_SGE);
		if (piece.bytes) {
			memcpy(copy + copied, piece.bytes, piece.sge.length);
			piece.sge.addr = copy + copied - (uint8_t *)request->sge;
			copied += piece.sge.length;
		} else if (!piece.sge.lkey) {
			piece.sge.lkey = NOBODYS_KEY;
		}
		request->sge[request->num_sge++] = piece.sge;
		length += piece.sge.length;
	}
	if (d->wqe.data != d->wqe.end)
		return refuse(d, RULE_MLX5_WQE_INLINE,
			      "an inline segment has %u bytes; ds leaves room for %zu",
			      piece.sge.length, (size_t)(d->wqe.end - piece.bytes));
	request->length = MIN(length, UINT32_MAX);
	if (copied && copied == length) {
		memmove(request->sge, copy, copied);
		request->num_sge = 0;
		request->flags |= IBV_SEND_INLINE;
	} else if (copied) {
		request->flags |= FAB_SEND_PARTLY_INLINE;
	}
	return true;
}

static void decode_address(const struct decoding *d, bool ethernet, struct ibv_ah_attr *path)
{
	const struct mlx5_address *address = &d->wqe.address;
	uint32_t route = be32toh(address->route), target = be32toh(address->target);
	uint64_t key = be64toh(address->key);

	d->request->remote_number = target & MLX5_NUMBER_MASK;
	d->request->qkey = d->qp->service == MLX5_DCI ? mlx5_dc_digest(key) : key >> 32;
	*path = (struct ibv_ah_attr){
		.grh = { .flow_label = route & 0xfffff,
			 .sgid_index = route >> 20,
			 .hop_limit = address->hop_limit,
			 .traffic_class = address->traffic_class },
		.dlid = be16toh(address->rlid),
		.sl = (address->rate_and_sl & 0xf) >> ethernet,
		.is_global = target & MLX5_ADDRESS_LONG && (ethernet || route & MLX5_ROUTE_GLOBAL),
		.port_num = 1,
	};
	memcpy(path->grh.dgid.raw, address->gid, sizeof(address->gid));
}

static void decode_operands(const struct mlx5_wqe *wqe, struct fab_request *request)
{
	bool swaps = wqe->control.op == MLX5_OP_COMPARE_SWAP;

	if (wqe->control.op == MLX5_OP_SEND_INVALIDATE)
		request->invalidate_key = be32toh(wqe->control.operand);
	else
		request->imm_data = wqe->control.operand;
	request->remote_number = be32toh(wqe->xrc.srq) & MLX5_NUMBER_MASK;
	request->remote_addr = be64toh(wqe->remote.address);
	request->rkey = be32toh(wqe->remote.key);
	request->atomic.compare_add =
		be64toh(swaps ? wqe->atomic.compare : wqe->atomic.swap_or_add);
	request->atomic.swap = swaps ? be64toh(wqe->atomic.swap_or_add) : 0;
}

bool mlx5_wqe_decode(const struct mlx5_qp *qp, uint16_t index, const uint8_t *bytes, size_t size,
		     bool ethernet, struct fab_request *request, struct ibv_ah_attr *path)
{
	struct decoding d = { .qp = qp, .index = index, .request = request };
	const struct operation *operation;
	struct mlx5_control control;

	memcpy(&control, bytes, sizeof(control));
	if (!check_control(&d, &control, size))
		return false;
	operation = &operations[control.op];
	if (!mlx5_wqe_split(qp->service, bytes, mlx5_control_size(&control), &d.wqe))
		return refuse(&d, RULE_MLX5_WQE_SIZE,
			      "ds is %u, too few for a %s on this kind of QP",
			      mlx5_control_size(&control) / MLX5_SEGMENT, operation->name);
	request->opcode = operation->opcode;
	request->flags = (control.flags & MLX5_CONTROL_SIGNALED ? IBV_SEND_SIGNALED : 0) |
			 (control.flags & MLX5_CONTROL_SOLICITED ? IBV_SEND_SOLICITED : 0) |
			 (control.flags & MLX5_CONTROL_FENCE ? IBV_SEND_FENCE : 0);
	if (operation->opcode == FAB_WR_MODELS)
		memcpy(request->sge, bytes, mlx5_control_size(&control));
	if (operation->local)
		return true;
	decode_operands(&d.wqe, request);
	if (d.wqe.has_address)
		decode_address(&d, ethernet, path);
	if ((d.wqe.ethernet && !decode_offloads(&d)) || !decode_data(&d))
		return false;
	if (operation->responds && request->flags & IBV_SEND_SIGNALED && request->length &&
	    request->length <= qp->scatter_responses)
		request->flags |= FAB_SEND_SCATTER_TO_CQ;
	return true;
}

void mlx5_wqe_of_request(const struct mlx5_qp *qp, const struct fab_request *request,
			 struct mlx5_wqe *wqe)
{
	struct mlx5_control control;

	memcpy(&control, request->sge, sizeof(control));
	mlx5_wqe_split(qp->service, (const uint8_t *)request->sge, mlx5_control_size(&control),
		       wqe);
}
