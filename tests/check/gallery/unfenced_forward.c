// SPDX-License-Identifier: BSD-2-Clause
/*
 * Sends on what it has asked to read, with no fence.
 *
 * Finds: check-missing-fence: send with wr_id 0x2: it takes 128 bytes at .* before the RDMA read
 * with wr_id 0x1
 *
 * Needs: RC
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ 0 });
	memcpy(b.memory, "record", 7);
	post_receive(&b, 3, BYTES(b.mr, 128, 128));
	post_read(&a, 1, BYTES(b.mr, 0), BYTES(a.mr, 0, 128), UNSIGNALED); /* offence */
	post_send(&a, 2, BYTES(a.mr, 0, 128), fixed ? IBV_SEND_FENCE : 0); /* posted */
	await(&b, 1);
	expect_text(b.memory + 128, "record");
}
