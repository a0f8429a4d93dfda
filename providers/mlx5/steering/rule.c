// SPDX-License-Identifier: BSD-2-Clause
/* Rules. In the root each is a flow of the kernel's, and elsewhere an entry of the firmware's. */
#include <search.h>

#include "providers/mlx5/steering/steering.h"

enum {
	MAX_ACTIONS = ACTION_FORWARD + 1 /* the root takes no two of a kind */
};

/* ---- In the root ---- */

/* The kernel takes one QP, TIR or table. For any other end, the flow leads to a hop. */
static int describe_end(const char *call, struct mlx5dv_dr_action *action,
			struct mlx5dv_flow_action_attr *attr)
{
	if (action->qp) {
		*attr = (struct mlx5dv_flow_action_attr){ MLX5DV_FLOW_ACTION_DEST_IBV_QP,
							  .qp = action->qp };
		return 0;
	}
	*attr = (struct mlx5dv_flow_action_attr){ MLX5DV_FLOW_ACTION_DEST_DEVX,
						  .obj = action->object
								 ?: &action->root_hop.table };
	if (attr->obj->context)
		return 0;
	return dr_make_hop(call, action->domain, dr_hop_level(action->domain), 1, &action,
			   &action->root_hop);
}

static int describe_action(const char *call, struct mlx5dv_dr_action *action,
			   struct mlx5dv_flow_action_attr *attr)
{
	switch (action->kind) {
	case ACTION_FORWARD:
		return describe_end(call, action, attr);
	case ACTION_TAG:
		*attr = (struct mlx5dv_flow_action_attr){ MLX5DV_FLOW_ACTION_TAG,
							  .tag_value = action->word };
		break;
	case ACTION_COUNT:
		*attr = (struct mlx5dv_flow_action_attr){
			action->word ? MLX5DV_FLOW_ACTION_COUNTERS_DEVX_WITH_OFFSET
				     : MLX5DV_FLOW_ACTION_COUNTERS_DEVX,
			.bulk_obj = { action->object, action->word }
		};
		break;
	case ACTION_DROP:
		*attr = (struct mlx5dv_flow_action_attr){ MLX5DV_FLOW_ACTION_DROP };
		break;
	case ACTION_MISS:
		*attr = (struct mlx5dv_flow_action_attr){ MLX5DV_FLOW_ACTION_DEFAULT_MISS };
		break;
	default:
		*attr = (struct mlx5dv_flow_action_attr){ MLX5DV_FLOW_ACTION_IBV_FLOW_ACTION,
							  .action = action->root_change };
	}
	return 0;
}

static int start_in_root(const char *call, struct mlx5dv_dr_rule *rule,
			 const struct mlx5dv_flow_match_parameters *values)
{
	struct mlx5dv_flow_action_attr attrs[MAX_ACTIONS];

	for (size_t i = 0; i < rule->action_count; i++) {
		int err = describe_action(call, rule->actions[i], &attrs[i]);

		if (err)
			return err;
	}
	rule->flow = mlx5_create_flow(call, rule->matcher->root, values, rule->action_count, attrs,
				      sizeof(attrs[0]));
	return rule->flow ? 0 : errno;
}

/* ---- Elsewhere ---- */

static int compare_values(const void *left, const void *right)
{
	const struct mlx5dv_dr_rule *a = left, *b = right;

	return memcmp(a->entry->command + ENTRY_VALUE_AT, b->entry->command + ENTRY_VALUE_AT,
		      MATCH_SIZE);
}

static int read_value(const char *call, struct mlx5dv_dr_rule *rule,
		      const struct mlx5dv_flow_match_parameters *values)
{
	const struct mlx5dv_dr_matcher *matcher = rule->matcher;
	uint8_t *value = rule->entry->command + ENTRY_VALUE_AT;

	return dr_read_match(call, "value", values, matcher->sections, value)
		       ?: dr_check_value(call, value, matcher->mask, MATCH_SIZE);
}

