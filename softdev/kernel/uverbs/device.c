// SPDX-License-Identifier: BSD-2-Clause
/* Creating a context, and asking about the device, its port and its GIDs. */
#include <endian.h>

#include "softdev/kernel/uverbs/wq.h"

enum {
	WIDTH_4X = 2,
	SPEED_EDR = 32,
	PHYSICAL_POLLING = 2,
	PHYSICAL_LINK_UP = 5,
	SUBNET_TIMEOUT = 18,
};

static int create_context(struct uverbs_call *call)
{
	struct uverbs_context *context = call->context;
	int err = uverbs_require_device(call);

	if (err)
		return err;
	if (context->shared->created)
		return uverbs_reject(call, EINVAL, RULE_CONTEXT_EXISTS,
				     "the descriptor already has a context; import it instead");
	if (context->driver->open_context)
		err = context->driver->open_context(call);
	context->shared->removals = fab_device_state(context->adapter).removals;
	context->shared->created = !err && !call->output_error;
	return err;
}

/* GET_CONTEXT and QUERY_CONTEXT number these two alike. */
static void describe_context(struct uverbs_call *call)
{
	uverbs_put_u32(call, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS,
		       call->context->driver->comp_vectors);
	uverbs_put_u64(call, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT,
		       IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS);
}

static int get_context_method(struct uverbs_call *call)
{
	describe_context(call);
	return call->output_error ?: create_context(call);
}

static int get_context_command(struct uverbs_call *call, const void *in, void *out)
{
	struct ib_uverbs_get_context_resp *response = out;
	int err = create_context(call) ?: uverbs_events_create(call, UVERBS_ASYNC_EVENTS);

	response->async_fd = call->created_fd;
	response->num_comp_vectors = call->context->driver->comp_vectors;
	return err;
}

static int query_context(struct uverbs_call *call)
{
	if (!call->context->driver->query_context)
		return uverbs_unsupported(call);
	describe_context(call);
	return call->context->driver->query_context(call);
}

static int alloc_async_file(struct uverbs_call *call)
{
	return uverbs_events_create(call, UVERBS_ASYNC_EVENTS);
}

static int list_handles(struct uverbs_call *call)
{
	const struct uverbs_context *context = call->context;
	size_t size = uverbs_attr(call, UVERBS_ATTR_INFO_HANDLES_LIST)->length;
	uint64_t type = uverbs_get(call, UVERBS_ATTR_INFO_OBJECT_ID);
	uint32_t *handles, count = 0;

	if (size % sizeof(*handles) || type > UINT16_MAX || !uverbs_kind_of(context->driver, type))
		return uverbs_reject(call, EINVAL, RULE_HANDLE_LIST_INVALID,
				     "object %#" PRIx64 " has no handles, or %zu bytes hold no "
				     "whole number of them",
				     type, size);
	handles = malloc(size);
	if (!handles)
		return ENOMEM;
	for (uint32_t i = 0; i < context->shared->slots_used && count < size / sizeof(*handles);
	     i++)
		if (context->objects[i].state == UVERBS_LIVE && context->objects[i].type == type)
			handles[count++] = i;
	uverbs_put(call, UVERBS_ATTR_INFO_HANDLES_LIST, handles, count * sizeof(*handles));
	uverbs_put_u32(call, UVERBS_ATTR_INFO_TOTAL_HANDLES, count);
	free(handles);
	return 0;
}

/* Whatever device carries raw packets also has checksum offload and RSS. */
static bool has_raw_packets(const struct uverbs_context *context)
{
	return context->port->ethernet &&
	       context->driver->qp_types & UVERBS_QP_TYPE(IBV_QPT_RAW_PACKET);
}

static void describe_device(const struct uverbs_context *context,
			    struct ib_uverbs_query_device_resp *attr)
{
	const struct uverbs_driver *driver = context->driver;

