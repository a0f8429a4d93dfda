/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Polls and batches: runs of calls for which a provider holds a queue's lock. Whoever waited for
 * that lock would hold the GIL meanwhile, so its holder could never go on. Threads wait here
 * instead. Each section's state changes in one step with the call, and no thread, finaliser or
 * signal handler can come between the two.
 */
#include "pyverbs/native/native.h"

#include <anyverbs/diagnostics.h>
#include <infiniband/verbs.h>
#include <pthread.h>

#define FIRST_NAP_US 20
#define LONGEST_NAP_US 2000

extern struct layout layout_ibv_cq_ex, layout_ibv_poll_cq_attr, layout_ibv_qp_ex;

/* The roots whose section is SECTION_POLL. */
static struct list polls = LIST_INITIALIZER(polls);

unsigned int process_generation = 1;

/* A child shares a queue's ring with its parent, or lacks it. Either way it must not touch it. */
static void disown_queues(void)
{
	process_generation++;
	while (!list_is_empty(&polls)) {
		container_of(polls.next, struct record, link)->section = SECTION_NONE;
		list_remove(polls.next);
	}
}

int section_init(void)
{
	if (!pthread_atfork(NULL, NULL, disown_queues))
		return 0;
	PyErr_NoMemory();
	return -1;
}

/* Unlike a pthread_t, this is never used again. */
static uint64_t this_thread(void)
{
	return PyThreadState_GetID(PyThreadState_Get());
}

static bool is_another_living_thread(uint64_t id)
{
	PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());

	while (thread && PyThreadState_GetID(thread) != id)
		thread = PyThreadState_Next(thread);
	return thread && id != this_thread();
}

int section_refuse(const struct record *root, const char *call)
{
	const char *whose = root->thread == this_thread() ? "this" : "a finished";

	if (section_is_inherited(root))
		raise_failure("A forked child cannot use its parent's queue", EACCES,
			      vb_last_diagnostic()->serial);
	else if (root->section == SECTION_CALL)
		raise_misuse("%s: %s thread is in the middle of a call on the queue", call, whose);
	else if (root->section == SECTION_POLL || root->section == SECTION_PAUSED_POLL)
		raise_misuse("%s: %s thread has the CQ between start_poll() and end_poll()", call,
			     whose);
	else
		raise_misuse("%s: %s thread has the QP between wr_start() and wr_complete()", call,
			     whose);
	return -1;
}

/* Each caller naps at least once, so that a busy thread cannot starve those that already wait. */
struct record *section_wait(PyObject *queue, const struct layout *layout, const char *call)
{
	struct record *record = record_of(queue, layout, "queue");

	for (int nap = FIRST_NAP_US; record; nap = Py_MIN(2 * nap, LONGEST_NAP_US)) {
		struct record *root = record->root;
		PyThreadState *thread;

		if (section_is_inherited(root) ||
		    (root->section && !is_another_living_thread(root->thread))) {
			section_refuse(root, call);
			return NULL;
		}
		Py_INCREF(root);
		root->waiters++;
		thread = PyEval_SaveThread();
		usleep(nap);
		PyEval_RestoreThread(thread);
		root->waiters--;
		Py_DECREF(root);
		record = PyErr_CheckSignals() ? NULL : record_of(queue, layout, "queue");
		if (record && section_is_idle(record->root))
			break;
	}
	return record;
}

static void enter(struct record *root, enum section section)
{
	root->section = section;
	root->thread = this_thread();
}

static bool is_in_batch(const struct record *root)
{
	return root->section == SECTION_BATCH || root->section == SECTION_REQUEST;
}

/* A root is an ibv_cq or an ibv_qp, with which the extended struct starts. */
void section_end(struct record *root)
{
	if (root->section == SECTION_POLL) {
		list_remove(&root->link);
		ibv_end_poll((struct ibv_cq_ex *)root->data);
	} else if (is_in_batch(root)) {
		ibv_wr_abort((struct ibv_qp_ex *)root->data);
	}
	root->section = SECTION_NONE;
}

/* All of them, since only the library knows which CQs an SRQ or a CM id has. */
static void pause_polls(void)
{
	while (!list_is_empty(&polls)) {
		struct record *root = container_of(polls.next, struct record, link);

		section_end(root);
		root->section = SECTION_PAUSED_POLL;
	}
}

static int refuse_order(const char *message)
{
	raise_misuse("%s", message);
	return -1;
}

int section_check(const struct function *function, const struct record *root)
{
	if (section_is_inherited(root))
		return section_refuse(root, function->method.ml_name);
	if (function->turn & TURN_BEGINS && !is_in_batch(root))
		return refuse_order("a request must follow wr_start()");
	if (function->turn & TURN_ADDS && root->section != SECTION_REQUEST)
		return refuse_order("a wr_set method must follow an operation, such as wr_send()");
	if (function->turn & TURN_READS && !root->has_completion)
		return refuse_order("there is no current completion");
	return 0;
}

