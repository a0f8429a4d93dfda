// SPDX-License-Identifier: BSD-2-Clause
/* Flows in the kernel's root tables that match in the firmware's format, and what they use. */
#include "providers/mlx5/steering/steering.h"

#undef mlx5dv_create_flow

enum {
	MAX_CHANGES = 8,					   /* the kernel takes fewer */
	ATTR_MATCHER_PORT = MLX5_IB_ATTR_FLOW_MATCHER_FT_TYPE + 1, /* newer than Linux 6.12 */
};

struct mlx5dv_flow_matcher {
	struct ibv_context *context;
	uint32_t handle;

	/* To explain what the kernel refuses. */
	uint16_t priority;
	bool is_egress;
	uint8_t mask[sizeof(struct mlx5_ib_match_params)];
};

struct anchor {
	struct mlx5dv_steering_anchor base;
	struct ibv_context *context;
	uint32_t handle;
};

/* ---- Matchers ---- */

static int check_matcher(const char *call, struct ibv_context *context,
			 const struct mlx5dv_flow_matcher_attr *attr)
{
	const uint64_t known = MLX5DV_FLOW_MATCHER_MASK_FT_TYPE | MLX5DV_FLOW_MATCHER_MASK_IB_PORT;
	bool has_type, has_port, needs_port;

	if (mlx5_check_device(call, context) || mlx5_check_given(call, "attr", attr) ||
	    mlx5_check_given(call, "match_mask", attr->match_mask) ||
	    dv_check_bits(call, context, EOPNOTSUPP, "comp_mask", attr->comp_mask, known) ||
	    dv_check_bits(call, context, EOPNOTSUPP, "flags", attr->flags,
			  IBV_FLOW_ATTR_FLAGS_EGRESS))
		return errno;
	if (attr->type != IBV_FLOW_ATTR_NORMAL)
		return dr_refuse(context, EOPNOTSUPP, RULE_MLX5_FLOW_RULE, call,
				 "type is %u; a matcher's must be IBV_FLOW_ATTR_NORMAL",
				 attr->type);
	has_type = attr->comp_mask & MLX5DV_FLOW_MATCHER_MASK_FT_TYPE;
	has_port = attr->comp_mask & MLX5DV_FLOW_MATCHER_MASK_IB_PORT;
	needs_port = has_type && attr->ft_type >= MLX5DV_FLOW_TABLE_TYPE_RDMA_TRANSPORT_RX;
	if (has_port != needs_port)
		return dr_refuse(context, EINVAL, RULE_MLX5_FLOW_RULE, call,
				 "ib_port goes with the RDMA transport tables, and only with them");
	return 0;
}

struct mlx5dv_flow_matcher *mlx5_create_flow_matcher(const char *call, struct ibv_context *context,
						     const struct mlx5dv_flow_matcher_attr *attr)
{
	struct vb_attrs attrs = { 0 };
	const struct ib_uverbs_attr *handle =
		vb_attrs_new(&attrs, MLX5_IB_ATTR_FLOW_MATCHER_CREATE_HANDLE);
	struct mlx5dv_flow_matcher *matcher;

	if (check_matcher(call, context, attr) || !(matcher = mlx5_new(call, sizeof(*matcher))))
		return NULL;
	vb_attrs_in(&attrs, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_MASK, attr->match_mask->match_buf,
		    attr->match_mask->match_sz);
	vb_attrs_in(&attrs, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_CRITERIA, &attr->match_criteria_enable,
		    sizeof(attr->match_criteria_enable));
	vb_attrs_enum(&attrs, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_TYPE, MLX5_IB_FLOW_TYPE_NORMAL,
		      &attr->priority, sizeof(attr->priority));
	if (attr->comp_mask & MLX5DV_FLOW_MATCHER_MASK_FT_TYPE)
		vb_attrs_u64(&attrs, MLX5_IB_ATTR_FLOW_MATCHER_FT_TYPE, attr->ft_type);
	if (attr->comp_mask & MLX5DV_FLOW_MATCHER_MASK_IB_PORT)
		vb_attrs_u32(&attrs, ATTR_MATCHER_PORT, attr->ib_port);
	if (attr->flags)
		vb_attrs_u64(&attrs, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_FLAGS, attr->flags);
	if (mlx5_method(call, context, MLX5_IB_OBJECT_FLOW_MATCHER,
			MLX5_IB_METHOD_FLOW_MATCHER_CREATE, &attrs)) {
		free(matcher);
		return NULL;
	}
	*matcher = (struct mlx5dv_flow_matcher){ context, handle->data, attr->priority };
	matcher->is_egress = attr->flags || (attr->comp_mask & MLX5DV_FLOW_MATCHER_MASK_FT_TYPE &&
					     attr->ft_type == MLX5DV_FLOW_TABLE_TYPE_NIC_TX);
	memcpy(matcher->mask, attr->match_mask->match_buf,
	       MIN(attr->match_mask->match_sz, sizeof(matcher->mask)));
	return matcher;
}

