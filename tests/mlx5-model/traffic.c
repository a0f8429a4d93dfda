// SPDX-License-Identifier: BSD-2-Clause
/*
 * What only mlx5 has, through a provider: DC, data in CQEs, raw packet QPs and flows. It calls
 * nothing that rdma-core 44 lacks, and needs an Ethernet link.
 */
#include <infiniband/mlx5dv.h>

#include "tests/support/check.h"
#include "tests/support/random.h"

#define DC_KEY UINT64_C(0x0123456789abcdef)
#define ACCESS                                                                                     \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |               \
	 IBV_ACCESS_REMOTE_ATOMIC)

enum {
	HALF = 1 << 17,
	DEPTH = 8
};

static struct {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *send_cq, *recv_cq;
	uint16_t entry_size;
	struct ibv_srq *srq;
	struct ibv_ah *ah;
	struct ibv_qp *dci, *dct;
	struct ibv_qp_ex *builder;
} t;

static _Alignas(uint64_t) uint8_t source[2 * HALF];
static uint8_t *const target = source + HALF;

#define made(call)                                                                                 \
	({                                                                                         \
		__auto_type object = (call);                                                       \
		check(object, "%s failed: %m", #call);                                             \
		object;                                                                            \
	})

static struct ibv_cq *create_cq(void)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = DEPTH };
	struct mlx5dv_cq_init_attr more = { MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
					    .cqe_size = t.entry_size };

	return ibv_cq_ex_to_cq(made(mlx5dv_create_cq(t.context, &attr, &more)));
}

static struct ibv_qp *create_dc(enum mlx5dv_dc_type type)
{
	struct ibv_qp_init_attr_ex attr = { .send_cq = t.send_cq,
					    .recv_cq = t.recv_cq,
					    .qp_type = IBV_QPT_DRIVER,
					    .comp_mask = IBV_QP_INIT_ATTR_PD,
					    .pd = t.pd };
	struct mlx5dv_qp_init_attr more = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
					    .dc_init_attr.dc_type = type };

	if (type == MLX5DV_DCTYPE_DCT) {
		attr.srq = t.srq;
		more.dc_init_attr.dct_access_key = DC_KEY;
	} else {
		attr.cap = (struct ibv_qp_cap){ .max_send_wr = DEPTH, .max_send_sge = 1 };
		attr.sq_sig_all = true;
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE |
				      IBV_QP_EX_WITH_RDMA_READ |
				      IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	}
	return made(mlx5dv_create_qp(t.context, &attr, &more));
}

static struct ibv_ah_attr own_address(void)
{
	struct ibv_ah_attr address = { .grh.hop_limit = 1, .is_global = true, .port_num = 1 };

	expect_ok(ibv_query_gid(t.context, 1, 0, &address.grh.dgid));
	return address;
}

static int enter(struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state,
				    .path_mtu = IBV_MTU_1024,
				    .qp_access_flags = ACCESS,
				    .ah_attr = own_address(),
				    .max_rd_atomic = 1,
				    .min_rnr_timer = 1,
				    .port_num = 1,
				    .timeout = 1 };

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask);
}

static void start_dc(void)
{
	t.dct = create_dc(MLX5DV_DCTYPE_DCT);
	expect_ok(
		enter(t.dct, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	expect_error(enter(t.dct, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU), EINVAL);
	expect_ok(enter(t.dct, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER));
	t.dci = create_dc(MLX5DV_DCTYPE_DCI);
	expect_ok(enter(t.dci, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT));
	expect_ok(enter(t.dci, IBV_QPS_RTR, IBV_QP_PATH_MTU));
	expect_ok(enter(t.dci, IBV_QPS_RTS,
			IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
				IBV_QP_MAX_QP_RD_ATOMIC));
	t.builder = ibv_qp_to_qp_ex(t.dci);
}

static int set_up(void **state)
{
	struct ibv_device **devices = made(ibv_get_device_list(NULL));
	struct ibv_ah_attr address;

	t.context = made(ibv_open_device(devices[0]));
	ibv_free_device_list(devices);
	t.pd = made(ibv_alloc_pd(t.context));
	t.mr = made(ibv_reg_mr(t.pd, source, sizeof(source), ACCESS));
	t.entry_size = *(uint16_t *)*state;
	t.send_cq = create_cq();
	t.recv_cq = create_cq();
	t.srq = made(ibv_create_srq(t.pd, &(struct ibv_srq_init_attr){ .attr = { DEPTH, 1 } }));
	address = own_address();
	t.ah = made(ibv_create_ah(t.pd, &address));
	start_dc();
	return 0;
}

static int tear_down(void **state)
{
	return ibv_destroy_qp(t.dci) || ibv_destroy_qp(t.dct) || ibv_destroy_ah(t.ah) ||
	       ibv_destroy_srq(t.srq) || ibv_destroy_cq(t.send_cq) || ibv_destroy_cq(t.recv_cq) ||
	       ibv_dereg_mr(t.mr) || ibv_dealloc_pd(t.pd) || ibv_close_device(t.context);
}

static struct ibv_wc next_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	wait_until(ibv_poll_cq(cq, 1, &wc) == 1);
	return wc;
}

static enum ibv_wc_status finish(uint32_t length, uint64_t key)
{
	mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(t.builder), t.ah, t.dct->qp_num, key);
	ibv_wr_set_sge(t.builder, t.mr->lkey, (uintptr_t)source, length);
	expect_ok(ibv_wr_complete(t.builder));
	return next_completion(t.send_cq).status;
}

