// SPDX-License-Identifier: BSD-2-Clause
/*
 * Export and import of DevX objects, UMEMs and VARs. A blob holds only numbers, which the kernel
 * checks at each use, so nothing here asks it anything and no blob can do harm to this process.
 * Blobs are copied by bytes, since the caller's need not be aligned, and their padding is zero.
 */
#include "providers/mlx5/devx.h"

#if __SIZEOF_LONG__ == 8
static_assert(sizeof(struct mlx5_obj_blob) == 32, "rdma-core 65's blob");
static_assert(sizeof(struct mlx5_umem_blob) == 8, "rdma-core 65's blob");
static_assert(sizeof(struct mlx5_var_blob) == 24, "rdma-core 65's blob");
#endif

#define OPCODE_CREATE_GENERAL_OBJECT 0xa00

/* Fields, as _devx_get() takes them. */
#define IN_OPCODE 0, 16
#define IN_GENERAL_TYPE 48, 16
#define IN_GENERAL_LOG_RANGE 99, 5
#define IN_ENTRY_INDEX 256, 32
#define IN_ENTRY_SIZE 36
#define OUT_NUMBER(width) 96 - (width), width
#define OUT_TIR_ADDRESS_63_40 8, 24
#define OUT_TIR_ADDRESS_39_32 64, 8
#define OUT_TIR_ADDRESS_31_0 96, 32

static const struct creation {
	uint16_t opcode, general_type;
	enum mlx5_obj_type type;
	uint8_t number_width; /* in the answer; 0 if it has none */
} creations[] = {
	{ 0x500, 0, MLX5_OBJ_QUEUE_PAIR, 24 },
	{ 0x900, 0, MLX5_OBJ_TIR, 24 },
	{ 0x930, 0, MLX5_OBJ_FLOW_TABLE, 24 },
	{ 0x933, 0, MLX5_OBJ_FLOW_GROUP, 24 },
	{ 0x936, 0, MLX5_OBJ_FLOW_TABLE_ENTRY, 0 },
	{ 0x939, 0, MLX5_OBJ_FLOW_COUNTER, 32 },
	{ 0x93d, 0, MLX5_OBJ_PACKET_REFORMAT, 32 },
	{ OPCODE_CREATE_GENERAL_OBJECT, 0x0a, MLX5_OBJ_FLOW_METER, 32 },
	{ OPCODE_CREATE_GENERAL_OBJECT, 0x20, MLX5_OBJ_FLOW_SAMPLER, 32 },
	{ OPCODE_CREATE_GENERAL_OBJECT, 0x24, MLX5_OBJ_ASO_FLOW_METER, 32 },
	{ OPCODE_CREATE_GENERAL_OBJECT, 0x25, MLX5_OBJ_ASO_FIRST_HIT, 32 },
	{ OPCODE_CREATE_GENERAL_OBJECT, 0x31, MLX5_OBJ_ASO_CONNECTION, 32 },
};

void mlx5_obj_blob_fill(struct mlx5_obj_blob *blob, const void *in, size_t in_size, const void *out)
{
	uint32_t opcode = _devx_get(in, IN_OPCODE), general_type = 0;

	if (opcode == OPCODE_CREATE_GENERAL_OBJECT) {
		general_type = _devx_get(in, IN_GENERAL_TYPE);
		blob->number = _devx_get(out, OUT_NUMBER(32));
		blob->log_range = _devx_get(in, IN_GENERAL_LOG_RANGE);
	}
	for (size_t i = 0; i < ARRAY_SIZE(creations); i++) {
		const struct creation *creation = &creations[i];

		if (creation->opcode != opcode || creation->general_type != general_type)
			continue;
		blob->type = creation->type;
		if (creation->number_width)
			blob->number = _devx_get(out, OUT_NUMBER(creation->number_width));
	}
	if (blob->type == MLX5_OBJ_FLOW_TABLE_ENTRY && in_size >= IN_ENTRY_SIZE)
		blob->number = _devx_get(in, IN_ENTRY_INDEX);
	if (blob->type == MLX5_OBJ_TIR)
		blob->rx_icm_address = (uint64_t)_devx_get(out, OUT_TIR_ADDRESS_63_40) << 40 |
				       (uint64_t)_devx_get(out, OUT_TIR_ADDRESS_39_32) << 32 |
				       _devx_get(out, OUT_TIR_ADDRESS_31_0);
}

