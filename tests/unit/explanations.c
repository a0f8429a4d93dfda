// SPDX-License-Identifier: BSD-2-Clause
/* What the core makes of a bare errno from the kernel. */
#include "tests/unit/mock.h"

static void limits_are_named(void **state)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = mock.cq, .recv_cq = mock.cq, .cap.max_recv_sge = 5, .qp_type = IBV_QPT_RC
	};

	mock_refuse(EINVAL);
	expect_null(ibv_create_cq(mock.context, 1001, NULL, NULL, 0), EINVAL);
	expect_diagnostic("ibv_create_cq: cqe is 1001", "1 to 1000");
	mock_refuse(EINVAL);
	expect_null(ibv_create_cq(mock.context, 1, NULL, NULL, 2), EINVAL);
	expect_diagnostic("comp_vector is 2", "up to 1");
	mock_refuse(EINVAL);
	expect_null(ibv_create_qp(mock.pd, &attr), EINVAL);
	expect_diagnostic("max_recv_sge is 5", "up to 4");
}

static void refusal_with_no_known_cause_names_the_call_and_errno_once(void **state)
{
	uint64_t serial = vb_last_diagnostic()->serial;

	mock_refuse(EINVAL);
	expect_null(ibv_create_cq(mock.context, 1, NULL, NULL, 0), EINVAL);
	assert_int_equal(vb_last_diagnostic()->serial, serial + 1);
	expect_rule("call-failed");
	expect_diagnostic("ibv_create_cq", "mock0", "EINVAL");
}

static void mistake_that_cannot_give_the_errno_is_not_blamed(void **state)
{
	mock_refuse(EIO);
	expect_null(ibv_reg_mr(mock.pd, &mock, 1, IBV_ACCESS_REMOTE_WRITE), EIO);
	expect_rule("device-gone");
}

static void missing_on_demand_paging_is_named_under_either_errno(void **state)
{
	static const int errors[] = { EOPNOTSUPP, EINVAL };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		mock_refuse(errors[i]);
		expect_null(ibv_reg_mr(mock.pd, &mock, 1, IBV_ACCESS_ON_DEMAND), errors[i]);
		expect_rule("odp-unsupported");
		expect_diagnostic("ibv_reg_mr", "mock0 has no on-demand paging");
	}
}

static void memory_of_another_context_is_refused(void **state)
{
	struct ibv_context *other = mock_open("mock0");
	struct ibv_dm *dm = ibv_alloc_dm(other, &(struct ibv_alloc_dm_attr){ .length = 64 });

	expect_null(ibv_reg_dm_mr(mock.pd, dm, 0, 64, IBV_ACCESS_ZERO_BASED), EINVAL);
	expect_rule("wrong-context");
	expect_ok(ibv_free_dm(dm) || ibv_close_device(other));
}

static void advice_for_too_many_ranges_names_the_limit(void **state)
{
	static struct ibv_sge ranges[4096];

	expect_ok(ibv_advise_mr(mock.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, ranges, 4095));
	expect_error(ibv_advise_mr(mock.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, ranges, 4096),
		     EINVAL);
	expect_diagnostic("num_sge is 4096", "1 to 4095");
}

static void kernel_without_ioctl_commands_is_too_old(void **state)
{
	static const int errors[] = { ENOTTY, EPROTONOSUPPORT };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		mock_refuse(errors[i]);
		expect_null(ibv_open_device(mock.context->device), errors[i]);
		expect_diagnostic("ibv_open_device", "Linux 5.10");
	}
}

static void kernel_without_counters_says_so(void **state)
{
	struct ibv_comp_cntr_init_attr attr = { 0 };

	mock_refuse(EPROTONOSUPPORT);
	expect_null(ibv_create_comp_cntr(mock.context, &attr), EOPNOTSUPP);
	expect_diagnostic("ibv_create_comp_cntr", "no completion counters");
}

