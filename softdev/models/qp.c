// SPDX-License-Identifier: BSD-2-Clause
/* A QP's life and states, and the WQEs that its send doorbell announces. */
#include <anyverbs/diagnostics.h>

#include "softdev/models/queues.h"
#include "softdev/models/trace/trace.h"

/* A shuffled request waits until so many are held, or no other has come for so long. */
#define SHUFFLE_WINDOW 8
#define SHUFFLE_PATIENCE_NS (2 * NS_PER_MS)

/* Gives 0 if it refuses the doorbell, and says why once. */
static unsigned int count_announced(struct model_qp *qp)
{
	struct model_sq *sq = &qp->sq;
	const uint16_t rung = qp->format->read_doorbell(qp), announced = rung - sq->fetched;

	if (!announced || (announced <= sq->depth && sq->ring->gate != FAB_GATE_CLOSED)) {
		sq->refused = 0;
		return announced;
	}
	if (announced == sq->refused)
		return 0;
	sq->refused = announced;
	if (announced > sq->depth)
		return vb_reject(qp, 0, qp->format->overrun_rule,
				 "QP %#x: the send doorbell went from %u to %u; the queue holds %u",
				 qp->number, sq->fetched, rung, sq->depth);
	return vb_reject(qp, 0, qp->format->early_rule,
			 "QP %#x: the send doorbell rang; its WQEs wait until it is in RTS",
			 qp->number);
}

/* SplitMix64 */
static uint64_t next_random(uint64_t *state)
{
	uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

static void swap_bytes(char *a, char *b, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		char byte = a[i];

		a[i] = b[i];
		b[i] = byte;
	}
}

/* Posts held requests, until only `kept` are left. */
static void release(struct model_sq *sq, uint32_t kept)
{
	struct fab_work_queue *queue = sq->ring;

	for (; sq->held > kept; sq->held--, queue->posted++)
		if (sq->shuffle)
			swap_bytes(
				fab_ring_slot(&queue->ring, queue->posted),
				fab_ring_slot(&queue->ring,
					      queue->posted + next_random(&sq->shuffle) % sq->held),
				queue->ring.stride);
}

static bool is_idle(const struct model_qp *qp)
{
	return fab_qp_room(qp->fabric) == qp->sq.ring->ring.depth;
}

static bool may_fetch(const struct model_qp *qp)
{
	if (!qp->sq.is_stepwise || model_qp_is_flushing(qp))
		return fab_qp_room(qp->fabric) > qp->sq.held;
	return is_idle(qp) && qp->sq.drain == MODEL_SQ_RUNS;
}

void model_qp_drain(struct model_qp *qp)
{
	if (qp->sq.drain == MODEL_SQ_RUNS)
		qp->sq.drain = MODEL_SQ_DRAINS;
	model_expect(qp->model, &qp->watch);
}

static void await_drain(struct model_qp *qp, uint64_t now)
{
	qp->watch.busy_at = now;
	if (is_idle(qp))
		qp->sq.drain = fab_qp_drain(qp->fabric) ? MODEL_SQ_DRAINED : MODEL_SQ_RUNS;
}

static bool serve_sends(struct model_qp *qp, uint64_t now)
{
	struct model_sq *sq = &qp->sq;
	const uint16_t first = sq->fetched, end = first + (sq->depth ? count_announced(qp) : 0);
	uint32_t posted;

	if (first == end && !sq->held)
		return false;
	qp->watch.busy_at = now; /* they may have to wait for room, or for their turn */
	posted = sq->ring->posted;
	while (sq->fetched != end && may_fetch(qp)) {
		struct fab_request *request =
			fab_ring_slot(&sq->ring->ring, sq->ring->posted + sq->held++);

		memset(request, 0, sizeof(*request));
		qp->format->fetch(qp, (uint16_t)(end - sq->fetched), request);
		sq->held_at = now;
		release(sq, sq->shuffle ? SHUFFLE_WINDOW - 1 : 0);
	}
	if (now >= sq->held_at + SHUFFLE_PATIENCE_NS && sq->ring->gate != FAB_GATE_CLOSED)
		release(sq, 0);
	if (sq->ring->posted == posted)
		return sq->fetched != first;
	fab_qp_submit(qp->fabric);
	return true;
}

