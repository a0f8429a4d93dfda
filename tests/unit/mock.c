// SPDX-License-Identifier: BSD-2-Clause
/* The fake kernel's answers for the devices of the unit tests, and their sysfs. */
#include "tests/unit/mock.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/netlink.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define NODES "/dev/infiniband/"

struct mock mock;

static const char *const device_names[] = { "mock0", "old0", "broken0", "orphan_0" };
static char sysfs[256];
static uint32_t next_handle = 100;
static int refusal;
static struct reply {
	const void *bytes;
	size_t size;
} replies[16];

/* Character devices that every machine has stand in for the nodes. */
static const char *redirect(const char *path)
{
	if (!strcmp(path, NODES "uverbs0"))
		return "/dev/null";
	return strncmp(path, NODES, strlen(NODES)) ? path : "/dev/full";
}

int stat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, redirect(path), status, 0);
}

int uname(struct utsname *system)
{
	*system = (struct utsname){ 0 };
	snprintf(system->release, sizeof(system->release), "%s", mock.release ?: "5.10.0-28-amd64");
	return 0;
}

int socket(int domain, int type, int protocol)
{
	const int fd = mock.netlink;

	if (domain != AF_NETLINK || protocol != NETLINK_RDMA)
		return syscall(SYS_socket, domain, type, protocol);
	mock.netlink = 0;
	errno = EPROTONOSUPPORT;
	return fd ?: -1;
}

static void record(const struct ib_uverbs_ioctl_hdr *header)
{
	assert_int_equal(header->length,
			 sizeof(*header) + header->num_attrs * sizeof(*header->attrs));
	mock.commands++;
	mock.last = (struct mock_command){ header->driver_id, header->object_id, header->method_id,
					   header->num_attrs };
	for (int i = 0; i < header->num_attrs; i++) {
		const struct ib_uverbs_attr *attr = &header->attrs[i];
		struct mock_attr *copy = &mock.last.attr[i];

		copy->sent = *attr;
		memcpy(copy->bytes, attr->len > 8 ? u64_to_pointer(attr->data) : &attr->data,
		       MIN(attr->len, sizeof(copy->bytes)));
	}
}

static void write_output(uint16_t id, const void *bytes, size_t size)
{
	const struct ib_uverbs_attr *attr = &mock_attr(id)->sent;

	memcpy(u64_to_pointer(attr->data), bytes, MIN(size, attr->len));
}

static void answer_device_method(void)
{
	uint32_t vectors = 2, handle = next_handle++;
	uint64_t command;

	if (mock.last.method == UVERBS_METHOD_GET_CONTEXT ||
	    mock.last.method == UVERBS_METHOD_QUERY_CONTEXT) {
		write_output(0, &vectors, sizeof(vectors));
		write_output(1, &mock.core_support, sizeof(mock.core_support));
	}
	if (mock.last.method == UVERBS_METHOD_QUERY_PORT)
		write_output(UVERBS_ATTR_QUERY_PORT_RESP, &mock.port, sizeof(mock.port));
	if (mock.last.method != UVERBS_METHOD_INVOKE_WRITE)
		return;
	command = mock_attr(UVERBS_ATTR_WRITE_CMD)->sent.data;
	if (command == EX(IB_USER_VERBS_EX_CMD_QUERY_DEVICE))
		write_output(UVERBS_ATTR_CORE_OUT, &mock.device, sizeof(mock.device));
	if (command == IB_USER_VERBS_CMD_ALLOC_PD || command == IB_USER_VERBS_CMD_REG_MR)
		write_output(UVERBS_ATTR_CORE_OUT, &handle, sizeof(handle));
}

static int new_async_fd(void)
{
	int ends[2];

	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	if (mock.async_writer)
		close(mock.async_writer);
	mock.async_writer = ends[1];
	return ends[0];
}

static int execute(int fd, struct ib_uverbs_ioctl_hdr *header)
{
	const int error = refusal;

	record(header);
	refusal = 0;
	if (error)
		return error;
	if (header->object_id == UVERBS_OBJECT_DEVICE)
		answer_device_method();
	for (int i = 0; i < header->num_attrs; i++) {
		struct ib_uverbs_attr *attr = &header->attrs[i];
		uint16_t id = attr->attr_id;

		/* No handle is 0 here, so this asks for a new one. */
		if (id == 0 && !attr->len && !attr->data)
			attr->data = header->object_id == UVERBS_OBJECT_ASYNC_EVENT
					     ? (uint32_t)new_async_fd()
					     : next_handle++;
		if (id < ARRAY_SIZE(replies) && replies[id].bytes) {
			write_output(id, replies[id].bytes, replies[id].size);
			replies[id].bytes = NULL;
		}
	}
	return 0;
}

void mock_refuse(int error)
{
	refusal = error;
}

void mock_reply(uint16_t id, const void *bytes, size_t size)
{
	replies[id] = (struct reply){ bytes, size };
}

const struct mock_attr *mock_attr(uint16_t id)
{
	for (int i = 0; i < mock.last.count; i++)
		if (mock.last.attr[i].sent.attr_id == id)
			return &mock.last.attr[i];
	fail_at(HERE, "method %u/%u has no attribute %#x", mock.last.object, mock.last.method, id);
}

