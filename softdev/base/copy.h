/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copies within this process's address space, each shaped for where its bytes are going. Once
 * fab_guard_install() has run, each gives false if either side faults, having copied any part.
 */
#ifndef BASE_COPY_H
#define BASE_COPY_H

#include <string.h>

#include "common/util.h"
#include "softdev/base/checkers.h"
#include "softdev/base/guard.h"

/* From this size a copy to a link bypasses the caches. Below it, near cores would lose half. */
enum {
	FAB_STREAM_THRESHOLD = 8192
};

/* Programs spin on a message's last byte or word, so that must arrive last, and whole. */
static inline size_t fab_tail_size(uint64_t to, size_t size)
{
	return MIN((to + size - 1) % sizeof(uint64_t) + 1, size);
}

/* For any size. Most pay for a sigsetjmp(). */
bool fab_copy_bulk(void *to, const void *from, size_t size);
bool fab_copy_bulk_to_link(void *to, const void *from, size_t size);
bool fab_place_bulk(void *to, const void *from, size_t size);

/* Into memory that another core is about to read: past the caches, as to a link. */
bool fab_place_for_peer(void *to, const void *from, size_t size);

/* As the kernel copies: any address will do, on any thread, whatever signals it has blocked. */
__attribute__((visibility("default"))) bool fab_copy_checked(void *to, const void *from,
							     size_t size);

/* Adds operands[0], or swaps in operands[1] if it equals that. Leaves the old value there. */
bool fab_apply_atomic(void *word, bool swap, uint64_t operands[2]);

#ifdef __x86_64__

/* How many sizes are copied inline. None under Memcheck, whose registers are stale at a fault. */
extern size_t fab_inline_sizes __attribute__((visibility("hidden")));

/* clang-format off */
/* A call costs more than copying up to a cache line. The pieces may overlap. */
static hot_inline bool fab_copy_inline(void *to, const void *from, size_t size,
				       bool (*otherwise)(void *, const void *, size_t))
{
	if (likely(size - 8 < fab_inline_sizes)) {
		__asm__ goto(FAB_GUARDED("movq (%1), %%xmm0; movq -8(%1,%2), %%xmm1;"
					 "movq %%xmm0, (%0); movq %%xmm1, -8(%0,%2)")
			     : : "r"(to), "r"(from), "r"(size) : "xmm0", "xmm1", "memory" : fault);
	} else if (size - 16 <= 48 && fab_inline_sizes) {
		size_t second = MIN(size - 16, (size_t)16);

		__asm__ goto(FAB_GUARDED("movups (%1), %%xmm0; movups (%1,%3), %%xmm1;"
					 "movups -16(%1,%4), %%xmm2; movups -16(%1,%2), %%xmm3;"
					 "movups %%xmm0, (%0); movups %%xmm1, (%0,%3);"
					 "movups %%xmm2, -16(%0,%4); movups %%xmm3, -16(%0,%2)")
			     : : "r"(to), "r"(from), "r"(size), "r"(second), "r"(size - second)
			     : "xmm0", "xmm1", "xmm2", "xmm3", "memory" : fault);
	} else if (size - 4 < 4 && fab_inline_sizes) {
		__asm__ goto(FAB_GUARDED("movd (%1), %%xmm0; movd -4(%1,%2), %%xmm1;"
					 "movd %%xmm0, (%0); movd %%xmm1, -4(%0,%2)")
			     : : "r"(to), "r"(from), "r"(size) : "xmm0", "xmm1", "memory" : fault);
	} else if (size - 1 < 3 && fab_inline_sizes) {
		__asm__ goto(FAB_GUARDED("movb (%1), %%al; movb %%al, (%0);"
					 "movb (%1,%3), %%al; movb %%al, (%0,%3);"
					 "movb -1(%1,%2), %%al; movb %%al, -1(%0,%2)")
			     : : "r"(to), "r"(from), "r"(size), "r"(size / 2) : "rax", "memory" : fault);
	} else {
		return !size || otherwise(to, from, size);
	}
	return true;
fault:
	return false;
}

/* Into a program's memory. Each store is a release, which pairs with the program's acquire. */
static hot_inline bool fab_place(void *to, const void *from, size_t size)
{
	bool ends_in_a_word = size >= sizeof(uint64_t) && ((uintptr_t)to + size) % sizeof(uint64_t) == 0;
	size_t body = size - (likely(ends_in_a_word) ? sizeof(uint64_t) : fab_tail_size((uintptr_t)to, size));

	if (unlikely(!fab_inline_sizes))
		return fab_place_bulk(to, from, size);
	if (body && !fab_copy_inline(to, from, body, fab_copy_bulk))
		return false;
	if (likely(size - body == sizeof(uint64_t)))
		__asm__ goto(FAB_GUARDED("movq (%1,%2), %%rax; movq %%rax, (%0,%2)")
			     : : "r"(to), "r"(from), "r"(body) : "rax", "memory" : fault);
	else if (size - body == sizeof(uint32_t) && ((uintptr_t)to + body) % sizeof(uint32_t) == 0)
		__asm__ goto(FAB_GUARDED("movl (%1,%2), %%eax; movl %%eax, (%0,%2)")
			     : : "r"(to), "r"(from), "r"(body) : "rax", "memory" : fault);
	else
		for (; body < size; body++)
			__asm__ goto(FAB_GUARDED("movb (%1,%2), %%al; movb %%al, (%0,%2)")
				     : : "r"(to), "r"(from), "r"(body) : "rax", "memory" : fault);
	return true;
fault:
	return false;
}
/* clang-format on */

#else

static inline bool fab_copy_inline(void *to, const void *from, size_t size,
				   bool (*otherwise)(void *, const void *, size_t))
{
	return otherwise(to, from, size);
}

static inline bool fab_place(void *to, const void *from, size_t size)
{
	return fab_place_bulk(to, from, size);
}

#endif

static hot_inline bool fab_copy(void *to, const void *from, size_t size)
{
	return fab_copy_inline(to, from, size, fab_copy_bulk);
}

/* For bytes that another core will read, and this one will not. */
static hot_inline bool fab_copy_to_link(void *to, const void *from, size_t size)
{
	return fab_copy_inline(to, from, size, fab_copy_bulk_to_link);
}

#endif
