/* SPDX-License-Identifier: BSD-2-Clause */
/* The processes that this one sends packets to, itself included. All under the lock. */
#ifndef FABRIC_PEER_H
#define FABRIC_PEER_H

#include "softdev/fabric/engine.h"
#include "softdev/fabric/link.h"

enum fab_reach {
	FAB_REACH_UNKNOWN,
	FAB_REACH_ALLOWED,
	FAB_REACH_REFUSED
};

struct fab_peer {
	fab_node_id id; /* 0 while the slot is unused */
	struct fab_node *node;
	struct fab_link link;	   /* made by the first packet */
	struct fab_link *incoming; /* its link to us, or NULL */
	struct fab_stats *stats;
	struct list busy;    /* in the list of peers that had packets in flight in this tick */
	struct list waiters; /* QPs that wait for room, or for their own packets */
	struct fab_qp *sole_sender; /* a QP that is part way through the link's landing */
	enum fab_reach reach;	    /* by process_vm_readv() and its twin */
	pid_t pid;		    /* once in reach; the node's may become a successor's */
	bool stalled;		    /* it takes no packets, so datagrams do not wait for it */

	uint64_t still_since; /* when we saw that it had stopped taking packets */
	uint64_t next_nudge;  /* 0 while it takes them */
};

extern struct fab_peer fab_peers[FAB_MAX_NODES] __attribute__((visibility("hidden")));

struct fab_peer *fab_peer_open(fab_node_id id);
void fab_peer_become_busy(struct fab_peer *peer);

/* Whether a living process must wait a tick, until we have buried its slot's last owner. */
bool fab_peer_slot_is_taken(fab_node_id id);

/* NULL if the process is gone, or its slot is taken. */
static inline struct fab_peer *fab_peer_of(fab_node_id id)
{
	struct fab_peer *peer = &fab_peers[fab_slot(id)];

	if (likely(id && peer->id == id && fab_node_lives(peer->node, id)))
		return peer;
	return fab_peer_open(id);
}

static inline bool fab_peer_link(struct fab_peer *peer)
{
	return likely(peer->link.header) || !fab_link_create(&peer->link, peer->id);
}

static inline void fab_peer_send(struct fab_peer *peer, struct fab_room *room, uint32_t offset,
				 struct fab_qp *qp)
{
	struct fab_link *link = &peer->link;

	/* We may soon wait for room. */
	if (fab_link_in_flight(link) > link->mask / 2 ||
	    link->data_used + room->data_spent > link->data_size / 8)
		room->flags |= FAB_PACKET_WAKE;
	if (fab_link_in_flight(link) >= FAB_STREAM_DEPTH)
		room->flags |= FAB_PACKET_IN_STREAM;
	if (likely(peer->incoming)) {
		room->flags |= FAB_PACKET_ACKNOWLEDGES;
		room->packet->acknowledged = peer->incoming->acknowledged = peer->incoming->next;
	}
	fab_link_push(link, room, offset, qp);
	if (unlikely(list_is_empty(&peer->busy)))
		fab_peer_become_busy(peer);
	fab_notify(peer->node);
}

/* Handles answers and resumes the QPs that waited. Not for use from within a QP's work. */
bool fab_peers_reap(void);

bool fab_peers_are_busy(void);

/* Learns what peers have consumed without saying so, as they may while this process is polled. */
void fab_peers_catch_up(void);

/* Wakes the responder of each peer that seems to have stopped polling. */
void fab_peers_nudge(void);
void fab_peers_wake_busy(void);

/* Notices peers that have died or stalled. */
void fab_peers_tick(uint64_t now);

void fab_peers_close(void);
void fab_peers_forget(void); /* in a forked child */

#endif
