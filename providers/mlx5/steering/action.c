// SPDX-License-Identifier: BSD-2-Clause
/* The life of an action, and those that change or measure a frame. */
#include "providers/mlx5/steering/steering.h"

enum {
	OPCODE_ALLOC_REFORMAT = 0x93d,
	OPCODE_ALLOC_MODIFY_HEADER = 0x940,

	REGISTERS = 8,

	CHANGE_SIZE = 8,
	CHANGES_AT = 16,
	MAX_CHANGES = UINT8_MAX,
	HEADER_AT = 34,
	MAX_HEADER = (1 << 10) - 1,
};

#define CHANGES_TABLE_TYPE 0x60, 8
#define CHANGES_COUNT 0x78, 8
#define REFORMAT_TYPE 0xe0, 8
#define REFORMAT_LENGTH 0xf6, 10

/* ---- Their life ---- */

/* Its name is that of the call, less what they all start with. */
struct mlx5dv_dr_action *dr_action_begin(const char *call, enum action_kind kind,
					 struct mlx5dv_dr_domain *domain, size_t destinations)
{
	struct mlx5dv_dr_action *action =
		mlx5_new(call, sizeof(*action) + destinations * sizeof(action->destinations[0]));

	if (!action)
		return NULL;
	action->kind = kind;
	action->name = call + strlen("mlx5dv_dr_action_create_");
	action->made = NOT_MADE;
	action->destination_count = destinations;
	action->domain = domain;
	if (domain) {
		action->context = domain->context;
		domain->users++;
	}
	return action;
}

static int end(const char *call, struct mlx5dv_dr_action *action)
{
	int err;

	dr_unmake_hop(call, action->domain, &action->root_hop);
	err = dr_unmake(call, action->domain, &action->made.handle);
	if (!err && action->root_change)
		err = ibv_destroy_flow_action(action->root_change);
	if (!err && action->anchor)
		err = mlx5dv_destroy_steering_anchor(action->anchor);
	if (err)
		return err;
	dr_unmake_hop(call, action->domain, &action->sample_hop);
	for (size_t i = 0; i < action->part_count; i++)
		action->parts[i]->users--;
	if (action->table)
		action->table->users--;
	if (action->domain)
		action->domain->users--;
	vb_forget(action);
	free(action->parts);
	free(action);
	return 0;
}

struct mlx5dv_dr_action *dr_action_finish(const char *call, struct mlx5dv_dr_action *action,
					  int err)
{
	if (!err)
		return action;
	if (action)
		end(call, action);
	errno = err;
	return NULL;
}

int mlx5dv_dr_action_destroy(struct mlx5dv_dr_action *action)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dr_action_destroy, action);
	if (mlx5_check_given(__func__, "action", action) ||
	    dr_check_unused(__func__, action, action->users, "rules, and the actions made of it"))
		return errno;
	return end(__func__, action);
}

static struct mlx5dv_dr_action *with_word(const char *call, enum action_kind kind,
					  struct mlx5dv_dr_domain *domain, uint32_t word)
{
	struct mlx5dv_dr_action *action = dr_action_begin(call, kind, domain, 0);

	if (action)
		action->word = word;
	return action;
}

/* ---- Those that are only a word in an entry ---- */

struct mlx5dv_dr_action *mlx5dv_dr_action_create_drop(void)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_drop);
	return dr_action_begin(__func__, ACTION_DROP, NULL, 0);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_default_miss(void)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_default_miss);
	return dr_action_begin(__func__, ACTION_MISS, NULL, 0);
}

