/* SPDX-License-Identifier: BSD-2-Clause */
/* The capture's file. It says on stderr what it could not write, and never waits for a reader. */
#ifndef CAPTURE_PCAPNG_H
#define CAPTURE_PCAPNG_H

#include "tools/capture/frame.h"

struct pcapng {
	const char *name;
	int fd; /* -1 after a failure */
	uint32_t snaplen;
	uint32_t interfaces[2], interface_count; /* each its id + 1, by is_ethernet */
	uint64_t last_time_ns, dropped;
	off_t whole_size; /* of what has been written, without any part of a block */

	uint8_t *queue; /* of blocks, written up to `sent` */
	size_t sent, size;
};

/* Takes an open file that does not block, and queues the header. False if memory has run out. */
bool pcapng_start(struct pcapng *file, const char *name, int fd, uint32_t snaplen);

struct pcapng_packet {
	const uint8_t *bytes;
	uint32_t size; /* at most FRAME_MAX_SIZE */
	bool is_ethernet;
	uint64_t time_ns;
	const char *comment; /* or NULL */
};

void pcapng_add(struct pcapng *file, const struct pcapng_packet *packet);

/* Writes what the file will take now. Returns whether more is waiting. */
bool pcapng_flush(struct pcapng *file);

/* Writes the rest, for as long as the reader goes on reading. */
void pcapng_end(struct pcapng *file);

#endif
