// SPDX-License-Identifier: BSD-2-Clause
/* What becomes of a request that is not simply accepted: a response, a retry, or failure. */
#include "softdev/transport/proxy.h"
#include "softdev/transport/requester.h"
#include "softdev/transport/tap.h"

#define SHORTEST_RETRY_PAUSE_NS (100 * NS_PER_US)
#define LONGEST_RETRY_PAUSE_NS (50 * NS_PER_MS)
/* Long enough for the program to hear of the death by other means first, as on hardware. */
#define DEAD_PEER_PATIENCE_NS (500 * NS_PER_MS)

enum {
	RNR_RETRY_FOREVER = 7
};

static void resume(struct fab_qp *qp)
{
	qp_stop_waiting(qp);
	qp_transmit(qp);
}

static void end_pause(struct fab_timer *timer)
{
	resume(container_of(timer, struct fab_qp, pause));
}

static void end_deferral(struct fab_timer *timer)
{
	fab_qp_submit(container_of(timer, struct fab_qp, deferral.timer));
}

void requests_init(struct fab_qp *qp)
{
	list_init(&qp->waiting);
	qp->pause.expire = end_pause;
	qp->deferral.timer.expire = end_deferral;
}

/* Each goes to the back if it must wait again, so QPs share a link fairly. */
void peer_resume_waiters(struct peer *peer)
{
	const struct list *last = peer->waiters.previous;

	for (bool done = false; !done && !list_is_empty(&peer->waiters);) {
		struct list *first = peer->waiters.next;

		if (link_is_full(&peer->out[LINK_REQUESTS]))
			return;
		done = first == last;
		resume(container_of(first, struct fab_qp, waiting));
	}
}

/* Takes the QP back to its oldest request. Answers to the packets in flight will be ignored. */
static void stop_sending(struct fab_qp *qp)
{
	struct peer *peer = qp->peer;

	direct_cancel(qp);
	proxy_end(qp->binding.lane, &qp->sent);
	proxy_end(qp->binding.lane, &qp->retired);
	if (peer && qp->in_flight)
		link_forget_sender(&peer->out[LINK_REQUESTS], qp);
	if (peer && peer->sole_sender == qp)
		peer->sole_sender = NULL;
	qp->is_routed = false;
	qp->in_flight = qp->reads_in_flight = 0;
	qp->sent = qp->retired;
	qp->sent_offset = 0;
	qp_stop_waiting(qp);
}

void requests_discard(struct fab_qp *qp)
{
	qp->retired = qp->deferral.seen = qp->sq.posted;
	qp->retry.verdict = 0;
	qp->deferral.count = 0;
	fab_timers_cancel(&qp->binding.lane->timers, &qp->deferral.timer);
	fab_timers_cancel(&qp->binding.lane->timers, &qp->faults.stranded);
	stop_sending(qp);
}

void requests_flush(struct fab_qp *qp)
{
	direct_cancel(qp); /* first, for a completion gives the memory back to the program */
	while (qp->retired != qp->sq.posted)
		request_retire(qp, IBV_WC_WR_FLUSH_ERR);
	requests_discard(qp);
}

void request_fail(struct fab_qp *qp, enum ibv_wc_status status)
{
	direct_cancel(qp);
	/* A query waits for the lock, so whoever sees the completion also sees the state. */
	qp->is_draining &= qp->init.transport == FAB_SRD;
	request_retire(qp, status);
	if (qp->init.transport != FAB_SRD) {
		qp_enter(qp, qp->is_reliable ? IBV_QPS_ERR : IBV_QPS_SQE);
		return;
	}
	stop_sending(qp);
	qp_wait_for_look(qp);
	lane_hurry(qp->binding.lane);
}

void requests_drain(struct fab_qp *qp)
{
	qp->drain_end = qp->sent + (qp->sent_offset || qp->direct.has_started);
	requests_check_drained(qp);
}

void requests_check_drained(struct fab_qp *qp)
{
	if (qp->retired != qp->drain_end || !qp->attr.en_sqd_async_notify)
		return;
	qp->attr.en_sqd_async_notify = 0;
	events_raise(&qp->init.events, IBV_EVENT_SQ_DRAINED);
}

