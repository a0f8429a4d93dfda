/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A link is a ring that carries packets one way between two lanes. The consumer answers in place
 * and never needs room of its own, so links cannot deadlock. Each end belongs to one lane's lock.
 */
#ifndef LINK_LINK_H
#define LINK_LINK_H

#include "softdev/base/copy.h"
#include "softdev/link/packet.h"
#include "softdev/subnet/member.h"

/* A pair of lanes has a link of each kind that it uses, so that none holds up another. */
enum link_kind {
	LINK_REQUESTS,
	LINK_DATAGRAMS,
	LINK_PROXY,
	LINK_KINDS
};

enum {
	LINK_MAX_SLOTS = 2048,
	LINK_RUN = 8,	       /* the packets that an end fetches at once */
	PREFETCH_DISTANCE = 4, /* in packets. Further ahead, the other end takes the lines back. */
	PREFETCH_BYTES = 4096, /* the most that is on its way at once */

	/* An idle consumer watches the lines where a payload as short as the last will come. */
	WATCHED_BYTES = 512,
	WATCHED_AREA = 16 << 10,
};

/* The packets follow, then the producer's notes on them, then the data area. */
struct link_header {
	/*
	 * Both count packets consumed, which returns their slots and acknowledges them. The
	 * producer spins on the first, so storing it costs a cache miss, and it may lag. The
	 * second is exact, and is read only when the first has been still for a while.
	 */
	_Alignas(LINE_PAIR) _Atomic uint32_t announced;
	_Atomic uint32_t refusals;  /* while it stands still, no packet has a verdict to fetch */
	atomic_bool producer_waits; /* for room, on a link whose consumer announces nothing */
	_Alignas(LINE_PAIR) _Atomic uint32_t consumed;
};

/* What the producer remembers of a packet in flight. */
struct link_note {
	void *sender; /* NULL if nobody awaits its answer */
	uint32_t data_end;
	uint32_t meaning; /* the sender's */
};

/* One end of a link. Zeroed, it is closed. */
struct link {
	struct packet *packets;
	struct link_note *notes;
	char *data;
	struct link_header *header;
	uint32_t mask;
	uint32_t next;	       /* the packet to produce, or to consume */
	uint32_t acknowledged; /* packets that the producer knows, or has been told, are consumed */

	/* The producer's alone */
	uint32_t reaped;	       /* packets whose slots it has taken back */
	uint32_t data_head, data_tail; /* they count bytes, and wrap */
	uint32_t data_at, data_size;
	uint32_t max_fragment;
	uint32_t last_spent;		/* of the data area, by its latest packet */
	uint32_t fetched, data_fetched; /* the responses that it has asked for end here */

	uint32_t index, size;
};

/* The size that a new link can have, if every lane on the subnet is to talk to every other. */
size_t link_fair_size(struct fab_subnet *subnet);

/* The least size at which a payload fits. */
size_t link_size_for(uint32_t payload);

/* Whether so much more storage would leave the filesystem half of what it had. */
bool links_can_grow(struct fab_subnet *subnet, size_t size);

struct link_plan {
	lane_id producer, consumer;
	enum link_kind kind;
	size_t size;
	size_t least_size; /* with which it makes do if storage is short */
	bool is_backlog;   /* it has more slots than speed would want */
};

/* Makes a link, and leaves it in the consumer's inbox. */
int link_create(struct link *link, struct fab_subnet *subnet, const struct link_plan *plan);
int link_accept(struct link *link, struct fab_subnet *subnet, uint32_t index);

/* The storage goes with the second end. */
void link_close_producer(struct link *link, struct fab_subnet *subnet);
void link_close_consumer(struct link *link, struct fab_subnet *subnet);
void link_decline(struct fab_subnet *subnet, uint32_t index); /* one that was never accepted */

/* For the consumer: whether no more packets will come. */
bool link_is_abandoned(const struct link *link, struct fab_subnet *subnet);

/* Frees the storage of links whose processes were killed. */
void links_sweep(struct fab_subnet *subnet);

static inline bool link_is_open(const struct link *link)
{
	return link->packets;
}

static inline struct packet *link_packet(const struct link *link, uint32_t index)
{
	return &link->packets[index & link->mask];
}

static inline struct link_note *link_note(const struct link *link, uint32_t index)
{
	return &link->notes[index & link->mask];
}

