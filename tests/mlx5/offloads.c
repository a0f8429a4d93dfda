// SPDX-License-Identifier: BSD-2-Clause
/* Reserved QP numbers, bonds, copies and indirect keys. test_comparison.py has their formats. */
#include <stdlib.h>

#include "played.h"

CASE(a_reserved_qp_number_is_unique_and_is_given_back_once)
{
	struct endpoint *e = endpoint_open(NULL);
	struct ibv_context *contexts[] = { e->context, device_open() };
	uint32_t numbers[20];

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		expect_ok(mlx5dv_reserved_qpn_alloc(contexts[i % 2], &numbers[i]));
		assert_in_range(numbers[i], 2, 0xffffff);
		assert_int_not_equal(numbers[i], e->qp->qp_num);
		for (size_t earlier = 0; earlier < i; earlier++)
			assert_int_not_equal(numbers[earlier], numbers[i]);
	}
	expect_refusal(mlx5dv_reserved_qpn_dealloc(contexts[1], numbers[0]), EINVAL,
		       "mlx5-qpn-not-reserved");
	for (size_t i = 1; i < ARRAY_SIZE(numbers); i++) {
		expect_ok(mlx5dv_reserved_qpn_dealloc(contexts[i % 2], numbers[i]));
		expect_refusal(mlx5dv_reserved_qpn_dealloc(contexts[i % 2], numbers[i]), EINVAL,
			       "mlx5-qpn-not-reserved");
	}
}

CASE(the_model_has_no_bond)
{
	struct endpoint *e = loopback(own(ibv_alloc_pd(device_open())));
	uint8_t port;

	expect_refusal(mlx5dv_query_qp_lag_port(e->qp, &port, &port), EOPNOTSUPP, "mlx5-bond");
	expect_refusal(mlx5dv_modify_qp_lag_port(e->qp, 1), EOPNOTSUPP, "mlx5-bond");
}

/* SPDK asks for it on every QP, and configures no key unless it has signatures or crypto. */
CASE(an_rc_qp_can_be_sized_for_configuring_keys)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct endpoint *e = try_direct_qp(pd, IBV_QPT_RC, MLX5DV_QP_EX_WITH_MKEY_CONFIGURE, 0);

	assert_non_null(e);
	assert_int_equal(e->cap.max_inline_data, 60);
	assert_int_equal(qp_layout(e->qp).sq.wqe_cnt, 4 * e->cap.max_send_wr);
	expect_ok(POST_DIRECT(e, IBV_SEND_SIGNALED,
			      (ibv_wr_rdma_write(ex, e->mr->rkey, (uintptr_t)e->memory + 64),
			       ibv_wr_set_sge(ex, e->mr->lkey, (uintptr_t)e->memory, 64))));
	expect_sent(e, 1);
	expect_not_created(try_direct_qp(pd, IBV_QPT_UC, MLX5DV_QP_EX_WITH_MKEY_CONFIGURE, 0),
			   EOPNOTSUPP, "qp-send-ops");
}

CASE(a_qp_sends_on_the_port_that_the_bond_maps_its_own_to)
{
	uint8_t given, active;
	struct endpoint *e;

	play_firmware((struct firmware){ .bond_ports = 2, 1, true, .moves_in_rts = true });
	e = loopback(own(ibv_alloc_pd(device_open())));
	expect_ok(mlx5dv_query_qp_lag_port(e->qp, &given, &active));
	assert_int_equal(given, 1);
	assert_int_equal(active, 2);
	expect_ok(mlx5dv_modify_qp_lag_port(e->qp, 2));
	where_rdma_core("sends the port's low bits");
	expect_refusal(mlx5dv_modify_qp_lag_port(e->qp, 17), EINVAL, "port-range");
}

/* The kernel makes it no TIS, so a command would name TIS 0, which is not its own. */
CASE(a_raw_packet_qp_without_a_send_queue_has_no_port_in_a_bond)
{
	struct ibv_qp_init_attr init = { .cap = { .max_recv_wr = 1, .max_recv_sge = 1 },
					 .qp_type = IBV_QPT_RAW_PACKET };
	struct endpoint *e;
	struct ibv_qp *qp;
	uint8_t port;

	play_firmware((struct firmware){ .bond_ports = 2, 1, true });
	e = endpoint_open(NULL);
	if (port_attributes(e->context).link_layer != IBV_LINK_LAYER_ETHERNET)
		skip_because("raw packets need Ethernet");
	init.send_cq = init.recv_cq = e->recv_cq;
	qp = own(ibv_create_qp(e->pd, &init));
	where_rdma_core("asks the firmware all the same");
	expect_refusal(mlx5dv_query_qp_lag_port(qp, &port, &port), EOPNOTSUPP, "mlx5-bond");
	expect_refusal(mlx5dv_modify_qp_lag_port(qp, 2), EOPNOTSUPP, "mlx5-bond");
}

