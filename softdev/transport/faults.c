// SPDX-License-Identifier: BSD-2-Clause
/*
 * What the faults that `anyverbs fault` injects do to QPs and their requests. The requester decides
 * each request's fate, from the faults of both ports. A responder refuses what comes past an
 * obstacle too, for a requester that was stopped may post before it has heard of the fault.
 */
#include "softdev/subnet/faults.h"
#include "softdev/transport/datagram.h"
#include "softdev/transport/requester.h"
#include "softdev/transport/tap.h"

#define SRD_PATIENCE_NS (100 * NS_PER_MS) /* it has no timeout of its own */

static const enum refusal refusals[] = {
	[FAB_OWN_PORT_DOWN] = REFUSAL_PORT_DOWN,
	[FAB_FAR_PORT_DOWN] = REFUSAL_FAR_PORT_DOWN,
	[FAB_NO_CARRIER] = REFUSAL_NO_CARRIER,
	[FAB_PARTITION] = REFUSAL_PARTITION,
};

/* ---- The path. A port of 0 is none: only the lane's own faults count then. ---- */

/* A QP's entry keeps its port after its process has died, which a cut must hide. */
static fab_port_id port_of(struct lane *lane, uint32_t qpn)
{
	const struct endpoint *endpoint = endpoint_at(lane->subnet, qpn);

	return endpoint ? endpoint->port : 0;
}

static fab_port_id target_port(const struct fab_qp *qp, const struct fab_request *request)
{
	bool is_named = qp->init.transport == FAB_UD || is_connectionless(qp->init.transport);

	return port_of(qp->binding.lane, is_named ? request->remote_number : qp->attr.dest_qp_num);
}

static enum fab_obstacle obstacle_to(struct lane *lane, fab_port_id port)
{
	return fab_path_obstacle(lane->subnet, lane->subnet->port, port);
}

static const struct place_faults *faults_of(struct lane *lane, fab_port_id port)
{
	return &port_entry(lane->subnet, port ?: lane->subnet->port)->faults;
}

static uint32_t delay_us_to(struct lane *lane, fab_port_id port)
{
	return MAX(faults_of(lane, 0)->delay_us, faults_of(lane, port)->delay_us);
}

bool faults_touch(struct lane *lane, fab_port_id port)
{
	return taps || obstacle_to(lane, port) || delay_us_to(lane, port);
}

bool faults_refuse(struct lane *lane, fab_port_id requester, enum refusal *why)
{
	enum fab_obstacle obstacle = fab_path_obstacle(lane->subnet, requester, lane->subnet->port);

	*why = refusals[obstacle];
	return obstacle;
}

bool faults_isolate(const struct fab_qp *qp)
{
	return obstacle_to(qp->binding.lane, port_of(qp->binding.lane, qp->attr.dest_qp_num));
}

void faults_review_peer(struct peer *peer)
{
	bool is_beyond = peer->lane->is_impaired && obstacle_to(peer->lane, peer->port);

	peer->in[LINK_DATAGRAMS].kind = is_beyond || taps ? LINK_SCREENED : LINK_DATAGRAMS;
	peer_forget_address(peer);
}

bool faults_screen_datagrams(struct peer *peer, int batch)
{
	struct inbound *inbound = &peer->in[LINK_DATAGRAMS];

	/* The sender may have heard before us that the obstacle has gone. */
	if (!obstacle_to(peer->lane, peer->port) || inbound->is_blocked)
		return datagrams_serve_tapped(peer, batch);
	for (; batch-- && link_peek(&inbound->link); link_consume(&inbound->link))
		subnet_count_drop(peer->lane->subnet, FAB_DROP_INJECTED);
	inbound_end_batch(inbound);
	return true;
}

/* ---- Taking in a change ---- */

