/* SPDX-License-Identifier: BSD-2-Clause */
/* Plays QEMU: starts `anyverbs pci`, which $COMMAND names, and speaks vfio-user to it. */
#ifndef TESTS_PCI_CLIENT_H
#define TESTS_PCI_CLIENT_H

#include <linux/vfio.h>
#include <sys/types.h>

#include "tests/support/cases.h"
#include "tests/support/cleanup.h"

enum user_command {
	USER_VERSION = 1,
	USER_MAP,
	USER_UNMAP,
	USER_DEVICE,
	USER_REGION,
	USER_INTERRUPTS = 7,
	USER_SET_INTERRUPTS,
	USER_READ,
	USER_WRITE,
	USER_RESET = 13,
};

enum {
	USER_REPLY = 1,
	USER_NO_REPLY = 0x10,
	USER_ERROR = 0x20,
	USER_MOST_FDS = 20, /* more than the server takes */
};

struct user_header {
	uint16_t id, command;
	uint32_t size, flags, error;
};

struct user_map {
	uint32_t argsz, flags;
	uint64_t offset, address, size;
};

struct user_unmap {
	uint32_t argsz, flags;
	uint64_t address, size;
};

struct user_access {
	uint64_t offset;
	uint32_t region, count;
	uint8_t data[8];
};

struct user_request {
	uint16_t command;
	const void *body;
	size_t size;
	const int *fds;
	size_t fd_count;
	uint32_t flags;
};
#define BODY(...) &(__VA_ARGS__), sizeof(__VA_ARGS__)

struct user_reply {
	struct user_header header;
	_Alignas(uint64_t) char body[8192];
	int fd; /* the caller's, or -1 */
};

struct client {
	pid_t server; /* 0 once it has been waited for */
	int socket, log;
	uint16_t last_id;
	char folder[32], path[48];
};

/* The command, with no preload, and with all its diagnostics in `log`. */
pid_t command_start(int log, const char *const *arguments);
#define ARGUMENTS(...) ((const char *const[]){ "anyverbs", __VA_ARGS__, NULL })
int command_wait(pid_t pid); /* gives the status, as wait() does */

/* The test owns it, and the server must then end well. It is a host of the test's fabric. */
struct client *server_start(const char *device, const char *host);
void client_connect(struct client *client);

/* Those two, and the agreement on a version. */
struct client *client_open(const char *device, const char *host);

int server_wait(struct client *client);

/* What the server has printed since the last call has this rule, or these words. */
void expect_logged_at(struct place place, struct client *client, const char *words);
#define expect_logged(...) expect_logged_at(HERE, __VA_ARGS__)

/* False if the server has hung up. */
bool user_send(int socket, const struct user_header *header, struct user_request request);
bool user_receive(int socket, struct user_reply *reply);

/* Gives the reply's errno. reply may be NULL. */
int client_call(struct client *client, struct user_request request, struct user_reply *reply);

uint64_t client_read(struct client *client, uint32_t region, uint64_t offset, uint32_t size);
void client_write(struct client *client, uint32_t region, uint64_t offset, uint32_t size,
		  uint64_t value);
void client_map(struct client *client, uint64_t address, uint64_t size, int fd);
void client_unmap(struct client *client, uint64_t address, uint64_t size);
void client_set_vector(struct client *client, uint32_t vector, int fd); /* -1 turns all off */

#endif
