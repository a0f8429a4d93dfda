// SPDX-License-Identifier: BSD-2-Clause
/*
 * DevX objects for steering. They run in the process that made them. As in Linux, each keeps the
 * command that will destroy it. Counters lie in the command fd, where every process reads them.
 */
#include <sys/mman.h>

#include "softdev/kernel/drivers/mlx5/devx/area.h"
#include "softdev/models/mlx5/firmware/steering.h"

static_assert((int)FW_UNDO_SIZE <= FW_MAX_CONTEXT, "a record holds it");
static_assert(DEVX_COUNTERS_OFFSET + sizeof(struct fw_counters) <= DEVX_VAR_OFFSET, "they fit");

/* ---- Counters ---- */

int devx_counters_reach(struct uverbs_call *call)
{
	struct vfile_mapping mapping = { .length = sizeof(struct fw_counters),
					 .protection = PROT_READ | PROT_WRITE,
					 .flags = MAP_SHARED };
	int err = devx_area_reach(call);

	if (err || devx_local_of(call->context)->counters)
		return err;
	if (uverbs_map_file(call->fd, &mapping, DEVX_COUNTERS_OFFSET))
		return uverbs_reject(
			call, ENOMEM, RULE_PROCESS_LIMIT,
			"flow counters need %zu MiB of address space; raise `ulimit -v`",
			mapping.length >> 20);
	madvise(mapping.address, mapping.length, MADV_DONTDUMP);
	devx_local_of(call->context)->counters = mapping.address;
	return 0;
}

struct fw_counters *devx_counters(struct uverbs_context *context)
{
	return devx_local_of(context)->counters;
}

static struct uverbs_object *bulk_with(struct uverbs_context *context, uint32_t id)
{
	for (uint32_t handle = 0; id && handle < context->shared->slots_used; handle++) {
		struct uverbs_object *object = &context->objects[handle];

		if (object->state == UVERBS_LIVE && object->type == MLX5_IB_OBJECT_DEVX_OBJ &&
		    devx_object_of(object)->creator == OP_ALLOC_FLOW_COUNTER &&
		    id - object->id < devx_object_of(object)->count)
			return object;
	}
	return NULL;
}

/* Its counter is an entry's only parent. */
static void follow_counter(struct devx_command *command)
{
	struct uverbs_context *context = command->call->context;
	struct uverbs_object *entry = command->object;

	if (entry->parent_count) {
		entry->parent_count = 0;
		uverbs_object_parent(context, entry, 0)->users--;
	}
	uverbs_object_use(entry, bulk_with(context, fw_flow_entry_counter(command->fw.in,
									  command->fw.in_length)));
}

/* ---- Tables, and what they name ---- */

static int create(struct devx_command *command, const struct fw_operation *operation)
{
	struct fw_command *fw = &command->fw;
	const unsigned int type = field_get(fw->in, FLOW_IN_TABLE_TYPE);
	void (*notify)(void *cookie);
	struct fab_events events;
	union fw_queue *running;
	int err;

	if (operation->opcode == OP_CREATE_FLOW_TABLE && type >= FAB_DIRECTIONS)
		return uverbs_reject(
			command->call, EOPNOTSUPP, RULE_FLOW_DIRECTION,
			"table_type is %u; the model steers only the NIC's received (0) "
			"and sent (1) frames",
			type);
	fw->object.creator = operation->opcode;
	err = devx_steward_start(command->call) ?: fw->host->create(fw);
	if (err)
		return err;
	memset(fw->object.context, 0, FW_UNDO_SIZE);
	err = fw->host->create_queue(fw, &running, &events, &notify) ?: fw_execute(fw, operation);
	if (err)
		return err;
	fw_steering_write_undo(fw->in, fw->object.number, fw->object.context);
	command->object->id = fw->object.number;
	command->handle = command->object->handle;
	return 0;
}

static int modify(struct devx_command *command, const struct fw_operation *operation)
{
	struct uverbs_context *context = command->call->context;
	struct uverbs_object *object = command->object;
	uint8_t undo[FW_UNDO_SIZE];

	fw_steering_write_undo(command->fw.in, field_get(command->fw.in, FLOW_IN_TABLE), undo);
	if (devx_creator_of(context, object) != operation->creator ||
	    memcmp(undo, devx_record(context, object), sizeof(undo)) != 0)
		return uverbs_reject(command->call, EINVAL, RULE_DEVX_OBJECT_MISMATCH,
				     "%s does not name the object with handle %u", operation->name,
				     object->handle);
	return fw_execute(&command->fw, operation);
}

bool devx_is_steering(const struct devx_command *command)
{
	const struct fw_operation *operation = fw_steering_operation_of(command->fw.in);

	return operation && operation->method == command->method &&
	       (command->method == FW_CREATE || command->method == FW_MODIFY);
}

int devx_execute_steering(struct devx_command *command)
{
	const struct fw_operation *operation = fw_steering_operation_of(command->fw.in);
	struct uverbs_call *call = command->call;
	struct fw_command *fw = &command->fw;
	int err = uverbs_require_ethernet(call, "steering");

	err = err ?: devx_counters_reach(call) ?: mlx5_adapter_get(call, &fw->adapter);
	if (err)
		return err;
	fw->host = &devx_firmware_host;
	fw->subject = call->context;
	fw->caller = call->name;
	err = (command->method == FW_CREATE ? create : modify)(command, operation);
	if (!err && operation->opcode == OP_SET_FLOW_TABLE_ENTRY &&
	    (command->method == FW_CREATE ||
	     field_get(fw->in, ENTRY_IN_SELECT) & ENTRY_SELECT_COUNTER))
		follow_counter(command);
	return err;
}

int devx_steering_destroy(struct uverbs_context *context, struct uverbs_object *object,
			  const char *caller)
{
	const uint16_t creator = devx_object_of(object)->creator;
	uint8_t in[FW_MIN_BOX] = { 0 }, out[FW_MIN_BOX];
	struct fw_command fw = { .in = in,
				 .out = out,
				 .in_length = FW_UNDO_SIZE,
				 .out_length = HEADER_SIZE,
				 .subject = object,
				 .caller = caller };
	const struct fw_operation *operation;

	if (creator == OP_ALLOC_FLOW_COUNTER && devx_object_of(object)->count)
		fw_counters_free(devx_counters(context), object->id, devx_object_of(object)->count);
	if (!devx_host_of(context, object) || !fw_makes_steering(creator))
		return 0;
	memcpy(in, devx_record(context, object), FW_UNDO_SIZE);
	operation = fw_steering_operation_of(in);
	fw.adapter = &mlx5_local_of(context)->adapter;
	return operation && fw_execute(&fw, operation) ? EBUSY : 0;
}

void devx_steering_leave(struct uverbs_context *context)
{
	struct devx_local *local = devx_local_of(context);

	if (local->counters)
		munmap(local->counters, sizeof(*local->counters));
}