static void fail_cq(struct fab_qp *qp, struct fab_cq *cq)
{
	vb_explain(qp->endpoint, RULE_FAULT_CQ_ERROR,
		   "QP %#x: `anyverbs fault` has put one of its CQs in error", qp->number);
	if (cq)
		cq_fail(cq);
}

/* What another delay than today's holds back starts again. */
static void review_delay(struct fab_qp *qp)
{
	bool is_held =
		qp->faults.delayed_until == qp->pause.deadline && fab_timer_is_pending(&qp->pause);

	if (is_held &&
	    qp->faults.delay_us ==
		    delay_us_to(qp->binding.lane, target_port(qp, request_at(qp, qp->sent))))
		return;
	if (is_held)
		qp_wait_until(qp, monotonic_ns());
	qp->faults.undelayed = qp->sent;
}

static enum fab_obstacle obstacle_to_answers(const struct fab_qp *qp)
{
	bool awaits = qp->is_reliable && qp->in_flight;

	return awaits ? obstacle_to(qp->binding.lane, qp->peer->port) : FAB_NO_OBSTACLE;
}

static void end_stranding(struct fab_timer *timer)
{
	struct fab_qp *qp = container_of(timer, struct fab_qp, faults.stranded);
	enum fab_obstacle obstacle = obstacle_to_answers(qp);

	if (obstacle)
		request_give_up(qp, refusals[obstacle]);
}

/* A stopped target is awaited for ever, but not from beyond an obstacle. */
static void review_packets_in_flight(struct fab_qp *qp)
{
	struct fab_timer *timer = &qp->faults.stranded;
	enum fab_obstacle obstacle = obstacle_to_answers(qp);
	uint64_t patience = qp->init.transport == FAB_SRD ? SRD_PATIENCE_NS
							  : qp_patience_ns(qp, refusals[obstacle]);

	timer->expire = end_stranding;
	if (!obstacle)
		fab_timers_cancel(&qp->binding.lane->timers, timer);
	else if (patience != UINT64_MAX && !fab_timer_is_pending(timer))
		lane_start_timer(qp->binding.lane, timer, monotonic_ns() + patience);
}

static void take_faults(struct fab_qp *qp, bool has_new_loss, bool was_removed)
{
	uint8_t injected = atomic_exchange(&qp->endpoint->injected, 0);

	qp_check_afresh(qp);
	review_delay(qp);
	review_packets_in_flight(qp);
	if (has_new_loss)
		qp->faults.draws = 0;
	if (injected & FAB_INJECT_SEND_CQ_ERROR)
		fail_cq(qp, qp->init.send_cq);
	if (injected & FAB_INJECT_RECV_CQ_ERROR)
		fail_cq(qp, qp->init.recv_cq);
	if (injected & FAB_INJECT_QP_ERROR) {
		vb_explain(qp->endpoint, RULE_FAULT_QP_ERROR,
			   "QP %#x: `anyverbs fault` has put it in error", qp->number);
		events_raise(&qp->init.events, IBV_EVENT_QP_FATAL);
	}
	if (was_removed || injected & FAB_INJECT_QP_ERROR)
		qp_enter(qp, IBV_QPS_ERR);
}

void lanes_take_faults(struct fab_lanes *lanes, bool was_removed)
{
	uint32_t loss_changes = lanes->subnet->header->faults.loss_changes;

	pthread_mutex_lock(&lanes->lock);
	lanes->is_impaired = taps || faults_stand(lanes->subnet);
	for (uint32_t i = 0; i < lanes->count; i++) {
		struct lane *lane = lanes->all[i];

		fab_enter(&lane->own);
		/* What was sent before the fault has arrived, however late we look. */
		lane_catch_up(lane);
		lane->is_impaired = lanes->is_impaired;
		list_for_each(struct peer, peer, &lane->peers, in_lane)
			faults_review_peer(peer);
		list_for_each(struct fab_qp, qp, &lane->qps, in_lane)
			take_faults(qp, loss_changes != lanes->loss_changes, was_removed);
		fab_leave(&lane->own);
	}
	lanes->loss_changes = loss_changes;
	pthread_mutex_unlock(&lanes->lock);
}

