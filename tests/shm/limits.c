// SPDX-License-Identifier: BSD-2-Clause
/*
 * The limits in anyverbs-softdev(7): each can be reached, and one more is refused in words that
 * give the limit. Those that take long to reach need the argument "all", and a second one picks
 * tests by name.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime.h"
#include "tests/cm/fixture.h"

enum {
	OF_A_KIND = 524288,
	PROCESSES = 1024,
	QPS = 65519,
};

struct limit {
	const char *name;
	/* Asks for `value` of something; or for the value-th object, if the limit is a count. */
	int (*ask)(struct endpoint *e, uint32_t value);
	uint32_t value;
	int error;
	const char *rule;
	enum {
		SIZE,
		COUNT,
		COSTLY_COUNT
	} kind;
	uint32_t taken;			     /* by the endpoint, and the like */
	void (*recover)(struct endpoint *e); /* checks that what is given back can be had again */
};

static int result_of(const void *object)
{
	return object ? 0 : errno;
}

static int create_qp(struct endpoint *e, struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr init = {
		.send_cq = e->send_cq, .recv_cq = e->recv_cq, .cap = cap, .qp_type = IBV_QPT_RC
	};

	return result_of(ibv_create_qp(e->pd, &init));
}

static int ask_depth(struct endpoint *e, uint32_t value)
{
	return create_qp(e, (struct ibv_qp_cap){ value, value, 1, 1 });
}

static int ask_sges(struct endpoint *e, uint32_t value)
{
	return create_qp(e, (struct ibv_qp_cap){ 1, 1, value, value });
}

static int ask_inline(struct endpoint *e, uint32_t value)
{
	return create_qp(e, (struct ibv_qp_cap){ 1, 1, 1, 1, value });
}

static int ask_cq_size(struct endpoint *e, uint32_t value)
{
	return result_of(ibv_create_cq(e->context, value, NULL, NULL, 0));
}

static int ask_reads(struct endpoint *unused, uint32_t value)
{
	struct endpoint *e = endpoint_open(NULL);

	endpoint_aim(e, &e->local);
	endpoint_enter(e, IBV_QPS_INIT);
	e->attr.qp_state = IBV_QPS_RTR;
	e->attr.max_dest_rd_atomic = value;
	return ibv_modify_qp(e->qp, &e->attr, qp_required_mask(IBV_QPT_RC, IBV_QPS_RTR));
}

static int ask_device_memory(struct endpoint *e, uint32_t value)
{
	return result_of(ibv_alloc_dm(device_open(), &(struct ibv_alloc_dm_attr){ value }));
}

static int ask_qp(struct endpoint *e, uint32_t value)
{
	/* One context would meet its own limit, of the same size, first. */
	if (value == 2)
		*e = *endpoint_open(NULL);
	return value == 2 ? 0 : ask_depth(e, 1);
}

static int ask_pd(struct endpoint *e, uint32_t value)
{
	return result_of(ibv_alloc_pd(e->context));
}

static int ask_object(struct endpoint *e, uint32_t value)
{
	return value % 2 ? ask_pd(e, value) : result_of(ibv_create_ah(e->pd, &e->local.path));
}

static void recover_object(struct endpoint *e)
{
	cleanup_now(e->qp);
	expect_ok(ask_object(e, 1));
	expect_error(ask_object(e, 2), ENOMEM);
}

static int ask_counter(struct endpoint *e, uint32_t value)
{
	return result_of(ibv_create_comp_cntr(e->context, &(struct ibv_comp_cntr_init_attr){ 0 }));
}

static int ask_key(struct endpoint *e, uint32_t value)
{
	if (value % (OF_A_KIND / 2) == 0)
		e->pd = own(ibv_alloc_pd(device_open()));
	return result_of(ibv_alloc_mw(e->pd, IBV_MW_TYPE_1));
}

