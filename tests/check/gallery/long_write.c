// SPDX-License-Identifier: BSD-2-Clause
/*
 * Patches the end of a long write after the post.
 *
 * Finds: check-send-buffer: RDMA write with wr_id 0x1: bytes 1048572 to 1048574 of the 1048576 at
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ 0 });
	if (fixed)
		memcpy(a.memory + SIDE_MEMORY - 4, "end", 4);
	post_write(&a, 1, BYTES(a.mr, 0, SIDE_MEMORY), BYTES(b.mr, 0), 0); /* posted */
	if (!fixed)
		memcpy(a.memory + SIDE_MEMORY - 4, "end", 4);
	await(&a, 1);
	expect_text(b.memory + SIDE_MEMORY - 4, "end");
}
