// SPDX-License-Identifier: BSD-2-Clause
/* Judges a firmware command as the kernel would, and passes it on. */
#include "softdev/kernel/drivers/mlx5/devx/devx.h"

/* clang-format off */
/* What else Linux passes to the firmware. It refuses the rest itself. */
static const struct opcode_range {
	enum fw_method method;
	unsigned int first, last;
} passed_on[] = {
	{ FW_GENERAL, 0x101 }, /* the adapter */
	{ FW_GENERAL, 0x740 }, { FW_GENERAL, 0x752 }, /* the embedded switch */
	{ FW_GENERAL, 0x76f, 0x770 }, { FW_GENERAL, 0x80a }, /* the port's counts and drops */
	{ FW_GENERAL, 0x822 }, { FW_GENERAL, 0x824 }, { FW_GENERAL, 0x826 }, /* congestion */
	{ FW_GENERAL, 0xb00, 0xcff },
	{ FW_CREATE, 0x700 }, { FW_CREATE, 0x705 }, { FW_CREATE, 0x717 }, /* other SRQs */
	{ FW_CREATE, 0x771 }, /* queue counters */
	{ FW_CREATE, 0x782 }, /* scheduling */
	{ FW_CREATE, 0x806 }, /* multicast */
	{ FW_CREATE, 0x80e }, /* XRC domains */
	{ FW_CREATE, 0x827 }, { FW_CREATE, 0x829 }, /* VXLAN ports and MAC addresses */
	{ FW_QUERY, 0x932 }, { FW_QUERY, 0x935 }, { FW_QUERY, 0x937 }, /* steering */
	{ FW_QUERY, 0x93f }, { FW_QUERY, 0x942 },
	{ FW_MODIFY, 0x714 }, /* arming a DCT */
};
/* clang-format on */

int devx_require_context(struct uverbs_call *call)
{
	if (mlx5_context_of(call->context)->devx)
		return 0;
	return uverbs_reject(call, EINVAL, RULE_DEVX_NOT_REQUESTED,
			     "the context was opened without MLX5DV_CONTEXT_FLAGS_DEVX");
}

static int refuse_opcode(struct devx_command *command)
{
	unsigned int opcode = field_get(command->fw.in, IN_OPCODE);
	int err = fw_set_status(&command->fw, STATUS_BAD_OPCODE, RULE_DEVX_BAD_OPCODE);

	for (const struct opcode_range *range = passed_on;
	     range < passed_on + ARRAY_SIZE(passed_on); range++)
		if (range->method == command->method && opcode >= range->first &&
		    opcode <= MAX(range->first, range->last))
			return uverbs_reject(command->call, err, RULE_DEVX_BAD_OPCODE,
					     "opcode is %#x, which the model does not execute",
					     opcode);
	return uverbs_reject(command->call, EINVAL, RULE_DEVX_BAD_OPCODE,
			     "opcode is %#x, which Linux does not allow in this call or on this "
			     "object",
			     opcode);
}

/* The handle may be of any kind: verbs objects too can be queried and modified. */
static int find_object(struct devx_command *command)
{
	struct uverbs_context *context = command->call->context;
	uint16_t type = MLX5_IB_OBJECT_DEVX_OBJ;

	if (command->handle < context->shared->slots_used &&
	    context->objects[command->handle].state == UVERBS_LIVE)
		type = context->objects[command->handle].type;
	return uverbs_object_find(command->call, type, command->handle, &command->object);
}

static int check_object(struct devx_command *command, const struct fw_operation *operation)
{
	struct uverbs_object *object = command->object;
	bool counter = operation->creator == OP_ALLOC_FLOW_COUNTER;
	uint32_t named = field_get(command->fw.in, counter ? COUNTER_QUERY_ID : IN_NUMBER);

	if (devx_creator_of(command->call->context, object) != operation->creator)
		return uverbs_reject(command->call, EINVAL, RULE_DEVX_OBJECT_MISMATCH,
				     "%s does not apply to the object with handle %u",
				     operation->name, object->handle);
	if (named - object->id >= (counter ? devx_object_of(object)->count : 1))
		return uverbs_reject(command->call, EINVAL, RULE_DEVX_OBJECT_MISMATCH,
				     "%s names number %#x; the object with handle %u is %#x",
				     operation->name, named, object->handle, object->id);
	return 0;
}

static int check_as_kernel(struct devx_command *command, const struct fw_operation *operation)
{
	if (command->method != FW_GENERAL && field_get(command->fw.in, IN_TUNNEL))
		return uverbs_reject(command->call, EINVAL, RULE_DEVX_TUNNEL,
				     "vhca_tunnel_id is set; only general commands take one");
	if (operation->opcode == OP_CREATE_MKEY && command->fw.in_length < MKC_AT + MKC_SIZE)
		return uverbs_reject(command->call, EINVAL, RULE_DEVX_INPUT_SHORT,
				     "CREATE_MKEY: the input has %u bytes; it needs %d",
				     command->fw.in_length, CREATE_SIZE);
	return operation->creator ? check_object(command, operation) : 0;
}

/* Linux lets any context read these two. */
static bool needs_devx(const struct devx_command *command)
{
	unsigned int opcode = field_get(command->fw.in, IN_OPCODE);

	return opcode != OP_QUERY_HCA_CAP && opcode != OP_QUERY_HCA_VPORT_CONTEXT;
}

static struct fw_device describe_device(const struct uverbs_context *context)
{
	const struct ib_uverbs_ex_query_device_resp *attr = &context->driver->attr;
	const struct ib_uverbs_odp_caps *paging = &attr->odp_caps;
	struct ib_uverbs_query_port_resp port;

