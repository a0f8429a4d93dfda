// SPDX-License-Identifier: BSD-2-Clause
/*
 * Reads a record of its peer's, and replaces it without waiting for the read.
 *
 * Finds: check-missing-fence: RDMA write with wr_id 0x2: it overwrites 128 bytes at .* of the
 * peer's before the RDMA read
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ 0 });
	memcpy(b.memory, "old", 4);
	memcpy(a.memory + 128, "new", 4);
	post_read(&a, 1, BYTES(b.mr, 0), BYTES(a.mr, 0, 128), 0); /* offence */
	if (fixed)
		await(&a, 1);
	post_write(&a, 2, BYTES(a.mr, 128, 128), BYTES(b.mr, 0), 0); /* posted */
	await(&a, fixed ? 1 : 2);
	expect_text(a.memory, "old");
}
