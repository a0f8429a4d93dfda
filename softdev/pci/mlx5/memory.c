// SPDX-License-Identifier: BSD-2-Clause
/* UMEMs, which lend a guest's pages to later commands, and the adapter's own memory. */
#include "softdev/pci/mlx5/connectx.h"

enum {
	UMEM_LOG_PAGE_SIZE = FIELD(0x11b, 5),
	UMEM_OFFSET = FIELD(0x120, 32),
	UMEM_PAGES = FIELD(0x140, 64),
	UMEM_LIST_AT = 48,

	MEMORY_IN_ADDRESS = FIELD(0x80, 64),
	MEMORY_IN_FREED = FIELD(0xc0, 32),
	MEMORY_IN_WANTED = FIELD(0xe0, 32),
	MEMORY_OUT_ADDRESS = FIELD(0x40, 64),
	PAGE = 1 << FW_LOG_PAGE,
};

/* The adapter is not told a UMEM's length, so it takes it to end with its last page. */
int connectx_create_umem(struct fw_command *command)
{
	const uint8_t *in = command->in;
	struct fw_pages pages = { .list = in + UMEM_LIST_AT,
				  .count = field_get(in, UMEM_PAGES),
				  .shift = FW_LOG_PAGE + field_get(in, UMEM_LOG_PAGE_SIZE),
				  .offset = field_get(in, UMEM_OFFSET) };
	const uint32_t room = MAX(command->in_length, UMEM_LIST_AT) - UMEM_LIST_AT;
	struct model_memory memory;
	int err = fw_check_range(command, "num_of_mtt", pages.count, 1,
				 MIN(room / sizeof(uint64_t), UINT64_MAX >> pages.shift))
			  ?: fw_check_range(command, "page_offset", pages.offset, 0,
					    (UINT64_C(1) << pages.shift) - 1);

	if (err)
		return err;
	pages.length = (pages.count << pages.shift) - pages.offset;
	return fw_alloc_domain(command) ?: command->host->use_pages(command, &pages, &memory);
}

/* Linux gives each allocation whole pages, and proposes which. */
static int find_pages(struct fw_command *command, unsigned int size_field, uint64_t *bits)
{
	const uint64_t address = field_get(command->in, MEMORY_IN_ADDRESS);
	const uint64_t size = field_get(command->in, size_field);

	_Static_assert(DEVICE_MEMORY_SIZE / PAGE == 64, "a word has a bit for each page");
	if (!size || address % PAGE ||
	    !range_within(address, size, DEVICE_MEMORY_AT, DEVICE_MEMORY_SIZE))
		return fw_fail(command, STATUS_LIMIT_EXCEEDED, RULE_DEVX_FIELD_RANGE,
			       "%" PRIu64 " bytes at %#" PRIx64 " are not pages of device memory",
			       size, address);
	*bits = UINT64_MAX >> (64 - howmany(size, PAGE)) << (address - DEVICE_MEMORY_AT) / PAGE;
	return 0;
}

int connectx_alloc_memory(struct fw_command *command)
{
	struct connectx *device = connectx_command_of(command)->device;
	const uint64_t address = field_get(command->in, MEMORY_IN_ADDRESS);
	uint64_t bits = 0;
	int err = find_pages(command, MEMORY_IN_WANTED, &bits);

	if (err)
		return err;
	if (device->memory_taken & bits)
		return fw_fail(command, STATUS_NO_RESOURCES, RULE_OBJECT_BUSY,
			       "the device memory at %#" PRIx64 " is taken", address);
	device->memory_taken |= bits;
	memset(device->function->bars[0].start + address, 0,
	       (size_t)__builtin_popcountll(bits) * PAGE);
	field_set(command->out, MEMORY_OUT_ADDRESS, address);
	return 0;
}

int connectx_free_memory(struct fw_command *command)
{
	uint64_t bits = 0;
	int err = find_pages(command, MEMORY_IN_FREED, &bits);

	connectx_command_of(command)->device->memory_taken &= ~bits;
	return err;
}
