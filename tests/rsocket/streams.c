/* SPDX-License-Identifier: BSD-2-Clause */
/* The bytes of a stream: whole, in order, and ended as TCP would end them. */
#include "fixture.h"

#define MIB (1 << 20)

CASE(pieces_are_gathered_and_scattered)
{
	struct pair pair = pair_open();
	struct iovec out[] = { { "ab", 2 }, { NULL, 0 }, { "cdefg", 5 } };
	char first[4] = "", second[8] = "";
	struct iovec in[] = { { first, 3 }, { second, 7 } };

	expect_count(rwritev(pair.client, out, 3), 7);
	expect_count(rreadv(pair.server, in, 2), 7);
	assert_string_equal(first, "abc");
	assert_string_equal(second, "defg");
	expect_count(rwrite(pair.client, "", 0), 0);
	expect_count(rread(pair.server, first, 0), 0);
	expect_errno(rrecv(pair.server, first, 1, MSG_DONTWAIT), EAGAIN, "");
}

CASE(a_peek_leaves_the_data)
{
	struct pair pair = pair_open();
	char got[8] = "";

	send_text(pair.client, "peek");
	expect_count(rrecv(pair.server, got, 7, MSG_PEEK), 4);
	assert_string_equal(got, "peek");
	expect_text(pair.server, "peek");
}

CASE(a_full_stream_takes_more_once_it_is_read)
{
	struct pair pair = pair_open();
	char *out = test_memory(4 * MIB), *in = test_memory(4 * MIB);
	size_t sent;

	fill_pattern(out, 4 * MIB, 1);
	sent = fill(pair.client, out, 4 * MIB);
	assert_in_range(sent, 1, option_of(pair.server, SOL_SOCKET, SO_RCVBUF));
	expect_count(rrecv(pair.server, in, sent, MSG_WAITALL), sent);
	assert_memory_equal(in, out, sent);
	await(pair.client, POLLOUT);
}

CASE(closing_delivers_all_to_a_peer_that_is_not_reading)
{
	struct pair pair = pair_open();
	char *out = test_memory(4 * MIB), *in = test_memory(4 * MIB);
	size_t sent;

	fill_pattern(out, 4 * MIB, 2);
	sent = fill(pair.client, out, 4 * MIB);
	close_now(pair.client);
	expect_count(rrecv(pair.server, in, 4 * MIB, MSG_WAITALL), sent);
	assert_memory_equal(in, out, sent);
	expect_count(rread(pair.server, in, 1), 0);
}

CASE(only_the_first_send_after_the_peers_close_succeeds_as_with_tcp)
{
	struct pair pair = pair_open();
	char byte = 0;

	close_now(pair.client);
	expect_count(rread(pair.server, &byte, 1), 0);
	expect_count(rwrite(pair.server, &byte, 0), 0);
	expect_count(rwrite(pair.server, "farewell", 8), 8);
	expect_errno(rwrite(pair.server, &byte, 1), EPIPE, "rsocket-closed");
}

/* The sender has no room, and learns of the close only when it looks for some. */
CASE(first_send_after_the_peers_close_succeeds_on_a_stream_that_was_full)
{
	struct pair pair = pair_open();
	char *data = test_memory(4 * MIB);
	size_t sent = fill(pair.client, data, 4 * MIB);

	expect_count(rrecv(pair.server, data, sent, MSG_WAITALL), sent);
	close_now(pair.server);
	expect_count(rwrite(pair.client, "farewell", 8), 8);
}

CASE(closing_delivers_single_bytes_that_used_every_credit)
{
	struct pair pair = pair_open();
	char *in = test_memory(MIB);
	size_t sent = 0;

	while (rsend(pair.client, "x", 1, MSG_DONTWAIT) == 1)
		sent++;
	assert_int_equal(errno, EAGAIN);
	close_now(pair.client);
	expect_count(rrecv(pair.server, in, MIB, MSG_WAITALL), sent);
}

CASE(a_shutdown_ends_one_direction)
{
	struct pair pair = pair_open();
	char byte = 0;

	send_text(pair.client, "question");
	must(rshutdown(pair.client, SHUT_WR));
	expect_errno(rwrite(pair.client, &byte, 1), EPIPE, "rsocket-closed");
	assert_int_equal(await(pair.server, POLLRDHUP), POLLRDHUP);
	expect_text(pair.server, "question");
	expect_count(rread(pair.server, &byte, 1), 0);
	send_text(pair.server, "answer");
	expect_text(pair.client, "answer");
	must(rshutdown(pair.server, SHUT_WR));
	assert_int_equal(await(pair.client, POLLIN), POLLIN | POLLHUP);
	expect_count(rread(pair.client, &byte, 1), 0);
}

