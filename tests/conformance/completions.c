// SPDX-License-Identifier: BSD-2-Clause
/* Completion queues: polling, sharing, size, overrun and the extended interface. */
#include <endian.h>

#include "suite.h"

CASE(poll_returns_no_more_than_it_was_asked_for)
{
	struct ibv_wc wcs[4];
	int polled = 0;

	scene_begin(s, NULL);
	assert_int_equal(ibv_poll_cq(s->a->send_cq, 3, wcs), 0);
	for (int id = 0; id < 10; id++)
		post(s->a, IBV_WR_RDMA_WRITE, id, 0, 8);
	assert_int_equal(ibv_poll_cq(s->a->send_cq, 0, wcs), 0);
	for (uint64_t start = monotonic_ns(); polled < 10;) {
		int count;

		wcs[3].wr_id = 99;
		count = ibv_poll_cq(s->a->send_cq, 3, wcs);
		assert_in_range(count, 0, 3);
		assert_int_equal(wcs[3].wr_id, 99);
		for (int i = 0; i < count; i++)
			assert_int_equal(wcs[i].wr_id, polled++);
		keep_waiting_at(HERE, start, "ten completions");
	}
}

CASE(small_cq_wraps_many_times)
{
	scene_begin(s, OPTIONS(.type = adapter.any_qp_type, .depth = 2));
	for (int id = 0; id < 100; id++) {
		post_receive(s->b, id, 0, KIB);
		post(s->a, IBV_WR_SEND, id, 0, 8);
		expect_sent(s->a, id);
		expect_received(s->b, id);
	}
}

static struct endpoint *open_looped(struct ibv_pd *pd, struct ibv_cq *cq)
{
	struct endpoint *e = open_endpoint(
		OPTIONS(.type = adapter.any_qp_type, .pd = pd, .send_cq = cq, .recv_cq = cq));

	endpoint_aim(e, &e->local);
	endpoint_start(e);
	return e;
}

/* Each message gives two completions, with ids 2n and 2n + 1. */
static void send_to_self(struct endpoint *e, int first, int count)
{
	for (int n = first; n < first + count; n++) {
		post_receive(e, 2 * n, KIB, KIB);
		post(e, IBV_WR_SEND, 2 * n + 1, 0, 8);
	}
}

CASE(destroying_a_qp_leaves_the_other_completions_of_its_cq)
{
	enum {
		COUNT = 8
	};
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_cq *cq = own(ibv_create_cq(pd->context, 256, NULL, NULL, 0));
	struct endpoint *doomed = open_looped(pd, cq), *lasting = open_looped(pd, cq);
	uint64_t seen = 0;

	send_to_self(lasting, 0, COUNT);
	send_to_self(doomed, 100, COUNT);
	sleep_ms(QUIET_MS);
	cleanup_now(doomed->qp);
	send_to_self(lasting, COUNT, COUNT);
	while (seen != (UINT64_C(1) << 4 * COUNT) - 1) {
		struct ibv_wc wc = next_completion(cq);

		if (wc.qp_num == doomed->local.qp_num)
			continue; /* a device may keep or drop these */
		assert_int_equal(wc.qp_num, lasting->local.qp_num);
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_in_range(wc.wr_id, 0, 4 * COUNT - 1);
		assert_false(seen & UINT64_C(1) << wc.wr_id);
		seen |= UINT64_C(1) << wc.wr_id;
	}
	expect_no_completion(cq);
}

CASE(cq_holds_262144_entries)
{
	enum {
		ENTRIES = 262144,
		DEPTH = 4096
	};
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	int next[ENTRIES / DEPTH] = { 0 };
	struct ibv_cq *cq;

	need(adapter.attr.max_cqe >= ENTRIES && adapter.attr.max_qp_wr >= DEPTH,
	     "CQs of 262,144 entries");
	cq = own(ibv_create_cq(pd->context, ENTRIES, NULL, NULL, 0));
	for (int queue = 0; queue < ENTRIES / DEPTH; queue++) {
		struct endpoint *e = open_endpoint(OPTIONS(.pd = pd, .send_cq = cq, .recv_cq = cq,
							   .depth = DEPTH, .size = KIB));

		endpoint_enter(e, IBV_QPS_INIT);
		for (int i = 0; i < DEPTH; i++)
			post_receive(e, queue * DEPTH + i, 0, 8);
		move_qp(e->qp, IBV_QPS_ERR);
	}
	expect_no_event(pd->context);
	for (int i = 0; i < ENTRIES; i++) {
		struct ibv_wc wc = next_completion(cq);

		check(wc.wr_id < ENTRIES, "a completion has an id that was never posted");
		assert_int_equal(wc.wr_id % DEPTH, next[wc.wr_id / DEPTH]++);
	}
	expect_no_completion(cq);
}