struct mlx5dv_flow_matcher *mlx5dv_create_flow_matcher(struct ibv_context *context,
						       struct mlx5dv_flow_matcher_attr *attr)
{
	BRIDGE_DIRECT(NULL, mlx5dv_create_flow_matcher, context, attr);
	return mlx5_create_flow_matcher(__func__, context, attr);
}

int mlx5dv_destroy_flow_matcher(struct mlx5dv_flow_matcher *matcher)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_destroy_flow_matcher, matcher);

	int err = mlx5_check_given(__func__, "matcher", matcher)
			  ?: mlx5_destroy(__func__, matcher->context, MLX5_IB_OBJECT_FLOW_MATCHER,
					  matcher->handle);

	if (err == EBUSY)
		return dr_check_unused(__func__, matcher, true, "flows");
	if (!err) {
		vb_forget(matcher);
		free(matcher);
	}
	return err;
}

/* ---- Flows ---- */

struct flow_request {
	const char *call;
	struct ibv_context *context;
	struct vb_attrs attrs;
	const struct mlx5dv_flow_matcher *matcher;
	const struct mlx5dv_flow_match_parameters *values;
	bool has_end, has_qp, has_tag, has_counter, has_offset;
	uint32_t tag, counter, counter_offset;
	uint32_t change_count, changes[MAX_CHANGES];
};

static int add_once(struct flow_request *request, bool *has, const char *what)
{
	if (*has)
		return dr_refuse(request->context, EOPNOTSUPP, RULE_FLOW_ACTION, request->call,
				 "a flow may have only one %s", what);
	*has = true;
	return 0;
}

/* Each kind of object starts with its context. */
static int check_object(struct flow_request *request, const void *object)
{
	if (object && *(struct ibv_context *const *)object == request->context)
		return 0;
	return dr_refuse(request->context, EINVAL, RULE_FLOW_ACTION, request->call,
			 "an action's object is NULL, or is not of the matcher's context");
}

static int add_end(struct flow_request *request, const struct mlx5dv_flow_action_attr *action)
{
	struct vb_attrs *attrs = &request->attrs;
	int err = add_once(request, &request->has_end, "destination, drop or miss");

	if (err)
		return err;
	request->has_qp = action->type == MLX5DV_FLOW_ACTION_DEST_IBV_QP;
	if (action->type == MLX5DV_FLOW_ACTION_DROP)
		vb_attrs_u32(attrs, MLX5_IB_ATTR_CREATE_FLOW_FLAGS,
			     MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DROP);
	else if (action->type == MLX5DV_FLOW_ACTION_DEFAULT_MISS)
		vb_attrs_u32(attrs, MLX5_IB_ATTR_CREATE_FLOW_FLAGS,
			     MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DEFAULT_MISS);
	else if (check_object(request, action->obj))
		return errno;
	else if (request->has_qp)
		vb_attrs_handle(attrs, MLX5_IB_ATTR_CREATE_FLOW_DEST_QP, action->qp->handle);
	else
		vb_attrs_handle(attrs, MLX5_IB_ATTR_CREATE_FLOW_DEST_DEVX,
				action->obj->blob.handle);
	return 0;
}

