/* SPDX-License-Identifier: BSD-2-Clause */
/* Queue pairs, as the rest of the fabric sees them. All under the lock. */
#ifndef FABRIC_QP_H
#define FABRIC_QP_H

#include "softdev/fabric/rq.h"

struct fab_qp {
	/* Requests: retired <= sent <= posted. */
	struct fab_send_ring sq;
	uint32_t posted, sent, retired;
	uint32_t sent_offset; /* in the request at `sent`; of a multicast, the next node's slot */
	uint32_t next_psn;
	uint32_t in_flight, reads_in_flight; /* packets, and reads and atomics among the requests */
	struct fab_peer *peer;		     /* of the packets in flight */
	struct list waiting;		     /* in a peer's waiters */
	struct fab_timer pause;		     /* nothing is sent while it is pending */
	uint64_t refused_since;		     /* 0 unless the oldest request is being retried */
	uint8_t refused_with;		     /* enum fab_verdict */
	uint8_t rnr_retries;
	uint32_t drain_end; /* in SQD, the first request that must not start */

	/* Learnt by the general path, for express.h. A new state, refusal or fault clears it. */
	struct fab_express {
		fab_node_id node;      /* of peer, for an RC QP in RTS; else 0 */
		uint32_t write_ticket; /* the target's, when a write last reached a buffer */
		const struct fab_endpoint *target;
		bool receiving; /* an RC QP that has accepted a message and places all sends */
	} express;

	uint32_t number;
	struct fab_endpoint *endpoint;
	struct fab_qp_attr init;
	struct fab_address path;
	struct ibv_qp_attr attr; /* its state is in the endpoint */
	const struct fab_counter *counters[FAB_COUNT_NOTHING + 1];

	struct fab_rq *rq; /* own_rq, an SRQ, or NULL */
	struct fab_rq own_rq;
	struct fab_landing landing;

	/* For faults.c */
	uint64_t delayed_until;	    /* the deadline of pause, if that is an injected delay */
	uint32_t undelayed;	    /* the first request that has not had its delay */
	uint32_t datagrams, spared; /* how many have drawn for loss; the last one's index + 1 */

	uint32_t groups; /* that it is attached to */
	fab_claim xrc_claim;
	struct list entry;
};

static inline bool fab_is_reliable(enum fab_transport transport)
{
	return transport != FAB_UC && transport != FAB_UD;
}

/* Whether each of a reliable QP's requests names its own target. */
static inline bool fab_is_connectionless(enum fab_transport transport)
{
	return transport >= FAB_SRD;
}

/* Whether a target may hear from several QPs at once, so that a link holds its landing. */
static inline bool fab_lands_on_link(enum fab_transport transport)
{
	return transport == FAB_XRC_SEND || fab_is_connectionless(transport);
}

static inline enum ibv_qp_state fab_state_of(const struct fab_endpoint *endpoint)
{
	return atomic_load_explicit(&endpoint->state, memory_order_relaxed);
}

static inline bool fab_is_receiving(const struct fab_endpoint *endpoint)
{
	return fab_state_of(endpoint) >= IBV_QPS_RTR && fab_state_of(endpoint) <= IBV_QPS_SQE;
}

/* This process's object of the given kind and number, or NULL. */
static inline void *fab_local_endpoint(uint32_t number, uint8_t kind)
{
	const struct fab_endpoint *endpoint = fab_endpoint_of(number);

	return endpoint && endpoint->owner == fab.id && endpoint->kind == kind ? endpoint->local
									       : NULL;
}

/* The lock keeps packets from finding the entry ours while it has its last owner's contents. */
int fab_endpoint_take(uint8_t kind, uint32_t domain, void *local, uint32_t *number);
void fab_endpoint_release(uint32_t number);

/* The handle that this process has to an XRC receive QP, or NULL. */
struct fab_qp *fab_xrc_handle(uint32_t number);

/* This process's QP that follows `after`, or the first if that is NULL. */
struct fab_qp *fab_qp_next(const struct fab_qp *after);

/* Moves to a state and does what entering it means. */
void fab_qp_enter(struct fab_qp *qp, enum ibv_qp_state state);

/* The first packet has arrived. */
void fab_qp_establish(struct fab_qp *qp);
void fab_qp_flush_receives(struct fab_qp *qp);
void fab_qps_fail_on(const struct fab_cq *cq);

/* Every queue that is left, SRQs included. Forgetting touches none of them. */
void fab_queues_visit_gates(void (*visit)(_Atomic enum fab_gate *gate));
void fab_queues_forget(void);

#endif
