/* SPDX-License-Identifier: BSD-2-Clause */
/* The device under test, its port's address, and its asynchronous events. */
#ifndef TESTS_SUPPORT_DEVICE_H
#define TESTS_SUPPORT_DEVICE_H

#include "owned.h"

#define TEST_PORT 1

extern const char *test_device_name; /* NULL: the first device */
extern int test_gid_index;	     /* -1: prefer RoCE v2 over IPv4, else the first entry */

/* NULL if there is no such device. The caller closes it. */
struct ibv_context *device_try_open(void);

/* The test owns the context. */
struct ibv_context *device_open(void);

struct ibv_device_attr_ex device_attributes(struct ibv_context *context);
struct ibv_port_attr port_attributes(struct ibv_context *context);
int port_gid_index(struct ibv_context *context);

/* The way to this port. It has a GRH only where the link needs one; grh is filled in anyway. */
struct ibv_ah_attr port_address(struct ibv_context *context);

static inline uint32_t mtu_bytes(enum ibv_mtu mtu)
{
	return 128U << mtu;
}

/* The next event must be this one, about this QP, CQ or SRQ. Acknowledges it. */
void expect_event_at(struct place place, struct ibv_context *context, enum ibv_event_type type,
		     const void *object);
#define expect_event(...) expect_event_at(HERE, __VA_ARGS__)

#define expect_no_event(context)                                                                   \
	check(!is_readable((context)->async_fd, QUIET_MS), "an unexpected event arrived")

#endif
