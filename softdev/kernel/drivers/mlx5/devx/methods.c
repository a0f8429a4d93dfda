// SPDX-License-Identifier: BSD-2-Clause
/* The kernel's DevX methods: they carry mailboxes between the program and the firmware. */
#include "softdev/kernel/drivers/mlx5/devx/area.h"
#include "softdev/kernel/drivers/mlx5/devx/channel.h"
#include "softdev/kernel/drivers/mlx5/flow.h"

/* Both mailboxes are one allocation, which starts at command->fw.out. */
static int open_mailboxes(struct devx_command *command, uint16_t in_id, uint32_t out_length)
{
	const struct uverbs_attr *in = uverbs_attr(command->call, in_id);
	size_t out_room = MAX(out_length, FW_MIN_BOX);

	command->fw.in_length = in ? in->length : 0;
	command->fw.out_length = out_length;
	command->fw.out = calloc(1, out_room + MAX(command->fw.in_length, FW_MIN_BOX));
	if (!command->fw.out)
		return ENOMEM;
	command->fw.in = command->fw.out + out_room;
	if (in)
		memcpy(command->fw.out + out_room, uverbs_attr_data(in), in->length);
	return 0;
}

static int destroy_handle(struct uverbs_call *call, uint64_t handle)
{
	struct devx_command command = { .call = call, .method = FW_DESTROY, .handle = handle };
	int err = open_mailboxes(&command, UVERBS_ID_NS_MASK, 0) ?: devx_dispatch(&command);

	free(command.fw.out);
	return err;
}

/* Every such method numbers its output next after its input. */
static int exchange(struct devx_command *command, uint16_t in_id)
{
	struct uverbs_call *call = command->call;
	int err = open_mailboxes(command, in_id, uverbs_attr(call, in_id + 1)->length);

	if (err)
		return err;
	err = devx_dispatch(command);
	if (!err || field_get(command->fw.out, OUT_STATUS))
		uverbs_put(call, in_id + 1, command->fw.out, command->fw.out_length);
	free(command->fw.out);
	return err;
}

static int general_command(struct uverbs_call *call)
{
	struct devx_command command = { .call = call, .method = FW_GENERAL };

	return exchange(&command, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN);
}

static int create_object(struct uverbs_call *call)
{
	struct devx_command command = { .call = call, .method = FW_CREATE };
	int err = exchange(&command, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN);

	if (err || call->created)
		return err;
	/* Its host has made it, and so must be the one to undo it. */
	if (call->output_error)
		return destroy_handle(call, command.handle) ?: call->output_error;
	call->created = &call->context->objects[command.handle];
	return 0;
}

static int destroy_object(struct uverbs_call *call)
{
	return destroy_handle(call, uverbs_get(call, MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE));
}

static int modify_object(struct uverbs_call *call)
{
	struct devx_command command = { call, FW_MODIFY,
					uverbs_get(call, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE) };

	return exchange(&command, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN);
}

static int query_object(struct uverbs_call *call)
{
	struct devx_command command = { call, FW_QUERY,
					uverbs_get(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE) };

	return exchange(&command, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN);
}

/* The firmware's verdict travels in the reply, so it does not fail the call. */
static int query_into(struct devx_command *command, struct devx_channel *channel)
{
	struct uverbs_call *call = command->call;
	uint64_t length = uverbs_get(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_OUT_LEN);
	int err = uverbs_check_limit(call, RULE_DEVX_OUTPUT_LONG, "outlen", length, UINT16_MAX);

	err = err ?: open_mailboxes(command, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_CMD_IN, length);
	if (err)
		return err;
	err = devx_dispatch(command);
	if (!err || err == EREMOTEIO)
		err = devx_channel_reply(call, channel,
					 uverbs_get(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_WR_ID),
					 command->fw.out, length);
	free(command->fw.out);
	return err;
}

static int query_object_later(struct uverbs_call *call)
{
	struct devx_command command = {
		call, FW_QUERY, uverbs_get(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_HANDLE)
	};
	struct devx_channel *channel;
	int err = devx_channel_get(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_ASYNC_FD, true, &channel);

	if (err)
		return err;
	err = query_into(&command, channel);
	devx_channel_put(channel);
	return err;
}

static int query_eqn(struct uverbs_call *call)
{
	uint32_t vector = uverbs_get(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC);
	int err = uverbs_check_limit(call, RULE_CQ_VECTOR_RANGE, "vector", vector,
				     call->context->driver->comp_vectors - 1);

	if (!err)
		uverbs_put_u32(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, FW_FIRST_EQ + vector);
	return err;
}

