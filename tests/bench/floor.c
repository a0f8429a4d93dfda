// SPDX-License-Identifier: BSD-2-Clause
/* The best that this machine can do between two processes, with no library in the way. */
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "pair.h"

/* Two lines apart, since processors fetch lines in pairs. */
struct mailboxes {
	_Alignas(128) atomic_long ping;
	_Alignas(128) atomic_long pong;
};

struct copy {
	char *from, *to;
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

static double cache_line_ns(void)
{
	struct mailboxes *boxes = bench_map(sizeof(*boxes), MAP_SHARED);
	struct pair pair = pair_start();
	double round_trip = 0;

	if (pair.leads) {
		round_trip = bench_time(bounce, boxes, 1000);
		boxes->ping = -1;
	} else {
		echo(boxes);
	}
	pair_finish(&pair);
	return round_trip / 2 * 1e9;
}

static void copy_locally(void *state, int batch)
{
	struct copy *copy = state;

	while (batch--) {
		memcpy(copy->to, copy->from, MIB);
		__asm__ volatile("" ::: "memory"); /* keeps the compiler from dropping copies */
	}
}

static void copy_to_peer(void *state, int batch)
{
	struct copy *copy = state;
	struct iovec local = { copy->from, MIB }, remote = { copy->to, MIB };

	while (batch--)
		if (process_vm_writev(copy->peer, &local, 1, &remote, 1, 0) != MIB)
			err(1, "process_vm_writev");
}

static double copy_gbps(void (*step)(void *, int), int target_sharing)
{
	struct copy copy = { bench_map(MIB, MAP_PRIVATE), bench_map(MIB, target_sharing) };
	struct pair pair = pair_start();
	double seconds = 1;

	copy.peer = pair.child;
	if (pair.leads)
		seconds = bench_time(step, &copy, 16);
	pair_finish(&pair);
	return MIB / seconds / 1e9;
}

int main(int argc, char **argv)
{
	const char *what = argc == 2 ? argv[1] : "";

	if (strcmp(what, "cache-line") == 0)
		printf("%f ns\n", cache_line_ns());
	else if (strcmp(what, "memcpy") == 0)
		printf("%f GB/s\n", copy_gbps(copy_locally, MAP_SHARED));
	else if (strcmp(what, "process_vm_writev") == 0)
		printf("%f GB/s\n", copy_gbps(copy_to_peer, MAP_PRIVATE));
	else
		errx(2, "usage: floor cache-line|memcpy|process_vm_writev");
	return 0;
}
