// SPDX-License-Identifier: BSD-2-Clause
/* Executes the packets of a peer's link of requests. */
#include "softdev/transport/responder.h"

#include "softdev/transport/proxy.h"
#include "softdev/transport/requester.h"
#include "softdev/transport/tap.h"

static const struct answer accepted = { VERDICT_ACCEPTED }, pending = { .is_pending = true };

/* What the steps need of a packet. Where some of it is constant, half of the work folds away. */
struct arrival {
	struct packet *packet;
	char *payload;
	uint8_t opcode;
	bool is_first, is_last;
	uint32_t length, offset, size;
};

static inline struct arrival arrival_of(const struct link *link, struct packet *packet)
{
	return (struct arrival){
		.packet = packet,
		.payload = link_payload(link, packet),
		.opcode = packet->head.opcode,
		.is_first = packet->head.flags & PACKET_FIRST,
		.is_last = packet->head.flags & PACKET_LAST,
		.length = packet->length,
		.offset = packet_offset(packet),
		.size = packet->size,
	};
}

/* For a packet that is a whole send, write or read. */
static inline struct arrival whole_arrival(const struct link *link, struct packet *packet,
					   uint8_t opcode)
{
	return (struct arrival){
		.packet = packet,
		.payload = link_payload(link, packet),
		.opcode = opcode,
		.is_first = true,
		.is_last = true,
		.length = packet->length,
		.size = packet->length,
	};
}

static inline struct answer fail_receive(struct receiver *receiver, enum ibv_wc_status status,
					 enum verdict verdict, uint8_t detail)
{
	receiver_fail(receiver, status);
	return (struct answer){ verdict, detail, .is_reported = true };
}

static inline struct answer refuse_for_receive(const struct receiver *receiver)
{
	return refuse(VERDICT_NO_RECEIVE, receiver->endpoint->min_rnr_timer);
}

static inline void complete_receive(const struct peer *peer, struct receiver *receiver,
				    struct arrival in, enum ibv_wc_opcode opcode)
{
	const struct packet *packet = in.packet;
	struct ibv_wc *wc = receiver_start_completion(receiver);

	wc->opcode = opcode;
	wc->byte_len = in.length;
	wc->src_qp = route_source(packet->route);
	wc->slid = peer->lid;
	if (in.opcode != IBV_WR_SEND) {
		wc->imm_data = packet->immediate;
		wc->wc_flags = operations[in.opcode].immediate ? IBV_WC_WITH_IMM : IBV_WC_WITH_INV;
	}
	receiver_complete(receiver, wc, packet->head.flags & PACKET_SOLICITED);
}

static inline struct answer execute_send(struct peer *peer, struct receiver *receiver,
					 struct arrival in)
{
	bool is_scattered = unlikely(in.length - 1 < receiver->scatter_limit);
	enum copy_result filled = COPY_DONE;
	struct lane *lane = peer->lane;

	if (unlikely(!in.is_first && !receiver->receive))
		return refuse(VERDICT_NO_ANSWER, REFUSAL_PSN);
	if (unlikely(!receiver_take(receiver)))
		return refuse_for_receive(receiver);
	if (unlikely(!receiver_has_room(receiver, in.length)))
		return fail_receive(receiver, IBV_WC_LOC_LEN_ERR, VERDICT_INVALID_REQUEST,
				    REFUSAL_TOO_LONG);
	if (!is_scattered)
		filled = receiver_fill(lane, receiver, &peer->in[LINK_REQUESTS], in.offset,
				       in.payload, in.size);
	if (unlikely(filled == COPY_FAILED))
		return fail_receive(receiver, IBV_WC_LOC_PROT_ERR, VERDICT_OPERATION_ERROR, 0);
	if (unlikely(filled == COPY_PENDING || !in.is_last)) {
		receiver_keep(receiver);
		return filled ? pending : accepted;
	}
	if (unlikely(in.opcode == IBV_WR_SEND_WITH_INV) &&
	    window_invalidate(lane->lanes->memory, in.packet->immediate, receiver->pd,
			      receiver->qpn))
		return fail_receive(receiver, IBV_WC_REM_INV_REQ_ERR, VERDICT_INVALID_REQUEST,
				    REFUSAL_INVALIDATE);
	if (is_scattered)
		receiver->cq->scattered = in.payload;
	complete_receive(peer, receiver, in, IBV_WC_RECV);
	return accepted;
}

