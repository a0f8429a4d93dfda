// SPDX-License-Identifier: BSD-2-Clause
/*
 * Fills its buffer with the next message while the last is still to be sent.
 *
 * Finds: check-send-buffer: send with wr_id 0x1: bytes 8 to 8 of the 16 at .* were changed
 */
#include <stdio.h>

#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ 0 });
	post_receive(&b, 11, BYTES(b.mr, 0, 16));
	post_receive(&b, 12, BYTES(b.mr, 16, 16));
	for (int i = 1; i <= 2; i++) {
		snprintf(a.memory, 16, "message %d", i);
		post_send(&a, i, BYTES(a.mr, 0, 16), 0); /* posted */
		if (fixed)
			await(&a, 1);
	}
	await(&b, 2);
	expect_text(b.memory, "message 1");
	expect_text(b.memory + 16, "message 2");
}