/* ---- The producer ---- */

static inline uint32_t link_in_flight(const struct link *link)
{
	return link->next - link->reaped;
}

static inline bool link_is_full(const struct link *link)
{
	return link_in_flight(link) > link->mask;
}

/* Room for a packet and its payload. Nothing is taken until link_push(). */
struct link_room {
	struct packet *packet;
	char *payload;
	uint32_t data_spent; /* 0 unless the payload is spilled */
};

/*
 * In an idle link, a payload goes at the start, whose lines are warm. A short one goes on instead:
 * a line that the consumer has just read is slow to take from it while it watches.
 */
static inline uint32_t link_idle_place(const struct link *link, uint32_t size)
{
	return size <= WATCHED_BYTES && link->data_at < WATCHED_AREA ? link->data_at : 0;
}

/* The payload starts `offset` into its message. */
static inline bool link_find_room(struct link *link, uint32_t offset, uint32_t size,
				  struct link_room *room)
{
	struct packet *packet = link_packet(link, link->next);
	uint32_t used = link->data_head - link->data_tail, at, skipped = 0;

	*room = (struct link_room){ packet, (char *)packet->bytes };
	if (unlikely(link_is_full(link)))
		return false;
	if (likely(size <= PACKET_BYTES && !offset))
		return true;

	size = align_up(size, CACHE_LINE);
	if (!used)
		link->data_at = link_idle_place(link, size);
	at = link->data_at;
	if (at + size > link->data_size) {
		skipped = link->data_size - at;
		at = 0;
	}
	if (used + skipped + size > link->data_size)
		return false;
	*room = (struct link_room){ packet, link->data + at, skipped + size };
	return true;
}

/* For writing even to a reader, which will store to each line: see link_dirty(). */
static inline void link_prefetch_data(const struct link *link, uint32_t at, uint32_t size)
{
	const char *end = link->data + MIN(at + size, link->data_size);

	for (const char *line = link->data + at; line < end; line += CACHE_LINE)
		prefetch_for_write(line);
}

/*
 * Fill in the payload first and the packet's fields just before this call: the consumer spins on
 * the packet, and takes its cache line back if the stores are far apart. is_filled is false if the
 * payload is room for a response.
 */
static inline void link_push(struct link *link, const struct link_room *room, uint32_t offset,
			     struct packet_head head, bool is_filled, void *sender,
			     uint32_t meaning)
{
	struct packet *packet = room->packet;
	uint32_t index = link->next++;

	link->last_spent = room->data_spent;
	if (room->data_spent) {
		packet->spilled.at = room->payload - link->data;
		packet->spilled.offset = offset;
		head.flags |= PACKET_SPILLED;
		link->data_head += room->data_spent;
		link->data_at += room->data_spent;
		if (link->data_at > link->data_size)
			link->data_at -= link->data_size;
	}
	/* One by one: a word put together in memory would be read back only after a stall. */
	packet->head.opcode = head.opcode;
	packet->head.flags = head.flags;
	packet->head.verdict = packet->head.detail = 0;
	packet->head.service = head.service;
	/* Pairs with the acquire in packet_is_at(): the stamp publishes packet and payload. */
	__atomic_store_n(&packet->head.stamp, (uint16_t)(index + 1), __ATOMIC_RELEASE);

	*link_note(link, index) = (struct link_note){ sender, link->data_head, meaning };
	/* Only in a stream: between lone messages the consumer would fetch the slot back. */
	if (head.flags & PACKET_IN_STREAM) {
		prefetch_for_write(link_packet(link, index + PREFETCH_DISTANCE));
		if (is_filled && room->data_spent - 1 < FAB_STREAM_THRESHOLD - 1)
			link_prefetch_data(link,
					   link->data_at + MIN(PREFETCH_DISTANCE * room->data_spent,
							       PREFETCH_BYTES),
					   room->data_spent);
	}
}

/* Takes in a count of consumed packets, which may be older news than we have. */
static inline void link_learn(struct link *link, uint32_t consumed)
{
	if ((int32_t)(consumed - link->acknowledged) > 0)
		link->acknowledged = consumed;
}

static inline void link_read_count(struct link *link, const _Atomic uint32_t *count)
{
	/* Pairs with the consumer's releases below: verdicts and responses are complete. */
	link_learn(link, atomic_load_explicit(count, memory_order_acquire));
}

