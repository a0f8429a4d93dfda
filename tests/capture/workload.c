// SPDX-License-Identifier: BSD-2-Clause
/*
 * Each RC operation at several sizes, one at a time, so that its packets come in one order on any
 * device. Byte i of a message is i % 251. The last request fails, as ENDING says.
 *
 * usage: workload server|client ADDRESS PORT ENDING
 * ENDING is bad-key, no-receive, no-receive-for-write, wrong-psn or wrong-qp.
 */
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"

#define REQUIRE(condition)                                                                         \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "workload: line %d: %m\n", __LINE__);                      \
			exit(EXIT_FAILURE);                                                        \
		}                                                                                  \
	} while (0)

enum {
	LONGEST = 40000,
	IMMEDIATE = 0x11223344,
	ACK_TIMEOUT = 22, /* 17 s, so that a slow machine repeats nothing */
};

static const uint32_t sizes[] = { 0, 1, 1024, 2501, 9000, LONGEST };
static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE,
					      IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ };

static struct {
	uint8_t data[LONGEST];
	uint64_t word;
	struct target {
		uint64_t data, word;
		uint32_t key;
	} target;
} memory;

static struct rdma_cm_id *id;
static struct ibv_mr *mr;

static void await(struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	REQUIRE((cq == id->send_cq ? rdma_get_send_comp : rdma_get_recv_comp)(id, &wc) == 1);
	REQUIRE(wc.status == status);
}

static void post(struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	wr->send_flags = IBV_SEND_SIGNALED;
	REQUIRE(!ibv_post_send(id->qp, wr, &bad));
}

/* The two entries meet inside a packet. */
static void post_transfer(enum ibv_wr_opcode opcode, uint32_t size, uint32_t key)
{
	uint32_t first = size - size / 3;
	struct ibv_sge list[] = { { (uintptr_t)memory.data, first, mr->lkey },
				  { (uintptr_t)memory.data + first, size - first, mr->lkey } };

	post(&(struct ibv_send_wr){ .opcode = opcode,
				    .sg_list = list,
				    .num_sge = !!first + (size > first),
				    .imm_data = htobe32(IMMEDIATE),
				    .wr.rdma = { memory.target.data, key } });
}

static void run_atomic(enum ibv_wr_opcode opcode, uint64_t operand, uint64_t swap)
{
	struct ibv_sge result = { (uintptr_t)&memory.word, sizeof(memory.word), mr->lkey };

	post(&(struct ibv_send_wr){
		.opcode = opcode,
		.sg_list = &result,
		.num_sge = 1,
		.wr.atomic = { memory.target.word, operand, swap, memory.target.key } });
	await(id->send_cq, IBV_WC_SUCCESS);
}

static void prepare(void)
{
	uint8_t timeout = ACK_TIMEOUT;

	for (size_t i = 0; i < LONGEST; i++)
		memory.data[i] = i % 251;
	mr = ibv_reg_mr(id->pd, &memory, sizeof(memory),
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
				IBV_ACCESS_REMOTE_ATOMIC);
	REQUIRE(mr);
	REQUIRE(!rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
}

static struct rdma_conn_param terms = {
	.responder_resources = 1, .initiator_depth = 1, .retry_count = 7, .rnr_retry_count = 1
};

/* Connects the QP again, so that nothing will answer it. It tries three times, 67 ms apart. */
static void misconnect(uint32_t qpn_error, uint32_t psn_error)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET };
	int mask;

	REQUIRE(!ibv_modify_qp(id->qp, &attr, IBV_QP_STATE));
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		attr.qp_state = state;
		REQUIRE(!rdma_init_qp_attr(id, &attr, &mask));
		attr.dest_qp_num += qpn_error;
		attr.sq_psn = (attr.sq_psn + psn_error) % (1 << 24);
		attr.timeout = 14;
		attr.retry_cnt = 2;
		REQUIRE(!ibv_modify_qp(id->qp, &attr, mask));
	}
}

