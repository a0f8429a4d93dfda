// SPDX-License-Identifier: BSD-2-Clause
/*
 * Caches an MR by its address, where other pages then come to lie.
 *
 * Finds: check-stale-key: send with wr_id 0x1: it used key .* for 8 bytes at .*, which were
 * unmapped
 */
#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	char *pages = map_pages(NULL, 65536);
	struct ibv_mr *cached;

	pair_open(&a, &b, (struct pair_options){ 0 });
	cached = register_memory(&a, pages, 65536);
	map_pages(pages, 65536); /* offence */
	if (fixed) {
		ibv_dereg_mr(cached);
		cached = register_memory(&a, pages, 65536);
	}
	memcpy(pages, "fresh", 6);
	post_receive(&b, 2, BYTES(b.mr, 0, 8));
	post_send(&a, 1, BYTES(cached, 0, 8), 0); /* posted */
	await(&b, 1);
	expect_text(b.memory, "fresh");
}
