// SPDX-License-Identifier: BSD-2-Clause
/*
 * Retires a pool of receive buffers while one of them is still posted.
 *
 * Finds: check-mr-in-flight: receive with wr_id 0x2: the device had yet to write its 64 bytes
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	struct ibv_mr *pool;

	pair_open(&a, &b, (struct pair_options){ 0 });
	pool = register_memory(&b, b.memory, 64);
	post_receive(&b, 2, BYTES(pool, 0, 64)); /* posted */
	if (!fixed)
		ibv_dereg_mr(pool); /* offence */
	post_send(&a, 1, BYTES(a.mr, 0, 8), 0);
	await(&b, 1);
	if (fixed)
		ibv_dereg_mr(pool);
}
