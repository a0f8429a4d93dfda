/* SPDX-License-Identifier: BSD-2-Clause */
/* Ids, events and connections that last as long as a test. */
#include "fixture.h"

#include <arpa/inet.h>

#define MESSAGE_SIZE 200
#define SEND_SLOT QUEUE_DEPTH

struct subject subject;

union address address_parse(const char *text)
{
	union address address = { .storage = { 0 } };

	if (inet_pton(AF_INET, text, &address.v4.sin_addr) == 1)
		address.any.sa_family = AF_INET;
	else if (inet_pton(AF_INET6, text, &address.v6.sin6_addr) == 1)
		address.any.sa_family = AF_INET6;
	return address;
}

union address address_of_gid(const union ibv_gid *gid, enum rdma_port_space port_space)
{
	union address address = { .ib = { .sib_family = AF_IB,
					  .sib_pkey = 0xffff,
					  .sib_sid = htobe64((uint64_t)port_space << 16),
					  .sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK) } };

	memcpy(&address.ib.sib_addr, gid, sizeof(*gid));
	return address;
}

union address address_with_port(union address address, __be16 port)
{
	if (address.any.sa_family == AF_IB) {
		address.ib.sib_sid &= htobe64(RDMA_IB_IP_PS_MASK);
		address.ib.sib_sid |= htobe64(be16toh(port));
		address.ib.sib_sid_mask = UINT64_MAX;
	} else {
		address.v4.sin_port = port; /* IPv6 keeps it in the same place */
	}
	return address;
}

union address local_address(struct rdma_cm_id *id)
{
	return (union address){ .storage = id->route.addr.src_storage };
}

void expect_address(const struct sockaddr *actual, union address expected)
{
	const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)actual;
	const struct sockaddr_ib *ib = (const struct sockaddr_ib *)actual;

	check(actual, "there is no address");
	assert_int_equal(actual->sa_family, expected.any.sa_family);
	if (actual->sa_family == AF_INET) {
		assert_memory_equal(actual, &expected, offsetof(struct sockaddr_in, sin_zero));
	} else if (actual->sa_family == AF_INET6) {
		assert_int_equal(v6->sin6_port, expected.v6.sin6_port);
		assert_memory_equal(&v6->sin6_addr, &expected.v6.sin6_addr, sizeof(v6->sin6_addr));
	} else {
		assert_int_equal(ib->sib_sid, expected.ib.sib_sid);
		assert_memory_equal(&ib->sib_addr, &expected.ib.sib_addr, sizeof(ib->sib_addr));
	}
}

static int destroy_channel(void *channel)
{
	rdma_destroy_event_channel(channel);
	return 0;
}

struct rdma_event_channel *channel_open(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	check(channel, "rdma_create_event_channel: %m");
	return cleanup_add(channel, destroy_channel, "rdma_create_event_channel");
}

static int destroy_id(void *object)
{
	struct rdma_cm_id *id = object;

	if (id->qp)
		rdma_destroy_qp(id);
	if (id->srq)
		rdma_destroy_srq(id);
	return rdma_destroy_id(id) ? errno : 0;
}

struct rdma_cm_id *id_own(struct rdma_cm_id *id)
{
	return cleanup_add(id, destroy_id, "rdma_create_id");
}

struct rdma_cm_id *id_open(struct rdma_event_channel *channel, enum rdma_port_space port_space)
{
	struct rdma_cm_id *id;

	must(rdma_create_id(channel, &id, NULL, port_space));
	return id_own(id);
}

struct rdma_cm_id *id_bound(enum rdma_port_space port_space, union address address)
{
	struct rdma_cm_id *id = id_open(channel_open(), port_space);

	must(rdma_bind_addr(id, &address.any));
	return id;
}

struct rdma_cm_id *id_listening(enum rdma_port_space port_space, union address address)
{
	struct rdma_cm_id *id = id_bound(port_space, address);

	must(rdma_listen(id, 0));
	return id;
}

struct rdma_cm_id *id_routed(enum rdma_port_space port_space, union address destination)
{
	struct rdma_cm_id *id = id_open(channel_open(), port_space);

	must(rdma_resolve_addr(id, NULL, &destination.any, RESOLVE_MS));
	expect(id, ADDR_RESOLVED);
	must(rdma_resolve_route(id, RESOLVE_MS));
	expect(id, ROUTE_RESOLVED);
	return id;
}

struct rdma_cm_event *next_event_at(struct place place, struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event;

	check_at(place, is_readable(channel->fd, patience_ms), "no event came");
	check_at(place, !rdma_get_cm_event(channel, &event), "rdma_get_cm_event: %m");
	return event;
}

const struct rdma_cm_event *expect_cm_event_at(struct place place, struct rdma_cm_id *id,
					       enum rdma_cm_event_type type, int status)
{
	struct {
		struct rdma_cm_event event;
		uint8_t data[UINT8_MAX];
	} *copy = test_memory(sizeof(*copy));
	struct rdma_cm_event *event = next_event_at(place, id->channel), *seen = &copy->event;

	*seen = *event;
	if (event->param.conn.private_data_len && event->event != RDMA_CM_EVENT_USER)
		seen->param.conn.private_data = memcpy(copy->data, event->param.conn.private_data,
						       event->param.conn.private_data_len);
	rdma_ack_cm_event(event);
	if (seen->listen_id)
		id_own(seen->id);

	check_at(place, seen->event == type && seen->status == status,
		 "the event is %s with status %d, not %s with status %d",
		 rdma_event_str(seen->event), seen->status, rdma_event_str(type), status);
	check_at(place, (type == RDMA_CM_EVENT_CONNECT_REQUEST ? seen->listen_id : seen->id) == id,
		 "%s came for another id", rdma_event_str(type));
	return seen;
}

