// SPDX-License-Identifier: BSD-2-Clause
/* The connection manager's datagrams (IBTA 12.6 and 12.11), to and from the processes' messages. */
#include "softdev/cm/datagrams.h"

#include "softdev/adapter/port.h"

enum {
	CM_VERSION = 2,
	CM_RECEIPT = 0x11, /* MRA */
	SENDER_ID = BYTES(0, 4),
	RECEIVER_ID = BYTES(4, 4),

	REQ_SERVICE = BYTES(8, 8),
	REQ_GUID = BYTES(16, 8),
	REQ_QPN = BYTES(32, 3),
	REQ_RESPONDER_RESOURCES = BYTES(35, 1),
	REQ_INITIATOR_DEPTH = BYTES(39, 1),
	REQ_RECEIVER_TIMEOUT = BITS(43, 0, 5),
	REQ_TRANSPORT = BITS(43, 5, 2),
	REQ_FLOW_CONTROL = BITS(43, 7, 1),
	REQ_PSN = BYTES(44, 3),
	REQ_SENDER_TIMEOUT = BITS(47, 0, 5),
	REQ_RETRIES = BITS(47, 5, 3),
	REQ_PKEY = BYTES(48, 2),
	REQ_MTU = BITS(50, 0, 4),
	REQ_RNR_RETRIES = BITS(50, 5, 3),
	REQ_CM_RETRIES = BITS(51, 0, 4),
	REQ_SRQ = BITS(51, 4, 1),
	REQ_EXTENDED_TRANSPORT = BITS(51, 5, 3),
	REQ_SLID = BYTES(52, 2),
	REQ_DLID = BYTES(54, 2),
	REQ_SGID_AT = 56,
	REQ_DGID_AT = 72,
	REQ_FLOW_LABEL = BITS(88, 0, 20),
	REQ_RATE = BITS(91, 2, 6),
	REQ_TRAFFIC_CLASS = BYTES(92, 1),
	REQ_HOP_LIMIT = BYTES(93, 1),
	REQ_SL = BITS(94, 0, 4),
	REQ_IS_LOCAL = BITS(94, 4, 1),
	REQ_ACK_TIMEOUT = BITS(95, 0, 5),

	RECEIPT_TIMEOUT = BITS(9, 0, 5),

	REJ_ABOUT = BITS(8, 0, 2),
	REJ_DETAIL_LENGTH = BITS(9, 0, 7),
	REJ_REASON = BYTES(10, 2),
	REJ_GUID = BYTES(12, 8), /* the detail of a timeout */

	REP_QPN = BYTES(12, 3),
	REP_XRC_QPN = BYTES(16, 3),
	REP_PSN = BYTES(20, 3),
	REP_RESPONDER_RESOURCES = BYTES(24, 1),
	REP_INITIATOR_DEPTH = BYTES(25, 1),
	REP_FLOW_CONTROL = BITS(26, 7, 1),
	REP_RNR_RETRIES = BITS(27, 0, 3),
	REP_SRQ = BITS(27, 3, 1),
	REP_GUID = BYTES(28, 8),

	DREQ_QPN = BYTES(8, 3),

	SIDR_REQ_PKEY = BYTES(4, 2),
	SIDR_REP_STATUS = BYTES(4, 1),
	SIDR_REP_QPN = BYTES(8, 3),
	SIDR_REP_SERVICE = BYTES(12, 8),
	SIDR_REP_QKEY = BYTES(20, 4),
};

/* As Linux's rdma_cm has them. A timeout is 4.096 us times two to its power. */
enum {
	RESPONSE_TIMEOUT = 20,
	SLOW_RESPONSE_TIMEOUT = 24,
	CM_RETRIES = 15,
};

enum {
	TRANSPORT_RC,
	TRANSPORT_UC,
	TRANSPORT_EXTENDED = 3,
	EXTENDED_XRC = 1,
};

