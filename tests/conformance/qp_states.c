// SPDX-License-Identifier: BSD-2-Clause
/* The QP state table, the attributes of each step, and what each state lets through. */
#include "suite.h"

#define STATE(name) (1 << IBV_QPS_##name)

/* A QP that is connected to itself, brought to a state. */
static void bring_to(struct endpoint *e, enum ibv_qp_state state)
{
	move_qp(e->qp, IBV_QPS_RESET);
	endpoint_aim(e, &e->local);
	for (enum ibv_qp_state step = IBV_QPS_INIT; step <= MIN(state, IBV_QPS_RTS); step++)
		endpoint_enter(e, step);
	if (state > IBV_QPS_RTS)
		move_qp(e->qp, state);
}

static int try_step(struct endpoint *e, enum ibv_qp_state to, int mask)
{
	e->attr.qp_state = to;
	return ibv_modify_qp(e->qp, &e->attr, mask);
}

CASE(only_listed_transitions_are_allowed, qp_types)
{
	static const struct {
		enum ibv_qp_state from;
		int allowed;
	} table[] = {
		{ IBV_QPS_RESET, STATE(RESET) | STATE(INIT) },
		{ IBV_QPS_INIT, STATE(RESET) | STATE(ERR) | STATE(INIT) | STATE(RTR) },
		{ IBV_QPS_RTR, STATE(RESET) | STATE(ERR) | STATE(RTS) },
		{ IBV_QPS_RTS, STATE(RESET) | STATE(ERR) | STATE(RTS) },
		{ IBV_QPS_ERR, STATE(RESET) | STATE(ERR) },
	};
	struct endpoint *e = open_endpoint(OPTIONS(.type = s->variant));

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++) {
			enum ibv_qp_state from = table[i].from;
			bool allowed = table[i].allowed & 1 << to;
			int error;

			if (from == IBV_QPS_RTS && to == IBV_QPS_SQD)
				continue; /* optional; it has cases of its own */
			bring_to(e, from);
			error = try_step(e, to,
					 to == from ? IBV_QP_STATE
						    : qp_required_mask(s->variant, to));
			check(error == (allowed ? 0 : EINVAL), "state %d to %d gave %d", from, to,
			      error);
			assert_int_equal(e->qp->state, allowed ? to : from);
			assert_int_equal(qp_state(e->qp), allowed ? to : from);
		}
	}
}

CASE(each_required_attribute_is_required, qp_types)
{
	struct endpoint *e = open_endpoint(OPTIONS(.type = s->variant));

	endpoint_aim(e, &e->local);
	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		int required = qp_required_mask(s->variant, to);

		for (int bit = IBV_QP_STATE << 1; bit <= IBV_QP_DEST_QPN; bit <<= 1)
			if (required & bit)
				check(try_step(e, to, required & ~bit) == EINVAL,
				      "state %d was entered without attribute %#x", to, bit);
		assert_int_equal(qp_state(e->qp), to - 1);
		endpoint_enter(e, to);
	}
}

static int optional_mask(enum ibv_qp_type type, enum ibv_qp_state to)
{
	int path = type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS;

	if (to == IBV_QPS_INIT)
		return 0;
	if (to == IBV_QPS_RTR)
		return path | IBV_QP_PKEY_INDEX;
	return path | IBV_QP_CUR_STATE | (type == IBV_QPT_UD ? 0 : IBV_QP_PATH_MIG_STATE) |
	       (type == IBV_QPT_RC ? IBV_QP_MIN_RNR_TIMER : 0);
}

CASE(other_attributes_are_forbidden, qp_types)
{
	struct endpoint *e = open_endpoint(OPTIONS(.type = s->variant));

	endpoint_aim(e, &e->local);
	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		int required = qp_required_mask(s->variant, to);

		for (int bit = IBV_QP_STATE << 1; bit <= IBV_QP_DEST_QPN; bit <<= 1)
			if (!((required | optional_mask(s->variant, to)) & bit))
				check(try_step(e, to, required | bit),
				      "state %d was entered with attribute %#x", to, bit);
		assert_int_equal(qp_state(e->qp), to - 1);
		endpoint_enter(e, to);
	}
}

