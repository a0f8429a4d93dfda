/* SPDX-License-Identifier: BSD-2-Clause */
/* Picks the device, port and GID for `anyverbs ping`. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/command.h"
#include "tools/discovery.h"
#include "tools/ping_link.h"

static bool choose_port(struct ibv_context *context, struct ping_route *route)
{
	struct ibv_device_attr attr = { 0 };
	bool found = false;

	ibv_query_device(context, &attr);
	for (int number = 1; !found && number <= attr.phys_port_cnt; number++) {
		struct ibv_port_attr port;
		int gid_index;

		if ((route->port && number != route->port) ||
		    ibv_query_port(context, number, &port) || port.state != IBV_PORT_ACTIVE)
			continue;
		gid_index = discovery_best_gid(context, number, port.gid_tbl_len, route->gid_index);
		found = gid_index >= 0;
		if (found) {
			route->port = number;
			route->gid_index = gid_index;
		}
	}
	return found;
}

void ping_choose_route(struct ping_route *route, char name[IBV_SYSFS_NAME_MAX])
{
	struct ibv_device **list = discovery_list();
	const bool any_device = *list;
	bool named = false, opened = false, found = false;

	for (struct ibv_device **device = list; *device && !found; device++) {
		struct ibv_context *context;

		if (route->device && strcmp(route->device, (*device)->name) != 0)
			continue;
		named = true;
		context = ibv_open_device(*device);
		if (!context) {
			fprintf(stderr, "anyverbs: cannot open %s: %m\n", (*device)->name);
			continue;
		}
		opened = true;
		found = choose_port(context, route);
		ibv_close_device(context);
		memcpy(name, (*device)->name, IBV_SYSFS_NAME_MAX);
	}
	discovery_free(list);

	if (!any_device) {
		discovery_explain_none("ping");
		exit(EXIT_FAILURE);
	}
	if (!named)
		die(EXIT_FAILURE, "no device is named '%s'; see `anyverbs devices`", route->device);
	if (!opened)
		exit(EXIT_FAILURE);
	if (!found)
		die(EXIT_FAILURE, "no active port with a GID%s; see `anyverbs devices`",
		    route->port || route->gid_index >= 0 ? " matches the options" : "");
	route->device = name;
}
