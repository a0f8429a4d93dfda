/* SPDX-License-Identifier: BSD-2-Clause */
/* The module pyverbs._c, and how it raises. */
#include "pyverbs/native/native.h"

#include <anyverbs/diagnostics.h>

static PyObject *rdma_error, *user_error;

PyObject *raise_failure(const char *message, int error, uint64_t serial)
{
	const struct vb_diagnostic *diagnostic = vb_last_diagnostic();
	const bool explained = diagnostic->serial != serial;
	PyObject *exception = PyObject_CallFunction(rdma_error, "sizz", message, error,
						    explained ? diagnostic->rule : NULL,
						    explained ? diagnostic->message : NULL);

	if (exception) {
		PyErr_SetObject(rdma_error, exception);
		Py_DECREF(exception);
	}
	errno = error;
	return NULL;
}

PyObject *raise_misuse(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	PyErr_FormatV(user_error, format, arguments);
	va_end(arguments);
	return NULL;
}

static PyObject *last_errno(PyObject *module, PyObject *unused)
{
	return PyLong_FromLong(errno);
}

static int add_constants(PyObject *module)
{
	PyObject *values = PyDict_New();

	if (PyModule_AddObject(module, "CONSTANTS", values))
		return -1;
	for (const struct constant *constant = native_constants; constant->name; constant++) {
		const struct shape shape = { KIND_INTEGER, .is_signed = constant->is_negative };
		PyObject *value = value_to_python(&shape, constant->value);

		if (!value || PyDict_SetItemString(values, constant->name, value))
			return -1;
		Py_DECREF(value);
	}
	return 0;
}

static int import_errors(void)
{
	PyObject *errors = PyImport_ImportModule("pyverbs.pyverbs_error");

	if (!errors)
		return -1;
	rdma_error = PyObject_GetAttrString(errors, "PyverbsRDMAError");
	user_error = rdma_error ? PyObject_GetAttrString(errors, "PyverbsUserError") : NULL;
	Py_DECREF(errors);
	return user_error ? 0 : -1;
}

static PyMethodDef methods[] = {
	{ "last_errno", last_errno, METH_NOARGS, "This thread's errno." },
	{ 0 },
};

static PyModuleDef definition = {
	.m_base = PyModuleDef_HEAD_INIT,
	.m_name = "pyverbs._c",
	.m_doc = "The libraries' structs, functions and constants, as their headers declare them.",
	.m_size = -1,
	.m_methods = methods,
};

PyMODINIT_FUNC PyInit__c(void);

PyMODINIT_FUNC PyInit__c(void)
{
	PyObject *module = PyModule_Create(&definition);

	if (module &&
	    (import_errors() || section_init() || add_constants(module) ||
	     record_add_types(module) || function_add_all(module) ||
	     PyModule_AddType(module, &exporter_type) || PyModule_AddType(module, &window_type) ||
	     PyModule_AddFunctions(module, memory_methods) ||
	     PyModule_AddFunctions(module, queue_methods) ||
	     PyModule_AddFunctions(module, section_methods) ||
	     PyModule_AddFunctions(module, allocator_methods)))
		Py_CLEAR(module);
	return module;
}
