/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One lock covers a process's part of the fabric, as one pipeline serves an adapter. Releasing it
 * is a plain store: a locked instruction would wait for the cache line that was just sent to a
 * peer.
 */
#ifndef FABRIC_LOCK_H
#define FABRIC_LOCK_H

#include <stdatomic.h>

#include "common/util.h"

extern struct fab_lock {
	_Atomic uint32_t held;
	_Atomic uint32_t waiters; /* newcomers defer to them, or a poller would starve them */
	_Atomic uint32_t sleepers;
} fab_the_lock __attribute__((visibility("hidden")));

enum {
	FAB_FOREVER = 0
};

/* These work between processes. */
void fab_futex_wait(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns);
void fab_futex_wake(_Atomic uint32_t *word);

void fab_sleep(uint64_t ns); /* no cancellation point */

/* One step of a wait for something that is brief unless its thread is off the CPU. */
void fab_back_off(unsigned int *steps);

void fab_lock_contended(void);

static inline bool fab_try_lock(void)
{
	/* Pairs with the release in fab_unlock(). */
	return !atomic_load_explicit(&fab_the_lock.waiters, memory_order_relaxed) &&
	       !atomic_exchange_explicit(&fab_the_lock.held, 1, memory_order_acquire);
}

static inline void fab_lock(void)
{
	if (unlikely(!fab_try_lock()))
		fab_lock_contended();
}

static inline void fab_unlock(void)
{
	/* Pairs with the acquire in fab_try_lock() and fab_lock_contended(). */
	atomic_store_explicit(&fab_the_lock.held, 0, memory_order_release);
	if (unlikely(atomic_load_explicit(&fab_the_lock.sleepers, memory_order_relaxed)))
		fab_futex_wake(&fab_the_lock.held);
}

#endif
