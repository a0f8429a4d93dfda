// SPDX-License-Identifier: BSD-2-Clause
/* Completion channels, solicited events, moderation and the asynchronous event descriptor. */
#include <fcntl.h>

#include "suite.h"

static struct ibv_cq *take_cq_event(struct endpoint *e)
{
	struct ibv_cq *cq;
	void *cq_context;

	check(is_readable(e->channel->fd, patience_ms), "no completion event arrived");
	expect_ok(ibv_get_cq_event(e->channel, &cq, &cq_context));
	ibv_ack_cq_events(cq, 1);
	assert_ptr_equal(cq_context, e);
	return cq;
}

#define expect_cq_event(e, cq) assert_ptr_equal(take_cq_event(e), cq)

#define expect_no_cq_event(e)                                                                      \
	check(!is_readable((e)->channel->fd, QUIET_MS), "an unexpected completion event arrived")

/* b neither polls nor waits. */
static void deliver(struct scene *s, enum ibv_wr_opcode opcode, uint64_t id, unsigned int flags)
{
	struct request request;

	if (s->b)
		post_receive(s->b, id, 0, KIB);
	meet(s);
	if (s->a) {
		request_init(&request, s->a, opcode, id, 0, 8);
		request.wr.send_flags |= flags;
		request_post(&request, s->a);
		expect_sent(s->a, id);
	}
	meet(s);
}

CASE(arming_gives_one_event, qp_types, NEAR_AND_FAR)
{
	scene_begin(s, OPTIONS(.type = s->variant, .with_channel = true));
	deliver(s, IBV_WR_SEND, 1, 0);
	if (s->b) {
		expect_received(s->b, 1);
		expect_ok(ibv_req_notify_cq(s->b->recv_cq, 0));
		expect_ok(ibv_req_notify_cq(s->b->recv_cq, 0));
		expect_no_cq_event(s->b);
	}
	deliver(s, IBV_WR_SEND, 2, 0);
	if (s->b) {
		expect_cq_event(s->b, s->b->recv_cq);
		expect_received(s->b, 2);
	}
	deliver(s, IBV_WR_SEND, 3, 0);
	if (s->b) {
		expect_received(s->b, 3);
		expect_no_cq_event(s->b);
	}
}

CASE(sleeping_initiator_is_woken, basic_opcodes, PROCESSES | BUFFERS)
{
	enum ibv_wr_opcode opcode = scene_opcode(s);

	scene_begin(s, OPTIONS(.type = scene_qp_type(s), .with_channel = true));
	if (s->b)
		post_receive(s->b, 1, 0, 8);
	if (s->a) {
		expect_ok(ibv_req_notify_cq(s->a->send_cq, 0));
		post(s->a, opcode, 2, 0, 8);
		expect_cq_event(s->a, s->a->send_cq);
		expect_sent(s->a, 2);
	}
}

static void arm_for_solicited(struct ibv_cq *cq)
{
	int error = ibv_req_notify_cq(cq, 1);

	need(!is_unsupported(error), "solicited events");
	expect_ok(error);
}

CASE(solicited_arming_ignores_other_messages, receive_takers, NEAR_AND_FAR)
{
	scene_begin(s, OPTIONS(.with_channel = true));
	if (s->a)
		arm_for_solicited(s->a->send_cq);
	if (s->b)
		arm_for_solicited(s->b->recv_cq);
	deliver(s, s->variant, 1, 0);
	if (s->b)
		expect_no_cq_event(s->b);
	deliver(s, s->variant, 2, IBV_SEND_SOLICITED);
	if (s->b)
		expect_cq_event(s->b, s->b->recv_cq);
	if (s->a)
		expect_no_cq_event(s->a);
}

CASE(failed_completion_counts_as_solicited)
{
	scene_begin(s, OPTIONS(.with_channel = true));
	arm_for_solicited(s->b->recv_cq);
	post_receive(s->b, 1, 0, 8);
	move_qp(s->b->qp, IBV_QPS_ERR);
	expect_cq_event(s->b, s->b->recv_cq);
}

