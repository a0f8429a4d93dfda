// SPDX-License-Identifier: BSD-2-Clause
/* How a connection answers its peer's messages, the peer's death and the end of timewait. */
#include "softdev/kernel/ucma/cm.h"

static uint64_t key_of(const struct ucma_peer *peer, uint32_t number)
{
	return peer->entry.key << 32 | number;
}

void ucma_connection_open(struct ucma_id *id, struct ucma_peer *peer, uint32_t number)
{
	id->connection.peer = peer;
	list_append(&peer->connections, &id->connection.in_peer);
	ucma_index_add(&id->service->connections, &id->connection.entry, key_of(peer, number));
}

static void leave_peer(struct ucma_connection *connection)
{
	if (!connection->peer)
		return;
	ucma_index_remove(&connection->peer->service->connections, &connection->entry);
	list_remove(&connection->in_peer);
	connection->peer = NULL;
}

void ucma_connection_send(struct ucma_id *id, struct ucma_message *message)
{
	message->connection = (uint32_t)id->connection.entry.key;
	message->from = id->port->id;
	message->to = id->remote_port;
	if (message->type == UCMA_DREQ)
		message->qp_number = id->connection.remote_qp;
	id->connection.at_risk |= ucma_id_is_cut_off(id);
	ucma_capture(id, message, true);
	if (id->connection.peer)
		ucma_peer_send(id->connection.peer, message);
}

void ucma_connection_report_end(struct ucma_id *id, int status, enum ucma_cause cause)
{
	if (id->state != UCMA_CONNECTING)
		return;
	id->state = UCMA_DISCONNECTED;
	ucma_raise(id, UCMA_EVENT_DISCONNECTED, status, cause);
}

static void end_timewait(struct fab_timer *timer)
{
	struct ucma_id *id = container_of(timer, struct ucma_id, connection.timer);

	ucma_connection_enter(id, UCMA_CLOSED);
	if (id->state == UCMA_DISCONNECTED)
		ucma_raise(id, UCMA_EVENT_TIMEWAIT_EXIT, 0, UCMA_NO_ERROR);
}

void ucma_connection_enter(struct ucma_id *id, enum ucma_phase phase)
{
	struct fab_timer *timer = &id->connection.timer;

	id->connection.phase = phase;
	id->connection.deadline = 0;
	fab_timers_cancel(&id->service->timers, timer);
	if (phase == UCMA_ESTABLISHED)
		fab_count_connection(id->service->adapter->subnet);
	else if (phase == UCMA_TIMEWAIT)
		ucma_timer_start(id->service, timer, end_timewait,
				 ucma_round_trip_ms(&id->path) * NS_PER_MS);
	else if (phase == UCMA_CLOSED)
		leave_peer(&id->connection);
}

static bool is_beyond_backlog(const struct ucma_id *id)
{
	return id->request && !id->request->posted;
}

/* What the kernel sends for an id that is destroyed. False if it sends nothing. */
static bool last_word(const struct ucma_id *id, struct ucma_message *message)
{
	*message = ucma_refusal(ucma_id_is_datagram(id), UCMA_PEER_GAVE_UP);
	switch (id->connection.phase) {
	case UCMA_REQ_SENT:
		message->status = UCMA_REJ_TIMEOUT;
		return !ucma_id_is_datagram(id);
	case UCMA_REQ_RECEIVED:
		if (is_beyond_backlog(id)) /* its next retry would find the listener gone */
			*message = ucma_refusal(false, UCMA_NO_LISTENER);
		return true;
	case UCMA_REP_SENT:
	case UCMA_REP_RECEIVED:
		return true;
	case UCMA_ESTABLISHED:
		message->type = UCMA_DREQ;
		return id->qp_type != IBV_QPT_XRC_RECV; /* its QP may outlive the id */
	case UCMA_DREQ_RECEIVED:
		message->type = UCMA_DREP;
		return true;
	default:
		return false;
	}
}

void ucma_connection_close(struct ucma_id *id)
{
	struct ucma_message message;

	if (last_word(id, &message))
		ucma_connection_send(id, &message);
	ucma_connection_enter(id, UCMA_CLOSED);
}

