// SPDX-License-Identifier: BSD-2-Clause
/*
 * Where matchers and rules lie in the firmware's tables.
 *
 * A program's table has no size, and takes matchers in any order. The firmware's has a size, and
 * tries its groups in the order of their indexes. So a table is an empty head, whose number never
 * changes, and a body, to which every frame misses. When the body has no room in the right place, a
 * new one is filled beside it, and one command moves the traffic over.
 */
#include "providers/mlx5/steering/steering.h"

enum {
	GROWTH = 4,
	SPARSE = GROWTH * GROWTH, /* a matcher so much too large may shrink */
};

static uint64_t limit_of(const struct mlx5dv_dr_table *table)
{
	return UINT64_C(1) << MIN(domain_has(table->domain, LOG_MAX_SIZE), 31);
}

static bool has_entry(const struct mlx5dv_dr_rule *rule)
{
	return rule->handles[rule->matcher->table->now] != NO_HANDLE;
}

static int set_entry(const char *call, struct mlx5dv_dr_rule *rule, bool side, uint32_t slot)
{
	const struct mlx5dv_dr_matcher *matcher = rule->matcher;
	const struct place place = { matcher->table->bodies[side].number,
				     matcher->groups[side].number, matcher->firsts[side] + slot };

	return dr_set_entry(call, matcher->table->domain, rule->entry, place, &rule->handles[side]);
}

/* What the firmware will not destroy is forgotten, so that the side can be used again. */
static void forget(const char *call, struct mlx5dv_dr_domain *domain, uint32_t *handle)
{
	dr_unmake(call, domain, handle);
	*handle = NO_HANDLE;
}

static void clear_side(const char *call, struct mlx5dv_dr_table *table, bool side)
{
	list_for_each(struct mlx5dv_dr_matcher, matcher, &table->matchers, in_table) {
		list_for_each(struct mlx5dv_dr_rule, rule, &matcher->rules, in_matcher)
			forget(call, table->domain, &rule->handles[side]);
		forget(call, table->domain, &matcher->groups[side].handle);
	}
	forget(call, table->domain, &table->bodies[side].handle);
}

/* The groups are spread evenly, and each one's entries are packed at its start. */
static int fill_side(const char *call, struct mlx5dv_dr_table *table, bool side, uint32_t gap)
{
	uint32_t first = gap;

	list_for_each(struct mlx5dv_dr_matcher, matcher, &table->matchers, in_table) {
		uint32_t slot = 0;
		int err = dr_make_group(call, table->domain, table->bodies[side].number, first,
					matcher, &matcher->groups[side]);

		matcher->firsts[side] = first;
		list_for_each(struct mlx5dv_dr_rule, rule, &matcher->rules, in_matcher)
			if (!err && has_entry(rule))
				err = set_entry(call, rule, side, slot++);
		if (err)
			return err;
		first += matcher->capacity + gap;
	}
	return 0;
}

static void renumber(struct mlx5dv_dr_table *table)
{
	list_for_each(struct mlx5dv_dr_matcher, matcher, &table->matchers, in_table) {
		matcher->slots_reached = 0;
		list_for_each(struct mlx5dv_dr_rule, rule, &matcher->rules, in_matcher)
			if (has_entry(rule))
				rule->slot = matcher->slots_reached++;
	}
}

static int rebuild(const char *call, struct mlx5dv_dr_table *table)
{
	struct mlx5dv_dr_domain *domain = table->domain;
	const uint64_t limit = limit_of(table);
	const struct made head = { table->head.blob.handle, table->head.blob.number };
	const bool side = !table->now;
	uint64_t needed = 0, gaps = 1, size;
	int err;

	list_for_each(struct mlx5dv_dr_matcher, matcher, &table->matchers, in_table) {
		needed += matcher->capacity;
		gaps++;
	}
	if (needed > limit)
		return dr_refuse(table, ENOMEM, RULE_MLX5_STEERING_FULL, call,
				 "the table's matchers need room for %" PRIu64
				 " rules; the firmware's tables hold %" PRIu64,
				 needed, limit);
	size = MIN(round_up_to_power_of_two(2 * needed), limit);
	err = dr_make_table(call, domain, table->head_level + 1, size, &table->bodies[side]);
	err = err ?: fill_side(call, table, side, (size - needed) / gaps);
	err = err ?: dr_set_miss(call, domain, head, table->bodies[side].number);
	if (!err) {
		table->now = side;
		table->size = size;
		renumber(table);
	}
	clear_side(call, table, !table->now);
	return err ? errno = err : 0;
}

/* ---- Matchers ---- */

