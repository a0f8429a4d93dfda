// SPDX-License-Identifier: BSD-2-Clause
/* The memory of objects. */
#include "libibverbs/core.h"

void *object_alloc(struct ibv_context *context, size_t core_size, size_t public_size,
		   size_t provider_size)
{
	size_t size = align_up(core_size + MAX(public_size, provider_size), OBJECT_ALIGNMENT);
	void *memory = aligned_alloc(OBJECT_ALIGNMENT, size);

	if (!memory)
		return NULL;
	if (context)
		context_hold(context);
	return memset(memory, 0, size);
}

void object_free(struct ibv_context *context, void *memory, const void *public_object)
{
	vb_forget(public_object);
	free(memory);
	if (context)
		context_release(context);
}
