// SPDX-License-Identifier: BSD-2-Clause
/* Completion queues: their life, their events and their overruns. poll.c empties them. */
#include "softdev/transport/cq.h"

#include <stdlib.h>

#include "softdev/base/checkers.h"
#include "softdev/transport/qp.h"
#include "softdev/transport/tap.h"

int ring_init(struct fab_ring *ring, uint32_t slots, size_t entry_size, bool zeroed)
{
	size_t size;

	*ring = (struct fab_ring){ .stride = align_up(entry_size, sizeof(uint64_t)),
				   .mask = round_up_to_power_of_two(slots) - 1,
				   .depth = slots };
	if (!__builtin_mul_overflow((size_t)ring->mask + 1, ring->stride, &size))
		ring->slots = zeroed ? calloc(1, size) : malloc(size);
	if (!ring->slots)
		return vb_reject(NULL, ENOMEM, RULE_OUT_OF_MEMORY,
				 "creating a queue: no memory for %u entries of %u bytes", slots,
				 ring->stride);
	if (!zeroed)
		fab_mark_defined(ring->slots, size);
	return 0;
}

static int completions_init(struct fab_ring *ring, uint32_t depth)
{
	int err = ring_init(ring, depth + 1, sizeof(struct fab_completion), true);

	ring->depth = depth;
	return err;
}

/* A callback writes to a descriptor, and a thread cancelled there would keep the lock. */
static int begin_callback(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	fab_hide_begin();
	return cancel_state;
}

static void end_callback(int cancel_state)
{
	fab_hide_end();
	pthread_setcancelstate(cancel_state, NULL);
}

void events_raise(const struct fab_events *events, enum ibv_event_type event)
{
	int cancel_state;

	if (!events->raise)
		return;
	cancel_state = begin_callback();
	events->raise(events->cookie, event);
	end_callback(cancel_state);
}

static void set_arming(struct fab_cq *cq, enum cq_arming arming)
{
	if (!arming != !cq->arming)
		cq->binding.lane->lanes->armed_cqs += arming ? 1 : -1;
	cq->arming = arming;
	cq->is_plain =
		!arming && !cq->has_failed && !cq->attr.deliver && !cq->attr.timestamps && !taps;
}

static void send_event(struct fab_cq *cq)
{
	int cancel_state;

	fab_timers_cancel(&cq->binding.lane->timers, &cq->moderation_timer);
	set_arming(cq, CQ_UNARMED);
	cq->moderated = 0;
	cancel_state = begin_callback();
	cq->attr.notify(cq->attr.events.cookie);
	end_callback(cancel_state);
	cq->binding.lane->lanes->cq_events++;
}

static void end_moderation(struct fab_timer *timer)
{
	send_event(container_of(timer, struct fab_cq, moderation_timer));
}

static void consider_event(struct fab_cq *cq, bool solicited)
{
	if (!cq->arming || (cq->arming == CQ_ARMED_SOLICITED && !solicited))
		return;
	if (!cq->moderation_period_us || ++cq->moderated == cq->moderation_count)
		send_event(cq);
	else if (!fab_timer_is_pending(&cq->moderation_timer))
		lane_start_timer(cq->binding.lane, &cq->moderation_timer,
				 monotonic_ns() + cq->moderation_period_us * NS_PER_US);
}

void fab_cq_arm_locked(struct fab_cq *cq, bool solicited_only, bool due)
{
	if (!cq->attr.notify)
		return;
	set_arming(cq, MAX(cq->arming, solicited_only ? CQ_ARMED_SOLICITED : CQ_ARMED));
	if (due)
		consider_event(cq, true);
}

void fab_cq_arm(struct fab_cq *cq, bool solicited_only)
{
	struct lane *lane;

	if (!cq->attr.notify || !fab_enter(&cq->binding))
		return;
	lane = cq->binding.lane;
	fab_cq_arm_locked(cq, solicited_only, false);
	lane_expect_sleep(lane);
	fab_leave(&cq->binding);
	lanes_expect_sleep(lane->lanes);
}

static void fail_users(struct fab_timer *timer)
{
	qps_fail_on(container_of(timer, struct fab_cq, failure_timer));
}

void cq_fail(struct fab_cq *cq)
{
	if (!cq->has_failed)
		events_raise(&cq->attr.events, IBV_EVENT_CQ_ERR);
	cq->has_failed = true;
	cq->is_plain = false;
	/* Not now: we are in the middle of some QP's work. */
	if (!fab_timer_is_pending(&cq->failure_timer))
		lane_start_timer(cq->binding.lane, &cq->failure_timer, 0);
}

