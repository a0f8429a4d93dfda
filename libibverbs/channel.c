// SPDX-License-Identifier: BSD-2-Clause
/* Completion channels and their events. */
#include "libibverbs/uverbs/uverbs.h"

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	BRIDGE_OBJECT(context, ibv_create_comp_channel, context);

	struct call call = call_begin("ibv_create_comp_channel", context, NULL);
	struct ibv_comp_channel *channel = PUBLIC_OBJECT_NEW(context, struct ibv_comp_channel, 0);
	int err;

	if (!channel)
		return call_fail(&call, ENOMEM);
	channel->context = context;
	err = uverbs_create_comp_channel(context, &channel->fd);
	if (!err)
		return channel;
	OBJECT_FREE(channel, channel);
	return call_fail(&call, err);
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	BRIDGE_STATUS(channel->context, ibv_destroy_comp_channel, channel);

	struct call call = call_begin("ibv_destroy_comp_channel", channel->context, channel);
	int users;

	pthread_mutex_lock(&channel->context->mutex);
	users = channel->refcnt;
	pthread_mutex_unlock(&channel->context->mutex);
	if (users)
		return call_end(&call, call_reject(&call, EBUSY, RULE_OBJECT_BUSY,
						   "%d CQs still use this channel", users));
	close(channel->fd);
	OBJECT_FREE(channel, channel);
	return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	BRIDGE_ANSWER(channel->context, -1, ibv_get_cq_event, channel, cq, cq_context);

	const struct vb_provider_ops *ops = ops_of(channel->context);
	struct ib_uverbs_comp_event_desc event;

	observe(VB_CHANNEL_WAITING, channel);
	if (events_read("ibv_get_cq_event", channel->context, channel->fd, &event, sizeof(event)))
		return -1;
	*cq = u64_to_pointer(event.cq_handle);
	*cq_context = (*cq)->cq_context;
	if (ops->cq_event)
		ops->cq_event(*cq);
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	events_acknowledge(&cq->mutex, &cq->cond, &cq->comp_events_completed, nevents);
}