static int ask_attachment(struct endpoint *e, uint32_t value)
{
	union ibv_gid mgid = { .raw = { 0xff, 0x12 } };

	mgid.global.interface_id = htobe64(value);
	return ibv_attach_mcast(e->qp, &mgid, 0xc001);
}

/* An XRC receive QP that finds no room for its handle gives its number back. */
static void recover_attachment(struct endpoint *e)
{
	struct ibv_xrcd_init_attr domain = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					     O_CREAT };
	struct ibv_qp_init_attr_ex xrc = { .qp_type = IBV_QPT_XRC_RECV,
					   .comp_mask = IBV_QP_INIT_ATTR_XRCD };
	union ibv_gid mgid = { .raw = { 0xff, 0x12, [15] = 1 } };
	uint32_t qps = 1;

	expect_ok(ibv_detach_mcast(e->qp, &mgid, 0xc001));
	xrc.xrcd = own(ibv_open_xrcd(e->context, &domain));
	expect_error(result_of(ibv_create_qp_ex(e->context, &xrc)), ENOMEM);
	while (!ask_qp(e, 0))
		qps++;
	assert_int_equal(qps, QPS);
}

static int ask_group(struct endpoint *e, uint32_t value)
{
	static struct rdma_cm_id *id;
	union address group = address_parse("239.0.0.0");

	id = id ?: id_bound(RDMA_PS_UDP, subject.ipv4);
	group.v4.sin_addr.s_addr |= htobe32(value);
	if (rdma_join_multicast(id, &group.any, NULL))
		return errno;
	rdma_ack_cm_event(next_event(id->channel));
	return 0;
}

static struct rdma_cm_id *first_ids[3];

static int ask_bound_id(struct endpoint *e, uint32_t value)
{
	static struct rdma_event_channel *channel;
	union address address = address_with_port(subject.ipv4, htobe16(1024 + value % 30000));
	struct rdma_cm_id *id;

	channel = channel ?: channel_open();
	id = id_open(channel, RDMA_PS_TCP);
	if (value <= ARRAY_SIZE(first_ids))
		first_ids[value - 1] = id;
	must(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &(int){ 1 },
			     sizeof(int)));
	return rdma_bind_addr(id, &address.any) ? errno : 0;
}

/* Room that one port has given back serves any other, which is then guarded and found. */
static void recover_bound_ids(struct endpoint *e)
{
	union address address = address_with_port(subject.ipv4, htobe16(32000));
	struct rdma_cm_id *listener;
	struct connection connection;

	for (size_t i = 0; i < ARRAY_SIZE(first_ids); i++)
		cleanup_now(first_ids[i]);
	listener = id_listening(RDMA_PS_TCP, address);
	expect_errno(rdma_bind_addr(id_open(channel_open(), RDMA_PS_TCP), &address.any),
		     EADDRINUSE);
	connection = connection_open(listener, subject.ipv4);
	expect_delivery(&connection.client, &connection.server);
	expect_ok(ask_bound_id(e, 100));
	expect_error(ask_bound_id(e, 101), ENOMEM);
}

static void report(uint64_t start, uint64_t reached)
{
	printf("reached in %.3f s, refused in %.3f ms: %s\n",
	       (double)(reached - start) / NS_PER_SEC,
	       (double)(monotonic_ns() - reached) / NS_PER_MS, diagnostics_message());
}

static void stay_member(struct peer *test, void *unused)
{
	device_open();
	peer_meet(test);
	pause();
}

static void try_to_join(struct peer *test, void *start)
{
	uint64_t reached = monotonic_ns();

	diagnostics_mark();
	expect_null(device_try_open(), EUSERS);
	report(*(uint64_t *)start, reached);
	assert_string_equal(diagnostics_rule(), "fabric-process-limit");
	expect_diagnostic("1024");
	expect_null(rdma_create_event_channel(), EUSERS);
	assert_string_equal(diagnostics_rule(), "fabric-process-limit");
}

