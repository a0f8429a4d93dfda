// SPDX-License-Identifier: BSD-2-Clause
/* Tells libFuzzer where the steps are, so that changing one leaves the others whole. */
#include "input.h"
#include "tests/support/random.h"

/* NOLINTBEGIN(readability-identifier-naming) */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *output, size_t room,
				 unsigned int seed);
/* NOLINTEND(readability-identifier-naming) */

enum change {
	REMOVE,
	REPEAT,
	INSERT,
	RENAME,
	APPEND,
	RESIZE,
	OVERWRITE, /* and every value above */
	CHANGES = OVERWRITE + 4
};

static void change_step(struct step *step, enum change change, struct random *random)
{
	static uint8_t body[UINT16_MAX];
	size_t size = MIN(step->body.size, sizeof(body) - 64);

	if (size)
		memcpy(body, step->body.data, size);
	if (change == RENAME) {
		*(random_below(random, 2) ? &step->kind : &step->choice) = random_next(random);
	} else if (change == APPEND || !size) {
		/* For bytes_spoil(), where one bit is less often refused than many. */
		body[size++] = random_next(random);
		body[size++] = random_below(random, 2);
		body[size++] = random_below(random, 2) ? 1U << random_below(random, 8)
						       : random_next(random);
	} else if (change == RESIZE) {
		size = LLVMFuzzerMutate(body, size, size + 64);
	} else {
		size_t at = random_below(random, size), span = MIN(size - at, 8);

		LLVMFuzzerMutate(body + at, span, span);
	}
	step->body = (struct bytes){ body, size };
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	static uint8_t output[UINT16_MAX];
	struct random random = { seed };
	struct step steps[MAX_STEPS];
	size_t count = steps_split((struct bytes){ data, size }, steps), used = 0;
	enum change change = count ? random_below(&random, CHANGES) : INSERT;
	size_t at = random_below(&random, count + (change == INSERT || change == REPEAT));

	room = MIN(room, sizeof(output));
	for (size_t i = 0; i <= count; i++) {
		if (i == at && change == INSERT)
			used = step_append(
				output, used, room,
				(struct step){ random_next(&random), random_next(&random) });
		else if (i == at && change == REPEAT)
			used = step_append(output, used, room, steps[random_below(&random, count)]);
		else if (i == at && change == REMOVE)
			continue;
		else if (i == at)
			change_step(&steps[i], change, &random);
		if (i < count)
			used = step_append(output, used, room, steps[i]);
	}
	memcpy(data, output, used);
	return used;
}

/* The start of one input, and the end of another. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *output, size_t room,
				 unsigned int seed)
{
	struct random random = { seed };
	struct step steps[MAX_STEPS];
	size_t count = steps_split((struct bytes){ first, first_size }, steps), used = 0;

	count = random_below(&random, count + 1);
	for (size_t i = 0; i < count; i++)
		used = step_append(output, used, room, steps[i]);
	count = steps_split((struct bytes){ second, second_size }, steps);
	for (size_t i = random_below(&random, count + 1); i < count; i++)
		used = step_append(output, used, room, steps[i]);
	return used;
}
