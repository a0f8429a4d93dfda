// SPDX-License-Identifier: BSD-2-Clause
/* Correct: it posts one buffer many times to an SRQ, and goes on after one of its QPs has failed.
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b, a2, b2;
	struct ibv_wc wc;

	pair_open(&a, &b, (struct pair_options){ .with_srq = true });
	pair_add(&a, &b, &a2, &b2);
	for (int i = 1; i <= 2; i++)
		post_receive(&b, i, BYTES(b.mr, 0, 128));
	post_send(&a2, 1, BYTES(a.mr, 0, 256), 0); /* too long */
	while (!ibv_poll_cq(ibv_cq_ex_to_cq(b.cq), 1, &wc))
		;
	post_receive(&b, 3, BYTES(b.mr, 0, 128));
	memcpy(a.memory + 256, "next", 5);
	post_send(&a, 2, BYTES(a.mr, 256, 128), 0);
	await(&b, 1);
	expect_text(b.memory, "next");
}
