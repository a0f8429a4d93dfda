// SPDX-License-Identifier: BSD-2-Clause
/* Makes records of what the transports send and receive. Each precedes what it could cause. */
#include "softdev/transport/tap.h"

#include "softdev/capture/capture.h"
#include "softdev/subnet/faults.h"
#include "softdev/transport/address.h"
#include "softdev/transport/datagram.h"

static bool carries_data(const struct packet *packet, bool is_answer)
{
	enum operation_kind kind = operations[packet->head.opcode].kind;

	return is_answer ? kind_expects_response(kind) && !packet->head.verdict : kind <= OP_WRITE;
}

static void write_packet(struct fab_subnet *subnet, struct capture_record *record, const void *data)
{
	fab_capture_write(subnet, record,
			  carries_data(&record->packet, record->is_answer) ? data : NULL);
}

static void take_address(struct capture_path *path, const struct fab_address *address)
{
	path->requester.gid = address->sgid;
	path->responder.gid = address->dgid;
	path->responder.lid = address->dlid;
	path->flow_label = address->flow_label;
	path->sl = address->sl;
	path->hop_limit = address->hop_limit;
	path->traffic_class = address->traffic_class;
	path->is_global = address->global;
}

/* ---- As the requester ---- */

static fab_port_id port_reached(struct fab_subnet *subnet, const struct fab_address *address,
				uint32_t qpn)
{
	const struct endpoint *target = endpoint_at(subnet, qpn);

	/* A DC request has no address. */
	if (!address)
		return target ? target->port : 0;
	if (address->multicast)
		return 0;
	if (target && address_leads_to(subnet, address, target->port))
		return target->port;
	return address->dlid || address->global
		       ? fab_address_port(subnet, address->dlid, address_gid(address))
		       : 0;
}

static void start_record(struct capture_record *record, const struct fab_qp *qp,
			 const struct fab_request *request)
{
	enum fab_transport transport = qp->init.transport;
	bool names_address = transport == FAB_UD || transport == FAB_SRD;
	const struct fab_address *address = names_address ? &request->address : &qp->path;
	struct fab_subnet *subnet = qp->binding.lane->subnet;
	struct capture_path *path = &record->path;

	*record = (struct capture_record){ .started_at = qp->endpoint->started_at };
	path->requester.qpn = qp->number;
	path->responder.qpn = qp->attr.dest_qp_num;
	if (names_address || transport == FAB_DC_INITIATOR)
		path->responder.qpn = request->remote_number & FAB_MULTICAST_QPN;
	if (transport == FAB_DC_INITIATOR)
		address = NULL;
	else
		take_address(path, address);
	fab_capture_complete_path(subnet, path, subnet->port,
				  port_reached(subnet, address, path->responder.qpn));
}

/* As one packet that would carry all of it. */
static void describe_request(struct capture_record *record, const struct fab_qp *qp,
			     const struct fab_request *request)
{
	enum fab_transport transport = qp->init.transport;
	struct packet *packet = &record->packet;

	start_record(record, qp, request);
	packet->head.opcode = request->opcode;
	packet->head.flags = request_packet_flags(request) | PACKET_LAST;
	packet->head.service = transport == FAB_XRC_SEND ? request->remote_number : 0;
	packet->route = route_make(0, 0, transport, qp->attr.path_mtu, route_psn(qp->route));
	packet->length = packet->size = request->length;
	packet->immediate = request->imm_data;
	packet->remote_addr = request->remote_addr;
	packet->rkey = request->rkey;
	packet->qkey = request_qkey(qp, request);
	if (operations[request->opcode].kind > OP_READ)
		request_describe_operands(request, packet);
}

/* Lists the request's own memory. False unless all of it is valid and plain. */
static bool find_memory(const struct fab_qp *qp, const struct fab_request *request,
			struct iovec parts[FAB_MAX_SGE])
{
	if (request->flags & IBV_SEND_INLINE) {
		parts[0] = (struct iovec){ (void *)request->sge, request->length };
		return true;
	}
	for (uint32_t i = 0; i < request->num_sge; i++) {
		const struct ibv_sge *sge = &request->sge[i];
		struct access access = { sge->addr, sge->length, sge->lkey, qp->init.pd };
		bool is_inline = request->flags & FAB_SEND_PARTLY_INLINE && !sge->lkey;

		parts[i].iov_len = sge->length;
		parts[i].iov_base = is_inline ? (char *)request->sge + sge->addr
					      : access_plain(qp->binding.lane->subnet, access);
		if (sge->length && !parts[i].iov_base)
			return false;
	}
	return true;
}

/* Records a whole request or answer from the requester's memory. */
static bool write_message(const struct fab_qp *qp, const struct fab_request *request,
			  struct capture_record *record)
{
	struct fab_subnet *subnet = qp->binding.lane->subnet;
	struct iovec parts[FAB_MAX_SGE] = { 0 }, *part = parts;
	struct packet *packet = &record->packet;

