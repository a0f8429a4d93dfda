// SPDX-License-Identifier: BSD-2-Clause
/* Tests of libibverbs against the fake kernel. With --real-heap, its dma-bufs must be real. */
#include <unistd.h>

#include "tests/unit/mock.h"

int main(int argc, char **argv)
{
	int failures;

	if (argc > 1 && !strcmp(argv[1], "--real-heap"))
		check(!access("/dev/dma_heap/system", R_OK | W_OK), "there is no dma-heap: %m");
	mock_start();
	failures = test_fork(); /* first, while nothing has been registered */
	failures += test_loading();
	failures += test_commands();
	failures += test_flows();
	failures += test_buffers();
	failures += test_explanations();
	failures += test_netlink();
	mock_stop();
	return failures != 0;
}