/* ---- Reads, writes, atomics and flushes ---- */

/* Only a message's last packet has its immediate data, so a longer one fails before that comes. */
static bool consumes_receive_in_error(const struct receiver *receiver, const struct packet *packet)
{
	const struct endpoint *endpoint = receiver->endpoint;

	return operations[packet->head.opcode].immediate &&
	       (endpoint->kind == FAB_RC || endpoint->kind == FAB_XRC_RECV) &&
	       packet->length <= 128U << endpoint->path_mtu;
}

static cold_path struct answer refuse_access(struct lane *lane, struct receiver *receiver,
					     const struct packet *packet, enum access_error error,
					     bool has_receive)
{
	struct access access = packet_access(packet, packet->head.opcode, receiver->pd);
	struct access_error_text why = access_describe(lane->subnet, error, &access, true);

	vb_explain(receiver->endpoint, why.rule, "QP %#x: refused the %s of QP %#x: %s",
		   receiver->qpn, operations[packet->head.opcode].name, route_source(packet->route),
		   why.text);
	if (has_receive || (consumes_receive_in_error(receiver, packet) && receiver_take(receiver)))
		return fail_receive(receiver, IBV_WC_LOC_ACCESS_ERR, VERDICT_ACCESS_ERROR, error);
	return refuse(VERDICT_ACCESS_ERROR, error);
}

/* Does the packet's part of an access that has been allowed as a whole. */
static inline enum access_error touch_memory(struct peer *peer, struct arrival in,
					     struct access access, char *plain)
{
	enum operation_kind kind = operations[in.opcode].kind;
	enum memory_op op = kind == OP_READ ? MEMORY_READ : MEMORY_WRITE;
	const struct inbound *client = &peer->in[LINK_REQUESTS];
	char *payload = in.payload;
	enum access_error error;

	/* A flush finds earlier writes already in memory, and so may a write's immediate data. */
	if (unlikely(kind == OP_FLUSH || !in.size))
		return ACCESS_OK;
	if (kind == OP_ATOMIC)
		op = in.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? MEMORY_SWAP : MEMORY_ADD;
	if (unlikely(kind == OP_ATOMIC_WRITE))
		payload = (char *)&in.packet->operands[1];
	if (likely(plain && memory_op_run(op, plain + in.offset, payload, in.size)))
		return ACCESS_OK;
	error = lane_access(peer->lane, client,
			    &(struct access){ access.address + in.offset, in.size, access.key,
					      access.pd, access.rights },
			    op, payload);
	if (error != ACCESS_NEEDS_OWNER)
		proxy_end(peer->lane, client);
	return error;
}

static cold_path void complete_unsolicited(const struct peer *peer, const struct receiver *receiver,
					   struct packet *packet)
{
	static const struct fab_receive none;
	struct receiver bare = {
		.rq = receiver->rq, .cq = receiver->cq, .qpn = receiver->qpn, .receive = &none
	};

	complete_receive(peer, &bare, arrival_of(&peer->in[LINK_REQUESTS].link, packet),
			 IBV_WC_RECV_RDMA_WITH_IMM);
}

/* `access` is of a region. `plain` is where it starts, or NULL if it has yet to be checked. */
static inline struct answer execute_on_region(struct peer *peer, struct receiver *receiver,
					      struct arrival in, struct access access, char *plain)
{
	const struct operation *operation = &operations[in.opcode];
	bool notifies = operation->immediate && in.is_last;
	bool needs_receive = notifies && !(receiver->qp && receiver->qp->init.unsolicited_writes);
	enum access_error error = ACCESS_OK;
	uint64_t start = (uintptr_t)plain;
	struct lane *lane = peer->lane;

	/* A request for no bytes needs no key. */
	if (unlikely(!plain) && access.length) {
		const struct key_entry *region;

		error = region_find(lane->subnet, &access, &region);
		if (error)
			return refuse_access(lane, receiver, in.packet, error, false);
		start = region->memory + (access.address - region->iova);
	}
	if (unlikely(kind_is_word_sized(operation->kind) && start % sizeof(uint64_t)))
		return refuse(VERDICT_INVALID_REQUEST, REFUSAL_MISALIGNED);
	if (needs_receive && !receiver_take(receiver))
		return refuse_for_receive(receiver);
	error = touch_memory(peer, in, access, plain);
	if (unlikely(error == ACCESS_NEEDS_OWNER)) {
		receiver_keep(receiver);
		return pending;
	}
	if (unlikely(error))
		return refuse_access(lane, receiver, in.packet, error, needs_receive);

