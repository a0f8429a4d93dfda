// SPDX-License-Identifier: BSD-2-Clause
/* The firmware's commands on flow tables, groups and entries. */
#include "providers/mlx5/steering/steering.h"

enum {
	OPCODE_CREATE_TABLE = 0x930,
	OPCODE_CREATE_GROUP = 0x933,
	OPCODE_SET_ENTRY = 0x936,
	OPCODE_MODIFY_TABLE = 0x93c,

	TABLE_COMMAND_SIZE = 80,
	GROUP_COMMAND_SIZE = 1024,
	GROUP_MASK_AT = 0x40,
	ENTRY_LIST_AT = 0x340, /* its destinations, then its counter */
	ASO_TYPE_METER = 2,
	ITEM_SIZE = 8, /* or twice that, if any has a reformat */
};

enum {
	DOES_ALLOW = 0x1,
	DOES_DROP = 0x2,
	DOES_FORWARD = 0x4,
	DOES_COUNT = 0x8,
	DOES_REFORMAT = 0x10,
	DOES_DECAP = 0x20,
	DOES_MODIFY_HEADER = 0x40,
	DOES_POP_VLAN = 0x80,
	DOES_PUSH_VLAN = 0x100,
	DOES_POP_SECOND_VLAN = 0x400,
	DOES_PUSH_SECOND_VLAN = 0x800,
	DOES_ASO = 0x4000,
};

#define IN_MODIFIES 0x30, 16
#define IN_TABLE_TYPE 0x80, 8
#define IN_TABLE 0xa8, 24
#define OUT_NUMBER 0x40, 32
#define OUT_TABLE 0x48, 24 /* or a group */

#define TABLE_CHANGES_MISS 0x7f, 1
#define TABLE_MAY_REFORMAT 0xc0, 1
#define TABLE_MAY_DECAP 0xc1, 1
#define TABLE_MISSES_TO_TABLE 0xc4, 4
#define TABLE_LEVEL 0xc8, 8
#define TABLE_LOG_SIZE 0xd8, 8
#define TABLE_MISS 0xe8, 24

#define GROUP_FIRST 0xe0, 32
#define GROUP_LAST 0x120, 32
#define GROUP_SECTIONS 0x1f8, 8

#define ENTRY_IGNORES_LEVEL 0xc0, 1
#define ENTRY_CHANGES 0xdc, 4 /* its action, tag, destinations and counter */
#define ENTRY_INDEX 0x100, 32
#define ENTRY_VLAN 0x200, 32
#define ENTRY_GROUP 0x220, 32
#define ENTRY_TAG 0x248, 24
#define ENTRY_ACTION 0x270, 16
#define ENTRY_HAS_WIDE_LIST 0x280, 1
#define ENTRY_DESTINATIONS 0x288, 24
#define ENTRY_COUNTERS 0x2a8, 24
#define ENTRY_REFORMAT 0x2c0, 32
#define ENTRY_MODIFY_HEADER 0x2e0, 32
#define ENTRY_SECOND_VLAN 0x300, 32
#define ENTRY_HAS_ASO 0x1400, 1
#define ENTRY_ASO_OBJECT 0x1408, 24
#define ENTRY_ASO_REGISTER 0x1420, 4
#define ENTRY_ASO_TYPE 0x1424, 4
#define ENTRY_ASO_COLOR 0x143d, 2
#define ENTRY_ASO_METER 0x143f, 1 /* an object has two */

#define ITEM_TYPE 0x00, 8
#define ITEM_NUMBER 0x08, 24
#define ITEM_HAS_OWNER 0x20, 1
#define ITEM_HAS_REFORMAT 0x21, 1
#define ITEM_OWNER 0x30, 16
#define ITEM_REFORMAT 0x40, 32
#define ITEM_COUNTER 0x00, 32

