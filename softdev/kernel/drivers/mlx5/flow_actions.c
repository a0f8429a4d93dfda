// SPDX-License-Identifier: BSD-2-Clause
/* What flows can name: actions that change frames, and the counters of ibv_create_counters(). */
#include "softdev/kernel/drivers/mlx5/flow.h"

enum {
	MAX_OBJECTS = 1 << FW_LOG_MAX_OBJECTS,
	MAX_POINTS = UINT16_MAX / sizeof(struct mlx5_ib_flow_counters_desc),
};

/* ---- Changes ---- */

/* With neither edits nor a header, it removes a tunnel. */
struct change {
	enum fab_direction direction;
	struct fab_flow_edits edits;
	struct fab_flow_reformat reformat;
};

static const struct uverbs_kind change_kind = {
	.type = UVERBS_OBJECT_FLOW_ACTION,
	.name = "flow action",
	.user_names = "flows",
	.local_size = sizeof(struct change),
};

static int create_change(struct uverbs_call *call, uint16_t table_type, struct change **change)
{
	int err = uverbs_require_ethernet(call, "a flow action")
			  ?: uverbs_object_create(call, &change_kind, MAX_OBJECTS);

	if (err)
		return err;
	*change = call->created->local;
	return mlx5_read_table_type(call, uverbs_get(call, table_type), &(*change)->direction);
}

static int create_edits(struct uverbs_call *call)
{
	const struct uverbs_attr *list =
		uverbs_attr(call, MLX5_IB_ATTR_CREATE_MODIFY_HEADER_ACTIONS_PRM);
	const char *fault = "each has 8 bytes";
	struct change *change;
	int err = create_change(call, MLX5_IB_ATTR_CREATE_MODIFY_HEADER_FT_TYPE, &change);

	if (err)
		return err;
	if (list->length % EDIT_SIZE == 0)
		fault = fw_read_edits(&change->edits, uverbs_attr_data(list),
				      list->length / EDIT_SIZE);
	return fault ? uverbs_reject(call,
				     list->length > sizeof(change->edits.list) ? EOPNOTSUPP
									       : EINVAL,
				     RULE_FLOW_EDIT, "action %u of %u: %s", change->edits.count,
				     list->length / EDIT_SIZE, fault)
		     : 0;
}

static int create_reformat(struct uverbs_call *call)
{
#define TYPE(name) [MLX5_IB_UAPI_FLOW_ACTION_PACKET_REFORMAT_TYPE_##name]
	static const struct {
		enum fab_direction direction;
		enum fw_reformat_type type; /* 0 if it takes no header */
	} types[] = {
		TYPE(L2_TUNNEL_TO_L2) = { FAB_INGRESS },
		TYPE(L2_TO_L2_TUNNEL) = { FAB_EGRESS, REFORMAT_TO_L2_TUNNEL },
		TYPE(L3_TUNNEL_TO_L2) = { FAB_INGRESS, REFORMAT_FROM_L3_TUNNEL },
		TYPE(L2_TO_L3_TUNNEL) = { FAB_EGRESS, REFORMAT_TO_L3_TUNNEL },
	};
	const struct uverbs_attr *header =
		uverbs_attr(call, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_DATA_BUF);
	const uint64_t type = uverbs_get(call, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_TYPE);
	const char *fault = "it needs a header";
	struct change *change;
	int err = create_change(call, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_FT_TYPE, &change);

	if (err)
		return err;
	if (type >= ARRAY_SIZE(types) || types[type].direction != change->direction)
		return uverbs_reject(call, EOPNOTSUPP, RULE_FLOW_DIRECTION,
				     "the type is %" PRIu64
				     "; NIC_RX can only remove a tunnel, and "
				     "NIC_TX only add one",
				     type);
	if (!types[type].type)
		return 0;
	if (header)
		fault = fw_read_reformat(&change->reformat, types[type].type,
					 uverbs_attr_data(header), header->length);
	return fault ? uverbs_reject(call, EINVAL, RULE_FLOW_REFORMAT,
				     "the type is %" PRIu64 "; %s", type, fault)
		     : 0;
}

