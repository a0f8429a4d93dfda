/* SPDX-License-Identifier: BSD-2-Clause */
/* A sender and its target on any transport, which take requests through either interface. */
#ifndef TESTS_MLX5_PAIR_H
#define TESTS_MLX5_PAIR_H

#include "fixture.h"

#define TEST_DC_KEY 0x1122334455667788

enum {
	SEND_OPS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	WRITE_OPS = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
	FETCH_OPS = IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
		    IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
	KEY_OPS = IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_SEND_WITH_INV,
};

/* What the sender is: IBV_QPT_DRIVER for DC, or IBV_QPT_XRC_SEND, or both ends' type. */
#define PAIR(...) pair_open(&(struct endpoint_options){ __VA_ARGS__ })

struct pair {
	struct endpoint *a, *b;
	struct ibv_qp_ex *builder; /* a's, if it was given send_ops */
	uint32_t srq_number;	   /* b's, for XRC */
	struct ibv_ah *ah;	   /* for DC */
};

struct pair pair_open(const struct endpoint_options *options);

/* Posts a list on a, by ibv_wr_ calls if it has them, and addresses each request to b. */
int pair_try_post(const struct pair *pair, struct ibv_send_wr *wr);

/* Turns one request into ibv_wr_ calls, all but those for its address. */
void build_request(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr);

/* A CQ with 128-byte entries, which carry payloads of up to 64 bytes. */
struct ibv_cq_ex *wide_cq(struct ibv_context *context, uint32_t cqe, uint64_t wc_flags);

#endif
