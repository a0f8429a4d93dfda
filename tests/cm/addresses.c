/* SPDX-License-Identifier: BSD-2-Clause */
/* Binding, ports, and resolving addresses and routes. */
#include "fixture.h"

static int bind_error(enum rdma_port_space port_space, union address address)
{
	return rdma_bind_addr(id_open(NULL, port_space), &address.any) ? errno : 0;
}

static void set_flag(struct rdma_cm_id *id, int option, int value)
{
	must(rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value)));
}

static void new_id_has_no_device_and_no_port(void **state)
{
	static const struct {
		enum rdma_port_space port_space;
		enum ibv_qp_type qp_type;
	} kinds[] = { { RDMA_PS_TCP, IBV_QPT_RC },
		      { RDMA_PS_UDP, IBV_QPT_UD },
		      { RDMA_PS_IB, IBV_QPT_RC },
		      { RDMA_PS_IPOIB, IBV_QPT_UD } };
	struct rdma_event_channel *channel = channel_open();
	struct rdma_cm_id *id;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		must(rdma_create_id(channel, &id, state, kinds[i].port_space));
		id_own(id);
		assert_ptr_equal(id->channel, channel);
		assert_ptr_equal(id->context, state);
		assert_int_equal(id->ps, kinds[i].port_space);
		assert_int_equal(id->qp_type, kinds[i].qp_type);
		assert_null(id->verbs);
		assert_int_equal(rdma_get_src_port(id), 0);
	}
	expect_errno(rdma_create_id(channel, &id, NULL, 0x999), EINVAL);
}

static void bind_selects_the_device_and_a_port(void **state)
{
	struct rdma_cm_id *id = id_bound(RDMA_PS_TCP, subject.ipv4);
	struct ibv_context **contexts;
	int count, matches = 0;

	assert_int_not_equal(rdma_get_src_port(id), 0);
	expect_address(rdma_get_local_addr(id),
		       address_with_port(subject.ipv4, rdma_get_src_port(id)));
	assert_int_equal(id->port_num, 1);
	assert_ptr_equal(id->pd->context, id->verbs);
	assert_ptr_equal(id_bound(RDMA_PS_UDP, subject.ipv4)->pd, id->pd);
	expect_errno(rdma_bind_addr(id, &subject.ipv4.any), EINVAL);
	expect_quiet(id);

	contexts = rdma_get_devices(&count);
	check(contexts, "rdma_get_devices: %m");
	for (int i = 0; i < count; i++)
		matches += contexts[i] == id->verbs;
	assert_null(contexts[count]);
	rdma_free_devices(contexts);
	assert_int_equal(matches, 1);
}

static void wildcard_has_a_port_but_no_device(void **state)
{
	struct rdma_cm_id *id = id_bound(RDMA_PS_TCP, address_parse("0.0.0.0"));

	assert_null(id->verbs);
	assert_int_not_equal(rdma_get_src_port(id), 0);
}

static void listening_binds_an_unbound_id(void **state)
{
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_TCP);

	must(rdma_listen(id, 1));
	assert_int_not_equal(rdma_get_src_port(id), 0);
	expect_errno(rdma_listen(id, 1), EINVAL);
	connection_open(id, subject.ipv4);
}

static void bad_addresses_are_refused(void **state)
{
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_TCP);
	union address local = { .any.sa_family = AF_UNIX }, foreign = address_parse("203.0.113.9");

	expect_errno(rdma_bind_addr(id, &local.any), EINVAL);
	expect_diagnostic("rdma_bind_addr", "AF_INET");
	expect_errno(rdma_resolve_addr(id, NULL, NULL, RESOLVE_MS), EINVAL);
	expect_diagnostic("dst_addr");
	expect_errno(rdma_bind_addr(id, &foreign.any), EADDRNOTAVAIL);
	must(rdma_bind_addr(id, &subject.ipv4.any));
}

static void port_in_use_is_refused_within_its_space_only(void **state)
{
	struct rdma_cm_id *holder = id_bound(RDMA_PS_TCP, subject.ipv4);
	union address taken = local_address(holder);

	diagnostics_mark();
	assert_int_equal(bind_error(RDMA_PS_TCP, taken), EADDRINUSE);
	expect_diagnostic("rdma_bind_addr");
	assert_int_equal(bind_error(RDMA_PS_TCP,
				    address_with_port(address_parse("0.0.0.0"), taken.v4.sin_port)),
			 EADDRNOTAVAIL);
	assert_int_equal(bind_error(RDMA_PS_UDP, taken), 0);
	assert_int_equal(bind_error(RDMA_PS_IB, taken), 0);
	cleanup_now(holder);
	assert_int_equal(bind_error(RDMA_PS_TCP, taken), 0);
}