	uverbs_describe_port(context->device, &port);
	return (struct fw_device){
		.max_pd = attr->base.max_pd,
		.max_cq = attr->base.max_cq,
		.max_srq = attr->base.max_srq,
		.max_mr = attr->base.max_mr,
		.eqs = context->driver->comp_vectors,
		.paging = { paging->general_caps,
			    { paging->per_transport_caps.rc_odp_caps,
			      paging->per_transport_caps.uc_odp_caps,
			      paging->per_transport_caps.ud_odp_caps } },
		.xrc_paging = attr->xrc_odp_caps,
		.port = { .state = port.state,
			  .phys_state = port.phys_state,
			  .port_cap_flags = port.port_cap_flags,
			  .lid = port.lid,
			  .sm_lid = port.sm_lid,
			  .subnet_timeout = port.subnet_timeout },
		.user_indexes = mlx5_context_of(context)->cqe_version,
	};
}

static void keep_new_object(struct devx_command *command)
{
	const struct fw_object *made = &command->fw.object;
	struct uverbs_object *object = command->object;

	command->handle = object->handle;
	object->id = made->number;
	devx_object_of(object)->count = made->count;
	devx_object_of(object)->key = made->key;
	if (made->queue)
		((struct devx_queue *)object->local)->started = true;
}

static int pass_on(struct devx_command *command, const struct fw_operation *operation)
{
	struct uverbs_context *context = command->call->context;
	const struct fw_device device = describe_device(context);
	struct fw_command *fw = &command->fw;
	int err = mlx5_adapter_get(command->call, &fw->adapter);

	if (err)
		return err;
	fw->host = &devx_firmware_host;
	fw->device = &device;
	fw->subject = context;
	fw->caller = command->call->name;
	if (command->object)
		fw->object = devx_describe_object(context, command->object);
	err = fw_execute(fw, operation);
	if (command->method == FW_CREATE && command->object)
		keep_new_object(command);
	return err;
}

static int destroy(struct uverbs_call *call, uint64_t handle)
{
	struct uverbs_context *context = call->context;
	int err = 0;

	if (handle < context->shared->slots_used && context->objects[handle].state == UVERBS_LIVE &&
	    devx_creator_of(context, &context->objects[handle]) == OP_ALLOC_FLOW_COUNTER)
		err = devx_counters_reach(call);
	return err ?: uverbs_destroy_handle(call, MLX5_IB_OBJECT_DEVX_OBJ, handle, NULL);
}

int devx_execute(struct devx_command *command)
{
	struct uverbs_call *call = command->call;
	const struct fw_operation *operation = fw_operation_of(command->fw.in, command->method);
	int err;

	if (command->method == FW_DESTROY)
		return destroy(call, command->handle);
	if (command->method == FW_MODIFY || command->method == FW_QUERY)
		err = find_object(command);
	else
		err = uverbs_require_device(call);
	if (!err && needs_devx(command))
		err = devx_require_context(call);
	if (err)
		return err;
	if (devx_is_steering(command))
		return devx_execute_steering(command);
	if (!operation)
		return refuse_opcode(command);
	err = check_as_kernel(command, operation);
	if (!err && command->method != FW_GENERAL)
		err = devx_area_reach(call);
	if (!err && (operation->creator ?: operation->opcode) == OP_ALLOC_FLOW_COUNTER)
		err = devx_counters_reach(call);
	return err ?: pass_on(command, operation);
}

/* An object that has no memory of its own follows another, which a field names. */
static struct uverbs_object *leader_of(struct uverbs_context *context, const uint8_t *in)
{
	const uint8_t *packet_context = in + PACKET_CONTEXT_AT;

	switch (field_get(in, IN_OPCODE)) {
	case OP_CREATE_DCT:
		return devx_find(context, OP_CREATE_RMP, field_get(in + DCTC_AT, DCTC_SRQ));
	case OP_CREATE_RQ:
		return devx_find(context, OP_CREATE_CQ, field_get(packet_context, WQC_CQ));
	case OP_CREATE_RQT:
		return devx_find(context, OP_CREATE_RQ, field_get(in + CREATE_SIZE, RQT_ENTRY));
	case OP_CREATE_TIR:
		if (field_get(packet_context, TIRC_INDIRECT))
			return devx_find(context, OP_CREATE_RQT,
					 field_get(packet_context, TIRC_TABLE));
		return devx_find(context, OP_CREATE_RQ, field_get(packet_context, TIRC_RQ));
	default:
		return NULL;
	}
}

/* A new object goes where its memory is. */
static struct uverbs_object *anchor_of(const struct devx_command *command)
{
	struct uverbs_context *context = command->call->context;
	const struct fw_operation *operation = fw_operation_of(command->fw.in, command->method);

	if (command->method == FW_GENERAL)
		return NULL;
	if (command->method != FW_CREATE)
		return command->handle < context->shared->slots_used
			       ? &context->objects[command->handle]
			       : NULL;
	if (operation && operation->umem)
		return mlx5_object_by_number(context, MLX5_IB_OBJECT_DEVX_UMEM,
					     field_get(command->fw.in, operation->umem));
	return leader_of(context, command->fw.in);
}

fab_process_id devx_host_for(const struct devx_command *command)
{
	const struct uverbs_object *anchor = anchor_of(command);
	fab_process_id host;

	/* Only a process with UMEMs has a steward. */
	if (!anchor || anchor->state != UVERBS_LIVE ||
	    !(anchor->type == MLX5_IB_OBJECT_DEVX_OBJ ||
	      (anchor->type == MLX5_IB_OBJECT_DEVX_UMEM && command->method == FW_CREATE)))
		return 0;
	host = devx_host_of(command->call->context, anchor);
	return host == command->call->context->process ? 0 : host;
}
