/* SPDX-License-Identifier: BSD-2-Clause */
/* librdmacm on the mock host of odd_host.h. */
#include "fixture.h"
#include "odd_host.h"

static struct rdma_cm_id *id_with_qp(void)
{
	static struct ibv_cq unused;
	struct ibv_qp_init_attr attr = { .send_cq = &unused, .recv_cq = &unused };
	struct rdma_cm_id *id = id_bound(RDMA_PS_TCP, subject.ipv4);

	must(rdma_create_qp(id, NULL, &attr));
	return id;
}

static void expect_devices(const char *digits)
{
	int count;
	struct ibv_context **contexts = rdma_get_devices(&count);

	check(contexts, "rdma_get_devices: %m");
	assert_int_equal(count, strlen(digits));
	for (int i = 0; i < count; i++)
		assert_ptr_equal(contexts[i]->device, &host.devices[digits[i] - '0'].device);
	assert_null(contexts[count]);
	rdma_free_devices(contexts);
}

static void device_with_a_zero_guid_gives_enodev(void **state)
{
	struct rdma_cm_id *id;

	host.routed->guid = 0;
	id = id_open(NULL, RDMA_PS_TCP);
	expect_errno(rdma_resolve_addr(id, NULL, &subject.ipv4.any, RESOLVE_MS), ENODEV);
	expect_diagnostic("GUID is 0");
	expect_errno(rdma_bind_addr(id, &subject.ipv4.any), ENODEV);
	cleanup_all(state);

	id = id_open(channel_open(), RDMA_PS_TCP);
	must(rdma_resolve_addr(id, NULL, &subject.ipv4.any, RESOLVE_MS));
	expect_status(id, ADDR_ERROR, -ENODEV);
	assert_null(id->verbs);
}

static void devices_that_fail_to_open_are_left_out_and_retried(void **state)
{
	host.devices[0].broken = host.devices[2].broken = true;
	expect_devices("13");
	host.devices[2].broken = false;
	expect_devices("123");
	assert_int_equal(host.devices[1].open_count, 1);
}

static void no_usable_device_gives_enodev(void **state)
{
	int count = -1;

	for (int i = 0; i < ODD_DEVICES; i++)
		host.devices[i].listed = false;
	diagnostics_mark();
	expect_null(rdma_get_devices(&count), ENODEV);
	expect_diagnostic("anyverbs run");
	assert_int_equal(count, 0);
}

static void removed_device_is_closed_after_its_last_id(void **state)
{
	struct rdma_cm_id *id = id_bound(RDMA_PS_TCP, subject.ipv4);

	host.routed->listed = false;
	expect_devices("123");
	assert_int_equal(host.routed->open_count, 1);
	cleanup_now(id);
	expect_devices("123");
	assert_int_equal(host.routed->open_count, 0);
}

static void devices_that_share_a_guid_are_told_apart(void **state)
{
	host.routed = &host.devices[2];
	host.routed->guid = host.devices[0].guid;
	expect_devices("0123");
	assert_ptr_equal(id_bound(RDMA_PS_TCP, subject.ipv4)->verbs->device, &host.routed->device);
}

static void missing_device_node_names_the_module(void **state)
{
	kernel.lacks_cm_node = true;
	diagnostics_mark();
	expect_null(rdma_create_event_channel(), ENODEV);
	expect_diagnostic("/dev/infiniband/rdma_cm", "rdma_ucm");
}

static void expect_ece_settles_on(struct ibv_ece peer, uint32_t options)
{
	struct rdma_cm_id *id;

	host.device_ece = (struct ibv_ece){ 0x2c9, 0x6 };
	host.peer_ece = peer;
	id = id_with_qp();
	must(rdma_connect(id, NULL));
	assert_memory_equal(&host.sent_ece, &host.device_ece, sizeof(peer));
	expect(id, ESTABLISHED);
	assert_int_equal(host.sent_ece.options, options);
	cleanup_all(NULL);
}

static void managed_qp_keeps_the_ece_options_that_both_ends_have(void **state)
{
	expect_ece_settles_on((struct ibv_ece){ 0x2c9, 0x3 }, 0x2);
	expect_ece_settles_on((struct ibv_ece){ 0x777, 0x3 }, 0);
	expect_ece_settles_on((struct ibv_ece){ 0 }, 0);
}

static void iwarp_takes_more_private_data_and_closes_by_draining(void **state)
{
	uint8_t data[UINT8_MAX] = { 0 };
	struct rdma_cm_id *id;

	host.routed->device.transport_type = IBV_TRANSPORT_IWARP;
	id = id_with_qp();
	must(rdma_connect(id, &(struct rdma_conn_param){ data, sizeof(data) }));
	assert_int_equal(host.sent_private_data, sizeof(data));
	expect(id, ESTABLISHED);
	must(rdma_disconnect(id));
	assert_int_equal(id->qp->state, IBV_QPS_SQD);
}

static void user_event_carries_its_status_and_argument(void **state)
{
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_TCP);

	must(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, -7, 0x1122334455667788));
	assert_int_equal(expect_status(id, USER, -7)->param.arg, 0x1122334455667788);
}

