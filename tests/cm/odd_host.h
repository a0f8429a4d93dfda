/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A mock host under the real librdmacm, for what neither rxe nor shm0 can show: broken and unusual
 * devices, ECE, and a kernel newer than 6.12. It replaces libibverbs' calls, and answers for the
 * fake kernel.
 */
#ifndef TESTS_CM_ODD_HOST_H
#define TESTS_CM_ODD_HOST_H

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "tests/support/kernel.h"

#define ODD_DEVICES 4
#define ODD_SERVICE_NAME "storage"
#define ODD_SERVICE_ID 0x1000000000004242

struct odd_device {
	struct ibv_device device;
	__be64 guid;
	int index;
	bool listed, broken;
	int open_count;
};

extern struct odd_host {
	struct odd_device devices[ODD_DEVICES];
	struct odd_device *routed; /* every address leads here */
	struct ibv_ece device_ece; /* what a new QP offers; with no vendor, ECE is unsupported */
	struct ibv_ece peer_ece;   /* the peer accepts every request, with this */
	struct ibv_ece sent_ece;   /* in the latest request or confirmation */
	size_t sent_private_data;
} host;

/* Four working InfiniBand devices that librdmacm has not seen before. */
void odd_host_reset(void);
int odd_host_answer(int fd, const struct rdma_ucm_cmd_hdr *header);

#endif
