// SPDX-License-Identifier: BSD-2-Clause
/* Bulk copies. Their speed is that of moving cache lines between cores, not of the instructions. */
#include "softdev/base/copy.h"

#include <stdatomic.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
	LINE = 64,
	LONGEST_STEPPED = 32 << 10,
	STEP = 512,
	LOOKAHEAD = 2048,
};

size_t fab_inline_sizes = sizeof(uint64_t) + 1;

/* Whether ThreadSanitizer or Memcheck watches the program. */
static bool checked;

__attribute__((constructor)) static void look_for_checkers(void)
{
	checked = fab_must_hide() || fab_under_memcheck();
	if (fab_under_memcheck())
		fab_inline_sizes = 0;
}

static bool run_guarded(void *to, const void *from, size_t size,
			void (*step)(void *to, const void *from, size_t size))
{
	struct fab_guarded_copy copy, *outer = fab_guarded;

	copy.to = to;
	copy.from = from;
	copy.size = size;
	if (sigsetjmp(copy.escape, 0)) {
		fab_guarded = outer;
		return false;
	}
	fab_guarded = &copy;
	/* Both pair with the handler's read of fab_guarded. */
	atomic_signal_fence(memory_order_seq_cst);
	step(to, from, size);
	atomic_signal_fence(memory_order_seq_cst);
	fab_guarded = outer;
	return true;
}

static bool run(void *to, const void *from, size_t size,
		void (*step)(void *to, const void *from, size_t size))
{
	bool done;

	if (likely(!checked))
		return run_guarded(to, from, size, step);
	fab_hide_begin();
	done = run_guarded(to, from, size, step);
	fab_hide_end();
	/* In a link too: what a program sent uninitialised would taint the next answer there. */
	fab_mark_defined(to, size);
	return done;
}

/*
 * Above 2 KiB glibc copies with a string instruction, which on AMD CPUs is five times slower when
 * another core has the lines, as it always has a link's. Larger copies never go through a link.
 */
static void copy_in_steps(void *to, const void *from, size_t size)
{
	size_t fetched = 0;

	if (size <= STEP || size > LONGEST_STEPPED) {
		memmove(to, from, size);
		return;
	}
	for (size_t done = 0; done < size; done += STEP) {
		size_t piece = MIN(STEP, size - done);

		for (; fetched < MIN(done + LOOKAHEAD, size); fetched += LINE)
			__builtin_prefetch((const char *)from + fetched);
		/* Given a bound on the size, a compiler would choose the string instruction. */
		__asm__("" : "+r"(piece));
		memmove((char *)to + done, (const char *)from + done, piece);
	}
}

/*
 * Stores that bypass the caches need not take each line back from its last reader. Between cores
 * that share no cache, that is more than twice as fast.
 */
static FAB_MOVES_DATA void stream(void *to, const void *from, size_t size)
{
	size_t done = 0;

#ifdef __SSE2__
	if (size >= FAB_STREAM_THRESHOLD && (uintptr_t)to % LINE == 0 && fab_inline_sizes) {
		for (; done + LINE <= size; done += LINE) {
#pragma GCC unroll 4
			for (size_t at = done; at < done + LINE; at += sizeof(__m128i))
				_mm_stream_si128(
					(void *)((char *)to + at),
					_mm_loadu_si128((const void *)((const char *)from + at)));
		}
		/* Pairs with packet_is_at(): a release alone does not order these. */
		_mm_sfence();
	}
#endif
	copy_in_steps((char *)to + done, (const char *)from + done, size - done);
}

/* Each release pairs with the program's acquire of the byte or word that it spins on. */
static FAB_MOVES_DATA void place(void *to, const void *from, size_t size)
{
	size_t body = size - fab_tail_size((uintptr_t)to, size);
	uint64_t word;
	uint32_t half;

	if (body)
		copy_in_steps(to, from, body);
	if (size - body == sizeof(word)) {
		memcpy(&word, (const char *)from + body, sizeof(word));
		__atomic_store_n((uint64_t *)((char *)to + body), word, __ATOMIC_RELEASE);
		return;
	}
	if (size - body == sizeof(half) && ((uintptr_t)to + body) % sizeof(half) == 0) {
		memcpy(&half, (const char *)from + body, sizeof(half));
		__atomic_store_n((uint32_t *)((char *)to + body), half, __ATOMIC_RELEASE);
		return;
	}
	for (; body < size; body++)
		__atomic_store_n((char *)to + body, ((const char *)from)[body], __ATOMIC_RELEASE);
}

