// SPDX-License-Identifier: BSD-2-Clause
/* The ibv_wr_* interface, and the operations that only it offers. */
#include <endian.h>

#include "suite.h"

enum {
	SEND_OPS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	RDMA_OPS = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
		   IBV_QP_EX_WITH_RDMA_READ,
	ATOMIC_OPS = IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
};

static struct ibv_qp *try_create(struct ibv_pd *pd, enum ibv_qp_type type, uint64_t send_ops)
{
	struct ibv_cq *cq = own(ibv_create_cq(pd->context, 8, NULL, NULL, 0));
	struct ibv_qp_init_attr_ex init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 1, 1, 1, 1 },
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = send_ops,
	};

	return ibv_create_qp_ex(pd->context, &init);
}

static void need_send_ops(enum ibv_qp_type type, uint64_t send_ops)
{
	own_or_skip(try_create(own(ibv_alloc_pd(device_open())), type, send_ops),
		    "these ibv_wr_* operations");
}

static struct ibv_qp_ex *start_batch(struct endpoint *e)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(e->qp);

	check(qp, "the QP is not extended");
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void set_range(struct ibv_qp_ex *qp, struct endpoint *e, size_t offset, uint32_t length)
{
	ibv_wr_set_sge(qp, e->mr->lkey, (uintptr_t)e->memory + offset, length);
}

CASE(one_batch_sends_writes_and_reads, .places = EACH_PATH)
{
	need_send_ops(IBV_QPT_RC, SEND_OPS | RDMA_OPS);
	scene_begin(s, OPTIONS(.send_ops = SEND_OPS | RDMA_OPS, .sges = 2));
	if (s->b) {
		post_receive(s->b, 0, 0, KIB);
		post_receive(s->b, 1, KIB, KIB);
		post_receive(s->b, 3, 0, 0);
	}
	if (s->a) {
		struct ibv_sge halves[] = { endpoint_sge(s->a, KIB, 24),
					    endpoint_sge(s->a, KIB + 24, 1000) };
		struct endpoint_address *remote = &s->a->remote;
		struct ibv_qp_ex *qp = start_batch(s->a);

		fill_pattern(s->a->memory, 4 * KIB, 1);
		qp->wr_id = 0;
		ibv_wr_send(qp);
		set_range(qp, s->a, 0, KIB);
		qp->wr_id = 1;
		ibv_wr_send_imm(qp, htobe32(11));
		ibv_wr_set_sge_list(qp, 2, halves);
		qp->wr_id = 2;
		ibv_wr_rdma_write(qp, remote->rkey, remote->memory + 2 * KIB);
		set_range(qp, s->a, 2 * KIB, KIB);
		qp->wr_id = 3;
		ibv_wr_rdma_write_imm(qp, remote->rkey, remote->memory + 3 * KIB, htobe32(33));
		set_range(qp, s->a, 3 * KIB, KIB);
		qp->wr_id = 4;
		ibv_wr_rdma_read(qp, remote->rkey, remote->memory);
		set_range(qp, s->a, 4 * KIB, 4 * KIB);
		expect_ok(ibv_wr_complete(qp));
		for (int id = 0; id < 5; id++)
			expect_sent(s->a, id);
		expect_pattern(s->a->memory + 4 * KIB, 4 * KIB, 1);
	}
	if (s->b) {
		expect_received(s->b, 0);
		assert_int_equal(be32toh(expect_received(s->b, 1).imm_data), 11);
		assert_int_equal(be32toh(expect_received(s->b, 3).imm_data), 33);
	}
	meet(s);
	expect_working(s); /* ibv_post_send() serves the same QP */
}

