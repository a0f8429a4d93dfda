/* SPDX-License-Identifier: BSD-2-Clause */
/* The hash by which receive-side scaling chooses a queue. */
#ifndef STEERING_HASH_H
#define STEERING_HASH_H

#include "softdev/steering/frame.h"

enum {
	FAB_HASH_KEY_SIZE = 40
};

/* As ConnectX numbers them. */
enum fab_hash_field {
	FAB_HASH_SOURCE_IP = 1 << 0,
	FAB_HASH_TARGET_IP = 1 << 1,
	FAB_HASH_SOURCE_PORT = 1 << 2,
	FAB_HASH_TARGET_PORT = 1 << 3,
	FAB_HASH_SPI = 1 << 4,
};

/* Toeplitz, over those of the fields that a frame has. */
struct fab_hash {
	unsigned int fields;
	bool of_ipv6, of_udp;
	bool is_symmetric;
	uint8_t key[FAB_HASH_KEY_SIZE];
};

struct fab_hash_result {
	uint32_t value;
	bool has_addresses;
	uint8_t protocol; /* whose ports or SPI went into it, or 0 */
};

#pragma GCC visibility push(default)

/* Of a parsed frame's outer headers. */
struct fab_hash_result fab_frame_hash(const struct fab_hash *hash, const struct fab_frame *frame);

#pragma GCC visibility pop

#endif
