// SPDX-License-Identifier: BSD-2-Clause
/* Fuzzes the ioctl, write and mmap of /dev/infiniband/uverbs0, on any software device. */
#include "uverbs.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/device.h"

#define DEVICE_PATH "/dev/infiniband/uverbs0"

static bool was_open[FD_LIMIT];

void target_start(void)
{
	/* It stays, so that the fabric is not made anew for each input. */
	check(device_try_open(), "cannot open the device: %m");
	arena_open();
	for (int fd = 0; fd < FD_LIMIT; fd++)
		was_open[fd] = fcntl(fd, F_GETFD) >= 0;
}

static bool is_the_inputs(uint64_t fd)
{
	return fd < FD_LIMIT && !was_open[fd];
}

static void send_method(int fd, struct bytes message)
{
	struct ib_uverbs_ioctl_hdr *header = arena_place(message);
	size_t count = MIN(header->num_attrs, message.size / sizeof(header->attrs[0]));
	uint64_t recorded = count ? header->attrs[0].data : 0;

	if (ioctl(fd, RDMA_VERBS_IOCTL, header) || !count || header->attrs[0].len)
		return;
	if (recorded >= FIRST_RECORDED_FD && is_the_inputs(recorded) &&
	    is_the_inputs(header->attrs[0].data))
		dup2(header->attrs[0].data, recorded);
}

static void send_command(int fd, struct bytes message)
{
	ssize_t written = write(fd, arena_place(message), message.size);

	check(written < 0 || (size_t)written == message.size, "a command was taken in part");
}

static void map(int fd, struct bytes request)
{
	uint64_t offset = bytes_take(&request, 6) * getpagesize();
	size_t length = (1 + bytes_take(&request, 1)) * getpagesize();
	int protection = bytes_take(&request, 1) ? PROT_READ : PROT_READ | PROT_WRITE;
	const volatile char *memory = mmap(NULL, length, protection, MAP_SHARED, fd, offset);

	if (memory == MAP_FAILED)
		return;
	(void)memory[length - 1]; /* SIGBUS, if nothing is behind it */
	munmap((void *)memory, length);
}

static void run_step(const struct step *step, int *fd)
{
	if (*fd < 0)
		*fd = open(DEVICE_PATH, O_RDWR | O_CLOEXEC);
	check(*fd >= 0, "cannot open " DEVICE_PATH ": %m");
	switch (step->kind % STEP_KINDS) {
	case STEP_IOCTL:
		send_method(*fd, step->body);
		break;
	case STEP_WRITE:
		send_command(*fd, step->body);
		break;
	case STEP_MMAP:
		map(*fd, step->body);
		break;
	default:
		close(*fd);
		*fd = -1;
	}
}

void target_run(const struct step *steps, size_t count)
{
	int files[FILES] = { -1, -1 };

	for (size_t i = 0; i < count; i++)
		run_step(&steps[i], &files[steps[i].choice % FILES]);
	for (int i = 0; i < FILES; i++)
		close(files[i]);
	for (int fd = 0; fd < FD_LIMIT; fd++)
		if (is_the_inputs(fd))
			close(fd);
	arena_clear();
}
