// SPDX-License-Identifier: BSD-2-Clause
/* Devices that only netlink describes, and that Soft-RoCE never is. */
#include <linux/netlink.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/netlink.h"
#include "tests/unit/mock.h"

#define PUT(reply, id, type, value) netlink_put(reply, id, &(type){ value }, sizeof(type))

static void answer(int fd, const struct netlink_request *reply)
{
	assert_int_equal(send(fd, reply, reply->header.nlmsg_len, 0), reply->header.nlmsg_len);
}

static void answer_device(int fd, uint32_t index, const char *name, bool is_smi)
{
	struct netlink_request reply = netlink_request(0x1401, NLM_F_MULTI, NULL, 0);

	PUT(&reply, 1, uint32_t, index);
	netlink_put(&reply, 2, name, strlen(name) + 1);
	PUT(&reply, 3, uint32_t, 300); /* ports */
	PUT(&reply, 6, uint64_t, 0x1122);
	PUT(&reply, 14, uint8_t, IBV_NODE_CA);
	if (is_smi)
		PUT(&reply, 99, uint8_t, 1);
	answer(fd, &reply);
}

/* The answers wait in a socket pair before the questions are asked. */
static struct ibv_device **list_with_smi_device(int *count)
{
	struct netlink_request reply;
	struct ibv_device **list;
	int ends[2];

	expect_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends));
	answer_device(ends[1], 4, "smi0", true);
	answer_device(ends[1], 5, "mock0", false);
	reply = netlink_request(NLMSG_DONE, NLM_F_MULTI, NULL, 0);
	answer(ends[1], &reply);
	reply = netlink_request(0x140f, 0, NULL, 0);
	netlink_put(&reply, 70, "uverbs0", sizeof("uverbs0"));
	PUT(&reply, 71, uint64_t, 3);
	PUT(&reply, 73, uint32_t, 77);
	answer(ends[1], &reply);

	mock.netlink = ends[0];
	list = ibv_get_device_list(count);
	close(ends[1]);
	return list;
}

static void smi_device_is_left_out_in_silence(void **state)
{
	struct ibv_device **list;
	int count;

	diagnostics_mark();
	list = list_with_smi_device(&count);
	expect_rule("");
	assert_int_equal(count, 1);
	assert_int_equal(ibv_get_device_index(list[0]), 5);
	ibv_free_device_list(list);
}

static void extended_port_count_goes_past_255(void **state)
{
	struct ibv_device **list = list_with_smi_device(NULL);
	struct ibv_context *context = ibv_open_device(list[0]);
	struct ibv_device_attr_ex attr;

	mock.device.base.phys_port_cnt = 255;
	expect_ok(ibv_query_device_ex(context, NULL, &attr));
	assert_int_equal(attr.orig_attr.phys_port_cnt, 255);
	assert_int_equal(attr.phys_port_cnt_ex, 300);
	expect_ok(ibv_close_device(context));
	ibv_free_device_list(list);
}

int test_netlink(void)
{
	const struct CMUnitTest tests[] = {
		MOCK_TEST(smi_device_is_left_out_in_silence),
		MOCK_TEST(extended_port_count_goes_past_255),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