static int add_action(struct flow_request *request, const struct mlx5dv_flow_action_attr *action,
		      bool has_offset)
{
	switch (action->type) {
	case MLX5DV_FLOW_ACTION_DEST_IBV_QP:
	case MLX5DV_FLOW_ACTION_DEST_DEVX:
	case MLX5DV_FLOW_ACTION_DROP:
	case MLX5DV_FLOW_ACTION_DEFAULT_MISS:
		return add_end(request, action);
	case MLX5DV_FLOW_ACTION_TAG:
		request->tag = action->tag_value;
		return add_once(request, &request->has_tag, "tag");
	case MLX5DV_FLOW_ACTION_IBV_FLOW_ACTION:
		if (request->change_count == MAX_CHANGES)
			break;
		if (check_object(request, action->action))
			return errno;
		request->changes[request->change_count++] =
			container_of(action->action, struct vb_flow_action, ibv)->handle;
		return 0;
	case MLX5DV_FLOW_ACTION_COUNTERS_DEVX_WITH_OFFSET:
		if (!has_offset)
			break;
		request->has_offset = true;
		request->counter_offset = action->bulk_obj.offset;
		/* fall through */
	case MLX5DV_FLOW_ACTION_COUNTERS_DEVX:
		if (check_object(request, action->obj))
			return errno;
		request->counter = action->obj->blob.handle;
		return add_once(request, &request->has_counter, "counter");
	default:
		break;
	}
	return dr_refuse(request->context, EOPNOTSUPP, RULE_FLOW_ACTION, request->call,
			 "an action has type %u, which this call does not take, or not so often",
			 action->type);
}

static void explain_flow(const struct flow_request *request, int err)
{
	const struct mlx5dv_flow_matcher *matcher = request->matcher;
	const char *call = request->call;

	if (err == EPERM)
		dr_refuse(matcher, err, RULE_FLOW_NEEDS_CAPABILITY, call,
			  "a flow rule needs CAP_NET_RAW");
	else if (err != EINVAL)
		mlx5_explain_flow(call, matcher->context, matcher->priority, err);
	else if (request->tag > MAX_TAG)
		dr_refuse(matcher, err, RULE_FLOW_ACTION, call, "the tag is %#x; it has 24 bits",
			  request->tag);
	else if (request->has_qp && matcher->is_egress)
		dr_refuse(matcher, err, RULE_FLOW_DIRECTION, call,
			  "a frame that is being sent cannot go to a QP");
	else
		dr_check_value(call, (const uint8_t *)request->values->match_buf, matcher->mask,
			       MIN(request->values->match_sz, sizeof(matcher->mask)));
}

static struct ibv_flow *send_flow(struct flow_request *request)
{
	const uint64_t serial = vb_last_diagnostic()->serial;
	struct vb_attrs *attrs = &request->attrs;
	struct ibv_flow *flow;
	int err;

	if (request->change_count)
		vb_attrs_in(attrs, MLX5_IB_ATTR_CREATE_FLOW_ARR_FLOW_ACTIONS, request->changes,
			    request->change_count * sizeof(request->changes[0]));
	if (request->has_tag)
		vb_attrs_u32(attrs, MLX5_IB_ATTR_CREATE_FLOW_TAG, request->tag);
	if (request->has_counter)
		vb_attrs_u32(attrs, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX, request->counter);
	if (request->has_offset)
		vb_attrs_u32(attrs, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX_OFFSET,
			     request->counter_offset);
	flow = vb_create_flow(request->context, MLX5_IB_METHOD_CREATE_FLOW, attrs);
	err = flow ? 0 : errno;
	if (err && vb_last_diagnostic()->serial == serial)
		explain_flow(request, err);
	mlx5_explain(request->call, request->context, serial, err);
	return flow;
}

