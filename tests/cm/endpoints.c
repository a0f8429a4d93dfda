/* SPDX-License-Identifier: BSD-2-Clause */
/* Address lookup, and the synchronous endpoints made from its results. */
#include "fixture.h"

#include <anyverbs/diagnostics.h>
#include <netdb.h>
#include <stdio.h>

static int free_info(void *info)
{
	rdma_freeaddrinfo(info);
	return 0;
}

static struct rdma_addrinfo *look_up(const char *node, __be16 port, struct rdma_addrinfo hints)
{
	struct rdma_addrinfo *info;
	char service[8];

	snprintf(service, sizeof(service), "%u", be16toh(port));
	assert_int_equal(rdma_getaddrinfo(node, service, &hints, &info), 0);
	return cleanup_add(info, free_info, "rdma_getaddrinfo");
}

static struct rdma_cm_id *endpoint_for(struct rdma_addrinfo *info)
{
	struct ibv_qp_init_attr attr = qp_wanted(0);
	struct rdma_cm_id *id;

	must(rdma_create_ep(&id, info, NULL, &attr));
	return id_own(id);
}

static void lookup_gives_a_source_or_a_destination(void **state)
{
	static const char *const nodes[] = { "192.0.2.7", "2001:db8::7" };
	const __be16 port = htobe16(7471);

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		union address expected = address_with_port(address_parse(nodes[i]), port);
		struct rdma_addrinfo *active = look_up(nodes[i], port, (struct rdma_addrinfo){ 0 });
		struct rdma_addrinfo *passive =
			look_up(nodes[i], port, (struct rdma_addrinfo){ .ai_flags = RAI_PASSIVE });

		assert_int_equal(active->ai_family, expected.any.sa_family);
		expect_address(active->ai_dst_addr, expected);
		assert_int_equal(active->ai_src_len, 0);
		assert_null(active->ai_next);
		expect_address(passive->ai_src_addr, expected);
		assert_int_equal(passive->ai_dst_len, 0);
		assert_int_equal(passive->ai_flags, RAI_PASSIVE);
	}
	expect_address(look_up(NULL, port,
			       (struct rdma_addrinfo){ .ai_flags = RAI_PASSIVE | RAI_FAMILY,
						       .ai_family = AF_INET })
			       ->ai_src_addr,
		       address_with_port(address_parse("0.0.0.0"), port));
}

