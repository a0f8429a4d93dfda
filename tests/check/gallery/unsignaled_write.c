// SPDX-License-Identifier: BSD-2-Clause
/*
 * Takes an unsignaled write to be done at once. Inline data would be.
 *
 * Finds: check-send-buffer: RDMA write with wr_id 0x1: bytes 0 to 2 of the 4 at .* were changed
 *
 * Needs: RC
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	const unsigned int flags = fixed ? IBV_SEND_INLINE : 0;

	pair_open(&a, &b, (struct pair_options){ 0 });
	memcpy(a.memory, "one", 4);
	post_write(&a, 1, BYTES(a.mr, 0, 4), BYTES(b.mr, 0), UNSIGNALED | flags); /* posted */
	memcpy(a.memory, "two", 4);
	post_write(&a, 2, BYTES(a.mr, 0, 4), BYTES(b.mr, 4), 0);
	await(&a, 1);
	expect_text(b.memory, "one");
}
