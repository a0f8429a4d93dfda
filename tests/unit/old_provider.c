// SPDX-License-Identifier: BSD-2-Clause
/* A provider from a release whose table ended before create_cq. */
#include <stdlib.h>

#include <anyverbs/provider.h>

static int query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *speed)
{
	*speed = 1234;
	return 0;
}

/* Stands for whatever follows the table in the plugin's memory. */
static int beyond_the_table(struct ibv_cq *cq, struct ibv_cq_init_attr_ex *attr, const void *unused)
{
	abort();
}

VB_PROVIDER(old) = {
	.size = offsetof(struct vb_provider_ops, create_cq),
	.query_port_speed = query_port_speed,
	.create_cq = beyond_the_table,
};
