/* SPDX-License-Identifier: BSD-2-Clause */
/* A queue that the kernel allocates and this process maps. One slot always stays empty. */
#ifndef PROVIDERS_RXE_RING_H
#define PROVIDERS_RXE_RING_H

#include <infiniband/verbs.h>

#include "common/lock.h"
#include "kernel-headers/rxe.h"

struct rxe_ring {
	struct rxe_queue_buf *shared;
	size_t size;
	uint32_t mask; /* of an index, and so also how many entries fit */
	uint32_t log_entry_size;
	struct queue_lock lock;
};

/* Maps what the kernel describes. Only if that works does it unmap what the ring had before. */
int rxe_ring_map(struct rxe_ring *ring, struct ibv_context *context, const struct mminfo *where);
void rxe_ring_unmap(struct rxe_ring *ring);

static inline void *rxe_ring_entry(const struct rxe_ring *ring, uint32_t index)
{
	return ring->shared->data + ((size_t)index << ring->log_entry_size);
}

static inline uint32_t rxe_ring_next(const struct rxe_ring *ring, uint32_t index)
{
	return (index + 1) & ring->mask;
}

/* For rings that we fill. */

static inline uint32_t rxe_ring_tail(const struct rxe_ring *ring)
{
	return ring->shared->producer_index;
}

static inline bool rxe_ring_is_full_at(const struct rxe_ring *ring, uint32_t tail)
{
	/* Pairs with the release in the kernel's queue_advance_consumer(): it has read the slot. */
	return rxe_ring_next(ring, tail) ==
	       __atomic_load_n(&ring->shared->consumer_index, __ATOMIC_ACQUIRE);
}

static inline void rxe_ring_publish(struct rxe_ring *ring, uint32_t tail)
{
	/* Pairs with the acquire in the kernel's queue_get_producer(). */
	__atomic_store_n(&ring->shared->producer_index, tail, __ATOMIC_RELEASE);
}

/* For rings that the kernel fills. */

/* The oldest entry, or NULL. */
static inline const void *rxe_ring_peek(const struct rxe_ring *ring)
{
	uint32_t head = ring->shared->consumer_index;

	/* Pairs with the release in the kernel's queue_advance_producer(). */
	if (head == __atomic_load_n(&ring->shared->producer_index, __ATOMIC_ACQUIRE))
		return NULL;
	return rxe_ring_entry(ring, head);
}

static inline void rxe_ring_consume(struct rxe_ring *ring)
{
	/* Pairs with the acquire in the kernel's queue_get_consumer(): we have read the slot. */
	__atomic_store_n(&ring->shared->consumer_index,
			 rxe_ring_next(ring, ring->shared->consumer_index), __ATOMIC_RELEASE);
}

#endif