/* Streams the whole lines but the last. */
static void stream_and_place(void *to, const void *from, size_t size)
{
	size_t head = MIN(-(uintptr_t)to % LINE, size - 1);
	size_t done = head + align_down(size - 1 - head, LINE);

	copy_in_steps(to, from, head);
	stream((char *)to + head, (const char *)from + head, done - head);
	place((char *)to + done, (const char *)from + done, size - done);
}

#ifdef __x86_64__
static hot_inline bool copy_line(void *to, const void *from, size_t at)
{
	/* clang-format off */
	__asm__ goto(FAB_GUARDED("movups (%1,%2), %%xmm0; movups 16(%1,%2), %%xmm1;"
				 "movups 32(%1,%2), %%xmm2; movups 48(%1,%2), %%xmm3;"
				 "movups %%xmm0, (%0,%2); movups %%xmm1, 16(%0,%2);"
				 "movups %%xmm2, 32(%0,%2); movups %%xmm3, 48(%0,%2)")
		     : : "r"(to), "r"(from), "r"(at)
		     : "xmm0", "xmm1", "xmm2", "xmm3", "memory" : fault);
	/* clang-format on */
	return true;
fault:
	return false;
}
#endif

/* For a few lines, sigsetjmp() would cost more than the copy. The last two may overlap. */
static hot_inline bool copy_lines(void *to, const void *from, size_t size,
				  void (*otherwise)(void *, const void *, size_t))
{
#ifdef __x86_64__
	if (size - LINE <= STEP - LINE && fab_inline_sizes) {
		for (size_t at = 0; at < size - LINE; at += LINE)
			if (!copy_line(to, from, at))
				return false;
		return copy_line(to, from, size - LINE);
	}
#endif
	return run(to, from, size, otherwise);
}

bool fab_copy_bulk(void *to, const void *from, size_t size)
{
	return copy_lines(to, from, size, copy_in_steps);
}

bool fab_copy_bulk_to_link(void *to, const void *from, size_t size)
{
	return copy_lines(to, from, size, stream);
}

bool fab_place_bulk(void *to, const void *from, size_t size)
{
	return run(to, from, size, place);
}

bool fab_place_for_peer(void *to, const void *from, size_t size)
{
	return run(to, from, size, stream_and_place);
}

/* In steps that x86-64 copies without libc, where a sanitizer would stop at a wild pointer. */
bool fab_copy_checked(void *to, const void *from, size_t size)
{
	uint64_t signals = fab_signals_block();
	bool done = true;

	fab_guard_install();
	for (size_t at = 0; done && at < size; at += STEP)
		done = fab_copy((char *)to + at, (const char *)from + at, MIN(STEP, size - at));
	fab_signals_restore(signals);
	return done;
}

static FAB_MOVES_DATA void swap_word(void *word, const void *operands, size_t size)
{
	uint64_t *values = (uint64_t *)operands;

	atomic_compare_exchange_strong((_Atomic uint64_t *)word, &values[0], values[1]);
}

static FAB_MOVES_DATA void add_to_word(void *word, const void *operands, size_t size)
{
	uint64_t *values = (uint64_t *)operands;

	values[0] = atomic_fetch_add((_Atomic uint64_t *)word, values[0]);
}

bool fab_apply_atomic(void *word, bool swap, uint64_t operands[2])
{
#ifdef __x86_64__
	/* clang-format off */
	if (fab_inline_sizes) {
		if (swap)
			__asm__ goto(FAB_GUARDED("movq (%1), %%rax; lock cmpxchgq %2, (%0);"
						 "movq %%rax, (%1)")
				     : : "r"(word), "r"(operands), "r"(operands[1])
				     : "rax", "cc", "memory" : fault);
		else
			__asm__ goto(FAB_GUARDED("movq (%1), %%rax; lock xaddq %%rax, (%0);"
						 "movq %%rax, (%1)")
				     : : "r"(word), "r"(operands) : "rax", "cc", "memory" : fault);
		return true;
fault:
		return false;
	}
	/* clang-format on */
#endif
	return run(word, operands, sizeof(uint64_t), swap ? swap_word : add_to_word);
}