	if (!carries_data(packet, record->is_answer) || !request->length) {
		fab_capture_write(subnet, record, NULL);
		return true;
	}
	if (!find_memory(qp, request, parts))
		return false;
	packet->head.flags &= ~PACKET_LAST;
	for (; record->offset < request->length; record->offset += packet->size) {
		while (!part->iov_len)
			part++;
		packet->size = MIN(part->iov_len, MAX_FRAGMENT);
		if (record->offset + packet->size == request->length)
			packet->head.flags |= PACKET_LAST;
		fab_capture_write(subnet, record, part->iov_base);
		part->iov_base = (char *)part->iov_base + packet->size;
		part->iov_len -= packet->size;
	}
	return true;
}

/* ---- Each part of a request is recorded once, until the QP goes back as an adapter would ---- */

static bool is_all_recorded(const struct fab_qp *qp)
{
	return (int32_t)(qp->sent - qp->captured.index) < 0;
}

static uint32_t bytes_recorded(const struct fab_qp *qp)
{
	return qp->sent == qp->captured.index ? qp->captured.offset : 0;
}

static void note_recorded(struct fab_qp *qp, uint32_t index, uint32_t offset)
{
	qp->captured.index = index;
	qp->captured.offset = offset;
}

/* We try again far more often than an adapter, which does so once for each timeout. */
static void note_silence(struct fab_qp *qp)
{
	uint64_t timeout = ACK_TIMEOUT_UNIT_NS << qp->attr.timeout;

	if (qp->retry.request != qp->retired || qp->retry.verdict != VERDICT_NO_ANSWER) {
		qp->captured.repeats = 0;
	} else if (qp->attr.timeout && qp->captured.repeats < qp->attr.retry_cnt &&
		   (monotonic_ns() - qp->retry.since) / timeout > qp->captured.repeats) {
		qp->captured.repeats++;
		note_recorded(qp, qp->retired, 0);
	}
}

/* All of a request, from its memory. If it then goes on a link, its fragments are not recorded. */
static void record_ahead(struct fab_qp *qp, const struct fab_request *request)
{
	struct capture_record record;

	if (is_all_recorded(qp) || (qp->sent_offset && bytes_recorded(qp)))
		return;
	describe_request(&record, qp, request);
	if (write_message(qp, request, &record))
		note_recorded(qp, qp->sent + 1, 0);
}

/*
 * The target of a direct write can reply before the copy has returned. And a QP goes back to the
 * start of a fragment, which need not be that of a wire's packet.
 */
static enum step request_step(struct fab_qp *qp, const struct fab_request *request)
{
	bool may_be_direct = operations[request->opcode].right && is_one_to_one(qp->init.transport);

	if (!qp->in_flight && (may_be_direct || qp->sent_offset))
		record_ahead(qp, request);
	return STEP_PROCEED;
}

static void request_lost(struct fab_qp *qp, const struct fab_request *request)
{
	struct fab_subnet *subnet = qp->binding.lane->subnet;

	if (qp->is_reliable)
		note_silence(qp);
	/* A port that is down sends nothing, and a raw frame has yet to pass the flow rules. */
	if (!fab_path_obstacle(subnet, subnet->port, subnet->port) &&
	    qp->init.transport != FAB_RAW_PACKET)
		record_ahead(qp, request);
}

static void request_copied(struct fab_qp *qp, const struct fab_request *request)
{
	struct capture_record record;

	/* Immediate data goes on by link, and is answered there. */
	if (!qp->is_reliable || operations[request->opcode].immediate)
		return;
	describe_request(&record, qp, request);
	record.is_answer = record.is_direct = true;
	write_message(qp, request, &record);
}

static void packet_leaving(struct fab_qp *qp, const struct packet *packet, struct packet_head head,
			   const char *payload)
{
	struct capture_record record;

	if (is_all_recorded(qp) || qp->sent_offset < bytes_recorded(qp))
		return;
	if (head.flags & PACKET_LAST)
		note_recorded(qp, qp->sent + 1, 0);
	else
		note_recorded(qp, qp->sent, qp->sent_offset + packet->size);
	start_record(&record, qp, request_at(qp, qp->sent));
	record.packet = *packet;
	record.packet.head = head;
	record.offset = qp->sent_offset;
	write_packet(qp->binding.lane->subnet, &record, payload);
}

static void packet_answered(struct fab_qp *qp, const struct packet *packet, const char *payload)
{
	struct capture_record record;

	if (!qp->is_reliable)
		return;
	if (packet->head.verdict == VERDICT_NO_ANSWER)
		note_silence(qp);
	else if (packet->head.verdict)
		note_recorded(qp, qp->retired, 0);
	start_record(&record, qp, request_at(qp, qp->retired));
	record.packet = *packet;
	record.offset = packet_offset(packet);
	record.is_answer = true;
	write_packet(qp->binding.lane->subnet, &record, payload);
}

static void datagram_leaving(struct fab_qp *qp, const struct fab_request *request,
			     const char *payload)
{
	struct capture_record record;

	describe_request(&record, qp, request);
	write_packet(qp->binding.lane->subnet, &record, payload);
}

