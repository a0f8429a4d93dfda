/* SPDX-License-Identifier: BSD-2-Clause */
/* Completion queues and completion channels. */
#ifndef INFINIBAND_VERBS_CQ_H
#define INFINIBAND_VERBS_CQ_H

#include <infiniband/verbs/context.h>
#include <infiniband/verbs/wc.h>

__VERBS_BEGIN_DECLS

struct ibv_comp_channel {
	struct ibv_context *context;
	int fd; /* readable when ibv_get_cq_event() has an event */
	int refcnt;
};

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context);
/* EBUSY while a CQ uses the channel. */
int ibv_destroy_comp_channel(struct ibv_comp_channel *channel);

struct ibv_cq {
	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	void *cq_context; /* the caller's own */
	uint32_t handle;
	int cqe; /* the capacity: at least what was asked for */
	pthread_mutex_t mutex;
	pthread_cond_t cond;
	uint32_t comp_events_completed;
	uint32_t async_events_completed;
};

/* channel may be NULL. comp_vector is below context->num_comp_vectors. */
struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector);
int ibv_resize_cq(struct ibv_cq *cq, int cqe);
/* EBUSY while a QP uses the CQ. Waits until its events have been acknowledged. */
int ibv_destroy_cq(struct ibv_cq *cq);

/* Never waits. Returns the number of completions written to wc, or a negative number. */
static inline int ibv_poll_cq(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc)
{
	return cq->context->ops.poll_cq(cq, num_entries, wc);
}

/* Asks for one event, at the next completion. Poll afterwards for those that came before. */
static inline int ibv_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	return cq->context->ops.req_notify_cq(cq, solicited_only);
}

/* Waits, unless channel->fd is non-blocking. Returns 0, or -1 and sets errno. */
int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context);
/* Takes a lock, so acknowledge many events at once. */
void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents);

enum ibv_cq_attr_mask {
	IBV_CQ_ATTR_MODERATE = 1 << 0,
	IBV_CQ_ATTR_RESERVED = 1 << 1,
};

/* An event waits for whichever comes first. */
struct ibv_moderate_cq {
	uint16_t cq_count;  /* completions */
	uint16_t cq_period; /* microseconds */
};

struct ibv_modify_cq_attr {
	uint32_t attr_mask; /* enum ibv_cq_attr_mask */
	struct ibv_moderate_cq moderate;
};

static inline int ibv_modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	return __VERBS_CALL(cq->context, modify_cq, cq, attr);
}

__VERBS_END_DECLS

#endif
