// SPDX-License-Identifier: BSD-2-Clause
/* Fields are bit offsets and widths, from include/linux/mlx5/mlx5_ifc.h in Linux. */
#include "fixture.h"

#include <stdlib.h>

#define OPCODE 0, 16
#define NUMBER 0x48, 24
#define COUNTER_OUT_NUMBER 0x40, 32
#define COUNTER_IN_NUMBER 0xe0, 32

/* The key's context lies at the same place in the creating command and in a query's answer. */
#define MKC(start, width) 0x80 + (start), width
#define MKC_ACCESS MKC(0x12, 4) /* remote write, remote read, local write, local read */
#define MKC_MODE MKC(0x16, 2)
#define MKC_QP MKC(0x20, 24)
#define MKC_TAG MKC(0x38, 8)
#define MKC_PD MKC(0x68, 24)
#define MKC_START 0x100
#define MKC_LENGTH 0x140
#define MKEY_IN_UMEM 0x320, 32
#define MKEY_IN_UMEM_OFFSET 0x340
#define MODE_PAGES 1
#define ANY_QP 0xffffff
#define TAG 0x42

struct box command_on(enum opcode opcode, uint32_t number)
{
	struct box in = { 0 };

	_devx_set(&in, opcode, OPCODE);
	_devx_set(&in, number, NUMBER);
	return in;
}

uint32_t pd_number(struct ibv_pd *pd)
{
	struct mlx5dv_pd layout = { 0 };

	expect_ok(mlx5dv_init_obj(&(struct mlx5dv_obj){ .pd = { pd, &layout } }, MLX5DV_OBJ_PD));
	return layout.pdn;
}

struct mlx5dv_qp qp_layout(struct ibv_qp *qp)
{
	struct mlx5dv_qp layout = { 0 };

	expect_ok(mlx5dv_init_obj(&(struct mlx5dv_obj){ .qp = { qp, &layout } }, MLX5DV_OBJ_QP));
	return layout;
}

struct mlx5dv_cq cq_layout(struct ibv_cq *cq)
{
	struct mlx5dv_cq layout = { 0 };

	expect_ok(mlx5dv_init_obj(&(struct mlx5dv_obj){ .cq = { cq, &layout } }, MLX5DV_OBJ_CQ));
	return layout;
}

struct mkey mkey_create(struct ibv_pd *pd, uint32_t umem_id, size_t offset)
{
	struct box in = command_on(CREATE_MKEY, 0), out = { 0 };
	struct mkey mkey;

	_devx_set(&in, 0xf, MKC_ACCESS);
	_devx_set(&in, MODE_PAGES, MKC_MODE);
	_devx_set(&in, ANY_QP, MKC_QP);
	_devx_set(&in, TAG, MKC_TAG);
	_devx_set(&in, pd_number(pd), MKC_PD);
	_devx_set64(&in, MKEY_START, MKC_START);
	_devx_set64(&in, PAGE, MKC_LENGTH);
	_devx_set(&in, umem_id, MKEY_IN_UMEM);
	_devx_set64(&in, offset, MKEY_IN_UMEM_OFFSET);
	mkey.obj = mlx5dv_devx_obj_create(pd->context, &in, sizeof(in), &out, sizeof(out));
	mkey.rkey = _devx_get(&out, NUMBER) << 8 | TAG;
	return mkey;
}

int mkey_try_query(struct mlx5dv_devx_obj *obj, uint32_t rkey, struct ibv_pd *pd)
{
	struct box in = command_on(QUERY_MKEY, rkey >> 8), out = { 0 };
	int err = mlx5dv_devx_obj_query(obj, &in, sizeof(in), &out, sizeof(out));

	if (err)
		return err;
	assert_int_equal(_devx_get(&out, MKC_PD), pd_number(pd));
	assert_int_equal(_devx_get64(&out, MKC_START), MKEY_START);
	assert_int_equal(_devx_get64(&out, MKC_LENGTH), PAGE);
	return 0;
}

struct endpoint *loopback(struct ibv_pd *pd)
{
	struct endpoint *e = endpoint_open(&(struct endpoint_options){ .pd = pd });

	endpoint_aim(e, &e->local);
	endpoint_start(e);
	return e;
}

void write_through(struct ibv_pd *pd, uint32_t rkey, uint8_t value)
{
	struct endpoint *e = loopback(pd);
	struct request request;

	memset(e->memory, value, PAGE);
	request_init(&request, e, IBV_WR_RDMA_WRITE, 1, 0, PAGE);
	request_aim(&request, MKEY_START, rkey);
	request_post(&request, e);
	expect_sent(e, 1);
}

void expect_filled(const uint8_t *memory, size_t size, uint8_t value)
{
	for (size_t i = 0; i < size; i++)
		check(memory[i] == value, "byte %zu is %#x, not %#x", i, memory[i], value);
}

static int destroy_obj(void *obj)
{
	return mlx5dv_devx_obj_destroy(obj);
}

struct mlx5dv_devx_obj *own_obj(struct mlx5dv_devx_obj *obj)
{
	check(obj, "no DevX object: %m: %s", diagnostics_message());
	return cleanup_add(obj, destroy_obj, "a DevX object");
}

static int deregister_umem(void *umem)
{
	return mlx5dv_devx_umem_dereg(umem);
}

struct mlx5dv_devx_umem *own_umem(struct mlx5dv_devx_umem *umem)
{
	check(umem, "no UMEM: %m: %s", diagnostics_message());
	return cleanup_add(umem, deregister_umem, "a UMEM");
}

struct mlx5dv_devx_obj *own_counter(struct ibv_context *context, struct box *query)
{
	struct box in = command_on(ALLOC_FLOW_COUNTER, 0), out = { 0 };
	struct mlx5dv_devx_obj *counter =
		own_obj(mlx5dv_devx_obj_create(context, &in, sizeof(in), &out, sizeof(out)));

	*query = command_on(QUERY_FLOW_COUNTER, 0);
	_devx_set(query, _devx_get(&out, COUNTER_OUT_NUMBER), COUNTER_IN_NUMBER);
	return counter;
}

static int unset_variable(void *name)
{
	return unsetenv(name);
}

void set_variable(const char *name, const char *value)
{
	if (!getenv(name))
		cleanup_add((void *)name, unset_variable, name);
	expect_ok(setenv(name, value, 1));
}