	if (receiver->qp && in.is_last)
		counter_count(receiver->qp->counters[operation->counted_remotely], true, in.length);
	if (needs_receive)
		complete_receive(peer, receiver, in, IBV_WC_RECV_RDMA_WITH_IMM);
	else if (unlikely(notifies))
		complete_unsolicited(peer, receiver, in.packet);
	return accepted;
}

/* A window, memory that is not plain, or a bad key. */
static __attribute__((noinline)) struct answer
execute_on_any_key(struct peer *peer, struct receiver *receiver, struct packet *packet)
{
	struct arrival in = arrival_of(&peer->in[LINK_REQUESTS].link, packet);
	struct access access = packet_access(in.packet, in.opcode, receiver->pd);
	struct fab_memory *memory = peer->lane->lanes->memory;
	const struct key_entry *entry = key_find(memory->subnet, access.key);
	enum access_error error;
	struct answer answer;

	/* A flush of a whole MR names no range, so it is checked as the MR's own. */
	if (in.opcode == IBV_WR_FLUSH && in.packet->operands[1] == IBV_FLUSH_MR) {
		access.address = entry ? entry->iova : 0;
		access.length = entry ? entry->length : 1;
	}
	if (!entry || entry->kind < KEY_WINDOW_1 || !access.length)
		return execute_on_region(peer, receiver, in, access, NULL);
	fab_lock_acquire(&memory->windows_lock);
	error = window_translate(memory, &access, receiver->qpn);
	if (error)
		answer = refuse_access(peer->lane, receiver, in.packet, error, false);
	else
		answer = execute_on_region(peer, receiver, in, access, NULL);
	fab_lock_release(&memory->windows_lock);
	return answer;
}

static inline struct answer execute_one_sided(struct peer *peer, struct receiver *receiver,
					      struct arrival in)
{
	struct access access = packet_access(in.packet, in.opcode, receiver->pd);
	struct answer answer = endpoint_check_access(receiver->endpoint, in.opcode, &access);
	char *plain;

	if (unlikely(answer.verdict))
		return answer;
	/* Nothing will poll for these, so the progress thread had better stay for the rest. */
	peer->lane->attention.expects_more |= in.packet->head.flags & PACKET_IN_STREAM;
	plain = access_plain(peer->lane->subnet, access);
	if (unlikely(!plain || in.opcode == IBV_WR_FLUSH))
		return execute_on_any_key(peer, receiver, in.packet);
	return execute_on_region(peer, receiver, in, access, plain);
}

/* ---- Any packet ---- */

/* Returns false if it must be served again. */
static inline bool conclude(struct peer *peer, struct receiver *receiver, struct arrival in,
			    struct answer answer)
{
	struct lane *lane = peer->lane;

	if (unlikely(answer.is_pending))
		return false;
	if (unlikely(answer.verdict)) {
		link_refuse(&peer->in[LINK_REQUESTS].link, in.packet, answer.verdict,
			    answer.detail);
		packet_refused(peer, in.packet, receiver, answer);
		return true;
	}
	receiver->endpoint->expected += ROUTE_NEXT_PSN;
	if (in.is_last && in.opcode == IBV_WR_RDMA_READ)
		lane_count_read(lane, &lane->record->received, &lane->record->sent, in.length);
	else if (in.is_last)
		lane_count(lane, &lane->record->received, in.length);
	if (operations[in.opcode].kind <= OP_WRITE)
		link_dirty(in.packet, in.payload, in.size);
	return true;
}

static inline bool execute(struct peer *peer, struct receiver *receiver, struct arrival in)
{
	if (operations[in.opcode].kind == OP_SEND)
		return conclude(peer, receiver, in, execute_send(peer, receiver, in));
	return conclude(peer, receiver, in, execute_one_sided(peer, receiver, in));
}

static inline bool is_whole(const struct packet *packet, uint8_t opcode)
{
	return packet->head.opcode == opcode && packet->size == packet->length;
}

static cold_path bool respond_tapped(struct peer *peer, struct receiver *receiver,
				     struct packet *packet, struct answer answer)
{
	struct arrival in = arrival_of(&peer->in[LINK_REQUESTS].link, packet);