void ucma_event_set_data(struct ucma_event *event, const uint8_t *data, size_t size)
{
	struct rdma_ucm_event_resp *response = &event->response;

	if (ucma_id_is_datagram(event->newcomer ?: event->id)) {
		memcpy(response->param.ud.private_data, data, size);
		response->param.ud.private_data_len = size;
	} else {
		memcpy(response->param.conn.private_data, data, size);
		response->param.conn.private_data_len = size;
	}
}

void ucma_connection_learn(struct ucma_id *id, const struct ucma_message *message,
			   struct ucma_event *event)
{
	struct rdma_ucm_conn_param *terms = &event->response.param.conn;
	struct ucma_connection *connection = &id->connection;

	connection->remote_psn = message->psn;
	connection->remote_qp = terms->qp_num = message->qp_number;
	/* As many reads as the peer may start, we must serve, and the other way round. */
	connection->responder_resources = terms->responder_resources = message->initiator_depth;
	connection->initiator_depth = terms->initiator_depth = message->responder_resources;
	connection->rnr_retry_count = terms->rnr_retry_count = message->rnr_retry_count;
	terms->retry_count = message->retry_count;
	terms->flow_control = message->flow_control;
	terms->srq = message->srq;
	event->response.ece = (struct rdma_ucm_ece){ message->ece_vendor, message->ece_options };
}

/* Several of a host's adapters may have an address, and the listener chooses among them. */
static void follow_reply(struct ucma_id *id, const struct ucma_message *reply)
{
	if (reply->from == id->remote_port)
		return;
	id->remote_port = reply->from;
	ucma_path_note(id);
	id->path.dlid = reply->path.slid;
	id->path.dgid = id->dgid = reply->path.sgid;
}

static void receive_reply(struct ucma_id *id, const struct ucma_message *reply)
{
	struct ucma_event *event;

	if (id->connection.phase == UCMA_ESTABLISHED) { /* the peer has missed our RTU */
		ucma_connection_send(id, &(struct ucma_message){ .type = UCMA_RTU });
		return;
	}
	follow_reply(id, reply);
	event = ucma_event_create(id, UCMA_EVENT_CONNECT_RESPONSE, 0, UCMA_NO_ERROR);
	ucma_connection_enter(id, UCMA_REP_RECEIVED);
	if (!event)
		return;
	ucma_connection_learn(id, reply, event);
	ucma_event_set_data(event, reply->data, UCMA_REP_DATA);
	ucma_event_post(event);
}

static void receive_service_reply(struct ucma_id *id, const struct ucma_message *reply)
{
	struct ucma_event *event;

	ucma_connection_enter(id, UCMA_CLOSED);
	if (reply->status != UCMA_SIDR_SUCCESS)
		event = ucma_event_create(id, UCMA_EVENT_UNREACHABLE, reply->status, reply->cause);
	else if (id->qkey && id->qkey != reply->qkey)
		event = ucma_event_create(id, UCMA_EVENT_ADDR_ERROR, -EINVAL, UCMA_QKEY_MISMATCH);
	else
		event = ucma_event_create(id, UCMA_EVENT_ESTABLISHED, 0, UCMA_NO_ERROR);
	if (!event)
		return;
	if (event->response.event == UCMA_EVENT_ESTABLISHED) {
		follow_reply(id, reply);
		event->response.param.ud.ah_attr = ucma_path_to_ah(id->port, &id->path);
		event->response.param.ud.qp_num = reply->qp_number;
		event->response.param.ud.qkey = id->qkey = reply->qkey;
	}
	ucma_event_set_data(event, reply->data, UCMA_SIDR_REP_DATA);
	ucma_event_post(event);
}

static void receive_rejection(struct ucma_id *id, const struct ucma_message *rejection)
{
	struct ucma_event *event;

	/* A request that is withdrawn while beyond the backlog was never heard. */
	if (is_beyond_backlog(id)) {
		ucma_connection_enter(id, UCMA_CLOSED);
		ucma_id_destroy(id);
		return;
	}
	ucma_connection_enter(id, UCMA_CLOSED);
	event = ucma_event_create(id, UCMA_EVENT_REJECTED, rejection->status, rejection->cause);
	if (!event)
		return;
	ucma_event_set_data(event, rejection->data, UCMA_REJ_DATA);
	ucma_event_post(event);
}

