// SPDX-License-Identifier: BSD-2-Clause
/* The firmware's commands on completion queues. */
#include "softdev/models/mlx5/firmware/handlers.h"

enum {
	SMALL_ENTRY = 64,
	STATUS_OVERRUN = 9
};

static const struct fw_bus_fields bus_fields = {
	.has_ring_umem = CQ_IN_HAS_UMEM,
	.has_record_umem = FIELD_AT(CQC_AT, CQC_HAS_RECORD_UMEM),
	.log_page_size = FIELD_AT(CQC_AT, CQC_LOG_PAGE_SIZE),
	.page_offset = FIELD_AT(CQC_AT, CQC_PAGE_OFFSET),
};

/*
 * cqe_comp_en only permits compression, so a CQ that never compresses honours it. The enhanced
 * layout is another matter: it marks even a whole entry's owner in another way.
 */
static int check_shape(struct fw_command *command, const uint8_t *cqc)
{
	static const struct fw_rule rules[] = {
		{ "apu_cq", CQC_WAKES_APU },
		{ "cqe_compression_layout", CQC_COMPRESSION_LAYOUT },
		{ "cqe_sz", CQC_ENTRY_SIZE, 0, 2 },
		{ "log_cq_size", CQC_LOG_SIZE, 0, MLX5_LOG_MAX_CQ_DEPTH },
		{ 0 },
	};

	return fw_check_fields(command, cqc, rules);
}

static int use_ring(struct fw_command *command, struct mlx5_cq *cq)
{
	const uint8_t *in = command->in, *cqc = in + CQC_AT;

	cq->depth = UINT32_C(1) << field_get(cqc, CQC_LOG_SIZE);
	cq->entry_size = field_get(cqc, CQC_ENTRY_SIZE) ? 2 * SMALL_ENTRY : SMALL_ENTRY;
	return fw_use_ring(command, &bus_fields,
			   FW_RING("cq_umem_id", field_get(in, CQ_IN_UMEM),
				   field_get(in, CQ_IN_UMEM_OFFSET),
				   (uint64_t)cq->depth * cq->entry_size, true),
			   &cq->entries);
}

static int use_eq(struct fw_command *command, uint32_t number)
{
	const uint32_t count = command->device->eqs;
	struct fw_object eq;

	return count ? fw_check_range(command, "c_eqn", number, FW_FIRST_EQ,
				      FW_FIRST_EQ + count - 1)
		     : command->host->use(command, "c_eqn", OP_CREATE_EQ, number, &eq);
}

int fw_create_cq(struct fw_command *command)
{
	const uint8_t *cqc = command->in + CQC_AT;
	const struct fw_span *record_span =
		FW_RECORD(field_get(cqc, CQC_RECORD_UMEM), field_get(cqc, CQC_RECORD_OFFSET));
	union fw_queue queue = { .cq = { .uar = field_get(cqc, CQC_UAR),
					 .ignore_overrun = field_get(cqc, CQC_IGNORE_OVERRUN),
					 .collapsed = field_get(cqc, CQC_COLLAPSED) } };
	struct mlx5_cq *cq = &queue.cq;
	int err = check_shape(command, cqc) ?: fw_check_uar(command, cq->uar);

	err = err ?: fw_object_create(command, cqc, CQC_SIZE);
	err = err ?: use_eq(command, field_get(cqc, CQC_EQ));
	err = err ?: use_ring(command, cq);
	err = err ?: fw_use_record(command, &bus_fields, record_span, &cq->record);
	if (err)
		return err;
	if (!model_memory_exists(&cq->entries) || !model_memory_exists(&cq->record))
		return fw_queue_leave_idle(command);
	err = fw_queue_start(command, &queue);
	if (!err)
		mlx5_cq_moderate(&command->object.queue->cq, field_get(cqc, CQC_MAX_COUNT),
				 field_get(cqc, CQC_PERIOD));
	return err;
}

static void read_context(struct fw_command *command, uint8_t *cqc)
{
	struct mlx5_cq *cq = (void *)command->object.queue;

	fw_read_context(command, cqc, CQC_SIZE);
	if (!cq)
		return;
	model_lock(cq->base.model);
	if (cq->overrun)
		field_set(cqc, CQC_STATUS, STATUS_OVERRUN);
	field_set(cqc, CQC_ENTRY_SIZE, cq->entry_size > SMALL_ENTRY);
	field_set(cqc, CQC_COLLAPSED, cq->collapsed);
	field_set(cqc, CQC_IGNORE_OVERRUN, cq->ignore_overrun);
	field_set(cqc, CQC_LOG_SIZE, log2_of(cq->depth));
	field_set(cqc, CQC_PERIOD, cq->moderation_us);
	field_set(cqc, CQC_MAX_COUNT, cq->moderation_count);
	field_set(cqc, CQC_PRODUCED, cq->produced);
	field_set(cqc, CQC_CONSUMED, be32toh(model_load(&cq->record, 0)));
	model_unlock(cq->base.model);
}

int fw_query_cq(struct fw_command *command)
{
	read_context(command, command->out + CQC_AT);
	return 0;
}

static int resize(struct fw_command *command)
{
	struct mlx5_cq wanted;
	int err = check_shape(command, command->in + CQC_AT) ?: use_ring(command, &wanted);

	return err
		       ?: mlx5_cq_resize(&command->object.queue->cq, wanted.entries, wanted.depth,
					 wanted.entry_size);
}

static int moderate(struct fw_command *command)
{
	struct mlx5_cq *cq = (void *)command->object.queue;
	uint32_t select = field_get(command->in, CQ_IN_SELECT);
	const uint8_t *wanted = command->in + CQC_AT;
	uint8_t cqc[CQC_SIZE] = { 0 };
	int err = fw_check_unused(command, "op_mod", field_get(command->in, IN_MODIFIER));

	if (!err)
		err = fw_check_range(command, "modify_field_select", select, 0,
				     CQ_SELECT_PERIOD | CQ_SELECT_MAX_COUNT);
	if (err)
		return err;
	read_context(command, cqc);
	if (select & CQ_SELECT_PERIOD)
		field_set(cqc, CQC_PERIOD, field_get(wanted, CQC_PERIOD));
	if (select & CQ_SELECT_MAX_COUNT)
		field_set(cqc, CQC_MAX_COUNT, field_get(wanted, CQC_MAX_COUNT));
	if (cq)
		mlx5_cq_moderate(cq, field_get(cqc, CQC_MAX_COUNT), field_get(cqc, CQC_PERIOD));
	fw_write_context(command, cqc, CQC_SIZE);
	return 0;
}

/* A new ring comes only as a list of pages. */
int fw_modify_cq(struct fw_command *command)
{
	const uint8_t *in = command->in;

	if (command->host->use_pages && field_get(in, IN_MODIFIER) == CQ_RESIZE &&
	    !field_get(in, CQ_IN_HAS_UMEM))
		return resize(command);
	return moderate(command);
}
