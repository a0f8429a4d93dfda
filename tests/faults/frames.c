// SPDX-License-Identifier: BSD-2-Clause
/* Faults that strike raw packets. */
#include "tests/support/frames.h"

#include "fault.h"

enum {
	STATION = 1,
	ROOM = 128,
	LAST = DEFAULT_DEPTH - 1,
};

static struct endpoint *open_station(void)
{
	struct endpoint *e =
		endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_RAW_PACKET });

	endpoint_start(e);
	return e;
}

/* Sends while the caller's fault stands, mends it, and counts the frames that came. */
static int count_survivors(void)
{
	struct endpoint *sender = open_station(), *receiver = open_station();
	uint32_t last_length;
	int count = 0;

	flow_to_station(receiver->qp, STATION, 0);
	for (int i = 0; i <= LAST; i++)
		post_receive(receiver, i, 0, ROOM);
	for (int i = 0; i < LAST; i++)
		frame_send(sender, FRAME(STATION, .payload_size = 20), 0);
	fault("loss", "0");
	fault("port-up");
	last_length = frame_send(sender, FRAME(STATION, .payload_size = 21), 0);
	while (expect_received(receiver, count).byte_len != last_length)
		count++;
	return count;
}

static void loss_takes_its_share_of_frames(void **state)
{
	assert_int_equal(count_survivors(), LAST);
	fault("loss", "50%", "--seed", "1");
	assert_in_range(count_survivors(), 8, 24);
}

static void no_frame_leaves_a_port_that_is_down(void **state)
{
	fault("port-down");
	assert_int_equal(count_survivors(), 0);
}

int main(int argc, char **argv)
{
	static const struct CMUnitTest tests[] = {
		FAULT_TEST(loss_takes_its_share_of_frames),
		FAULT_TEST(no_frame_leaves_a_port_that_is_down),
	};

	return run_fault_tests(argc, argv, tests, ARRAY_SIZE(tests));
}