/* For providers from before UARs were objects, which know them by a register's index. */
static int query_uar(struct uverbs_call *call)
{
	uint32_t index = uverbs_get(call, MLX5_IB_ATTR_DEVX_QUERY_UAR_USER_IDX);
	const struct mlx5_context *context = mlx5_context_of(call->context);
	uint32_t uar = mlx5_uar_of_dynamic_bfreg(context, index);

	if (index >= context->dynamic_bfregs || !mlx5_uar_exists(call->context, uar))
		return uverbs_reject(call, EINVAL, RULE_MLX5_UAR_UNKNOWN,
				     "register %u is in none of the context's UARs", index);
	uverbs_put_u32(call, MLX5_IB_ATTR_DEVX_QUERY_UAR_DEV_IDX, uar);
	return 0;
}

void devx_leave(struct uverbs_context *context)
{
	if (devx_local_of(context))
		devx_steward_stop(context);
	mlx5_flows_leave(context);
	if (!devx_local_of(context))
		return;
	devx_objects_leave(context);
	devx_steering_leave(context);
	devx_area_leave(context);
}

/* clang-format off */
#define ATTR(name) MLX5_IB_ATTR_DEVX_##name
#define METHOD(object, name) MLX5_IB_OBJECT_##object, MLX5_IB_METHOD_##name
#define INBOX(name) ATTR_IN_RANGE(ATTR(name##_CMD_IN), HEADER_SIZE, UINT16_MAX, REQUIRED)
#define MAILBOXES(name) INBOX(name), ATTR_OUT_MIN(ATTR(name##_CMD_OUT), HEADER_SIZE, REQUIRED)
/* clang-format on */

