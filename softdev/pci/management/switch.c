// SPDX-License-Identifier: BSD-2-Clause
/*
 * The switch that a subnet manager or ibnetdiscover finds. The fabric needs no routes, so the
 * switch accepts those that it is given, and when asked shows where each LID really is.
 */
#include "softdev/pci/management/port.h"
#include "softdev/subnet/control.h"

enum {
	SWITCH_LINEAR_CAPACITY = BYTES(0, 2),
	SWITCH_MULTICAST_CAPACITY = BYTES(4, 2),
	SWITCH_HIGHEST_LID = BYTES(6, 2),
	SWITCH_PORT_STATE_CHANGE = BITS(11, 5, 1),

	MLIDS = PERMISSIVE_LID - FAB_FIRST_MLID,
	NO_ROUTE = 0xff,
};

/* The adapters are cabled in the order of the fabric's table, which all servers see alike. */
#define for_each_cable(port, number, view)                                                         \
	for (uint32_t cursor = 0, (number) = 1;                                                    \
	     (number) <= SWITCH_PORTS && fab_next_port((port)->subnet, &cursor, &(view));          \
	     (number)++)

bool switch_is_powered(struct mad_port *port, fab_port_id id)
{
	uint32_t cursor = fab_port_host(id) - 1;
	struct fab_host_view host;

	return fab_next_host(port->subnet, &cursor, &host) && host.is_up;
}

fab_port_id switch_neighbour(struct mad_port *port, unsigned int wanted)
{
	struct fab_port_view view;

	for_each_cable(port, number, view)
		if (number == wanted)
			return switch_is_powered(port, view.id) ? view.id : 0;
	return 0;
}

unsigned int switch_port_of(struct mad_port *port, fab_port_id id)
{
	struct fab_port_view view;

	for_each_cable(port, number, view)
		if (view.id == id)
			return number;
	return 0;
}

static uint64_t links_that_are_up(struct mad_port *port)
{
	struct fab_port_view view;
	uint64_t links = 0;

	for_each_cable(port, number, view)
		if (switch_is_powered(port, view.id) &&
		    !fab_path_obstacle(port->subnet, view.id, 0))
			links |= UINT64_C(1) << (number - 1);
	return links;
}

static enum mad_status answer_switch_info(struct mad_port *port, const uint8_t *set, uint8_t *data)
{
	uint64_t links = links_that_are_up(port);

	if (set && field_get(set, SWITCH_HIGHEST_LID) >= FAB_FIRST_MLID)
		return mad_refuse(port, MAD_BAD_VALUE, RULE_MAD_MALFORMED,
				  "SwitchInfo: LinearFDBTop is not a unicast LID");
	if (set)
		port->fabric_switch.highest_lid = field_get(set, SWITCH_HIGHEST_LID);
	if (set && field_get(set, SWITCH_PORT_STATE_CHANGE))
		port->fabric_switch.links_seen = links;
	field_set(data, SWITCH_LINEAR_CAPACITY, FAB_FIRST_MLID);
	field_set(data, SWITCH_MULTICAST_CAPACITY, MLIDS);
	field_set(data, SWITCH_HIGHEST_LID, port->fabric_switch.highest_lid);
	field_set(data, SWITCH_PORT_STATE_CHANGE, links != port->fabric_switch.links_seen);
	return MAD_DONE;
}

static void get_linear_routes(struct mad_port *port, uint32_t block, uint8_t *data)
{
	struct fab_port_view view;

	memset(data, NO_ROUTE, SMP_DATA_SIZE);
	if (!block)
		data[SWITCH_LID] = 0;
	for_each_cable(port, number, view)
		if (view.lid / SMP_DATA_SIZE == block && switch_is_powered(port, view.id))
			data[view.lid % SMP_DATA_SIZE] = number;
}

enum mad_status switch_answer(struct mad_port *port, enum smp_attribute attribute,
			      uint32_t modifier, const uint8_t *set, uint8_t *data)
{
	if (attribute == SMP_SWITCH_INFO)
		return answer_switch_info(port, set, data);
	if (attribute != SMP_LINEAR_ROUTES && attribute != SMP_MULTICAST_ROUTES)
		return MAD_BAD_ATTRIBUTE;
	if (attribute == SMP_LINEAR_ROUTES && modifier >= FAB_FIRST_MLID / SMP_DATA_SIZE)
		return mad_refuse(port, MAD_BAD_VALUE, RULE_MAD_MALFORMED,
				  "LinearForwardingTable: there is no block %u", modifier);
	if (set)
		memcpy(data, set, SMP_DATA_SIZE);
	else if (attribute == SMP_LINEAR_ROUTES)
		get_linear_routes(port, modifier, data);
	return MAD_DONE;
}
