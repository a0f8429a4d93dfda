/* SPDX-License-Identifier: BSD-2-Clause */
/* The receiving half of every transport but UD. */
#ifndef TRANSPORT_RESPONDER_H
#define TRANSPORT_RESPONDER_H

#include "softdev/transport/peer.h"

/* Executes up to `batch` of a peer's requests, starting with the packet that is there. */
bool requests_serve(struct peer *peer, struct packet *packet, int batch);

/* What a responder makes of a packet. */
struct answer {
	uint8_t verdict; /* enum verdict */
	uint8_t detail;
	bool is_reported; /* a receive has completed with the error, so no event is due */
	bool is_pending;  /* a proxy is at work, and the packet must be served again */
};

static inline struct answer refuse(enum verdict verdict, uint8_t detail)
{
	return (struct answer){ verdict, detail };
}

/* Whether a QP allows a one-sided request, whatever its key says. The direct path asks too. */
static inline struct answer endpoint_check_access(const struct endpoint *endpoint, uint8_t opcode,
						  const struct access *access)
{
	enum operation_kind kind = operations[opcode].kind;

	if (endpoint->kind == FAB_SRD)
		return (struct answer){ VERDICT_ACCEPTED }; /* its keys alone decide */
	if (unlikely(access->rights & ~endpoint->access))
		return refuse(VERDICT_INVALID_REQUEST, REFUSAL_QP_RIGHTS);
	if (kind_expects_response(kind) && !endpoint->responder_resources &&
	    endpoint->kind != FAB_DC_TARGET)
		return refuse(VERDICT_INVALID_REQUEST, REFUSAL_NO_RESOURCES);
	if (unlikely(kind_is_word_sized(kind) && access->address % sizeof(uint64_t)))
		return refuse(VERDICT_INVALID_REQUEST, REFUSAL_MISALIGNED);
	return (struct answer){ VERDICT_ACCEPTED };
}

/* ---- admission.c ---- */

/*
 * Whether a connected QP that awaits this PSN hears such a packet from that port, and whether it
 * then takes any length on that route. The direct path asks both too.
 */
struct answer endpoint_check_partner(struct fab_subnet *subnet, const struct endpoint *endpoint,
				     uint64_t route, fab_port_id port, uint32_t psn, bool is_first);
bool endpoint_fits_route(const struct endpoint *endpoint, uint64_t route);

/* For a packet whose route is not the expected one: finds its receiver, or says why not. */
struct answer packet_admit(struct peer *peer, const struct packet *packet,
			   struct receiver **receiver);

/* Does what a refusal means to the target. receiver is NULL if the packet found none. */
void packet_refused(struct peer *peer, const struct packet *packet, struct receiver *receiver,
		    struct answer answer);

#endif
