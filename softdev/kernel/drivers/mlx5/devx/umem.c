// SPDX-License-Identifier: BSD-2-Clause
/* UMEMs: memory that a program lends to the firmware, for queues and keys to name by number. */
#include <unistd.h>

#include "softdev/kernel/drivers/mlx5/devx/devx.h"

enum {
	KNOWN_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
		       IBV_ACCESS_RELAXED_ORDERING,
	ADAPTER_PAGE = 4096,
};

static void disown_umem(struct uverbs_context *context, struct uverbs_object *umem)
{
	if (umem->local)
		mlx5_buffer_put(umem->local);
}

/* It keeps its address, length and access where an MR does. */
const struct uverbs_kind devx_umem_kind = {
	.type = MLX5_IB_OBJECT_DEVX_UMEM,
	.name = "UMEM",
	.user_names = "DevX queues and MKEYs",
	.shared = true,
	.disown = disown_umem,
};

/* Pages above the CPU's would need memory that is physically contiguous, which we cannot know. */
static int check_page_sizes(struct uverbs_call *call)
{
	uint64_t usable = ((uint64_t)getpagesize() * 2 - 1) & ~(uint64_t)(ADAPTER_PAGE - 1);
	uint64_t sizes = uverbs_get(call, MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP);

	if (!uverbs_attr(call, MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP) || sizes & usable)
		return 0;
	return uverbs_reject(call, EINVAL, RULE_UMEM_PAGE_SIZES,
			     "pgsz_bitmap is %#" PRIx64 "; it must have one of %#" PRIx64, sizes,
			     usable);
}

static int take_memory(struct uverbs_call *call, struct uverbs_object *umem)
{
	const uint16_t id = MLX5_IB_ATTR_DEVX_UMEM_REG_DMABUF_FD;
	const struct kabi_buffer_desc source = {
		.type = uverbs_attr(call, id) ? KABI_BUFFER_TYPE_DMABUF : KABI_BUFFER_TYPE_VA,
		.fd = uverbs_get(call, id),
		.addr = umem->mr.address,
		.length = umem->mr.length,
	};
	int err = uverbs_object_add_local(call->context, umem, sizeof(struct mlx5_buffer));

	if (!err && source.type == KABI_BUFFER_TYPE_VA)
		err = uverbs_lock_memory(call, umem, source.addr, source.length);
	/* It may come to hold a CQ's record. */
	return err
		       ?: mlx5_buffer_get(call, &source,
					  umem->mr.access & IBV_ACCESS_LOCAL_WRITE ? MLX5_WRITTEN
										   : MLX5_MARKED,
					  umem->local);
}

int devx_umem_register(struct uverbs_call *call)
{
	struct uverbs_object *umem;
	uint32_t access;
	int err = devx_require_context(call);

	err = err
		      ?: uverbs_get_flags(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ACCESS, KNOWN_ACCESS,
					  &access);
	err = err ?: uverbs_check_access(call, access) ?: check_page_sizes(call);
	err = err ?: devx_steward_start(call);
	err = err ?: uverbs_object_create(call, &devx_umem_kind, 1 << FW_LOG_MAX_OBJECTS);
	if (err)
		return err;
	umem = call->created;
	umem->id = mlx5_new_number(&mlx5_local_of(call->context)->adapter);
	umem->mr.address = uverbs_get(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR);
	umem->mr.length = uverbs_get(call, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN);
	umem->mr.access = access;
	err = take_memory(call, umem);
	if (!err)
		uverbs_put_u32(call, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, umem->id);
	return err;
}

struct fw_umem devx_describe_umem(const struct uverbs_context *context,
				  const struct uverbs_object *umem)
{
	struct fw_umem described = { .address = umem->mr.address,
				     .length = umem->mr.length,
				     .writable = umem->mr.access & IBV_ACCESS_LOCAL_WRITE };

	if (umem->owner == context->process)
		described.memory = ((const struct mlx5_buffer *)umem->local)->memory;
	return described;
}
