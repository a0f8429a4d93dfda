// SPDX-License-Identifier: BSD-2-Clause
/* Correct: a ConnectX reads a record, copies it and sends the copy, with a fence at each step. */
#include <infiniband/mlx5dv.h>

#include "tests/check/pair.h"

void program(bool fixed)
{
	struct side a, b;
	struct ibv_qp_ex *qp;

	pair_open(&a, &b, (struct pair_options){ .with_memcpy = true });
	memcpy(b.memory, "record", 7);
	post_receive(&b, 1, BYTES(b.mr, 128, 128));
	post_read(&a, 2, BYTES(b.mr, 0), BYTES(a.mr, 0, 128), UNSIGNALED);

	qp = ibv_qp_to_qp_ex(a.qp);
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_FENCE;
	mlx5dv_wr_memcpy(mlx5dv_qp_ex_from_ibv_qp_ex(qp), a.mr->lkey, (uintptr_t)a.memory + 128,
			 a.mr->lkey, (uintptr_t)a.memory, 128);
	if (ibv_wr_complete(qp))
		exit(1);

	post_send(&a, 3, BYTES(a.mr, 128, 128), IBV_SEND_FENCE);
	await(&b, 1);
	expect_text(b.memory + 128, "record");
}
