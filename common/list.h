/* SPDX-License-Identifier: BSD-2-Clause */
/* An intrusive circular list. A head is a node too, and a node in no list points to itself. */
#ifndef COMMON_LIST_H
#define COMMON_LIST_H

#include "common/util.h"

struct list {
	struct list *next, *previous;
};

#define LIST_INITIALIZER(head)                                                                     \
	{                                                                                          \
		&(head), &(head)                                                                   \
	}

/* Declares item and visits each entry. The body may remove the current entry, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): type and item form a declaration */
#define list_for_each(type, item, head, member)                                                    \
	for (type *item = list_entry_after(head, head, offsetof(type, member)), *item##_next;      \
	     item &&                                                                               \
	     (item##_next = list_entry_after(head, &item->member, offsetof(type, member)), true);  \
	     item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The entry that follows node, or NULL at the end. offset is the node's place in an entry. */
static inline void *list_entry_after(const struct list *head, const struct list *node,
				     size_t offset)
{
	return node->next == head ? NULL : (char *)node->next - offset;
}

static inline void list_init(struct list *node)
{
	node->next = node->previous = node;
}

static inline bool list_is_empty(const struct list *head)
{
	return head->next == head;
}

static inline void list_append(struct list *head, struct list *node)
{
	node->next = head;
	node->previous = head->previous;
	head->previous->next = node;
	head->previous = node;
}

/* Harmless on a node that is in no list. */
static inline void list_remove(struct list *node)
{
	node->previous->next = node->next;
	node->next->previous = node->previous;
	list_init(node);
}

#endif
