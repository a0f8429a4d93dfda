/* SPDX-License-Identifier: BSD-2-Clause */
/* Unreliable datagrams and multicast. All under the lock. */
#ifndef FABRIC_DATAGRAM_H
#define FABRIC_DATAGRAM_H

#include "softdev/fabric/qp.h"

/* True once the datagram is on its way, or lost. Otherwise the QP is waiting, or has failed. */
bool fab_datagram_send(struct fab_qp *qp, const struct fab_request *request);
void fab_datagram_receive(const struct fab_packet *packet, void *payload);

#endif
