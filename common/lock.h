/* SPDX-License-Identifier: BSD-2-Clause */
/* A queue's lock, which costs one branch when the user has promised to use one thread. */
#ifndef COMMON_LOCK_H
#define COMMON_LOCK_H

#include <sched.h>
#include <stdatomic.h>

#include "common/util.h"

/* Zeroed, it is free and in use. */
struct queue_lock {
	atomic_bool held;
	bool single_threaded;
};

static inline bool queue_lock_try(struct queue_lock *lock)
{
	/* Pairs with the release in queue_unlock(). */
	return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static cold_path __attribute__((unused)) void queue_lock_wait(struct queue_lock *lock)
{
	do {
		/* A holder that takes this long has lost its CPU, perhaps to us. */
		for (int spins = 0; atomic_load_explicit(&lock->held, memory_order_relaxed);)
			if (++spins % 256)
				cpu_relax();
			else
				sched_yield();
	} while (!queue_lock_try(lock));
}

static inline void queue_lock(struct queue_lock *lock)
{
	if (!lock->single_threaded && unlikely(!queue_lock_try(lock)))
		queue_lock_wait(lock);
}

static inline void queue_unlock(struct queue_lock *lock)
{
	/* Pairs with the acquire in queue_lock_try(). */
	atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
