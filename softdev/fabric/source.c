// SPDX-License-Identifier: BSD-2-Clause
/* Accepting and serving the links from other processes. */
#include "softdev/fabric/source.h"

#include <anyverbs/diagnostics.h>

#include "softdev/fabric/express.h"
#include "softdev/fabric/folder.h"
#include "softdev/fabric/remote.h"
#include "softdev/fabric/responder.h"

#define STREAM_REST_NS 1500

struct source {
	struct fab_link link;
	struct fab_node *node;
	fab_node_id id;
	bool streaming;		    /* the last look found a packet */
	uint64_t rest_until;	    /* 0, or until when pollers leave the link alone */
	struct fab_landing landing; /* see fab_lands_on_link() */
};

static struct source sources[FAB_MAX_NODES];
static struct source *open_sources[FAB_MAX_NODES];
static uint32_t source_count;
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

void fab_source_pair(fab_node_id id)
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
		fab_source_pair(source->id);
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
	fab_source_pair(producer);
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

FAB_HOT_PATH bool fab_sources_serve(unsigned int batch)
{
	bool worked = false;

	if (unlikely(atomic_load_explicit(&fab.node->new_links, memory_order_relaxed)))
		accept_links();
	if (unlikely(atomic_load_explicit(&fab.node->offerer, memory_order_relaxed)))
		worked = fab_share_serve(atomic_exchange(&fab.node->offerer, 0));
	for (uint32_t i = 0; i < source_count; i++)
		worked |= serve_source(open_sources[i], batch);
	return worked;
}

bool fab_sources_await_tick(void)
{
	return accept_failed;
}

void fab_sources_tick(void)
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
}

void fab_sources_drop_receives(const struct fab_rq *rq, uint32_t qpn, bool flush)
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

void fab_sources_close(void)
{
	for (uint32_t i = 0; i < source_count; i++)
		fab_link_close(&open_sources[i]->link);
	fab_sources_forget();
}

void fab_sources_forget(void)
{
	while (source_count)
		*open_sources[--source_count] = (struct source){ 0 };
	accept_failed = false;
}
