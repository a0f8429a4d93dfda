/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The way of last resort to an imported MR's memory: its owner touches it for us. The asker holds
 * its lock and the key. The owner needs no lock, so two processes may ask each other at once.
 */
#ifndef FABRIC_ERRAND_H
#define FABRIC_ERRAND_H

#include "softdev/fabric/keys.h"

bool fab_errand_copy(fab_node_id owner, const struct fab_span *span, void *bytes, size_t size,
		     bool write);
bool fab_errand_atomic(fab_node_id owner, const struct fab_span *span, bool swap,
		       uint64_t operands[2]);

void fab_errands_serve(void);

/* Waits out an errand in progress: its asker may have died, and so holds nothing. */
void fab_errands_synchronize(void);
void fab_errands_forget(void);

#endif
