// SPDX-License-Identifier: BSD-2-Clause
/* The best that this machine can do between two processes, with no library in the way. */
#include <err.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "pair.h"

#define GLANCE_SECONDS 0.005

/* Two lines apart, since processors fetch lines in pairs. */
struct mailboxes {
	_Alignas(128) atomic_long ping;
	_Alignas(128) atomic_long pong;
};

struct copy {
	char *from, *to;
	size_t size;
	pid_t peer;
};

/* Each load pairs with the other process's store, as it would if the word announced data. */
static void bounce(void *state, int batch)
{
	struct mailboxes *boxes = state;
	long turn = atomic_load_explicit(&boxes->pong, memory_order_acquire);

	while (batch--) {
		atomic_store_explicit(&boxes->ping, ++turn, memory_order_release);
		while (atomic_load_explicit(&boxes->pong, memory_order_acquire) != turn)
			;
	}
}

static void echo(struct mailboxes *boxes)
{
	for (long last = 0, turn; last >= 0; last = turn) {
		while ((turn = atomic_load_explicit(&boxes->ping, memory_order_acquire)) == last)
			;
		atomic_store_explicit(&boxes->pong, turn, memory_order_release);
	}
}

static double cache_line_ns(double seconds)
{
	struct mailboxes *boxes = bench_map(sizeof(*boxes), MAP_SHARED);
	struct pair pair = pair_start();
	double round_trip = 0;

	pair_meet(&pair);
	if (pair.leads) {
		round_trip = bench_time_for(seconds, bounce, boxes, 100);
		boxes->ping = -1;
	} else {
		echo(boxes);
	}
	pair_finish(&pair);
	return round_trip / 2 * 1e9;
}

static void knock(void *state, int batch)
{
	const struct pair *pair = state;
	bool again = true;

	while (batch--)
		pair_exchange(pair, &again, &again, sizeof(again));
}

/* Each process sleeps on a socket until the other wakes it. */
static double wake_ns(void)
{
	struct pair pair = pair_start();
	double round_trip = 0;
	bool again = false;

	if (pair.leads) {
		round_trip = bench_time(knock, &pair, 100);
		pair_exchange(&pair, &again, &again, sizeof(again));
	} else {
		while (read(pair.socket, &again, 1) == 1 && write(pair.socket, &again, 1) == 1 &&
		       again)
			;
	}
	pair_finish(&pair);
	return round_trip / 2 * 1e9;
}

/* A program that only spins, and a thread on its CPU that stands for its adapter. */
struct end {
	_Alignas(128) atomic_int doorbell;
	_Alignas(128) atomic_int packet; /* a futex */
	_Alignas(128) atomic_int completion;
	struct end *peer;
};

/* A store to a doorbell wakes nobody, so it sleeps for a while whenever it expects one. */
static void *be_adapter(void *argument)
{
	static const struct timespec rest = { .tv_nsec = 20000 };
	struct end *end = argument;

	prctl(PR_SET_TIMERSLACK, 1);
	for (;;) {
		int packet = end->packet, doorbell = end->doorbell;

		end->completion = packet;
		if (atomic_exchange(&end->peer->packet, doorbell) != doorbell)
			syscall(SYS_futex, &end->peer->packet, FUTEX_WAKE, 1);
		syscall(SYS_futex, &end->packet, FUTEX_WAIT, packet,
			packet >= doorbell ? &rest : NULL);
	}
	return NULL;
}

/* The leader's turns are odd, and the answers to them even. */
static void ring(void *state, int batch)
{
	struct end *end = state;

	while (batch--) {
		int turn = end->completion + 1;

		end->doorbell = turn;
		while (end->completion != turn + 1)
			;
	}
}

static double doorbell_ns(void)
{
	struct end *ends = bench_map(2 * sizeof(*ends), MAP_SHARED), *end;
	struct pair pair = pair_start();
	double round_trip = 0;
	pthread_t adapter;

	end = &ends[pair.leads];
	end->peer = &ends[!pair.leads];
	if (pthread_create(&adapter, NULL, be_adapter, end))
		errx(1, "cannot start a thread");
	if (pair.leads) {
		round_trip = bench_time(ring, end, 100);
		end->doorbell = -1;
	}
	for (int turn; !pair.leads && (turn = end->completion) >= 0;)
		if (turn > end->doorbell)
			end->doorbell = turn + 1;
	pair_finish(&pair);
	return round_trip / 2 * 1e9;
}

static void copy_locally(void *state, int batch)
{
	struct copy *copy = state;

	while (batch--) {
		memcpy(copy->to, copy->from, copy->size);
		__asm__ volatile("" ::: "memory"); /* keeps the compiler from dropping copies */
	}
}

