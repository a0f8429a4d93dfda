// SPDX-License-Identifier: BSD-2-Clause
/* Flow counters. */
#include "libibverbs/core.h"

static struct ibv_counters *create_counters(struct ibv_context *context,
					    struct ibv_counters_init_attr *attr)
{
	struct call call = call_begin("ibv_create_counters", context, NULL);
	const struct vb_provider_ops *ops = ops_of(context);
	int err = call_check_mask(&call, EOPNOTSUPP, "comp_mask", attr->comp_mask, 0);
	struct vb_counters *counters;

	if (err)
		return call_fail(&call, err);
	counters = PUBLIC_OBJECT_NEW(context, struct vb_counters, ops->counters_size);
	if (!counters)
		return call_fail(&call, ENOMEM);
	counters->ibv.context = context;
	err = ops->create_counters
		      ? ops->create_counters(&counters->ibv)
		      : call_plain(&call, vb_cmd_create_counters(&counters->ibv, NULL));
	if (!err)
		return &counters->ibv;
	OBJECT_FREE(counters, &counters->ibv);
	return call_fail(&call, err);
}

static int destroy_counters(struct ibv_counters *counters)
{
	struct call call = call_begin("ibv_destroy_counters", counters->context, counters);
	int err =
		(ops_of(counters->context)->destroy_counters ?: vb_cmd_destroy_counters)(counters);

	if (!err)
		OBJECT_FREE(counters, counters);
	return call_end(&call, err);
}

static int attach_point(struct ibv_counters *counters, struct ibv_counter_attach_attr *attr,
			struct ibv_flow *flow)
{
	struct call call =
		call_begin("ibv_attach_counters_point_flow", counters->context, counters);
	const struct vb_provider_ops *ops = ops_of(counters->context);
	int err = call_check_mask(&call, EOPNOTSUPP, "comp_mask", attr->comp_mask, 0);

	if (!err)
		err = ops->attach_counters_point ? ops->attach_counters_point(counters, attr, flow)
						 : EOPNOTSUPP;
	return call_end(&call, err);
}

static int read_counters(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			 uint32_t flags)
{
	struct call call = call_begin("ibv_read_counters", counters->context, counters);
	const struct vb_provider_ops *ops = ops_of(counters->context);

	return call_end(&call, (ops->read_counters ?: vb_cmd_read_counters)(counters, values, count,
									    flags));
}

void counters_install(struct verbs_context *verbs)
{
	verbs->create_counters = create_counters;
	verbs->destroy_counters = destroy_counters;
	verbs->attach_counters_point_flow = attach_point;
	verbs->read_counters = read_counters;
}
