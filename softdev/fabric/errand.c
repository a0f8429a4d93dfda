// SPDX-License-Identifier: BSD-2-Clause
/* Asking for errands, and running them. */
#include "softdev/fabric/errand.h"

#include "softdev/fabric/engine.h"
#include "softdev/fabric/memory.h"

static pthread_mutex_t serving = PTHREAD_MUTEX_INITIALIZER;

static bool run(struct fab_errand *errand)
{
	const struct fab_key *region = fab_key_find(errand->key);
	void *memory = u64_to_pointer(errand->memory);

	if (!region || region->owner != fab.id)
		return false;
	if (region->access & IBV_ACCESS_ON_DEMAND &&
	    !fab_pages_are_usable(errand->memory, errand->size, errand->kind != FAB_ERRAND_READ))
		return false;
	if (errand->kind == FAB_ERRAND_READ)
		fab_copy(errand->data, memory, errand->size);
	else if (errand->kind == FAB_ERRAND_WRITE)
		fab_place(memory, errand->data, errand->size);
	else
		fab_apply_atomic(memory, errand->kind == FAB_ERRAND_SWAP, errand->data);
	return true;
}

void fab_errands_serve(void)
{
	if (likely(!fab.node->new_errands))
		return;
	pthread_mutex_lock(&serving);
	fab.node->new_errands = false;
	for (uint32_t slot = 0; slot < fab.shared->node_count; slot++) {
		struct fab_errand *errand = &fab.shared->nodes[slot].errand;

		if (errand->owner != fab.id)
			continue;
		/* These accesses to owner pair with those in ask(). */
		if (fab_begin_visit(FAB_VISIT_ERRAND, fab.shared->nodes[slot].id) &&
		    errand->owner == fab.id) {
			errand->succeeded = run(errand);
			errand->owner = 0;
		}
		fab_end_visit(FAB_VISIT_ERRAND);
	}
	pthread_mutex_unlock(&serving);
}

void fab_errands_synchronize(void)
{
	pthread_mutex_lock(&serving);
	pthread_mutex_unlock(&serving);
}

void fab_errands_forget(void)
{
	pthread_mutex_init(&serving, NULL);
}

static bool ask(fab_node_id owner, enum fab_errand_kind kind, const struct fab_span *span,
		size_t offset, size_t size)
{
	struct fab_errand *errand = &fab.node->errand;

	if (!fab_node_is_alive(owner))
		return false;
	errand->kind = kind;
	errand->key = span->region_key;
	errand->memory = span->memory + offset;
	errand->size = size;
	errand->succeeded = false;
	errand->owner = owner;
	fab_node_of(owner)->new_errands = true;
	fab_wake(fab_node_of(owner));
	/* Our responder may be waiting for the lock that we hold, so we serve in its place. */
	for (struct fab_wait wait = { 0 }; errand->owner && fab_node_is_alive(owner);
	     fab_wait_for_node(&wait, fab_node_of(owner)))
		fab_errands_serve();
	errand->owner = 0;
	return errand->succeeded;
}

bool fab_errand_copy(fab_node_id owner, const struct fab_span *span, void *bytes, size_t size,
		     bool write)
{
	for (size_t done = 0; done < size; done += FAB_ERRAND_BYTES) {
		size_t part = MIN(size - done, FAB_ERRAND_BYTES);

		if (write)
			memcpy(fab.node->errand.data, (char *)bytes + done, part);
		if (!ask(owner, write ? FAB_ERRAND_WRITE : FAB_ERRAND_READ, span, done, part))
			return false;
		if (!write)
			memcpy((char *)bytes + done, fab.node->errand.data, part);
	}
	return true;
}

bool fab_errand_atomic(fab_node_id owner, const struct fab_span *span, bool swap,
		       uint64_t operands[2])
{
	memcpy(fab.node->errand.data, operands, 2 * sizeof(*operands));
	if (!ask(owner, swap ? FAB_ERRAND_SWAP : FAB_ERRAND_ADD, span, 0, sizeof(*operands)))
		return false;
	operands[0] = fab.node->errand.data[0];
	return true;
}
