// SPDX-License-Identifier: BSD-2-Clause
/* What EFA cannot do is refused with rdma-core's errno and a reason, and leaves no mark. */
#include "cases.h"

static void expect_working(struct pair p)
{
	post_receive(p.b, 1001, 0, 8);
	post(p.a, IBV_WR_SEND, 1002, 0, 8);
	expect_sent(p.a, 1002);
	expect_received(p.b, 1001);
}

CASE(an_address_handle_needs_a_gid_that_an_adapter_has)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_ah_attr path = port_address(pd->context);

	path.grh.dgid.raw[15] ^= 1;
	expect_not_created(ibv_create_ah(pd, &path), EINVAL, "efa-ah-gid");
}

/* Changes one thing in attributes that work. */
#define expect_no_qp(e, change, error, rule)                                                       \
	do {                                                                                       \
		struct ibv_qp_init_attr_ex init = srd_attributes(e);                               \
		struct efadv_qp_init_attr dv = { 0 };                                              \
                                                                                                   \
		(change);                                                                          \
		expect_not_created(efadv_create_qp_ex((e)->context, &init, &dv, sizeof(dv)),       \
				   error, rule);                                                   \
	} while (0)

CASE(srd_qp_refuses_what_the_device_lacks)
{
	struct endpoint *e = srd_open(SRD());

	expect_no_qp(e, init.qp_type = IBV_QPT_RC, EINVAL, "efa-qp-type");
	expect_no_qp(e, dv.driver_qp_type = 1, EOPNOTSUPP, "efa-qp-type");
	expect_no_qp(e, dv.comp_mask = 1, EINVAL, "unsupported-bits");
	expect_no_qp(e, dv.reserved = 1, EINVAL, "unsupported-bits");
	expect_no_qp(e, dv.flags = 0x100, EOPNOTSUPP, "unsupported-bits");
	expect_no_qp(e, dv.wr_flags = 2, EOPNOTSUPP, "unsupported-bits");
	expect_no_qp(e, init.send_ops_flags |= IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD, EOPNOTSUPP,
		     "qp-send-ops");
	expect_no_qp(e, init.recv_cq = NULL, EINVAL, "missing-argument");
	expect_no_qp(e, init.cap.max_send_sge = 99, EINVAL, "qp-cap-range");
	expect_no_qp(e, init.cap.max_recv_sge = 99, EINVAL, "qp-cap-range");
	expect_no_qp(e, init.cap.max_inline_data = 81, EINVAL, "qp-cap-range");
	expect_no_qp(e, init.cap.max_send_wr = 1 << 20, EINVAL, "qp-cap-range");
	expect_no_qp(e, init.cap.max_recv_wr = 1U << 31, EINVAL, "qp-cap-range");
}

CASE(plain_qp_is_ud_without_rdma)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_DRIVER };
	struct endpoint *e = srd_open(SRD());
	struct ibv_qp_init_attr_ex init = srd_attributes(e);

	init.qp_type = IBV_QPT_UD;
	expect_not_created(ibv_create_qp_ex(e->context, &init), EOPNOTSUPP, "qp-send-ops");
	init.send_ops_flags = IBV_QP_EX_WITH_SEND;
	own(ibv_create_qp_ex(e->context, &init));
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		init.qp_type = types[i];
		expect_not_created(ibv_create_qp_ex(e->context, &init), EOPNOTSUPP, "efa-qp-type");
	}
}

CASE(transitions_and_regions_say_what_is_wrong)
{
	struct endpoint *e = srd_open(SRD());
	int mask = qp_required_mask(IBV_QPT_UD, IBV_QPS_INIT);

	e->attr.qp_state = IBV_QPS_INIT;
	expect_refusal(ibv_modify_qp(e->qp, &e->attr, mask & ~IBV_QP_QKEY), EINVAL,
		       "qp-attr-missing");
	expect_refusal(ibv_modify_qp(e->qp, &e->attr, mask | IBV_QP_ACCESS_FLAGS), EOPNOTSUPP,
		       "unsupported-bits");
	assert_int_equal(qp_state(e->qp), IBV_QPS_RESET);
	expect_not_created(ibv_reg_mr(e->pd, e->memory, e->size, FULL_ACCESS), EOPNOTSUPP,
			   "unsupported-bits");
}

