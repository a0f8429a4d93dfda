// SPDX-License-Identifier: BSD-2-Clause
/* UD: the GRH, Q_Keys, lengths, replies and multicast. */
#include <endian.h>
#include <netinet/ip.h>

#include "suite.h"

#define UD OPTIONS(.type = IBV_QPT_UD)
#define MULTICAST_QP_NUM 0xffffff
#define MULTICAST_LID 0xc001

CASE(sizes_up_to_the_mtu_arrive, .places = EVERYWHERE)
{
	scene_begin(s, UD);
	transfer(s, IBV_WR_SEND, 64, 0);
	transfer(s, IBV_WR_SEND, 64, 1);
	transfer(s, IBV_WR_SEND_WITH_IMM, 64, 200);
	transfer(s, IBV_WR_SEND, 64, mtu_bytes(adapter.port.active_mtu));
}

/* Returns b's completion. */
static struct ibv_wc send_one(struct scene *s, uint32_t length)
{
	if (s->b)
		post_receive(s->b, 1, 0, KIB);
	meet(s);
	if (s->a) {
		post(s->a, IBV_WR_SEND, 2, 0, length);
		expect_sent(s->a, 2);
	}
	return s->b ? expect_received(s->b, 1) : (struct ibv_wc){ 0 };
}

static bool has_grh(void)
{
	return adapter.port.link_layer != IBV_LINK_LAYER_UNSPECIFIED;
}

CASE(completion_names_the_sender)
{
	struct ibv_wc wc;

	scene_open(s, UD);
	s->b->local.path.sl = 3;
	scene_connect(s);
	wc = send_one(s, 8);
	assert_int_equal(wc.src_qp, s->a->local.qp_num);
	assert_int_equal(!!(wc.wc_flags & IBV_WC_GRH), has_grh() && s->b->local.path.is_global);
	if (adapter.port.link_layer == IBV_LINK_LAYER_INFINIBAND) {
		assert_int_equal(wc.slid, adapter.port.lid);
		assert_int_equal(wc.sl, 3);
	}
}

static void need_grh(void)
{
	need(has_grh(), "a GRH");
}

CASE(grh_precedes_the_payload)
{
	const union ibv_gid *gid;
	const struct ibv_grh *grh;

	need_grh();
	scene_open(s, UD);
	s->b->local.path.is_global = 1;
	s->b->local.path.grh.traffic_class = 0x28;
	scene_connect(s);
	assert_true(send_one(s, 100).wc_flags & IBV_WC_GRH);

	gid = &s->a->local.path.grh.dgid;
	grh = (const struct ibv_grh *)s->b->memory;
	if (!gid->global
		     .subnet_prefix) { /* RoCE v2 over IPv4 puts that header in the second half */
		const struct iphdr *ip =
			(const struct iphdr *)(s->b->memory + GRH_SIZE - sizeof(*ip));

		assert_int_equal(ip->version, 4);
		assert_int_equal(ip->protocol, IPPROTO_UDP);
		assert_int_equal(ip->tos, 0x28);
		assert_memory_equal(&ip->saddr, gid->raw + 12, 4);
		assert_memory_equal(&ip->daddr, gid->raw + 12, 4);
	} else {
		assert_int_equal(be32toh(grh->version_tclass_flow) >> 20, 0x628);
		assert_memory_equal(&grh->sgid, gid, sizeof(*gid));
		assert_memory_equal(&grh->dgid, gid, sizeof(*gid));
	}
}

static const struct variant routes[] = { { "default", 0 }, { "global", 1 }, { 0 } };

CASE(reply_follows_the_address_in_the_completion, routes, PROCESSES)
{
	struct ibv_wc wc;

	need_grh();
	scene_open(s, UD);
	if (s->b)
		s->b->local.path.is_global |= s->variant;
	scene_connect(s);
	if (s->a)
		post_receive(s->a, 3, KIB, KIB);
	wc = send_one(s, 8);
	if (s->b) {
		s->b->ah = own(ibv_create_ah_from_wc(s->b->pd, &wc, (struct ibv_grh *)s->b->memory,
						     TEST_PORT));
		s->b->remote.qp_num = wc.src_qp;
		post(s->b, IBV_WR_SEND, 4, KIB, 30);
		expect_sent(s->b, 4);
	}
	if (s->a)
		assert_int_equal(expect_received(s->a, 3).byte_len, GRH_SIZE + 30);
}

