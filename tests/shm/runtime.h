/* SPDX-License-Identifier: BSD-2-Clause */
/* A folder for the test's fabrics that nothing else uses. */
#ifndef TESTS_SHM_RUNTIME_H
#define TESTS_SHM_RUNTIME_H

#include <stdbool.h>

#include "tests/support/check.h"

extern char runtime_folder[];

/* Makes it, and names it in ANYVERBS_RUNTIME_DIR. */
void runtime_create(void);

/* Makes it a tmpfs of 64 MB, as a container's /dev/shm is, in a mount namespace of our own. */
void runtime_mount_or_skip(void);

void runtime_remove(void);

/* The folder in it that holds this user's fabrics. */
const char *runtime_root(void);

/* Files and folders in it. */
int runtime_entries(void);

/* Storage in use on its filesystem, that of unlinked files included. */
uint64_t runtime_bytes(void);

#endif