CASE(posting_needs_the_right_state)
{
	struct pair p = srd_pair(SRD());
	struct ibv_sge sge = endpoint_sge(p.a, 0, 8);
	struct request request;

	request_init(&request, p.a, IBV_WR_SEND, 1, 0, 8);
	for (enum ibv_qp_state next = IBV_QPS_RESET; next <= IBV_QPS_RTR; next++) {
		endpoint_enter(p.a, next);
		expect_refusal(request_try_post(&request, p.a), EINVAL, "post-qp-state");
		if (next == IBV_QPS_RESET)
			expect_refusal(try_post_receive(p.a, 1, &sge, 1), EINVAL, "post-qp-state");
	}
	endpoint_enter(p.a, IBV_QPS_RTS);
	expect_working(p);
	endpoint_enter(p.a, IBV_QPS_ERR);
	expect_refusal(request_try_post(&request, p.a), EINVAL, "post-qp-state");
	expect_refusal(try_post_receive(p.a, 1, &sge, 1), EINVAL, "post-qp-state");
}

/* Changes one thing in the second of two requests. The first goes out. */
#define expect_second_refused(p, change, rule)                                                     \
	do {                                                                                       \
		struct request first, second;                                                      \
		struct ibv_send_wr *wr = &second.wr, *bad = NULL;                                  \
                                                                                                   \
		request_init(&first, (p).a, IBV_WR_SEND, 1, 0, 8);                                 \
		request_init(&second, (p).a, IBV_WR_SEND, 2, 0, 33);                               \
		first.wr.next = wr;                                                                \
		(change);                                                                          \
		post_receive((p).b, 3, 0, 8);                                                      \
		expect_refusal(ibv_post_send((p).a->qp, &first.wr, &bad), EINVAL, rule);           \
		assert_ptr_equal(bad, wr);                                                         \
		expect_sent((p).a, 1);                                                             \
		expect_received((p).b, 3);                                                         \
	} while (0)

CASE(post_send_stops_at_a_bad_request)
{
	struct pair p = srd_pair(SRD(.inline_size = 32));

	expect_second_refused(p, wr->send_flags = 0, "efa-unsignaled-send");
	expect_second_refused(p, wr->send_flags |= IBV_SEND_FENCE, "post-send-flags");
	expect_second_refused(p, wr->send_flags |= IBV_SEND_INLINE, "post-inline-too-long");
	expect_second_refused(p, wr->opcode = IBV_WR_RDMA_WRITE, "post-opcode");
	expect_second_refused(p, wr->num_sge = SRD_SGES + 1, "post-too-many-sges");
	expect_working(p);
	where_rdma_core("checks no address");
	expect_second_refused(p, wr->wr.ud.ah = NULL, "post-ah");
	expect_second_refused(p, wr->wr.ud.remote_qpn += 1 << 16, "efa-remote-qpn");
	expect_second_refused(p, wr->num_sge = -1, "post-too-many-sges");
	expect_working(p);
}

CASE(sq_sig_all_signals_every_request)
{
	struct pair p = srd_pair(SRD(.signal_all = true));
	struct request request;

	request_init(&request, p.a, IBV_WR_SEND, 1, 0, 8);
	request.wr.send_flags = 0;
	post_receive(p.b, 2, 0, 8);
	request_post(&request, p.a);
	expect_sent(p.a, 1);
}

/* Follows a good write with a bad step. Neither goes out. */
#define expect_batch_refused(p, step, rule)                                                        \
	do {                                                                                       \
		struct ibv_qp_ex *qp = ibv_qp_to_qp_ex((p).a->qp);                                 \
                                                                                                   \
		diagnostics_mark();                                                                \
		ibv_wr_start(qp);                                                                  \
		build_request((p).a, IBV_WR_RDMA_WRITE, 1, 0, 8);                                  \
		(step);                                                                            \
		expect_error(ibv_wr_complete(qp), EINVAL);                                         \
		expect_rule_at(HERE, rule);                                                        \
		expect_working(p);                                                                 \
	} while (0)

