// SPDX-License-Identifier: BSD-2-Clause
/* The time from starting a process until it has opened the first device. */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pair.h"
#include "tests/interop/link.h"

enum {
	STARTS = 8,
};

static void open_first_device(void)
{
	struct ibv_device **devices = MADE(ibv_get_device_list(NULL));

	if (!devices[0])
		errx(1, "there is no device");
	MADE(ibv_open_device(devices[0]));
	ibv_free_device_list(devices);
}

/* The child writes the time at which it was ready, so its exit does not count. */
static double time_child(char *program)
{
	char *argv[] = { program, "child", NULL };
	posix_spawn_file_actions_t actions;
	double start, ready;
	int ends[2], status;
	pid_t child;

	if (pipe(ends))
		err(1, "pipe");
	MUST(posix_spawn_file_actions_init(&actions));
	MUST(posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO));
	start = bench_now();
	MUST(posix_spawn(&child, program, &actions, NULL, argv, environ));
	if (waitpid(child, &status, 0) < 0 || status ||
	    read(ends[0], &ready, sizeof(ready)) != sizeof(ready))
		errx(1, "the child failed");
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	close(ends[1]);
	return ready - start;
}

int main(int argc, char **argv)
{
	double seconds = 0;

	/* In the parent, this keeps the fabric in being, as an adapter would be. */
	open_first_device();
	if (argc > 1) {
		seconds = bench_now();
		return write(STDOUT_FILENO, &seconds, sizeof(seconds)) != sizeof(seconds);
	}
	for (int i = 0; i < STARTS; i++)
		seconds += time_child(argv[0]);
	bench_print_library();
	printf("%f ms\n", seconds / STARTS * 1e3);
	return 0;
}
