/* SPDX-License-Identifier: BSD-2-Clause */
/* The members of structs. A struct keeps alive whatever its pointers were given. */
#include "pyverbs/native/native.h"

/* The items of an entry in a root's kept. */
enum {
	KEPT_OBJECT,
	KEPT_PIN
};

static struct record *pinned_record(PyObject *entry)
{
	PyObject *pin = PyTuple_GET_ITEM(entry, KEPT_PIN);

	return PyMemoryView_Check(pin) ? NULL : (struct record *)pin;
}

/* What was assigned to the pointer at place, unless C or a union has since changed it. */
static PyObject *find_kept(const struct record *record, const void *place)
{
	PyObject *key, *entry;
	Py_ssize_t position = 0;

	while (record->root->kept && PyDict_Next(record->root->kept, &position, &key, &entry)) {
		const struct record *target = pinned_record(entry);

		if (PyLong_AsVoidPtr(key) == place)
			return !target || target->data == *(char *const *)place ? entry : NULL;
	}
	return NULL;
}

struct record *record_target(struct record *record, const void *place)
{
	PyObject *entry = find_kept(record, place);

	return entry ? pinned_record(entry) : NULL;
}

/* Points place at pointer and keeps entry, which may be NULL, in place of the last. */
static int store_pointer(struct record *root, char *place, void *pointer, PyObject *entry)
{
	PyObject *key, *old;
	int status = 0;

	if (!root->kept)
		root->kept = PyDict_New();
	key = root->kept ? PyLong_FromVoidPtr(place) : NULL;
	if (!key)
		return -1;
	old = Py_XNewRef(PyDict_GetItem(root->kept, key)); /* its finaliser must wait */
	if (entry)
		status = PyDict_SetItem(root->kept, key, entry);
	else if (old)
		status = PyDict_DelItem(root->kept, key);
	if (!status)
		memcpy(place, &pointer, sizeof(pointer));
	Py_DECREF(key);
	Py_XDECREF(old);
	return status;
}

static int copy_pointers(struct record *to, char *place, struct record *from, const char *source,
			 const struct layout *layout)
{
	for (const struct member *member = layout->members; member->name; member++) {
		const char *origin = source + member->offset;
		char *target = place + member->offset;
		PyObject *entry;

		if (member->shape.kind == KIND_STRUCT &&
		    copy_pointers(to, target, from, origin, member->shape.layout))
			return -1;
		if (member->shape.kind != KIND_POINTER && member->shape.kind != KIND_ADDRESS)
			continue;
		entry = find_kept(from, origin);
		if (store_pointer(to->root, target, *(void *const *)origin, entry))
			return -1;
	}
	return 0;
}

int record_copy(struct record *to, char *place, struct record *from)
{
	if (from->root->kept && copy_pointers(to, place, from, from->data, from->layout))
		return -1;
	memmove(place, from->data, from->layout->size);
	return 0;
}

int record_check_targets(struct record *record, const struct layout *unfollowed)
{
	PyObject *key, *entry;
	Py_ssize_t position = 0;

	while (record->root->kept && PyDict_Next(record->root->kept, &position, &key, &entry)) {
		struct record *target = pinned_record(entry);
		int status;

		if (!target || target->root == record->root)
			continue;
		if (target->root->ended) {
			raise_misuse("the %s refers to a closed %s", Py_TYPE(record)->tp_name,
				     Py_TYPE(PyTuple_GET_ITEM(entry, KEPT_OBJECT))->tp_name);
			return -1;
		}
		if (!target->root->kept || target->layout == unfollowed)
			continue;
		if (Py_EnterRecursiveCall(" while following a struct's pointers"))
			return -1;
		status = record_check_targets(target, unfollowed);
		Py_LeaveRecursiveCall();
		if (status)
			return -1;
	}
	return 0;
}

static PyObject *get_pointer(struct record *record, const struct member *member, const char *place)
{
	PyObject *entry = find_kept(record, place);
	void *pointer;

	if (entry)
		return Py_NewRef(PyTuple_GET_ITEM(entry, KEPT_OBJECT));
	memcpy(&pointer, place, sizeof(pointer));
	if (member->shape.kind == KIND_ADDRESS)
		return PyLong_FromVoidPtr(pointer);
	return pointer ? record_view(member->shape.layout, pointer, record) : Py_NewRef(Py_None);
}

PyObject *member_get(PyObject *self, void *closure)
{
	const struct member *member = closure;
	struct record *record = record_of(self, member->parent, "self");
	char *place;

	if (!record)
		return NULL;
	place = record->data + member->offset;
	switch (member->shape.kind) {
	case KIND_INTEGER:
		return value_to_python(&member->shape, integer_load(place, &member->shape));
	case KIND_STRUCT:
		return record_view(member->shape.layout, place, record);
	case KIND_TEXT:
		return PyUnicode_DecodeFSDefaultAndSize(place,
							(Py_ssize_t)strnlen(place, member->size));
	case KIND_BYTES:
		return PyBytes_FromStringAndSize(place, (Py_ssize_t)member->size);
	default:
		return get_pointer(record, member, place);
	}
}

static int set_pointer(PyObject *self, const struct member *member, PyObject *value)
{
	struct shape shape = member->shape;
	PyObject *pin, *entry = NULL;
	struct record *record;
	void *pointer;
	int status;

	shape.nullable = true;
	if (pointer_from_python(value, &shape, member->name + 1, &pointer, &pin))
		return -1;
	if (pin) {
		entry = PyTuple_Pack(2, value, pin);
		Py_DECREF(pin);
		if (!entry)
			return -1;
	}
	record = record_of(self, member->parent, "self");
	status = record ? store_pointer(record->root, record->data + member->offset, pointer, entry)
			: -1;
	Py_XDECREF(entry);
	return status;
}

static int set_bytes(PyObject *self, const struct member *member, PyObject *value)
{
	struct record *record;
	Py_buffer bytes;

	if (!PyArg_Parse(value, "s*", &bytes))
		return -1;
	record = record_of(self, member->parent, "self");
	if (record && (size_t)bytes.len > member->size) {
		raise_misuse("%s is %zd bytes; there is room for %zu", member->name, bytes.len,
			     member->size);
	} else if (record) {
		memset(record->data + member->offset, 0, member->size);
		memcpy(record->data + member->offset, bytes.buf, bytes.len);
	}
	PyBuffer_Release(&bytes);
	return PyErr_Occurred() ? -1 : 0;
}

/* Conversion can run Python code, which can close self, so self is always looked at last. */
int member_set(PyObject *self, PyObject *value, void *closure)
{
	const struct member *member = closure;
	struct record *record, *from;
	uint64_t integer;

	if (!value) {
		PyErr_Format(PyExc_AttributeError, "%s cannot be deleted", member->name);
		return -1;
	}
	switch (member->shape.kind) {
	case KIND_INTEGER:
		if (integer_from_python(value, &member->shape, member->name, &integer))
			return -1;
		record = record_of(self, member->parent, "self");
		if (record)
			integer_store(record->data + member->offset, &member->shape, integer);
		return record ? 0 : -1;
	case KIND_STRUCT:
		from = record_of(value, member->shape.layout, member->name);
		record = from ? record_of(self, member->parent, "self") : NULL;
		return record ? record_copy(record, record->data + member->offset, from) : -1;
	case KIND_TEXT:
	case KIND_BYTES:
		return set_bytes(self, member, value);
	default:
		return set_pointer(self, member, value);
	}
}