static int create(const char *call, struct mlx5dv_dr_domain *domain, const void *in, size_t size,
		  uint8_t out[MLX5_DEVX_HEADER_SIZE], uint32_t *handle)
{
	int err = mlx5_firmware_create(
		&(struct mlx5_command){ call, in, size, out, MLX5_DEVX_HEADER_SIZE },
		domain->context, handle);

	if (err)
		*handle = NO_HANDLE;
	return err ? errno = err : 0;
}

static int modify(const char *call, struct mlx5dv_dr_domain *domain, const void *in, size_t size,
		  uint32_t handle)
{
	uint8_t out[MLX5_DEVX_HEADER_SIZE] = { 0 };
	int err = mlx5_firmware_modify(&(struct mlx5_command){ call, in, size, out, sizeof(out) },
				       domain->context, handle);

	return err ? errno = err : 0;
}

int dr_make(const char *call, struct mlx5dv_dr_domain *domain, const void *in, size_t size,
	    struct made *made)
{
	const uint32_t opcode = _devx_get(in, IN_OPCODE);
	uint8_t out[MLX5_DEVX_HEADER_SIZE] = { 0 };
	int err = create(call, domain, in, size, out, &made->handle);

	made->number = opcode == OPCODE_CREATE_TABLE || opcode == OPCODE_CREATE_GROUP
			       ? _devx_get(out, OUT_TABLE)
			       : _devx_get(out, OUT_NUMBER);
	return err;
}

int dr_unmake(const char *call, struct mlx5dv_dr_domain *domain, uint32_t *handle)
{
	int err = *handle == NO_HANDLE
			  ? 0
			  : mlx5_destroy(call, domain->context, MLX5_IB_OBJECT_DEVX_OBJ, *handle);

	if (!err)
		*handle = NO_HANDLE;
	return err;
}

static void begin(uint8_t *in, uint16_t opcode, const struct mlx5dv_dr_domain *domain,
		  uint32_t table)
{
	_devx_set(in, opcode, IN_OPCODE);
	_devx_set(in, domain->table_type, IN_TABLE_TYPE);
	_devx_set(in, table, IN_TABLE);
}

/* Received frames are reformatted only to lose a tunnel. */
int dr_make_table(const char *call, struct mlx5dv_dr_domain *domain, uint8_t level, uint32_t size,
		  struct made *table)
{
	uint8_t in[TABLE_COMMAND_SIZE] = { 0 };

	begin(in, OPCODE_CREATE_TABLE, domain, 0);
	_devx_set(in, domain_has(domain, REFORMAT) || domain_has(domain, DECAP_L3),
		  TABLE_MAY_REFORMAT);
	_devx_set(in, domain_has(domain, DECAP), TABLE_MAY_DECAP);
	_devx_set(in, level, TABLE_LEVEL);
	_devx_set(in, __builtin_ctz(size), TABLE_LOG_SIZE);
	return dr_make(call, domain, in, sizeof(in), table);
}

int dr_set_miss(const char *call, struct mlx5dv_dr_domain *domain, struct made table, uint32_t next)
{
	uint8_t in[TABLE_COMMAND_SIZE] = { 0 };

	begin(in, OPCODE_MODIFY_TABLE, domain, table.number);
	_devx_set(in, 1, TABLE_CHANGES_MISS);
	_devx_set(in, 1, TABLE_MISSES_TO_TABLE);
	_devx_set(in, next, TABLE_MISS);
	return modify(call, domain, in, sizeof(in), table.handle);
}

int dr_make_group(const char *call, struct mlx5dv_dr_domain *domain, uint32_t table, uint32_t first,
		  const struct mlx5dv_dr_matcher *matcher, struct made *group)
{
	uint8_t in[GROUP_COMMAND_SIZE] = { 0 };

	begin(in, OPCODE_CREATE_GROUP, domain, table);
	_devx_set(in, first, GROUP_FIRST);
	_devx_set(in, first + matcher->capacity - 1, GROUP_LAST);
	_devx_set(in, matcher->sections, GROUP_SECTIONS);
	memcpy(in + GROUP_MASK_AT, matcher->mask, MATCH_SIZE);
	return dr_make(call, domain, in, sizeof(in), group);
}

