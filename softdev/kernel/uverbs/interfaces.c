// SPDX-License-Identifier: BSD-2-Clause
/* Finds the kind, method or command that a number names, and explains those that are missing. */
#include "softdev/kernel/uverbs/driver.h"

static const struct uverbs_interface *const interfaces[] = {
	&uverbs_device_interface, &uverbs_pd_interface,	      &uverbs_mr_interface,
	&uverbs_qp_interface,	  &uverbs_qp_state_interface, &uverbs_cq_interface,
	&uverbs_ah_interface,	  &uverbs_srq_interface,      &uverbs_multicast_interface,
	&uverbs_mw_interface,	  &uverbs_dm_interface,	      &uverbs_odp_interface,
	&uverbs_xrcd_interface,	  &uverbs_counter_interface,
};

static const struct uverbs_kind *find_kind(const struct uverbs_interface *interface, uint16_t type)
{
	for (const struct uverbs_kind *const *kind = interface->kinds; kind && *kind; kind++)
		if ((*kind)->type == type)
			return *kind;
	return NULL;
}

const struct uverbs_kind *uverbs_kind_of(const struct uverbs_driver *driver, uint16_t type)
{
	const struct uverbs_kind *kind = find_kind(&driver->interface, type);

	for (size_t i = 0; !kind && driver->extensions && driver->extensions[i]; i++)
		kind = find_kind(driver->extensions[i], type);
	for (size_t i = 0; !kind && i < ARRAY_SIZE(interfaces); i++)
		kind = find_kind(interfaces[i], type);
	return kind;
}

static const struct uverbs_method *find_method(const struct uverbs_interface *interface,
					       uint16_t object, uint16_t id)
{
	for (const struct uverbs_method *method = interface->methods; method && method->attrs;
	     method++)
		if (method->object == object && method->id == id)
			return method;
	return NULL;
}

const struct uverbs_method *uverbs_method_of(const struct uverbs_driver *driver, uint16_t object,
					     uint16_t id, const struct uverbs_method **driver_part)
{
	const struct uverbs_method *method = find_method(&driver->interface, object, id);

	for (size_t i = 0; !method && driver->extensions && driver->extensions[i]; i++)
		method = find_method(driver->extensions[i], object, id);
	*driver_part = NULL;
	if (method && method->handler)
		return method;
	*driver_part = method;
	method = NULL;
	for (size_t i = 0; !method && i < ARRAY_SIZE(interfaces); i++)
		method = find_method(interfaces[i], object, id);
	return method;
}

static const struct uverbs_command *find_command(const struct uverbs_interface *interface,
						 uint32_t number)
{
	for (const struct uverbs_command *command = interface->commands;
	     command && command->handler; command++)
		if (command->number == number)
			return command;
	return NULL;
}

const struct uverbs_command *uverbs_command_of(const struct uverbs_driver *driver, uint32_t number)
{
	const struct uverbs_command *command = NULL;

	for (size_t i = 0; !command && i < ARRAY_SIZE(interfaces); i++)
		command = find_command(interfaces[i], number);
	for (size_t i = 0; !command && driver->extensions && driver->extensions[i]; i++)
		command = find_command(driver->extensions[i], number);
	return command;
}

static const struct absent_feature {
	uint16_t object;
	uint32_t first_command, last_command;
	const char *call, *reason;
} absent_features[] = {
	{ UVERBS_OBJECT_FLOW, UVERBS_EXTENDED(CREATE_FLOW), UVERBS_EXTENDED(DESTROY_FLOW),
	  "ibv_create_flow", "carries messages, not packets, so it has none to steer" },
	{ UVERBS_OBJECT_WQ, UVERBS_EXTENDED(CREATE_WQ), UVERBS_EXTENDED(DESTROY_WQ),
	  "ibv_create_wq", "has no packets for a work queue to receive" },
	{ UVERBS_OBJECT_RWQ_IND_TBL, UVERBS_EXTENDED(CREATE_RWQ_IND_TBL),
	  UVERBS_EXTENDED(DESTROY_RWQ_IND_TBL), "ibv_create_rwq_ind_table", "has no work queues" },
	{ UVERBS_OBJECT_FLOW_ACTION, .call = "ibv_create_flow_action_esp",
	  "has no actions that change frames" },
	{ UVERBS_OBJECT_COUNTERS, .call = "ibv_create_counters", "does not count flows" },
	{ KABI_OBJECT_DMAH, .call = "ibv_alloc_dmah",
	  "makes no PCIe transfers for hints to guide" },
	{ KABI_OBJECT_DMABUF, .call = "ibv_dm_export_dmabuf_fd",
	  "cannot make a dma-buf: only the kernel can" },
};

static int refuse_feature(struct uverbs_call *call, const struct absent_feature *feature)
{
	return vb_reject(feature, EOPNOTSUPP, RULE_VERB_UNSUPPORTED, "%s: %s %s", feature->call,
			 call->context->driver->device_name, feature->reason);
}

int uverbs_refuse_method(struct uverbs_call *call, uint16_t object, uint16_t id)
{
	for (size_t i = 0; i < ARRAY_SIZE(absent_features); i++)
		if (absent_features[i].object == object)
			return refuse_feature(call, &absent_features[i]);
	return uverbs_reject(call, EPROTONOSUPPORT, RULE_METHOD_UNKNOWN,
			     "%s has no method %#x of object %#x",
			     call->context->driver->device_name, id, object);
}

int uverbs_refuse_command(struct uverbs_call *call, uint64_t number)
{
	const uint64_t known_bits =
		IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_CMD_COMMAND_MASK;

	for (size_t i = 0; i < ARRAY_SIZE(absent_features); i++)
		if (number >= absent_features[i].first_command &&
		    number <= absent_features[i].last_command)
			return refuse_feature(call, &absent_features[i]);
	return uverbs_reject(call, number & ~known_bits ? EINVAL : EOPNOTSUPP, RULE_COMMAND_UNKNOWN,
			     "%s has no command %#" PRIx64, call->context->driver->device_name,
			     number);
}
