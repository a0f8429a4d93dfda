// SPDX-License-Identifier: BSD-2-Clause
/* Send queues: wrapping, refusals, and entries that the program builds. */
#include "common/barrier.h"
#include "pair.h"

CASE(the_counters_in_entries_wrap_at_16_bits)
{
	struct pair pair = PAIR(.depth = 512, .inline_size = 400);
	struct request request;

	/* Seven blocks each, so that entries straddle both the ring's end and the counter's. */
	for (uint64_t id = 1; id <= 10000; id++) {
		fill_pattern(pair.a->memory, 400, id);
		request_init(&request, pair.a, IBV_WR_RDMA_WRITE, id, 0, 400);
		request.wr.wr.rdma.remote_addr += id % 100 * 400;
		request.wr.send_flags = IBV_SEND_INLINE | (id % 100 ? 0 : IBV_SEND_SIGNALED);
		request_post(&request, pair.a);
		if (id % 100)
			continue;
		expect_sent(pair.a, id);
		for (uint64_t sent = id - 99; sent <= id; sent++)
			expect_pattern(pair.b->memory + sent % 100 * 400, 400, sent);
	}
}

/* The adapter allows 64 segments, and an entry's six bits cannot say so. */
CASE(the_most_inline_data_that_is_granted_arrives)
{
	where_rdma_core("grants an entry of 64 segments");
	for (uint32_t asked = 900; asked <= 988; asked += 44) {
		struct pair pair = PAIR(.send_ops = SEND_OPS, .depth = 2, .inline_size = asked);
		const uint32_t granted = pair.a->cap.max_inline_data;
		struct request request;

		assert_in_range(granted, asked, 988);
		for (uint64_t id = 1; id <= 5; id++) {
			fill_pattern(pair.a->memory, granted, id);
			post_receive(pair.b, id, 0, granted);
			request_init(&request, pair.a, IBV_WR_SEND, id, 0, granted);
			request.wr.send_flags |= IBV_SEND_INLINE;
			expect_ok(pair_try_post(&pair, &request.wr));
			expect_sent(pair.a, id);
			expect_received(pair.b, id);
			expect_pattern(pair.b->memory, granted, id);
		}
	}
}

static void expect_usable(const struct pair *pair)
{
	const size_t header = pair->a->ah ? GRH_SIZE : 0;
	struct request request;

	post_receive(pair->b, 8, 0, 200);
	request_init(&request, pair->a, IBV_WR_SEND, 9, 0, 100);
	expect_ok(pair_try_post(pair, &request.wr));
	expect_sent(pair->a, 9);
	assert_int_equal(expect_received(pair->b, 8).byte_len, header + 100);
}

CASE(a_refused_send_names_its_limit_on_both_interfaces)
{
	for (int use_builder = 0; use_builder <= 1; use_builder++) {
		struct pair pair = PAIR(.send_ops = use_builder ? SEND_OPS | FETCH_OPS : 0);
		struct ibv_sge two[] = { endpoint_sge(pair.a, 0, 1), endpoint_sge(pair.a, 1, 1) };
		struct request request;

		request_init(&request, pair.a, IBV_WR_SEND, 1, 0, pair.a->cap.max_inline_data + 1);
		request.wr.send_flags |= IBV_SEND_INLINE;
		expect_refusal(pair_try_post(&pair, &request.wr), ENOMEM, "post-inline-too-long");
		request_init(&request, pair.a, IBV_WR_SEND, 1, 0, 8);
		request.wr.sg_list = two;
		request.wr.num_sge = 2;
		expect_refusal(pair_try_post(&pair, &request.wr), ENOMEM, "post-too-many-sges");
		if (running_on_anyverbs()) {
			request_init(&request, pair.a, IBV_WR_SEND, 1, 0, 0x80000001);
			expect_refusal(pair_try_post(&pair, &request.wr), EINVAL,
				       "message-too-long");
			request_init(&request, pair.a, IBV_WR_RDMA_READ, 1, 0, 8);
			request.wr.send_flags |= IBV_SEND_INLINE;
			expect_refusal(pair_try_post(&pair, &request.wr), EINVAL,
				       "post-inline-opcode");
		}
		expect_usable(&pair);
	}
}

