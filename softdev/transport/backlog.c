// SPDX-License-Identifier: BSD-2-Clause
/*
 * Room for datagrams. As behind a switch, they wait for a full link whose consumer is at work. One
 * that is stopped or off the CPU still has its receives, so its datagrams must neither be lost nor
 * hold up the sender: the sender closes the link and goes on in a larger one. The closed links are
 * the backlog, and they outlast the sender.
 */
#include "softdev/transport/datagram.h"

#define STALL_NS (2 * NS_PER_MS)
#define SPACE_RETRY_NS (10 * NS_PER_MS)
#define WAIT_FOR_SPACE_NS (200 * NS_PER_MS)

enum {
	/* The bound is this, and twice the receives that the consumer's UD QPs can have posted. */
	LEAST_BACKLOG = 16384,
	PAUSE_NS_PER_SLOT = 16, /* less than any consumer takes */
};

static void reclaim(struct peer *peer)
{
	struct link *link = &peer->out[LINK_DATAGRAMS];

	if (!link_in_flight(link))
		return;
	link_read_count(link, &link->header->consumed);
	if (link->acknowledged == link->reaped)
		return;
	link_reap_until(link, link->acknowledged);
	peer->backlog.count = 0; /* it has done with the links before this one */
}

static bool replace_link(struct peer *peer, size_t size, size_t least_size, bool is_backlog)
{
	struct link_plan plan = { peer->lane->id, peer->id,   LINK_DATAGRAMS,
				  size,		  least_size, is_backlog };
	struct link *link = &peer->out[LINK_DATAGRAMS], next;

	if (link_create(&next, peer->lane->subnet, &plan))
		return false;
	peer->backlog.count += link_in_flight(link);
	peer->backlog.has_grown = is_backlog;
	link_close_producer(link, peer->lane->subnet);
	*link = next;
	return true;
}

/* For how long the consumer has taken no datagram from anyone, as far as we have looked. */
static uint64_t measure_stall(struct peer *peer, uint64_t now)
{
	uint32_t batches = peer->record->datagram_batches;

	if (batches != peer->backlog.batches_seen || !peer->backlog.still_since) {
		peer->backlog.batches_seen = batches;
		peer->backlog.still_since = now;
	}
	return now - peer->backlog.still_since;
}

static enum room_result grow(struct peer *peer, size_t least_size)
{
	struct link *link = &peer->out[LINK_DATAGRAMS];
	struct backlog *backlog = &peer->backlog;
	uint64_t now = monotonic_ns(), stall = measure_stall(peer, now);
	size_t size = MIN(2 * link->size, LINK_SPAN);

	if (stall < STALL_NS) {
		if (!peer->lane->record->polled)
			link->header->producer_waits = true;
		return ROOM_SOON;
	}
	if (backlog->count + link_in_flight(link) >=
	    LEAST_BACKLOG + 2 * (uint64_t)peer->record->datagram_receives)
		return ROOM_BACKLOG_FULL;
	if (now >= backlog->no_space_until) {
		if (links_can_grow(peer->lane->subnet, size) &&
		    replace_link(peer, size, least_size, true))
			return ROOM_FOUND;
		backlog->no_space_until = now + SPACE_RETRY_NS;
		backlog->is_stopped = thread_is_stopped(peer->process->pid, peer->process->pid);
	}
	/* With no room left, only a consumer that is merely off the CPU is worth a wait. */
	return !backlog->is_stopped && stall < WAIT_FOR_SPACE_NS ? ROOM_SOON : ROOM_BACKLOG_FULL;
}

static enum room_result make_room(struct peer *peer, uint32_t size)
{
	struct link *link = &peer->out[LINK_DATAGRAMS];
	size_t least_size;

	reclaim(peer);
	if (link_is_open(link) && link_find_room(link, 0, size, &(struct link_room){ 0 }))
		return ROOM_FOUND;
	least_size = link_size_for(size);
	if (link->size >= least_size)
		return grow(peer, least_size);
	/* Half a share, for a pair of lanes may need a link of requests as well. */
	if (replace_link(peer, MAX(link_fair_size(peer->lane->subnet) / 2, least_size), least_size,
			 false))
		return ROOM_FOUND;
	return ROOM_NO_LINK;
}

/* Each look at a consumer's counts takes their lines from it, so a poller pauses between looks. */
enum room_result backlog_make_room(struct peer *peer, uint32_t size)
{
	uint64_t now = monotonic_ns(), slots = peer->out[LINK_DATAGRAMS].mask;
	enum room_result result;

	if (now < peer->backlog.next_look && peer->lane->record->polled)
		return ROOM_SOON;
	result = make_room(peer, size);
	if (result == ROOM_FOUND || result == ROOM_SOON)
		peer->backlog.next_look = now + slots * PAUSE_NS_PER_SLOT;
	return result;
}

void backlog_tick(struct peer *peer)
{
	struct link *link = &peer->out[LINK_DATAGRAMS];

	reclaim(peer);
	if (link_in_flight(link)) {
		peer_notify(peer);
	} else if (peer->backlog.has_grown) {
		/* Its storage goes once the consumer has noticed, and the next has its fair size.
		 */
		link_close_producer(link, peer->lane->subnet);
		peer->backlog.has_grown = false;
		peer->record->news |= NEWS_LINKS;
		peer_notify(peer);
	}
}
