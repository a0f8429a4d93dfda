/* SPDX-License-Identifier: BSD-2-Clause */
/* What the rdma_cm benchmarks share. */
#ifndef BENCH_CM_H
#define BENCH_CM_H

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>

#include "tests/interop/link.h"

/* Ends the program if a call that returns -1 and sets errno fails. */
#define CHECK(call) MUST((call) < 0 ? errno : 0)

static inline struct sockaddr_in cm_loopback(void)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

/* The next event, already acknowledged. A failure ends the program. */
static inline struct rdma_cm_event cm_next_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event, copy;

	CHECK(rdma_get_cm_event(channel, &event));
	copy = *event;
	CHECK(rdma_ack_cm_event(event));
	if (copy.status)
		errx(1, "%s, status %d", rdma_event_str(copy.event), copy.status);
	return copy;
}

#endif
