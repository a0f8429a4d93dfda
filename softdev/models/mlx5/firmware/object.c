// SPDX-License-Identifier: BSD-2-Clause
/* What every kind of object needs: a place, a number, and the objects that it builds on. */
#include "softdev/models/mlx5/firmware/handlers.h"

int fw_object_create(struct fw_command *command, const uint8_t *context, size_t size)
{
	int err;

	command->object.creator = field_get(command->in, IN_OPCODE);
	err = command->host->create(command);
	if (!err && size)
		fw_write_context(command, context, size);
	return err;
}

void fw_read_context(const struct fw_command *command, uint8_t *context, size_t size)
{
	if (command->object.context)
		memcpy(context, command->object.context, size);
}

void fw_write_context(struct fw_command *command, const uint8_t *context, size_t size)
{
	if (command->object.context)
		memcpy(command->object.context, context, size);
}

int fw_queue_start(struct fw_command *command, const union fw_queue *wanted)
{
	struct fw_object *object = &command->object;
	void (*notify)(void *cookie);
	struct fab_events events;
	union fw_queue *queue;
	int err = command->host->create_queue(command, &queue, &events, &notify);

	if (err)
		return err;
	*queue = *wanted;
	switch (object->creator) {
	case OP_CREATE_CQ:
		queue->cq.base.events = events;
		queue->cq.base.notify = notify;
		err = mlx5_cq_start(command->adapter, &queue->cq);
		object->number = queue->cq.number;
		break;
	case OP_CREATE_RMP:
	case OP_CREATE_XRC_SRQ:
		queue->srq.base.events = events;
		err = mlx5_srq_start(command->adapter, &queue->srq);
		object->number = queue->srq.number;
		break;
	case OP_CREATE_TIR:
		mlx5_tir_start(command->adapter, &queue->tir);
		object->number = queue->tir.number;
		break;
	case OP_CREATE_RQT:
		queue->table.adapter = command->adapter;
		object->number = queue->table.number = mlx5_new_number(command->adapter);
		break;
	default:
		queue->qp.base.events = events;
		err = mlx5_qp_start(command->adapter, &queue->qp);
		object->number = queue->qp.base.number;
	}
	if (err)
		return fw_set_status(command, STATUS_NO_RESOURCES, "devx-no-resources");
	object->queue = queue;
	return 0;
}

const char *fw_queue_user(uint16_t creator, const union fw_queue *queue)
{
	if (creator == OP_CREATE_TIR && queue->tir.sink.users)
		return "a flow rule";
	return creator == OP_CREATE_RQ && queue->qp.raw.listings ? "an indirection table" : NULL;
}

void fw_queue_stop(uint16_t creator, union fw_queue *queue)
{
	if (creator == OP_CREATE_CQ)
		mlx5_cq_stop(&queue->cq);
	else if (creator == OP_CREATE_RMP || creator == OP_CREATE_XRC_SRQ)
		mlx5_srq_stop(&queue->srq);
	else if (creator == OP_CREATE_TIR)
		mlx5_tir_stop(&queue->tir);
	else if (creator == OP_CREATE_RQT)
		mlx5_table_empty(&queue->table);
	else
		mlx5_qp_stop(&queue->qp);
}

int fw_queue_leave_idle(struct fw_command *command)
{
	/* The numbers of running QPs are all lower. */
	command->object.number = mlx5_new_number(command->adapter) | 1 << 23;
	vb_explain(
		command->object.context, RULE_DEVX_QUEUE_IDLE,
		"%s: %s: queue %#x can be queried and modified but will carry nothing; the model "
		"needs its ring and its doorbell record in one living process",
		command->caller, command->name, command->object.number);
	return 0;
}

int fw_use_pd(struct fw_command *command, uint32_t number)
{
	struct fw_object pd;

	return command->host->use(command, "pd", OP_ALLOC_PD, number, &pd);
}

int fw_use_queue(struct fw_command *command, const char *field, uint16_t creator, uint32_t number,
		 bool runs, void **queue)
{
	struct fw_object parent;
	int err = command->host->use(command, field, creator, number, &parent);

	if (err)
		return err;
	*queue = parent.queue;
	if (runs && !*queue)
		return fw_fail(command, STATUS_BAD_RESOURCE_STATE, RULE_DEVX_QUEUES_APART,
			       "%s is %#x; the model needs it in the memory of the same process "
			       "as the new queue",
			       field, number);
	return 0;
}

int fw_check_uar(struct fw_command *command, uint32_t number)
{
	if (command->host->has_uar(command, number))
		return 0;
	return fw_fail(command, STATUS_BAD_RESOURCE, RULE_DEVX_NUMBER_UNKNOWN,
		       "uar_page is %#x; the context has no such UAR", number);
}

int fw_use_umem(struct fw_command *command, const struct fw_span *span, struct model_memory *memory)
{
	struct fw_umem umem;

	if (!command->host->use_umem(command, span->umem, &umem))
		return fw_fail(command, STATUS_BAD_RESOURCE, RULE_DEVX_NUMBER_UNKNOWN,
			       "%s is %#x; the context has no such UMEM", span->field, span->umem);
	if (!range_within(span->offset, span->length, 0, umem.length))
		return fw_fail(command, STATUS_BAD_PARAMETER, RULE_UMEM_RANGE,
			       "%s: %" PRIu64 " bytes at offset %" PRIu64
			       " are needed; UMEM %#x has %" PRIu64,
			       span->field, span->length, span->offset, span->umem, umem.length);
	if ((umem.address + span->offset) % span->alignment)
		return fw_fail(command, STATUS_BAD_PARAMETER, RULE_UMEM_ALIGNMENT,
			       "%s: offset %" PRIu64 " of UMEM %#x is not aligned to %u bytes",
			       span->field, span->offset, span->umem, span->alignment);
	if (span->written && !umem.writable)
		return fw_fail(command, STATUS_BAD_PARAMETER, RULE_UMEM_READ_ONLY,
			       "%s: the adapter would write to UMEM %#x, which lacks "
			       "IBV_ACCESS_LOCAL_WRITE",
			       span->field, span->umem);
	*memory = model_memory_exists(&umem.memory) ? model_memory_at(umem.memory, span->offset)
						    : umem.memory;
	return 0;
}

int fw_use_ring(struct fw_command *command, const struct fw_bus_fields *fields,
		const struct fw_span *span, struct model_memory *memory)
{
	const unsigned int shift = FW_LOG_PAGE + field_get(command->in, fields->log_page_size);
	const uint64_t offset = field_get(command->in, fields->page_offset)
				<< (shift - LOG_PAGE_PARTS);
	const struct fw_pages pages = {
		.list = command->in + CREATE_SIZE,
		.count = (MAX(command->in_length, CREATE_SIZE) - CREATE_SIZE) / sizeof(uint64_t),
		.shift = shift,
		.offset = offset,
		.length = span->length,
	};

	if (!command->host->use_pages || field_get(command->in, fields->has_ring_umem))
		return fw_use_umem(command, span, memory);
	return command->host->use_pages(command, &pages, memory);
}

int fw_use_record(struct fw_command *command, const struct fw_bus_fields *fields,
		  const struct fw_span *span, struct model_memory *memory)
{
	if (!command->host->use_record || field_get(command->in, fields->has_record_umem))
		return fw_use_umem(command, span, memory);
	return command->host->use_record(command, span->offset, memory);
}
