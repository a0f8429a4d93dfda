// SPDX-License-Identifier: BSD-2-Clause
/*
 * Turns a QP's requests into packets, in order: for every transport but UD, which datagram.c has.
 * answers.c takes over once they are sent.
 */
#include "softdev/transport/requester.h"

#include "softdev/transport/address.h"
#include "softdev/transport/datagram.h"
#include "softdev/transport/proxy.h"
#include "softdev/transport/tap.h"
#include "softdev/transport/wire.h"

enum {
	/* How much a QP may copy directly before the lane's other work gets a turn. */
	TURN_BYTES = 512 << 10
};

/* ---- Waiting ---- */

enum step qp_wait_for_answers(struct fab_qp *qp)
{
	qp->wait = QP_WAITS_FOR_ANSWERS;
	list_append(&qp->peer->waiters, &qp->waiting);
	return STEP_STOP;
}

enum step qp_wait_for_look(struct fab_qp *qp)
{
	qp->wait = QP_WAITS_FOR_A_LOOK;
	list_append(&qp->binding.lane->ready, &qp->waiting);
	lane_keep_watch(qp->binding.lane);
	return STEP_STOP;
}

enum step qp_wait_until(struct fab_qp *qp, uint64_t deadline)
{
	list_remove(&qp->waiting);
	qp->wait = QP_WAITS_FOR_TIMER;
	lane_start_timer(qp->binding.lane, &qp->pause, deadline);
	return STEP_STOP;
}

void qp_stop_waiting(struct fab_qp *qp)
{
	qp->wait = QP_NOT_WAITING;
	list_remove(&qp->waiting);
	if (fab_timer_is_pending(&qp->pause))
		fab_timers_cancel(&qp->binding.lane->timers, &qp->pause);
}

/* ---- Requests that end here ---- */

HOT_PATH enum step request_finish_here(struct fab_qp *qp)
{
	qp->sent++;
	qp->sent_offset = 0;
	request_retire(qp, IBV_WC_SUCCESS);
	return STEP_NEXT;
}

cold_path enum step request_fail_in_turn(struct fab_qp *qp, enum ibv_wc_status status)
{
	if (qp->sent != qp->retired)
		return qp_wait_for_answers(qp);
	request_fail(qp, status);
	return STEP_STOP;
}

cold_path enum step request_await_or_fail(struct fab_qp *qp, enum copy_result gathered)
{
	return gathered == COPY_PENDING ? qp_wait_for_look(qp)
					: request_fail_in_turn(qp, IBV_WC_LOC_PROT_ERR);
}

static const char *change_window(const struct fab_qp *qp, const struct fab_request *request)
{
	struct fab_memory *memory = qp->binding.lane->lanes->memory;
	struct window_binding binding = {
		.window_key = request->bind.window_key,
		.new_key = request->rkey,
		.type = request->bind.type,
		.range = { request->remote_addr, request->bind.length, request->bind.region_key,
			   qp->init.pd, request->bind.access },
	};

	if (request->opcode == IBV_WR_BIND_MW)
		return window_bind(memory, &binding, qp->number);
	return window_invalidate(memory, request->invalidate_key, qp->init.pd, qp->number);
}

static enum step run_in_model(struct fab_qp *qp, const struct fab_request *request)
{
	const struct fab_reach reach = { &qp->binding.lane->accessor, qp->init.pd, qp->endpoint,
					 "QP", qp->number };
	enum ibv_wc_status status = qp->init.execute(qp->init.events.cookie, request, &reach);

	return status ? request_fail_in_turn(qp, status) : request_finish_here(qp);
}

