// SPDX-License-Identifier: BSD-2-Clause
/* What the adapter does with frames that arrive: RSS, strides, VLAN tags and loopback. */
#include "tests/support/frames.h"

#include "work_queues.h"

enum {
	STATION = 3,
	SLOT = 2048,
	UDP_HEADERS = FRAME_IP_AT + 20 + 8,
	IPV4 = IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4,
	IPV6 = IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6,
	TCP = IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP,
	UDP = IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP,
};

/* The key of Microsoft's "Verifying the RSS Hash Calculation", whose hashes are below. */
static uint8_t published_key[HASH_KEY_SIZE] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

static struct endpoint *open_raw(uint32_t create_flags)
{
	struct endpoint *e;

	if (port_attributes(device_open()).link_layer != IBV_LINK_LAYER_ETHERNET)
		skip_because("raw packets need Ethernet");
	e = endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_RAW_PACKET,
						      .create_flags = create_flags });
	endpoint_start(e);
	return e;
}

static struct ibv_wq *ready_wq(struct endpoint *e, struct ibv_wq_init_attr *attr,
			       struct mlx5dv_wq_init_attr *strides)
{
	struct ibv_wq *wq = own(try_wq(e, attr, strides));

	expect_ok(wq_try_enter(wq, IBV_WQS_RDY));
	return wq;
}

static struct ibv_flow *steer_to(struct endpoint *e, struct ibv_wq **wqs, uint32_t log_count,
				 uint64_t fields)
{
	struct ibv_qp_init_attr_ex attr = rss_attr(e->pd, own(try_table(wqs, log_count)), fields);

	attr.rx_hash_conf.rx_hash_key = published_key;
	return flow_to_station(own(ibv_create_qp_ex(e->context, &attr)), STATION, 0);
}

/* The entry at this place on the ring's first lap. */
static const uint8_t *await_entry(struct ibv_cq *cq, size_t index)
{
	const struct mlx5_cqe64 *cqe = (struct mlx5_cqe64 *)cq_layout(cq).buf + index;

	/* Pairs with the adapter's last store to the CQE. */
	wait_until(__atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE) >> 4 != MLX5_CQE_INVALID);
	return (const uint8_t *)cqe;
}

static uint32_t number_at(const uint8_t *entry, size_t offset, size_t size)
{
	uint32_t value = 0;

	while (size--)
		value = value << 8 | entry[offset++];
	return value;
}

CASE(the_hash_is_toeplitz_and_chooses_the_work_queue)
{
	static const struct frame v4 = { STATION,     0,    "66.9.149.187", "161.142.100.80",
					 IPPROTO_TCP, 2794, 1766,	    20 };
	static const struct frame udp = { STATION,     7,     "199.92.111.2", "65.69.140.83",
					  IPPROTO_UDP, 14230, 4739,	      20 };
	static const struct frame v6 = {
		STATION, 0, "3ffe:2501:200:1fff::7", "3ffe:2501:200:3::1", IPPROTO_TCP, 2794, 1766
	};
	static const struct {
		const struct frame *frame;
		uint64_t fields;
		uint32_t hash;
		uint8_t hash_kind, header_kinds;
	} vectors[] = {
		{ &v4, IPV4, 0x323e8fc2, 0x04, 0x18 },
		{ &v4, IPV4 | TCP, 0x51ccc178, 0x44, 0x18 },
		{ &udp, IPV4 | UDP, 0xc626b0ea, 0x84, 0x28 },
		{ &udp, IPV4 | TCP, 0xd718262a, 0x04, 0x28 }, /* it has no such ports */
		{ &v6, IPV6, 0x2cc18cd5, 0x08, 0x14 },
		{ &v6, IPV6 | TCP, 0x40207d3d, 0x48, 0x14 },
		{ &v6, IPV4 | TCP, 0, 0, 0x14 },
	};
	struct endpoint *sender = open_raw(0), *e = open_raw(0);
	struct ibv_wq *wqs[8];

	for (size_t i = 0; i < ARRAY_SIZE(wqs); i++) {
		struct ibv_sge sge = endpoint_sge(e, i * SLOT, SLOT);

		wqs[i] = ready_wq(e, WQ(.max_wr = 8, .max_sge = 1), NULL);
		for (int receive = 0; receive < 8; receive++)
			expect_ok(wq_try_post(wqs[i], i, &sge, 1));
	}
	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++) {
		struct ibv_flow *flow = steer_to(e, wqs, 3, vectors[i].fields);
		const size_t chosen = vectors[i].hash % ARRAY_SIZE(wqs);
		const uint8_t *entry;

		frame_send(sender, vectors[i].frame, 0);
		entry = await_entry(e->recv_cq, i);
		assert_int_equal(number_at(entry, 12, 4), vectors[i].hash);
		assert_int_equal(entry[16], vectors[i].hash_kind);
		assert_int_equal(entry[28], MLX5_CQE_L2_OK | MLX5_CQE_L3_OK | MLX5_CQE_L4_OK);
		assert_int_equal(entry[29], vectors[i].header_kinds);
		expect_frame(e->memory + chosen * SLOT, expect_received(e, chosen).byte_len,
			     vectors[i].frame);
		cleanup_now(flow);
	}
}