void _mlx5dv_get_export_sizes(struct mlx5dv_export_sizes *sizes, size_t size)
{
	if (mlx5_check_given("mlx5dv_get_export_sizes", "sizes", sizes))
		return;
	memset(sizes, 0, size); /* an older rdma-core lacks the call, and it cannot fail */
	BRIDGE_DIRECT(, _mlx5dv_get_export_sizes, sizes, size);

	const struct mlx5dv_export_sizes ours = {
		.var_attrs_size = sizeof(struct mlx5_var_blob),
		.devx_umem_attrs_size = sizeof(struct mlx5_umem_blob),
		.devx_obj_attrs_size = sizeof(struct mlx5_obj_blob),
	};

	memcpy(sizes, &ours, MIN(size, sizeof(ours)));
}

static int check_export(const char *call, const void *resource, const void *blob)
{
	return mlx5_check_given(call, "the resource", resource)
		       ?: mlx5_check_given(call, "blob", blob);
}

static void *import_new(const char *call, struct ibv_context *context, const void *blob,
			size_t size)
{
	if (mlx5_check_device(call, context) || mlx5_check_given(call, "blob", blob))
		return NULL;
	return mlx5_new(call, size);
}

int mlx5dv_devx_obj_export(struct mlx5dv_devx_obj *obj, void *blob)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_obj_export, obj, blob);

	int err = check_export(__func__, obj, blob);

	if (!err)
		memcpy(blob, &obj->blob, sizeof(obj->blob));
	return err;
}

struct mlx5dv_devx_obj *mlx5dv_devx_obj_import(struct ibv_context *context, void *blob)
{
	BRIDGE_DIRECT(NULL, mlx5dv_devx_obj_import, context, blob);

	struct mlx5dv_devx_obj *obj = import_new(__func__, context, blob, sizeof(*obj));
	struct mlx5_obj_blob theirs;

	if (!obj)
		return NULL;
	memcpy(&theirs, blob, sizeof(theirs));
	obj->context = context;
	obj->blob.handle = theirs.handle;
	obj->blob.type = theirs.type;
	obj->blob.number = theirs.number;
	obj->blob.rx_icm_address = theirs.rx_icm_address;
	obj->blob.log_range = theirs.log_range;
	return obj;
}

void mlx5dv_devx_obj_unimport(struct mlx5dv_devx_obj *obj)
{
	BRIDGE_DIRECT(, mlx5dv_devx_obj_unimport, obj);
	free(obj);
}

int mlx5dv_devx_umem_export(struct mlx5dv_devx_umem *umem, void *blob)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_devx_umem_export, umem, blob);

	int err = check_export(__func__, umem, blob);
	struct mlx5_umem_blob ours;

	if (err)
		return err;
	ours.handle = MLX5_OF(umem, umem)->handle;
	ours.number = umem->umem_id;
	memcpy(blob, &ours, sizeof(ours));
	return 0;
}

struct mlx5dv_devx_umem *mlx5dv_devx_umem_import(struct ibv_context *context, void *blob)
{
	BRIDGE_DIRECT(NULL, mlx5dv_devx_umem_import, context, blob);

	struct mlx5_umem *umem = import_new(__func__, context, blob, sizeof(*umem));
	struct mlx5_umem_blob theirs;

	if (!umem)
		return NULL;
	memcpy(&theirs, blob, sizeof(theirs));
	umem->base.umem_id = theirs.number;
	umem->context = context;
	umem->handle = theirs.handle;
	return &umem->base;
}

/* If this process registered the memory, it stays hidden from fork(): it may still be pinned. */
void mlx5dv_devx_umem_unimport(struct mlx5dv_devx_umem *umem)
{
	BRIDGE_DIRECT(, mlx5dv_devx_umem_unimport, umem);
	free(umem);
}

int mlx5dv_var_export(struct mlx5dv_var *var, void *blob)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_var_export, var, blob);

	int err = check_export(__func__, var, blob);
	struct mlx5_var_blob ours;

	if (err)
		return err;
	memset(&ours, 0, sizeof(ours));
	ours.handle = MLX5_OF(var, var)->handle;
	ours.page_id = var->page_id;
	ours.length = var->length;
	ours.mmap_offset = var->mmap_off;
	memcpy(blob, &ours, sizeof(ours));
	return 0;
}

struct mlx5dv_var *mlx5dv_var_import(struct ibv_context *context, void *blob)
{
	BRIDGE_DIRECT(NULL, mlx5dv_var_import, context, blob);

	struct mlx5_var *var = import_new(__func__, context, blob, sizeof(*var));
	struct mlx5_var_blob theirs;

	if (!var)
		return NULL;
	memcpy(&theirs, blob, sizeof(theirs));
	var->base.page_id = theirs.page_id;
	var->base.length = theirs.length;
	var->base.mmap_off = theirs.mmap_offset;
	var->context = context;
	var->handle = theirs.handle;
	return &var->base;
}

void mlx5dv_var_unimport(struct mlx5dv_var *var)
{
	BRIDGE_DIRECT(, mlx5dv_var_unimport, var);
	free(var);
}
