// SPDX-License-Identifier: BSD-2-Clause
/* An idle poller gives its CPU away now and then. What completes meanwhile belongs to that poll. */
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/traffic.h"

enum {
	LENGTH = 8,
	MOST_POLLS = 100000,
};

/* Sends one message at this thread's next yield, as a peer that got the CPU would. */
static _Thread_local struct endpoint *sender;

__attribute__((visibility("default"))) int sched_yield(void)
{
	struct endpoint *endpoint = sender;

	sender = NULL;
	if (endpoint) {
		post(endpoint, IBV_WR_SEND, 2, 0, LENGTH);
		expect_sent(endpoint, 2);
	}
	return (int)syscall(SYS_sched_yield);
}

static void poll_returns_what_arrived_while_it_yielded(void **state)
{
	struct endpoint *a = endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_RC });
	struct endpoint *b = endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_RC });
	struct ibv_wc wc;
	int found = 0;

	endpoint_connect(a, b);
	post_receive(b, 1, 0, LENGTH);
	sender = a;
	for (int polls = 0; sender && polls < MOST_POLLS; polls++)
		found = ibv_poll_cq(b->recv_cq, 1, &wc);
	assert_null(sender);
	assert_int_equal(found, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(poll_returns_what_arrived_while_it_yielded, cleanup_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