/* Private data ends each message. The vendor of ECE is strewn over three bytes that were spare. */
static const struct format {
	uint16_t attribute;
	uint8_t data_size;
	uint8_t vendor_at[3];
} formats[] = {
	[UCMA_REQ] = { 0x10, UCMA_REQ_DATA, { 5, 6, 7 } },
	[UCMA_REJ] = { 0x12, UCMA_REJ_DATA },
	[UCMA_REP] = { 0x13, UCMA_REP_DATA, { 15, 19, 23 } },
	[UCMA_RTU] = { 0x14 },
	[UCMA_DREQ] = { 0x15 },
	[UCMA_DREP] = { 0x16 },
	[UCMA_SIDR_REQ] = { 0x17, UCMA_SIDR_REQ_DATA },
	[UCMA_SIDR_REP] = { 0x18, UCMA_SIDR_REP_DATA },
};

/* ---- Decoding ---- */

static const char *decode_request(const uint8_t *body, struct ucma_message *message)
{
	unsigned int transport = field_get(body, REQ_TRANSPORT), mtu = field_get(body, REQ_MTU);
	struct ibv_path_record *path = &message->path;

	if (transport == TRANSPORT_EXTENDED &&
	    field_get(body, REQ_EXTENDED_TRANSPORT) == EXTENDED_XRC)
		message->qp_type = IBV_QPT_XRC_SEND;
	else if (transport <= TRANSPORT_UC)
		message->qp_type = transport == TRANSPORT_RC ? IBV_QPT_RC : IBV_QPT_UC;
	else
		return "its transport is not RC, UC or XRC";
	if (mtu < IBV_MTU_256 || mtu > PORT_MAX_MTU)
		return "its path has no valid MTU";
	message->qp_number = field_get(body, REQ_QPN);
	message->psn = field_get(body, REQ_PSN);
	message->responder_resources = field_get(body, REQ_RESPONDER_RESOURCES);
	message->initiator_depth = field_get(body, REQ_INITIATOR_DEPTH);
	message->flow_control = field_get(body, REQ_FLOW_CONTROL);
	message->retry_count = field_get(body, REQ_RETRIES);
	message->rnr_retry_count = field_get(body, REQ_RNR_RETRIES);
	message->srq = field_get(body, REQ_SRQ);
	path->flowlabel_hoplimit =
		htobe32(field_get(body, REQ_FLOW_LABEL) << 8 | field_get(body, REQ_HOP_LIMIT));
	path->tclass = field_get(body, REQ_TRAFFIC_CLASS);
	path->qosclass_sl = htobe16(field_get(body, REQ_SL));
	path->mtu = path_exactly(mtu);
	path->rate = path_exactly(field_get(body, REQ_RATE));
	path->packetlifetime = path_exactly(MAX(field_get(body, REQ_ACK_TIMEOUT), 1) - 1);
	return NULL;
}

static void decode_reply(const uint8_t *body, struct ucma_message *message)
{
	message->qp_number = field_get(body, REP_QPN) ?: field_get(body, REP_XRC_QPN);
	message->psn = field_get(body, REP_PSN);
	message->responder_resources = field_get(body, REP_RESPONDER_RESOURCES);
	message->initiator_depth = field_get(body, REP_INITIATOR_DEPTH);
	message->flow_control = field_get(body, REP_FLOW_CONTROL);
	message->rnr_retry_count = field_get(body, REP_RNR_RETRIES);
	message->srq = field_get(body, REP_SRQ);
}

static void decode_rejection(const uint8_t *body, struct ucma_message *message)
{
	message->status = MIN(field_get(body, REJ_REASON), UINT8_MAX);
	message->cause = message->status == UCMA_REJ_INVALID_SERVICE_ID ? UCMA_NO_LISTENER
			 : message->status == UCMA_REJ_TIMEOUT		? UCMA_PEER_GAVE_UP
									: UCMA_PEER_REJECTED;
}

static void decode_service_reply(const uint8_t *body, struct ucma_message *message)
{
	message->status = field_get(body, SIDR_REP_STATUS);
	message->cause =
		message->status == UCMA_SIDR_UNSUPPORTED ? UCMA_NO_LISTENER : UCMA_PEER_REJECTED;
	message->qp_number = field_get(body, SIDR_REP_QPN);
	message->qkey = field_get(body, SIDR_REP_QKEY);
}

bool cm_is_receipt(const uint8_t *mad)
{
	return field_get(mad, MAD_ATTRIBUTE) == CM_RECEIPT;
}

const char *cm_decode(const uint8_t *mad, struct ucma_message *message,
		      struct cm_envelope *envelope)
{
	const uint8_t *body = mad + MAD_HEADER_SIZE;
	const struct format *format = formats;

