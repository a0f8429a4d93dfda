/* SPDX-License-Identifier: BSD-2-Clause */
/* What a victim does while it is stepped, and what a survivor may see of that. */
#ifndef TESTS_SHM_SCENARIOS_H
#define TESTS_SHM_SCENARIOS_H

#include <stdatomic.h>

#include "tests/cm/fixture.h"

#define SCENARIO_GROUP "239.1.2.3"
#define SCENARIO_PORT 7471

enum fate {
	RUNNING,
	DYING,
	DEAD,
	SPARED
};

/* Shared by the processes of one trial. */
extern struct board {
	_Atomic enum fate fate;
	atomic_int completed; /* requests that have succeeded */
	atomic_bool listening, requests_are_over, has_begun, survivor_is_done;
} * board;

struct scenario;

/* One side's part. `witness` is connected to the other side's, and has carried nothing. */
struct part {
	const struct scenario *scenario;
	struct peer *other;
	struct endpoint *witness; /* NULL unless both sides are members from the start */
	bool is_victim;
};

typedef void role(const struct part *part);

struct scenario {
	const char *name;
	role *victim;	/* it calls stepper_begin() */
	role *survivor; /* may be NULL */
	enum {
		BOTH,
		SURVIVOR_ALONE,
		NOBODY
	} members; /* at the start */
	bool responder_only;

	enum ibv_wr_opcode opcode;
	uint32_t size;
	bool provider_buffer; /* for the target's memory */
};

extern const struct scenario scenarios[];
extern const size_t scenario_count;

/* A connection whose timeout of a few milliseconds must expire only against the dead. */
struct endpoint *connect_impatiently(struct peer *other, const struct endpoint_options *options);

union address scenario_address(void);

#endif
