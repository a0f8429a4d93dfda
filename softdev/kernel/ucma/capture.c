// SPDX-License-Identifier: BSD-2-Clause
/* For `anyverbs run --capture`: each connection message as its MAD (IBTA chapter 12). */
#include "softdev/capture/capture.h"

#include "softdev/kernel/ucma/cm.h"
#include "softdev/subnet/faults.h"

#define GSI_QKEY 0x80010000

enum {
	GSI_QPN = 1,
	MAD_SIZE = 256,
	MAD_HEADER_SIZE = 24,
	CM_SEND = 0x01070203, /* the base version, the class, its version and the method */
	PERMISSIVE_LID = 0xffff,

	/* As Linux's rdma_cm sets them. */
	RESPONSE_TIMEOUT = 20,
	MAX_CM_RETRIES = 15,
};

static const struct {
	uint16_t attribute;
	uint8_t data_size; /* private data ends each message */
} formats[] = {
	[UCMA_REQ] = { 0x10, UCMA_REQ_DATA },
	[UCMA_REJ] = { 0x12, UCMA_REJ_DATA },
	[UCMA_REP] = { 0x13, UCMA_REP_DATA },
	[UCMA_RTU] = { 0x14 },
	[UCMA_DREQ] = { 0x15 },
	[UCMA_DREP] = { 0x16 },
	[UCMA_SIDR_REQ] = { 0x17, UCMA_SIDR_REQ_DATA },
	[UCMA_SIDR_REP] = { 0x18, UCMA_SIDR_REP_DATA },
};

/* What this process knows of a connection. */
struct view {
	const struct ucma_service *service;
	uint64_t key; /* as in struct ucma_connection's entry */
	fab_port_id port, far_port;
	struct ibv_path_record path; /* from here; zeroed if not known */
	bool has_replied;	     /* the responder has sent a REP */
};

struct mad {
	uint8_t header[MAD_HEADER_SIZE];
	uint8_t body[MAD_SIZE - MAD_HEADER_SIZE];
};

/* ---- Bodies. The communication ids are there already. ---- */

static void write_request(uint8_t *body, const struct ucma_message *message,
			  const struct capture_path *wire)
{
	const struct ibv_path_record *path = &message->path;
	bool is_xrc = message->qp_type == IBV_QPT_XRC_SEND;
	uint8_t service_type = is_xrc ? 3 : message->qp_type == IBV_QPT_UC;

	put_be(body + 4, message->ece_vendor, 4);
	put_be(body + 8, be64toh(path->service_id), 8);
	put_be(body + 16, wire->requester.guid, 8);
	put_be(body + 32, message->qp_number, 3);
	body[35] = message->responder_resources;
	body[39] = message->initiator_depth;
	body[43] = RESPONSE_TIMEOUT << 3 | service_type << 1 | message->flow_control;
	put_be(body + 44, message->psn, 3);
	body[47] = RESPONSE_TIMEOUT << 3 | message->retry_count;
	put_be(body + 48, be16toh(path->pkey), 2);
	body[50] = (path->mtu & UCMA_PATH_VALUE) << 4 | message->rnr_retry_count;
	body[51] = MAX_CM_RETRIES << 4 | message->srq << 3 | is_xrc;
	put_be(body + 52, wire->is_ethernet ? PERMISSIVE_LID : wire->requester.lid, 2);
	put_be(body + 54, wire->is_ethernet ? PERMISSIVE_LID : wire->responder.lid, 2);
	memcpy(body + 56, &path->sgid, sizeof(path->sgid));
	memcpy(body + 72, &path->dgid, sizeof(path->dgid));
	put_be(body + 88, wire->flow_label << 12 | (path->rate & UCMA_PATH_VALUE), 4);
	body[92] = wire->traffic_class;
	body[93] = wire->hop_limit;
	body[94] = wire->sl << 4 | !wire->is_global << 3;
	body[95] = ucma_path_timeout(path) << 3;
}

static void write_reply(uint8_t *body, const struct ucma_message *message,
			const struct capture_path *wire)
{
	/* An XRC QP's number takes the place of an EE context's. */
	put_be(body + (message->qp_type == IBV_QPT_XRC_RECV ? 16 : 12), message->qp_number, 3);
	put_be(body + 20, message->psn, 3);
	body[15] = message->ece_vendor >> 16;
	body[19] = message->ece_vendor >> 8;
	body[23] = message->ece_vendor;
	body[24] = message->responder_resources;
	body[25] = message->initiator_depth;
	body[26] = message->flow_control;
	body[27] = message->rnr_retry_count << 5 | message->srq << 4;
	put_be(body + 28, wire->requester.guid, 8);
}

static void write_rejection(uint8_t *body, const struct ucma_message *message,
			    const struct view *view, bool from_requester)
{
	enum {
		OF_REQ,
		OF_REP,
		OF_OTHER
	};

	if (from_requester)
		body[8] = (view->has_replied ? OF_REP : OF_OTHER) << 6;
	else
		body[8] = (view->has_replied ? OF_OTHER : OF_REQ) << 6;
	put_be(body + 10, message->status, 2);
}

static void write_service_reply(uint8_t *body, const struct ucma_message *message,
				const struct view *view)
{
	put_be(body + 4, message->status << 24, 4);
	put_be(body + 8, message->qp_number, 3);
	put_be(body + 12, be64toh(view->path.service_id), 8);
	put_be(body + 20, message->qkey, 4);
}

