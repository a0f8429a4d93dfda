/* SPDX-License-Identifier: BSD-2-Clause */
/* The event channel as a descriptor, moving ids between channels, and threads. */
#include "fixture.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

/* Returns once the id's ADDR_RESOLVED can be read. */
static struct rdma_cm_id *id_with_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id = id_open(channel, RDMA_PS_TCP);

	must(rdma_resolve_addr(id, NULL, &subject.ipv4.any, RESOLVE_MS));
	assert_true(is_readable(channel->fd, patience_ms));
	return id;
}

static void nonblocking_channel_gives_eagain_in_silence(void **state)
{
	struct rdma_event_channel *channel = channel_open();
	struct rdma_cm_event *event;

	assert_true(fcntl(channel->fd, F_GETFD) & FD_CLOEXEC);
	must(fcntl(channel->fd, F_SETFL, fcntl(channel->fd, F_GETFL) | O_NONBLOCK));
	expect_errno(rdma_get_cm_event(channel, &event), EAGAIN);
	assert_string_equal(diagnostics_rule(), "");
	expect(id_with_event(channel), ADDR_RESOLVED);
	expect_errno(rdma_get_cm_event(channel, &event), EAGAIN);
}

static int watch(int fd, uint32_t flags)
{
	struct epoll_event wanted = { .events = EPOLLIN | flags };
	int set = epoll_create1(EPOLL_CLOEXEC);

	must(epoll_ctl(set, EPOLL_CTL_ADD, fd, &wanted));
	return set;
}

static int ready_count(int set, int timeout_ms)
{
	struct epoll_event ready;

	return epoll_wait(set, &ready, 1, timeout_ms);
}

static void epoll_follows_the_queue(void **state)
{
	struct rdma_event_channel *channel = channel_open();
	int level = watch(channel->fd, 0), edge = watch(channel->fd, EPOLLET);
	struct rdma_cm_id *first, *second = id_open(channel, RDMA_PS_TCP);

	assert_int_equal(ready_count(level, 0), 0);
	first = id_with_event(channel);
	assert_int_equal(ready_count(edge, patience_ms), 1);
	assert_int_equal(ready_count(edge, 0), 0);
	/* Each event is an edge, even while an earlier one is unread. */
	must(rdma_resolve_addr(second, NULL, &subject.ipv4.any, RESOLVE_MS));
	assert_int_equal(ready_count(edge, patience_ms), 1);
	expect(first, ADDR_RESOLVED);
	assert_int_equal(ready_count(level, 0), 1);
	expect(second, ADDR_RESOLVED);
	assert_int_equal(ready_count(level, 0), 0);
	close(level);
	close(edge);
}

static void destroying_an_id_drops_its_unread_events(void **state)
{
	struct rdma_event_channel *channel = channel_open();

	cleanup_now(id_with_event(channel));
	assert_false(is_readable(channel->fd, 0));
}

static void migration_moves_unread_and_later_events(void **state)
{
	struct rdma_event_channel *old = channel_open(), *new = channel_open();
	struct rdma_cm_id *id = id_with_event(old);

	must(rdma_migrate_id(id, new));
	assert_ptr_equal(id->channel, new);
	assert_false(is_readable(old->fd, 0));
	cleanup_now(old);
	expect(id, ADDR_RESOLVED);
	must(rdma_resolve_route(id, RESOLVE_MS));
	expect(id, ROUTE_RESOLVED);
}

static void request_migrates_away_from_its_listener(void **state)
{
	struct rdma_event_channel *worker = channel_open();
	struct rdma_cm_id *listener = id_listening(RDMA_PS_TCP, subject.ipv4), *server;
	struct rdma_cm_id *client = end_open(id_routed(RDMA_PS_TCP, local_address(listener))).id;

	must(rdma_connect(client, NULL));
	server = end_open(expect(listener, CONNECT_REQUEST)->id).id;
	must(rdma_migrate_id(server, worker));
	must(rdma_accept(server, NULL));
	expect(client, ESTABLISHED);
	expect(server, ESTABLISHED);
	expect_quiet(listener);
}

static void migration_switches_between_synchronous_and_not(void **state)
{
	struct rdma_event_channel *channel = channel_open();
	struct rdma_cm_id *id = id_open(channel, RDMA_PS_TCP);

	must(rdma_migrate_id(id, NULL));
	expect_errno(rdma_migrate_id(id, NULL), EINVAL);
	must(rdma_resolve_addr(id, NULL, &subject.ipv4.any, RESOLVE_MS));
	assert_int_equal(id->event->event, RDMA_CM_EVENT_ADDR_RESOLVED);
	must(rdma_migrate_id(id, channel));
	assert_null(id->event);
	must(rdma_resolve_route(id, RESOLVE_MS));
	expect(id, ROUTE_RESOLVED);
}

struct destroyer {
	struct rdma_cm_id *id;
	atomic_bool done;
};

static void destroy_and_report(struct peer *parent, void *argument)
{
	struct destroyer *destroyer = argument;

	peer_meet(parent);
	must(rdma_destroy_id(destroyer->id));
	destroyer->done = true;
	expect_diagnostic("rdma_destroy_id", "rdma_ack_cm_event", "1 of the 1");
}

