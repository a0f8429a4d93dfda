// SPDX-License-Identifier: BSD-2-Clause
/* A QP is one ordered stream, and one-sided operations need nothing of the target. */
#include "suite.h"

/* Makes no verbs call, and looks often enough to catch a copy that is out of order. */
static void spin_until_byte_is(const uint8_t *byte, uint8_t value)
{
	uint64_t start = monotonic_ns();

	for (unsigned int spins = 1; load_byte(byte) != value; spins++)
		if (spins % 20000 == 0)
			keep_waiting_at(HERE, start, "the last byte of a write");
}

CASE(last_byte_of_a_write_lands_last, .places = THREADS | PROCESSES | BUFFERS)
{
	static const uint32_t lengths[] = { 8, 64, 200, 1000, 4096, 9000, 65536 };
	struct endpoint *e;

	scene_begin(s, NULL);
	e = s->a ?: s->b;
	for (int round = 1; round <= 140; round++) {
		uint32_t length = lengths[round % ARRAY_SIZE(lengths)];

		meet(s);
		if (s->a) {
			memset(e->memory, round, length);
			post(e, IBV_WR_RDMA_WRITE, round, 0, length);
			expect_sent(e, round);
			continue;
		}
		spin_until_byte_is(e->memory + length - 1, round);
		for (uint32_t i = length; i-- > 0;)
			check(e->memory[i] == round,
			      "byte %u of %u was stale after the last had landed", i, length);
	}
}

CASE(write_lands_while_neither_side_makes_a_call, .places = EACH_PATH)
{
	scene_begin(s, NULL);
	sleep_ms(QUIET_MS); /* lets any helper thread fall asleep */
	if (s->a) {
		fill_pattern(s->a->memory, DEFAULT_SIZE, 1);
		post(s->a, IBV_WR_RDMA_WRITE, 1, 0, DEFAULT_SIZE);
	}
	if (s->b) {
		wait_until(load_byte(s->b->memory + DEFAULT_SIZE - 1));
		expect_pattern(s->b->memory, DEFAULT_SIZE, 1);
	}
}

CASE(requests_complete_after_the_target_stops_polling, basic_opcodes, PROCESSES)
{
	enum ibv_wr_opcode opcode = scene_opcode(s);
	struct ibv_wc wc;

	scene_begin(s, NULL);
	if (s->b) {
		post_receive(s->b, 1, 0, 8);
		for (int i = 0; i < 100; i++)
			assert_int_equal(ibv_poll_cq(s->b->recv_cq, 1, &wc), 0);
	}
	meet(s);
	if (s->a) {
		post(s->a, opcode, 2, 0, 8);
		expect_sent(s->a, 2);
	}
}

CASE(send_arrives_after_the_writes_before_it, .places = EACH_PATH)
{
	enum {
		LENGTH = 200000
	};

	scene_begin(s, OPTIONS(.size = LENGTH));
	for (int round = 0; round < 3; round++) {
		if (s->b)
			post_receive(s->b, round, 0, 0);
		meet(s);
		if (s->a) {
			fill_pattern(s->a->memory, LENGTH, round);
			post(s->a, IBV_WR_RDMA_WRITE, 1, 0, LENGTH - 8);
			post(s->a, IBV_WR_RDMA_WRITE, 2, LENGTH - 8, 8);
			post(s->a, IBV_WR_SEND, 3, 0, 0);
		}
		if (s->b) {
			expect_received(s->b, round);
			expect_pattern(s->b->memory, LENGTH, round);
		}
		for (int id = 1; s->a && id <= 3; id++)
			expect_sent(s->a, id);
	}
}

