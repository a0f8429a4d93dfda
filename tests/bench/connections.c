// SPDX-License-Identifier: BSD-2-Clause
/* The time to set up many rdma_cm connections, each with its RC QP, between two processes. */
#include <stdio.h>
#include <stdlib.h>

#include "cm.h"
#include "pair.h"

enum {
	IN_FLIGHT = 64, /* connections being set up at once; within the listener's backlog */
	RESOLVE_MS = 2000,
};

struct side {
	struct rdma_event_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct sockaddr_in server;
};

static void add_qp(struct side *side, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1 } };

	if (!side->pd) {
		side->pd = MADE(ibv_alloc_pd(id->verbs));
		side->cq = MADE(ibv_create_cq(id->verbs, 1, NULL, NULL, 0));
	}
	init.send_cq = init.recv_cq = side->cq;
	CHECK(rdma_create_qp(id, side->pd, &init));
}

/* Takes one connection a step further, and tells whether that completed it. */
static bool handle_event(struct side *side)
{
	struct rdma_conn_param param = { .retry_count = 7 };
	struct rdma_cm_event event = cm_next_event(side->channel);

	switch (event.event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		CHECK(rdma_resolve_route(event.id, RESOLVE_MS));
		return false;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		add_qp(side, event.id);
		CHECK(rdma_connect(event.id, &param));
		return false;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		add_qp(side, event.id);
		CHECK(rdma_accept(event.id, &param));
		return false;
	case RDMA_CM_EVENT_ESTABLISHED:
		return true;
	default:
		errx(1, "unexpected %s", rdma_event_str(event.event));
	}
}

static void start_connection(struct side *side)
{
	struct rdma_cm_id *id;

	CHECK(rdma_create_id(side->channel, &id, NULL, RDMA_PS_TCP));
	CHECK(rdma_resolve_addr(id, NULL, (struct sockaddr *)&side->server, RESOLVE_MS));
}

static void start_listening(struct side *side)
{
	struct rdma_cm_id *id;

	CHECK(rdma_create_id(side->channel, &id, NULL, RDMA_PS_TCP));
	CHECK(rdma_bind_addr(id, (struct sockaddr *)&side->server));
	CHECK(rdma_listen(id, 2 * IN_FLIGHT));
	side->server.sin_port = rdma_get_src_port(id);
}

int main(int argc, char **argv)
{
	long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0, started = 0;
	struct side side = { .server = cm_loopback() };
	struct sockaddr_in theirs;
	struct pair pair;
	double start, seconds;

	if (count < 1)
		errx(2, "usage: connections COUNT");
	pair = pair_start();
	side.channel = MADE(rdma_create_event_channel());
	if (!pair.leads)
		start_listening(&side);
	pair_exchange(&pair, &side.server, &theirs, sizeof(theirs));
	if (pair.leads)
		side.server = theirs;

	start = bench_now();
	for (long established = 0; established < count; established += handle_event(&side))
		for (; pair.leads && started < count && started - established < IN_FLIGHT;
		     started++)
			start_connection(&side);
	pair_meet(&pair);
	seconds = bench_now() - start;

	pair_finish(&pair);
	printf("%f ms\n", seconds * 1e3);
	return 0;
}
