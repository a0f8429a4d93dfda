// SPDX-License-Identifier: BSD-2-Clause
/* What the calling thread must destroy when its test ends. */
#include "cleanup.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "check.h"

struct entry {
	struct entry *older;
	void *object;
	int (*destroy)(void *object);
	const char *name;
};

struct mapping {
	void *start;
	size_t size;
};

static _Thread_local struct entry *newest;

void *cleanup_add(void *object, int (*destroy)(void *object), const char *name)
{
	struct entry *entry = malloc(sizeof(*entry));

	check(entry, "out of memory");
	*entry = (struct entry){ newest, object, destroy, name };
	newest = entry;
	return object;
}

static struct entry take(void *object)
{
	struct entry **link = &newest, *found, copy;

	while (*link && (*link)->object != object)
		link = &(*link)->older;
	found = *link;
	check(found, "this thread does not own %p", object);
	copy = *found;
	*link = copy.older;
	free(found);
	return copy;
}

void cleanup_now(void *object)
{
	struct entry entry = take(object);
	int error = entry.destroy(object);

	check(!error, "destroying the result of %s gave error %d", entry.name, error);
}

void cleanup_forget(void *object)
{
	take(object);
}

int cleanup_all(void **state)
{
	while (newest)
		cleanup_now(newest->object);
	return 0;
}

void cleanup_forget_all(void)
{
	while (newest)
		take(newest->object);
}

static int unmap(void *object)
{
	struct mapping *mapping = object;
	int result = munmap(mapping->start, mapping->size);

	free(mapping);
	return result;
}

void *test_memory(size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct mapping *mapping = malloc(sizeof(*mapping));

	check(start != MAP_FAILED && mapping, "no memory for %zu bytes", size);
	*mapping = (struct mapping){ start, size };
	cleanup_add(mapping, unmap, "test_memory");
	return start;
}