static void hold_a_port(struct peer *parent, void *argument)
{
	union address address = local_address(id_listening(RDMA_PS_TCP, subject.ipv4));

	peer_send(parent, &address, sizeof(address));
	peer_meet(parent);
}

static void port_is_held_across_processes_until_its_holder_dies(void **state)
{
	union address taken;
	struct peer holder;

	peer_fork(&holder, hold_a_port, NULL);
	peer_receive(&holder, &taken, sizeof(taken));
	assert_int_equal(bind_error(RDMA_PS_TCP, taken), EADDRINUSE);
	peer_kill(&holder);
	assert_int_equal(bind_error(RDMA_PS_TCP, taken), 0);
}

static void reuseaddr_shares_a_port_until_one_listens(void **state)
{
	struct rdma_cm_id *first = id_open(NULL, RDMA_PS_TCP), *second = id_open(NULL, RDMA_PS_TCP);
	union address shared;

	set_flag(first, RDMA_OPTION_ID_REUSEADDR, 1);
	set_flag(second, RDMA_OPTION_ID_REUSEADDR, 1);
	must(rdma_bind_addr(first, &subject.ipv4.any));
	shared = local_address(first);
	must(rdma_bind_addr(second, &shared.any));
	assert_int_equal(bind_error(RDMA_PS_TCP, shared), EADDRINUSE);
	expect_errno(rdma_listen(first, 1), EADDRINUSE);
	cleanup_now(second);
	must(rdma_listen(first, 1));
}

static struct rdma_cm_id *ipv6_wildcard_listener(bool only_ipv6)
{
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_TCP);
	union address any = address_parse("::");

	set_flag(id, RDMA_OPTION_ID_AFONLY, only_ipv6);
	must(rdma_bind_addr(id, &any.any));
	must(rdma_listen(id, 0));
	return id;
}

static void afonly_decides_whether_ipv6_wildcard_answers_ipv4(void **state)
{
	struct rdma_cm_id *strict = ipv6_wildcard_listener(true), *client;
	union address same_port = address_with_port(subject.ipv4, rdma_get_src_port(strict));

	client = end_open(id_routed(RDMA_PS_TCP, same_port)).id;
	must(rdma_connect(client, NULL));
	/* The service exists, so the refusal comes from rdma_cm and not from the transport. */
	expect_status(client, REJECTED, REJECTED_BY_PEER);
	expect_quiet(strict);
	assert_int_equal(bind_error(RDMA_PS_TCP, same_port), 0);

	connection_open(ipv6_wildcard_listener(false), subject.ipv4);
}

static void resolving_fills_in_addresses_then_the_path(void **state)
{
	union address destination = address_with_port(subject.ipv4, htobe16(7471));
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_TCP);
	const struct rdma_ib_addr *gids = &id->route.addr.addr.ibaddr;
	const struct ibv_sa_path_rec *path;

	expect_errno(rdma_resolve_route(id, RESOLVE_MS), EINVAL);
	must(rdma_resolve_addr(id, NULL, &destination.any, RESOLVE_MS));
	expect(id, ADDR_RESOLVED);
	assert_non_null(id->verbs);
	assert_int_not_equal(rdma_get_src_port(id), 0);
	assert_int_equal(rdma_get_dst_port(id), htobe16(7471));
	expect_address(rdma_get_peer_addr(id), destination);
	expect_address(rdma_get_local_addr(id),
		       address_with_port(subject.ipv4, rdma_get_src_port(id)));
	assert_memory_equal(&gids->sgid, &subject.gid, sizeof(subject.gid));
	assert_memory_equal(&gids->dgid, &subject.gid, sizeof(subject.gid));
	assert_int_equal(gids->pkey, subject.infiniband ? 0xffff : 0);
	assert_int_equal(id->route.num_paths, 0);
	expect_errno(rdma_resolve_addr(id, NULL, &destination.any, RESOLVE_MS), EINVAL);
	expect_errno(rdma_connect(id, NULL), EINVAL);

	must(rdma_resolve_route(id, RESOLVE_MS));
	expect(id, ROUTE_RESOLVED);
	assert_int_equal(id->route.num_paths, 1);
	path = id->route.path_rec;
	assert_memory_equal(&path->sgid, &subject.gid, sizeof(subject.gid));
	assert_memory_equal(&path->dgid, &subject.gid, sizeof(subject.gid));
	assert_int_equal(path->pkey, 0xffff);
	assert_int_equal(path->reversible, 1);
	assert_in_range(path->mtu, IBV_MTU_256, port_attributes(id->verbs).active_mtu);
	if (subject.infiniband)
		assert_int_equal(be16toh(path->dlid), port_attributes(id->verbs).lid);
	else
		assert_int_equal(path->hop_limit, 64);
}

