// SPDX-License-Identifier: BSD-2-Clause
/* The list of what a forked child must undo, in pages of its own. */
#include "softdev/fabric/inherit.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/util.h"

enum {
	BATCH_ITEMS = 4095
};

static struct batch {
	struct batch *older;
	size_t count;
	struct item {
		_Atomic enum fab_gate *gate; /* or NULL */
		int fd;
	} items[BATCH_ITEMS];
} * newest;

static void add(struct item item)
{
	if (!newest || newest->count == BATCH_ITEMS) {
		struct batch *batch = mmap(NULL, sizeof(*batch), PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (batch == MAP_FAILED)
			return;
		batch->older = newest;
		newest = batch;
	}
	newest->items[newest->count++] = item;
}

void fab_inherit_gate(_Atomic enum fab_gate *gate)
{
	add((struct item){ .gate = gate });
}

void fab_inherit_descriptor(int fd)
{
	add((struct item){ .fd = fd });
}

static bool is_mapped(const void *address)
{
	return !syscall(SYS_msync, align_down((uintptr_t)address, getpagesize()), 1, MS_ASYNC);
}

void fab_inheritance_renounce(void)
{
	for (const struct batch *batch = newest; batch; batch = batch->older) {
		for (const struct item *item = batch->items; item < batch->items + batch->count;
		     item++) {
			if (!item->gate)
				syscall(SYS_close, item->fd);
			else if (is_mapped(item->gate))
				*item->gate = FAB_GATE_ORPHANED;
		}
	}
}

void fab_inheritance_clear(void)
{
	while (newest) {
		struct batch *batch = newest;

		newest = batch->older;
		munmap(batch, sizeof(*batch));
	}
}