/* ---- A request's fate ---- */

/*
 * It depends on the seed and the datagram's place in its QP alone, so a run can be repeated. Two
 * ports with one rate and seed lose the same datagrams, so the rate of a path is that rate too.
 */
static bool draws_loss(const struct fab_qp *qp, fab_port_id port)
{
	const struct place_faults *faults = faults_of(qp->binding.lane, port);
	uint64_t draw = (uint64_t)faults->loss_seed << 32 | (qp->faults.draws - 1);

	for (int round = 0; round < 3; round++) {
		draw = (draw + 1) * UINT64_C(0x9e3779b97f4a7c15);
		draw ^= draw >> 32;
	}
	return draw % FAB_ALL_PPM < faults->loss_ppm;
}

static const char by_rate[] = "`anyverbs fault` has set a loss rate";

static void count_loss(const struct fab_qp *qp, const char *why)
{
	subnet_count_drop(qp->binding.lane->subnet, FAB_DROP_INJECTED);
	vb_explain(qp->endpoint, RULE_FAULT_LOSS, "QP %#x: a message was lost: %s", qp->number,
		   why);
}

static enum step lose(struct fab_qp *qp, const char *why)
{
	direct_cancel(qp);
	TAP(request_lost, qp, request_at(qp, qp->sent));
	count_loss(qp, why);
	return request_finish_here(qp);
}

static enum step go_unanswered(struct fab_qp *qp, enum refusal why)
{
	if (qp->in_flight)
		return qp_wait_for_answers(qp);
	direct_cancel(qp);
	TAP(request_lost, qp, request_at(qp, qp->sent));
	return request_meet_silence(qp, why);
}

enum step faults_decide(struct fab_qp *qp, const struct fab_request *request)
{
	fab_port_id port = target_port(qp, request);
	enum fab_obstacle obstacle = obstacle_to(qp->binding.lane, port);
	uint32_t delay_us = delay_us_to(qp->binding.lane, port);

	if (obstacle && qp->is_reliable)
		return go_unanswered(qp, refusals[obstacle]);
	if (obstacle)
		return lose(qp, refusal_texts[refusals[obstacle]]);
	/* Everything that is posted waits together, so a delay costs latency and not bandwidth. */
	if (delay_us &&
	    ((int32_t)(qp->sent - qp->faults.undelayed) >= 0 || delay_us > qp->faults.delay_us)) {
		if (qp->is_reliable && delay_us * NS_PER_US > qp_patience_ns(qp, REFUSAL_DELAY))
			return go_unanswered(qp, REFUSAL_DELAY);
		qp->faults.undelayed = qp->sq.posted;
		qp->faults.delay_us = delay_us;
		qp->faults.delayed_until = monotonic_ns() + delay_us * NS_PER_US;
		return qp_wait_until(qp, qp->faults.delayed_until);
	}
	if (!sends_datagrams(qp->init.transport))
		return STEP_PROCEED;
	/* It may wait for room, and come here again. */
	qp->faults.is_repeat = qp->faults.drawn == qp->sent + 1;
	qp->faults.draws += !qp->faults.is_repeat;
	qp->faults.drawn = qp->sent + 1;
	return draws_loss(qp, 0) || draws_loss(qp, port) ? lose(qp, by_rate) : STEP_PROCEED;
}

uint32_t faults_thin_members(const struct fab_qp *qp, struct peer **members, uint32_t count)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < count; i++) {
		enum fab_obstacle obstacle = obstacle_to(qp->binding.lane, members[i]->port);

		if (!obstacle && !draws_loss(qp, members[i]->port))
			members[kept++] = members[i];
		else if (!qp->faults.is_repeat)
			count_loss(qp, obstacle ? refusal_texts[refusals[obstacle]] : by_rate);
	}
	return kept;
}
