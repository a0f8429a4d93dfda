// SPDX-License-Identifier: BSD-2-Clause
/* What flow rules tell the driver about their counters. The test plays the kernel. */
#include "fixture.h"
#include "kernel-headers/mlx5.h"
#include "tests/support/kernel.h"

#define EXTENDED(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)

static struct mlx5_ib_flow_counters_desc points[4];
static uint32_t point_count;

static int steer(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	const struct ib_uverbs_attr *driver_data = command_attr(command, UVERBS_ATTR_UHW_IN);
	const struct mlx5_ib_create_flow *request;

	if (command->object_id == UVERBS_OBJECT_COUNTERS ||
	    command->object_id == UVERBS_OBJECT_FLOW)
		return 0;
	if (!command_is_numbered(command, EXTENDED(CREATE_FLOW)))
		return kernel_forward(fd, command);
	point_count = 0;
	if (!driver_data || driver_data->len <= sizeof(*request))
		return 0;
	request = u64_to_pointer(driver_data->data);
	if (!request->ncounters_data)
		return 0;
	point_count = request->data[0].ncounters;
	assert_in_range(point_count, 1, ARRAY_SIZE(points));
	memcpy(points, request->data[0].counters_data, point_count * sizeof(*points));
	return 0;
}

static struct ibv_flow *count_flow(struct ibv_qp *qp, struct ibv_counters *counters, int times)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_counter_action counts[2];
	} __attribute__((packed, aligned(8)))
	rule = { .attr = { .num_of_specs = times, .port = TEST_PORT } };

	for (int i = 0; i < times; i++)
		rule.counts[i] =
			(struct ibv_flow_spec_counter_action){ IBV_FLOW_SPEC_ACTION_COUNT,
							       sizeof(rule.counts[0]), counters };
	return ibv_create_flow(qp, (void *)&rule);
}

CASE(the_first_flow_binds_its_counters_points)
{
	struct ibv_qp *qp = endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_UD })->qp;
	struct ibv_counter_attach_attr bytes = { IBV_COUNTER_BYTES, 5 };
	struct ibv_counter_attach_attr packets = { IBV_COUNTER_PACKETS, 2 };
	struct ibv_flow *first, *second;
	struct ibv_counters *counters;

	kernel_intercept(steer);
	counters = ibv_create_counters(qp->context, &(struct ibv_counters_init_attr){ 0 });
	assert_non_null(counters);
	expect_ok(ibv_attach_counters_point_flow(counters, &bytes, NULL));

	first = count_flow(qp, counters, 1);
	assert_int_equal(point_count, 1);
	second = count_flow(qp, counters, 1);
	assert_int_equal(point_count, 0);
	expect_refusal(ibv_attach_counters_point_flow(counters, &packets, first), EOPNOTSUPP,
		       "mlx5-counters-bound");
	expect_ok(ibv_destroy_flow(first));
	expect_refusal(ibv_attach_counters_point_flow(counters, &packets, NULL), EBUSY,
		       "mlx5-counters-bound");
	expect_ok(ibv_destroy_flow(second));

	expect_ok(ibv_attach_counters_point_flow(counters, &packets, NULL));
	expect_ok(ibv_destroy_flow(count_flow(qp, counters, 1)));
	assert_int_equal(point_count, 2);
	for (int i = 0; i < 2; i++)
		assert_int_equal(points[i].index,
				 points[i].description == IBV_COUNTER_BYTES ? 5 : 2);
	assert_int_not_equal(points[0].index, points[1].index);
	expect_ok(ibv_destroy_counters(counters));
}

CASE(a_flow_counts_once_and_only_with_points)
{
	struct ibv_qp *qp = endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_UD })->qp;
	struct ibv_counters *counters;

	where_rdma_core("hangs in a later call on the counters");
	kernel_intercept(steer);
	counters = ibv_create_counters(qp->context, &(struct ibv_counters_init_attr){ 0 });
	expect_not_created(count_flow(qp, counters, 1), EINVAL, "mlx5-flow-counters");
	expect_ok(ibv_attach_counters_point_flow(counters, &(struct ibv_counter_attach_attr){ 0 },
						 NULL));
	expect_not_created(count_flow(qp, counters, 2), EINVAL, "mlx5-flow-counters");
	expect_ok(ibv_destroy_counters(counters));
}
