/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the queues of every model do alike. A model embeds these, and supplies a format: how to read
 * its doorbells and entries, and how to write its completions. Only these files drive the fabric's
 * queues.
 *
 * The caller zeroes a queue, fills in its first part, starts it, and keeps it in place until it has
 * stopped it. A CQ or SRQ outlives the QPs that use it. Calls give 0 or an explained errno. Formats
 * and callbacks run on any thread with the model locked, and must not block.
 */
#ifndef MODELS_QUEUES_H
#define MODELS_QUEUES_H

#include "softdev/models/memory.h"
#include "softdev/models/model.h"
#include "softdev/transport/queues.h"

/* ---- cq.c ---- */

struct model_cq;

struct model_cq_format {
	/* The QP of a completion, or NULL if it is not this model's. */
	struct model_qp *(*find_qp)(struct model_cq *cq, const struct fab_completion *completion);

	/* False if the CQ is full. */
	bool (*write)(struct model_cq *cq, const struct fab_completion *completion);

	/* Calls fab_cq_arm_locked() if the program has asked for an event. */
	void (*read_doorbell)(struct model_cq *cq);
};

struct model_cq {
	struct model *model;
	const struct model_cq_format *format;
	struct fab_events events;     /* IBV_EVENT_CQ_ERR */
	void (*notify)(void *cookie); /* the completion event; gets events.cookie; may be NULL */

	struct fab_cq *fabric;
	uint32_t raised;	  /* completion events */
	struct model_watch watch; /* the format sets its doorbells */
};

int model_cq_start(struct model_cq *cq, uint32_t depth);
void model_cq_stop(struct model_cq *cq);

/* ---- rq.c: a QP's receive queue, or an SRQ. An entry is read when a message needs it. ---- */

struct model_rq;

struct model_rq_format {
	const char *overrun_rule;
	uint16_t (*read_doorbell)(const struct model_rq *rq);

	/*
	 * Decodes the receive at rq->fetched, and moves that past it, by `announced` at most. False
	 * if it has refused and completed the receive.
	 */
	bool (*fetch)(struct model_rq *rq, unsigned int announced, struct fab_receive *receive);
};

struct model_rq {
	const struct model_rq_format *format;
	uint32_t depth; /* in the doorbell's units; 0 if a QP has no such queue */

	struct fab_rq *fabric;
	uint16_t fetched;
};

struct model_srq {
	struct model_rq rq;
	struct model *model;
	struct fab_events events; /* IBV_EVENT_SRQ_LIMIT_REACHED */
};

/* attr needs no depth, events or callback. A completion's `driver` is srq. */
int model_srq_start(struct model_srq *srq, struct fab_srq_attr attr);
void model_srq_stop(struct model_srq *srq);

/* For qp.c */
uint32_t model_rq_fetch(struct model_rq *rq, struct fab_receive *receive);
bool model_rq_flush(struct model_rq *rq);

/* ---- qp.c ---- */

struct model_qp;

struct model_qp_format {
	const char *overrun_rule, *early_rule;
	uint16_t (*read_doorbell)(const struct model_qp *qp);

	/*
	 * Decodes the WQE at qp->sq.fetched into a zeroed request, and moves that past it, by
	 * `announced` at most. A WQE that it refuses becomes a request that fails.
	 */
	void (*fetch)(struct model_qp *qp, unsigned int announced, struct fab_request *request);

	/* The QP has entered RESET, and its counters are 0. */
	void (*reset)(struct model_qp *qp);
};

struct model_sq {
	uint32_t depth;	  /* in the doorbell's units; 0 if the QP has no such queue */
	uint64_t shuffle; /* if not 0, requests leave in an order drawn from it */
	bool is_stepwise; /* a WQE is read only once the last has ended. It may change, when locked
			   */

	struct fab_work_queue *ring;
	enum {
		MODEL_SQ_RUNS,
		MODEL_SQ_DRAINS,
		MODEL_SQ_DRAINED
	} drain;
	uint16_t fetched;
	uint16_t refused; /* what a doorbell announced when we last refused it, and said so */
	uint32_t held;	  /* requests, in the slots after those posted, to be shuffled */
	uint64_t held_at;
};

struct model_qp {
	struct model *model;
	const struct model_qp_format *format;
	struct fab_events events;
	struct model_sq sq;
	struct model_rq rq;

	struct fab_qp *fabric;
	uint32_t number;
	struct model_watch watch; /* the format sets its doorbells */
};

/* It starts in RESET. attr needs no events or callback. A completion's `driver` is qp. */
int model_qp_start(struct model_qp *qp, struct fab_qp_attr attr);
void model_qp_stop(struct model_qp *qp);

/* As fab_qp_modify(): the caller has checked the transition. */
int model_qp_modify(struct model_qp *qp, const struct ibv_qp_attr *attr, int mask,
		    const struct fab_address *path);

/* With the lock, for a stepwise queue: it enters SQD and raises that event, once its WQE has ended.
 */
void model_qp_drain(struct model_qp *qp);

/* For a format: the request that a send's completion ends. */
const struct fab_request *model_qp_request(const struct fab_completion *completion);

/* For a format: whether requests now complete in error, whatever they say. */
bool model_qp_is_flushing(const struct model_qp *qp);

#endif
