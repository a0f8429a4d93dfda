// SPDX-License-Identifier: BSD-2-Clause
/* The tests' fake kernel: this program's own open(), ioctl() and write(). */
#undef _FORTIFY_SOURCE /* it defines open() inline */
#include "kernel.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/dma-heap.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "cleanup.h"

#define HEAPS "/dev/dma_heap/"
#define NEXT(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

struct fake_kernel kernel;

static int cm_fd = -1;
static bool heap_is_real;

static int step_aside(void *unused)
{
	kernel = (struct fake_kernel){ 0 };
	return 0;
}

void kernel_intercept(kernel_function *function)
{
	kernel.verbs = function;
	cleanup_add(&kernel.verbs, step_aside, "the intercepted kernel");
}

void kernel_fake_heap(int error)
{
	kernel.has_heaps = true;
	kernel.heap_error = error;
	cleanup_add(&kernel.has_heaps, step_aside, "the fake dma-heap");
}

int kernel_forward(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	return NEXT(ioctl)(fd, RDMA_VERBS_IOCTL, command) ? errno : 0;
}

/* An answer's result, as a system call gives it. */
static int result_of(int error)
{
	if (!error)
		return 0;
	errno = error;
	return -1;
}

static int open_heap(const char *path, int flags)
{
	int fd;

	snprintf(kernel.opened_heap, sizeof(kernel.opened_heap), "%s", path);
	if (kernel.heap_error)
		return result_of(kernel.heap_error);
	fd = openat(AT_FDCWD, HEAPS "system", flags);
	heap_is_real = fd >= 0;
	return heap_is_real ? fd : openat(AT_FDCWD, "/dev/null", flags);
}

int open(const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode;

	if (kernel.has_heaps && !strncmp(path, HEAPS, strlen(HEAPS)))
		return open_heap(path, flags);
	if (kernel.cm && !strcmp(path, "/dev/infiniband/rdma_cm")) {
		cm_fd = kernel.lacks_cm_node ? result_of(ENOENT) : eventfd(0, EFD_CLOEXEC);
		return cm_fd;
	}
	va_start(arguments, flags);
	mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	return openat(AT_FDCWD, kernel.redirect ? kernel.redirect(path) : path, flags, mode);
}

/* rdma-core's libraries use this name. With large files on, open() has it already. */
#ifndef __USE_FILE_OFFSET64
int open64(const char *path, int flags, ...) __attribute__((alias("open")));
#endif

static int allocate_from_heap(struct dma_heap_allocation_data *request)
{
	assert_int_equal(request->fd_flags, O_RDWR | O_CLOEXEC);
	assert_int_equal(request->heap_flags, 0);
	assert_int_equal(request->len % sysconf(_SC_PAGESIZE), 0);
	request->fd = memfd_create("dma-buf", MFD_CLOEXEC);
	return ftruncate((int)request->fd, (off_t)request->len);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	void *argument;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	if (request == RDMA_VERBS_IOCTL && kernel.verbs)
		return result_of(kernel.verbs(fd, argument));
	if (request == DMA_HEAP_IOCTL_ALLOC && kernel.has_heaps && !heap_is_real)
		return allocate_from_heap(argument);
	return NEXT(ioctl)(fd, request, argument);
}

ssize_t write(int fd, const void *data, size_t size)
{
	static typeof(write) *_Atomic next; /* kept, since a signal handler may write */

	if (kernel.cm && fd == cm_fd)
		return result_of(kernel.cm(fd, data)) ?: (ssize_t)size;
	if (!next)
		next = NEXT(write);
	return next(fd, data, size);
}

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
