// SPDX-License-Identifier: BSD-2-Clause
/* By draft-ietf-opsawg-pcapng, in this machine's byte order. */
#include "tools/capture/pcapng.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util.h"

enum {
	QUEUE_SIZE = 32 << 20, /* how far a reader may fall behind */
	FLUSH_SIZE = 256 << 10,
	BLOCK_ROOM = FRAME_MAX_SIZE + 512, /* for a packet, its comment and its interface */
	READER_PATIENCE_MS = 2000,

	SECTION_BLOCK = 0x0a0d0d0a,
	INTERFACE_BLOCK = 1,
	PACKET_BLOCK = 6,
	BYTE_ORDER_MAGIC = 0x1a2b3c4d,

	OPTION_END = 0,
	OPTION_COMMENT = 1,
	OPTION_INTERFACE_NAME = 2,
	OPTION_APPLICATION = 4,
	OPTION_TIME_RESOLUTION = 9,

	LINKTYPE_ETHERNET = 1,
	/* Wireshark reads InfiniBand only inside Endace's record format, which ibdump uses too. */
	LINKTYPE_ERF = 197,
	ERF_INFINIBAND = 21,
	ERF_VARYING_LENGTH = 0x04,
};

struct erf_header {
	uint64_t time; /* little-endian seconds, with 32 bits of fraction */
	uint8_t type, flags;
	uint16_t record_length, losses, wire_length; /* big-endian */
};

/* ---- Blocks ---- */

static void add_padded(struct pcapng *file, const void *bytes, size_t size)
{
	memset(file->queue + file->size + align_down(size, 4), 0, 4);
	memcpy(file->queue + file->size, bytes, size);
	file->size += align_up(size, 4);
}

static void add_word(struct pcapng *file, uint32_t word)
{
	add_padded(file, &word, sizeof(word));
}

static void add_halves(struct pcapng *file, uint16_t first, uint16_t second)
{
	add_padded(file, (uint16_t[]){ first, second }, sizeof(uint32_t));
}

static void add_text(struct pcapng *file, uint16_t option, const char *text)
{
	add_halves(file, option, strlen(text));
	add_padded(file, text, strlen(text));
}

static size_t start_block(struct pcapng *file, uint32_t type)
{
	size_t start = file->size;

	add_word(file, type);
	add_word(file, 0);
	return start;
}

static void end_block(struct pcapng *file, size_t start)
{
	uint32_t length = file->size + sizeof(length) - start;

	memcpy(file->queue + start + sizeof(length), &length, sizeof(length));
	add_word(file, length);
}

static uint32_t prefix_size(bool is_ethernet)
{
	return is_ethernet ? 0 : sizeof(struct erf_header);
}

static void add_erf_header(struct pcapng *file, uint32_t kept, uint32_t size)
{
	uint64_t seconds = file->last_time_ns / NS_PER_SEC, rest = file->last_time_ns % NS_PER_SEC;
	struct erf_header header = { .time = htole64(seconds << 32 | (rest << 32) / NS_PER_SEC),
				     .type = ERF_INFINIBAND,
				     .flags = ERF_VARYING_LENGTH,
				     .record_length = htobe16(sizeof(header) + kept),
				     .wire_length = htobe16(size) };

	add_padded(file, &header, sizeof(header));
}

/* Runs inside this one may use either link, so each is described at its first packet. */
static uint32_t interface_of(struct pcapng *file, bool is_ethernet)
{
	size_t start;

	if (file->interfaces[is_ethernet])
		return file->interfaces[is_ethernet] - 1;
	start = start_block(file, INTERFACE_BLOCK);
	add_halves(file, is_ethernet ? LINKTYPE_ETHERNET : LINKTYPE_ERF, 0);
	add_word(file, file->snaplen + prefix_size(is_ethernet));
	add_text(file, OPTION_INTERFACE_NAME, is_ethernet ? "ethernet" : "infiniband");
	add_halves(file, OPTION_TIME_RESOLUTION, 1);
	add_padded(file, &(uint8_t){ 9 }, 1); /* nanoseconds */
	add_halves(file, OPTION_END, 0);
	end_block(file, start);
	file->interfaces[is_ethernet] = ++file->interface_count;
	return file->interface_count - 1;
}

