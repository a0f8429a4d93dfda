// SPDX-License-Identifier: BSD-2-Clause
/* A request's way to its listener: the addresses that it carries, and the new id that it brings. */
#include "softdev/kernel/ucma/cm.h"

enum {
	IPV4_PADDING = 12
};

static void write_host(uint8_t field[16], const union ucma_address *address)
{
	memcpy(field, ucma_address_host(address).raw, sizeof(union ibv_gid));
	if (address->family == AF_INET)
		memset(field, 0, IPV4_PADDING);
}

void ucma_request_write_header(const struct ucma_id *id, struct ucma_message *request)
{
	struct ucma_ip_header header = {
		.ip_version = (id->source.family == AF_INET ? 4 : 6) << 4,
		.source_port = htobe16(ucma_address_port(&id->source)),
	};

	write_host(header.source, &id->source);
	write_host(header.destination, &id->destination);
	memcpy(request->data, &header, sizeof(header));
}

static void set_addresses(struct ucma_id *id, const struct ucma_id *listener,
			  const struct ucma_message *request)
{
	if (listener->source.family != AF_IB &&
	    ucma_request_read_header(request, &id->destination, &id->source)) {
		/* The header has no room for a scope. */
		if (ucma_address_is_link_local(&id->source))
			ucma_local_port(id->service, &id->source, id->port);
		if (ucma_address_is_link_local(&id->destination))
			id->destination.in6.sin6_scope_id = id->source.in6.sin6_scope_id;
		return;
	}
	id->destination.ib = (struct sockaddr_ib){ .sib_family = AF_IB, .sib_pkey = id->path.pkey };
	id->source = id->destination;
	id->source.ib.sib_sid = id->path.service_id;
	id->source.ib.sib_sid_mask = UINT64_MAX;
	ucma_address_set_host(&id->source, &id->sgid);
	ucma_address_set_host(&id->destination, &id->dgid);
}

/* NULL if the request is for an adapter that only another of the host's runs has. */
static struct fab_port *choose_port(const struct ucma_id *listener,
				    const struct ucma_message *request)
{
	const struct ucma_device *device = listener->service->device;
	union ucma_address source, destination;

	if (listener->has_device)
		return listener->port;
	for (unsigned int i = 0; i < device->port_count; i++)
		if (device->ports[i]->id == request->to)
			return device->ports[i];
	if (!device->is_served || !ucma_request_read_header(request, &source, &destination))
		return NULL;
	return ucma_local_port(listener->service, &destination, NULL);
}

static void set_path(struct ucma_id *id, struct fab_port *port, const struct ucma_message *request)
{
	const struct ibv_path_record *theirs = &request->path;
	bool has_gid = fab_port_find_gid(port, &theirs->dgid) >= 0;

	id->port = port;
	id->remote_port = request->from;
	ucma_path_note(id);
	id->path = *theirs;
	id->path.sgid = id->sgid = has_gid ? theirs->dgid : fab_port_gid(port, 0)->gid;
	id->path.dgid = id->dgid = theirs->sgid;
	id->path.slid = htobe16(port->lid);
	id->path.dlid = theirs->slid;
	id->has_device = true;
	id->has_path = !ucma_id_is_datagram(id);
}

static uint8_t answering_qp_type(const struct ucma_message *request)
{
	return request->qp_type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : request->qp_type;
}

static bool admit(struct ucma_id *listener, struct fab_port *port, struct ucma_peer *peer,
		  const struct ucma_message *request)
{
	size_t skipped = listener->source.family == AF_IB ? 0 : sizeof(struct ucma_ip_header);
	size_t size = request->type == UCMA_REQ ? UCMA_REQ_DATA : UCMA_SIDR_REQ_DATA;
	struct ucma_id *id =
		ucma_id_create(listener->channel, listener->space, answering_qp_type(request));
	struct ucma_event *event;

	if (!id)
		return false;
	event = ucma_event_create(listener, UCMA_EVENT_CONNECT_REQUEST, 0, UCMA_NO_ERROR);
	if (!event) {
		ucma_id_destroy(id);
		return false;
	}
	id->state = UCMA_CONNECTING;
	id->request = event;
	id->connection.at_risk = request->repeated;
	set_path(id, port, request);
	set_addresses(id, listener, request);
	ucma_connection_open(id, peer, request->connection);
	ucma_connection_enter(id, UCMA_REQ_RECEIVED);

	event->newcomer = id;
	event->response.id = id->entry.key;
	if (request->type == UCMA_REQ) {
		ucma_connection_learn(id, request, event);
		id->connection.retry_count = request->retry_count;
	}
	ucma_event_set_data(event, request->data + skipped, size - skipped);
	ucma_event_post(event);
	return true;
}

/* The requester chose the listener from the table of ports, but it may have gone since. */
static enum ucma_cause check_listener(const struct ucma_id *listener,
				      const struct ucma_message *request)
{
	if (!listener || listener->state != UCMA_LISTENING)
		return UCMA_NO_LISTENER;
	if (listener->qp_type && listener->qp_type != answering_qp_type(request))
		return UCMA_LISTENER_QP_TYPE;
	if (request->type == UCMA_SIDR_REQ && !listener->backlog)
		return UCMA_LISTENER_FULL;
	return UCMA_NO_ERROR;
}

void ucma_request_receive(struct ucma_peer *peer, const struct ucma_message *request)
{
	struct ucma_id *listener = ucma_id_find(peer->service, request->listener);
	enum ucma_cause cause = check_listener(listener, request);
	struct fab_port *port = cause ? NULL : choose_port(listener, request);

	if (!cause && !port)
		cause = UCMA_NO_LISTENER;
	if (!cause && admit(listener, port, peer, request))
		return;
	ucma_peer_answer(peer, request,
			 ucma_refusal(request->type == UCMA_SIDR_REQ, cause ?: UCMA_LISTENER_FULL));
}
