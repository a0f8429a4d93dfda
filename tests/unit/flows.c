// SPDX-License-Identifier: BSD-2-Clause
/* The encoding of work queues, indirection tables, flows and flow counters. */
#include <unistd.h>

#include "tests/unit/mock.h"

static struct ibv_wq *create_wq(void)
{
	struct ibv_wq_init_attr attr = { .max_wr = 10,
					 .max_sge = 2,
					 .pd = mock.pd,
					 .cq = mock.cq,
					 .comp_mask = IBV_WQ_INIT_ATTR_FLAGS,
					 .create_flags = IBV_WQ_FLAGS_SCATTER_FCS };
	static const uint32_t granted = 16, number = 0x42;
	struct ibv_wq *wq;

	mock_reply(9, &granted, sizeof(granted));
	mock_reply(11, &number, sizeof(number));
	wq = ibv_create_wq(mock.context, &attr);
	check(wq, "no WQ");
	assert_int_equal(attr.max_wr, granted);
	assert_int_equal(wq->wq_num, number);
	return wq;
}

static void work_queue_commands(void **state)
{
	struct ibv_wq_attr attr = { .attr_mask = IBV_WQ_ATTR_STATE,
				    .wq_state = IBV_WQS_RDY,
				    .flags = 9 };
	struct ibv_wq *wq = create_wq();
	const uint32_t handle = wq->handle, reported = 1;
	struct ib_uverbs_async_event_desc raw = { (uintptr_t)wq, IBV_EVENT_WQ_FATAL };
	struct ibv_async_event event;

	expect_method(12, 0, NEW(0), HANDLE(1, mock.pd->handle), HANDLE(2, mock.cq->handle),
		      VALUE(3, 8, (uintptr_t)wq), VALUE(4, 8, 0), HANDLE(5, mock.context->async_fd),
		      VALUE(6, 4, 10), VALUE(7, 4, 2), VALUE(8, 4, 2), POINTER(9, 4),
		      POINTER(10, 4), POINTER(11, 4));
	expect_ok(ibv_modify_wq(wq, &attr));
	expect_words(EX(53), 1, handle, 1, 0, 0, 0);
	assert_int_equal(wq->state, IBV_WQS_RDY);

	assert_int_equal(write(mock.async_writer, &raw, sizeof(raw)), sizeof(raw));
	expect_ok(ibv_get_async_event(mock.context, &event));
	assert_ptr_equal(event.element.wq, wq);
	ibv_ack_async_event(&event);
	mock_reply(1, &reported, sizeof(reported));
	expect_ok(ibv_destroy_wq(wq));
	expect_method(12, 1, HANDLE(0, handle), POINTER(1, 4));
}

static void receive_side_scaling_commands(void **state)
{
	struct ibv_wq *wqs[] = { create_wq(), create_wq() };
	struct ibv_rwq_ind_table_init_attr init = { .log_ind_tbl_size = 1, .ind_tbl = wqs };
	struct ibv_qp_init_attr_ex attr = { .qp_type = IBV_QPT_RAW_PACKET,
					    .comp_mask = IBV_QP_INIT_ATTR_PD |
							 IBV_QP_INIT_ATTR_IND_TABLE,
					    .pd = mock.pd };
	const uint32_t response[] = { 0, 16, 55, 66 };
	struct ibv_qp *qp;

	mock_reply(1, response, sizeof(response));
	attr.rwq_ind_tbl = ibv_create_rwq_ind_table(mock.context, &init);
	expect_words(EX(55), 0, 1, wqs[0]->handle, wqs[1]->handle);
	assert_int_equal(attr.rwq_ind_tbl->ind_tbl_num, 66);

	qp = ibv_create_qp_ex(mock.context, &attr);
	expect_method(4, 0, NEW(0), HANDLE(2, mock.pd->handle), HANDLE(6, 55),
		      VALUE(7, 8, (uintptr_t)qp), POINTER(8, 20), VALUE(9, 8, 8),
		      HANDLE(12, mock.context->async_fd), POINTER(13, 20), POINTER(14, 4));
	expect_ok(ibv_destroy_qp(qp));
	expect_ok(ibv_destroy_rwq_ind_table(attr.rwq_ind_tbl));
	expect_method(11, 0, HANDLE(0, 55));

	init.log_ind_tbl_size = 14;
	expect_null(ibv_create_rwq_ind_table(mock.context, &init), EINVAL);
	expect_ok(ibv_destroy_wq(wqs[0]) || ibv_destroy_wq(wqs[1]));
}

struct rule {
	struct ibv_flow_attr attr;
	char specs[400];
	size_t used;
};

static void add_spec(struct rule *rule, const void *spec, size_t size)
{
	memcpy(rule->specs + rule->used, spec, size);
	rule->used += size;
	rule->attr.num_of_specs++;
}

