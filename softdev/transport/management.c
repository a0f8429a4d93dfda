// SPDX-License-Identifier: BSD-2-Clause
/* Datagrams that leave a UD QP for something other than a link, and that reach it from there. */
#include "softdev/transport/management.h"

#include "softdev/transport/datagram.h"
#include "softdev/transport/requester.h"

void fab_qp_divert(struct fab_qp *qp, fab_diversion *divert, void *cookie)
{
	fab_enter(&qp->binding);
	qp->divert = divert;
	qp->divert_cookie = cookie;
	fab_leave(&qp->binding);
}

enum step datagram_divert(struct fab_qp *qp, const struct fab_request *request)
{
	char bytes[FAB_JUMBO_MTU];
	const struct fab_datagram datagram = { .address = request->address,
					       .qpn = request->remote_number,
					       .length = request->length,
					       .bytes = bytes };
	enum copy_result gathered = request_gather(qp, request, 0, bytes, request->length);

	if (gathered)
		return request_await_or_fail(qp, gathered);
	return qp->divert(qp->divert_cookie, &datagram) ? request_finish_here(qp)
							: qp_wait_for_look(qp);
}

static bool deliver(struct fab_qp *qp, const struct fab_datagram *datagram)
{
	const struct fab_request sent = { .opcode = IBV_WR_SEND,
					  .length = datagram->length,
					  .address = datagram->address };
	uint32_t length = GRH_BYTES + datagram->length, skipped = GRH_BYTES;
	struct receiver *receiver = &qp->receiver;
	struct lane *lane = qp->binding.lane;
	uint8_t sl = datagram->address.sl;
	char bytes[GRH_BYTES + FAB_MTU];
	struct ibv_wc *wc;
	bool fits;

	if (length > sizeof(bytes) || !endpoint_is_receiving(qp->endpoint) ||
	    !receiver_take(receiver))
		return false;
	if (datagram->address.global) {
		sl = grh_write(bytes, &sent, lane->subnet->identity.ethernet);
		skipped = 0;
	}
	memcpy(bytes + GRH_BYTES, datagram->bytes, datagram->length);
	fits = receiver_has_room(receiver, length);
	if (!fits ||
	    receiver_fill(lane, receiver, qp, skipped, bytes + skipped, length - skipped)) {
		receiver_fail(receiver, fits ? IBV_WC_LOC_PROT_ERR : IBV_WC_LOC_LEN_ERR);
		qp_enter(qp, IBV_QPS_ERR);
		return false;
	}
	wc = receiver_start_completion(receiver);
	wc->byte_len = length;
	wc->src_qp = datagram->qpn;
	wc->slid = datagram->source_lid;
	wc->sl = sl;
	wc->wc_flags = skipped ? 0 : IBV_WC_GRH;
	receiver_complete(receiver, wc, false);
	lane_count(lane, &lane->record->received, datagram->length);
	return true;
}

bool fab_qp_deliver(struct fab_qp *qp, const struct fab_datagram *datagram)
{
	bool is_delivered;

	fab_enter(&qp->binding);
	is_delivered = deliver(qp, datagram);
	fab_leave(&qp->binding);
	return is_delivered;
}