static cold_path enum step run_locally(struct fab_qp *qp, const struct fab_request *request)
{
	bool bind = request->opcode == IBV_WR_BIND_MW;
	const char *refusal;

	if (qp->in_flight)
		return qp_wait_for_answers(qp);
	if (request->opcode == FAB_WR_MODELS)
		return run_in_model(qp, request);
	refusal = request->opcode == FAB_WR_NOTHING ? NULL : change_window(qp, request);
	if (!refusal)
		return request_finish_here(qp);
	vb_explain(qp->endpoint, bind ? RULE_MW_BIND : RULE_MW_INVALIDATE,
		   "QP %#x: %s of key %#x: %s", qp->number, operations[request->opcode].name,
		   bind ? request->bind.window_key : request->invalidate_key, refusal);
	return request_fail_in_turn(qp, IBV_WC_MW_BIND_ERR);
}

static bool has_valid_length(const struct fab_qp *qp, const struct fab_request *request)
{
	const struct operation *operation = &operations[request->opcode];
	uint32_t mtu = qp->init.jumbo_datagrams ? FAB_JUMBO_MTU : FAB_MTU;
	uint32_t limit = qp->init.transport == FAB_UD ? mtu : FAB_MAX_MESSAGE;

	if (unlikely(request->length > limit))
		return vb_reject(qp->endpoint, false, RULE_MESSAGE_TOO_LONG,
				 "QP %#x: a %s of %u bytes; this QP carries at most %u", qp->number,
				 operation->name, request->length, limit);
	if (unlikely(operation->kind == OP_ATOMIC && request->length != sizeof(uint64_t)))
		return vb_reject(qp->endpoint, false, RULE_ATOMIC_LENGTH,
				 "QP %#x: the sg_list of a %s has %u bytes; it needs exactly 8",
				 qp->number, operation->name, request->length);
	return true;
}

enum step request_check(struct fab_qp *qp, const struct fab_request *request)
{
	enum step step;

	if (unlikely(request->refusal))
		return request_fail_in_turn(qp, IBV_WC_LOC_QP_OP_ERR);
	if (unlikely(operations[request->opcode].kind == OP_LOCAL))
		return run_locally(qp, request);
	if (unlikely(!has_valid_length(qp, request)))
		return request_fail_in_turn(qp, IBV_WC_LOC_LEN_ERR);
	if (likely(!qp->binding.lane->is_impaired))
		return STEP_PROCEED;
	step = faults_decide(qp, request);
	return step == STEP_PROCEED ? taps_decide(qp, request) : step;
}

/* ---- Finding the target ---- */

static const struct fab_address *path_of(const struct fab_qp *qp, const struct fab_request *request)
{
	return qp->init.transport == FAB_SRD ? &request->address : &qp->path;
}

static uint32_t target_of(const struct fab_qp *qp, const struct fab_request *request)
{
	return is_connectionless(qp->init.transport) ? request->remote_number
						     : qp->attr.dest_qp_num;
}

/* A DC request has no room for its address, so its model has checked that. */
static bool has_path(const struct fab_qp *qp, const struct fab_request *request)
{
	struct fab_subnet *subnet = qp->binding.lane->subnet;
	const struct endpoint *target = endpoint_at(subnet, target_of(qp, request));

	return target && (qp->init.transport == FAB_DC_INITIATOR ||
			  address_leads_to(subnet, path_of(qp, request), target->port));
}

static enum refusal why_missing(const struct fab_qp *qp, const struct fab_request *request)
{
	struct fab_subnet *subnet = qp->binding.lane->subnet;

	if (qp->init.transport == FAB_DC_INITIATOR)
		return request->remote_number & FAB_UNREACHABLE ? REFUSAL_OTHER_PORT
								: REFUSAL_NO_QP;
	return address_refusal(subnet, path_of(qp, request),
			       endpoint_at(subnet, target_of(qp, request)));
}

static void leave_peer(struct fab_qp *qp)
{
	if (qp->peer && qp->peer->sole_sender == qp)
		qp->peer->sole_sender = NULL;
	direct_cancel(qp);
	proxy_end(qp->binding.lane,
		  &qp->sent); /* another link may cut the message up differently */
}

