// SPDX-License-Identifier: BSD-2-Clause
/* Each fault of `anyverbs fault`, as the program that suffers it sees it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/faults/fault.h"

#define PORT ((void *)TEST_PORT) /* as an event names it */

static void strike(char *name, const struct endpoint *endpoint)
{
	char number[16];

	snprintf(number, sizeof(number), "%#x", endpoint->qp->qp_num);
	fault(name, number);
}

struct pair {
	struct endpoint *a, *b;
};

static void exchange(struct pair pair)
{
	post_receive(pair.b, 1, 0, 64);
	post(pair.a, IBV_WR_SEND, 2, 0, 8);
	expect_sent(pair.a, 2);
	expect_received(pair.b, 1);
}

/* It has moved data, so that any shortcut is in use when the fault comes. */
static struct pair open_pair_with(enum ibv_qp_type type, uint8_t timeout, uint8_t retries)
{
	struct endpoint_options options = { .type = type, .with_channel = true };
	struct pair pair = { endpoint_open(&options), endpoint_open(&options) };

	pair.a->attr.timeout = timeout;
	pair.a->attr.retry_cnt = retries;
	endpoint_connect(pair.a, pair.b);
	exchange(pair);
	exchange(pair);
	return pair;
}

static struct pair open_pair(enum ibv_qp_type type, uint8_t timeout)
{
	return open_pair_with(type, timeout, 7);
}