CASE(overrun_raises_a_cq_error)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_cq *cq = own(ibv_create_cq(pd->context, 4, NULL, NULL, 0));
	int count = 2 * cq->cqe + 2;
	struct ibv_async_event event;

	s->a = open_endpoint(OPTIONS(.depth = count));
	s->b = open_endpoint(OPTIONS(.depth = count, .pd = pd, .recv_cq = cq));
	scene_connect(s);
	for (int id = 0; id < count; id++)
		post_receive(s->b, id, 0, 8);
	for (int id = 0; id < cq->cqe; id++) {
		post(s->a, IBV_WR_SEND, id, 0, 8);
		expect_sent(s->a, id);
	}
	expect_no_event(pd->context);
	for (int id = cq->cqe; id < count; id++)
		post(s->a, IBV_WR_SEND, id, 0, 8);
	do {
		check(is_readable(pd->context->async_fd, patience_ms), "no CQ error arrived");
		expect_ok(ibv_get_async_event(pd->context, &event));
		ibv_ack_async_event(&event);
	} while (event.event_type == IBV_EVENT_QP_FATAL);
	assert_int_equal(event.event_type, IBV_EVENT_CQ_ERR);
	assert_ptr_equal(event.element.cq, cq);
}

/* b's receives complete on the CQ that this returns. */
static struct ibv_cq_ex *begin_with_extended_cq(struct scene *s, enum ibv_qp_type type,
						uint64_t fields)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_cq_init_attr_ex init = { .cqe = 64, .wc_flags = fields };
	struct ibv_cq_ex *cq =
		own_or_skip(ibv_create_cq_ex(pd->context, &init), "such an extended CQ");

	s->a = open_endpoint(OPTIONS(.type = type));
	s->b = open_endpoint(OPTIONS(.type = type, .pd = pd, .recv_cq = ibv_cq_ex_to_cq(cq)));
	scene_connect(s);
	return cq;
}

static void start_polling(struct ibv_cq_ex *cq)
{
	int error;

	wait_until((error = ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 })) != ENOENT);
	expect_ok(error);
}

CASE(extended_cq_reads_each_field)
{
	struct ibv_cq_ex *cq = begin_with_extended_cq(
		s, IBV_QPT_UD,
		IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM |
			IBV_WC_EX_WITH_SRC_QP | IBV_WC_EX_WITH_SLID);

	post_receive(s->b, 7, 0, KIB);
	post(s->a, IBV_WR_SEND_WITH_IMM, 1, 0, 50);
	start_polling(cq);
	assert_int_equal(cq->wr_id, 7);
	assert_int_equal(cq->status, IBV_WC_SUCCESS);
	assert_int_equal(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	assert_int_equal(ibv_wc_read_byte_len(cq), GRH_SIZE + 50);
	assert_true(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(ibv_wc_read_imm_data(cq)), TEST_IMMEDIATE);
	assert_int_equal(ibv_wc_read_qp_num(cq), s->b->local.qp_num);
	assert_int_equal(ibv_wc_read_src_qp(cq), s->a->local.qp_num);
	if (adapter.port.link_layer == IBV_LINK_LAYER_INFINIBAND)
		assert_int_equal(ibv_wc_read_slid(cq), adapter.port.lid);
	ibv_end_poll(cq);
}

CASE(extended_poll_consumes_just_what_it_visited)
{
	struct ibv_cq_ex *cq = begin_with_extended_cq(s, IBV_QPT_RC, 0);

	for (int id = 0; id < 4; id++) {
		post_receive(s->b, id, 0, 8);
		post(s->a, IBV_WR_SEND, id, 0, 8);
		expect_sent(s->a, id);
	}
	sleep_ms(QUIET_MS);
	start_polling(cq);
	assert_int_equal(cq->wr_id, 0);
	expect_ok(ibv_next_poll(cq));
	assert_int_equal(cq->wr_id, 1);
	ibv_end_poll(cq);

	expect_received(s->b, 2);
	start_polling(cq);
	assert_int_equal(cq->wr_id, 3);
	expect_answer(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);

	post_receive(s->b, 4, 0, 8);
	move_qp(s->b->qp, IBV_QPS_ERR);
	start_polling(cq);
	assert_int_equal(cq->wr_id, 4);
	assert_int_equal(cq->status, IBV_WC_WR_FLUSH_ERR);
	ibv_end_poll(cq);
}

static void poll_empty_cq(struct peer *parent, void *cq)
{
	expect_answer(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }), ENOENT);
	peer_send(parent, "", 1);
}

