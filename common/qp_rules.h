/* SPDX-License-Identifier: BSD-2-Clause */
/* Which QP state transitions exist, and the attributes that each needs and allows. */
#ifndef COMMON_QP_RULES_H
#define COMMON_QP_RULES_H

#include <infiniband/verbs.h>

/*
 * Judges an ibv_modify_qp() as Linux does; without IBV_QP_STATE, pass the current state as to.
 * Returns 0, or EINVAL after explaining it about object. IBV_QPT_DRIVER has no rules of its own:
 * pass the type whose rules it follows.
 */
int qp_rules_check(const void *object, uint32_t qp_num, enum ibv_qp_type type,
		   enum ibv_qp_state from, enum ibv_qp_state to, int mask);

const char *qp_state_name(enum ibv_qp_state state);
const char *qp_type_name(enum ibv_qp_type type);

#endif
