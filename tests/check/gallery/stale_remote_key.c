// SPDX-License-Identifier: BSD-2-Clause
/*
 * Gives its pages back to the kernel, and goes on offering their key to its peer.
 *
 * Finds: check-stale-key: the RDMA read of QP .* used key .* for 8 bytes at .*, which were unmapped
 */
#include <sys/mman.h>

#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;

	pair_open(&a, &b, (struct pair_options){ 0 });
	madvise(b.memory, SIDE_MEMORY, MADV_DONTNEED); /* offence */
	if (fixed) {
		ibv_dereg_mr(b.mr);
		b.mr = register_memory(&b, b.memory, SIDE_MEMORY);
	}
	memcpy(b.memory, "fresh", 6);
	post_read(&a, 1, BYTES(b.mr, 0), BYTES(a.mr, 0, 8), 0);
	await(&a, 1);
	expect_text(a.memory, "fresh");
}