/* Takes back the room of the packets before `end`, of which there is at least one. */
static inline void link_reap_until(struct link *link, uint32_t end)
{
	link->reaped = end;
	link->data_tail = link_note(link, end - 1)->data_end;
}

/* Asks for the lines of a packet's response, and of the answered packets that follow it. */
static inline void link_prefetch_responses(struct link *link, uint32_t index)
{
	const struct packet *packet = link_packet(link, index);
	uint32_t answered = link->acknowledged - index, size, at, end;

	if (link->fetched - index > answered)
		link->fetched = index;
	for (; link->fetched - index < MIN(answered, LINK_RUN); link->fetched++)
		prefetch_for_write(link_packet(link, link->fetched));
	if (!(packet->head.flags & PACKET_SPILLED) || packet->size >= FAB_STREAM_THRESHOLD)
		return;
	size = align_up(packet->size, CACHE_LINE);
	at = packet->spilled.at;
	end = at + MIN(answered * size, size + PREFETCH_BYTES);
	if (link->data_fetched - at <= end - at)
		at = link->data_fetched;
	link_prefetch_data(link, at, end - at);
	link->data_fetched = end;
}

/* The answers to a sender's packets in flight will be ignored. */
static inline void link_forget_sender(struct link *link, const void *sender)
{
	for (uint32_t index = link->reaped; index != link->next; index++)
		if (link_note(link, index)->sender == sender)
			link_note(link, index)->sender = NULL;
}

/* ---- The consumer ---- */

static inline bool packet_is_at(const struct packet *packet, uint32_t index)
{
	/* Pairs with the release in link_push(). */
	return __atomic_load_n(&packet->head.stamp, __ATOMIC_ACQUIRE) == (uint16_t)(index + 1);
}

/* The next packet, or NULL. */
static inline struct packet *link_peek(const struct link *link)
{
	uint32_t index = link->next;
	struct packet *packet = link_packet(link, index);

	return packet_is_at(packet, index) ? packet : NULL;
}

/* If a whole run of packets is there, asks for all their lines, which then travel together. */
static inline bool link_fetch_run(const struct link *link)
{
	const struct packet *first = link_packet(link, link->next);
	const struct packet *last = link_packet(link, link->next + LINK_RUN - 1);

	if (!packet_is_at(last, link->next + LINK_RUN - 1))
		return false;
	for (uint32_t i = 1; i < LINK_RUN - 1; i++)
		prefetch_for_write(link_packet(link, link->next + i));
	if (first->head.flags & last->head.flags & PACKET_SPILLED)
		link_prefetch_data(link, first->spilled.at,
				   MIN(last->spilled.at + 1 - first->spilled.at, PREFETCH_BYTES));
	return true;
}

static inline char *link_payload(const struct link *link, struct packet *packet)
{
	if (packet->head.flags & PACKET_SPILLED)
		return link->data + packet->spilled.at;
	return (char *)packet->bytes;
}

/* Before link_consume(). */
static inline void link_refuse(struct link *link, struct packet *packet, enum verdict verdict,
			       uint8_t detail)
{
	packet->head.verdict = verdict;
	packet->head.detail = detail;
	link->header->refusals++;
}

/*
 * A CPU takes lines from another's cache several at a time, but gives up its own shared copies one
 * by one. So in a stream, the last to read a line stores to it, which leaves no copy to share.
 */
static inline void link_dirty(struct packet *packet, char *payload, uint32_t size)
{
	if (!(packet->head.flags & PACKET_IN_STREAM))
		return;
	*(volatile uint32_t *)&packet->qkey = 0;
	if (size > PACKET_BYTES && size < FAB_STREAM_THRESHOLD)
		for (uint32_t at = 0; at < size; at += CACHE_LINE)
			((volatile char *)payload)[at] = 0;
}

static inline void link_consume(struct link *link)
{
	/* Pairs with link_read_count(): we are done with the slot and its data. */
	atomic_store_explicit(&link->header->consumed, ++link->next, memory_order_release);
}

static inline void link_announce(struct link *link)
{
	link->acknowledged = link->next;
	/* Pairs with link_read_count(). */
	atomic_store_explicit(&link->header->announced, link->next, memory_order_release);
}

#endif