static void frame_leaving(struct fab_qp *qp, const uint8_t *bytes, uint32_t length)
{
	struct capture_record record = {
		.packet = { .head.opcode = IBV_WR_SEND,
			    .route = route_make(0, 0, FAB_RAW_PACKET, 0, 0),
			    .length = length,
			    .size = length },
	};

	fab_capture_write(qp->binding.lane->subnet, &record, bytes);
}

/* ---- As the responder to a process outside the capture ---- */

/* A packet has no address. Each of a connection's QPs knows that of the other. */
static void recall_addresses(struct fab_subnet *subnet, struct capture_path *path)
{
	const struct endpoint *source = endpoint_at(subnet, path->requester.qpn);
	const struct endpoint *target = endpoint_at(subnet, path->responder.qpn);

	if (!source || !source->has_peer_gid || source->peer_qpn != path->responder.qpn)
		return;
	path->is_global = true;
	path->responder.gid = source->peer_gid;
	if (target && target->has_peer_gid && target->peer_qpn == path->requester.qpn)
		path->requester.gid = target->peer_gid;
}

static void start_arrival(struct capture_record *record, const struct peer *peer,
			  const struct packet *packet)
{
	const struct endpoint *source =
		endpoint_at(peer->lane->subnet, route_source(packet->route));

	*record = (struct capture_record){ .packet = *packet,
					   .started_at = source ? source->started_at : 0,
					   .offset = packet_offset(packet) };
	record->path.requester.qpn = route_source(packet->route);
	record->path.responder.qpn = route_target(packet->route);
}

static void record_arrival(struct peer *peer, const struct packet *packet, const char *payload,
			   bool is_answer)
{
	enum fab_transport transport = route_transport(packet->route);
	struct lane *lane = peer->lane;
	struct capture_record record;
	const struct fab_qp *qp;

	if (fab_capture_includes(lane->subnet, peer->id) ||
	    fab_path_obstacle(lane->subnet, peer->port, lane->subnet->port))
		return;
	start_arrival(&record, peer, packet);
	record.is_answer = is_answer;
	if (!is_connectionless(transport))
		recall_addresses(lane->subnet, &record.path);
	/* The sender's own are not known, and are commonly the same. */
	qp = lane_find_endpoint(lane, record.path.responder.qpn, transport);
	if (qp) {
		record.path.sl = qp->path.sl;
		record.path.hop_limit = qp->path.hop_limit;
		record.path.traffic_class = qp->path.traffic_class;
		record.path.flow_label = qp->path.flow_label;
	}
	fab_capture_complete_path(lane->subnet, &record.path, peer->port, lane->subnet->port);
	write_packet(lane->subnet, &record, payload);
}

static void packet_arrived(struct peer *peer, const struct receiver *receiver,
			   const struct packet *packet, const char *payload)
{
	if (!peer->in[LINK_REQUESTS].is_blocked)
		record_arrival(peer, packet, payload, false);
}

static void packet_served(struct peer *peer, const struct packet *packet, const char *payload)
{
	if (route_transport(packet->route) != FAB_UC)
		record_arrival(peer, packet, payload, true);
}

static void datagram_arrived(struct peer *peer, const struct packet *packet, const char *payload)
{
	bool is_multicast = packet->head.flags & PACKET_MULTICAST;
	struct fab_subnet *subnet = peer->lane->subnet;
	struct fab_address address = { 0 };
	struct capture_record record;

	if (fab_capture_includes(subnet, peer->id))
		return;
	if (packet->head.flags & PACKET_GLOBAL) {
		address = grh_read(payload, packet->head.service, subnet->identity.ethernet);
		payload += GRH_BYTES;
	}
	start_arrival(&record, peer, packet);
	record.serial = route_psn(packet->route);
	record.packet.size = packet->length;
	record.packet.head.flags |= PACKET_LAST;
	address.sl = packet->head.service % 16;
	if (is_multicast) {
		address.dlid = group_mlid(subnet, &address.dgid);
		record.path.responder.qpn = FAB_MULTICAST_QPN;
	}
	take_address(&record.path, &address);
	fab_capture_complete_path(subnet, &record.path, peer->port,
				  is_multicast ? 0 : subnet->port);
	write_packet(subnet, &record, payload);
}

static void add_tap(void)
{
	static struct tap tap = {
		.request_step = request_step,
		.request_lost = request_lost,
		.request_copied = request_copied,
		.packet_leaving = packet_leaving,
		.packet_answered = packet_answered,
		.packet_arrived = packet_arrived,
		.packet_served = packet_served,
		.datagram_leaving = datagram_leaving,
		.frame_leaving = frame_leaving,
		.datagram_arrived = datagram_arrived,
	};

	tap_add(&tap);
}

void capture_start(const struct fab_subnet *subnet)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (fab_capture_is_on(subnet))
		pthread_once(&once, add_tap);
}