static void qp_type_and_port_space_imply_each_other(void **state)
{
	static const struct {
		int qp_type, port_space;
	} rows[][2] = {
		{ { 0, 0 }, { IBV_QPT_RC, RDMA_PS_TCP } },
		{ { IBV_QPT_UD, 0 }, { IBV_QPT_UD, RDMA_PS_UDP } },
		{ { 0, RDMA_PS_UDP }, { IBV_QPT_UD, RDMA_PS_UDP } },
		{ { 0, RDMA_PS_IPOIB }, { IBV_QPT_UD, RDMA_PS_IPOIB } },
		{ { IBV_QPT_UD, RDMA_PS_IB }, { IBV_QPT_UD, RDMA_PS_IB } },
		{ { IBV_QPT_XRC_SEND, RDMA_PS_IB }, { IBV_QPT_XRC_SEND, RDMA_PS_IB } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct rdma_addrinfo *info =
			look_up("192.0.2.7", 1,
				(struct rdma_addrinfo){ .ai_qp_type = rows[i][0].qp_type,
							.ai_port_space = rows[i][0].port_space });

		assert_int_equal(info->ai_qp_type, rows[i][1].qp_type);
		assert_int_equal(info->ai_port_space, rows[i][1].port_space);
	}
}

static void lookup_reads_a_gid(void **state)
{
	struct rdma_addrinfo hints = { .ai_flags = RAI_FAMILY | RAI_NUMERICHOST,
				       .ai_family = AF_IB,
				       .ai_port_space = RDMA_PS_IB };
	struct rdma_addrinfo *info = look_up("fe80::2:1", htobe16(0x1234), hints);
	const struct sockaddr_ib *address = (const struct sockaddr_ib *)info->ai_dst_addr;
	union address written = address_parse("fe80::2:1");

	assert_int_equal(info->ai_family, AF_IB);
	assert_int_equal(info->ai_dst_len, sizeof(*address));
	assert_memory_equal(&address->sib_addr, &written.v6.sin6_addr, 16);
	assert_int_equal(be64toh(address->sib_sid), 0x013f1234);
	assert_int_equal(address->sib_sid_mask, UINT64_MAX);
	assert_int_equal(address->sib_pkey, 0xffff);
}

static void lookup_copies_addresses_from_the_hints(void **state)
{
	union address source = address_parse("192.0.2.7"), peer = address_parse("192.0.2.8");
	struct rdma_addrinfo *info, hints = { .ai_src_addr = &source.any,
					      .ai_src_len = sizeof(source.v4),
					      .ai_dst_addr = &peer.any,
					      .ai_dst_len = sizeof(peer.v4) };

	assert_int_equal(rdma_getaddrinfo(NULL, NULL, &hints, &info), 0);
	cleanup_add(info, free_info, "rdma_getaddrinfo");
	expect_address(info->ai_src_addr, source);
	expect_address(info->ai_dst_addr, peer);
	assert_ptr_not_equal(info->ai_src_addr, &source);
}

static void bad_lookups_say_why(void **state)
{
	struct rdma_addrinfo *info, hints = { .ai_flags = RAI_NUMERICHOST };

	expect_errno(rdma_getaddrinfo(NULL, NULL, NULL, &info), EINVAL);
	assert_int_equal(rdma_getaddrinfo("not a number", "1", &hints, &info), EAI_NONAME);
	expect_diagnostic("not a number");
	hints = (struct rdma_addrinfo){ .ai_qp_type = IBV_QPT_UD, .ai_port_space = RDMA_PS_TCP };
	assert_int_equal(rdma_getaddrinfo("192.0.2.7", "1", &hints, &info), EAI_SOCKTYPE);
	hints = (struct rdma_addrinfo){ .ai_flags = RAI_SA | RAI_DNS };
	expect_errno(rdma_getaddrinfo(NULL, "1", &hints, &info), EINVAL);
	expect_diagnostic("RAI_SA", "RAI_DNS");
}

static void expect_lookup_result(struct rdma_cm_id *id)
{
	struct rdma_addrinfo *info;

	must(rdma_query_addrinfo(id, &info));
	cleanup_add(info, free_info, "rdma_query_addrinfo");
	expect_address(info->ai_dst_addr, address_with_port(subject.ipv4, htobe16(7471)));
}

static void synchronous_id_looks_up_on_any_kernel(void **state)
{
	struct rdma_addrinfo *info, numeric = { .ai_flags = RAI_NUMERICHOST };
	struct rdma_cm_id *id = id_open(NULL, RDMA_PS_TCP);

	must(rdma_resolve_addrinfo(id, subject.address_text, "7471", NULL));
	assert_int_equal(id->event->event, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	expect_lookup_result(id);
	expect_errno(rdma_resolve_addrinfo(id, "not a number", "1", &numeric), ENOENT);
	assert_int_equal(id->event->event, RDMA_CM_EVENT_ADDRINFO_ERROR);
	expect_errno(rdma_query_addrinfo(id, &info), ENOENT);
}

static void background_lookup_ends_or_the_kernel_is_blamed(void **state)
{
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_TCP);

	diagnostics_mark();
	if (rdma_resolve_addrinfo(id, subject.address_text, "7471", NULL)) {
		assert_int_equal(errno, EINVAL);
		assert_string_equal(diagnostics_rule(), "kernel-lacks-command");
		expect_quiet(id);
	} else {
		expect(id, ADDRINFO_RESOLVED);
		expect_lookup_result(id);
	}
}

static void serve_one_client(struct peer *parent, void *argument)
{
	struct rdma_cm_id *id,
		*listener =
			endpoint_for(look_up(subject.address_text, 0,
					     (struct rdma_addrinfo){ .ai_flags = RAI_PASSIVE }));
	__be16 port = rdma_get_src_port(listener);
	struct ibv_wc completion;
	struct end end;

	assert_null(listener->qp);
	must(rdma_listen(listener, 0));
	peer_send(parent, &port, sizeof(port));
	must(rdma_get_request(listener, &id));
	id_own(id);
	assert_non_null(id->qp);
	assert_ptr_not_equal(id->channel, listener->channel);
	cleanup_now(listener); /* must not wait for the event that id holds */
	assert_memory_equal(id->event->param.conn.private_data, "head+tail", 10);

	end = end_open(id);
	end_post_receive(&end, 0);
	must(rdma_accept(id, &id->event->param.conn));
	assert_int_equal(id->event->event, RDMA_CM_EVENT_ESTABLISHED);
	assert_int_equal(rdma_get_recv_comp(id, &completion), 1);
	assert_int_equal(completion.status, IBV_WC_SUCCESS);
	expect_pattern(end.slots[0], SLOT_SIZE, 6);
	peer_meet(parent);
	must(rdma_disconnect(id));
}

static void endpoints_talk_across_processes(void **state)
{
	struct rdma_conn_param param = { "+tail", 6, .retry_count = 7, .rnr_retry_count = 7 };
	struct rdma_addrinfo info;
	struct ibv_wc completion;
	struct peer server;
	struct end end;
	__be16 port;

	peer_fork(&server, serve_one_client, NULL);
	peer_receive(&server, &port, sizeof(port));
	info = *look_up(subject.address_text, port, (struct rdma_addrinfo){ 0 });
	info.ai_connect = "head";
	info.ai_connect_len = 4;
	end = end_open(endpoint_for(&info));
	must(rdma_connect(end.id, &param));
	assert_int_equal(end.id->event->event, RDMA_CM_EVENT_ESTABLISHED);
	assert_memory_equal(end.id->event->param.conn.private_data, "head+tail", 10);

	fill_pattern(end.slots[0], SLOT_SIZE, 6);
	must(rdma_post_send(end.id, NULL, end.slots[0], SLOT_SIZE, end.mr, 0));
	assert_int_equal(rdma_get_send_comp(end.id, &completion), 1);
	assert_int_equal(completion.status, IBV_WC_SUCCESS);
	peer_meet(&server);
	must(rdma_disconnect(end.id));
	assert_int_equal(end.id->event->event, RDMA_CM_EVENT_DISCONNECTED);
	must(rdma_disconnect(end.id)); /* has no event left to wait for */
	assert_int_equal(end.id->event->event, RDMA_CM_EVENT_DISCONNECTED);
	peer_join(&server);
}

static bool device_has_xrc(void)
{
	struct ibv_device_attr attr;

	expect_ok(ibv_query_device(id_bound(RDMA_PS_TCP, subject.ipv4)->verbs, &attr));
	return attr.device_cap_flags & IBV_DEVICE_XRC;
}

static void xrc_sender_reaches_the_receivers_srq(void **state)
{
	struct rdma_addrinfo passive = { .ai_flags = RAI_PASSIVE,
					 .ai_qp_type = IBV_QPT_XRC_RECV,
					 .ai_port_space = RDMA_PS_IB };
	struct rdma_addrinfo active = { .ai_qp_type = IBV_QPT_XRC_SEND,
					.ai_port_space = RDMA_PS_IB };
	struct ibv_srq_init_attr shared = { .attr = { .max_wr = 4, .max_sge = 1 } };
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_XRC_RECV };
	struct ibv_send_wr *refused, request = { .num_sge = 1, .opcode = IBV_WR_SEND };
	struct rdma_event_channel *channel = channel_open();
	struct rdma_cm_id *listener;
	struct end client, server;
	struct ibv_wc completion;

	skip_unless(device_has_xrc(), "the device has no XRC");
	listener = endpoint_for(look_up(subject.address_text, 0, passive));
	must(rdma_migrate_id(listener, channel));
	must(rdma_listen(listener, 0));
	client = end_open(
		endpoint_for(look_up(subject.address_text, rdma_get_src_port(listener), active)));
	assert_null(client.id->recv_cq);
	must(rdma_migrate_id(client.id, channel));
	must(rdma_connect(client.id, NULL));

	server.id = expect(listener, CONNECT_REQUEST)->id;
	must(rdma_create_srq(server.id, NULL, &shared));
	must(rdma_create_qp(server.id, NULL, &attr));
	server = end_open(server.id);
	end_post_receive(&server, 0);
	must(rdma_accept(server.id, NULL));
	assert_int_equal(expect(client.id, ESTABLISHED)->param.conn.srq, 1);
	expect(server.id, ESTABLISHED);

	fill_pattern(client.slots[0], SLOT_SIZE, 3);
	request.sg_list =
		&(struct ibv_sge){ (uintptr_t)client.slots[0], SLOT_SIZE, client.mr->lkey };
	expect_ok(ibv_get_srq_num(server.id->srq, &request.qp_type.xrc.remote_srqn));
	expect_ok(ibv_post_send(client.id->qp, &request, &refused));
	assert_int_equal(rdma_get_recv_comp(server.id, &completion), 1);
	assert_int_equal(completion.status, IBV_WC_SUCCESS);
	expect_pattern(server.slots[0], SLOT_SIZE, 3);
	must(rdma_disconnect(client.id));
	expect(server.id, DISCONNECTED);
}