static cold_path enum step find_nobody(struct fab_qp *qp, const struct fab_request *request,
				       lane_id owner)
{
	enum refusal why = REFUSAL_PROCESS_GONE;

	if (qp->in_flight)
		return qp_wait_for_answers(qp);
	leave_peer(qp);
	TAP(request_lost, qp, request);
	if (!owner || owner == OWNER_SHARED)
		why = why_missing(qp, request);
	if (qp->is_reliable)
		return request_meet_silence(qp, why);
	subnet_count_drop(qp->binding.lane->subnet, FAB_DROP_OTHER);
	vb_explain(qp->endpoint, RULE_MESSAGE_DROPPED, "QP %#x: a message to QP %#x was lost: %s",
		   qp->number, qp->attr.dest_qp_num, refusal_texts[why]);
	return request_finish_here(qp);
}

static enum step route(struct fab_qp *qp, const struct fab_request *request)
{
	enum fab_transport transport = qp->init.transport;
	struct lane *lane = qp->binding.lane;
	uint32_t target = target_of(qp, request);
	const struct endpoint *endpoint = endpoint_at(
		lane->subnet, transport == FAB_XRC_SEND ? request->remote_number : target);
	lane_id owner = endpoint && has_path(qp, request) ? endpoint->owner : 0;
	struct peer *peer;

	/* Any process can answer for an XRC QP, so we ourselves refuse an SRQ that nobody has. */
	if (transport == FAB_XRC_SEND && has_path(qp, request) &&
	    !fab_process_is_alive(lane->subnet, owner))
		owner = lane->subnet->self;
	peer = peer_of(lane, owner);
	if (!peer)
		return find_nobody(qp, request, owner);
	if (peer != qp->peer && qp->in_flight)
		return qp_wait_for_answers(qp);
	if (peer != qp->peer)
		leave_peer(qp);

	qp->peer = peer;
	qp->route = route_make(target > UINT16_MAX ? 0 : target, qp->number, transport,
			       qp->attr.path_mtu, route_psn(qp->route));
	qp->route_srqn = transport == FAB_XRC_SEND ? MIN(request->remote_number, UINT16_MAX) : 0;
	qp->route_qkey = is_connectionless(transport) ? request_qkey(qp, request) : 0;
	qp->direct.target = endpoint;
	qp->direct.grant = 0;
	/* Should the target move, its lane refuses the next packet, and we look again. */
	qp->is_routed =
		is_one_to_one(transport) && !(lane->is_impaired && faults_touch(lane, peer->port));
	return STEP_PROCEED;
}

/* ---- Sending ---- */

__attribute__((noinline)) enum copy_result request_copy_list(struct fab_qp *qp,
							     const struct fab_request *request,
							     uint32_t offset, enum memory_op op,
							     char *bytes, uint32_t size)
{
	struct sge_list list = { request->sge,
				 request->num_sge,
				 qp->init.pd,
				 qp->number,
				 .client = op == MEMORY_READ ? &qp->sent : &qp->retired,
				 .is_partly_inline = op == MEMORY_READ &&
						     request->flags & FAB_SEND_PARTLY_INLINE };

	return sge_list_copy(qp->binding.lane, &list, offset, op, bytes, size);
}

/* Whether a request must let the packets in flight be answered before it starts. */
static bool must_wait(const struct fab_qp *qp, const struct fab_request *request)
{
	/* DC has no PSN to keep out the packets that follow a refused one. */
	if (qp->init.transport == FAB_DC_INITIATOR)
		return true;
	/* max_rd_atomic needs no wait: the responder keeps nothing for a read. */
	return request->flags & IBV_SEND_FENCE && !qp->sent_offset && qp->reads_in_flight;
}

/* Devices disagree: some serve them all the same, as we do, and Soft-RoCE waits for ever. */
static cold_path void warn_of_no_reads(const struct fab_qp *qp)
{
	if (!is_connectionless(qp->init.transport))
		vb_explain(qp->endpoint, RULE_RD_ATOMIC_ZERO,
			   "QP %#x: max_rd_atomic is 0; on some devices a read or an atomic then "
			   "never completes",
			   qp->number);
}

