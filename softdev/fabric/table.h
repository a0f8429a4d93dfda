/* SPDX-License-Identifier: BSD-2-Clause */
/* A shared array that grows in place. Dead processes' entries are free, so nothing sweeps them. */
#ifndef FABRIC_TABLE_H
#define FABRIC_TABLE_H

#include "softdev/fabric/layout.h"

/* An owner that is no process: the table's is_shared_in_use() says whether the entry is free. */
#define FAB_OWNER_SHARED UINT32_MAX

struct fab_table_kind {
	const char *file;
	const char *contents; /* for the diagnostic when it is full */
	uint32_t entry_size;
	uint32_t first, end; /* the indices that it gives out */
	bool (*is_shared_in_use)(uint32_t index);
};

struct fab_table {
	void *entries;
	struct fab_table_header *header;
	const struct fab_table_kind *kind;
};

int fab_table_open(struct fab_table *table, const struct fab_table_kind *kind,
		   struct fab_table_header *header);
void fab_table_close(struct fab_table *table);

/* Makes this process the owner of an entry, which keeps its old contents. */
int fab_table_take(struct fab_table *table, uint32_t *index);
void fab_table_release(struct fab_table *table, uint32_t index);

/* Entries below this may be read. */
static inline uint32_t fab_table_capacity(const struct fab_table *table)
{
	/* Pairs with the exchange in grow(), which follows the storage. */
	return atomic_load_explicit(&table->header->capacity, memory_order_acquire);
}

#endif
