// SPDX-License-Identifier: BSD-2-Clause
/* The port, as commands and registers show it; its management QPs; and multicast groups. */
#include "softdev/pci/mlx5/connectx.h"

/* ---- State ---- */

enum {
	IN_TABLE_INDEX = FIELD(0x70, 16),
	OUT_GID_COUNT = FIELD(0x60, 16),
	OUT_PKEY = FIELD(0x90, 16),

	/* In the context, which follows the header. */
	PORT_HAS_SMI = FIELD(0x101, 1),
	PORT_CAPABILITIES = FIELD(0x200, 32),
	PORT_CHANGED_CAPABILITIES = FIELD(0x220, 32),
	PORT_SM_SL = FIELD(0x330, 4),
	PORT_QKEY_VIOLATIONS = FIELD(0x340, 16),
};

void connectx_describe_port(struct connectx *device, struct ibv_port_attr *port)
{
	const struct mad_port_state state = mad_port_state(device->management);

	*port = (struct ibv_port_attr){ .state = state.state,
					.phys_state = state.physical_state,
					.port_cap_flags = state.capabilities,
					.lid = state.lid,
					.sm_lid = state.sm_lid,
					.sm_sl = state.sm_sl,
					.subnet_timeout = state.subnet_timeout };
}

static struct connectx *device_of(struct fw_command *command)
{
	return connectx_command_of(command)->device;
}

int connectx_query_port(struct fw_command *command)
{
	const uint32_t violations =
		fab_qkey_violations(device_of(command)->function->adapter->subnet);
	uint8_t *context = command->out + HEADER_SIZE;

	field_set(context, PORT_HAS_SMI, 1);
	field_set(context, PORT_CHANGED_CAPABILITIES, UINT32_MAX); /* those that may be */
	field_set(context, PORT_SM_SL, command->device->port.sm_sl);
	field_set(context, PORT_QKEY_VIOLATIONS, MIN(violations, UINT16_MAX));
	return fw_query_hca_port(command);
}

int connectx_modify_port(struct fw_command *command)
{
	const uint8_t *context = command->in + HEADER_SIZE;
	const uint32_t changed = field_get(context, PORT_CHANGED_CAPABILITIES);
	int err = fw_check_unused(command, "field_select", field_get(context, FIELD(0, 32)));

	if (!err)
		mad_port_set_capabilities(
			device_of(command)->management,
			(command->device->port.port_cap_flags & ~changed) |
				(field_get(context, PORT_CAPABILITIES) & changed));
	return err;
}

int connectx_query_gid(struct fw_command *command)
{
	const unsigned int index = field_get(command->in, IN_TABLE_INDEX);
	union ibv_gid gid = fab_port_gid(fw_port(command), 0)->gid;

	if (index) /* an unassigned slot shows the subnet's prefix */
		gid.global.interface_id = 0;
	field_set(command->out, OUT_GID_COUNT, 1);
	memcpy(command->out + HEADER_SIZE, &gid, sizeof(gid));
	return fw_check_range(command, "gid_index", index, 0, GID_TABLE_LENGTH - 1);
}

int connectx_query_pkey(struct fw_command *command)
{
	const unsigned int index = field_get(command->in, IN_TABLE_INDEX);

	field_set(command->out, OUT_PKEY, index ? 0 : PORT_PKEY);
	return fw_check_range(command, "pkey_index", index, 0, PKEY_TABLE_LENGTH - 1);
}

/* ---- Counters ---- */

enum {
	IB_TRAFFIC_AT = 0x30, /* packets and bytes received, and then the same of those sent */
	OUT_OF_BUFFER = FIELD(0x180, 32),
};

static const uint64_t *read_counts(struct connectx *device)
{
	struct fab_subnet *subnet = device->function->adapter->subnet;

	fab_counts_gather(subnet, true);
	fab_counts_gather_downs(subnet, fab_device_state(device->function->adapter).port_downs);
	fab_counts_take(subnet, &device->counts);
	return device->counts.of;
}

