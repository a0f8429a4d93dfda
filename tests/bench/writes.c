// SPDX-License-Identifier: BSD-2-Clause
/* RDMA writes between two processes, on memory from ibv_alloc_buf(). */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "pair.h"
#include "tests/interop/link.h"

enum {
	INBOX = 0, /* offsets in the buffer, for the latency */
	OUTBOX = 4096,
	SIGNAL_EVERY = 64,
	PATTERN = 0x5a,
};

#define LAST_TURN UINT64_MAX

struct writer {
	struct link_end end;
	struct ibv_comp_cntr *counter;
	uint32_t length;
	uint64_t posted;
	struct ibv_send_wr turn; /* made once, as perftest does, so that only the device is timed */
	struct ibv_sge turn_sge;
};

static void say_turn(struct writer *writer, uint64_t turn)
{
	bool signaled = ++writer->posted % SIGNAL_EVERY == 0;
	struct ibv_send_wr *bad;

	memcpy(writer->end.buffer + OUTBOX, &turn, sizeof(turn));
	writer->turn.send_flags = IBV_SEND_INLINE | (signaled ? IBV_SEND_SIGNALED : 0);
	MUST(ibv_post_send(writer->end.qp, &writer->turn, &bad));
	while (signaled && !link_poll(&writer->end))
		;
}

static uint64_t await_turn(struct writer *writer, uint64_t turn)
{
	_Atomic uint64_t *inbox = (_Atomic uint64_t *)(writer->end.buffer + INBOX);
	uint64_t seen;

	/* Pairs with the device's placement of the peer's write. */
	do
		seen = atomic_load_explicit(inbox, memory_order_acquire);
	while (seen != turn && seen != LAST_TURN);
	return seen;
}

static void bounce(void *state, int batch)
{
	struct writer *writer = state;

	while (batch--) {
		say_turn(writer, writer->posted + 1);
		await_turn(writer, writer->posted);
	}
}

static double round_trip_seconds(const struct pair *pair, struct writer *writer)
{
	const struct link_end *end = &writer->end;
	double seconds = 0;

	writer->turn_sge = (struct ibv_sge){ (uintptr_t)end->buffer + OUTBOX, sizeof(uint64_t),
					     end->mr->lkey };
	writer->turn =
		(struct ibv_send_wr){ .sg_list = &writer->turn_sge,
				      .num_sge = 1,
				      .opcode = IBV_WR_RDMA_WRITE,
				      .wr.rdma = { end->peer.buffer + INBOX, end->peer.rkey } };
	if (pair->leads) {
		seconds = bench_time(bounce, writer, 1000);
		say_turn(writer, LAST_TURN);
	} else {
		for (uint64_t turn = 1; await_turn(writer, turn) == turn; turn++)
			say_turn(writer, turn);
	}
	return seconds;
}

static void stream_with_cq(void *state, int batch)
{
	struct writer *writer = state;

	for (int i = 0; i < batch; i++)
		link_write(&writer->end, 0, 0, writer->length, IBV_SEND_SIGNALED);
	while (batch)
		batch -= link_poll(&writer->end);
}

/* A send queue's slots come free only with a polled completion, so each batch asks for one. */
static void stream_with_counter(void *state, int batch)
{
	struct writer *writer = state;

	for (int i = 1; i <= batch; i++)
		link_write(&writer->end, 0, 0, writer->length, i == batch ? IBV_SEND_SIGNALED : 0);
	writer->posted += batch;
	while (link_read_counter(writer->counter) < writer->posted)
		;
	while (!link_poll(&writer->end))
		;
}

static double stream_seconds(const struct pair *pair, struct writer *writer, uint32_t length,
			     int batch)
{
	double seconds = 1;

	writer->length = length;
	if (pair->leads) {
		memset(writer->end.buffer, PATTERN, length);
		seconds = bench_time(writer->counter ? stream_with_counter : stream_with_cq, writer,
				     batch);
	}
	pair_meet(pair);
	for (uint32_t i = 0; i < length; i++)
		if (writer->end.buffer[i] != PATTERN)
			errx(1, "byte %u did not arrive", i);
	return seconds;
}

int main(int argc, char **argv)
{
	const char *what = argc == 3 ? argv[2] : "";
	bool latency = !strcmp(what, "latency"), bandwidth = !strcmp(what, "bandwidth");
	bool counted = !strcmp(what, "counter-rate");
	struct writer writer = { 0 };
	struct pair pair;
	double figure;

	if (!latency && !bandwidth && !counted && strcmp(what, "cq-rate") != 0)
		errx(2, "usage: writes DEVICE latency|bandwidth|cq-rate|counter-rate");

	pair = pair_start();
	link_open(&writer.end, argv[1], -1, MIB);
	if (counted)
		writer.counter = link_count(&writer.end, IBV_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE);
	pair_exchange(&pair, &writer.end.self, &writer.end.peer, sizeof(writer.end.self));
	link_connect(&writer.end);
	pair_meet(&pair);

	if (latency)
		figure = round_trip_seconds(&pair, &writer) / 2 * 1e9;
	else if (bandwidth)
		figure = MIB / stream_seconds(&pair, &writer, MIB, 16) / 1e9;
	else
		figure = 1e-6 / stream_seconds(&pair, &writer, 8, LINK_DEPTH);

	pair_meet(&pair);
	link_close(&writer.end, writer.counter);
	pair_finish(&pair);
	printf("%f %s\n", figure, latency ? "ns" : bandwidth ? "GB/s" : "M/s");
	return 0;
}
