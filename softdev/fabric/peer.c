// SPDX-License-Identifier: BSD-2-Clause
/* Watching over the links to other processes: their answers, their silence and their deaths. */
#include "softdev/fabric/peer.h"

#include "softdev/fabric/buffer.h"
#include "softdev/fabric/express.h"
#include "softdev/fabric/requester.h"
#include "softdev/fabric/source.h"

#define ANNOUNCEMENT_WAIT_NS (2 * NS_PER_US)
#define FIRST_NUDGE_NS (20 * NS_PER_US)
#define DATAGRAM_NUDGE_NS NS_PER_MS
#define MAX_NUDGE_NS (100 * NS_PER_MS)
/* As a switch does, we hold datagrams for a full link, but only for so long. */
#define DATAGRAM_LIFETIME_NS (200 * NS_PER_MS)

struct fab_peer fab_peers[FAB_MAX_NODES];

static uint32_t peer_slots_used;
static struct list busy_peers = LIST_INITIALIZER(busy_peers);

/* Each goes to the back if it must wait again, so QPs share a link fairly. */
static __attribute__((noinline)) void resume_waiters(struct fab_peer *peer)
{
	struct list *last = peer->waiters.previous;

	for (bool done = false; !done && !list_is_empty(&peer->waiters);) {
		struct list *first = peer->waiters.next;

		if (!peer->stalled && fab_link_is_full(&peer->link))
			return;
		done = first == last;
		list_remove(first);
		fab_transmit(container_of(first, struct fab_qp, waiting));
	}
}

static inline void reap_packet(struct fab_link *link)
{
	uint32_t slot = link->reaped++ & link->mask;
	struct fab_packet *packet = &link->packets[slot];
	const struct fab_note *note = &link->notes[slot];

	bool refused = link->suspects && packet->verdict;

	link->suspects -= link->suspects != 0;
	link->data_used -= note->data_spent;
	if (!note->qp)
		return;
	if (unlikely(refused))
		fab_handle_refusal(note->qp, packet);
	else if (!fab_express_accept(note->qp, note->last))
		fab_handle_acceptance(note->qp, note->last, link, packet);
}

static inline bool reap(struct fab_peer *peer)
{
	struct fab_link *link = &peer->link;
	fab_link_read_count(link, &link->header->announced);
	if (link->acknowledged == link->reaped)
		return false;
	if (unlikely(link->header->refusals != link->refusals_seen)) {
		link->refusals_seen = link->header->refusals;
		link->suspects = fab_link_in_flight(link);
	}
	do
		reap_packet(link);
	while (link->reaped != link->acknowledged);
	peer->stalled = false;
	peer->next_nudge = 0;
	if (unlikely(!list_is_empty(&peer->waiters)))
		resume_waiters(peer);
	return true;
}

FAB_HOT_PATH bool fab_peers_reap(void)
{
	bool worked = false;

	/* Only a tick takes a peer off the list, so the plain walk is safe, and shorter. */
	for (struct list *entry = busy_peers.next; entry != &busy_peers; entry = entry->next) {
		struct fab_peer *peer = container_of(entry, struct fab_peer, busy);

		if (fab_link_in_flight(&peer->link))
			worked |= reap(peer);
	}
	return worked;
}

void fab_peer_become_busy(struct fab_peer *peer)
{
	list_append(&busy_peers, &peer->busy);
	fab_engine_keep_watch();
}

bool fab_peers_are_busy(void)
{
	return !list_is_empty(&busy_peers);
}

static void close_peer(struct fab_peer *peer)
{
	list_remove(&peer->busy);
	fab_link_close(&peer->link);
	fab_stats_unmap(peer->stats);
	fab_buffers_unmap(peer->id);
	peer->id = 0;
	peer->incoming = NULL;
}

/* What the peer acknowledged before it died counts. The rest gets no answer. */
static void bury_peer(struct fab_peer *peer)
{
	struct fab_link *link = &peer->link;

	if (link->header) {
		fab_link_read_count(link, &link->header->consumed);
		for (uint32_t i = link->acknowledged; i != link->next; i++) {
			link->packets[i & link->mask].verdict = FAB_NO_ANSWER;
			link->packets[i & link->mask].detail = FAB_REASON_PROCESS_GONE;
		}
		link->suspects = fab_link_in_flight(link);
		while (fab_link_in_flight(link))
			reap_packet(link);
	}
	close_peer(peer);
	while (!list_is_empty(&peer->waiters))
		fab_transmit_soon(container_of(peer->waiters.next, struct fab_qp, waiting));
}