struct ibv_flow *mlx5_create_flow(const char *call, struct mlx5dv_flow_matcher *matcher,
				  const struct mlx5dv_flow_match_parameters *values, size_t count,
				  const struct mlx5dv_flow_action_attr actions[],
				  size_t action_size)
{
	struct flow_request request = { .call = call, .matcher = matcher, .values = values };

	if (mlx5_check_given(call, "matcher", matcher) ||
	    mlx5_check_given(call, "values", values) ||
	    (count && mlx5_check_given(call, "actions", actions)))
		return NULL;
	request.context = matcher->context;
	vb_attrs_new(&request.attrs, MLX5_IB_ATTR_CREATE_FLOW_HANDLE);
	vb_attrs_in(&request.attrs, MLX5_IB_ATTR_CREATE_FLOW_MATCH_VALUE, values->match_buf,
		    values->match_sz);
	vb_attrs_handle(&request.attrs, MLX5_IB_ATTR_CREATE_FLOW_MATCHER, matcher->handle);
	for (size_t i = 0; i < count; i++) {
		struct mlx5dv_flow_action_attr action = { 0 };

		memcpy(&action, (const char *)actions + i * action_size,
		       MIN(action_size, sizeof(action)));
		if (add_action(&request, &action, action_size >= sizeof(action)))
			return NULL;
	}
	return send_flow(&request);
}

struct ibv_flow *__mlx5dv_create_flow(struct mlx5dv_flow_matcher *matcher,
				      struct mlx5dv_flow_match_parameters *values, size_t count,
				      struct mlx5dv_flow_action_attr actions[], size_t action_size)
{
	BRIDGE_DIRECT(NULL, __mlx5dv_create_flow, matcher, values, count, actions, action_size);
	return mlx5_create_flow("mlx5dv_create_flow", matcher, values, count, actions, action_size);
}

struct ibv_flow *mlx5dv_create_flow(struct mlx5dv_flow_matcher *matcher,
				    struct mlx5dv_flow_match_parameters *values, size_t count,
				    struct mlx5dv_flow_action_attr actions[]);

/* Its callers' actions end before the offset. */
struct ibv_flow *mlx5dv_create_flow(struct mlx5dv_flow_matcher *matcher,
				    struct mlx5dv_flow_match_parameters *values, size_t count,
				    struct mlx5dv_flow_action_attr actions[])
{
	BRIDGE_DIRECT(NULL, mlx5dv_create_flow, matcher, values, count, actions);
	return mlx5_create_flow(__func__, matcher, values, count, actions,
				offsetof(struct mlx5dv_flow_action_attr, bulk_obj.offset));
}

/* ---- Actions that change frames ---- */

static struct ibv_flow_action *create_change(const char *call, struct ibv_context *context,
					     uint16_t method, struct vb_attrs *attrs)
{
	const uint64_t serial = vb_last_diagnostic()->serial;
	struct ibv_flow_action *action = vb_create_flow_action(context, method, attrs);

	if (!action)
		mlx5_explain(call, context, serial, errno);
	return action;
}

struct ibv_flow_action *mlx5dv_create_flow_action_modify_header(struct ibv_context *context,
								size_t size, uint64_t changes[],
								enum mlx5dv_flow_table_type table)
{
	BRIDGE_DIRECT(NULL, mlx5dv_create_flow_action_modify_header, context, size, changes, table);

	struct vb_attrs attrs = { 0 };

