// SPDX-License-Identifier: BSD-2-Clause
/* EQs, CQs and QPs: their commands and their doorbells. */
#include <sys/mman.h>

#include "softdev/pci/efa/device.h"

struct efa_eq {
	struct efa_object object;
	struct efa_ring ring; /* this and the rest are the model lock's */
	bool reports_completions;
	bool is_armed, has_news;
};

struct efa_pci_cq {
	struct efa_object object;
	struct efa_cq model;
	uint32_t doorbell;
	struct efa_eq *eq;
};

/* ---- EQs ---- */

int efa_admin_create_eq(struct efa_command *command)
{
	const struct efa_create_eq *request = &command->request.create_eq;
	const struct efa_ring ring = { le64toh(request->address), le16toh(request->depth),
				       .vector = request->vector };
	const size_t words = sizeof(struct efa_eqe) / sizeof(uint32_t);
	struct efa_eq *eq;
	int err = efa_check_range(command, "the depth", ring.depth, 1, EFA_PCI_EQ_DEPTH);

	err = err ?: efa_check_range(command, "the vector", ring.vector, 0, pci_efa.vectors - 1);
	err = err
		      ?: efa_check_range(command, "the entry's size in words", request->format,
					 words, words);
	err = err
		      ?: efa_check_memory(command, "its ring", ring.address,
					  ring.depth * sizeof(struct efa_eqe),
					  sizeof(struct efa_eqe));
	if (err)
		return err;
	if (ring.depth != round_up_to_power_of_two(ring.depth))
		return efa_refuse(command, EINVAL, RULE_EFA_ADMIN_FIELD,
				  "the depth is %u; it must be a power of two", ring.depth);
	eq = efa_object_create(command, EFA_EQ, sizeof(*eq));
	if (!eq)
		return ENOMEM;
	eq->ring = ring;
	eq->reports_completions = request->events;
	command->answer.handle = htole32(eq->object.number);
	return 0;
}

/* An arming does not say how much was read, so one that follows an event always interrupts. */
static void interrupt_if_due(struct efa_eq *eq)
{
	if (!eq->is_armed || !eq->has_news)
		return;
	eq->is_armed = eq->has_news = false;
	pci_interrupt(eq->object.efa->pci, eq->ring.vector);
}

void efa_eq_arm(struct efa_function *efa, uint16_t number)
{
	struct efa_eq *eq = efa_object_at(efa, EFA_EQ, number);

	if (!eq) {
		vb_explain(efa, RULE_PCI_REGISTER, "the guest armed EQ %u, which does not exist",
			   number);
		return;
	}
	model_lock(&efa->adapter.model);
	eq->is_armed = true;
	interrupt_if_due(eq);
	model_unlock(&efa->adapter.model);
}

/* ---- CQs ---- */

static void report_completion(void *cookie)
{
	const struct efa_pci_cq *cq = cookie;
	struct efa_eq *eq = cq->eq;
	const struct efa_eqe eqe = { htole32(efa_ring_phase(&eq->ring)),
				     .cq = htole16(cq->object.number) };

	if (!eq->reports_completions)
		return;
	efa_ring_push(cq->object.efa, &eq->ring, &eqe, sizeof(eqe), 0);
	eq->has_news = true;
	interrupt_if_due(eq);
}

static void stop_cq(struct efa_object *object)
{
	efa_cq_stop(&container_of(object, struct efa_pci_cq, object)->model);
}

static int shape_cq(struct efa_command *command, struct efa_cq *cq)
{
	const struct efa_create_cq *request = &command->request.create_cq;

	if (request->flags & EFA_CQ_VIRTUAL_RING)
		return efa_refuse(command, EOPNOTSUPP, RULE_EFA_ADMIN_UNSUPPORTED,
				  "the device has no rings in MRs");
	cq->depth = le16toh(request->depth);
	cq->sub_cqs = le16toh(request->sub_cqs);
	cq->entry_size = (request->format & EFA_ENTRY_WORDS) * sizeof(uint32_t);
	cq->reports_gid = request->format & EFA_CQ_REPORTS_GID;
	cq->long_ids = request->format & EFA_CQ_LONG_IDS;
	cq->entries = pci_memory_at(command->efa->pci, le64toh(request->address));
	return efa_check(command, efa_rules_cq, cq, 1)
		       ?: efa_check_memory(command, "its ring", le64toh(request->address),
					   (uint64_t)cq->depth * cq->entry_size, cq->entry_size);
}

