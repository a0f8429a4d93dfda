// SPDX-License-Identifier: BSD-2-Clause
/* Flows in the firmware's own match format, with their matchers, and anchors. */
#include "softdev/kernel/drivers/mlx5/flow.h"
#include "softdev/kernel/drivers/mlx5/devx/devx.h"

enum {
	MAX_MATCHERS = 1 << 16,
	MAX_ACTIONS_IN_FLOW = 2,
};

struct matcher {
	enum fab_direction direction;
	uint8_t flow_type; /* enum mlx5_ib_flow_type */
	uint8_t sections;
	uint16_t priority;
	union fab_key mask;
};

static const struct uverbs_kind matcher_kind = {
	.type = MLX5_IB_OBJECT_FLOW_MATCHER,
	.name = "flow matcher",
	.user_names = "flows",
	.local_size = sizeof(struct matcher),
};

int mlx5_read_table_type(struct uverbs_call *call, uint64_t type, enum fab_direction *direction)
{
	*direction = type == MLX5_IB_UAPI_FLOW_TABLE_TYPE_NIC_TX ? FAB_EGRESS : FAB_INGRESS;
	if (type <= MLX5_IB_UAPI_FLOW_TABLE_TYPE_NIC_TX)
		return 0;
	return uverbs_reject(call,
			     type <= MLX5_IB_UAPI_FLOW_TABLE_TYPE_RDMA_TX ? EOPNOTSUPP : EINVAL,
			     RULE_FLOW_DIRECTION,
			     "ft_type is %" PRIu64 "; the model has only NIC_RX and NIC_TX", type);
}

/* The kernel's parameters are longer than the firmware's. */
static int read_key(struct uverbs_call *call, uint16_t id, union fab_key *key)
{
	const struct uverbs_attr *attr = uverbs_attr(call, id);

	uverbs_get_struct(call, id, key, sizeof(*key));
	if (attr->length <= KEY_SIZE ||
	    uverbs_is_zero((const char *)uverbs_attr_data(attr) + KEY_SIZE,
			   attr->length - KEY_SIZE))
		return 0;
	return uverbs_reject(call, EINVAL, RULE_FLOW_FIELD,
			     "the match parameters have %u bytes; those after %d must be zero",
			     attr->length, KEY_SIZE);
}

static int read_direction(struct uverbs_call *call, enum fab_direction *direction)
{
	uint32_t flags;
	int err;

	if (!uverbs_attr(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_FLAGS))
		return mlx5_read_table_type(
			call, uverbs_get(call, MLX5_IB_ATTR_FLOW_MATCHER_FT_TYPE), direction);
	if (uverbs_attr(call, MLX5_IB_ATTR_FLOW_MATCHER_FT_TYPE))
		return uverbs_reject(call, EINVAL, RULE_MLX5_FLOW_RULE,
				     "a matcher may have flags or an ft_type, but not both");
	err = uverbs_get_flags(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_FLAGS,
			       IBV_FLOW_ATTR_FLAGS_EGRESS, &flags);
	*direction = !err && flags ? FAB_EGRESS : FAB_INGRESS;
	return err;
}

/* As in Linux, the mask and the priority are judged only when a flow uses them. */
static int create_matcher(struct uverbs_call *call)
{
	const struct uverbs_attr *type = uverbs_attr(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_TYPE);
	struct matcher *matcher;
	int err;

	if (type->choice > MLX5_IB_FLOW_TYPE_MC_DEFAULT ||
	    type->length != (type->choice == MLX5_IB_FLOW_TYPE_NORMAL ? sizeof(uint16_t) : 0))
		return uverbs_reject(call, EINVAL, RULE_MLX5_FLOW_RULE,
				     "the type is %u, with %u bytes; there are four, of which the "
				     "first has a priority",
				     type->choice, type->length);
	err = uverbs_object_create(call, &matcher_kind, MAX_MATCHERS);
	if (err)
		return err;
	matcher = call->created->local;
	matcher->flow_type = type->choice;
	matcher->priority = uverbs_get(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_TYPE);
	matcher->sections = uverbs_get(call, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_CRITERIA);
	return read_key(call, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_MASK, &matcher->mask)
		       ?: read_direction(call, &matcher->direction);
}

/* ---- Flows ---- */

