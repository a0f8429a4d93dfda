/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Shortcuts for the requests whose latency is mostly our own instructions: an RC send of one
 * packet, and an RC write to a mapped buffer. Each does just what the general path would, or
 * declines before it has changed anything, so errors have one source. All under the lock.
 */
#ifndef FABRIC_EXPRESS_H
#define FABRIC_EXPRESS_H

#include "softdev/fabric/buffer.h"
#include "softdev/fabric/requester.h"

/* Ordinary memory of this process that a key allows, or NULL. */
static inline void *fab_express_local(const struct ibv_sge *sge, uint32_t length, uint32_t pd,
				      unsigned int rights)
{
	struct fab_access access = { sge->addr, length, sge->lkey, pd, rights };
	const struct fab_key *entry = fab_key_find(sge->lkey);

	if (unlikely(!entry || entry->owner != fab.id || !entry->ordinary ||
		     fab_key_permits(entry, &access)))
		return NULL;
	return u64_to_pointer(entry->memory + (sge->addr - entry->iova));
}

static inline const void *fab_express_source(const struct fab_qp *qp,
					     const struct fab_request *request)
{
	if (request->flags & IBV_SEND_INLINE)
		return request->sge;
	if (unlikely(request->num_sge != 1))
		return NULL;
	return fab_express_local(request->sge, request->length, qp->init.pd, 0);
}

/* Names the line that fab_send_ring_prepare() will fetch for the next request. */
static inline void fab_express_guess(struct fab_qp *qp, const void *line)
{
	atomic_store_explicit(&qp->sq.next_line, line, memory_order_relaxed);
}

static inline bool fab_express_send(struct fab_qp *qp, struct fab_peer *peer,
				    const struct fab_request *request)
{
	struct fab_room room;
	const void *source;

	if (request->length > peer->link.max_fragment || qp->reads_in_flight || !peer->link.header)
		return false;
	source = fab_express_source(qp, request);
	if (unlikely(!source || !fab_link_find_room(&peer->link, 0, request->length, &room)))
		return false;
	fab_copy_to_link(room.payload, source, request->length);
	fab_request_describe(qp, request, FAB_RC, room.packet);
	room.packet->size = request->length;
	room.flags |= fab_request_packet_flags(request) | FAB_PACKET_WAKE | FAB_PACKET_LAST;
	fab_peer_send(peer, &room, 0, qp);
	fab_express_guess(qp, fab_link_next(&peer->link));
	qp->next_psn = (qp->next_psn + 1) & FAB_PSN_MASK;
	qp->in_flight++;
	qp->sent++;
	return true;
}

/* Where a held key lets a write go, if the target is as the last direct copy found it. */
static inline void *fab_express_target(const struct fab_qp *qp, const struct fab_peer *peer,
				       const struct fab_request *request)
{
	const struct fab_endpoint *target = qp->express.target;
	struct fab_access access = { request->remote_addr, request->length, request->rkey,
				     target->domain, IBV_ACCESS_REMOTE_WRITE };
	struct fab_span span;

	/* Pairs with the store in issue_ticket(), as in the direct path. */
	if (unlikely(atomic_load(&target->direct_ticket) != qp->express.write_ticket ||
		     fab_resolve_region(&access, &span) || span.region->owner != peer->id ||
		     !fab_node_lives(peer->node, peer->id)))
		return NULL;
	return fab_buffer_reach(peer, &span);
}

static inline bool fab_express_write(struct fab_qp *qp, struct fab_peer *peer,
				     const struct fab_request *request)
{
	const void *source;
	void *target;

	if (!qp->express.write_ticket || qp->in_flight || request->length - 1 >= FAB_MAX_MESSAGE)
		return false;
	source = fab_express_source(qp, request);
	if (unlikely(!source))
		return false;
	fab_hold(request->rkey, qp->attr.dest_qp_num);
	target = fab_express_target(qp, peer, request);
	if (likely(target))
		fab_place(target, source, request->length);
	fab_unhold();
	if (unlikely(!target))
		return false;
	fab_express_guess(qp, (char *)target + request->length - 1);
	fab_count_in_stats(peer->stats, request->length);
	qp->sent++;
	fab_request_retire(qp, IBV_WC_SUCCESS);
	return true;
}

/* Sends the request at qp->sent, of a QP that has nothing else waiting. */
static inline bool fab_express_transmit(struct fab_qp *qp)
{
	const struct fab_request *request = fab_request_at(qp, qp->sent);
	struct fab_peer *peer = qp->peer;

	if (unlikely(!qp->express.node || peer->id != qp->express.node || request->refusal))
		return false;
	if (request->opcode == IBV_WR_SEND)
		return fab_express_send(qp, peer, request);
	return request->opcode == IBV_WR_RDMA_WRITE && fab_express_write(qp, peer, request);
}

/* Completes the oldest request, whose last packet has been accepted and brings nothing back. */
static inline bool fab_express_accept(struct fab_qp *qp, bool last)
{
	if (unlikely(!qp->express.node || !last || qp->reads_in_flight))
		return false;
	qp->in_flight--;
	fab_request_retire(qp, IBV_WC_SUCCESS);
	return true;
}

/* Places a send that is whole in its packet, in the first part of a receive. */
static inline bool fab_express_receive(const struct fab_packet *packet, const void *payload)
{
	const struct fab_receive *receive;
	struct fab_completion *completion;
	struct fab_endpoint *endpoint;
	struct fab_qp *qp;
	struct fab_rq *rq;
	void *memory;

	if (packet->opcode != IBV_WR_SEND || packet->transport != FAB_RC ||
	    packet->size != packet->length)
		return false;
	qp = fab_local_endpoint(packet->dest_qpn, FAB_RC);
	if (unlikely(!qp))
		return false;
	endpoint = qp->endpoint;
	rq = qp->rq;
	receive = fab_ring_slot(&rq->ring.ring, rq->taken);
	/* The load of posted pairs with fab_rq_submit(). */
	if (unlikely(!qp->express.receiving || endpoint->peer_qpn != packet->src_qpn ||
		     endpoint->next_psn != packet->psn || endpoint->next_offset ||
		     endpoint->path_mtu != packet->path_mtu || qp->landing.rq || rq->limit ||
		     atomic_load(&rq->ring.posted) == rq->taken || !receive->num_sge ||
		     receive->sge[0].length < packet->length))
		return false;
	memory = fab_express_local(receive->sge, packet->length, rq->pd, IBV_ACCESS_LOCAL_WRITE);
	if (unlikely(!memory))
		return false;

	fab_place(memory, payload, packet->length);
	rq->taken++;
	endpoint->next_psn = (packet->psn + 1) & FAB_PSN_MASK;
	qp->landing.rq = rq;
	qp->landing.wr_id = receive->wr_id;
	completion = fab_landing_completion(&qp->landing);
	completion->wc.byte_len = packet->length;
	completion->wc.src_qp = packet->src_qpn;
	completion->wc.slid = fab.identity.lid;
	fab_landing_complete(&qp->landing, completion, packet->flags & FAB_PACKET_SOLICITED);
	fab_count_traffic(FAB_RECEIVED, packet->length);
	return true;
}

#endif
