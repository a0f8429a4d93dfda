// SPDX-License-Identifier: BSD-2-Clause
/* Completion queues: both polling interfaces, events, and what outlives a QP. */
#include <endian.h>

#include "cases.h"

static struct ibv_cq_ex *create_cq(struct ibv_context *context, uint64_t wc_flags)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 64, .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct efadv_cq_init_attr dv = { .wc_flags = wc_flags };

	return own(efadv_create_cq(context, &attr, &dv, sizeof(dv)));
}

static void start_poll(struct ibv_cq_ex *cq, uint64_t id)
{
	struct ibv_poll_cq_attr attr = { 0 };
	int error;

	wait_until((error = ibv_start_poll(cq, &attr)) != ENOENT);
	expect_ok(error);
	assert_int_equal(cq->status, IBV_WC_SUCCESS);
	assert_int_equal(cq->wr_id, id);
}

/* b receives into cq, and has no address handle. */
static struct pair pair_with_receive_cq(struct ibv_cq_ex *cq, uint16_t flags)
{
	struct pair p;

	p.a = srd_open(SRD(.flags = flags, .size = 1 << 18));
	p.b = srd_open(SRD(.flags = flags, .size = 1 << 18, .pd = own(ibv_alloc_pd(cq->context)),
			   .recv_cq = ibv_cq_ex_to_cq(cq)));
	endpoint_connect(p.a, p.b);
	cleanup_now(p.b->ah);
	return p;
}

CASE(extended_poll_reads_each_field)
{
	struct ibv_cq_ex *cq = create_cq(device_open(), 0);
	struct pair p = pair_with_receive_cq(cq, 0);

	expect_error(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }), ENOENT);
	post_receive(p.b, 1, 0, 1);
	post_built(p.a, IBV_WR_RDMA_WRITE_WITH_IMM, 2, 0, 0x23456);
	start_poll(cq, 1);
	assert_int_equal(ibv_wc_read_opcode(cq), IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(ibv_wc_read_byte_len(cq), 0x23456);
	assert_int_equal(ibv_wc_read_wc_flags(cq), IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(ibv_wc_read_imm_data(cq)), TEST_IMMEDIATE);
	assert_int_equal(ibv_wc_read_qp_num(cq), p.b->qp->qp_num);
	assert_int_equal(ibv_wc_read_src_qp(cq), p.a->qp->qp_num);
	assert_int_equal(ibv_wc_read_vendor_err(cq), 0);
	assert_int_equal(ibv_wc_read_sl(cq), 0);
	assert_int_equal(ibv_wc_read_dlid_path_bits(cq), 0);
	expect_error(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
}

CASE(sender_without_an_address_handle_shows_its_gid)
{
	struct ibv_cq_ex *cq = create_cq(device_open(), EFADV_WC_EX_WITH_SGID);
	struct pair p = pair_with_receive_cq(cq, 0);
	struct efadv_cq *dv = efadv_cq_from_ibv_cq_ex(cq);
	union ibv_gid gid;

	post_receive(p.b, 1, 0, 8);
	post(p.a, IBV_WR_SEND, 2, 0, 8);
	start_poll(cq, 1);
	expect_ok(efadv_wc_read_sgid(dv, &gid));
	assert_int_equal(ibv_wc_read_slid(cq), 0xffff);
	ibv_end_poll(cq);
	assert_memory_equal(&gid, &p.a->local.path.grh.dgid, sizeof(gid));

	own(ibv_create_ah(p.b->pd, &p.a->local.path));
	post_receive(p.b, 3, 0, 8);
	post(p.a, IBV_WR_SEND, 4, 0, 8);
	start_poll(cq, 3);
	assert_int_equal(efadv_wc_read_sgid(dv, &gid), -ENOENT);
	ibv_end_poll(cq);
}

CASE(unsolicited_write_leaves_the_receive_queue_alone)
{
	struct ibv_cq_ex *cq;
	struct pair p;

	need_capability(UNSOLICITED_WRITE_RECV);
	cq = create_cq(device_open(), EFADV_WC_EX_WITH_IS_UNSOLICITED);
	p = pair_with_receive_cq(cq, EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV);
	post_receive(p.b, 77, 0, 8);
	for (uint32_t i = 0; i < 3 * DEFAULT_DEPTH; i++) {
		post_built(p.a, IBV_WR_RDMA_WRITE_WITH_IMM, i, 0, 100 + i);
		expect_sent(p.a, i);
		start_poll(cq, 0);
		assert_true(efadv_wc_is_unsolicited(efadv_cq_from_ibv_cq_ex(cq)));
		assert_int_equal(ibv_wc_read_byte_len(cq), 100 + i);
		ibv_end_poll(cq);
	}
	post(p.a, IBV_WR_SEND, 1, 0, 8);
	start_poll(cq, 77);
	assert_false(efadv_wc_is_unsolicited(efadv_cq_from_ibv_cq_ex(cq)));
	ibv_end_poll(cq);
}

CASE(failed_request_carries_the_device_status)
{
	struct pair p = srd_pair(SRD());

	p.a->remote.memory += p.b->size;
	post_built(p.a, IBV_WR_RDMA_READ, UINT64_MAX, 0, 8);
	assert_int_equal(
		expect_completion(p.a->send_cq, UINT64_MAX, IBV_WC_REM_ACCESS_ERR).vendor_err, 7);
}

CASE(qps_on_one_cq_all_complete_over_many_laps)
{
	enum {
		QPS = 5
	};
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_cq *cq = own(ibv_create_cq(pd->context, 2 * QPS, NULL, NULL, 0));
	struct endpoint *e[QPS];

	for (int i = 0; i < QPS; i++) {
		e[i] = srd_open(SRD(.pd = pd, .send_cq = cq, .recv_cq = cq));
		endpoint_aim(e[i], &e[i]->local);
		endpoint_start(e[i]);
	}
	for (int lap = 0; lap < 10 * cq->cqe; lap++) {
		unsigned int seen = 0;

		for (int i = 0; i < QPS; i++) {
			post_receive(e[i], i, 0, 8);
			post(e[i], IBV_WR_SEND, QPS + i, 8, 8);
		}
		for (int i = 0; i < 2 * QPS; i++) {
			struct ibv_wc wc = next_completion(cq);

			assert_int_equal(wc.status, IBV_WC_SUCCESS);
			assert_int_equal(wc.qp_num, e[wc.wr_id % QPS]->qp->qp_num);
			seen |= 1U << wc.wr_id;
		}
		assert_int_equal(seen, (1U << 2 * QPS) - 1);
	}
}

CASE(each_arming_gives_an_event)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_comp_channel *channel = own(ibv_create_comp_channel(pd->context));
	struct ibv_cq *cq = own(ibv_create_cq(pd->context, 8, pd, channel, 0)), *woken;
	struct pair p = srd_pair(SRD(.pd = pd, .send_cq = cq));
	void *cq_context;

	expect_refusal(ibv_req_notify_cq(cq, 1), EOPNOTSUPP, "efa-no-solicited-events");
	/* The doorbell counts events modulo 4. */
	for (int i = 0; i < 10; i++) {
		expect_ok(ibv_req_notify_cq(cq, 0));
		post_built(p.a, IBV_WR_RDMA_WRITE, i, 0, 8);
		assert_true(is_readable(channel->fd, patience_ms));
		expect_ok(ibv_get_cq_event(channel, &woken, &cq_context));
		ibv_ack_cq_events(woken, 1);
		assert_ptr_equal(cq_context, pd);
		expect_sent(p.a, i);
	}
}

