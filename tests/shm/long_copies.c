// SPDX-License-Identifier: BSD-2-Clause
/* Writes and reads so long that the target process may copy a part, whatever it is doing. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "tests/support/traffic.h"

enum {
	SIZE = 3 << 20,
	SHORTEST = 500 << 10,
	ROUNDS = 24,
};

enum occupation {
	SLEEPING,
	POLLING,
	STOPPED
};

static void be_target(struct peer *test, void *occupation)
{
	struct endpoint *e = endpoint_open(&(struct endpoint_options){ .size = SIZE });
	struct ibv_wc wc;

	endpoint_connect_peer(e, test);
	peer_meet(test);
	while (*(enum occupation *)occupation == POLLING && !is_readable(test->fd, 0))
		for (int i = 0; i < 1000; i++)
			assert_int_equal(ibv_poll_cq(e->recv_cq, 1, &wc), 0);
	peer_meet(test);
}

/* `model` is what the target's memory must hold. */
static void write_and_read_back(struct endpoint *e, uint8_t *model, unsigned int *seed)
{
	uint32_t length = SHORTEST + rand_r(seed) % (SIZE - SHORTEST);
	uint32_t offset = rand_r(seed) % (SIZE - length);

	fill_pattern(e->memory, SIZE, rand_r(seed));
	memcpy(model + offset, e->memory + offset, length);
	post(e, IBV_WR_RDMA_WRITE, 1, offset, length);
	expect_sent(e, 1);
	memset(e->memory, 0, SIZE);
	post(e, IBV_WR_RDMA_READ, 2, 0, SIZE);
	expect_sent(e, 2);
	check(!memcmp(e->memory, model, SIZE), "%u bytes at %u went wrong", length, offset);
}

static void copy_with_target(enum occupation occupation)
{
	static uint8_t model[SIZE];
	unsigned int seed = occupation;
	struct peer target;
	struct endpoint *e;

	memset(model, 0, SIZE);
	peer_fork(&target, be_target, &occupation);
	e = endpoint_open(&(struct endpoint_options){ .size = SIZE });
	endpoint_connect_peer(e, &target);
	peer_meet(&target);
	if (occupation == STOPPED) {
		kill(target.pid, SIGSTOP);
		assert_int_equal(waitpid(target.pid, NULL, WUNTRACED), target.pid);
	}
	for (int round = 0; round < ROUNDS; round++)
		write_and_read_back(e, model, &seed);
	kill(target.pid, SIGCONT);
	peer_meet(&target);
	peer_join(&target);
}

static void target_that_sleeps(void **state)
{
	copy_with_target(SLEEPING);
}

static void target_that_polls(void **state)
{
	copy_with_target(POLLING);
}

static void target_that_is_stopped(void **state)
{
	copy_with_target(STOPPED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(target_that_sleeps, cleanup_all),
		cmocka_unit_test_teardown(target_that_polls, cleanup_all),
		cmocka_unit_test_teardown(target_that_is_stopped, cleanup_all),
	};

	unsetenv("ANYVERBS_SHM_PATH");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
