// SPDX-License-Identifier: BSD-2-Clause
/*
 * Takes the completion of its request for that of the reply. Only AddressSanitizer sees the read
 * itself; without it, the reply is not yet there.
 *
 * Finds: check-early-use: receive with wr_id 0x2: byte 0 of the 8 at .* was read before
 *
 * Needs: ASan
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ 0 });
	post_receive(&a, 2, BYTES(a.mr, 64, 8)); /* posted */
	post_receive(&b, 3, BYTES(b.mr, 64, 8));
	post_send(&a, 1, BYTES(a.mr, 0, 8), 0);
	await(&b, 1);
	memcpy(b.memory, "reply", 6);
	post_send(&b, 4, BYTES(b.mr, 0, 8), 0);
	await(&b, 1);
	await(&a, fixed ? 2 : 1);
	expect_text(a.memory + 64, "reply"); /* offence */
}
