// SPDX-License-Identifier: BSD-2-Clause
/* A vfio-user client, and the life of its server. */
#include "client.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

union descriptors {
	struct cmsghdr header;
	char room[CMSG_SPACE(USER_MOST_FDS * sizeof(int))];
};

static const char *read_log(struct client *client)
{
	static char text[1 << 16];
	ssize_t size = read(client->log, text, sizeof(text) - 1);

	text[MAX(size, 0)] = '\0';
	return text;
}

void expect_logged_at(struct place place, struct client *client, const char *words)
{
	const char *text = read_log(client);

	check_at(place, strstr(text, words), "the server did not say \"%s\", but:\n%s", words,
		 text);
}

pid_t command_start(int log, const char *const *arguments)
{
	const char *command = getenv("COMMAND");
	pid_t pid;

	check(command, "COMMAND must name the anyverbs command");
	pid = fork();
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(log, STDERR_FILENO);
	unsetenv("LD_PRELOAD");
	setenv("ANYVERBS_LOG", "all", 1);
	execv(command, (char *const *)arguments);
	_exit(127);
}

int command_wait(pid_t pid)
{
	int status;

	wait_until(waitpid(pid, &status, WNOHANG) == pid);
	return status;
}

int server_wait(struct client *client)
{
	const pid_t server = client->server;

	client->server = 0;
	return command_wait(server);
}

static int end_client(void *object)
{
	struct client *client = object;
	int status = 0;

	if (client->socket >= 0)
		close(client->socket);
	else if (client->server)
		kill(client->server, SIGKILL);
	if (client->server)
		status = server_wait(client);
	if (status)
		fprintf(stderr, "the server's status is %#x:\n%s", status, read_log(client));
	close(client->log);
	unlink(client->path);
	return rmdir(client->folder) || status;
}

struct client *server_start(const char *device, const char *host)
{
	struct client *client = test_memory(sizeof(*client));
	int log;

	strcpy(client->folder, "/tmp/anyverbs-pci-XXXXXX");
	check(mkdtemp(client->folder), "mkdtemp: %m");
	snprintf(client->path, sizeof(client->path), "%s/socket", client->folder);
	log = open(client->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	client->log = open(client->path, O_RDONLY | O_CLOEXEC);
	unlink(client->path);
	client->socket = -1;
	client->server = command_start(log, ARGUMENTS("pci", "--device", device, "--host", host,
						      "--socket", client->path));
	close(log);
	cleanup_add(client, end_client, "a server");
	wait_until(!access(client->path, F_OK));
	return client;
}

void client_connect(struct client *client)
{
	struct sockaddr_un address = { AF_UNIX };

	memcpy(address.sun_path, client->path, sizeof(client->path));
	client->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	wait_until(!connect(client->socket, (struct sockaddr *)&address, sizeof(address)));
}

struct client *client_open(const char *device, const char *host)
{
	static const char version[] = "\0\0\0\0{}";
	struct client *client = server_start(device, host);

	client_connect(client);
	expect_ok(client_call(client, (struct user_request){ USER_VERSION, BODY(version) }, NULL));
	return client;
}

bool user_send(int socket, const struct user_header *header, struct user_request request)
{
	struct iovec parts[] = { { (void *)header, sizeof(*header) },
				 { (void *)request.body, request.size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	const size_t size = request.fd_count * sizeof(int);
	union descriptors control = { .header = { CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS } };

	if (size) {
		memcpy(control.room + CMSG_LEN(0), request.fds, size);
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(size);
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)(sizeof(*header) + request.size);
}

bool user_receive(int socket, struct user_reply *reply)
{
	union descriptors control = { 0 };
	struct msghdr message = { .msg_iov =
					  &(struct iovec){ &reply->header, sizeof(reply->header) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	size_t size;

	check(is_readable(socket, patience_ms), "the server does not answer");
	if (recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC) <= 0)
		return false;
	reply->fd = -1;
	if (message.msg_controllen)
		memcpy(&reply->fd, control.room + CMSG_LEN(0), sizeof(int));
	size = reply->header.size - sizeof(reply->header);
	check(size <= sizeof(reply->body), "a reply has %u bytes", reply->header.size);
	check(!size || recv(socket, reply->body, size, MSG_WAITALL) == (ssize_t)size,
	      "a reply is cut short");
	check(reply->header.flags == (reply->header.error ? USER_REPLY | USER_ERROR : USER_REPLY),
	      "a reply has the flags %#x and the errno %u", reply->header.flags,
	      reply->header.error);
	return true;
}

int client_call(struct client *client, struct user_request request, struct user_reply *reply)
{
	const struct user_header header = { ++client->last_id, request.command,
					    sizeof(header) + request.size, request.flags };
	struct user_reply unwanted;

	reply = reply ?: &unwanted;
	check(user_send(client->socket, &header, request), "cannot send: %m");
	if (request.flags & USER_NO_REPLY)
		return 0;
	check(user_receive(client->socket, reply), "the server has hung up:\n%s", read_log(client));
	assert_int_equal(reply->header.id, header.id);
	assert_int_equal(reply->header.command, header.command);
	return (int)reply->header.error;
}

uint64_t client_read(struct client *client, uint32_t region, uint64_t offset, uint32_t size)
{
	const struct user_access access = { offset, region, size };
	struct user_reply reply;
	uint64_t value = 0;

	expect_ok(client_call(
		client,
		(struct user_request){ USER_READ, &access, offsetof(struct user_access, data) },
		&reply));
	memcpy(&value, reply.body + offsetof(struct user_access, data), size);
	return le64toh(value);
}

void client_write(struct client *client, uint32_t region, uint64_t offset, uint32_t size,
		  uint64_t value)
{
	struct user_access access = { offset, region, size };

	memcpy(access.data, &(uint64_t){ htole64(value) }, size);
	expect_ok(client_call(client,
			      (struct user_request){ USER_WRITE, &access,
						     offsetof(struct user_access, data) + size },
			      NULL));
}

void client_map(struct client *client, uint64_t address, uint64_t size, int fd)
{
	const struct user_map map = { sizeof(map), VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE,
				      0, address, size };

	expect_ok(client_call(client, (struct user_request){ USER_MAP, BODY(map), &fd, 1 }, NULL));
}

void client_unmap(struct client *client, uint64_t address, uint64_t size)
{
	const struct user_unmap unmap = { sizeof(unmap), 0, address, size };

	expect_ok(client_call(client, (struct user_request){ USER_UNMAP, BODY(unmap) }, NULL));
}

void client_set_vector(struct client *client, uint32_t vector, int fd)
{
	const bool on = fd >= 0;
	const uint32_t set[5] = { sizeof(set),
				  VFIO_IRQ_SET_ACTION_TRIGGER |
					  (on ? VFIO_IRQ_SET_DATA_EVENTFD : VFIO_IRQ_SET_DATA_NONE),
				  VFIO_PCI_MSIX_IRQ_INDEX, vector, on };

	expect_ok(client_call(
		client, (struct user_request){ USER_SET_INTERRUPTS, BODY(set), &fd, on }, NULL));
}