int mlx5_add_flow_change(struct uverbs_call *call, struct uverbs_flow *flow, uint32_t handle)
{
	struct fab_flow_actions *actions = &flow->actions;
	struct uverbs_object *object;
	struct change *change;
	bool is_second;
	int err = uverbs_object_find(call, change_kind.type, handle, &object);

	if (err)
		return err;
	change = object->local;
	if (change->direction != flow->direction)
		return uverbs_reject(call, EINVAL, RULE_FLOW_DIRECTION,
				     "flow action %u was made for the other direction", handle);
	is_second = change->edits.count ? actions->edits != NULL
					: actions->reformat || actions->unwraps_frame;
	if (is_second)
		return uverbs_reject(call, EINVAL, RULE_FLOW_ACTION,
				     "a flow may have one modify-header action, and one reformat");
	if (change->edits.count)
		actions->edits = &change->edits;
	else if (change->reformat.length)
		actions->reformat = &change->reformat;
	else
		actions->unwraps_frame = true;
	uverbs_object_use(call->created, object);
	return 0;
}

/* ---- Counters ---- */

/* The first flow brings the points, which hold for as long as any flow counts here. */
struct counters {
	struct fab_flow_counter counted;
	struct mlx5_ib_flow_counters_desc *points;
	uint32_t point_count;
};

static int destroy_counters(struct uverbs_context *context, struct uverbs_object *object,
			    struct uverbs_removal *removal)
{
	free(((struct counters *)object->local)->points);
	return 0;
}

static const struct uverbs_kind counters_kind = {
	.type = UVERBS_OBJECT_COUNTERS,
	.name = "flow counters",
	.user_names = "flows",
	.local_size = sizeof(struct counters),
	.destroy = destroy_counters,
};

static int create_counters(struct uverbs_call *call)
{
	return uverbs_object_create(call, &counters_kind, MAX_OBJECTS);
}

static int take_points(struct uverbs_call *call, struct counters *counters, uint64_t address,
		       uint32_t count)
{
	int err;

	free(counters->points);
	counters->point_count = 0;
	counters->points = calloc(count, sizeof(*counters->points));
	if (!counters->points)
		return ENOMEM;
	err = uverbs_copy_in(call, counters->points, address, count * sizeof(*counters->points));
	for (uint32_t i = 0; !err && i < count; i++)
		err = uverbs_check_limit(call, RULE_MLX5_COUNTER_KIND, "a point's description",
					 counters->points[i].description, IBV_COUNTER_BYTES);
	if (!err)
		counters->point_count = count;
	return err;
}

static int add_counters(struct uverbs_call *call, struct uverbs_flow *flow, uint32_t handle)
{
	/* A struct mlx5_ib_create_flow with its one struct mlx5_ib_flow_counters_data. */
	struct {
		uint32_t list_count, reserved;
		uint64_t points;
		uint32_t point_count, reserved2;
	} request;
	struct uverbs_object *object;
	int err = uverbs_object_find(call, counters_kind.type, handle, &object)
			  ?: uverbs_get_driver_data(call, &request, 0, sizeof(request));

	if (err)
		return err;
	if (flow->actions.counter || request.list_count != !object->users ||
	    (request.list_count && request.point_count - 1 >= MAX_POINTS))
		return uverbs_reject(
			call, EINVAL, RULE_MLX5_FLOW_COUNTERS,
			"a flow counts once, and brings its counters' points if and only "
			"if it is their first");
	if (request.list_count)
		err = take_points(call, object->local, request.points, request.point_count);
	uverbs_object_use(call->created, object);
	flow->actions.counter = &((struct counters *)object->local)->counted;
	return err;
}

int mlx5_add_flow_action(struct uverbs_call *call, struct uverbs_flow *flow, uint32_t spec_type,
			 uint32_t handle)
{
	return (spec_type == IBV_FLOW_SPEC_ACTION_COUNT ? add_counters
							: mlx5_add_flow_change)(call, flow, handle);
}

