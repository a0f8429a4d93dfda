// SPDX-License-Identifier: BSD-2-Clause
/*
 * Connections between a guest and a preloaded process. Both run InfiniBand's handshake, so each
 * message becomes one of the other's. The gateway adds what a process leaves to a kernel: it names
 * the process's end, answers a guest that repeats itself, and speaks for a process that has died.
 */
#include <stdlib.h>

#include "softdev/pci/management/port.h"
#include "softdev/subnet/cm.h"
#include "softdev/subnet/control.h"

enum {
	MAX_CONNECTIONS = 1 << 14,
	REJ_UNKNOWN_ID = 6,
};

struct connection {
	struct list in_gateway;
	struct cm_envelope envelope; /* of what the guest gets */
	fab_process_id process;
	uint32_t number; /* by which that knows it */
	fab_port_id far_port;
	struct fab_address address; /* from there to the guest */
	bool guest_asks, is_datagram, has_died;
	uint8_t last;		 /* enum ucma_message_type: the latest step of the handshake */
	uint8_t reply[MAD_SIZE]; /* the process's REP */
};

static void send_to_guest(struct mad_port *port, const struct connection *connection,
			  const uint8_t *mad)
{
	struct mad_packet packet = {
		.source_lid = fab_port_identity(port->subnet, connection->far_port).lid,
		.qp = MAD_GSI,
		.address = connection->address
	};

	memcpy(packet.mad, mad, MAD_SIZE);
	mad_deliver(port, &packet);
}

static void tell_guest(struct mad_port *port, struct connection *connection,
		       const struct ucma_message *message)
{
	struct cm_envelope *envelope = &connection->envelope;
	uint8_t mad[MAD_SIZE];

	if (connection->last == (connection->guest_asks ? UCMA_REQ : UCMA_REP))
		envelope->about = connection->guest_asks ? ABOUT_REQ : ABOUT_REP;
	else
		envelope->about = ABOUT_OTHER;
	envelope->sender_guid = fab_port_identity(port->subnet, connection->far_port).guid;
	cm_encode(message, envelope, mad);
	if (message->type == UCMA_REP)
		memcpy(connection->reply, mad, MAD_SIZE);
	send_to_guest(port, connection, mad);
}

/* False if the process is not taking messages. The guest then repeats itself. */
static bool tell_process(struct mad_port *port, const struct connection *connection,
			 struct ucma_message *message)
{
	message->connection = connection->number;
	message->from_requester = connection->guest_asks;
	message->from = port->own->id;
	message->to = connection->far_port;
	return !fab_cm_send(port->subnet, connection->process, message, sizeof(*message));
}

static struct connection *open_connection(struct mad_port *port, const struct connection *first)
{
	struct connection *connection =
		port->gateway.count < MAX_CONNECTIONS ? malloc(sizeof(*connection)) : NULL;

	if (!connection) {
		vb_explain(port, RULE_MAD_LOST,
			   "the guest has no room for connection %u to processes",
			   port->gateway.count + 1);
		return NULL;
	}
	*connection = *first;
	connection->envelope.sender_id = ++port->gateway.last_id ?: ++port->gateway.last_id;
	list_append(&port->gateway.connections, &connection->in_gateway);
	port->gateway.count++;
	return connection;
}

static void close_connection(struct mad_port *port, struct connection *connection)
{
	list_remove(&connection->in_gateway);
	port->gateway.count--;
	free(connection);
}

static bool is_request(const struct ucma_message *message)
{
	return message->type == UCMA_REQ || message->type == UCMA_SIDR_REQ;
}

/* After a message has passed, either way. Repeats may come late, so it only moves on. */
static void note(struct mad_port *port, struct connection *connection, enum ucma_message_type type)
{
	if (type == UCMA_REJ || type == UCMA_DREP || type == UCMA_SIDR_REP)
		close_connection(port, connection);
	else
		connection->last = MAX(connection->last, type);
}

/* What a kernel sends for one end when that goes: it is the same whichever end hears it. */
static struct ucma_message last_word(const struct connection *connection, bool of_requester)
{
	struct ucma_message message = ucma_refusal(connection->is_datagram, UCMA_PEER_GONE);

