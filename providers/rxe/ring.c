// SPDX-License-Identifier: BSD-2-Clause
/* Mapping the kernel's queues. */
#include "providers/rxe/ring.h"

#include <sys/mman.h>

int rxe_ring_map(struct rxe_ring *ring, struct ibv_context *context, const struct mminfo *where)
{
	struct rxe_queue_buf *shared = mmap(NULL, where->size, PROT_READ | PROT_WRITE, MAP_SHARED,
					    context->cmd_fd, where->offset);

	if (shared == MAP_FAILED)
		return errno;
	rxe_ring_unmap(ring);
	ring->shared = shared;
	ring->size = where->size;
	ring->mask = shared->index_mask;
	ring->log_entry_size = shared->log2_elem_size;
	return 0;
}

void rxe_ring_unmap(struct rxe_ring *ring)
{
	if (ring->shared)
		munmap(ring->shared, ring->size);
	ring->shared = NULL;
}
