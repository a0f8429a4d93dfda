// SPDX-License-Identifier: BSD-2-Clause
/* Objects that are no more than numbers: domains, flow counters and reserved QP numbers. */
#include "softdev/models/mlx5/firmware/handlers.h"

int fw_alloc_domain(struct fw_command *command)
{
	int err = fw_object_create(command, NULL, 0);

	if (!err)
		command->object.number = mlx5_new_number(command->adapter);
	return err;
}

/* They lie above the numbers that the model's QPs can have. */
int fw_reserve_qp_numbers(struct fw_command *command)
{
	const uint32_t first = 1 << MLX5_LOG_MAX_QP,
		       blocks = ((1 << 24) - first) >> FW_LOG_QPN_BLOCK;
	const unsigned int type = field_get(command->in, GENERAL_IN_TYPE);
	int err;

	if (type != GENERAL_RESERVED_QPN)
		return fw_fail(command, STATUS_BAD_OPCODE, RULE_DEVX_BAD_OPCODE,
			       "obj_type is %#x; the model makes only reserved QP numbers (%#x)",
			       type, GENERAL_RESERVED_QPN);
	err = fw_check_range(command, "log_obj_range", field_get(command->in, GENERAL_IN_LOG_RANGE),
			     FW_LOG_QPN_BLOCK, FW_LOG_QPN_BLOCK);
	err = err ?: fw_object_create(command, NULL, 0);
	if (!err)
		command->object.number =
			first + (fab_unique_id(command->adapter->model.adapter->subnet) % blocks
				 << FW_LOG_QPN_BLOCK);
	return err;
}

int fw_alloc_counters(struct fw_command *command)
{
	const uint32_t max = 1 << FW_LOG_MAX_COUNTER_BULK;
	unsigned int log_count = field_get(command->in, COUNTER_IN_LOG_BULK);
	uint32_t bulk = field_get(command->in, COUNTER_IN_BULK) * COUNTER_BULK_UNIT;
	uint32_t count = log_count ? UINT32_C(1) << log_count : bulk ?: 1;
	uint64_t first;
	int err;

	if (count > max || count & (count - 1))
		return fw_fail(command, STATUS_BAD_PARAMETER, RULE_DEVX_FIELD_RANGE,
			       "the bulk has %u counters; it must be a power of two up to %u",
			       count, max);
	first = align_up(command->host->end_of_counters(command), count);
	if (first + count > UINT32_MAX)
		return fw_fail(command, STATUS_NO_RESOURCES, RULE_OBJECT_LIMIT,
			       "no ids are left for %u counters", count);
	err = fw_object_create(command, NULL, 0);
	if (err)
		return err;
	command->object.number = first;
	command->object.count = count;
	return 0;
}

/* Only a steering rule feeds a counter, and the model has none: every count is zero. */
int fw_query_counters(struct fw_command *command)
{
	uint32_t count = field_get(command->in, COUNTER_QUERY_COUNT) ?: 1;
	uint32_t skipped = field_get(command->in, COUNTER_QUERY_ID) - command->object.number;
	size_t size = HEADER_SIZE + (size_t)count * COUNTER_SIZE;
	int err = fw_check_range(command, "num_of_counters", count, 1,
				 command->object.count - skipped);

	if (!err && command->out_length < size)
		return fw_fail(command, STATUS_BAD_OUTPUT_LENGTH, RULE_DEVX_OUTPUT_SHORT,
			       "the output has %u bytes; %u counters need %zu", command->out_length,
			       count, size);
	return err;
}
