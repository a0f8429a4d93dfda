/* SPDX-License-Identifier: BSD-2-Clause */
/* The headers and checksums around a transport's packet, on InfiniBand and on RoCE v2. */
#ifndef CAPTURE_FRAME_H
#define CAPTURE_FRAME_H

#include "softdev/capture/record.h"
#include "softdev/steering/frame.h"

enum {
	FRAME_MAX_SIZE = FAB_FRAME_ROOM, /* EFA's longest datagram fits too, with its headers */
};

/* The fields of a BTH that differ between packets. */
struct bth {
	uint8_t opcode;
	bool solicited, wants_ack;
	uint32_t psn;
};

struct frame {
	const struct capture_path *path;
	const struct capture_end *source, *destination;
	size_t size, network_at, transport_at;
	uint8_t bytes[FRAME_MAX_SIZE];
};

/* An answer goes the path backwards. Extended headers come next, and then the payload. */
void frame_start(struct frame *frame, const struct capture_path *path, bool is_answer,
		 struct bth bth);

/* Adds a big-endian number of `size` bytes. */
void frame_add(struct frame *frame, uint64_t value, size_t size);
void frame_add_bytes(struct frame *frame, const void *bytes, size_t size);

/* Pads it, and fills in lengths and checksums. A CRC that lies past `kept` bytes is left out. */
void frame_finish(struct frame *frame, size_t kept);

#endif