int connectx_query_traffic(struct fw_command *command)
{
	static const enum fab_count order[] = { FAB_COUNT_RECEIVED, FAB_COUNT_RECEIVED_BYTES,
						FAB_COUNT_SENT, FAB_COUNT_SENT_BYTES };
	const uint64_t *counts = read_counts(device_of(command));

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		field_set(command->out + IB_TRAFFIC_AT, FIELD(i * 64, 64), counts[order[i]]);
	return 0;
}

/* The fabric counts by port, so every set of counters shows the port's. */
int connectx_query_drops(struct fw_command *command)
{
	field_set(command->out, OUT_OF_BUFFER,
		  read_counts(device_of(command))[FAB_COUNT_DROPS + FAB_DROP_NO_RECEIVE]);
	return 0;
}

/* ---- Registers ---- */

enum {
	IN_REGISTER = FIELD(0x50, 16),
	REGISTER_READ = 1, /* a modifier */
	REGISTER_MTU = 0x5003,
	REGISTER_SPEED = 0x5004,
	REGISTER_STATE = 0x5006,
	REGISTER_PAUSES = 0x5007,
	REGISTER_COUNTERS = 0x5008,
	REGISTER_LANES = 0x500f,
	REGISTER_DESCRIPTION = 0x6001,
	REGISTER_BYTE_ORDER = 0x7004,

	MTU_MOST = FIELD(0x20, 16),
	MTU_WANTED = FIELD(0x40, 16),
	MTU_ACTIVE = FIELD(0x60, 16),
	SPEED_POSSIBLE = FIELD(0x60, 32),
	SPEED_WANTED = FIELD(0xc0, 32),
	SPEED_ACTIVE = FIELD(0x120, 32),
	SPEED_100G_CR4 = 1 << 20,
	SPEED_IB_WIDTH = FIELD(0x140, 16),
	SPEED_IB_RATE = FIELD(0x150, 16),
	WIDTH_4X = 1 << 2,
	RATE_EDR = 1 << 5,
	LANES_POSSIBLE = FIELD(0x3c, 4),
	LANES_ACTIVE = FIELD(0x7c, 4),
	COUNTERS_GROUP = FIELD(0x1a, 6),
	COUNTERS_OF_IB = 0x20,
	COUNTERS_LINK_DOWNED = FIELD(0x58, 8),
	COUNTERS_DISCARDS = FIELD(0x90, 16),
};

static void read_port_counters(struct connectx *device, uint8_t *data)
{
	const uint64_t *counts = read_counts(device);

	field_set(data, COUNTERS_LINK_DOWNED, MIN(counts[FAB_COUNT_LINK_DOWNED], UINT8_MAX));
	field_set(data, COUNTERS_DISCARDS,
		  MIN(counts[FAB_COUNT_DROPS + FAB_DROP_BACKLOG], UINT16_MAX));
}

static bool read_register(struct connectx *device, unsigned int id, const uint8_t *query,
			  uint8_t *data)
{
	const bool ethernet = device->function->adapter->port.ethernet;

	switch (id) {
	case REGISTER_MTU:
		field_set(data, MTU_MOST, ethernet ? MAX_FRAME : FAB_MTU);
		field_set(data, MTU_WANTED, ethernet ? device->mtu : FAB_MTU);
		field_set(data, MTU_ACTIVE, ethernet ? device->mtu : FAB_MTU);
		return true;
	case REGISTER_SPEED:
		field_set(data, SPEED_POSSIBLE, SPEED_100G_CR4);
		field_set(data, SPEED_WANTED, SPEED_100G_CR4);
		field_set(data, SPEED_ACTIVE, SPEED_100G_CR4);
		field_set(data, SPEED_IB_WIDTH, WIDTH_4X);
		field_set(data, SPEED_IB_RATE, RATE_EDR);
		return true;
	case REGISTER_PAUSES: /* the wire has none */
		return true;
	case REGISTER_COUNTERS:
		if (field_get(query, COUNTERS_GROUP) == COUNTERS_OF_IB)
			read_port_counters(device, data);
		return true;
	case REGISTER_LANES:
		field_set(data, LANES_POSSIBLE, 1);
		field_set(data, LANES_ACTIVE, 1);
		return true;
	case REGISTER_DESCRIPTION:
		memcpy(data, device->description, sizeof(device->description));
		return true;
	default:
		return false;
	}
}

