/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What keeps work moving: any thread that polls, or else the responder thread. A poller needs no
 * wake-up, so messages to it make no system call. While anything is in flight the responder also
 * ticks, which bounds the delay when a poller stops or a wake-up is missed.
 */
#ifndef FABRIC_ENGINE_H
#define FABRIC_ENGINE_H

#include "softdev/fabric/lock.h"
#include "softdev/fabric/node.h"

struct fab_timer {
	struct list entry;
	uint64_t deadline;
	void (*expire)(struct fab_timer *timer);
};

int fab_engine_start(void);
void fab_engine_stop(void);
void fab_engine_forget(void); /* in a forked child */

/* At exit: lets the responder finish its step, and makes sure that peers see our last packets. */
void fab_engine_settle(void);

/* Waits until another process has finished whatever it is doing under its lock. */
void fab_engine_synchronize(fab_node_id node);

/* Wakes a node's responder, whether or not the node is polled. */
void fab_wake(struct fab_node *node);

static inline bool fab_is_polled(const struct fab_node *node)
{
	return likely(atomic_load_explicit(&node->attention, memory_order_relaxed) == FAB_POLLED);
}

/* Makes sure that someone in a node sees what we have just stored for it. */
static inline void fab_notify(struct fab_node *node)
{
	if (!fab_is_polled(node))
		fab_wake(node);
}

/* ---- With the lock held ---- */

/* Something now waits on a peer or on the clock, so the responder must tick. */
void fab_engine_keep_watch(void);

/* A thread is about to sleep on a completion channel, so the responder must take over. */
void fab_engine_expect_sleep(void);

void fab_timer_init(struct fab_timer *timer, void (*expire)(struct fab_timer *timer));
void fab_timer_start(struct fab_timer *timer, uint64_t deadline);

static inline void fab_timer_cancel(struct fab_timer *timer)
{
	list_remove(&timer->entry);
}

static inline bool fab_timer_is_pending(const struct fab_timer *timer)
{
	return !list_is_empty(&timer->entry);
}

#endif
