// SPDX-License-Identifier: BSD-2-Clause
/* The CPU that a device's threads use while a connected QP, with a receive posted, is quiet. */
#include <stdio.h>
#include <unistd.h>

#include "common/util.h"
#include "loop.h"

enum {
	SETTLE_US = 200000,
	WATCH_US = 400000,
};

static double clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double other_threads_us(void)
{
	double ours = clock_us(CLOCK_THREAD_CPUTIME_ID);

	return clock_us(CLOCK_PROCESS_CPUTIME_ID) - ours;
}

int main(int argc, char **argv)
{
	static struct loop loop;
	double before, used;

	if (argc != 2)
		errx(2, "usage: idle DEVICE");
	loop_open(&loop, argv[1], false);
	loop_post_receives(&loop, 2);
	loop_post_sends(&loop, 1);
	loop_drain(loop.recv_cq, 1);
	loop_drain(loop.end.cq, 1);

	usleep(SETTLE_US);
	before = other_threads_us();
	usleep(WATCH_US);
	used = other_threads_us() - before;
	printf("%.2f %%\n", MAX(used, 0) / WATCH_US * 100);
	return 0;
}