CASE(solicited_arming_does_not_weaken_an_earlier_one)
{
	scene_begin(s, OPTIONS(.with_channel = true));
	expect_ok(ibv_req_notify_cq(s->b->recv_cq, 0));
	arm_for_solicited(s->b->recv_cq);
	deliver(s, IBV_WR_SEND, 1, 0);
	expect_cq_event(s->b, s->b->recv_cq);
}

/* The loop that the manual gives: poll, arm, poll again, and only then sleep. */
static void sleep_until_received(struct endpoint *e, uint64_t id)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(e->recv_cq, 1, &wc)) {
		expect_ok(ibv_req_notify_cq(e->recv_cq, 0));
		if (ibv_poll_cq(e->recv_cq, 1, &wc))
			break;
		/* A spare event of the other CQ must not stand in for one that was lost. */
		while (take_cq_event(e) != e->recv_cq)
			continue;
	}
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	assert_int_equal(wc.wr_id, id);
}

CASE(no_wakeup_is_lost, .places = THREADS | PROCESSES)
{
	struct endpoint *e;

	scene_begin(s, OPTIONS(.type = adapter.any_qp_type, .with_channel = true));
	e = s->a ?: s->b;
	post_receive(e, 0, KIB, KIB);
	meet(s);
	for (int round = 0; round < 300; round++) {
		post_receive(e, round + 1, KIB, KIB);
		if (s->a)
			post(e, IBV_WR_SEND, round, 0, 8);
		sleep_until_received(e, round);
		if (s->b)
			post(e, IBV_WR_SEND, round, 0, 8);
		expect_sent(e, round);
	}
}

CASE(descriptors_can_be_made_nonblocking)
{
	struct ibv_context *context = device_open();
	struct ibv_comp_channel *channel = own(ibv_create_comp_channel(context));
	struct ibv_async_event event;
	struct ibv_cq *cq;
	void *cq_context;

	expect_ok(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	assert_int_equal(ibv_get_cq_event(channel, &cq, &cq_context), -1);
	assert_int_equal(errno, EAGAIN);
	expect_ok(fcntl(context->async_fd, F_SETFL, O_NONBLOCK));
	assert_int_equal(ibv_get_async_event(context, &event), -1);
	assert_int_equal(errno, EAGAIN);
}

CASE(unread_event_ends_with_its_cq)
{
	struct ibv_cq *cq;
	void *cq_context;

	scene_begin(s, OPTIONS(.type = adapter.any_qp_type, .with_channel = true));
	expect_ok(ibv_req_notify_cq(s->b->recv_cq, 0));
	deliver(s, IBV_WR_SEND, 1, 0);
	assert_true(is_readable(s->b->channel->fd, patience_ms));
	cleanup_now(s->b->qp);
	cleanup_now(s->b->recv_cq);
	expect_ok(fcntl(s->b->channel->fd, F_SETFL, O_NONBLOCK));
	assert_int_equal(ibv_get_cq_event(s->b->channel, &cq, &cq_context), -1);
}

CASE(moderation_delays_an_event_and_never_loses_it)
{
	struct ibv_cq_moderation_caps limits = adapter.ex.cq_mod_caps;
	struct ibv_modify_cq_attr attr = { IBV_CQ_ATTR_MODERATE,
					   { MIN(limits.max_cq_count, 8),
					     MIN(limits.max_cq_period, 2000) } };

	need(limits.max_cq_count, "CQ moderation");
	scene_begin(s, OPTIONS(.with_channel = true));
	expect_ok(ibv_modify_cq(s->b->recv_cq, &attr));
	for (int id = 0; id < 2; id++) {
		expect_ok(ibv_req_notify_cq(s->b->recv_cq, 0));
		deliver(s, IBV_WR_SEND, id, 0);
		expect_cq_event(s->b, s->b->recv_cq);
		expect_received(s->b, id);
	}
	attr.attr_mask = IBV_CQ_ATTR_RESERVED;
	expect_failure(ibv_modify_cq(s->b->recv_cq, &attr));
}