static void synchronous_connect_reports_a_missing_listener(void **state)
{
	struct rdma_cm_id *silent = id_bound(RDMA_PS_TCP, subject.ipv4), *request;
	struct rdma_cm_id *id = endpoint_for(look_up(
		subject.address_text, rdma_get_src_port(silent), (struct rdma_addrinfo){ 0 }));
	uint64_t serial = vb_last_diagnostic()->serial;

	expect_errno(rdma_connect(id, NULL), ECONNREFUSED);
	assert_int_equal(vb_last_diagnostic()->serial, serial + 1);
	expect_diagnostic("rdma_connect", subject.address_text, "nothing listens");
	assert_int_equal(id->event->status, REJECTED_NO_LISTENER);
	expect_errno(rdma_get_request(silent, &request), EINVAL);
}

static void given_route_replaces_route_resolution(void **state)
{
	struct rdma_cm_id *scout = id_routed(RDMA_PS_TCP, subject.ipv4), *id;
	const struct ibv_sa_path_rec *known = scout->route.path_rec;
	struct ibv_path_data route = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = { .dgid = known->dgid,
			  .sgid = known->sgid,
			  .dlid = known->dlid,
			  .slid = known->slid,
			  .flowlabel_hoplimit = htobe32(0x12345 << 8 | 9),
			  .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
			  .pkey = 0xffff,
			  .qosclass_sl = htobe16(3),
			  .mtu = 2 << 6 | IBV_MTU_512,
			  .packetlifetime = 2 << 6 | 17 },
	};
	struct rdma_addrinfo info = *look_up(subject.address_text, 1, (struct rdma_addrinfo){ 0 });

	info.ai_route = &route;
	info.ai_route_len = sizeof(route);
	id = endpoint_for(&info);
	assert_int_equal(id->route.num_paths, 1);
	assert_int_equal(be32toh(id->route.path_rec->flow_label), 0x12345);
	assert_int_equal(id->route.path_rec->hop_limit, 9);
	assert_int_equal(id->route.path_rec->sl, 3);
	assert_int_equal(id->route.path_rec->mtu, IBV_MTU_512);
	assert_int_equal(id->route.path_rec->packet_life_time, 17);
}

TOPIC(endpoints, TEST(lookup_gives_a_source_or_a_destination),
      TEST(qp_type_and_port_space_imply_each_other), TEST(lookup_reads_a_gid),
      TEST(lookup_copies_addresses_from_the_hints), TEST(bad_lookups_say_why),
      TEST(synchronous_id_looks_up_on_any_kernel),
      TEST(background_lookup_ends_or_the_kernel_is_blamed), TEST(endpoints_talk_across_processes),
      TEST(xrc_sender_reaches_the_receivers_srq),
      TEST(synchronous_connect_reports_a_missing_listener),
      TEST(given_route_replaces_route_resolution));