static struct mad make_mad(const struct view *view, const struct ucma_message *message,
			   const struct capture_path *wire, bool is_outgoing)
{
	bool asks = view->key >> 32 & 1, from_requester = asks == is_outgoing;
	/* Both ends work out the same, by mixing the requester's process and its number. */
	uint64_t process = asks ? fab_self(view->service->adapter->subnet) : view->key >> 33;
	uint64_t ids = (process << 32 | (uint32_t)view->key) * UINT64_C(0x9e3779b97f4a7c15);
	uint32_t requester = ids >> 32, responder = ~requester;
	bool is_closing = message->type == UCMA_DREQ || message->type == UCMA_DREP;
	size_t size = formats[message->type].data_size;
	struct mad mad = { 0 };

	put_be(mad.header, CM_SEND, 4);
	put_be(mad.header + 8, (uint64_t)is_closing << 32 | requester, 8);
	put_be(mad.header + 16, formats[message->type].attribute, 2);
	put_be(mad.header + 20, message->ece_options, 4);
	put_be(mad.body, from_requester || message->type == UCMA_SIDR_REP ? requester : responder,
	       4);
	put_be(mad.body + 4, from_requester ? responder : requester, 4);
	memcpy(mad.body + sizeof(mad.body) - size, message->data, size);
	switch (message->type) {
	case UCMA_REQ:
		write_request(mad.body, message, wire);
		break;
	case UCMA_REP:
		write_reply(mad.body, message, wire);
		break;
	case UCMA_REJ:
		write_rejection(mad.body, message, view, from_requester);
		break;
	case UCMA_DREQ:
		put_be(mad.body + 8, message->qp_number, 3);
		break;
	case UCMA_SIDR_REQ:
		put_be(mad.body + 4, (uint32_t)be16toh(message->path.pkey) << 16, 4);
		put_be(mad.body + 8, be64toh(message->path.service_id), 8);
		break;
	case UCMA_SIDR_REP:
		write_service_reply(mad.body, message, view);
		break;
	default:
		break;
	}
	return mad;
}

/* ---- Datagrams ---- */

static struct ibv_path_record reverse(struct ibv_path_record path)
{
	struct ibv_path_record back = path;

	back.sgid = path.dgid;
	back.dgid = path.sgid;
	back.slid = path.dlid;
	back.dlid = path.slid;
	return back;
}

static void record(const struct view *view, const struct ucma_message *message, bool is_outgoing)
{
	struct ibv_path_record path = is_outgoing ? view->path : reverse(view->path);
	struct fab_subnet *subnet = view->service->adapter->subnet;
	uint32_t flow_and_hops = be32toh(path.flowlabel_hoplimit);
	struct capture_record record = {
		.packet = { .head = { .opcode = IBV_WR_SEND, .flags = PACKET_LAST },
			    .route = route_make(0, 0, FAB_UD, 0, 0),
			    .length = MAD_SIZE,
			    .size = MAD_SIZE,
			    .qkey = GSI_QKEY },
		.path = { .requester = { 0, path.sgid, GSI_QPN, be16toh(path.slid) },
			  .responder = { 0, path.dgid, GSI_QPN, be16toh(path.dlid) },
			  .flow_label = flow_and_hops >> 8 & IB_GRH_FLOWLABEL_MASK,
			  .sl = be16toh(path.qosclass_sl) & 0xf,
			  .hop_limit = flow_and_hops,
			  .traffic_class = path.tclass,
			  .is_global = (uint8_t)flow_and_hops > 1 },
	};
	struct mad mad;

	/* A port that is down sends nothing. */
	if (fab_path_obstacle(subnet, view->port, view->port) && is_outgoing)
		return;
	fab_capture_complete_path(subnet, &record.path, is_outgoing ? view->port : view->far_port,
				  is_outgoing ? view->far_port : view->port);
	mad = make_mad(view, message, &record.path, is_outgoing);
	fab_capture_write(subnet, &record, &mad);
}

static bool is_on(const struct ucma_service *service)
{
	return fab_capture_is_on(service->adapter->subnet);
}

void ucma_capture(const struct ucma_id *id, const struct ucma_message *message, bool is_outgoing)
{
	const struct ucma_connection *connection = &id->connection;
	/* A request that found no listener has no number, and takes one from the other end. */
	uint64_t key = connection->entry.key ?: UINT64_C(1) << 32 | (uint32_t)~id->entry.key;

	if (is_on(id->service))
		record(&(struct view){ id->service, key, id->port->id, id->remote_port, id->path,
				       connection->phase >= UCMA_REP_SENT },
		       message, is_outgoing);
}

static struct view view_of(const struct ucma_peer *peer, const struct ucma_message *received)
{
	return (struct view){ peer->service, peer->entry.key << 32 | received->connection,
			      received->to, received->from, reverse(received->path) };
}

void ucma_capture_arrival(const struct ucma_peer *peer, const struct ucma_id *id,
			  const struct ucma_message *message)
{
	struct view view = view_of(peer, message);

	if (!is_on(peer->service) ||
	    fab_capture_includes(peer->service->adapter->subnet, peer->entry.key >> 1))
		return;
	if (id)
		ucma_capture(id, message, false);
	else
		record(&view, message, false);
}

void ucma_capture_answer(const struct ucma_peer *peer, const struct ucma_message *question,
			 const struct ucma_message *answer)
{
	struct view view = view_of(peer, question);

	if (is_on(peer->service))
		record(&view, answer, true);
}
