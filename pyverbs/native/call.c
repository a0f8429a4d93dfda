/* SPDX-License-Identifier: BSD-2-Clause */
/* Calls a library function by its row in the generated table. */
#include "pyverbs/native/native.h"

#include <anyverbs/diagnostics.h>

struct frame {
	const struct function *function;
	size_t count;
	uint64_t arguments[MAX_PARAMETERS];
	uint64_t outputs[MAX_PARAMETERS];
	PyObject *pins[MAX_PARAMETERS];
};

/* The self of each function. */
struct binding {
	PyObject ob_base;
	const struct function *function;
};

static PyTypeObject binding_type = {
	.ob_base = { .ob_base = { .ob_refcnt = 1 } },
	.tp_name = "pyverbs._c.Binding",
	.tp_basicsize = sizeof(struct binding),
};

bool expect_arguments(const char *name, Py_ssize_t given, Py_ssize_t wanted)
{
	if (given != wanted)
		PyErr_Format(PyExc_TypeError, "%s takes %zd arguments, not %zd", name, wanted,
			     given);
	return given == wanted;
}

static struct record *frame_record(const struct frame *frame, size_t index)
{
	PyObject *pin = frame->pins[index];

	return pin && !PyMemoryView_Check(pin) ? (struct record *)pin : NULL;
}

static int frame_fill(struct frame *frame, PyObject *const *args)
{
	for (const struct parameter *one = frame->function->parameters; one->name; one++) {
		const size_t i = frame->count++;
		void *pointer = &frame->outputs[i];

		if (!one->output && one->shape.kind == KIND_INTEGER) {
			if (integer_from_python(*args++, &one->shape, one->name,
						&frame->arguments[i]))
				return -1;
			continue;
		}
		if (!one->output &&
		    pointer_from_python(*args++, &one->shape, one->name, &pointer, &frame->pins[i]))
			return -1;
		frame->arguments[i] = (uintptr_t)pointer;
	}
	if (frame->function->turn & TURN_IDLE &&
	    !section_idle_record(frame->pins[0], NULL, frame->function->method.ml_name))
		return -1;
	/* Only now can no more Python code run, and close something, before the call. */
	for (size_t i = 0; i < frame->count; i++) {
		struct record *record = frame_record(frame, i);

		if (record &&
		    (!record_of(frame->pins[i], NULL, "") || record_check_targets(record, NULL)))
			return -1;
	}
	return 0;
}

static void frame_mark_busy(const struct frame *frame, int change)
{
	for (size_t i = 0; i < frame->count; i++)
		if (frame_record(frame, i))
			frame_record(frame, i)->root->busy += change;
}

/* The libraries return an errno, or its negative, or -1 or NULL with errno set. */
static int error_of(const struct function *function, uint64_t result)
{
	const int64_t number = (int64_t)result;

	if (function->fails == FAILS_NEVER || (function->fails == FAILS_IF_NULL && result) ||
	    (function->fails == FAILS_IF_NEGATIVE && number >= 0) ||
	    (function->fails == FAILS_UNLESS_ZERO && !result))
		return 0;
	if (number == 0 || number == -1)
		return errno ? errno : EINVAL;
	return (int)(number < 0 ? -number : number);
}

/* Until a new object has an owner, no other thread may close the first argument of its call. */
static PyObject *frame_result(const struct frame *frame, const struct shape *shape, uint64_t value)
{
	const struct record *maker = frame_record(frame, 0);
	PyObject *result = value_to_python(shape, value);

	if (maker && result && PyObject_TypeCheck(result, &record_type)) {
		((struct record *)result)->maker = (struct record *)Py_NewRef(maker->root);
		maker->root->busy++;
	}
	return result;
}

static PyObject *frame_results(const struct frame *frame, uint64_t result)
{
	const struct function *function = frame->function;
	PyObject *values[MAX_PARAMETERS + 1], *tuple;
	Py_ssize_t count = 0;

	if (function->result.kind != KIND_VOID && function->fails != FAILS_UNLESS_ZERO)
		values[count++] = frame_result(frame, &function->result, result);
	for (size_t i = 0; i < frame->count; i++) {
		const struct shape *shape = &function->parameters[i].shape;

		if (function->parameters[i].output)
			values[count++] =
				frame_result(frame, shape, integer_load(&frame->outputs[i], shape));
	}
	if (count < 2)
		return count ? values[0] : Py_NewRef(Py_None);
	tuple = PyErr_Occurred() ? NULL : PyTuple_New(count);
	for (Py_ssize_t i = 0; i < count; i++) {
		if (tuple)
			PyTuple_SET_ITEM(tuple, i, values[i]);
		else
			Py_XDECREF(values[i]);
	}
	return tuple;
}

static PyObject *frame_call(const struct frame *frame)
{
	const struct function *function = frame->function;
	const uint64_t serial = vb_last_diagnostic()->serial;
	struct record *victim = function->destroys ? frame_record(frame, 0) : NULL;
	struct record *queue = function->turn ? frame_record(frame, 0) : NULL;
	PyThreadState *thread = NULL;
	uint64_t result;
	int error;

	if (queue && section_check(function, queue->root))
		return NULL;
	if (function->needed_slot &&
	    !*(void **)(frame_record(frame, 0)->data + function->needed_slot))
		return raise_failure(function->failure, EOPNOTSUPP, serial);
	if (victim && record_check_unused(victim))
		return NULL;
	if (victim) {
		section_end(victim->root);
		victim->root->ended = true;
	}
	if (queue)
		section_before_call(function, queue->root);
	frame_mark_busy(frame, 1);
	if (function->blocks)
		thread = PyEval_SaveThread();
	errno = 0;
	result = function->call(frame->arguments);
	error = error_of(function, result);
	if (thread)
		PyEval_RestoreThread(thread);
	frame_mark_busy(frame, -1);
	if (queue)
		section_after_call(function, queue->root);
	if (!error)
		return frame_results(frame, result);
	if (victim)
		victim->root->ended = false;
	if (error == EINTR && PyErr_CheckSignals())
		return NULL;
	return raise_failure(function->failure, error, serial);
}

PyObject *function_call(PyObject *self, PyObject *const *args, Py_ssize_t count)
{
	PyObject *results = NULL;
	struct frame frame = { .function = ((struct binding *)self)->function };

	if (!expect_arguments(frame.function->method.ml_name, count, frame.function->inputs))
		return NULL;
	if (!frame_fill(&frame, args))
		results = frame_call(&frame);
	for (size_t i = 0; i < frame.count; i++)
		Py_XDECREF(frame.pins[i]);
	return results;
}

int function_add_all(PyObject *module)
{
	if (PyType_Ready(&binding_type))
		return -1;
	for (struct function *function = native_functions; function->call; function++) {
		struct binding *binding = PyObject_New(struct binding, &binding_type);
		PyObject *callable;

		if (!binding)
			return -1;
		binding->function = function;
		callable = PyCFunction_New(&function->method, (PyObject *)binding);
		Py_DECREF(binding);
		if (PyModule_AddObject(module, function->method.ml_name, callable))
			return -1;
	}
	return 0;
}
