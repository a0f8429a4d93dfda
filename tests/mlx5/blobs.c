// SPDX-License-Identifier: BSD-2-Clause
/* What a blob holds, and what a bad one does. sharer.c has the cases with two processes. */
#include "fixture.h"
#include "kernel-headers/mlx5.h"
#include "tests/support/kernel.h"

#define HANDLE 0x01020304

CASE(blob_sizes_fit_older_and_newer_callers)
{
	uint32_t sizes[4] = { 1, 1, 1, 1 };

	_mlx5dv_get_export_sizes((void *)sizes, sizeof(sizes));
	assert_memory_equal(sizes,
			    ((uint32_t[]){ VAR_BLOB_SIZE, UMEM_BLOB_SIZE, OBJ_BLOB_SIZE, 0 }),
			    sizeof(sizes));
	where_rdma_core("writes all three sizes");
	sizes[1] = 1;
	_mlx5dv_get_export_sizes((void *)sizes, sizeof(sizes[0]));
	assert_int_equal(sizes[1], 1);
}

/* Creates anything. Byte N of its answer is 0x80 + N. */
static int create_anything(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	uint8_t *out;

	if (!command_is(command, MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE))
		return kernel_forward(fd, command);
	command_attr(command, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE)->data = HANDLE;
	out = command_data(command, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT);
	for (int i = 0; i < 16; i++)
		out[i] = 0x80 + i;
	return 0;
}

CASE(an_objects_blob_has_what_steering_code_reads)
{
	static const struct {
		uint16_t opcode, general_type;
		uint32_t type, number;
		uint64_t address;
	} kinds[] = {
		{ 0x930, 0, 1, 0x898a8b },	 { 0x939, 0, 2, 0x88898a8b },
		{ 0xa00, 0x0a, 3, 0x88898a8b },	 { 0x500, 0, 4, 0x898a8b },
		{ 0x93d, 0, 5, 0x88898a8b },	 { 0x900, 0, 6, 0x898a8b, 0x818283888c8d8e8f },
		{ 0x933, 0, 7, 0x898a8b },	 { 0x936, 0, 8, 0x20212223 },
		{ 0xa00, 0x20, 9, 0x88898a8b },	 { 0xa00, 0x25, 10, 0x88898a8b },
		{ 0xa00, 0x24, 11, 0x88898a8b }, { 0xa00, 0x31, 12, 0x88898a8b },
		{ 0xa00, 0x0c, 0, 0x88898a8b },	 { CREATE_MKEY, 0x0a, 0, 0 },
	};
	struct ibv_context *context = device_open();

	kernel_intercept(create_anything);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		uint64_t blob[4] = { 1, UINT64_MAX, 1, UINT64_MAX };
		struct mlx5dv_devx_obj *obj;
		struct box in, out;

		for (size_t j = 0; j < sizeof(in); j++)
			in.bytes[j] = j;
		in.bytes[12] = 0xec;
		_devx_set(&in, kinds[i].opcode, 0, 16);
		_devx_set(&in, kinds[i].general_type, 48, 16);
		obj = mlx5dv_devx_obj_create(context, &in, sizeof(in), &out, sizeof(out));
		assert_non_null(obj);
		expect_ok(mlx5dv_devx_obj_export(obj, blob));
		mlx5dv_devx_obj_unimport(obj);
		assert_memory_equal(
			blob, ((uint32_t[]){ HANDLE, kinds[i].type, kinds[i].number, 0 }), 16);
		assert_int_equal(blob[2], kinds[i].address);
		assert_int_equal(le64toh(blob[3]), kinds[i].opcode == 0xa00 ? 0x0c : 0);
	}
}

CASE(unimport_leaves_the_object_and_destroy_ends_it_for_all)
{
	struct ibv_context *context = device_open();
	struct box query, out;
	struct mlx5dv_devx_obj *original = own_counter(context, &query), *import;
	uint64_t blob[OBJ_BLOB_SIZE / 8];

	expect_ok(mlx5dv_devx_obj_export(original, blob));
	mlx5dv_devx_obj_unimport(mlx5dv_devx_obj_import(context, blob));
	expect_ok(mlx5dv_devx_obj_query(original, &query, 32, &out, 32));

	import = mlx5dv_devx_obj_import(context, blob);
	expect_ok(mlx5dv_devx_obj_query(import, &query, 32, &out, 32));
	expect_ok(mlx5dv_devx_obj_destroy(import));
	cleanup_forget(original);
	expect_error(mlx5dv_devx_obj_query(original, &query, 32, &out, 32), ENOENT);
	expect_error(mlx5dv_devx_obj_destroy(original), ENOENT);
	mlx5dv_devx_obj_unimport(original);
}

