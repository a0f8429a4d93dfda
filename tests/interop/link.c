// SPDX-License-Identifier: BSD-2-Clause
/* The set-up of an RC connection, for the small verbs programs among the tests and benchmarks. */
#include "link.h"

#include <string.h>

enum {
	PORT = 1,
	POLL_BATCH = 32,
};

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = MADE(ibv_get_device_list(NULL)), **device = devices;
	struct ibv_context *context;

	while (*device && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	if (!*device)
		errx(1, "there is no device %s", name);
	context = MADE(ibv_open_device(*device));
	ibv_free_device_list(devices);
	return context;
}

void link_prepare(struct link_end *end, const char *device, int gid_index, size_t size)
{
	struct ibv_port_attr port;

	*end = (struct link_end){ .context = open_device(device), .gid_index = gid_index };
	end->pd = MADE(ibv_alloc_pd(end->context));
	end->buffer = memset(MADE(ibv_alloc_buf(end->pd, size, &end->buf)), 0, size);
	end->mr = MADE(ibv_reg_buf_mr(end->pd, end->buf, end->buffer, size, LINK_ACCESS));

	MUST(ibv_query_port(end->context, PORT, &port));
	end->self = (struct link_address){ .buffer = (uintptr_t)end->buffer,
					   .rkey = end->mr->rkey,
					   .lid = port.lid };
	if (gid_index >= 0 && ibv_query_gid(end->context, PORT, gid_index, &end->self.gid))
		err(1, "ibv_query_gid");
}

void link_add_qp(struct link_end *end, uint32_t depth)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = { .max_send_wr = depth,
			 .max_recv_wr = 1,
			 .max_send_sge = 1,
			 .max_recv_sge = 1,
			 .max_inline_data = LINK_INLINE },
	};

	end->qp = MADE(ibv_create_qp(end->pd, &init));
	end->self.qp_num = end->qp->qp_num;
}

void link_open(struct link_end *end, const char *device, int gid_index, size_t size)
{
	link_prepare(end, device, gid_index, size);
	end->cq = MADE(ibv_create_cq(end->context, LINK_DEPTH, NULL, NULL, 0));
	link_add_qp(end, LINK_DEPTH);
}

void link_connect(struct link_end *end)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qp_access_flags = LINK_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = end->peer.qp_num,
		.ah_attr = { .dlid = end->peer.lid, .port_num = PORT },
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	if (end->gid_index >= 0) {
		attr.ah_attr.is_global = 1;
		attr.ah_attr.grh = (struct ibv_global_route){ .dgid = end->peer.gid,
							      .sgid_index = end->gid_index,
							      .hop_limit = 1 };
	}
	MUST(ibv_modify_qp(end->qp, &attr,
			   IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	MUST(ibv_modify_qp(end->qp, &attr,
			   IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				   IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				   IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	MUST(ibv_modify_qp(end->qp, &attr,
			   IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
				   IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY));
}

void link_close(struct link_end *end, struct ibv_comp_cntr *counter)
{
	MUST(ibv_destroy_qp(end->qp));
	if (counter)
		MUST(ibv_destroy_comp_cntr(counter));
	MUST(ibv_dereg_mr(end->mr));
	ibv_free_buf(end->buf);
	MUST(ibv_destroy_cq(end->cq));
	MUST(ibv_dealloc_pd(end->pd));
	if (ibv_close_device(end->context))
		err(1, "ibv_close_device");
}

struct ibv_comp_cntr *link_count(struct link_end *end, uint32_t op_mask)
{
	struct ibv_comp_cntr_init_attr init = { .type = IBV_COMP_CNTR_TYPE_WRS };
	struct ibv_qp_attach_comp_cntr_attr attach = { .op_mask = op_mask };
	struct ibv_comp_cntr *counter = MADE(ibv_create_comp_cntr(end->context, &init));

	MUST(ibv_qp_attach_comp_cntr(end->qp, counter, &attach));
	return counter;
}

int link_poll(struct link_end *end)
{
	struct ibv_wc wc[POLL_BATCH];
	int count = ibv_poll_cq(end->cq, POLL_BATCH, wc);

	if (count < 0)
		errx(1, "ibv_poll_cq failed");
	for (int i = 0; i < count; i++)
		if (wc[i].status != IBV_WC_SUCCESS)
			errx(1, "a request failed: %s", ibv_wc_status_str(wc[i].status));
	return count;
}
