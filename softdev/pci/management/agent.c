// SPDX-License-Identifier: BSD-2-Clause
/* The agents that answer for a node: subnet management (IBTA 14.2.5) and performance (16.1.3). */
#include <stdio.h>

#include "softdev/pci/management/port.h"
#include "softdev/subnet/control.h"

enum {
	NODE_BASE_VERSION = BYTES(0, 1),
	NODE_CLASS_VERSION = BYTES(1, 1),
	NODE_TYPE = BYTES(2, 1),
	NODE_PORTS = BYTES(3, 1),
	NODE_SYSTEM_GUID = BYTES(4, 8),
	NODE_GUID = BYTES(12, 8),
	NODE_PORT_GUID = BYTES(20, 8),
	NODE_PKEYS = BYTES(28, 2),
	NODE_DEVICE = BYTES(30, 2),
	NODE_ENTRY_PORT = BYTES(36, 1),
	NODE_VENDOR = BYTES(37, 3),

	INFO_GID_PREFIX = BYTES(8, 8),
	INFO_LID = BYTES(16, 2),
	INFO_SM_LID = BYTES(18, 2),
	INFO_CAPABILITIES = BYTES(20, 4),
	INFO_ENTRY_PORT = BYTES(28, 1),
	INFO_WIDTHS_ENABLED = BYTES(29, 1),
	INFO_WIDTHS = BYTES(30, 1),
	INFO_WIDTH = BYTES(31, 1),
	INFO_SPEEDS = BITS(32, 0, 4),
	INFO_STATE = BITS(32, 4, 4),
	INFO_PHYSICAL_STATE = BITS(33, 0, 4),
	INFO_DOWN_STATE = BITS(33, 4, 4),
	INFO_LMC = BITS(34, 5, 3),
	INFO_SPEED = BITS(35, 0, 4),
	INFO_SPEEDS_ENABLED = BITS(35, 4, 4),
	INFO_NEIGHBOUR_MTU = BITS(36, 0, 4),
	INFO_SM_SL = BITS(36, 4, 4),
	INFO_LANES = BITS(37, 0, 4),
	INFO_MAX_MTU = BITS(41, 4, 4),
	INFO_LANES_IN_USE = BITS(43, 0, 4),
	INFO_QKEY_VIOLATIONS = BYTES(48, 2),
	INFO_GUIDS = BYTES(50, 1),
	INFO_REREGISTER = BITS(51, 0, 1),
	INFO_SUBNET_TIMEOUT = BITS(51, 3, 5),
	INFO_RESPONSE_TIME = BITS(52, 3, 5),
	INFO_EXTENDED_SPEED = BITS(62, 0, 4),
	INFO_EXTENDED_SPEEDS = BITS(62, 4, 4),
	INFO_EXTENDED_SPEEDS_ENABLED = BITS(63, 3, 5),
};

enum {
	PHYSICAL_POLLING = 2,
	PHYSICAL_LINK_UP = 5,
	WIDTH_4X = 2,
	SPEED_QDR = 4,
	EXTENDED_SPEED_EDR = 2,
	GUIDS = 8,
	/* Those that software may not change. */
	FIXED_CAPABILITIES = IBV_PORT_SYS_IMAGE_GUID_SUP | IBV_PORT_EXTENDED_SPEEDS_SUP |
			     IBV_PORT_CLIENT_REG_SUP,
};

#define SUBNET_PREFIX (UINT64_C(0xfe80) << 48)
#define SWITCH_GUID UINT64_C(0x0200000000000001) /* locally administered */

static struct mad_port_state link_state(struct mad_port *port, fab_port_id id)
{
	bool is_up = id && !fab_path_obstacle(port->subnet, id, 0);

	return (struct mad_port_state){ .state = is_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
					.physical_state =
						is_up ? PHYSICAL_LINK_UP : PHYSICAL_POLLING };
}

struct mad_port_state agent_port_state(struct mad_port *port, fab_port_id id,
				       const struct mad_settings *settings)
{
	struct mad_port_state state = link_state(port, id ?: port->own->id);

	state.capabilities = settings->capabilities | FIXED_CAPABILITIES;
	if (port->own->ethernet)
		return state;
	state.lid = id ? fab_port_identity(port->subnet, id).lid : SWITCH_LID;
	state.sm_lid = settings->sm_lid;
	state.sm_sl = settings->sm_sl;
	state.subnet_timeout = settings->subnet_timeout;
	return state;
}

static uint64_t guid_of(struct mad_port *port, const struct mad_node *node)
{
	return node->id ? fab_port_identity(port->subnet, node->id).guid : SWITCH_GUID;
}