CASE(frames_take_whole_strides_and_never_straddle_receives)
{
	enum {
		STRIDE = 64,
		STRIDES_EACH = 16,
		RECEIVE = STRIDE * STRIDES_EACH,
		SHIFT = 2,
	};
	/* A length of 0 is the filler that comes before the next frame. */
	static const struct {
		uint32_t length, receive, first_stride, strides;
	} steps[] = {
		{ 62, 0, 0, 1 },  { 63, 0, 1, 2 },   { 600, 0, 3, 10 },	 { 0, 0, 13, 3 },
		{ 200, 1, 0, 4 }, { 766, 1, 4, 12 }, { 1022, 2, 0, 16 },
	};
	struct endpoint *sender = open_raw(0), *e = open_raw(0);
	struct ibv_wq *wq = ready_wq(e, WQ(.max_wr = 4, .max_sge = 1), STRIDES(6, 4, true));
	const struct mlx5dv_rwq ring = wq_layout(wq);

	for (size_t i = 0; i < 4; i++)
		mlx5dv_set_data_seg(&((struct mlx5_mprq_wqe *)ring.buf)[i].dseg, RECEIVE,
				    e->mr->lkey, (uintptr_t)e->memory + i * RECEIVE);
	/* Pairs with the adapter's read of the record. */
	__atomic_store_n(ring.dbrec, htobe32(4), __ATOMIC_RELEASE);
	steer_to(e, &wq, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (steps[i].length)
			frame_send(sender,
				   FRAME(STATION, .payload_size = steps[i].length - UDP_HEADERS,
					 .seed = i),
				   0);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		const uint8_t *entry = await_entry(e->recv_cq, i);
		const size_t place = steps[i].receive * RECEIVE + steps[i].first_stride * STRIDE;

		assert_int_equal(entry[63] >> 4, MLX5_CQE_RESP_SEND);
		assert_int_equal(number_at(entry, 2, 2), steps[i].receive);
		assert_int_equal(number_at(entry, 60, 2), steps[i].first_stride);
		assert_int_equal(number_at(entry, 44, 2),
				 steps[i].strides | (steps[i].length ? 0 : 0x8000));
		assert_int_equal(number_at(entry, 46, 2), steps[i].length);
		if (steps[i].length)
			expect_frame(e->memory + place + SHIFT, steps[i].length,
				     FRAME(STATION, .payload_size = steps[i].length - UDP_HEADERS,
					   .seed = i));
		else
			expect_zeros(e->memory + place, (size_t)steps[i].strides * STRIDE);
	}
	frame_send(sender, FRAME(STATION, .payload_size = RECEIVE - 1 - UDP_HEADERS), 0);
	assert_int_equal(await_entry(e->recv_cq, ARRAY_SIZE(steps))[63] >> 4, MLX5_CQE_RESP_ERR);
}

/* Gives the control word that the entry reports, or 0 if the frame has kept its tag. */
static uint16_t stripped_tag(struct endpoint *sender, struct endpoint *e, size_t index)
{
	const uint8_t *entry;

	frame_send(sender, FRAME(STATION, .vlan = 0x6005, .payload_size = 50), 0);
	entry = await_entry(e->recv_cq, index);
	expect_frame(e->memory, expect_received(e, index).byte_len,
		     FRAME(STATION, .vlan = entry[29] & 1 ? 0 : 0x6005, .payload_size = 50));
	return entry[29] & 1 ? number_at(entry, 30, 2) : 0;
}

CASE(a_qp_strips_vlan_tags)
{
	struct endpoint *sender = open_raw(0), *e = open_raw(IBV_QP_CREATE_CVLAN_STRIPPING);

	flow_to_station(e->qp, STATION, 0);
	post_receive(e, 0, 0, SLOT);
	assert_int_equal(stripped_tag(sender, e, 0), 0x6005);
}