/* Whether prepare() would find nothing to do, if the request is not too long. */
static inline bool is_prepared(const struct fab_qp *qp, const struct fab_request *request)
{
	enum operation_kind kind = operations[request->opcode].kind;

	if (unlikely(!qp->is_routed || request->refusal || request->flags & IBV_SEND_FENCE))
		return false;
	return likely(kind <= OP_WRITE) ||
	       (qp->attr.max_rd_atomic &&
		(kind == OP_READ || (kind == OP_ATOMIC && request->length == sizeof(uint64_t))));
}

static __attribute__((noinline)) enum step prepare(struct fab_qp *qp,
						   const struct fab_request *request)
{
	enum step step;

	/* Nor has SRD a PSN, so it sends one message at a time. */
	if (qp->init.transport == FAB_SRD && !qp->sent_offset) {
		if (qp->in_flight)
			return qp_wait_for_answers(qp);
		if (!requests_choose(qp))
			return STEP_STOP;
	}
	step = request_check(qp, request);
	if (step == STEP_PROCEED && !qp->is_routed)
		step = route(qp, request);
	if (step != STEP_PROCEED)
		return step;
	if (unlikely(!qp->attr.max_rd_atomic) &&
	    kind_expects_response(operations[request->opcode].kind))
		warn_of_no_reads(qp);
	if (qp->in_flight && must_wait(qp, request))
		return qp_wait_for_answers(qp);
	/* The peer has one receiver for all such messages, so they do not interleave. */
	if (qp->peer->sole_sender && qp->peer->sole_sender != qp &&
	    !is_one_to_one(qp->init.transport))
		return qp_wait_for_look(qp);
	return STEP_PROCEED;
}

/* Storage may be short for only a moment, so a QP that can retry does. */
static cold_path enum step open_link(struct fab_qp *qp)
{
	if (!peer_open_link(qp->peer, LINK_REQUESTS, link_fair_size(qp->binding.lane->subnet)))
		return STEP_NEXT;
	if (!qp->is_reliable || qp->init.transport == FAB_SRD)
		return request_fail_in_turn(qp, IBV_WC_GENERAL_ERR);
	return request_meet_silence(qp, REFUSAL_NO_LINK);
}

static inline enum note_meaning meaning_of(const struct fab_qp *qp, enum operation_kind kind,
					   bool last)
{
	if (kind_expects_response(kind))
		return NOTE_RESPONSE;
	return last && qp->is_reliable ? NOTE_COMPLETES : NOTE_NOTHING;
}

/* The part of a request that one packet carries. */
struct fragment {
	enum operation_kind kind;
	uint32_t length; /* of the request */
	uint32_t offset, size;
	bool is_last;
};

static inline enum step note_sent(struct fab_qp *qp, struct fragment fragment)
{
	qp->route += ROUTE_NEXT_PSN;
	qp->in_flight++;
	if (!fragment.is_last) {
		qp->sent_offset += fragment.size;
		return STEP_NEXT;
	}
	if (unlikely(!qp->is_reliable))
		return request_finish_here(qp);
	qp->reads_in_flight += kind_expects_response(fragment.kind);
	qp->sent_offset = 0;
	qp->sent++;
	return STEP_NEXT;
}

static cold_path void tap_packet(struct fab_qp *qp, const struct link_room *room,
				 struct packet_head head)
{
	/* So that peer_reap() passes its answer to request_take_answer(). */
	qp->peer->suspects_end = qp->peer->out[LINK_REQUESTS].next + 1;
	TAP(packet_leaving, qp, room->packet, head, room->payload);
}

static inline enum step send_packet(struct fab_qp *qp, const struct fab_request *request,
				    struct fragment fragment, bool is_tapped)
{
	struct peer *peer = qp->peer;
	struct link *link = &peer->out[LINK_REQUESTS];
	enum copy_result gathered = COPY_DONE;
	struct packet_head head;
	struct link_room room;