bool pcapng_start(struct pcapng *file, const char *name, int fd, uint32_t snaplen)
{
	size_t start;

	*file = (struct pcapng){ name, fd, snaplen, .queue = malloc(QUEUE_SIZE) };
	if (!file->queue)
		return false;
	start = start_block(file, SECTION_BLOCK);
	add_word(file, BYTE_ORDER_MAGIC);
	add_halves(file, 1, 0);
	add_padded(file, &(int64_t){ -1 }, sizeof(int64_t)); /* its length is unknown */
	add_text(file, OPTION_APPLICATION, "anyverbs " ANYVERBS_VERSION);
	add_halves(file, OPTION_END, 0);
	end_block(file, start);
	return true;
}

static bool make_room(struct pcapng *file)
{
	if (file->size - file->sent >= FLUSH_SIZE)
		pcapng_flush(file);
	if (file->sent >= QUEUE_SIZE / 4) {
		memmove(file->queue, file->queue + file->sent, file->size - file->sent);
		file->size -= file->sent;
		file->sent = 0;
	}
	return QUEUE_SIZE - file->size >= BLOCK_ROOM;
}

void pcapng_add(struct pcapng *file, const struct pcapng_packet *packet)
{
	uint32_t prefix = prefix_size(packet->is_ethernet), interface, kept;
	size_t start;

	if (file->fd < 0)
		return;
	if (!make_room(file)) {
		file->dropped++;
		return;
	}
	kept = MIN(packet->size, file->snaplen);
	/* Two processes may arrive in another order than they read the clock in. */
	file->last_time_ns = MAX(file->last_time_ns, packet->time_ns);
	interface = interface_of(file, packet->is_ethernet);
	start = start_block(file, PACKET_BLOCK);
	add_word(file, interface);
	add_word(file, file->last_time_ns >> 32);
	add_word(file, file->last_time_ns);
	add_word(file, prefix + kept);
	add_word(file, prefix + packet->size);
	if (prefix)
		add_erf_header(file, kept, packet->size);
	add_padded(file, packet->bytes, kept);
	if (packet->comment) {
		add_text(file, OPTION_COMMENT, packet->comment);
		add_halves(file, OPTION_END, 0);
	}
	end_block(file, start);
}

/* ---- Writing ---- */

/* A regular file takes all of the queue or fails, so for it the queue starts with a block. */
static bool cut_to_whole_blocks(const struct pcapng *file)
{
	size_t whole = 0;
	uint32_t length;

	for (;; whole += length) {
		memcpy(&length, file->queue + whole + sizeof(length), sizeof(length));
		if (whole + length > file->sent)
			return !ftruncate(file->fd, file->whole_size + (off_t)whole);
	}
}

static void give_up(struct pcapng *file, const char *why)
{
	bool is_seekable = lseek(file->fd, 0, SEEK_CUR) > 0;

	fprintf(stderr, "anyverbs: --capture: %s ends early%s: %s\n", file->name,
		is_seekable && !cut_to_whole_blocks(file) ? ", within a packet" : "", why);
	close(file->fd);
	file->fd = -1;
}

bool pcapng_flush(struct pcapng *file)
{
	while (file->fd >= 0 && file->sent < file->size) {
		ssize_t written =
			write(file->fd, file->queue + file->sent, file->size - file->sent);

		if (written >= 0)
			file->sent += written;
		else if (errno == EAGAIN)
			return true;
		else if (errno != EINTR)
			give_up(file, errno == EPIPE ? "its reader has left" : strerror(errno));
	}
	file->whole_size += (off_t)file->size;
	file->sent = file->size = 0;
	return false;
}

void pcapng_end(struct pcapng *file)
{
	/* Some readers refuse a file that has no interface. */
	if (!file->interface_count)
		interface_of(file, true);
	while (pcapng_flush(file))
		if (!poll(&(struct pollfd){ file->fd, POLLOUT }, 1, READER_PATIENCE_MS))
			give_up(file, "its reader has stopped reading");
	if (file->dropped)
		fprintf(stderr,
			"anyverbs: --capture: %s lacks %" PRIu64
			" packets: its reader fell behind\n",
			file->name, file->dropped);
	if (file->fd >= 0 && close(file->fd))
		fprintf(stderr, "anyverbs: --capture: %s may end early: %m\n", file->name);
	free(file->queue);
}
