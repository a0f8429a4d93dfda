/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding devices, for the subcommands that use one. */
#include "tools/discovery.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/command.h"

static struct ibv_device *no_devices[1];

struct ibv_device **discovery_list(void)
{
	struct ibv_device **list;

	/* With no RDMA in the kernel, we have the better advice. Otherwise the library has. */
	if (!access("/sys/class/infiniband", F_OK))
		setenv("ANYVERBS_LOG", "once", 0);
	list = ibv_get_device_list(NULL);
	if (!list && errno != ENOSYS) /* ENOSYS: the kernel has no RDMA support loaded */
		die(EXIT_FAILURE, "cannot list the RDMA devices: %m");
	return list ?: no_devices;
}

void discovery_free(struct ibv_device **list)
{
	if (list != no_devices)
		ibv_free_device_list(list);
}

void discovery_explain_none(const char *subcommand)
{
	/* Named as it was typed, so that the advice works for a command that is not on PATH. */
	fprintf(stderr, "anyverbs: no RDMA device; for a software one, use `%s run -- %s %s`\n",
		program_invocation_name, program_invocation_name, subcommand);
}