/* As in rdma-core, the tag is cut to the bits that a completion has. */
struct mlx5dv_dr_action *mlx5dv_dr_action_create_tag(uint32_t tag)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_tag, tag);
	return with_word(__func__, ACTION_TAG, NULL, tag & MAX_TAG);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_pop_vlan(void)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_pop_vlan);
	return dr_action_begin(__func__, ACTION_POP_VLAN, NULL, 0);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_push_vlan(struct mlx5dv_dr_domain *domain,
							   __be32 header)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_push_vlan, domain, header);

	const uint32_t type = be32toh(header) >> 16;

	if (mlx5_check_given(__func__, "domain", domain))
		return NULL;
	if (type != 0x8100 && type != 0x88a8)
		return dr_no_action(EINVAL, RULE_FLOW_ACTION,
				    "the tag's type is %#x; it must be 0x8100 or 0x88a8", type);
	return with_word(__func__, ACTION_PUSH_VLAN, domain, be32toh(header));
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_flow_counter(struct mlx5dv_devx_obj *counters,
							      uint32_t index)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_flow_counter, counters, index);

	struct mlx5dv_dr_action *action;

	if (!counters || counters->blob.type != MLX5_OBJ_FLOW_COUNTER)
		return dr_no_action(EINVAL, RULE_FLOW_ACTION, "the object is not a flow counter");
	action = with_word(__func__, ACTION_COUNT, NULL, index);
	if (action) {
		action->object = counters;
		action->context = counters->context;
	}
	return action;
}

/* The flags are the colours, a bit each, in the firmware's order. */
static int set_meter(const char *call, struct mlx5dv_dr_action *action, uint32_t index,
		     uint32_t flags, uint8_t result_register)
{
	const uint64_t meters = UINT64_C(2) << action->object->blob.log_range;

	if (index >= meters || __builtin_popcount(flags) != 1 ||
	    flags > MLX5DV_DR_ACTION_FLAGS_ASO_FLOW_METER_UNDEFINED || result_register >= REGISTERS)
		return dr_refuse(action, EINVAL, RULE_FLOW_ACTION, call,
				 "it takes one of %" PRIu64
				 " meters, one colour and one of %d registers; "
				 "they are %u, %#x and %u",
				 meters, REGISTERS, index, flags, result_register);
	action->word = index;
	action->color = __builtin_ctz(flags);
	action->color_register = result_register;
	return 0;
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_aso(struct mlx5dv_dr_domain *domain,
						     struct mlx5dv_devx_obj *state, uint32_t index,
						     uint32_t flags, uint8_t result_register)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_aso, domain, state, index, flags,
		      result_register);

	struct mlx5dv_dr_action *action;

	if (mlx5_check_given(__func__, "domain", domain) ||
	    mlx5_check_given(__func__, "state", state))
		return NULL;
	if (state->blob.type != MLX5_OBJ_ASO_FLOW_METER)
		return dr_no_action(EOPNOTSUPP, RULE_MLX5_STEERING_INEXPRESSIBLE,
				    "of ASO objects, the firmware's tables execute only meters");
	if (!domain_has(domain, EXECUTE_ASO))
		return dr_no_action(EOPNOTSUPP, RULE_MLX5_STEERING_LACKED,
				    "this domain's tables execute no ASO");
	action = dr_action_begin(__func__, ACTION_METER, domain, 0);
	if (!action)
		return NULL;
	action->object = state;
	return dr_action_finish(__func__, action,
				set_meter(__func__, action, index, flags, result_register));
}

/* Rules that exist keep what they were made with. */
int mlx5dv_dr_action_modify_aso(struct mlx5dv_dr_action *action, uint32_t index, uint32_t flags,
				uint8_t result_register)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dr_action_modify_aso, action, index, flags,
		      result_register);
	if (!action || action->kind != ACTION_METER)
		return dr_refuse(action, EINVAL, RULE_FLOW_ACTION, __func__,
				 "it is not an ASO action");
	return set_meter(__func__, action, index, flags, result_register);
}

/* ---- Changes. The kernel makes those for the root. ---- */

static int check_change(const char *call, struct mlx5dv_dr_domain *domain, uint32_t flags)
{
	if (mlx5_check_given(call, "domain", domain) ||
	    dv_check_bits(call, domain->context, EINVAL, "flags", flags,
			  MLX5DV_DR_ACTION_FLAGS_ROOT_LEVEL))
		return errno;
	return flags ? 0 : dr_require_tables(call, domain);
}

