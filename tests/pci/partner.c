// SPDX-License-Identifier: BSD-2-Clause
/*
 * Moves checked data between two EFA hosts that have no other link.
 *   partner serve             prints its GID and QP number, and answers visitors until it is killed
 *   partner visit GID QPN     greets it, reads its memory, and writes there for it to check
 *   partner haunt GID QPN     greets it, and reads its memory until a request fails
 *   partner vast              reads its own MR, whose pages are so many that Linux chains their
 * list The status is 3 if a request has failed.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/efa/fixture.h"

enum {
	EXIT_REQUEST_FAILED = 3,
	NOTE_SIZE = 256,
	OUTBOX = 0,
	INBOX = NOTE_SIZE,
	DATA_SIZE = 1 << 20,
	OFFERED = 4000, /* so that each range starts within a page */
	TAKEN = OFFERED + DATA_SIZE,
	MEMORY_SIZE = TAKEN + DATA_SIZE,
};

/* Its CQ raises events, so that it sleeps while it waits. */
static struct endpoint *open_partner(void)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_comp_channel *channel = own(ibv_create_comp_channel(pd->context));
	struct ibv_cq *cq = own(ibv_create_cq(pd->context, 4 * DEFAULT_DEPTH, NULL, channel, 0));
	struct endpoint *e =
		srd_open(SRD(.pd = pd, .send_cq = cq, .recv_cq = cq, .size = MEMORY_SIZE));

	e->channel = channel;
	endpoint_aim(e, &e->local);
	endpoint_start(e);
	post_receive(e, 0, INBOX, NOTE_SIZE);
	return e;
}

static struct ibv_wc await(struct endpoint *e)
{
	struct ibv_wc wc;
	struct ibv_cq *cq;
	void *context;

	while (!ibv_poll_cq(e->recv_cq, 1, &wc)) {
		expect_ok(ibv_req_notify_cq(e->recv_cq, 0));
		if (ibv_poll_cq(e->recv_cq, 1, &wc))
			break;
		expect_ok(ibv_get_cq_event(e->channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
	}
	return wc;
}

static void aim(struct endpoint *e, struct endpoint_address remote)
{
	cleanup_now(e->ah);
	endpoint_aim(e, &remote);
	e->ah = own(ibv_create_ah(e->pd, &remote.path));
}

/* Each note is its sender's address. */
static void send_note(struct endpoint *e)
{
	memcpy(e->memory + OUTBOX, &e->local, sizeof(e->local));
	post_built(e, IBV_WR_SEND, 0, OUTBOX, sizeof(e->local));
}

static void take_note(struct endpoint *e)
{
	struct endpoint_address remote;

	memcpy(&remote, e->memory + INBOX, sizeof(remote));
	post_receive(e, 0, INBOX, NOTE_SIZE);
	aim(e, remote);
}

/* A visitor may vanish at any moment, so it ignores what becomes of its own notes. */
static _Noreturn void serve(struct endpoint *e)
{
	char gid[INET6_ADDRSTRLEN];

	fill_pattern(e->memory + OFFERED, DATA_SIZE, e->local.qp_num);
	printf("%s %u\n", inet_ntop(AF_INET6, &e->local.path.grh.dgid, gid, sizeof(gid)),
	       e->local.qp_num);
	for (;;) {
		struct ibv_wc wc = await(e);

		if (wc.status || !(wc.opcode & IBV_WC_RECV))
			continue;
		if (wc.opcode == IBV_WC_RECV) {
			take_note(e);
			memset(e->memory + TAKEN, 0, DATA_SIZE);
		} else {
			expect_pattern(e->memory + TAKEN, DATA_SIZE, wc.src_qp);
			post_receive(e, 0, INBOX, NOTE_SIZE);
		}
		send_note(e);
	}
}

static void await_successes(struct endpoint *e, int count)
{
	while (count--) {
		struct ibv_wc wc = await(e);

		if (wc.status) {
			printf("a request failed: %s\n", ibv_wc_status_str(wc.status));
			exit(cleanup_all(NULL) ?: EXIT_REQUEST_FAILED);
		}
	}
}

static void read_offer(struct endpoint *e)
{
	memset(e->memory + OFFERED, 0, DATA_SIZE);
	post_built(e, IBV_WR_RDMA_READ, 0, OFFERED, DATA_SIZE);
	await_successes(e, 1);
	expect_pattern(e->memory + OFFERED, DATA_SIZE, e->remote.qp_num);
}

/* The list outgrows kmalloc() at 4 MiB. The same memory is mapped many times, to need little. */
static int read_vast_region(struct endpoint *e)
{
	const size_t piece = 9 * (size_t)DATA_SIZE, pieces = 230;
	char *start = mmap(NULL, piece * pieces, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const int fd = memfd_create("piece", MFD_CLOEXEC);

	check(start != MAP_FAILED && !ftruncate(fd, (off_t)piece), "there is no room: %m");
	for (size_t i = 0; i < pieces; i++)
		check(mmap(start + i * piece, piece, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			   fd, 0) != MAP_FAILED,
		      "mmap: %m");
	fill_pattern(start + OFFERED, DATA_SIZE, e->remote.qp_num);
	e->remote.rkey =
		own(ibv_reg_mr(e->pd, start, piece * pieces, IBV_ACCESS_REMOTE_READ))->rkey;
	for (size_t i = pieces; i >= 23; i -= 23) {
		e->remote.memory = (uintptr_t)start + (i - 1) * piece;
		read_offer(e);
	}
	return cleanup_all(NULL);
}

int main(int argc, char **argv)
{
	struct endpoint_address server;
	struct endpoint *e;

	abort_on_failure();
	setvbuf(stdout, NULL, _IOLBF, 0);
	check(argc == 2 || argc == 4, "usage: %s serve | vast | visit GID QPN | haunt GID QPN",
	      argv[0]);
	e = open_partner();
	if (!strcmp(argv[1], "vast"))
		return read_vast_region(e);
	if (argc == 2)
		serve(e);

	server = (struct endpoint_address){ e->local.path, strtoul(argv[3], NULL, 0) };
	check(inet_pton(AF_INET6, argv[2], &server.path.grh.dgid) == 1, "%s is no GID", argv[2]);
	aim(e, server);
	send_note(e);
	await_successes(e, 2);
	take_note(e);
	read_offer(e);
	fill_pattern(e->memory + TAKEN, DATA_SIZE, e->local.qp_num);
	post_built(e, IBV_WR_RDMA_WRITE_WITH_IMM, 0, TAKEN, DATA_SIZE);
	await_successes(e, 2);
	printf("data verified on %s\n", running_on_anyverbs() ? "anyverbs" : "rdma-core");
	while (!strcmp(argv[1], "haunt"))
		read_offer(e);
	return cleanup_all(NULL);
}
