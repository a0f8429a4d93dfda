// SPDX-License-Identifier: BSD-2-Clause
/*
 * A preload that turns a program's verbs ioctls into seeds for the uverbs target. Each process
 * writes two files in the folder FUZZ_SEEDS: one as it ran, and one with write() where it can be.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "uverbs.h"

enum {
	LONGEST_COPY = 384, /* anything longer is taken for an output */
	SCRATCH = ARENA + ARENA_MESSAGE_SIZE,
};

struct message {
	size_t size;
	union {
		struct ib_uverbs_ioctl_hdr header;
		uint64_t words[ARENA_MESSAGE_SIZE / sizeof(uint64_t)];
	};
};

__attribute__((constructor)) static void skip_low_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd < FIRST_RECORDED_FD - 1);
}

static uint64_t append(struct message *message, const void *data, size_t size)
{
	size_t at = message->size;

	memcpy((char *)message->words + at, data, size);
	message->size += size;
	return ARENA + at;
}

/* Whatever looks like a pointer moves into the arena, and keeps its alignment. */
static void save(const char *suffix, enum uverbs_step kind, int file, struct message *message)
{
	uint8_t output[STEP_HEADER + sizeof(message->words)];
	struct step step = { kind, file, { (uint8_t *)message->words, message->size } };
	char path[PATH_MAX];
	FILE *seed;

	for (size_t i = 0; i < message->size / sizeof(uint64_t); i++)
		if (message->words[i] >> 44 >= 5 && message->words[i] >> 44 <= 7)
			message->words[i] = SCRATCH + message->words[i] % (64 << 10);
	snprintf(path, sizeof(path), "%s/%d-%s", getenv("FUZZ_SEEDS") ?: ".", getpid(), suffix);
	seed = fopen(path, "ae");
	if (!seed)
		abort();
	fwrite(output, 1, step_append(output, 0, sizeof(output), step), seed);
	fclose(seed);
}

static void copy_method(struct message *message, const struct ib_uverbs_ioctl_hdr *header)
{
	append(message, header, header->length);
	for (size_t i = 0; i < header->num_attrs; i++) {
		struct ib_uverbs_attr *attr = &message->header.attrs[i];

		message->size = align_up(message->size, sizeof(uint64_t));
		if (attr->len > sizeof(attr->data) && attr->len <= LONGEST_COPY)
			attr->data = append(message, u64_to_pointer(attr->data), attr->len);
	}
}

static struct bytes find(const struct ib_uverbs_ioctl_hdr *header, uint16_t id)
{
	for (const struct ib_uverbs_attr *attr = header->attrs;
	     attr < header->attrs + header->num_attrs; attr++)
		if (attr->attr_id == id)
			return (struct bytes){ attr->len > sizeof(attr->data)
						       ? u64_to_pointer(attr->data)
						       : (const void *)&attr->data,
					       attr->len };
	return (struct bytes){ (const void *)header, 0 };
}

static void copy_command(struct message *message, const struct ib_uverbs_ioctl_hdr *method)
{
	struct bytes number = find(method, UVERBS_ATTR_WRITE_CMD);
	struct bytes in = find(method, UVERBS_ATTR_CORE_IN),
		     more = find(method, UVERBS_ATTR_UHW_IN);
	size_t out = find(method, UVERBS_ATTR_CORE_OUT).size;
	size_t more_out = find(method, UVERBS_ATTR_UHW_OUT).size;
	struct ib_uverbs_cmd_hdr header = { bytes_take(&number, 4), in.size / 8, out / 8 };
	struct ib_uverbs_ex_cmd_hdr extension = { out + more_out ? SCRATCH : 0, more.size / 8,
						  more_out / 8 };
	bool extended = header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED;

	if (!extended) {
		header.in_words = (sizeof(header) + in.size + more.size) / 4;
		header.out_words = (out + more_out) / 4;
	}
	append(message, &header, sizeof(header));
	append(message, &extension, extended ? sizeof(extension) : 0);
	append(message, in.data, in.size);
	append(message, more.data, more.size);
	if (out && !extended)
		message->words[1] = SCRATCH;
}

static void record(int fd, struct message *method, struct message *command)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static int first_fd, count;

	pthread_mutex_lock(&lock);
	first_fd = first_fd ?: fd;
	if (count++ < MAX_STEPS) {
		save("ioctl", STEP_IOCTL, fd != first_fd, method);
		save("write", command->size ? STEP_WRITE : STEP_IOCTL, fd != first_fd,
		     command->size ? command : method);
	}
	pthread_mutex_unlock(&lock);
}

static bool is_query(const struct ib_uverbs_ioctl_hdr *header)
{
	return header->object_id == UVERBS_OBJECT_DEVICE &&
	       (header->method_id == UVERBS_METHOD_QUERY_PORT ||
		header->method_id == UVERBS_METHOD_QUERY_GID_ENTRY);
}

int ioctl(int fd, unsigned long request, ...)
{
	int (*next)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
	struct message method = { 0 }, command = { 0 };
	struct ib_uverbs_ioctl_hdr *header;
	static _Atomic int queries;
	va_list arguments;

	va_start(arguments, request);
	header = va_arg(arguments, void *);
	va_end(arguments);
	if (request != RDMA_VERBS_IOCTL || (is_query(header) && queries++ >= 2))
		return next(fd, request, header);

	copy_method(&method, header);
	if (header->object_id == UVERBS_OBJECT_DEVICE &&
	    header->method_id == UVERBS_METHOD_INVOKE_WRITE)
		copy_command(&command, header);
	if (next(fd, request, header))
		return -1;
	if (header->num_attrs && !header->attrs[0].len)
		method.header.attrs[0].data = header->attrs[0].data;
	record(fd, &method, &command);
	return 0;
}
