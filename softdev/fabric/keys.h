/* SPDX-License-Identifier: BSD-2-Clause */
/* Checking keys, and binding memory windows. All under the lock. */
#ifndef FABRIC_KEYS_H
#define FABRIC_KEYS_H

#include "softdev/fabric/node.h"
#include "softdev/fabric/queues.h"

enum fab_fault {
	FAB_NO_FAULT,
	FAB_FAULT_KEY,
	FAB_FAULT_PD,
	FAB_FAULT_RANGE,
	FAB_FAULT_RIGHTS,
	FAB_FAULT_WINDOW_QP,
	FAB_FAULT_OWNER_GONE,
	FAB_FAULT_UNMAPPED,
};

/* A use of registered memory, as a request names it. */
struct fab_access {
	uint64_t address, length;
	uint32_t key;
	uint32_t pd;
	unsigned int rights; /* IBV_ACCESS_*; 0 for a local read */
};

/* Where that memory is. */
struct fab_span {
	const struct fab_key *region;
	uint32_t region_key;
	uint64_t memory; /* in the region's owner */
};

/* NULL unless the key is valid. */
static inline struct fab_key *fab_key_find(uint32_t key)
{
	struct fab_key *entry = (struct fab_key *)fab.keys.entries + (key >> 8);

	/* Pairs with the store that publishes or revokes a key, and so with fab_hold(). */
	if (unlikely(!key || key >> 8 >= fab_table_capacity(&fab.keys) ||
		     atomic_load(&entry->key) != key))
		return NULL;
	return entry;
}

static inline enum fab_fault fab_key_permits(const struct fab_key *entry,
					     const struct fab_access *access)
{
	if (unlikely(entry->pd != access->pd))
		return FAB_FAULT_PD;
	if (unlikely(!range_within(access->address, access->length, entry->iova, entry->length)))
		return FAB_FAULT_RANGE;
	if (unlikely(access->rights & ~entry->access))
		return FAB_FAULT_RIGHTS;
	return FAB_NO_FAULT;
}

/* For an lkey, and for an rkey that is not a window's. */
static inline enum fab_fault fab_resolve_region(const struct fab_access *access,
						struct fab_span *span)
{
	const struct fab_key *entry = fab_key_find(access->key);

	if (unlikely(!entry || entry->kind > FAB_NULL_REGION))
		return FAB_FAULT_KEY;
	*span = (struct fab_span){ entry, access->key,
				   entry->memory + (access->address - entry->iova) };
	return fab_key_permits(entry, access);
}

/* For an rkey that arrived on the QP numbered qpn. */
enum fab_fault fab_resolve_remote(const struct fab_access *access, uint32_t qpn,
				  struct fab_span *span);

/* Says which key, range or right was wrong, for a diagnostic. */
struct fab_fault_text {
	const char *rule;
	char text[200];
};

struct fab_fault_text fab_fault_describe(enum fab_fault fault, const struct fab_access *access,
					 bool remote);

/* These return NULL, or why they refuse. */
const char *fab_window_bind(const struct fab_request *request, uint32_t pd, uint32_t qpn);
const char *fab_window_invalidate(uint32_t key, uint32_t pd, uint32_t arrival_qpn /* or 0 */);

/* Whether a region of this process has yet to be fully deregistered. */
bool fab_region_is_ours(uint32_t key);

#endif
