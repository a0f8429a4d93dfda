/* SPDX-License-Identifier: BSD-2-Clause */
/* Commands written straight to /dev/infiniband/rdma_cm, with no library between. */
#ifndef TESTS_UCMA_RAW_H
#define TESTS_UCMA_RAW_H

#include <netinet/in.h> /* must come before the kernel's */

#include <rdma/rdma_user_cm.h>

#include "tests/support/check.h"

enum {
	EVENT_ADDR_RESOLVED = 0,
	EVENT_ROUTE_RESOLVED = 2,
	EVENT_CONNECT_REQUEST = 4,
	EVENT_CONNECT_RESPONSE = 5,
	EVENT_UNREACHABLE = 7,
	EVENT_REJECTED = 8,
	EVENT_ESTABLISHED = 9,
	EVENT_DISCONNECTED = 10,
};

/* It does not block. */
int raw_open(void);

/* These give 0 or errno. */
int raw_write(int channel, uint32_t command, const void *request, size_t size, size_t out);
int raw_bind(int channel, uint32_t id, uint16_t port);
int raw_accept(int channel, uint32_t id, bool with_terms);

/* Builds the request, a struct rdma_ucm_TYPE, from designated initialisers. */
#define raw(channel, command, out, type, ...)                                                      \
	raw_write(channel, RDMA_USER_CM_CMD_##command, &(struct rdma_ucm_##type){ __VA_ARGS__ },   \
		  sizeof(struct rdma_ucm_##type), out)

/* The rest assert success. Every address is 127.0.0.1. */
uint32_t raw_create(int channel, uint16_t space);
void raw_destroy(int channel, uint32_t id);
uint16_t raw_port(int channel, uint32_t id);

/* Gives the port. */
uint16_t raw_listen(int channel, uint32_t id, unsigned int backlog);

/* A new id that is ready to connect. The channel must have no other events. */
uint32_t raw_resolve(int channel, uint16_t space, uint16_t port);
void raw_connect(int channel, uint32_t id);

/* Takes the next event, and gives its id. */
uint32_t raw_expect_at(struct place place, int channel, uint32_t type, uint32_t status);
#define raw_expect(...) raw_expect_at(HERE, __VA_ARGS__)

#endif