CASE(bad_step_drops_the_whole_batch)
{
	struct pair p = srd_pair(SRD(.inline_size = 32));
	struct ibv_sge sges[SRD_SGES + 1] = { 0 };
	struct endpoint *a = p.a;

	expect_batch_refused(p, ibv_wr_set_sge_list(begin_request(a, IBV_WR_SEND, 2, 0), 3, sges),
			     "post-too-many-sges");
	expect_batch_refused(p,
			     ibv_wr_set_sge_list(begin_request(a, IBV_WR_RDMA_READ, 2, 0), 2, sges),
			     "post-too-many-sges");
	expect_batch_refused(p,
			     ibv_wr_set_inline_data(begin_request(a, IBV_WR_SEND, 2, 0), sges, 33),
			     "post-inline-too-long");
	expect_batch_refused(
		p, ibv_wr_set_inline_data(begin_request(a, IBV_WR_RDMA_WRITE, 2, 0), sges, 8),
		"post-inline-opcode");
	expect_batch_refused(p, (qp->wr_flags = 0, ibv_wr_send(qp)), "efa-unsignaled-send");
	where_rdma_core("posts a request with no address, and crashes on an atomic");
	expect_batch_refused(p, ibv_wr_send(qp), "post-no-address");
	expect_batch_refused(p, ibv_wr_atomic_fetch_add(qp, 0, 0, 1), "post-opcode");
	expect_batch_refused(
		p, ibv_wr_set_inline_data(begin_request(a, IBV_WR_RDMA_READ, 2, 0), sges, 8),
		"post-inline-opcode");
	ibv_wr_start(ibv_qp_to_qp_ex(a->qp));
	ibv_wr_set_sge_list(ibv_qp_to_qp_ex(a->qp), 1, sges);
	expect_error(ibv_wr_complete(ibv_qp_to_qp_ex(a->qp)), EINVAL);
	expect_rule_at(HERE, "post-setter");
}

CASE(queues_hold_exactly_what_was_granted)
{
	struct pair p = srd_pair(SRD(.depth = 40));
	struct ibv_sge sges[SRD_SGES + 1] = { endpoint_sge(p.b, 0, 8) };
	struct request request;

	expect_refusal(try_post_receive(p.b, 0, sges, SRD_SGES + 1), EINVAL, "post-too-many-sges");
	for (uint32_t i = 0; i < p.b->cap.max_recv_wr; i++)
		post_receive(p.b, i, 0, 8);
	expect_refusal(try_post_receive(p.b, 0, sges, 1), ENOMEM, "post-queue-full");
	for (uint32_t i = 0; i < p.a->cap.max_send_wr; i++)
		post(p.a, IBV_WR_SEND, i, 0, 8);
	request_init(&request, p.a, IBV_WR_SEND, 0, 0, 8);
	expect_refusal(request_try_post(&request, p.a), ENOMEM, "post-queue-full");

	/* Polling makes room; the device's progress does not. */
	assert_int_equal(next_completion(p.b->recv_cq).status, IBV_WC_SUCCESS);
	expect_ok(try_post_receive(p.b, 0, sges, 1));
	expect_refusal(request_try_post(&request, p.a), ENOMEM, "post-queue-full");
	assert_int_equal(next_completion(p.a->send_cq).status, IBV_WC_SUCCESS);
	request_post(&request, p.a);
}

CASE(receive_needs_an_sge)
{
	struct pair p = srd_pair(SRD());

	where_rdma_core("accepts a receive that it never posts");
	expect_refusal(try_post_receive(p.b, 1, NULL, 0), EINVAL, "efa-empty-receive");
	expect_working(p);
}

CASE(qp_without_a_receive_queue_sends)
{
	struct pair p = { srd_open(SRD()), srd_open(SRD()) };
	struct ibv_qp_init_attr_ex init = srd_attributes(p.a);
	struct efadv_qp_init_attr dv = { 0 };
	struct ibv_sge sge = endpoint_sge(p.a, 0, 8);

	init.cap.max_recv_wr = 0;
	p.a->qp = own(efadv_create_qp_ex(p.a->context, &init, &dv, sizeof(dv)));
	endpoint_connect(p.a, p.b);
	expect_working(p);
	where_rdma_core("crashes");
	expect_refusal(try_post_receive(p.a, 1, &sge, 1), ENOMEM, "post-queue-full");
}
