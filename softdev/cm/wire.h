/* SPDX-License-Identifier: BSD-2-Clause */
/* The messages between processes. They follow InfiniBand's connection manager (IBTA chapter 12). */
#ifndef UCMA_WIRE_H
#define UCMA_WIRE_H

#include <infiniband/sa.h>

#include "common/util.h"
#include "softdev/cm/address.h"
#include "softdev/subnet/topology.h"

enum ucma_message_type {
	UCMA_REQ,
	UCMA_REP,
	UCMA_RTU,
	UCMA_REJ,
	UCMA_DREQ,
	UCMA_DREP,
	UCMA_SIDR_REQ,
	UCMA_SIDR_REP,
};

/* Private data always arrives at its message's full size, padded with zeros. */
enum {
	UCMA_REQ_DATA = 92,
	UCMA_REP_DATA = 196,
	UCMA_REJ_DATA = 148,
	UCMA_SIDR_REQ_DATA = 216,
	UCMA_SIDR_REP_DATA = 136,
};

/* The status of a REJ. */
enum {
	UCMA_REJ_TIMEOUT = 4,
	UCMA_REJ_INVALID_SERVICE_ID = 8,
	UCMA_REJ_CONSUMER = 28,
	UCMA_REJ_VENDOR_OPTION = 35,
};

/* The status of a SIDR_REP. */
enum {
	UCMA_SIDR_SUCCESS,
	UCMA_SIDR_UNSUPPORTED,
	UCMA_SIDR_REJECT,
};

/* Why an event reports an error. A status alone does not tell these apart. */
enum ucma_cause {
	UCMA_NO_ERROR,
	UCMA_ADDRESS_UNKNOWN,
	UCMA_NO_SOURCE,
	UCMA_DEVICE_WITHOUT_CM,
	UCMA_IPOIB_ON_ETHERNET,
	UCMA_NO_PATH,
	UCMA_PATH_TO_NOBODY,
	UCMA_NO_SERVICE_RECORD,
	UCMA_NO_LISTENER,
	UCMA_LISTENER_ELSEWHERE,
	UCMA_LISTENER_QP_TYPE,
	UCMA_LISTENER_FULL,
	UCMA_PEER_REJECTED,
	UCMA_PEER_GAVE_UP,
	UCMA_PEER_GONE,
	UCMA_DISCONNECT_UNANSWERED,
	UCMA_QKEY_MISMATCH,
	UCMA_MGID_NOT_MULTICAST,
	UCMA_MGID_OF_IPOIB,
	UCMA_PORT_DOWN,
	UCMA_FAR_PORT_DOWN,
	UCMA_NO_CARRIER,
	UCMA_PARTITION,
	UCMA_LOST_IN_OUTAGE,
	UCMA_UNANSWERED,
};

/* Starts the private data of a request between IP addresses (IBTA annex A11). */
struct ucma_ip_header {
	uint8_t version;
	uint8_t ip_version; /* in the high four bits */
	__be16 source_port;
	uint8_t source[16], destination[16]; /* IPv4 in the last four bytes */
};

/* Change FAB_LAYOUT_VERSION with it. */
struct ucma_message {
	uint32_t connection; /* chosen by the requester; never 0 */
	fab_port_id from, to;
	uint8_t type, from_requester;
	uint8_t status, cause;
	uint8_t qp_type, srq, flow_control;
	uint8_t responder_resources, initiator_depth, retry_count, rnr_retry_count;
	uint8_t repeated; /* its sender may have had an answer since, and gone */
	uint32_t qp_number, psn, qkey;
	uint32_t ece_vendor, ece_options;
	uint32_t listener;	     /* of a request: the id's handle */
	struct ibv_path_record path; /* of a request or its reply, as the sender sees it */
	uint8_t data[UCMA_SIDR_REQ_DATA];
};

enum {
	UCMA_PATH_VALUE = 0x3f /* a path record's MTU, rate and lifetime, without the selector */
};

static inline uint8_t path_exactly(unsigned int value)
{
	return 2 << 6 | (value & UCMA_PATH_VALUE);
}

/* The exponent of the path's round trip, as a QP's timeout is given. */
static inline uint8_t ucma_path_timeout(const struct ibv_path_record *path)
{
	return MIN((path->packetlifetime & UCMA_PATH_VALUE) + 1, 31);
}

/* The IP addresses in a request. False if it has none. */
bool ucma_request_read_header(const struct ucma_message *request, union ucma_address *source,
			      union ucma_address *destination);

/* The answer that turns a request down. Without a listener, the service is unknown. */
struct ucma_message ucma_refusal(bool datagram, enum ucma_cause cause);

#endif
