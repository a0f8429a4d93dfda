// SPDX-License-Identifier: BSD-2-Clause
/*
 * Whether a QP takes a packet, by the InfiniBand rules, and what a refusal does to it. A connected
 * QP that has taken one knows the route of the next, which then need not come here.
 */
#include "softdev/transport/address.h"
#include "softdev/transport/operations.h"
#include "softdev/transport/requester.h"
#include "softdev/transport/responder.h"
#include "softdev/transport/tap.h"

static const struct answer accepted;

static struct answer ignore(enum refusal why)
{
	return refuse(VERDICT_NO_ANSWER, why);
}

struct answer endpoint_check_partner(struct fab_subnet *subnet, const struct endpoint *endpoint,
				     uint64_t route, fab_port_id port, uint32_t psn, bool is_first)
{
	bool is_reliable = route_transport(route) != FAB_UC;

	if (endpoint->peer_qpn != route_source(route))
		return ignore(REFUSAL_OTHER_PEER);
	if (is_reliable && !endpoint_answers(subnet, endpoint, port))
		return ignore(REFUSAL_NO_ROUTE_BACK);
	/* UC starts afresh with each message. */
	if ((is_reliable || !is_first) && route_psn(route) != psn)
		return ignore(REFUSAL_PSN);
	return accepted;
}

bool endpoint_fits_route(const struct endpoint *endpoint, uint64_t route)
{
	return is_one_to_one(route_transport(route)) && endpoint->kind == route_transport(route) &&
	       endpoint->path_mtu == route_mtu(route);
}

/* What hardware would drop without a word. */
static struct answer check_sender(const struct peer *peer, const struct packet *packet,
				  const struct endpoint *endpoint, const struct fab_qp *qp)
{
	enum fab_transport transport = route_transport(packet->route);

	if (!endpoint_is_receiving(endpoint))
		return ignore(endpoint_state(endpoint) == IBV_QPS_ERR ? REFUSAL_QP_FAILED
								      : REFUSAL_NOT_READY);
	if (is_connectionless(transport) && packet->qkey != qp->attr.qkey)
		return ignore(transport == FAB_SRD ? REFUSAL_QKEY : REFUSAL_DC_KEY);
	if (is_connectionless(transport))
		return accepted;
	return endpoint_check_partner(peer->lane->subnet, endpoint, packet->route, peer->port,
				      route_psn(endpoint->expected),
				      packet->head.flags & PACKET_FIRST);
}

static void establish(struct lane *lane, struct endpoint *endpoint, struct fab_qp *qp, uint32_t qpn)
{
	if (!qp)
		qp = xrc_handle_find(lane, qpn);
	if (qp)
		qp_establish(qp);
	endpoint->established = true;
}

/* A receive that the peer left unfinished serves its next message, unless that goes elsewhere. */
static struct receiver *aim(struct peer *peer, const struct packet *packet, struct fab_qp *qp)
{
	struct receiver *receiver = &peer->receiver;
	uint32_t qpn = route_target(packet->route);
	struct fab_rq *rq =
		qp ? qp->receiver.rq
		   : lane_find_endpoint(peer->lane, packet->head.service, ENDPOINT_XRC_SRQ);

	if (receiver->qpn != qpn || receiver->rq != rq)
		receiver_abort(receiver);
	receiver->endpoint = endpoint_entry(peer->lane->subnet, qpn);
	receiver->qpn = qpn;
	receiver->qp = qp;
	receiver->rq = rq;
	receiver->counter = qp ? qp->receiver.counter : NULL;
	receiver->scatter_limit = qp ? qp->receiver.scatter_limit : 0;
	if (qp || rq) {
		receiver->cq = qp ? qp->receiver.cq : rq->cq;
		receiver->pd = qp ? qp->receiver.pd : rq->pd;
	}
	return receiver;
}

static bool has_its_srq(struct lane *lane, const struct receiver *receiver)
{
	return receiver->rq && endpoint_entry(lane->subnet, receiver->rq->number)->domain ==
				       receiver->endpoint->domain;
}

struct answer packet_admit(struct peer *peer, const struct packet *packet,
			   struct receiver **receiver)
{
	enum fab_transport transport = route_transport(packet->route);
	uint32_t qpn = route_target(packet->route), mtu = route_mtu(packet->route);
	struct lane *lane = peer->lane;
	struct endpoint *endpoint = endpoint_at(lane->subnet, qpn);
	struct fab_qp *qp = NULL;
	struct answer answer;
	enum refusal obstacle;

