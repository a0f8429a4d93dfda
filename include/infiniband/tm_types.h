/* SPDX-License-Identifier: BSD-2-Clause */
/* The headers that start a message to a tag-matching SRQ. */
#ifndef INFINIBAND_TM_TYPES_H
#define INFINIBAND_TM_TYPES_H

#include <linux/types.h>
#include <stdint.h>

enum ibv_tmh_op {
	IBV_TMH_NO_TAG = 0,
	IBV_TMH_RNDV = 1,
	IBV_TMH_FIN = 2,
	IBV_TMH_EAGER = 3,
};

struct ibv_tmh {
	uint8_t opcode; /* enum ibv_tmh_op */
	uint8_t reserved[3];
	__be32 app_ctx;
	__be64 tag;
};

/* Follows the tag header of a rendezvous, and says where the receiver reads the data. */
struct ibv_rvh {
	__be64 va;
	__be32 rkey;
	__be32 len;
};

#endif
