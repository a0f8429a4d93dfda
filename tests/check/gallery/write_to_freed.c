// SPDX-License-Identifier: BSD-2-Clause
/*
 * Frees the block into which its peer is to write an answer.
 *
 * Finds: check-write-to-freed: the RDMA write of QP .* changed 32 bytes at .*, in a freed block
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	char *answer = calloc(1, 256);
	struct ibv_mr *mr;

	pair_open(&a, &b, (struct pair_options){ 0 });
	mr = register_memory(&b, answer, 256);
	if (!fixed)
		free(answer); /* offence */
	post_write(&a, 1, BYTES(a.mr, 0, 32), BYTES(mr, 64), 0);
	await(&a, 1);
	ibv_dereg_mr(mr);
	if (fixed)
		free(answer);
}