static void overrun(struct fab_cq *cq)
{
	if (!cq->has_failed)
		vb_explain(cq, RULE_CQ_OVERRUN,
			   "a completion was lost: its CQ holds %u and is full; %s", cq->attr.depth,
			   cq->attr.ignore_overrun ? "poll it sooner"
						   : "the CQ and its QPs are now in error");
	if (!cq->attr.ignore_overrun)
		cq_fail(cq);
}

static bool store(struct fab_cq *cq, struct fab_completion *completion)
{
	if (cq->attr.deliver) {
		completion->scattered = cq->scattered;
		return cq->attr.deliver(cq->attr.events.cookie, completion);
	}
	if (cq_waiting(cq) == cq->ring.depth)
		return false;
	if (cq->attr.timestamps)
		completion->timestamp = monotonic_ns();
	/* Pairs with the look in enter_to_poll(), by a thread that the event is about to wake. */
	cq->produced++;
	return true;
}

void cq_publish_slowly(struct fab_cq *cq, struct fab_completion *completion)
{
	bool stored;

	completion->solicited |= completion->wc.status != IBV_WC_SUCCESS;
	TAP(completed, cq, completion);
	stored = !cq->has_failed && store(cq, completion);
	cq->scattered = NULL;
	if (stored)
		consider_event(cq, completion->solicited);
	else
		overrun(cq);
}

void cq_purge(struct fab_cq *cq, uint32_t qpn, const struct fab_work_queue *queue)
{
	uint32_t kept;

	if (!cq)
		return;
	kept = cq->produced;
	for (uint32_t index = kept; index != cq->consumed;) {
		struct fab_completion *completion = fab_ring_slot(&cq->ring, --index);

		if (completion->wc.qp_num == qpn || completion->queue == queue)
			work_queue_free_slot(completion->queue, completion->is_send,
					     completion->send_index);
		else if (--kept != index)
			*(struct fab_completion *)fab_ring_slot(&cq->ring, kept) = *completion;
	}
	cq->consumed = kept;
}

int fab_cq_create(struct fab_lanes *lanes, const struct fab_cq_attr *attr, struct fab_cq **result)
{
	struct fab_cq *cq = calloc(1, sizeof(*cq));

	if (!cq || completions_init(&cq->ring, attr->deliver ? 0 : attr->depth)) {
		free(cq);
		return ENOMEM;
	}
	cq->attr = *attr;
	cq->moderation_timer.expire = end_moderation;
	cq->failure_timer.expire = fail_users;
	binding_init(&cq->binding, lanes);
	if (attr->deliver)
		binding_tie_to_first(&cq->binding);
	set_arming(cq, CQ_UNARMED);
	*result = cq;
	return 0;
}

void fab_cq_destroy(struct fab_cq *cq)
{
	fab_enter(&cq->binding);
	fab_timers_cancel(&cq->binding.lane->timers, &cq->moderation_timer);
	fab_timers_cancel(&cq->binding.lane->timers, &cq->failure_timer);
	set_arming(cq, CQ_UNARMED);
	fab_leave(&cq->binding);
	binding_end(&cq->binding);
	vb_forget(cq);
	free(cq->ring.slots);
	free(cq);
}

int fab_cq_resize(struct fab_cq *cq, uint32_t depth)
{
	struct fab_ring spare;
	uint32_t waiting;
	int err = completions_init(&spare, depth);

	if (err)
		return err;
	fab_enter(&cq->binding);
	waiting = cq_waiting(cq);
	if (waiting <= depth) {
		struct fab_ring old = cq->ring;

		for (uint32_t i = cq->consumed; i != cq->produced; i++)
			memcpy(fab_ring_slot(&spare, i), fab_ring_slot(&old, i), old.stride);
		cq->ring = spare;
		cq->attr.depth = depth;
		spare = old;
	}
	fab_leave(&cq->binding);
	free(spare.slots);
	if (waiting > depth)
		return vb_reject(cq, EINVAL, RULE_CQ_RESIZE_TOO_SMALL,
				 "ibv_resize_cq: the CQ would hold %u; %u completions wait in it",
				 depth, waiting);
	return 0;
}

void fab_cq_moderate(struct fab_cq *cq, uint16_t count, uint16_t period_us)
{
	fab_enter(&cq->binding);
	cq->moderation_count = count;
	cq->moderation_period_us = period_us;
	fab_leave(&cq->binding);
}
