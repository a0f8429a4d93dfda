// SPDX-License-Identifier: BSD-2-Clause
/* Lowered limits are what ibv_query_device reports, however a provider rounds its queues. */
#include "tests/support/traffic.h"

#define TEST(function) cmocka_unit_test_teardown(function, cleanup_all)

static void cq_takes_its_limit_and_no_more(void **state)
{
	struct ibv_context *context = device_open();
	int limit = device_attributes(context).orig_attr.max_cqe;

	assert_in_range(limit, 1, 100);
	own(ibv_create_cq(context, limit, NULL, NULL, 0));
	expect_null(ibv_create_cq(context, limit + 1, NULL, NULL, 0), EINVAL);
}

static void qp_takes_its_limits_and_no_more(void **state)
{
	struct ibv_context *context = device_open();
	struct ibv_device_attr limits = device_attributes(context).orig_attr;
	struct ibv_pd *pd = own(ibv_alloc_pd(context));
	struct ibv_cq *cq = own(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr attr = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD };
	uint32_t depth = limits.max_qp_wr, sges = limits.max_sge;

	assert_in_range(depth, 1, 100);
	attr.cap = (struct ibv_qp_cap){ depth + 1, 1, 1, 1 };
	expect_null(ibv_create_qp(pd, &attr), EINVAL);
	attr.cap = (struct ibv_qp_cap){ 1, depth + 1, 1, 1 };
	expect_null(ibv_create_qp(pd, &attr), EINVAL);
	attr.cap = (struct ibv_qp_cap){ depth, depth, 1, 1 };
	own(ibv_create_qp(pd, &attr));
	attr.cap = (struct ibv_qp_cap){ 1, 1, sges, sges };
	own(ibv_create_qp(pd, &attr));
	attr.cap = (struct ibv_qp_cap){ 1, 1, 1, 1 };
	expect_null(ibv_create_qp(pd, &attr), ENOMEM);
}

static void srq_takes_its_limits_and_no_more(void **state)
{
	struct ibv_context *context = device_open();
	struct ibv_device_attr limits = device_attributes(context).orig_attr;
	struct ibv_srq_init_attr attr = { .attr = { limits.max_srq_wr + 1, 1 } };
	struct ibv_pd *pd = own(ibv_alloc_pd(context));

	expect_null(ibv_create_srq(pd, &attr), limits.max_srq ? EINVAL : EOPNOTSUPP);
	attr.attr = (struct ibv_srq_attr){ limits.max_srq_wr, limits.max_srq_sge };
	if (limits.max_srq)
		own(ibv_create_srq(pd, &attr));
}

/* EFA's providers find a QP by its number modulo max_qp, and numbers span the whole fabric. */
static void max_qp_is_reported_unless_it_sizes_a_table(void **state)
{
	struct ibv_context *context = device_open();
	bool efa = context->device->node_type == IBV_NODE_UNSPECIFIED;

	assert_int_equal(device_attributes(context).orig_attr.max_qp == 2, !efa);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(cq_takes_its_limit_and_no_more),
		TEST(qp_takes_its_limits_and_no_more),
		TEST(srq_takes_its_limits_and_no_more),
		TEST(max_qp_is_reported_unless_it_sizes_a_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
