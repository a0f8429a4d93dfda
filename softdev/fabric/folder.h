/* SPDX-License-Identifier: BSD-2-Clause */
/* Where fabrics live: RUNTIME/anyverbs-UID/NAME.DEVICE.LINK, and the files in it. */
#ifndef FABRIC_FOLDER_H
#define FABRIC_FOLDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The parts of the path that the environment chooses. */
const char *fab_runtime_dir(void);
const char *fab_name(void);
const char *fab_device_name(void);

/* Joining and leaving hold the user's root folder locked. Entering makes the fabric's folder. */
int fab_folder_enter(int *lock);
int fab_folder_lock(int *lock); /* gives up on a holder that is stopped */
void fab_folder_unlock(int lock);
void fab_folder_remove(void);

/* Reads the start of the file "nodes" without joining. False unless the fabric has a member. */
bool fab_folder_peek(void *start, size_t size);

/* Calls visit with each file's name, without allocating. */
int fab_folder_list(void (*visit)(const char *name));

enum fab_file_flags {
	FAB_FILE_CREATE = 1 << 0,
	FAB_FILE_PIN = 1 << 1, /* the fabric counts as in use while this mapping lasts */
};

/*
 * name is in the fabric's folder, or absolute. None of these is a cancellation point, keeps a
 * descriptor or explains a failure, and a forked child inherits no mapping.
 *
 * Reserving gives a range real storage, so that touching it cannot raise SIGBUS. Mapping takes
 * *size bytes, or the whole file if that is 0: then an empty file gives EAGAIN.
 */
int fab_file_reserve(const char *name, uint64_t offset, uint64_t length);
int fab_file_map(const char *name, unsigned int flags, size_t *size, void **memory);
int fab_file_rename(const char *from, const char *to);
void fab_file_remove(const char *name);

/* Says what a failure of those calls means and how to mend it. Returns the errno to report. */
int fab_file_explain(int error, const char *purpose);

#endif
