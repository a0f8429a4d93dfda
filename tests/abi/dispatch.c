/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the inline verbs do, against a made-up library. The same file is compiled with rdma-core's
 * headers too, which shows that these expectations are theirs.
 */
#include <setjmp.h>
#include <stdarg.h>

#include <infiniband/ib.h>
#include <infiniband/verbs.h>

#include <cmocka.h>

static struct verbs_context table;
static struct ibv_context *const context = &table.context;
static struct ibv_pd pd = { .context = &table.context };
static const char *called; /* the last of the functions below */
static int query_result;

#define STAND_IN(type, name, result, ...)                                                          \
	type name(__VA_ARGS__)                                                                     \
	{                                                                                          \
		called = #name;                                                                    \
		return result;                                                                     \
	}
#define assert_calls(expression, name)                                                             \
	do {                                                                                       \
		called = "";                                                                       \
		(void)(expression);                                                                \
		assert_string_equal(called, #name);                                                \
	} while (0)

/* clang-format off */
STAND_IN(struct ibv_qp *, ibv_create_qp, NULL, struct ibv_pd *p, struct ibv_qp_init_attr *a)
STAND_IN(struct ibv_srq *, ibv_create_srq, NULL, struct ibv_pd *p, struct ibv_srq_init_attr *a)
STAND_IN(int, ibv_query_device, 0, struct ibv_context *c, struct ibv_device_attr *a)
STAND_IN(int, (ibv_query_port), 0, struct ibv_context *c, uint8_t n,
	 struct _compat_ibv_port_attr *a)
STAND_IN(struct ibv_mr *, (ibv_reg_mr), NULL, struct ibv_pd *p, void *a, size_t n, int f)
STAND_IN(struct ibv_mr *, ibv_reg_mr_iova2, NULL, struct ibv_pd *p, void *a, size_t n, uint64_t i,
	 unsigned int f)
STAND_IN(static struct ibv_qp *, create_qp_ex, NULL, struct ibv_context *c,
	 struct ibv_qp_init_attr_ex *a)
STAND_IN(static struct ibv_srq *, create_srq_ex, NULL, struct ibv_context *c,
	 struct ibv_srq_init_attr_ex *a)
STAND_IN(static struct ibv_mr *, alloc_null_mr, NULL, struct ibv_pd *p)
STAND_IN(static int, bind_mw, 0, struct ibv_qp *q, struct ibv_mw *w, struct ibv_mw_bind *b)
STAND_IN(static int, query_device_ex, query_result, struct ibv_context *c,
	 const struct ibv_query_device_ex_input *i, struct ibv_device_attr_ex *a, size_t n)
/* clang-format on */

static int reset_table(void **state)
{
	table = (struct verbs_context){
		.alloc_null_mr = alloc_null_mr,
		.query_device_ex = query_device_ex,
		.create_qp_ex = create_qp_ex,
		.create_srq_ex = create_srq_ex,
		.sz = sizeof(table),
		.context = { .ops.bind_mw = bind_mw, .abi_compat = __VERBS_ABI_IS_EXTENDED },
	};
	return 0;
}

static void assert_null_mr_is_unsupported(void)
{
	errno = 0;
	assert_null(ibv_alloc_null_mr(&pd));
	assert_int_equal(errno, EOPNOTSUPP);
}

static void slot_is_used_only_if_the_library_has_it(void **state)
{
	table.sz = sizeof(table) - offsetof(struct verbs_context, alloc_null_mr);
	assert_calls(ibv_alloc_null_mr(&pd), alloc_null_mr);
	table.sz -= sizeof(void *);
	assert_null_mr_is_unsupported();

	reset_table(state);
	table.alloc_null_mr = NULL;
	assert_null_mr_is_unsupported();

	reset_table(state);
	context->abi_compat = NULL;
	assert_null_mr_is_unsupported();
}

static void empty_slots_fail_in_the_calls_own_way(void **state)
{
	struct ibv_srq srq = { .context = context };
	struct ibv_ops_wr op = { 0 }, *bad = NULL;

	assert_int_equal(ibv_post_srq_ops(&srq, &op, &bad), EOPNOTSUPP);
	assert_ptr_equal(bad, &op);
	assert_int_equal(ibv_get_srq_num(&srq, NULL), EOPNOTSUPP);
	errno = 0;
	assert_null(ibv_alloc_mw(&pd, IBV_MW_TYPE_1));
	assert_int_equal(errno, EOPNOTSUPP);
}

static void plain_queues_take_the_old_calls(void **state)
{
	struct ibv_qp_init_attr_ex qp = { .comp_mask = IBV_QP_INIT_ATTR_PD };
	struct ibv_srq_init_attr_ex srq = { .comp_mask = IBV_SRQ_INIT_ATTR_PD,
					    .srq_type = IBV_SRQT_XRC };

	assert_calls(ibv_create_qp_ex(context, &qp), ibv_create_qp);
	qp.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
	assert_calls(ibv_create_qp_ex(context, &qp), create_qp_ex);

	assert_calls(ibv_create_srq_ex(context, &srq), ibv_create_srq);
	srq.comp_mask |= IBV_SRQ_INIT_ATTR_TYPE;
	assert_calls(ibv_create_srq_ex(context, &srq), create_srq_ex);
	srq.srq_type = IBV_SRQT_BASIC;
	assert_calls(ibv_create_srq_ex(context, &srq), ibv_create_srq);
	srq.comp_mask = IBV_SRQ_INIT_ATTR_TYPE;
	assert_calls(ibv_create_srq_ex(context, &srq), create_srq_ex);
}

static void queries_fall_back_and_clear_the_newer_fields(void **state)
{
	const struct ibv_query_device_ex_input unknown = { .comp_mask = 1 };
	struct ibv_device_attr_ex device = { .max_dm_size = 1 };
	struct ibv_port_attr port = { .active_speed_ex = 1 };

	assert_int_equal(ibv_query_device_ex(context, &unknown, &device), EINVAL);
	query_result = EIO;
	assert_int_equal(ibv_query_device_ex(context, NULL, &device), EIO);
	query_result = EOPNOTSUPP;
	assert_calls(ibv_query_device_ex(context, NULL, &device), ibv_query_device);
	query_result = ENOSYS;
	assert_calls(ibv_query_device_ex(context, NULL, &device), ibv_query_device);
	assert_int_equal(device.max_dm_size, 0);

	assert_calls(ibv_query_port(context, 1, &port), (ibv_query_port));
	assert_int_equal(port.active_speed_ex, 0);
}

static void optional_access_flags_take_the_newer_call(void **state)
{
	volatile int unknown = IBV_ACCESS_LOCAL_WRITE;

	assert_calls(ibv_reg_mr(&pd, NULL, 1, IBV_ACCESS_LOCAL_WRITE), (ibv_reg_mr));
	assert_calls(ibv_reg_mr(&pd, NULL, 1, IBV_ACCESS_RELAXED_ORDERING), ibv_reg_mr_iova2);
	assert_calls(ibv_reg_mr(&pd, NULL, 1, unknown), ibv_reg_mr_iova2);
}

static void bind_mw_checks_its_arguments(void **state)
{
	struct ibv_mw mw = { .context = context, .pd = &pd, .type = IBV_MW_TYPE_2 };
	struct ibv_mw_bind bind = { 0 };
	struct ibv_mr mr = { 0 };

	assert_int_equal(ibv_bind_mw(NULL, &mw, &bind), EINVAL);
	mw.type = IBV_MW_TYPE_1;
	assert_calls(ibv_bind_mw(NULL, &mw, &bind), bind_mw);
	bind.bind_info.length = 1;
	assert_int_equal(ibv_bind_mw(NULL, &mw, &bind), EINVAL);
	bind.bind_info.mr = &mr;
	assert_int_equal(ibv_bind_mw(NULL, &mw, &bind), EPERM);
	mr.pd = &pd;
	assert_calls(ibv_bind_mw(NULL, &mw, &bind), bind_mw);
}

static void arithmetic_helpers_give_known_values(void **state)
{
	struct ib_addr address = { 0 }, any = { 0 };

	assert_int_equal(ibv_inc_rkey(0x123456ff), 0x12345600);
	assert_int_equal(ibv_inc_rkey(0xffffff01), 0xffffff02);
	assert_int_equal(ibv_flow_label_to_udp_sport(0), 0xc000);
	assert_int_equal(ibv_flow_label_to_udp_sport(0xfffff), 0xffc0);
	assert_int_equal(ibv_flow_label_to_udp_sport(0xabc12345), 0xe341);
	assert_int_equal(ibv_is_qpt_supported(1 << IBV_QPT_UD, IBV_QPT_UD), 1);
	assert_int_equal(ibv_is_qpt_supported(1 << IBV_QPT_UD, IBV_QPT_RC), 0);

	ib_addr_set(&address, 0, 0, 0, htobe32(1));
	assert_true(ib_addr_loopback(&address) && !ib_addr_any(&address));
	assert_true(ib_addr_any(&any) && !ib_addr_loopback(&any));
	assert_true(ib_addr_cmp(&any, &address) < 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(slot_is_used_only_if_the_library_has_it, reset_table),
		cmocka_unit_test_setup(empty_slots_fail_in_the_calls_own_way, reset_table),
		cmocka_unit_test_setup(plain_queues_take_the_old_calls, reset_table),
		cmocka_unit_test_setup(queries_fall_back_and_clear_the_newer_fields, reset_table),
		cmocka_unit_test_setup(optional_access_flags_take_the_newer_call, reset_table),
		cmocka_unit_test_setup(bind_mw_checks_its_arguments, reset_table),
		cmocka_unit_test(arithmetic_helpers_give_known_values),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