/* ---- Entries ---- */

/* Gives the bit for what it does. `done` has those of the actions before it. */
static uint32_t write_action(uint8_t *in, const struct mlx5dv_dr_action *action, uint32_t done)
{
	switch (action->kind) {
	case ACTION_DECAP:
	case ACTION_ENCAP:
		if (action->made.handle == NO_HANDLE)
			return DOES_DECAP;
		_devx_set(in, action->made.number, ENTRY_REFORMAT);
		return DOES_REFORMAT;
	case ACTION_POP_VLAN:
		return done & DOES_POP_VLAN ? DOES_POP_SECOND_VLAN : DOES_POP_VLAN;
	case ACTION_MODIFY_HEADER:
		_devx_set(in, action->made.number, ENTRY_MODIFY_HEADER);
		return DOES_MODIFY_HEADER;
	case ACTION_PUSH_VLAN:
		if (done & DOES_PUSH_VLAN) {
			_devx_set(in, action->word, ENTRY_SECOND_VLAN);
			return DOES_PUSH_SECOND_VLAN;
		}
		_devx_set(in, action->word, ENTRY_VLAN);
		return DOES_PUSH_VLAN;
	case ACTION_TAG:
		_devx_set(in, action->word, ENTRY_TAG);
		return 0;
	case ACTION_COUNT:
		return DOES_COUNT;
	case ACTION_METER:
		_devx_set(in, 1, ENTRY_HAS_ASO);
		_devx_set(in, action->object->blob.number + action->word / 2, ENTRY_ASO_OBJECT);
		_devx_set(in, action->color_register, ENTRY_ASO_REGISTER);
		_devx_set(in, ASO_TYPE_METER, ENTRY_ASO_TYPE);
		_devx_set(in, action->color, ENTRY_ASO_COLOR);
		_devx_set(in, action->word % 2, ENTRY_ASO_METER);
		return DOES_ASO;
	case ACTION_DROP:
		return DOES_DROP;
	case ACTION_FORWARD:
		return DOES_FORWARD;
	default:
		return 0;
	}
}

/* Gives whether the frame goes to a level that is no higher. */
static bool write_destination(uint8_t *item, const struct destination *destination, uint8_t level)
{
	_devx_set(item, destination->type, ITEM_TYPE);
	_devx_set(item, destination->number, ITEM_NUMBER);
	_devx_set(item, destination->has_owner, ITEM_HAS_OWNER);
	_devx_set(item, destination->owner, ITEM_OWNER);
	if (destination->reformat) {
		_devx_set(item, 1, ITEM_HAS_REFORMAT);
		_devx_set(item, destination->reformat->made.number, ITEM_REFORMAT);
	}
	return (destination->type == TO_TABLE || destination->type == TO_SAMPLER) &&
	       destination->level <= level;
}

static const struct mlx5dv_dr_action *
find_kind(size_t count, struct mlx5dv_dr_action *const actions[], enum action_kind kind)
{
	for (size_t i = 0; i < count; i++)
		if (actions[i]->kind == kind)
			return actions[i];
	return NULL;
}

int dr_write_entry(const char *call, struct mlx5dv_dr_domain *domain, uint8_t level, size_t count,
		   struct mlx5dv_dr_action *const actions[], struct flow_entry **entry)
{
	const struct mlx5dv_dr_action *forward = find_kind(count, actions, ACTION_FORWARD);
	const struct mlx5dv_dr_action *counter = find_kind(count, actions, ACTION_COUNT);
	const size_t destinations = forward ? forward->destination_count : 0;
	bool is_wide = false, goes_back = false;
	size_t item_size, size;
	uint32_t done = 0;
	uint8_t *in, *item;