	if (unlikely(!link_find_room(link, fragment.offset, fragment.size, &room)))
		return qp_wait_for_answers(qp);
	if (fragment.kind <= OP_WRITE)
		gathered =
			request_gather(qp, request, fragment.offset, room.payload, fragment.size);
	if (unlikely(gathered))
		return request_await_or_fail(qp, gathered);
	room.packet->route = qp->route;
	room.packet->length = fragment.length;
	room.packet->size = fragment.size;
	room.packet->immediate = request->imm_data;
	room.packet->acknowledged = peer->in[LINK_REQUESTS].link.acknowledged =
		peer->in[LINK_REQUESTS].link.next;
	room.packet->qkey = qp->route_qkey;
	if (fragment.kind != OP_SEND) {
		room.packet->remote_addr = request->remote_addr;
		room.packet->rkey = request->rkey;
	}
	if (fragment.kind > OP_READ)
		request_describe_operands(request, room.packet);
	head = (struct packet_head){ .opcode = request->opcode, .service = qp->route_srqn };
	head.flags = request_packet_flags(request) | (fragment.offset ? 0 : PACKET_FIRST) |
		     (fragment.is_last ? PACKET_LAST : 0) |
		     (link_in_flight(link) >= STREAM_DEPTH ? PACKET_IN_STREAM : 0);
	if (is_tapped)
		tap_packet(qp, &room, head);
	link_push(link, &room, fragment.offset, head, fragment.kind <= OP_WRITE, qp,
		  meaning_of(qp, fragment.kind, fragment.is_last));
	peer_note_sent(peer);
	return note_sent(qp, fragment);
}

/* Of a write that is already in place, the one packet carries only the news. */
static inline enum step send_next_fragment(struct fab_qp *qp, const struct fab_request *request,
					   bool is_tapped)
{
	struct peer *peer = qp->peer;
	uint32_t left = request->length - qp->sent_offset - qp->direct.copied;
	uint32_t size = MIN(left, peer->out[LINK_REQUESTS].max_fragment), index = qp->sent;
	struct fragment fragment = { operations[request->opcode].kind, request->length,
				     qp->sent_offset, size, size == left };
	enum step step = likely(link_is_open(&peer->out[LINK_REQUESTS]))
				 ? send_packet(qp, request, fragment, is_tapped)
				 : open_link(qp);

	if (qp->sent != index) {
		qp->direct.copied = 0;
		qp->direct.has_started = false;
	}
	if (fragment.kind == OP_SEND && !is_one_to_one(qp->init.transport) && step == STEP_NEXT)
		peer->sole_sender = qp->sent_offset ? qp : NULL;
	return step;
}

static inline enum step take_prepared_step(struct fab_qp *qp, const struct fab_request *request,
					   long *budget, bool is_tapped)
{
	const struct operation *operation = &operations[request->opcode];
	enum step step = STEP_PROCEED;
	bool is_first_write;

	if (operation->right && !qp->sent_offset)
		step = direct_step(qp, request, budget);
	if (step != STEP_PROCEED)
		return step;
	is_first_write = operation->right == IBV_ACCESS_REMOTE_WRITE && !operation->immediate &&
			 !qp->in_flight;
	step = send_next_fragment(qp, request, is_tapped);
	/* A target that was polling may now be spinning on the memory instead. */
	if (is_first_write && qp->peer)
		process_wake(qp->peer->process);
	return step;
}

static cold_path enum step take_tapped_step(struct fab_qp *qp, const struct fab_request *request,
					    long *budget)
{
	return take_prepared_step(qp, request, budget, true);
}

static HOT_PATH __attribute__((noinline)) enum step
take_step(struct fab_qp *qp, const struct fab_request *request, long *budget)
{
	if (unlikely(!is_prepared(qp, request) || request->length > FAB_MAX_MESSAGE)) {
		enum step step = prepare(qp, request);

		if (step != STEP_PROCEED)
			return step;
		if (unlikely(qp->is_tapped))
			return take_tapped_step(qp, request, budget);
	}
	return take_prepared_step(qp, request, budget, false);
}

