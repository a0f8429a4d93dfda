/* SPDX-License-Identifier: BSD-2-Clause */
/* The processes that send packets to this one, itself included. All under the lock. */
#ifndef FABRIC_SOURCE_H
#define FABRIC_SOURCE_H

#include "softdev/fabric/rq.h"

/* A batch of more packets than a link holds. */
enum {
	FAB_WHOLE_LINK = 1024
};

/* Takes up to `batch` packets from each link to us. */
bool fab_sources_serve(unsigned int batch);

/* Tells the peer in this node's slot whether it has a link to us. */
void fab_source_pair(fab_node_id id);

/* Notices sources that have died, and tries again to accept a link that we could not. */
void fab_sources_tick(void);
bool fab_sources_await_tick(void);

/* Ends the receives that links hold of a queue for a QP (0 for any), flushed or in silence. */
void fab_sources_drop_receives(const struct fab_rq *rq, uint32_t qpn, bool flush);

void fab_sources_close(void);
void fab_sources_forget(void); /* in a forked child */

#endif
