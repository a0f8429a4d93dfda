/* SPDX-License-Identifier: BSD-2-Clause */
/* Struct, the base of one class for each C struct, and Holder, which stands for one. */
#include "pyverbs/native/native.h"

#include <anyverbs/diagnostics.h>

static const char *short_name(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

static const char *layout_name(const struct layout *layout)
{
	if (layout && layout->title)
		return PyUnicode_AsUTF8(layout->title);
	return layout ? short_name(layout->type->tp_name) : "struct";
}

struct record *record_of(PyObject *object, const struct layout *layout, const char *name)
{
	struct record *record = NULL;
	bool closed = false;

	if (PyObject_TypeCheck(object, &record_type)) {
		record = (struct record *)object;
	} else if (PyObject_TypeCheck(object, &holder_type)) {
		record = ((struct holder *)object)->handle;
		closed = !record;
	}
	if (!closed && (!record || (layout && record->layout != layout))) {
		PyErr_Format(PyExc_TypeError, "%s must be %s, not %s", name, layout_name(layout),
			     Py_TYPE(object)->tp_name);
		return NULL;
	}
	if (closed || record->root->ended) {
		raise_misuse("the %s is closed", object == (PyObject *)record
							 ? layout_name(record->layout)
							 : short_name(Py_TYPE(object)->tp_name));
		return NULL;
	}
	return record;
}

int record_check_unused(const struct record *record)
{
	const struct record *root = record->root;

	if (!root->busy && !(root->users && PySet_GET_SIZE(root->users)))
		return 0;
	raise_failure("Cannot close what a call, a view or another object uses", EBUSY,
		      vb_last_diagnostic()->serial);
	return -1;
}

static struct record *record_alloc(PyTypeObject *type, struct layout *layout, void *data,
				   struct record *source)
{
	struct record *record = (struct record *)type->tp_alloc(type, 0);

	if (!record)
		return NULL;
	record->data = data;
	record->layout = layout;
	record->count = 1;
	record->root = source ? (struct record *)Py_NewRef(source->root) : record;
	return record;
}

PyObject *record_view(struct layout *layout, void *data, struct record *source)
{
	return (PyObject *)record_alloc(layout->type, layout, data, source);
}

struct record *record_new(PyTypeObject *type, struct layout *layout, size_t count)
{
	void *data = PyMem_Calloc(Py_MAX(count, 1), layout->size);
	struct record *record;

	if (!data)
		return (struct record *)PyErr_NoMemory();
	record = record_alloc(type, layout, data, NULL);
	if (!record) {
		PyMem_Free(data);
		return NULL;
	}
	record->count = count;
	record->owns_data = true;
	return record;
}

/* A generated class is the one just below Struct. Its table of members ends with its layout. */
static struct layout *layout_of(PyObject *object)
{
	PyTypeObject *type = PyType_Check(object) ? (PyTypeObject *)object : NULL;
	const PyGetSetDef *entry;

	while (type && type->tp_base != &record_type)
		type = type->tp_base;
	entry = type ? type->tp_getset : NULL;
	while (entry && entry->name)
		entry++;
	if (entry && entry->closure)
		return entry->closure;
	PyErr_Format(PyExc_TypeError, "%R is not the class of a C struct", object);
	return NULL;
}

static PyObject *struct_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	struct layout *layout = layout_of((PyObject *)type);

	return layout ? (PyObject *)record_new(type, layout, 1) : NULL;
}

static int struct_traverse(PyObject *self, visitproc visit, void *arg)
{
	struct record *record = (struct record *)self;

	if (record->root != record)
		Py_VISIT(record->root);
	Py_VISIT(record->kept);
	Py_VISIT(record->users);
	return 0;
}

static void release_maker(struct record *record)
{
	if (record->maker)
		record->maker->busy--;
	Py_CLEAR(record->maker);
}

static void struct_dealloc(PyObject *self)
{
	struct record *record = (struct record *)self;

	PyObject_GC_UnTrack(self);
	if (record->section == SECTION_POLL)
		list_remove(&record->link);
	if (record->root != record)
		Py_XDECREF(record->root);
	Py_XDECREF(record->kept);
	Py_XDECREF(record->users);
	release_maker(record);
	if (record->owns_data)
		PyMem_Free(record->data);
	Py_TYPE(self)->tp_free(self);
}

static PyObject *struct_sizeof(PyObject *type, PyObject *unused)
{
	const struct layout *layout = layout_of(type);

	return layout ? PyLong_FromSize_t(layout->size) : NULL;
}