CASE(a_batch_with_a_step_missing_or_out_of_place_posts_nothing)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_UD, IBV_QPT_XRC_SEND, IBV_QPT_DRIVER };

	where_rdma_core("does not check the order of the calls");
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct pair pair = PAIR(.type = types[i], .send_ops = SEND_OPS);
		struct ibv_qp_ex *qp = pair.builder;
		struct request request;

		request_init(&request, pair.a, IBV_WR_SEND, 1, 0, 8);
		ibv_wr_start(qp);
		build_request(qp, &request.wr);
		expect_refusal(ibv_wr_complete(qp), EINVAL, "post-no-address");

		ibv_wr_start(qp);
		ibv_wr_set_sge(qp, 0, 0, 8);
		assert_string_equal(diagnostics_rule(), "post-setter");
		expect_error(ibv_wr_complete(qp), EINVAL);

		ibv_wr_start(qp);
		ibv_wr_send_tso(qp, NULL, 0, 0);
		expect_error(ibv_wr_complete(qp), EOPNOTSUPP);
		ibv_wr_start(qp);
		mlx5dv_wr_memcpy(mlx5dv_qp_ex_from_ibv_qp_ex(qp), 0, 0, 0, 0, 0);
		expect_error(ibv_wr_complete(qp), EOPNOTSUPP);
		expect_usable(&pair);
	}
}

CASE(post_send_takes_an_opcode_that_was_not_asked_for_only_if_it_fits)
{
	struct pair pair = PAIR(.send_ops = SEND_OPS),
		    dc = PAIR(.type = IBV_QPT_DRIVER, .send_ops = SEND_OPS);
	struct request request;

	post(pair.a, IBV_WR_RDMA_WRITE, 1, 0, 8);
	expect_sent(pair.a, 1);
	where_rdma_core("writes past the request's share of the ring");
	request_init(&request, pair.a, IBV_WR_LOCAL_INV, 2, 0, 0);
	expect_refusal(request_try_post(&request, pair.a), EINVAL, "post-send-ops-flags");
	request.wr.opcode = IBV_WR_TSO;
	expect_refusal(request_try_post(&request, pair.a), EINVAL, "post-opcode");
	request.wr.opcode = 1000;
	expect_refusal(request_try_post(&request, pair.a), EINVAL, "post-opcode");
	request.wr.opcode = IBV_WR_SEND;
	expect_refusal(request_try_post(&request, dc.a), EINVAL, "post-no-address");
	expect_usable(&pair);
}

CASE(the_builder_takes_an_operation_that_was_not_asked_for_only_if_it_fits)
{
	struct pair pair = PAIR(.send_ops = SEND_OPS, .sges = 3);
	struct ibv_sge sges[3] = { endpoint_sge(pair.a, 0, 8), endpoint_sge(pair.a, 8, 8),
				   endpoint_sge(pair.a, 16, 8) };
	struct request request;

	fill_pattern(pair.a->memory, 32, 1);
	request_init(&request, pair.a, IBV_WR_RDMA_WRITE, 1, 0, 0);
	request.wr.sg_list = sges;
	request.wr.num_sge = 2;
	for (int i = 0; i < 3 * DEFAULT_DEPTH; i++) {
		expect_ok(pair_try_post(&pair, &request.wr));
		expect_sent(pair.a, 1);
	}
	expect_pattern(pair.b->memory, 16, 1);

	where_rdma_core("writes past the request's share of the ring");
	request.wr.num_sge = 3;
	expect_refusal(pair_try_post(&pair, &request.wr), EINVAL, "post-send-ops-flags");
	request_init(&request, pair.a, IBV_WR_RDMA_WRITE, 2, 0, 29);
	request.wr.send_flags |= IBV_SEND_INLINE;
	expect_refusal(pair_try_post(&pair, &request.wr), EINVAL, "post-send-ops-flags");
	request.wr.sg_list->length = 28;
	expect_ok(pair_try_post(&pair, &request.wr));
	expect_sent(pair.a, 2);
	request_init(&request, pair.a, IBV_WR_LOCAL_INV, 3, 0, 0);
	expect_refusal(pair_try_post(&pair, &request.wr), EINVAL, "post-send-ops-flags");
	expect_usable(&pair);
}

