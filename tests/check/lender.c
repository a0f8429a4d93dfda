// SPDX-License-Identifier: BSD-2-Clause
/*
 * gallery/early_release.c between two processes. The lender reuses its buffer after the first
 * message, and deregisters it after the second. The reader says what it meets, and goes on.
 */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/check/pair.h"

enum {
	SIZE = 10000 /* more than a proxy fetches at once */
};

static void lend(struct side *side)
{
	struct ibv_mr *mr = register_memory(side, side->memory, SIDE_MEMORY);

	memset(side->memory, 1, SIZE);
	for (int i = 0; i < 2; i++)
		post_receive(side, i, BYTES(mr, SIZE + 8 * i, 8));
	post_send(side, 0, BYTES(mr, 0, 8), UNSIGNALED);
	await(side, 1);
	memset(side->memory, 2, SIZE);
	await(side, 1);
	ibv_dereg_mr(side->mr);
	wait(NULL);
}

static void borrow(struct side *side, const struct ibv_mr *lender, unsigned int fence)
{
	post_receive(side, 0, BYTES(side->mr, SIZE, 8));
	await(side, 1);
	for (int round = 0; round < 2; round++) {
		post_read(side, 1, BYTES(lender, 0), BYTES(side->mr, 0, SIZE), 0);
		post_send(side, 2, BYTES(side->mr, SIZE, 8), fence);
		await(side, 2);
		if (!round && (side->memory[0] != 1 || side->memory[SIZE - 1] != 1))
			dprintf(STDERR_FILENO, "wrong data\n");
	}
}

void program(bool fixed)
{
	struct ibv_mr peer_mr;
	struct side side;

	if (pair_fork(&side, &peer_mr))
		borrow(&side, &peer_mr, fixed ? IBV_SEND_FENCE : 0);
	else
		lend(&side);
}
