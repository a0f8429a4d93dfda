// SPDX-License-Identifier: BSD-2-Clause
/*
 * Registers a buffer for just as long as the post takes.
 *
 * Finds: check-mr-in-flight: send with wr_id 0x1: the device had yet to read its 8 bytes
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	struct ibv_mr *mr;

	pair_open(&a, &b, (struct pair_options){ 0 });
	post_receive(&b, 2, BYTES(b.mr, 0, 8));
	mr = register_memory(&a, a.memory, 8);
	post_send(&a, 1, BYTES(mr, 0, 8), 0); /* posted */
	if (fixed)
		await(&a, 1);
	ibv_dereg_mr(mr); /* offence */
	if (!fixed)
		await(&a, 1);
}
