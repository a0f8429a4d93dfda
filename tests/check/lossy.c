// SPDX-License-Identifier: BSD-2-Clause
/* Correct: it reuses a datagram's buffer after each completion, whether or not that was lost. */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ .datagrams = true });
	for (int i = 0; i < 32; i++) {
		post_receive(&b, i, BYTES(b.mr, 256 * i, 256));
		a.memory[0] = (char)i;
		post_send(&a, i, BYTES(a.mr, 0, 128), 0);
		await(&a, 1);
	}
}