static void send_with_qkey(struct endpoint *a, uint32_t qkey, uint32_t length)
{
	struct request request;

	request_init(&request, a, IBV_WR_SEND, 1, 0, length);
	request.wr.wr.ud.remote_qkey = qkey;
	request_post(&request, a);
	expect_sent(a, 1);
}

CASE(wrong_qkey_is_dropped_and_takes_no_receive, .places = NEAR_AND_FAR)
{
	scene_begin(s, UD);
	if (s->b)
		post_receive(s->b, 1, 0, KIB);
	meet(s);
	if (s->a) {
		send_with_qkey(s->a, TEST_QKEY + 1, 10);
		send_with_qkey(s->a, TEST_QKEY, 20);
	}
	if (s->b)
		assert_int_equal(expect_received(s->b, 1).byte_len, GRH_SIZE + 20);
}

CASE(qkey_with_its_top_bit_set_means_the_senders_own)
{
	scene_begin(s, UD);
	post_receive(s->b, 1, 0, KIB);
	send_with_qkey(s->a, 0x80000000, 10);
	expect_received(s->b, 1);
}

CASE(message_over_the_mtu_is_a_length_error)
{
	struct request request;

	scene_begin(s, UD);
	post_receive(s->b, 1, 0, 16 * KIB);
	request_init(&request, s->a, IBV_WR_SEND, 2, 0, mtu_bytes(adapter.port.max_mtu) + 1);
	if (!request_try_post(&request, s->a))
		expect_completion(s->a->send_cq, 2, IBV_WC_LOC_LEN_ERR);
	expect_no_completion(s->b->recv_cq);
}

CASE(receive_needs_room_for_the_grh)
{
	scene_begin(s, UD);
	fill_pattern(s->a->memory, 100, 1);
	post_receive(s->b, 1, 0, GRH_SIZE + 99);
	post(s->a, IBV_WR_SEND, 2, 0, 100);
	expect_sent(s->a, 2);
	expect_completion(s->b->recv_cq, 1, IBV_WC_LOC_LEN_ERR);
	expect_zeros(s->b->memory + GRH_SIZE + 99, 8);
}

CASE(grh_can_be_scattered_apart)
{
	struct ibv_sge parts[2];

	scene_begin(s, OPTIONS(.type = IBV_QPT_UD, .sges = 2));
	parts[0] = endpoint_sge(s->b, KIB, GRH_SIZE);
	parts[1] = endpoint_sge(s->b, 0, 100);
	expect_ok(try_post_receive(s->b, 1, parts, 2));
	fill_pattern(s->a->memory, 100, 1);
	post(s->a, IBV_WR_SEND, 2, 0, 100);
	expect_received(s->b, 1);
	expect_pattern(s->b->memory, 100, 1);
}

CASE(datagram_does_not_reach_a_connected_qp)
{
	struct endpoint *sender = open_endpoint(UD);

	scene_begin(s, NULL);
	endpoint_aim(sender, &s->b->local);
	endpoint_start(sender);
	post_receive(s->b, 1, 0, KIB);
	post(sender, IBV_WR_SEND, 2, 0, 8);
	expect_sent(sender, 2);
	expect_no_completion(s->b->recv_cq);
}

static struct endpoint_address multicast_group(struct endpoint *e)
{
	static const union ibv_gid over_ipv4 = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	static const union ibv_gid native = { .raw = { 0xff, 0x12, 0x40, 0x1b, 0xff,
						       0xff, [15] = 3 } };
	struct endpoint_address group = { .path = e->local.path, .qp_num = MULTICAST_QP_NUM };

