/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A link carries requests one way between two processes, for all their QPs. The consumer answers in
 * place and never needs room of its own, so links cannot deadlock.
 */
#ifndef FABRIC_LINK_H
#define FABRIC_LINK_H

#include <string.h>

#include "softdev/fabric/node.h"

/* What the producer remembers of a packet in flight. */
struct fab_note {
	struct fab_qp *qp; /* NULL once the QP has lost interest */
	uint32_t data_spent;
};

/* One end of a link. */
struct fab_link {
	struct fab_link_header *header; /* NULL while closed */
	struct fab_packet *packets;
	struct fab_note *notes;
	char *data;
	uint32_t mask;
	uint32_t next; /* the packet to produce, or to consume */

	/* The producer's alone */
	uint32_t reaped;
	uint32_t data_size, data_used, data_next;
	uint32_t max_fragment;

	size_t file_size;
};

/* The producer makes the link and tells the consumer, which then accepts every new one. */
int fab_link_create(struct fab_link *link, fab_node_id consumer);
bool fab_link_is_for_us(const char *name, fab_node_id *producer);
int fab_link_accept(struct fab_link *link, const char *name);
void fab_link_close(struct fab_link *link);

/* Removes links that their consumer did not live to accept. */
void fab_links_sweep(void);

static inline uint32_t fab_link_in_flight(const struct fab_link *link)
{
	return link->next - link->reaped;
}

static inline bool fab_link_is_full(const struct fab_link *link)
{
	return fab_link_in_flight(link) > link->mask;
}

/*
 * Finds room for a packet and its payload, which starts `offset` into its message. Returns where
 * the payload goes, or NULL. Nothing is taken until fab_link_push().
 */
static inline void *fab_link_prepare(struct fab_link *link, struct fab_packet *packet,
				     uint32_t offset, uint32_t size)
{
	struct fab_note *note = &link->notes[link->next & link->mask];
	uint32_t at, skipped = 0;

	if (unlikely(fab_link_is_full(link)))
		return NULL;
	note->data_spent = 0;
	if (size <= FAB_PACKET_BYTES && !offset)
		return packet->bytes;

	size = align_up(size, FAB_LINE);
	if (!link->data_used)
		link->data_next = 0;
	at = link->data_next;
	if (at + size > link->data_size) {
		skipped = link->data_size - at;
		at = 0;
	}
	if (link->data_used + skipped + size > link->data_size)
		return NULL;
	note->data_spent = skipped + size;
	packet->flags |= FAB_PACKET_SPILLED;
	packet->spilled.at = at;
	packet->spilled.offset = offset;
	return link->data + at;
}

static inline void fab_link_push(struct fab_link *link, const struct fab_packet *packet,
				 struct fab_qp *qp)
{
	const size_t body = offsetof(struct fab_packet, opcode);
	struct fab_packet *slot = &link->packets[link->next & link->mask];
	struct fab_note *note = &link->notes[link->next & link->mask];

	/* Built elsewhere and copied at once: the consumer's spinning steals a half-written line.
	 */
	memcpy((char *)slot + body, (const char *)packet + body, sizeof(*slot) - body);
	/* Pairs with the acquire in fab_link_peek(): the stamp publishes packet and payload. */
	__atomic_store_n(&slot->stamp, (uint16_t)++link->next, __ATOMIC_RELEASE);

	note->qp = qp;
	link->data_used += note->data_spent;
	link->data_next += note->data_spent;
	if (link->data_next > link->data_size)
		link->data_next -= link->data_size;
}

static inline uint32_t fab_link_consumed(const struct fab_link *link)
{
	/* Pairs with the release in fab_link_acknowledge(): verdicts and responses are complete. */
	return atomic_load_explicit(&link->header->consumed, memory_order_acquire);
}

/* The consumer's next packet, or NULL. */
static inline struct fab_packet *fab_link_peek(const struct fab_link *link)
{
	struct fab_packet *packet = &link->packets[link->next & link->mask];

	/* Pairs with the release in fab_link_push(). */
	if (__atomic_load_n(&packet->stamp, __ATOMIC_ACQUIRE) != (uint16_t)(link->next + 1))
		return NULL;
	return packet;
}

static inline void fab_link_acknowledge(struct fab_link *link)
{
	/* Pairs with the acquire in fab_link_consumed(): we are done with the slots and the data.
	 */
	atomic_store_explicit(&link->header->consumed, link->next, memory_order_release);
}

static inline void *fab_packet_payload(const struct fab_link *link, struct fab_packet *packet)
{
	return packet->flags & FAB_PACKET_SPILLED ? link->data + packet->spilled.at
						  : (char *)packet->bytes;
}

static inline uint32_t fab_packet_offset(const struct fab_packet *packet)
{
	return packet->flags & FAB_PACKET_SPILLED ? packet->spilled.offset : 0;
}

#endif
