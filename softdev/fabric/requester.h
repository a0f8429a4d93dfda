/* SPDX-License-Identifier: BSD-2-Clause */
/* The sending half of a QP. All under the lock. */
#ifndef FABRIC_REQUESTER_H
#define FABRIC_REQUESTER_H

#include "softdev/fabric/memory.h"
#include "softdev/fabric/operations.h"
#include "softdev/fabric/peer.h"
#include "softdev/fabric/qp.h"

static inline struct fab_request *fab_request_at(const struct fab_qp *qp, uint32_t index)
{
	return fab_ring_slot(&qp->sq.ring, index);
}

static inline uint32_t fab_request_target(const struct fab_qp *qp,
					  const struct fab_request *request)
{
	return fab_is_connectionless(qp->init.transport) ? request->remote_number
							 : qp->attr.dest_qp_num;
}

/* A Q_Key with its top bit set stands for the QP's own. */
static inline uint32_t fab_request_qkey(const struct fab_qp *qp, const struct fab_request *request)
{
	bool own = request->qkey >> 31 && qp->init.transport != FAB_DC_INITIATOR;

	return own ? qp->attr.qkey : request->qkey;
}

static inline uint8_t fab_request_packet_flags(const struct fab_request *request)
{
	return request->flags & IBV_SEND_SOLICITED ? FAB_PACKET_SOLICITED : 0;
}

/* The fields that every packet of a message shares. Not for UD. */
static inline void fab_request_describe(const struct fab_qp *qp, const struct fab_request *request,
					enum fab_transport transport, struct fab_packet *packet)
{
	bool connected = !fab_is_connectionless(transport);

	packet->opcode = request->opcode;
	packet->transport = transport;
	packet->path_mtu = qp->attr.path_mtu;
	packet->dest_qpn = connected ? qp->attr.dest_qp_num : request->remote_number;
	packet->src_qpn = qp->number;
	packet->srqn = transport == FAB_XRC_SEND ? MIN(request->remote_number, UINT16_MAX) : 0;
	packet->psn = connected ? qp->next_psn : fab_request_qkey(qp, request);
	packet->length = request->length;
	packet->immediate = request->imm_data;
	packet->remote_addr = request->remote_addr;
	packet->rkey = request->rkey;
}

/* Copies part of a request's data to bytes. A fault is explained. */
static inline bool fab_request_gather(const struct fab_qp *qp, const struct fab_request *request,
				      uint32_t offset, void *bytes, uint32_t size)
{
	struct fab_sge_list list = { request->sge, request->num_sge, qp->init.pd };

	if (!(request->flags & IBV_SEND_INLINE))
		return fab_sge_copy(&list, offset, bytes, size, false, qp->number);
	fab_copy(bytes, (const char *)request->sge + offset, size);
	return true;
}

/* Completes the oldest request. */
static inline void fab_request_retire(struct fab_qp *qp, enum ibv_wc_status status)
{
	const struct fab_request *request = fab_request_at(qp, qp->retired);
	const struct fab_operation *operation = &fab_operations[request->opcode];
	bool succeeded = status == IBV_WC_SUCCESS;
	struct fab_completion *completion;

	fab_count(qp->counters[operation->counted], succeeded, request->length);
	if (succeeded && operation->kind != FAB_OP_LOCAL)
		fab_count_traffic(FAB_SENT, request->length);
	if (request->flags & IBV_SEND_SIGNALED || qp->init.signal_all || !succeeded) {
		completion = fab_cq_reserve(qp->init.send_cq, qp->number, request->wr_id);
		completion->wc.status = status;
		completion->wc.opcode = operation->wc_opcode;
		completion->wc.byte_len = request->length;
		completion->driver = qp->sq.driver;
		completion->send_index = qp->retired;
		completion->is_send = true;
		fab_cq_publish(qp->init.send_cq, completion, false);
	}
	qp->retired++;
	qp->refused_since = 0;
}

/* ---- requester.c: sending ---- */

/* Sends what it can, and arranges to go on when it can send more. */
void fab_transmit(struct fab_qp *qp);

/* Arranges for fab_transmit() shortly, from outside the caller's work. */
void fab_transmit_soon(struct fab_qp *qp);
void fab_wait_for_peer(struct fab_qp *qp, struct fab_peer *peer);

/* ---- answers.c: completing, retrying and failing ---- */

/* It reads the packet only for a response, since that takes a cache miss. */
void fab_handle_acceptance(struct fab_qp *qp, bool last, const struct fab_link *link,
			   struct fab_packet *packet);
void fab_handle_refusal(struct fab_qp *qp, const struct fab_packet *packet);

/* For how long a request may go unanswered; UINT64_MAX if for ever. */
uint64_t fab_patience_ns(const struct fab_qp *qp, enum fab_reason reason);

/* The oldest request has found nobody to answer it; it is retried, or it fails. */
void fab_handle_silence(struct fab_qp *qp, enum fab_reason reason);

/* Completes the oldest request in error, and so fails the QP. */
void fab_request_fail(struct fab_qp *qp, enum ibv_wc_status status);

void fab_requests_init(struct fab_qp *qp);
void fab_requests_flush(struct fab_qp *qp);
void fab_requests_discard(struct fab_qp *qp);

/* On entering SQD, and whenever requests retire in it. */
void fab_requests_drain(struct fab_qp *qp);
void fab_requests_check_drained(struct fab_qp *qp);

/* ---- direct.c: reaching the target's memory without its responder ---- */

/* Whether it is worth waiting for the QP's earlier packets, to try a direct copy. */
bool fab_direct_is_likely(const struct fab_qp *qp, const struct fab_peer *peer);

/* Does a whole read, write or atomic, or returns false and leaves it to the responder. */
bool fab_direct_execute(struct fab_qp *qp, struct fab_peer *peer,
			const struct fab_request *request);

#endif
