// SPDX-License-Identifier: BSD-2-Clause
/*
 * UAR pages. The engine finds its work in doorbell records, so a UAR is ordinary memory that nobody
 * reads. In a trace each store is trapped, and a queue then moves only when its doorbell rings.
 * So it is on PCI, where the bus reports each doorbell.
 */
#include <stdlib.h>

#include "softdev/models/mlx5/engine.h"
#include "softdev/models/trace/doorbell.h"

enum {
	BUFFER_SIZE = MLX5_BLUEFLAME_SIZE / 2
};

struct trap {
	struct trace_doorbell doorbell;
	struct mlx5_adapter *adapter;
	struct list entry;
	uint8_t page[]; /* what has been stored */
};

/* None is trapped outside a trace, or in a program whose mmap() goes past the preload. */
bool mlx5_uars_are_trapped(const struct mlx5_adapter *adapter)
{
	return adapter->is_rung ||
	       (!list_is_empty(&adapter->traps) && trace_doorbells_are_complete());
}

/* A buffer begins with the first half of a control segment. */
static struct mlx5_qp *find_qp(const struct trap *trap, size_t buffer, struct mlx5_control *control)
{
	struct mlx5_qp *qp;

	memcpy(control, trap->page + buffer, sizeof(*control));
	qp = mlx5_qp_find(trap->adapter, mlx5_control_qp(control));
	return qp && qp->base.sq.depth ? qp : NULL;
}

static void describe_new_wqes(struct mlx5_qp *qp, uint16_t rung)
{
	uint8_t bytes[MLX5_MAX_SEND_WQE_SIZE];
	uint16_t left;

	while ((left = rung - qp->traced) && left <= qp->base.sq.depth) {
		size_t size = mlx5_qp_read_wqe(qp, qp->traced, left, bytes);

		mlx5_describe_wqe(qp, qp->traced, bytes, size);
		qp->traced += size / MLX5_BLOCK;
	}
}

static void ring_send_doorbell(const struct trap *trap, size_t offset)
{
	struct mlx5_control control;
	struct mlx5_qp *qp = find_qp(trap, offset, &control);
	struct trace_line line;
	uint16_t rung;

	if (!qp) {
		vb_explain(trap, RULE_MLX5_SQ_DOORBELL,
			   "a doorbell names QP %#x; the context has no such send queue",
			   mlx5_control_qp(&control));
		return;
	}
	rung = mlx5_record_read(&qp->record, MLX5_RECORD_SEND);
	describe_new_wqes(qp, rung);
	trace_begin(&line, "doorbell");
	trace_add_qp(&line, NULL, qp->base.number);
	trace_add(&line, " sq=%u index=%u register=%#zx", rung, be16toh(control.index), offset);
	trace_end(&line);
	qp->rung = rung;
	model_expect(qp->base.model, &qp->base.watch);
}

static void ring_cq_doorbell(struct mlx5_adapter *adapter, uint32_t number, uint32_t request)
{
	struct mlx5_cq *found = mlx5_cq_find(adapter, number);
	struct trace_line line;

	trace_begin(&line, "doorbell cq%u %#010x consumed=%u events=%u arm=%s",
		    found ? found->trace_name : 0, request, request & MLX5_NUMBER_MASK,
		    MLX5_ARM_SEQUENCE(request), request & MLX5_ARM_SOLICITED ? "solicited" : "any");
	trace_end(&line);
	if (!found || request != mlx5_record_read(&found->record, MLX5_RECORD_ARM))
		vb_explain(found, RULE_MLX5_CQ_DOORBELL,
			   "a CQ doorbell has %#x for CQ %#x; the CQ must exist, and its record "
			   "must already hold the same",
			   request, number);
	if (found)
		mlx5_cq_take_request(found, request);
}

/* An adapter may execute the copy in the UAR or the WQE in the queue, so they must agree. */
static void check_blueflame(const struct trap *trap, size_t offset)
{
	size_t block = offset % BUFFER_SIZE / MLX5_BLOCK;
	struct mlx5_control control;
	struct mlx5_qp *qp = find_qp(trap, align_down(offset, BUFFER_SIZE), &control);
	struct trace_line line;
	uint8_t queued[MLX5_BLOCK];
	size_t slot, size;

	if (!qp)
		return;
	slot = (be16toh(control.index) + block) % qp->base.sq.depth;
	size = mlx5_control_size(&control) - MIN(mlx5_control_size(&control), block * MLX5_BLOCK);
	trace_begin(&line, "blueflame");
	trace_add_qp(&line, NULL, qp->base.number);
	trace_add(&line, " slot=%zu register=%#zx", slot, offset);
	trace_end(&line);
	model_read(&qp->sends, slot * MLX5_BLOCK, queued, sizeof(queued));
	if (memcmp(trap->page + offset, queued, MIN(size, MLX5_BLOCK)) != 0)
		vb_explain(
			qp, RULE_MLX5_BLUEFLAME,
			"QP %#x: block %zu of a BlueFlame copy differs from the queue's slot %zu",
			qp->base.number, block, slot);
}