static void receive_ready(struct ucma_id *id, const struct ucma_message *message)
{
	ucma_connection_enter(id, UCMA_ESTABLISHED);
	ucma_raise(id, UCMA_EVENT_ESTABLISHED, 0, UCMA_NO_ERROR);
}

/* The answer waits for the program's own rdma_disconnect(), or for the end of its id. */
static void receive_disconnect_request(struct ucma_id *id, const struct ucma_message *message)
{
	if (id->connection.phase == UCMA_TIMEWAIT) {
		ucma_connection_send(id, &(struct ucma_message){ .type = UCMA_DREP });
		return;
	}
	ucma_connection_enter(id, UCMA_DREQ_RECEIVED);
	ucma_connection_report_end(id, 0, UCMA_NO_ERROR);
}

static void receive_disconnect_reply(struct ucma_id *id, const struct ucma_message *message)
{
	ucma_connection_enter(id, UCMA_TIMEWAIT);
	ucma_connection_report_end(id, 0, UCMA_NO_ERROR);
}

#define IN(phase) (1U << UCMA_##phase)

/* In any other phase, a message is a repeat or has crossed one of ours, and is dropped. */
static const struct reaction {
	void (*receive)(struct ucma_id *id, const struct ucma_message *message);
	unsigned int phases;
} reactions[] = {
	[UCMA_REP] = { receive_reply, IN(REQ_SENT) | IN(ESTABLISHED) },
	[UCMA_SIDR_REP] = { receive_service_reply, IN(REQ_SENT) },
	[UCMA_RTU] = { receive_ready, IN(REP_SENT) },
	[UCMA_REJ] = { receive_rejection, IN(REQ_SENT) | IN(REQ_RECEIVED) | IN(REP_SENT) |
						  IN(REP_RECEIVED) | IN(ESTABLISHED) |
						  IN(DREQ_SENT) },
	[UCMA_DREQ] = { receive_disconnect_request, IN(REP_SENT) | IN(REP_RECEIVED) |
							    IN(ESTABLISHED) | IN(DREQ_SENT) |
							    IN(TIMEWAIT) },
	[UCMA_DREP] = { receive_disconnect_reply, IN(DREQ_SENT) | IN(DREQ_RECEIVED) },
};

static bool reacts_to(const struct ucma_id *id, const struct ucma_message *message)
{
	return message->type < ARRAY_SIZE(reactions) &&
	       reactions[message->type].phases & 1U << id->connection.phase;
}

void ucma_connection_receive(struct ucma_id *id, const struct ucma_message *message)
{
	if (reacts_to(id, message))
		reactions[message->type].receive(id, message);
}

void ucma_connection_assume(struct ucma_id *id, const struct ucma_message *message)
{
	if (reacts_to(id, message))
		ucma_capture(id, message, false);
	ucma_connection_receive(id, message);
}

void ucma_peer_received(struct ucma_peer *peer, const struct ucma_message *message)
{
	struct ucma_entry *entry =
		ucma_index_find(&peer->service->connections, key_of(peer, message->connection));
	struct ucma_id *id = entry ? container_of(entry, struct ucma_id, connection.entry) : NULL;

	ucma_capture_arrival(peer, id, message);
	if (id)
		ucma_connection_receive(id, message);
	else if (message->type == UCMA_REQ || message->type == UCMA_SIDR_REQ)
		ucma_request_receive(peer, message);
	else if (message->type == UCMA_DREQ)
		ucma_peer_answer(peer, message, (struct ucma_message){ .type = UCMA_DREP });
}

/* A kernel destroys a dead process's ids. Each connection here hears what that would have sent. */
void ucma_peer_lost(struct ucma_peer *peer)
{
	list_for_each(struct ucma_id, id, &peer->connections, connection.in_peer) {
		struct ucma_message message = ucma_refusal(ucma_id_is_datagram(id), UCMA_PEER_GONE);
		enum ucma_phase phase = id->connection.phase;

		leave_peer(&id->connection);
		if (ucma_path_may_have_lost(id))
			continue;
		if (phase == UCMA_ESTABLISHED)
			message.type = UCMA_DREQ;
		else if (phase == UCMA_DREQ_SENT)
			message.type = UCMA_DREP;
		if (message.type == UCMA_DREQ)
			message.qp_number = id->connection.question.qp_number;
		ucma_connection_assume(id, &message);
	}
}