int efa_admin_create_cq(struct efa_command *command)
{
	const struct efa_create_cq *request = &command->request.create_cq;
	struct efa_pci_cq *cq = efa_object_create(command, EFA_CQ, sizeof(*cq));
	int err;

	if (!cq)
		return ENOMEM;
	if (!efa_object_use(command, EFA_UAR, le16toh(request->uar)))
		return EINVAL;
	if (request->flags & EFA_CQ_INTERRUPTS) {
		cq->eq = efa_object_use(command, EFA_EQ, le16toh(request->eq));
		if (!cq->eq)
			return EINVAL;
		cq->model.base.notify = report_completion;
	}
	cq->model.base.events.cookie = cq;
	cq->model.doorbell = model_own_memory(&cq->doorbell, true);
	cq->model.is_trapped = true;
	err = shape_cq(command, &cq->model) ?: efa_cq_start(&command->efa->adapter, &cq->model);
	if (err)
		return err;
	cq->object.stop = stop_cq;
	command->answer.cq =
		(struct efa_cq_created){ htole16(cq->object.number), request->depth,
					 htole32(cq->object.number * EFA_PAGE + EFA_CQ_DOORBELL_AT),
					 htole32(true) };
	return 0;
}

/* ---- QPs ---- */

static uint32_t sq_offset(const struct efa_pci_qp *qp)
{
	return qp->object.number * EFA_MAX_SQ_BYTES;
}

static char *sq_ring(const struct efa_pci_qp *qp)
{
	return qp->object.efa->pci->bars[EFA_SQ_BAR].start + sq_offset(qp);
}

static void stop_qp(struct efa_object *object)
{
	struct efa_pci_qp *qp = container_of(object, struct efa_pci_qp, object);

	efa_qp_stop(&qp->model);
	efa_release_counters(qp);
	/* The slot's next owner must not see this one's inline data. */
	fab_madvise(sq_ring(qp), EFA_MAX_SQ_BYTES, MADV_REMOVE);
}

static int find_partners(struct efa_command *command, struct efa_qp *qp)
{
	const struct efa_create_qp *request = &command->request.create_qp;
	struct efa_pci_cq *send_cq, *recv_cq;
	const struct efa_pd *pd;

	pd = efa_object_use(command, EFA_PD, le16toh(request->pd));
	send_cq = pd ? efa_object_use(command, EFA_CQ, le32toh(request->send_cq)) : NULL;
	recv_cq = send_cq ? efa_object_use(command, EFA_CQ, le32toh(request->recv_cq)) : NULL;
	if (!recv_cq || !efa_object_use(command, EFA_UAR, le16toh(request->uar)))
		return EINVAL;
	qp->pd = pd->id;
	qp->sq.cq = &send_cq->model;
	qp->rq.cq = &recv_cq->model;
	return 0;
}

static int shape_qp(struct efa_command *command, struct efa_qp *qp)
{
	const struct efa_create_qp *request = &command->request.create_qp;
	const uint32_t rq_size = le32toh(request->rq_size);
	int err = efa_check_range(command, "the type", request->type, EFA_QP_UD, EFA_QP_SRD);

	if (!err && request->flags & EFA_QP_VIRTUAL_RINGS)
		return efa_refuse(command, EOPNOTSUPP, RULE_EFA_ADMIN_UNSUPPORTED,
				  "the device has no rings in MRs");
	qp->srd = request->type == EFA_QP_SRD;
	qp->long_ids = request->flags & EFA_QP_LONG_IDS;
	qp->unsolicited_writes = request->flags & EFA_QP_UNSOLICITED_WRITES;
	qp->max_receives = le32toh(request->rq_depth);
	err = err
		      ?: efa_check_range(command, "the receive depth", qp->max_receives, 0,
					 EFA_MAX_RQ_DEPTH);
	err = err ?: efa_check(command, efa_rules_qp, qp, request->service_level);
	err = err
		      ?: efa_check(command, efa_rules_sq, qp, le32toh(request->sq_depth),
				   le32toh(request->sq_size));
	err = err ?: efa_check(command, efa_rules_rq, qp, rq_size);
	if (err || !rq_size)
		return err;
	return efa_check_memory(command, "its receive ring", le64toh(request->rq_address), rq_size,
				sizeof(struct efa_rqe));
}

