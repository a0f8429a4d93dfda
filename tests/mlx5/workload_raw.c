// SPDX-License-Identifier: BSD-2-Clause
/* Raw packet QPs. The model sends no frames, so the entries are printed from the rings. */
#include <inttypes.h>
#include <stdio.h>

#include "kernel-headers/mlx5.h"
#include "tests/support/kernel.h"
#include "workload.h"

#define TSO_HEADER 54

/* As a ConnectX-4 has them. */
static int with_offloads(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	struct ib_uverbs_ex_query_device_resp *device;
	struct mlx5_ib_alloc_ucontext_resp *context;
	struct mlx5_ib_query_device_resp *driver;
	int err = kernel_forward(fd, command);

	if (command_is(command, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT)) {
		context = command_data(command, UVERBS_ATTR_UHW_OUT);
		context->eth_min_inline = MLX5_USER_INLINE_MODE_L2;
	}
	if (!command_is_numbered(command, IB_USER_VERBS_CMD_FLAG_EXTENDED |
						  IB_USER_VERBS_EX_CMD_QUERY_DEVICE))
		return err;
	device = command_data(command, UVERBS_ATTR_CORE_OUT);
	device->base.device_cap_flags |= IBV_DEVICE_RAW_IP_CSUM;
	driver = command_data(command, UVERBS_ATTR_UHW_OUT);
	driver->tso_caps = (struct mlx5_ib_tso_caps){ 1 << 18, 1 << IBV_QPT_RAW_PACKET };
	return err;
}

void claim_offloads(void)
{
	kernel_intercept(with_offloads);
}

static void enter(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state, .port_num = TEST_PORT };

	expect_ok(
		ibv_modify_qp(qp, &attr, IBV_QP_STATE | (state == IBV_QPS_INIT ? IBV_QP_PORT : 0)));
}

static void print_bytes(const char *label, const uint8_t *bytes, size_t size)
{
	printf(" %s=", label);
	for (size_t i = 0; i < size; i++)
		printf("%02x", bytes[i]);
}

/* Returns the number of the block after the entry. Keys and addresses differ from run to run. */
static uint32_t print_entry(const struct mlx5dv_qp *layout, uint32_t block,
			    const struct endpoint *e)
{
	const uint8_t *entry = (uint8_t *)layout->sq.buf + (size_t)block * MLX5_SEND_WQE_BB;
	const struct mlx5_wqe_eth_seg *ethernet = (const void *)(entry + 16);
	const size_t headers = offsetof(struct mlx5_wqe_eth_seg, inline_hdr_start) +
			       be16toh(ethernet->inline_hdr_sz);
	const size_t size = entry[7] * (size_t)16;

	printf("frame size=%zu", size);
	print_bytes("opcode", entry, 4);
	print_bytes("control", entry + 8, 8);
	print_bytes("ethernet", entry + 16, headers);
	for (size_t at = 16 + align_up(headers, 16); at < size; at += 16) {
		const struct mlx5_wqe_data_seg *data = (const void *)(entry + at);
		const uint32_t length = be32toh(data->byte_count);

		if (length & MLX5_INLINE_SEG) {
			print_bytes("inline", entry + at + 4, length & ~MLX5_INLINE_SEG);
			break;
		}
		assert_int_equal(be32toh(data->lkey), e->mr->lkey);
		printf(" data=%" PRIu64 "/%u", be64toh(data->addr) - (uintptr_t)e->memory, length);
	}
	printf("\n");
	return block + align_up(size, MLX5_SEND_WQE_BB) / MLX5_SEND_WQE_BB;
}