static inline enum step send_whole(struct fab_qp *qp, const struct fab_request *request,
				   enum operation_kind kind)
{
	return send_packet(qp, request,
			   (struct fragment){ kind, request->length, 0, request->length, true },
			   false);
}

/*
 * Most requests are one packet. With its kind and place as constants, half of the work folds away.
 * Gives STEP_PROCEED for any other. A link that is not open takes no length.
 */
static inline enum step take_usual_step(struct fab_qp *qp, const struct fab_request *request)
{
	enum operation_kind kind = operations[request->opcode].kind;

	if (unlikely(!is_prepared(qp, request) || qp->sent_offset ||
		     request->length - 1 >= qp->peer->out[LINK_REQUESTS].max_fragment))
		return STEP_PROCEED;
	if (likely(kind == OP_SEND))
		return send_whole(qp, request, OP_SEND);
	if (!qp->in_flight || !direct_leaves_to_link(qp, request)) {
		direct_prefetch(qp, request);
		return STEP_PROCEED;
	}
	if (kind == OP_WRITE)
		return send_whole(qp, request, OP_WRITE);
	return kind == OP_READ ? send_whole(qp, request, OP_READ)
			       : send_whole(qp, request, OP_ATOMIC);
}

static HOT_PATH __attribute__((noinline)) bool requests_transmit(struct fab_qp *qp, uint32_t end)
{
	long budget = TURN_BYTES;
	bool moved = false;

	while (qp->sent != end) {
		const struct fab_request *request = request_at(qp, qp->sent);
		/* The first is often here because it is unusual. */
		enum step step = moved ? take_usual_step(qp, request) : STEP_PROCEED;

		if (step == STEP_PROCEED)
			step = take_step(qp, request, &budget);
		if (step == STEP_STOP)
			break;
		moved = true;
		if (unlikely(budget <= 0) && qp->sent != end) {
			qp_wait_for_look(qp);
			lane_hurry(qp->binding.lane);
			break;
		}
	}
	return moved;
}

bool qp_transmit(struct fab_qp *qp)
{
	uint32_t end = unlikely(qp->is_draining) ? qp->drain_end : qp->sq.posted;

	if (qp->init.transport == FAB_UD)
		return datagrams_transmit(qp, end);
	return unlikely(qp->init.transport == FAB_RAW_PACKET) ? frames_transmit(qp, end)
							      : requests_transmit(qp, end);
}

static cold_path void submit_slowly(struct fab_qp *qp)
{
	if (qp->sq.gate == FAB_GATE_FLUSHING) {
		requests_flush(qp);
	} else if (qp->sq.gate == FAB_GATE_CLOSED) {
		requests_discard(qp); /* another thread has just reset the QP */
	} else if (qp->wait == QP_WAITS_FOR_A_LOOK) {
		qp_stop_waiting(qp);
		qp_transmit(qp);
	} else if (qp->wait == QP_WAITS_FOR_ANSWERS) {
		struct link *link = &qp->peer->out[LINK_REQUESTS];

		link_read_count(link, &link->header->announced);
		peer_reap(qp->peer);
	}
}

/* A lone request is spared the loop. */
static HOT_PATH __attribute__((noinline)) void submit_one(struct fab_qp *qp)
{
	if (unlikely(take_usual_step(qp, request_at(qp, qp->sent)) == STEP_PROCEED))
		requests_transmit(qp, qp->sq.posted);
}

void fab_qp_submit(struct fab_qp *qp)
{
	/* Only a QP whose gate is open is routed. */
	if (likely(qp->is_routed && !qp->wait && !qp->is_draining && qp->sent + 1 == qp->sq.posted))
		submit_one(qp);
	else if (atomic_load_explicit(&qp->sq.gate, memory_order_relaxed) == FAB_GATE_OPEN &&
		 !qp->wait)
		qp_transmit(qp);
	else
		submit_slowly(qp);
}
