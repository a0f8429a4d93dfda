// SPDX-License-Identifier: BSD-2-Clause
/* MKEYs: a key to memory that the CPU reaches is a region of the fabric, and any other indirect. */
#include "softdev/models/mlx5/mkey.h"

#include "softdev/models/mlx5/firmware/handlers.h"
#include "softdev/models/trace/trace.h"

enum {
	WRITES = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	BLOCK_SEGMENTS = MLX5_BLOCK / MLX5_SEGMENT, /* a UMR writes a table in these */
};

static int create_on_umem(struct fw_command *command, const struct mlx5_key_context *context)
{
	struct fab_region_attr region = { .pd = mlx5_domain(command->adapter, mlx5_key_pd(context)),
					  .access = mlx5_key_access(context),
					  .iova = be64toh(context->start) };
	struct fw_span span = { .field = "mkey_umem_id",
				.umem = field_get(command->in, MKEY_IN_UMEM),
				.offset = field_get(command->in, MKEY_IN_UMEM_OFFSET),
				.length = be64toh(context->length),
				.alignment = 1,
				.written = region.access & WRITES };
	struct model_memory memory = { 0 };
	int err = fw_check_unused(command, "free", context->state & MLX5_KEY_FREE)
			  ?: fw_check_unused(command, "bsf_en", context->options & MLX5_KEY_HAS_FORMATS)
			  ?: fw_use_umem(command, &span, &memory);

	if (err)
		return err;
	if (memory.pin && memory.pin->is_guest)
		return mlx5_mkey_create_on(command->adapter, context, memory, &command->object.key);
	/* Memory that went with its process leaves a key that covers nothing. */
	region.memory = model_plain(&memory, 0);
	region.length = region.memory ? span.length : 0;
	if (model_memory_exists(&memory) && !region.memory)
		return fw_fail(
			command, STATUS_BAD_RESOURCE_STATE, RULE_MKEY_LIST_SCATTERED,
			"since its UMEM was registered, the program has protected it or moved "
			"a part of it; the model's new keys cover one plain run of memory");
	return fab_region_register_tagged(command->adapter->model.adapter->memory, &region,
					  mlx5_key_tag(context), &command->object.key);
}

/* As on an adapter, the keys in a list are checked when they are used. */
static int create_indirect(struct fw_command *command, const struct mlx5_key_context *context)
{
	const uint32_t count = field_get(command->in, MKEY_IN_ENTRIES);
	const bool has_pages = mlx5_key_mode(context) == MLX5_KEY_OF_PAGES;
	const uint32_t room = MAX(be32toh(context->table_segments), count);
	int err = fw_check_range(command, "translations_octword_actual_size", count,
				 !(context->state & MLX5_KEY_FREE),
				 (command->in_length - CREATE_SIZE) / MLX5_SEGMENT)
			  ?: fw_check_range(command, "translations_octword_size", room, 0,
					    1 << (has_pages ? FW_LOG_MAX_PAGE_TABLE
							    : FW_LOG_MAX_KLM_LIST));

	return err
		       ?: mlx5_mkey_create(command->adapter, context,
					   command->is_privileged ? align_up(room, BLOCK_SEGMENTS)
								  : room,
					   command->in + CREATE_SIZE, count, &command->object.key);
}

/* ---- What only a kernel can ask for ---- */

static int create_on_bus(struct fw_command *command, struct mlx5_key_context *context)
{
	const uint64_t start = be64toh(context->start);

	if (field_get(command->in + MKC_AT, MKC_WHOLE_SPACE))
		context->length = htobe64(UINT64_MAX - start);
	return mlx5_mkey_create_on(command->adapter, context,
				   model_memory_at(command->adapter->bus, start),
				   &command->object.key);
}

/* Its start is a place in the BAR, and requests count from 0. */
static int create_on_device_memory(struct fw_command *command,
				   const struct mlx5_key_context *context)
{
	const struct fw_device *device = command->device;
	const uint64_t start = be64toh(context->start), length = be64toh(context->length);
	struct fab_region_attr region = { .pd = mlx5_domain(command->adapter, mlx5_key_pd(context)),
					  .access =
						  mlx5_key_access(context) | IBV_ACCESS_ZERO_BASED,
					  .length = length };

	if (!length || !range_within(start, length, device->memory_at, device->memory_size))
		return fw_fail(command, STATUS_BAD_PARAMETER, RULE_DEVX_FIELD_RANGE,
			       "%" PRIu64 " bytes at %#" PRIx64 " are not device memory", length,
			       start);
	region.memory = device->memory + (start - device->memory_at);
	return fab_region_register_tagged(command->adapter->model.adapter->memory, &region,
					  mlx5_key_tag(context), &command->object.key);
}