void section_before_call(const struct function *function, struct record *root)
{
	if (function->turn & TURN_PURGES)
		pause_polls();
	if (function->turn & TURN_BEGINS)
		root->section = SECTION_REQUEST;
	if (function->turn & TURN_IDLE) {
		/* An allocator may run Python code under the lock, and move the ring. */
		enter(root, SECTION_CALL);
		root->has_completion = false;
	}
}

void section_after_call(const struct function *function, struct record *root)
{
	if (function->turn & TURN_IDLE)
		root->section = SECTION_NONE;
}

static PyObject *open_poll(struct record *root, struct ibv_poll_cq_attr *attr)
{
	const int error = ibv_start_poll((struct ibv_cq_ex *)root->data, attr);

	root->has_completion = !error;
	if (!error) {
		enter(root, SECTION_POLL);
		list_append(&polls, &root->link);
	}
	return PyLong_FromLong(error);
}

static PyObject *start_poll(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	const struct record *cq, *attr;

	if (!expect_arguments(__func__, count, 2))
		return NULL;
	cq = record_of(args[0], &layout_ibv_cq_ex, "cq");
	if (!cq)
		return NULL;
	if (cq->root->section == SECTION_PAUSED_POLL && cq->root->thread == this_thread())
		cq->root->section = SECTION_NONE;
	cq = section_idle_record(args[0], &layout_ibv_cq_ex, __func__);
	attr = cq ? record_of(args[1], &layout_ibv_poll_cq_attr, "attr") : NULL;
	if (!attr)
		return NULL;
	return open_poll(cq->root, (struct ibv_poll_cq_attr *)attr->data);
}

static PyObject *poll_next(PyObject *module, PyObject *handle)
{
	const struct record *cq = record_of(handle, &layout_ibv_cq_ex, "cq");
	int error;

	if (!cq || (section_is_inherited(cq->root) && section_refuse(cq->root, __func__)))
		return NULL;
	if (cq->root->section == SECTION_PAUSED_POLL)
		return open_poll(cq->root, &(struct ibv_poll_cq_attr){ 0 });
	if (cq->root->section != SECTION_POLL)
		return raise_misuse("poll_next() needs a start_poll() that succeeded");
	error = ibv_next_poll((struct ibv_cq_ex *)cq->data);
	cq->root->has_completion = !error;
	return PyLong_FromLong(error);
}

static PyObject *end_section(PyObject *module, PyObject *handle)
{
	struct record *root;

	if (!PyObject_TypeCheck(handle, &record_type))
		return PyErr_Format(PyExc_TypeError, "%R is not a queue", handle);
	root = ((struct record *)handle)->root;
	if (root->section != SECTION_CALL && !section_is_inherited(root))
		section_end(root);
	Py_RETURN_NONE;
}

static PyObject *wr_start(PyObject *module, PyObject *handle)
{
	const struct record *qp = section_idle_record(handle, &layout_ibv_qp_ex, __func__);

	if (!qp)
		return NULL;
	if (!((struct ibv_qp_ex *)qp->data)->wr_start)
		return raise_misuse("the QP was not created with send_ops_flags");
	ibv_wr_start((struct ibv_qp_ex *)qp->data);
	enter(qp->root, SECTION_BATCH);
	Py_RETURN_NONE;
}

static PyObject *wr_complete(PyObject *module, PyObject *handle)
{
	const uint64_t serial = vb_last_diagnostic()->serial;
	const struct record *qp = record_of(handle, &layout_ibv_qp_ex, "qp");
	int error;

	if (!qp || (section_is_inherited(qp->root) && section_refuse(qp->root, __func__)))
		return NULL;
	if (!is_in_batch(qp->root))
		return raise_misuse("wr_complete() must follow wr_start()");
	qp->root->section = SECTION_NONE;
	error = ibv_wr_complete((struct ibv_qp_ex *)qp->data);
	if (error)
		return raise_failure("Failed to post the work requests", abs(error), serial);
	Py_RETURN_NONE;
}

PyMethodDef section_methods[] = {
	{ "start_poll", FASTCALL(start_poll), "Returns 0 at the first completion, or an errno." },
	{ "poll_next", poll_next, METH_O, "Returns 0 at the next completion, or an errno." },
	{ "wr_start", wr_start, METH_O, "Opens a batch." },
	{ "wr_complete", wr_complete, METH_O, "Posts the batch." },
	{ "end_section", end_section, METH_O, "Ends a poll or discards a batch, if one is open." },
	{ 0 },
};
