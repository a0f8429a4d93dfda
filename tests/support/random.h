/* SPDX-License-Identifier: BSD-2-Clause */
/* Seeded random numbers, and data that shows where it came from. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include "check.h"

struct random {
	uint64_t state;
};

/* Fixed unless TEST_SEED is set in the environment. */
uint64_t random_seed(void);

uint64_t random_next(struct random *random);
uint64_t random_below(struct random *random, uint64_t bound);

/* A pattern has no zero byte, and does not match itself shifted. */
void fill_pattern(void *data, size_t size, uint64_t seed);

void expect_pattern_at(struct place place, const void *data, size_t size, uint64_t seed);
#define expect_pattern(...) expect_pattern_at(HERE, __VA_ARGS__)

void expect_zeros_at(struct place place, const void *data, size_t size);
#define expect_zeros(...) expect_zeros_at(HERE, __VA_ARGS__)

#endif