	*attr = driver->attr.base;
	attr->max_qp_wr = MIN(attr->max_qp_wr, driver->promised_qp_wr ?: UINT32_MAX);
	attr->node_guid = attr->sys_image_guid = htobe64(context->port->guid);
	attr->device_cap_flags = driver->attr.device_cap_flags_ex;
	if (has_raw_packets(context))
		attr->device_cap_flags |= IB_UVERBS_DEVICE_RAW_IP_CSUM;
	if (context->port->ethernet && uverbs_command_of(driver, UVERBS_EXTENDED(CREATE_FLOW)))
		attr->device_cap_flags |= IBV_DEVICE_MANAGED_FLOW_STEERING;
	attr->max_pkeys = 1;
	attr->phys_port_cnt = 1;
}

static int query_device(struct uverbs_call *call, const void *in, void *out)
{
	describe_device(call->context, out);
	return uverbs_require_device(call);
}

static int query_device_extended(struct uverbs_call *call, const void *in, void *out)
{
	const struct uverbs_driver *driver = call->context->driver;
	const struct ib_uverbs_ex_query_device *request = in;
	struct ib_uverbs_ex_query_device_resp *response = out;

	if (request->comp_mask || request->reserved)
		return uverbs_reject(call, EINVAL, RULE_COMMAND_RESERVED,
				     "comp_mask and reserved must be 0");
	*response = driver->attr;
	describe_device(call->context, &response->base);
	response->device_cap_flags_ex |= response->base.device_cap_flags;
	if (has_raw_packets(call->context)) {
		response->raw_packet_caps = IB_UVERBS_RAW_PACKET_CAP_IP_CSUM;
		response->max_wq_type_rq = UVERBS_MAX_WQS;
		response->rss_caps =
			(struct ib_uverbs_rss_caps){ 1 << IBV_QPT_RAW_PACKET, UVERBS_MAX_TABLES,
						     1 << UVERBS_LOG_MAX_TABLE_SIZE };
	}
	response->device_cap_flags_ex |= response->base.device_cap_flags;
	response->response_length = call->response_length;
	return uverbs_require_device(call)
		       ?: driver->query_device ? driver->query_device(call, response)
					       : 0;
}

void uverbs_describe_port(const struct uverbs_device *device,
			  struct ib_uverbs_query_port_resp *attr)
{
	const struct uverbs_driver *driver = &device->driver;
	const struct fab_port *port = device->port;

	*attr = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = driver->has_cm ? IB_UVERBS_PCF_CM_SUP : 0,
		.max_msg_sz = FAB_MAX_MESSAGE,
		.gid_tbl_len = port->gid_table_length,
		.pkey_tbl_len = 1,
		.lid = port->lid,
		.state = IBV_PORT_ACTIVE,
		.max_mtu = PORT_MAX_MTU,
		.active_mtu = port->active_mtu,
		.max_vl_num = 1,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_EDR,
		.phys_state = PHYSICAL_LINK_UP,
	};
	if (port->ethernet) {
		attr->link_layer = IBV_LINK_LAYER_ETHERNET;
		attr->port_cap_flags |= IB_UVERBS_PCF_IP_BASED_GIDS;
		attr->flags = IB_UVERBS_QPF_GRH_REQUIRED;
	} else {
		attr->link_layer = IBV_LINK_LAYER_INFINIBAND;
		attr->sm_lid = PORT_SM_LID;
		attr->subnet_timeout = SUBNET_TIMEOUT;
	}
	if (driver->describe_port)
		driver->describe_port(attr);
}

void uverbs_describe_port_state(const struct uverbs_device *device,
				struct ib_uverbs_query_port_resp *attr)
{
	if (fab_device_state(fab_port_adapter(device->port)).port_down) {
		attr->state = IBV_PORT_DOWN;
		attr->phys_state = PHYSICAL_POLLING;
	}
}

static int query_port(struct uverbs_call *call, uint64_t number,
		      struct ib_uverbs_query_port_resp *attr)
{
	uverbs_describe_port(call->context->device, attr);
	attr->qkey_viol_cntr = MIN(fab_qkey_violations(call->context->adapter->subnet), UINT16_MAX);
	uverbs_describe_port_state(call->context->device, attr);
	return uverbs_require_device(call)
		       ?: fab_port_check(call->context->port, call->name, "port_num", number);
}

