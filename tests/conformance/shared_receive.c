// SPDX-License-Identifier: BSD-2-Clause
/* Shared receive queues, their limit and their events. */
#include "suite.h"

static struct ibv_srq_attr srq_attributes(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	expect_ok(ibv_query_srq(srq, &attr));
	return attr;
}

/* A second connection, whose b side uses the first one's SRQ and memory. */
static struct scene begin_sibling(struct scene *s)
{
	struct scene sibling = *s;

	if (s->a)
		sibling.a = open_endpoint(OPTIONS(.pd = s->a->pd));
	if (s->b)
		sibling.b = open_endpoint(OPTIONS(.pd = s->b->pd, .srq = s->b->srq));
	scene_connect(&sibling);
	return sibling;
}

CASE(each_transport_receives_through_an_srq, qp_types, PROCESSES)
{
	scene_begin(s, OPTIONS(.type = s->variant, .with_srq = true));
	expect_working(s);
	if (s->variant != IBV_QPT_UD) {
		transfer(s, IBV_WR_SEND, 64, 40000);
		transfer(s, IBV_WR_RDMA_WRITE_WITH_IMM, 64, 100);
	}
}

CASE(qps_take_receives_in_order_and_complete_on_their_own_cq, .places = NEAR_AND_FAR)
{
	struct scene pairs[2];

	scene_begin(s, OPTIONS(.with_srq = true));
	pairs[0] = *s;
	pairs[1] = begin_sibling(s);
	for (int id = 0; s->b && id < 6; id++)
		post_receive(s->b, id, id * KIB, KIB);
	for (int id = 0; id < 6; id++) {
		struct scene *pair = &pairs[id % 2];

		meet(s);
		if (pair->a) {
			fill_pattern(pair->a->memory, 100, id);
			post(pair->a, IBV_WR_SEND, id, 0, 100);
			expect_sent(pair->a, id);
		}
		if (pair->b && s->b) {
			assert_int_equal(expect_received(pair->b, id).qp_num,
					 pair->b->local.qp_num);
			expect_pattern(s->b->memory + id * KIB, 100, id);
		}
	}
}

CASE(message_waits_for_an_empty_srq, .places = NEAR_AND_FAR)
{
	scene_begin(s, OPTIONS(.with_srq = true));
	if (s->a) {
		post(s->a, IBV_WR_SEND, 1, 0, 8);
		expect_no_completion(s->a->send_cq);
	}
	meet(s);
	if (s->b)
		post_receive(s->b, 2, 0, 8);
	if (s->a)
		expect_sent(s->a, 1);
	if (s->b)
		expect_received(s->b, 2);
}

CASE(sizes_are_checked_and_kept)
{
	struct endpoint *e = open_endpoint(OPTIONS(.with_srq = true));
	struct ibv_srq_init_attr deep = { .attr = { adapter.attr.max_srq_wr + 1, 1 } };
	struct ibv_srq_init_attr wide = { .attr = { 1, adapter.attr.max_srq_sge + 1 } };
	struct ibv_srq_attr attr = srq_attributes(e->srq);

	expect_null(ibv_create_srq(e->pd, &deep), EINVAL);
	expect_null(ibv_create_srq(e->pd, &wide), EINVAL);
	assert_true(attr.max_wr >= DEFAULT_DEPTH && attr.max_sge >= 1);
	assert_int_equal(attr.srq_limit, 0);
	expect_error(try_post_receive(e, 1, (struct ibv_sge *)e->memory, attr.max_sge + 1), EINVAL);
	for (uint32_t id = 0; id < attr.max_wr; id++)
		post_receive(e, id, 0, 8);
	expect_error(try_post_receive(e, 1, NULL, 0), ENOMEM);
	attr.srq_limit = 2 * attr.max_wr;
	expect_error(ibv_modify_srq(e->srq, &attr, IBV_SRQ_LIMIT), EINVAL);
}

