// SPDX-License-Identifier: BSD-2-Clause
/* The encoding of commands that Soft-RoCE does not have. */
#include <stdlib.h>

#include "tests/unit/mock.h"

static void completion_counter_commands(void **state)
{
	struct ibv_comp_cntr_init_attr init = { 0 };
	struct ibv_qp_attach_comp_cntr_attr attach = { .op_mask = 0x21 };
	struct ibv_qp *qp = mock_create_qp(IBV_QPT_RC);
	struct ibv_comp_cntr *cntr = ibv_create_comp_cntr(mock.context, &init);
	const uint64_t large = UINT64_C(1) << 40;
	const uint32_t handle = cntr->handle;
	uint64_t value;

	expect_method(19, 0, NEW(0));
	expect_ok(ibv_set_comp_cntr(cntr, large));
	expect_method(19, 2, HANDLE(0, handle), VALUE(1, 8, 0), VALUE(2, 8, 0), VALUE(3, 8, large));
	expect_ok(ibv_inc_comp_cntr(cntr, 2));
	expect_method(19, 2, HANDLE(0, handle), VALUE(1, 8, 0), VALUE(2, 8, 1), VALUE(3, 8, 2));
	expect_ok(ibv_set_err_comp_cntr(cntr, 3));
	expect_method(19, 2, HANDLE(0, handle), VALUE(1, 8, 1), VALUE(2, 8, 0), VALUE(3, 8, 3));
	expect_ok(ibv_inc_err_comp_cntr(cntr, 4));
	expect_method(19, 2, HANDLE(0, handle), VALUE(1, 8, 1), VALUE(2, 8, 1), VALUE(3, 8, 4));

	mock_reply(2, &large, sizeof(large));
	expect_ok(ibv_read_err_comp_cntr(cntr, &value));
	expect_method(19, 3, HANDLE(0, handle), VALUE(1, 8, 1), POINTER(2, 8));
	assert_int_equal(value, large);

	expect_ok(ibv_qp_attach_comp_cntr(qp, cntr, &attach));
	expect_method(4, 2, HANDLE(0, qp->handle), HANDLE(1, handle), VALUE(2, 4, 0x21));
	expect_ok(ibv_destroy_qp(qp));
	expect_ok(ibv_destroy_comp_cntr(cntr));
	expect_method(19, 1, HANDLE(0, handle));
}

static void counter_capabilities_hide_unknown_operations(void **state)
{
	const uint32_t counters = 7, ops = 0xffff;
	struct ibv_comp_cntr_caps caps;

	mock_reply(0, &counters, sizeof(counters));
	mock_reply(2, &ops, sizeof(ops));
	expect_ok(ibv_query_comp_cntr_caps(mock.context, &caps));
	assert_int_equal(caps.max_counters, 7);
	assert_int_equal(caps.supported_qp_attach_ops, 0x3f);
	expect_error(_ibv_query_comp_cntr_caps(mock.context, &caps, 15), EINVAL);
}

static void port_speed_command(void **state)
{
	const uint64_t answer = 4000;
	uint64_t speed;

	mock_reply(1, &answer, sizeof(answer));
	expect_ok(ibv_query_port_speed(mock.context, 300, &speed));
	expect_method(0, 7, VALUE(0, 8, 300), POINTER(1, 8));
	assert_int_equal(speed, answer);
}