	*receiver = NULL;
	if (unlikely(lane->is_impaired) && faults_refuse(lane, peer->port, &obstacle))
		return ignore(obstacle);
	if (transport != FAB_XRC_SEND)
		qp = lane_find_endpoint(lane, qpn,
					transport == FAB_DC_INITIATOR ? FAB_DC_TARGET : transport);
	if (transport == FAB_XRC_SEND ? !endpoint || endpoint->owner != OWNER_SHARED : !qp)
		return ignore(REFUSAL_NO_QP);
	answer = check_sender(peer, packet, endpoint, qp);
	if (answer.verdict)
		return answer;
	if (!endpoint->established)
		establish(lane, endpoint, qp, qpn);
	*receiver = is_one_to_one(transport) ? &qp->receiver : aim(peer, packet, qp);

	/* Only a packet that needs none of the checks that follow may come without them. */
	endpoint->expected = packet->route;
	if (!endpoint_fits_route(endpoint, packet->route) || taps)
		endpoint->expected |= ROUTE_CLOSED;
	/* With unequal MTUs, a long message is cut where the target does not expect. */
	if (!is_connectionless(transport) && mtu != endpoint->path_mtu &&
	    packet->length > 128U << MIN(mtu, endpoint->path_mtu))
		return refuse(VERDICT_INVALID_REQUEST, REFUSAL_MTU);
	if (!qp && !has_its_srq(lane, *receiver))
		return refuse(VERDICT_INVALID_REQUEST, REFUSAL_NO_SRQ);
	return accepted;
}

static void drop_unreliable(struct lane *lane, const struct packet *packet, struct answer answer)
{
	uint32_t qpn = route_target(packet->route);
	bool no_receive = answer.verdict == VERDICT_NO_RECEIVE;

	/* The rest of a message follows its refused packet. */
	if (answer.verdict == VERDICT_NO_ANSWER && !(packet->head.flags & PACKET_FIRST))
		return;
	subnet_count_drop(lane->subnet, no_receive ? FAB_DROP_NO_RECEIVE : FAB_DROP_OTHER);
	if (answer.verdict != VERDICT_ACCESS_ERROR)
		vb_explain(endpoint_at(lane->subnet, qpn), RULE_MESSAGE_DROPPED,
			   "QP %#x: dropped a message from QP %#x: %s", qpn,
			   route_source(packet->route),
			   no_receive ? "it has no receive posted" : refusal_texts[answer.detail]);
}

static void fail_target(struct lane *lane, const struct packet *packet,
			const struct receiver *receiver, struct answer answer)
{
	const struct operation *operation = &operations[packet->head.opcode];
	struct fab_qp *qp = receiver->qp ?: xrc_handle_find(lane, receiver->qpn);
	bool invalid = answer.verdict == VERDICT_INVALID_REQUEST;

	if (invalid && answer.detail != REFUSAL_TOO_LONG)
		vb_explain(receiver->endpoint, RULE_INVALID_REQUEST,
			   "QP %#x: refused the %s of QP %#x: %s", receiver->qpn, operation->name,
			   route_source(packet->route), refusal_texts[answer.detail]);
	if (!qp) {
		receiver->endpoint->state = IBV_QPS_ERR;
		return;
	}
	/* Such a QP goes on, and EFA has no event by which to count the refusal. */
	if (is_connectionless(route_transport(packet->route)))
		return;
	counter_count(qp->counters[operation->counted_remotely], false, 0);
	if (!answer.is_reported)
		events_raise(&qp->init.events,
			     invalid ? IBV_EVENT_QP_REQ_ERR : IBV_EVENT_QP_ACCESS_ERR);
	qp_enter(qp, IBV_QPS_ERR);
}

void packet_refused(struct peer *peer, const struct packet *packet, struct receiver *receiver,
		    struct answer answer)
{
	if (route_transport(packet->route) == FAB_UC && !answer.is_reported)
		drop_unreliable(peer->lane, packet, answer);
	else if (answer.verdict != VERDICT_NO_ANSWER && answer.verdict != VERDICT_NO_RECEIVE)
		fail_target(peer->lane, packet, receiver, answer);
}
