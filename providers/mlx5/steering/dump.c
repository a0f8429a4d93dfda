// SPDX-License-Identifier: BSD-2-Clause
/* Describes steering objects as text, a line for each, under the lines of what they lie in. */
#include "providers/mlx5/steering/steering.h"

/* As offset=word, for the words that the mask has bits in. */
static void print_match(FILE *file, const uint8_t *mask, const uint8_t *match)
{
	for (size_t at = 0; at < MATCH_SIZE; at += sizeof(uint32_t))
		if (_devx_get(mask, at * 8, 32))
			fprintf(file, " %#zx=%08x", at, _devx_get(match, at * 8, 32));
}

static void print_rule(FILE *file, const struct mlx5dv_dr_rule *rule)
{
	const struct mlx5dv_dr_matcher *matcher = rule->matcher;
	const bool now = matcher->table->now;

	fprintf(file, "      rule %p", (const void *)rule);
	if (rule->flow)
		fprintf(file, " flow=%u", rule->flow->handle);
	else if (rule->handles[now] == NO_HANDLE)
		fputs(" duplicate", file);
	else
		fprintf(file, " index=%u", matcher->firsts[now] + rule->slot);
	if (rule->entry)
		print_match(file, matcher->mask, rule->entry->command + ENTRY_VALUE_AT);
	for (size_t i = 0; i < rule->action_count; i++) {
		const struct mlx5dv_dr_action *action = rule->actions[i];

		fprintf(file, " %s", action->name);
		for (size_t j = 0; j < action->destination_count; j++)
			fprintf(file, "%c%#x", j ? ',' : '=', action->destinations[j].number);
		if (action->word)
			fprintf(file, "=%#x", action->word);
	}
	fputc('\n', file);
}

static void print_matcher(FILE *file, const struct mlx5dv_dr_matcher *matcher,
			  const struct mlx5dv_dr_rule *only)
{
	fprintf(file, "    matcher %p priority=%u", (const void *)matcher, matcher->priority);
	if (!matcher->root)
		fprintf(file, " group=%#x capacity=%u", matcher->groups[matcher->table->now].number,
			matcher->capacity);
	print_match(file, matcher->mask, matcher->mask);
	fputc('\n', file);
	list_for_each(struct mlx5dv_dr_rule, rule, &matcher->rules, in_matcher)
		if (!only || only == rule)
			print_rule(file, rule);
}

/* What to describe. Where one is NULL, all of that kind are. */
struct choice {
	struct mlx5dv_dr_domain *domain;
	const struct mlx5dv_dr_table *table;
	const struct mlx5dv_dr_matcher *matcher;
	const struct mlx5dv_dr_rule *rule;
};

static int dump(const char *call, FILE *file, struct choice choice)
{
	static const char *const types[] = { "nic_rx", "nic_tx", "fdb" };
	struct mlx5dv_dr_domain *domain;

	choice.matcher = choice.rule ? choice.rule->matcher : choice.matcher;
	choice.table = choice.matcher ? choice.matcher->table : choice.table;
	domain = choice.table ? choice.table->domain : choice.domain;
	if (!file || !domain)
		return dr_refuse(NULL, EINVAL, RULE_MISSING_ARGUMENT, call,
				 "the file or the object is NULL");
	pthread_mutex_lock(&domain->lock);
	fprintf(file, "domain %p %s %s\n", (void *)domain, domain->context->device->name,
		types[domain->type]);
	list_for_each(struct mlx5dv_dr_table, table, &domain->tables, in_domain) {
		if (choice.table && choice.table != table)
			continue;
		fprintf(file, "  table %p level=%u id=%#x\n", (void *)table, table->level,
			table->head.blob.number);
		list_for_each(struct mlx5dv_dr_matcher, matcher, &table->matchers, in_table)
			if (!choice.matcher || choice.matcher == matcher)
				print_matcher(file, matcher, choice.rule);
	}
	pthread_mutex_unlock(&domain->lock);
	if (!fflush(file) && !ferror(file))
		return 0;
	return dr_refuse(domain, EIO, RULE_CALL_FAILED, call, "the file cannot be written");
}

int mlx5dv_dump_dr_domain(FILE *file, struct mlx5dv_dr_domain *domain)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dump_dr_domain, file, domain);
	return dump(__func__, file, (struct choice){ .domain = domain });
}

int mlx5dv_dump_dr_table(FILE *file, struct mlx5dv_dr_table *table)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dump_dr_table, file, table);
	return dump(__func__, file, (struct choice){ .table = table });
}

int mlx5dv_dump_dr_matcher(FILE *file, struct mlx5dv_dr_matcher *matcher)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dump_dr_matcher, file, matcher);
	return dump(__func__, file, (struct choice){ .matcher = matcher });
}

int mlx5dv_dump_dr_rule(FILE *file, struct mlx5dv_dr_rule *rule)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dump_dr_rule, file, rule);
	return dump(__func__, file, (struct choice){ .rule = rule });
}
