/* SPDX-License-Identifier: BSD-2-Clause */
/* Which QPs and processes are attached to a multicast group. All under the lock. */
#ifndef FABRIC_GROUPS_H
#define FABRIC_GROUPS_H

#include "softdev/fabric/claims.h"
#include "softdev/fabric/qp.h"

/* A QP of this process in a group. */
struct fab_attachment {
	union ibv_gid mgid;
	struct fab_qp *qp;
	fab_claim claim;
	struct fab_attachment *next; /* in its hash chain */
};

/* The attachment to a group that follows `after`, or the first if that is NULL. */
struct fab_attachment *fab_group_next(const union ibv_gid *mgid,
				      const struct fab_attachment *after);

/* The processes that a datagram to the group must go to. Valid until the next call. */
const struct fab_node_set *fab_group_nodes(const union ibv_gid *mgid);

void fab_qp_leave_groups(struct fab_qp *qp);
void fab_groups_forget(void);

#endif
