// SPDX-License-Identifier: BSD-2-Clause
/* Waiting: for the lock, for a futex, and for another process to finish a step. */
#include "softdev/fabric/lock.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	SPINS = 64,
	YIELDS = 4
};

struct fab_lock fab_the_lock;

void fab_futex_wait(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns)
{
	struct timespec timeout = ns_to_timespec(timeout_ns);

	syscall(SYS_futex, word, FUTEX_WAIT, value, timeout_ns == FAB_FOREVER ? NULL : &timeout);
}

void fab_futex_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

void fab_sleep(uint64_t ns)
{
	_Atomic uint32_t nothing = 0;

	fab_futex_wait(&nothing, 0, ns);
}

void fab_back_off(unsigned int *steps)
{
	if (++*steps <= SPINS)
		cpu_relax();
	else if (*steps <= SPINS + YIELDS)
		sched_yield();
	else
		fab_sleep(50 * NS_PER_US);
}

static bool spin_for_lock(struct fab_lock *lock)
{
	for (int i = 0; i < SPINS; i++) {
		/* Pairs with the release in fab_unlock(). */
		if (!atomic_load_explicit(&lock->held, memory_order_relaxed) &&
		    !atomic_exchange_explicit(&lock->held, 1, memory_order_acquire))
			return true;
		cpu_relax();
	}
	return false;
}

void fab_lock_contended(void)
{
	struct fab_lock *lock = &fab_the_lock;

	for (int i = 0; i < YIELDS && lock->waiters && !lock->held; i++)
		sched_yield();
	lock->waiters++;
	if (!spin_for_lock(lock)) {
		lock->sleepers++;
		/*
		 * fab_unlock() has no fence, so it can miss a sleeper that has only just arrived.
		 * The spin sees that unlock, and the timeout makes sure.
		 */
		while (!spin_for_lock(lock))
			fab_futex_wait(&lock->held, 1, NS_PER_MS);
		lock->sleepers--;
	}
	lock->waiters--;
}