CASE(a_copy_has_scratch_memory_that_the_adapter_can_write)
{
	const struct mlx5_wqe_data_seg *segments;
	struct request request;
	struct endpoint *e, *reader;
	struct ibv_pd *pd;

	play_firmware((struct firmware){ 12, .enabled_qp_copies = true });
	pd = own(ibv_alloc_pd(device_open()));
	assert_non_null(e = try_direct_qp(pd, IBV_QPT_RC, MLX5DV_QP_EX_WITH_MEMCPY, 0));
	expect_refusal(POST_DIRECT(e, 0, mlx5dv_wr_memcpy(dv, 1, 2, 3, 4, 4097)), EINVAL,
		       "mlx5-copy-length");
	expect_ok(POST_DIRECT(e, IBV_SEND_SIGNALED, mlx5dv_wr_memcpy(dv, 1, 2, 3, 4, 4096)));
	assert_int_equal(complete_as_adapter(e).opcode, MLX5DV_WC_MEMCPY);

	segments = qp_layout(e->qp).sq.buf;
	reader = loopback(pd);
	request_init(&request, reader, IBV_WR_RDMA_READ, 2, 0, 64);
	request.wr.sg_list->addr = be64toh(segments[1].addr);
	request.wr.sg_list->lkey = be32toh(segments[1].lkey);
	assert_int_equal(request.wr.sg_list->addr % 64, 0);
	request_post(&request, reader);
	expect_sent(reader, 2);
}

CASE(a_layout_must_fit_its_key_and_its_fields)
{
	struct mlx5dv_mr_interleaved pieces[4] = { { .bytes_count = UINT16_MAX } };
	struct mlx5dv_mkey_init_attr attr = { .create_flags = MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT,
					      .max_entries = UINT16_MAX };
	struct mlx5dv_mkey *mkey;
	struct endpoint *e;

	play_firmware((struct firmware){ 0 });
	attr.pd = own(ibv_alloc_pd(device_open()));
	assert_non_null(
		e = try_direct_qp(attr.pd, IBV_QPT_RC, MLX5DV_QP_EX_WITH_MR_INTERLEAVED, 99));
	mkey = own_mkey(attr.pd, 0, 4);
	expect_refusal(POST_DIRECT(e, 0, mlx5dv_wr_mr_interleaved(dv, mkey, 0, 1, 3, pieces)),
		       EOPNOTSUPP, "mlx5-mkey-inline");
	expect_ok(POST_DIRECT(e, IBV_SEND_INLINE,
			      mlx5dv_wr_mr_interleaved(dv, mkey, 0, UINT32_MAX, 3, pieces)));
	assert_int_equal(complete_as_adapter(e).opcode, MLX5DV_WC_UMR);

	where_rdma_core("overruns the key, and cuts the numbers short");
	expect_refusal(POST_DIRECT(e, IBV_SEND_INLINE,
				   mlx5dv_wr_mr_interleaved(dv, mkey, 0, 1, 4, pieces)),
		       ENOMEM, "mlx5-mkey-entries");
	pieces->bytes_skip = 1;
	expect_refusal(POST_DIRECT(e, IBV_SEND_INLINE,
				   mlx5dv_wr_mr_interleaved(dv, mkey, 0, 1, 1, pieces)),
		       EINVAL, "mlx5-mkey-stride");
	expect_not_created(mlx5dv_create_mkey(&attr), EINVAL, "mlx5-mkey-entries");
	assert_int_equal(be32toh(qp_layout(e->qp).dbrec[MLX5_SND_DBR]), 3);
}

CASE(a_qp_without_sges_or_inline_data_has_room_for_four_pieces)
{
	struct ibv_qp_init_attr_ex init = {
		.cap.max_send_wr = 4,
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
	};
	struct mlx5dv_qp_init_attr direct = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
					      .send_ops_flags = MLX5DV_QP_EX_WITH_MR_LIST };
	struct ibv_sge pieces[5] = { { .length = 1 } };
	struct mlx5dv_mkey *mkey;
	struct endpoint *e;

	where_rdma_core("cannot create such a QP");
	play_firmware((struct firmware){ 0 });
	e = endpoint_open(NULL);
	cleanup_now(e->qp);
	init.pd = e->pd;
	init.send_cq = init.recv_cq = e->send_cq;
	e->qp = own(mlx5dv_create_qp(e->context, &init, &direct));
	e->local.qp_num = e->qp->qp_num;
	endpoint_aim(e, &e->local);
	endpoint_start(e);
	mkey = own_mkey(e->pd, 0, 8);
	expect_refusal(POST_DIRECT(e, IBV_SEND_INLINE, mlx5dv_wr_mr_list(dv, mkey, 0, 5, pieces)),
		       ENOMEM, "mlx5-mkey-entries");
	for (uint32_t i = 0; i < init.cap.max_send_wr; i++)
		expect_ok(
			POST_DIRECT(e, IBV_SEND_INLINE, mlx5dv_wr_mr_list(dv, mkey, 0, 4, pieces)));
	assert_in_range(be32toh(qp_layout(e->qp).dbrec[MLX5_SND_DBR]), 3 * init.cap.max_send_wr,
			qp_layout(e->qp).sq.wqe_cnt);
}