#define expect_refused(e, state, field, value)                                                     \
	do {                                                                                       \
		struct ibv_qp_attr bad = (e)->attr;                                                \
		bad.qp_state = (state);                                                            \
		bad.field = (value);                                                               \
		check(ibv_modify_qp((e)->qp, &bad, qp_required_mask(IBV_QPT_RC, state)) == EINVAL, \
		      "a bad %s was not refused with EINVAL", #field);                             \
	} while (0)

CASE(values_out_of_range_are_refused)
{
	struct endpoint *e = open_endpoint(NULL);

	endpoint_aim(e, &e->local);
	expect_refused(e, IBV_QPS_INIT, port_num, 0);
	expect_refused(e, IBV_QPS_INIT, port_num, adapter.attr.phys_port_cnt + 1);
	endpoint_enter(e, IBV_QPS_INIT);
	expect_refused(e, IBV_QPS_RTR, ah_attr.port_num, adapter.attr.phys_port_cnt + 1);
	expect_refused(e, IBV_QPS_RTR, path_mtu, IBV_MTU_4096 + 1);

	endpoint_enter(e, IBV_QPS_RTR);
	if (adapter.attr.max_qp_init_rd_atom < UINT8_MAX)
		expect_refused(e, IBV_QPS_RTS, max_rd_atomic, adapter.attr.max_qp_init_rd_atom + 1);
	endpoint_enter(e, IBV_QPS_RTS);
}

CASE(too_many_responder_resources_are_refused)
{
	struct endpoint *e = open_endpoint(NULL);

	only_if(adapter.attr.max_qp_rd_atom < UINT8_MAX, "every value is in range");
	endpoint_aim(e, &e->local);
	endpoint_enter(e, IBV_QPS_INIT);
	expect_refused(e, IBV_QPS_RTR, max_dest_rd_atomic, adapter.attr.max_qp_rd_atom + 1);
}

CASE(pkey_index_out_of_range_is_refused)
{
	struct endpoint *e = open_endpoint(NULL);

	expect_refused(e, IBV_QPS_INIT, pkey_index, adapter.port.pkey_tbl_len);
}

CASE(query_returns_what_was_set)
{
	int mask = IBV_QP_CAP;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	scene_open(s, OPTIONS(.signal_all = true));
	s->a->attr.path_mtu = IBV_MTU_512;
	s->a->attr.retry_cnt = 5;
	s->a->attr.rnr_retry = 3;
	scene_connect(s);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		mask |= qp_required_mask(IBV_QPT_RC, state);
	expect_ok(ibv_query_qp(s->a->qp, &attr, mask, &init));

#define expect_same(field) check(attr.field == s->a->attr.field, "%s is %u", #field, attr.field)
	expect_same(qp_state);
	expect_same(path_mtu);
	expect_same(dest_qp_num);
	expect_same(rq_psn);
	expect_same(sq_psn);
	expect_same(qp_access_flags);
	expect_same(port_num);
	expect_same(timeout);
	expect_same(retry_cnt);
	expect_same(rnr_retry);
	expect_same(min_rnr_timer);
	expect_same(max_rd_atomic);
	expect_same(max_dest_rd_atomic);
	expect_same(ah_attr.is_global);
	expect_same(ah_attr.dlid);
	assert_true(attr.cap.max_send_wr >= DEFAULT_DEPTH && attr.cap.max_recv_wr >= DEFAULT_DEPTH);
	assert_ptr_equal(init.qp_context, s->a);
	assert_ptr_equal(init.send_cq, s->a->send_cq);
	assert_ptr_equal(init.recv_cq, s->a->recv_cq);
	assert_int_equal(init.qp_type, IBV_QPT_RC);
	assert_true(init.sq_sig_all);
}

CASE(sends_are_refused_before_rts)
{
	struct endpoint *e = open_endpoint(OPTIONS(.type = adapter.any_qp_type));
	struct request request;

	for (enum ibv_qp_state state = IBV_QPS_RESET; state < IBV_QPS_RTS; state++) {
		bring_to(e, state);
		request_init(&request, e, IBV_WR_SEND, 1, 0, 8);
		expect_error(request_try_post(&request, e), EINVAL);
	}
}

CASE(receives_are_refused_in_reset)
{
	struct endpoint *e = open_endpoint(OPTIONS(.type = adapter.any_qp_type));

	expect_error(try_post_receive(e, 1, NULL, 0), EINVAL);
}

CASE(receive_posted_in_init_is_served_in_rtr)
{
	scene_open(s, NULL);
	endpoint_aim(s->a, &s->b->local);
	endpoint_aim(s->b, &s->a->local);
	endpoint_enter(s->b, IBV_QPS_INIT);
	post_receive(s->b, 1, 0, 8);
	endpoint_enter(s->b, IBV_QPS_RTR);
	endpoint_start(s->a);
	post(s->a, IBV_WR_SEND, 2, 0, 8);
	expect_sent(s->a, 2);
	expect_received(s->b, 1);
	transfer(s, IBV_WR_RDMA_READ, KIB, 100);
}

CASE(first_packet_in_rtr_raises_communication_established)
{
	scene_open(s, NULL);
	endpoint_aim(s->a, &s->b->local);
	endpoint_aim(s->b, &s->a->local);
	endpoint_enter(s->b, IBV_QPS_INIT);
	endpoint_enter(s->b, IBV_QPS_RTR);
	endpoint_start(s->a);
	expect_working(s);
	expect_event(s->b->context, IBV_EVENT_COMM_EST, s->b->qp);
	expect_working(s);
	expect_no_event(s->b->context);
}

CASE(reset_forgets_requests_and_allows_a_new_connection, qp_types, NEAR_AND_FAR)
{
	scene_begin(s, OPTIONS(.type = s->variant));
	expect_working(s);
	if (s->a)
		move_qp(s->a->qp, IBV_QPS_RESET);
	if (s->b) {
		post_receive(s->b, 99, 0, KIB);
		move_qp(s->b->qp, IBV_QPS_RESET);
	}
	scene_connect(s);
	expect_working(s);
}

static void enter_sqd(struct endpoint *e, bool notify)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = notify };
	int error = ibv_modify_qp(e->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY);

	need(!is_unsupported(error), "the SQD state");
	expect_ok(error);
}

