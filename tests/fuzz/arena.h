/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The only memory that a command may name. Its address is fixed, so inputs can hold pointers.
 * Any other address gives EFAULT, where a kernel would let the input overwrite the target.
 */
#ifndef TESTS_FUZZ_ARENA_H
#define TESTS_FUZZ_ARENA_H

#include "input.h"

/* Free with and without ASan, on x86-64 and arm64. */
#define ARENA UINT64_C(0x50000000)

enum {
	ARENA_MESSAGE_SIZE = 16 << 10, /* the current command comes first */
	ARENA_SIZE = 256 << 10,
};

/* From now on, commands are confined to it. */
void arena_open(void);
void arena_clear(void);

/* Puts a command at the start, and zeros after it. Returns its address. */
void *arena_place(struct bytes message);

#endif