CASE(write_waits_behind_a_send_that_has_no_receive, .places = EACH_PATH)
{
	scene_begin(s, NULL);
	if (s->a) {
		fill_pattern(s->a->memory, DEFAULT_SIZE, 1);
		post(s->a, IBV_WR_SEND, 1, 0, 0);
		post(s->a, IBV_WR_RDMA_WRITE, 2, 0, DEFAULT_SIZE);
		expect_no_completion(s->a->send_cq);
	}
	meet(s);
	if (s->b) {
		expect_zeros(s->b->memory, DEFAULT_SIZE);
		post_receive(s->b, 1, 0, 0);
	}
	if (s->a) {
		expect_sent(s->a, 1);
		expect_sent(s->a, 2);
	}
	meet(s);
	if (s->b)
		expect_pattern(s->b->memory, DEFAULT_SIZE, 1);
}

static void post_at(struct endpoint *a, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
		    size_t remote_offset, uint32_t length, unsigned int flags)
{
	struct request request;

	request_init(&request, a, opcode, id, offset, length);
	request_aim(&request, a->remote.memory + remote_offset, a->remote.rkey);
	request.wr.send_flags |= flags;
	request_post(&request, a);
}

CASE(read_sees_the_writes_before_it, .places = EACH_PATH)
{
	enum {
		LENGTH = 20000
	};

	scene_begin(s, NULL);
	if (!s->a)
		return;
	fill_pattern(s->a->memory, LENGTH, 1);
	fill_pattern(s->a->memory + LENGTH, 8, 2);
	post_at(s->a, IBV_WR_RDMA_WRITE, 1, LENGTH, 0, 8, 0);
	post_at(s->a, IBV_WR_RDMA_WRITE, 2, 0, 0, LENGTH, 0);
	post_at(s->a, IBV_WR_RDMA_WRITE, 3, LENGTH, LENGTH, 8, 0);
	post_at(s->a, IBV_WR_RDMA_READ, 4, 32 * KIB, 0, LENGTH + 8, 0);
	for (int id = 1; id <= 4; id++)
		expect_sent(s->a, id);
	expect_pattern(s->a->memory + 32 * KIB, LENGTH, 1);
	expect_pattern(s->a->memory + 32 * KIB + LENGTH, 8, 2);
}

CASE(fence_waits_for_the_read_before_it, .places = EACH_PATH)
{
	enum {
		LENGTH = 30000
	};

	scene_begin(s, NULL);
	if (s->b)
		fill_pattern(s->b->memory, LENGTH, 1);
	meet(s);
	if (s->a) {
		post_at(s->a, IBV_WR_RDMA_READ, 1, 0, 0, LENGTH, 0);
		post_at(s->a, IBV_WR_RDMA_WRITE, 2, 0, 32 * KIB, LENGTH, IBV_SEND_FENCE);
		expect_sent(s->a, 1);
		expect_sent(s->a, 2);
	}
	meet(s);
	if (s->b)
		expect_pattern(s->b->memory + 32 * KIB, LENGTH, 1);
}

CASE(more_reads_than_max_rd_atomic_wait_their_turn, .places = PROCESSES)
{
	scene_open(s, NULL);
	if (s->a)
		s->a->attr.max_rd_atomic = 1;
	if (s->b) {
		s->b->attr.max_dest_rd_atomic = 1;
		fill_pattern(s->b->memory, DEFAULT_DEPTH * KIB, 1);
	}
	scene_connect(s);
	if (!s->a)
		return;
	for (int i = 0; i < DEFAULT_DEPTH; i++)
		post(s->a, IBV_WR_RDMA_READ, i, i * KIB, KIB);
	for (int i = 0; i < DEFAULT_DEPTH; i++)
		expect_sent(s->a, i);
	expect_pattern(s->a->memory, DEFAULT_DEPTH * KIB, 1);
}

CASE(stalled_qp_holds_up_no_other, .places = PROCESSES)
{
	struct scene stalled = *s;

	scene_begin(&stalled, NULL);
	scene_begin(s, OPTIONS(.pd = (stalled.a ?: stalled.b)->pd));
	for (int i = 0; stalled.a && i < DEFAULT_DEPTH; i++)
		post(stalled.a, IBV_WR_SEND, i, 0, 8 * KIB);
	for (int i = 0; i < 8; i++)
		transfer(s, IBV_WR_SEND, 64, 8 * KIB);
}
