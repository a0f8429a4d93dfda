/* SPDX-License-Identifier: BSD-2-Clause */
/* A member of one multicast group, with a ring of buffers. */
#include "tools/mcast_link.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "common/util.h"
#include "tools/command.h"

enum {
	RESOLVE_MS = 2000,
	SEND_SLOTS = 128,
	RECEIVE_SLOTS = 1024 /* with a 4096-byte MTU, half of the usual locked-memory limit */
};

union ip_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static union ip_address parse_address(const char *role, const char *text)
{
	union ip_address address = { .v6 = { 0 } };

	if (inet_pton(AF_INET, text, &address.v4.sin_addr) == 1)
		address.any.sa_family = AF_INET;
	else if (inet_pton(AF_INET6, text, &address.v6.sin6_addr) == 1)
		address.any.sa_family = AF_INET6;
	else
		die_of_usage("%s is '%s'; it takes an IPv4 or IPv6 address", role, text);
	return address;
}

static union ip_address parse_group(const char *text)
{
	union ip_address group = parse_address("GROUP", text);

	if (group.any.sa_family == AF_INET ? !IN_MULTICAST(ntohl(group.v4.sin_addr.s_addr))
					   : !IN6_IS_ADDR_MULTICAST(&group.v6.sin6_addr))
		die_of_usage("GROUP is '%s'; it must be in 224.0.0.0/4 or ff00::/8", text);
	return group;
}

static void find_device(struct mcast_link *link, const struct mcast_membership *membership,
			union ip_address *group)
{
	const char *hint =
		membership->port_space == RDMA_PS_IPOIB ? "; ipoib needs an InfiniBand link" : "";
	union ip_address source;

	if (membership->source)
		source = parse_address("--source", membership->source);
	if (rdma_create_id(NULL, &link->id, NULL, membership->port_space))
		die(EXIT_FAILURE, "mcast: no RDMA connection manager: %m; with no hardware, put "
				  "`anyverbs run --` first");
	if (!membership->source) {
		if (rdma_resolve_addr(link->id, NULL, &group->any, RESOLVE_MS))
			die(EXIT_FAILURE,
			    "mcast: no route to %s through an RDMA device: %m; try --source%s",
			    membership->group, hint);
	} else if (rdma_bind_addr(link->id, &source.any)) {
		die(EXIT_FAILURE, "mcast: cannot bind to %s: %m%s", membership->source, hint);
	} else if (!link->id->verbs) {
		die(EXIT_FAILURE, "mcast: %s selects no RDMA device", membership->source);
	}
}

static void create_queues(struct mcast_link *link, bool send_only)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_UD };
	struct ibv_port_attr port;
	void *memory;

	errno = ibv_query_port(link->id->verbs, link->id->port_num, &port);
	if (errno)
		die(EXIT_FAILURE, "mcast: cannot query the port: %m");
	link->mtu = 128U << port.active_mtu;
	link->slot_bytes = align_up(MCAST_GRH_BYTES + link->mtu, 64);
	link->slot_count = send_only ? SEND_SLOTS : RECEIVE_SLOTS;
	*(send_only ? &attr.cap.max_send_wr : &attr.cap.max_recv_wr) = link->slot_count;
	if (rdma_create_qp(link->id, NULL, &attr))
		die(EXIT_FAILURE, "mcast: cannot create a QP: %m");

	memory = calloc(link->slot_count, link->slot_bytes);
	link->mr = memory ? rdma_reg_msgs(link->id, memory, link->slot_count * link->slot_bytes)
			  : NULL;
	if (!link->mr)
		die(EXIT_FAILURE, "mcast: cannot register the buffers: %m");
	for (uint32_t slot = 0; !send_only && slot < link->slot_count; slot++)
		mcast_link_post_receive(link, slot);
}

void mcast_link_open(struct mcast_link *link, const struct mcast_membership *membership)
{
	union ip_address group = parse_group(membership->group);
	struct rdma_cm_join_mc_attr_ex join = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
		.join_flags = membership->send_only ? RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER
						    : RDMA_MC_JOIN_FLAG_FULLMEMBER,
		.addr = &group.any,
	};

	find_device(link, membership, &group);
	create_queues(link, membership->send_only);
	if (rdma_join_multicast_ex(link->id, &join, NULL))
		die(EXIT_FAILURE, "mcast: cannot join %s: %m", membership->group);
	link->group = link->id->event->param.ud;
	link->ah = ibv_create_ah(link->id->pd, &link->group.ah_attr);
	if (!link->ah)
		die(EXIT_FAILURE, "mcast: cannot address the group: %m");
}

void mcast_link_close(struct mcast_link *link)
{
	void *memory = link->mr->addr;

	rdma_destroy_qp(link->id);
	ibv_destroy_ah(link->ah);
	rdma_dereg_mr(link->mr);
	rdma_destroy_id(link->id);
	free(memory);
}

void mcast_link_post_receive(struct mcast_link *link, uint64_t slot)
{
	if (rdma_post_recv(link->id, u64_to_pointer(slot), mcast_link_slot(link, slot),
			   link->slot_bytes, link->mr))
		die(EXIT_FAILURE, "mcast: cannot post a receive: %m");
}

void mcast_link_post_send(struct mcast_link *link, uint64_t slot, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)mcast_link_slot(link, slot), length, link->mr->lkey };
	struct ibv_send_wr *refused, request = {
		.wr_id = slot,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { link->ah, link->group.qp_num, link->group.qkey },
	};

	if (rdma_seterrno(ibv_post_send(link->id->qp, &request, &refused)))
		die(EXIT_FAILURE, "mcast: cannot post a send: %m");
}

int mcast_link_poll(struct ibv_cq *cq, struct ibv_wc *completions, int capacity)
{
	int count = ibv_poll_cq(cq, capacity, completions);

	if (count < 0)
		die(EXIT_FAILURE, "mcast: cannot poll for completions");
	for (int i = 0; i < count; i++)
		if (completions[i].status != IBV_WC_SUCCESS)
			die(EXIT_FAILURE, "mcast: a datagram failed: %s",
			    ibv_wc_status_str(completions[i].status));
	return count;
}