	TAP(packet_arrived, peer, receiver, packet, in.payload);
	if (!(answer.verdict ? conclude(peer, receiver, in, answer) : execute(peer, receiver, in)))
		return false;
	TAP(packet_served, peer, packet, in.payload);
	return true;
}

/* `receiver` is NULL unless the packet has the route that its target expects. */
static HOT_PATH __attribute__((noinline)) bool
respond_to_any(struct peer *peer, struct receiver *receiver, struct packet *packet)
{
	struct arrival in = arrival_of(&peer->in[LINK_REQUESTS].link, packet);
	struct answer answer = receiver ? accepted : packet_admit(peer, packet, &receiver);

	if (unlikely(taps))
		return respond_tapped(peer, receiver, packet, answer);
	return answer.verdict ? conclude(peer, receiver, in, answer) : execute(peer, receiver, in);
}

static HOT_PATH __attribute__((noinline)) bool
respond_to_access(struct peer *peer, struct receiver *receiver, struct packet *packet)
{
	const struct link *link = &peer->in[LINK_REQUESTS].link;

	if (is_whole(packet, IBV_WR_RDMA_WRITE))
		return execute(peer, receiver, whole_arrival(link, packet, IBV_WR_RDMA_WRITE));
	if (is_whole(packet, IBV_WR_RDMA_READ))
		return execute(peer, receiver, whole_arrival(link, packet, IBV_WR_RDMA_READ));
	return respond_to_any(peer, receiver, packet);
}

static inline bool respond(struct peer *peer, struct packet *packet)
{
	const struct link *link = &peer->in[LINK_REQUESTS].link;
	struct lane *lane = peer->lane;
	uint32_t qpn = route_target(packet->route);
	const struct endpoint *endpoints = (void *)lane->subnet->tables[TABLE_ENDPOINTS].entries;
	struct receiver *receiver;

	if (unlikely(!table_has_reached(lane->subnet, TABLE_ENDPOINTS, qpn) ||
		     endpoints[qpn].owner != lane->id || endpoints[qpn].expected != packet->route))
		return respond_to_any(peer, NULL, packet);
	receiver = &((struct fab_qp *)endpoints[qpn].local)->receiver;
	if (unlikely(!is_whole(packet, IBV_WR_SEND)))
		return respond_to_access(peer, receiver, packet);
	return execute(peer, receiver, whole_arrival(link, packet, IBV_WR_SEND));
}

/* False if the packet must be served again. */
static inline bool serve_packet(struct peer *peer, struct packet *packet)
{
	struct inbound *inbound = &peer->in[LINK_REQUESTS];

	/* A send completes before the reply that brought the news. */
	link_learn(&peer->out[LINK_REQUESTS], packet->acknowledged);
	peer_reap(peer);
	if (!inbound_note_result(inbound, respond(peer, packet)))
		return false;
	link_consume(&inbound->link);
	return true;
}

static inline bool end_batch(struct peer *peer)
{
	struct inbound *inbound = &peer->in[LINK_REQUESTS];
	struct link *link = &inbound->link;

	inbound_end_batch(inbound);
	/* A lone message often gets a reply, which carries the news at no cost. */
	if (link->next - link->acknowledged != 1 || !peer_is_polled(peer)) {
		link_announce(link);
		peer_notify(peer);
	}
	return !inbound->is_blocked;
}

static HOT_PATH __attribute__((noinline)) bool serve_batch(struct peer *peer, struct packet *packet,
							   int batch)
{
	struct link *link = &peer->in[LINK_REQUESTS].link;

	do {
		uint32_t size = packet->size;

		if (!serve_packet(peer, packet))
			break;
		/* Lets the producer refill the data area while we empty the rest. */
		if (unlikely(size > FAB_MTU)) {
			link_announce(link);
			batch -= (int)(size / BYTES_PER_BATCH_UNIT);
		}
	} while (--batch > 0 && (packet = link_peek(link)));
	return end_batch(peer);
}

HOT_PATH bool requests_serve(struct peer *peer, struct packet *packet, int batch)
{
	batch = inbound_start_batch(&peer->in[LINK_REQUESTS], packet, &peer->out[LINK_REQUESTS],
				    batch);
	if (unlikely(batch != 1 || packet->size > FAB_MTU))
		return !batch || serve_batch(peer, packet, batch);
	serve_packet(peer, packet);
	return end_batch(peer);
}