static void dma_handle_goes_into_both_forms_of_registration(void **state)
{
	struct ibv_dmah_init_attr init = { 7, .cpu_id = 5, .ph = 2, .tph_mem_type = 1 };
	struct ibv_dmah *dmah = ibv_alloc_dmah(mock.context, &init);
	struct ibv_mr_init_attr attr = { .comp_mask = IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_DMAH,
					 .addr = &init,
					 .length = 8,
					 .access = 3,
					 .dmah = dmah };
	const uint32_t rkey = 0xabc;
	struct ibv_mr *mr;
	uint64_t handle;

	expect_method(17, 0, NEW(0), VALUE(1, 4, 5), VALUE(2, 0, 0), VALUE(3, 1, 2));
	assert_int_equal(mock_attr(2)->sent.attr_data.enum_data.elem_id, 1);

	mock_reply(10, &rkey, sizeof(rkey));
	mr = ibv_reg_mr_ex(mock.pd, &attr);
	handle = mock_attr(2)->sent.data;
	assert_int_equal(handle, mr->handle - 1); /* the mock counts up */
	expect_method(7, 5, NEW(0), HANDLE(1, mock.pd->handle), HANDLE(2, handle),
		      VALUE(3, 8, (uintptr_t)&init), VALUE(4, 8, (uintptr_t)&init), VALUE(5, 8, 8),
		      VALUE(6, 4, 3), POINTER(9, 4), POINTER(10, 4));
	assert_int_equal(mr->rkey, rkey);
	expect_ok(ibv_dereg_mr(mr));

	attr.comp_mask = IBV_REG_MR_MASK_FD | IBV_REG_MR_MASK_FD_OFFSET | IBV_REG_MR_MASK_IOVA |
			 IBV_REG_MR_MASK_DMAH;
	attr.fd = 44;
	attr.fd_offset = 16;
	attr.iova = 0x5010;
	mr = ibv_reg_mr_ex(mock.pd, &attr);
	expect_method(7, 5, NEW(0), HANDLE(1, mock.pd->handle), HANDLE(2, handle),
		      VALUE(3, 8, 0x5010), VALUE(5, 8, 8), VALUE(6, 4, 3), HANDLE(7, 44),
		      VALUE(8, 8, 16), POINTER(9, 4), POINTER(10, 4));
	assert_ptr_equal(mr->addr, 16);
	expect_ok(ibv_dereg_mr(mr));

	mock_refuse(EPROTONOSUPPORT);
	expect_null(ibv_reg_mr_ex(mock.pd, &attr), EOPNOTSUPP);
	expect_ok(ibv_dealloc_dmah(dmah));
	expect_method(17, 1, HANDLE(0, handle));
}

static void registration_takes_just_three_combinations_of_mask_bits(void **state)
{
	static char memory[8];

	for (uint64_t mask = 0; mask < 16; mask++) {
		struct ibv_mr_init_attr attr = { .comp_mask = mask, .addr = memory, .length = 8 };
		struct ibv_mr *mr = ibv_reg_mr_ex(mock.pd, &attr);

		if (mask == 0x2 || mask == 0x3 || mask == 0xd)
			expect_ok(mr ? ibv_dereg_mr(mr) : errno);
		else
			expect_error(mr ? 0 : errno, EINVAL);
	}
}

static void optional_access_needs_a_kernel_that_ignores_it(void **state)
{
	static char memory[8];

	for (mock.core_support = 0; mock.core_support < 2; mock.core_support++) {
		struct ibv_context *context = mock_open("mock0");
		struct ibv_pd *pd = ibv_alloc_pd(context);
		struct ibv_mr *mr = ibv_reg_mr(pd, memory, 8, 1 | IBV_ACCESS_RELAXED_ORDERING);
		uint32_t access;

		memcpy(&access, mock_attr(0)->bytes + 36, sizeof(access));
		assert_int_equal(access, mock.core_support ? 0x100001 : 1);
		expect_ok(ibv_dereg_mr(mr) || ibv_dealloc_pd(pd) || ibv_close_device(context));
	}
}

static void device_memory_commands(void **state)
{
	struct ibv_alloc_dm_attr attr = { .length = 64, .log_align_req = 3 };
	struct ibv_dm *dm = ibv_alloc_dm(mock.context, &attr);
	const uint32_t handle = dm->handle;
	struct ibv_mr *mr;

	expect_method(14, 0, NEW(0), VALUE(1, 8, 64), VALUE(2, 4, 3));
	assert_int_equal(ibv_dm_export_dmabuf_fd(dm), handle + 1); /* the mock counts up */
	expect_method(18, 0, NEW(0), VALUE(1, 8, handle));
	mr = ibv_reg_dm_mr(mock.pd, dm, 8, 16, IBV_ACCESS_ZERO_BASED);
	expect_method(7, 0, NEW(0), VALUE(1, 8, 8), VALUE(2, 8, 16), HANDLE(3, mock.pd->handle),
		      VALUE(4, 4, 32), HANDLE(5, handle), POINTER(6, 4), POINTER(7, 4));
	expect_ok(ibv_dereg_mr(mr));
	expect_ok(ibv_free_dm(dm));
	expect_method(14, 1, HANDLE(0, handle));
}

