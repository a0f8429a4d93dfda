/* SPDX-License-Identifier: BSD-2-Clause */
/* `anyverbs ping`: two processes exchange data over one device, check it and time it. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "tools/command.h"
#include "tools/ping_link.h"

/* Each measurement stops at its count or after this long, so that slow devices finish too. */
#define MEASURE_NS (NS_PER_SEC / 2)

enum {
	MAX_ROUND_TRIPS = 20000,
	MAX_BLOCKS = 1000
};

/* The responder answers any other message with its complement. */
#define MESSAGE_CHECK_BLOCK UINT64_MAX /* answered with count_wrong_words() */
#define MESSAGE_GOODBYE (UINT64_MAX - 1)

/* Never 0, and different in every word, so that a missing or misplaced piece shows. */
static uint64_t pattern(uint64_t index)
{
	return (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t count_wrong_words(const struct ping_memory *memory)
{
	uint64_t wrong = 0;

	for (size_t i = 0; i < ARRAY_SIZE(memory->block); i++)
		wrong += memory->block[i] != pattern(i);
	return wrong;
}

static void respond(struct ping_link *link)
{
	uint64_t message;

	while ((message = ping_link_receive(link)) != MESSAGE_GOODBYE)
		ping_link_send(link, message == MESSAGE_CHECK_BLOCK
					     ? count_wrong_words(link->memory)
					     : ~message);
}

static int compare_times(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static void measure_latency(struct ping_link *link)
{
	static uint64_t round_trip_ns[MAX_ROUND_TRIPS];
	const uint64_t start = monotonic_ns();
	uint64_t before = start, median;
	size_t count = 0;

	do {
		uint64_t after;

		ping_link_send(link, pattern(count));
		if (ping_link_receive(link) != ~pattern(count))
			die(EXIT_FAILURE, "ping: message %zu came back with the wrong data", count);
		after = monotonic_ns();
		round_trip_ns[count++] = after - before;
		before = after;
	} while (count < MAX_ROUND_TRIPS && before - start < MEASURE_NS);

	qsort(round_trip_ns, count, sizeof(*round_trip_ns), compare_times);
	median = round_trip_ns[count / 2];
	printf("  send   8 B    %8.2f us one way  (median of %zu round trips)\n",
	       (double)median / 2 / NS_PER_US, count);
}

static void measure_bandwidth(struct ping_link *link, enum ibv_wr_opcode opcode, const char *name)
{
	const uint64_t start = monotonic_ns();
	unsigned int count = 0;
	double rate;

	do {
		ping_link_copy(link, opcode);
		if (++count == 1) /* on a slow device, one block may use up the time */
			ping_link_drain(link);
	} while (count < MAX_BLOCKS && monotonic_ns() - start < MEASURE_NS);
	ping_link_drain(link);

	rate = (double)count * PING_BLOCK_BYTES / (double)(monotonic_ns() - start);
	printf("  %-6s 1 MiB  %8.2f %s        (mean of %u)\n", name, rate < 1 ? rate * 1000 : rate,
	       rate < 1 ? "MB/s" : "GB/s", count);
}

static void check_block(uint64_t wrong_words, const char *operation)
{
	if (wrong_words)
		die(EXIT_FAILURE, "ping: an RDMA %s left %" PRIu64 " words wrong", operation,
		    wrong_words);
}

static void initiate(struct ping_link *link)
{
	measure_latency(link);

	for (size_t i = 0; i < ARRAY_SIZE(link->memory->block); i++)
		link->memory->block[i] = pattern(i);
	measure_bandwidth(link, IBV_WR_RDMA_WRITE, "write");
	ping_link_send(link, MESSAGE_CHECK_BLOCK);
	check_block(ping_link_receive(link), "write");

	memset(link->memory->block, 0, sizeof(link->memory->block));
	measure_bandwidth(link, IBV_WR_RDMA_READ, "read");
	check_block(count_wrong_words(link->memory), "read");

	ping_link_send(link, MESSAGE_GOODBYE);
}

static struct ping_route parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "port", required_argument, NULL, 'p' },
		{ "gid-index", required_argument, NULL, 'g' },
		OPTIONS_END,
	};
	struct ping_route route = { .gid_index = -1 };

	for (;;) {
		switch (next_option(argc, argv, options)) {
		case 'd':
			route.device = optarg;
			break;
		case 'p':
			route.port = parse_number("--port", optarg, 1, UINT8_MAX);
			break;
		case 'g':
			route.gid_index = parse_number("--gid-index", optarg, 0, UINT8_MAX);
			break;
		default:
			refuse_operands(argc, argv);
			return route;
		}
	}
}

static int ping_main(int argc, char **argv)
{
	struct ping_route route = parse_options(argc, argv);
	char device_name[IBV_SYSFS_NAME_MAX];
	struct ping_link link;
	int sockets[2], status;
	pid_t responder;

	ping_choose_route(&route, device_name);
	signal(SIGCHLD, SIG_DFL); /* if ignored, the responder's status would be lost */
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		die(EXIT_FAILURE, "ping: socketpair: %m");
	responder = fork();
	if (responder < 0)
		die(EXIT_FAILURE, "ping: fork: %m");
	if (!responder) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(sockets[0]);
		ping_link_open(&link, &route, sockets[1]);
		respond(&link);
		ping_link_close(&link);
		return EXIT_SUCCESS;
	}

	close(sockets[1]);
	ping_link_open(&link, &route, sockets[0]);
	printf("%s port %d, GID %d: processes %d and %d, over RC\n", route.device, route.port,
	       route.gid_index, getpid(), responder);
	initiate(&link);
	ping_link_close(&link);
	if (waitpid(responder, &status, 0) != responder || status)
		die(EXIT_FAILURE, "ping: the other process failed");
	puts("data verified");
	return EXIT_SUCCESS;
}

const struct command command_ping = {
	.name = "ping",
	.summary = "move data between two processes, check it and time it",
	.help = "Usage: anyverbs ping [OPTION]...\n"
		"Starts two processes on one RDMA port. They exchange sends, writes and reads, "
		"check\n"
		"the data, and print latency and bandwidth.\n"
		"\n"
		"  --device NAME  such as shm0 or rxe0; by default, the first with an active port\n"
		"  --port N       by default, the first active one\n"
		"  --gid-index N  by default, an IPv4 RoCE v2 GID if the port has one\n"
		"\n"
		"With no RDMA hardware: anyverbs run -- anyverbs ping\n",
	.main = ping_main,
};