static int resize(const char *call, struct mlx5dv_dr_matcher *matcher, uint32_t capacity)
{
	const uint32_t old_capacity = matcher->capacity;
	uint32_t *vacant;
	int err;

	matcher->capacity = capacity;
	vacant = mlx5_new(call, capacity * sizeof(*vacant));
	err = vacant ? rebuild(call, matcher->table) : ENOMEM;
	if (err) {
		matcher->capacity = old_capacity;
		free(vacant);
		return err;
	}
	free(matcher->vacant);
	matcher->vacant = vacant;
	return 0;
}

static struct mlx5dv_dr_matcher *neighbour(struct mlx5dv_dr_table *table, struct list *node)
{
	return node == &table->matchers ? NULL
					: container_of(node, struct mlx5dv_dr_matcher, in_table);
}

/* At either end it leaves all the gap for the next, since priorities tend to come in order. */
int dr_matcher_place(const char *call, struct mlx5dv_dr_matcher *matcher)
{
	struct mlx5dv_dr_table *table = matcher->table;
	const struct mlx5dv_dr_matcher *before = neighbour(table, matcher->in_table.previous);
	const struct mlx5dv_dr_matcher *after = neighbour(table, matcher->in_table.next);
	const bool now = table->now;
	const uint32_t start = before ? before->firsts[now] + before->capacity : 0;
	const uint32_t room = (after ? after->firsts[now] : table->size) - start;

	if (room < matcher->capacity)
		return resize(call, matcher, matcher->capacity);
	matcher->vacant = mlx5_new(call, matcher->capacity * sizeof(*matcher->vacant));
	if (!matcher->vacant)
		return ENOMEM;
	matcher->firsts[now] = start + (after ? (room - matcher->capacity) >> !!before : 0);
	return dr_make_group(call, table->domain, table->bodies[now].number, matcher->firsts[now],
			     matcher, &matcher->groups[now]);
}

int dr_matcher_reserve(const char *call, struct mlx5dv_dr_matcher *matcher, uint64_t rules)
{
	const uint64_t limit = limit_of(matcher->table);

	return rules > matcher->capacity ? resize(call, matcher, MIN(rules, limit + 1)) : 0;
}

/* If it fails, the matcher only stays large. */
void dr_matcher_trim(const char *call, struct mlx5dv_dr_matcher *matcher)
{
	uint32_t wanted = MAX(matcher->entry_count * GROWTH, matcher->least_capacity);

	if (matcher->entry_count <= matcher->capacity / SPARSE && wanted < matcher->capacity)
		resize(call, matcher, wanted);
}

/* ---- Rules ---- */

/* Near the firmware's limit, it takes a half of what is left. */
static int grow(const char *call, struct mlx5dv_dr_matcher *matcher)
{
	uint64_t left = limit_of(matcher->table);

	list_for_each(struct mlx5dv_dr_matcher, other, &matcher->table->matchers, in_table)
		left -= other->capacity;
	return resize(call, matcher,
		      matcher->capacity +
			      MIN((GROWTH - 1) * (uint64_t)matcher->capacity, left / 2 + 1));
}

int dr_rule_place(const char *call, struct mlx5dv_dr_rule *rule)
{
	struct mlx5dv_dr_matcher *matcher = rule->matcher;
	int err = matcher->entry_count == matcher->capacity ? grow(call, matcher) : 0;
	uint32_t vacant_count = matcher->slots_reached - matcher->entry_count;

	if (err)
		return err;
	rule->slot = vacant_count ? matcher->vacant[vacant_count - 1] : matcher->slots_reached;
	err = set_entry(call, rule, matcher->table->now, rule->slot);
	if (err)
		return err;
	matcher->slots_reached += !vacant_count;
	matcher->entry_count++;
	return 0;
}

int dr_rule_vacate(const char *call, struct mlx5dv_dr_rule *rule)
{
	struct mlx5dv_dr_matcher *matcher = rule->matcher;
	int err = dr_unmake(call, matcher->table->domain, &rule->handles[matcher->table->now]);

	if (!err)
		matcher->vacant[matcher->slots_reached - matcher->entry_count--] = rule->slot;
	return err;
}

/* The entry changes in place, so that no frame finds it missing. */
int dr_rule_hand_over(const char *call, struct mlx5dv_dr_rule *rule, struct mlx5dv_dr_rule *heir)
{
	const bool now = rule->matcher->table->now;
	int err;

	heir->slot = rule->slot;
	heir->handles[now] = rule->handles[now];
	err = set_entry(call, heir, now, heir->slot);
	(err ? heir : rule)->handles[now] = NO_HANDLE;
	return err;
}