static int query_port_command(struct uverbs_call *call, const void *in, void *out)
{
	return query_port(call, ((const struct ib_uverbs_query_port *)in)->port_num, out);
}

static int query_port_method(struct uverbs_call *call)
{
	struct kabi_query_port_resp_ex response = { 0 };
	int err = query_port(call, uverbs_get(call, UVERBS_ATTR_QUERY_PORT_PORT_NUM),
			     &response.legacy_resp);

	response.active_speed_ex = response.legacy_resp.active_speed;
	if (!err)
		uverbs_put_struct(call, UVERBS_ATTR_QUERY_PORT_RESP, &response, sizeof(response));
	return err;
}

static int query_port_speed(struct uverbs_call *call)
{
	int err = fab_port_check(call->context->port, call->name, "port_num",
				 uverbs_get(call, KABI_ATTR_QUERY_PORT_SPEED_PORT_NUM));

	if (!err)
		uverbs_put_u64(call, KABI_ATTR_QUERY_PORT_SPEED_RESP, PORT_GIGABITS * 10);
	return err;
}

static bool describe_gid(const struct fab_port *port, unsigned int index,
			 struct ib_uverbs_gid_entry *entry)
{
	const struct fab_gid *gid = fab_port_listed_gid(port, index);

	if (!gid)
		return false;
	*entry = (struct ib_uverbs_gid_entry){ .gid_index = index,
					       .port_num = PORT_NUMBER,
					       .gid_type = gid->type,
					       .netdev_ifindex = gid->ifindex };
	memcpy(entry->gid, gid->gid.raw, sizeof(entry->gid));
	return true;
}

static int query_gid(struct uverbs_call *call)
{
	uint64_t index = uverbs_get(call, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX);
	struct ib_uverbs_gid_entry entry;
	uint32_t flags;
	int err = uverbs_get_flags(call, UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, 0, &flags);

	err = err
		      ?: fab_port_check(call->context->port, call->name, "port_num",
					uverbs_get(call, UVERBS_ATTR_QUERY_GID_ENTRY_PORT));
	err = err
		      ?: uverbs_check(call, rules_gid_index, index,
				      call->context->port->gid_table_length);
	if (err)
		return err;
	/* Programs walk the whole table, so an empty slot needs no explanation. */
	if (!describe_gid(call->context->port, index, &entry))
		return ENODATA;
	uverbs_put_struct(call, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, &entry, sizeof(entry));
	return 0;
}

