/* SPDX-License-Identifier: BSD-2-Clause */
/* What `anyverbs run` has chosen. Nothing else in softdev reads the environment. */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include <stdbool.h>

/* Each string is its variable's value. One without a default is NULL if that is unset or empty. */
struct fab_settings {
	const char *runtime_dir, *fabric, *device, *link;
	const char *host, *addresses;
	const char *shm_path, *lanes;
	const char *stats, *trace, *limits, *reorder, *efa_id_bits;
	const char *capture; /* the socket of its writer */
	const char *check;   /* the FIFO for findings */
	const char *ignored; /* rules */
	const char *bridge;
	const char *sysfs, *sysfs_fd;
};

#pragma GCC visibility push(default)

/*
 * Fixed by the first call, so that a program which edits its environment later does not split in
 * two. Until then it may set a variable. One that it has removed keeps the value that it started
 * with.
 */
const struct fab_settings *fab_run_settings(void);

/* For `anyverbs run`, before that first call: a variable that it has removed is to be unset. */
void fab_run_settings_forget(void);

/* Adapters reach those with the same: "ib", "eth" or "efa". It is the first listed device's. */
const char *fab_settings_link_type(const struct fab_settings *settings);
bool fab_settings_ethernet(const struct fab_settings *settings);

#pragma GCC visibility pop

#endif
