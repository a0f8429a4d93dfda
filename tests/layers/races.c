// SPDX-License-Identifier: BSD-2-Clause
/* The choice between a link and the kernel for long requests, on a clock of the test's own. */
#include "layers.h"
#include "softdev/transport/race.h"

enum {
	SIZE = 100003,
	KERNEL_NS = 7000,
	REQUESTS = 200000, /* the count of bytes wraps */
};

/* A target that serves a request in `link_ns`, and is away for `away_ns` after `turn` of them. */
struct target {
	uint64_t link_ns, turn, away_ns;
};

static struct race race;
static uint64_t now;
static uint32_t bytes;

static void begin(void)
{
	race = (struct race){ 0 };
	now = NS_PER_SEC;
}

/* Returns the mean time of a request. */
static uint64_t stream_to(struct target target)
{
	uint64_t start = now, served = 0;

	race_note_copy(&race, SIZE, KERNEL_NS);
	race_start(&race, bytes, now);
	for (int i = 0; i < REQUESTS; i++) {
		if (race_goes_on(&race, bytes, now)) {
			bytes += SIZE;
			now += target.link_ns + (++served % target.turn ? 0 : target.away_ns);
		} else {
			now += KERNEL_NS;
			race_note_copy(&race, SIZE, KERNEL_NS);
			race_start(&race, bytes, now);
		}
	}
	return (now - start) / REQUESTS;
}

static const struct target quick = { 4000, 10000, 5 * NS_PER_MS };

CASE(a_quick_link_is_kept_through_rare_hold_ups_and_pauses)
{
	begin();
	for (int i = 0; i < 2; i++, now += 10 * NS_PER_SEC)
		assert_int_equal(stream_to(quick), 4500);
}

CASE(a_slow_target_costs_little_and_is_forgiven)
{
	const struct target slow[] = {
		{ 47000, 1, 0 },	       /* on the requester's CPU */
		{ 4000, 750, 3 * NS_PER_MS },  /* beside one busy thread */
		{ 4000, 750, 12 * NS_PER_MS }, /* beside four */
	};

	for (size_t i = 0; i < ARRAY_SIZE(slow); i++) {
		begin();
		assert_in_range(stream_to(slow[i]), 4000, KERNEL_NS * 11 / 10);
		now += RACE_LONGEST_BAN_NS;
		assert_int_equal(stream_to(quick), 4500);
	}
}

CASE(a_copy_that_lost_the_cpu_does_not_excuse_a_slow_link)
{
	begin();
	race_note_copy(&race, SIZE, KERNEL_NS);
	race_note_copy(&race, SIZE, NS_PER_SEC);
	race_start(&race, 0, now);
	assert_false(race_goes_on(&race, 10 * SIZE, now + NS_PER_MS));
}