bool fab_peer_slot_is_taken(fab_node_id id)
{
	const struct fab_peer *peer = &fab_peers[fab_slot(id)];

	/* Even with nothing in flight, our caller may be reaping it or resuming its QPs. */
	return peer->id && peer->id != id && !list_is_empty(&peer->busy) && fab_node_is_alive(id);
}

struct fab_peer *fab_peer_open(fab_node_id id)
{
	struct fab_peer *peer = &fab_peers[fab_slot(id)];

	if (!fab_node_is_alive(id) || fab_peer_slot_is_taken(id))
		return NULL;
	if (peer->id)
		close_peer(peer);
	*peer = (struct fab_peer){ .id = id, .node = fab_node_of(id) };
	peer->stats = fab_stats_map(peer->node);
	fab_source_pair(id);
	list_init(&peer->busy);
	list_init(&peer->waiters);
	peer_slots_used = MAX(peer_slots_used, fab_slot(id) + 1);
	return peer;
}

/* Returns how long the peer has left our packets untouched. */
static uint64_t nudge(struct fab_peer *peer, uint64_t now)
{
	struct fab_link *link = &peer->link;
	const struct fab_packet *oldest = &link->packets[link->reaped & link->mask];

	if (!peer->next_nudge) {
		peer->still_since = now;
		peer->next_nudge = now + FIRST_NUDGE_NS;
	}
	if (now - peer->still_since >= ANNOUNCEMENT_WAIT_NS)
		fab_link_read_count(link, &link->header->consumed);
	if (link->acknowledged != link->reaped)
		return 0;
	if (now >= peer->next_nudge) {
		/* Datagrams can wait for a poller: its responder would outrun its receives. */
		if (oldest->transport == FAB_UD && now - peer->still_since < DATAGRAM_NUDGE_NS)
			fab_notify(peer->node);
		else
			fab_wake(peer->node);
		peer->next_nudge = now + MIN(now - peer->still_since, MAX_NUDGE_NS);
	}
	return now - peer->still_since;
}

void fab_peers_nudge(void)
{
	uint64_t now = 0;

	list_for_each(struct fab_peer, peer, &busy_peers, busy) {
		if (!fab_link_in_flight(&peer->link))
			continue;
		now = now ?: monotonic_ns();
		nudge(peer, now);
	}
}

void fab_peers_catch_up(void)
{
	list_for_each(struct fab_peer, peer, &busy_peers, busy)
		if (fab_link_in_flight(&peer->link))
			fab_link_read_count(&peer->link, &peer->link.header->consumed);
}

void fab_peers_wake_busy(void)
{
	list_for_each(struct fab_peer, peer, &busy_peers, busy)
		if (peer->link.header->consumed != peer->link.next)
			fab_wake(peer->node);
}

void fab_peers_tick(uint64_t now)
{
	for (struct fab_peer *peer = fab_peers; peer < fab_peers + peer_slots_used; peer++) {
		if (!peer->id)
			continue;
		if (peer->link.header)
			fab_link_read_count(&peer->link, &peer->link.header->consumed);
		if (!fab_node_lives(peer->node, peer->id)) {
			bury_peer(peer);
		} else if (!fab_link_in_flight(&peer->link)) {
			list_remove(&peer->busy);
		} else if (nudge(peer, now) > DATAGRAM_LIFETIME_NS && !peer->stalled) {
			peer->stalled = true;
			resume_waiters(peer);
		}
	}
}

void fab_peers_close(void)
{
	for (uint32_t slot = 0; slot < peer_slots_used; slot++)
		if (fab_peers[slot].id)
			close_peer(&fab_peers[slot]);
	fab_peers_forget();
}

void fab_peers_forget(void)
{
	memset(fab_peers, 0, peer_slots_used * sizeof(*fab_peers));
	peer_slots_used = 0;
	list_init(&busy_peers);
}
