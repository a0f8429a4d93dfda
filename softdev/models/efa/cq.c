// SPDX-License-Identifier: BSD-2-Clause
/* Writes CQEs, and reads a CQ's doorbell. */
#include <anyverbs/diagnostics.h>

#include "common/rules/rules.h"
#include "softdev/models/efa/efa.h"
#include "softdev/models/trace/trace.h"

static struct efa_cq *cq_of(struct model_cq *base)
{
	return container_of(base, struct efa_cq, base);
}

/*
 * A poll rings the doorbell too, and may overwrite a request for an event before we have looked.
 * Where that would leave no sign, any change arms the CQ: a spare event is better than a hang.
 */
static void read_doorbell(struct model_cq *base)
{
	struct efa_cq *cq = cq_of(base);
	uint32_t value = efa_doorbell_read(&cq->doorbell);
	bool exact = cq->stays_armed || cq->is_trapped || trace_doorbell_is_watched(&cq->trap);
	bool may_have_asked = !exact && value != cq->last_doorbell;

	cq->last_doorbell = value;
	/* The count of events received tells a new request from one that we have served. */
	if (EFA_CQ_DOORBELL_EVENTS(value) == base->raised % 4 &&
	    (value & EFA_CQ_DOORBELL_ARM || may_have_asked))
		fab_cq_arm_locked(base->fabric, false, (uint16_t)value != (uint16_t)cq->total);
}

void efa_cq_ring(struct efa_cq *cq, __le32 word)
{
	if (!model_lock(cq->base.model))
		return;
	if (trace_is_on())
		efa_describe_cq_doorbell(cq, le32toh(word));
	model_store(&cq->doorbell, 0, word);
	read_doorbell(&cq->base);
	model_unlock(cq->base.model);
}

static void doorbell_trapped(struct trace_doorbell *trap, const struct trace_store *store)
{
	efa_cq_ring(container_of(trap, struct efa_cq, trap), store->word);
}

void efa_cq_add_demand(struct efa_cq *cq, unsigned int sub_cq, int64_t requests)
{
	model_lock(cq->base.model);
	cq->demand[sub_cq] += requests;
	model_unlock(cq->base.model);
}

/*
 * Like the device, we write on. The doorbell does not say which sub-CQ was read, and a program need
 * not ring it, so it counts only against a sub-CQ that is too small for its queues.
 */
static void check_overrun(const struct efa_cq *cq, unsigned int sub_cq)
{
	uint16_t unread;

	if (cq->demand[sub_cq] <= cq->depth)
		return;
	unread = cq->total - efa_doorbell_read(&cq->doorbell);
	if (unread > cq->depth)
		vb_explain(cq, RULE_EFA_CQ_OVERRUN,
			   "CQ %u: by its doorbell, %u completions are unread; it was made for %u, "
			   "so some may be overwritten",
			   cq->number, unread, cq->depth);
}

static void place(struct efa_cq *cq, unsigned int sub_cq, struct efa_cqe *cqe)
{
	uint32_t index = cq->produced[sub_cq]++, first_word;
	uint64_t slot = ((uint64_t)sub_cq * cq->depth + index % cq->depth) * cq->entry_size;

	if (!(index & cq->depth))
		cqe->flags |= EFA_CQE_PHASE;
	if (trace_is_on())
		efa_describe_cqe(cq, sub_cq, cqe);
	cq->total++;
	check_overrun(cq, sub_cq);
	model_write(&cq->entries, slot + sizeof(first_word), (char *)cqe + sizeof(first_word),
		    cq->entry_size - sizeof(first_word));
	memcpy(&first_word, cqe, sizeof(first_word));
	model_store(&cq->entries, slot, first_word);
}

static enum efa_status status_of(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_SUCCESS:
		return EFA_STATUS_OK;
	case IBV_WC_WR_FLUSH_ERR:
		return EFA_STATUS_FLUSHED;
	case IBV_WC_LOC_PROT_ERR:
		return EFA_STATUS_BAD_LKEY;
	case IBV_WC_LOC_LEN_ERR:
		return EFA_STATUS_BAD_LENGTH;
	case IBV_WC_REM_ACCESS_ERR:
		return EFA_STATUS_REMOTE_BAD_ADDRESS;
	case IBV_WC_REM_INV_RD_REQ_ERR:
		return EFA_STATUS_REMOTE_BAD_QP;
	case IBV_WC_RESP_TIMEOUT_ERR:
		return EFA_STATUS_UNRESPONSIVE;
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return EFA_STATUS_REMOTE_NOT_READY;
	case IBV_WC_REM_INV_REQ_ERR:
		return EFA_STATUS_REMOTE_BAD_LENGTH;
	case IBV_WC_REM_OP_ERR:
		return EFA_STATUS_REMOTE_BAD_STATUS;
	default:
		return EFA_STATUS_QP_ERROR;
	}
}

