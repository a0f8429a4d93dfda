// SPDX-License-Identifier: BSD-2-Clause
/* This program's own ioctl() and open(), which the libraries call in place of the model's. */
#undef _FORTIFY_SOURCE /* it defines open() inline */
#include "kernel.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/dma-heap.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
	kernel_function *function;
	bool has_heap;
	int heap_error;
} kernel;

static int step_aside(void *unused)
{
	memset(&kernel, 0, sizeof(kernel));
	return 0;
}

void kernel_intercept(kernel_function *function)
{
	kernel.function = function;
	cleanup_add(&kernel.function, step_aside, "the intercepted kernel");
}

void kernel_fake_heap(int error)
{
	kernel.has_heap = true;
	kernel.heap_error = error;
	cleanup_add(&kernel.has_heap, step_aside, "the fake dma-heap");
}

static int next_ioctl(int fd, unsigned long request, void *argument)
{
	int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");

	return next(fd, request, argument);
}

int kernel_forward(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	return next_ioctl(fd, RDMA_VERBS_IOCTL, command) ? errno : 0;
}

static int allocate_from_heap(struct dma_heap_allocation_data *request)
{
	request->fd = memfd_create("heap", MFD_CLOEXEC);
	return ftruncate((int)request->fd, (off_t)request->len);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	void *argument;
	int err;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	if (request == DMA_HEAP_IOCTL_ALLOC && kernel.has_heap)
		return allocate_from_heap(argument);
	if (request != RDMA_VERBS_IOCTL || !kernel.function)
		return next_ioctl(fd, request, argument);
	err = kernel.function(fd, argument);
	if (!err)
		return 0;
	errno = err;
	return -1;
}

int open(const char *path, int flags, ...)
{
	int (*next)(const char *, int, ...) = dlsym(RTLD_NEXT, "open");
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	if (!kernel.has_heap || strcmp(path, "/dev/dma_heap/system_cc_shared") != 0)
		return next(path, flags, mode);
	errno = kernel.heap_error;
	return kernel.heap_error ? -1 : next("/dev/null", flags);
}
int open64(const char *path, int flags, ...) __attribute__((alias("open")));

bool command_is(const struct ib_uverbs_ioctl_hdr *command, uint16_t object, uint16_t method)
{
	return command->object_id == object && command->method_id == method;
}

bool command_is_numbered(struct ib_uverbs_ioctl_hdr *command, uint32_t number)
{
	const struct ib_uverbs_attr *attr = command_attr(command, UVERBS_ATTR_WRITE_CMD);

	return command_is(command, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE) && attr &&
	       attr->data == number;
}

struct ib_uverbs_attr *command_attr(struct ib_uverbs_ioctl_hdr *command, uint16_t id)
{
	for (int i = 0; i < command->num_attrs; i++)
		if (command->attrs[i].attr_id == id)
			return &command->attrs[i];
	return NULL;
}

void *command_data(struct ib_uverbs_ioctl_hdr *command, uint16_t id)
{
	const struct ib_uverbs_attr *attr = command_attr(command, id);

	check(attr, "the command lacks attribute %#x", id);
	return u64_to_pointer(attr->data);
}
