// SPDX-License-Identifier: BSD-2-Clause
/* Matchers. Outside the root, each is a group of the firmware's. */
#include "providers/mlx5/steering/steering.h"

enum {
	FIRST_CAPACITY = 16
};

static bool is_zero(const uint8_t *bytes, size_t size)
{
	while (size && !bytes[size - 1])
		size--;
	return !size;
}

int dr_read_match(const char *call, const char *name,
		  const struct mlx5dv_flow_match_parameters *given, uint8_t sections,
		  uint8_t *match)
{
	const uint8_t *bytes = (const uint8_t *)given->match_buf;

	if (given->match_sz > sizeof(struct mlx5_ib_match_params) ||
	    !is_zero(bytes + MATCH_SIZE, MAX(given->match_sz, MATCH_SIZE) - MATCH_SIZE))
		return dr_refuse(NULL, EINVAL, RULE_FLOW_FIELD, call,
				 "the %s has %zu bytes; the firmware's has %d", name,
				 given->match_sz, MATCH_SIZE);
	for (size_t i = 0; i < MATCH_SIZE; i++)
		match[i] = i < given->match_sz && sections >> i / MATCH_SECTION_SIZE & 1 ? bytes[i]
											 : 0;
	return 0;
}

static int start_in_root(const char *call, struct mlx5dv_dr_matcher *matcher,
			 struct mlx5dv_flow_match_parameters *mask)
{
	const struct mlx5dv_dr_domain *domain = matcher->table->domain;
	const struct mlx5dv_flow_matcher_attr attr = {
		.type = IBV_FLOW_ATTR_NORMAL,
		.priority = matcher->priority,
		.match_criteria_enable = matcher->sections,
		.match_mask = mask,
		.comp_mask = MLX5DV_FLOW_MATCHER_MASK_FT_TYPE,
		.ft_type = dr_root_type(domain),
	};

	matcher->root = mlx5_create_flow_matcher(call, domain->context, &attr);
	return matcher->root ? 0 : errno;
}

/* With an empty mask, all its rules have one value. */
static int start_in_body(const char *call, struct mlx5dv_dr_matcher *matcher)
{
	matcher->least_capacity = is_zero(matcher->mask, MATCH_SIZE) ? 1 : FIRST_CAPACITY;
	matcher->capacity = matcher->least_capacity;
	return dr_matcher_place(call, matcher);
}

static void join_table(struct mlx5dv_dr_matcher *matcher)
{
	struct list *head = &matcher->table->matchers, *before = head->previous;

	while (before != head &&
	       container_of(before, struct mlx5dv_dr_matcher, in_table)->priority >
		       matcher->priority)
		before = before->previous;
	list_append(before->next, &matcher->in_table);
}

static void release(struct mlx5dv_dr_matcher *matcher)
{
	vb_forget(matcher);
	free(matcher->vacant);
	free(matcher);
}

struct mlx5dv_dr_matcher *mlx5dv_dr_matcher_create(struct mlx5dv_dr_table *table, uint16_t priority,
						   uint8_t sections,
						   struct mlx5dv_flow_match_parameters *mask)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dr_matcher_create, table, priority, sections, mask);

	struct mlx5dv_dr_matcher *matcher;
	int err;

	if (mlx5_check_given(__func__, "table", table) ||
	    mlx5_check_given(__func__, "mask", mask) ||
	    !(matcher = mlx5_new(__func__, sizeof(*matcher))))
		return NULL;
	matcher->table = table;
	matcher->priority = priority;
	matcher->sections = sections;
	matcher->groups[0] = matcher->groups[1] = NOT_MADE;
	list_init(&matcher->rules);

	pthread_mutex_lock(&table->domain->lock);
	join_table(matcher);
	err = dr_read_match(__func__, "mask", mask, sections, matcher->mask);
	if (!err)
		err = table->level ? start_in_body(__func__, matcher)
				   : start_in_root(__func__, matcher, mask);
	if (err)
		list_remove(&matcher->in_table);
	pthread_mutex_unlock(&table->domain->lock);
	if (!err)
		return matcher;
	release(matcher);
	errno = err;
	return NULL;
}

/* A matcher always grows as it must. A hint saves it the steps, and stops it from shrinking. */
int mlx5dv_dr_matcher_set_layout(struct mlx5dv_dr_matcher *matcher,
				 struct mlx5dv_dr_matcher_layout *layout)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dr_matcher_set_layout, matcher, layout);

	struct mlx5dv_dr_domain *domain;
	uint64_t rules;
	int err = mlx5_check_given(__func__, "matcher", matcher)
			  ?: mlx5_check_given(__func__, "layout", layout);

	if (err)
		return err;
	domain = matcher->table->domain;
	if (!matcher->table->level)
		return dr_refuse(matcher, EOPNOTSUPP, RULE_MLX5_STEERING_ROOT, __func__,
				 "the kernel lays out the root's matchers");
	err = dv_check_bits(__func__, domain->context, EOPNOTSUPP, "flags", layout->flags,
			    MLX5DV_DR_MATCHER_LAYOUT_RESIZABLE | MLX5DV_DR_MATCHER_LAYOUT_NUM_RULE);
	if (err)
		return err;
	rules = layout->flags & MLX5DV_DR_MATCHER_LAYOUT_NUM_RULE
			? UINT64_C(1) << MIN(layout->log_num_of_rules_hint, 32)
			: 1;
	pthread_mutex_lock(&domain->lock);
	err = dr_matcher_reserve(__func__, matcher, rules);
	if (!err)
		matcher->least_capacity = layout->flags & MLX5DV_DR_MATCHER_LAYOUT_RESIZABLE
						  ? MIN(matcher->capacity, FIRST_CAPACITY)
						  : matcher->capacity;
	pthread_mutex_unlock(&domain->lock);
	return err;
}

int mlx5dv_dr_matcher_destroy(struct mlx5dv_dr_matcher *matcher)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dr_matcher_destroy, matcher);

	struct mlx5dv_dr_table *table;
	int err = mlx5_check_given(__func__, "matcher", matcher);

	if (err)
		return err;
	table = matcher->table;
	pthread_mutex_lock(&table->domain->lock);
	err = dr_check_unused(__func__, matcher, !list_is_empty(&matcher->rules), "rules");
	if (!err)
		err = matcher->root ? mlx5dv_destroy_flow_matcher(matcher->root)
				    : dr_unmake(__func__, table->domain,
						&matcher->groups[table->now].handle);
	if (!err)
		list_remove(&matcher->in_table);
	pthread_mutex_unlock(&table->domain->lock);
	if (!err)
		release(matcher);
	return err;
}