#define ADD_SPEC(rule, kind, type, ...)                                                            \
	add_spec(rule,                                                                             \
		 &(struct ibv_flow_spec_##kind){ type, sizeof(struct ibv_flow_spec_##kind),        \
						 __VA_ARGS__ },                                    \
		 sizeof(struct ibv_flow_spec_##kind))

/* The words below are those of a little-endian machine. */
static void flow_specs_move_to_the_kernels_layout(void **state)
{
	struct rule rule = { .attr = { .priority = 3, .port = 1, .flags = 2 } };
	struct ibv_qp *qp = mock_create_qp(IBV_QPT_RAW_PACKET);
	const uint32_t response[] = { 0, 88 };
	struct ibv_flow *flow;

	ADD_SPEC(&rule, eth, IBV_FLOW_SPEC_ETH, .val = { .dst_mac = { 1 }, .vlan_tag = 7 },
		 .mask.ether_type = 0xffff);
	ADD_SPEC(&rule, ipv4_ext, IBV_FLOW_SPEC_IPV4_EXT | IBV_FLOW_SPEC_INNER,
		 .val = { .dst_ip = 9, .proto = 17 }, .mask.flags = 2);
	ADD_SPEC(&rule, tcp_udp, IBV_FLOW_SPEC_UDP, .val = { 1, 2 }, .mask = { 3, 4 });
	ADD_SPEC(&rule, action_tag, IBV_FLOW_SPEC_ACTION_TAG, .tag_id = 0x77);
	ADD_SPEC(&rule, action_drop, IBV_FLOW_SPEC_ACTION_DROP);
	mock_reply(1, response, sizeof(response));
	flow = ibv_create_flow(qp, &rule.attr);
	/* clang-format off */
	expect_words(EX(50), 0, qp->handle, 0, 3 << 16 | 112, 1 << 24 | 5, 2,
		     0x20, 40, 1, 0, 0, 7 << 16, 0, 0, 0, 0xffff,
		     0x130, 32, 0, 9, 17, 0, 0, 2 << 24,
		     0x41, 16, 2 << 16 | 1, 4 << 16 | 3,
		     0x1000, 16, 0x77, 0,
		     0x1001, 8);
	/* clang-format on */
	expect_ok(ibv_destroy_flow(flow));
	expect_method(9, 0, HANDLE(0, 88));
	expect_ok(ibv_destroy_qp(qp));
}

static void padding_of_an_ipv6_spec_stays_behind(void **state)
{
	struct ibv_qp *qp = mock_create_qp(IBV_QPT_RAW_PACKET);
	struct ibv_flow_spec_ipv6 spec;
	struct rule rule = { 0 };
	struct ibv_flow *flow;

	memset(&spec, 0xff, sizeof(spec));
	spec.type = IBV_FLOW_SPEC_IPV6;
	spec.size = sizeof(spec);
	add_spec(&rule, &spec, sizeof(spec));
	flow = ibv_create_flow(qp, &rule.attr);
	expect_words(EX(50), 0, qp->handle, 0, 88, 1, 0, 0x31, 88, [8 ... 16] = ~0U, 0xffffff,
		     [18 ... 26] = ~0U, 0xffffff);
	expect_ok(ibv_destroy_flow(flow) || ibv_destroy_qp(qp));
}

static void malformed_specs_send_nothing(void **state)
{
	struct ibv_qp *qp = mock_create_qp(IBV_QPT_RAW_PACKET);
	struct ibv_flow_spec_action_drop too_short = { IBV_FLOW_SPEC_ETH, sizeof(too_short) };
	struct rule unknown = { 0 }, cut = { 0 };
	unsigned int before = mock.commands;

	ADD_SPEC(&unknown, action_drop, 0x99);
	expect_null(ibv_create_flow(qp, &unknown.attr), EINVAL);
	expect_rule("flow-spec-type");
	add_spec(&cut, &too_short, sizeof(too_short));
	expect_null(ibv_create_flow(qp, &cut.attr), EINVAL);
	expect_rule("flow-spec-size");
	assert_int_equal(mock.commands, before);
	expect_ok(ibv_destroy_qp(qp));
}

static void flow_counter_commands(void **state)
{
	struct ibv_qp *qp = mock_create_qp(IBV_QPT_RAW_PACKET);
	struct ibv_counters_init_attr init = { 0 };
	struct ibv_counters *counters = ibv_create_counters(mock.context, &init);
	const uint32_t handle = qp->handle + 1; /* the mock counts up */
	const uint64_t answer[] = { 11, 22 };
	uint64_t values[2] = { 0 };
	struct rule rule = { 0 };
	struct ibv_flow *flow;

	expect_method(15, 0, NEW(0));
	ADD_SPEC(&rule, counter_action, IBV_FLOW_SPEC_ACTION_COUNT, .counters = counters);
	flow = ibv_create_flow(qp, &rule.attr);
	expect_words(EX(50), 0, qp->handle, 0, 16, 1, 0, 0x1003, 16, handle, 0);

	mock_reply(1, answer, sizeof(answer));
	expect_ok(ibv_read_counters(counters, values, 2, IBV_READ_COUNTERS_ATTR_PREFER_CACHED));
	expect_method(15, 2, HANDLE(0, handle), POINTER(1, 16), VALUE(2, 4, 1));
	assert_memory_equal(values, answer, sizeof(answer));
	expect_ok(ibv_destroy_flow(flow) || ibv_destroy_qp(qp) || ibv_destroy_counters(counters));
	expect_method(15, 1, HANDLE(0, handle));
}

int test_flows(void)
{
	const struct CMUnitTest flows[] = {
		MOCK_TEST(work_queue_commands),
		MOCK_TEST(receive_side_scaling_commands),
		MOCK_TEST(flow_specs_move_to_the_kernels_layout),
		MOCK_TEST(padding_of_an_ipv6_spec_stays_behind),
		MOCK_TEST(malformed_specs_send_nothing),
		MOCK_TEST(flow_counter_commands),
	};

	return cmocka_run_group_tests(flows, NULL, NULL);
}