/* No field says so. A kernel's other free lists, for its own I/O, are all longer. */
static bool is_window(const struct mlx5_key_context *context)
{
	return mlx5_key_mode(context) == MLX5_KEY_OF_LIST && context->state & MLX5_KEY_FREE &&
	       be32toh(context->table_segments) <= BLOCK_SEGMENTS;
}

static int create_window(struct fw_command *command, const struct mlx5_key_context *context)
{
	const bool is_type_2 = context->options & MLX5_KEY_REMOTE_INVALIDATION;

	command->object.is_window = true;
	return fab_window_alloc(command->adapter->model.adapter->memory,
				mlx5_domain(command->adapter, mlx5_key_pd(context)),
				is_type_2 ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1, &command->object.key);
}

static int create_for_kernel(struct fw_command *command, struct mlx5_key_context *context)
{
	switch (mlx5_key_mode(context)) {
	case MLX5_KEY_OF_BUS:
		return create_on_bus(command, context);
	case MLX5_KEY_OF_DEVICE_MEMORY:
		return create_on_device_memory(command, context);
	default:
		return is_window(context) ? create_window(command, context)
					  : create_indirect(command, context);
	}
}

/* ---- Commands ---- */

static int check_context(struct fw_command *command, const struct mlx5_key_context *context)
{
	const uint8_t *mkc = command->in + MKC_AT;

	if (command->is_privileged && (mlx5_key_mode(context) == MLX5_KEY_OF_BUS ||
				       mlx5_key_mode(context) == MLX5_KEY_OF_DEVICE_MEMORY))
		return 0;
	return fw_check_range(command, "access_mode", mlx5_key_mode(context), MLX5_KEY_OF_PAGES,
			      MLX5_KEY_OF_EVEN_LIST)
		       ?: fw_check_unused(command, "crypto_en", field_get(mkc, MKC_ENCRYPTS))
		       ?: fw_check_unused(command, "length64", field_get(mkc, MKC_WHOLE_SPACE))
		       ?: fw_check_range(command, "len", be64toh(context->length),
					   !(context->state & MLX5_KEY_FREE),
					   UINT64_MAX - be64toh(context->start));
}

int fw_create_mkey(struct fw_command *command)
{
	struct mlx5_key_context context;
	int err;

	memcpy(&context, command->in + MKC_AT, sizeof(context));
	err = check_context(command, &context);
	err = err ?: fw_object_create(command, command->in + MKC_AT, MKC_SIZE);
	err = err ?: fw_use_pd(command, mlx5_key_pd(&context));
	if (err)
		return err;
	if (command->is_privileged)
		err = create_for_kernel(command, &context);
	else
		err = mlx5_key_mode(&context) == MLX5_KEY_OF_PAGES
			      ? create_on_umem(command, &context)
			      : create_indirect(command, &context);
	if (err)
		return err;
	trace_name_key(command->object.key, be64toh(context.start));
	command->object.number = command->object.key >> 8;
	return 0;
}

/* Another process sees an indirect key as it was made. */
int fw_query_mkey(struct fw_command *command)
{
	const struct mlx5_mkey *mkey;

	fw_read_context(command, command->out + MKC_AT, MKC_SIZE);
	model_lock(&command->adapter->model);
	mkey = mlx5_mkey_find(command->adapter, command->object.key);
	if (mkey)
		memcpy(command->out + MKC_AT, &mkey->context, MKC_SIZE);
	model_unlock(&command->adapter->model);
	return 0;
}

/* Where an adapter keeps a signature while it computes it. The model needs only the number. */
int fw_create_psv(struct fw_command *command)
{
	int err = fw_check_range(command, "num_psv", field_get(command->in, PSV_IN_COUNT), 1, 1);

	err = err ?: fw_alloc_domain(command);
	err = err ?: fw_use_pd(command, field_get(command->in, PSV_IN_PD));
	if (!err)
		field_set(command->out, PSV_OUT_NUMBER, command->object.number);
	return err;
}