void expect_private_data(const struct rdma_cm_event *event, size_t size, size_t room, uint64_t seed)
{
	const uint8_t *data = event->param.conn.private_data;

	assert_int_equal(event->param.conn.private_data_len, room);
	expect_pattern(data, size, seed);
	expect_zeros(data + size, room - size);
}

struct ibv_qp_init_attr qp_wanted(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr){ .cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1 },
					  .qp_type = type,
					  .sq_sig_all = true };
}

struct end end_open(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = qp_wanted(id->qp_type);
	size_t size = (SEND_SLOT + 1) * SLOT_SIZE;
	struct end end = { id, test_memory(size) };

	if (!id->qp)
		must(rdma_create_qp(id, NULL, &attr));
	end.mr = own(rdma_reg_msgs(id, end.slots, size));
	return end;
}

void end_post_receive(const struct end *end, uint64_t slot)
{
	must(rdma_post_recv(end->id, u64_to_pointer(slot), end->slots[slot], SLOT_SIZE, end->mr));
}

struct connection connection_open(struct rdma_cm_id *listener, union address destination)
{
	struct connection connection = { .listener = listener };

	destination = address_with_port(destination, rdma_get_src_port(listener));
	connection.client = end_open(id_routed(listener->ps, destination));
	must(rdma_connect(connection.client.id, NULL));
	connection.server = end_open(expect(listener, CONNECT_REQUEST)->id);
	must(rdma_accept(connection.server.id, NULL));
	expect(connection.client.id, ESTABLISHED);
	expect(connection.server.id, ESTABLISHED);
	return connection;
}

struct connection connection_open_default(void)
{
	return connection_open(id_listening(RDMA_PS_TCP, subject.ipv4), subject.ipv4);
}

void expect_delivery(const struct end *from, const struct end *to)
{
	uint64_t seed = from->id->qp->qp_num;

	memset(to->slots[0], 0, SLOT_SIZE);
	end_post_receive(to, 0);
	fill_pattern(from->slots[SEND_SLOT], MESSAGE_SIZE, seed);
	must(rdma_post_send(from->id, NULL, from->slots[SEND_SLOT], MESSAGE_SIZE, from->mr, 0));
	assert_int_equal(expect_completion(to->id->qp->recv_cq, 0, IBV_WC_SUCCESS).byte_len,
			 MESSAGE_SIZE);
	expect_completion(from->id->qp->send_cq, 0, IBV_WC_SUCCESS);
	expect_pattern(to->slots[0], MESSAGE_SIZE, seed);
}

struct destination destination_open(const struct end *from, const struct rdma_cm_event *event)
{
	struct rdma_ud_param peer = event->param.ud;

	return (struct destination){ own(ibv_create_ah(from->id->pd, &peer.ah_attr)), peer.qp_num,
				     peer.qkey };
}

void datagram_send(const struct end *from, const struct destination *to, uint64_t sequence)
{
	uint8_t *payload = from->slots[SEND_SLOT];
	struct ibv_sge sge = { (uintptr_t)payload, MESSAGE_SIZE, from->mr->lkey };
	struct ibv_send_wr *refused, request = { .wr_id = sequence,
						 .sg_list = &sge,
						 .num_sge = 1,
						 .opcode = IBV_WR_SEND,
						 .wr.ud = { to->ah, to->qp_num, to->qkey } };

	memcpy(payload, &sequence, sizeof(sequence));
	fill_pattern(payload + sizeof(sequence), MESSAGE_SIZE - sizeof(sequence), sequence);
	expect_ok(ibv_post_send(from->id->qp, &request, &refused));
	expect_completion(from->id->send_cq, sequence, IBV_WC_SUCCESS);
}

uint64_t datagram_take(const struct end *end, const struct ibv_wc *completion)
{
	const uint8_t *payload = end->slots[completion->wr_id] + GRH_SIZE;
	uint64_t sequence;

	assert_int_equal(completion->status, IBV_WC_SUCCESS);
	assert_int_equal(completion->byte_len, GRH_SIZE + MESSAGE_SIZE);
	memcpy(&sequence, payload, sizeof(sequence));
	expect_pattern(payload + sizeof(sequence), MESSAGE_SIZE - sizeof(sequence), sequence);
	end_post_receive(end, completion->wr_id);
	return sequence;
}

uint64_t datagram_receive(const struct end *end)
{
	struct ibv_wc completion = next_completion(end->id->recv_cq);

	return datagram_take(end, &completion);
}

struct end datagram_end_open(struct rdma_cm_id *id)
{
	struct end end = end_open(id);

	for (uint64_t slot = 0; slot < QUEUE_DEPTH; slot++)
		end_post_receive(&end, slot);
	return end;
}

void join_start(struct rdma_cm_id *id, union address group, bool send_only, void *context)
{
	struct rdma_cm_join_mc_attr_ex attr = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
		.join_flags = RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER,
		.addr = &group.any,
	};

	must(send_only ? rdma_join_multicast_ex(id, &attr, context)
		       : rdma_join_multicast(id, &group.any, context));
}

struct member member_join(enum rdma_port_space port_space, const char *group, bool send_only)
{
	struct member member = { .end = datagram_end_open(id_bound(port_space, subject.ipv4)) };

	join_start(member.end.id, address_parse(group), send_only, NULL);
	member.joined = expect(member.end.id, MULTICAST_JOIN);
	member.group = destination_open(&member.end, member.joined);
	return member;
}
