// SPDX-License-Identifier: BSD-2-Clause
/*
 * Plays the kernel for mlx5dv_dm_map_op_addr(), which the model refuses. Each view is the memory
 * that was allocated last, so its loads and stores are plain ones.
 */
#include <dlfcn.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/util.h"

static void *data_of(const struct ib_uverbs_ioctl_hdr *command, uint16_t id)
{
	const struct ib_uverbs_attr *attr = command->attrs;

	while (attr->attr_id != id)
		attr++;
	return u64_to_pointer(attr->data);
}

__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
	static uint64_t start;
	static uint16_t page;
	int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
	struct ib_uverbs_ioctl_hdr *command;
	va_list arguments;
	int result;

	va_start(arguments, request);
	command = va_arg(arguments, void *);
	va_end(arguments);
	if (request != RDMA_VERBS_IOCTL || command->object_id != UVERBS_OBJECT_DM)
		return next(fd, request, command);
	if (command->method_id == MLX5_IB_METHOD_DM_MAP_OP_ADDR) {
		memcpy(data_of(command, MLX5_IB_ATTR_DM_MAP_OP_ADDR_RESP_START_OFFSET), &start,
		       sizeof(start));
		memcpy(data_of(command, MLX5_IB_ATTR_DM_MAP_OP_ADDR_RESP_PAGE_INDEX), &page,
		       sizeof(page));
		return 0;
	}
	result = next(fd, request, command);
	if (!result && command->method_id == UVERBS_METHOD_DM_ALLOC) {
		memcpy(&start, data_of(command, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET),
		       sizeof(start));
		memcpy(&page, data_of(command, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX),
		       sizeof(page));
	}
	return result;
}