/* The context has nothing that the blob could name. */
static void expect_useless(struct ibv_pd *pd, void *blob)
{
	struct mlx5dv_devx_obj *obj = mlx5dv_devx_obj_import(pd->context, blob);
	struct mlx5dv_devx_umem *umem = mlx5dv_devx_umem_import(pd->context, blob);
	struct mlx5dv_var *var = mlx5dv_var_import(pd->context, blob);

	check(obj && umem && var, "import failed: %m");
	assert_int_not_equal(mkey_try_query(obj, 0x100, pd), 0);
	assert_int_not_equal(mlx5dv_devx_obj_destroy(obj), 0);
	mlx5dv_devx_obj_unimport(obj);
	assert_null(mkey_create(pd, umem->umem_id, 0).obj);
	assert_int_not_equal(mlx5dv_devx_umem_dereg(umem), 0);
	mlx5dv_devx_umem_unimport(umem);
	/* rdma-core aborts when the kernel refuses to free one. */
	(running_on_anyverbs() ? mlx5dv_free_var : mlx5dv_var_unimport)(var);
}

CASE(stale_and_foreign_blobs_give_errors)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open())),
		      *other = own(ibv_alloc_pd(device_open()));
	struct mlx5dv_devx_umem *umem = own_umem(
		mlx5dv_devx_umem_reg(pd->context, test_memory(PAGE), PAGE, IBV_ACCESS_LOCAL_WRITE));
	struct mlx5dv_devx_obj *obj = own_obj(mkey_create(pd, umem->umem_id, 0).obj);
	uint64_t obj_blob[4], umem_blob[4] = { 0 };

	expect_ok(mlx5dv_devx_obj_export(obj, obj_blob));
	expect_ok(mlx5dv_devx_umem_export(umem, umem_blob));
	expect_useless(other, obj_blob);
	expect_useless(other, umem_blob);
	cleanup_now(obj);
	cleanup_now(umem);
	expect_useless(pd, obj_blob);
	expect_useless(pd, umem_blob);
}

/* Small handles name the PD, the CQs, the QP and their UARs, none of which may come to harm. */
CASE(random_blobs_give_errors_and_spare_other_objects)
{
	struct endpoint *e = loopback(own(ibv_alloc_pd(device_open())));
	uint32_t blob[OBJ_BLOB_SIZE / 4];

	for (uint32_t round = 0; round < 64; round++) {
		fill_pattern(blob, sizeof(blob), round);
		if (round % 2)
			blob[0] = round / 2;
		expect_useless(e->pd, blob);
	}
	post(e, IBV_WR_RDMA_WRITE, 1, 0, 8);
	expect_sent(e, 1);
}

CASE(a_blob_needs_no_alignment_and_its_padding_is_ignored)
{
	struct ibv_context *context = device_open();
	uint8_t in[1 + OBJ_BLOB_SIZE], out[1 + OBJ_BLOB_SIZE];
	struct mlx5dv_devx_obj *obj;
	struct mlx5dv_var *var;

	memset(in, 0xee, sizeof(in));
	obj = mlx5dv_devx_obj_import(context, in + 1);
	expect_ok(mlx5dv_devx_obj_export(obj, out + 1));
	mlx5dv_devx_obj_unimport(obj);
	for (int i = 0; i < OBJ_BLOB_SIZE; i++)
		assert_int_equal(out[1 + i], i / 4 == 3 || i > 24 ? 0 : 0xee);
	var = mlx5dv_var_import(context, in + 1);
	assert_int_equal(var->comp_mask, 0);
	expect_ok(mlx5dv_var_export(var, out + 1));
	mlx5dv_var_unimport(var);
	for (int i = 0; i < VAR_BLOB_SIZE; i++)
		assert_int_equal(out[1 + i], i / 4 == 3 ? 0 : 0xee);
}
