// SPDX-License-Identifier: BSD-2-Clause
/* Commands that no library would send: malformed, misdirected and random. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "raw.h"
#include "tests/support/diagnostics.h"
#include "tests/support/peer.h"
#include "tests/support/random.h"

#define expect_refusal(call, error, rule)                                                          \
	(diagnostics_mark(), expect_error(call, error),                                            \
	 assert_string_equal(diagnostics_rule(), rule))

static int channel;

static int open_channel(void **state)
{
	channel = raw_open();
	return 0;
}

static int close_channel(void **state)
{
	return close(channel);
}

static int write_bytes(const void *bytes, size_t size)
{
	return write(channel, bytes, size) < 0 ? errno : 0;
}

static void bad_headers_are_refused(void **state)
{
	struct rdma_ucm_cmd_hdr header = { RDMA_USER_CM_CMD_LISTEN, .in = 8 };
	struct rdma_ucm_connect connect = { 0 };

	expect_refusal(write_bytes(&header, sizeof(header) - 1), EINVAL, "cm-command-truncated");
	expect_refusal(write_bytes(&header, sizeof(header)), EINVAL, "cm-command-truncated");
	expect_refusal(raw_write(channel, 99, "", 0, 0), EINVAL, "cm-command-unknown");
	expect_refusal(raw_write(channel, RDMA_USER_CM_CMD_GET_OPTION, "", 0, 0), ENOSYS,
		       "cm-command-unknown");
	expect_refusal(raw_write(channel, RDMA_USER_CM_CMD_CONNECT, &connect, 8, 0), EINVAL,
		       "cm-command-size");
	expect_refusal(raw(channel, CREATE_ID, 3, create_id, .ps = RDMA_PS_TCP), ENOSPC,
		       "cm-response-size");
}

static void bad_fields_are_refused(void **state)
{
	uint32_t id = raw_create(channel, RDMA_PS_TCP);

	expect_refusal(raw(channel, CREATE_ID, 4, create_id, .ps = 7), EINVAL, "cm-port-space");
	expect_refusal(raw(channel, LISTEN, 0, listen, .id = id + 1), ENOENT, "cm-id-unknown");
	expect_refusal(raw(channel, BIND_IP, 0, bind_ip, .id = id, .addr.sin6_family = AF_IB),
		       EINVAL, "cm-address-family");
	expect_refusal(
		raw(channel, BIND, 0, bind, .id = id, .addr_size = 28, .addr.ss_family = AF_INET),
		EINVAL, "cm-address-size");
	expect_refusal(raw(channel, BIND, 0, bind, .id = id, .addr_size = 16, .reserved = 1,
			   .addr.ss_family = AF_INET),
		       EINVAL, "cm-reserved-field");
	expect_refusal(raw(channel, QUERY, 0, query, .id = id, .option = 9), ENOSYS,
		       "cm-query-unknown");
	expect_refusal(raw(channel, SET_OPTION, 0, set_option, .id = id, .optlen = 1), EFAULT,
		       "cm-option-address");
	expect_refusal(raw(channel, DISCONNECT, 0, disconnect, .id = id), EINVAL,
		       "cm-id-without-device");
	expect_refusal(raw(channel, LEAVE_MCAST, 4, destroy_id, .id = 5), ENOENT,
		       "cm-group-unknown");

	expect_ok(raw_bind(channel, id, 0));
	expect_refusal(raw(channel, REJECT, 0, reject, .id = id, .reason = 1), EINVAL,
		       "cm-reject-reason");
	expect_refusal(raw(channel, JOIN_MCAST, 4, join_mcast, .id = id, .join_flags = 2), EINVAL,
		       "cm-join-flags");
}

static void event_survives_a_bad_response_address(void **state)
{
	raw_connect(channel, raw_resolve(channel, RDMA_PS_TCP, 9));
	assert_true(is_readable(channel, patience_ms));
	expect_refusal(raw(channel, GET_EVENT, sizeof(struct rdma_ucm_event_resp), get_event, 0),
		       EFAULT, "cm-response-address");
	raw_expect(channel, EVENT_REJECTED, 8);
	assert_string_equal(diagnostics_rule(), "cm-no-listener");
	assert_false(is_readable(channel, 0));
}

static void id_answers_only_on_its_own_channel(void **state)
{
	uint32_t events, id = raw_create(channel, RDMA_PS_TCP);
	int other = raw_open(), plain = open("/dev/null", O_RDONLY | O_CLOEXEC);

	expect_refusal(raw_bind(other, id, 0), EINVAL, "cm-id-foreign");
	expect_refusal(raw(other, MIGRATE_ID, 4, migrate_id, .id = id, .fd = plain), EINVAL,
		       "cm-migrate-origin");
	close(plain);
	expect_refusal(raw(other, MIGRATE_ID, 4, migrate_id, .id = id, .fd = plain), ENOENT,
		       "cm-migrate-origin");
	expect_ok(raw(other, MIGRATE_ID, 4, migrate_id, .id = id, .fd = channel,
		      .response = (uintptr_t)&events));
	expect_ok(raw_bind(other, id, 0));
	close(other);
	expect_refusal(raw_bind(channel, id, 0), ENOENT, "cm-id-unknown");
}

static void use_inherited_channel(struct peer *parent, void *id)
{
	expect_refusal(raw_bind(channel, *(uint32_t *)id, 0), EACCES, "cm-channel-inherited");
	close(channel);
}

static void forked_child_cannot_touch_its_parents_ids(void **state)
{
	uint32_t id = raw_create(channel, RDMA_PS_TCP);
	uint16_t port = raw_listen(channel, id, 0);
	struct peer child;

	peer_fork(&child, use_inherited_channel, &id);
	peer_join(&child);
	raw_connect(channel, raw_resolve(channel, RDMA_PS_TCP, port));
	raw_expect(channel, EVENT_CONNECT_REQUEST, 0);
}

static void daemon_keeps_its_stdio_descriptors_free(void **state)
{
	pid_t child = fork();
	int status = -1;

	if (!child) {
		abort_on_failure();
		for (int fd = 0; fd <= STDERR_FILENO; fd++)
			close(fd);
		channel = raw_open();
		raw_connect(channel,
			    raw_resolve(channel, RDMA_PS_TCP,
					raw_listen(channel, raw_create(channel, RDMA_PS_TCP), 0)));
		raw_expect(channel, EVENT_CONNECT_REQUEST, 0);
		_exit(fcntl(0, F_GETFD) >= 0 || fcntl(1, F_GETFD) >= 0 || fcntl(2, F_GETFD) >= 0);
	}
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
}

/* Mostly zeros and small numbers, or nothing would get past the first check. */
static void fill_randomly(struct random *random, uint32_t *words, size_t count, uint32_t newest_id)
{
	static const uint32_t telling[] = { 1,	2,  4,		 10,	      16,     27,
					    28, 48, RDMA_PS_TCP, RDMA_PS_UDP, 1 << 24 };

	for (size_t i = 0; i < count; i++) {
		uint64_t kind = random_below(random, 8);

		if (kind < 2)
			words[i] = 0;
		else if (kind < 5)
			words[i] = newest_id - random_below(random, 6);
		else if (kind < 7)
			words[i] = telling[random_below(random, ARRAY_SIZE(telling))];
		else
			words[i] = random_next(random);
	}
}

