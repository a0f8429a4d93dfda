// SPDX-License-Identifier: BSD-2-Clause
/*
 * Takes a datagram to have left once it is posted.
 *
 * Finds: check-send-buffer: send with wr_id 0x1: bytes 0 to 3 of the 8 at .* were changed
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ .datagrams = true });
	post_receive(&b, 2, BYTES(b.mr, 0, 48));
	memcpy(a.memory, "ping", 5);
	post_send(&a, 1, BYTES(a.mr, 0, 8), 0); /* posted */
	if (fixed)
		await(&a, 1);
	memset(a.memory, 0, 8);
	await(&b, 1);
	expect_text(b.memory + 40, "ping");
}
