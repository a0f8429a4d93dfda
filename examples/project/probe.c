// SPDX-License-Identifier: BSD-2-Clause
/* Opens the first device and registers some memory on it. */
#include <stdio.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

static void require(int done, const char *step)
{
	if (!done) {
		perror(step);
		exit(EXIT_FAILURE);
	}
}

int main(void)
{
	static char memory[4096];
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_device_attr attr;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;

	if (!devices || !devices[0]) {
		fputs("no RDMA device; try this under `anyverbs run`\n", stderr);
		return EXIT_FAILURE;
	}
	context = ibv_open_device(devices[0]);
	require(context != NULL, "ibv_open_device");
	require(!ibv_query_device(context, &attr), "ibv_query_device");
	pd = ibv_alloc_pd(context);
	require(pd != NULL, "ibv_alloc_pd");
	mr = ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE);
	require(mr != NULL, "ibv_reg_mr");
	printf("%s offers %d QPs, and has registered %zu bytes\n", ibv_get_device_name(devices[0]),
	       attr.max_qp, mr->length);

	require(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd) && !ibv_close_device(context), "closing");
	ibv_free_device_list(devices);
	return EXIT_SUCCESS;
}
