// SPDX-License-Identifier: BSD-2-Clause
/* The states of RQs and SQs, and what an RQ does with a frame: its offloads and its strides. */
#include "softdev/models/mlx5/ethernet.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include "softdev/models/mlx5/engine.h"

enum {
	VLAN_TAG_AT = 2 * ETH_ALEN,
	VLAN_TAG_SIZE = 4,
	SHIFT_SIZE = 2, /* which aligns the IP header */
};

/* ---- States ---- */

enum ibv_wq_state mlx5_wq_state(const struct mlx5_qp *wq)
{
	struct ibv_qp_attr attr;

	fab_qp_query(wq->base.fabric, &attr);
	if (attr.qp_state == IBV_QPS_RESET)
		return IBV_WQS_RESET;
	return attr.qp_state < IBV_QPS_SQE ? IBV_WQS_RDY : IBV_WQS_ERR;
}

int mlx5_wq_enter(struct mlx5_qp *wq, enum ibv_wq_state state)
{
	return mlx5_qp_modify(wq, &(struct ibv_qp_attr){ .qp_state = fab_wq_qp_state(state) },
			      IBV_QP_STATE, &(struct fab_address){ 0 });
}

void mlx5_rq_strip_vlans(struct mlx5_qp *rq, bool strips)
{
	fab_lanes_catch_up(rq->base.model->adapter->lanes);
	model_lock(rq->base.model);
	rq->raw.strips_vlans = strips;
	model_unlock(rq->base.model);
}

/* ---- What a CQE says of a frame ---- */

static uint8_t tcp_kind(const struct fab_frame *frame)
{
	struct tcphdr tcp;

	if (frame->outer.l4 + sizeof(tcp) > frame->length)
		return 0;
	memcpy(&tcp, frame->bytes + frame->outer.l4, sizeof(tcp));
	if (!tcp.ack)
		return MLX5_CQE_TCP;
	return frame->outer.l4 + tcp.doff * sizeof(uint32_t) < fab_frame_packet_end(frame)
		       ? MLX5_CQE_TCP_ACK_WITH_DATA
		       : MLX5_CQE_TCP_BARE_ACK;
}

static uint8_t kinds_of_headers(const struct fab_frame *frame)
{
	const struct fab_layers *layers = &frame->outer;
	uint8_t kinds = layers->ip_version == 4 ? MLX5_CQE_IPV4 : MLX5_CQE_IPV6;

	if (!layers->ip_version)
		return 0;
	if (layers->fragment)
		return kinds | MLX5_CQE_FRAGMENT;
	if (layers->l4 && layers->protocol == IPPROTO_TCP)
		return kinds | tcp_kind(frame);
	return layers->l4 && layers->protocol == IPPROTO_UDP ? kinds | MLX5_CQE_UDP : kinds;
}

static void inspect(const struct fab_frame *frame, struct mlx5_arrival *arrival)
{
	const struct fab_frame_check check = fab_frame_check(frame);

	arrival->tag = frame->tag;
	arrival->metadata = frame->registers[FAB_RECEIVER_REGISTER];
	arrival->headers = kinds_of_headers(frame);
	arrival->sum = check.sum;
	arrival->soundness = MLX5_CQE_L2_SOUND |
			     (check.right & FAB_IP_CHECKSUM ? MLX5_CQE_L3_SOUND : 0) |
			     (check.right & FAB_L4_CHECKSUM ? MLX5_CQE_L4_SOUND : 0);
}

void mlx5_cqe_add_frame(const struct mlx5_qp *rq, struct mlx5_cqe *cqe)
{
	const struct mlx5_arrival *arrival = &rq->raw.arrival;

	cqe->frame = (struct mlx5_cqe_frame){ .hash = htobe32(arrival->hash),
					      .hash_kind = arrival->hash_kind,
					      .sum = arrival->sum,
					      .soundness = arrival->soundness,
					      .headers = arrival->headers,
					      .vlan = arrival->vlan };
	cqe->operand = htobe32(arrival->metadata);
	cqe->op_and_qp = htobe32(arrival->tag & MLX5_NUMBER_MASK);
	if (!rq->raw.strides)
		return;
	cqe->frame.receive_index = cqe->index;
	cqe->index = htobe16(arrival->first_stride);
	cqe->length |= htobe32(arrival->strides << MLX5_CQE_STRIDES_SHIFT |
			       (cqe->length ? 0 : MLX5_CQE_FILLER));
}

/* ---- Strides ---- */

bool mlx5_rq_cut_strides(struct mlx5_qp *rq, struct fab_receive *receive)
{
	struct mlx5_raw *raw = &rq->raw;
	struct ibv_sge *sge = &receive->sge[0];
	const uint32_t left = raw->strides - raw->strides_used;
	/* A flush has no frame, and takes what is left. */
	const uint32_t count = MIN(raw->arrival.strides ?: left, left);
	const uint32_t skipped = raw->strides_used * raw->stride_size;

	receive->num_sge = MIN(receive->num_sge, 1);
	if (receive->num_sge) {
		sge->addr += skipped;
		sge->length =
			MIN(sge->length - MIN(sge->length, skipped), count * raw->stride_size);
	}
	raw->arrival.first_stride = raw->strides_used;
	raw->strides_used = (raw->strides_used + count) % raw->strides;
	return !raw->strides_used;
}

/* A frame never straddles two receives. A filler uses up strides that are too few for it. */
static void take_in_strides(struct mlx5_qp *rq, const uint8_t *bytes, uint32_t length,
			    struct mlx5_arrival arrival)
{
	struct mlx5_raw *raw = &rq->raw;
	const uint32_t offset = raw->shifts_frames ? SHIFT_SIZE : 0;
	const uint32_t left = raw->strides - raw->strides_used;

	arrival.strides = howmany(offset + length, raw->stride_size);
	if (raw->strides_used && arrival.strides > left) {
		raw->arrival = (struct mlx5_arrival){ .strides = left };
		fab_qp_take_frame(rq->base.fabric, bytes, 0, 0);
	}
	raw->arrival = arrival;
	fab_qp_take_frame(rq->base.fabric, bytes, length, offset);
	raw->arrival.strides = 0;
}

/* ---- Arrival ---- */

static bool has_customer_vlan(const struct fab_frame *frame)
{
	const __be16 type = htobe16(ETHERTYPE_VLAN);

	return frame->outer.vlans && !memcmp(frame->bytes + VLAN_TAG_AT, &type, sizeof(type));
}

void mlx5_rq_take_frame(struct mlx5_qp *rq, const struct fab_frame *frame,
			struct mlx5_arrival arrival)
{
	const uint8_t *bytes = frame->bytes;
	uint32_t length = frame->length;
	uint8_t stripped[FAB_FRAME_ROOM];

	inspect(frame, &arrival);
	if (rq->raw.strips_vlans && has_customer_vlan(frame)) {
		const uint8_t *rest = bytes + VLAN_TAG_AT + VLAN_TAG_SIZE;

		memcpy(&arrival.vlan, rest - sizeof(arrival.vlan), sizeof(arrival.vlan));
		arrival.headers |= MLX5_CQE_VLAN_STRIPPED;
		length -= VLAN_TAG_SIZE;
		memcpy(stripped + VLAN_TAG_AT, rest, length - VLAN_TAG_AT);
		bytes = memcpy(stripped, bytes, VLAN_TAG_AT);
	}
	if (rq->raw.strides) {
		take_in_strides(rq, bytes, length, arrival);
		return;
	}
	rq->raw.arrival = arrival;
	fab_qp_take_frame(rq->base.fabric, bytes, length, 0);
}
