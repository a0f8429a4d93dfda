// SPDX-License-Identifier: BSD-2-Clause
/* The checks of rate limits, and the table of them that DevX programs name. */
#include "softdev/kernel/drivers/mlx5/driver.h"

enum {
	RATE_CONTEXT_SIZE = 48,
};

const struct mlx5_packet_pacing_caps mlx5_pacing_caps = {
	.qp_rate_limit_min = 1, /* in kbit/s */
	.qp_rate_limit_max = MLX5_MAX_RATE,
	.supported_qpts = 1 << IBV_QPT_RAW_PACKET,
	.cap_flags = MLX5_IB_PP_SUPPORT_BURST,
};

struct entry {
	__be32 words[RATE_CONTEXT_SIZE / sizeof(__be32)]; /* the first is the rate */
	uint32_t is_dedicated;
};

static_assert(sizeof(struct entry) <= sizeof(((struct uverbs_object *)0)->driver),
	      "it lies in the object");

static const struct uverbs_kind kind = {
	.type = MLX5_IB_OBJECT_PP,
	.name = "pacing entry",
	.shared = true,
};

static int check_rate(struct uverbs_call *call, uint32_t rate)
{
	if (rate >= mlx5_pacing_caps.qp_rate_limit_min &&
	    rate <= mlx5_pacing_caps.qp_rate_limit_max)
		return 0;
	return uverbs_reject(call, EINVAL, RULE_MLX5_RATE_RANGE,
			     "rate_limit is %u; the model takes %u to %u kbit/s", rate,
			     mlx5_pacing_caps.qp_rate_limit_min,
			     mlx5_pacing_caps.qp_rate_limit_max);
}

int mlx5_check_rate_limit(struct uverbs_call *call, uint32_t rate,
			  const struct mlx5_ib_burst_info *burst)
{
	if (rate)
		return check_rate(call, rate);
	if (burst->max_burst_sz || burst->typical_pkt_sz)
		return uverbs_reject(call, EINVAL, RULE_MLX5_BURST,
				     "max_burst_sz and typical_pkt_sz need a rate_limit");
	return 0;
}

/* That of an equal entry which may be shared, or else the lowest that is free. 0 means no limit. */
static uint16_t choose_index(const struct uverbs_context *context, const struct entry *wanted)
{
	bool is_taken[MLX5_MAX_RATES + 1] = { false };
	uint16_t index = 1;

	for (uint32_t handle = 0; handle < context->shared->slots_used; handle++) {
		const struct uverbs_object *other = &context->objects[handle];

		if (other->state != UVERBS_LIVE || other->type != kind.type || !other->id)
			continue;
		if (!wanted->is_dedicated && !memcmp(other->driver, wanted, sizeof(*wanted)))
			return other->id;
		is_taken[other->id] = true;
	}
	while (index < MLX5_MAX_RATES && is_taken[index])
		index++;
	return index;
}

static int alloc_entry(struct uverbs_call *call)
{
	struct entry entry = { 0 };
	uint16_t index;
	int err;

	if (!mlx5_context_of(call->context)->devx)
		return uverbs_reject(call, EINVAL, RULE_DEVX_NOT_REQUESTED,
				     "the context was opened without MLX5DV_CONTEXT_FLAGS_DEVX");
	uverbs_get_struct(call, MLX5_IB_ATTR_PP_OBJ_ALLOC_CTX, entry.words, sizeof(entry.words));
	err = uverbs_get_flags(call, MLX5_IB_ATTR_PP_OBJ_ALLOC_FLAGS,
			       MLX5_IB_UAPI_PP_ALLOC_FLAGS_DEDICATED_INDEX, &entry.is_dedicated);
	err = err ?: check_rate(call, be32toh(entry.words[0]));
	err = err ?: uverbs_object_create(call, &kind, MLX5_MAX_RATES);
	if (err)
		return err;
	index = choose_index(call->context, &entry);
	memcpy(call->created->driver, &entry, sizeof(entry));
	call->created->id = index;
	uverbs_put(call, MLX5_IB_ATTR_PP_OBJ_ALLOC_INDEX, &index, sizeof(index));
	return 0;
}

static int free_entry(struct uverbs_call *call)
{
	return uverbs_destroy_handle(call, kind.type,
				     uverbs_get(call, MLX5_IB_ATTR_PP_OBJ_DESTROY_HANDLE), NULL);
}

static const struct uverbs_method methods[] = {
	{ MLX5_IB_OBJECT_PP, MLX5_IB_METHOD_PP_OBJ_ALLOC, "mlx5dv_pp_alloc", alloc_entry,
	  ATTRS(ATTR_NEW_HANDLE(MLX5_IB_ATTR_PP_OBJ_ALLOC_HANDLE),
		ATTR_IN_RANGE(MLX5_IB_ATTR_PP_OBJ_ALLOC_CTX, 1, RATE_CONTEXT_SIZE, REQUIRED),
		ATTR_FLAGS(MLX5_IB_ATTR_PP_OBJ_ALLOC_FLAGS, REQUIRED),
		ATTR_OUT(MLX5_IB_ATTR_PP_OBJ_ALLOC_INDEX, uint16_t, REQUIRED)) },
	{ MLX5_IB_OBJECT_PP, MLX5_IB_METHOD_PP_OBJ_DESTROY, "mlx5dv_pp_free", free_entry,
	  ATTRS(ATTR_RAW_HANDLE(MLX5_IB_ATTR_PP_OBJ_DESTROY_HANDLE, REQUIRED)) },
	{ 0 },
};

const struct uverbs_interface mlx5_pacing_interface = { KINDS(&kind), methods };
