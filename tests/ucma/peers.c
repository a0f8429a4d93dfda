// SPDX-License-Identifier: BSD-2-Clause
/* Peers that are killed, stopped or slow, and processes that race for a port. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "raw.h"
#include "tests/support/diagnostics.h"
#include "tests/support/peer.h"

enum {
	REJECT_NO_SERVICE = 8,
	REJECT_CONSUMER = 28,
	LOOKUP_REJECTED = 2,
	MANY = 10000,
	RACERS = 4,
	RACED_PORTS = 2000,
	FIRST_RACED_PORT = 2000,
};

enum step {
	REQUESTED,
	ACCEPTED,
	ESTABLISHED,
	DISCONNECTING, /* the survivor waits for the victim's answer */
};

struct scene {
	uint16_t space, port;
	enum step last;
};

static uint32_t play_server(int channel, enum step last)
{
	uint32_t id = raw_expect(channel, EVENT_CONNECT_REQUEST, 0);

	if (last >= ACCEPTED)
		expect_ok(raw_accept(channel, id, true));
	if (last >= ESTABLISHED)
		raw_expect(channel, EVENT_ESTABLISHED, 0);
	return id;
}

static uint32_t play_client(int channel, const struct scene *scene)
{
	uint32_t id = raw_resolve(channel, scene->space, scene->port);

	raw_connect(channel, id);
	if (scene->last >= ACCEPTED)
		raw_expect(channel, EVENT_CONNECT_RESPONSE, 0);
	if (scene->last >= ESTABLISHED)
		expect_ok(raw_accept(channel, id, false));
	return id;
}

static int listen_for(struct peer *parent, uint16_t space)
{
	int channel = raw_open();
	uint16_t port = raw_listen(channel, raw_create(channel, space), 0);

	peer_send(parent, &port, sizeof(port));
	return channel;
}

static void doomed_server(struct peer *parent, void *argument)
{
	const struct scene *scene = argument;

	play_server(listen_for(parent, scene->space), scene->last);
	peer_meet(parent);
	pause();
}

static void doomed_client(struct peer *parent, void *scene)
{
	play_client(raw_open(), scene);
	peer_meet(parent);
	pause();
}

static void kill_at(struct peer *victim, int channel, uint32_t id, enum step last)
{
	peer_meet(victim);
	if (last == DISCONNECTING)
		expect_ok(raw(channel, DISCONNECT, 0, disconnect, id));
	peer_kill(victim);
}

static void server_is_killed_at_each_step(void **state)
{
	static const struct {
		struct scene scene;
		uint32_t event, status;
	} rows[] = {
		{ { RDMA_PS_UDP, .last = REQUESTED }, EVENT_UNREACHABLE, LOOKUP_REJECTED },
		{ { RDMA_PS_TCP, .last = REQUESTED }, EVENT_REJECTED, REJECT_CONSUMER },
		{ { RDMA_PS_TCP, .last = ACCEPTED }, EVENT_REJECTED, REJECT_CONSUMER },
		{ { RDMA_PS_TCP, .last = ESTABLISHED }, EVENT_DISCONNECTED, 0 },
		{ { RDMA_PS_TCP, .last = DISCONNECTING }, EVENT_DISCONNECTED, 0 },
	};
	int channel = raw_open();

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct scene scene = rows[i].scene;
		struct peer server;

		peer_fork(&server, doomed_server, &scene);
		peer_receive(&server, &scene.port, sizeof(scene.port));
		kill_at(&server, channel, play_client(channel, &scene), scene.last);
		diagnostics_mark();
		raw_expect(channel, rows[i].event, rows[i].status);
		assert_string_equal(diagnostics_rule(), rows[i].status ? "cm-peer-gone" : "");
		expect_ok(raw_bind(channel, raw_create(channel, scene.space), scene.port));
	}
	close(channel);
}

static void client_is_killed_at_each_step(void **state)
{
	int channel = raw_open();
	struct scene scene = { RDMA_PS_TCP,
			       raw_listen(channel, raw_create(channel, RDMA_PS_TCP), 0) };

	for (scene.last = REQUESTED; scene.last <= DISCONNECTING; scene.last++) {
		struct peer client;
		uint32_t id;

		peer_fork(&client, doomed_client, &scene);
		id = play_server(channel, scene.last);
		kill_at(&client, channel, id, scene.last);
		if (scene.last >= ESTABLISHED)
			raw_expect(channel, EVENT_DISCONNECTED, 0);
		/* An accept that comes too late fails; one just in time is rejected. */
		else if (scene.last == ACCEPTED || !raw_accept(channel, id, true))
			raw_expect(channel, EVENT_REJECTED, REJECT_CONSUMER);
		raw_destroy(channel, id);
	}
	close(channel);
}

static void reject_many(struct peer *parent, void *unused)
{
	int channel = listen_for(parent, RDMA_PS_TCP);

	for (int i = 0; i < MANY; i++)
		raw_destroy(channel, raw_expect(channel, EVENT_CONNECT_REQUEST, 0));
	peer_meet(parent);
	close(channel);
}

