// SPDX-License-Identifier: BSD-2-Clause
/*
 * Says "I have read it" with no fence after the read, and the peer reuses its buffer. Some seeds
 * execute the read after that.
 *
 * Finds: nothing
 *
 * Needs: a seed
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ 0 });
	memcpy(b.memory, "first", 6);
	post_receive(&b, 3, BYTES(b.mr, 128, 8));
	post_read(&a, 1, BYTES(b.mr, 0), BYTES(a.mr, 0, 128), 0);
	post_send(&a, 2, BYTES(a.mr, 128, 8), fixed ? IBV_SEND_FENCE : 0);
	await(&b, 1);
	memcpy(b.memory, "next", 5);
	await(&a, 2);
	expect_text(a.memory, "first");
}
