/* SPDX-License-Identifier: BSD-2-Clause */
/* Verbs objects that last as long as the test (see cleanup.h). */
#ifndef TESTS_SUPPORT_OWNED_H
#define TESTS_SUPPORT_OWNED_H

#include <infiniband/verbs.h>

#include "check.h"
#include "cleanup.h"

/* clang-format off */
#define OWNED_TYPES(X) \
	X(ibv_ah, ibv_destroy_ah) \
	X(ibv_comp_channel, ibv_destroy_comp_channel) \
	X(ibv_comp_cntr, ibv_destroy_comp_cntr) \
	X(ibv_context, ibv_close_device) \
	X(ibv_cq, ibv_destroy_cq) \
	X(ibv_cq_ex, ibv_destroy_cq) \
	X(ibv_dm, ibv_free_dm) \
	X(ibv_flow, ibv_destroy_flow) \
	X(ibv_mr, ibv_dereg_mr) \
	X(ibv_mw, ibv_dealloc_mw) \
	X(ibv_pd, ibv_dealloc_pd) \
	X(ibv_qp, ibv_destroy_qp) \
	X(ibv_rwq_ind_table, ibv_destroy_rwq_ind_table) \
	X(ibv_srq, ibv_destroy_srq) \
	X(ibv_td, ibv_dealloc_td) \
	X(ibv_wq, ibv_destroy_wq) \
	X(ibv_xrcd, ibv_close_xrcd)
/* clang-format on */

#define OWNED_DECLARE(type, destroy) int owned_destroy_##type(void *object);
OWNED_TYPES(OWNED_DECLARE)

#define OWNED_CHOOSE(type, destroy) , struct type * : owned_destroy_##type

/* The result of a call that creates an object. NULL fails the test. */
#define own(call)                                                                                  \
	({                                                                                         \
		__auto_type owned = (call);                                                        \
		check(owned, "%s failed: %m", #call);                                              \
		cleanup_add(owned, _Generic(owned OWNED_TYPES(OWNED_CHOOSE)), #call);              \
		owned;                                                                             \
	})

/* ibv_alloc_buf(), freed when the test ends. */
void *own_buffer(struct ibv_pd *pd, size_t size, struct ibv_buf **buffer);

#endif
