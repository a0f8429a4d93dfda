/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs a child from one step that other processes can see to the next, with no help from the code
 * under test. A step is a store to the fabric's memory, or a system call, by any of its threads.
 */
#ifndef TESTS_SHM_STEPPER_H
#define TESTS_SHM_STEPPER_H

#include "tests/support/check.h"
#include "tests/support/peer.h"

enum {
	STEPPER_CALL_SITES = 4096,
};

/* A system call's number, below STEPPER_CALL_SITES, or the address of a storing instruction. */
typedef uintptr_t step_site;

struct stepper {
	struct peer child;
	peer_function *function;
	void *argument;
	pid_t stopped; /* the thread that is held, or 0 */
	bool stepping, guarded;
	uintptr_t last_store, stride, open_page;
	int strides;
};

/* Whether this machine lets us. */
bool stepper_is_usable(void);

/* The child runs freely until it calls stepper_begin(), and is stepped until stepper_end(). */
void stepper_fork(struct stepper *stepper, peer_function *function, void *argument);
void stepper_begin(void);
void stepper_end(void);

/*
 * Returns with the child held just after its next step, or false with it held in stepper_end().
 * Its other threads go no further than their own next steps.
 */
bool stepper_next(struct stepper *stepper, step_site *site);

void stepper_kill(struct stepper *stepper);

/* Lets the child run to its end, which must be a success. */
void stepper_release(struct stepper *stepper);

#endif
