// SPDX-License-Identifier: BSD-2-Clause
/* The commands that move a connection on: connect, accept, reject, disconnect and notify. */
#include "softdev/kernel/ucma/commands.h"
#include "softdev/subnet/cm.h"

enum {
	MAX_RETRIES = 7,
	/*
	 * What a real subnet may take between rdma_resolve_addr() and a request's arrival: a
	 * neighbour lookup, a path query and the request's own trip. Here these take no time, so a
	 * server that calls rdma_listen() just after telling its client would lose a race that it
	 * wins there. A request pays this latency only where it can change the outcome: when nobody
	 * listens yet.
	 */
	SETUP_LATENCY_MS = 50,
};

static int put_data(const struct ucma_call *call, uint8_t *to, size_t room, const uint8_t *data,
		    size_t size)
{
	if (size > room)
		return vb_reject(NULL, EINVAL, RULE_CM_PRIVATE_DATA_SIZE,
				 "%s: private_data_len is %zu; this message has room for %zu",
				 call->name, size, room);
	memcpy(to, data, size);
	return 0;
}

/* Cuts the terms to the widths that they have in a REQ or a REP. */
static struct ucma_message offer(const struct ucma_id *id, enum ucma_message_type type,
				 const struct rdma_ucm_conn_param *terms,
				 const struct rdma_ucm_ece *ece)
{
	return (struct ucma_message){
		.type = type,
		.qp_type = id->qp_type,
		.qp_number = terms->qp_num & UCMA_24_BITS,
		.psn = id->psn,
		.srq = !!terms->srq,
		.flow_control = terms->flow_control & 1,
		.responder_resources = terms->responder_resources,
		.initiator_depth = terms->initiator_depth,
		.retry_count = type == UCMA_REQ ? MIN(terms->retry_count, MAX_RETRIES) : 0,
		.rnr_retry_count = MIN(terms->rnr_retry_count, MAX_RETRIES),
		.ece_vendor = ece->vendor_id & UCMA_24_BITS,
		.ece_options = ece->attr_mod,
		.path = id->path,
	};
}

static int write_request(const struct ucma_call *call, struct ucma_message *request)
{
	const struct rdma_ucm_conn_param *terms = &call->connect.conn_param;
	const struct ucma_id *id = call->id;
	size_t header = id->source.family == AF_IB ? 0 : sizeof(struct ucma_ip_header);
	size_t room = ucma_id_is_datagram(id) ? UCMA_SIDR_REQ_DATA : UCMA_REQ_DATA;
	int err;

	*request = offer(id, ucma_id_is_datagram(id) ? UCMA_SIDR_REQ : UCMA_REQ, terms,
			 &call->connect.ece);
	if (id->qp_type == IBV_QPT_XRC_SEND) /* it receives nothing */
		request->responder_resources = request->retry_count = request->rnr_retry_count =
			request->srq = 0;
	request->path.service_id = htobe64(ucma_id_service(id, &id->destination));
	if (header)
		ucma_request_write_header(id, request);
	err = put_data(call, request->data + header, room - header, terms->private_data,
		       terms->private_data_len);
	request->data[0] = 0; /* Linux writes the header's version even where there is no header */
	return err;
}

/* Gives the listener's process, or else why there is none. Fails only for lack of memory. */
static int find_listener(const struct ucma_id *id, struct ucma_message *request,
			 struct ucma_peer **peer, enum ucma_cause *cause)
{
	struct ucma_service *service = id->service;
	fab_process_id process;

	if (!id->remote_port || ucma_id_is_cut_off(id)) {
		*cause = id->remote_port ? UCMA_PORT_DOWN : UCMA_PATH_TO_NOBODY;
		return 0;
	}
	/* A guest's listeners are known only to its own kernel. */
	process = fab_cm_port_agent(service->adapter->subnet, id->remote_port);
	if (!process)
		*cause = ucma_port_find_listener(&service->ports, fab_port_host(id->remote_port),
						 request, &process);
	if (*cause)
		return 0;
	*peer = ucma_peer_reach(service, process);
	return *peer ? 0 : ENOMEM;
}

static int check_connect(const struct ucma_call *call)
{
	const struct ucma_id *id = call->id;

	if (!call->connect.conn_param.valid)
		return vb_reject(NULL, EINVAL, RULE_CM_PARAMETERS_MISSING,
				 "%s: conn_param.valid is 0; it must be set", call->name);
	if (id->state != UCMA_ROUTE_RESOLVED)
		return ucma_wrong_state(call, "have resolved its route, and can connect once");
	if (id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_UC && id->qp_type != IBV_QPT_UD &&
	    id->qp_type != IBV_QPT_XRC_SEND)
		return vb_reject(NULL, EINVAL, RULE_CM_CONNECT_QP_TYPE,
				 "%s: qp_type is %u; RC, UC, UD and XRC senders can connect",
				 call->name, id->qp_type);
	if (fab_port_find_gid(id->port, &id->path.sgid) < 0)
		return vb_reject(NULL, EINVAL, RULE_CM_PATH_SOURCE,
				 "%s: the path's sgid is not a GID of %s", call->name,
				 id->port->device_name);
	return 0;
}

