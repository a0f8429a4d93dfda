/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding devices, for the subcommands that use one. */
#ifndef TOOLS_DISCOVERY_H
#define TOOLS_DISCOVERY_H

#include <infiniband/verbs.h>

/* Perhaps empty, never NULL. Free it with discovery_free(). */
struct ibv_device **discovery_list(void);
void discovery_free(struct ibv_device **list);

/* Says on stderr that there is no device, and how to run this subcommand with one. */
void discovery_explain_none(const char *subcommand);

#endif