static void destroy_waits_for_the_acknowledgement_and_says_so(void **state)
{
	struct destroyer destroyer = { id_with_event(channel_open()) };
	struct rdma_cm_event *event = next_event(destroyer.id->channel);
	struct peer thread;

	cleanup_forget(destroyer.id);
	stderr_capture_start();
	peer_start_thread(&thread, destroy_and_report, &destroyer);
	peer_meet(&thread);
	for (int waited = 0; waited < patience_ms && !*stderr_captured(); waited += 20)
		sleep_ms(20);
	check(strstr(stderr_capture_stop(), "events-unacknowledged"), "the wait was silent");
	assert_false(destroyer.done);
	must(rdma_ack_cm_event(event));
	peer_join(&thread);
	assert_true(destroyer.done);
}

static void read_the_reply(struct peer *parent, void *argument)
{
	struct rdma_cm_id *client = argument;
	struct rdma_cm_event *event;

	peer_meet(parent);
	must(rdma_get_cm_event(client->channel, &event));
	check(event->event == RDMA_CM_EVENT_ESTABLISHED ||
		      event->event == RDMA_CM_EVENT_CONNECT_RESPONSE,
	      "the event is %s", rdma_event_str(event->event));
	must(rdma_ack_cm_event(event));
}

static void qp_may_be_destroyed_while_another_thread_reads_events(void **state)
{
	struct random random = { random_seed() };

	for (int round = 0; round < 25; round++) {
		struct rdma_cm_id *listener = id_listening(RDMA_PS_TCP, subject.ipv4), *client;
		struct peer reader;
		uint64_t moment;

		client = end_open(id_routed(RDMA_PS_TCP, local_address(listener))).id;
		must(rdma_connect(client, NULL));
		must(rdma_accept(end_open(expect(listener, CONNECT_REQUEST)->id).id, NULL));
		peer_start_thread(&reader, read_the_reply, client);
		peer_meet(&reader);
		moment = monotonic_ns() + random_below(&random, NS_PER_US << round % 10);
		while (monotonic_ns() < moment)
			cpu_relax();
		rdma_destroy_qp(client);
		peer_join(&reader);
		assert_null(client->qp);
		cleanup_all(state);
	}
}

static void *read_for_ever(void *channel)
{
	struct rdma_cm_event *event;

	rdma_get_cm_event(channel, &event);
	return NULL;
}

static void blocked_reader_can_be_cancelled(void **state)
{
	struct rdma_event_channel *channel = channel_open();
	pthread_t thread;
	void *result;

	expect_ok(pthread_create(&thread, NULL, read_for_ever, channel));
	sleep_ms(QUIET_MS);
	expect_ok(pthread_cancel(thread));
	expect_ok(pthread_join(thread, &result));
	assert_ptr_equal(result, PTHREAD_CANCELED);
	expect(id_with_event(channel), ADDR_RESOLVED);
}

static void ignore_signal(int number)
{
}

static void signal_interrupts_a_blocked_reader(void **state)
{
	struct sigaction saved, action = { .sa_handler = ignore_signal };
	struct itimerval often = { { .tv_usec = 20000 }, { .tv_usec = 20000 } };
	struct rdma_event_channel *channel = channel_open();
	struct rdma_cm_event *event;
	int error;

	must(sigaction(SIGALRM, &action, &saved));
	must(setitimer(ITIMER_REAL, &often, NULL));
	error = rdma_get_cm_event(channel, &event) ? errno : 0;
	must(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
	must(sigaction(SIGALRM, &saved, NULL));
	assert_int_equal(error, EINTR);
}

static void user_event_arrives_or_the_kernel_is_blamed(void **state)
{
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_TCP);

	expect_errno(rdma_write_cm_event(id, RDMA_CM_EVENT_ESTABLISHED, 0, 0), EINVAL);
	expect_diagnostic("RDMA_CM_EVENT_ESTABLISHED", "RDMA_CM_EVENT_USER");
	if (rdma_write_cm_event(id, RDMA_CM_EVENT_USER, -7, UINT64_MAX - 1)) {
		assert_int_equal(errno, EINVAL);
		assert_string_equal(diagnostics_rule(), "kernel-lacks-command");
		expect_quiet(id);
	} else {
		assert_int_equal(expect_status(id, USER, -7)->param.arg, UINT64_MAX - 1);
	}
}

static void events_have_names(void **state)
{
	for (int type = 0; type <= RDMA_CM_EVENT_INTERNAL; type++)
		assert_memory_equal(rdma_event_str(type), "RDMA_CM_EVENT_", 14);
	assert_string_equal(rdma_event_str(RDMA_CM_EVENT_REJECTED), "RDMA_CM_EVENT_REJECTED");
	assert_string_equal(rdma_event_str(RDMA_CM_EVENT_INTERNAL + 1), "UNKNOWN EVENT");
	assert_string_equal(rdma_event_str(-1), "UNKNOWN EVENT");
}

TOPIC(events, TEST(nonblocking_channel_gives_eagain_in_silence), TEST(epoll_follows_the_queue),
      TEST(destroying_an_id_drops_its_unread_events), TEST(migration_moves_unread_and_later_events),
      TEST(request_migrates_away_from_its_listener),
      TEST(migration_switches_between_synchronous_and_not),
      TEST(destroy_waits_for_the_acknowledgement_and_says_so),
      TEST(qp_may_be_destroyed_while_another_thread_reads_events),
      TEST(blocked_reader_can_be_cancelled), TEST(signal_interrupts_a_blocked_reader),
      TEST(user_event_arrives_or_the_kernel_is_blamed), TEST(events_have_names));
