/* SPDX-License-Identifier: BSD-2-Clause */
/* The receiving half of a QP. All under the lock. */
#ifndef FABRIC_RESPONDER_H
#define FABRIC_RESPONDER_H

#include "softdev/fabric/memory.h"
#include "softdev/fabric/operations.h"
#include "softdev/fabric/rq.h"

/* Executes a packet, or writes a verdict in it. */
void fab_respond(struct fab_packet *packet, void *payload, struct fab_landing *link_landing);

enum ibv_wc_status fab_landing_too_short(const struct fab_landing *landing, uint32_t length);

/* Fills part of a receive, for a message of `length` bytes in all. A failure is explained. */
static inline enum ibv_wc_status fab_landing_fill(const struct fab_landing *landing,
						  uint32_t length, uint32_t offset, void *bytes,
						  uint32_t size)
{
	struct fab_sge_list list = { landing->sge, landing->num_sge, landing->rq->pd };

	if (unlikely(length > landing->capacity))
		return fab_landing_too_short(landing, length);
	return fab_sge_copy(&list, offset, bytes, size, true, landing->qpn) ? IBV_WC_SUCCESS
									    : IBV_WC_LOC_PROT_ERR;
}

#endif
