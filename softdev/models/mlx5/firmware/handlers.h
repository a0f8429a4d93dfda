/* SPDX-License-Identifier: BSD-2-Clause */
/* What the firmware's files call in each other. */
#ifndef FIRMWARE_HANDLERS_H
#define FIRMWARE_HANDLERS_H

#include "softdev/models/mlx5/firmware/firmware.h"

static inline const struct fab_port *fw_port(const struct fw_command *command)
{
	return command->adapter->model.port;
}

/* ---- command.c ---- */

/* Rows of a table of struct fw_operation. */
/* clang-format off */
#define GENERAL(name, handler) { OP_##name, #name, FW_GENERAL, handler }
#define CREATE(name, handler, ...) { OP_##name, #name, FW_CREATE, handler, __VA_ARGS__ }
#define QUERY(name, handler, of, ...) \
	{ OP_##name, #name, FW_QUERY, handler, .creator = OP_##of, __VA_ARGS__ }
#define MODIFY(name, handler, of, ...) \
	{ OP_##name, #name, FW_MODIFY, handler, .creator = OP_##of, __VA_ARGS__ }
/* clang-format on */

int fw_check_range(struct fw_command *command, const char *field, uint64_t value, uint64_t min,
		   uint64_t max);

struct fw_rule {
	const char *name;
	unsigned int field;
	uint32_t min, max;
};

/* The rules end with a zeroed one. */
int fw_check_fields(struct fw_command *command, const uint8_t *box, const struct fw_rule *rules);

/* Fails if a field asks for something that the model does not execute. */
int fw_check_unused(struct fw_command *command, const char *field, uint64_t value);

int fw_require_ethernet(struct fw_command *command);

/* ---- object.c ---- */

/* Makes command->object, and keeps size bytes of its context. */
int fw_object_create(struct fw_command *command, const uint8_t *context, size_t size);

/* What was kept, and what later commands have made of it. */
void fw_read_context(const struct fw_command *command, uint8_t *context, size_t size);
void fw_write_context(struct fw_command *command, const uint8_t *context, size_t size);

/* Gives command->object a running part like `wanted`. */
int fw_queue_start(struct fw_command *command, const union fw_queue *wanted);

/* Leaves command->object a mere context, since the adapter cannot reach all its memory. */
int fw_queue_leave_idle(struct fw_command *command);

int fw_use_pd(struct fw_command *command, uint32_t number);

/* Finds a CQ or an RMP. If the new queue is to run, that one must run beside it. */
int fw_use_queue(struct fw_command *command, const char *field, uint16_t creator, uint32_t number,
		 bool runs, void **queue);

int fw_check_uar(struct fw_command *command, uint32_t number);

struct fw_span {
	const char *field; /* that names the UMEM */
	uint32_t umem;
	uint64_t offset, length;
	unsigned int alignment;
	bool written; /* by the adapter */
};

#define FW_RING(field, umem, offset, length, written)                                              \
	(&(struct fw_span){ field, umem, offset, length, 64, written })
#define FW_RECORD(umem, offset) (&(struct fw_span){ "dbr_umem_id", umem, offset, 8, 4 })

/* *memory does not exist if the UMEM is out of the adapter's reach. */
int fw_use_umem(struct fw_command *command, const struct fw_span *span,
		struct model_memory *memory);

/* The fields by which a command on a bus may give a queue's memory without UMEMs. */
struct fw_bus_fields {
	unsigned int has_ring_umem, has_record_umem;
	unsigned int log_page_size, page_offset; /* the list is at CREATE_SIZE */
};

extern const struct fw_bus_fields fw_wq_fields; /* of an RMP, an RQ or an SQ */

/* As fw_use_umem(), or by the list of pages and by the record's address. */
int fw_use_ring(struct fw_command *command, const struct fw_bus_fields *fields,
		const struct fw_span *span, struct model_memory *memory);
int fw_use_record(struct fw_command *command, const struct fw_bus_fields *fields,
		  const struct fw_span *span, struct model_memory *memory);

/* ---- capabilities.c ---- */

struct fw_capability {
	unsigned int field;
	uint32_t value;
};

void fw_fill_capabilities(uint8_t *page, const struct fw_capability *capabilities, size_t count);

/* ---- flow_counters.c ---- */

int fw_find_counter(struct fw_command *command, uint32_t id, struct fab_flow_counter **counter);

/* ---- The commands ---- */

fw_handler fw_query_capabilities;
fw_handler fw_query_issi, fw_query_lag, fw_query_port_state, fw_query_hca_port, fw_query_nic_port,
	fw_query_roce_address;
fw_handler fw_alloc_domain, fw_alloc_counters, fw_query_counters, fw_reserve_qp_numbers;
fw_handler fw_create_mkey, fw_query_mkey, fw_create_psv;
fw_handler fw_create_cq, fw_query_cq, fw_modify_cq;
fw_handler fw_create_qp, fw_query_qp, fw_modify_qp;
fw_handler fw_create_rmp, fw_query_rmp, fw_modify_rmp;
fw_handler fw_create_xrc_srq, fw_query_xrc_srq, fw_arm_xrc_srq;
fw_handler fw_create_dct, fw_query_dct;
fw_handler fw_create_rq, fw_create_sq, fw_query_work_queue, fw_modify_work_queue;
fw_handler fw_create_tis, fw_query_tis, fw_modify_tis;
fw_handler fw_create_tir, fw_query_tir, fw_modify_tir;
fw_handler fw_create_table, fw_query_table, fw_modify_table;

void fw_describe_qp(const struct mlx5_qp *qp, uint8_t *qpc);

#endif