static void name_lookup_ends_in_an_event(void **state)
{
	struct rdma_addrinfo *info, numeric = { .ai_flags = RAI_NUMERICHOST };
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_TCP);

	must(rdma_resolve_addrinfo(id, "192.0.2.1", "80", &numeric));
	expect_errno(rdma_resolve_addrinfo(id, "192.0.2.2", "80", &numeric), EBUSY);
	expect_errno(rdma_query_addrinfo(id, &info), ENOENT);
	expect(id, ADDRINFO_RESOLVED);
	must(rdma_query_addrinfo(id, &info));
	expect_address(info->ai_dst_addr, address_with_port(subject.ipv4, htobe16(80)));
	rdma_freeaddrinfo(info);

	must(rdma_resolve_addrinfo(id, "not a number", NULL, &numeric));
	expect_status(id, ADDRINFO_ERROR, -ENOENT);
	/* The id ends with this one under way. */
	must(rdma_resolve_addrinfo(id, "192.0.2.1", NULL, &numeric));
}

static void expect_both_servers(struct rdma_addrinfo *list)
{
	int servers = 0;

	for (const struct rdma_addrinfo *info = list; info; info = info->ai_next) {
		const struct sockaddr_ib *address = (const struct sockaddr_ib *)info->ai_dst_addr;

		assert_int_equal(info->ai_family, AF_IB);
		assert_int_equal(info->ai_port_space, RDMA_PS_IB);
		assert_int_equal(be64toh(address->sib_sid), ODD_SERVICE_ID);
		assert_int_equal(be16toh(address->sib_pkey), 0x8001);
		assert_int_equal(address->sib_addr.sib_raw[15], ++servers);
	}
	assert_int_equal(servers, 2);
	rdma_freeaddrinfo(list);
}

static void subnet_administrator_is_asked_by_name_or_id(void **state)
{
	static const char *const services[] = { ODD_SERVICE_NAME, "0x1000000000004242" };
	struct rdma_addrinfo *info, hints = { .ai_flags = RAI_SA };
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_IB);

	expect_errno(rdma_resolve_addrinfo(id, NULL, ODD_SERVICE_NAME, &hints), EINVAL);
	expect_diagnostic("no device");
	must(rdma_bind_addr(id, &subject.ipv4.any));
	expect_errno(rdma_resolve_addrinfo(id, "node", ODD_SERVICE_NAME, &hints), EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
		must(rdma_resolve_addrinfo(id, NULL, services[i], &hints));
		expect(id, ADDRINFO_RESOLVED);
		must(rdma_query_addrinfo(id, &info));
		expect_both_servers(info);
	}
	must(rdma_resolve_addrinfo(id, NULL, "unknown", &hints));
	expect_status(id, ADDRINFO_ERROR, -ENXIO);
}

static void getaddrinfo_asks_on_infiniband_ports_only(void **state)
{
	struct rdma_addrinfo *info, hints = { .ai_flags = RAI_SA };

	for (int i = 0; i < ODD_DEVICES; i++)
		host.devices[i].device.transport_type = IBV_TRANSPORT_IWARP;
	expect_errno(rdma_getaddrinfo(NULL, ODD_SERVICE_NAME, &hints, &info), ENODEV);
	expect_diagnostic("no InfiniBand port");
	host.routed = &host.devices[2];
	host.routed->device.transport_type = IBV_TRANSPORT_IB;
	must(rdma_getaddrinfo(NULL, ODD_SERVICE_NAME, &hints, &info));
	expect_both_servers(info);
}

/* Removing every device makes the library close what the last test left open. */
static int fresh_host(void **state)
{
	for (int i = 0; i < ODD_DEVICES; i++)
		host.devices[i].listed = false;
	rdma_free_devices(rdma_get_devices(NULL));
	odd_host_reset();
	return 0;
}

#define ODD_TEST(function) cmocka_unit_test_setup_teardown(function, fresh_host, cleanup_all)

int main(void)
{
	static const struct CMUnitTest tests[] = {
		ODD_TEST(device_with_a_zero_guid_gives_enodev),
		ODD_TEST(devices_that_fail_to_open_are_left_out_and_retried),
		ODD_TEST(no_usable_device_gives_enodev),
		ODD_TEST(removed_device_is_closed_after_its_last_id),
		ODD_TEST(devices_that_share_a_guid_are_told_apart),
		ODD_TEST(missing_device_node_names_the_module),
		ODD_TEST(managed_qp_keeps_the_ece_options_that_both_ends_have),
		ODD_TEST(iwarp_takes_more_private_data_and_closes_by_draining),
		ODD_TEST(user_event_carries_its_status_and_argument),
		ODD_TEST(name_lookup_ends_in_an_event),
		ODD_TEST(subnet_administrator_is_asked_by_name_or_id),
		ODD_TEST(getaddrinfo_asks_on_infiniband_ports_only),
	};

	subject.ipv4 = address_parse("192.0.2.1");
	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
