/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding a datagram service's QP, and sending to it. */
#include "fixture.h"

#define QUESTION_ROOM 180
#define ANSWER_ROOM 136

static uint32_t qkey_of(const struct end *end)
{
	return qp_attributes(end->id->qp, IBV_QP_QKEY).qkey;
}

static void expect_service_found(struct rdma_cm_id *listener, struct rdma_cm_id *routed,
				 uint32_t qkey)
{
	struct end client = datagram_end_open(routed), server;
	uint8_t data[QUESTION_ROOM + 1];
	struct rdma_conn_param param = { data, sizeof(data) };
	const struct rdma_cm_event *event;
	struct destination service;

	assert_int_equal(qp_state(routed->qp), IBV_QPS_RTS);
	assert_int_equal(qkey_of(&client), qkey);
	fill_pattern(data, sizeof(data), 2);
	expect_errno(rdma_connect(routed, &param), EINVAL);
	expect_diagnostic("181", "180");
	param.private_data_len = 100;
	must(rdma_connect(routed, &param));

	event = expect(listener, CONNECT_REQUEST);
	expect_private_data(event, 100, QUESTION_ROOM, 2);
	expect_address(rdma_get_peer_addr(event->id), local_address(routed));
	server = datagram_end_open(event->id);
	param.private_data_len = ANSWER_ROOM + 1;
	expect_errno(rdma_accept(server.id, &param), EINVAL);
	param.private_data_len = 30;
	must(rdma_accept(server.id, &param));

	event = expect(routed, ESTABLISHED);
	expect_private_data(event, 30, ANSWER_ROOM, 2);
	assert_int_equal(event->param.ud.qp_num, server.id->qp->qp_num);
	assert_int_equal(event->param.ud.qkey, qkey);
	assert_int_equal(event->param.ud.ah_attr.port_num, 1);
	expect_quiet(server.id);

	service = destination_open(&client, event);
	datagram_send(&client, &service, 41);
	assert_int_equal(datagram_receive(&server), 41);

	/* The shorthand has no Q_Key argument, and must find the right one. */
	must(rdma_post_ud_send(routed, NULL, client.slots[QUEUE_DEPTH], 8, client.mr, 0, service.ah,
			       service.qp_num));
	assert_int_equal(expect_completion(server.id->recv_cq, 1, IBV_WC_SUCCESS).src_qp,
			 routed->qp->qp_num);
}

static void expect_service_in(enum rdma_port_space port_space, union address address, uint32_t qkey)
{
	struct rdma_cm_id *listener = id_listening(port_space, address);

	address = address_with_port(address, rdma_get_src_port(listener));
	expect_service_found(listener, id_routed(port_space, address), qkey);
}

static void finds_a_udp_service(void **state)
{
	expect_service_in(RDMA_PS_UDP, subject.ipv4, RDMA_UDP_QKEY);
}

static void finds_a_udp_service_over_ipv6(void **state)
{
	skip_unless(subject.ipv6.any.sa_family, "the interface has no IPv6 address");
	expect_service_in(RDMA_PS_UDP, subject.ipv6, RDMA_UDP_QKEY);
}

static void finds_an_ipoib_service(void **state)
{
	skip_unless(subject.infiniband, "RDMA_PS_IPOIB needs an InfiniBand link");
	expect_service_in(RDMA_PS_IPOIB, subject.ipv4, IPOIB_QKEY);
}

static struct rdma_cm_id *datagram_id_in_ib_space(int flags, union address address)
{
	struct rdma_addrinfo info = { .ai_flags = flags,
				      .ai_qp_type = IBV_QPT_UD,
				      .ai_port_space = RDMA_PS_IB,
				      .ai_src_addr = &address.any,
				      .ai_dst_addr = &address.any };
	struct rdma_event_channel *channel = channel_open();
	struct rdma_cm_id *id;

	must(rdma_create_ep(&id, &info, NULL, NULL));
	must(rdma_migrate_id(id_own(id), channel));
	return id;
}

static void finds_a_service_in_the_ib_port_space(void **state)
{
	struct rdma_cm_id *listener = datagram_id_in_ib_space(RAI_PASSIVE, subject.ipv4);

	must(rdma_listen(listener, 0));
	expect_service_found(listener, datagram_id_in_ib_space(0, local_address(listener)),
			     RDMA_UDP_QKEY);
}

static void missing_service_is_unreachable(void **state)
{
	struct rdma_cm_id *silent = id_bound(RDMA_PS_UDP, subject.ipv4);
	struct rdma_cm_id *client = id_routed(RDMA_PS_UDP, local_address(silent));

	must(rdma_connect(client, NULL));
	expect_status(client, UNREACHABLE, LOOKUP_NO_LISTENER);
}

static void refused_lookup_is_unreachable_with_private_data(void **state)
{
	struct rdma_cm_id *listener = id_listening(RDMA_PS_UDP, subject.ipv4);
	struct rdma_cm_id *client = id_routed(RDMA_PS_UDP, local_address(listener));
	uint8_t data[ANSWER_ROOM];

	fill_pattern(data, sizeof(data), 3);
	must(rdma_connect(client, NULL));
	must(rdma_reject(expect(listener, CONNECT_REQUEST)->id, data, sizeof(data)));
	expect_private_data(expect_status(client, UNREACHABLE, LOOKUP_REJECTED), ANSWER_ROOM,
			    ANSWER_ROOM, 3);
}

static void answer_may_name_the_programs_own_qp(void **state)
{
	struct rdma_cm_id *listener = id_listening(RDMA_PS_UDP, subject.ipv4);
	struct rdma_cm_id *client = id_routed(RDMA_PS_UDP, local_address(listener));
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	int mask;

	must(rdma_init_qp_attr(listener, &attr, &mask));
	assert_int_equal(mask, qp_required_mask(IBV_QPT_UD, IBV_QPS_INIT));
	assert_int_equal(attr.qkey, RDMA_UDP_QKEY);
	must(rdma_connect(client, NULL));
	must(rdma_accept(expect(listener, CONNECT_REQUEST)->id,
			 &(struct rdma_conn_param){ .qp_num = 0x4321 }));
	assert_int_equal(expect(client, ESTABLISHED)->param.ud.qp_num, 0x4321);
}

TOPIC(datagrams, TEST(finds_a_udp_service), TEST(finds_a_udp_service_over_ipv6),
      TEST(finds_an_ipoib_service), TEST(finds_a_service_in_the_ib_port_space),
      TEST(missing_service_is_unreachable), TEST(refused_lookup_is_unreachable_with_private_data),
      TEST(answer_may_name_the_programs_own_qp));