CASE(sends_are_refused_until_the_qp_has_been_in_rts)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_ERR,
						    IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR,
						    IBV_QPS_RTS,   IBV_QPS_RESET };
	struct endpoint *e = endpoint_open(&(struct endpoint_options){ .send_ops = SEND_OPS });
	struct pair pair = { e, e, ibv_qp_to_qp_ex(e->qp) };
	struct request request;

	endpoint_aim(e, &e->local);
	request_init(&request, e, IBV_WR_SEND, 1, 0, 8);
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		endpoint_enter(e, states[i]);
		if (states[i] == IBV_QPS_RTS)
			continue;
		expect_refusal(request_try_post(&request, e), ENOMEM, "post-qp-state");
		expect_refusal(pair_try_post(&pair, &request.wr), EINVAL, "post-qp-state");
	}
}

CASE(another_transports_opcode_is_posted_and_fails_on_the_adapter)
{
	static const struct {
		enum ibv_qp_type type;
		enum ibv_wr_opcode opcode;
	} rows[] = { { IBV_QPT_UD, IBV_WR_RDMA_WRITE },
		     { IBV_QPT_UD, IBV_WR_ATOMIC_FETCH_AND_ADD },
		     { IBV_QPT_UD, IBV_WR_LOCAL_INV },
		     { IBV_QPT_UC, IBV_WR_RDMA_READ } };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct pair pair = PAIR(.type = rows[i].type);
		struct request request;

		request_init(&request, pair.a, IBV_WR_SEND, 1, 0, 8);
		request.wr.opcode = rows[i].opcode;
		request_post(&request, pair.a);
		expect_completion(pair.a->send_cq, 1, IBV_WC_LOC_QP_OP_ERR);
	}
}

CASE(a_dropped_batch_leaves_the_fence_after_a_bind_in_place)
{
	struct pair pair = PAIR(.send_ops = SEND_OPS | KEY_OPS, .extra_access = IBV_ACCESS_MW_BIND);
	struct ibv_mw_bind bind = { 1, IBV_SEND_SIGNALED };
	const struct mlx5_wqe_ctrl_seg *ring = qp_layout(pair.a->qp).sq.buf;
	const size_t after_unbind = (size_t)2 * MLX5_SEND_WQE_BB / sizeof(*ring);

	expect_ok(ibv_bind_mw(pair.a->qp, own(ibv_alloc_mw(pair.a->pd, IBV_MW_TYPE_1)), &bind));
	expect_sent(pair.a, 1);
	where_rdma_core("loses the fence");
	ibv_wr_start(pair.builder);
	ibv_wr_send(pair.builder);
	ibv_wr_abort(pair.builder);
	expect_usable(&pair);
	assert_int_equal(ring[after_unbind].fm_ce_se,
			 MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE | MLX5_WQE_CTRL_CQ_UPDATE);
}

struct write_entry {
	struct mlx5_wqe_ctrl_seg control;
	struct mlx5_wqe_raddr_seg remote;
	struct mlx5_wqe_data_seg local;
};

static void fill_write(struct write_entry *entry, const struct endpoint *e, uint16_t block)
{
	*entry = (struct write_entry){ .remote = { htobe64(e->remote.memory + 1000),
						   htobe32(e->remote.rkey) } };
	mlx5dv_set_ctrl_seg(&entry->control, block, MLX5_OPCODE_RDMA_WRITE, 0, e->qp->qp_num,
			    MLX5_WQE_CTRL_CQ_UPDATE, sizeof(*entry) / 16, 0, 0);
	mlx5dv_set_data_seg(&entry->local, 100, e->mr->lkey, (uintptr_t)e->memory);
}

