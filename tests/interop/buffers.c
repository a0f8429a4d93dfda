// SPDX-License-Identifier: BSD-2-Clause
/*
 * Writes between two buffers from ibv_alloc_buf(), and with -c counts the writes on both sides.
 * It is built against one project's headers and run on the other's library.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "link.h"

enum {
	WRITES = 16,
	PIECE = 4096,
	SIZE = WRITES * PIECE,
};

static void check_counter_caps(struct ibv_context *context)
{
	uint32_t ops = IBV_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE |
		       IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE;
	struct ibv_comp_cntr_caps caps;

	MUST(ibv_query_comp_cntr_caps(context, &caps));
	if (!caps.max_counters || (caps.supported_qp_attach_ops & ops) != ops)
		errx(1, "the device does not claim to count writes");
}

static void check_counter(struct ibv_comp_cntr *counter, const char *side)
{
	uint64_t errors;

	/* Nothing orders a counter against the last completion. The caller limits the time. */
	while (link_read_counter(counter) < WRITES)
		;
	MUST(ibv_inc_comp_cntr(counter, 100));
	MUST(ibv_read_err_comp_cntr(counter, &errors));
	if (link_read_counter(counter) != WRITES + 100 || errors)
		errx(1, "the %s's counter is wrong", side);
}

/* Writes into a second region that covers only the last piece of the target's buffer. */
static void check_subrange(struct link_end *source, struct link_end *target)
{
	char *last = target->buffer + SIZE - PIECE;
	struct ibv_mr_init_attr attr = {
		.comp_mask = IBV_REG_MR_MASK_BUF | IBV_REG_MR_MASK_ADDR,
		.buf = target->buf,
		.addr = last,
		.length = PIECE,
		.access = LINK_ACCESS,
	};
	struct ibv_mr *mr = MADE(ibv_reg_mr_ex(target->pd, &attr));

	source->peer.rkey = mr->rkey;
	link_write(source, 0, SIZE - PIECE, PIECE, IBV_SEND_SIGNALED);
	while (!link_poll(source))
		;
	if (memcmp(last, source->buffer, PIECE) != 0)
		errx(1, "the subrange holds the wrong data");
	MUST(ibv_dereg_mr(mr));

	attr.length++;
	if (ibv_reg_mr_ex(target->pd, &attr) || errno != EINVAL)
		errx(1, "a range that leaves the buffer did not give EINVAL");
}

int main(int argc, char **argv)
{
	struct ibv_comp_cntr *sent = NULL, *landed = NULL;
	struct link_end source, target;
	int gid_index = -1, option;
	bool counters = false;

	while ((option = getopt(argc, argv, "cg:")) == 'c' || option == 'g') {
		if (option == 'c')
			counters = true;
		else
			gid_index = (int)strtol(optarg, NULL, 10);
	}
	if (option != -1 || optind != argc - 1)
		errx(2, "usage: buffers DEVICE [-g GID-INDEX] [-c]");

	link_open(&source, argv[optind], gid_index, SIZE);
	link_open(&target, argv[optind], gid_index, SIZE);
	if (counters) {
		check_counter_caps(source.context);
		sent = link_count(&source, IBV_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE);
		landed = link_count(&target, IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE);
	}
	source.peer = target.self;
	target.peer = source.self;
	link_connect(&source);
	link_connect(&target);

	for (int i = 0; i < SIZE; i++)
		source.buffer[i] = (char)(i % 251);
	for (int i = 0; i < WRITES; i++)
		link_write(&source, i * PIECE, i * PIECE, PIECE,
			   i == WRITES - 1 ? IBV_SEND_SIGNALED : 0);
	while (!link_poll(&source))
		;
	if (memcmp(source.buffer, target.buffer, SIZE) != 0)
		errx(1, "the target holds the wrong data");
	if (counters) {
		check_counter(sent, "source");
		check_counter(landed, "target");
	}
	check_subrange(&source, &target);

	link_close(&source, sent);
	link_close(&target, landed);
	puts(counters ? "buffers and counters work" : "buffers work");
	return 0;
}
