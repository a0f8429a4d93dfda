// SPDX-License-Identifier: BSD-2-Clause
/*
 * Frees a message once it is posted.
 *
 * Finds: check-freed-in-flight: send with wr_id 0x1: the device had yet to read its 6 bytes
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	char *message = strdup("hello");
	struct ibv_mr *mr;

	pair_open(&a, &b, (struct pair_options){ 0 });
	mr = register_memory(&a, message, 6);
	post_receive(&b, 2, BYTES(b.mr, 0, 8));
	post_send(&a, 1, BYTES(mr, 0, 6), 0); /* posted */
	if (fixed)
		await(&a, 1);
	free(message); /* offence */
	await(&b, 1);
	ibv_dereg_mr(mr);
}
