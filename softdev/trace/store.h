/* SPDX-License-Identifier: BSD-2-Clause */
/* Decodes the store instruction at which a thread has faulted. */
#ifndef TRACE_STORE_H
#define TRACE_STORE_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* If it is a plain store of 32 or 64 bits, gives its value and moves the thread past it. */
bool trace_store_skip(ucontext_t *context, uint64_t *value);

#endif
