// SPDX-License-Identifier: BSD-2-Clause
/* Serving the links from other processes, and watching over the links to them. */
#include "softdev/fabric/peer.h"

#include <anyverbs/diagnostics.h>

#include "softdev/fabric/buffer.h"
#include "softdev/fabric/express.h"
#include "softdev/fabric/folder.h"
#include "softdev/fabric/remote.h"
#include "softdev/fabric/requester.h"
#include "softdev/fabric/responder.h"

#define ANNOUNCEMENT_WAIT_NS (2 * NS_PER_US)
#define STREAM_REST_NS 500
#define FIRST_NUDGE_NS (20 * NS_PER_US)
#define DATAGRAM_NUDGE_NS NS_PER_MS
#define MAX_NUDGE_NS (100 * NS_PER_MS)
/* As a switch does, we hold datagrams for a full link, but only for so long. */
#define DATAGRAM_LIFETIME_NS (200 * NS_PER_MS)

/* A process that sends to us. */
struct source {
	struct fab_link link;
	struct fab_node *node;
	fab_node_id id;
	bool streaming;		    /* the last look found a packet */
	uint64_t rest_until;	    /* 0, or until when pollers leave the link alone */
	struct fab_landing landing; /* see fab_lands_on_link() */
};

struct fab_peer fab_peers[FAB_MAX_NODES];

static struct source sources[FAB_MAX_NODES];
static struct source *open_sources[FAB_MAX_NODES];
static uint32_t source_count, peer_slots_used;
static struct list busy_peers = LIST_INITIALIZER(busy_peers);
static bool accept_failed;

static inline bool serve_source(struct source *source, unsigned int batch)
{
	struct fab_peer *peer = &fab_peers[fab_slot(source->id)];
	struct fab_link *link = &source->link;
	struct fab_packet *packet;
	uint8_t flags = 0;

	if (unlikely(source->rest_until)) {
		if (batch < FAB_WHOLE_LINK && monotonic_ns() < source->rest_until)
			return false;
		source->rest_until = 0;
	}
	packet = fab_link_peek(link);

	if (!packet) {
		/* No reply has carried the news, and the producer may since have gone to sleep. */
		if (link->acknowledged != link->next) {
			fab_link_announce(link);
			fab_notify(source->node);
		}
		source->streaming = false;
		return false;
	}
	if (!source->streaming && batch < FAB_WHOLE_LINK &&
	    !(packet->flags & FAB_PACKET_IN_STREAM)) {
		/* A lone message is spared the cache miss of looking for a second. */
		batch = 1;
		/* The slot for a reply can leave the peer's cache while the program thinks. */
		if (peer->link.header)
			prefetch_for_write(fab_link_next(&peer->link));
	}
	source->streaming = true;
	do {
		void *payload = fab_packet_payload(link, packet);
		bool large = packet->size > FAB_MTU;

		flags |= packet->flags;
		if (packet->flags & FAB_PACKET_ACKNOWLEDGES && peer->incoming == link)
			fab_link_learn(&peer->link, packet->acknowledged);
		if (unlikely(!fab_express_receive(packet, payload)))
			fab_respond(packet, payload, &source->landing);
		fab_link_consume(link, packet);
		/* Lets the producer refill the data area while we empty the rest. */
		if (large)
			fab_link_announce(link);
	} while (--batch && (packet = fab_link_peek(link)));

	/* Reading at a streaming producer's heels would take each line from it twice. */
	if (!packet && flags & FAB_PACKET_IN_STREAM)
		source->rest_until = monotonic_ns() + STREAM_REST_NS;

	/* A lone message often gets a reply, which carries the news at no cost. */
	if (link->next - link->acknowledged == 1 && fab_is_polled(source->node))
		return true;
	fab_link_announce(link);
	if (flags & FAB_PACKET_WAKE)
		fab_notify(source->node);
	return true;
}