static void describe_node(struct mad_port *port, const struct mad_node *node, uint8_t *data)
{
	uint32_t port_cursor = node->id - 1, host_cursor = fab_port_host(node->id) - 1;
	struct fab_host_view host;
	struct fab_port_view view;

	if (node->id && fab_next_port(port->subnet, &port_cursor, &view) &&
	    fab_next_host(port->subnet, &host_cursor, &host))
		snprintf((char *)data, SMP_DATA_SIZE, "%.47s %s", host.name, view.name);
	else
		snprintf((char *)data, SMP_DATA_SIZE, "anyverbs switch");
}

static void get_node_info(struct mad_port *port, const struct mad_node *node, uint8_t *data)
{
	uint64_t guid = guid_of(port, node);

	field_set(data, NODE_BASE_VERSION, 1);
	field_set(data, NODE_CLASS_VERSION, 1);
	field_set(data, NODE_TYPE, node->id ? IBV_NODE_CA : IBV_NODE_SWITCH);
	field_set(data, NODE_PORTS, node->id ? 1 : SWITCH_PORTS);
	field_set(data, NODE_SYSTEM_GUID, guid);
	field_set(data, NODE_GUID, guid);
	field_set(data, NODE_PORT_GUID, guid);
	field_set(data, NODE_PKEYS, MAD_PKEYS);
	field_set(data, NODE_ENTRY_PORT, node->entry);
	field_set(data, NODE_VENDOR, guid >> 40);
	if (node->id == port->own->id)
		field_set(data, NODE_DEVICE, port->function->device->device_id);
}

/* ---- PortInfo ---- */

/* A switch's addresses are at its port 0; the others are only ends of cables. */
static bool is_cable_end(const struct mad_node *node, uint32_t number)
{
	return !node->id && number;
}

static struct mad_port_state state_of(struct mad_port *port, const struct mad_node *node,
				      uint32_t number)
{
	return is_cable_end(node, number) ? link_state(port, switch_neighbour(port, number))
					  : agent_port_state(port, node->id, node->settings);
}

static void get_port_info(struct mad_port *port, const struct mad_node *node, uint32_t number,
			  uint8_t *data)
{
	static const unsigned int fixed[][2] = {
		{ INFO_WIDTHS_ENABLED, WIDTH_4X },
		{ INFO_WIDTHS, WIDTH_4X },
		{ INFO_WIDTH, WIDTH_4X },
		{ INFO_SPEEDS, 2 * SPEED_QDR - 1 },
		{ INFO_SPEEDS_ENABLED, 2 * SPEED_QDR - 1 },
		{ INFO_SPEED, SPEED_QDR },
		{ INFO_EXTENDED_SPEEDS, EXTENDED_SPEED_EDR },
		{ INFO_EXTENDED_SPEEDS_ENABLED, EXTENDED_SPEED_EDR },
		{ INFO_EXTENDED_SPEED, EXTENDED_SPEED_EDR },
		{ INFO_DOWN_STATE, PHYSICAL_POLLING },
		{ INFO_NEIGHBOUR_MTU, PORT_MAX_MTU },
		{ INFO_MAX_MTU, PORT_MAX_MTU },
		{ INFO_LANES, 1 },
		{ INFO_LANES_IN_USE, 1 },
		{ INFO_RESPONSE_TIME, RESPONSE_TIME },
	};
	struct mad_port_state state = state_of(port, node, number);

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		field_set(data, fixed[i][0], fixed[i][1]);
	field_set(data, INFO_ENTRY_PORT, node->entry);
	field_set(data, INFO_STATE, state.state);
	field_set(data, INFO_PHYSICAL_STATE, state.physical_state);
	if (is_cable_end(node, number))
		return;
	field_set(data, INFO_GID_PREFIX, SUBNET_PREFIX);
	field_set(data, INFO_LID, state.lid);
	field_set(data, INFO_SM_LID, state.sm_lid);
	field_set(data, INFO_SM_SL, state.sm_sl);
	field_set(data, INFO_CAPABILITIES, state.capabilities);
	field_set(data, INFO_SUBNET_TIMEOUT, state.subnet_timeout);
	field_set(data, INFO_GUIDS, GUIDS);
	if (node->id == port->own->id)
		field_set(data, INFO_QKEY_VIOLATIONS,
			  MIN(fab_qkey_violations(port->subnet), UINT16_MAX));
}