	if (connection->last == UCMA_RTU || connection->last == UCMA_DREQ)
		message.type = UCMA_DREQ;
	else if (of_requester && !connection->is_datagram)
		message.status = UCMA_REJ_TIMEOUT;
	return message;
}

/* ---- From the guest ---- */

static struct connection *find_for_guest(struct mad_port *port, fab_port_id far_port,
					 const struct cm_envelope *envelope)
{
	list_for_each(struct connection, connection, &port->gateway.connections, in_gateway)
		if (connection->far_port == far_port &&
		    (envelope->receiver_id
			     ? connection->envelope.sender_id == envelope->receiver_id
			     : connection->guest_asks &&
				       connection->envelope.receiver_id == envelope->sender_id))
			return connection;
	return NULL;
}

/* The ends are where the datagram really went, whatever it claims. */
static void complete_path(struct mad_port *port, const struct mad_packet *packet,
			  struct ucma_message *request)
{
	struct fab_identity far = fab_port_identity(port->subnet, packet->to);
	struct ibv_path_record *path = &request->path;
	bool ethernet = port->own->ethernet;

	path->sgid = ethernet ? packet->address.sgid : port->own->link_local.gid;
	path->dgid = ethernet ? packet->address.dgid : fab_link_local_gid(far.guid);
	path->slid = htobe16(port->own->lid);
	path->dlid = htobe16(far.lid);
	path->pkey = htobe16(PORT_PKEY);
	path->reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
}

static void take_guests_request(struct mad_port *port, struct connection *first,
				struct ucma_message *request)
{
	enum ucma_cause cause = ucma_port_find_listener(
		&port->gateway.listeners, fab_port_host(first->far_port), request, &first->process);
	struct connection *connection = cause ? NULL : open_connection(port, first);

	if (!connection) {
		struct ucma_message refusal = ucma_refusal(first->is_datagram, cause);

		tell_guest(port, first, &refusal);
		return;
	}
	connection->number = connection->envelope.sender_id;
	if (!tell_process(port, connection, request))
		close_connection(port, connection);
}

/* The guest has had no answer. The process has had its request, so it is slow or we were not heard.
 */
static void answer_repeat(struct mad_port *port, const struct connection *connection)
{
	uint8_t receipt[MAD_SIZE];

	cm_encode_receipt(&connection->envelope, receipt);
	if (connection->last == UCMA_REQ || connection->last == UCMA_REP)
		send_to_guest(port, connection,
			      connection->last == UCMA_REQ ? receipt : connection->reply);
}

static void take_from_stranger(struct mad_port *port, const struct mad_packet *packet,
			       struct ucma_message *message, const struct cm_envelope *envelope)
{
	struct connection first = {
		.envelope = { .sender_id = envelope->receiver_id,
			      .receiver_id = envelope->sender_id,
			      .receiver_qpn = message->qp_number,
			      .transaction = field_get(packet->mad, MAD_TRANSACTION),
			      .service = be64toh(message->path.service_id) },
		.far_port = packet->to,
		.address = packet->address,
		.guest_asks = is_request(message),
		.is_datagram = message->type == UCMA_SIDR_REQ,
		.last = message->type,
	};

	first.address.sgid = packet->address.dgid;
	first.address.dgid = packet->address.sgid;
	if (is_request(message)) {
		complete_path(port, packet, message);
		take_guests_request(port, &first, message);
	} else if (message->type == UCMA_DREQ) {
		tell_guest(port, &first, &(struct ucma_message){ .type = UCMA_DREP });
	} else if (message->type == UCMA_REP) {
		tell_guest(port, &first,
			   &(struct ucma_message){ .type = UCMA_REJ, .status = REJ_UNKNOWN_ID });
	}
}

/* A process trusts its peers, so it gets nothing that one of them would not send. */
static bool may_send(const struct connection *connection, enum ucma_message_type type)
{
	if (connection->is_datagram || type == UCMA_SIDR_REP)
		return connection->is_datagram && type == UCMA_SIDR_REP && !connection->guest_asks;
	return type != (connection->guest_asks ? UCMA_REP : UCMA_RTU);
}

