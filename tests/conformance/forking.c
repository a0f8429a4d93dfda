// SPDX-License-Identifier: BSD-2-Clause
/* A process that uses the device can fork, and its children disturb nothing. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "deviations.h"
#include "suite.h"

CASE(fork_init_is_reported)
{
	if (kernel_version() >= 513 && running_on_anyverbs())
		assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
	expect_ok(ibv_fork_init());
	assert_int_not_equal(ibv_is_fork_initialized(), IBV_FORK_DISABLED);
	scene_begin(s, OPTIONS(.type = adapter.any_qp_type));
	expect_working(s);
}

static void idle(struct peer *parent, void *unused)
{
	peer_meet(parent);
}

CASE(parent_keeps_its_registered_pages, data_opcodes, NEAR_AND_FAR)
{
	struct peer child;

	expect_ok(ibv_fork_init());
	scene_begin(s, NULL);
	transfer(s, s->variant, 64, 20000);
	peer_fork(&child, idle, NULL);
	transfer(s, s->variant, 65, 20000);
	peer_meet(&child);
	peer_join(&child);
	transfer(s, s->variant, 66, 20000);
}

static void expect_memory_as_at_fork(struct peer *parent, void *memory)
{
	peer_meet(parent);
	expect_pattern(memory, DEFAULT_SIZE, 1);
}

CASE(child_has_a_private_copy_of_registered_memory)
{
	struct peer child;

	only_if(kernel_version() >= 512, "this kernel does not copy pinned pages at fork");
	only_if(ibv_is_fork_initialized() != IBV_FORK_ENABLED, "children get no registered memory");
	scene_begin(s, NULL);
	fill_pattern(s->b->memory, DEFAULT_SIZE, 1);
	peer_fork(&child, expect_memory_as_at_fork, s->b->memory);
	transfer(s, IBV_WR_RDMA_WRITE, 64, 60000);
	peer_meet(&child);
	peer_join(&child);
}

enum {
	EXITS,
	EXECUTES
};
static const struct variant children[] = { { "exit", EXITS }, { "exec", EXECUTES }, { 0 } };

CASE(connection_survives_a_child, children, PROCESSES)
{
	int status;
	pid_t child;

	expect_ok(ibv_fork_init());
	scene_begin(s, NULL);
	expect_working(s);
	child = fork();
	if (!child && s->variant == EXECUTES)
		execl("/proc/self/exe", "conformance", "--help", NULL);
	if (!child)
		exit(s->variant == EXITS ? EXIT_SUCCESS
					 : EXIT_FAILURE); /* runs the libraries' destructors */
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	expect_working(s);
	transfer(s, IBV_WR_RDMA_READ, 64, 20000);
}
