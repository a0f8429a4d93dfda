// SPDX-License-Identifier: BSD-2-Clause
/*
 * Takes a send to be done after a while, though its peer had no receive and it is sent again.
 *
 * Finds: check-send-buffer: send with wr_id 0x1: bytes 0 to 4 of the 8 at .* were changed
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	uint64_t wr_id;

	pair_open(&a, &b, (struct pair_options){ 0 });
	/* It gets away with it if the receive comes while a try is on the wire. */
	for (int round = 0; round < 20; round++) {
		memcpy(a.memory, "first", 6);
		post_send(&a, 1, BYTES(a.mr, 0, 8), 0); /* posted */
		for (int i = 0; i < 100; i++)
			poll_once(&a, &wr_id);
		if (!fixed)
			memset(a.memory, 0, 8);
		post_receive(&b, 2, BYTES(b.mr, 0, 8));
		await(&a, 1);
		memset(a.memory, 0, 8);
		await(&b, 1);
		expect_text(b.memory, "first");
	}
}
