// SPDX-License-Identifier: BSD-2-Clause
/*
 * The command queue. An entry has the first 16 bytes of the input and of the output, and the rest
 * of each lies in a chain of blocks. The firmware works on copies, which the guest cannot change.
 */
#include <stdlib.h>

#include "softdev/pci/mlx5/connectx.h"

struct entry {
	uint8_t type;
	uint8_t reserved_1[3];
	uint32_t in_length;
	uint64_t in_chain;
	uint8_t in[HEADER_SIZE], out[HEADER_SIZE];
	uint64_t out_chain;
	uint32_t out_length;
	uint8_t token, signature, reserved_62;
	uint8_t status; /* enum delivery, above ADAPTER_OWNS */
};

struct block {
	uint8_t data[512];
	uint8_t reserved[48];
	uint64_t next;
	uint32_t number;
	uint8_t reserved_572, token, signatures[2];
};

_Static_assert(sizeof(struct entry) == 64 && sizeof(struct block) == 576, "the adapter's format");

enum {
	TYPE_MAILBOX = 7,
	ADAPTER_OWNS = 1,
	LEAST_LENGTH = 8,
};

enum delivery {
	DELIVERED = 0x00,
	BAD_TOKEN = 0x02,
	BAD_BLOCK_NUMBER = 0x03,
	BAD_OUTPUT_POINTER = 0x04,
	BAD_INPUT_POINTER = 0x05,
	INTERNAL_ERROR = 0x06,
	BAD_INPUT_LENGTH = 0x07,
	BAD_OUTPUT_LENGTH = 0x08,
	BAD_TYPE = 0x10,
};

#define refuse(device, delivery, format, ...)                                                      \
	vb_reject(device, delivery, RULE_MLX5_COMMAND_ENTRY,                                       \
		  "a command was not delivered: " format, ##__VA_ARGS__)

enum pass {
	READ_INPUT,
	CHECK_OUTPUT, /* so that no command runs whose answer would be lost */
	WRITE_OUTPUT
};

static enum delivery follow(struct connectx *device, const struct entry *entry, enum pass pass,
			    uint8_t *box)
{
	const bool is_input = pass == READ_INPUT;
	const char *name = is_input ? "input" : "output";
	const uint32_t length = be32toh(is_input ? entry->in_length : entry->out_length);
	uint64_t address = be64toh(is_input ? entry->in_chain : entry->out_chain);
	struct fab_guest *guest = &device->function->guest;
	struct block block;

	for (uint32_t done = HEADER_SIZE, i = 0; done < length; done += sizeof(block.data), i++) {
		size_t size = MIN(length - done, sizeof(block.data));

		if (!fab_guest_read(guest, address, &block, sizeof(block)))
			return is_input ? BAD_INPUT_POINTER : BAD_OUTPUT_POINTER;
		if (be32toh(block.number) != i)
			return refuse(device, BAD_BLOCK_NUMBER, "block %u of its %s is numbered %u",
				      i, name, be32toh(block.number));
		if (block.token != entry->token)
			return refuse(device, BAD_TOKEN, "block %u of its %s has token %u, not %u",
				      i, name, block.token, entry->token);
		if (is_input)
			memcpy(box + done, block.data, size);
		else if (pass == WRITE_OUTPUT && !fab_guest_write(guest, address, box + done, size))
			return BAD_OUTPUT_POINTER;
		address = be64toh(block.next);
	}
	return DELIVERED;
}

static enum delivery check_length(struct connectx *device, const char *name, uint32_t length,
				  enum delivery refusal)
{
	if (length >= LEAST_LENGTH && length <= MAX_MAILBOX)
		return DELIVERED;
	return refuse(device, refusal, "its %s has %u bytes; it must have %d to %d", name, length,
		      LEAST_LENGTH, MAX_MAILBOX);
}

static enum delivery exchange(struct connectx *device, struct entry *entry, uint8_t *in,
			      uint8_t *out)
{
	const uint32_t in_length = be32toh(entry->in_length);
	enum delivery result =
		follow(device, entry, READ_INPUT, in) ?: follow(device, entry, CHECK_OUTPUT, NULL);

	if (result)
		return result;
	memcpy(in, entry->in, MIN(in_length, sizeof(entry->in)));
	connectx_execute(device, in, in_length, out, be32toh(entry->out_length));
	memcpy(entry->out, out, sizeof(entry->out));
	return follow(device, entry, WRITE_OUTPUT, out);
}

static enum delivery deliver(struct connectx *device, struct entry *entry)
{
	const uint32_t in_length = be32toh(entry->in_length),
		       out_length = be32toh(entry->out_length);
	enum delivery result =
		check_length(device, "input", in_length, BAD_INPUT_LENGTH)
			?: check_length(device, "output", out_length, BAD_OUTPUT_LENGTH);
	uint8_t *in, *out;

	if (result)
		return result;
	if (entry->type != TYPE_MAILBOX)
		return refuse(device, BAD_TYPE, "its type is %u, not %d", entry->type,
			      TYPE_MAILBOX);
	in = calloc(1, MAX(in_length, FW_MIN_BOX));
	out = calloc(1, MAX(out_length, FW_MIN_BOX));
	result = in && out ? exchange(device, entry, in, out)
			   : refuse(device, INTERNAL_ERROR, "the server is out of memory");
	free(in);
	free(out);
	return result;
}

static void run(struct connectx *device, unsigned int index)
{
	const uint64_t address = device->command_queue + index * sizeof(struct entry);
	/* The command that makes the EQ is itself polled. */
	const bool is_awaited = connectx_is_awaited(device, EVENT_COMMANDS);
	uint8_t eqe[EQE_SIZE] = { 0 };
	struct entry entry;

	if (!fab_guest_read(&device->function->guest, address, &entry, sizeof(entry)))
		return;
	if (!(entry.status & ADAPTER_OWNS)) {
		vb_explain(device, RULE_MLX5_COMMAND_ENTRY,
			   "the doorbell rang for entry %u, which the driver still owns", index);
		return;
	}
	entry.status = deliver(device, &entry) << 1;
	fab_guest_write(&device->function->guest, address, &entry, sizeof(entry));
	field_set(eqe, EQE_TYPE, EVENT_COMMANDS);
	field_set(eqe, EQE_COMMANDS, UINT32_C(1) << index);
	if (is_awaited)
		connectx_announce(device, eqe);
}

void connectx_run_commands(struct connectx *device, uint32_t entries)
{
	for (; entries; entries &= entries - 1)
		run(device, __builtin_ctz(entries));
}