static void copy_to_peer(void *state, int batch)
{
	struct copy *copy = state;
	struct iovec local = { copy->from, copy->size }, remote = { copy->to, copy->size };

	while (batch--)
		if (process_vm_writev(copy->peer, &local, 1, &remote, 1, 0) != (ssize_t)copy->size)
			err(1, "process_vm_writev");
}

static double copy_gbps(void (*step)(void *, int), int target_sharing, size_t size)
{
	struct copy copy = { bench_map(size, MAP_PRIVATE), bench_map(size, target_sharing), size };
	struct pair pair = pair_start();
	double seconds = 1;

	copy.peer = pair.child;
	if (pair.leads)
		seconds = bench_time(step, &copy, (int)(MIB / size) + 4);
	pair_finish(&pair);
	return (double)size / seconds / 1e9;
}

/* The leader writes the first half of each copy, and its peer reads the second. */
struct shared_copy {
	struct copy copy;
	struct mailboxes *boxes;
};

static void copy_first_halves(void *state, int batch)
{
	struct shared_copy *shared = state;

	while (batch--) {
		long turn = ++shared->boxes->ping;

		copy_to_peer(&shared->copy, 1);
		while (shared->boxes->pong != turn)
			;
	}
}

static void copy_second_halves(const struct shared_copy *shared)
{
	const struct copy *copy = &shared->copy;
	struct iovec local = { copy->to + copy->size, copy->size };
	struct iovec remote = { copy->from + copy->size, copy->size };

	for (long last = 0, turn;; shared->boxes->pong = last = turn) {
		while ((turn = shared->boxes->ping) == last)
			;
		if (turn < 0)
			return;
		if (process_vm_readv(copy->peer, &local, 1, &remote, 1, 0) != (ssize_t)copy->size)
			err(1, "process_vm_readv");
	}
}

static double shared_copy_gbps(size_t size)
{
	struct shared_copy shared = {
		{ bench_map(size, MAP_PRIVATE), bench_map(size, MAP_PRIVATE), size / 2 },
		bench_map(sizeof(*shared.boxes), MAP_SHARED),
	};
	struct pair pair = pair_start();
	double seconds = 1;

	shared.copy.peer = pair.leads ? pair.child : getppid();
	prctl(PR_SET_PTRACER, shared.copy.peer); /* for Yama, where there is one */
	pair_meet(&pair);
	if (pair.leads) {
		seconds = bench_time(copy_first_halves, &shared, 4);
		shared.boxes->ping = -1;
	} else {
		copy_second_halves(&shared);
	}
	pair_finish(&pair);
	return (double)size / seconds / 1e9;
}

/* A registration checks its descriptor, keeps signal handlers out, and faults its pages in. */
static void call_as_a_registration(void *page, int batch)
{
	struct stat status;
	sigset_t all, old;

	sigfillset(&all);
	while (batch--)
		if (fstat(STDOUT_FILENO, &status) || sigprocmask(SIG_SETMASK, &all, &old) ||
		    madvise(page, getpagesize(), MADV_POPULATE_WRITE) ||
		    sigprocmask(SIG_SETMASK, &old, NULL))
			err(1, "a system call");
}

static double registration_ns(void)
{
	return bench_time(call_as_a_registration, bench_map(getpagesize(), MAP_PRIVATE), 100) * 1e9;
}

/* Keeps a CPU from halting, and leaves it to anything else that wants it. */
static void stay_awake(void)
{
	pid_t parent = getppid();

	if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }))
		err(1, "sched_setscheduler");
	while (getppid() == parent)
		sched_yield();
}

int main(int argc, char **argv)
{
	const char *what = argc >= 2 ? argv[1] : "";
	size_t size = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	if (strcmp(what, "cache-line") == 0)
		printf("%f ns\n", cache_line_ns(BENCH_SECONDS));
	else if (strcmp(what, "glance") == 0)
		printf("%f ns\n", cache_line_ns(GLANCE_SECONDS));
	else if (strcmp(what, "wake") == 0)
		printf("%f ns\n", wake_ns());
	else if (strcmp(what, "doorbell") == 0)
		printf("%f ns\n", doorbell_ns());
	else if (strcmp(what, "registration") == 0)
		printf("%f ns\n", registration_ns());
	else if (strcmp(what, "awake") == 0)
		stay_awake();
	else if (size && strcmp(what, "memcpy") == 0)
		printf("%f GB/s\n", copy_gbps(copy_locally, MAP_SHARED, size));
	else if (size && strcmp(what, "process_vm_writev") == 0)
		printf("%f GB/s\n", copy_gbps(copy_to_peer, MAP_PRIVATE, size));
	else if (size && strcmp(what, "shared-copy") == 0)
		printf("%f GB/s\n", shared_copy_gbps(size));
	else
		errx(2, "usage: floor cache-line|glance|wake|doorbell|registration|awake, "
			"or floor memcpy|process_vm_writev|shared-copy SIZE");
	return 0;
}