	if (mlx5_check_device(__func__, context) || mlx5_check_given(__func__, "changes", changes))
		return NULL;
	vb_attrs_new(&attrs, MLX5_IB_ATTR_CREATE_MODIFY_HEADER_HANDLE);
	vb_attrs_in(&attrs, MLX5_IB_ATTR_CREATE_MODIFY_HEADER_ACTIONS_PRM, changes, size);
	vb_attrs_u64(&attrs, MLX5_IB_ATTR_CREATE_MODIFY_HEADER_FT_TYPE, table);
	return create_change(__func__, context, MLX5_IB_METHOD_FLOW_ACTION_CREATE_MODIFY_HEADER,
			     &attrs);
}

struct ibv_flow_action *
mlx5dv_create_flow_action_packet_reformat(struct ibv_context *context, size_t size, void *header,
					  enum mlx5dv_flow_action_packet_reformat_type type,
					  enum mlx5dv_flow_table_type table)
{
	BRIDGE_DIRECT(NULL, mlx5dv_create_flow_action_packet_reformat, context, size, header, type,
		      table);

	struct vb_attrs attrs = { 0 };

	if (mlx5_check_device(__func__, context))
		return NULL;
	if (!size != !header) {
		dr_refuse(context, EINVAL, RULE_FLOW_REFORMAT, __func__,
			  "a header and its size go together");
		return NULL;
	}
	vb_attrs_new(&attrs, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_HANDLE);
	if (size)
		vb_attrs_in(&attrs, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_DATA_BUF, header, size);
	vb_attrs_u64(&attrs, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_TYPE, type);
	vb_attrs_u64(&attrs, MLX5_IB_ATTR_CREATE_PACKET_REFORMAT_FT_TYPE, table);
	return create_change(__func__, context, MLX5_IB_METHOD_FLOW_ACTION_CREATE_PACKET_REFORMAT,
			     &attrs);
}

/* ---- Anchors ---- */

struct mlx5dv_steering_anchor *
mlx5dv_create_steering_anchor(struct ibv_context *context, struct mlx5dv_steering_anchor_attr *attr)
{
	BRIDGE_DIRECT(NULL, mlx5dv_create_steering_anchor, context, attr);

	struct vb_attrs attrs = { 0 };
	const struct ib_uverbs_attr *handle =
		vb_attrs_new(&attrs, MLX5_IB_ATTR_STEERING_ANCHOR_CREATE_HANDLE);
	struct anchor *anchor;

	if (mlx5_check_device(__func__, context) || mlx5_check_given(__func__, "attr", attr) ||
	    dv_check_bits(__func__, context, EOPNOTSUPP, "comp_mask", attr->comp_mask, 0) ||
	    !(anchor = mlx5_new(__func__, sizeof(*anchor))))
		return NULL;
	vb_attrs_u64(&attrs, MLX5_IB_ATTR_STEERING_ANCHOR_FT_TYPE, attr->ft_type);
	vb_attrs_in(&attrs, MLX5_IB_ATTR_STEERING_ANCHOR_PRIORITY, &attr->priority,
		    sizeof(attr->priority));
	vb_attrs_out(&attrs, MLX5_IB_ATTR_STEERING_ANCHOR_FT_ID, &anchor->base.id,
		     sizeof(anchor->base.id));
	if (mlx5_method(__func__, context, MLX5_IB_OBJECT_STEERING_ANCHOR,
			MLX5_IB_METHOD_STEERING_ANCHOR_CREATE, &attrs)) {
		free(anchor);
		return NULL;
	}
	anchor->context = context;
	anchor->handle = handle->data;
	return &anchor->base;
}

int mlx5dv_destroy_steering_anchor(struct mlx5dv_steering_anchor *given)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_destroy_steering_anchor, given);

	struct anchor *anchor = (struct anchor *)given;
	int err = mlx5_check_given(__func__, "anchor", anchor)
			  ?: mlx5_destroy(__func__, anchor->context, MLX5_IB_OBJECT_STEERING_ANCHOR,
					  anchor->handle);

	if (!err)
		free(anchor);
	return err;
}