static void rate_limit_needs_the_extended_command(void **state)
{
	struct ibv_qp_rate_limit_attr attr = { .rate_limit = 5000 };
	struct ibv_qp *qp = mock_create_qp(IBV_QPT_RAW_PACKET);

	expect_ok(ibv_modify_qp_rate_limit(qp, &attr));
	expect_words(EX(26), [16] = qp->handle, 1 << 25, [28] = 5000, 0);
	expect_ok(ibv_destroy_qp(qp));
}

static void moderation_command(void **state)
{
	struct ibv_modify_cq_attr attr = { IBV_CQ_ATTR_MODERATE,
					   { .cq_count = 3, .cq_period = 9 } };

	expect_ok(ibv_modify_cq(mock.cq, &attr));
	expect_words(EX(57), mock.cq->handle, 1, 9 << 16 | 3, 0);
}

static void providers_data_and_attributes_join_the_cores(void **state)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 5,
					    .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };
	const uint64_t request = 0x1122334455667788;
	struct vb_attrs extra = { 0 };
	uint64_t response[2] = { 0 };
	struct ibv_cq *cq;

	vb_attrs_driver_data(&extra, &request, sizeof(request), response, sizeof(response));
	vb_attr_optional(vb_attrs_u32(&extra, 0x1002, 6));
	cq = ibv_cq_ex_to_cq(vb_create_cq(mock.context, &attr, &extra));
	expect_method(3, 0, NEW(0), VALUE(1, 4, 5), VALUE(2, 8, (uintptr_t)cq), VALUE(4, 4, 0),
		      VALUE(5, 4, 1), POINTER(6, 4), HANDLE(7, mock.context->async_fd),
		      VALUE(0x1000, 8, request), VALUE(0x1001, 16, (uintptr_t)response),
		      VALUE(0x1002, 4, 6));
	assert_int_equal(mock_attr(0x1000)->sent.flags, UVERBS_ATTR_F_MANDATORY);
	assert_int_equal(mock_attr(0x1002)->sent.flags, 0);
	expect_ok(ibv_destroy_cq(cq));
}

static void attributes_that_do_not_fit_send_nothing(void **state)
{
	struct vb_attrs many = { 0 }, long_one = { 0 };
	unsigned int before = mock.commands;

	for (int i = 0; i <= VB_ATTRS_MAX; i++)
		vb_attrs_u32(&many, i, 0);
	vb_attrs_out(&long_one, 1, &many, UINT16_MAX + 1);
	expect_error(vb_cmd_method(mock.context, 1, 1, &many), EINVAL);
	expect_error(vb_cmd_method(mock.context, 1, 1, &long_one), EINVAL);
	assert_int_equal(mock.commands, before);
}

static void removed_device_lets_objects_go_only_on_request(void **state)
{
	struct ibv_qp *qp = mock_create_qp(IBV_QPT_RC);

	mock_refuse(EIO);
	expect_error(ibv_destroy_qp(qp), EIO);
	expect_rule("device-gone");
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", true);
	mock_refuse(EIO);
	expect_ok(ibv_destroy_qp(qp));
	unsetenv("RDMAV_ALLOW_DISASSOC_DESTROY");
}

int test_commands(void)
{
	const struct CMUnitTest commands[] = {
		MOCK_TEST(completion_counter_commands),
		MOCK_TEST(counter_capabilities_hide_unknown_operations),
		MOCK_TEST(port_speed_command),
		MOCK_TEST(dma_handle_goes_into_both_forms_of_registration),
		MOCK_TEST(registration_takes_just_three_combinations_of_mask_bits),
		MOCK_TEST(optional_access_needs_a_kernel_that_ignores_it),
		MOCK_TEST(device_memory_commands),
		MOCK_TEST(rate_limit_needs_the_extended_command),
		MOCK_TEST(moderation_command),
		MOCK_TEST(providers_data_and_attributes_join_the_cores),
		MOCK_TEST(attributes_that_do_not_fit_send_nothing),
		MOCK_TEST(removed_device_lets_objects_go_only_on_request),
	};

	return cmocka_run_group_tests(commands, NULL, NULL);
}
