// SPDX-License-Identifier: BSD-2-Clause
/* Fetch-and-add and compare-and-swap. */
#include "suite.h"

static void need_atomics(void)
{
	need(adapter.attr.atomic_cap != IBV_ATOMIC_NONE, "atomics");
}

/* Returns the value that the target's first word had. */
static uint64_t apply(struct endpoint *a, enum ibv_wr_opcode opcode, uint64_t compare_add,
		      uint64_t swap)
{
	struct request request;
	struct ibv_wc wc;

	request_init(&request, a, opcode, 1, 0, 8);
	request.wr.wr.atomic.compare_add = compare_add;
	request.wr.wr.atomic.swap = swap;
	request_post(&request, a);
	wc = expect_sent(a, 1);
	assert_int_equal(wc.opcode,
			 opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD);
	assert_int_equal(wc.byte_len, 8);
	return *word_at(a, 0);
}

CASE(operations_return_the_old_value_and_store_the_new, .places = EVERYWHERE)
{
	const uint64_t first = 0x01020304ffffffff, swapped = 0xf1f2f3f4f5f6f7f8;

	need_atomics();
	scene_begin(s, NULL);
	if (s->b)
		*word_at(s->b, 0) = first;
	meet(s);
	if (s->a) {
		assert_int_equal(apply(s->a, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0), first);
		assert_int_equal(apply(s->a, IBV_WR_ATOMIC_CMP_AND_SWP, first, 5), first + 1);
		assert_int_equal(apply(s->a, IBV_WR_ATOMIC_CMP_AND_SWP, first + 1, swapped),
				 first + 1);
		assert_int_equal(apply(s->a, IBV_WR_ATOMIC_FETCH_AND_ADD, -swapped + 7, 0),
				 swapped);
	}
	meet(s);
	if (s->b) {
		assert_int_equal(*word_at(s->b, 0), 7);
		expect_zeros(word_at(s->b, 8), 8);
	}
}

CASE(misaligned_address_is_an_invalid_request, .places = EACH_PATH)
{
	struct request request;

	need_atomics();
	scene_begin(s, NULL);
	if (s->a) {
		request_init(&request, s->a, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0, 8);
		request.wr.wr.atomic.remote_addr += 4;
		request_post(&request, s->a);
		expect_completion(s->a->send_cq, 1, IBV_WC_REM_INV_REQ_ERR);
	}
	meet(s);
	if (s->b) {
		expect_state(s->b, IBV_QPS_ERR);
		expect_zeros(s->b->memory, 16);
	}
}

CASE(result_buffer_must_hold_eight_bytes)
{
	struct request request;

	need_atomics();
	scene_begin(s, NULL);
	*word_at(s->b, 0) = UINT64_MAX / 3;
	request_init(&request, s->a, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0, 4);
	if (request_try_post(&request, s->a) != EINVAL)
		expect_completion(s->a->send_cq, 1, IBV_WC_LOC_LEN_ERR);
	expect_zeros(s->a->memory + 4, 8);
}

enum {
	ADDS = 400,
	WINDOW = 8
};

static void add_many(struct endpoint *e, uint64_t *fetched)
{
	struct request request;

	for (int i = 0; i < ADDS + WINDOW; i++) {
		if (i >= WINDOW)
			expect_sent(e, i - WINDOW);
		if (i >= ADDS)
			continue;
		request_init(&request, e, IBV_WR_ATOMIC_FETCH_AND_ADD, i, 8 * i, 8);
		request_aim(&request, e->remote.memory, e->remote.rkey);
		request_post(&request, e);
	}
	memcpy(fetched, e->memory, ADDS * sizeof(*fetched));
}

/* b adds to its own word through a second connection while a adds to it from afar. */
CASE(concurrent_additions_each_see_a_different_value, .places = THREADS | PROCESSES | BUFFERS)
{
	uint64_t fetched[2][ADDS];
	bool seen[2 * ADDS] = { false };
	struct endpoint *adder;

	need_atomics();
	scene_begin(s, NULL);
	adder = s->a;
	if (s->b) {
		struct endpoint *responder = open_endpoint(OPTIONS(.pd = s->b->pd));

		adder = open_endpoint(NULL);
		responder->local.memory = s->b->local.memory;
		responder->local.rkey = s->b->local.rkey;
		endpoint_connect(adder, responder);
	}
	meet(s);
	add_many(adder, fetched[s->plays_b]);
	tell_a(s, fetched[1], sizeof(fetched[1]));
	meet(s);
	if (s->b) {
		assert_int_equal(*word_at(s->b, 0), 2 * ADDS);
		return;
	}
	for (int i = 0; i < 2 * ADDS; i++) {
		uint64_t value = fetched[i % 2][i / 2];

		check(value < 2 * ADDS && !seen[value],
		      "value %ju was fetched twice, or is too large", (uintmax_t)value);
		seen[value] = true;
	}
}
