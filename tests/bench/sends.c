// SPDX-License-Identifier: BSD-2-Clause
/* The latency of a small send between two processes, whose CQs also serve idle QPs. */
#include <stdio.h>
#include <stdlib.h>

#include "pair.h"
#include "tests/interop/link.h"

enum {
	PAYLOAD = 8,
	INBOX = 2048, /* an offset in the buffer */
	SIGNAL_EVERY = 64,
};

struct sender {
	struct link_end end;
	uint64_t sent;
};

static void post_receive(const struct link_end *end, struct ibv_qp *qp)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer + INBOX, PAYLOAD, end->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	MUST(ibv_post_recv(qp, &wr, &bad));
}

static void post_send(const struct link_end *end, struct ibv_qp *qp, uint32_t length, bool signaled)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer, length, end->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_INLINE | (signaled ? IBV_SEND_SIGNALED : 0),
	};

	MUST(ibv_post_send(qp, &wr, &bad));
}

static void connect_qp(const struct pair *pair, struct link_end *end)
{
	pair_exchange(pair, &end->self, &end->peer, sizeof(end->self));
	link_connect(end);
	post_receive(end, end->qp);
}

/* Each carries one message either way, so that it has all that a QP in use has. */
static void add_idle_qps(const struct pair *pair, struct link_end end, long count)
{
	struct ibv_qp **qps = MADE(calloc(count + 1, sizeof(struct ibv_qp *)));
	long completions = 0;

	for (long i = 0; i < count; i++) {
		link_add_qp(&end, 1);
		connect_qp(pair, &end);
		qps[i] = end.qp;
	}
	pair_meet(pair);
	for (long i = 0; i < count; i++) {
		post_send(&end, qps[i], PAYLOAD, true);
		while (completions < 2 * (i + 1))
			completions += link_poll(&end);
	}
	free(qps);
}

static void say(struct sender *sender, uint32_t length)
{
	post_send(&sender->end, sender->end.qp, length, ++sender->sent % SIGNAL_EVERY == 0);
}

/* The length of the next message. */
static uint32_t hear(struct sender *sender)
{
	struct ibv_wc wc;
	int count;

	do {
		count = ibv_poll_cq(sender->end.cq, 1, &wc);
		if (count < 0 || (count && wc.status != IBV_WC_SUCCESS))
			errx(1, "a request failed");
	} while (!count || wc.opcode != IBV_WC_RECV);
	post_receive(&sender->end, sender->end.qp);
	return wc.byte_len;
}

static void bounce(void *state, int batch)
{
	while (batch--) {
		say(state, PAYLOAD);
		hear(state);
	}
}

int main(int argc, char **argv)
{
	long idle = argc == 2 ? strtol(argv[1], NULL, 10) : -1;
	struct sender sender = { 0 };
	double round_trip = 0;
	struct pair pair;

	if (idle < 0)
		errx(2, "usage: sends IDLE-QPS");
	pair = pair_start();
	link_open(&sender.end, "shm0", -1, 2 * INBOX);
	add_idle_qps(&pair, sender.end, idle);
	connect_qp(&pair, &sender.end);
	pair_meet(&pair);

	if (pair.leads) {
		round_trip = bench_time(bounce, &sender, 100);
		say(&sender, 0);
	} else {
		while (hear(&sender))
			say(&sender, PAYLOAD);
	}
	pair_finish(&pair);
	printf("%f ns\n", round_trip / 2 * 1e9);
	return 0;
}
