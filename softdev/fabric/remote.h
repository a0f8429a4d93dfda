/* SPDX-License-Identifier: BSD-2-Clause */
/* Copying to and from another process's ordinary memory, through the kernel. All under the lock. */
#ifndef FABRIC_REMOTE_H
#define FABRIC_REMOTE_H

#include <sys/uio.h>

#include "softdev/fabric/keys.h"
#include "softdev/fabric/peer.h"

/* Whether process_vm_readv() and its twin reach a peer. They may still fail on some memory. */
bool fab_peer_is_in_reach(struct fab_peer *peer);

/* The caller holds the span's key. */
bool fab_peer_copy(struct fab_peer *peer, struct iovec *local /* with room for one more */,
		   unsigned int count, const struct fab_span *span, size_t size, bool write);

/* Does part of the long copies that a peer has offered. Returns whether there was any. */
bool fab_share_serve(fab_node_id requester);

#endif