CASE(atomics_work)
{
	struct ibv_qp_ex *qp;

	need_send_ops(IBV_QPT_RC, ATOMIC_OPS);
	scene_begin(s, OPTIONS(.send_ops = ATOMIC_OPS));
	*word_at(s->b, 0) = 10;
	qp = start_batch(s->a);
	qp->wr_id = 1;
	ibv_wr_atomic_fetch_add(qp, s->a->remote.rkey, s->a->remote.memory, 5);
	set_range(qp, s->a, 0, 8);
	qp->wr_id = 2;
	ibv_wr_atomic_cmp_swp(qp, s->a->remote.rkey, s->a->remote.memory, 15, 77);
	set_range(qp, s->a, 8, 8);
	expect_ok(ibv_wr_complete(qp));
	expect_sent(s->a, 1);
	expect_sent(s->a, 2);
	assert_int_equal(*word_at(s->a, 0), 10);
	assert_int_equal(*word_at(s->a, 8), 15);
	assert_int_equal(*word_at(s->b, 0), 77);
}

static void add_send(struct ibv_qp_ex *qp, struct endpoint *a, uint64_t id)
{
	qp->wr_id = id;
	ibv_wr_send(qp);
	if (a->ah)
		ibv_wr_set_ud_addr(qp, a->ah, a->remote.qp_num, TEST_QKEY);
}

CASE(inline_data_is_copied_by_the_setter, qp_types)
{
	size_t header = s->variant == IBV_QPT_UD ? GRH_SIZE : 0;
	uint8_t data[32];
	struct ibv_data_buf parts[] = { { data, 5 }, { data + 5, sizeof(data) - 5 } };
	struct ibv_qp_ex *qp;

	need_send_ops(s->variant, SEND_OPS);
	scene_begin(s,
		    OPTIONS(.type = s->variant, .send_ops = SEND_OPS, .inline_size = sizeof(data)));
	post_receive(s->b, 1, 0, KIB);
	post_receive(s->b, 2, KIB, KIB);
	qp = start_batch(s->a);
	qp->wr_flags |= IBV_SEND_INLINE;
	fill_pattern(data, sizeof(data), 1);
	add_send(qp, s->a, 1);
	ibv_wr_set_inline_data(qp, data, sizeof(data));
	fill_pattern(data, sizeof(data), 2);
	add_send(qp, s->a, 2);
	ibv_wr_set_inline_data_list(qp, 2, parts);
	explicit_bzero(data, sizeof(data));
	expect_ok(ibv_wr_complete(qp));
	for (int id = 1; id <= 2; id++) {
		assert_int_equal(expect_received(s->b, id).byte_len, header + sizeof(data));
		expect_pattern(s->b->memory + (id - 1) * KIB + header, sizeof(data), id);
	}
}

enum {
	ABORTED,
	TOO_MANY_SGES,
	TOO_MUCH_INLINE,
	TOO_MANY_REQUESTS
};
static const struct variant endings[] = {
	{ "aborted", ABORTED },
	{ "too-many-sges", TOO_MANY_SGES },
	{ "too-much-inline", TOO_MUCH_INLINE },
	{ "too-many-requests", TOO_MANY_REQUESTS },
	{ 0 },
};

CASE(batch_that_fails_posts_nothing, endings)
{
	struct ibv_qp_ex *qp;

	need_send_ops(adapter.any_qp_type, SEND_OPS);
	scene_begin(s, OPTIONS(.type = adapter.any_qp_type, .send_ops = SEND_OPS));
	qp = start_batch(s->a);
	for (uint32_t i = 0; i <= (s->variant == TOO_MANY_REQUESTS ? s->a->cap.max_send_wr : 0);
	     i++) {
		add_send(qp, s->a, 1);
		set_range(qp, s->a, 0, 8);
	}
	add_send(qp, s->a, 2);
	if (s->variant == TOO_MANY_SGES)
		ibv_wr_set_sge_list(qp, s->a->cap.max_send_sge + 1, (struct ibv_sge *)s->a->memory);
	else if (s->variant == TOO_MUCH_INLINE)
		ibv_wr_set_inline_data(qp, s->a->memory, s->a->cap.max_inline_data + 1);
	else
		set_range(qp, s->a, 0, 8);
	if (s->variant == ABORTED)
		ibv_wr_abort(qp);
	else
		check(ibv_wr_complete(qp), "the batch was posted");

	post_receive(s->b, 3, 0, KIB);
	qp = start_batch(s->a);
	add_send(qp, s->a, 3);
	set_range(qp, s->a, 0, 20);
	expect_ok(ibv_wr_complete(qp));
	expect_sent(s->a, 3);
	expect_received(s->b, 3);
}