static PyObject *struct_array(PyObject *type, PyObject *length)
{
	struct layout *layout = layout_of(type);
	size_t count = layout ? PyLong_AsSize_t(length) : 0;

	if (!layout || PyErr_Occurred())
		return NULL;
	return (PyObject *)record_new((PyTypeObject *)type, layout, count);
}

static PyObject *struct_at(PyObject *type, PyObject *address)
{
	struct layout *layout = layout_of(type);
	void *data = layout ? PyLong_AsVoidPtr(address) : NULL;

	if (PyErr_Occurred())
		return NULL;
	return (PyObject *)record_alloc((PyTypeObject *)type, layout, data, NULL);
}

static PyObject *struct_publish(PyObject *type, PyObject *unused)
{
	struct layout *layout = layout_of(type);

	if (!layout)
		return NULL;
	if (layout->type->tp_base == &record_type)
		layout->type = (PyTypeObject *)Py_NewRef(type);
	Py_RETURN_NONE;
}

static PyObject *struct_entitle(PyObject *type, PyObject *title)
{
	struct layout *layout = layout_of(type);

	if (!layout || !PyUnicode_AsUTF8(title))
		return NULL;
	if (!layout->title)
		layout->title = Py_NewRef(title);
	Py_RETURN_NONE;
}

static PyObject *struct_item(PyObject *self, PyObject *position)
{
	size_t index = PyLong_AsSize_t(position);
	struct record *record = PyErr_Occurred() ? NULL : record_of(self, NULL, "self");

	if (!record)
		return NULL;
	if (index >= record->count)
		return PyErr_Format(PyExc_IndexError, "the array has %zu items", record->count);
	return (PyObject *)record_alloc(Py_TYPE(self), record->layout,
					record->data + index * record->layout->size, record);
}

static PyObject *struct_as(PyObject *self, PyObject *args)
{
	PyObject *type;
	Py_ssize_t offset = 0;
	struct layout *layout =
		PyArg_ParseTuple(args, "O|n", &type, &offset) ? layout_of(type) : NULL;
	struct record *record = layout ? record_of(self, NULL, "self") : NULL;

	if (!record)
		return NULL;
	return (PyObject *)record_alloc((PyTypeObject *)type, layout, record->data + offset,
					record);
}

static PyObject *struct_assign(PyObject *self, PyObject *other)
{
	struct record *to = record_of(self, NULL, "self");
	struct record *from = to ? record_of(other, to->layout, "the value") : NULL;

	if (!from || record_copy(to, to->data, from))
		return NULL;
	Py_RETURN_NONE;
}

static PyObject *struct_bytes(PyObject *self, PyObject *unused)
{
	const struct record *record = record_of(self, NULL, "self");

	if (!record)
		return NULL;
	return PyBytes_FromStringAndSize(record->data,
					 (Py_ssize_t)(record->count * record->layout->size));
}

static PyObject *struct_end(PyObject *self, PyObject *unused)
{
	struct record *root = ((struct record *)self)->root;

	if (!root->ended && record_check_unused(root))
		return NULL;
	section_end(root);
	root->ended = true;
	Py_RETURN_NONE;
}

static PyObject *struct_settle(PyObject *self, PyObject *unused)
{
	release_maker(((struct record *)self)->root);
	Py_RETURN_NONE;
}

static PyObject *struct_guard(PyObject *self, PyObject *users)
{
	if (!PySet_Check(users))
		return PyErr_Format(PyExc_TypeError, "users must be a set");
	Py_XSETREF(((struct record *)self)->root->users, Py_NewRef(users));
	Py_RETURN_NONE;
}

static PyObject *struct_confine(PyObject *self, PyObject *unused)
{
	((struct record *)self)->root->generation = process_generation;
	Py_RETURN_NONE;
}

static PyObject *struct_address(PyObject *self, void *unused)
{
	const struct record *record = record_of(self, NULL, "self");

	return record ? PyLong_FromVoidPtr(record->data) : NULL;
}

static PyObject *struct_count(PyObject *self, void *unused)
{
	return PyLong_FromSize_t(((struct record *)self)->count);
}

static PyObject *struct_alive(PyObject *self, void *unused)
{
	return PyBool_FromLong(!((struct record *)self)->root->ended);
}

static PyObject *struct_busy(PyObject *self, void *unused)
{
	return PyBool_FromLong(((struct record *)self)->root->busy || callbacks_running);
}

