// SPDX-License-Identifier: BSD-2-Clause
/* Under --trace the model sees each store to a UAR, whichever instruction makes it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "bare.h"

enum {
	BLUEFLAME = 0x800
};

#define DEFINE_COPY(name, size, ...)                                                               \
	static __attribute__((__VA_ARGS__)) void name(void *to, const void *from)                  \
	{                                                                                          \
		typedef uint64_t chunk __attribute__((vector_size(size)));                         \
		chunk value;                                                                       \
                                                                                                   \
		for (size_t i = 0; i < BLOCK / (size); i++) {                                      \
			memcpy(&value, (const char *)from + i * (size), size);                     \
			((volatile chunk *)to)[i] = value;                                         \
		}                                                                                  \
	}

static void copy_words(void *to, const void *from)
{
	for (size_t i = 0; i < BLOCK / sizeof(uint64_t); i++) {
		uint64_t word;

		memcpy(&word, (const char *)from + i * sizeof(word), sizeof(word));
		__atomic_store_n((uint64_t *)to + i, word, __ATOMIC_RELAXED);
	}
}

#ifdef __x86_64__
DEFINE_COPY(copy_sse, 16, target("sse2"))
DEFINE_COPY(copy_avx, 32, target("avx"))
#endif

static struct bare bare;

static bool trace_has(const char *text)
{
	FILE *file = fopen(getenv("ANYVERBS_TRACE") ?: "", "re");
	bool found = false;
	char line[4096];

	check(file, "cannot read the trace: %m");
	while (fgets(line, sizeof(line), file))
		found |= strstr(line, text) != NULL;
	fclose(file);
	return found;
}

static struct wqe post_write(void)
{
	struct wqe wqe = wqe_start(&bare, OP_WRITE);

	wqe_add_remote(&wqe, &bare, bare.sent);
	wqe_add_inline(&wqe, "every byte of a block counts", 28);
	bare_post(&bare, &wqe, 0);
	return wqe;
}

static void ring_with(void (*copy)(void *to, const void *from), char *uar)
{
	uint16_t index = bare.sent;
	struct wqe wqe = post_write();
	char line[80];

	copy(uar + BLUEFLAME, &wqe);
	assert_int_equal(bare_next_cqe(&bare).index, index);
	snprintf(line, sizeof(line), "blueflame qp1 slot=%u register=0x800\n", index);
	check(trace_has(line), "the trace lacks: %s", line);
	assert_string_equal(stderr_captured(), "");
}

static void blueflame_is_seen_and_checked(void **state)
{
	struct wqe wqe;
	char *uar;

	bare_start(&bare);
	uar = mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, bare.fd, 0);
	check(uar != MAP_FAILED, "mmap: %m");
	stderr_capture_start();
	ring_with(copy_words, uar);
#ifdef __x86_64__
	ring_with(copy_sse, uar);
	if (__builtin_cpu_supports("avx"))
		ring_with(copy_avx, uar);
#endif
	assert_true(
		trace_has("wqe qp1 slot=0 write index=0 ds=4 flags=0x8 remote=key1+0/0 inline=65"));

	memset(bare.memory->data, 0, DATA_SIZE);
	wqe = post_write();
	sleep_ms(QUIET_MS);
	assert_int_equal(bare.memory->data[bare.sent], 0); /* the record alone moves nothing */
	wqe.bytes[BLOCK - 1] ^= 1;
	copy_words(uar + BLUEFLAME, &wqe);
	assert_int_equal(bare_next_cqe(&bare).syndrome, 0);
	assert_non_null(strstr(stderr_capture_stop(), "mlx5-blueflame"));
	bare_close(&bare);
	munmap(uar, getpagesize());
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(blueflame_is_seen_and_checked) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
