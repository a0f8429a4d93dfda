// SPDX-License-Identifier: BSD-2-Clause
/*
 * Ends the string that it is reading before the read has completed.
 *
 * Finds: check-receive-buffer: RDMA read with wr_id 0x1: bytes 100 to 100 of the 128 at .* were
 * written
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ 0 });
	memset(a.memory, '?', 128);
	memset(b.memory, 'x', 128);
	post_read(&a, 1, BYTES(b.mr, 0), BYTES(a.mr, 0, 128), 0); /* posted */
	if (!fixed)
		a.memory[100] = '\0';
	await(&a, 1);
	a.memory[100] = '\0';
	expect_text(a.memory, "xxx");
}
