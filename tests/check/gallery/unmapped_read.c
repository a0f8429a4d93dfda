// SPDX-License-Identifier: BSD-2-Clause
/*
 * Gives up on a read, and unmaps its buffer.
 *
 * Finds: check-freed-in-flight: RDMA read with wr_id 0x1: the device had yet to use its 4096 bytes
 */
#include <sys/mman.h>

#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	char *pages = map_pages(NULL, 65536);
	struct ibv_mr *mr;

	pair_open(&a, &b, (struct pair_options){ 0 });
	mr = register_memory(&a, pages, 65536);
	post_read(&a, 1, BYTES(b.mr, 0), BYTES(mr, 0, 4096), 0); /* posted */
	if (fixed)
		await(&a, 1);
	munmap(pages, 65536); /* offence */
	if (!fixed)
		await(&a, 1);
	ibv_dereg_mr(mr);
}
