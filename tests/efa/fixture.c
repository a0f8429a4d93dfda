// SPDX-License-Identifier: BSD-2-Clause
/* SRD endpoints and requests. */
#include "fixture.h"

#include <endian.h>

struct efadv_device_attr efa_attributes(struct ibv_context *context)
{
	struct efadv_device_attr attr;

	expect_ok(efadv_query_device(context, &attr, sizeof(attr)));
	return attr;
}

struct ibv_qp_init_attr_ex srd_attributes(const struct endpoint *e)
{
	return (struct ibv_qp_init_attr_ex){
		.send_cq = e->send_cq,
		.recv_cq = e->recv_cq,
		.cap = { DEFAULT_DEPTH, DEFAULT_DEPTH, SRD_SGES, SRD_SGES },
		.qp_type = IBV_QPT_DRIVER,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = e->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
				  IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE |
				  IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
	};
}

static void add_qp(struct endpoint *e, const struct srd_options *options)
{
	struct efadv_qp_init_attr dv = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD,
					 .flags = options->flags,
					 .wr_flags = EFADV_WR_EX_WITH_PROCESSING_HINTS };
	uint32_t depth = options->depth ?: DEFAULT_DEPTH;
	struct ibv_qp_init_attr_ex init;

	e->send_cq = options->send_cq ?: own(ibv_create_cq(e->context, 4 * depth, NULL, NULL, 0));
	e->recv_cq = options->recv_cq ?: own(ibv_create_cq(e->context, 4 * depth, NULL, NULL, 0));
	init = srd_attributes(e);
	init.cap.max_send_wr = init.cap.max_recv_wr = depth;
	init.cap.max_inline_data = options->inline_size;
	init.sq_sig_all = options->signal_all;
	e->qp = own(efadv_create_qp_ex(e->context, &init, &dv, sizeof(dv)));
	e->cap = init.cap;
}

struct endpoint *srd_open(const struct srd_options *options)
{
	const int access =
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
	struct endpoint *e = test_memory(sizeof(*e));

	e->pd = options->pd ?: own(ibv_alloc_pd(device_open()));
	e->context = e->pd->context;
	e->size = options->size ?: DEFAULT_SIZE;
	e->memory = test_memory(e->size);
	e->mr = own(ibv_reg_mr(e->pd, e->memory, e->size, access));
	add_qp(e, options);
	e->local = (struct endpoint_address){ .path = port_address(e->context),
					      .qp_num = e->qp->qp_num,
					      .rkey = e->mr->rkey,
					      .memory = (uintptr_t)e->memory };
	e->attr = (struct ibv_qp_attr){ .qkey = TEST_QKEY, .port_num = TEST_PORT };
	return e;
}

struct pair srd_pair(const struct srd_options *options)
{
	struct pair pair;

	pair.a = srd_open(options);
	pair.b = srd_open(options);
	endpoint_connect(pair.a, pair.b);
	return pair;
}

struct ibv_qp_ex *begin_request(struct endpoint *e, enum ibv_wr_opcode opcode, uint64_t id,
				size_t offset)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(e->qp);
	uint64_t remote = e->remote.memory + offset;

	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	if (opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(qp, htobe32(TEST_IMMEDIATE));
	else if (opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, e->remote.rkey, remote);
	else if (opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, e->remote.rkey, remote);
	else
		ibv_wr_rdma_write_imm(qp, e->remote.rkey, remote, htobe32(TEST_IMMEDIATE));
	ibv_wr_set_ud_addr(qp, e->ah, e->remote.qp_num, TEST_QKEY);
	return qp;
}

void build_request(struct endpoint *e, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
		   uint32_t length)
{
	ibv_wr_set_sge(begin_request(e, opcode, id, offset), e->mr->lkey,
		       (uintptr_t)e->memory + offset, length);
}

void post_built(struct endpoint *e, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
		uint32_t length)
{
	ibv_wr_start(ibv_qp_to_qp_ex(e->qp));
	build_request(e, opcode, id, offset, length);
	expect_ok(ibv_wr_complete(ibv_qp_to_qp_ex(e->qp)));
}