CASE(operations_must_suit_the_transport)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));

	assert_null(try_create(pd, IBV_QPT_UD, IBV_QP_EX_WITH_RDMA_READ));
	assert_null(try_create(pd, adapter.any_qp_type, UINT64_C(1) << 40));
	assert_null(ibv_qp_to_qp_ex(open_endpoint(OPTIONS(.type = adapter.any_qp_type))->qp));
}

static void write_atomically(struct endpoint *a, size_t offset, uint64_t value)
{
	struct ibv_qp_ex *qp = start_batch(a);

	qp->wr_id = 1;
	ibv_wr_atomic_write(qp, a->remote.rkey, a->remote.memory + offset, &value);
	expect_ok(ibv_wr_complete(qp));
}

CASE(atomic_write_stores_one_aligned_word, .places = EACH_PATH)
{
	const uint64_t value = 0x1122334455667788;

	need_send_ops(IBV_QPT_RC, IBV_QP_EX_WITH_ATOMIC_WRITE);
	scene_begin(s, OPTIONS(.send_ops = IBV_QP_EX_WITH_ATOMIC_WRITE));
	if (s->a) {
		write_atomically(s->a, 8, value);
		assert_int_equal(expect_sent(s->a, 1).opcode, IBV_WC_ATOMIC_WRITE);
		write_atomically(s->a, 20, value);
		expect_completion(s->a->send_cq, 1, IBV_WC_REM_INV_REQ_ERR);
	}
	meet(s);
	if (s->b) {
		assert_int_equal(*word_at(s->b, 8), value);
		expect_zeros(word_at(s->b, 16), 16);
	}
}

static void flush(struct endpoint *a, uint64_t id, size_t length, enum ibv_selectivity_level level)
{
	struct ibv_qp_ex *qp = start_batch(a);

	qp->wr_id = id;
	ibv_wr_flush(qp, a->remote.rkey, a->remote.memory, length, IBV_FLUSH_GLOBAL, level);
	expect_ok(ibv_wr_complete(qp));
}

static void begin_flushable(struct scene *s, unsigned int mr_access)
{
	need_send_ops(IBV_QPT_RC, IBV_QP_EX_WITH_FLUSH);
	scene_open(s,
		   OPTIONS(.send_ops = IBV_QP_EX_WITH_FLUSH | RDMA_OPS, .extra_access = mr_access));
	if (s->b)
		s->b->attr.qp_access_flags |= IBV_ACCESS_FLUSH_GLOBAL;
	scene_connect(s);
}

CASE(flush_follows_the_writes_before_it_and_checks_its_range, .places = NEAR_AND_FAR)
{
	begin_flushable(s, IBV_ACCESS_FLUSH_GLOBAL);
	if (!s->a)
		return;
	post(s->a, IBV_WR_RDMA_WRITE, 1, 0, 8 * KIB);
	flush(s->a, 2, 8 * KIB, IBV_FLUSH_RANGE);
	expect_sent(s->a, 1);
	assert_int_equal(expect_sent(s->a, 2).opcode, IBV_WC_FLUSH);
	flush(s->a, 3, 8, IBV_FLUSH_MR);
	expect_sent(s->a, 3);
	flush(s->a, 4, DEFAULT_SIZE + 1, IBV_FLUSH_RANGE);
	expect_completion(s->a->send_cq, 4, IBV_WC_REM_ACCESS_ERR);
}

CASE(flush_needs_its_access_flag)
{
	begin_flushable(s, 0);
	flush(s->a, 1, 8, IBV_FLUSH_RANGE);
	expect_completion(s->a->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
}