static void pair_links(fab_node_id id)
{
	struct source *source = &sources[fab_slot(id)];
	struct fab_peer *peer = &fab_peers[fab_slot(id)];

	peer->incoming = source->link.header && source->id == peer->id ? &source->link : NULL;
}

/* What a process sent before it died is still delivered. */
static void close_dead_sources(void)
{
	for (uint32_t i = source_count; i--;) {
		struct source *source = open_sources[i];

		if (fab_node_lives(source->node, source->id))
			continue;
		serve_source(source, FAB_WHOLE_LINK);
		fab_landing_abort(&source->landing);
		fab_link_close(&source->link);
		pair_links(source->id);
		open_sources[i] = open_sources[--source_count];
	}
}

static void accept_link(const char *name)
{
	struct source *source;
	fab_node_id producer;
	int err;

	if (!fab_link_is_for_us(name, &producer))
		return;
	source = &sources[fab_slot(producer)];
	if (source->link.header)
		close_dead_sources();
	if (source->link.header) {
		/* A living process has the slot, so the sender is long gone. */
		fab_file_remove(name);
		return;
	}
	err = fab_link_accept(&source->link, name);
	if (err) {
		fab_file_explain(err, "accepting a link from a peer process");
		accept_failed = true;
		return;
	}
	source->id = producer;
	source->node = fab_node_of(producer);
	pair_links(producer);
	open_sources[source_count++] = source;
}

static cold_path void accept_links(void)
{
	int err;

	fab.node->new_links = false;
	accept_failed = false;
	err = fab_folder_list(accept_link);
	if (err && err != ENOENT) {
		fab_file_explain(err, "accepting a link from a peer process");
		accept_failed = true;
	}
	if (accept_failed)
		fab_engine_keep_watch();
}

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

bool fab_peers_reap(void)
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

FAB_HOT_PATH bool fab_peers_progress(unsigned int batch)
{
	bool worked = false;

	if (unlikely(atomic_load_explicit(&fab.node->new_links, memory_order_relaxed)))
		accept_links();
	if (unlikely(atomic_load_explicit(&fab.node->offerer, memory_order_relaxed)))
		worked = fab_share_serve(atomic_exchange(&fab.node->offerer, 0));
	for (uint32_t i = 0; i < source_count; i++)
		worked |= serve_source(open_sources[i], batch);
	return fab_peers_reap() || worked;
}

void fab_peer_become_busy(struct fab_peer *peer)
{
	list_append(&busy_peers, &peer->busy);
	fab_engine_keep_watch();
}

bool fab_peers_are_busy(void)
{
	return !list_is_empty(&busy_peers) || accept_failed;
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
	pair_links(id);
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
	if (accept_failed)
		accept_links();
	close_dead_sources();
	/* Replies alone could carry the news until the announced count, wrapping, seemed ahead. */
	for (uint32_t i = 0; i < source_count; i++) {
		struct fab_link *link = &open_sources[i]->link;

		if (link->acknowledged - link->header->announced > UINT16_MAX)
			fab_link_announce(link);
	}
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

void fab_peers_drop_receives(const struct fab_rq *rq, uint32_t qpn, bool flush)
{
	for (uint32_t i = 0; i < source_count; i++) {
		struct fab_landing *landing = &open_sources[i]->landing;

		if (landing->rq != rq || (qpn && landing->qpn != qpn))
			continue;
		if (flush)
			fab_landing_abort(landing);
		landing->rq = NULL;
	}
}

void fab_peers_close(void)
{
	for (uint32_t i = 0; i < source_count; i++)
		fab_link_close(&open_sources[i]->link);
	for (uint32_t slot = 0; slot < peer_slots_used; slot++)
		if (fab_peers[slot].id)
			close_peer(&fab_peers[slot]);
	fab_peers_forget();
}

void fab_peers_forget(void)
{
	while (source_count)
		*open_sources[--source_count] = (struct source){ 0 };
	memset(fab_peers, 0, peer_slots_used * sizeof(*fab_peers));
	peer_slots_used = 0;
	list_init(&busy_peers);
	accept_failed = false;
}
