// SPDX-License-Identifier: BSD-2-Clause
/*
 * Gives its CQ less room than its receives need, and polls late.
 *
 * Finds: check-cq-size: its CQ has room for \d+ completions; \d+ wait in it
 *
 * Needs: RC
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ .cq_size = fixed ? 64 : 31 });
	for (int i = 0; i < 64; i++)
		post_receive(&b, i, BYTES(b.mr, 8 * i, 8));
	for (int i = 0; i < 30; i++) {
		post_send(&a, i, BYTES(a.mr, 0, 8), 0);
		await(&a, 1);
	}
	await(&b, 30);
}
