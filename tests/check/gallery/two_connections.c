// SPDX-License-Identifier: BSD-2-Clause
/*
 * Writes its data on one QP and announces it on another. Some seeds send the news first.
 *
 * Finds: nothing
 *
 * Needs: a seed
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	struct side a2, b2;

	pair_open(&a, &b, (struct pair_options){ 0 });
	pair_add(&a, &b, &a2, &b2);
	post_receive(&b2, 3, BYTES(b.mr, 64, 8));
	memcpy(a.memory, "data", 5);
	post_write(&a, 1, BYTES(a.mr, 0, 8), BYTES(b.mr, 0), 0);
	if (fixed)
		await(&a, 1);
	post_send(&a2, 2, BYTES(a.mr, 64, 8), 0);
	await(&b2, 1);
	expect_text(b.memory, "data");
}
