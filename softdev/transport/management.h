/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * QP0 and QP1. Every port has those numbers, so the fabric cannot route by them. A guest's are
 * ordinary UD QPs, whose datagrams leave and enter the transport here. The caller holds no lane's
 * lock.
 */
#ifndef TRANSPORT_MANAGEMENT_H
#define TRANSPORT_MANAGEMENT_H

#include "softdev/transport/transport.h"

struct fab_datagram {
	struct fab_address address; /* as its sender gave it */
	uint16_t source_lid;	    /* of one that is delivered */
	uint32_t qpn;		    /* at the other end */
	uint32_t length;
	const void *bytes;
};

/* It runs with the lane's lock. If it gives false, the QP waits and offers the datagram again. */
typedef bool fab_diversion(void *cookie, const struct fab_datagram *datagram);

#pragma GCC visibility push(default)

/* Whatever the QP sends to the numbers 0 and 1 goes to `divert`, until that is set to NULL. */
void fab_qp_divert(struct fab_qp *qp, fab_diversion *divert, void *cookie);

/* False if the QP is not ready, or has no receive that can take it. No Q_Key is compared. */
bool fab_qp_deliver(struct fab_qp *qp, const struct fab_datagram *datagram);

#pragma GCC visibility pop

#endif
