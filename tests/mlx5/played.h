/* SPDX-License-Identifier: BSD-2-Clause */
/* Plays the firmware of an adapter that bonds its ports, copies memory and has indirect keys. */
#ifndef TESTS_MLX5_PLAYED_H
#define TESTS_MLX5_PLAYED_H

#include "pair.h"

#define PLAYED_KEY 0x123400

/* What the calls of <infiniband/mlx5dv/traffic.h> need. */
enum traffic_feature {
	CHANGES_SOURCE_PORTS,
	MAPS_AHS,
	EXTENDS_QPS,
	HAS_QOS,
	SCHEDULES_SQS,
	SHARES_BANDWIDTH,
	LIMITS_BANDWIDTH,
	SCHEDULES_QPS,
	HAS_QUEUE_GROUPS,
	HAS_ARBITERS,
	HAS_ROUND_ROBIN,
	RESETS_STREAMS,
	TRAFFIC_FEATURES,
};

#define ALL_TRAFFIC_FEATURES ((1U << TRAFFIC_FEATURES) - 1)

/* What signatures and crypto need. */
enum key_feature {
	SIGNS,
	NAMES_DOMAINS,
	HAS_CRC32C,
	HAS_CRC64,
	HAS_4048,
	DRAINS,
	HAS_CRYPTO,
	ENCRYPTS_ONE_BLOCK,
	ENCRYPTS_MANY_BLOCKS,
	HAS_DEKS,
	HAS_LOGINS,
	IS_OPERATIONAL,
	IS_COMMISSIONED,
	IMPORTS_WRAPPED,
	KEY_FEATURES,
};

#define ALL_KEY_FEATURES ((1U << KEY_FEATURES) - 1)

/* What the kernel was told of a QP. */
struct played_qp {
	const void *ring; /* for sends, if it has no receive queue */
	const __be32 *record;
	uint32_t blocks, number;
};

struct firmware {
	uint8_t log_longest_copy;
	bool any_qp_copies, enabled_qp_copies;
	uint8_t bond_ports, given_port; /* the bond sends each port's traffic on the other */
	bool is_bonded, has_affinity, moves_in_rts;
	uint8_t status;	      /* with which it refuses commands on objects */
	uint32_t traffic;     /* a bit for each enum traffic_feature */
	unsigned int objects; /* how many elements and mappings exist */
	uint32_t keys;	      /* a bit for each enum key_feature */
	bool matches_tags;    /* and compresses CQEs */
	bool holds_qps;	      /* they never reach RTS, so the model leaves their entries alone */
	uint8_t object_state, qp_state; /* what queries say */
	uint16_t next_block;		/* that the adapter would execute */
	struct played_qp last_qp;
	uint32_t user_index, srq_user_index; /* the last of each that was created */
	bool prints; /* each command that it plays or that makes an object */
};

/* It lasts until the test ends, and may be changed meanwhile. */
struct firmware *play_firmware(struct firmware firmware);

/* Takes the endpoint's QP, of any type, to the state that follows its own. */
void endpoint_step(struct endpoint *e, enum ibv_qp_state state);

/* An endpoint whose QP is in RTS and has these operations. NULL and errno if there is no such QP.
 */
struct endpoint *try_direct_qp(struct ibv_pd *pd, enum ibv_qp_type type, uint64_t operations,
			       uint32_t inline_size);

/* Two RC endpoints, of which the first has these operations and creation flags. */
struct pair direct_pair(struct ibv_pd *pd, uint64_t operations, uint32_t flags);

#define SIGNALED_INLINE (IBV_SEND_SIGNALED | IBV_SEND_INLINE)

/* Posts one request, which the call builds on `dv`, and gives the batch's result. */
#define POST_DIRECT(e, flags, call)                                                                \
	({                                                                                         \
		struct ibv_qp_ex *ex = ibv_qp_to_qp_ex((e)->qp);                                   \
		struct mlx5dv_qp_ex *dv = mlx5dv_qp_ex_from_ibv_qp_ex(ex);                         \
                                                                                                   \
		ibv_wr_start(ex);                                                                  \
		ex->wr_id = 1;                                                                     \
		ex->wr_flags = (flags);                                                            \
		(void)dv;                                                                          \
		call;                                                                              \
		ibv_wr_complete(ex);                                                               \
	})

struct mlx5dv_mkey *own_mkey(struct ibv_pd *pd, uint32_t flags, uint16_t entries);

/* The model refuses these entries. This makes a success of its completion, and polls that. */
struct ibv_wc complete_as_adapter(const struct endpoint *e);

/* For a CQ that the model never writes to, and that has been polled empty. Sets the owner bit. */
void write_cqe(struct ibv_cq *cq, struct mlx5_cqe64 cqe);

/* These take a send ring of so many blocks. The second gives how many the entry has. */
uint8_t ring_opcode(const void *ring, uint32_t blocks, uint32_t block);
uint32_t print_ring_entry(const void *ring, uint32_t blocks, uint32_t block);

#endif
