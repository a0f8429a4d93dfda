/* SPDX-License-Identifier: BSD-2-Clause */
/* What softdev can show: its device models and its character devices. */
#ifndef DEVICES_REGISTRY_H
#define DEVICES_REGISTRY_H

struct chardev;
struct uverbs_driver;

/* Ends with NULL. */
extern const struct chardev *const chardevs[];

/* The model that ANYVERBS_DEVICE names, or NULL, explained, if there is none. */
const struct uverbs_driver *registry_driver(void);

#endif