static void transition_is_judged_from_the_kernels_state(void **state)
{
	static const struct {
		enum ibv_qp_type type;
		enum ibv_qp_state from, to;
		int mask;
		const char *rule, *words;
	} cases[] = {
		{ IBV_QPT_RC, IBV_QPS_ERR, IBV_QPS_INIT, 0, "qp-bad-transition", "ERR to INIT" },
		{ IBV_QPT_RC, IBV_QPS_RTS, 99, 0, "qp-bad-transition", "unknown state" },
		{ IBV_QPT_UD, IBV_QPS_RESET, IBV_QPS_INIT, IBV_QP_PORT, "qp-attr-missing",
		  "needs IBV_QP_PKEY_INDEX | IBV_QP_QKEY to" },
		{ IBV_QPT_UC, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT,
		  "qp-attr-forbidden", "take IBV_QP_TIMEOUT from" },
		{ IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_ERR, 1 << 30, "qp-attr-forbidden",
		  "0x40000000" },
		{ IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_RTS, IBV_QP_MIN_RNR_TIMER, "qp-attr-range",
		  "min_rnr_timer is 32" },
		{ IBV_QPT_UC, IBV_QPS_INIT, IBV_QPS_INIT, IBV_QP_PKEY_INDEX, "pkey-index-range",
		  "pkey_index is 128; mock0 accepts up to 127" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct ib_uverbs_query_qp_resp now = { .qp_state = cases[i].from };
		struct ibv_qp_attr attr = { .qp_state = cases[i].to,
					    .min_rnr_timer = 32,
					    .pkey_index = 128 };
		struct ibv_qp *qp = mock_create_qp(cases[i].type);

		mock_refuse(EINVAL);
		mock_reply(1, &now, sizeof(now));
		expect_error(ibv_modify_qp(qp, &attr, IBV_QP_STATE | cases[i].mask), EINVAL);
		expect_rule(cases[i].rule);
		expect_diagnostic(cases[i].words);
		expect_ok(ibv_destroy_qp(qp));
	}
}

static void srq_in_use_is_busy_whatever_the_kernel_says(void **state)
{
	struct ibv_srq_init_attr init = { .attr = { 1, 1 } };
	struct ibv_qp_init_attr attr = { .send_cq = mock.cq,
					 .recv_cq = mock.cq,
					 .srq = ibv_create_srq(mock.pd, &init),
					 .qp_type = IBV_QPT_RC };
	struct ibv_qp *qp = ibv_create_qp(mock.pd, &attr);

	expect_error(ibv_destroy_srq(attr.srq), EBUSY);
	expect_ok(ibv_destroy_qp(qp));
	expect_ok(ibv_destroy_srq(attr.srq));
}

static void empty_gid_slot_is_no_error_to_a_query(void **state)
{
	union ibv_gid gid = { .raw = { 1 } };

	mock_refuse(ENODATA);
	expect_ok(ibv_query_gid(mock.context, 1, 3, &gid));
	assert_int_equal(gid.raw[0], 0);
	expect_rule("");
}

int test_explanations(void)
{
	const struct CMUnitTest explanations[] = {
		MOCK_TEST(limits_are_named),
		MOCK_TEST(refusal_with_no_known_cause_names_the_call_and_errno_once),
		MOCK_TEST(mistake_that_cannot_give_the_errno_is_not_blamed),
		MOCK_TEST(missing_on_demand_paging_is_named_under_either_errno),
		MOCK_TEST(memory_of_another_context_is_refused),
		MOCK_TEST(advice_for_too_many_ranges_names_the_limit),
		MOCK_TEST(kernel_without_ioctl_commands_is_too_old),
		MOCK_TEST(kernel_without_counters_says_so),
		MOCK_TEST(transition_is_judged_from_the_kernels_state),
		MOCK_TEST(srq_in_use_is_busy_whatever_the_kernel_says),
		MOCK_TEST(empty_gid_slot_is_no_error_to_a_query),
	};

	return cmocka_run_group_tests(explanations, NULL, NULL);
}
