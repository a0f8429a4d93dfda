// SPDX-License-Identifier: BSD-2-Clause
/* A reliable sender retries for a receiver that is not ready or does not answer, then gives up. */
#include "suite.h"

enum {
	TIMEOUT_1_MS = 8,
	TIMEOUT_67_MS = 14,
	RNR_TIMER_10_US = 1,
	RNR_TIMER_41_MS = 24,
};

static const struct variant retry_counts[] = { { "0", 0 }, { "3", 3 }, { 0 } };

static void be_impatient(struct endpoint *a)
{
	a->attr.timeout = TIMEOUT_1_MS;
	a->attr.retry_cnt = 2;
}

/* The first request fails with this status, the one behind it is flushed. */
static void expect_giving_up(struct endpoint *a, enum ibv_wr_opcode opcode,
			     enum ibv_wc_status status)
{
	post(a, opcode, 1, 0, 8);
	post(a, IBV_WR_RDMA_WRITE, 2, 0, 8);
	expect_completion(a->send_cq, 1, status);
	expect_completion(a->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	expect_state(a, IBV_QPS_ERR);
}

CASE(message_waits_for_a_late_receive, receive_takers, EACH_PATH)
{
	enum {
		LENGTH = 20000
	};

	scene_begin(s, NULL);
	if (s->a) {
		fill_pattern(s->a->memory, LENGTH, 1);
		post(s->a, s->variant, 1, 0, LENGTH);
		expect_no_completion(s->a->send_cq);
	}
	meet(s);
	if (s->b) {
		post_receive(s->b, 2, 0, LENGTH);
		assert_int_equal(expect_received(s->b, 2).byte_len, LENGTH);
		expect_pattern(s->b->memory, LENGTH, 1);
	}
	if (s->a)
		expect_sent(s->a, 1);
	expect_working(s);
}

CASE(rnr_retries_run_out, retry_counts, NEAR_AND_FAR)
{
	scene_open(s, NULL);
	if (s->a)
		s->a->attr.rnr_retry = s->variant;
	if (s->b)
		s->b->attr.min_rnr_timer = RNR_TIMER_10_US;
	scene_connect(s);
	if (s->a) {
		fill_pattern(s->a->memory, 8, 1);
		expect_giving_up(s->a, IBV_WR_SEND, IBV_WC_RNR_RETRY_EXC_ERR);
	}
	meet(s);
	if (s->b) {
		post_receive(s->b, 1, 0, 8);
		expect_no_completion(s->b->recv_cq);
		expect_zeros(s->b->memory, 8);
		assert_int_equal(qp_state(s->b->qp), IBV_QPS_RTS);
	}
}

CASE(rnr_retries_wait_for_the_receivers_timer)
{
	uint64_t start;

	scene_open(s, NULL);
	s->a->attr.rnr_retry = 2;
	s->b->attr.min_rnr_timer = RNR_TIMER_41_MS;
	scene_connect(s);
	start = monotonic_ns();
	expect_giving_up(s->a, IBV_WR_SEND, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_true(monotonic_ns() - start >= 70 * NS_PER_MS); /* two waits, less a clock tick */
}

enum {
	DESTROYED,
	RESET,
	FAILED
};
static const struct variant departures[] = {
	{ "destroyed", DESTROYED },
	{ "reset", RESET },
	{ "failed", FAILED },
	{ 0 },
};

CASE(retries_run_out_when_the_peer_has_gone, departures, EACH_PATH)
{
	scene_open(s, NULL);
	if (s->a)
		be_impatient(s->a);
	scene_connect(s);
	if (s->b && s->variant == DESTROYED)
		cleanup_now(s->b->qp);
	else if (s->b)
		move_qp(s->b->qp, s->variant == RESET ? IBV_QPS_RESET : IBV_QPS_ERR);
	meet(s);
	if (s->a) {
		fill_pattern(s->a->memory, 8, 1);
		expect_giving_up(s->a, IBV_WR_RDMA_WRITE, IBV_WC_RETRY_EXC_ERR);
	}
	meet(s);
	if (s->b)
		expect_zeros(s->b->memory, 8);
}

enum {
	WRONG_PSN,
	WRONG_QP_NUM,
	WRONG_WAY_BACK
};
static const struct variant mismatches[] = {
	{ "psn", WRONG_PSN },
	{ "qp-number", WRONG_QP_NUM },
	{ "way-back", WRONG_WAY_BACK },
	{ 0 },
};

CASE(retries_run_out_on_a_mismatched_connection, mismatches, NEAR_AND_FAR)
{
	scene_open(s, NULL);
	if (s->a) {
		be_impatient(s->a);
		if (s->variant == WRONG_PSN)
			s->a->attr.sq_psn = (s->a->local.psn + 1000) & 0xffffff;
		if (s->variant == WRONG_WAY_BACK) /* b answers a QP that is in RESET */
			s->a->local.qp_num = open_endpoint(OPTIONS(.pd = s->a->pd))->local.qp_num;
	}
	if (s->b && s->variant == WRONG_QP_NUM)
		s->b->local.qp_num = open_endpoint(OPTIONS(.pd = s->b->pd))->local.qp_num;
	scene_connect(s);
	if (s->a)
		expect_giving_up(s->a, IBV_WR_RDMA_WRITE, IBV_WC_RETRY_EXC_ERR);
}

CASE(retries_run_out_on_a_wrong_lid)
{
	only_if(adapter.port.link_layer == IBV_LINK_LAYER_INFINIBAND, "the link has no LIDs");
	scene_open(s, NULL);
	be_impatient(s->a);
	s->b->local.path.dlid = adapter.port.lid == 0xbfff ? 0xbffe : 0xbfff;
	scene_connect(s);
	expect_giving_up(s->a, IBV_WR_RDMA_WRITE, IBV_WC_RETRY_EXC_ERR);
}

CASE(retries_reach_a_peer_that_connects_late)
{
	scene_open(s, NULL);
	s->a->attr.timeout = TIMEOUT_67_MS + 2;
	endpoint_aim(s->a, &s->b->local);
	endpoint_aim(s->b, &s->a->local);
	endpoint_start(s->a);
	endpoint_enter(s->b, IBV_QPS_INIT);
	post_receive(s->b, 1, 0, 8);
	post(s->a, IBV_WR_SEND, 2, 0, 8);
	expect_no_completion(s->b->recv_cq);
	endpoint_start(s->b);
	expect_received(s->b, 1);
	expect_sent(s->a, 2);
}

static void serve_until_killed(struct peer *parent, void *unused)
{
	struct endpoint *b = open_endpoint(NULL);

	endpoint_connect_peer(b, parent);
	peer_meet(parent);
}

static struct endpoint *connect_to_victim(struct peer *victim)
{
	struct endpoint *a;

	need_qp_type(IBV_QPT_RC);
	peer_fork(victim, serve_until_killed, NULL);
	a = open_endpoint(NULL);
	a->attr.timeout = TIMEOUT_67_MS;
	a->attr.retry_cnt = 3;
	endpoint_connect_peer(a, victim);
	return a;
}

CASE(retries_run_out_when_the_peer_is_killed, basic_opcodes)
{
	enum ibv_wr_opcode opcode = scene_opcode(s);
	struct peer victim;
	struct endpoint *a = connect_to_victim(&victim);

	post(a, IBV_WR_RDMA_WRITE, 1, 0, DEFAULT_SIZE);
	expect_sent(a, 1);
	peer_kill(&victim);
	expect_giving_up(a, opcode, IBV_WC_RETRY_EXC_ERR);

	scene_begin(s, OPTIONS(.pd = a->pd));
	expect_working(s);
}

CASE(endless_rnr_wait_ends_when_the_peer_is_killed)
{
	struct peer victim;
	struct endpoint *a = connect_to_victim(&victim);

	post(a, IBV_WR_SEND, 1, 0, 8);
	expect_no_completion(a->send_cq);
	peer_kill(&victim);
	expect_completion(a->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
}
