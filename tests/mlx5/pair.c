// SPDX-License-Identifier: BSD-2-Clause
/* A sender and its target on any transport, which take requests through either interface. */
#include "pair.h"

#include <fcntl.h>

static void replace_qp(struct endpoint *e, struct ibv_qp_init_attr_ex *init,
		       struct mlx5dv_qp_init_attr *dv)
{
	cleanup_now(e->qp);
	e->qp = own(mlx5dv_create_qp(e->context, init, dv));
	e->cap = init->cap;
	e->local.qp_num = e->qp->qp_num;
}

static void become_sender(struct endpoint *e, const struct endpoint_options *options,
			  struct mlx5dv_qp_init_attr *dv)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = e->send_cq,
		.recv_cq = e->send_cq,
		.cap = { .max_send_wr = options->depth ?: DEFAULT_DEPTH,
			 .max_send_sge = options->sges ?: 1,
			 .max_inline_data = options->inline_size },
		.qp_type = options->type,
		.sq_sig_all = options->signal_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (options->send_ops ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = e->pd,
		.send_ops_flags = options->send_ops,
	};

	replace_qp(e, &init, dv);
}

static struct ibv_srq *add_srq(struct endpoint *e, const struct endpoint_options *options,
			       struct ibv_xrcd *domain)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { options->depth ?: DEFAULT_DEPTH, options->sges ?: 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     (domain ? IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ : 0),
		.srq_type = domain ? IBV_SRQT_XRC : IBV_SRQT_BASIC,
		.pd = e->pd,
		.xrcd = domain,
		.cq = e->recv_cq,
	};

	return e->srq = own(ibv_create_srq_ex(e->context, &init));
}

static void connect_xrc(struct pair *pair, const struct endpoint_options *options)
{
	struct ibv_xrcd_init_attr private = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					      O_CREAT };
	struct ibv_xrcd *domain = own(ibv_open_xrcd(pair->b->context, &private));

	expect_ok(ibv_get_srq_num(add_srq(pair->b, options, domain), &pair->srq_number));
	become_sender(pair->a, options, NULL);
	replace_qp(pair->b,
		   &(struct ibv_qp_init_attr_ex){ .qp_type = IBV_QPT_XRC_RECV,
						  .comp_mask = IBV_QP_INIT_ATTR_XRCD,
						  .xrcd = domain },
		   NULL);
	endpoint_connect(pair->a, pair->b);
}

static void enter(struct endpoint *e, enum ibv_qp_state state, int mask)
{
	e->attr.qp_state = state;
	expect_ok(ibv_modify_qp(e->qp, &e->attr, IBV_QP_STATE | mask));
}

static void connect_dc(struct pair *pair, const struct endpoint_options *options)
{
	struct mlx5dv_qp_init_attr dv = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
					  .dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI };
	struct endpoint *a = pair->a, *b = pair->b;
	struct ibv_qp_init_attr_ex target = { .send_cq = b->recv_cq,
					      .recv_cq = b->recv_cq,
					      .srq = add_srq(b, options, NULL),
					      .qp_type = IBV_QPT_DRIVER,
					      .comp_mask = IBV_QP_INIT_ATTR_PD,
					      .pd = b->pd };

	become_sender(a, options, &dv);
	dv.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCT;
	dv.dc_init_attr.dct_access_key = TEST_DC_KEY;
	replace_qp(b, &target, &dv);

	endpoint_aim(b, &a->local);
	enter(b, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	enter(b, IBV_QPS_RTR, IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU);
	b->local.qp_num = b->qp->qp_num;
	endpoint_aim(a, &b->local);
	enter(a, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT);
	enter(a, IBV_QPS_RTR, IBV_QP_PATH_MTU);
	enter(a, IBV_QPS_RTS, qp_required_mask(IBV_QPT_RC, IBV_QPS_RTS));
	pair->ah = own(ibv_create_ah(a->pd, &a->attr.ah_attr));
}

