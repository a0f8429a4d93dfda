// SPDX-License-Identifier: BSD-2-Clause
/* For `anyverbs run --capture`: each connection message as its MAD (IBTA chapter 12). */
#include "softdev/capture/capture.h"

#include "softdev/cm/datagrams.h"
#include "softdev/kernel/ucma/cm.h"
#include "softdev/subnet/faults.h"

#define GSI_QKEY 0x80010000

enum {
	GSI_QPN = 1,
};

/* What this process knows of a connection. */
struct view {
	const struct ucma_service *service;
	uint64_t key; /* as in struct ucma_connection's entry */
	fab_port_id port, far_port;
	struct ibv_path_record path; /* from here; zeroed if not known */
	bool has_replied;	     /* the responder has sent a REP */
};

static void make_mad(const struct view *view, const struct ucma_message *message,
		     const struct capture_path *wire, bool is_outgoing, uint8_t *mad)
{
	bool asks = view->key >> 32 & 1, from_requester = asks == is_outgoing;
	/* Both ends work out the same, by mixing the requester's process and its number. */
	uint64_t process = asks ? fab_self(view->service->adapter->subnet) : view->key >> 33;
	uint64_t ids = (process << 32 | (uint32_t)view->key) * UINT64_C(0x9e3779b97f4a7c15);
	uint32_t requester = ids >> 32, responder = ~requester;
	bool is_closing = message->type == UCMA_DREQ || message->type == UCMA_DREP;
	struct cm_envelope envelope = {
		.sender_id = from_requester ? requester : responder,
		.receiver_id = from_requester ? responder : requester,
		.receiver_qpn = message->qp_number,
		.transaction = (uint64_t)is_closing << 32 | requester,
		.sender_guid = wire->requester.guid,
		.service = be64toh(message->path.service_id ?: view->path.service_id),
		.about = ABOUT_OTHER,
	};

	if (from_requester == view->has_replied)
		envelope.about = from_requester ? ABOUT_REP : ABOUT_REQ;
	cm_encode(message, &envelope, mad);
}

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
	uint8_t mad[MAD_SIZE];

	/* A port that is down sends nothing. */
	if (fab_path_obstacle(subnet, view->port, view->port) && is_outgoing)
		return;
	fab_capture_complete_path(subnet, &record.path, is_outgoing ? view->port : view->far_port,
				  is_outgoing ? view->far_port : view->port);
	make_mad(view, message, &record.path, is_outgoing, mad);
	fab_capture_write(subnet, &record, mad);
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
