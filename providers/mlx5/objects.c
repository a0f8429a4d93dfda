// SPDX-License-Identifier: BSD-2-Clause
/* mlx5dv_init_obj(): all that a program needs to drive the adapter's objects itself. */
#include "common/observer.h"
#include "providers/mlx5/queues.h"

#define CREATED(name) MLX5_IB_CREATE_QP_RESP_MASK_##name

static void describe_qp(struct ibv_qp *ibv, struct mlx5dv_qp *out)
{
	const struct mlx5_qp *qp = MLX5_OF(qp, ibv);
	const struct mlx5_ib_create_qp_resp *created = &qp->created;
	const struct mlx5_bf *bf = qp->sq.bf;
	uint64_t known = MLX5DV_QP_MASK_RAW_QP_HANDLES;

	out->dbrec = qp->dbrec.record;
	out->sq.buf = qp->sq.ring;
	out->sq.wqe_cnt = mlx5_sq_size(&qp->sq) / MLX5_SEND_WQE_BB;
	out->sq.stride = MLX5_SEND_WQE_BB;
	out->rq.buf = qp->rq.ring;
	out->rq.wqe_cnt = qp->rq.depth;
	out->rq.stride = 1U << qp->rq.stride_shift;
	out->bf.reg = bf ? bf->reg : NULL;
	out->bf.size = bf ? bf->size : 0;

	/* An older program's struct ends before the fields that it does not ask for. */
	if (bf)
		known |= MLX5DV_QP_MASK_UAR_MMAP_OFFSET;
	if (created->comp_mask & CREATED(TIR_ICM_ADDR))
		known |= MLX5DV_QP_MASK_RAW_QP_TIR_ADDR;
	out->comp_mask &= known;
	if (bf && out->comp_mask & MLX5DV_QP_MASK_UAR_MMAP_OFFSET)
		out->uar_mmap_offset = bf->uar->mmap_offset;
	if (out->comp_mask & MLX5DV_QP_MASK_RAW_QP_TIR_ADDR)
		out->tir_icm_addr = created->tir_icm_addr;
	if (out->comp_mask & MLX5DV_QP_MASK_RAW_QP_HANDLES) {
		out->tirn = created->tirn;
		out->tisn = created->tisn;
		out->rqn = created->rqn;
		out->sqn = created->sqn;
	}
}

static void describe_cq(struct ibv_cq *ibv, struct mlx5dv_cq *out)
{
	struct mlx5_cq *cq = MLX5_OF(cq, ibv);

	cq->is_users = true;
	observe(VB_CQ_EXPOSED, ibv);
	*out = (struct mlx5dv_cq){ .buf = cq->memory.vb.addr,
				   .dbrec = cq->dbrec.record,
				   .cqe_cnt = cq->ring.depth,
				   .cqe_size = cq->ring.entry_size,
				   .cq_uar = cq->uar->page,
				   .cqn = cq->number };
}

static void describe_srq(struct ibv_srq *ibv, struct mlx5dv_srq *out)
{
	const struct mlx5_srq *srq = MLX5_OF(srq, ibv);

	observe(VB_SRQ_EXPOSED, ibv);
	out->buf = srq->ring;
	out->dbrec = srq->dbrec.record;
	out->stride = 1U << srq->stride_shift;
	out->head = srq->head;
	out->tail = mlx5_srq_tail(srq);
	out->comp_mask &= MLX5DV_SRQ_MASK_SRQN;
	if (out->comp_mask)
		out->srqn = srq->number;
}

static void describe_wq(struct ibv_wq *ibv, struct mlx5dv_rwq *out)
{
	const struct mlx5_wq *wq = MLX5_OF(wq, ibv);

	*out = (struct mlx5dv_rwq){ .buf = wq->rq.ring,
				    .dbrec = wq->dbrec.record,
				    .wqe_cnt = wq->rq.depth,
				    .stride = 1U << wq->rq.stride_shift };
}

static void describe_dm(struct ibv_dm *ibv, struct mlx5dv_dm *out)
{
	const struct mlx5_dm *dm = MLX5_OF(dm, ibv);

	out->buf = dm->start;
	out->length = dm->length;
	out->comp_mask &= MLX5DV_DM_MASK_REMOTE_VA;
	if (out->comp_mask)
		out->remote_va = dm->device_address;
}

#define CHECK(type, member)                                                                        \
	(types & MLX5DV_OBJ_##type ? check(obj->member.in ? obj->member.in->context : NULL,        \
					   obj->member.out, #member)                               \
				   : 0)

static const char call[] = "mlx5dv_init_obj";

static int check(struct ibv_context *context, const void *out, const char *name)
{
	if (context && out)
		return mlx5_check_device(call, context);
	return errno = vb_reject(NULL, EINVAL, RULE_MISSING_ARGUMENT, "%s: %s.in or %s.out is NULL",
				 call, name, name);
}

int mlx5dv_init_obj(struct mlx5dv_obj *obj, uint64_t types)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_init_obj, obj, types);

	int err = CHECK(QP, qp) ?: CHECK(CQ, cq) ?: CHECK(SRQ, srq) ?: CHECK(RWQ, rwq) ?:
		  CHECK(DM, dm) ?: CHECK(AH, ah) ?: CHECK(PD, pd);

	if (!err && types & MLX5DV_OBJ_DEVX)
		err = mlx5_check_given(call, "devx.in", obj->devx.in)
			      ?: mlx5_check_given(call, "devx.out", obj->devx.out);
	if (!err && !(types & (2 * MLX5DV_OBJ_DEVX - 1)))
		err = errno = vb_reject(NULL, EINVAL, RULE_MISSING_ARGUMENT,
					"%s: obj_type names no object", call);
	if (err)
		return err;
	if (types & MLX5DV_OBJ_QP)
		describe_qp(obj->qp.in, obj->qp.out);
	if (types & MLX5DV_OBJ_CQ)
		describe_cq(obj->cq.in, obj->cq.out);
	if (types & MLX5DV_OBJ_SRQ)
		describe_srq(obj->srq.in, obj->srq.out);
	if (types & MLX5DV_OBJ_RWQ)
		describe_wq(obj->rwq.in, obj->rwq.out);
	if (types & MLX5DV_OBJ_DM)
		describe_dm(obj->dm.in, obj->dm.out);
	if (types & MLX5DV_OBJ_AH)
		*obj->ah.out = (struct mlx5dv_ah){ .av = &MLX5_OF(ah, obj->ah.in)->av };
	if (types & MLX5DV_OBJ_PD)
		*obj->pd.out = (struct mlx5dv_pd){ .pdn = MLX5_OF(pd, obj->pd.in)->number };
	if (types & MLX5DV_OBJ_DEVX)
		obj->devx.out->handle = mlx5_devx_handle(obj->devx.in);
	return 0;
}

/* In the call's first version, cq_uar pointed to an array of pages, of which the CQ's was first. */
int mlx5dv_init_obj_1_0(struct mlx5dv_obj *obj, uint64_t types);
int mlx5dv_init_obj_1_0(struct mlx5dv_obj *obj, uint64_t types)
{
	BRIDGE_DIRECT_VERSION("MLX5_1.0", EOPNOTSUPP, mlx5dv_init_obj, obj, types);

	int err = mlx5dv_init_obj(obj, types);

	if (!err && types & MLX5DV_OBJ_CQ)
		obj->cq.out->cq_uar = (void *)&MLX5_OF(cq, obj->cq.in)->uar->page;
	return err;
}
__asm__(".symver mlx5dv_init_obj_1_0, mlx5dv_init_obj@MLX5_1.0");