	while (format->attribute != field_get(mad, MAD_ATTRIBUTE))
		if (++format == formats + ARRAY_SIZE(formats))
			return "preloaded processes have no such message";
	if (field_get(mad, MAD_BASE_VERSION) != 1 ||
	    field_get(mad, MAD_CLASS_VERSION) != CM_VERSION ||
	    field_get(mad, MAD_METHOD) != MAD_SEND || field_get(mad, MAD_IS_RESPONSE))
		return "its version or its method is wrong";
	*message = (struct ucma_message){ .type = format - formats };
	*envelope =
		(struct cm_envelope){ field_get(body, SENDER_ID), field_get(body, RECEIVER_ID) };
	memcpy(message->data, mad + MAD_SIZE - format->data_size, format->data_size);
	if (format->vendor_at[0]) {
		for (size_t i = 0; i < sizeof(format->vendor_at); i++)
			message->ece_vendor = message->ece_vendor << 8 | body[format->vendor_at[i]];
		message->ece_options = field_get(mad, MAD_MODIFIER);
	}
	switch (message->type) {
	case UCMA_REQ:
	case UCMA_SIDR_REQ:
		envelope->receiver_id = 0;
		message->qp_type = IBV_QPT_UD;
		message->path.service_id = htobe64(field_get(body, REQ_SERVICE));
		return message->type == UCMA_REQ ? decode_request(body, message) : NULL;
	case UCMA_REP:
		decode_reply(body, message);
		return NULL;
	case UCMA_REJ:
		decode_rejection(body, message);
		return NULL;
	case UCMA_SIDR_REP: /* it names only the request */
		*envelope = (struct cm_envelope){ .receiver_id = envelope->sender_id };
		decode_service_reply(body, message);
		return NULL;
	default:
		return NULL;
	}
}

/* ---- Encoding ---- */

static uint8_t *begin(uint8_t *mad, uint16_t attribute, const struct cm_envelope *envelope)
{
	uint8_t *body = mad + MAD_HEADER_SIZE;

	memset(mad, 0, MAD_SIZE);
	field_set(mad, MAD_BASE_VERSION, 1);
	field_set(mad, MAD_CLASS, MAD_CONNECTIONS);
	field_set(mad, MAD_CLASS_VERSION, CM_VERSION);
	field_set(mad, MAD_METHOD, MAD_SEND);
	field_set(mad, MAD_TRANSACTION, envelope->transaction);
	field_set(mad, MAD_ATTRIBUTE, attribute);
	field_set(body, SENDER_ID, envelope->sender_id);
	if (attribute != formats[UCMA_REQ].attribute)
		field_set(body, RECEIVER_ID, envelope->receiver_id);
	return body;
}

static void encode_path(const struct ibv_path_record *path, uint8_t *body)
{
	uint32_t flow_and_hops = be32toh(path->flowlabel_hoplimit);
	bool is_local = (flow_and_hops & UINT8_MAX) <= 1;

	field_set(body, REQ_PKEY, be16toh(path->pkey));
	field_set(body, REQ_MTU, path->mtu);
	field_set(body, REQ_SLID, is_local ? be16toh(path->slid) : PERMISSIVE_LID);
	field_set(body, REQ_DLID, is_local ? be16toh(path->dlid) : PERMISSIVE_LID);
	memcpy(body + REQ_SGID_AT, &path->sgid, sizeof(path->sgid));
	memcpy(body + REQ_DGID_AT, &path->dgid, sizeof(path->dgid));
	field_set(body, REQ_FLOW_LABEL, flow_and_hops >> 8);
	field_set(body, REQ_RATE, path->rate);
	field_set(body, REQ_TRAFFIC_CLASS, path->tclass);
	field_set(body, REQ_HOP_LIMIT, flow_and_hops);
	field_set(body, REQ_SL, be16toh(path->qosclass_sl));
	field_set(body, REQ_IS_LOCAL, is_local);
	field_set(body, REQ_ACK_TIMEOUT, ucma_path_timeout(path));
}

