// SPDX-License-Identifier: BSD-2-Clause
/* The shapes that the device allows its queues, whichever driver asks for them. */
#include <errno.h>

#include "softdev/models/efa/efa.h"

enum {
	MAX_SERVICE_LEVEL = 15
};

static bool is_power_of_two(uint32_t value)
{
	return value == round_up_to_power_of_two(value);
}

int efa_rules_cq(struct rules_refusal *why, const struct efa_cq *cq, uint32_t sub_cqs)
{
	if (cq->entry_size != EFA_CQE_LARGE && (cq->entry_size != EFA_CQE_SMALL || cq->reports_gid))
		return rules_refuse(why, EINVAL, RULE_EFA_CQ_ENTRY_SIZE,
				    "cq_entry_size is %u; it must be 32, or 16 without SGIDs",
				    cq->entry_size);
	if (cq->sub_cqs != sub_cqs)
		return rules_refuse(why, EINVAL, RULE_EFA_CQ_SUB_CQS,
				    "num_sub_cqs is %u; it must be %u", cq->sub_cqs, sub_cqs);
	if (!is_power_of_two(cq->depth))
		return rules_refuse(why, EINVAL, RULE_EFA_CQ_DEPTH,
				    "cqe is %u; the provider must round it up to a power of two",
				    cq->depth);
	return 0;
}

int efa_rules_qp(struct rules_refusal *why, const struct efa_qp *qp, uint8_t service_level)
{
	if (qp->long_ids && !qp->sq.cq->long_ids)
		return rules_refuse(
			why, EINVAL, RULE_EFA_QP_ID_WIDTH,
			"the QP has 64-bit request ids; its send_cq must have them too");
	return rules_range(why, RULE_EFA_SERVICE_LEVEL, "sl", service_level, 0, MAX_SERVICE_LEVEL);
}

/* No field gives the size of a WQE: it follows from the ring's size and depth. */
int efa_rules_sq(struct rules_refusal *why, struct efa_qp *qp, uint32_t depth, uint32_t bytes)
{
	if (depth < EFA_MIN_SQ_DEPTH || !is_power_of_two(depth))
		return rules_refuse(
			why, EINVAL, RULE_EFA_SQ_DEPTH,
			"max_send_wr is %u; the provider must round it up to a power of "
			"two, of at least %u",
			depth, EFA_MIN_SQ_DEPTH);
	qp->base.sq.depth = depth;
	qp->wqe_size = bytes / depth == EFA_WQE_LARGE ? EFA_WQE_LARGE : EFA_WQE_SMALL;
	if (bytes != (uint64_t)depth * qp->wqe_size || bytes > EFA_MAX_SQ_BYTES)
		return rules_refuse(
			why, EINVAL, RULE_EFA_SQ_SIZE,
			"sq_ring_size is %u; it must be %u WQEs of 64 or 128 bytes, and at "
			"most %u",
			bytes, depth, EFA_MAX_SQ_BYTES);
	return 0;
}

int efa_rules_rq(struct rules_refusal *why, struct efa_qp *qp, uint32_t bytes)
{
	qp->base.rq.depth = bytes / sizeof(struct efa_rqe);
	if (bytes && (bytes < sizeof(struct efa_rqe) || !is_power_of_two(bytes)))
		return rules_refuse(
			why, EINVAL, RULE_EFA_RQ_SIZE,
			"rq_ring_size is %u; it must hold a power of two of descriptors", bytes);
	return rules_range(why, RULE_EFA_RQ_DEPTH, "max_recv_wr times max_recv_sge, rounded up,",
			   qp->base.rq.depth, 0, EFA_MAX_RQ_DEPTH);
}
