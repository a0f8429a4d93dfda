/* SPDX-License-Identifier: BSD-2-Clause */
/* Buffers: memory files that peers map, so that RDMA on them is a plain copy. */
#ifndef FABRIC_BUFFER_H
#define FABRIC_BUFFER_H

#include "softdev/fabric/keys.h"
#include "softdev/fabric/peer.h"

enum {
	FAB_MAPPINGS = 1024
};

/* Another process's buffer. */
struct fab_mapping {
	fab_node_id owner;
	struct fab_backing backing;
	char *memory; /* NULL if it could not be mapped */
	size_t size;
};

/* A cache, by inode, which the kernel gives out in sequence. */
extern struct fab_mapping fab_mappings[FAB_MAPPINGS] __attribute__((visibility("hidden")));

/* If one of our buffers holds the range, keeps it alive for a region and describes it. */
void fab_buffer_pin(uint32_t key, const void *memory, uint64_t length, struct fab_backing *backing);
void fab_buffer_unpin(uint32_t key, const struct fab_backing *backing);

void fab_buffer_map(struct fab_mapping *mapping, const struct fab_peer *peer,
		    const struct fab_backing *backing);

/* Where a peer's memory lies in this process, or NULL. With the lock and the key held. */
static inline void *fab_buffer_reach(const struct fab_peer *peer, const struct fab_span *span)
{
	const struct fab_backing *backing = &span->region->buffer;
	struct fab_mapping *mapping = &fab_mappings[backing->inode % FAB_MAPPINGS];

	if (!backing->base)
		return NULL;
	if (unlikely(mapping->owner != peer->id ||
		     memcmp(&mapping->backing, backing, sizeof(*backing)) != 0))
		fab_buffer_map(mapping, peer, backing);
	return likely(mapping->memory) ? mapping->memory + (span->memory - backing->base) : NULL;
}

/* Unmaps the buffers of one process, or (0) of all. With the lock held. */
void fab_buffers_unmap(fab_node_id owner);
void fab_buffers_bequeath(void); /* before a fork */
void fab_buffers_forget(void);	 /* in a forked child */

#endif
