// SPDX-License-Identifier: BSD-2-Clause
/* Opening and querying; doorbell registers; addresses; memory on the adapter. */
#include <unistd.h>

#include "fixture.h"
#include "kernel-headers/mlx5.h"
#include "tests/support/kernel.h"

static int commands_sent;

static int count_commands(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	commands_sent++;
	return kernel_forward(fd, command);
}

CASE(opening_sends_only_the_context_and_its_event_descriptor)
{
	struct ibv_device *device = device_open()->device;

	where_rdma_core("also queries the device and its ports, and allocates a UAR");
	kernel_intercept(count_commands);
	own(ibv_open_device(device));
	assert_int_equal(commands_sent, 2);
}

static int refuse_devx(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	const struct mlx5_ib_alloc_ucontext_req_v2 *request;

	if (!command_is(command, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT))
		return kernel_forward(fd, command);
	request = command_data(command, UVERBS_ATTR_UHW_IN);
	return request->flags & MLX5_IB_ALLOC_UCTX_DEVX ? EPERM : kernel_forward(fd, command);
}

CASE(a_device_without_devx_opens_unless_devx_is_demanded)
{
	struct mlx5dv_context_attr attr = { .flags = MLX5DV_CONTEXT_FLAGS_DEVX };
	struct ibv_device *device = device_open()->device;
	struct ibv_context *context;

	assert_true(mlx5dv_is_supported(device));
	own(mlx5dv_open_device(device, &attr));
	kernel_intercept(refuse_devx);
	expect_not_created(mlx5dv_open_device(device, &attr), EPERM, "call-failed");
	context = own(mlx5dv_open_device(device, NULL));
	assert_null(mlx5dv_devx_umem_reg(context, test_memory(PAGE), PAGE, 0));
	loopback(own(ibv_alloc_pd(context)));
}

/* As Linux's driver does, so a program must not count on a stale key to fail. */
CASE(next_region_gets_the_key_of_the_last_to_go)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_mr *mr = own(ibv_reg_mr(pd, test_memory(PAGE), PAGE, 0));
	uint32_t key = mr->rkey;

	cleanup_now(mr);
	mr = own(ibv_reg_mr(pd, test_memory(PAGE), PAGE, 0));
	assert_int_equal(mr->rkey, key);
}

static int grant_fixed_uars(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	int err = kernel_forward(fd, command);
	struct mlx5_ib_alloc_ucontext_resp *resp;

	if (!err && command_is(command, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT)) {
		resp = command_data(command, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX);
		resp->tot_bfregs = 16;
	}
	return err;
}

CASE(a_context_with_fixed_uars_cannot_be_imported)
{
	struct ibv_context *context = device_open();

	where_rdma_core("closes the descriptor when it refuses");
	kernel_intercept(grant_fixed_uars);
	expect_not_created(ibv_import_device(context->cmd_fd), EINVAL, "mlx5-fixed-uars");
	own(ibv_alloc_pd(context));
}

CASE(query_writes_only_the_fields_that_are_asked_for)
{
	const size_t end = offsetof(struct mlx5dv_context, sw_parsing_caps);
	struct ibv_context *context = device_open();
	struct mlx5dv_context attr;

	memset(&attr, 0xee, sizeof(attr));
	attr.comp_mask = MLX5DV_CONTEXT_MASK_CQE_COMPRESION | UINT64_C(1) << 60;
	expect_ok(mlx5dv_query_device(context, &attr));
	assert_int_equal(attr.version, 0);
	assert_int_equal(attr.comp_mask, MLX5DV_CONTEXT_MASK_CQE_COMPRESION);
	assert_true(attr.flags & MLX5DV_CONTEXT_FLAGS_CQE_V1);
	assert_true(attr.flags & MLX5DV_CONTEXT_FLAGS_BLUEFLAME);
	expect_filled((uint8_t *)&attr + end, sizeof(attr) - end, 0xee);
}

