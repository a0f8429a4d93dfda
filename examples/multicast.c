/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Joins a multicast group, sends it one message, and prints the first that arrives. A full member
 * hears itself, so one copy is enough to see it work:
 *
 *   cc multicast.c -o multicast -lrdmacm -libverbs
 *   anyverbs run -- ./multicast 127.0.0.1 239.1.2.3 hello
 */
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
	char outgoing[200];
	struct {
		struct ibv_grh header; /* every datagram receive starts with these 40 bytes */
		char text[200];
	} incoming;
} buffers;

static void require(int succeeded, const char *call)
{
	if (!succeeded) {
		perror(call);
		exit(EXIT_FAILURE);
	}
}

static struct rdma_addrinfo *parse(const char *address, int flags)
{
	struct rdma_addrinfo *info, hints = { .ai_flags = flags | RAI_NUMERICHOST };

	if (rdma_getaddrinfo(address, NULL, &hints, &info)) {
		fprintf(stderr, "%s is not an IP address\n", address);
		exit(EXIT_FAILURE);
	}
	return info;
}

int main(int argc, char **argv)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_UD };
	struct rdma_addrinfo *local, *group;
	struct rdma_ud_param *joined;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	struct ibv_wc wc;

	if (argc != 4) {
		fprintf(stderr, "usage: %s LOCAL-ADDRESS GROUP MESSAGE\n", argv[0]);
		return EXIT_FAILURE;
	}
	local = parse(argv[1], RAI_PASSIVE);
	group = parse(argv[2], 0);

	/* With no channel, each call waits for its own event. The address picks the device. */
	require(!rdma_create_id(NULL, &id, NULL, RDMA_PS_UDP), "rdma_create_id");
	require(!rdma_bind_addr(id, local->ai_src_addr), "rdma_bind_addr");

	/* Joining attaches the QP, so the QP and its receive come first. */
	require(!rdma_create_qp(id, NULL, &attr), "rdma_create_qp");
	mr = rdma_reg_msgs(id, &buffers, sizeof(buffers));
	require(mr != NULL, "rdma_reg_msgs");
	require(!rdma_post_recv(id, NULL, &buffers.incoming, sizeof(buffers.incoming), mr),
		"rdma_post_recv");
	require(!rdma_join_multicast(id, group->ai_dst_addr, NULL), "rdma_join_multicast");

	/* The join's event says how to address the group. */
	joined = &id->event->param.ud;
	ah = ibv_create_ah(id->pd, &joined->ah_attr);
	require(ah != NULL, "ibv_create_ah");
	snprintf(buffers.outgoing, sizeof(buffers.outgoing), "%s", argv[3]);
	require(!rdma_post_ud_send(id, NULL, buffers.outgoing, strlen(buffers.outgoing), mr,
				   IBV_SEND_SIGNALED, ah, joined->qp_num),
		"rdma_post_ud_send");
	require(rdma_get_send_comp(id, &wc) == 1, "rdma_get_send_comp");
	if (wc.status == IBV_WC_SUCCESS)
		require(rdma_get_recv_comp(id, &wc) == 1, "rdma_get_recv_comp");
	if (wc.status == IBV_WC_SUCCESS)
		printf("%s: %.*s\n", argv[2], (int)(wc.byte_len - sizeof(struct ibv_grh)),
		       buffers.incoming.text);
	else
		fprintf(stderr, "the datagram failed: %s\n", ibv_wc_status_str(wc.status));

	rdma_leave_multicast(id, group->ai_dst_addr);
	ibv_destroy_ah(ah);
	rdma_dereg_mr(mr);
	rdma_destroy_ep(id);
	rdma_freeaddrinfo(group);
	rdma_freeaddrinfo(local);
	return wc.status == IBV_WC_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
