/* SPDX-License-Identifier: BSD-2-Clause */
/* One EFA queue pair with all that it needs. Uses nothing newer than rdma-core 44. */
#ifndef TESTS_EFA_MODEL_STATION_H
#define TESTS_EFA_MODEL_STATION_H

#include <infiniband/efadv.h>

#include "tests/support/cleanup.h"
#include "tests/support/diagnostics.h"
#include "tests/support/peer.h"
#include "tests/support/random.h"

#define STATION_TEST(test) cmocka_unit_test_teardown(test, cleanup_all)

enum {
	STATION_DEPTH = 64,
	STATION_MEMORY = 1 << 20,
	STATION_QKEY = 0x1234,
	GRH_SIZE = 40,
};

struct station_options {
	bool ud;
	bool writes;
	bool channel;
	bool gives_up; /* at once, on a target with no receive */
	uint16_t efa_flags;
	uint32_t max_inline;
};

struct station_address {
	uint64_t memory;
	uint32_t qp, rkey;
};

struct station {
	struct station_options options;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq_ex *cq;
	struct ibv_qp *qp;
	struct ibv_qp_ex *builder;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	uint8_t *memory;
	struct station_address target; /* itself, until it is aimed elsewhere */
};

/* The test owns what these make. station_start() is the three steps in a row. */
void station_open(struct station *station, struct station_options options);
void station_create_qp(struct station *station); /* and a CQ, unless there is one */
void station_enable(struct station *station);
void station_start(struct station *station, struct station_options options);

void station_adopt_cq(struct station *station, struct ibv_cq_ex *cq);
struct ibv_ah *station_create_ah(struct station *station, union ibv_gid gid);
void station_move(struct station *station, enum ibv_qp_state state);

/* Two stations of this process, aimed at each other. */
void station_start_pair(struct station *a, struct station *b, struct station_options options);

/* Aims at the station on the other side, which does the same. */
void station_meet(struct station *station, struct peer *peer);

/* A request is: begin, one of ibv_wr_send() and its kin, its data, finish. */
void station_begin(struct station *station, uint64_t id);
void station_set_data(struct station *station, size_t offset, uint32_t length);
void station_aim(struct station *station);
void station_finish(struct station *station);

void station_send(struct station *station, uint64_t id, size_t offset, uint32_t length);
void station_receive(struct station *station, uint64_t id, size_t offset, uint32_t length);

struct ibv_wc station_wait(struct station *station);
struct ibv_wc station_expect_at(struct place place, struct station *station, uint64_t id,
				enum ibv_wc_status status);
#define station_expect(...) station_expect_at(HERE, __VA_ARGS__)
void station_expect_nothing(struct station *station);

/* Ends stderr_capture_start(). The model must have explained a failure under this rule. */
void expect_rule(const char *rule);

#endif
