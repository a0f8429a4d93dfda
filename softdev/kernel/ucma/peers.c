// SPDX-License-Identifier: BSD-2-Clause
/* Messages to and from peers. A process dies silently, so a tick looks for dead peers. */
#include "softdev/kernel/ucma/peers.h"

#include <stdlib.h>

#include "softdev/kernel/ucma/cm.h"
#include "softdev/subnet/cm.h"
#include "softdev/subnet/control.h"

#define TICK_NS (20 * NS_PER_MS)

_Static_assert(sizeof(struct ucma_message) <= FAB_CM_MESSAGE_SIZE, "a message is one entry");

struct unsent {
	struct list in_outbox;
	struct ucma_message message;
};

static fab_process_id process_of_peer(const struct ucma_peer *peer)
{
	return peer->entry.key >> 1;
}

static int transmit(struct ucma_peer *peer, const struct ucma_message *message)
{
	return fab_cm_send(peer->service->adapter->subnet, process_of_peer(peer), message,
			   sizeof(*message));
}

static void flush_outbox(struct ucma_peer *peer)
{
	list_for_each(struct unsent, unsent, &peer->outbox, in_outbox) {
		if (transmit(peer, &unsent->message))
			return;
		list_remove(&unsent->in_outbox);
		free(unsent);
	}
}

void ucma_peers_check(struct ucma_service *service)
{
	/* In this order, so that a peer's last messages come before the news of its death. */
	list_for_each(struct ucma_peer, peer, &service->peers, in_service)
		peer->has_gone =
			!fab_process_is_alive(service->adapter->subnet, process_of_peer(peer));
	ucma_peers_receive(service);
	list_for_each(struct ucma_peer, peer, &service->peers, in_service) {
		if (peer->has_gone)
			ucma_peer_lost(peer);
		flush_outbox(peer);
		if (!list_is_empty(&peer->connections) || !list_is_empty(&peer->outbox))
			continue;
		ucma_index_remove(&service->peers_by_number, &peer->entry);
		list_remove(&peer->in_service);
		free(peer);
	}
}

static void tick(struct fab_timer *timer)
{
	struct ucma_service *service = container_of(timer, struct ucma_service, tick);

	ucma_peers_check(service);
	if (!list_is_empty(&service->peers))
		ucma_timer_start(service, timer, tick, TICK_NS);
}

static struct ucma_peer *find_peer(struct ucma_service *service, fab_process_id process, bool asks)
{
	uint32_t number = process << 1 | asks;
	struct ucma_entry *entry = ucma_index_find(&service->peers_by_number, number);
	struct ucma_peer *peer;

	if (entry)
		return container_of(entry, struct ucma_peer, entry);
	peer = ucma_allocate(sizeof(*peer));
	if (!peer)
		return NULL;
	peer->service = service;
	list_init(&peer->connections);
	list_init(&peer->outbox);
	list_append(&service->peers, &peer->in_service);
	ucma_index_add(&service->peers_by_number, &peer->entry, number);
	if (!fab_timer_is_pending(&service->tick))
		ucma_timer_start(service, &service->tick, tick, TICK_NS);
	return peer;
}

struct ucma_peer *ucma_peer_reach(struct ucma_service *service, fab_process_id listener)
{
	return find_peer(service, listener, true);
}

bool ucma_messages_are_lost(const struct ucma_service *service, fab_port_id from, fab_port_id to)
{
	return fab_path_obstacle(service->adapter->subnet, from, to);
}

void ucma_peer_send(struct ucma_peer *peer, struct ucma_message *message)
{
	struct ucma_service *service = peer->service;
	struct unsent *unsent;

	message->from_requester = peer->entry.key & 1;
	if (ucma_messages_are_lost(service, message->from, message->to) ||
	    (list_is_empty(&peer->outbox) && !transmit(peer, message)))
		return;
	unsent = ucma_allocate(sizeof(*unsent));
	if (!unsent)
		return;
	unsent->message = *message;
	list_append(&peer->outbox, &unsent->in_outbox);
}

void ucma_peer_answer(struct ucma_peer *peer, const struct ucma_message *question,
		      struct ucma_message answer)
{
	answer.connection = question->connection;
	answer.from = question->to;
	answer.to = question->from;
	ucma_capture_answer(peer, question, &answer);
	ucma_peer_send(peer, &answer);
}

static void deliver(void *service, fab_process_id sender, const void *bytes)
{
	const struct ucma_message *message = bytes;
	struct ucma_peer *peer = find_peer(service, sender, !message->from_requester);

	if (peer)
		ucma_peer_received(peer, message);
}

void ucma_peers_receive(struct ucma_service *service)
{
	fab_cm_receive(service->adapter->subnet, deliver, service);
}
