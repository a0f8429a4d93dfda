// SPDX-License-Identifier: BSD-2-Clause
/*
 * Sends or awaits a raw frame of each size. Byte i of a frame is i % 251.
 *
 * usage: frames send|listen SIZE...
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LONGEST = 10000,
	DEPTH = 16,
};

static uint8_t bytes[LONGEST];

static void require(bool condition, const char *what)
{
	if (!condition)
		err(EXIT_FAILURE, "%s", what);
}

static struct ibv_qp *make_qp(struct ibv_pd *pd, struct ibv_cq *cq)
{
	struct ibv_qp *qp =
		ibv_create_qp(pd, &(struct ibv_qp_init_attr){ .send_cq = cq,
							      .recv_cq = cq,
							      .cap = { DEPTH, DEPTH, 1, 1 },
							      .qp_type = IBV_QPT_RAW_PACKET,
							      .sq_sig_all = 1 });

	require(qp, "ibv_create_qp");
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		require(!ibv_modify_qp(qp,
				       &(struct ibv_qp_attr){ .qp_state = state, .port_num = 1 },
				       IBV_QP_STATE | (state == IBV_QPS_INIT ? IBV_QP_PORT : 0)),
			"ibv_modify_qp");
	return qp;
}

static void post(struct ibv_qp *qp, struct ibv_mr *mr, bool sends, uint32_t size)
{
	struct ibv_sge sge = { (uintptr_t)bytes, sends ? size : LONGEST, mr->lkey };
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1 },
			   *bad_send;
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *bad_receive;

	require(!(sends ? ibv_post_send(qp, &send, &bad_send)
			: ibv_post_recv(qp, &receive, &bad_receive)),
		"posting");
}

static void exchange(struct ibv_qp *qp, struct ibv_mr *mr, bool sends, char **sizes, int count)
{
	struct ibv_flow_attr all = { .type = IBV_FLOW_ATTR_ALL_DEFAULT,
				     .size = sizeof(all),
				     .port = 1 };
	struct ibv_flow *flow = sends ? NULL : ibv_create_flow(qp, &all);
	struct ibv_wc wc = { 0 };

	require(sends || flow, "ibv_create_flow");
	for (int i = 0; i < count; i++)
		post(qp, mr, sends, strtoul(sizes[i], NULL, 10));
	puts(sends ? "sending" : "listening");
	fflush(stdout);
	while (count > 0 && !wc.status)
		count -= ibv_poll_cq(qp->send_cq, 1, &wc);
	require(!wc.status, ibv_wc_status_str(wc.status));
	require(!flow || !ibv_destroy_flow(flow), "ibv_destroy_flow");
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_mr *mr = pd ? ibv_reg_mr(pd, bytes, LONGEST, IBV_ACCESS_LOCAL_WRITE) : NULL;
	struct ibv_cq *cq = mr ? ibv_create_cq(context, DEPTH, NULL, NULL, 0) : NULL;
	struct ibv_qp *qp;

	require(cq && argc > 2, "setting up");
	for (size_t i = 0; i < LONGEST; i++)
		bytes[i] = i % 251;
	qp = make_qp(pd, cq);
	exchange(qp, mr, !strcmp(argv[1], "send"), argv + 2, argc - 2);
	ibv_free_device_list(devices);
	return ibv_destroy_qp(qp) || ibv_destroy_cq(cq) || ibv_dereg_mr(mr) || ibv_dealloc_pd(pd) ||
	       ibv_close_device(context);
}
