/* SPDX-License-Identifier: BSD-2-Clause */
/* Every target's input is a list of steps. Any bytes make a valid list. */
#ifndef TESTS_FUZZ_INPUT_H
#define TESTS_FUZZ_INPUT_H

#include <string.h>

#include "tests/support/check.h"

enum {
	MAX_STEPS = 48,
	STEP_HEADER = 4, /* kind, choice, and the body's size, low byte first */
};

struct bytes {
	const uint8_t *data;
	size_t size;
};

struct step {
	uint8_t kind, choice; /* what to do, and to which object */
	struct bytes body;
};

/* Returns how many steps there are. */
size_t steps_split(struct bytes input, struct step steps[MAX_STEPS]);

/* Appends a step to the used bytes of output, if it fits. Returns how many are then used. */
size_t step_append(uint8_t *output, size_t used, size_t room, struct step step);

/* The next 1 to 8 bytes, low byte first. Those past the end are zeros. */
uint64_t bytes_take(struct bytes *bytes, size_t size);

/*
 * Changes a well-formed message, so that an input need not guess keys and object numbers. Each
 * three bytes of changes are an offset, and a mask for the byte there.
 */
void bytes_spoil(void *message, size_t size, struct bytes changes);

/* A target is these two. Whatever an input makes, it destroys. */
void target_start(void);
void target_run(const struct step *steps, size_t count);

/* NOLINTNEXTLINE(readability-identifier-naming) */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