CASE(query_takes_dc_limits_from_the_firmware)
{
	struct mlx5dv_context attr = { .comp_mask = UINT64_MAX };
	struct ibv_context *context = device_open();
	struct box in = command_on(QUERY_HCA_CAP, 0);
	uint8_t *out = test_memory(2 * PAGE);

	in.bytes[7] = 1; /* the general capabilities that are in force */
	expect_ok(mlx5dv_devx_general_cmd(context, &in, 16, out, PAGE + 16));
	expect_ok(mlx5dv_query_device(context, &attr));
	assert_true(attr.comp_mask & MLX5DV_CONTEXT_MASK_MAX_DC_RD_ATOM);
	assert_false(attr.comp_mask & MLX5DV_CONTEXT_MASK_NUM_LAG_PORTS); /* it cannot bond */
	assert_int_equal(attr.max_dc_init_rd_atom, 1 << _devx_get(out + 16, 0x12a, 6));
	assert_int_equal(attr.max_dc_rd_atom, 1 << _devx_get(out + 16, 0x13a, 6));
}

CASE(query_port_knows_only_the_devices_ports)
{
	struct ibv_context *context = device_open();
	struct mlx5dv_port port = { .flags = UINT64_MAX };

	expect_ok(mlx5dv_query_port(context, TEST_PORT, &port));
	assert_int_equal(port.flags, 0); /* no embedded switch */
	expect_error(mlx5dv_query_port(context, TEST_PORT + 1, &port), EINVAL);
}

CASE(routine_probes_raise_nothing)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	char path[64];

	expect_refusal(mlx5dv_get_data_direct_sysfs_path(pd->context, path, sizeof(path)), ENODEV,
		       "");
	expect_not_created(ibv_reg_dmabuf_mr(pd, 0, PAGE, 0, -1, 0), EBADF, "");
}

static uint64_t read_cycles(struct ibv_context *context)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	expect_ok(ibv_query_rt_values_ex(context, &values));
	assert_int_equal(values.comp_mask, IBV_VALUES_MASK_RAW_CLOCK);
	return values.raw_clock.tv_nsec;
}

CASE(the_clock_runs_and_tells_the_time_of_day)
{
	struct ibv_context *context = device_open();
	uint64_t first = read_cycles(context);
	struct mlx5dv_clock_info clock;

	loopback(own(ibv_alloc_pd(context))); /* the model's clock ticks while it has a queue */
	wait_until(read_cycles(context) > first);
	expect_ok(mlx5dv_get_clock_info(context, &clock));
	assert_in_range(mlx5dv_ts_to_ns(&clock, read_cycles(context)) / NS_PER_SEC, time(NULL) - 60,
			time(NULL) + 60);
}

CASE(timestamps_convert_on_both_sides_of_a_wrap)
{
	struct mlx5dv_clock_info clock = {
		.nsec = 5000, .last_cycles = 0xfff0, .mult = 3 << 8, .shift = 8, .mask = 0xffff
	};

	assert_int_equal(mlx5dv_ts_to_ns(&clock, 0xfff0), 5000);
	assert_int_equal(mlx5dv_ts_to_ns(&clock, 0x0010), 5000 + 3 * 0x20);
	clock.last_cycles = 0x0010;
	assert_int_equal(mlx5dv_ts_to_ns(&clock, 0xfff0), 5000 - 3 * 0x20);
}

static void *register_of_new_qp(struct ibv_pd *pd, struct ibv_qp **qp)
{
	struct endpoint *e = endpoint_open(&(struct endpoint_options){ .pd = pd, .size = PAGE });

	if (qp)
		*qp = e->qp;
	return qp_layout(e->qp).bf.reg;
}

CASE(four_qps_keep_a_register_to_themselves_and_the_rest_share_twelve)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_qp *qps[4 + 2 * 12];
	void *registers[ARRAY_SIZE(qps)];

	for (size_t i = 0; i < ARRAY_SIZE(qps); i++)
		registers[i] = register_of_new_qp(pd, &qps[i]);
	for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
		int users = 0;

		for (size_t j = 0; j < ARRAY_SIZE(qps); j++)
			users += registers[j] == registers[i];
		assert_int_equal(users, i < 4 ? 1 : 2);
	}
	cleanup_now(qps[2]);
	assert_ptr_equal(register_of_new_qp(pd, NULL), registers[2]);
}

CASE(a_thread_domain_gives_its_qps_one_register)
{
	struct ibv_context *context = device_open();
	struct ibv_parent_domain_init_attr attr = { .pd = own(ibv_alloc_pd(context)) };
	struct ibv_pd *domain;
	void *reg;

	attr.td = own(ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 }));
	domain = own(ibv_alloc_parent_domain(context, &attr));
	assert_int_equal(pd_number(domain), pd_number(attr.pd));
	reg = register_of_new_qp(domain, NULL);
	assert_ptr_equal(register_of_new_qp(domain, NULL), reg);
	assert_ptr_not_equal(register_of_new_qp(attr.pd, NULL), reg);
}

