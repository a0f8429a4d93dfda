// SPDX-License-Identifier: BSD-2-Clause
/* What the firmware asks of its host. Its objects are the context's, and lie in the command fd. */
#include "softdev/kernel/drivers/mlx5/devx/devx.h"

static struct devx_command *command_of(struct fw_command *fw)
{
	return container_of(fw, struct devx_command, fw);
}

static struct uverbs_context *context_of(struct fw_command *fw)
{
	return command_of(fw)->call->context;
}

static int create(struct fw_command *fw)
{
	struct devx_command *command = command_of(fw);
	int err = uverbs_object_create(command->call, &devx_object_kind, 1 << FW_LOG_MAX_OBJECTS);

	if (err)
		return err;
	command->object = command->call->created;
	devx_object_of(command->object)->creator = fw->object.creator;
	fw->object.context = devx_record(context_of(fw), command->object);
	return 0;
}

static int create_queue(struct fw_command *fw, union fw_queue **running, struct fab_events *events,
			void (**notify)(void *cookie))
{
	struct uverbs_object *object = command_of(fw)->object;
	struct devx_queue *queue;
	int err = uverbs_object_add_local(context_of(fw), object, sizeof(*queue));

	if (err)
		return err;
	queue = object->local;
	list_init(&queue->subscriptions);
	*running = &queue->running;
	*events = (struct fab_events){ devx_raise, queue };
	*notify = devx_raise_completion;
	return 0;
}

static int use(struct fw_command *fw, const char *field, uint16_t creator, uint32_t number,
	       struct fw_object *found)
{
	struct uverbs_context *context = context_of(fw);
	struct uverbs_object *parent = devx_find(context, creator, number);

	if (!parent)
		return fw_fail(fw, STATUS_BAD_RESOURCE, RULE_DEVX_NUMBER_UNKNOWN,
			       "%s is %#x; the context has no such object", field, number);
	if (!uverbs_kind_of(context->driver, parent->type)->shared &&
	    parent->owner != context->process)
		return fw_fail(fw, STATUS_BAD_RESOURCE, RULE_DEVX_QUEUES_APART,
			       "%s is %#x, a verbs object of another process than the one whose "
			       "memory holds the new queue",
			       field, number);
	uverbs_object_use(command_of(fw)->object, parent);
	*found = devx_describe_object(context, parent);
	return 0;
}

static bool use_umem(struct fw_command *fw, uint32_t number, struct fw_umem *found)
{
	struct uverbs_object *umem =
		mlx5_object_by_number(context_of(fw), MLX5_IB_OBJECT_DEVX_UMEM, number);

	if (!umem)
		return false;
	uverbs_object_use(command_of(fw)->object, umem);
	*found = devx_describe_umem(context_of(fw), umem);
	return true;
}

static bool has_uar(struct fw_command *fw, uint32_t number)
{
	return mlx5_uar_exists(context_of(fw), number);
}

static struct fw_counters *counters(struct fw_command *fw)
{
	return devx_counters(context_of(fw));
}

const struct fw_host devx_firmware_host = {
	.create = create,
	.create_queue = create_queue,
	.use = use,
	.use_umem = use_umem,
	.has_uar = has_uar,
	.counters = counters,
};
