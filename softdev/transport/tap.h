/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Taps see each request start, land and complete, on every path. The hooks lie behind tests that
 * the transports make anyway: a tapped lane counts as impaired, none of its QPs is ever routed or
 * expects a packet, and none of its CQs is plain. So the usual path has no instruction for them.
 */
#ifndef TRANSPORT_TAP_H
#define TRANSPORT_TAP_H

#include "softdev/transport/requester.h"

/* Any may be NULL. Each runs on any thread with the lane's lock: it must not call malloc(). */
struct tap {
	/* The QP has its number, and has done nothing yet; and it will do nothing more. */
	void (*qp_added)(struct fab_qp *qp);
	void (*qp_removed)(struct fab_qp *qp);

	/*
	 * Before each step of a request that is to leave its QP, so again for each fragment and
	 * each retry. Gives STEP_PROCEED, or what a qp_wait_ call gave.
	 */
	enum step (*request_step)(struct fab_qp *qp, const struct fab_request *request);

	/* The requester has itself made all of a read, a write or an atomic. */
	void (*request_copied)(struct fab_qp *qp, const struct fab_request *request);

	/* It finds nobody, or a fault stops it. Again at each retry. */
	void (*request_lost)(struct fab_qp *qp, const struct fab_request *request);

	/* Signaled or not. */
	void (*request_retired)(struct fab_qp *qp, const struct fab_request *request,
				enum ibv_wc_status status);

	/* A fragment at qp->sent_offset, just before the link gets it and its head. */
	void (*packet_leaving)(struct fab_qp *qp, const struct packet *packet,
			       struct packet_head head, const char *payload);

	/* The oldest request's packet was accepted. True to leave it for a later look. */
	bool (*defers_answer)(struct fab_qp *qp, struct link *link, struct packet *packet);

	/* It is the oldest request's, and has its verdict or its response. */
	void (*packet_answered)(struct fab_qp *qp, const struct packet *packet,
				const char *payload);

	/* Once, however many will get it; and once for each lane that does. */
	void (*datagram_leaving)(struct fab_qp *qp, const struct fab_request *request,
				 const char *payload);
	void (*datagram_arrived)(struct peer *peer, const struct packet *packet,
				 const char *payload);

	/* As the flow rules have left it. It arrives as a datagram whose route is FAB_RAW_PACKET.
	 */
	void (*frame_leaving)(struct fab_qp *qp, const uint8_t *bytes, uint32_t length);

	/* Any but a datagram, before it is executed. receiver is NULL if it found no QP. */
	void (*packet_arrived)(struct peer *peer, const struct receiver *receiver,
			       const struct packet *packet, const char *payload);

	/* The same packet, with its verdict or its response. */
	void (*packet_served)(struct peer *peer, const struct packet *packet, const char *payload);

	/*
	 * Bytes for a scatter list, unless they go to plain memory. True if the tap has taken them,
	 * and will place them itself.
	 */
	bool (*divert)(struct lane *lane, const struct sge_list *list, uint64_t offset,
		       const char *bytes, size_t size);

	/* Before the program can see it. */
	void (*completed)(struct fab_cq *cq, const struct fab_completion *completion);

	struct tap *next;
};

/* They are the process's, as its settings are. */
extern struct tap *taps __attribute__((visibility("hidden")));

/* Before the process's first lane is made. It needs no lock, and lasts for good. The last runs
 * first. */
void tap_add(struct tap *tap);

#define TAP(hook, ...)                                                                             \
	do {                                                                                       \
		for (const struct tap *tap_ = taps; unlikely(tap_); tap_ = tap_->next)             \
			if (tap_->hook)                                                            \
				tap_->hook(__VA_ARGS__);                                           \
	} while (0)

enum step taps_decide(struct fab_qp *qp, const struct fab_request *request);
bool taps_defer_answer(struct fab_qp *qp, struct link *link, struct packet *packet);
bool taps_divert(struct lane *lane, const struct sge_list *list, uint64_t offset, const char *bytes,
		 size_t size);

#endif