/* ---- Retrying ---- */

/*
 * For how long the oldest request has been refused in this way. That ends when its latest try was
 * due, for we may have been stopped since, and the target may have become ready meanwhile.
 */
static uint64_t note_refusal(struct fab_qp *qp, enum verdict verdict, uint64_t now)
{
	bool is_first = qp->retry.request != qp->retired || !qp->retry.verdict;

	if (!is_first && qp->retry.verdict == verdict)
		return qp->pause.deadline - qp->retry.since;
	if (is_first)
		request_at(qp, qp->retired)->rnr_retries = 0;
	qp->retry = (struct retry){ qp->retired, verdict, now };
	return 0;
}

/* Hardware would retry a few times over this span. We try more often, to start sooner. */
uint64_t qp_patience_ns(const struct fab_qp *qp, enum refusal why)
{
	uint64_t patience = UINT64_MAX;

	if (qp->attr.timeout)
		patience = (ACK_TIMEOUT_UNIT_NS << qp->attr.timeout) * (qp->attr.retry_cnt + 1);
	return why == REFUSAL_PROCESS_GONE ? MIN(patience, DEAD_PEER_PATIENCE_NS) : patience;
}

static uint32_t oldest_target(const struct fab_qp *qp)
{
	if (is_connectionless(qp->init.transport))
		return request_at(qp, qp->retired)->remote_number & ~FAB_UNREACHABLE;
	return qp->attr.dest_qp_num;
}

/* Another user's fabric has addresses of its own, so none of them is found here. */
static struct fab_hint hint_for(const struct fab_qp *qp, enum refusal why)
{
	return why == REFUSAL_NO_ROUTE ? fab_other_user_hint(qp->binding.lane->subnet->settings)
				       : (struct fab_hint){ "" };
}

void request_give_up(struct fab_qp *qp, enum refusal why)
{
	if (qp->init.transport == FAB_SRD) {
		vb_explain(qp->endpoint, RULE_SRD_TARGET, "QP %#x: cannot reach QP %#x: %s",
			   qp->number, oldest_target(qp), refusal_texts[why]);
		request_fail(qp, why == REFUSAL_NO_ROUTE || why >= REFUSAL_PORT_DOWN
					 ? IBV_WC_RESP_TIMEOUT_ERR
					 : IBV_WC_REM_INV_RD_REQ_ERR);
		return;
	}
	vb_explain(qp->endpoint, RULE_RETRY_EXCEEDED, "QP %#x: no answer from QP %#x: %s%s",
		   qp->number, oldest_target(qp), refusal_texts[why], hint_for(qp, why).text);
	request_fail(qp, IBV_WC_RETRY_EXC_ERR);
}

enum step request_meet_silence(struct fab_qp *qp, enum refusal why)
{
	bool is_srd = qp->init.transport == FAB_SRD;
	uint64_t now = monotonic_ns();
	uint64_t waited = is_srd ? 0 : note_refusal(qp, VERDICT_NO_ANSWER, now);

	if (is_srd || waited >= qp_patience_ns(qp, why)) {
		request_give_up(qp, why);
		return STEP_STOP;
	}
	if (waited >= NS_PER_SEC)
		vb_explain(qp->endpoint, RULE_RETRY_WAITING,
			   "QP %#x: still waiting for an answer from QP %#x: %s", qp->number,
			   oldest_target(qp), refusal_texts[why]);
	return qp_wait_until(
		qp, now + MIN(MAX(waited / 8, SHORTEST_RETRY_PAUSE_NS), LONGEST_RETRY_PAUSE_NS));
}

/* The InfiniBand code runs 10, 20, 30, 40, 60, 80, 120 us and so on; 0 is the longest. */
static uint64_t rnr_pause_ns(unsigned int code)
{
	code = code % 32 ?: 32;
	if (code == 1)
		return 10 * NS_PER_US;
	return (code % 2 ? 30 : 20) * NS_PER_US << (code / 2 - 1);
}

/*
 * SRD requests are independent, so one whose target has no receive holds up no other. Those that
 * have been refused wait at the front of the ring, and each later one changes places with the first
 * of them to be tried. They get their next turn once the timer has run and those that were waiting
 * behind them have had theirs.
 */