CASE(failed_start_poll_holds_no_lock)
{
	struct ibv_cq_ex *cq = begin_with_extended_cq(s, adapter.any_qp_type, 0);
	struct peer other;

	expect_answer(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }), ENOENT);
	peer_start_thread(&other, poll_empty_cq, cq);
	check(is_readable(other.fd, patience_ms), "the CQ stayed locked");
	peer_join(&other);
	expect_working(s);
}

CASE(extended_cq_refuses_unknown_bits)
{
	struct ibv_context *context = device_open();
	struct ibv_cq_init_attr_ex fields = { .cqe = 8, .wc_flags = 1U << 30 };
	struct ibv_cq_init_attr_ex mask = { .cqe = 8, .comp_mask = 1U << 30 };

	expect_failure(!ibv_create_cq_ex(context, &fields));
	expect_failure(!ibv_create_cq_ex(context, &mask));
}

static uint64_t device_clock(struct ibv_context *context)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	expect_ok(ibv_query_rt_values_ex(context, &values));
	assert_int_equal(values.comp_mask, IBV_VALUES_MASK_RAW_CLOCK);
	return values.raw_clock.tv_sec * NS_PER_SEC + values.raw_clock.tv_nsec;
}

CASE(timestamp_is_taken_at_completion)
{
	struct ibv_cq_ex *cq;
	uint64_t before, after;

	need(adapter.ex.completion_timestamp_mask && adapter.ex.hca_core_clock, "timestamps");
	cq = begin_with_extended_cq(s, IBV_QPT_RC, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP);
	post_receive(s->b, 1, 0, 8);
	before = device_clock(cq->context);
	post(s->a, IBV_WR_SEND, 2, 0, 8);
	expect_sent(s->a, 2);
	sleep_ms(QUIET_MS);
	after = device_clock(cq->context);
	start_polling(cq);
	assert_in_range(ibv_wc_read_completion_ts(cq), before, after);
	ibv_end_poll(cq);
	/* hca_core_clock is in kHz. */
	assert_true(after - before >= (QUIET_MS - 1) * adapter.ex.hca_core_clock);
}

CASE(wallclock_timestamp_is_the_time_of_day)
{
	struct ibv_cq_ex *cq;
	time_t before = time(NULL);

	need(adapter.ex.completion_timestamp_mask, "timestamps");
	cq = begin_with_extended_cq(s, IBV_QPT_RC, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK);
	post_receive(s->b, 1, 0, 8);
	post(s->a, IBV_WR_SEND, 2, 0, 8);
	start_polling(cq);
	assert_in_range(ibv_wc_read_completion_wallclock_ns(cq) / NS_PER_SEC, before - 2,
			time(NULL) + 2);
	ibv_end_poll(cq);
}

static void receive_unpolled(struct scene *s, int first, int count)
{
	for (int id = first; id < first + count; id++) {
		post_receive(s->b, id, 0, 8);
		post(s->a, IBV_WR_SEND, id, 0, 8);
		expect_sent(s->a, id);
	}
	sleep_ms(QUIET_MS);
}

CASE(resize_keeps_unpolled_completions)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_cq *cq = own(ibv_create_cq(pd->context, 7, NULL, NULL, 0));
	int error;

	s->a = open_endpoint(NULL);
	s->b = open_endpoint(OPTIONS(.pd = pd, .recv_cq = cq, .depth = 64));
	scene_connect(s);
	for (int i = 0; i < 5; i++) /* so that the entries below wrap */
		expect_working(s);
	receive_unpolled(s, 0, 6);
	error = ibv_resize_cq(cq, 200);
	need(!is_unsupported(error), "CQ resizing");
	expect_ok(error);
	assert_true(cq->cqe >= 200);
	receive_unpolled(s, 6, 34);

	expect_error(ibv_resize_cq(cq, 0), EINVAL);
	expect_error(ibv_resize_cq(cq, adapter.attr.max_cqe + 1), EINVAL);
	if (ibv_resize_cq(cq, 2) == 0)
		assert_true(cq->cqe >= 40);
	expect_ok(ibv_resize_cq(cq, 50));
	for (int id = 0; id < 40; id++)
		expect_received(s->b, id);
	expect_working(s);
}