CASE(a_work_queue_strips_vlan_tags_until_it_is_told_not_to)
{
	struct endpoint *sender = open_raw(0), *e = open_raw(0);
	struct ibv_wq *wq =
		ready_wq(e,
			 WQ(.max_wr = 4, .max_sge = 1, .comp_mask = IBV_WQ_INIT_ATTR_FLAGS,
			    .create_flags = IBV_WQ_FLAGS_CVLAN_STRIPPING),
			 NULL);
	struct ibv_wq_attr keep = { IBV_WQ_ATTR_FLAGS, .flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING };
	struct ibv_sge sge = endpoint_sge(e, 0, SLOT);

	steer_to(e, &wq, 0, 0);
	expect_ok(wq_try_post(wq, 0, &sge, 1));
	expect_ok(wq_try_post(wq, 1, &sge, 1));
	assert_int_equal(stripped_tag(sender, e, 0), 0x6005);
	expect_ok(ibv_modify_wq(wq, &keep));
	assert_int_equal(stripped_tag(sender, e, 1), 0);
}

CASE(a_qp_may_ask_for_its_own_contexts_frames)
{
	struct mlx5dv_qp_init_attr dv = { MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
					  MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_UC };
	struct endpoint *e = open_raw(0);
	struct ibv_qp_init_attr_ex attr = { .send_cq = e->send_cq,
					    .recv_cq = e->recv_cq,
					    .cap = { 4, 4, 1, 1 },
					    .qp_type = IBV_QPT_RAW_PACKET,
					    .comp_mask = IBV_QP_INIT_ATTR_PD,
					    .pd = e->pd };

	e->qp = own(mlx5dv_create_qp(e->context, &attr, &dv));
	endpoint_start(e);
	flow_to_station(e->qp, STATION, 0);
	post_receive(e, 1, 0, SLOT);
	frame_send(e, FRAME(STATION, .payload_size = 30), 0);
	expect_frame(e->memory, expect_received(e, 1).byte_len, FRAME(STATION, .payload_size = 30));
}

CASE(a_tso_send_becomes_frames_of_one_segment_each)
{
	enum {
		HEADERS = FRAME_IP_AT + 20 + 20,
		LENGTH_AT = FRAME_IP_AT + 2,
		SEQUENCE_AT = FRAME_IP_AT + 20 + 4,
		MSS = 500,
		DATA = 2 * MSS + 1,
	};
	struct endpoint *sender = open_raw(0), *e = open_raw(0);
	struct ibv_qp_init_attr_ex attr = { .send_cq = sender->send_cq,
					    .recv_cq = sender->recv_cq,
					    .cap = { 4, 4, 2, 1 },
					    .qp_type = IBV_QPT_RAW_PACKET,
					    .comp_mask = IBV_QP_INIT_ATTR_PD |
							 IBV_QP_INIT_ATTR_MAX_TSO_HEADER,
					    .pd = sender->pd,
					    .max_tso_header = HEADERS };
	struct ibv_sge sges[] = { endpoint_sge(sender, HEADERS, 700),
				  endpoint_sge(sender, HEADERS + 700, DATA - 700) };
	struct ibv_send_wr *bad, wr = { .wr_id = 9,
					.sg_list = sges,
					.num_sge = ARRAY_SIZE(sges),
					.opcode = IBV_WR_TSO,
					.send_flags = IBV_SEND_SIGNALED | IBV_SEND_IP_CSUM,
					.tso = { sender->memory, HEADERS, MSS } };
	const uint8_t *whole = sender->memory;

	sender->qp = own(ibv_create_qp_ex(sender->context, &attr));
	endpoint_start(sender);
	flow_to_station(e->qp, STATION, 0);
	for (size_t i = 0; i < 3; i++)
		post_receive(e, i, i * SLOT, SLOT);
	frame_write(sender->memory, FRAME(STATION, .protocol = IPPROTO_TCP, .payload_size = DATA));
	expect_ok(ibv_post_send(sender->qp, &wr, &bad));
	assert_int_equal(expect_sent(sender, 9).opcode, IBV_WC_TSO);
	for (size_t i = 0; i < 3; i++) {
		const uint32_t length = MIN(MSS, DATA - i * MSS);
		const uint8_t *frame = e->memory + i * SLOT;

		assert_int_equal(await_entry(e->recv_cq, i)[28],
				 MLX5_CQE_L2_OK | MLX5_CQE_L3_OK | MLX5_CQE_L4_OK);
		assert_true(expect_received(e, i).byte_len >= HEADERS + length);
		assert_int_equal(number_at(frame, LENGTH_AT, 2), HEADERS - FRAME_IP_AT + length);
		assert_int_equal(number_at(frame, SEQUENCE_AT, 4),
				 number_at(whole, SEQUENCE_AT, 4) + i * MSS);
		assert_memory_equal(frame + HEADERS, whole + HEADERS + i * MSS, length);
	}
}
