// SPDX-License-Identifier: BSD-2-Clause
/* The limits that CMakeLists.txt lowers with `anyverbs run --limit`. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/diagnostics.h"
#include "tests/support/traffic.h"

#define TEST(function) cmocka_unit_test_teardown(function, cleanup_all)

enum {
	MEMLOCK = 64 << 10
};

static _Alignas(MEMLOCK) char memory[2 * MEMLOCK];

static void limits_are_reported_and_never_raised(void **state)
{
	struct ibv_device_attr attr = device_attributes(device_open()).orig_attr;
	struct rlimit limit;

	assert_int_equal(attr.max_pd, 2);
	assert_int_equal(attr.max_qp_wr, 64);
	assert_int_equal(attr.max_cqe, (1 << 22) - 1);
	expect_ok(getrlimit(RLIMIT_MEMLOCK, &limit));
	assert_true(limit.rlim_cur <= MEMLOCK);
}

static void limits_are_enforced(void **state)
{
	struct ibv_context *context = device_open();
	struct ibv_pd *pd = own(ibv_alloc_pd(context));
	struct ibv_cq *cq = own(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr attr = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC };

	own(ibv_alloc_pd(context));
	expect_null(ibv_alloc_pd(context), ENOMEM);
	attr.cap = (struct ibv_qp_cap){ .max_send_wr = 65 };
	expect_null(ibv_create_qp(pd, &attr), EINVAL);
	expect_diagnostic("max_send_wr", "65", "64");
	attr.cap = (struct ibv_qp_cap){ .max_inline_data = 1 };
	expect_null(ibv_create_qp(pd, &attr), EINVAL);
	attr.cap = (struct ibv_qp_cap){ .max_send_wr = 64 };
	attr.cap.max_send_sge = 1;
	own(ibv_create_qp(pd, &attr));
	assert_int_equal(attr.cap.max_inline_data, 0);
}

static void memlock_counts_pages_of_regions_and_queues(void **state)
{
	struct ibv_context *context = device_open();
	struct ibv_pd *pd = own(ibv_alloc_pd(context));
	struct ibv_mr *mr;

	expect_null(ibv_reg_mr(pd, memory + 1, MEMLOCK, 0), ENOMEM);
	expect_diagnostic("RLIMIT_MEMLOCK", "65536", "ulimit -l");
	expect_null(ibv_create_cq(context, 2000, NULL, NULL, 0), ENOMEM);
	expect_diagnostic("ibv_create_cq", "RLIMIT_MEMLOCK");

	mr = ibv_reg_mr(pd, memory, MEMLOCK, 0);
	assert_non_null(mr);
	expect_null(ibv_reg_mr(pd, memory, 1, 0), ENOMEM);
	expect_null(ibv_create_cq(device_open(), 1, NULL, NULL, 0), ENOMEM);
	own(ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_ON_DEMAND));
	expect_ok(ibv_dereg_mr(mr));
	own(ibv_reg_mr(pd, memory, MEMLOCK, 0));
}

/* Receives that are flushed fill the CQ, which then cannot shrink. */
static void failed_resize_keeps_its_charge(void **state)
{
	struct ibv_context *context = device_open();
	struct ibv_pd *pd = own(ibv_alloc_pd(context));
	struct ibv_cq *cq = own(ibv_create_cq(context, MEMLOCK / 2 / 64, NULL, NULL, 0));
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .cap.max_recv_wr = 8, .qp_type = IBV_QPT_RC
	};
	struct ibv_qp *qp = own(ibv_create_qp(pd, &attr));
	struct ibv_qp_attr init = { IBV_QPS_INIT, .port_num = TEST_PORT };
	struct ibv_recv_wr receive = { 0 }, *bad;

	expect_ok(ibv_modify_qp(
		qp, &init, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS));
	expect_ok(ibv_modify_qp(qp, &(struct ibv_qp_attr){ IBV_QPS_ERR }, IBV_QP_STATE));
	for (int i = 0; i < 8; i++)
		expect_ok(ibv_post_recv(qp, &receive, &bad));
	expect_error(ibv_resize_cq(cq, 1), EINVAL);
	expect_null(ibv_reg_mr(pd, memory, MEMLOCK / 2, 0), ENOMEM);
}

