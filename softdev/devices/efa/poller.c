// SPDX-License-Identifier: BSD-2-Clause
/*
 * A store to a doorbell wakes nobody, so a thread looks at them. It sleeps between looks, the
 * longer the less has happened: a thread that spins would wait a whole time slice behind the
 * program's.
 */
#include <anyverbs/diagnostics.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "softdev/devices/efa/queues.h"

#define SHORTEST_REST_NS (10 * NS_PER_US)
#define ALERT_REST_NS (40 * NS_PER_US) /* a shorter rest is not worth interrupting */
#define LONGEST_REST_NS NS_PER_MS

static struct poller {
	pthread_mutex_t life; /* held while the thread starts or stops */
	pthread_mutex_t lock; /* for the list and its send queues */
	struct list qps;
	pthread_t thread;
	sem_t wake;
	_Atomic bool alerted, sleeps_long;
	_Atomic unsigned int waiters; /* for the lock */
} poller;

static void initialise(void)
{
	poller = (struct poller){ .life = PTHREAD_MUTEX_INITIALIZER,
				  .lock = PTHREAD_MUTEX_INITIALIZER,
				  .qps = LIST_INITIALIZER(poller.qps) };
	sem_init(&poller.wake, 0, 0);
}

/* A forked child has neither the thread nor the QPs. */
__attribute__((constructor)) static void watch_forks(void)
{
	initialise();
	pthread_atfork(NULL, NULL, initialise);
}

void efa_poller_lock(void)
{
	poller.waiters++;
	pthread_mutex_lock(&poller.lock);
	poller.waiters--;
}

void efa_poller_unlock(void)
{
	pthread_mutex_unlock(&poller.lock);
}

void efa_poller_alert(void)
{
	poller.alerted = true;
	if (atomic_exchange(&poller.sleeps_long, false))
		sem_post(&poller.wake);
}

static bool look(uint64_t now)
{
	bool worked = false;

	list_for_each(struct efa_qp, qp, &poller.qps, entry) {
		worked |= efa_sq_poll(qp, now);
		worked |= efa_rq_poll(qp);
		efa_cq_check_arming(qp->sq.cq);
		if (qp->rq.cq != qp->sq.cq)
			efa_cq_check_arming(qp->rq.cq);
	}
	return worked;
}

static void rest(uint64_t idle_ns)
{
	uint64_t span = MIN(MAX(idle_ns / 4, SHORTEST_REST_NS), LONGEST_REST_NS);
	struct timespec until = ns_to_timespec(monotonic_ns() + span);

	/* Pairs with efa_poller_alert(): it sees that we sleep, or we see its alert. */
	poller.sleeps_long = span > ALERT_REST_NS;
	if (!poller.sleeps_long || !poller.alerted)
		sem_clockwait(&poller.wake, CLOCK_MONOTONIC, &until);
	poller.sleeps_long = false;
}

static void *run(void *unused)
{
	uint64_t last_activity = monotonic_ns();

	prctl(PR_SET_TIMERSLACK, NS_PER_US);
	pthread_mutex_lock(&poller.lock);
	while (!list_is_empty(&poller.qps)) {
		uint64_t now = monotonic_ns();
		bool worked = look(now);

		pthread_mutex_unlock(&poller.lock);
		if (atomic_exchange(&poller.alerted, false) || worked)
			last_activity = now;
		/* A mutex is not fair, and a busy queue must not keep commands out. */
		if (!worked || poller.waiters)
			rest(now - last_activity);
		pthread_mutex_lock(&poller.lock);
	}
	pthread_mutex_unlock(&poller.lock);
	return NULL;
}

static int start_thread(void)
{
	sigset_t blocked, previous;
	int err;

	/* It takes none of the program's signals, but for faults of its own. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &blocked, &previous);
	err = pthread_create(&poller.thread, NULL, run, NULL);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (err)
		return vb_reject(NULL, err, "efa-thread",
				 "ibv_create_qp: cannot start the thread that polls doorbells: %s",
				 strerror(err));
	pthread_setname_np(poller.thread, "anyverbs-efa");
	return 0;
}

int efa_poller_add(struct efa_qp *qp)
{
	int err;

	pthread_mutex_lock(&poller.life);
	efa_poller_lock();
	err = list_is_empty(&poller.qps) ? start_thread() : 0;
	if (!err)
		list_append(&poller.qps, &qp->entry);
	efa_poller_unlock();
	pthread_mutex_unlock(&poller.life);
	return err;
}

void efa_poller_remove(struct efa_qp *qp)
{
	bool last;

	pthread_mutex_lock(&poller.life);
	efa_poller_lock();
	list_remove(&qp->entry);
	last = list_is_empty(&poller.qps);
	efa_poller_unlock();
	if (last) {
		efa_poller_alert();
		pthread_join(poller.thread, NULL);
	}
	pthread_mutex_unlock(&poller.life);
}
