/* SPDX-License-Identifier: BSD-2-Clause */
/* DevX resources. Each keeps what names it in the form of its blob, which is rdma-core 65's. */
#ifndef PROVIDERS_MLX5_DEVX_H
#define PROVIDERS_MLX5_DEVX_H

#include "providers/mlx5/mlx5.h"

enum mlx5_obj_type {
	MLX5_OBJ_NOT_FOR_STEERING,
	MLX5_OBJ_FLOW_TABLE,
	MLX5_OBJ_FLOW_COUNTER,
	MLX5_OBJ_FLOW_METER,
	MLX5_OBJ_QUEUE_PAIR,
	MLX5_OBJ_PACKET_REFORMAT,
	MLX5_OBJ_TIR,
	MLX5_OBJ_FLOW_GROUP,
	MLX5_OBJ_FLOW_TABLE_ENTRY,
	MLX5_OBJ_FLOW_SAMPLER,
	MLX5_OBJ_ASO_FIRST_HIT,
	MLX5_OBJ_ASO_FLOW_METER,
	MLX5_OBJ_ASO_CONNECTION,
};

/* Steering, ours and rdma-core's, trusts the type and the number of what it imports. */
struct mlx5_obj_blob {
	uint32_t handle;
	uint32_t type; /* enum mlx5_obj_type */
	uint32_t number;
	uint64_t rx_icm_address;
	uint8_t log_range;
};

struct mlx5_umem_blob {
	uint32_t handle, number;
};

struct mlx5_var_blob {
	uint32_t handle, page_id, length;
	uint64_t mmap_offset;
};

struct mlx5dv_devx_obj {
	struct ibv_context *context;
	struct mlx5_obj_blob blob;
};

struct mlx5_umem {
	struct mlx5dv_devx_umem base;
	struct ibv_context *context;
	uint32_t handle;
	/* What is hidden from fork(): nothing for a dma-buf or an import. */
	void *addr;
	size_t size;
};

struct mlx5_var {
	struct mlx5dv_var base;
	struct ibv_context *context;
	uint32_t handle;
};

/* The part that every command and every answer starts with. */
#define MLX5_DEVX_HEADER_SIZE 16

/* devx.c: as the checks in arguments.c. */
int mlx5_devx_check_command(const char *call, const void *in, size_t in_size, size_t out_size);
/* mlx5_method(), for methods that the kernel refuses a context without DevX. */
int mlx5_devx_method(const char *call, struct ibv_context *context, uint16_t object,
		     uint16_t method, struct vb_attrs *attrs);

/*
 * The library's own firmware commands. A field is its first bit and its width, for _devx_get().
 * These give the errno value that the firmware's status stands for.
 */
struct mlx5_command {
	const char *call;
	const void *in;
	size_t in_size;
	void *out;
	size_t out_size;
};

#define MLX5_COMMAND(call, in, out)                                                                \
	(&(struct mlx5_command){ call, in, sizeof(in), out, sizeof(out) })
#define MLX5_OPCODE_RTS2RTS_QP 0x505
#define MLX5_OPCODE_INIT2INIT_QP 0x50e
#define MLX5_OPCODE_CREATE_OBJECT 0xa00
#define MLX5_QP_CHANGE_WORDS 116 /* a transition, with the extension of its context */
#define MLX5_QP_CHANGE_HAS_EXTENSION 0x40, 1

int mlx5_firmware_ask(const struct mlx5_command *command, struct ibv_context *context);
int mlx5_firmware_create(const struct mlx5_command *command, struct ibv_context *context,
			 uint32_t *handle);
int mlx5_firmware_modify(const struct mlx5_command *command, struct ibv_context *context,
			 uint32_t handle);
int mlx5_firmware_query(const struct mlx5_command *command, struct ibv_context *context,
			uint32_t handle);
int mlx5_firmware_query_qp(const struct mlx5_command *command, struct ibv_qp *qp);
int mlx5_firmware_modify_qp(const struct mlx5_command *command, struct ibv_qp *qp);

/* device.c: QUERY_HCA_CAP */
enum mlx5_caps_page {
	MLX5_CAPS_GENERAL = 0,
	MLX5_CAPS_PAGING = 2,
	MLX5_CAPS_ATOMICS = 3,
	MLX5_CAPS_QOS = 0xc,
	MLX5_CAPS_CRYPTO = 0x1a,
	MLX5_CAPS_SECOND = 0x20, /* more general ones */
};

struct mlx5_caps {
	uint8_t header[MLX5_DEVX_HEADER_SIZE];
	uint8_t page[4096];
};

#define MLX5_GENERAL_HAS_QP_EXTENSION 0x122, 1
#define MLX5_GENERAL_LAG_PORTS 0x27c, 4
#define MLX5_GENERAL_HAS_OBJECT(type) (0x43f - (type)), 1

/* A probe: only a context with DevX gets an answer. */
bool mlx5_caps_ask(struct ibv_context *context, enum mlx5_caps_page page, struct mlx5_caps *answer);
/* Gives EOPNOTSUPP, saying that the adapter cannot do `what`, if a general field is 0. */
int mlx5_require_cap(const char *call, struct ibv_context *context, size_t bit, size_t width,
		     const char *what);

/* copy.c: 0 if the adapter does not copy. */
uint32_t mlx5_longest_copy(const struct mlx5_caps *general);

/* sharing.c */
void mlx5_obj_blob_fill(struct mlx5_obj_blob *blob, const void *in, size_t in_size,
			const void *out);

#endif
