// SPDX-License-Identifier: BSD-2-Clause
/* Posting: signaling, room in the queues, lists of requests, and what is refused at once. */
#include "suite.h"

static int try_unsignaled(struct endpoint *a, enum ibv_wr_opcode opcode, uint64_t id)
{
	struct request request;

	request_init(&request, a, opcode, id, 0, 8);
	request.wr.send_flags = 0;
	return request_try_post(&request, a);
}

CASE(signaled_completion_frees_the_unsignaled_slots_before_it, basic_opcodes, PROCESSES)
{
	enum ibv_wr_opcode opcode = scene_opcode(s);

	scene_begin(s, NULL);
	for (int lap = 0; lap < 4; lap++) {
		for (int i = 0; s->b && opcode == IBV_WR_SEND && i < DEFAULT_DEPTH; i++)
			post_receive(s->b, i, 0, 8);
		meet(s);
		if (s->a) {
			for (int i = 1; i < DEFAULT_DEPTH; i++)
				expect_ok(try_unsignaled(s->a, opcode, 99));
			post(s->a, opcode, lap, 0, 8);
			expect_sent(s->a, lap);
		}
		for (int i = 0; s->b && opcode == IBV_WR_SEND && i < DEFAULT_DEPTH; i++)
			expect_received(s->b, i);
	}
}

CASE(sq_sig_all_signals_everything)
{
	scene_begin(s, OPTIONS(.signal_all = true));
	expect_ok(try_unsignaled(s->a, IBV_WR_RDMA_WRITE, 1));
	expect_sent(s->a, 1);
}

CASE(send_queue_holds_what_it_reported)
{
	uint32_t depth;

	scene_begin(s, NULL);
	depth = s->a->cap.max_send_wr;
	for (uint32_t i = 0; i < depth; i++)
		post(s->a, IBV_WR_SEND, i, 0, 8); /* b has no receive, so none leaves */
	expect_error(try_unsignaled(s->a, IBV_WR_SEND, 99), ENOMEM);
	for (uint32_t i = 0; i < depth; i++) {
		post_receive(s->b, i, 0, 8);
		expect_received(s->b, i);
		expect_sent(s->a, i);
	}
	expect_working(s);
}

CASE(unsignaled_requests_alone_fill_the_queue)
{
	scene_begin(s, NULL);
	for (uint32_t i = 0; i < s->a->cap.max_send_wr; i++)
		expect_ok(try_unsignaled(s->a, IBV_WR_RDMA_WRITE, i));
	expect_no_completion(s->a->send_cq);
	sleep_ms(10 * QUIET_MS);
	expect_error(try_unsignaled(s->a, IBV_WR_RDMA_WRITE, 99), ENOMEM);
}

CASE(slot_stays_taken_until_its_completion_is_polled)
{
	uint32_t depth;

	scene_begin(s, NULL);
	depth = s->a->cap.max_send_wr;
	memset(s->a->memory, 1, depth);
	for (uint32_t i = 0; i < depth; i++)
		post(s->a, IBV_WR_RDMA_WRITE, i, i, 1);
	wait_until(load_byte(s->b->memory + depth - 1));
	sleep_ms(10 * QUIET_MS);
	expect_error(try_unsignaled(s->a, IBV_WR_RDMA_WRITE, 99), ENOMEM);
	expect_sent(s->a, 0);
	expect_ok(try_unsignaled(s->a, IBV_WR_RDMA_WRITE, 99));
}

CASE(receive_queue_holds_what_it_reported, qp_types)
{
	struct endpoint *e = open_endpoint(OPTIONS(.type = s->variant));
	struct ibv_sge sge = endpoint_sge(e, 0, KIB);

	endpoint_enter(e, IBV_QPS_INIT);
	for (uint32_t i = 0; i < e->cap.max_recv_wr; i++)
		post_receive(e, i, 0, KIB);
	expect_error(try_post_receive(e, 99, &sge, 1), ENOMEM);
}

CASE(send_list_stops_at_its_first_bad_request)
{
	struct request requests[4];
	struct ibv_send_wr *bad = NULL;

	scene_begin(s, NULL);
	for (int i = 0; i < 4; i++) {
		request_init(&requests[i], s->a, IBV_WR_RDMA_WRITE, i, 0, 8);
		requests[i].wr.next = i < 3 ? &requests[i + 1].wr : NULL;
	}
	requests[2].wr.num_sge = s->a->cap.max_send_sge + 100;
	requests[2].wr.sg_list = test_memory(requests[2].wr.num_sge * sizeof(struct ibv_sge));
	expect_failure(ibv_post_send(s->a->qp, &requests[0].wr, &bad));
	assert_ptr_equal(bad, &requests[2].wr);
	expect_sent(s->a, 0);
	expect_sent(s->a, 1);
	expect_working(s);
}

CASE(receive_list_stops_at_its_first_bad_request)
{
	struct ibv_recv_wr list[3] = { { 0, &list[1] }, { 1, &list[2] }, { 2 } }, *bad = NULL;

	scene_begin(s, NULL);
	list[1].num_sge = s->b->cap.max_recv_sge + 100;
	list[1].sg_list = test_memory(list[1].num_sge * sizeof(struct ibv_sge));
	expect_error(ibv_post_recv(s->b->qp, list, &bad), EINVAL);
	assert_ptr_equal(bad, &list[1]);
	post(s->a, IBV_WR_SEND, 1, 0, 0);
	expect_sent(s->a, 1);
	expect_received(s->b, 0);
	expect_working(s);
}

CASE(too_much_inline_data_is_refused)
{
	struct request request;

	scene_begin(s, OPTIONS(.type = adapter.any_qp_type, .inline_size = 32));
	request_init(&request, s->a, IBV_WR_SEND, 1, 0, s->a->cap.max_inline_data + 1);
	request.wr.send_flags |= IBV_SEND_INLINE;
	expect_failure(request_try_post(&request, s->a));
	expect_working(s);
}

CASE(read_cannot_be_inline)
{
	struct request request;

	scene_begin(s, OPTIONS(.inline_size = 32));
	request_init(&request, s->a, IBV_WR_RDMA_READ, 1, 0, 8);
	request.wr.send_flags |= IBV_SEND_INLINE;
	assert_int_equal(request_try_post(&request, s->a), EINVAL);
	expect_working(s);
}

CASE(opcode_of_another_transport_fails, unreliable_types)
{
	struct request request;

	scene_begin(s, OPTIONS(.type = s->variant));
	request_init(&request, s->a, IBV_WR_RDMA_READ, 1, 0, 8);
	if (!request_try_post(&request, s->a))
		expect_completion(s->a->send_cq, 1, IBV_WC_LOC_QP_OP_ERR);
}

CASE(message_over_the_port_limit_fails)
{
	struct ibv_sge parts[30];
	int count = MIN(adapter.attr.max_sge, (int)ARRAY_SIZE(parts));
	size_t part = adapter.port.max_msg_sz / count + 1;
	struct request request;

	only_if(part <= 128 * MIB, "it would pin too much memory");
	s->a = open_endpoint(OPTIONS(.sges = count, .size = part));
	s->b = open_endpoint(NULL);
	scene_connect(s);
	for (int i = 0; i < count; i++)
		parts[i] = endpoint_sge(s->a, 0, part);
	request_init(&request, s->a, IBV_WR_RDMA_WRITE, 1, 0, 0);
	request.wr.sg_list = parts;
	request.wr.num_sge = count;
	if (!request_try_post(&request, s->a))
		expect_completion(s->a->send_cq, 1, IBV_WC_LOC_LEN_ERR);
}
