// SPDX-License-Identifier: BSD-2-Clause
/* The device, its port, and the GID and P_Key tables describe themselves consistently. */
#include <endian.h>

#include "suite.h"

CASE(open_device_outlives_the_device_list)
{
	int count = -1, seen = 0;
	struct ibv_device **devices = ibv_get_device_list(&count);
	struct ibv_context *context = NULL;

	check(devices, "ibv_get_device_list: %m");
	for (; devices[seen]; seen++)
		if (!strcmp(ibv_get_device_name(devices[seen]), adapter.name))
			context = own(ibv_open_device(devices[seen]));
	assert_int_equal(seen, count);
	ibv_free_device_list(devices);

	check(context, "the device is not in the list");
	assert_string_equal(ibv_get_device_name(context->device), adapter.name);
	assert_int_equal(ibv_get_device_guid(context->device), adapter.attr.node_guid);
	assert_true(context->num_comp_vectors >= 1);
}

CASE(plain_and_extended_attributes_agree)
{
	struct ibv_device_attr attr;

	expect_ok(ibv_query_device(device_open(), &attr));
	assert_memory_equal(&attr, &adapter.attr,
			    offsetof(struct ibv_device_attr, phys_port_cnt) + 1);
	assert_true(attr.max_qp > 0 && attr.max_cq > 0 && attr.max_mr > 0 && attr.max_pd > 0);
	assert_true(attr.max_qp_wr > 0 && attr.max_cqe > 0 && attr.max_sge > 0);
	assert_true(attr.phys_port_cnt >= 1);
}

CASE(extended_query_refuses_an_unknown_mask)
{
	struct ibv_query_device_ex_input input = { .comp_mask = 1U << 30 };
	struct ibv_device_attr_ex attr;

	/* The header refuses this by itself, so no library can explain it. */
	assert_int_equal(ibv_query_device_ex(device_open(), &input, &attr), EINVAL);
}

CASE(port_is_active)
{
	assert_int_equal(adapter.port.state, IBV_PORT_ACTIVE);
	assert_in_range(adapter.port.active_mtu, IBV_MTU_256, adapter.port.max_mtu);
	assert_true(adapter.port.gid_tbl_len >= 1 && adapter.port.pkey_tbl_len >= 1);
	if (adapter.port.link_layer == IBV_LINK_LAYER_INFINIBAND)
		assert_in_range(adapter.port.lid, 1, 0xbfff);
	else
		assert_int_equal(adapter.port.lid, 0);
}

CASE(ports_out_of_range_are_refused)
{
	struct ibv_context *context = device_open();
	struct ibv_port_attr port;

	expect_error(ibv_query_port(context, 0, &port), EINVAL);
	expect_error(ibv_query_port(context, adapter.attr.phys_port_cnt + 1, &port), EINVAL);
}

CASE(three_gid_queries_agree)
{
	struct ibv_context *context = device_open();
	size_t room = (size_t)adapter.port.gid_tbl_len * adapter.attr.phys_port_cnt;
	struct ibv_gid_entry *table = test_memory(room * sizeof(*table)), entry;
	ssize_t count = ibv_query_gid_table(context, table, room, 0);
	union ibv_gid gid;

	assert_in_range(count, 1, room);
	for (ssize_t i = 0; i < count; i++) {
		expect_ok(ibv_query_gid_ex(context, table[i].port_num, table[i].gid_index, &entry,
					   0));
		assert_memory_equal(&entry, &table[i], sizeof(entry));
		expect_ok(ibv_query_gid(context, entry.port_num, entry.gid_index, &gid));
		assert_memory_equal(&gid, &entry.gid, sizeof(gid));
		assert_int_equal(entry.gid_type != IBV_GID_TYPE_IB,
				 adapter.port.link_layer == IBV_LINK_LAYER_ETHERNET);
	}
	expect_failure(ibv_query_gid_table(context, table, count - 1, 0) < 0);
}

CASE(gid_queries_check_their_arguments)
{
	struct ibv_context *context = device_open();
	struct ibv_gid_entry entry;

	assert_int_equal(ibv_query_gid(context, TEST_PORT, adapter.port.gid_tbl_len, &entry.gid),
			 -1);
	expect_error(ibv_query_gid_ex(context, TEST_PORT, adapter.port.gid_tbl_len, &entry, 0),
		     EINVAL);
	expect_error(ibv_query_gid_ex(context, adapter.attr.phys_port_cnt + 1, 0, &entry, 0),
		     EINVAL);
	expect_error(ibv_query_gid_ex(context, TEST_PORT, 0, &entry, 1U << 30), EINVAL);
}

CASE(default_pkey_is_found_by_index_and_by_value)
{
	struct ibv_context *context = device_open();
	__be16 pkey;

	expect_ok(ibv_query_pkey(context, TEST_PORT, 0, &pkey));
	assert_int_equal(be16toh(pkey) & 0x7fff, 0x7fff);
	assert_int_equal(ibv_get_pkey_index(context, TEST_PORT, pkey), 0);
	assert_int_equal(ibv_get_pkey_index(context, TEST_PORT, htobe16(0x1234)), -1);
	assert_int_equal(ibv_query_pkey(context, TEST_PORT, adapter.port.pkey_tbl_len, &pkey), -1);
}

CASE(port_speed_is_reported)
{
	struct ibv_context *context = device_open();
	uint64_t speed = 0;
	int error = ibv_query_port_speed(context, TEST_PORT, &speed);

	need(!is_unsupported(error), "the port speed query");
	expect_ok(error);
	assert_true(speed >= 25); /* one lane of SDR */
	expect_error(ibv_query_port_speed(context, adapter.attr.phys_port_cnt + 1, &speed), EINVAL);
}
