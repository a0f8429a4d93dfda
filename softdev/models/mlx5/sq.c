// SPDX-License-Identifier: BSD-2-Clause
/* A send queue's format. */
#include "softdev/models/mlx5/engine.h"
#include "softdev/models/mlx5/mkey.h"

static void read_block(const struct mlx5_qp *qp, uint32_t index, uint8_t *bytes)
{
	model_read(&qp->sends, (uint64_t)(index % qp->base.sq.depth) * MLX5_BLOCK, bytes,
		   MLX5_BLOCK);
}

size_t mlx5_qp_read_wqe(const struct mlx5_qp *qp, uint16_t index, unsigned int announced,
			uint8_t bytes[MLX5_MAX_SEND_WQE_SIZE])
{
	struct mlx5_control control;
	unsigned int blocks;

	if (qp->copy && be16toh(((const struct mlx5_control *)qp->copy)->index) == index)
		memcpy(bytes, qp->copy, MLX5_BLOCK);
	else
		read_block(qp, index, bytes);
	memcpy(&control, bytes, sizeof(control));
	blocks = MAX(MIN(howmany(mlx5_control_size(&control), MLX5_BLOCK), announced), 1);
	for (size_t i = 1; i < blocks; i++)
		read_block(qp, index + i, bytes + i * MLX5_BLOCK);
	return (size_t)blocks * MLX5_BLOCK;
}

static bool find_route(const struct mlx5_qp *qp, const struct ibv_ah_attr *path,
		       struct fab_request *request)
{
	struct fab_address address;

	if (fab_port_resolve(qp->base.model->port, "a WQE's address vector", path, &address))
		return false;
	if (qp->service == MLX5_UD)
		request->address = address;
	else if (!fab_address_suits(qp->base.model->adapter->subnet, &address,
				    request->remote_number))
		request->remote_number |= FAB_UNREACHABLE;
	return true;
}

static bool translate(struct mlx5_qp *qp, const uint8_t *bytes, size_t size,
		      struct fab_request *request)
{
	struct ibv_ah_attr path = { 0 };

	if (!mlx5_wqe_decode(qp, qp->base.sq.fetched, bytes, size, qp->base.model->port->ethernet,
			     request, &path))
		return false;
	if (bytes[offsetof(struct mlx5_control, op)] == MLX5_OP_SEGMENT)
		return mlx5_take_segment(qp, bytes, request);
	if (request->opcode == FAB_WR_MODELS)
		return mlx5_umr_to_window(qp, request);
	return !path.port_num || find_route(qp, &path, request);
}

static void fetch(struct model_qp *base, unsigned int announced, struct fab_request *request)
{
	struct mlx5_qp *qp = mlx5_qp_from(base);
	uint8_t bytes[MLX5_MAX_SEND_WQE_SIZE];
	size_t size = mlx5_qp_read_wqe(qp, base->sq.fetched, announced, bytes);
	bool flushing = model_qp_is_flushing(base);

	/* Whatever follows a refused WQE is flushed, and needs no explanation of its own. */
	if (flushing || qp->refusing || !translate(qp, bytes, size, request)) {
		*request = (struct fab_request){ .opcode = FAB_WR_NOTHING, .refusal = true };
		qp->refusing = !flushing;
		qp->raw.segments_sent = 0;
	}
	request->wr_id = base->sq.fetched | bytes[offsetof(struct mlx5_control, op)]
						    << MLX5_ID_OP_SHIFT;
	if (!qp->raw.segments_sent)
		base->sq.fetched += size / MLX5_BLOCK;
}

enum ibv_wc_status mlx5_qp_execute(void *cookie, const struct fab_request *request,
				   const struct fab_reach *reach)
{
	const struct mlx5_qp *qp = mlx5_qp_from(cookie);
	struct fab_reach own = *reach;
	struct mlx5_wqe wqe;

	/* A kernel's QP for UMRs gets it late. */
	own.pd = mlx5_domain(container_of(qp->base.model, struct mlx5_adapter, model), qp->pd);
	mlx5_wqe_of_request(qp, request, &wqe);
	return wqe.has_umr ? mlx5_umr_execute(qp, &wqe, &own) : mlx5_copy_execute(qp, &wqe, &own);
}

static uint16_t read_record(const struct model_qp *base)
{
	const struct mlx5_qp *qp = mlx5_qp_from(base);

	return mlx5_uars_are_trapped(qp->adapter) ? qp->rung
						  : mlx5_record_read(&qp->record, MLX5_RECORD_SEND);
}

static void reset(struct model_qp *base)
{
	struct mlx5_qp *qp = mlx5_qp_from(base);

	qp->traced = qp->rung = 0;
	qp->raw.strides_used = qp->raw.segments_sent = 0;
}

const struct model_qp_format mlx5_qp_format = {
	.overrun_rule = RULE_MLX5_SQ_DOORBELL,
	.early_rule = RULE_MLX5_SQ_NOT_READY,
	.read_doorbell = read_record,
	.fetch = fetch,
	.reset = reset,
};