static void post_frames(const struct pair *pair, const struct mlx5dv_qp *layout, bool has_tso)
{
	static const struct {
		uint32_t lengths[2];
		unsigned int flags;
		bool is_tso;
	} frames[] = {
		{ { 60 } },
		{ { 10, 90 }, IBV_SEND_IP_CSUM },
		{ { 18, 50 } },
		{ { 64 }, IBV_SEND_INLINE },
		{ { 14, 50 }, IBV_SEND_INLINE | IBV_SEND_IP_CSUM },
		{ { 3000, 500 }, IBV_SEND_IP_CSUM, true },
	};
	const bool has_checksums = device_attributes(pair->a->context).orig_attr.device_cap_flags &
				   IBV_DEVICE_RAW_IP_CSUM;
	uint32_t block = 0;

	fill_pattern(pair->a->memory, PAGE, 1);
	for (size_t i = 0; i < ARRAY_SIZE(frames) - !has_tso; i++) {
		struct ibv_sge sges[] = { endpoint_sge(pair->a, 0, frames[i].lengths[0]),
					  endpoint_sge(pair->a, 200, frames[i].lengths[1]) };
		struct ibv_send_wr wr = {
			.sg_list = sges,
			.num_sge = frames[i].lengths[1] ? 2 : 1,
			.opcode = frames[i].is_tso ? IBV_WR_TSO : IBV_WR_SEND,
			.send_flags = frames[i].flags & ~(has_checksums ? 0 : IBV_SEND_IP_CSUM),
			.tso = { pair->a->memory + 100, TSO_HEADER, 1400 },
		};

		expect_ok(pair_try_post(pair, &wr));
		block = print_entry(layout, block, pair->a);
		assert_int_equal(be32toh(layout->dbrec[MLX5_SND_DBR]), block);
	}
}

void add_flow(struct ibv_qp *qp)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth ethernet;
	} rule = {
		{ .size = sizeof(rule), .num_of_specs = 1, .port = TEST_PORT },
		{ IBV_FLOW_SPEC_ETH, sizeof(rule.ethernet), .val.dst_mac = { 2, 0, 0, 0, 0, 1 },
		  .mask.dst_mac = { 255, 255, 255, 255, 255, 255 } },
	};
	struct ibv_flow *flow = ibv_create_flow(qp, &rule.attr);

	assert_non_null(flow);
	expect_ok(ibv_destroy_flow(flow));
}

static void limit_rate(struct ibv_qp *qp)
{
	struct ibv_qp_rate_limit_attr limits[] = { { 1000 }, { 25000000, 9000, 1500 }, { 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		expect_ok(ibv_modify_qp_rate_limit(qp, &limits[i]));
	expect_ok(ibv_modify_qp(qp, &(struct ibv_qp_attr){ .rate_limit = 77 }, IBV_QP_RATE_LIMIT));
}

static void run_qp(struct ibv_pd *pd, bool use_builder)
{
	const bool has_tso = device_attributes(pd->context).tso_caps.max_tso;
	struct endpoint *e = endpoint_open(&(struct endpoint_options){ .pd = pd });
	struct ibv_qp_init_attr_ex init = {
		.send_cq = e->send_cq,
		.recv_cq = e->recv_cq,
		.cap = { 16, 16, 2, 2, 64 },
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (has_tso ? IBV_QP_INIT_ATTR_MAX_TSO_HEADER : 0) |
			     (use_builder ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = pd,
		.max_tso_header = TSO_HEADER,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | (has_tso ? IBV_QP_EX_WITH_TSO : 0),
	};
	struct mlx5dv_qp layout;

	e->qp = own(ibv_create_qp_ex(pd->context, &init));
	layout = qp_layout(e->qp);
	printf("raw packets: %u sends of %u bytes in %u blocks\n", init.cap.max_send_wr,
	       init.cap.max_inline_data, layout.sq.wqe_cnt);
	enter(e->qp, IBV_QPS_INIT);
	post_receive(e, 1, 0, 1500);
	assert_int_equal(layout.dbrec[MLX5_RCV_DBR], 0);
	enter(e->qp, IBV_QPS_RTR);
	assert_int_equal(be32toh(layout.dbrec[MLX5_RCV_DBR]), 1);
	add_flow(e->qp);
	enter(e->qp, IBV_QPS_RTS);
	limit_rate(e->qp);
	post_frames(&(struct pair){ .a = e, .builder = ibv_qp_to_qp_ex(e->qp) }, &layout, has_tso);
}

void run_raw_packets(struct ibv_pd *pd)
{
	run_qp(pd, false);
	run_qp(pd, true);
}
