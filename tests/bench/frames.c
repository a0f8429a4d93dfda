// SPDX-License-Identifier: BSD-2-Clause
/* 64 bytes between two processes on Ethernet, as raw packets or as UD datagrams. None is lost. */
#include <stdio.h>
#include <string.h>

#include "pair.h"
#include "tests/interop/link.h"

enum {
	SIZE = 64,
	LAST_SIZE = SIZE - 1,
	GRH_SIZE = 40,
	INBOX = 2048, /* an offset in the buffer */
	SIGNAL_EVERY = 64,
	BURST = LINK_DEPTH / 2, /* of a stream, which gets one answer. Two may be on their way */
	QKEY = 0x11,
};

struct station {
	struct link_end end;
	struct ibv_ah *ah; /* NULL for raw packets */
	uint64_t sent;
};

static void post_receive(const struct link_end *end)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer + INBOX, GRH_SIZE + SIZE, end->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	MUST(ibv_post_recv(end->qp, &wr, &bad));
}

static void say(struct station *station, uint32_t length)
{
	const struct link_end *end = &station->end;
	struct ibv_sge sge = { (uintptr_t)end->buffer, length, end->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = ++station->sent % SIGNAL_EVERY ? 0 : IBV_SEND_SIGNALED,
		.wr.ud = { station->ah, end->peer.qp_num, QKEY },
	};

	MUST(ibv_post_send(end->qp, &wr, &bad));
}

/* False for the last message. */
static bool hear(struct station *station)
{
	struct ibv_wc wc;
	int count;

	do {
		count = ibv_poll_cq(station->end.cq, 1, &wc);
		if (count < 0 || (count && wc.status != IBV_WC_SUCCESS))
			errx(1, "a request failed");
	} while (!count || wc.opcode != IBV_WC_RECV);
	post_receive(&station->end);
	return wc.byte_len - (station->ah ? GRH_SIZE : 0) != LAST_SIZE;
}

static void bounce(void *station, int batch)
{
	while (batch--) {
		say(station, SIZE);
		hear(station);
	}
}

static void send_burst(struct station *station)
{
	for (int i = 0; i < BURST; i++)
		say(station, SIZE);
}

static void stream(void *station, int batch)
{
	for (; batch; batch -= BURST) {
		send_burst(station);
		hear(station);
	}
}

static void add_rule(struct link_end *end, bool leads)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth eth;
	} rule = { { .size = sizeof(rule), .num_of_specs = 1, .port = 1 },
		   { IBV_FLOW_SPEC_ETH, sizeof(rule.eth), .val.dst_mac = { 2, [5] = leads } } };

	memset(rule.eth.mask.dst_mac, 0xff, sizeof(rule.eth.mask.dst_mac));
	MADE(ibv_create_flow(end->qp, &rule.attr));
	memcpy(end->buffer, (uint8_t[]){ 2, [5] = !leads }, sizeof(rule.eth.val.dst_mac));
}

static void open_station(struct station *station, const struct pair *pair, bool is_raw)
{
	struct link_end *end = &station->end;
	struct ibv_qp_init_attr init = { .cap = { 2 * LINK_DEPTH, LINK_DEPTH, 1, 1 },
					 .qp_type = is_raw ? IBV_QPT_RAW_PACKET : IBV_QPT_UD };
	const int masks[] = { IBV_QP_PORT | (is_raw ? 0 : IBV_QP_PKEY_INDEX | IBV_QP_QKEY), 0,
			      is_raw ? 0 : IBV_QP_SQ_PSN };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .qkey = QKEY, .port_num = 1 };
	struct ibv_ah_attr path = { .grh.hop_limit = 1, .is_global = 1, .port_num = 1 };

	link_prepare(end, "shm0", 0, 2 * INBOX);
	init.send_cq = init.recv_cq = end->cq =
		MADE(ibv_create_cq(end->context, 2 * LINK_DEPTH, NULL, NULL, 0));
	end->qp = MADE(ibv_create_qp(end->pd, &init));
	for (int i = 0; i < 3; i++, attr.qp_state++)
		MUST(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | masks[i]));
	for (int i = 0; i < LINK_DEPTH; i++)
		post_receive(end);
	end->self.qp_num = end->qp->qp_num;
	pair_exchange(pair, &end->self, &end->peer, sizeof(end->self));
	path.grh.dgid = end->peer.gid;
	if (is_raw)
		add_rule(end, pair->leads);
	else
		station->ah = MADE(ibv_create_ah(end->pd, &path));
	pair_meet(pair);
}

int main(int argc, char **argv)
{
	struct station station = { 0 };
	double seconds = 0;
	struct pair pair;
	bool streams;

	if (argc != 3)
		errx(2, "usage: frames raw|ud latency|rate");
	streams = strcmp(argv[2], "rate") == 0;
	pair = pair_start();
	open_station(&station, &pair, strcmp(argv[1], "raw") == 0);
	if (pair.leads) {
		if (streams)
			send_burst(&station);
		seconds = bench_time(streams ? stream : bounce, &station, BURST);
		say(&station, LAST_SIZE);
	}
	for (long heard = 1; !pair.leads && hear(&station); heard++)
		if (!streams || heard % BURST == 0)
			say(&station, SIZE);
	pair_finish(&pair);
	printf(streams ? "%f M/s\n" : "%f ns\n", streams ? 1e-6 / seconds : seconds / 2 * 1e9);
	return 0;
}
