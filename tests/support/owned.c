// SPDX-License-Identifier: BSD-2-Clause
/* Verbs objects that last as long as the test. */
#include "owned.h"

#define OWNED_DEFINE(type, destroy)                                                                \
	int owned_destroy_##type(void *object)                                                     \
	{                                                                                          \
		return destroy(object);                                                            \
	}
OWNED_TYPES(OWNED_DEFINE)

static int free_buffer(void *buffer)
{
	ibv_free_buf(buffer);
	return 0;
}

void *own_buffer(struct ibv_pd *pd, size_t size, struct ibv_buf **buffer)
{
	void *memory = ibv_alloc_buf(pd, size, buffer);

	check(memory, "ibv_alloc_buf of %zu bytes failed: %m", size);
	cleanup_add(*buffer, free_buffer, "ibv_alloc_buf");
	return memory;
}