static bool completes(const struct trace_store *store, size_t offset, size_t end)
{
	return offset < end && offset + store->size >= end;
}

static void stored(struct trace_doorbell *doorbell, const struct trace_store *store)
{
	struct trap *trap = container_of(doorbell, struct trap, doorbell);
	size_t offset = store->offset, buffer = align_down(offset, BUFFER_SIZE);
	size_t block = align_down(offset, MLX5_BLOCK), uar = align_down(offset, MLX5_UAR_SIZE);
	bool blueflame = offset - uar >= MLX5_UAR_BLUEFLAME;
	__be32 words[2];

	if (!model_lock(&trap->adapter->model))
		return;
	memcpy(trap->page + offset, store->bytes, MIN(store->size, doorbell->size - offset));
	if (completes(store, offset, uar + MLX5_UAR_CQ_DOORBELL + sizeof(words))) {
		memcpy(words, trap->page + uar + MLX5_UAR_CQ_DOORBELL, sizeof(words));
		ring_cq_doorbell(trap->adapter, be32toh(words[1]) & MLX5_NUMBER_MASK,
				 be32toh(words[0]));
	}
	if (blueflame && completes(store, offset, buffer + sizeof(words)))
		ring_send_doorbell(trap, buffer);
	if (blueflame && completes(store, offset, block + MLX5_BLOCK))
		check_blueflame(trap, block);
	model_unlock(&trap->adapter->model);
}

static bool is_right_uar(const void *queue, const char *kind, uint32_t number, uint32_t own,
			 uint32_t rung)
{
	return own == rung || vb_reject(queue, false, RULE_MLX5_UAR_WRONG,
					"%s %#x: a doorbell rang in UAR %u; the queue's is %u",
					kind, number, rung, own);
}

/*
 * A doorbell comes ahead of its BlueFlame copy, so the WQE is taken from the queue. Only an
 * unsignaled NOP can wait for its copy unnoticed. By those, Linux learns whether copies arrive.
 */
static bool can_wait(const struct mlx5_qp *qp)
{
	uint8_t bytes[MLX5_MAX_SEND_WQE_SIZE];
	struct mlx5_control next;

	mlx5_qp_read_wqe(qp, qp->base.sq.fetched, 1, bytes);
	memcpy(&next, bytes, sizeof(next));
	return next.op == MLX5_OP_NOP && !(next.flags & MLX5_CONTROL_SIGNALED);
}

void mlx5_ring_send(struct mlx5_adapter *adapter, uint32_t uar, const uint8_t *block, bool is_whole)
{
	const struct mlx5_control *control = (const void *)block;
	struct mlx5_qp *qp = mlx5_qp_find(adapter, mlx5_control_qp(control));
	bool waits;

	if (!qp || !qp->base.sq.depth) {
		vb_explain(adapter, RULE_MLX5_SQ_DOORBELL,
			   "a doorbell names QP %#x; the adapter has no such send queue",
			   mlx5_control_qp(control));
		return;
	}
	waits = be16toh(control->index) == qp->base.sq.fetched && can_wait(qp);
	if (!is_right_uar(qp, "QP", qp->base.number, qp->uar, uar) || waits != is_whole)
		return;
	qp->rung = mlx5_record_read(&qp->record, MLX5_RECORD_SEND);
	/* What fits starts at once. The progress thread does the rest. */
	qp->copy = is_whole ? block : NULL;
	qp->base.watch.look(&qp->base.watch, monotonic_ns());
	qp->copy = NULL;
	model_expect(&adapter->model, &qp->base.watch);
}

void mlx5_ring_cq(struct mlx5_adapter *adapter, uint32_t uar, uint32_t cqn, uint32_t request)
{
	struct mlx5_cq *cq = mlx5_cq_find(adapter, cqn);

	if (!cq)
		vb_explain(adapter, RULE_MLX5_CQ_DOORBELL,
			   "a doorbell names CQ %#x; the adapter has no such queue", cqn);
	else if (is_right_uar(cq, "CQ", cqn, cq->uar, uar))
		mlx5_cq_take_request(cq, request);
}

int mlx5_uars_watch(struct mlx5_adapter *adapter, void *page, size_t size)
{
	struct trap *trap;

	if (!trace_is_on())
		return 0;
	trap = calloc(1, sizeof(*trap) + size);
	if (!trap)
		return ENOMEM;
	trap->adapter = adapter;
	trace_doorbell_init(&trap->doorbell, stored);
	trap->doorbell.size = size;
	trace_doorbell_watch(&trap->doorbell, page);
	model_lock(&adapter->model);
	list_append(&adapter->traps, &trap->entry);
	model_unlock(&adapter->model);
	return 0;
}

void mlx5_uars_forget(struct mlx5_adapter *adapter)
{
	list_for_each(struct trap, trap, &adapter->traps, entry) {
		trace_doorbell_forget(&trap->doorbell);
		vb_forget(trap);
		free(trap);
	}
}
