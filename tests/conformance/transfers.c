// SPDX-License-Identifier: BSD-2-Clause
/* Sends, writes and reads put the right bytes in the right place. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suite.h"

static const struct variant immediate_opcodes[] = {
	{ "send", IBV_WR_SEND_WITH_IMM },
	{ "write", IBV_WR_RDMA_WRITE_WITH_IMM },
	{ 0 },
};

CASE(sizes_around_each_power_of_two, data_opcodes, EVERYWHERE)
{
	scene_begin(s, OPTIONS(.size = 80 * KIB));
	for (uint32_t size = 2; size <= 64 * KIB; size *= 2)
		for (uint32_t length = size - 1; length <= size + 1; length++)
			transfer(s, s->variant, 4 * KIB - length % 61, length);
}

CASE(every_small_size, outgoing_opcodes, PROCESSES)
{
	scene_begin(s, OPTIONS(.type = scene_qp_type(s)));
	for (uint32_t length = 0; length <= 160; length++)
		transfer(s, s->variant, 64 + length % 8, length);
}

CASE(several_mebibytes, data_opcodes, EACH_PATH)
{
	scene_begin(s, OPTIONS(.size = 4 * MIB));
	transfer(s, s->variant, 4 * KIB, 256 * KIB);
	transfer(s, s->variant, 67, 2 * MIB + 4 * KIB + 5);
}

CASE(one_gibibyte, data_opcodes, PROCESSES)
{
	size_t size = 1024 * MIB;

	only_if(run_huge_cases, "it runs only with --huge");
	only_if((size_t)sysconf(_SC_PHYS_PAGES) >= 3 * size / getpagesize(),
		"it needs 3 GiB of memory");
	need(adapter.port.max_msg_sz >= size, "messages of 1 GiB");
	patience_ms *= 6;
	scene_begin(s, OPTIONS(.size = size + 8 * KIB));
	transfer(s, s->variant, 4 * KIB, size);
}

CASE(immediate_data_arrives, immediate_opcodes, EACH_PATH)
{
	scene_begin(s, NULL);
	transfer(s, s->variant, 64, 0);
	transfer(s, s->variant, 64, 24);
	transfer(s, s->variant, 64, 50000);
}

CASE(write_with_immediate_leaves_the_receive_buffer_alone)
{
	scene_begin(s, NULL);
	fill_pattern(s->a->memory, 100, 1);
	post_receive(s->b, 1, KIB, 8);
	post(s->a, IBV_WR_RDMA_WRITE, 2, 0, 100);
	post(s->a, IBV_WR_RDMA_WRITE_WITH_IMM, 3, 0, 100);
	assert_int_equal(expect_received(s->b, 1).byte_len, 100);
	expect_zeros(s->b->memory + KIB, 100);
	expect_no_completion(s->b->recv_cq);
}

CASE(zero_length_needs_no_key, data_opcodes, NEAR_AND_FAR)
{
	struct request request;

	scene_begin(s, OPTIONS(.type = scene_qp_type(s)));
	transfer(s, s->variant, 64, 0);
	if (s->a && s->variant != IBV_WR_SEND) {
		request_init(&request, s->a, s->variant, 1, 0, 0);
		request_aim(&request, 0, ~s->a->remote.rkey);
		request_post(&request, s->a);
		expect_sent(s->a, 1);
	}
	expect_working(s);
}

CASE(short_send_fills_only_the_start_of_the_receive)
{
	scene_begin(s, NULL);
	fill_pattern(s->a->memory, KIB, 1);
	post_receive(s->b, UINT64_MAX, 0, KIB);
	post(s->a, IBV_WR_SEND, 2, 0, 13);
	assert_int_equal(expect_received(s->b, UINT64_MAX).byte_len, 13);
	expect_pattern(s->b->memory, 13, 1);
	expect_zeros(s->b->memory + 13, KIB);
}

CASE(inline_data_needs_no_key_and_is_copied_at_once, outgoing_opcodes, NEAR_AND_FAR)
{
	enum {
		LENGTH = 64
	};
	uint8_t data[LENGTH];
	struct ibv_sge parts[] = { { (uintptr_t)data, 21 }, { (uintptr_t)data + 21, LENGTH - 21 } };
	struct request request;

	scene_begin(s, OPTIONS(.inline_size = LENGTH, .sges = 2));
	if (s->a) {
		post(s->a, IBV_WR_SEND, 1, 0, 0); /* holds the queue up until b posts a receive */
		fill_pattern(data, LENGTH, 1);
		request_init(&request, s->a, s->variant, 2, 0, LENGTH);
		request.wr.sg_list = parts;
		request.wr.num_sge = 2;
		request.wr.send_flags |= IBV_SEND_INLINE;
		request_post(&request, s->a);
		explicit_bzero(data, LENGTH);
	}
	meet(s);
	if (s->b) {
		post_receive(s->b, 1, 0, 0);
		post_receive(s->b, 2, 0, LENGTH);
	}
	if (s->a) {
		expect_sent(s->a, 1);
		expect_sent(s->a, 2);
	}
	meet(s);
	if (s->b && s->variant == IBV_WR_SEND) {
		expect_received(s->b, 1);
		expect_received(s->b, 2);
	}
	if (s->b)
		expect_pattern(s->b->memory, LENGTH, 1);
}