/* Addresses and links are the fabric's. What tunes a link means nothing here, and is let pass. */
static enum mad_status set_port_info(struct mad_port *port, const struct mad_node *node,
				     uint32_t number, const uint8_t *set)
{
	struct mad_port_state now = state_of(port, node, number);
	unsigned int state = field_get(set, INFO_STATE), lid = field_get(set, INFO_LID);
	unsigned int sm_lid = field_get(set, INFO_SM_LID);

	if ((state && state != now.state) || field_get(set, INFO_PHYSICAL_STATE))
		return mad_refuse(port, MAD_BAD_VALUE, RULE_MAD_FIXED,
				  "PortInfo: only `anyverbs fault` changes the state of a link");
	if (is_cable_end(node, number))
		return MAD_DONE;
	if (lid != now.lid || field_get(set, INFO_LMC) ||
	    field_get(set, INFO_GID_PREFIX) != SUBNET_PREFIX)
		return mad_refuse(port, MAD_BAD_VALUE, RULE_MAD_FIXED,
				  "PortInfo: LID is %u; the port keeps LID %u, LMC 0 and fe80::/64",
				  lid, now.lid);
	if (!sm_lid || sm_lid >= FAB_FIRST_MLID)
		return mad_refuse(port, MAD_BAD_VALUE, RULE_MAD_MALFORMED,
				  "PortInfo: MasterSMLID is %#x, which is not unicast", sm_lid);
	if (node->id == port->own->id)
		port->must_reregister |= field_get(set, INFO_REREGISTER) || sm_lid != now.sm_lid;
	node->settings->sm_lid = sm_lid;
	node->settings->sm_sl = field_get(set, INFO_SM_SL);
	node->settings->subnet_timeout = field_get(set, INFO_SUBNET_TIMEOUT);
	return MAD_DONE;
}

static enum mad_status answer_port_info(struct mad_port *port, const struct mad_node *node,
					uint32_t number, const uint8_t *set, uint8_t *data)
{
	enum mad_status status = MAD_DONE;

	number &= INT32_MAX; /* the top bit says that the manager knows extended speeds */
	if (number > (node->id ? PORT_NUMBER : SWITCH_PORTS))
		return mad_refuse(port, MAD_BAD_VALUE, RULE_MAD_MALFORMED,
				  "PortInfo: the node has no port %u", number);
	if (set)
		status = set_port_info(port, node, number, set);
	get_port_info(port, node, number, data);
	return status;
}

/* ---- Requests ---- */

/* A table of one block, which a Set may only confirm. */
static enum mad_status answer_table(struct mad_port *port, const char *name, uint32_t block,
				    const uint8_t *set, const uint8_t *data)
{
	if (block)
		return mad_refuse(port, MAD_BAD_VALUE, RULE_MAD_MALFORMED,
				  "%s: there is no block %u", name, block);
	if (set && memcmp(set, data, SMP_DATA_SIZE) != 0)
		return mad_refuse(port, MAD_BAD_VALUE, RULE_MAD_FIXED,
				  "%s: a port has one GUID and one P_Key, %#x", name, PORT_PKEY);
	return MAD_DONE;
}

/* `data` starts zeroed. */
static enum mad_status answer_attribute(struct mad_port *port, const struct mad_node *node,
					enum smp_attribute attribute, uint32_t modifier,
					const uint8_t *set, uint8_t *data)
{
	switch (attribute) {
	case SMP_NODE_DESCRIPTION:
		describe_node(port, node, data);
		return set ? MAD_BAD_ATTRIBUTE : MAD_DONE;
	case SMP_NODE_INFO:
		get_node_info(port, node, data);
		return set ? MAD_BAD_ATTRIBUTE : MAD_DONE;
	case SMP_PORT_INFO:
		return answer_port_info(port, node, modifier, set, data);
	case SMP_GUID_INFO:
		field_set(data, BYTES(0, 8), guid_of(port, node));
		return answer_table(port, "GUIDInfo", modifier, set, data);
	case SMP_PKEY_TABLE:
		field_set(data, BYTES(0, 2), PORT_PKEY);
		return answer_table(port, "P_KeyTable", modifier & UINT16_MAX, set, data);
	case SMP_SL_TO_VL:	/* all to the one lane */
	case SMP_VENDOR_SPEEDS: /* none */
		return MAD_DONE;
	default:
		return node->id ? MAD_BAD_ATTRIBUTE
				: switch_answer(port, attribute, modifier, set, data);
	}
}

static enum mad_status check_header(const uint8_t *mad)
{
	enum mad_method method = field_get(mad, MAD_METHOD);

	if (field_get(mad, MAD_BASE_VERSION) != 1 || field_get(mad, MAD_CLASS_VERSION) != 1)
		return MAD_BAD_VERSION;
	return field_get(mad, MAD_IS_RESPONSE) || (method != MAD_GET && method != MAD_SET)
		       ? MAD_BAD_METHOD
		       : MAD_DONE;
}