static int query_gid_table(struct uverbs_call *call)
{
	const struct uverbs_attr *list =
		uverbs_attr(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
	uint64_t size = uverbs_get(call, UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE);
	struct ib_uverbs_gid_entry entry;
	uint32_t flags, count = 0;
	int err = uverbs_get_flags(call, UVERBS_ATTR_QUERY_GID_TABLE_FLAGS, 0, &flags);

	if (err)
		return err;
	if (!size || list->length % size)
		return uverbs_reject(call, EINVAL, RULE_GID_ENTRY_SIZE,
				     "entry_size is %" PRIu64 "; it must divide the %u bytes given",
				     size, list->length);
	for (unsigned int index = 0; index < call->context->port->gid_table_length; index++) {
		if (!describe_gid(call->context->port, index, &entry))
			continue;
		if (count < list->length / size)
			uverbs_copy_out(call,
					(struct uverbs_span){ list->value + count * size, size },
					&entry, sizeof(entry), true);
		count++;
	}
	err = uverbs_check(call, rules_gid_table_size, list->length / size, count);
	if (err)
		return err;
	uverbs_put(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, NULL, 0);
	uverbs_put_u64(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, count);
	return 0;
}

static const struct uverbs_method methods[] = {
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, "ioctl", uverbs_invoke_write,
	  ATTRS(ATTR_IN_RANGE(UVERBS_ATTR_CORE_IN, sizeof(uint32_t), UINT16_MAX, OPTIONAL),
		ATTR_OUT_MIN(UVERBS_ATTR_CORE_OUT, 0, OPTIONAL),
		ATTR_CONST(UVERBS_ATTR_WRITE_CMD, REQUIRED), ATTR_DRIVER_DATA),
	  .before_context = true },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, "ibv_open_device", get_context_method,
	  ATTRS(ATTR_OUT(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, uint32_t, OPTIONAL),
		ATTR_OUT(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, uint64_t, OPTIONAL),
		ATTR_DRIVER_DATA),
	  .before_context = true },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, "ibv_import_device", query_context,
	  ATTRS(ATTR_OUT(UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, uint32_t, OPTIONAL),
		ATTR_OUT(UVERBS_ATTR_QUERY_CONTEXT_CORE_SUPPORT, uint64_t, OPTIONAL)) },
	{ UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC, "ibv_open_device",
	  alloc_async_file, ATTRS(ATTR_NEW_DESCRIPTOR(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE)) },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INFO_HANDLES, "ioctl", list_handles,
	  ATTRS(ATTR_CONST(UVERBS_ATTR_INFO_OBJECT_ID, REQUIRED),
		ATTR_OUT(UVERBS_ATTR_INFO_TOTAL_HANDLES, uint32_t, OPTIONAL),
		ATTR_OUT_MIN(UVERBS_ATTR_INFO_HANDLES_LIST, sizeof(uint32_t), REQUIRED)) },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, "ibv_query_port", query_port_method,
	  ATTRS(ATTR_CONST(UVERBS_ATTR_QUERY_PORT_PORT_NUM, REQUIRED),
		ATTR_OUT_MIN(UVERBS_ATTR_QUERY_PORT_RESP, sizeof(struct kabi_query_port_resp_ex),
			     REQUIRED)) },
	{ UVERBS_OBJECT_DEVICE, KABI_METHOD_QUERY_PORT_SPEED, "ibv_query_port_speed",
	  query_port_speed,
	  ATTRS(ATTR_CONST(KABI_ATTR_QUERY_PORT_SPEED_PORT_NUM, REQUIRED),
		ATTR_OUT(KABI_ATTR_QUERY_PORT_SPEED_RESP, uint64_t, REQUIRED)) },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, "ibv_query_gid", query_gid,
	  ATTRS(ATTR_CONST(UVERBS_ATTR_QUERY_GID_ENTRY_PORT, REQUIRED),
		ATTR_CONST(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, REQUIRED),
		ATTR_FLAGS(UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, REQUIRED),
		ATTR_OUT_MIN(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY,
			     sizeof(struct ib_uverbs_gid_entry), REQUIRED)) },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE, "ibv_query_gid_table",
	  query_gid_table,
	  ATTRS(ATTR_CONST(UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE, REQUIRED),
		ATTR_FLAGS(UVERBS_ATTR_QUERY_GID_TABLE_FLAGS, OPTIONAL),
		ATTR_OUT_MIN(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, 1, REQUIRED),
		ATTR_OUT(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, uint64_t, REQUIRED)) },
	{ 0 },
};

static const struct uverbs_command commands[] = {
	{ IB_USER_VERBS_CMD_GET_CONTEXT, "ibv_open_device", get_context_command,
	  sizeof(struct ib_uverbs_get_context), sizeof(struct ib_uverbs_get_context_resp),
	  .driver_data = true },
	{ IB_USER_VERBS_CMD_QUERY_DEVICE, "ibv_query_device", query_device,
	  sizeof(struct ib_uverbs_query_device), sizeof(struct ib_uverbs_query_device_resp) },
	{ UVERBS_EXTENDED(QUERY_DEVICE), "ibv_query_device_ex", query_device_extended,
	  sizeof(struct ib_uverbs_ex_query_device), sizeof(struct ib_uverbs_ex_query_device_resp),
	  .min_request = sizeof(struct ib_uverbs_ex_query_device),
	  .min_response = SIZE_THROUGH(struct ib_uverbs_ex_query_device_resp, response_length) },
	{ IB_USER_VERBS_CMD_QUERY_PORT, "ibv_query_port", query_port_command,
	  sizeof(struct ib_uverbs_query_port), sizeof(struct ib_uverbs_query_port_resp) },
	{ 0 },
};

const struct uverbs_interface uverbs_device_interface = { NULL, methods, commands };