void expect_method_at(struct place place, uint16_t object, uint16_t method,
		      const struct expected_attr *attrs, size_t count)
{
	const struct mock_command *last = &mock.last;

	check_at(place, last->object == object && last->method == method && last->count == count,
		 "the command is %u/%u, with %u attributes", last->object, last->method,
		 last->count);
	for (const struct expected_attr *expected = attrs; expected < attrs + count; expected++) {
		const struct ib_uverbs_attr *sent = &mock_attr(expected->id)->sent;

		check_at(place,
			 sent->len == expected->length &&
				 (expected->has_value ? sent->data == expected->value
						      : sent->data != 0),
			 "attribute %u has length %u and data %#llx", expected->id, sent->len,
			 (unsigned long long)sent->data);
	}
}

void expect_words_at(struct place place, uint32_t command, const uint32_t *words, size_t count)
{
	const struct mock_attr *request = mock_attr(0);

	check_at(place,
		 !mock.last.object && !mock.last.method && mock_attr(2)->sent.data == command,
		 "the command is not %#x", command);
	check_at(place, request->sent.len == 4 * count, "the request has %u bytes",
		 request->sent.len);
	for (size_t i = 0; i < count; i++) {
		uint32_t word;

		memcpy(&word, request->bytes + 4 * i, 4);
		check_at(place, word == words[i], "word %zu is %#x, not %#x", i, word, words[i]);
	}
}

/* Writes a file under sysfs/class, and makes the folders above it. */
__attribute__((format(printf, 2, 3))) static void put(const char *text, const char *format, ...)
{
	char path[PATH_MAX];
	int start = snprintf(path, sizeof(path), "%s/class/", sysfs);
	va_list arguments;
	FILE *file;

	va_start(arguments, format);
	vsnprintf(path + start, sizeof(path) - start, format, arguments);
	va_end(arguments);
	for (char *slash = path + strlen(sysfs); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "w");
	check(file, "cannot write %s", path);
	fprintf(file, "%s\n", text);
	fclose(file);
}

void mock_set_present(const char *name, bool present)
{
	for (size_t i = 0; i < ARRAY_SIZE(device_names); i++)
		if (!strcmp(name, device_names[i]))
			put(present ? name : "", "infiniband_verbs/uverbs%zu/ibdev", i);
}

void mock_start(void)
{
	kernel = (struct fake_kernel){ .verbs = execute, .redirect = redirect, .has_heaps = true };
	snprintf(sysfs, sizeof(sysfs), "%s/anyverbs-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	check(mkdtemp(sysfs), "cannot make %s", sysfs);
	for (size_t i = 0; i < ARRAY_SIZE(device_names); i++) {
		mock_set_present(device_names[i], true);
		put("3", "infiniband_verbs/uverbs%zu/abi_version", i);
		put("1: CA", "infiniband/%s/node_type", device_names[i]);
	}
	put("test:mock-v1", "infiniband_verbs/uverbs0/device/modalias");
	put("0102:0304:0506:0708", "infiniband/mock0/node_guid");
	setenv("SYSFS_PATH", sysfs, true);
	setenv("ANYVERBS_PROVIDER_PATH", "/nonexistent:" PLUGIN_DIR, true);
	setenv("ANYVERBS_RDMA_CORE", "/nonexistent", 1);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

void mock_stop(void)
{
	nftw(sysfs, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

struct ibv_context *mock_open(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (int i = 0; list && list[i]; i++)
		if (!strcmp(list[i]->name, name))
			context = ibv_open_device(list[i]);
	ibv_free_device_list(list);
	check(context, "%s does not open", name);
	return context;
}

struct ibv_qp *mock_create_qp(enum ibv_qp_type type)
{
	struct ibv_qp_init_attr attr = { .send_cq = mock.cq, .recv_cq = mock.cq, .qp_type = type };
	struct ibv_qp *qp = ibv_create_qp(mock.pd, &attr);

	check(qp, "no QP: %s", strerror(errno));
	return qp;
}

int mock_setup(void **state)
{
	refusal = 0;
	memset(replies, 0, sizeof(replies));
	kernel.heap_error = 0;
	mock.core_support = 0;
	mock.device = (struct ib_uverbs_ex_query_device_resp){
		.base = { .max_cqe = 1000, .max_qp_wr = 500, .max_sge = 4, .phys_port_cnt = 1 }
	};
	mock.port =
		(struct ib_uverbs_query_port_resp){ .max_mtu = IBV_MTU_1024, .pkey_tbl_len = 128 };
	mock.context = mock_open("mock0");
	mock.pd = ibv_alloc_pd(mock.context);
	mock.cq = ibv_create_cq(mock.context, 1, NULL, NULL, 0);
	diagnostics_mark();
	return mock.pd && mock.cq ? 0 : -1;
}

int mock_teardown(void **state)
{
	return ibv_destroy_cq(mock.cq) || ibv_dealloc_pd(mock.pd) || ibv_close_device(mock.context);
}
