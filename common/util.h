/* SPDX-License-Identifier: BSD-2-Clause */
/* Small tools that every part of the tree uses. Not installed. */
#ifndef COMMON_UTIL_H
#define COMMON_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* first, so that its MIN and MAX cannot replace ours */
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
/* For the steps of a data path, and for what it calls only when something is wrong. */
#define hot_inline inline __attribute__((__always_inline__))
#define cold_path __attribute__((cold, noinline))

/* Unlike the C library's, these evaluate an argument once: it may be a word that a peer writes. */
#undef MIN
#undef MAX
#define MIN(a, b) CHOOSE(a, <, b, __COUNTER__)
#define MAX(a, b) CHOOSE(a, >, b, __COUNTER__)
#define CHOOSE(a, order, b, serial) CHOOSE_NAMED(a, order, b, serial)
#define CHOOSE_NAMED(a, order, b, serial)                                                          \
	({                                                                                         \
		__typeof__((a) + (b)) left_##serial = (a), right_##serial = (b);                   \
		left_##serial order right_##serial ? left_##serial : right_##serial;               \
	})

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SEC UINT64_C(1000000000)

/* alignment is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
	return (value + alignment - 1) & ~(alignment - 1);
}

static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
	return value & ~(alignment - 1);
}

static inline uint64_t round_up_to_power_of_two(uint64_t value)
{
	return value <= 1 ? 1 : UINT64_C(1) << (64 - __builtin_clzll(value - 1));
}

/* It never faults, so any address will do. For x86-64, compilers would emit a read prefetch. */
static inline void prefetch_for_write(const void *line)
{
#ifdef __x86_64__
	__asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
	__builtin_prefetch(line, 1);
#endif
}

/* Whether [start, start + length) lies inside [base, base + size), with no overflow. */
static inline bool range_within(uint64_t start, uint64_t length, uint64_t base, uint64_t size)
{
	return start >= base && length <= size && start - base <= size - length;
}

static inline void *u64_to_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address;
}

static inline uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

static inline struct timespec ns_to_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_SEC, .tv_nsec = ns % NS_PER_SEC };
}

/* Tells the CPU that this is a spin loop. */
static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

#endif