static const struct uverbs_method methods[] = {
	{ METHOD(DEVX, DEVX_OTHER), "mlx5dv_devx_general_cmd", general_command,
	  ATTRS(MAILBOXES(OTHER)) },
	{ METHOD(DEVX, DEVX_QUERY_EQN), "mlx5dv_devx_query_eqn", query_eqn,
	  ATTRS(ATTR_IN(ATTR(QUERY_EQN_USER_VEC), uint32_t, REQUIRED),
		ATTR_OUT(ATTR(QUERY_EQN_DEV_EQN), uint32_t, REQUIRED)) },
	{ METHOD(DEVX, DEVX_QUERY_UAR), "mlx5dv_devx_alloc_uar", query_uar,
	  ATTRS(ATTR_IN(ATTR(QUERY_UAR_USER_IDX), uint32_t, REQUIRED),
		ATTR_OUT(ATTR(QUERY_UAR_DEV_IDX), uint32_t, REQUIRED)) },
	{ METHOD(DEVX, DEVX_SUBSCRIBE_EVENT), "mlx5dv_devx_subscribe_devx_event", devx_subscribe,
	  ATTRS(ATTR_RAW_HANDLE(ATTR(SUBSCRIBE_EVENT_FD_HANDLE), REQUIRED),
		ATTR_HANDLE(ATTR(SUBSCRIBE_EVENT_OBJ_HANDLE), MLX5_IB_OBJECT_DEVX_OBJ, OPTIONAL),
		ATTR_IN_RANGE(ATTR(SUBSCRIBE_EVENT_TYPE_NUM_LIST), 2, UINT16_MAX, REQUIRED),
		ATTR_IN(ATTR(SUBSCRIBE_EVENT_COOKIE), uint64_t, OPTIONAL),
		ATTR_IN(ATTR(SUBSCRIBE_EVENT_FD_NUM), uint32_t, OPTIONAL)) },

	{ METHOD(DEVX_OBJ, DEVX_OBJ_CREATE), "mlx5dv_devx_obj_create", create_object,
	  ATTRS(ATTR_NEW_HANDLE(ATTR(OBJ_CREATE_HANDLE)), MAILBOXES(OBJ_CREATE)) },
	{ METHOD(DEVX_OBJ, DEVX_OBJ_DESTROY), "mlx5dv_devx_obj_destroy", destroy_object,
	  ATTRS(ATTR_RAW_HANDLE(ATTR(OBJ_DESTROY_HANDLE), REQUIRED)) },
	{ METHOD(DEVX_OBJ, DEVX_OBJ_MODIFY), "mlx5dv_devx_obj_modify", modify_object,
	  ATTRS(ATTR_RAW_HANDLE(ATTR(OBJ_MODIFY_HANDLE), REQUIRED), MAILBOXES(OBJ_MODIFY)) },
	{ METHOD(DEVX_OBJ, DEVX_OBJ_QUERY), "mlx5dv_devx_obj_query", query_object,
	  ATTRS(ATTR_RAW_HANDLE(ATTR(OBJ_QUERY_HANDLE), REQUIRED), MAILBOXES(OBJ_QUERY)) },
	{ METHOD(DEVX_OBJ, DEVX_OBJ_ASYNC_QUERY), "mlx5dv_devx_obj_query_async", query_object_later,
	  ATTRS(ATTR_RAW_HANDLE(ATTR(OBJ_QUERY_ASYNC_HANDLE), REQUIRED), INBOX(OBJ_QUERY_ASYNC),
		ATTR_CONST(ATTR(OBJ_QUERY_ASYNC_OUT_LEN), REQUIRED),
		ATTR_RAW_HANDLE(ATTR(OBJ_QUERY_ASYNC_FD), REQUIRED),
		ATTR_IN(ATTR(OBJ_QUERY_ASYNC_WR_ID), uint64_t, REQUIRED)) },

	{ METHOD(DEVX_UMEM, DEVX_UMEM_REG), "mlx5dv_devx_umem_reg", devx_umem_register,
	  ATTRS(ATTR_NEW_HANDLE(ATTR(UMEM_REG_HANDLE)),
		ATTR_IN(ATTR(UMEM_REG_ADDR), uint64_t, REQUIRED),
		ATTR_IN(ATTR(UMEM_REG_LEN), uint64_t, REQUIRED),
		ATTR_RAW_HANDLE(ATTR(UMEM_REG_DMABUF_FD), OPTIONAL),
		ATTR_FLAGS(ATTR(UMEM_REG_ACCESS), OPTIONAL),
		ATTR_CONST(ATTR(UMEM_REG_PGSZ_BITMAP), OPTIONAL),
		ATTR_OUT(ATTR(UMEM_REG_OUT_ID), uint32_t, REQUIRED)) },
	{ METHOD(DEVX_UMEM, DEVX_UMEM_DEREG), "mlx5dv_devx_umem_dereg", uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(ATTR(UMEM_DEREG_HANDLE), REQUIRED)) },

	{ METHOD(DEVX_ASYNC_CMD_FD, DEVX_ASYNC_CMD_FD_ALLOC), "mlx5dv_devx_create_cmd_comp",
	  devx_create_reply_channel, ATTRS(ATTR_NEW_DESCRIPTOR(ATTR(ASYNC_CMD_FD_ALLOC_HANDLE))) },
	{ METHOD(DEVX_ASYNC_EVENT_FD, DEVX_ASYNC_EVENT_FD_ALLOC),
	  "mlx5dv_devx_create_event_channel", devx_create_event_channel,
	  ATTRS(ATTR_NEW_DESCRIPTOR(ATTR(ASYNC_EVENT_FD_ALLOC_HANDLE)),
		ATTR_FLAGS(ATTR(ASYNC_EVENT_FD_ALLOC_FLAGS), REQUIRED)) },

	{ METHOD(VAR, VAR_OBJ_ALLOC), "mlx5dv_alloc_var", devx_var_alloc,
	  ATTRS(ATTR_NEW_HANDLE(MLX5_IB_ATTR_VAR_OBJ_ALLOC_HANDLE),
		ATTR_OUT(MLX5_IB_ATTR_VAR_OBJ_ALLOC_PAGE_ID, uint32_t, REQUIRED),
		ATTR_OUT(MLX5_IB_ATTR_VAR_OBJ_ALLOC_MMAP_LENGTH, uint32_t, REQUIRED),
		ATTR_OUT(MLX5_IB_ATTR_VAR_OBJ_ALLOC_MMAP_OFFSET, uint64_t, REQUIRED)) },
	{ METHOD(VAR, VAR_OBJ_DESTROY), "mlx5dv_free_var", uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(MLX5_IB_ATTR_VAR_OBJ_DESTROY_HANDLE, REQUIRED)) },
	{ 0 },
};

const struct uverbs_interface devx_interface = {
	KINDS(&devx_object_kind, &devx_umem_kind, &devx_var_kind), methods
};