static void port_down_exhausts_the_retries(void **state)
{
	struct pair pair = open_pair(IBV_QPT_RC, 8);

	fault("port-down");
	expect_event(pair.a->context, IBV_EVENT_PORT_ERR, PORT);
	expect_event(pair.b->context, IBV_EVENT_PORT_ERR, PORT);
	assert_int_equal(port_attributes(pair.a->context).state, IBV_PORT_DOWN);
	post_receive(pair.b, 1, 0, 64);
	post(pair.a, IBV_WR_SEND, 2, 0, 8);
	post(pair.a, IBV_WR_RDMA_WRITE, 3, 0, 8);
	expect_completion(pair.a->send_cq, 2, IBV_WC_RETRY_EXC_ERR);
	expect_completion(pair.a->send_cq, 3, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(pair.b->recv_cq);
}

static void short_outage_loses_only_datagrams(void **state)
{
	struct pair reliable = open_pair(IBV_QPT_RC, 0), datagram = open_pair(IBV_QPT_UD, 0);

	fault("port-down");
	post_receive(reliable.b, 1, 0, 64);
	post_receive(datagram.b, 1, 0, 64);
	post(reliable.a, IBV_WR_SEND, 2, 0, 8);
	post(datagram.a, IBV_WR_SEND, 2, 0, 8);
	expect_sent(datagram.a, 2);
	expect_no_completion(reliable.b->recv_cq);

	fault("port-up");
	expect_event(reliable.a->context, IBV_EVENT_PORT_ERR, PORT);
	expect_event(reliable.a->context, IBV_EVENT_PORT_ACTIVE, PORT);
	assert_int_equal(port_attributes(reliable.a->context).state, IBV_PORT_ACTIVE);
	expect_sent(reliable.a, 2);
	expect_received(reliable.b, 1);
	expect_no_completion(datagram.b->recv_cq);
}

static void hear_a_flap(struct peer *test, void *unused)
{
	struct ibv_context *context = device_open();

	peer_meet(test);
	expect_event(context, IBV_EVENT_PORT_ERR, PORT);
	expect_event(context, IBV_EVENT_PORT_ACTIVE, PORT);
}

static void stopped_process_hears_what_it_missed(void **state)
{
	struct peer peer;

	peer_fork(&peer, hear_a_flap, NULL);
	peer_meet(&peer);
	kill(peer.pid, SIGSTOP);
	assert_int_equal(waitpid(peer.pid, NULL, WUNTRACED), peer.pid);
	fault("port-down");
	fault("port-up");
	kill(peer.pid, SIGCONT);
	peer_join(&peer);
}

static void port_down_fails_lookups_and_groups(void **state)
{
	union address server = local_address(id_listening(RDMA_PS_TCP, subject.ipv4));
	struct rdma_cm_id *resolved = id_open(channel_open(), RDMA_PS_TCP);
	struct rdma_cm_id *fresh = id_open(channel_open(), RDMA_PS_TCP);
	struct rdma_cm_id *late = id_bound(RDMA_PS_UDP, subject.ipv4);
	struct member member = member_join(RDMA_PS_UDP, "239.9.9.9", false);

	must(rdma_resolve_addr(resolved, NULL, &server.any, RESOLVE_MS));
	expect(resolved, ADDR_RESOLVED);
	fault("port-down");

	expect_status(member.end.id, MULTICAST_ERROR, -ENETRESET);
	join_start(late, address_parse("239.9.9.9"), false, NULL);
	expect_status(late, MULTICAST_ERROR, -ETIMEDOUT);
	must(rdma_resolve_addr(fresh, NULL, &server.any, RESOLVE_MS));
	expect_status(fresh, ADDR_ERROR, -ETIMEDOUT);
	must(rdma_resolve_route(resolved, RESOLVE_MS));
	expect_status(resolved, ROUTE_ERROR, -ETIMEDOUT);

	/* A group is lost once, and one that was never joined is not lost at all. */
	fault("port-up");
	fault("port-down");
	expect_quiet(member.end.id);
	expect_quiet(late);
}

static int count_devices(void)
{
	int count = -1;

	ibv_free_device_list(ibv_get_device_list(&count));
	return count;
}

static void removal_kills_contexts_for_good(void **state)
{
	struct pair pair = open_pair(IBV_QPT_RC, 14);
	struct ibv_context *context = pair.b->context;
	struct ibv_async_event event;
	struct ibv_port_attr port;
	struct ibv_cq *cq;
	void *cookie;

	post_receive(pair.b, 1, 0, 64);
	fault("device-remove");
	expect_event(context, IBV_EVENT_DEVICE_FATAL, NULL);
	expect_completion(pair.b->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
	expect_errno(ibv_get_async_event(context, &event), EIO);
	expect_errno(ibv_get_cq_event(pair.b->channel, &cq, &cookie), EIO);
	expect_error(ibv_query_port(context, TEST_PORT, &port), EIO);
	assert_int_equal(count_devices(), 0);

	fault("device-add");
	assert_int_equal(count_devices(), 1);
	expect_null(ibv_alloc_pd(context), EIO);
	expect_diagnostic("removed");
	open_pair(IBV_QPT_RC, 14);
}

static void see_ids_removed(struct peer *test, void *unused)
{
	struct connection connection = connection_open_default();
	struct rdma_cm_id *idle = id_open(channel_open(), RDMA_PS_TCP);

	fault("device-remove");
	expect(connection.client.id, DEVICE_REMOVAL);
	expect_errno(rdma_resolve_route(connection.client.id, RESOLVE_MS), ENXIO);
	expect_quiet(idle);
	expect_errno(rdma_bind_addr(idle, &subject.ipv4.any), ENODEV);

	fault("device-add");
	connection = connection_open_default();
	expect_delivery(&connection.client, &connection.server);
}

static void removal_reaches_rdma_cm(void **state)
{
	struct peer peer;

	peer_fork(&peer, see_ids_removed, NULL);
	peer_join(&peer);
}

static void qp_error_flushes_that_qp_alone(void **state)
{
	struct pair pair = open_pair(IBV_QPT_RC, 8), other = open_pair(IBV_QPT_RC, 14);

	post_receive(pair.b, 1, 0, 64);
	strike("qp-error", pair.b);
	expect_event(pair.b->context, IBV_EVENT_QP_FATAL, pair.b->qp);
	expect_completion(pair.b->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(qp_state(pair.b->qp), IBV_QPS_ERR);
	post(pair.a, IBV_WR_SEND, 2, 0, 8);
	expect_completion(pair.a->send_cq, 2, IBV_WC_RETRY_EXC_ERR);
	exchange(other);
}

static void cq_error_takes_its_qps_along(void **state)
{
	struct pair pair = open_pair(IBV_QPT_RC, 14);

	strike("send-cq-error", pair.a);
	expect_event(pair.a->context, IBV_EVENT_CQ_ERR, pair.a->send_cq);
	expect_event(pair.a->context, IBV_EVENT_QP_FATAL, pair.a->qp);
	assert_int_equal(qp_state(pair.b->qp), IBV_QPS_RTS);
	strike("recv-cq-error", pair.b);
	expect_event(pair.b->context, IBV_EVENT_CQ_ERR, pair.b->recv_cq);
	expect_event(pair.b->context, IBV_EVENT_QP_FATAL, pair.b->qp);
}

/* A bit for each of 32 datagrams that arrives. Their lengths tell them apart. */
static uint32_t survivors(char *rate, char *seed)
{
	struct pair pair = open_pair(IBV_QPT_UD, 0);
	uint32_t arrived = 0, length;

	for (int i = 0; i < 32; i++)
		post_receive(pair.b, i, 0, 128);
	fault("loss", rate, "--seed", seed);
	for (int i = 0; i < 32; i++) {
		post(pair.a, IBV_WR_SEND, i, 0, i + 1);
		expect_sent(pair.a, i);
	}
	fault("loss", "0");
	post(pair.a, IBV_WR_SEND, 0, 0, 33);
	while ((length = next_completion(pair.b->recv_cq).byte_len - GRH_SIZE) != 33)
		arrived |= 1U << (length - 1);
	return arrived;
}

static void loss_follows_its_rate_and_seed(void **state)
{
	uint32_t first = survivors("50%", "1");

	assert_in_range(__builtin_popcount(first), 8, 24);
	assert_int_equal(survivors("50%", "1"), first);
	assert_int_not_equal(survivors("50%", "2"), first);
	assert_int_equal(survivors("100%", "1"), 0);
}

static void loss_spares_reliable_messages(void **state)
{
	struct pair pair = open_pair(IBV_QPT_RC, 14);

	fault("loss", "100%");
	exchange(pair);
}

static void delay_holds_each_request_back(void **state)
{
	struct pair pair = open_pair(IBV_QPT_RC, 14);

	fault("delay", "30ms");
	for (int i = 0; i < 3; i++) {
		uint64_t start = monotonic_ns();

		exchange(pair);
		assert_true(monotonic_ns() - start >= 30 * NS_PER_MS);
	}
}

/* Each try lasts 4.096 us << timeout, which is 4.2 ms here. */
static void delay_beyond_the_retries_exhausts_them(void **state)
{
	struct pair hasty = open_pair_with(IBV_QPT_RC, 10, 3);
	struct pair patient = open_pair_with(IBV_QPT_RC, 10, 4);
	struct pair unreliable = open_pair(IBV_QPT_UC, 1);
	uint64_t start;

	fault("delay", "19ms");
	exchange(patient);
	exchange(unreliable);
	post_receive(hasty.b, 1, 0, 64);
	start = monotonic_ns();
	post(hasty.a, IBV_WR_SEND, 2, 0, 8);
	post(hasty.a, IBV_WR_RDMA_WRITE, 3, 0, 8);
	expect_completion(hasty.a->send_cq, 2, IBV_WC_RETRY_EXC_ERR);
	assert_true(monotonic_ns() - start >= 4 * (4096 << 10));
	expect_completion(hasty.a->send_cq, 3, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(qp_state(hasty.a->qp), IBV_QPS_ERR);
}

/* The first QP would wait for ever, and the second would give up after 34 s. */
static void ending_a_delay_frees_what_it_holds(void **state)
{
	struct pair pairs[] = { open_pair(IBV_QPT_RC, 0), open_pair(IBV_QPT_RC, 20) };

	fault("delay", "60s");
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		post_receive(pairs[i].b, 1, 0, 64);
		post(pairs[i].a, IBV_WR_SEND, 2, 0, 8);
		expect_no_completion(pairs[i].b->recv_cq);
	}
	fault("delay", "0");
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		expect_sent(pairs[i].a, 2);
		expect_received(pairs[i].b, 1);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		FAULT_TEST(port_down_exhausts_the_retries),
		FAULT_TEST(short_outage_loses_only_datagrams),
		FAULT_TEST(stopped_process_hears_what_it_missed),
		FAULT_TEST(removal_kills_contexts_for_good),
		FAULT_TEST(removal_reaches_rdma_cm),
		FAULT_TEST(port_down_fails_lookups_and_groups),
		FAULT_TEST(qp_error_flushes_that_qp_alone),
		FAULT_TEST(cq_error_takes_its_qps_along),
		FAULT_TEST(loss_follows_its_rate_and_seed),
		FAULT_TEST(loss_spares_reliable_messages),
		FAULT_TEST(delay_holds_each_request_back),
		FAULT_TEST(delay_beyond_the_retries_exhausts_them),
		FAULT_TEST(ending_a_delay_frees_what_it_holds),
	};

	return run_fault_tests(argc, argv, tests, ARRAY_SIZE(tests));
}