struct mlx5dv_dr_action *mlx5dv_dr_action_create_modify_header(struct mlx5dv_dr_domain *domain,
							       uint32_t flags, size_t size,
							       __be64 changes[])
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_modify_header, domain, flags, size, changes);

	uint8_t in[CHANGES_AT + MAX_CHANGES * CHANGE_SIZE] = { 0 };
	struct mlx5dv_dr_action *action;

	if (check_change(__func__, domain, flags) || mlx5_check_given(__func__, "changes", changes))
		return NULL;
	if (!size || size % CHANGE_SIZE || size / CHANGE_SIZE > MAX_CHANGES)
		return dr_no_action(EINVAL, RULE_FLOW_EDIT,
				    "size is %zu; there must be 1 to %d changes of %d bytes", size,
				    MAX_CHANGES, CHANGE_SIZE);
	action = dr_action_begin(__func__, ACTION_MODIFY_HEADER, domain, 0);
	if (!action)
		return NULL;
	if (flags) {
		action->root_change = mlx5dv_create_flow_action_modify_header(
			domain->context, size, (uint64_t *)changes, dr_root_type(domain));
		return dr_action_finish(__func__, action, action->root_change ? 0 : errno);
	}
	_devx_set(in, OPCODE_ALLOC_MODIFY_HEADER, IN_OPCODE);
	_devx_set(in, domain->table_type, CHANGES_TABLE_TYPE);
	_devx_set(in, size / CHANGE_SIZE, CHANGES_COUNT);
	memcpy(in + CHANGES_AT, changes, size);
	return dr_action_finish(__func__, action,
				dr_make(__func__, domain, in, CHANGES_AT + size, &action->made));
}

#define REFORMAT(name) [MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_##name]

static const struct {
	enum action_kind kind;
	uint8_t type; /* the firmware's; 0 if an entry needs no object for it */
} reformats[] = {
	REFORMAT(L2_TUNNEL_TO_L2) = { ACTION_DECAP, 0 },
	REFORMAT(L2_TO_L2_TUNNEL) = { ACTION_ENCAP, 2 },
	REFORMAT(L3_TUNNEL_TO_L2) = { ACTION_DECAP, 3 },
	REFORMAT(L2_TO_L3_TUNNEL) = { ACTION_ENCAP, 4 },
};

struct mlx5dv_dr_action *
mlx5dv_dr_action_create_packet_reformat(struct mlx5dv_dr_domain *domain, uint32_t flags,
					enum mlx5dv_flow_action_packet_reformat_type type,
					size_t size, void *header)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_action_create_packet_reformat, domain, flags, type, size,
		      header);

	uint8_t in[HEADER_AT + MAX_HEADER + sizeof(uint32_t)] = { 0 };
	struct mlx5dv_dr_action *action;

	if (check_change(__func__, domain, flags))
		return NULL;
	if ((size_t)type >= ARRAY_SIZE(reformats) || !size != !header || size > MAX_HEADER ||
	    (!header && reformats[type].type))
		return dr_no_action(
			EINVAL, RULE_FLOW_REFORMAT,
			"type is %u and size is %zu; there are four types, and all but the "
			"first need a header of up to %d bytes",
			type, size, MAX_HEADER);
	action = dr_action_begin(__func__, reformats[type].kind, domain, 0);
	if (action && flags) {
		action->root_change = mlx5dv_create_flow_action_packet_reformat(
			domain->context, size, header, type, dr_root_type(domain));
		return dr_action_finish(__func__, action, action->root_change ? 0 : errno);
	}
	if (!action || !header || !reformats[type].type)
		return action;
	_devx_set(in, OPCODE_ALLOC_REFORMAT, IN_OPCODE);
	_devx_set(in, reformats[type].type, REFORMAT_TYPE);
	_devx_set(in, size, REFORMAT_LENGTH);
	memcpy(in + HEADER_AT, header, size);
	return dr_action_finish(__func__, action,
				dr_make(__func__, domain, in,
					align_up(HEADER_AT + size, sizeof(uint32_t)),
					&action->made));
}