CASE(inline_data_up_to_the_reported_limit_arrives)
{
	struct request request;
	uint32_t limit;

	scene_begin(s, OPTIONS(.inline_size = 200));
	limit = s->a->cap.max_inline_data;
	assert_true(limit >= 200);
	fill_pattern(s->a->memory, limit, 1);
	request_init(&request, s->a, IBV_WR_RDMA_WRITE, 1, 0, limit);
	request.wr.send_flags |= IBV_SEND_INLINE;
	request_post(&request, s->a);
	expect_sent(s->a, 1);
	expect_pattern(s->b->memory, limit, 1);
}

enum {
	PARTS = 4,
	PART_SPACING = 64 * 1024
};

/* Parts in falling address order, each in an MR of its own. */
static void make_parts(struct endpoint *e, const uint32_t *lengths, struct ibv_sge *parts)
{
	for (int i = 0; i < PARTS; i++) {
		uint8_t *start = e->memory + (PARTS - i) * PART_SPACING + i;
		struct ibv_mr *mr =
			own(ibv_reg_mr(e->pd, start, lengths[i], IBV_ACCESS_LOCAL_WRITE));

		parts[i] = (struct ibv_sge){ (uintptr_t)start, lengths[i], mr->lkey };
	}
}

static void copy_to_parts(const struct ibv_sge *parts, const uint8_t *data)
{
	for (int i = 0; i < PARTS; data += parts[i++].length)
		memcpy(u64_to_pointer(parts[i].addr), data, parts[i].length);
}

static void expect_parts(const struct ibv_sge *parts, const uint8_t *data)
{
	for (int i = 0; i < PARTS; data += parts[i++].length) {
		assert_memory_equal(u64_to_pointer(parts[i].addr), data, parts[i].length);
		expect_zeros(u64_to_pointer(parts[i].addr + parts[i].length), 8);
	}
}

static void gather_and_scatter(struct scene *s, const uint32_t *a_lengths,
			       const uint32_t *b_lengths)
{
	uint32_t total = a_lengths[0] + a_lengths[1] + a_lengths[2] + a_lengths[3];
	struct ibv_sge a_parts[PARTS] = { 0 }, b_parts[PARTS] = { 0 };
	uint8_t *data = test_memory(total);
	struct request request;

	scene_begin(s, OPTIONS(.size = (PARTS + 1) * PART_SPACING, .sges = PARTS));
	fill_pattern(data, total, 1);
	if (s->b && s->variant == IBV_WR_SEND) {
		make_parts(s->b, b_lengths, b_parts);
		expect_ok(try_post_receive(s->b, 1, b_parts, PARTS));
	} else if (s->b && s->variant == IBV_WR_RDMA_READ) {
		memcpy(s->b->memory, data, total);
	}
	meet(s);
	if (s->a) {
		make_parts(s->a, a_lengths, a_parts);
		if (s->variant != IBV_WR_RDMA_READ)
			copy_to_parts(a_parts, data);
		request_init(&request, s->a, s->variant, 2, 0, total);
		request.wr.sg_list = a_parts;
		request.wr.num_sge = PARTS;
		request_post(&request, s->a);
		expect_sent(s->a, 2);
		expect_parts(a_parts, data);
	}
	meet(s);
	if (s->b && s->variant == IBV_WR_SEND) {
		assert_int_equal(expect_received(s->b, 1).byte_len, total);
		expect_parts(b_parts, data);
	} else if (s->b) {
		expect_pattern(s->b->memory, total, 1);
	}
}

CASE(lists_gather_and_scatter, data_opcodes, EACH_PATH)
{
	gather_and_scatter(s, (uint32_t[]){ 1, 7, 20, 12 }, (uint32_t[]){ 13, 2, 24, 1 });
	gather_and_scatter(s, (uint32_t[]){ 4097, 3, 40000, 900 },
			   (uint32_t[]){ 5, 20000, 24994, 1 });
}

