// SPDX-License-Identifier: BSD-2-Clause
/* Flow counters. An id is an index, and a bulk is an aligned run of them. 0 is no counter's. */
#include <stdatomic.h>

#include "softdev/models/mlx5/firmware/handlers.h"

static bool is_taken(const struct fw_counters *counters, uint32_t id)
{
	return id < FW_MAX_COUNTERS && counters->taken[id / 8] >> id % 8 & 1;
}

static bool are_free(const struct fw_counters *counters, uint32_t first, uint32_t count)
{
	while (count && !is_taken(counters, first + count - 1))
		count--;
	return !count;
}

/* It goes on from the last that it gave, so an id comes back late. */
static uint32_t find_room(const struct fw_counters *counters, uint32_t count)
{
	for (uint32_t step = 0; step < FW_MAX_COUNTERS; step += count) {
		uint32_t first = (align_up(counters->next, count) + step) % FW_MAX_COUNTERS;

		if (first && are_free(counters, first, count))
			return first;
	}
	return 0;
}

int fw_alloc_counters(struct fw_command *command)
{
	const uint32_t max = 1 << FW_LOG_MAX_COUNTER_BULK;
	unsigned int log_count = field_get(command->in, COUNTER_IN_LOG_BULK);
	uint32_t bulk = field_get(command->in, COUNTER_IN_BULK) * COUNTER_BULK_UNIT;
	uint32_t count = log_count ? UINT32_C(1) << log_count : bulk ?: 1, first;
	struct fw_counters *counters = command->host->counters(command);
	int err;

	if (count > max || count & (count - 1))
		return fw_fail(command, STATUS_BAD_PARAMETER, RULE_DEVX_FIELD_RANGE,
			       "the bulk has %u counters; it must be a power of two up to %u",
			       count, max);
	first = find_room(counters, count);
	if (!first)
		return fw_fail(command, STATUS_NO_RESOURCES, RULE_OBJECT_LIMIT,
			       "no ids are left for %u counters", count);
	err = fw_object_create(command, NULL, 0);
	if (err)
		return err;
	for (uint32_t id = first; id < first + count; id++) {
		counters->taken[id / 8] |= 1 << id % 8;
		counters->values[id].packets = counters->values[id].bytes = 0;
	}
	counters->next = first + count;
	command->object.number = first;
	command->object.count = count;
	return 0;
}

void fw_counters_free(struct fw_counters *counters, uint32_t first, uint32_t count)
{
	for (uint32_t id = first; id < first + count; id++)
		counters->taken[id / 8] &= ~(1 << id % 8);
}

int fw_find_counter(struct fw_command *command, uint32_t id, struct fab_flow_counter **counter)
{
	struct fw_counters *counters = command->host->counters(command);

	if (!is_taken(counters, id))
		return fw_fail(command, STATUS_BAD_RESOURCE, RULE_DEVX_NUMBER_UNKNOWN,
			       "flow_counter_id is %#x; there is no such counter", id);
	*counter = &counters->values[id];
	return 0;
}

static uint64_t read_word(_Atomic uint64_t *word, bool clears)
{
	return clears ? atomic_exchange(word, 0) : atomic_load(word);
}

int fw_query_counters(struct fw_command *command)
{
	const uint32_t first = field_get(command->in, COUNTER_QUERY_ID);
	const uint32_t count = field_get(command->in, COUNTER_QUERY_COUNT) ?: 1;
	const bool clears = field_get(command->in, COUNTER_QUERY_CLEARS);
	const size_t size = HEADER_SIZE + (size_t)count * COUNTER_SIZE;
	struct fab_flow_counter *counter;
	int err = fw_check_range(command, "num_of_counters", count, 1,
				 command->object.count - (first - command->object.number));

	err = err
		      ?: fw_check_unused(command, "dump_to_memory",
					 field_get(command->in, COUNTER_QUERY_DUMPS));
	err = err ?: fw_find_counter(command, first, &counter);
	if (err)
		return err;
	if (command->out_length < size)
		return fw_fail(command, STATUS_BAD_OUTPUT_LENGTH, RULE_DEVX_OUTPUT_SHORT,
			       "the output has %u bytes; %u counters need %zu", command->out_length,
			       count, size);
	fab_lanes_catch_up(command->adapter->model.adapter->lanes);
	for (size_t at = HEADER_SIZE; at < size; at += COUNTER_SIZE, counter++) {
		field_set(command->out + at, COUNTER_PACKETS, read_word(&counter->packets, clears));
		field_set(command->out + at, COUNTER_BYTES, read_word(&counter->bytes, clears));
	}
	return 0;
}
