// SPDX-License-Identifier: BSD-2-Clause
/* The firmware's commands on DC targets. One is ready as soon as it is made. */
#include "softdev/models/mlx5/firmware/handlers.h"

static const struct {
	unsigned int field, access;
} rights[] = {
	{ DCTC_REMOTE_READ, IBV_ACCESS_REMOTE_READ },
	{ DCTC_REMOTE_WRITE, IBV_ACCESS_REMOTE_WRITE },
	{ DCTC_REMOTE_ATOMIC, IBV_ACCESS_REMOTE_ATOMIC },
};

static int check_context(struct fw_command *command, const uint8_t *dctc)
{
	const struct fw_rule rules[] = {
		{ "port", DCTC_PORT, PORT_NUMBER, PORT_NUMBER },
		{ "pkey_index", DCTC_PKEY_INDEX, 0, 0 },
		{ "mtu", DCTC_MTU, IBV_MTU_256, PORT_MAX_MTU },
		{ "cs_res", DCTC_SCATTER_RESPONSES, 0, 2 },
		{ 0 },
	};

	return fw_check_fields(command, dctc, rules);
}

static int activate(struct mlx5_qp *dct, const uint8_t *dctc)
{
	const struct fab_address no_path = { 0 };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .port_num = PORT_NUMBER,
				    .path_mtu = field_get(dctc, DCTC_MTU),
				    .min_rnr_timer = field_get(dctc, DCTC_RNR_TIMER) };
	int err;

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		if (field_get(dctc, rights[i].field))
			attr.qp_access_flags |= rights[i].access;
	err = mlx5_qp_modify(dct, &attr, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
			     &no_path);
	attr.qp_state = IBV_QPS_RTR;
	return err
		       ?: mlx5_qp_modify(dct, &attr,
					 IBV_QP_STATE | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER,
					 &no_path);
}

int fw_create_dct(struct fw_command *command)
{
	const uint8_t *dctc = command->in + DCTC_AT;
	union fw_queue queue;
	void *srq, *cq;
	int err = check_context(command, dctc) ?: fw_object_create(command, dctc, DCTC_SIZE);

	err = err ?: fw_use_pd(command, field_get(dctc, DCTC_PD));
	if (!err)
		err = fw_use_queue(command, "srqn_xrqn", OP_CREATE_RMP, field_get(dctc, DCTC_SRQ),
				   false, &srq);
	err = err ?: fw_use_queue(command, "cqn", OP_CREATE_CQ, field_get(dctc, DCTC_CQ), srq, &cq);
	if (err)
		return err;
	if (!srq)
		return fw_queue_leave_idle(command);
	queue.qp = (struct mlx5_qp){
		.service = MLX5_DCT,
		.pd = field_get(dctc, DCTC_PD),
		.user_index = command->device->user_indexes ? field_get(dctc, DCTC_USER_INDEX)
							    : MLX5_NO_USER_INDEX,
		.srq = srq,
		.recv_cq = cq,
		.scatter_receives = field_get(dctc, DCTC_SCATTER_RESPONSES) * SCATTER_STEP,
		.dc_key = field_get(dctc, DCTC_KEY),
		.ece = field_get(dctc, DCTC_ECE) & MLX5_ECE_OFFER,
	};
	field_set(command->out, QP_OUT_ECE, queue.qp.ece);
	return fw_queue_start(command, &queue) ?: activate(&command->object.queue->qp, dctc);
}

int fw_query_dct(struct fw_command *command)
{
	const struct mlx5_qp *dct = (void *)command->object.queue;
	uint8_t *dctc = command->out + DCTC_AT;
	struct ibv_qp_attr attr;

	fw_read_context(command, dctc, DCTC_SIZE);
	if (!dct)
		return 0;
	fab_qp_query(dct->base.fabric, &attr);
	field_set(dctc, DCTC_STATE, attr.qp_state == IBV_QPS_RTR ? DCT_ACTIVE : DCT_DRAINED);
	field_set(dctc, DCTC_USER_INDEX, dct->user_index);
	field_set(dctc, DCTC_PD, dct->pd);
	field_set(dctc, DCTC_CQ, dct->recv_cq->number);
	field_set(dctc, DCTC_SRQ, dct->srq->number);
	field_set(dctc, DCTC_KEY, dct->dc_key);
	field_set(dctc, DCTC_PORT, attr.port_num);
	field_set(dctc, DCTC_MTU, attr.path_mtu);
	field_set(dctc, DCTC_RNR_TIMER, attr.min_rnr_timer);
	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		field_set(dctc, rights[i].field, !!(attr.qp_access_flags & rights[i].access));
	return 0;
}