static bool look(struct model_watch *watch, uint64_t now)
{
	struct model_qp *qp = container_of(watch, struct model_qp, watch);
	bool worked = serve_sends(qp, now);

	if (qp->sq.drain == MODEL_SQ_DRAINS)
		await_drain(qp, now);
	return model_rq_flush(&qp->rq) || worked;
}

/* An adapter would have seen a doorbell that rang before a command. */
static void catch_up(struct model_qp *qp)
{
	uint64_t now = monotonic_ns();

	/* Bounded, since another thread may go on posting. */
	for (uint32_t done = 0; done < qp->sq.depth && serve_sends(qp, now);
	     done += qp->sq.ring->ring.depth)
		;
	if (qp->sq.held)
		serve_sends(qp, now + SHUFFLE_PATIENCE_NS);
}

const struct fab_request *model_qp_request(const struct fab_completion *completion)
{
	const struct model_qp *qp = completion->queue->driver;

	return fab_ring_slot(&qp->sq.ring->ring, completion->send_index);
}

bool model_qp_is_flushing(const struct model_qp *qp)
{
	return qp->sq.ring->gate == FAB_GATE_FLUSHING;
}

static void pass_event(void *cookie, enum ibv_event_type event)
{
	const struct model_qp *qp = cookie;

	if (qp->events.raise)
		qp->events.raise(qp->events.cookie, event);
}

static uint32_t fetch_receive(void *cookie, struct fab_receive *receive)
{
	return model_rq_fetch(&((struct model_qp *)cookie)->rq, receive);
}

/* A provider may clear its doorbell only after the command has returned. */
static void ignore_doorbell(struct model_qp *qp)
{
	qp->sq.refused = qp->sq.depth ? qp->format->read_doorbell(qp) : 0;
}

int model_qp_start(struct model_qp *qp, struct fab_qp_attr attr)
{
	int err;

	attr.cap.max_recv_wr = qp->rq.depth;
	attr.events = (struct fab_events){ pass_event, qp };
	attr.fetch = fetch_receive;
	err = fab_qp_create(qp->model->adapter->lanes, &attr, &qp->fabric);
	if (err)
		return err;
	qp->number = fab_qp_number(qp->fabric);
	qp->sq.ring = fab_qp_send_queue(qp->fabric);
	qp->sq.ring->driver = qp;
	qp->rq.fabric = fab_qp_rq(qp->fabric);
	if (qp->rq.fabric)
		fab_rq_queue(qp->rq.fabric)->driver = qp;
	trace_name_qp(qp->number);
	qp->watch.look = look;
	model_lock(qp->model);
	ignore_doorbell(qp);
	model_unlock(qp->model);
	return 0;
}

static void forget_explanations(struct model_qp *qp)
{
	vb_forget(qp);
	vb_forget(&qp->rq);
}

void model_qp_stop(struct model_qp *qp)
{
	model_lock(qp->model);
	catch_up(qp);
	model_unlock(qp->model);
	model_unwatch(qp->model, &qp->watch);
	fab_qp_destroy(qp->fabric);
	qp->fabric = NULL;
	forget_explanations(qp);
}

static void reset(struct model_qp *qp)
{
	qp->sq.fetched = qp->rq.fetched = 0;
	qp->sq.held = 0;
	qp->sq.is_stepwise = false;
	qp->sq.drain = MODEL_SQ_RUNS;
	qp->format->reset(qp);
	ignore_doorbell(qp);
	forget_explanations(qp);
}

int model_qp_modify(struct model_qp *qp, const struct ibv_qp_attr *attr, int mask,
		    const struct fab_address *path)
{
	/* Until its first command a QP is in RESET, and has nothing to do. */
	int err = qp->sq.depth || qp->rq.depth ? model_watch(qp->model, &qp->watch) : 0;

	if (err)
		return err;
	model_lock(qp->model);
	catch_up(qp);
	model_unlock(qp->model);
	err = fab_qp_modify(qp->fabric, attr, mask, path);
	model_lock(qp->model);
	if (!err && mask & IBV_QP_STATE && qp->sq.drain == MODEL_SQ_DRAINED)
		qp->sq.drain = MODEL_SQ_RUNS;
	if (!err && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET)
		reset(qp);
	catch_up(qp);
	model_expect(qp->model, &qp->watch);
	model_unlock(qp->model);
	return err;
}
