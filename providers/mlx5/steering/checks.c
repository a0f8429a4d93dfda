// SPDX-License-Identifier: BSD-2-Clause
/* Whether a value fits its mask, and which actions one rule can take together. */
#include "providers/mlx5/steering/steering.h"

int dr_check_value(const char *call, const uint8_t *value, const uint8_t *mask, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (value[i] & ~mask[i])
			return dr_refuse(
				NULL, EINVAL, RULE_FLOW_VALUE_UNMASKED, call,
				"byte %zu of the value is %#x, but the matcher's mask has %#x", i,
				value[i], mask[i]);
	return 0;
}

static bool ends_search(const struct mlx5dv_dr_action *action)
{
	return action->kind >= ACTION_DROP;
}

static bool leads_to_queue(const struct mlx5dv_dr_action *action)
{
	for (size_t i = 0; i < action->destination_count; i++)
		if (action->destinations[i].type == TO_TIR)
			return true;
	return false;
}

/* NULL, or why the action is wrong in that table whatever its company. */
static const char *misuse_of(const struct mlx5dv_dr_action *action,
			     const struct mlx5dv_dr_domain *domain, bool in_root)
{
	const bool changes = action->kind == ACTION_DECAP || action->kind == ACTION_ENCAP ||
			     action->kind == ACTION_MODIFY_HEADER;

	if (action->context && action->context != domain->context)
		return "is of another context";
	if (action->domain && action->domain != domain)
		return "is of another domain";
	if ((action->kind == ACTION_TAG || leads_to_queue(action)) &&
	    domain->type != MLX5DV_DR_DOMAIN_TYPE_NIC_RX)
		return "is only for NIC_RX";
	if (changes && in_root != !!action->root_change)
		return "must have MLX5DV_DR_ACTION_FLAGS_ROOT_LEVEL in the root, and only there";
	return NULL;
}

/* Whether one entry of this domain can take it, after `earlier` others of its kind. */
static bool firmware_takes(const struct mlx5dv_dr_action *action,
			   const struct mlx5dv_dr_domain *domain, unsigned int earlier)
{
	switch (action->kind) {
	case ACTION_POP_VLAN:
		return earlier ? earlier == 1 && domain_has(domain, POP_SECOND_VLAN)
			       : domain_has(domain, POP_VLAN);
	case ACTION_PUSH_VLAN:
		return earlier ? earlier == 1 && domain_has(domain, PUSH_SECOND_VLAN)
			       : domain_has(domain, PUSH_VLAN);
	case ACTION_DECAP:
		return !earlier && domain->type != MLX5DV_DR_DOMAIN_TYPE_NIC_TX;
	case ACTION_ENCAP:
		return !earlier && domain->type != MLX5DV_DR_DOMAIN_TYPE_NIC_RX;
	default:
		return !earlier;
	}
}

int dr_check_actions(const char *call, struct mlx5dv_dr_domain *domain, bool in_root, size_t count,
		     struct mlx5dv_dr_action *const actions[])
{
	unsigned int seen[ACTION_FORWARD + 1] = { 0 }, ends = 0, headers = 0;
	enum action_kind last_change = ACTION_DECAP;

	for (size_t i = 0; i < count; i++) {
		const struct mlx5dv_dr_action *action = actions ? actions[i] : NULL;
		const char *fault = action ? misuse_of(action, domain, in_root) : "is NULL";

		if (!fault && ends_search(action) && ends++)
			fault = "is a second destination, drop or miss";
		if (fault)
			return dr_refuse(domain, EINVAL, RULE_FLOW_ACTION, call, "action %zu %s", i,
					 fault);
		if (in_root && (action->kind == ACTION_POP_VLAN ||
				action->kind == ACTION_PUSH_VLAN || action->kind == ACTION_METER))
			return dr_refuse(domain, EOPNOTSUPP, RULE_MLX5_STEERING_ROOT, call,
					 "action %zu is %s, which the kernel's root does not take",
					 i, action->name);
		if (!firmware_takes(action, domain, seen[action->kind]++))
			fault = "in this direction, or so often in one rule";
		else if (action->kind < last_change)
			fault = "so late: they decap, pop, modify, push and encap in that order";
		else if ((action->kind == ACTION_DECAP || action->kind == ACTION_ENCAP) &&
			 action->made.handle != NO_HANDLE && headers++)
			fault = "as a rule's second reformat with a header";
		if (fault)
			return dr_refuse(
				domain, EOPNOTSUPP, RULE_MLX5_STEERING_INEXPRESSIBLE, call,
				"action %zu is %s, which the firmware's tables cannot take %s", i,
				action->name, fault);
		if (action->kind <= ACTION_ENCAP)
			last_change = action->kind;
	}
	return 0;
}
