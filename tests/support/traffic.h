/* SPDX-License-Identifier: BSD-2-Clause */
/* Work requests on an endpoint's memory, and checks on their completions. */
#ifndef TESTS_SUPPORT_TRAFFIC_H
#define TESTS_SUPPORT_TRAFFIC_H

#include "endpoint.h"
#include "random.h"

#define TEST_IMMEDIATE 0xa1b2c3d4

struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

struct ibv_sge endpoint_sge(const struct endpoint *endpoint, size_t offset, uint32_t length);

/* A signaled request with the same offset in both sides' memory. An atomic one adds 1. */
void request_init(struct request *request, const struct endpoint *endpoint,
		  enum ibv_wr_opcode opcode, uint64_t id, size_t offset, uint32_t length);
void request_aim(struct request *request, uint64_t remote_address, uint32_t rkey);

/* Returns the error, having checked that bad_wr names the request. */
int request_try_post(struct request *request, struct endpoint *endpoint);
#define request_post(request, endpoint) expect_ok(request_try_post(request, endpoint))

/* request_init() and request_post(). */
void post(struct endpoint *endpoint, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
	  uint32_t length);

/* To the endpoint's SRQ if it has one. */
int try_post_receive(struct endpoint *endpoint, uint64_t id, struct ibv_sge *sges, int count);
void post_receive(struct endpoint *endpoint, uint64_t id, size_t offset, uint32_t length);

/* If set, sees each completion that the calls below take. */
extern void (*completion_observer)(struct place place, const struct ibv_wc *wc);

struct ibv_wc next_completion_at(struct place place, struct ibv_cq *cq);
#define next_completion(cq) next_completion_at(HERE, cq)

/* The next completion must have this id and status. */
struct ibv_wc expect_completion_at(struct place place, struct ibv_cq *cq, uint64_t id,
				   enum ibv_wc_status status);
#define expect_completion(...) expect_completion_at(HERE, __VA_ARGS__)
#define expect_sent(endpoint, id) expect_completion((endpoint)->send_cq, id, IBV_WC_SUCCESS)
#define expect_received(endpoint, id) expect_completion((endpoint)->recv_cq, id, IBV_WC_SUCCESS)

void expect_no_completion_at(struct place place, struct ibv_cq *cq);
#define expect_no_completion(cq) expect_no_completion_at(HERE, cq)

static inline bool opcode_is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static inline bool opcode_returns_data(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_RDMA_READ || opcode_is_atomic(opcode);
}

static inline bool opcode_takes_receive(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

#endif