static void encode_request(const struct ucma_message *message, uint8_t *body)
{
	bool is_xrc = message->qp_type == IBV_QPT_XRC_SEND;

	field_set(body, REQ_TRANSPORT,
		  is_xrc			   ? TRANSPORT_EXTENDED
		  : message->qp_type == IBV_QPT_UC ? TRANSPORT_UC
						   : TRANSPORT_RC);
	field_set(body, REQ_EXTENDED_TRANSPORT, is_xrc ? EXTENDED_XRC : 0);
	field_set(body, REQ_QPN, message->qp_number);
	field_set(body, REQ_PSN, message->psn);
	field_set(body, REQ_RESPONDER_RESOURCES, message->responder_resources);
	field_set(body, REQ_INITIATOR_DEPTH, message->initiator_depth);
	field_set(body, REQ_FLOW_CONTROL, message->flow_control);
	field_set(body, REQ_RETRIES, message->retry_count);
	field_set(body, REQ_RNR_RETRIES, message->rnr_retry_count);
	field_set(body, REQ_SRQ, message->srq);
	field_set(body, REQ_SENDER_TIMEOUT, RESPONSE_TIMEOUT);
	field_set(body, REQ_RECEIVER_TIMEOUT, RESPONSE_TIMEOUT);
	field_set(body, REQ_CM_RETRIES, CM_RETRIES);
	encode_path(&message->path, body);
}

static void encode_reply(const struct ucma_message *message, uint8_t *body)
{
	field_set(body, message->qp_type == IBV_QPT_XRC_RECV ? REP_XRC_QPN : REP_QPN,
		  message->qp_number);
	field_set(body, REP_PSN, message->psn);
	field_set(body, REP_RESPONDER_RESOURCES, message->responder_resources);
	field_set(body, REP_INITIATOR_DEPTH, message->initiator_depth);
	field_set(body, REP_FLOW_CONTROL, message->flow_control);
	field_set(body, REP_RNR_RETRIES, message->rnr_retry_count);
	field_set(body, REP_SRQ, message->srq);
}

void cm_encode(const struct ucma_message *message, const struct cm_envelope *envelope, uint8_t *mad)
{
	const struct format *format = &formats[message->type];
	uint8_t *body = begin(mad, format->attribute, envelope);

	memcpy(mad + MAD_SIZE - format->data_size, message->data, format->data_size);
	if (format->vendor_at[0]) {
		for (size_t i = 0; i < sizeof(format->vendor_at); i++)
			body[format->vendor_at[i]] = message->ece_vendor >> (16 - 8 * i);
		field_set(mad, MAD_MODIFIER, message->ece_options);
	}
	switch (message->type) {
	case UCMA_REQ:
		field_set(body, REQ_SERVICE, envelope->service);
		field_set(body, REQ_GUID, envelope->sender_guid);
		encode_request(message, body);
		break;
	case UCMA_REP:
		field_set(body, REP_GUID, envelope->sender_guid);
		encode_reply(message, body);
		break;
	case UCMA_REJ:
		field_set(body, REJ_ABOUT, envelope->about);
		field_set(body, REJ_REASON, message->status);
		if (message->status == UCMA_REJ_TIMEOUT) {
			field_set(body, REJ_DETAIL_LENGTH, sizeof(envelope->sender_guid));
			field_set(body, REJ_GUID, envelope->sender_guid);
		}
		break;
	case UCMA_DREQ:
		field_set(body, DREQ_QPN, envelope->receiver_qpn);
		break;
	case UCMA_SIDR_REQ:
		field_set(body, RECEIVER_ID, 0);
		field_set(body, SIDR_REQ_PKEY, PORT_PKEY);
		field_set(body, REQ_SERVICE, envelope->service);
		break;
	case UCMA_SIDR_REP:
		field_set(body, SENDER_ID, envelope->receiver_id);
		field_set(body, RECEIVER_ID, 0);
		field_set(body, SIDR_REP_STATUS, message->status);
		field_set(body, SIDR_REP_QPN, message->qp_number);
		field_set(body, SIDR_REP_SERVICE, envelope->service);
		field_set(body, SIDR_REP_QKEY, message->qkey);
		break;
	default:
		break;
	}
}

void cm_encode_receipt(const struct cm_envelope *envelope, uint8_t *mad)
{
	field_set(begin(mad, CM_RECEIPT, envelope), RECEIPT_TIMEOUT, SLOW_RESPONSE_TIMEOUT);
}
