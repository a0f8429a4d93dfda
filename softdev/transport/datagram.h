/* SPDX-License-Identifier: BSD-2-Clause */
/* The UD transport. A datagram is one packet, and completes once it is on its link. */
#ifndef TRANSPORT_DATAGRAM_H
#define TRANSPORT_DATAGRAM_H

#include "softdev/transport/peer.h"

/* ---- datagram.c ---- */

/* As qp_transmit(), for the requests before `end`. */
bool datagrams_transmit(struct fab_qp *qp, uint32_t end);

/* Delivers up to `batch` of a peer's datagrams, of which there is at least one. */
bool datagrams_serve(struct peer *peer, int batch);
bool datagrams_serve_tapped(struct peer *peer, int batch);

/* ---- grh.c: the 40 bytes before a global datagram's data ---- */

enum {
	GRH_BYTES = sizeof(struct ibv_grh)
};

/* Returns the SL that the receiver is to see. */
uint8_t grh_write(void *grh, const struct fab_request *request, bool ethernet);
union ibv_gid grh_destination(const void *grh, uint8_t sl, bool ethernet);
struct fab_address grh_read(const void *grh, uint8_t sl, bool ethernet); /* with no LID or SL */

/* ---- backlog.c ---- */

enum room_result {
	ROOM_FOUND,
	ROOM_SOON,	   /* its consumer is at work */
	ROOM_BACKLOG_FULL, /* the datagram is lost */
	ROOM_NO_LINK,	   /* likewise */
};

/* For when the link of datagrams has no room for a payload, or is not open. */
enum room_result backlog_make_room(struct peer *peer, uint32_t size);

void backlog_tick(struct peer *peer);

#endif
