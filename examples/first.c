// SPDX-License-Identifier: BSD-2-Clause
/* A first verbs program: one queue pair sends a message to another. It needs no other file. */
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>

static void *created(void *object, const char *what)
{
	if (!object)
		err(1, "cannot create the %s", what);
	return object;
}

static void check(int error, const char *what)
{
	errno = error;
	if (error)
		err(1, "cannot %s", what);
}

static void connect_qp(struct ibv_qp *qp, uint32_t peer)
{
	struct ibv_port_attr port;

	check(ibv_query_port(qp->context, 1, &port), "query the port");

	struct ibv_qp_attr attr = {
		.port_num = 1,
		.path_mtu = port.active_mtu,
		.dest_qp_num = peer,
		.ah_attr = { .port_num = 1, .dlid = port.lid },
		.min_rnr_timer = 12,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	if (port.link_layer == IBV_LINK_LAYER_ETHERNET) { /* RoCE has GIDs and no LIDs */
		attr.ah_attr.is_global = 1;
		attr.ah_attr.grh = (struct ibv_global_route){ .sgid_index = 1, .hop_limit = 64 };
		if (ibv_query_gid(qp->context, 1, 1, &attr.ah_attr.grh.dgid))
			err(1, "cannot read GID 1");
	}

	int init = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
	int rtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	int rts = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
		  IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

	attr.qp_state = IBV_QPS_INIT;
	check(ibv_modify_qp(qp, &attr, init), "enter INIT");
	attr.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(qp, &attr, rtr), "enter RTR");
	attr.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(qp, &attr, rts), "enter RTS");
}

int main(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (!devices || !devices[0])
		errx(1, "no RDMA device; `anyverbs run` supplies one");

	struct ibv_context *context = created(ibv_open_device(devices[0]), "context");
	struct ibv_pd *pd = created(ibv_alloc_pd(context), "protection domain");
	struct ibv_cq *cq = created(ibv_create_cq(context, 2, NULL, NULL, 0), "completion queue");

	static struct {
		char outbox[64], inbox[64];
	} memory = { .outbox = "hello, verbs" };
	int access = IBV_ACCESS_LOCAL_WRITE;
	struct ibv_mr *mr = created(ibv_reg_mr(pd, &memory, sizeof(memory), access), "region");

	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct ibv_qp *sender = created(ibv_create_qp(pd, &init), "sender");
	struct ibv_qp *receiver = created(ibv_create_qp(pd, &init), "receiver");

	connect_qp(sender, receiver->qp_num);
	connect_qp(receiver, sender->qp_num);

	struct ibv_sge inbox = { (uintptr_t)memory.inbox, sizeof(memory.inbox), mr->lkey };
	struct ibv_sge outbox = { (uintptr_t)memory.outbox, sizeof(memory.outbox), mr->lkey };
	struct ibv_recv_wr *bad_recv, recv = { .sg_list = &inbox, .num_sge = 1 };
	struct ibv_send_wr *bad_send, send = { .sg_list = &outbox, .num_sge = 1 };

	send.opcode = IBV_WR_SEND;
	send.send_flags = IBV_SEND_SIGNALED;
	check(ibv_post_recv(receiver, &recv, &bad_recv), "post the receive");
	check(ibv_post_send(sender, &send, &bad_send), "post the send");

	for (int done = 0; done < 2;) {
		struct ibv_wc wc;
		int count = ibv_poll_cq(cq, 1, &wc);

		if (count < 0)
			errx(1, "cannot poll");
		if (count && wc.status != IBV_WC_SUCCESS)
			errx(1, "a request failed: %s", ibv_wc_status_str(wc.status));
		done += count;
	}
	printf("%s delivered: %s\n", ibv_get_device_name(devices[0]), memory.inbox);

	check(ibv_destroy_qp(receiver), "destroy the receiver");
	check(ibv_destroy_qp(sender), "destroy the sender");
	check(ibv_dereg_mr(mr), "deregister the region");
	check(ibv_destroy_cq(cq), "destroy the completion queue");
	check(ibv_dealloc_pd(pd), "free the protection domain");
	ibv_free_device_list(devices);
	return ibv_close_device(context);
}
