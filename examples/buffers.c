// SPDX-License-Identifier: BSD-2-Clause
/* Lets the provider choose the memory, registers two parts of it, and writes one to the other. */
#include <stdio.h>

#include "setup.h"

enum {
	PART = 4096
};

int main(void)
{
	struct ibv_context *context = open_first_device();
	struct ibv_pd *pd = CREATE(ibv_alloc_pd(context));
	struct ibv_qp *qp = create_qp(pd);
	struct ibv_buf *buffer;

	char *outbox = CREATE(ibv_alloc_buf(pd, 2 * PART, &buffer)), *inbox = outbox + PART;
	struct ibv_mr *outbox_mr = CREATE(ibv_reg_buf_mr(pd, buffer, outbox, PART, 0));
	struct ibv_mr *inbox_mr = CREATE(ibv_reg_buf_mr(
		pd, buffer, inbox, PART, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));

	/* Use the pointer, never mr->addr: for a buffer in a dma-buf that field is an offset. */
	struct ibv_sge source = { (uintptr_t)outbox, PART, outbox_mr->lkey };

	snprintf(outbox, PART, "hello from a provider's buffer");
	connect_qp(qp, qp->qp_num);
	post_write(qp, source, (uintptr_t)inbox, inbox_mr->rkey, IBV_SEND_SIGNALED);
	wait_for_completion(qp);
	printf("the inbox holds: %s\n", inbox);

	destroy_qp(qp);
	CHECK(ibv_dereg_mr(inbox_mr));
	CHECK(ibv_dereg_mr(outbox_mr));
	ibv_free_buf(buffer);
	CHECK(ibv_dealloc_pd(pd));
	return ibv_close_device(context);
}
