/* SPDX-License-Identifier: BSD-2-Clause */
/* The EFA adapter: what it does once a driver has set its queues up. See ../queues.h for the rules.
 */
#ifndef MODELS_EFA_EFA_H
#define MODELS_EFA_EFA_H

#include "common/rules/checks.h"
#include "softdev/models/efa/formats.h"
#include "softdev/models/queues.h"
#include "softdev/models/trace/doorbell.h"

enum {
	EFA_VENDOR_ID = 0x1d0f,
	EFA_PART_ID = 0xefa1,
	EFA_MTU = FAB_JUMBO_MTU,
	EFA_MAX_RDMA_SIZE = 1 << 30,
	EFA_MIN_SQ_DEPTH = 32,
	EFA_MAX_SQ_DEPTH = 4096,
	EFA_MAX_SQ_BYTES = EFA_MAX_SQ_DEPTH * EFA_WQE_SMALL,
	EFA_MAX_BATCH = 16, /* of 64-byte units that one SQ doorbell may announce */
	EFA_MAX_RQ_DEPTH = 32768,
	EFA_RECEIVE_SGES = 3,
	EFA_MAX_CQ_DEPTH = 1 << 15, /* the admin command has 16 bits for it */
	EFA_MAX_SUB_CQS = 2,
	EFA_MAX_AH = 8192,
	EFA_MAX_COUNT = INT32_MAX, /* of a completion counter, which then wraps */
};

#define EFA_PAGE_SIZES UINT64_C(0xfffff000)

/* ---- adapter.c ---- */

struct efa_tally {
	uint64_t requests, bytes, errors;
};

struct efa_destination {
	struct fab_address address;
	uint32_t pd;
	uint32_t references;
};

struct efa_adapter {
	struct model model;
	uint64_t shuffle; /* the next SRD QP's, or 0 unless `anyverbs run --reorder` asks */
	uint32_t cqs_made;
	struct efa_tally sent[EFA_OP_COUNT], received;

	unsigned int destinations_end;
	struct efa_destination destinations[EFA_MAX_AH]; /* by AH number */
};

void efa_adapter_open(struct efa_adapter *adapter, const struct fab_port *port); /* a zeroed one */
void efa_adapter_close(struct efa_adapter *adapter);

/* As on the device, a PD has one number for each destination. */
int efa_ah_get(struct efa_adapter *adapter, uint32_t pd, const union ibv_gid *gid,
	       uint16_t *number);
void efa_ah_put(struct efa_adapter *adapter, uint16_t number);

/* With the model locked. */
bool efa_ah_resolve(const struct efa_adapter *adapter, uint32_t pd, uint16_t number,
		    struct fab_address *address);

/* An EFA port has a LID too, which programs never see: it names the sender of a message. */
uint16_t efa_ah_find(const struct efa_adapter *adapter, uint32_t pd, uint16_t lid);

static inline uint32_t efa_doorbell_read(const struct model_memory *doorbell)
{
	return le32toh(model_load(doorbell, 0));
}

/* ---- cq.c ---- */

struct efa_cq {
	struct model_cq base; /* the caller sets its events and notify */
	struct model_memory entries, doorbell;
	uint32_t depth; /* of each sub-CQ */
	uint32_t sub_cqs, entry_size;
	bool reports_gid, long_ids;
	bool stays_armed; /* the provider repeats a request for an event in every doorbell */
	bool is_trapped;  /* every store to its doorbell comes through efa_cq_ring() */

	uint32_t number;
	struct trace_doorbell trap;
	unsigned int users; /* queues ever assigned, which take the sub-CQs in turn */
	uint32_t produced[EFA_MAX_SUB_CQS], total;
	int64_t demand[EFA_MAX_SUB_CQS]; /* how many completions its queues can leave unread */
	uint32_t last_doorbell;
};

int efa_cq_start(struct efa_adapter *adapter, struct efa_cq *cq);
void efa_cq_stop(struct efa_cq *cq);

/* For whoever traps a store to the doorbell, as for a QP's. It takes the lock. */
void efa_cq_ring(struct efa_cq *cq, __le32 word);

/* A queue that holds so many requests joins the sub-CQ or, if they are negative, leaves it. */
void efa_cq_add_demand(struct efa_cq *cq, unsigned int sub_cq, int64_t requests);

/* ---- qp.c ---- */

struct efa_queue {
	struct model_memory entries, doorbell;
	struct efa_cq *cq;

	unsigned int sub_cq;
	struct trace_doorbell trap;
	uint16_t traced, rung;
};

struct efa_qp {
	struct model_qp base; /* the caller sets the depths: in WQEs, and in descriptors */
	struct efa_queue sq, rq;
	uint32_t pd;
	uint32_t wqe_size;
	uint32_t max_receives;
	bool srd;
	bool long_ids;
	bool unsolicited_writes;

	struct efa_adapter *adapter;
	bool first_phase;
	bool learns_phase;
};

static inline struct efa_qp *efa_qp_of(const struct model_qp *base)
{
	return container_of(base, struct efa_qp, base);
}

int efa_qp_start(struct efa_adapter *adapter, struct efa_qp *qp);
void efa_qp_stop(struct efa_qp *qp);
int efa_qp_modify(struct efa_qp *qp, const struct ibv_qp_attr *attr, int mask);
void efa_sq_ring(struct efa_qp *qp, __le32 word);
void efa_rq_ring(struct efa_qp *qp, __le32 word);
void efa_qp_read_wqe(const struct efa_qp *qp, uint16_t index, struct efa_wqe *wqe);

/* SRD follows UD's rules, but also takes rnr_retry on its way from RTR to RTS. */
static inline int efa_qp_mask_as_ud(const struct efa_qp *qp, enum ibv_qp_state from,
				    enum ibv_qp_state to, int mask)
{
	return qp->srd && from == IBV_QPS_RTR && to == IBV_QPS_RTS ? mask & ~IBV_QP_RNR_RETRY
								   : mask;
}

/* ---- shapes.c: checks like those of common/rules/checks.h, before a queue is started ---- */

int efa_rules_cq(struct rules_refusal *why, const struct efa_cq *cq, uint32_t sub_cqs);
int efa_rules_qp(struct rules_refusal *why, const struct efa_qp *qp, uint8_t service_level);

/* These also set the queue's depth, and the size of a WQE. */
int efa_rules_sq(struct rules_refusal *why, struct efa_qp *qp, uint32_t depth, uint32_t bytes);
int efa_rules_rq(struct rules_refusal *why, struct efa_qp *qp, uint32_t bytes);

/* ---- rq.c and wqe.c ---- */

extern const struct model_rq_format efa_rq_format;

struct efa_rqe efa_qp_read_rqe(const struct efa_qp *qp, uint16_t index);

/* A WQE that the device refuses is explained, and becomes a request that fails. */
void efa_wqe_decode(const struct efa_qp *qp, const struct efa_wqe *wqe, bool phase,
		    struct fab_request *request);

/* ---- describe.c: the model's lines in a trace ---- */

void efa_describe_sq_doorbell(struct efa_qp *qp, uint32_t value);
void efa_describe_rq_doorbell(struct efa_qp *qp, uint32_t value);
void efa_describe_cq_doorbell(const struct efa_cq *cq, uint32_t value);
void efa_describe_cqe(const struct efa_cq *cq, unsigned int sub_cq, const struct efa_cqe *cqe);

#endif
