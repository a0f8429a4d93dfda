// SPDX-License-Identifier: BSD-2-Clause
/*
 * ipoib-member LOCAL GROUP: as `group.py ask ipoib`. An RDMA_PS_IPOIB member speaks UDP to a socket
 * in the same group, and so writes and reads the headers that the kernel would.
 */
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>

#include "tests/support/check.h"

#define QUESTION "from verbs in c?"
#define ANSWER "FROM VERBS IN C!"

enum {
	UDP_PORT = 5141,
	RECEIVES = 16,
};

struct frame {
	__be16 ether_type, reserved;
	struct iphdr ip;
	struct udphdr udp;
	char text[sizeof(QUESTION) - 1];
};

static struct {
	struct frame question;
	struct inbox {
		struct ibv_grh grh;
		struct frame frame;
		char room[4096];
	} inboxes[RECEIVES];
} buffers;

static void write_question(struct frame *frame, in_addr_t source, in_addr_t group)
{
	uint16_t words[sizeof(frame->ip) / 2];
	uint32_t sum = 0;

	*frame = (struct frame){
		.ether_type = htons(ETHERTYPE_IP),
		.ip = { .version = 4,
			.ihl = sizeof(frame->ip) / 4,
			.tot_len = htons(sizeof(*frame) - offsetof(struct frame, ip)),
			.ttl = 1,
			.protocol = IPPROTO_UDP,
			.saddr = source,
			.daddr = group },
		.udp = { .source = htons(UDP_PORT),
			 .dest = htons(UDP_PORT),
			 .len = htons(sizeof(*frame) - offsetof(struct frame, udp)) },
	};
	memcpy(frame->text, QUESTION, sizeof(frame->text));
	memcpy(words, &frame->ip, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	frame->ip.check = ~(sum % UINT16_MAX);
}

/* The group also carries our own questions, and IGMP. */
static bool has_answer(struct rdma_cm_id *id, struct ibv_mr *mr)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(id->recv_cq, 1, &wc) == 1) {
		struct inbox *inbox = (struct inbox *)(uintptr_t)wc.wr_id;
		const struct frame *frame = &inbox->frame;

		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		if (wc.byte_len == offsetof(struct inbox, room) &&
		    frame->ip.protocol == IPPROTO_UDP &&
		    !memcmp(frame->text, ANSWER, sizeof(frame->text))) {
			printf("%s answered\n", inet_ntoa((struct in_addr){ frame->ip.saddr }));
			return true;
		}
		expect_ok(rdma_post_recv(id, inbox, inbox, sizeof(*inbox), mr));
	}
	return false;
}

static void send_question(struct rdma_cm_id *id, struct ibv_mr *mr, struct ibv_ah *ah)
{
	struct ibv_sge sge = { (uintptr_t)&buffers.question, sizeof(buffers.question), mr->lkey };
	const struct rdma_ud_param *joined = &id->event->param.ud;
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_SEND,
					.send_flags = IBV_SEND_SIGNALED,
					.wr.ud = { ah, joined->qp_num, joined->qkey } };
	struct ibv_wc wc;

	expect_ok(ibv_post_send(id->qp, &wr, &bad));
	assert_int_equal(rdma_get_send_comp(id, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, RECEIVES, 1, 1 }, .qp_type = IBV_QPT_UD };
	struct sockaddr_in local = { AF_INET }, group = { AF_INET };
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct ibv_ah *ah;

	abort_on_failure();
	check(argc == 3 && inet_aton(argv[1], &local.sin_addr) &&
		      inet_aton(argv[2], &group.sin_addr),
	      "usage: ipoib-member LOCAL GROUP");
	expect_ok(rdma_create_id(NULL, &id, NULL, RDMA_PS_IPOIB));
	expect_ok(rdma_bind_addr(id, (struct sockaddr *)&local));
	expect_ok(rdma_create_qp(id, NULL, &attr));
	assert_non_null(mr = rdma_reg_msgs(id, &buffers, sizeof(buffers)));
	for (struct inbox *inbox = buffers.inboxes; inbox < buffers.inboxes + RECEIVES; inbox++)
		expect_ok(rdma_post_recv(id, inbox, inbox, sizeof(*inbox), mr));
	expect_ok(rdma_join_multicast(id, (struct sockaddr *)&group, NULL));
	assert_non_null(ah = ibv_create_ah(id->pd, &id->event->param.ud.ah_attr));
	write_question(&buffers.question, local.sin_addr.s_addr, group.sin_addr.s_addr);

	/* Nothing says when the other kernel has joined, so it asks until the test's time is up. */
	for (; !has_answer(id, mr); sleep_ms(200))
		send_question(id, mr, ah);
	/* The socket's cue to end. */
	memcpy(buffers.question.text, "that is enough..", sizeof(buffers.question.text));
	send_question(id, mr, ah);
	return 0;
}
