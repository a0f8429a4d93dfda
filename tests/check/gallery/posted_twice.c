// SPDX-License-Identifier: BSD-2-Clause
/*
 * Forgets to advance through its buffers, so two receives have the same one.
 *
 * Finds: check-posted-twice: receive with wr_id 0xc: its data overwrote 8 bytes at .* of the
 * receive with wr_id 0xb
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	const size_t stride = fixed ? 8 : 0;

	pair_open(&a, &b, (struct pair_options){ 0 });
	post_receive(&b, 11, BYTES(b.mr, 0, 8));      /* offence */
	post_receive(&b, 12, BYTES(b.mr, stride, 8)); /* posted */
	memcpy(a.memory, "earlier\0later..", 16);
	post_send(&a, 1, BYTES(a.mr, 0, 8), 0);
	post_send(&a, 2, BYTES(a.mr, 8, 8), 0);
	await(&a, 2);
	await(&b, 2);
	expect_text(b.memory, "earlier");
}
