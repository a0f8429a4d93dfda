/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A link moves a stream of long reads or writes faster than the kernel does, but only while its
 * target has a CPU to spare. So the stream races the time that the kernel would have taken.
 */
#ifndef TRANSPORT_RACE_H
#define TRANSPORT_RACE_H

#include "common/util.h"

enum {
	RACE_HEAD_START_NS = 200000,  /* for the target to get going */
	RACE_MOST_LEAD_NS = 10000000, /* what it has gained, it may lose to a rare hold-up */
	RACE_PENALTY = 32,	      /* so lost races cost about a thirtieth of the time */
	RACE_LONGEST_BAN_NS = 500000000,
};

/* Zeroed, it is ready. The counts of bytes wrap. */
struct race {
	uint32_t kernel_ns_per_mib;
	uint32_t bytes;	       /* that the link had taken at `timed_at` */
	int64_t lead;	       /* over the kernel, in nanoseconds */
	uint64_t timed_at;     /* its latest long request, or its start */
	uint64_t banned_until; /* long requests keep off the link */
};

/* A copy that lost the CPU says little, so the estimate rises slowly. */
static inline void race_note_copy(struct race *race, uint32_t size, uint64_t took)
{
	uint64_t old = race->kernel_ns_per_mib, most = old ? old + old / 8 : NS_PER_MS;

	race->kernel_ns_per_mib = MIN((took << 20) / size, MIN(most, UINT32_MAX));
}

/* A stream comes to the link. The time since the last one is not held against it. */
static inline void race_start(struct race *race, uint32_t bytes, uint64_t now)
{
	race->bytes = bytes;
	race->timed_at = now;
}

static inline bool race_bans_link(const struct race *race, uint64_t now)
{
	return now < race->banned_until;
}

/* Whether a long request may follow the stream. If not, none may for a while. */
static inline bool race_goes_on(struct race *race, uint32_t bytes, uint64_t now)
{
	uint64_t by_kernel = (uint64_t)(bytes - race->bytes) * race->kernel_ns_per_mib >> 20;
	int64_t lead = race->lead + (int64_t)(by_kernel - (now - race->timed_at));

	race_start(race, bytes, now);
	if (race_bans_link(race, now))
		return false;
	race->lead = MIN(lead, RACE_MOST_LEAD_NS);
	if (lead >= -RACE_HEAD_START_NS)
		return true;
	race->lead = 0;
	race->banned_until = now + MIN(-lead * RACE_PENALTY, RACE_LONGEST_BAN_NS);
	return false;
}

#endif
