/* SPDX-License-Identifier: BSD-2-Clause */
/* Work queues and indirection tables, for a driver that lists uverbs_wq_interface. */
#ifndef UVERBS_WQ_H
#define UVERBS_WQ_H

#include "softdev/kernel/uverbs/driver.h"
#include "softdev/steering/hash.h"

enum {
	UVERBS_MAX_WQS = 1 << 14,
	UVERBS_MAX_TABLES = 1 << 14,
	UVERBS_LOG_MAX_TABLE_SIZE = 11,
};

struct uverbs_wq {
	struct uverbs_source async; /* nothing can happen that would raise an event */
	struct fab_qp *fabric;
	void *driver;
	struct uverbs_object *cq;
	uint32_t flags; /* IB_UVERBS_WQ_FLAGS_*, as it was made */
	enum ibv_wq_state state;
};

/* It has more WQs than an object can have parents, so it counts its uses of them itself. */
struct uverbs_table {
	void *driver;
	uint32_t size;
	struct uverbs_object *wqs[];
};

struct uverbs_wq_hooks {
	uint32_t flags; /* that the device has */

	/* As for a QP. attr is that of a raw packet QP's receive half. */
	int (*create)(struct uverbs_call *call, struct uverbs_wq *wq,
		      const struct fab_qp_attr *attr);
	int (*destroy)(struct uverbs_wq *wq, const struct uverbs_removal *removal);

	/* The step to `state` is a valid one. */
	int (*modify)(struct uverbs_call *call, struct uverbs_wq *wq, enum ibv_wq_state state,
		      const struct ib_uverbs_ex_modify_wq *change);

	/* Optional. The first sets table->driver, and may renumber call->created. */
	int (*create_table)(struct uverbs_call *call, struct uverbs_table *table);
	void (*destroy_table)(struct uverbs_table *table);
};

extern const struct uverbs_interface uverbs_wq_interface;

/* Checks the hash that a QP with a table asks for. */
int uverbs_decode_hash(struct uverbs_call *call, const struct ibv_rx_hash_conf *asked,
		       const struct uverbs_table *table, struct fab_hash *hash);

#endif
