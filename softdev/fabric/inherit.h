/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a forked child must undo. After ibv_fork_init() it lacks every page that holds registered
 * memory, and so perhaps any part of the heap. It cannot walk our lists, so the parent does.
 */
#ifndef FABRIC_INHERIT_H
#define FABRIC_INHERIT_H

#include "softdev/fabric/queues.h"

/* In the parent, under the lock. Without memory for the list, the child undoes less. */
void fab_inherit_gate(_Atomic enum fab_gate *gate);
void fab_inherit_descriptor(int fd);

/* In the child: orphans the gates and closes the descriptors. */
void fab_inheritance_renounce(void);
void fab_inheritance_clear(void);

#endif
