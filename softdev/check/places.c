// SPDX-License-Identifier: BSD-2-Clause
/*
 * Call stacks. Unwinding one takes ten times as long as a post, so we remember where on the stack
 * its return addresses lay. While those words are unchanged, it is the same stack.
 */
#include <unwind.h>

#include "common/hash.h"
#include "softdev/check/checker.h"

/* It reads other functions' frames. */
#define READS_STACK __attribute__((no_sanitize("address", "thread")))

enum {
	CHAINS = 1024,
	TRAIL_SETS = 256,
	TRAIL_WAYS = 8,
	LONGEST_SEARCH = 1024 /* words of one frame */
};

struct trail {
	const uintptr_t *base;
	struct place *place;
	uint32_t slots[PLACE_FRAMES]; /* in words from `base` */
};

struct walk {
	struct trail trail;
	struct place place;
	bool has_skipped_self, has_all_slots;
};

static struct place *chains[CHAINS];
static struct place unknown;
static struct fab_pool pool = { sizeof(struct place) };
static struct {
	struct trail ways[TRAIL_WAYS];
	uint32_t victim;
} trails[TRAIL_SETS];

static READS_STACK _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument)
{
	const uintptr_t address = _Unwind_GetIP(context),
			*top = u64_to_pointer(_Unwind_GetCFA(context));
	struct walk *walk = argument;
	const uintptr_t *slot = top - 1;

	if (!walk->has_skipped_self) {
		walk->has_skipped_self = true;
		return _URC_NO_REASON;
	}
	if (!address || walk->place.depth == PLACE_FRAMES)
		return _URC_END_OF_STACK;
	/* A signal's or a coroutine's stack may lie anywhere. */
	walk->has_all_slots &= slot >= walk->trail.base && slot - walk->trail.base < UINT16_MAX;
	while (walk->has_all_slots && *slot != address)
		walk->has_all_slots = --slot >= walk->trail.base && top - slot < LONGEST_SEARCH;
	walk->trail.slots[walk->place.depth] = slot - walk->trail.base;
	walk->place.frames[walk->place.depth++] = address;
	return _URC_NO_REASON;
}

/* From the innermost frame, each of which vouches for the place of the next. */
static READS_STACK bool is_on_stack(const struct trail *trail)
{
	for (uint32_t i = 0; i < trail->place->depth; i++)
		if (trail->base[trail->slots[i]] != trail->place->frames[i])
			return false;
	return true;
}

static struct place *intern(const struct place *found)
{
	struct place **chain =
		&chains[hash_bytes(HASH_START, found->frames, sizeof(found->frames)) % CHAINS];
	struct place *place = *chain;

	while (place && memcmp(place->frames, found->frames, sizeof(found->frames)) != 0)
		place = place->next;
	if (place || !(place = fab_pool_get(&pool)))
		return place ?: &unknown;
	*place = *found;
	place->next = *chain;
	return *chain = place;
}

__attribute__((noinline)) struct place *place_here(void)
{
	const uintptr_t *base = __builtin_frame_address(0);
	__auto_type set = &trails[(uintptr_t)base / 16 % TRAIL_SETS];
	struct place *place = NULL;
	struct walk walk;

	checker_lock();
	for (int i = 0; i < TRAIL_WAYS && !place; i++)
		if (set->ways[i].base == base && is_on_stack(&set->ways[i]))
			place = set->ways[i].place;
	checker_unlock();
	if (place)
		return place;

	walk = (struct walk){ .trail.base = base, .has_all_slots = true };
	_Unwind_Backtrace(visit_frame, &walk);
	checker_lock();
	walk.trail.place = intern(&walk.place);
	if (walk.has_all_slots)
		set->ways[set->victim++ % TRAIL_WAYS] = walk.trail;
	checker_unlock();
	return walk.trail.place;
}
