// SPDX-License-Identifier: BSD-2-Clause
/* A treap: ordered by start, and balanced by a hash of each range's own address. */
#include "softdev/memory/range.h"

/* Far more than any tree has. Only a search that races with a change can get there. */
enum {
	MAX_DEPTH = 1024
};

static uint64_t priority(const struct fab_range *range)
{
	uint64_t hash = (uintptr_t)range;

	for (int round = 0; round < 3; round++)
		hash = (hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15);
	return hash;
}

static bool precedes(const struct fab_range *a, const struct fab_range *b)
{
	return a->start != b->start ? a->start < b->start : (uintptr_t)a < (uintptr_t)b;
}

static struct fab_range *measured(struct fab_range *range)
{
	uint64_t left = range->left ? range->left->reach : 0;
	uint64_t right = range->right ? range->right->reach : 0;

	range->reach = MAX(range->end, MAX(left, right));
	return range;
}

static void split(struct fab_range *tree, const struct fab_range *at, struct fab_range **low,
		  struct fab_range **high)
{
	if (!tree) {
		*low = *high = NULL;
	} else if (precedes(tree, at)) {
		split(tree->right, at, &tree->right, high);
		*low = measured(tree);
	} else {
		split(tree->left, at, low, &tree->left);
		*high = measured(tree);
	}
}

static struct fab_range *join(struct fab_range *low, struct fab_range *high)
{
	if (!low || !high)
		return low ?: high;
	if (priority(low) > priority(high)) {
		low->right = join(low->right, high);
		return measured(low);
	}
	high->left = join(low, high->left);
	return measured(high);
}

void fab_range_insert(struct fab_range **root, struct fab_range *range)
{
	while (*root && priority(*root) > priority(range)) {
		(*root)->reach = MAX((*root)->reach, range->end);
		root = precedes(range, *root) ? &(*root)->left : &(*root)->right;
	}
	split(*root, range, &range->left, &range->right);
	*root = measured(range);
}

void fab_range_remove(struct fab_range **root, struct fab_range *range)
{
	struct fab_range *top = *root;

	if (top == range) {
		*root = join(range->left, range->right);
		return;
	}
	fab_range_remove(precedes(range, top) ? &top->left : &top->right, range);
	if (top->reach == range->end)
		measured(top);
}

struct fab_range *fab_range_find(struct fab_range *root, uint64_t start, uint64_t end)
{
	const volatile struct fab_range *range = start < end ? root : NULL;

	for (int depth = 0; range && depth < MAX_DEPTH; depth++) {
		const volatile struct fab_range *left = range->left;

		/* If what reaches that far starts too late, so does all that follows it. */
		if (left && left->reach > start)
			range = left;
		else if (range->start >= end)
			return NULL;
		else if (range->end > start)
			break;
		else
			range = range->right;
	}
	return (struct fab_range *)range;
}

void fab_range_visit(struct fab_range *root, uint64_t start, uint64_t end,
		     void (*visit)(struct fab_range *range, void *argument), void *argument)
{
	for (; root && root->reach > start && start < end; root = root->left) {
		if (root->start >= end)
			continue;
		fab_range_visit(root->right, start, end, visit, argument);
		if (root->end > start)
			visit(root, argument);
	}
}

uint64_t fab_range_next_gap(struct fab_range *root, uint64_t *start, uint64_t limit)
{
	while (*start < limit) {
		const struct fab_range *next = fab_range_find(root, *start, limit);

		if (!next || next->start > *start)
			return (next ? next->start : limit) - *start;
		*start = next->end;
	}
	return 0;
}
