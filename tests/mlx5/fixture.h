/* SPDX-License-Identifier: BSD-2-Clause */
/* Firmware commands and DevX resources for the mlx5 tests, which run on rdma-core 65 too. */
#ifndef TESTS_MLX5_FIXTURE_H
#define TESTS_MLX5_FIXTURE_H

#include <infiniband/mlx5dv.h>

#include "tests/support/cases.h"
#include "tests/support/dmabuf.h"
#include "tests/support/traffic.h"

#define PAGE ((size_t)4096)
#define OBJ_BLOB_SIZE 32
#define UMEM_BLOB_SIZE 8
#define VAR_BLOB_SIZE 24

enum opcode {
	QUERY_HCA_CAP = 0x100,
	CREATE_MKEY = 0x200,
	QUERY_MKEY = 0x201,
	QUERY_CQ = 0x402,
	QP_TO_RESET = 0x50a,
	QUERY_QP = 0x50b,
	ALLOC_FLOW_COUNTER = 0x939,
	QUERY_FLOW_COUNTER = 0x93b,
};

/* Large enough for each command and answer here but that to QUERY_HCA_CAP. */
struct box {
	uint8_t bytes[320];
};

/* A command that has only the number of an object, where most have it. */
struct box command_on(enum opcode opcode, uint32_t number);

uint32_t pd_number(struct ibv_pd *pd);

/* A writable key to PAGE bytes of a UMEM, which requests address from MKEY_START. */
#define MKEY_START 0x70000
struct mkey {
	struct mlx5dv_devx_obj *obj; /* NULL and errno if the firmware refused */
	uint32_t rkey;
};
struct mkey mkey_create(struct ibv_pd *pd, uint32_t umem_id, size_t offset);
/* Returns the error, or checks that the answer describes what mkey_create() asked for. */
int mkey_try_query(struct mlx5dv_devx_obj *obj, uint32_t rkey, struct ibv_pd *pd);

/* Writes PAGE bytes of value through the key, from a QP of pd. */
void write_through(struct ibv_pd *pd, uint32_t rkey, uint8_t value);
void expect_filled(const uint8_t *memory, size_t size, uint8_t value);

/* These last as long as the test. NULL fails it. */
struct mlx5dv_devx_obj *own_obj(struct mlx5dv_devx_obj *obj);
struct mlx5dv_devx_umem *own_umem(struct mlx5dv_devx_umem *umem);
struct mlx5dv_devx_obj *own_counter(struct ibv_context *context, struct box *query);
void set_variable(const char *name, const char *value);

/* An RC endpoint on pd that is connected to itself. */
struct endpoint *loopback(struct ibv_pd *pd);
struct mlx5dv_qp qp_layout(struct ibv_qp *qp);
struct mlx5dv_cq cq_layout(struct ibv_cq *cq);

#endif
