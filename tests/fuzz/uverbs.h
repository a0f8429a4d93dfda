/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps of the uverbs target, which record.c also writes. */
#ifndef TESTS_FUZZ_UVERBS_H
#define TESTS_FUZZ_UVERBS_H

#include "arena.h"
#include "kernel-headers/uverbs.h"

/* The body of the first two is the start of the arena. choice picks one of the open files. */
enum uverbs_step {
	STEP_IOCTL,
	STEP_WRITE,
	STEP_MMAP, /* the offset and the length */
	STEP_CLOSE,
	STEP_KINDS
};

enum {
	FILES = 2,

	/* Where a method gave the recorded program such a descriptor, it gives the target one. */
	FIRST_RECORDED_FD = 128,
	FD_LIMIT = 160,
};

#endif