static void stopped_server_holds_nobody_up_and_loses_nothing(void **state)
{
	struct scene own = { RDMA_PS_TCP, .last = REQUESTED };
	struct rlimit before, few;
	int channel = raw_open();
	struct peer server;
	uint16_t port;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
	few = (struct rlimit){ 128, before.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &few), 0);
	peer_fork(&server, reject_many, NULL);
	peer_receive(&server, &port, sizeof(port));
	kill(server.pid, SIGSTOP);
	assert_int_equal(waitpid(server.pid, NULL, WUNTRACED), server.pid);
	for (int i = 0; i < MANY; i++)
		raw_connect(channel, raw_resolve(channel, RDMA_PS_TCP, port));

	own.port = raw_listen(channel, raw_create(channel, RDMA_PS_TCP), 0);
	play_client(channel, &own);
	play_server(channel, REQUESTED);

	kill(server.pid, SIGCONT);
	for (int i = 0; i < MANY; i++) {
		raw_expect(channel, EVENT_REJECTED, REJECT_CONSUMER);
		assert_string_equal(diagnostics_rule(), "cm-peer-gave-up");
	}
	peer_meet(&server);
	peer_join(&server);
	close(channel);
	setrlimit(RLIMIT_NOFILE, &before);
}

static void requests_beyond_the_backlog_wait_their_turn(void **state)
{
	int server = raw_open(), client = raw_open(), marker = raw_open();
	uint32_t listener = raw_create(server, RDMA_PS_TCP), ids[4];
	struct scene other = { RDMA_PS_TCP,
			       raw_listen(marker, raw_create(marker, RDMA_PS_TCP), 0) };
	uint16_t port = raw_listen(server, listener, 1);

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		ids[i] = raw_resolve(client, RDMA_PS_TCP, port);
		raw_connect(client, ids[i]);
	}
	raw_destroy(client, ids[1]);
	/* Messages to a process keep their order, so this one shows that the rest have arrived. */
	play_client(marker, &other);
	play_server(marker, REQUESTED);

	play_server(server, ACCEPTED);
	assert_int_equal(raw_expect(client, EVENT_CONNECT_RESPONSE, 0), ids[0]);
	raw_destroy(server, listener);
	assert_false(is_readable(server, 0));
	/* One had moved up into the backlog; the other finds that nobody listens any more. */
	assert_int_equal(raw_expect(client, EVENT_REJECTED, REJECT_NO_SERVICE), ids[3]);
	assert_int_equal(raw_expect(client, EVENT_REJECTED, REJECT_CONSUMER), ids[2]);
	close(marker);
	close(client);
	close(server);
}

static void request_finds_a_listener_that_is_a_moment_late(void **state)
{
	int client = raw_open(), server = raw_open();
	uint32_t id, listener = raw_create(server, RDMA_PS_TCP);
	uint64_t start;

	expect_ok(raw_bind(server, listener, 0));
	id = raw_resolve(client, RDMA_PS_TCP, raw_port(server, listener));
	start = monotonic_ns();
	raw_connect(client, id);
	raw_listen(server, listener, 0);
	if (monotonic_ns() - start > 40 * NS_PER_MS) {
		print_message("the machine is too busy to listen within the grace period\n");
		skip();
	}
	play_server(server, ACCEPTED);
	raw_expect(client, EVENT_CONNECT_RESPONSE, 0);
	close(server);
	close(client);
}

static void race_for_ports(struct peer *parent, void *unused)
{
	bool won[RACED_PORTS];
	int channel = raw_open();

	peer_meet(parent);
	for (int i = 0; i < RACED_PORTS; i++)
		won[i] = !raw_bind(channel, raw_create(channel, RDMA_PS_TCP), FIRST_RACED_PORT + i);
	peer_send(parent, won, sizeof(won));
	pause();
}

static void each_contested_port_has_one_winner(void **state)
{
	unsigned int winners[RACED_PORTS] = { 0 };
	struct peer racers[RACERS];

	for (int i = 0; i < RACERS; i++)
		peer_fork(&racers[i], race_for_ports, NULL);
	for (int i = 0; i < RACERS; i++)
		peer_meet(&racers[i]);
	for (int i = 0; i < RACERS; i++) {
		bool won[RACED_PORTS];

		peer_receive(&racers[i], won, sizeof(won));
		for (int port = 0; port < RACED_PORTS; port++)
			winners[port] += won[port];
	}
	for (int i = 0; i < RACERS; i++)
		peer_kill(&racers[i]);
	for (int port = 0; port < RACED_PORTS; port++)
		assert_int_equal(winners[port], 1);
}

static void bind_for_ever(struct peer *parent, void *unused)
{
	int channel = raw_open();

	peer_meet(parent);
	for (;;) {
		uint32_t id = raw_create(channel, RDMA_PS_TCP);

		expect_ok(raw_bind(channel, id, FIRST_RACED_PORT));
		raw_destroy(channel, id);
	}
}

static void port_is_free_whenever_its_binder_is_killed(void **state)
{
	int channel = raw_open();

	for (int round = 0; round < 50; round++) {
		uint32_t id = raw_create(channel, RDMA_PS_TCP);
		struct peer binder;

		peer_fork(&binder, bind_for_ever, NULL);
		peer_meet(&binder);
		usleep(round * 7);
		peer_kill(&binder);
		expect_ok(raw_bind(channel, id, FIRST_RACED_PORT));
		raw_destroy(channel, id);
	}
	close(channel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(server_is_killed_at_each_step),
		cmocka_unit_test(client_is_killed_at_each_step),
		cmocka_unit_test(stopped_server_holds_nobody_up_and_loses_nothing),
		cmocka_unit_test(requests_beyond_the_backlog_wait_their_turn),
		cmocka_unit_test(request_finds_a_listener_that_is_a_moment_late),
		cmocka_unit_test(each_contested_port_has_one_winner),
		cmocka_unit_test(port_is_free_whenever_its_binder_is_killed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