CASE(a_raw_entry_takes_its_place_among_the_others)
{
	struct endpoint *e = endpoint_open(NULL);
	struct ibv_qp_init_attr_ex init = { .send_cq = e->send_cq,
					    .recv_cq = e->recv_cq,
					    .cap = { 4, 1, 1, 1 },
					    .qp_type = IBV_QPT_RC,
					    .comp_mask = IBV_QP_INIT_ATTR_PD |
							 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
					    .pd = e->pd,
					    .send_ops_flags = WRITE_OPS };
	struct mlx5dv_qp_init_attr dv = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
					  .send_ops_flags = MLX5DV_QP_EX_WITH_RAW_WQE };
	struct write_entry entry;
	struct ibv_qp_ex *qp;

	e->qp = own(mlx5dv_create_qp(e->context, &init, &dv));
	e->local.qp_num = e->qp->qp_num;
	endpoint_aim(e, &e->local);
	endpoint_start(e);
	qp = ibv_qp_to_qp_ex(e->qp);
	fill_write(&entry, e, 0x1234);
	for (int id = 1; id < 10; id++) {
		fill_pattern(e->memory, 100, id);
		ibv_wr_start(qp);
		qp->wr_id = id;
		mlx5dv_wr_raw_wqe(mlx5dv_qp_ex_from_ibv_qp_ex(qp), &entry);
		expect_ok(ibv_wr_complete(qp));
		assert_int_equal(expect_sent(e, id).opcode, MLX5DV_WC_RAW_WQE);
		expect_pattern(e->memory + 1000, 100, id);
	}
}

CASE(a_program_can_drive_the_rings_itself)
{
	struct pair pair = PAIR(0);
	struct mlx5dv_qp qp = qp_layout(pair.a->qp);
	struct mlx5_cqe64 *cqe = cq_layout(pair.a->send_cq).buf;
	uint64_t doorbell;

	fill_pattern(pair.a->memory, 100, 1);
	fill_write(qp.sq.buf, pair.a, 0);
	barrier_before_doorbell();
	record_write_be32(&qp.dbrec[MLX5_SND_DBR], 1);
	barrier_before_wc_writes();
	memcpy(&doorbell, qp.sq.buf, sizeof(doorbell));
	mmio_write_64(qp.bf.reg, doorbell);
	wait_until(__atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE) >> 4 != MLX5_CQE_INVALID);
	assert_int_equal(mlx5dv_get_cqe_opcode(cqe), MLX5_CQE_REQ);
	assert_int_equal(mlx5dv_get_cqe_owner(cqe), 0);
	assert_int_equal(be32toh(cqe->sop_drop_qpn),
			 MLX5_OPCODE_RDMA_WRITE << 24 | pair.a->qp->qp_num);
	expect_pattern(pair.b->memory + 1000, 100, 1);

	/* The CQ is the program's now, so the library leaves its position alone. */
	cleanup_now(pair.a->qp);
	assert_int_equal(cq_layout(pair.a->send_cq).dbrec[0], 0);
}

/* The second doorbell has the value that the record held when the QP was reset. */
CASE(the_model_explains_an_early_doorbell_again_after_a_reset)
{
	struct endpoint *e = endpoint_open(NULL);

	if (!running_on_softdev())
		skip_because("an adapter cannot explain anything to a program");
	set_variable("ANYVERBS_LOG", "all");
	for (int round = 0; round < 2; round++) {
		endpoint_enter(e, IBV_QPS_INIT);
		stderr_capture_start();
		__atomic_store_n(&qp_layout(e->qp).dbrec[MLX5_SND_DBR], htobe32(1),
				 __ATOMIC_RELEASE);
		wait_until(strstr(stderr_captured(), "mlx5-sq-not-ready"));
		stderr_capture_stop();
		endpoint_enter(e, IBV_QPS_RESET);
	}
	set_variable("ANYVERBS_LOG", "off");
}