CASE(longest_list_works)
{
	int count = MIN(adapter.attr.max_sge, 30);
	struct ibv_sge from[30], to[30];
	struct request request;

	scene_begin(s, OPTIONS(.sges = count));
	fill_pattern(s->a->memory, count * 10, 1);
	for (int i = 0; i < count; i++) {
		from[i] = endpoint_sge(s->a, i * 10, 10);
		to[i] = endpoint_sge(s->b, i * 10, 10);
	}
	expect_ok(try_post_receive(s->b, 1, to, count));
	request_init(&request, s->a, IBV_WR_SEND, 2, 0, 0);
	request.wr.sg_list = from;
	request.wr.num_sge = count;
	request_post(&request, s->a);
	expect_received(s->b, 1);
	expect_pattern(s->b->memory, count * 10, 1);
}

CASE(qp_connected_to_itself_works, data_opcodes)
{
	struct endpoint *e = open_endpoint(NULL);
	bool reads = s->variant == IBV_WR_RDMA_READ;
	struct request request;

	endpoint_aim(e, &e->local);
	endpoint_start(e);
	fill_pattern(e->memory + (reads ? 32 * KIB : 0), 20000, 1);
	post_receive(e, 1, 32 * KIB, 20000);
	request_init(&request, e, s->variant, 2, 0, 20000);
	request_aim(&request, e->local.memory + 32 * KIB, e->local.rkey);
	request_post(&request, e);
	expect_sent(e, 2);
	if (s->variant == IBV_WR_SEND)
		expect_received(e, 1);
	expect_pattern(e->memory + (reads ? 0 : 32 * KIB), 20000, 1);
}

CASE(smallest_mtu_and_a_grh_work, data_opcodes)
{
	scene_open(s, NULL);
	s->a->attr.path_mtu = s->b->attr.path_mtu = IBV_MTU_256;
	s->a->local.path.is_global = s->b->local.path.is_global = 1;
	scene_connect(s);
	transfer(s, s->variant, 64, 5000);
	transfer(s, s->variant, 64, 256);
}

CASE(read_only_memory_can_be_read_remotely, .places = NEAR_AND_FAR)
{
	struct endpoint_address source = { 0 };
	struct request request;

	scene_begin(s, NULL);
	if (s->b) {
		void *memory = test_memory(DEFAULT_SIZE);

		fill_pattern(memory, DEFAULT_SIZE, 1);
		expect_ok(mprotect(memory, DEFAULT_SIZE, PROT_READ));
		source.memory = (uintptr_t)memory;
		source.rkey =
			own(ibv_reg_mr(s->b->pd, memory, DEFAULT_SIZE, IBV_ACCESS_REMOTE_READ))
				->rkey;
	}
	tell_a(s, &source, sizeof(source));
	if (s->a) {
		request_init(&request, s->a, IBV_WR_RDMA_READ, 1, 0, DEFAULT_SIZE);
		request_aim(&request, source.memory, source.rkey);
		request_post(&request, s->a);
		expect_sent(s->a, 1);
		expect_pattern(s->a->memory, DEFAULT_SIZE, 1);
	}
}

CASE(both_sides_stream_at_once, data_opcodes, PROCESSES)
{
	enum {
		COUNT = 16,
		LENGTH = 40000,
		HALF = COUNT * LENGTH
	};
	bool reads = s->variant == IBV_WR_RDMA_READ;
	struct request request;
	struct endpoint *e;

	scene_begin(s, OPTIONS(.size = 2 * HALF));
	e = s->a ?: s->b;
	fill_pattern(e->memory, HALF, s->plays_a);
	for (int i = 0; i < COUNT; i++)
		post_receive(e, i, HALF + i * LENGTH, LENGTH);
	meet(s);
	for (int i = 0; i < COUNT; i++) {
		request_init(&request, e, s->variant, i, (reads ? HALF : 0) + i * LENGTH, LENGTH);
		request_aim(&request, e->remote.memory + (reads ? 0 : HALF) + i * LENGTH,
			    e->remote.rkey);
		request_post(&request, e);
	}
	for (int i = 0; i < COUNT; i++)
		expect_sent(e, i);
	for (int i = 0; i < COUNT && s->variant == IBV_WR_SEND; i++)
		expect_received(e, i);
	meet(s);
	expect_pattern(e->memory + HALF, HALF, s->plays_b);
}