struct pair pair_open(const struct endpoint_options *options)
{
	const bool is_replaced =
		options->type == IBV_QPT_DRIVER || options->type == IBV_QPT_XRC_SEND;
	struct endpoint_options plain = *options;
	struct pair pair = { 0 };

	if (is_replaced)
		plain.type = IBV_QPT_RC;
	pair.a = endpoint_open(&plain);
	plain.pd = pair.a->pd;
	pair.b = endpoint_open(&plain);
	if (options->type == IBV_QPT_DRIVER)
		connect_dc(&pair, options);
	else if (options->type == IBV_QPT_XRC_SEND)
		connect_xrc(&pair, options);
	else
		endpoint_connect(pair.a, pair.b);
	pair.builder = options->send_ops ? ibv_qp_to_qp_ex(pair.a->qp) : NULL;
	return pair;
}

static void build_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	const struct ibv_sge *sges = wr->sg_list;
	struct ibv_data_buf buffers[8];

	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		if (wr->num_sge == 1)
			ibv_wr_set_sge(qp, sges->lkey, sges->addr, sges->length);
		else
			ibv_wr_set_sge_list(qp, wr->num_sge, sges);
		return;
	}
	assert_in_range(wr->num_sge, 0, ARRAY_SIZE(buffers));
	for (int i = 0; i < wr->num_sge; i++)
		buffers[i] = (struct ibv_data_buf){ u64_to_pointer(sges[i].addr), sges[i].length };
	if (wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, buffers->addr, buffers->length);
	else
		ibv_wr_set_inline_data_list(qp, wr->num_sge, buffers);
}

void build_request(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	switch (wr->opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		break;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, wr->imm_data);
		break;
	case IBV_WR_SEND_WITH_INV:
		ibv_wr_send_inv(qp, wr->invalidate_rkey);
		break;
	case IBV_WR_TSO:
		ibv_wr_send_tso(qp, wr->tso.hdr, wr->tso.hdr_sz, wr->tso.mss);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
				      wr->wr.atomic.compare_add, wr->wr.atomic.swap);
		break;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					wr->wr.atomic.compare_add);
		break;
	case IBV_WR_BIND_MW:
		ibv_wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
		return;
	case IBV_WR_LOCAL_INV:
		ibv_wr_local_inv(qp, wr->invalidate_rkey);
		return;
	default:
		fail_at(HERE, "opcode %d has no builder here", wr->opcode);
	}
	build_data(qp, wr);
}

static void build_address(const struct pair *pair)
{
	const struct endpoint *a = pair->a;

	if (a->qp->qp_type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(pair->builder, a->ah, a->remote.qp_num, TEST_QKEY);
	if (a->qp->qp_type == IBV_QPT_XRC_SEND)
		ibv_wr_set_xrc_srqn(pair->builder, pair->srq_number);
	if (a->qp->qp_type == IBV_QPT_DRIVER)
		mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(pair->builder), pair->ah,
				      a->remote.qp_num, TEST_DC_KEY);
}

int pair_try_post(const struct pair *pair, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	if (!pair->builder) {
		for (struct ibv_send_wr *each = wr; each; each = each->next)
			each->qp_type.xrc.remote_srqn = pair->srq_number;
		return ibv_post_send(pair->a->qp, wr, &bad);
	}
	ibv_wr_start(pair->builder);
	for (; wr; wr = wr->next) {
		build_request(pair->builder, wr);
		if (wr->opcode != IBV_WR_BIND_MW && wr->opcode != IBV_WR_LOCAL_INV)
			build_address(pair);
	}
	return ibv_wr_complete(pair->builder);
}

struct ibv_cq_ex *wide_cq(struct ibv_context *context, uint32_t cqe, uint64_t wc_flags)
{
	struct ibv_cq_init_attr_ex init = { .cqe = cqe, .wc_flags = wc_flags };
	struct mlx5dv_cq_init_attr dv = { .comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
					  .cqe_size = 128 };

	return own(mlx5dv_create_cq(context, &init, &dv));
}