/* A wild pointer might be a valid one, so each is aimed at memory that may be overwritten. */
static void aim_pointers(uint32_t command, uint32_t *words)
{
	static char scratch[UINT16_MAX];
	uint64_t address = (uintptr_t)scratch;

	switch (command) {
	case RDMA_USER_CM_CMD_CREATE_ID:
		memcpy(words + 2, &address, sizeof(address));
		break;
	case RDMA_USER_CM_CMD_DESTROY_ID:
	case RDMA_USER_CM_CMD_QUERY_ROUTE:
	case RDMA_USER_CM_CMD_INIT_QP_ATTR:
	case RDMA_USER_CM_CMD_GET_EVENT:
	case RDMA_USER_CM_CMD_SET_OPTION:
	case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
	case RDMA_USER_CM_CMD_LEAVE_MCAST:
	case RDMA_USER_CM_CMD_MIGRATE_ID:
	case RDMA_USER_CM_CMD_QUERY:
	case RDMA_USER_CM_CMD_JOIN_MCAST:
		memcpy(words, &address, sizeof(address));
		break;
	default:
		break;
	}
}

/* Leaves ids in several states, and gives the newest. */
static uint32_t make_targets(uint16_t space)
{
	uint16_t port = raw_listen(channel, raw_create(channel, space), 1);
	uint32_t first = raw_resolve(channel, space, port),
		 second = raw_resolve(channel, space, port);

	expect_ok(raw_bind(channel, raw_create(channel, space), 0));
	raw_connect(channel, first);
	raw_connect(channel, second);
	assert_true(is_readable(channel, patience_ms));
	return raw_create(channel, space);
}

static void random_commands_succeed_or_are_explained(void **state)
{
	struct random random = { random_seed() };
	unsigned int successes = 0;

	for (int round = 0; round < 100; round++) {
		int previous = channel;
		uint32_t newest_id;

		channel = raw_open();
		close(previous);
		newest_id = make_targets(round % 2 ? RDMA_PS_TCP : RDMA_PS_UDP);
		for (int i = 0; i < 400; i++) {
			uint32_t command = random_below(&random, 26), words[96];
			size_t size = i % 8 ? sizeof(words) : 16 + random_below(&random, 300);
			int error;

			fill_randomly(&random, words, ARRAY_SIZE(words), newest_id);
			aim_pointers(command, words);
			diagnostics_mark();
			error = raw_write(channel, command, words, size,
					  random_below(&random, 1024));
			successes += !error;
			/* No event yet, and a probe with an impossible id, are not mistakes. */
			check(!error || error == EAGAIN || error == ENOENT || *diagnostics_rule(),
			      "command %u failed in silence: %s", command, strerror(error));
		}
	}
	assert_true(successes > 1000);
}

static void ask_until_closed(struct peer *parent, void *doomed)
{
	struct rdma_ucm_event_resp event;
	int error;

	peer_meet(parent);
	do
		error = raw(*(int *)doomed, GET_EVENT, sizeof(event), get_event, (uintptr_t)&event);
	while (error == EAGAIN);
	expect_error(error, EBADF);
}

/* rping does this. A command let through would succeed with no event, or raise SIGPIPE. */
static void command_that_races_with_close_gets_ebadf(void **state)
{
	for (int round = 0; round < 200; round++) {
		int doomed = raw_open();
		struct peer reader;

		peer_start_thread(&reader, ask_until_closed, &doomed);
		peer_meet(&reader);
		if (round % 2)
			close(doomed);
		else
			close_range(doomed, doomed, 0);
		peer_join(&reader);
	}
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_channel, close_channel)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bad_headers_are_refused),
		TEST(bad_fields_are_refused),
		TEST(event_survives_a_bad_response_address),
		TEST(id_answers_only_on_its_own_channel),
		TEST(forked_child_cannot_touch_its_parents_ids),
		TEST(daemon_keeps_its_stdio_descriptors_free),
		TEST(command_that_races_with_close_gets_ebadf),
		TEST(random_commands_succeed_or_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
