/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks on what the libraries explain. A test built with them also runs on rdma-core. */
#ifndef TESTS_SUPPORT_DIAGNOSTICS_H
#define TESTS_SUPPORT_DIAGNOSTICS_H

#include "check.h"

/*
 * Whether our libibverbs drives the device. A software device brings libanyverbs to rdma-core's
 * too. A run through the bridge says so with TEST_DEVICE_IS_BRIDGED, which device_open() verifies.
 */
bool running_on_anyverbs(void);

/* Whether a software device plays the kernel in this process, and so explains what that would. */
bool running_on_softdev(void);

/* 612 for Linux 6.12. */
int kernel_version(void);

/* From now on, on anyverbs, expect_error() and its like also expect a diagnostic. */
void diagnostics_require(void);

/* Starts afresh: the checks below see only what the calling thread raises from now on. */
void diagnostics_mark(void);

/* The rule and the message raised since the mark, or "". */
const char *diagnostics_rule(void);
const char *diagnostics_message(void);

/* Expects a diagnostic whose message has each of the given strings, then sets the mark. */
void expect_diagnostic_at(struct place place, const char *const *words);
#define expect_diagnostic(...)                                                                     \
	expect_diagnostic_at(HERE, (const char *const[]){ __VA_ARGS__, NULL })

/* Collects what any thread prints on stderr. The text stays valid until the next call. */
void stderr_capture_start(void);
const char *stderr_captured(void);
const char *stderr_capture_stop(void);

#endif