static void fail(const char *ending)
{
	if (!strcmp(ending, "bad-key")) {
		post_transfer(IBV_WR_RDMA_WRITE, 8, memory.target.key ^ 1);
		await(id->send_cq, IBV_WC_REM_ACCESS_ERR);
	} else if (!strcmp(ending, "no-receive")) {
		post_transfer(IBV_WR_SEND, 8, 0);
		await(id->send_cq, IBV_WC_RNR_RETRY_EXC_ERR);
	} else if (!strcmp(ending, "no-receive-for-write")) {
		post_transfer(IBV_WR_RDMA_WRITE_WITH_IMM, LONGEST, memory.target.key);
		await(id->send_cq, IBV_WC_RNR_RETRY_EXC_ERR);
	} else {
		misconnect(strcmp(ending, "wrong-qp") ? 0 : 1000, 1000);
		post_transfer(IBV_WR_SEND, 100, 0);
		await(id->send_cq, IBV_WC_RETRY_EXC_ERR);
	}
}

static void run_client(const char *ending)
{
	prepare();
	REQUIRE(!rdma_post_recv(id, NULL, &memory.target, sizeof(memory.target), mr));
	REQUIRE(!rdma_connect(id, &terms));
	await(id->recv_cq, IBV_WC_SUCCESS);
	for (size_t i = 0; i < ARRAY_SIZE(sizes) * ARRAY_SIZE(opcodes); i++) {
		post_transfer(opcodes[i % ARRAY_SIZE(opcodes)], sizes[i / ARRAY_SIZE(opcodes)],
			      memory.target.key);
		await(id->send_cq, IBV_WC_SUCCESS);
	}
	run_atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 5, 0);
	run_atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 5, 9);
	fail(ending);
	REQUIRE(!rdma_disconnect(id));
}

static void run_server(struct rdma_cm_id *listener)
{
	struct rdma_cm_event *event;

	REQUIRE(!rdma_listen(listener, 1));
	puts("listening");
	fflush(stdout);
	REQUIRE(!rdma_get_request(listener, &id));
	prepare();
	for (size_t i = 0; i < 3 * ARRAY_SIZE(sizes); i++)
		REQUIRE(!rdma_post_recv(id, NULL, memory.data, LONGEST, mr));
	REQUIRE(!rdma_accept(id, &terms));
	REQUIRE(!ibv_modify_qp(id->qp, &(struct ibv_qp_attr){ .min_rnr_timer = 12 },
			       IBV_QP_MIN_RNR_TIMER));
	memory.target =
		(struct target){ (uintptr_t)memory.data, (uintptr_t)&memory.word, mr->rkey };
	REQUIRE(!rdma_post_send(id, NULL, &memory.target, sizeof(memory.target), mr,
				IBV_SEND_SIGNALED));
	await(id->send_cq, IBV_WC_SUCCESS);
	REQUIRE(!rdma_get_cm_event(id->channel, &event));
	REQUIRE(event->event == RDMA_CM_EVENT_DISCONNECTED);
	rdma_ack_cm_event(event);
	REQUIRE(!rdma_disconnect(id));
	rdma_destroy_ep(listener);
}

int main(int argc, char **argv)
{
	struct ibv_qp_init_attr attr = { .cap = { 4, 32, 2, 1 }, .qp_type = IBV_QPT_RC };
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *address;
	bool is_server = argc == 5 && !strcmp(argv[1], "server");

	REQUIRE(argc == 5);
	hints.ai_flags = RAI_NUMERICHOST | (is_server ? RAI_PASSIVE : 0);
	REQUIRE(!rdma_getaddrinfo(argv[2], argv[3], &hints, &address));
	REQUIRE(!rdma_create_ep(&id, address, NULL, &attr));
	rdma_freeaddrinfo(address);
	if (is_server)
		run_server(id);
	else
		run_client(argv[4]);
	REQUIRE(!ibv_dereg_mr(mr));
	rdma_destroy_ep(id);
	return EXIT_SUCCESS;
}