/* Sends the request, or without a peer gives the answer that it would have had. */
static void dispatch(struct ucma_id *id, struct ucma_peer *peer, enum ucma_cause cause)
{
	if (peer)
		ucma_connection_open(id, peer, ++id->service->last_connection);
	if (peer || cause == UCMA_PORT_DOWN) {
		ucma_connection_send(id, &id->connection.question);
		ucma_await_answer(id);
	} else if (cause == UCMA_PATH_TO_NOBODY) {
		/* How its retries would end, without the wait. */
		ucma_capture(id, &id->connection.question, true);
		ucma_connection_enter(id, UCMA_CLOSED);
		ucma_raise(id, UCMA_EVENT_UNREACHABLE, -ETIMEDOUT, cause);
	} else {
		struct ucma_message refusal = ucma_refusal(ucma_id_is_datagram(id), cause);

		ucma_capture(id, &id->connection.question, true);
		ucma_connection_assume(id, &refusal);
	}
}

void ucma_request_repeat(struct ucma_id *id)
{
	struct ucma_connection *connection = &id->connection;
	enum ucma_cause cause = UCMA_NO_ERROR;
	struct ucma_peer *peer = NULL;
	int err = find_listener(id, &connection->question, &peer, &cause);

	if (connection->peer) {
		/* That process may still hold the request, even if it no longer listens. */
		ucma_connection_send(id, &connection->question);
		ucma_await_answer(id);
	} else if (err) {
		ucma_connection_enter(id, UCMA_CLOSED);
		ucma_raise(id, UCMA_EVENT_UNREACHABLE, -err, UCMA_NO_ERROR);
	} else {
		dispatch(id, peer, cause);
	}
}

static void look_again(struct fab_timer *timer)
{
	ucma_request_repeat(container_of(timer, struct ucma_id, connection.timer));
}

int ucma_connect(struct ucma_call *call)
{
	enum ucma_cause cause = UCMA_NO_ERROR;
	struct ucma_id *id = call->id;
	struct ucma_peer *peer = NULL;
	struct ucma_message request;
	int err = check_connect(call) ?: write_request(call, &request);

	if (err)
		return err;
	ucma_path_note(id);
	err = find_listener(id, &request, &peer, &cause);
	if (err)
		return err;
	id->state = UCMA_CONNECTING;
	id->connection.responder_resources = call->connect.conn_param.responder_resources;
	id->connection.retry_count = MIN(call->connect.conn_param.retry_count, MAX_RETRIES);
	id->connection.requester = true;
	id->connection.question = request;
	ucma_connection_enter(id, UCMA_REQ_SENT);
	if (cause == UCMA_NO_LISTENER)
		ucma_timer_start(id->service, &id->connection.timer, look_again,
				 SETUP_LATENCY_MS * NS_PER_MS);
	else
		dispatch(id, peer, cause);
	return 0;
}

static bool can_reject(const struct ucma_id *id)
{
	enum ucma_phase phase = id->connection.phase;

	if (ucma_id_is_datagram(id))
		return phase == UCMA_REQ_RECEIVED;
	return phase >= UCMA_REQ_SENT && phase < UCMA_ESTABLISHED;
}

static void send_and_enter(struct ucma_id *id, struct ucma_message *message, enum ucma_phase phase)
{
	ucma_connection_send(id, message);
	ucma_connection_enter(id, phase);
}

static void ask(struct ucma_id *id, struct ucma_message *question, enum ucma_phase phase)
{
	id->connection.question = *question;
	send_and_enter(id, question, phase);
	ucma_await_answer(id);
}

static int accept_datagram(const struct ucma_call *call)
{
	const struct rdma_ucm_conn_param *terms = &call->accept.conn_param;
	struct ucma_id *id = call->id;
	struct ucma_message reply = offer(id, UCMA_SIDR_REP, terms, &call->accept.ece);
	uint32_t chosen = id->source.family == AF_IB ? terms->qkey : 0;
	int err = put_data(call, reply.data, UCMA_SIDR_REP_DATA, terms->private_data,
			   terms->private_data_len);

	if (err)
		return err;
	if (chosen && id->qkey && chosen != id->qkey)
		return vb_reject(NULL, EINVAL, RULE_CM_ACCEPT_QKEY,
				 "%s: qkey is %#x; the id already has %#x", call->name, chosen,
				 id->qkey);
	reply.qkey = id->qkey = chosen ?: ucma_default_qkey(id);
	send_and_enter(id, &reply, UCMA_CLOSED);
	return 0;
}