CASE(cq_refuses_what_the_device_lacks)
{
	struct ibv_context *context = device_open();
	struct ibv_cq_init_attr_ex attr = { .cqe = 8,
					    .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };
	struct efadv_cq_init_attr unknown[] = { { .wc_flags = 4 }, { .flags = 2 } };
	int most = device_attributes(context).orig_attr.max_cqe;

	expect_not_created(ibv_create_cq_ex(context, &attr), EOPNOTSUPP, "cq-wc-flags");
	expect_not_created(ibv_create_cq(context, most + 1, NULL, NULL, 0), EINVAL,
			   "cq-size-range");
	attr.wc_flags = 0;
	expect_not_created(efadv_create_cq(context, &attr, &unknown[0], sizeof(*unknown)),
			   EOPNOTSUPP, "unsupported-bits");
	where_rdma_core("ignores unknown flags");
	expect_not_created(efadv_create_cq(context, &attr, &unknown[1], sizeof(*unknown)),
			   EOPNOTSUPP, "unsupported-bits");
}

/* The peer's completions show, without a poll here, that the exchange has taken place. */
static void leave_completions(struct endpoint *e)
{
	struct endpoint *peer = srd_open(SRD());

	endpoint_connect(e, peer);
	for (int i = 0; i < 4; i++) {
		post_receive(peer, 1, 0, 8);
		post(e, IBV_WR_SEND, 100 + i, 8, 8);
		expect_received(peer, 1);
		post_receive(e, 200 + i, 0, 8);
		post(peer, IBV_WR_SEND, 2, 8, 8);
		expect_sent(peer, 2);
	}
}

static void expect_only_new_completions(struct endpoint *e)
{
	unsigned int seen = 0;

	endpoint_aim(e, &e->local);
	endpoint_start(e);
	for (int i = 0; i < 4; i++) {
		post_receive(e, i, 0, 8);
		post(e, IBV_WR_SEND, 4 + i, 8, 8);
	}
	diagnostics_mark();
	for (int i = 0; i < 8; i++) {
		struct ibv_wc wc = next_completion(e->send_cq);

		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_in_range(wc.wr_id, 0, 7);
		seen |= 1U << wc.wr_id;
	}
	assert_int_equal(seen, 0xff);
	expect_no_completion(e->send_cq);
	assert_string_equal(diagnostics_rule(), "");
}

CASE(unread_completions_end_with_their_qp)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_cq *cq = own(ibv_create_cq(pd->context, 64, NULL, NULL, 0));
	const struct srd_options options = { .pd = pd, .send_cq = cq, .recv_cq = cq };
	struct endpoint *neighbour = srd_open(&options), *e = srd_open(&options);

	where_rdma_core("fails the poll that meets one");
	leave_completions(e);
	cleanup_now(e->qp);
	expect_only_new_completions(neighbour);

	e = srd_open(&options);
	leave_completions(e);
	cleanup_now(e->qp);
	expect_only_new_completions(srd_open(&options)); /* most likely with the same number */

	e = srd_open(&options);
	leave_completions(e);
	endpoint_enter(e, IBV_QPS_RESET);
	expect_only_new_completions(e);
}
