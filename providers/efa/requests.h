/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A work queue's requests in flight, and the 16-bit ids that stand for their wr_id.
 *
 * Requests complete in any order, so an id is a slot from a pool. The pool is a ring that the
 * poster takes from and the poller gives back to, each under its own lock and never the other's.
 */
#ifndef PROVIDERS_EFA_REQUESTS_H
#define PROVIDERS_EFA_REQUESTS_H

#include <stdatomic.h>

#include "common/util.h"

struct efa_slot {
	uint64_t wr_id;
	uint16_t free; /* the ring's cell of this index: a slot that is not in use */
	bool in_flight;
};

struct efa_requests {
	struct efa_slot *slots;
	uint32_t depth;
	uint16_t mask;	     /* the bits of an id that are its slot */
	uint16_t generation; /* the others: they tell this QP's ids from an earlier QP's */
	_Atomic uint32_t posted, completed;
};

int efa_requests_init(struct efa_requests *requests, uint32_t depth);
void efa_requests_restart(struct efa_requests *requests, uint32_t generation);
void efa_requests_free(struct efa_requests *requests);

/* For the poster. position counts the requests before this one, published or not. */

static inline uint32_t efa_requests_posted(const struct efa_requests *requests)
{
	return atomic_load_explicit(&requests->posted, memory_order_relaxed);
}

static inline bool efa_requests_full_at(const struct efa_requests *requests, uint32_t position)
{
	/* Pairs with the release in efa_requests_retire(): the slot it gave back is ours. */
	return position - atomic_load_explicit(&requests->completed, memory_order_acquire) >=
	       requests->depth;
}

static inline uint16_t efa_requests_take_id(struct efa_requests *requests, uint32_t position,
					    uint64_t wr_id)
{
	uint16_t slot = requests->slots[position & requests->mask].free;

	requests->slots[slot].wr_id = wr_id;
	requests->slots[slot].in_flight = true;
	return slot | requests->generation;
}

/* Comes before the doorbell. */
static inline void efa_requests_publish(struct efa_requests *requests, uint32_t position)
{
	/* Pairs with the acquire in efa_requests_any(): the poller sees the slots we filled. */
	atomic_store_explicit(&requests->posted, position, memory_order_release);
}

/* For the poller. */

static inline bool efa_requests_any(const struct efa_requests *requests)
{
	/* Pairs with the release in efa_requests_publish(). */
	return atomic_load_explicit(&requests->posted, memory_order_acquire) !=
	       atomic_load_explicit(&requests->completed, memory_order_relaxed);
}

/* False if no request in flight has that id. */
static inline bool efa_requests_return_id(struct efa_requests *requests, uint16_t id,
					  uint64_t *wr_id)
{
	uint32_t completed = atomic_load_explicit(&requests->completed, memory_order_relaxed);
	struct efa_slot *slot = &requests->slots[id & requests->mask];

	if (unlikely((id & ~requests->mask) != requests->generation || !slot->in_flight))
		return false;
	*wr_id = slot->wr_id;
	slot->in_flight = false;
	requests->slots[completed & requests->mask].free = id & requests->mask;
	return true;
}

static inline void efa_requests_retire(struct efa_requests *requests)
{
	uint32_t completed = atomic_load_explicit(&requests->completed, memory_order_relaxed);

	/* Pairs with the acquire in efa_requests_full_at(). */
	atomic_store_explicit(&requests->completed, completed + 1, memory_order_release);
}

#endif