static int refuse_register(struct fw_command *command, const char *verb, unsigned int id)
{
	return fw_fail(command, STATUS_BAD_PARAMETER, RULE_DEVX_FIELD_UNSUPPORTED,
		       "the model cannot %s register %#x", verb, id);
}

static int write_register(struct fw_command *command, unsigned int id, const uint8_t *data)
{
	struct connectx *device = device_of(command);

	switch (id) {
	case REGISTER_MTU:
		return connectx_set_mtu(command, field_get(data, MTU_WANTED));
	case REGISTER_DESCRIPTION:
		memcpy(device->description, data, sizeof(device->description));
		return 0;
	case REGISTER_STATE:	  /* only `anyverbs fault` takes the link down */
	case REGISTER_BYTE_ORDER: /* it matters only to atomics, and is the server's */
		return 0;
	default:
		return refuse_register(command, "write", id);
	}
}

int connectx_access_register(struct fw_command *command)
{
	const unsigned int id = field_get(command->in, IN_REGISTER);
	const uint8_t *given = command->in + HEADER_SIZE;

	if (field_get(command->in, IN_MODIFIER) != REGISTER_READ)
		return write_register(command, id, given);
	if (read_register(device_of(command), id, given, command->out + HEADER_SIZE))
		return 0;
	return refuse_register(command, "read", id);
}

/* ---- Management ---- */

int connectx_answer_mad(struct fw_command *command)
{
	mad_port_answer(device_of(command)->management, command->in + HEADER_SIZE,
			command->out + HEADER_SIZE);
	return 0;
}

int connectx_create_qp(struct fw_command *command)
{
	const unsigned int number = field_get(command->in + QPC_AT, QPC_SERVICE) - SERVICE_QP0;
	struct connectx *device = device_of(command);
	int err;

	if (number >= ARRAY_SIZE(device->management_qps))
		return fw_create_qp(command);
	if (device->management_qps[number])
		return fw_fail(command, STATUS_RESOURCE_BUSY, RULE_OBJECT_LIMIT,
			       "the port already has its QP%u", number);
	err = fw_create_qp(command);
	if (err)
		return err;
	device->management_qps[number] = connectx_command_of(command)->object;
	mad_port_set_qp(device->management, number, command->object.queue->qp.base.fabric);
	return 0;
}

void connectx_release_management(struct connectx_object *object)
{
	struct connectx *device = object->device;

	for (size_t number = 0; number < ARRAY_SIZE(device->management_qps); number++) {
		if (device->management_qps[number] != object)
			continue;
		mad_port_set_qp(device->management, number, NULL);
		device->management_qps[number] = NULL;
	}
}

/* ---- Multicast ---- */

/* It detaches too. */
int connectx_attach(struct fw_command *command)
{
	const struct mlx5_qp *qp = &command->object.queue->qp;
	union ibv_gid mgid;

	memcpy(&mgid, command->in + HEADER_SIZE, sizeof(mgid));
	if (qp->service != MLX5_UD)
		return fw_fail(command, STATUS_BAD_PARAMETER, RULE_MCAST_WRONG_QP_TYPE,
			       "QP %#x is not UD", qp->base.number);
	if (field_get(command->in, IN_OPCODE) == OP_ATTACH_TO_MCG)
		return fab_qp_attach_multicast(qp->base.fabric, &mgid);
	fab_qp_detach_multicast(qp->base.fabric, &mgid);
	return 0;
}
