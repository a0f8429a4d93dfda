/* SPDX-License-Identifier: BSD-2-Clause */
/* This process as a member of the fabric, and what it can see of the others. */
#ifndef FABRIC_NODE_H
#define FABRIC_NODE_H

#include <linux/futex.h>

#include "common/list.h"
#include "softdev/fabric/table.h"

/* A hot path has its file's helpers inlined, which keeps their structs in registers. */
#define FAB_HOT_PATH __attribute__((flatten))

/* Constant while attached. */
extern struct fab_member {
	fab_node_id id;
	struct fab_node *node;
	struct fab_shared *shared;
	struct fab_table endpoints, keys, claims;
	struct fab_stats *stats; /* NULL unless asked for */
	struct fab_identity identity;
	bool responder_only; /* never copy to or from another process directly */
	bool impaired;	     /* an injected fault decides what becomes of each request */
	uint64_t cookie;
} fab __attribute__((visibility("hidden")));

static inline uint32_t fab_slot(fab_node_id id)
{
	return id % FAB_MAX_NODES;
}

static inline struct fab_node *fab_node_of(fab_node_id id)
{
	return &fab.shared->nodes[fab_slot(id)];
}

/* The kernel clears a robust mutex's thread id at its holder's death; trylock dirties the line. */
static inline bool fab_node_lives(const struct fab_node *node, fab_node_id id)
{
	/* Pairs with the store of id in take_slot(): a new holder's mutex implies a changed id. */
	return __atomic_load_n(&node->life.__data.__lock, __ATOMIC_ACQUIRE) & FUTEX_TID_MASK &&
	       atomic_load_explicit(&node->id, memory_order_relaxed) == id;
}

static inline struct fab_endpoint *fab_endpoint_of(uint32_t number)
{
	if (number >= fab_table_capacity(&fab.endpoints))
		return NULL;
	return (struct fab_endpoint *)fab.endpoints.entries + number;
}

static inline void fab_count_drop(enum fab_drop kind)
{
	atomic_fetch_add_explicit(&fab.shared->dropped[kind], 1, memory_order_relaxed);
}

static inline void fab_count_in_stats(struct fab_stats *stats, uint32_t bytes)
{
	if (unlikely(stats)) {
		struct fab_stats_stripe *stripe = &stats->stripes[fab.id % FAB_STATS_STRIPES];

		atomic_fetch_add_explicit(&stripe->messages, 1, memory_order_relaxed);
		atomic_fetch_add_explicit(&stripe->bytes, bytes, memory_order_relaxed);
	}
}

/* The lock makes us the only writer. */
static inline void fab_counter_advance(_Atomic uint64_t *word, uint64_t amount)
{
	/* Pairs with the acquire in the driver's read: counted data is in place. */
	atomic_store_explicit(word, atomic_load_explicit(word, memory_order_relaxed) + amount,
			      memory_order_release);
}

static inline void fab_count_traffic(enum fab_direction direction, uint32_t bytes)
{
	fab_counter_advance(&fab.node->traffic[direction].messages, 1);
	fab_counter_advance(&fab.node->traffic[direction].bytes, bytes);
	fab_count_in_stats(fab.stats, bytes);
}

/* The --stats file that a node counts in, or NULL. */
struct fab_stats *fab_stats_map(const struct fab_node *node);
void fab_stats_unmap(struct fab_stats *stats);

/*
 * Announces that this process is about to use another's region, through one of its QPs or (0) none.
 * The caller then checks that both are still valid. It holds the lock until fab_unhold().
 */
static inline void fab_hold(uint32_t key, uint32_t qpn)
{
	/* Pairs with fab_wait_for_holders(): it sees this store, or we see the revocation. */
	atomic_store(&fab.node->holding, (uint64_t)(key >> 8) << 32 | qpn);
}

static inline void fab_unhold(void)
{
	/* Pairs with fab_wait_for_holders(): the copy ends before the revoker returns. */
	atomic_store_explicit(&fab.node->holding, 0, memory_order_release);
}

/*
 * Keeps a process's slot from a successor until fab_end_visit(), even if it dies meanwhile. Returns
 * false if it has died already.
 */
static inline bool fab_begin_visit(enum fab_visit kind, fab_node_id id)
{
	fab.node->visiting[kind] = id;
	/* Pairs with the fence in slot_is_free(): it sees the visit, or we see the death. */
	atomic_thread_fence(memory_order_seq_cst);
	return fab_node_lives(fab_node_of(id), id);
}

static inline void fab_end_visit(enum fab_visit kind)
{
	fab.node->visiting[kind] = 0;
}

struct fab_wait {
	uint64_t since;
	unsigned int steps;
	bool explained;
};

/* One step of a wait for another process to finish with memory. A long wait is explained. */
void fab_wait_for_node(struct fab_wait *wait, const struct fab_node *node);

/* For a process that has died while it may have been copying. */
void fab_wait_for_last_thread(pid_t pid);

/* After revoking a key or a QP (the other is 0), waits until no process still uses it. */
void fab_wait_for_holders(uint32_t key, uint32_t qpn);

#endif
