// SPDX-License-Identifier: BSD-2-Clause
/* Reads and writes steps. */
#include "input.h"

uint64_t bytes_take(struct bytes *bytes, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size && bytes->size; i++, bytes->size--)
		value |= (uint64_t)*bytes->data++ << 8 * i;
	return value;
}

void bytes_spoil(void *message, size_t size, struct bytes changes)
{
	while (size && changes.size) {
		size_t offset = bytes_take(&changes, 2) % size;

		((uint8_t *)message)[offset] ^= bytes_take(&changes, 1);
	}
}

size_t steps_split(struct bytes input, struct step steps[MAX_STEPS])
{
	size_t count = 0;

	while (count < MAX_STEPS && input.size >= STEP_HEADER) {
		struct step *step = &steps[count++];
		size_t size;

		step->kind = bytes_take(&input, 1);
		step->choice = bytes_take(&input, 1);
		size = bytes_take(&input, 2);
		step->body = (struct bytes){ input.data, MIN(size, input.size) };
		input.data += step->body.size;
		input.size -= step->body.size;
	}
	return count;
}

size_t step_append(uint8_t *output, size_t used, size_t room, struct step step)
{
	const uint8_t header[STEP_HEADER] = { step.kind, step.choice, step.body.size,
					      step.body.size >> 8 };

	if (used + STEP_HEADER + step.body.size > room)
		return used;
	memcpy(output + used, header, STEP_HEADER);
	if (step.body.size)
		memcpy(output + used + STEP_HEADER, step.body.data, step.body.size);
	return used + STEP_HEADER + step.body.size;
}
