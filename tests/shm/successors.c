// SPDX-License-Identifier: BSD-2-Clause
/*
 * While one process is held at each step of a copy, its peer is killed and another process joins,
 * with memory at the same address. What the first then goes on to do must not reach the newcomer.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "stepper.h"
#include "tests/support/traffic.h"

enum {
	SHORT = 20000,
	LONG = 2 << 20,
	MAX_STEPS = 24,
};

static uint8_t memory[LONG]; /* at one address in every process */
static atomic_bool *peer_is_dead;

struct plan {
	bool held_side_writes;
	uint32_t size;
};

static struct endpoint *connect_memory(struct peer *test, uint32_t size)
{
	struct endpoint *e = endpoint_open(NULL);

	e->memory = memory;
	e->mr = own(ibv_reg_mr(e->pd, memory, size, FULL_ACCESS));
	e->local.memory = (uintptr_t)memory;
	e->local.rkey = e->mr->rkey;
	e->attr.timeout = 8;
	memset(memory, 1, size);
	endpoint_connect_peer(e, test);
	return e;
}

/* The held side moves data towards its peer: by writing it, or by helping with the peer's read. */
static void be_held(struct peer *test, void *argument)
{
	const struct plan *plan = argument;
	struct endpoint *e = connect_memory(test, plan->size);

	stepper_begin();
	if (plan->held_side_writes) {
		do
			post(e, IBV_WR_RDMA_WRITE, 1, 0, plan->size);
		while (next_completion(e->send_cq).status == IBV_WC_SUCCESS);
	}
	wait_until(*peer_is_dead);
}

static void be_doomed(struct peer *test, void *argument)
{
	const struct plan *plan = argument;
	struct endpoint *e = connect_memory(test, plan->size);

	while (!plan->held_side_writes) {
		post(e, IBV_WR_RDMA_READ, 1, 0, plan->size);
		expect_sent(e, 1);
	}
	peer_meet(test);
}

static void be_successor(struct peer *test, void *unused)
{
	device_open();
	peer_meet(test);
	peer_meet(test);
	expect_zeros(memory, sizeof(memory));
}

static void introduce(struct peer *a, struct peer *b)
{
	struct endpoint_address from_a, from_b;

	peer_receive(a, &from_a, sizeof(from_a));
	peer_receive(b, &from_b, sizeof(from_b));
	peer_send(a, &from_b, sizeof(from_b));
	peer_send(b, &from_a, sizeof(from_a));
	peer_meet(b); /* a may start at once, so b must be ready first */
	peer_meet(a);
}

static void replace_peer_after(struct plan *plan, int steps)
{
	struct peer doomed, successor;
	struct stepper held;
	step_site site;

	*peer_is_dead = false;
	peer_fork(&doomed, be_doomed, plan);
	stepper_fork(&held, be_held, plan);
	introduce(&doomed, &held.child);
	for (int i = 0; i < steps; i++)
		assert_true(stepper_next(&held, &site));
	peer_kill(&doomed);
	*peer_is_dead = true;
	peer_fork(&successor, be_successor, NULL);
	peer_meet(&successor);
	stepper_release(&held);
	peer_meet(&successor);
	peer_join(&successor);
}

static void late_write_misses_the_successor(void **state)
{
	for (int steps = 1; steps <= MAX_STEPS; steps++)
		replace_peer_after(&(struct plan){ true, SHORT }, steps);
}

static void late_help_misses_the_successor(void **state)
{
	for (int steps = 1; steps <= MAX_STEPS; steps++)
		replace_peer_after(&(struct plan){ false, LONG }, steps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(late_write_misses_the_successor),
		cmocka_unit_test(late_help_misses_the_successor),
	};

	if (!stepper_is_usable()) {
		puts("skipped: this needs ptrace() on x86-64");
		return EXIT_SKIPPED;
	}
	peer_is_dead = mmap(NULL, sizeof(*peer_is_dead), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	check(peer_is_dead != MAP_FAILED, "mmap: %m");
	unsetenv("ANYVERBS_SHM_PATH");
	setenv("ANYVERBS_LOG", "off", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
