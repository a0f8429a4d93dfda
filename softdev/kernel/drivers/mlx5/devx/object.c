// SPDX-License-Identifier: BSD-2-Clause
/* The life of a DevX object, and finding one by its number. */
#include "softdev/kernel/drivers/mlx5/devx/devx.h"
#include "softdev/memory/indirect.h"

static void stop_queue(struct uverbs_object *object)
{
	struct devx_queue *queue = object->local;

	if (!queue->started)
		return;
	fw_queue_stop(devx_object_of(object)->creator, &queue->running);
	queue->started = false;
	devx_unsubscribe(queue);
}

/* Harmless on any other DevX object. */
static void revoke_mkey(struct uverbs_context *context, struct uverbs_object *mkey)
{
	struct devx_object *state = devx_object_of(mkey);
	struct fab_memory *memory = context->adapter->memory;

	/* A dead process's key may since have been given to another. */
	if (state->key && fab_process_is_alive(context->adapter->subnet, mkey->owner))
		fab_region_deregister(memory, fab_key_current(memory, state->key));
	state->key = 0;
}

static const char *user_of(struct uverbs_object *object)
{
	const struct devx_queue *queue = object->local;

	return fw_queue_user(devx_object_of(object)->creator, &queue->running);
}

static int destroy_object(struct uverbs_context *context, struct uverbs_object *object,
			  struct uverbs_removal *removal)
{
	fab_process_id host = devx_host_of(context, object);
	const char *user;

	if (host && host != context->process)
		return vb_reject(object, EBUSY, RULE_DEVX_QUEUE_ELSEWHERE,
				 "%s: queue %#x runs in another process", removal->call,
				 object->id);
	if (host && !removal->forced && (user = user_of(object)))
		return vb_reject(object, EBUSY, RULE_OBJECT_BUSY,
				 "%s: %s leads to DevX object %#x; destroy that first",
				 removal->call, user, object->id);
	if (devx_steering_destroy(context, object, removal->call))
		return EBUSY;
	if (host)
		stop_queue(object);
	revoke_mkey(context, object);
	return 0;
}

const struct uverbs_kind devx_object_kind = {
	.type = MLX5_IB_OBJECT_DEVX_OBJ,
	.name = "DevX object",
	.user_names = "users among DevX objects and flow rules",
	.shared = true,
	.destroy = destroy_object,
};

fab_process_id devx_host_of(const struct uverbs_context *context,
			    const struct uverbs_object *object)
{
	if (object->type == MLX5_IB_OBJECT_DEVX_OBJ && !object->local)
		return 0;
	return fab_process_is_alive(context->adapter->subnet, object->owner) ? object->owner : 0;
}

/* The model's half of a DevX or verbs queue, or NULL unless it runs in this process. */
static void *running_part(struct uverbs_context *context, const struct uverbs_object *object)
{
	if (devx_host_of(context, object) != context->process)
		return NULL;
	switch (object->type) {
	case UVERBS_OBJECT_CQ:
		return mlx5_cq_of(object);
	case UVERBS_OBJECT_SRQ:
		return mlx5_srq_of(object);
	case UVERBS_OBJECT_QP:
		return mlx5_qp_of(object);
	case UVERBS_OBJECT_WQ:
		return ((struct uverbs_wq *)object->local)->driver;
	case UVERBS_OBJECT_RWQ_IND_TBL:
		return ((struct uverbs_table *)object->local)->driver;
	case MLX5_IB_OBJECT_DEVX_OBJ:
		return &((struct devx_queue *)object->local)->running;
	default:
		return NULL;
	}
}

uint16_t devx_creator_of(struct uverbs_context *context, struct uverbs_object *object)
{
	const struct mlx5_srq *srq;
	const struct mlx5_qp *qp;

	switch (object->type) {
	case MLX5_IB_OBJECT_DEVX_OBJ:
		return devx_object_of(object)->creator;
	case UVERBS_OBJECT_PD:
		return OP_ALLOC_PD;
	case UVERBS_OBJECT_CQ:
		return OP_CREATE_CQ;
	case UVERBS_OBJECT_WQ:
		return OP_CREATE_RQ;
	case UVERBS_OBJECT_RWQ_IND_TBL:
		return OP_CREATE_RQT;
	case UVERBS_OBJECT_SRQ:
		srq = running_part(context, object);
		return srq && srq->xrcd ? 0 : OP_CREATE_RMP;
	case UVERBS_OBJECT_QP:
		qp = running_part(context, object);
		if (!qp || qp->service == MLX5_RAW_PACKET)
			return 0;
		return qp->service == MLX5_DCT ? OP_CREATE_DCT : OP_CREATE_QP;
	default:
		return 0;
	}
}

struct fw_object devx_describe_object(struct uverbs_context *context, struct uverbs_object *object)
{
	struct fw_object described = { .creator = devx_creator_of(context, object),
				       .number = object->id,
				       .queue = running_part(context, object) };

	if (object->type == MLX5_IB_OBJECT_DEVX_OBJ) {
		described.count = devx_object_of(object)->count;
		described.key = object->owner == context->process ? devx_object_of(object)->key : 0;
		described.context = devx_record(context, object);
	}
	return described;
}

/* An object that is still being made has no number yet, and no caller seeks its kind. */
struct uverbs_object *devx_find(struct uverbs_context *context, uint16_t creator, uint32_t number)
{
	for (uint32_t handle = 0; handle < context->shared->slots_used; handle++) {
		struct uverbs_object *object = &context->objects[handle];

		if (object->state == UVERBS_LIVE && object->id == number &&
		    devx_creator_of(context, object) == creator)
			return object;
	}
	return NULL;
}

/* A verbs queue ends with its process's hold on the context, whoever has named it. */
static void release_verbs_queues(struct uverbs_context *context, struct uverbs_object *object)
{
	unsigned int count = object->parent_count, kept = 0;

	object->parent_count = 0; /* so that dying here only leaks */
	for (unsigned int i = 0; i < count; i++) {
		struct uverbs_object *parent = uverbs_object_parent(context, object, i);

		if (uverbs_kind_of(context->driver, parent->type)->shared)
			object->parents[kept++] = parent->handle;
		else
			parent->users--;
	}
	object->parent_count = kept;
}

void devx_objects_leave(struct uverbs_context *context)
{
	static const uint16_t users_first[] = { OP_CREATE_TIR, OP_CREATE_RQT, OP_CREATE_RQ,
						OP_CREATE_SQ,  OP_CREATE_QP,  OP_CREATE_DCT,
						OP_CREATE_RMP, OP_CREATE_CQ,  OP_CREATE_MKEY };

	for (size_t i = 0; i < ARRAY_SIZE(users_first); i++) {
		for (uint32_t handle = 0; handle < context->shared->slots_used; handle++) {
			struct uverbs_object *object = &context->objects[handle];

			if (object->state != UVERBS_LIVE || object->owner != context->process ||
			    object->type != MLX5_IB_OBJECT_DEVX_OBJ ||
			    devx_object_of(object)->creator != users_first[i])
				continue;
			if (object->local)
				stop_queue(object);
			revoke_mkey(context, object);
			release_verbs_queues(context, object);
		}
	}
}
