/* SPDX-License-Identifier: BSD-2-Clause */
/* SRD endpoints and requests for the EFA tests and traced workload, which run on rdma-core too. */
#ifndef TESTS_EFA_FIXTURE_H
#define TESTS_EFA_FIXTURE_H

#include <infiniband/efadv.h>

#include "tests/support/cases.h"
#include "tests/support/dmabuf.h"
#include "tests/support/traffic.h"

/* Zero is the default in every field: an SRD QP with every operation, on a context of its own. */
struct srd_options {
	uint32_t depth, inline_size;
	uint16_t flags; /* of struct efadv_qp_init_attr */
	size_t size;
	bool signal_all;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq, *recv_cq;
};
#define SRD(...) (&(struct srd_options){ __VA_ARGS__ })

#define SRD_SGES 2

struct efadv_device_attr efa_attributes(struct ibv_context *context);

/* What srd_open() asks for, given the endpoint's PD and CQs. */
struct ibv_qp_init_attr_ex srd_attributes(const struct endpoint *e);

/* The QP is left in RESET. */
struct endpoint *srd_open(const struct srd_options *options);

struct pair {
	struct endpoint *a, *b;
};

/* Two endpoints that are ready, and aimed at each other. */
struct pair srd_pair(const struct srd_options *options);

/* Begins a signaled request, with the same offset on both sides, that lacks only its data. */
struct ibv_qp_ex *begin_request(struct endpoint *e, enum ibv_wr_opcode opcode, uint64_t id,
				size_t offset);
/* The whole request, with one SGE. */
void build_request(struct endpoint *e, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
		   uint32_t length);
/* A batch of just that request. */
void post_built(struct endpoint *e, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
		uint32_t length);

#endif
