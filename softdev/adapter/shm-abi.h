/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the shm provider and softdev's shm device add to the kernel's commands. Both live in one
 * process, so a response can hand over the address of a fabric object.
 */
#ifndef ADAPTER_SHM_ABI_H
#define ADAPTER_SHM_ABI_H

#include "softdev/steering/hash.h"
#include "softdev/transport/transport.h"

enum {
	SHM_ABI_VERSION = 2
};

/* The driver data in the response to creating a CQ, an SRQ, a QP or a WQ. */
struct shm_create_queue_response {
	uint64_t object; /* struct fab_cq *, struct fab_rq * or struct fab_qp * */
};

/* The driver data in the request for a QP that has an indirection table. */
struct shm_create_rss_request {
	uint64_t fields;
	uint32_t function, key_size;
	uint8_t key[FAB_HASH_KEY_SIZE];
};

/* The driver data in the response to creating an AH. */
struct shm_create_ah_response {
	struct fab_address address;
};

enum shm_methods {
	SHM_METHOD_PD_QUERY = 0x1000, /* of the PD object: succeeds if the handle is one */
	SHM_METHOD_DM_QUERY = 0x1000, /* of the DM object */
};

enum shm_attributes {
	SHM_ATTR_QUERY_HANDLE = 0x1000,	  /* both queries: idr */
	SHM_ATTR_DM_MMAP_OFFSET = 0x1001, /* DM allocation and query: out u64, in the command fd */
	SHM_ATTR_DM_LENGTH = 0x1002,	  /* DM query: out u64 */

	/* REG_MR: u32; if not 0, the region has no memory. Lower ids would mean driver data. */
	SHM_ATTR_MR_NULL = 0x1002,

	/* Counter creation. The words are the provider's memory, so that a read is one load. */
	SHM_ATTR_COUNTER_WORDS = 0x1000, /* u64: the address of completions, then errors */
	SHM_ATTR_COUNTER_TYPE = 0x1001,	 /* u32: enum ibv_comp_cntr_type */
};

#endif
