// SPDX-License-Identifier: BSD-2-Clause
/* Which events a program may subscribe to. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "softdev/kernel/drivers/mlx5/devx/channel.h"

#define BIT(event) (UINT32_C(1) << (event))

/* Linux's lists, for firmware that gives none of its own. */
#define DEVICE_EVENTS BIT(EVENT_PORT_CHANGE)
#define OBJECT_EVENTS                                                                              \
	(BIT(EVENT_COMPLETION) | BIT(EVENT_CQ_ERROR) | BIT(EVENT_ESTABLISHED) |                    \
	 BIT(EVENT_SQ_DRAINED) | BIT(EVENT_PATH_MIGRATED) | BIT(EVENT_MIGRATION_FAILED) |          \
	 BIT(EVENT_QUEUE_FATAL) | BIT(EVENT_BAD_REQUEST) | BIT(EVENT_BAD_ACCESS) |                 \
	 BIT(EVENT_LAST_WQE) | BIT(EVENT_SRQ_LIMIT) | BIT(EVENT_SRQ_FATAL) |                       \
	 BIT(EVENT_XRQ_ERROR) | BIT(EVENT_DCT_DRAINED) | BIT(EVENT_DCT_BAD_KEY))

void devx_raise(void *queue, enum ibv_event_type type)
{
	if (fw_event_of(type))
		devx_deliver(queue, fw_event_of(type));
}

void devx_raise_completion(void *queue)
{
	devx_deliver(queue, EVENT_COMPLETION);
}

static struct devx_interest about_object(struct devx_interest interest,
					 struct uverbs_object *object)
{
	fw_describe_event(interest.entry, interest.event, devx_object_of(object)->creator,
			  object->id);
	return interest;
}

static struct devx_interest about_port(struct devx_interest interest, unsigned int change)
{
	interest.event = DEVX_PORT_EVENT(change);
	fw_describe_port_event(interest.entry, change);
	return interest;
}

static int get_eventfd(struct uverbs_call *call, int *fd)
{
	char path[32], target[32] = "";

	*fd = -1;
	if (!uverbs_attr(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM))
		return 0;
	if (uverbs_attr(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE))
		return uverbs_reject(call, EINVAL, RULE_DEVX_EVENTFD_WRONG,
				     "an eventfd cannot carry a cookie");
	*fd = uverbs_get(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM);
	if (fcntl(*fd, F_GETFD) < 0)
		return uverbs_reject(call, EBADF, RULE_DEVX_EVENTFD_WRONG,
				     "fd is %d, which is not open", *fd);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", *fd);
	if (readlink(path, target, sizeof(target) - 1) > 0 &&
	    strcmp(target, "anon_inode:[eventfd]") != 0)
		return uverbs_reject(call, EINVAL, RULE_DEVX_EVENTFD_WRONG,
				     "fd is %d, which is not an eventfd", *fd);
	return 0;
}

static int get_interests(struct uverbs_call *call, struct uverbs_object *object,
			 struct devx_interest *interests, size_t *count)
{
	const struct uverbs_attr *list =
		uverbs_attr(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST);
	uint64_t cookie = uverbs_get(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE);
	uint16_t events[DEVX_MAX_EVENTS];
	int eventfd, err = get_eventfd(call, &eventfd);

	if (err)
		return err;
	if (list->length % sizeof(events[0]) || list->length > sizeof(events))
		return uverbs_reject(call, EINVAL, RULE_DEVX_EVENT_LIST,
				     "events_sz is %u; it must be even and at most %zu",
				     list->length, sizeof(events));
	memcpy(events, uverbs_attr_data(list), list->length);
	*count = 0;
	for (size_t i = 0; i < list->length / sizeof(events[0]); i++) {
		const struct devx_interest interest = { events[i], cookie, .eventfd = eventfd };

		if (events[i] >= 32 || !(BIT(events[i]) & (object ? OBJECT_EVENTS : DEVICE_EVENTS)))
			return uverbs_reject(call, EINVAL, RULE_DEVX_EVENT_LIST,
					     "event %#x is not one that %s raises", events[i],
					     object ? "an object" : "the device");
		if (object) {
			interests[(*count)++] = about_object(interest, object);
		} else {
			interests[(*count)++] = about_port(interest, EQE_PORT_DOWN);
			interests[(*count)++] = about_port(interest, EQE_PORT_ACTIVE);
		}
	}
	return 0;
}

static int subscribe(struct uverbs_call *call, struct devx_channel *channel)
{
	struct uverbs_object *object =
		uverbs_get_object(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE);
	struct devx_interest interests[DEVX_MAX_INTERESTS];
	size_t count;
	int err = devx_require_context(call) ?: get_interests(call, object, interests, &count);

	if (err)
		return err;
	if (!object)
		return devx_channel_subscribe(channel, NULL, interests, count);
	if (!devx_host_of(call->context, object))
		return 0; /* only a running queue has anything to tell */
	if (devx_host_of(call->context, object) != call->context->process)
		return uverbs_reject(call, EOPNOTSUPP, RULE_DEVX_EVENTS_ELSEWHERE,
				     "queue %#x lies in another process's memory; the model gives "
				     "its events only to that process",
				     object->id);
	return devx_channel_subscribe(channel, object->local, interests, count);
}

int devx_subscribe(struct uverbs_call *call)
{
	struct devx_channel *channel;
	int err = devx_channel_get(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_HANDLE, false,
				   &channel);

	if (err)
		return err;
	err = subscribe(call, channel);
	devx_channel_put(channel);
	return err;
}