int efa_admin_create_qp(struct efa_command *command)
{
	struct efa_pci_qp *qp = efa_object_create(command, EFA_QP, sizeof(*qp));
	struct efa_function *efa = command->efa;
	uint32_t doorbells;
	int err;

	if (!qp)
		return ENOMEM;
	qp->model.sq.entries = model_own_memory(sq_ring(qp), true);
	qp->model.rq.entries =
		pci_memory_at(efa->pci, le64toh(command->request.create_qp.rq_address));
	qp->model.sq.doorbell = model_own_memory(&qp->doorbells[0], true);
	qp->model.rq.doorbell = model_own_memory(&qp->doorbells[1], true);
	err = find_partners(command, &qp->model) ?: shape_qp(command, &qp->model);
	err = err ?: efa_qp_start(&efa->adapter, &qp->model);
	if (err)
		return err;
	qp->object.stop = stop_qp;
	doorbells = (EFA_PCI_CQS + qp->object.number) * EFA_PAGE;
	command->answer.qp = (struct efa_qp_created){
		.handle = htole32(qp->object.number),
		.number = htole16(qp->model.base.number),
		.send_sub_cq = htole16(qp->model.sq.sub_cq),
		.recv_sub_cq = htole16(qp->model.rq.sub_cq),
		.sq_doorbell = htole32(doorbells + EFA_SQ_DOORBELL_AT),
		.rq_doorbell = htole32(doorbells + EFA_RQ_DOORBELL_AT),
		.sq_offset = htole32(sq_offset(qp)),
	};
	return 0;
}

/* The driver always says what state it believes the QP to be in. The device goes by the true one.
 */
static int decode_mask(uint32_t sets)
{
	return (sets & EFA_SETS_STATE ? IBV_QP_STATE : 0) |
	       (sets & EFA_SETS_QKEY ? IBV_QP_QKEY : 0) |
	       (sets & EFA_SETS_PSN ? IBV_QP_SQ_PSN : 0) |
	       (sets & EFA_SETS_DRAIN_EVENT ? IBV_QP_EN_SQD_ASYNC_NOTIFY : 0) |
	       (sets & EFA_SETS_RNR_RETRY ? IBV_QP_RNR_RETRY : 0);
}

int efa_admin_modify_qp(struct efa_command *command)
{
	const struct efa_modify_qp *request = &command->request.modify_qp;
	struct efa_pci_qp *qp = efa_object_find(command, EFA_QP, le32toh(request->handle));
	int mask = decode_mask(le32toh(request->mask)), err;
	struct ibv_qp_attr now, attr = { .qkey = le32toh(request->qkey),
					 .sq_psn = le32toh(request->psn),
					 .en_sqd_async_notify = request->drain_event,
					 .rnr_retry = request->rnr_retry,
					 .port_num = PORT_NUMBER };

	if (!qp || efa_check_range(command, "the state", le32toh(request->state), 0, IBV_QPS_ERR) ||
	    efa_check_range(command, "rnr_retry", attr.rnr_retry, 0, QP_MAX_RETRIES))
		return EINVAL;
	fab_qp_query(qp->model.base.fabric, &now);
	attr.qp_state = mask & IBV_QP_STATE ? le32toh(request->state) : now.qp_state;
	/* The device has one of each, so the driver does not pass them on. */
	if (now.qp_state == IBV_QPS_RESET && attr.qp_state == IBV_QPS_INIT)
		mask |= IBV_QP_PORT | IBV_QP_PKEY_INDEX;
	err = efa_check(command, rules_qp_transition, qp->model.base.number, IBV_QPT_UD,
			now.qp_state, &attr,
			efa_qp_mask_as_ud(&qp->model, now.qp_state, attr.qp_state, mask));
	return err ?: efa_qp_modify(&qp->model, &attr, mask);
}

int efa_admin_query_qp(struct efa_command *command)
{
	const struct efa_pci_qp *qp =
		efa_object_find(command, EFA_QP, le32toh(command->request.handle));
	struct ibv_qp_attr attr;

	if (!qp)
		return EINVAL;
	fab_qp_query(qp->model.base.fabric, &attr);
	command->answer.qp_state =
		(struct efa_qp_state){ htole32(attr.qp_state), htole32(attr.qkey),
				       htole32(attr.sq_psn), attr.sq_draining, attr.rnr_retry };
	return 0;
}

/* ---- Doorbells ---- */

bool efa_ring_doorbell(struct efa_function *efa, uint64_t offset, __le32 word)
{
	const uint64_t page = offset / EFA_PAGE, at = offset % EFA_PAGE;
	struct efa_pci_cq *cq = efa_object_at(efa, EFA_CQ, page);
	struct efa_pci_qp *qp = efa_object_at(efa, EFA_QP, page - EFA_PCI_CQS);

	if (cq && at == EFA_CQ_DOORBELL_AT)
		efa_cq_ring(&cq->model, word);
	else if (qp && at == EFA_SQ_DOORBELL_AT)
		efa_sq_ring(&qp->model, word);
	else if (qp && at == EFA_RQ_DOORBELL_AT)
		efa_rq_ring(&qp->model, word);
	else
		return false;
	return true;
}
