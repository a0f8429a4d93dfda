// SPDX-License-Identifier: BSD-2-Clause
/* Counts the memory that a kernel would pin, against `anyverbs run --limit memlock`. */
#include <stdatomic.h>
#include <unistd.h>

#include "softdev/devices/lowered.h"
#include "softdev/uverbs/driver.h"

/* The process's node << 32 | its pages. A forked child is another node, and so starts at 0. */
static _Atomic uint64_t account;

static uint32_t pages_in(uint64_t state)
{
	return state >> 32 == fab_self() ? state : 0;
}

static bool change_charge(struct uverbs_object *object, uint64_t pages, uint64_t allowed)
{
	uint64_t state = account, total;

	do {
		total = pages_in(state) - object->locked_pages + pages;
		if (total > allowed)
			return false;
	} while (!atomic_compare_exchange_weak(&account, &state,
					       (uint64_t)fab_self() << 32 | total));
	object->locked_pages = pages;
	return true;
}

int uverbs_lock_memory(struct uverbs_call *call, struct uverbs_object *object, uint64_t address,
		       uint64_t length)
{
	uint64_t page = getpagesize(), limit = lowered_memlock();
	uint64_t bytes = length ? align_up(address % page + length, page) : 0;

	if (limit == UINT64_MAX ||
	    change_charge(object, bytes / page, MIN(limit / page, UINT32_MAX)))
		return 0;
	return uverbs_reject(call, ENOMEM, "memlock-limit",
			     "%" PRIu64 " bytes must be pinned, and %" PRIu64 " are already; "
			     "RLIMIT_MEMLOCK is %" PRIu64 ", so raise `--limit memlock` (on a real "
			     "device, `ulimit -l`)",
			     bytes, pages_in(account) * page, limit);
}

void uverbs_relock_memory(struct uverbs_object *object, uint32_t pages)
{
	if (object->locked_pages != pages)
		change_charge(object, pages, UINT32_MAX);
}
