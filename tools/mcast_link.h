/* SPDX-License-Identifier: BSD-2-Clause */
/* A member of one multicast group, with a ring of buffers. Any failure ends the program. */
#ifndef TOOLS_MCAST_LINK_H
#define TOOLS_MCAST_LINK_H

#include <rdma/rdma_verbs.h>
#include <stdbool.h>

#define MCAST_GRH_BYTES 40 /* a receive starts with the routing header */

struct mcast_membership {
	const char *group;
	const char *source; /* NULL: the routing table chooses */
	enum rdma_port_space port_space;
	bool send_only;
};

struct mcast_link {
	struct rdma_cm_id *id;
	struct rdma_ud_param group;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	uint32_t mtu, slot_count, slot_bytes;
};

/* A full member returns with a receive posted in every slot. */
void mcast_link_open(struct mcast_link *link, const struct mcast_membership *membership);
void mcast_link_close(struct mcast_link *link);

static inline void *mcast_link_slot(const struct mcast_link *link, uint64_t slot)
{
	return (char *)link->mr->addr + slot * link->slot_bytes;
}

/* Each completion's wr_id is its slot. */
void mcast_link_post_receive(struct mcast_link *link, uint64_t slot);
void mcast_link_post_send(struct mcast_link *link, uint64_t slot, uint32_t length);
int mcast_link_poll(struct ibv_cq *cq, struct ibv_wc *completions, int capacity);

#endif