static bool is_for_multicasts(const struct uverbs_flow *flow)
{
	const uint8_t *mask = flow->mask.bytes, *value = flow->value.bytes;

	return mask[KEY_DESTINATION_MAC_AT] & value[KEY_DESTINATION_MAC_AT] & 1 ||
	       (IN_MULTICAST(field_get(mask, KEY_DESTINATION_IPV4)) &&
		IN_MULTICAST(field_get(value, KEY_DESTINATION_IPV4)));
}

static int read_match(struct uverbs_call *call, const struct matcher *matcher,
		      struct uverbs_flow *flow)
{
	int bit, err = read_key(call, MLX5_IB_ATTR_CREATE_FLOW_MATCH_VALUE, &flow->value);

	if (!err && matcher->flow_type != MLX5_IB_FLOW_TYPE_NORMAL)
		err = uverbs_reject(call, EOPNOTSUPP, RULE_MLX5_FLOW_RULE,
				    "the matcher's type must be IBV_FLOW_ATTR_NORMAL");
	err = err ?: uverbs_flow_check_priority(call, matcher->priority);
	if (err)
		return err;
	flow->direction = matcher->direction;
	flow->mask = matcher->mask;
	fab_key_keep_sections(&flow->mask, matcher->sections);
	fab_key_keep_sections(&flow->value, matcher->sections);
	flow->rank = is_for_multicasts(flow) ? UVERBS_MULTICAST_RANK
					     : uverbs_flow_rank(matcher->priority, true);
	bit = fab_key_unknown_bit(&flow->mask);
	return bit < 0 ? 0
		       : uverbs_reject(call, EINVAL, RULE_FLOW_FIELD,
				       "the matcher's mask has %s, which the model cannot match",
				       fab_key_describe_bit(bit).text);
}

static int find_devx_target(struct uverbs_call *call, struct uverbs_object *object,
			    enum fab_direction direction, struct fab_flow_target *target)
{
	const uint16_t creator = devx_object_of(object)->creator;
	struct mlx5_adapter *adapter;
	int err = mlx5_adapter_get(call, &adapter);

	if (err)
		return err;
	if (creator == OP_CREATE_TIR)
		target->sink = mlx5_tir_find(adapter, object->id);
	if (creator == OP_CREATE_FLOW_TABLE)
		target->jump.table = fw_flow_table_find(adapter, object->id, direction);
	if (target->sink || target->jump.table)
		return 0;
	return uverbs_reject(
		call, EINVAL, RULE_FLOW_ACTION,
		"DevX object %#x must be a TIR, or a table of the matcher's direction, "
		"and must run in this process",
		object->id);
}

static int read_destination(struct uverbs_call *call, struct uverbs_flow *flow,
			    struct fab_flow_target *target)
{
	struct uverbs_object *qp = uverbs_get_object(call, MLX5_IB_ATTR_CREATE_FLOW_DEST_QP);
	struct uverbs_object *devx = uverbs_get_object(call, MLX5_IB_ATTR_CREATE_FLOW_DEST_DEVX);
	uint32_t flags;
	int err = uverbs_get_flags(call, MLX5_IB_ATTR_CREATE_FLOW_FLAGS,
				   MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DEFAULT_MISS |
					   MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DROP,
				   &flags);

	if (err)
		return err;
	if (!!qp + !!devx + __builtin_popcount(flags) > 1)
		return uverbs_reject(call, EINVAL, RULE_FLOW_ACTION,
				     "a flow has one end: a QP, a DevX object, a drop or a miss");
	flow->actions.drops = flags & MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DROP;
	flow->actions.target_count = qp || devx;
	flow->actions.targets = target;
	uverbs_object_use(call->created, qp ?: devx);
	if (devx)
		return find_devx_target(call, devx, flow->direction, target);
	if (qp && ((struct uverbs_qp *)qp->local)->type != IBV_QPT_RAW_PACKET)
		return uverbs_reject(call, EINVAL, RULE_FLOW_ACTION,
				     "the destination must be a raw packet QP");
	if (qp)
		target->sink = ((struct uverbs_qp *)qp->local)->sink;
	return 0;
}

static int read_counter(struct uverbs_call *call, struct uverbs_flow *flow)
{
	uint32_t offset = uverbs_get(call, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX_OFFSET);
	struct uverbs_object *bulk;
	int err;

	if (!uverbs_attr(call, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX))
		return 0;
	err = uverbs_object_find(call, MLX5_IB_OBJECT_DEVX_OBJ,
				 uverbs_get(call, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX),
				 &bulk);
	err = err ?: devx_counters_reach(call);
	if (err)
		return err;
	if (devx_object_of(bulk)->creator != OP_ALLOC_FLOW_COUNTER ||
	    offset >= devx_object_of(bulk)->count)
		return uverbs_reject(call, EINVAL, RULE_FLOW_ACTION,
				     "DevX object %#x has no flow counter at offset %u", bulk->id,
				     offset);
	uverbs_object_use(call->created, bulk);
	flow->actions.counter = &devx_counters(call->context)->values[bulk->id + offset];
	return 0;
}

