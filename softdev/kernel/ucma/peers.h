/* SPDX-License-Identifier: BSD-2-Clause */
/* Carries connection messages between processes, in order. Call with the service locked. */
#ifndef UCMA_PEERS_H
#define UCMA_PEERS_H

#include "softdev/cm/wire.h"
#include "softdev/kernel/ucma/service.h"

/*
 * Another process, with the connections that we have asked of it, or else those that it has asked
 * of us. Once it has none it may be freed.
 */
struct ucma_peer {
	struct ucma_entry entry; /* its number: the process's id, and whether this end asked */
	struct ucma_service *service;
	struct list in_service;
	struct list connections; /* handshake.c's */
	struct list outbox;	 /* messages that the subnet had no room for */
	bool has_gone;
};

/* The peer to ask. NULL, explained, if memory has run out. */
struct ucma_peer *ucma_peer_reach(struct ucma_service *service, fab_process_id listener);

/*
 * Whether messages are being lost. This process may not have heard of the change yet, but all must
 * agree, or one could lose its answer to what another has repeated for the last time.
 */
bool ucma_messages_are_lost(const struct ucma_service *service, fab_port_id from, fab_port_id to);

/* Never waits. Unless the port is down, a lost message is followed by ucma_peer_lost(). */
void ucma_peer_send(struct ucma_peer *peer, struct ucma_message *message);

/* The same, for the answer to a message that no id is to have. */
void ucma_peer_answer(struct ucma_peer *peer, const struct ucma_message *question,
		      struct ucma_message answer);

/* For the service's thread. The second also looks for peers that have died. */
void ucma_peers_receive(struct ucma_service *service);
void ucma_peers_check(struct ucma_service *service);

/* handshake.c supplies these. They run on that thread. */
void ucma_peer_received(struct ucma_peer *peer, const struct ucma_message *message);
void ucma_peer_lost(struct ucma_peer *peer);

#endif