static void resolving_keeps_the_source_that_was_asked_for(void **state)
{
	struct rdma_cm_id *scout = id_bound(RDMA_PS_TCP, subject.ipv4), *id;
	union address source = local_address(scout), other_family = address_parse("::1");

	expect_errno(rdma_resolve_addr(scout, NULL, &other_family.any, RESOLVE_MS), EINVAL);
	cleanup_now(scout);
	id = id_open(channel_open(), RDMA_PS_TCP);
	must(rdma_resolve_addr(id, &source.any, &subject.ipv4.any, RESOLVE_MS));
	expect(id, ADDR_RESOLVED);
	expect_address(rdma_get_local_addr(id), source);
}

static void unreachable_address_gives_addr_error(void **state)
{
	struct rdma_cm_id *id, *synchronous;
	struct rdma_cm_event *event, seen;

	skip_unless(subject.unreachable.any.sa_family, "--unreachable was not given");
	id = id_open(channel_open(), RDMA_PS_TCP);
	must(rdma_resolve_addr(id, NULL, &subject.unreachable.any, 200));
	event = next_event(id->channel);
	seen = *event;
	rdma_ack_cm_event(event);
	assert_int_equal(seen.event, RDMA_CM_EVENT_ADDR_ERROR);
	/* Which of these it is depends on the routing table. */
	check(seen.status == -ENETUNREACH || seen.status == -EHOSTUNREACH ||
		      seen.status == -ETIMEDOUT,
	      "the status is %d", seen.status);
	assert_null(id->verbs);

	synchronous = id_open(NULL, RDMA_PS_TCP);
	expect_errno(rdma_resolve_addr(synchronous, NULL, &subject.unreachable.any, 200),
		     -seen.status);
	assert_int_equal(synchronous->event->event, RDMA_CM_EVENT_ADDR_ERROR);

	must(rdma_resolve_addr(id, NULL, &subject.ipv4.any, RESOLVE_MS));
	expect(id, ADDR_RESOLVED);
}

static void ipoib_port_space_needs_an_infiniband_link(void **state)
{
	assert_int_equal(bind_error(RDMA_PS_IPOIB, subject.ipv4), subject.infiniband ? 0 : EINVAL);
}

static void af_ib_wildcard_takes_its_port_space_from_the_service_id(void **state)
{
	union address any = address_of_gid(&(union ibv_gid){ 0 }, RDMA_PS_TCP);
	struct rdma_cm_id *id = id_bound(RDMA_PS_IB, any);

	assert_null(id->verbs);
	expect_address(rdma_get_local_addr(id), address_with_port(any, rdma_get_src_port(id)));
	assert_int_not_equal(rdma_get_src_port(id), 0);
	assert_int_equal(bind_error(RDMA_PS_UDP, any), EPROTONOSUPPORT);
}

TOPIC(addresses, TEST(new_id_has_no_device_and_no_port), TEST(bind_selects_the_device_and_a_port),
      TEST(wildcard_has_a_port_but_no_device), TEST(listening_binds_an_unbound_id),
      TEST(bad_addresses_are_refused), TEST(port_in_use_is_refused_within_its_space_only),
      TEST(port_is_held_across_processes_until_its_holder_dies),
      TEST(reuseaddr_shares_a_port_until_one_listens),
      TEST(afonly_decides_whether_ipv6_wildcard_answers_ipv4),
      TEST(resolving_fills_in_addresses_then_the_path),
      TEST(resolving_keeps_the_source_that_was_asked_for),
      TEST(unreachable_address_gives_addr_error), TEST(ipoib_port_space_needs_an_infiniband_link),
      TEST(af_ib_wildcard_takes_its_port_space_from_the_service_id));