static int read_changes(struct uverbs_call *call, struct uverbs_flow *flow)
{
	const uint16_t id = MLX5_IB_ATTR_CREATE_FLOW_ARR_FLOW_ACTIONS;
	const struct uverbs_attr *attr = uverbs_attr(call, id);
	uint32_t handles[MAX_ACTIONS_IN_FLOW];
	int err = 0;

	if (attr && attr->length % sizeof(handles[0]))
		return uverbs_reject(call, EINVAL, RULE_ATTRIBUTE_LENGTH,
				     "attribute %#x has %u bytes; it takes whole handles", id,
				     attr->length);
	uverbs_get_struct(call, id, handles, sizeof(handles));
	for (size_t i = 0; !err && attr && i < attr->length / sizeof(handles[0]); i++)
		err = mlx5_add_flow_change(call, flow, handles[i]);
	if (!err && uverbs_attr(call, MLX5_IB_ATTR_CREATE_FLOW_TAG))
		err = uverbs_flow_set_tag(call, flow,
					  uverbs_get(call, MLX5_IB_ATTR_CREATE_FLOW_TAG));
	return err;
}

static int create_flow(struct uverbs_call *call)
{
	struct uverbs_object *matcher = uverbs_get_object(call, MLX5_IB_ATTR_CREATE_FLOW_MATCHER);
	struct fab_flow_target target = { 0 };
	struct uverbs_flow flow = { 0 };
	const char *fault;
	int err = uverbs_require_ethernet(call, "a flow") ?: uverbs_flow_create(call);

	if (err)
		return err;
	uverbs_object_use(call->created, matcher);
	err = read_match(call, matcher->local, &flow);
	err = err ?: read_destination(call, &flow, &target);
	err = err ?: read_counter(call, &flow);
	err = err ?: read_changes(call, &flow);
	fault = err ? NULL : fw_actions_fault(&flow.actions, flow.direction);
	if (fault)
		return uverbs_reject(call, EINVAL, RULE_FLOW_DIRECTION, "%s", fault);
	return err ?: uverbs_flow_install(call, &flow);
}

/* ---- Anchors ---- */

static int destroy_anchor(struct uverbs_context *context, struct uverbs_object *anchor,
			  struct uverbs_removal *removal)
{
	if (anchor->id)
		fw_anchor_end(&mlx5_local_of(context)->adapter, anchor->id);
	return 0;
}

static const struct uverbs_kind anchor_kind = {
	.type = MLX5_IB_OBJECT_STEERING_ANCHOR,
	.name = "steering anchor",
	.destroy = destroy_anchor,
};

static int create_anchor(struct uverbs_call *call)
{
	const uint16_t priority = uverbs_get(call, MLX5_IB_ATTR_STEERING_ANCHOR_PRIORITY);
	enum fab_direction direction;
	struct mlx5_adapter *adapter;
	int err = mlx5_read_table_type(call, uverbs_get(call, MLX5_IB_ATTR_STEERING_ANCHOR_FT_TYPE),
				       &direction);

	err = err ?: uverbs_require_ethernet(call, "an anchor");
	err = err
		      ?: uverbs_check_limit(call, RULE_MLX5_FLOW_PRIORITY, "priority", priority,
					    UVERBS_LAST_PRIORITY);
	err = err ?: mlx5_adapter_get(call, &adapter);
	err = err ?: uverbs_object_create(call, &anchor_kind, MAX_MATCHERS);
	err = err
		      ?: fw_anchor_create(adapter, direction, uverbs_flow_rank(priority, true),
					  &call->created->id);
	if (!err)
		uverbs_put_u32(call, MLX5_IB_ATTR_STEERING_ANCHOR_FT_ID, call->created->id);
	return err;
}

void mlx5_flows_leave(struct uverbs_context *context)
{
	uverbs_flows_leave(context);
	if (mlx5_local_of(context))
		fw_steering_reset(&mlx5_local_of(context)->adapter);
}