CASE(qp_with_an_srq_takes_no_receive_of_its_own)
{
	struct ibv_recv_wr wr = { 0 }, *bad;

	scene_begin(s, OPTIONS(.with_srq = true));
	expect_failure(ibv_post_recv(s->b->qp, &wr, &bad));
}

static void consume(struct scene *s, int id)
{
	if (s->a) {
		post(s->a, IBV_WR_SEND, id, 0, 8);
		expect_sent(s->a, id);
	}
	meet(s);
}

CASE(limit_fires_once_when_fewer_receives_are_left, .places = NEAR_AND_FAR)
{
	scene_begin(s, OPTIONS(.with_srq = true));
	if (s->b) {
		for (int id = 0; id < 5; id++)
			post_receive(s->b, id, 0, 8);
		expect_ok(ibv_modify_srq(s->b->srq, &(struct ibv_srq_attr){ .srq_limit = 4 },
					 IBV_SRQ_LIMIT));
		assert_int_equal(srq_attributes(s->b->srq).srq_limit, 4);
	}
	for (int id = 0; id < 3; id++) {
		meet(s);
		consume(s, id);
		if (s->b && id == 1) {
			expect_event(s->b->context, IBV_EVENT_SRQ_LIMIT_REACHED, s->b->srq);
			assert_int_equal(srq_attributes(s->b->srq).srq_limit, 0);
		} else if (s->b) {
			expect_no_event(s->b->context);
		}
	}
}

CASE(qp_in_error_leaves_the_receives_to_the_others)
{
	struct scene sibling;

	scene_begin(s, OPTIONS(.with_srq = true));
	sibling = begin_sibling(s);
	post_receive(s->b, 1, 0, 8);
	move_qp(s->b->qp, IBV_QPS_ERR);
	expect_no_completion(s->b->recv_cq);
	consume(&sibling, 1);
	expect_received(sibling.b, 1);
}

CASE(qp_in_error_announces_its_last_wqe)
{
	scene_begin(s, OPTIONS(.with_srq = true));
	move_qp(s->b->qp, IBV_QPS_ERR);
	expect_event(s->b->context, IBV_EVENT_QP_LAST_WQE_REACHED, s->b->qp);
}

CASE(last_wqe_is_announced_once)
{
	scene_begin(s, OPTIONS(.with_srq = true));
	post_receive(s->b, 1, 0, 4);
	post(s->a, IBV_WR_SEND, 2, 0, 8);
	assert_int_not_equal(next_completion(s->b->recv_cq).status, IBV_WC_SUCCESS);
	expect_event(s->b->context, IBV_EVENT_QP_LAST_WQE_REACHED, s->b->qp);
	move_qp(s->b->qp, IBV_QPS_ERR);
	expect_no_event(s->b->context);
}

CASE(receive_keys_belong_to_the_domain_of_the_srq)
{
	struct endpoint *owner = open_endpoint(OPTIONS(.with_srq = true));

	s->a = open_endpoint(NULL);
	s->b = open_endpoint(OPTIONS(.pd = own(ibv_alloc_pd(owner->context)), .srq = owner->srq));
	scene_connect(s);
	post_receive(owner, 1, 0, 8);
	consume(s, 1);
	expect_received(s->b, 1);
}

CASE(resize_keeps_posted_receives)
{
	only_if(adapter.attr.device_cap_flags & IBV_DEVICE_SRQ_RESIZE,
		"the device cannot resize SRQs, like most adapters");
	scene_begin(s, OPTIONS(.with_srq = true, .depth = 4));
	for (int id = 0; id < 3; id++)
		post_receive(s->b, id, 0, 8);
	expect_ok(
		ibv_modify_srq(s->b->srq, &(struct ibv_srq_attr){ .max_wr = 40 }, IBV_SRQ_MAX_WR));
	for (int id = 3; id < 40; id++)
		post_receive(s->b, id, 0, 8);
	for (int id = 0; id < 40; id++) {
		consume(s, id);
		expect_received(s->b, id);
	}
}