CASE(without_blueflame_qps_ring_the_plain_register)
{
	struct endpoint *e;

	set_variable("MLX5_SHUT_UP_BF", "1");
	e = loopback(own(ibv_alloc_pd(device_open())));
	assert_int_equal(qp_layout(e->qp).bf.size, 0);
	post(e, IBV_WR_RDMA_WRITE, 1, 0, 8);
	expect_sent(e, 1);
}

CASE(an_address_handle_holds_the_route)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	bool is_ethernet = port_attributes(pd->context).link_layer == IBV_LINK_LAYER_ETHERNET;
	struct ibv_ah_attr attr = port_address(pd->context);
	struct mlx5dv_ah layout = { 0 };
	struct mlx5dv_obj objects = { .ah.out = &layout };

	attr.is_global = 1;
	attr.sl = 5;
	attr.static_rate = IBV_RATE_25_GBPS;
	attr.grh.flow_label = 0x12345;
	attr.grh.traffic_class = 0x60;
	attr.grh.hop_limit = 9;
	objects.ah.in = own(ibv_create_ah(pd, &attr));
	expect_ok(mlx5dv_init_obj(&objects, MLX5DV_OBJ_AH));
	assert_int_equal(layout.av->stat_rate_sl, is_ethernet ? 0x9a : 0x95); /* 30 Gb/s */
	assert_int_equal(be16toh(layout.av->rlid),
			 is_ethernet ? ibv_flow_label_to_udp_sport(0x12345) : attr.dlid);
	assert_int_equal(be32toh(layout.av->grh_gid_fl),
			 !is_ethernet << 30 | attr.grh.sgid_index << 20 | 0x12345);
	assert_int_equal(layout.av->tclass, 0x60);
	assert_int_equal(layout.av->hop_limit, 9);
	assert_memory_equal(layout.av->rgid, &attr.grh.dgid, sizeof(attr.grh.dgid));

	attr.port_num = TEST_PORT + 1;
	assert_null(ibv_create_ah(pd, &attr));
}

CASE(device_memory_is_copied_in_whole_words_and_imported)
{
	struct mlx5dv_alloc_dm_attr dv = { .type = MLX5DV_DM_TYPE_MEMIC };
	struct ibv_context *context = device_open();
	struct ibv_context *other = own(ibv_import_device(dup(context->cmd_fd)));
	struct ibv_dm *dm, *imported;
	char text[13] = "-twelve bytes", back[12];

	own(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 64 }));
	dm = own(mlx5dv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 100 }, &dv));
	expect_ok(ibv_memcpy_to_dm(dm, 88, text + 1, 12));
	imported = ibv_import_dm(other, dm->handle);
	assert_non_null(imported);
	expect_ok(ibv_memcpy_from_dm(back, imported, 88, 12));
	expect_refusal(ibv_memcpy_from_dm(back, imported, 92, 12), EFAULT, "dm-range");
	ibv_unimport_dm(imported);
	assert_memory_equal(back, text + 1, 12);

	expect_refusal(ibv_memcpy_to_dm(dm, 2, text, 4), EINVAL, "dm-alignment");
	expect_refusal(ibv_memcpy_to_dm(dm, 0, text, 6), EINVAL, "dm-alignment");
	expect_not_created(mlx5dv_dm_map_op_addr(dm, 2), EOPNOTSUPP, "mlx5-dm-operation");
	where_rdma_core("lets the range's end wrap around");
	expect_refusal(ibv_memcpy_to_dm(dm, UINT64_MAX - 3, text, 8), EFAULT, "dm-range");
}

CASE(a_dmabuf_region_takes_writes)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct dmabuf *dmabuf = own_dmabuf(2 * PAGE);
	struct ibv_mr *mr =
		own(mlx5dv_reg_dmabuf_mr(pd, PAGE, PAGE, MKEY_START, dmabuf->fd, FULL_ACCESS, 0));

	write_through(pd, mr->rkey, 0x77);
	expect_filled(dmabuf->view, PAGE, 0);
	expect_filled(dmabuf->view + PAGE, PAGE, 0x77);
}