/* clang-format off */
#define ATTR(name) MLX5_IB_ATTR_##name
#define MATCH(name) ATTR_IN_RANGE(ATTR(name), 1, sizeof(struct mlx5_ib_match_params), REQUIRED)

static const struct uverbs_method methods[] = {
	{ MLX5_IB_OBJECT_FLOW_MATCHER, MLX5_IB_METHOD_FLOW_MATCHER_CREATE,
	  "mlx5dv_create_flow_matcher", create_matcher,
	  ATTRS(ATTR_NEW_HANDLE(ATTR(FLOW_MATCHER_CREATE_HANDLE)),
		MATCH(FLOW_MATCHER_MATCH_MASK),
		{ ATTR(FLOW_MATCHER_FLOW_TYPE), UVERBS_INPUT_ENUM, REQUIRED, 0, sizeof(uint16_t) },
		ATTR_IN(ATTR(FLOW_MATCHER_MATCH_CRITERIA), uint8_t, REQUIRED),
		ATTR_FLAGS(ATTR(FLOW_MATCHER_FLOW_FLAGS), OPTIONAL),
		ATTR_CONST(ATTR(FLOW_MATCHER_FT_TYPE), OPTIONAL)) },
	{ MLX5_IB_OBJECT_FLOW_MATCHER, MLX5_IB_METHOD_FLOW_MATCHER_DESTROY,
	  "mlx5dv_destroy_flow_matcher", uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(ATTR(FLOW_MATCHER_DESTROY_HANDLE), REQUIRED)) },
	{ UVERBS_OBJECT_FLOW, MLX5_IB_METHOD_CREATE_FLOW, "mlx5dv_create_flow", create_flow,
	  ATTRS(ATTR_NEW_HANDLE(ATTR(CREATE_FLOW_HANDLE)),
		MATCH(CREATE_FLOW_MATCH_VALUE),
		ATTR_HANDLE(ATTR(CREATE_FLOW_MATCHER), MLX5_IB_OBJECT_FLOW_MATCHER, REQUIRED),
		ATTR_HANDLE(ATTR(CREATE_FLOW_DEST_QP), UVERBS_OBJECT_QP, OPTIONAL),
		ATTR_HANDLE(ATTR(CREATE_FLOW_DEST_DEVX), MLX5_IB_OBJECT_DEVX_OBJ, OPTIONAL),
		ATTR_IN_RANGE(ATTR(CREATE_FLOW_ARR_FLOW_ACTIONS), sizeof(uint32_t),
			      MAX_ACTIONS_IN_FLOW * sizeof(uint32_t), OPTIONAL),
		ATTR_IN(ATTR(CREATE_FLOW_TAG), uint32_t, OPTIONAL),
		ATTR_IN(ATTR(CREATE_FLOW_ARR_COUNTERS_DEVX), uint32_t, OPTIONAL),
		ATTR_IN(ATTR(CREATE_FLOW_ARR_COUNTERS_DEVX_OFFSET), uint32_t, OPTIONAL),
		ATTR_FLAGS(ATTR(CREATE_FLOW_FLAGS), OPTIONAL)) },
	{ UVERBS_OBJECT_FLOW, MLX5_IB_METHOD_DESTROY_FLOW, "ibv_destroy_flow", uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(ATTR(DESTROY_FLOW_HANDLE), REQUIRED)) },
	{ MLX5_IB_OBJECT_STEERING_ANCHOR, MLX5_IB_METHOD_STEERING_ANCHOR_CREATE,
	  "mlx5dv_create_steering_anchor", create_anchor,
	  ATTRS(ATTR_NEW_HANDLE(ATTR(STEERING_ANCHOR_CREATE_HANDLE)),
		ATTR_CONST(ATTR(STEERING_ANCHOR_FT_TYPE), REQUIRED),
		ATTR_IN(ATTR(STEERING_ANCHOR_PRIORITY), uint16_t, REQUIRED),
		ATTR_OUT(ATTR(STEERING_ANCHOR_FT_ID), uint32_t, REQUIRED)) },
	{ MLX5_IB_OBJECT_STEERING_ANCHOR, MLX5_IB_METHOD_STEERING_ANCHOR_DESTROY,
	  "mlx5dv_destroy_steering_anchor", uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(ATTR(STEERING_ANCHOR_DESTROY_HANDLE), REQUIRED)) },
	{ 0 },
};
/* clang-format on */

const struct uverbs_interface mlx5_flow_interface = { KINDS(&matcher_kind, &anchor_kind), methods };
