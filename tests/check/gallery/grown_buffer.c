// SPDX-License-Identifier: BSD-2-Clause
/*
 * Grows its log while a part of that is being written to the peer.
 *
 * Finds: check-freed-in-flight: RDMA write with wr_id 0x1: the device had yet to read its 32 bytes
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	char *log = calloc(1, 32), *grown;
	struct ibv_mr *mr;

	pair_open(&a, &b, (struct pair_options){ 0 });
	mr = register_memory(&a, log, 32);
	post_write(&a, 1, BYTES(mr, 0, 32), BYTES(b.mr, 0), 0); /* posted */
	if (fixed)
		await(&a, 1);
	grown = realloc(log, 64 << 20); /* offence */
	if (!fixed)
		await(&a, 1);
	ibv_dereg_mr(mr);
	free(grown);
}
