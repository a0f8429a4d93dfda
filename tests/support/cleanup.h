/* SPDX-License-Identifier: BSD-2-Clause */
/* What the calling thread must destroy when its test ends, newest first. */
#ifndef TESTS_SUPPORT_CLEANUP_H
#define TESTS_SUPPORT_CLEANUP_H

#include <stddef.h>

/* destroy returns 0 or an error, which fails the test. Returns object. */
void *cleanup_add(void *object, int (*destroy)(void *object), const char *name);

/* Destroys one object early. */
void cleanup_now(void *object);

/* Leaves one object to the caller. */
void cleanup_forget(void *object);

/* Destroys everything. It fits cmocka's teardown slot; state is not used. */
int cleanup_all(void **state);

/* In a forked child: leaves everything to the parent. */
void cleanup_forget_all(void);

/* Zeroed, page-aligned memory that lasts as long as the test. */
void *test_memory(size_t size);

#endif
