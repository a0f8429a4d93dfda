/* SPDX-License-Identifier: BSD-2-Clause */
/* One end of the RC connection between the two processes of `anyverbs ping`. Errors are fatal. */
#ifndef TOOLS_PING_LINK_H
#define TOOLS_PING_LINK_H

#include <infiniband/verbs.h>

enum {
	PING_BLOCK_BYTES = 1 << 20,
	PING_QUEUE_DEPTH = 8
};

/* Where to connect. NULL, 0 and -1 leave the choice to ping_choose_route(). */
struct ping_route {
	const char *device;
	int port;
	int gid_index;
};

struct ping_memory {
	uint64_t block[PING_BLOCK_BYTES / sizeof(uint64_t)];
	uint64_t outgoing, incoming;
};

/* What each end tells the other. */
struct ping_address {
	union ibv_gid gid;
	uint64_t block;
	uint32_t rkey, qp_num, lid, psn;
};

struct ping_link {
	int socket; /* to the other process; it closes when that one ends */
	struct ping_route route;
	struct ibv_port_attr port;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ping_memory *memory;
	struct ping_address peer;
	unsigned int send_flags;
	unsigned int in_flight; /* requests in the send queue */
	unsigned int arrived;	/* messages that have not been taken */
};

/* Fills in what the user left open, and leaves no device open. name holds route->device. */
void ping_choose_route(struct ping_route *route, char name[IBV_SYSFS_NAME_MAX]);

void ping_link_open(struct ping_link *link, const struct ping_route *route, int socket);
void ping_link_close(struct ping_link *link);

/* The ends take turns: each sends one message, then receives one. */
void ping_link_send(struct ping_link *link, uint64_t message);
uint64_t ping_link_receive(struct ping_link *link);

/* Starts an RDMA write or read of the whole block. */
void ping_link_copy(struct ping_link *link, enum ibv_wr_opcode opcode);
/* Waits for everything that was started. */
void ping_link_drain(struct ping_link *link);

#endif
