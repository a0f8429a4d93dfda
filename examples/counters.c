// SPDX-License-Identifier: BSD-2-Clause
/* The target of RDMA writes learns that they have all arrived, with no receive and no CQ entry. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "setup.h"

enum {
	WRITES = 100
};

static struct {
	uint64_t source[WRITES], target[WRITES];
} memory;

static void wait_for_count(struct ibv_comp_cntr *counter, uint64_t wanted)
{
	uint64_t count, errors;

	do {
		CHECK(ibv_read_comp_cntr(counter, &count));
		CHECK(ibv_read_err_comp_cntr(counter, &errors));
		if (errors)
			errx(EXIT_FAILURE, "%" PRIu64 " operations failed", errors);
	} while (count < wanted);
}

int main(void)
{
	struct ibv_context *context = open_first_device();
	struct ibv_pd *pd = CREATE(ibv_alloc_pd(context));
	struct ibv_mr *mr = CREATE(ibv_reg_mr(pd, &memory, sizeof(memory),
					      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
	struct ibv_qp *writer = create_qp(pd), *target = create_qp(pd);
	uint64_t sum = 0;

	struct ibv_comp_cntr_init_attr init = { .type = IBV_COMP_CNTR_TYPE_WRS };
	struct ibv_comp_cntr *arrivals = CREATE(ibv_create_comp_cntr(context, &init));
	struct ibv_qp_attach_comp_cntr_attr attach = {
		.op_mask = IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE
	};

	/* A counter is attached before its QP is connected. */
	CHECK(ibv_qp_attach_comp_cntr(target, arrivals, &attach));
	connect_qp(target, writer->qp_num);
	connect_qp(writer, target->qp_num);

	for (int i = 0; i < WRITES; i++) {
		struct ibv_sge source = { (uintptr_t)&memory.source[i], sizeof(uint64_t),
					  mr->lkey };

		memory.source[i] = i + 1;
		post_write(writer, source, (uintptr_t)&memory.target[i], mr->rkey, 0);
	}
	wait_for_count(arrivals, WRITES);
	for (int i = 0; i < WRITES; i++)
		sum += memory.target[i];
	printf("%d writes arrived, and their sum is %" PRIu64 "\n", WRITES, sum);

	destroy_qp(writer);
	destroy_qp(target); /* detaches the counter */
	CHECK(ibv_destroy_comp_cntr(arrivals));
	CHECK(ibv_dereg_mr(mr));
	CHECK(ibv_dealloc_pd(pd));
	return ibv_close_device(context);
}
