/* SPDX-License-Identifier: BSD-2-Clause */
/* The two ways to ask the kernel which devices it has. */
#ifndef LIBIBVERBS_DISCOVERY_H
#define LIBIBVERBS_DISCOVERY_H

#include "libibverbs/core.h"

/* A zeroed device with no index and no node type, added to found; NULL if memory is short. */
struct device *discovery_add(struct list *found);

/*
 * Each adds every verbs device to found, with its two names, node type, GUID and ABI version.
 * Netlink also knows the index and, for most drivers, the driver id.
 */
int netlink_find_devices(struct list *found);
int sysfs_find_devices(struct list *found);

/* Whether fork() gives the child its own copy of pinned pages. */
bool netlink_kernel_copies_on_fork(void);

#endif
