// SPDX-License-Identifier: BSD-2-Clause
/* Seeded batches of mixed requests leave both memories as a simple model does. */
#include <inttypes.h>
#include <stdio.h>

#include "suite.h"

enum {
	SIZE = 96 * 1024,
	STABLE = 1024, /* the start of a's memory is only read, so inline data may come from it */
	INLINE_MAX = 64,
	BATCHES = 25,
	BATCH_MAX = 24,
};

struct step {
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	uint32_t offset, remote_offset, length;
	uint64_t operand, swap;
};

/* Both sides run the same model from the same seed. */
struct model {
	struct random random;
	uint8_t a[SIZE], b[SIZE];
};

static struct step choose_step(struct model *model, bool after_read)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND,
		IBV_WR_SEND_WITH_IMM,
		IBV_WR_RDMA_WRITE,
		IBV_WR_RDMA_WRITE_WITH_IMM,
		IBV_WR_RDMA_READ,
		IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_ATOMIC_CMP_AND_SWP,
	};
	size_t choices = ARRAY_SIZE(opcodes) - (adapter.attr.atomic_cap == IBV_ATOMIC_NONE ? 2 : 0);
	struct random *random = &model->random;
	struct step step = { .opcode = opcodes[random_below(random, choices)] };

	step.length = random_below(random, 2 << random_below(random, 16));
	step.flags = (random_below(random, 2) ? IBV_SEND_SIGNALED : 0) |
		     (after_read ? IBV_SEND_FENCE : 0);
	if (opcode_is_atomic(step.opcode))
		step.length = 8;
	step.offset = STABLE + random_below(random, SIZE - STABLE - step.length);
	step.remote_offset = random_below(random, SIZE - step.length);
	if (!opcode_returns_data(step.opcode) && step.length <= INLINE_MAX &&
	    random_below(random, 2)) {
		step.flags |= IBV_SEND_INLINE;
		step.offset %= STABLE - INLINE_MAX;
	}
	if (opcode_is_atomic(step.opcode)) {
		step.offset &= ~7;
		step.remote_offset &= ~7;
		step.operand = random_next(random);
		step.swap = random_next(random);
		if (random_below(random, 2))
			memcpy(&step.operand, model->b + step.remote_offset, 8);
	}
	return step;
}

static void apply_to_model(struct model *model, const struct step *step)
{
	uint8_t *local = model->a + step->offset, *remote = model->b + step->remote_offset;
	uint64_t word;

	if (!opcode_returns_data(step->opcode)) {
		memcpy(remote, local, step->length);
		return;
	}
	memcpy(local, remote, step->length);
	if (!opcode_is_atomic(step->opcode))
		return;
	memcpy(&word, remote, sizeof(word));
	if (step->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		word += step->operand;
	else if (word == step->operand)
		word = step->swap;
	memcpy(remote, &word, sizeof(word));
}

static void run_initiator(struct endpoint *a, const struct step *steps, int count)
{
	struct request requests[BATCH_MAX];

	for (int i = 0; i < count; i++) {
		struct ibv_send_wr *wr = &requests[i].wr;

		request_init(&requests[i], a, steps[i].opcode, i, steps[i].offset, steps[i].length);
		request_aim(&requests[i], a->remote.memory + steps[i].remote_offset,
			    a->remote.rkey);
		wr->send_flags = steps[i].flags;
		wr->next = i + 1 < count ? &requests[i + 1].wr : NULL;
		if (opcode_is_atomic(wr->opcode)) {
			wr->wr.atomic.compare_add = steps[i].operand;
			wr->wr.atomic.swap = steps[i].swap;
		}
	}
	request_post(&requests[0], a);
	for (int i = 0; i < count; i++)
		if (steps[i].flags & IBV_SEND_SIGNALED)
			expect_sent(a, i);
}

static void run_batch(struct scene *s, struct model *model)
{
	int count = 1 + random_below(&model->random, BATCH_MAX);
	struct step steps[BATCH_MAX] = { 0 };

	for (int i = 0; i < count; i++) {
		steps[i] = choose_step(model, i && opcode_returns_data(steps[i - 1].opcode));
		apply_to_model(model, &steps[i]);
	}
	steps[count - 1].flags |= IBV_SEND_SIGNALED;

	for (int i = 0; s->b && i < count; i++)
		if (opcode_takes_receive(steps[i].opcode))
			post_receive(s->b, i, steps[i].remote_offset, steps[i].length);
	if (!s->variant)
		meet(s);
	if (s->a)
		run_initiator(s->a, steps, count);
	for (int i = 0; s->b && i < count; i++)
		if (opcode_takes_receive(steps[i].opcode))
			assert_int_equal(expect_received(s->b, i).byte_len, steps[i].length);
}

/* Receives that race with the sends often come late, and so cause retries. */
static const struct variant receives[] = { { "ready", false }, { "racing", true }, { 0 } };

CASE(memory_matches_the_model, receives, EVERYWHERE)
{
	struct model *model = test_memory(sizeof(*model));

	model->random.state = (random_seed() * EVERYWHERE + s->placement) * 2 + s->variant;
	printf("TEST_SEED=%" PRIu64 "\n", random_seed());
	fill_pattern(model->a, SIZE, 1);
	fill_pattern(model->b, SIZE, 2);
	scene_begin(s, OPTIONS(.size = SIZE, .inline_size = INLINE_MAX));
	if (s->a)
		memcpy(s->a->memory, model->a, SIZE);
	if (s->b)
		memcpy(s->b->memory, model->b, SIZE);
	for (int batch = 0; batch < BATCHES; batch++) {
		meet(s);
		run_batch(s, model);
		meet(s);
		check(!s->a || !memcmp(s->a->memory, model->a, SIZE), "a differs after batch %d",
		      batch);
		check(!s->b || !memcmp(s->b->memory, model->b, SIZE), "b differs after batch %d",
		      batch);
	}
}