static int read_counters(struct uverbs_call *call)
{
	const struct uverbs_object *object =
		uverbs_get_object(call, UVERBS_ATTR_READ_COUNTERS_HANDLE);
	const size_t room =
		uverbs_attr(call, UVERBS_ATTR_READ_COUNTERS_BUFF)->length / sizeof(uint64_t);
	const struct counters *counters = object->local;
	uint64_t *values;
	uint32_t flags;
	int err = uverbs_get_flags(call, UVERBS_ATTR_READ_COUNTERS_FLAGS,
				   IBV_READ_COUNTERS_ATTR_PREFER_CACHED, &flags);

	if (!err && !object->users)
		err = uverbs_reject(call, EINVAL, RULE_MLX5_FLOW_COUNTERS,
				    "no flow feeds these counters");
	for (uint32_t i = 0; !err && i < counters->point_count; i++)
		if (counters->points[i].index >= room)
			err = uverbs_reject(call, EINVAL, RULE_MLX5_FLOW_COUNTERS,
					    "ncounters is %zu; a point has index %u", room,
					    counters->points[i].index);
	values = err ? NULL : calloc(room + 1, sizeof(*values));
	if (!values)
		return err ?: ENOMEM;
	fab_lanes_catch_up(call->context->adapter->lanes);
	for (uint32_t i = 0; i < counters->point_count; i++)
		values[counters->points[i].index] +=
			counters->points[i].description == IBV_COUNTER_BYTES
				? counters->counted.bytes
				: counters->counted.packets;
	uverbs_put(call, UVERBS_ATTR_READ_COUNTERS_BUFF, values, room * sizeof(*values));
	free(values);
	return 0;
}

/* clang-format off */
#define ATTR(name) MLX5_IB_ATTR_CREATE_##name

static const struct uverbs_method methods[] = {
	{ UVERBS_OBJECT_FLOW_ACTION, MLX5_IB_METHOD_FLOW_ACTION_CREATE_MODIFY_HEADER,
	  "mlx5dv_create_flow_action_modify_header", create_edits,
	  ATTRS(ATTR_NEW_HANDLE(ATTR(MODIFY_HEADER_HANDLE)),
		ATTR_IN_RANGE(ATTR(MODIFY_HEADER_ACTIONS_PRM), EDIT_SIZE, UINT16_MAX, REQUIRED),
		ATTR_CONST(ATTR(MODIFY_HEADER_FT_TYPE), REQUIRED)) },
	{ UVERBS_OBJECT_FLOW_ACTION, MLX5_IB_METHOD_FLOW_ACTION_CREATE_PACKET_REFORMAT,
	  "mlx5dv_create_flow_action_packet_reformat", create_reformat,
	  ATTRS(ATTR_NEW_HANDLE(ATTR(PACKET_REFORMAT_HANDLE)),
		ATTR_IN_RANGE(ATTR(PACKET_REFORMAT_DATA_BUF), 1, UINT16_MAX, OPTIONAL),
		ATTR_CONST(ATTR(PACKET_REFORMAT_TYPE), REQUIRED),
		ATTR_CONST(ATTR(PACKET_REFORMAT_FT_TYPE), REQUIRED)) },
	{ UVERBS_OBJECT_FLOW_ACTION, UVERBS_METHOD_FLOW_ACTION_DESTROY, "ibv_destroy_flow_action",
	  uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(UVERBS_ATTR_DESTROY_FLOW_ACTION_HANDLE, REQUIRED)) },
	{ UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_CREATE, "ibv_create_counters",
	  create_counters, ATTRS(ATTR_NEW_HANDLE(UVERBS_ATTR_CREATE_COUNTERS_HANDLE)) },
	{ UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_DESTROY, "ibv_destroy_counters",
	  uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(UVERBS_ATTR_DESTROY_COUNTERS_HANDLE, REQUIRED)) },
	{ UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_READ, "ibv_read_counters", read_counters,
	  ATTRS(ATTR_HANDLE(UVERBS_ATTR_READ_COUNTERS_HANDLE, UVERBS_OBJECT_COUNTERS, REQUIRED),
		ATTR_OUT_MIN(UVERBS_ATTR_READ_COUNTERS_BUFF, 0, REQUIRED),
		ATTR_FLAGS(UVERBS_ATTR_READ_COUNTERS_FLAGS, OPTIONAL)) },
	{ 0 },
};
/* clang-format on */

const struct uverbs_interface mlx5_flow_action_interface = { KINDS(&change_kind, &counters_kind),
							     methods };