static void pin_everything(struct peer *test, void *unused)
{
	own(ibv_reg_mr(own(ibv_alloc_pd(device_open())), memory, MEMLOCK, 0));
}

static void each_process_has_its_own_allowance(void **state)
{
	struct peer peer;

	pin_everything(NULL, NULL);
	peer_fork(&peer, pin_everything, NULL);
	peer_join(&peer);
}

static void deregister_for_the_owner(struct peer *owner, void *argument)
{
	const struct ibv_mr *theirs = argument;
	struct ibv_context *context = own(ibv_import_device(dup(theirs->context->cmd_fd)));
	struct ibv_pd *pd = ibv_import_pd(context, theirs->pd->handle);
	struct ibv_pd *private = own(ibv_alloc_pd(device_open()));

	assert_non_null(pd);
	own(ibv_reg_mr(private, memory, MEMLOCK, 0));
	expect_ok(ibv_dereg_mr(ibv_import_mr(pd, theirs->handle)));
	expect_null(ibv_reg_mr(private, memory, 1, 0), ENOMEM);
	ibv_unimport_pd(pd);
}

static void deregistration_credits_the_process_that_registered(void **state)
{
	struct ibv_context *context = device_open();
	struct ibv_pd *pd = own(ibv_alloc_pd(context)), *other = own(ibv_alloc_pd(device_open()));
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, MEMLOCK, 0);
	struct peer peer;

	assert_non_null(mr);
	peer_fork(&peer, deregister_for_the_owner, mr);
	peer_join(&peer);
	ibv_unimport_mr(mr);
	own(ibv_reg_mr(other, memory, MEMLOCK, 0));

	/* Closing the context gives no second credit. */
	cleanup_now(pd);
	cleanup_now(context);
	expect_null(ibv_reg_mr(other, memory, 1, 0), ENOMEM);
}

static void register_in_parents_pd(struct peer *parent, void *argument)
{
	const struct ibv_pd *theirs = argument;
	struct ibv_context *context = own(ibv_import_device(dup(theirs->context->cmd_fd)));
	struct ibv_mr *mr = ibv_reg_mr(ibv_import_pd(context, theirs->handle), memory, MEMLOCK, 0);

	assert_non_null(mr);
	peer_send(parent, &mr->handle, sizeof(mr->handle));
	peer_meet(parent);
}

static void stay_at_the_limit(struct peer *parent, void *unused)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));

	own(ibv_reg_mr(pd, memory, MEMLOCK, 0));
	peer_meet(parent);
	peer_meet(parent);
	expect_null(ibv_reg_mr(pd, memory, 1, 0), ENOMEM);
}

static void dead_owners_credit_does_not_go_to_its_successor(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct peer owner, successor;
	struct ibv_mr *mr;
	uint32_t handle;

	peer_fork(&owner, register_in_parents_pd, pd);
	peer_receive(&owner, &handle, sizeof(handle));
	mr = ibv_import_mr(pd, handle);
	assert_non_null(mr);
	peer_kill(&owner);
	peer_fork(&successor, stay_at_the_limit, NULL);
	peer_meet(&successor);
	expect_ok(ibv_dereg_mr(mr));
	peer_meet(&successor);
	peer_join(&successor);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(limits_are_reported_and_never_raised),
		TEST(limits_are_enforced),
		TEST(memlock_counts_pages_of_regions_and_queues),
		TEST(failed_resize_keeps_its_charge),
		TEST(each_process_has_its_own_allowance),
		TEST(deregistration_credits_the_process_that_registered),
		TEST(dead_owners_credit_does_not_go_to_its_successor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