bool requests_choose(struct fab_qp *qp)
{
	struct deferral *deferral = &qp->deferral;
	uint64_t *front = (void *)request_at(qp, qp->retired), *next;

	for (; deferral->seen != qp->sq.posted; deferral->seen++)
		request_at(qp, deferral->seen)->rnr_retries = 0;
	if (!deferral->count || deferral->chosen == qp->retired + 1)
		return true;
	if (!fab_timer_is_pending(&deferral->timer) &&
	    (int32_t)(qp->retired + deferral->count - deferral->lap_end) >= 0)
		deferral->count = 0;
	if (qp->retired + deferral->count == qp->sq.posted)
		return false;
	next = (void *)request_at(qp, qp->retired + deferral->count);
	for (size_t i = 0; i < qp->sq.ring.stride / sizeof(*front); i++) {
		uint64_t word;

		memcpy(&word, &front[i], sizeof(word));
		memmove(&front[i], &next[i], sizeof(word));
		memcpy(&next[i], &word, sizeof(word));
	}
	deferral->chosen = qp->retired + 1;
	return true;
}

static void defer(struct fab_qp *qp, uint64_t deadline)
{
	if (!qp->deferral.count++) {
		qp->deferral.lap_end = qp->sq.posted;
		lane_start_timer(qp->binding.lane, &qp->deferral.timer, deadline);
	}
	qp->deferral.chosen = qp->retired;
	qp->sent_offset = 0;
	qp_wait_for_look(qp);
	lane_hurry(qp->binding.lane);
}