static int start_in_body(const char *call, struct mlx5dv_dr_rule *rule,
			 const struct mlx5dv_flow_match_parameters *values)
{
	struct mlx5dv_dr_matcher *matcher = rule->matcher;
	struct mlx5dv_dr_domain *domain = matcher->table->domain;
	struct mlx5dv_dr_rule **oldest;
	int err = dr_write_entry(call, domain, matcher->table->head_level + 1, rule->action_count,
				 rule->actions, &rule->entry);

	err = err ?: read_value(call, rule, values);
	if (err)
		return err;
	oldest = tsearch(rule, &matcher->values, compare_values);
	if (!oldest)
		return dr_refuse(matcher, ENOMEM, RULE_OUT_OF_MEMORY, call, "no room for the rule");
	if (*oldest == rule) {
		err = dr_rule_place(call, rule);
		if (err)
			tdelete(rule, &matcher->values, compare_values);
		return err;
	}
	if (!domain->allows_duplicates)
		return dr_refuse(matcher, EEXIST, RULE_FLOW_CONFLICT, call,
				 "the matcher has a rule with this value, and the domain allows no "
				 "duplicates");
	list_append(&(*oldest)->twins, &rule->twins);
	return 0;
}

static int stop_in_body(const char *call, struct mlx5dv_dr_rule *rule)
{
	struct mlx5dv_dr_matcher *matcher = rule->matcher;
	struct mlx5dv_dr_rule **oldest = tfind(rule, &matcher->values, compare_values);
	struct mlx5dv_dr_rule *heir = container_of(rule->twins.next, struct mlx5dv_dr_rule, twins);
	int err = 0;

	if (heir == rule) {
		err = dr_rule_vacate(call, rule);
		if (!err)
			tdelete(rule, &matcher->values, compare_values);
	} else if (*oldest == rule) {
		err = dr_rule_hand_over(call, rule, heir);
		if (!err)
			*oldest = heir;
	}
	if (!err)
		list_remove(&rule->twins);
	return err;
}

/* ---- Either ---- */

static void release(struct mlx5dv_dr_rule *rule)
{
	for (size_t i = 0; i < rule->action_count; i++)
		rule->actions[i]->users--;
	free(rule->entry);
	free(rule);
}

struct mlx5dv_dr_rule *mlx5dv_dr_rule_create(struct mlx5dv_dr_matcher *matcher,
					     struct mlx5dv_flow_match_parameters *values,
					     size_t count, struct mlx5dv_dr_action *actions[])
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_rule_create, matcher, values, count, actions);

	struct mlx5dv_dr_domain *domain;
	struct mlx5dv_dr_rule *rule;
	int err;

	if (mlx5_check_given(__func__, "matcher", matcher) ||
	    mlx5_check_given(__func__, "values", values))
		return NULL;
	domain = matcher->table->domain;
	if (dr_check_actions(__func__, domain, matcher->root, count, actions) ||
	    !(rule = mlx5_new(__func__, sizeof(*rule) + count * sizeof(void *))))
		return NULL;
	rule->matcher = matcher;
	rule->handles[0] = rule->handles[1] = NO_HANDLE;
	list_init(&rule->twins);
	for (; rule->action_count < count; rule->action_count++)
		(rule->actions[rule->action_count] = actions[rule->action_count])->users++;

	pthread_mutex_lock(&domain->lock);
	err = (matcher->root ? start_in_root : start_in_body)(__func__, rule, values);
	if (!err)
		list_append(&matcher->rules, &rule->in_matcher);
	pthread_mutex_unlock(&domain->lock);
	if (!err)
		return rule;
	release(rule);
	errno = err;
	return NULL;
}

int mlx5dv_dr_rule_destroy(struct mlx5dv_dr_rule *rule)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dr_rule_destroy, rule);

	struct mlx5dv_dr_domain *domain;
	int err = mlx5_check_given(__func__, "rule", rule);

	if (err)
		return err;
	domain = rule->matcher->table->domain;
	pthread_mutex_lock(&domain->lock);
	err = rule->flow ? ibv_destroy_flow(rule->flow) : stop_in_body(__func__, rule);
	if (!err)
		list_remove(&rule->in_matcher);
	if (!err && domain->reclaims)
		dr_matcher_trim(__func__, rule->matcher);
	pthread_mutex_unlock(&domain->lock);
	if (!err)
		release(rule);
	return err;
}