static void describe_request(const struct fab_completion *completion, struct efa_cqe *cqe)
{
	cqe->flags = EFA_CQE_SEND;
	if (completion->wc.opcode == IBV_WC_RDMA_READ)
		cqe->flags |= EFA_OP_READ << EFA_CQE_OP_SHIFT;
	if (completion->wc.opcode == IBV_WC_RDMA_WRITE)
		cqe->flags |= EFA_OP_WRITE << EFA_CQE_OP_SHIFT;
	for (size_t i = 0; i < ARRAY_SIZE(cqe->id_high); i++)
		cqe->id_high[i] = htole16(completion->wc.wr_id >> 16 * (i + 1));
	if (completion->wc.status == IBV_WC_LOC_QP_OP_ERR)
		cqe->status = model_qp_request(completion)->refusal;
}

static void describe_stranger(struct fab_subnet *subnet, uint16_t lid, struct efa_cqe *cqe)
{
	fab_port_id port = fab_address_port(subnet, lid, NULL);
	union ibv_gid gid = fab_link_local_gid(port ? fab_port_identity(subnet, port).guid : 0);

	memcpy(cqe->source_gid, gid.raw, sizeof(cqe->source_gid));
}

static void describe_message(const struct efa_qp *qp, const struct ibv_wc *wc, struct efa_cqe *cqe)
{
	uint16_t ah = efa_ah_find(qp->adapter, qp->pd, wc->slid);

	cqe->length = htole16(wc->byte_len);
	cqe->ah = htole16(ah);
	cqe->source_qp = htole16(wc->src_qp);
	if (wc->wc_flags & IBV_WC_WITH_IMM) {
		cqe->flags |= EFA_CQE_IMMEDIATE;
		cqe->immediate = htole32(be32toh(wc->imm_data));
	}
	if (wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
		cqe->flags |= EFA_OP_WRITE << EFA_CQE_OP_SHIFT |
			      (qp->unsolicited_writes ? EFA_CQE_UNSOLICITED : 0);
		cqe->length_high = htole16(wc->byte_len >> 16);
	} else if (ah == EFA_NO_AH && qp->rq.cq->reports_gid) {
		describe_stranger(qp->base.model->adapter->subnet, wc->slid, cqe);
	}
}

static void count(struct efa_adapter *adapter, const struct fab_completion *completion,
		  const struct efa_cqe *cqe)
{
	enum efa_op op = (cqe->flags & EFA_CQE_OP) >> EFA_CQE_OP_SHIFT;
	struct efa_tally *tally = completion->is_send ? &adapter->sent[op] : &adapter->received;

	if (cqe->status) {
		tally->errors++;
	} else if (completion->is_send || op == EFA_OP_SEND) {
		tally->requests++;
		tally->bytes += completion->is_send ? model_qp_request(completion)->length
						    : completion->wc.byte_len;
	}
}

static struct model_qp *find_qp(struct model_cq *cq, const struct fab_completion *completion)
{
	return completion->queue->driver;
}

static bool write_cqe(struct model_cq *base, const struct fab_completion *completion)
{
	const struct efa_qp *qp = efa_qp_of(completion->queue->driver);
	const struct ibv_wc *wc = &completion->wc;
	struct efa_cqe cqe = { .id = htole16(wc->wr_id),
			       .status = wc->vendor_err ?: status_of(wc->status),
			       .flags = EFA_CQE_RECEIVE,
			       .qp = htole16(qp->base.number) };

	if (completion->is_send)
		describe_request(completion, &cqe);
	else if (!cqe.status)
		describe_message(qp, wc, &cqe);
	count(qp->adapter, completion, &cqe);
	place(cq_of(base), completion->is_send ? qp->sq.sub_cq : qp->rq.sub_cq, &cqe);
	return true;
}

int efa_cq_start(struct efa_adapter *adapter, struct efa_cq *cq)
{
	static const struct model_cq_format format = { .find_qp = find_qp,
						       .write = write_cqe,
						       .read_doorbell = read_doorbell };

	cq->base.model = &adapter->model;
	cq->base.format = &format;
	cq->base.watch.doorbells[0] = cq->doorbell;
	cq->number = ++adapter->cqs_made;
	trace_doorbell_init(&cq->trap, doorbell_trapped);
	return model_cq_start(&cq->base, cq->depth);
}

void efa_cq_stop(struct efa_cq *cq)
{
	trace_doorbell_forget(&cq->trap);
	model_cq_stop(&cq->base);
}
