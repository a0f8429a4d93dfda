// SPDX-License-Identifier: BSD-2-Clause
/* Flow steering rules. */
#include <rdma/ib_user_ioctl_cmds.h>

#include "libibverbs/core.h"

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	struct call call = call_begin("ibv_create_flow", qp->context, qp);
	const struct vb_provider_ops *ops = ops_of(qp->context);
	int err = call_check_mask(&call, EINVAL, "comp_mask", attr->comp_mask, 0);
	struct vb_flow *flow;

	if (err)
		return call_fail(&call, err);
	flow = PUBLIC_OBJECT_NEW(qp->context, struct vb_flow, ops->flow_size);
	if (!flow)
		return call_fail(&call, ENOMEM);
	flow->ibv.context = qp->context;
	err = ops->create_flow ? ops->create_flow(&flow->ibv, qp, attr)
			       : vb_cmd_create_flow(&flow->ibv, qp, attr, NULL);
	if (!err)
		return &flow->ibv;
	OBJECT_FREE(flow, &flow->ibv);
	if (err == EPERM)
		call_explain(&call, RULE_FLOW_NEEDS_CAPABILITY, "a flow rule needs CAP_NET_RAW");
	return call_fail(&call, err);
}

static int destroy_flow(struct ibv_flow *flow)
{
	struct call call = call_begin("ibv_destroy_flow", flow->context, flow);
	const struct vb_provider_ops *ops = ops_of(flow->context);
	int err = ops->destroy_flow ? ops->destroy_flow(flow) : vb_cmd_destroy_flow(flow);

	if (!err)
		OBJECT_FREE(flow, flow);
	return call_end(&call, err);
}

/* Gives object, or frees it. */
static void *send_method(void *object, struct ibv_context *context, uint16_t type, uint16_t method,
			 struct vb_attrs *attrs)
{
	int err = object ? vb_cmd_method(context, type, method, attrs) : ENOMEM;

	if (!err)
		return object;
	if (object)
		object_free(context, object, object);
	errno = err;
	return NULL;
}

struct ibv_flow *vb_create_flow(struct ibv_context *context, uint16_t method,
				struct vb_attrs *attrs)
{
	struct vb_flow *flow =
		send_method(PUBLIC_OBJECT_NEW(context, struct vb_flow, ops_of(context)->flow_size),
			    context, UVERBS_OBJECT_FLOW, method, attrs);

	if (!flow)
		return NULL;
	flow->ibv.context = context;
	flow->ibv.handle = attrs->attr[0].data;
	return &flow->ibv;
}

struct ibv_flow_action *vb_create_flow_action(struct ibv_context *context, uint16_t method,
					      struct vb_attrs *attrs)
{
	struct vb_flow_action *action =
		send_method(PUBLIC_OBJECT_NEW(context, struct vb_flow_action, 0), context,
			    UVERBS_OBJECT_FLOW_ACTION, method, attrs);

	if (!action)
		return NULL;
	action->ibv.context = context;
	action->handle = attrs->attr[0].data;
	return &action->ibv;
}

static int destroy_action(struct ibv_flow_action *ibv)
{
	struct call call = call_begin("ibv_destroy_flow_action", ibv->context, ibv);
	struct vb_flow_action *action = container_of(ibv, struct vb_flow_action, ibv);
	int err = vb_cmd_destroy(ibv->context, UVERBS_OBJECT_FLOW_ACTION,
				 UVERBS_METHOD_FLOW_ACTION_DESTROY,
				 UVERBS_ATTR_DESTROY_FLOW_ACTION_HANDLE, action->handle);

	if (!err)
		OBJECT_FREE(action, ibv);
	return call_end(&call, err);
}

static struct ibv_flow_action *create_esp_action(struct ibv_context *context,
						 struct ibv_flow_action_esp_attr *attr)
{
	struct call call = call_begin("ibv_create_flow_action_esp", context, NULL);

	return call_fail(&call, call_reject(&call, EOPNOTSUPP, RULE_KERNEL_LACKS_COMMAND,
					    "Linux no longer has ESP flow actions"));
}

void flow_install(struct verbs_context *verbs)
{
	verbs->ibv_create_flow = create_flow;
	verbs->ibv_destroy_flow = destroy_flow;
	verbs->destroy_flow_action = destroy_action;
	verbs->create_flow_action_esp = create_esp_action;
}