void agent_answer(struct mad_port *port, const struct mad_node *node, uint8_t *mad)
{
	const uint8_t *set = field_get(mad, MAD_METHOD) == MAD_SET ? mad + SMP_DATA_AT : NULL;
	uint8_t data[SMP_DATA_SIZE] = { 0 };
	enum mad_status status =
		check_header(mad)
			?: answer_attribute(port, node, field_get(mad, MAD_ATTRIBUTE),
					    field_get(mad, MAD_MODIFIER), set, data);

	memcpy(mad + SMP_DATA_AT, data, sizeof(data));
	mad_make_response(mad, status);
}

/* ---- Performance ---- */

enum {
	PORT_COUNTERS = 0x12,
	PORT_COUNTERS_EXTENDED = 0x1d,
	HAS_EXTENDED_COUNTERS = 1 << 10, /* but none that tell unicast from multicast */
	COUNTERS_AT = 64,
	COUNTERS_PORT = BYTES(1, 1),
	COUNTERS_SELECTED = BYTES(2, 2),
};

/* Its bit among those that a Set selects to clear, and its place. Data counts in words of four. */
static const struct counter {
	unsigned int attribute;
	enum fab_count count;
	unsigned int selector, field, unit;
} counters[] = {
	{ PORT_COUNTERS, FAB_COUNT_LINK_DOWNED, 2, BYTES(7, 1), 1 },
	{ PORT_COUNTERS, FAB_COUNT_SENT_BYTES, 12, BYTES(24, 4), 4 },
	{ PORT_COUNTERS, FAB_COUNT_RECEIVED_BYTES, 13, BYTES(28, 4), 4 },
	{ PORT_COUNTERS, FAB_COUNT_SENT, 14, BYTES(32, 4), 1 },
	{ PORT_COUNTERS, FAB_COUNT_RECEIVED, 15, BYTES(36, 4), 1 },
	{ PORT_COUNTERS_EXTENDED, FAB_COUNT_SENT_BYTES, 0, BYTES(8, 8), 4 },
	{ PORT_COUNTERS_EXTENDED, FAB_COUNT_RECEIVED_BYTES, 1, BYTES(16, 8), 4 },
	{ PORT_COUNTERS_EXTENDED, FAB_COUNT_SENT, 2, BYTES(24, 8), 1 },
	{ PORT_COUNTERS_EXTENDED, FAB_COUNT_RECEIVED, 3, BYTES(32, 8), 1 },
};

static void count(struct mad_port *port, unsigned int attribute, uint16_t cleared, uint8_t *data)
{
	fab_counts_gather(port->subnet, true);
	fab_counts_gather_downs(port->subnet, fab_device_state(port->function->adapter).port_downs);
	fab_counts_take(port->subnet, &port->counts);
	for (const struct counter *it = counters; it < counters + ARRAY_SIZE(counters); it++) {
		uint64_t most = UINT64_MAX >> (64 - (it->field & UINT8_MAX));

		if (it->attribute != attribute)
			continue;
		if (cleared >> it->selector & 1)
			port->counts.of[it->count] = 0;
		field_set(data, it->field, MIN(port->counts.of[it->count] / it->unit, most));
	}
}

static enum mad_status answer_performance(struct mad_port *port, uint8_t *mad)
{
	unsigned int attribute = field_get(mad, MAD_ATTRIBUTE);
	bool is_set = field_get(mad, MAD_METHOD) == MAD_SET;
	uint8_t *data = mad + COUNTERS_AT;
	unsigned int number = field_get(data, COUNTERS_PORT);
	uint16_t selected = field_get(data, COUNTERS_SELECTED);

	memset(data, 0, MAD_SIZE - COUNTERS_AT);
	if (attribute == CLASS_PORT_INFO && !is_set) {
		field_set(data, CLASS_BASE_VERSION, 1);
		field_set(data, CLASS_VERSION, 1);
		field_set(data, CLASS_CAPABILITIES, HAS_EXTENDED_COUNTERS);
		field_set(data, CLASS_RESPONSE_TIME, RESPONSE_TIME);
		return MAD_DONE;
	}
	if (attribute != PORT_COUNTERS && attribute != PORT_COUNTERS_EXTENDED)
		return MAD_BAD_ATTRIBUTE;
	if (number != PORT_NUMBER)
		return mad_refuse(port, MAD_BAD_VALUE, RULE_MAD_MALFORMED,
				  "PortCounters: the node has no port %u", number);
	field_set(data, COUNTERS_PORT, number);
	field_set(data, COUNTERS_SELECTED, selected);
	count(port, attribute, is_set ? selected : 0, data);
	return MAD_DONE;
}

void agent_answer_performance(struct mad_port *port, uint8_t *mad)
{
	mad_make_response(mad, field_get(mad, MAD_CLASS) != MAD_PERFORMANCE
				       ? MAD_BAD_VERSION
				       : check_header(mad) ?: answer_performance(port, mad));
}