static int accept_connection(const struct ucma_call *call)
{
	const struct rdma_ucm_conn_param *terms = &call->accept.conn_param;
	struct ucma_id *id = call->id;
	struct ucma_message reply = offer(id, UCMA_REP, terms, &call->accept.ece);
	int err = put_data(call, reply.data, UCMA_REP_DATA, terms->private_data,
			   terms->private_data_len);

	if (err)
		return err;
	if (id->qp_type == IBV_QPT_XRC_RECV) { /* it sends nothing, and receives through SRQs */
		reply.initiator_depth = reply.flow_control = 0;
		reply.srq = true;
	}
	id->connection.responder_resources = terms->responder_resources;
	id->connection.initiator_depth = terms->initiator_depth;
	ask(id, &reply, UCMA_REP_SENT);
	return 0;
}

/* An accept without terms is the requester's last step: rdma_establish(). */
static int establish(struct ucma_call *call)
{
	call->name = "rdma_establish";
	if (call->id->connection.phase != UCMA_REP_RECEIVED)
		return ucma_wrong_state(call, "have been accepted by a peer that is still there");
	send_and_enter(call->id, &(struct ucma_message){ .type = UCMA_RTU }, UCMA_ESTABLISHED);
	return 0;
}

int ucma_accept(struct ucma_call *call)
{
	struct ucma_id *id = call->id;
	bool has_terms = call->accept.conn_param.valid, datagram = ucma_id_is_datagram(id);
	int err;

	if (!has_terms)
		memset(&call->accept.conn_param, 0, sizeof(call->accept.conn_param));
	if (!has_terms && !datagram)
		err = establish(call);
	else if (id->connection.phase != UCMA_REQ_RECEIVED)
		err = ucma_wrong_state(call, "be an unanswered request");
	else
		err = datagram ? accept_datagram(call) : accept_connection(call);

	if (!err && has_terms)
		id->uid = call->accept.uid;
	if (err && can_reject(id)) {
		/* The kernel gives no second chance. */
		struct ucma_message refusal = ucma_refusal(datagram, UCMA_PEER_REJECTED);

		send_and_enter(id, &refusal, UCMA_CLOSED);
	}
	return err;
}

int ucma_reject(struct ucma_call *call)
{
	const struct rdma_ucm_reject *request = &call->reject;
	bool datagram = ucma_id_is_datagram(call->id);
	struct ucma_message refusal = ucma_refusal(datagram, UCMA_PEER_REJECTED);
	int err;

	if (request->reason && request->reason != UCMA_REJ_CONSUMER &&
	    request->reason != UCMA_REJ_VENDOR_OPTION)
		return vb_reject(NULL, EINVAL, RULE_CM_REJECT_REASON,
				 "%s: reason is %u; it must be 0, %d or %d", call->name,
				 request->reason, UCMA_REJ_CONSUMER, UCMA_REJ_VENDOR_OPTION);
	if (!can_reject(call->id))
		return ucma_wrong_state(call, "be on its way to a connection");
	if (request->reason && !datagram)
		refusal.status = request->reason;
	err = put_data(call, refusal.data, datagram ? UCMA_SIDR_REP_DATA : UCMA_REJ_DATA,
		       request->private_data, request->private_data_len);
	if (!err)
		send_and_enter(call->id, &refusal, UCMA_CLOSED);
	return err;
}

/* In the phases that have nothing to send, the kernel reports success. */
int ucma_disconnect(struct ucma_call *call)
{
	struct ucma_id *id = call->id;

	if (id->connection.phase == UCMA_UNUSED && id->state != UCMA_LISTENING)
		return ucma_wrong_state(call, "have connected or accepted");
	if (id->connection.phase == UCMA_ESTABLISHED)
		ask(id, &(struct ucma_message){ .type = UCMA_DREQ }, UCMA_DREQ_SENT);
	else if (id->connection.phase == UCMA_DREQ_RECEIVED)
		send_and_enter(id, &(struct ucma_message){ .type = UCMA_DREP }, UCMA_TIMEWAIT);
	return 0;
}

int ucma_notify(struct ucma_call *call)
{
	if (call->notify.event != IBV_EVENT_COMM_EST)
		return vb_reject(
			NULL, EINVAL, RULE_CM_NOTIFY_EVENT,
			"%s: event is %u; with no alternate path, only IBV_EVENT_COMM_EST applies",
			call->name, call->notify.event);
	if (call->id->connection.phase == UCMA_ESTABLISHED)
		return vb_reject(NULL, EISCONN, RULE_CM_ALREADY_ESTABLISHED,
				 "%s: the connection is established already, which is harmless",
				 call->name);
	if (call->id->connection.phase != UCMA_REP_SENT)
		return ucma_wrong_state(call, "have accepted");
	/* The peer's first message proves what its RTU would have said. */
	ucma_connection_receive(call->id, &(struct ucma_message){ .type = UCMA_RTU });
	return 0;
}