	for (size_t i = 0; i < destinations; i++)
		is_wide |= forward->destinations[i].reformat != NULL;
	item_size = ITEM_SIZE << is_wide;
	size = ENTRY_LIST_AT + (destinations + !!counter) * item_size;
	*entry = mlx5_new(call, sizeof(**entry) + size);
	if (!*entry)
		return ENOMEM;
	(*entry)->size = size;
	in = (*entry)->command;
	item = in + ENTRY_LIST_AT;

	for (size_t i = 0; i < count; i++)
		done |= write_action(in, actions[i], done);
	if (!(done & (DOES_DROP | DOES_FORWARD)))
		done |= domain->type == MLX5DV_DR_DOMAIN_TYPE_NIC_RX ? DOES_DROP : DOES_ALLOW;
	for (size_t i = 0; i < destinations; i++, item += item_size)
		goes_back |= write_destination(item, &forward->destinations[i], level);
	if (counter)
		_devx_set(item, counter->object->blob.number + counter->word, ITEM_COUNTER);
	_devx_set(in, done, ENTRY_ACTION);
	_devx_set(in, goes_back, ENTRY_IGNORES_LEVEL);
	_devx_set(in, is_wide, ENTRY_HAS_WIDE_LIST);
	_devx_set(in, destinations, ENTRY_DESTINATIONS);
	_devx_set(in, !!counter, ENTRY_COUNTERS);
	if (goes_back && !domain_has(domain, IGNORE_LEVEL))
		return dr_refuse(domain, EOPNOTSUPP, RULE_FLOW_LEVEL, call,
				 "the firmware of %s lets a table lead only to a higher one",
				 domain->context->device->name);
	return 0;
}

int dr_set_entry(const char *call, struct mlx5dv_dr_domain *domain, struct flow_entry *entry,
		 struct place place, uint32_t *handle)
{
	const bool modifies = *handle != NO_HANDLE;
	uint8_t *in = entry->command, out[MLX5_DEVX_HEADER_SIZE] = { 0 };

	begin(in, OPCODE_SET_ENTRY, domain, place.table);
	_devx_set(in, modifies, IN_MODIFIES);
	_devx_set(in, modifies ? UINT32_MAX : 0, ENTRY_CHANGES);
	_devx_set(in, place.group, ENTRY_GROUP);
	_devx_set(in, place.index, ENTRY_INDEX);
	return modifies ? modify(call, domain, in, entry->size, *handle)
			: create(call, domain, in, entry->size, out, handle);
}

/* ---- Hops ---- */

int dr_make_hop(const char *call, struct mlx5dv_dr_domain *domain, uint8_t level, size_t count,
		struct mlx5dv_dr_action *const actions[], struct hop *hop)
{
	static const struct mlx5dv_dr_matcher any = { .capacity = 1 };
	struct flow_entry *entry = NULL;
	struct made table;
	int err = dr_make_table(call, domain, level, 1, &table);

	if (err)
		return err;
	*hop = (struct hop){ { domain->context, { table.handle, .number = table.number } },
			     NOT_MADE,
			     NOT_MADE };
	err = dr_make_group(call, domain, table.number, 0, &any, &hop->group);
	err = err ?: dr_write_entry(call, domain, level, count, actions, &entry);
	err = err
		      ?: dr_set_entry(call, domain, entry,
				      (struct place){ table.number, hop->group.number },
				      &hop->entry.handle);
	free(entry);
	if (err)
		dr_unmake_hop(call, domain, hop);
	return err ? errno = err : 0;
}

/* Harmless on a zeroed one. */
void dr_unmake_hop(const char *call, struct mlx5dv_dr_domain *domain, struct hop *hop)
{
	if (!hop->table.context)
		return;
	dr_unmake(call, domain, &hop->entry.handle);
	dr_unmake(call, domain, &hop->group.handle);
	dr_unmake(call, domain, &hop->table.blob.handle);
	hop->table.context = NULL;
}