static void processes(void **state)
{
	static struct peer members[PROCESSES];
	uint64_t start = monotonic_ns();
	struct peer extra;

	for (int i = 0; i < PROCESSES; i++) {
		peer_fork(&members[i], stay_member, NULL);
		peer_meet(&members[i]);
		close(members[i].fd);
		members[i].fd = -1;
	}
	peer_fork(&extra, try_to_join, &start);
	peer_join(&extra);
	peer_kill(&members[0]);
	device_open();
	for (int i = 1; i < PROCESSES; i++)
		peer_kill(&members[i]);
}

static const struct limit limits[] = {
	{ "requests", ask_depth, 32768, EINVAL, "qp-cap-range" },
	{ "scatter_entries", ask_sges, 30, EINVAL, "qp-cap-range" },
	{ "inline_data", ask_inline, 512, EINVAL, "qp-cap-range" },
	{ "cq_entries", ask_cq_size, 4194303, EINVAL, "cq-size-range" },
	{ "reads_in_flight", ask_reads, 16, EINVAL, "qp-attr-range" },
	{ "device_memory", ask_device_memory, 262144, EINVAL, "dm-size-range" },
	{ "qps", ask_qp, QPS, ENOMEM, "fabric-table-full", COUNT, 1 },
	{ "counters", ask_counter, 65536, ENOMEM, "object-limit", COUNT },
	{ "attachments", ask_attachment, 65536, ENOMEM, "fabric-table-full", COUNT, 0,
	  recover_attachment },
	{ "groups", ask_group, 16382, ENOMEM, "mcast-group-limit", COUNT },
	{ "objects_of_a_kind", ask_pd, OF_A_KIND, ENOMEM, "object-limit", COSTLY_COUNT, 1 },
	{ "objects", ask_object, 1048576, ENOMEM, "context-full", COSTLY_COUNT, 5, recover_object },
	{ "keys", ask_key, 2097152, ENOMEM, "fabric-table-full", COSTLY_COUNT, 1 },
	{ "bound_ids", ask_bound_id, 523264, ENOMEM, "cm-port-table-full", COSTLY_COUNT, 0,
	  recover_bound_ids },
};

static void go_past(struct peer *test, void *argument)
{
	const struct limit *limit = argument;
	struct endpoint *e = endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_UD });
	uint64_t start = monotonic_ns(), reached;
	char number[16];

	for (uint32_t value = limit->kind == SIZE ? limit->value : limit->taken + 1;
	     value <= limit->value; value++)
		check(!limit->ask(e, value), "%u was refused: %s", value, diagnostics_message());
	reached = monotonic_ns();
	diagnostics_mark();
	expect_error(limit->ask(e, limit->value + 1), limit->error);
	report(start, reached);
	assert_string_equal(diagnostics_rule(), limit->rule);
	snprintf(number, sizeof(number), "%u", limit->value);
	expect_diagnostic(number);
	if (limit->recover)
		limit->recover(e);
	cleanup_forget_all();
}

static void limit_is_exact_and_explained(void **state)
{
	struct peer child;

	peer_fork(&child, go_past, *state);
	peer_join(&child);
	cleanup_now(device_open()); /* removes the fabric */
}

int main(int argc, char **argv)
{
	struct CMUnitTest tests[ARRAY_SIZE(limits) + 1];
	bool all = argc > 1 && !strcmp(argv[1], "all");
	size_t count = 0;
	int failures;

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (all || limits[i].kind != COSTLY_COUNT)
			tests[count++] =
				(struct CMUnitTest){ limits[i].name, limit_is_exact_and_explained,
						     .initial_state = (void *)&limits[i] };
	if (all)
		tests[count++] = (struct CMUnitTest)TEST(processes);
	if (argc > 2)
		cmocka_set_test_filter(argv[2]);
	subject.ipv4 = address_parse("127.0.0.1");
	setenv("ANYVERBS_LOG", "off", 1);
	runtime_create();
	failures = _cmocka_run_group_tests("limits", tests, count, NULL, NULL);
	runtime_remove();
	return failures;
}
