// SPDX-License-Identifier: BSD-2-Clause
/*
 * Fuzzes what libibverbs reads from RDMA netlink and from sysfs. The replies come from the input
 * and no socket is opened; sysfs is a tree in the runtime folder.
 */
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <limits.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "input.h"

enum {
	STEP_REPLY,	/* a well-formed one, spoiled */
	STEP_RAW_REPLY, /* just the body */
	STEP_FILE,	/* its usual text, spoiled */
	STEP_RAW_FILE,
	STEP_KINDS
};

#define NODE "class/infiniband_verbs/uverbs0/"
#define DEVICE "class/infiniband/shm0/"

static const struct file {
	const char *path, *text;
} files[] = {
	{ NODE "ibdev", "shm0\n" },
	{ NODE "abi_version", "1\n" },
	{ NODE "device/modalias", "anyverbs:shm\n" },
	{ DEVICE "node_type", "1: CA\n" },
	{ DEVICE "node_guid", "0123:4567:89ab:cdef\n" },
	{ DEVICE "fw_ver", "1.2.3\n" },
	{ DEVICE "ports/1/pkeys/0", "0xffff\n" },
	{ "class/infiniband_verbs/uverbs1/ibdev", "" },
};

static int root;
static const struct step *next_reply, *last_step;

static void write_file(const struct file *file, const void *text, size_t size)
{
	int fd = openat(root, file->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	check(fd >= 0 && write(fd, text, size) == (ssize_t)size, "cannot write %s: %m", file->path);
	close(fd);
}

static void restore_file(const struct file *file)
{
	write_file(file, file->text, strlen(file->text));
}

/* It has the attributes that any of the three requests is answered with. */
static struct nl_msg *make_reply(uint8_t choice)
{
	struct nl_msg *reply = nlmsg_alloc_simple(
		choice & 1 ? NLMSG_DONE : RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET),
		choice & 2 ? NLM_F_MULTI : 0);

	check(reply, "out of memory");
	nla_put_u32(reply, RDMA_NLDEV_ATTR_DEV_INDEX, choice / 4 % 4);
	nla_put_string(reply, RDMA_NLDEV_ATTR_DEV_NAME, "shm0");
	nla_put_u8(reply, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, IBV_NODE_CA);
	nla_put_u64(reply, RDMA_NLDEV_ATTR_NODE_GUID, choice);
	nla_put_string(reply, RDMA_NLDEV_ATTR_CHARDEV_NAME, "uverbs0");
	nla_put_u64(reply, RDMA_NLDEV_ATTR_CHARDEV_ABI, 1);
	nla_put_u32(reply, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, choice / 16);
	nla_put_u8(reply, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1);
	return reply;
}

static int hand_over(unsigned char **buffer, const void *data, size_t size)
{
	*buffer = malloc(size);
	check(*buffer, "out of memory");
	memcpy(*buffer, data, size);
	return size;
}

static int receive(struct nl_sock *socket, struct sockaddr_nl *sender, unsigned char **buffer,
		   struct ucred **credentials)
{
	const struct step *step;
	struct nl_msg *reply;
	int size;

	while (next_reply < last_step && next_reply->kind % STEP_KINDS > STEP_RAW_REPLY)
		next_reply++;
	if (next_reply == last_step)
		return -NLE_AGAIN;
	step = next_reply++;
	if (step->kind % STEP_KINDS == STEP_RAW_REPLY)
		return step->body.size ? hand_over(buffer, step->body.data, step->body.size) : 0;
	reply = make_reply(step->choice);
	size = hand_over(buffer, nlmsg_hdr(reply), nlmsg_hdr(reply)->nlmsg_len);
	bytes_spoil(*buffer, size, step->body);
	nlmsg_free(reply);
	return size;
}

static int discard(struct nl_sock *socket, struct nl_msg *request)
{
	return nlmsg_hdr(request)->nlmsg_len;
}

/* In place of libnl's. */
int nl_connect(struct nl_sock *socket, int protocol)
{
	struct nl_cb *callbacks = nl_socket_get_cb(socket);

	nl_cb_overwrite_send(callbacks, discard);
	nl_cb_overwrite_recv(callbacks, receive);
	nl_cb_put(callbacks);
	nl_socket_disable_seq_check(socket);
	return 0;
}

static void use_device(struct ibv_device *device)
{
	struct ibv_device_attr attr;
	struct ibv_context *context;
	__be16 pkey;

	check(memchr(device->name, 0, sizeof(device->name)) &&
		      memchr(device->dev_name, 0, sizeof(device->dev_name)),
	      "a name has no end");
	if (strcmp(device->dev_name, "uverbs0") != 0)
		return; /* the only node that is the target's own */
	context = ibv_open_device(device);
	if (!context)
		return;
	if (!ibv_query_device(context, &attr))
		check(memchr(attr.fw_ver, 0, sizeof(attr.fw_ver)), "fw_ver has no end");
	if (!ibv_query_pkey(context, 1, 0, &pkey))
		check(ibv_get_pkey_index(context, 1, pkey) == 0, "P_Key 0 is not at index 0");
	expect_ok(ibv_close_device(context));
}

void target_start(void)
{
	static struct ibv_context *keeper; /* so that the fabric is not made anew for each input */
	const char *folder = getenv("ANYVERBS_RUNTIME_DIR");
	struct ibv_device **devices;

	check(folder, "ANYVERBS_RUNTIME_DIR must name a folder of this run's own");
	root = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	for (const struct file *file = files; file < files + ARRAY_SIZE(files); file++) {
		char parent[PATH_MAX];

		for (const char *end = file->path; (end = strchr(end, '/')); end++) {
			snprintf(parent, sizeof(parent), "%.*s", (int)(end - file->path),
				 file->path);
			mkdirat(root, parent, 0700);
		}
		restore_file(file);
	}
	setenv("SYSFS_PATH", folder, 1);
	devices = ibv_get_device_list(NULL);
	keeper = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
	check(keeper, "a well-formed sysfs gave no device: %m");
	ibv_free_device_list(devices);
}

static void change_file(const struct step *step)
{
	const struct file *file = &files[step->choice % ARRAY_SIZE(files)];
	char text[64];
	size_t size = snprintf(text, sizeof(text), "%s", file->text);

	bytes_spoil(text, size, step->body);
	if (step->kind % STEP_KINDS == STEP_FILE)
		write_file(file, text, size);
	else
		write_file(file, step->body.data, step->body.size);
}

void target_run(const struct step *steps, size_t count)
{
	struct ibv_device **devices;

	next_reply = steps;
	last_step = steps + count;
	for (size_t i = 0; i < count; i++)
		if (steps[i].kind % STEP_KINDS >= STEP_FILE)
			change_file(&steps[i]);
	devices = ibv_get_device_list(NULL);
	for (size_t i = 0; devices && devices[i]; i++)
		use_device(devices[i]);
	ibv_free_device_list(devices);
	ibv_is_fork_initialized();

	/* A device that stays is not read again, so the next input must start with none. */
	next_reply = last_step = NULL;
	write_file(&files[0], "", 0);
	restore_file(&files[ARRAY_SIZE(files) - 1]);
	ibv_free_device_list(ibv_get_device_list(NULL));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		restore_file(&files[i]);
}
