// SPDX-License-Identifier: BSD-2-Clause
/*
 * Clears a buffer after posting it, when the message may already be there.
 *
 * Finds: check-receive-buffer: receive with wr_id 0x2: bytes 0 to 2 of the 64 at .* were written
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ 0 });
	memcpy(b.memory, "old", 4);
	if (fixed)
		memset(b.memory, 0, 64);
	post_receive(&b, 2, BYTES(b.mr, 0, 64)); /* posted */
	memcpy(a.memory, "new", 4);
	post_send(&a, 1, BYTES(a.mr, 0, 4), 0);
	await(&a, 1);
	if (!fixed)
		memset(b.memory, 0, 64);
	await(&b, 1);
	expect_text(b.memory, "new");
}