CASE(sqd_holds_new_sends_and_still_receives)
{
	scene_begin(s, NULL);
	enter_sqd(s->b, false);
	wait_until(!qp_attributes(s->b->qp, IBV_QP_STATE).sq_draining);
	assert_int_equal(qp_state(s->b->qp), IBV_QPS_SQD);
	fill_pattern(s->b->memory, 64, 1);
	post(s->b, IBV_WR_RDMA_WRITE, 1, 0, 64);
	expect_working(s);
	expect_no_completion(s->b->send_cq);
	expect_zeros(s->a->memory, 64);

	move_qp(s->b->qp, IBV_QPS_RTS);
	expect_sent(s->b, 1);
	expect_pattern(s->a->memory, 64, 1);
}

CASE(sqd_announces_that_it_has_drained)
{
	scene_begin(s, NULL);
	expect_working(s);
	enter_sqd(s->a, true);
	expect_event(s->a->context, IBV_EVENT_SQ_DRAINED, s->a->qp);

	s->a->attr.retry_cnt = 2;
	expect_ok(try_step(s->a, IBV_QPS_SQD, IBV_QP_STATE | IBV_QP_RETRY_CNT));
	assert_int_equal(qp_attributes(s->a->qp, IBV_QP_RETRY_CNT).retry_cnt, 2);
	/* a device may drain afresh on every move to SQD */
	wait_until(!qp_attributes(s->a->qp, IBV_QP_STATE).sq_draining);
	move_qp(s->a->qp, IBV_QPS_RTS);
	expect_working(s);
}