static PyMethodDef struct_methods[] = {
	{ "_sizeof", struct_sizeof, METH_NOARGS | METH_CLASS, "The size in C." },
	{ "_array", struct_array, METH_O | METH_CLASS, "The first of so many zeroed structs." },
	{ "_at", struct_at, METH_O | METH_CLASS, "The struct at an address, unchecked." },
	{ "_publish", struct_publish, METH_NOARGS | METH_CLASS,
	  "Gives this class to the structs that come from C, unless another came first." },
	{ "_entitle", struct_entitle, METH_O | METH_CLASS,
	  "Gives the name by which errors ask for this struct, unless another came first." },
	{ "_item", struct_item, METH_O, "An item of the array that this begins." },
	{ "_as", struct_as, METH_VARARGS, "The memory at an offset as another struct, unchecked." },
	{ "_assign", struct_assign, METH_O, "Copies another struct over this one." },
	{ "_bytes", struct_bytes, METH_NOARGS, "A copy of the memory." },
	{ "_end", struct_end, METH_NOARGS, "Makes every later use of this memory raise." },
	{ "_settle", struct_settle, METH_NOARGS, "Lets what this was made on be closed again." },
	{ "_confine", struct_confine, METH_NOARGS, "Keeps forked children from this queue." },
	{ "_guard", struct_guard, METH_O, "Forbids ending this while a set has members." },
	{ 0 },
};

static PyGetSetDef struct_properties[] = {
	{ "_address", struct_address },
	{ "_count", struct_count, NULL, "The length of the array that this begins." },
	{ "_alive", struct_alive },
	{ "_busy", struct_busy, NULL, "Whether a call that has not returned may be using it." },
	{ 0 },
};

/* There is no tp_clear: a cycle passes through kept or users, which the collector empties. */
PyTypeObject record_type = {
	.ob_base = { .ob_base = { .ob_refcnt = 1 } },
	.tp_name = "pyverbs._c.Struct",
	.tp_basicsize = sizeof(struct record),
	.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
	.tp_new = struct_new,
	.tp_traverse = struct_traverse,
	.tp_dealloc = struct_dealloc,
	.tp_methods = struct_methods,
	.tp_getset = struct_properties,
};

static PyObject *holder_handle(PyObject *self, void *unused)
{
	return Py_XNewRef(record_of(self, NULL, "self"));
}

static PyObject *holder_hold(PyObject *self, PyObject *handle)
{
	struct record *record = record_of(handle, NULL, "handle");

	if (!record)
		return NULL;
	Py_XSETREF(((struct holder *)self)->handle, (struct record *)Py_NewRef(record));
	Py_RETURN_NONE;
}

static void holder_dealloc(PyObject *self)
{
	Py_XDECREF(((struct holder *)self)->handle);
	Py_TYPE(self)->tp_free(self);
}

static PyMethodDef holder_methods[] = {
	{ "_hold", holder_hold, METH_O, "Makes this object stand for a struct." },
	{ "__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS },
	{ 0 },
};

static PyGetSetDef holder_properties[] = {
	{ "_c", holder_handle, NULL, "The library's struct. Raises once that is closed." },
	{ 0 },
};

PyTypeObject holder_type = {
	.ob_base = { .ob_base = { .ob_refcnt = 1 } },
	.tp_name = "pyverbs._c.Holder",
	.tp_basicsize = sizeof(struct holder),
	.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	.tp_new = PyType_GenericNew,
	.tp_dealloc = holder_dealloc,
	.tp_methods = holder_methods,
	.tp_getset = holder_properties,
};

static int add_type(PyObject *module, struct layout *layout)
{
	PyType_Slot slots[] = { { Py_tp_getset }, { 0 } };
	PyType_Spec spec = { .name = layout->name,
			     .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
			     .slots = slots };
	PyGetSetDef *properties;
	size_t count = 0;

	while (layout->members[count].name)
		count++;
	properties = PyMem_Calloc(count + 1, sizeof(*properties)); /* lives as long as the class */
	if (!properties) {
		PyErr_NoMemory();
		return -1;
	}
	for (size_t i = 0; i < count; i++)
		properties[i] = (PyGetSetDef){ layout->members[i].name, member_get, member_set,
					       NULL, (void *)&layout->members[i] };
	properties[count].closure = layout;
	slots[0].pfunc = properties;
	layout->type = (PyTypeObject *)PyType_FromSpecWithBases(&spec, (PyObject *)&record_type);
	return layout->type ? PyModule_AddType(module, layout->type) : -1;
}

int record_add_types(PyObject *module)
{
	if (PyModule_AddType(module, &record_type) || PyModule_AddType(module, &holder_type))
		return -1;
	for (struct layout *const *layout = native_layouts; *layout; layout++)
		if (add_type(module, *layout))
			return -1;
	return 0;
}
