// SPDX-License-Identifier: BSD-2-Clause
/* The names by which the checker gets into a program. Only --check preloads this. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "softdev/check/check.h"

static void (*_Atomic next_free)(void *block);
static void *(*_Atomic next_realloc)(void *block, size_t size);
static size_t (*_Atomic usable_size)(void *block); /* NULL unless it is of the same allocator */

void vb_observe(enum vb_moment moment, void *object)
{
	fab_check_observe(moment, object);
}

/* dlsym() may itself free a block, which is then lost. */
__attribute__((constructor)) static void find_allocator(void)
{
	static _Thread_local volatile bool is_looking __attribute__((tls_model("initial-exec")));
	void *release, *measure;
	Dl_info first, second;

	if (next_free || is_looking)
		return;
	is_looking = true;
	next_realloc = dlsym(RTLD_NEXT, "realloc");
	release = dlsym(RTLD_NEXT, "free");
	measure = dlsym(RTLD_NEXT, "malloc_usable_size");
	if (dladdr(release, &first) && dladdr(measure, &second) &&
	    first.dli_fbase == second.dli_fbase)
		usable_size = measure;
	next_free = release;
}

/* The block's size if a key reaches it, and else 0. */
static size_t registered_size(void *block)
{
	size_t size;

	if (!next_free)
		find_allocator();
	if (!block || !fab_check_wants_frees || !usable_size)
		return 0;
	size = usable_size(block);
	return fab_check_is_registered(block, size) ? size : 0;
}

void free(void *block)
{
	int saved_errno = errno;
	size_t size = registered_size(block);

	if (size)
		block = fab_check_free(block, size);
	errno = saved_errno;
	if (next_free)
		next_free(block);
}

/*
 * We move a registered block that grows. Once the allocator had freed it, another thread might get
 * it and post it, and be blamed.
 */
void *realloc(void *block, size_t size)
{
	size_t old_size = registered_size(block);
	void *moved;

	if (!old_size || size <= old_size)
		return next_realloc(block, size);
	moved = next_realloc(NULL, size);
	if (moved) {
		memcpy(moved, block, old_size);
		next_free(fab_check_free(block, old_size));
	}
	return moved;
}

/* AddressSanitizer's runtime calls the last of these, and has the others. */
__attribute__((weak)) void *reported_address(void) __asm__("__asan_get_report_address");
__attribute__((weak)) int reported_write(void) __asm__("__asan_get_report_access_type");
void explain_report(void) __asm__("__asan_on_error");

void explain_report(void)
{
	fab_check_explain_access(reported_address(), reported_write());
}
