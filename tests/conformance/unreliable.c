// SPDX-License-Identifier: BSD-2-Clause
/* UC moves data as RC does, but the sender never learns what became of it. */
#include "suite.h"

static const struct variant uc_opcodes[] = {
	{ "send", IBV_WR_SEND },
	{ "send-immediate", IBV_WR_SEND_WITH_IMM },
	{ "write", IBV_WR_RDMA_WRITE },
	{ "write-immediate", IBV_WR_RDMA_WRITE_WITH_IMM },
	{ 0 },
};

CASE(data_arrives, uc_opcodes, PROCESSES | BUFFERS)
{
	scene_begin(s, OPTIONS(.type = IBV_QPT_UC));
	transfer(s, s->variant, 64, 1);
	transfer(s, s->variant, 65, 4097);
	transfer(s, s->variant, 64, 60000);
}

/* b has had time to drop it. */
static void post_and_lose(struct scene *s, struct request *request)
{
	if (s->a) {
		fill_pattern(s->a->memory, 64, 1);
		request_post(request, s->a);
		expect_sent(s->a, request->wr.wr_id);
	}
	meet(s);
	if (s->b) {
		sleep_ms(10 * QUIET_MS); /* nothing tells when a message has been dropped */
		expect_no_completion(s->b->recv_cq);
		expect_zeros(s->b->memory, 64);
	}
	meet(s);
}

CASE(message_without_a_receive_is_dropped, unreliable_types, PROCESSES)
{
	struct request request;

	scene_begin(s, OPTIONS(.type = s->variant));
	if (s->a)
		request_init(&request, s->a, IBV_WR_SEND, 1, 0, 64);
	post_and_lose(s, &request);
	expect_working(s);
}

CASE(write_with_a_bad_key_is_dropped, .places = PROCESSES)
{
	struct request request;

	scene_begin(s, OPTIONS(.type = IBV_QPT_UC));
	if (s->a) {
		request_init(&request, s->a, IBV_WR_RDMA_WRITE, 1, 0, 64);
		request.wr.wr.rdma.rkey ^= 0x55;
	}
	post_and_lose(s, &request);
	expect_working(s);
}

CASE(send_to_nobody_succeeds, unreliable_types)
{
	scene_begin(s, OPTIONS(.type = s->variant));
	cleanup_now(s->b->qp);
	post(s->a, IBV_WR_SEND, 1, 0, 8);
	expect_sent(s->a, 1);
}

CASE(receiver_adopts_the_senders_psn)
{
	scene_open(s, OPTIONS(.type = IBV_QPT_UC));
	s->a->attr.sq_psn = 1000;
	scene_connect(s);
	expect_working(s);
}

CASE(local_error_stops_only_the_send_queue, unreliable_types)
{
	struct request request;

	scene_begin(s, OPTIONS(.type = s->variant));
	post_receive(s->a, 3, 0, KIB);
	request_init(&request, s->a, IBV_WR_SEND, 1, 0, 8);
	request.sge.lkey ^= 0x55;
	request_post(&request, s->a);
	expect_completion(s->a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	check(qp_state(s->a->qp) == IBV_QPS_SQE, "the QP is not in SQE");
	post(s->a, IBV_WR_SEND, 2, 0, 8);
	expect_completion(s->a->send_cq, 2, IBV_WC_WR_FLUSH_ERR);

	post(s->b, IBV_WR_SEND, 4, 0, 8);
	expect_received(s->a, 3);
	move_qp(s->a->qp, IBV_QPS_RTS);
	expect_working(s);
}