CASE(a_shutdown_of_reading_is_local)
{
	struct pair pair = pair_open();
	char byte;

	must(rshutdown(pair.client, SHUT_RD));
	expect_count(rread(pair.client, &byte, 1), 0);
	send_text(pair.client, "still");
	expect_text(pair.server, "still");
}

CASE(credits_survive_their_wrap)
{
	struct pair pair = pair_open();
	char got[100];

	for (int round = 0; round < 700; round++) {
		for (size_t i = 0; i < sizeof(got); i++)
			send_text(pair.client, "x");
		expect_count(rrecv(pair.server, got, sizeof(got), MSG_WAITALL), sizeof(got));
	}
}

/* One direction of one end, which a thread drives with calls of every kind and size. */
struct driver {
	int fd;
	bool sends;
	char *data, *spare;
	size_t size;
	struct random random;
};

static ssize_t move_some(struct driver *driver, char *data, size_t most)
{
	size_t size = MIN(
		most, 1 + random_below(&driver->random, 1UL << random_below(&driver->random, 18)));
	size_t cut = random_below(&driver->random, size + 1);
	struct iovec pieces[] = { { data, cut }, { data + cut, size - cut } };
	struct msghdr message = { .msg_iov = pieces, .msg_iovlen = 2 };
	static const int flags[] = { 0, MSG_DONTWAIT, MSG_WAITALL, MSG_PEEK };
	int flag = flags[random_below(&driver->random, driver->sends ? 2 : 4)];
	ssize_t count = driver->sends ? rsendmsg(driver->fd, &message, flag)
				      : rrecvmsg(driver->fd, &message, flag);

	if (count < 0 && errno == EAGAIN && flag == MSG_DONTWAIT) {
		await(driver->fd, driver->sends ? POLLOUT : POLLIN);
		return 0;
	}
	check(count > 0, "a call gave %zd: %s", count, diagnostics_message());
	if (flag == (driver->sends ? 0 : MSG_WAITALL))
		assert_int_equal(count, size);
	/* What was peeked at is kept half of the time, so both kinds of read are compared. */
	if (flag == MSG_PEEK)
		expect_count(rrecv(driver->fd,
				   random_next(&driver->random) & 1 ? data : driver->spare, count,
				   MSG_DONTWAIT),
			     count);
	return count;
}

static void drive(struct peer *parent, void *argument)
{
	struct driver *driver = argument;
	char byte;

	for (size_t done = 0; done < driver->size;)
		done += move_some(driver, driver->data + done, driver->size - done);
	if (driver->sends)
		must(rshutdown(driver->fd, SHUT_WR));
	else
		expect_count(rread(driver->fd, &byte, 1), 0);
}

static int random_stream(struct random *random)
{
	int fd = socket_open(SOCK_STREAM);

	option_set(fd, SOL_SOCKET, SO_SNDBUF,
		   (int)random_below(random, 2 << random_below(random, 17)));
	option_set(fd, SOL_SOCKET, SO_RCVBUF,
		   (int)random_below(random, 2 << random_below(random, 17)));
	option_set(fd, SOL_RDMA, RDMA_SQSIZE, 1 << random_below(random, 9));
	option_set(fd, SOL_RDMA, RDMA_RQSIZE, 1 << random_below(random, 9));
	option_set(fd, SOL_RDMA, RDMA_INLINE, (int)random_below(random, 3) * 32);
	return fd;
}

CASE(random_calls_from_four_threads_keep_both_streams_whole)
{
	struct random random = { random_seed() };

	for (int round = 0; round < 6; round++) {
		int listener = listening(random_stream(&random));
		struct pair pair = pair_between(random_stream(&random), listener);
		size_t size = 50000 + random_below(&random, 250000);
		struct driver drivers[4];
		struct peer threads[4];

		for (int i = 0; i < 4; i++) {
			drivers[i] = (struct driver){ i % 2 ? pair.server : pair.client,
						      i < 2,
						      test_memory(size),
						      test_memory(size),
						      size,
						      { random_next(&random) } };
			if (drivers[i].sends)
				fill_pattern(drivers[i].data, size, i);
			peer_start_thread(&threads[i], drive, &drivers[i]);
		}
		for (int i = 0; i < 4; i++)
			peer_join(&threads[i]);
		expect_pattern(drivers[2].data, size, 1);
		expect_pattern(drivers[3].data, size, 0);
	}
}