static void meet_no_receive(struct fab_qp *qp, const struct packet *packet)
{
	struct fab_request *request = request_at(qp, qp->retired);
	uint64_t now = monotonic_ns(), pause = rnr_pause_ns(packet->head.detail);
	bool is_srd = qp->init.transport == FAB_SRD;
	uint64_t waited =
		is_srd ? request->rnr_retries * pause : note_refusal(qp, VERDICT_NO_RECEIVE, now);

	if (request->rnr_retries++ >= qp->attr.rnr_retry &&
	    qp->attr.rnr_retry != RNR_RETRY_FOREVER) {
		/* On SRD a limit is a request for flow control: the program will post again. */
		if (!is_srd)
			vb_explain(qp->endpoint, RULE_RNR_RETRY_EXCEEDED,
				   "QP %#x: QP %#x had no receive posted, and rnr_retry is %u",
				   qp->number, oldest_target(qp), qp->attr.rnr_retry);
		request_fail(qp, IBV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	if (waited >= NS_PER_SEC)
		vb_explain(qp->endpoint, RULE_RNR_WAITING,
			   "QP %#x: still waiting for QP %#x to post a receive", qp->number,
			   oldest_target(qp));
	if (is_srd)
		defer(qp, now + pause);
	else
		qp_wait_until(qp, now + pause);
}

/* ---- Answers ---- */

static void explain_access_error(const struct fab_qp *qp, const struct packet *packet)
{
	struct access access = packet_access(packet, packet->head.opcode, 0);
	struct access_error_text why =
		access_describe(qp->binding.lane->subnet, packet->head.detail, &access, true);

	vb_explain(qp->endpoint, why.rule, "QP %#x: QP %#x refused its %s: %s", qp->number,
		   oldest_target(qp), operations[packet->head.opcode].name, why.text);
}

static void take_refusal(struct fab_qp *qp, const struct packet *packet)
{
	const char *name = operations[packet->head.opcode].name;

	/* Go back to the refused packet. The responder has dropped all that followed it. */
	stop_sending(qp);
	qp->route = packet->route;
	qp->sent_offset = packet_offset(packet);
	switch (packet->head.verdict) {
	case VERDICT_NO_RECEIVE:
		meet_no_receive(qp, packet);
		break;
	case VERDICT_NO_ANSWER:
		request_meet_silence(qp, packet->head.detail);
		break;
	case VERDICT_INVALID_REQUEST:
		vb_explain(qp->endpoint, RULE_REMOTE_INVALID_REQUEST,
			   "QP %#x: QP %#x refused its %s of %u bytes: %s", qp->number,
			   oldest_target(qp), name, packet->length,
			   refusal_texts[packet->head.detail]);
		request_fail(qp, IBV_WC_REM_INV_REQ_ERR);
		break;
	case VERDICT_ACCESS_ERROR:
		explain_access_error(qp, packet);
		request_fail(qp, IBV_WC_REM_ACCESS_ERR);
		break;
	default:
		vb_explain(
			qp->endpoint, RULE_REMOTE_OPERATION,
			"QP %#x: QP %#x could not take its %s: the receive's scatter list is bad",
			qp->number, oldest_target(qp), name);
		request_fail(qp, IBV_WC_REM_OP_ERR);
	}
}

static enum copy_result place_response(struct fab_qp *qp, const struct link *link,
				       struct packet *packet)
{
	const struct fab_request *request = request_at(qp, qp->retired);

	if (unlikely(request->flags & FAB_SEND_SCATTER_TO_CQ)) {
		qp->init.send_cq->scattered = link_payload(link, packet);
		return COPY_DONE;
	}
	return request_copy(qp, request, packet_offset(packet), MEMORY_WRITE,
			    link_payload(link, packet), packet->size);
}

static cold_path void tap_answer(struct fab_qp *qp, const struct link *link, struct packet *packet)
{
	TAP(packet_answered, qp, packet, link_payload(link, packet));
}

HOT_PATH bool request_take_answer(struct link *link, uint32_t index, bool may_be_refused)
{
	struct link_note *note = link_note(link, index);
	struct packet *packet = link_packet(link, index);
	struct fab_qp *qp = note->sender;
	enum copy_result placed = COPY_DONE;
	bool is_refused;

	if (!qp)
		return true;
	if (unlikely(may_be_refused) && qp->is_tapped && taps_defer_answer(qp, link, packet))
		return false;
	is_refused = may_be_refused && packet->head.verdict;
	if (note->meaning == NOTE_RESPONSE && !is_refused) {
		link_prefetch_responses(link, index);
		placed = place_response(qp, link, packet);
	}
	if (unlikely(placed == COPY_PENDING))
		return false;
	if (unlikely(qp->is_tapped))
		tap_answer(qp, link, packet);
	note->sender = NULL;
	qp->in_flight--;
	if (unlikely(is_refused) && qp->is_reliable) {
		take_refusal(qp, packet);
	} else if (unlikely(is_refused)) {
		qp->is_routed = false;
	} else if (unlikely(placed == COPY_FAILED)) {
		request_fail(qp, IBV_WC_LOC_PROT_ERR);
	} else if (note->meaning == NOTE_COMPLETES) {
		request_retire(qp, IBV_WC_SUCCESS);
	} else if (note->meaning == NOTE_RESPONSE && packet->head.flags & PACKET_LAST) {
		qp->reads_in_flight--;
		request_retire(qp, IBV_WC_SUCCESS);
	}
	if (note->meaning == NOTE_RESPONSE)
		link_dirty(packet, link_payload(link, packet), packet->size);
	return true;
}

void requests_lose_peer(struct peer *peer)
{
	struct link *link = &peer->out[LINK_REQUESTS];
	struct lane *lane = peer->lane;

	if (link_in_flight(link))
		link_read_count(link, &link->header->consumed);
	for (; link_in_flight(link); link->reaped++) {
		if ((int32_t)(link->acknowledged - link->reaped) > 0 &&
		    request_take_answer(link, link->reaped, true))
			continue;
		link_refuse(link, link_packet(link, link->reaped), VERDICT_NO_ANSWER,
			    REFUSAL_PROCESS_GONE);
		request_take_answer(link, link->reaped, true);
	}
	list_for_each(struct fab_qp, qp, &lane->qps, in_lane) {
		if (qp->peer != peer)
			continue;
		direct_cancel(qp);
		qp->peer = NULL;
		qp->is_routed = false;
		if (qp->wait == QP_WAITS_FOR_ANSWERS) {
			qp_stop_waiting(qp);
			qp_wait_for_look(qp);
		}
	}
}
