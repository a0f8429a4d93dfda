/* SPDX-License-Identifier: BSD-2-Clause */
/* `anyverbs run --check`, as the adapter, the preload and the command see it. */
#ifndef CHECK_CHECK_H
#define CHECK_CHECK_H

#include "common/observer.h"
#include "softdev/base/settings.h"

/*
 * A process writes each finding to the FIFO that ANYVERBS_CHECK names, whole, and ends it with a
 * NUL. Its first line is the rule, and its second the message. A line that starts with CHECK_TITLE
 * opens a call stack. Each other is a frame: its address in a file, in hex, a space, and the file's
 * path unless that is the last frame's.
 */
#define CHECK_TITLE '@'

/* Before an adapter makes its memory and lanes. It does nothing unless the settings ask. */
void check_start(const struct fab_settings *settings);

#pragma GCC visibility push(default)

void fab_check_observe(enum vb_moment moment, void *object);

/* Set once the process has registered memory. */
extern _Atomic bool fab_check_wants_frees;

/* Whether a key reaches any of a block of the heap. */
bool fab_check_is_registered(const void *block, size_t size);

/* The program gives such a block up. Returns what to free: that, an earlier one, or NULL. */
void *fab_check_free(void *block, size_t size);

/* AddressSanitizer is about to report an access to the address. */
void fab_check_explain_access(const void *address, bool is_write);

#pragma GCC visibility pop

#endif
