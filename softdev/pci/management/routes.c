// SPDX-License-Identifier: BSD-2-Clause
/*
 * Where a guest's management datagrams go. The subnet is one switch, where the administrator lives,
 * with every adapter cabled to it. Another guest's server answers for its own port, and ours for
 * the switch and for the ports that have no guest.
 */
#include "softdev/pci/management/port.h"
#include "softdev/subnet/cm.h"
#include "softdev/subnet/control.h"

#define lose(port, packet, format, ...)                                                            \
	vb_explain(port, RULE_MAD_LOST, "a datagram of class %#x on QP%u was lost: " format,       \
		   (packet)->mad[1], (packet)->qp, ##__VA_ARGS__)

static bool is_directed(const struct mad_packet *packet)
{
	return field_get(packet->mad, MAD_CLASS) == MAD_SUBNET_DIRECTED;
}

void mad_deliver(struct mad_port *port, const struct mad_packet *packet)
{
	const struct fab_datagram datagram = { .address = packet->address,
					       .source_lid = packet->source_lid,
					       .qpn = packet->qp,
					       .length = MAD_SIZE,
					       .bytes = packet->mad };

	if (!port->qps[packet->qp] || !fab_qp_deliver(port->qps[packet->qp], &datagram))
		lose(port, packet, "the guest has no receive posted there");
}

/* Addresses the packet back to its sender, from where it was going. */
static void turn_round(struct mad_packet *packet)
{
	const struct mad_packet request = *packet;

	packet->from = request.to;
	packet->to = request.from;
	packet->source_lid = request.address.dlid;
	packet->address.dlid = request.source_lid;
	packet->address.sgid = request.address.dgid;
	packet->address.dgid = request.address.sgid;
	if (is_directed(packet))
		field_set(packet->mad, SMP_HOP, 1);
}

/* To a port that has a guest. False if it has none. */
static bool pass_on(struct mad_port *port, const struct mad_packet *packet)
{
	fab_process_id server = fab_cm_port_agent(port->subnet, packet->to);

	if (server && fab_cm_send(port->subnet, server, packet, sizeof(*packet)))
		lose(port, packet, "the other guest's server is not taking any");
	return server;
}

/* What is left is for a subnet manager: its own attributes, traps, and responses. */
static bool is_for_agent(const struct mad_packet *packet)
{
	enum smp_attribute attribute = field_get(packet->mad, MAD_ATTRIBUTE);

	return packet->qp == MAD_SMI && !field_get(packet->mad, MAD_IS_RESPONSE) &&
	       attribute != SMP_NOTICE && attribute != SMP_SM_INFO;
}

void mad_arrive(struct mad_port *port, struct mad_packet *packet)
{
	if (!is_for_agent(packet)) {
		mad_deliver(port, packet);
		return;
	}
	if (is_directed(packet))
		packet->mad[SMP_RETURN_PATH_AT + 2] = PORT_NUMBER;
	mad_port_answer(port, packet->mad, packet->mad);
	turn_round(packet);
	pass_on(port, packet);
}

/* For the switch, or for a port that has no guest and so keeps no settings. */
static void stand_in(struct mad_port *port, struct mad_packet *packet)
{
	struct mad_settings settings = port->fabric_switch.settings;
	struct mad_node node = { packet->to, PORT_NUMBER, &settings };

	if (!packet->to)
		node = (struct mad_node){ 0, switch_port_of(port, packet->from),
					  &port->fabric_switch.settings };
	else if (is_directed(packet))
		packet->mad[SMP_RETURN_PATH_AT + 2] = PORT_NUMBER;
	agent_answer(port, &node, packet->mad);
	turn_round(packet);
	mad_deliver(port, packet);
}

static void reach_switch(struct mad_port *port, struct mad_packet *packet)
{
	if (is_for_agent(packet)) {
		stand_in(port, packet);
	} else if (field_get(packet->mad, MAD_CLASS) != MAD_ADMINISTRATION) {
		lose(port, packet, "the switch serves only subnet management and administration");
	} else if (administrator_answer(port, packet->mad)) {
		turn_round(packet);
		mad_deliver(port, packet);
	}
}

static void reach_adapter(struct mad_port *port, struct mad_packet *packet)
{
	if (!packet->to)
		lose(port, packet, "no port has its address");
	else if (fab_path_obstacle(port->subnet, packet->from, packet->to))
		lose(port, packet, "`anyverbs fault` has cut its path");
	else if (pass_on(port, packet))
		return;
	else if (is_for_agent(packet))
		stand_in(port, packet);
	else if (field_get(packet->mad, MAD_CLASS) == MAD_CONNECTIONS)
		gateway_take_from_guest(port, packet);
	else
		lose(port, packet, "only a guest serves that class, and that port has none");
}

/* No route is longer than two hops: to the switch, and on to an adapter. */
static void follow_directed_route(struct mad_port *port, struct mad_packet *packet)
{
	uint8_t *mad = packet->mad;
	unsigned int hop = field_get(mad, SMP_HOP), count = field_get(mad, SMP_HOP_COUNT);
	bool is_returning = field_get(mad, SMP_IS_RETURNING);

	packet->source_lid = packet->address.dlid = PERMISSIVE_LID;
	if (field_get(mad, SMP_SOURCE_LID) != PERMISSIVE_LID ||
	    field_get(mad, SMP_TARGET_LID) != PERMISSIVE_LID) {
		lose(port, packet, "its route is partly directed and partly by LID");
	} else if (is_returning && hop == 2 && count == 2) {
		field_set(mad, SMP_HOP, 1);
		packet->to = switch_neighbour(port, mad[SMP_RETURN_PATH_AT + 1]);
		reach_adapter(port, packet);
	} else if (is_returning || hop != 1 || !count || count > 2 ||
		   mad[SMP_PATH_AT + 1] != PORT_NUMBER) {
		lose(port, packet, "its directed route leads nowhere, at hop %u of %u", hop, count);
	} else {
		mad[SMP_RETURN_PATH_AT + 1] = switch_port_of(port, packet->from);
		field_set(mad, SMP_HOP, count);
		if (count == 1) {
			reach_switch(port, packet);
			return;
		}
		packet->to = switch_neighbour(port, mad[SMP_PATH_AT + 2]);
		reach_adapter(port, packet);
	}
}

void mad_route(struct mad_port *port, struct mad_packet *packet)
{
	const struct fab_address *address = &packet->address;
	bool ethernet = port->own->ethernet;

	packet->from = port->own->id;
	packet->to = 0;
	packet->source_lid = port->own->lid;
	if (mad_is_smp(packet->mad) != (packet->qp == MAD_SMI) ||
	    (ethernet && (packet->qp == MAD_SMI || !address->global)))
		lose(port, packet, "that QP does not carry it");
	else if (fab_path_obstacle(port->subnet, packet->from, 0))
		lose(port, packet, "the port is down");
	else if (is_directed(packet))
		follow_directed_route(port, packet);
	else if (!ethernet && address->dlid == SWITCH_LID)
		reach_switch(port, packet);
	else {
		if (ethernet || address->dlid)
			packet->to = fab_address_port(port->subnet, ethernet ? 0 : address->dlid,
						      address->global ? &address->dgid : NULL);
		reach_adapter(port, packet);
	}
}
