/* SPDX-License-Identifier: BSD-2-Clause */
/* Lets a parent domain's allocator be Python code. */
#include "pyverbs/native/native.h"

#include <infiniband/verbs.h>

extern struct layout layout_ibv_parent_domain_init_attr;

/* Meanwhile the library is in the middle of a call, so nothing may be closed. */
unsigned int callbacks_running;

static void *call_back(PyObject *owner, const char *method, uint64_t a, uint64_t b, uint64_t c)
{
	const PyGILState_STATE state = PyGILState_Ensure();
	PyObject *result;
	void *address;

	callbacks_running++;
	result = PyObject_CallMethod(owner, method, "KKK", (unsigned long long)a,
				     (unsigned long long)b, (unsigned long long)c);
	address = result ? PyLong_AsVoidPtr(result) : NULL;
	if (PyErr_Occurred())
		PyErr_WriteUnraisable(owner);
	Py_XDECREF(result);
	callbacks_running--;
	PyGILState_Release(state);
	return address;
}

static void *allocate(struct ibv_pd *pd, void *owner, size_t size, size_t alignment, uint64_t type)
{
	return call_back(owner, "allocate", size, alignment, type);
}

static void release(struct ibv_pd *pd, void *owner, void *address, uint64_t type)
{
	call_back(owner, "release", (uintptr_t)address, 0, type);
}

static PyObject *set_allocators(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	struct ibv_parent_domain_init_attr *attr;
	struct record *record;

	if (!expect_arguments(__func__, count, 2))
		return NULL;
	record = record_of(args[0], &layout_ibv_parent_domain_init_attr, "attr");
	if (!record)
		return NULL;
	attr = (struct ibv_parent_domain_init_attr *)record->data;
	attr->alloc = allocate;
	attr->free = release;
	attr->pd_context = args[1];
	Py_RETURN_NONE;
}

PyMethodDef allocator_methods[] = {
	{ "set_allocators", FASTCALL(set_allocators),
	  "Routes allocation to the owner's methods. The caller keeps the owner alive." },
	{ 0 },
};