void gateway_take_from_guest(struct mad_port *port, const struct mad_packet *packet)
{
	struct connection *connection;
	struct cm_envelope envelope;
	struct ucma_message message;
	const char *fault;

	/* A process waits long enough without one. */
	if (cm_is_receipt(packet->mad))
		return;
	fault = cm_decode(packet->mad, &message, &envelope);
	if (fault) {
		vb_explain(port, RULE_MAD_MALFORMED, "a connection message was dropped: %s", fault);
		return;
	}
	connection = find_for_guest(port, packet->to, &envelope);
	if (!connection) {
		take_from_stranger(port, packet, &message, &envelope);
	} else if (is_request(&message)) {
		answer_repeat(port, connection);
	} else if (!may_send(connection, message.type)) {
		vb_explain(port, RULE_MAD_MALFORMED,
			   "a connection message was dropped: that end does not send its kind");
	} else {
		if (message.type == UCMA_REP) {
			connection->envelope.receiver_id = envelope.sender_id;
			connection->envelope.receiver_qpn = message.qp_number;
		}
		if (tell_process(port, connection, &message))
			note(port, connection, message.type);
	}
}

/* ---- From a process ---- */

static struct connection *find_for_process(struct mad_port *port, const struct connection *like)
{
	list_for_each(struct connection, connection, &port->gateway.connections, in_gateway)
		if (connection->process == like->process && connection->number == like->number &&
		    connection->guest_asks == like->guest_asks)
			return connection;
	return NULL;
}

static struct connection *take_process_request(struct mad_port *port, struct connection *first,
					       const struct ucma_message *request)
{
	const struct ibv_path_record *path = &request->path;
	struct connection *connection;

	first->envelope.service = be64toh(path->service_id);
	first->envelope.transaction = (uint64_t)first->process << 32 | first->number;
	first->address = (struct fab_address){ .sgid = path->sgid,
					       .dgid = path->dgid,
					       .hop_limit = be32toh(path->flowlabel_hoplimit),
					       .traffic_class = path->tclass,
					       .global = port->own->ethernet };
	connection = open_connection(port, first);
	if (!connection) {
		struct ucma_message refusal = ucma_refusal(first->is_datagram, UCMA_LISTENER_FULL);

		tell_process(port, first, &refusal);
	}
	return connection;
}

void gateway_take_from_process(struct mad_port *port, fab_process_id process,
			       const struct ucma_message *message)
{
	struct connection first = { .process = process,
				    .number = message->connection,
				    .far_port = message->from,
				    .guest_asks = !message->from_requester,
				    .is_datagram = message->type == UCMA_SIDR_REQ,
				    .last = message->type };
	struct connection *connection = find_for_process(port, &first);

	if (!connection && is_request(message))
		connection = take_process_request(port, &first, message);
	else if (!connection && message->type == UCMA_DREQ)
		tell_process(port, &first, &(struct ucma_message){ .type = UCMA_DREP });
	if (!connection)
		return;
	tell_guest(port, connection, message);
	note(port, connection, message->type);
}

/* ---- Ends ---- */

void gateway_find_dead(struct mad_port *port)
{
	list_for_each(struct connection, connection, &port->gateway.connections, in_gateway)
		connection->has_died = !fab_process_is_alive(port->subnet, connection->process);
}

bool gateway_report_dead(struct mad_port *port)
{
	list_for_each(struct connection, connection, &port->gateway.connections, in_gateway) {
		struct ucma_message message;

		if (!connection->has_died)
			continue;
		message = last_word(connection, !connection->guest_asks);
		if (!fab_path_obstacle(port->subnet, port->own->id, connection->far_port) &&
		    (connection->guest_asks || !connection->is_datagram))
			tell_guest(port, connection, &message);
		close_connection(port, connection);
	}
	return port->gateway.count;
}

/* The server may outlive this guest's kernel, so the processes would not notice by themselves. */
void gateway_close(struct mad_port *port)
{
	list_for_each(struct connection, connection, &port->gateway.connections, in_gateway) {
		struct ucma_message message = last_word(connection, connection->guest_asks);

		tell_process(port, connection, &message);
		close_connection(port, connection);
	}
}