	need(adapter.attr.max_mcast_grp, "multicast");
	group.path.is_global = 1;
	group.path.grh.dgid = e->local.path.grh.dgid.global.subnet_prefix ? native : over_ipv4;
	if (adapter.port.link_layer == IBV_LINK_LAYER_INFINIBAND)
		group.path.dlid = MULTICAST_LID;
	return group;
}

static int attach(struct endpoint *e)
{
	return ibv_attach_mcast(e->qp, &e->remote.path.grh.dgid, e->remote.path.dlid);
}

static int detach(struct endpoint *e)
{
	return ibv_detach_mcast(e->qp, &e->remote.path.grh.dgid, e->remote.path.dlid);
}

static struct endpoint *open_for_group(uint32_t create_flags)
{
	struct endpoint *e =
		open_endpoint(OPTIONS(.type = IBV_QPT_UD, .create_flags = create_flags));
	struct endpoint_address group = multicast_group(e);

	endpoint_aim(e, &group);
	endpoint_start(e);
	for (int id = 1; id <= 3; id++)
		post_receive(e, id, KIB, KIB);
	return e;
}

CASE(multicast_attachment_has_rules)
{
	struct endpoint *e = open_for_group(0), *connected = open_endpoint(NULL);

	connected->remote = e->remote;
	expect_error(attach(connected), EINVAL);
	expect_error(ibv_attach_mcast(e->qp, &e->local.path.grh.dgid, e->remote.path.dlid), EINVAL);
	expect_error(detach(e), EINVAL);
	expect_ok(attach(e));
	expect_ok(attach(e));
	expect_error(ibv_destroy_qp(e->qp), EBUSY);
	expect_ok(detach(e));
	expect_error(detach(e), EINVAL);
}

CASE(multicast_reaches_each_member_once, .places = NEAR_AND_FAR)
{
	struct endpoint *members[2] = { NULL };
	bool listens = s->plays_b;

	if (s->plays_a)
		s->a = open_for_group(0);
	for (int i = 0; listens && i < 2; i++) {
		members[i] = open_for_group(0);
		expect_ok(attach(members[i]));
	}
	for (int id = 1; id <= 2; id++) {
		meet(s);
		if (s->a) {
			fill_pattern(s->a->memory, 100, id);
			post(s->a, IBV_WR_SEND, id, 0, 100);
			expect_sent(s->a, id);
		}
		for (int i = id - 1; listens && i < 2; i++) {
			assert_true(expect_received(members[i], id).wc_flags & IBV_WC_GRH);
			expect_pattern(members[i]->memory + KIB + GRH_SIZE, 100, id);
		}
		if (listens)
			expect_ok(detach(members[id - 1]));
	}
	for (int i = 0; listens && i < 2; i++)
		expect_no_completion(members[i]->recv_cq);
	if (s->a)
		expect_no_completion(s->a->recv_cq);
}

CASE(multicast_sender_hears_itself)
{
	struct endpoint *e = open_for_group(0);

	expect_ok(attach(e));
	post(e, IBV_WR_SEND, 1, 0, 8);
	expect_received(e, 1);
	expect_ok(detach(e));
}

CASE(multicast_sender_can_block_its_own_copy)
{
	struct endpoint *listener = open_for_group(0), *sender;
	struct ibv_qp_init_attr_ex init = {
		.send_cq = listener->send_cq,
		.recv_cq = listener->recv_cq,
		.cap = { 1, 1, 1, 1 },
		.qp_type = IBV_QPT_UD,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
		.pd = listener->pd,
		.create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB,
	};

	own_or_skip(ibv_create_qp_ex(listener->context, &init), "blocking of multicast loopback");
	sender = open_for_group(IBV_QP_CREATE_BLOCK_SELF_MCAST_LB);
	expect_ok(attach(sender));
	expect_ok(attach(listener));
	post(sender, IBV_WR_SEND, 1, 0, 8);
	expect_received(listener, 1);
	expect_no_completion(sender->recv_cq);
	expect_ok(detach(sender));
	expect_ok(detach(listener));
}
