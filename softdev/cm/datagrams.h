/* SPDX-License-Identifier: BSD-2-Clause */
/* The processes' messages as the datagrams that a kernel would send, and the other way round. */
#ifndef CM_DATAGRAMS_H
#define CM_DATAGRAMS_H

#include "softdev/cm/mad.h"
#include "softdev/cm/wire.h"

/* What a datagram says that a process's message does not. */
struct cm_envelope {
	uint32_t sender_id, receiver_id;
	uint32_t receiver_qpn; /* of a DREQ */
	uint64_t transaction, sender_guid, service;
	enum {
		ABOUT_REQ,
		ABOUT_REP,
		ABOUT_OTHER
	} about; /* of a REJ */
};

/* Gives NULL, or else what is wrong with it. */
const char *cm_decode(const uint8_t *mad, struct ucma_message *message,
		      struct cm_envelope *envelope);
void cm_encode(const struct ucma_message *message, const struct cm_envelope *envelope,
	       uint8_t *mad);

/* An MRA, which says that a request has come and that its answer will be slow. */
bool cm_is_receipt(const uint8_t *mad);
void cm_encode_receipt(const struct cm_envelope *envelope, uint8_t *mad);

#endif