static void dc_send(uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)target, HALF, t.mr->lkey };
	struct ibv_recv_wr receive = { .wr_id = length, .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibv_wc wc;

	expect_ok(ibv_post_srq_recv(t.srq, &receive, &bad));
	ibv_wr_start(t.builder);
	ibv_wr_send(t.builder);
	assert_int_equal(finish(length, DC_KEY), IBV_WC_SUCCESS);
	/* A payload that fits half an entry is still in the CQ. */
	assert_int_equal(!memcmp(target, source, length), length > t.entry_size / 2U);
	wc = next_completion(t.recv_cq);
	assert_true(!wc.status && wc.wr_id == length && wc.byte_len == length);
}

static void dc_moves_data_of_every_size(void **state)
{
	static const uint32_t lengths[] = { 8, 31, 32, 33, 63, 64, 65, 4097, HALF };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		uint32_t length = lengths[i];

		fill_pattern(source, length, 3 * i + 1);
		dc_send(length);
		expect_pattern(target, length, 3 * i + 1);

		fill_pattern(source, length, 3 * i + 2);
		ibv_wr_start(t.builder);
		ibv_wr_rdma_write(t.builder, t.mr->rkey, (uintptr_t)target);
		assert_int_equal(finish(length, DC_KEY), IBV_WC_SUCCESS);
		expect_pattern(target, length, 3 * i + 2);

		fill_pattern(target, length, 3 * i + 3);
		ibv_wr_start(t.builder);
		ibv_wr_rdma_read(t.builder, t.mr->rkey, (uintptr_t)target);
		assert_int_equal(finish(length, DC_KEY), IBV_WC_SUCCESS);
		expect_pattern(source, length, 3 * i + 3);
	}
}

static void dc_atomics_need_the_whole_key(void **state)
{
	uint64_t *word = (uint64_t *)target;

	*word = 40;
	ibv_wr_start(t.builder);
	ibv_wr_atomic_fetch_add(t.builder, t.mr->rkey, (uintptr_t)word, 2);
	assert_int_equal(finish(sizeof(*word), DC_KEY), IBV_WC_SUCCESS);
	assert_int_equal(*(uint64_t *)source, 40);

	ibv_wr_start(t.builder);
	ibv_wr_atomic_fetch_add(t.builder, t.mr->rkey, (uintptr_t)word, 2);
	assert_int_equal(finish(sizeof(*word), (uint32_t)DC_KEY), IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(*word, 42);
}

static void raw_packet_qp_takes_flows_and_sends(void **state)
{
	struct ibv_qp_init_attr init = { .send_cq = t.send_cq,
					 .recv_cq = t.recv_cq,
					 .cap = { DEPTH, DEPTH, 1, 1 },
					 .qp_type = IBV_QPT_RAW_PACKET };
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth eth;
	} rule = { { .size = sizeof(rule), .num_of_specs = 1, .priority = 16, .port = 1 },
		   { IBV_FLOW_SPEC_ETH, sizeof(rule.eth), .mask.ether_type = 0xffff } };
	struct ibv_sge sge = { (uintptr_t)source, 60, t.mr->lkey };
	struct ibv_send_wr *bad, send = { .sg_list = &sge,
					  .num_sge = 1,
					  .opcode = IBV_WR_SEND,
					  .send_flags = IBV_SEND_SIGNALED };
	struct ibv_qp *qp = made(ibv_create_qp(t.pd, &init));
	struct ibv_flow *flow;

	expect_ok(enter(qp, IBV_QPS_INIT, IBV_QP_PORT));
	expect_ok(enter(qp, IBV_QPS_RTR, 0));
	expect_ok(enter(qp, IBV_QPS_RTS, 0));
	expect_null(ibv_create_flow(qp, &rule.attr), ENOMEM);
	rule.attr.priority = 0;
	flow = made(ibv_create_flow(qp, &rule.attr));
	expect_ok(ibv_post_send(qp, &send, &bad));
	assert_int_equal(next_completion(t.send_cq).status, IBV_WC_SUCCESS);
	expect_error(ibv_destroy_qp(qp), EBUSY);
	expect_ok(ibv_destroy_flow(flow));
	expect_ok(ibv_destroy_qp(qp));
}

#define TEST(name, entry_size)                                                                     \
	{                                                                                          \
#name "/" #entry_size, name, set_up, tear_down, &(uint16_t)                        \
		{                                                                                  \
			entry_size                                                                 \
		}                                                                                  \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(dc_moves_data_of_every_size, 64),
		TEST(dc_moves_data_of_every_size, 128),
		TEST(dc_atomics_need_the_whole_key, 64),
		TEST(raw_packet_qp_takes_flows_and_sends, 64),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
