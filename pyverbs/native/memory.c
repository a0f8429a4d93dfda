/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory by address: copies that cannot fault, and Python's buffer protocol. */
#include "pyverbs/native/native.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define PAGE 4096 /* no page is smaller, and an empty pipe takes this much */

/* The collector does not know this type, so release runs only once the last view is gone. */
struct window {
	PyObject ob_base;
	void *address;
	Py_ssize_t size;
	PyObject *release;
	struct list link;
};

/* Those that cannot fault, the last one used first. They spare copies a system call. */
static struct list solid_windows = LIST_INITIALIZER(solid_windows);

static bool is_solid(const void *address, size_t size)
{
	list_for_each(struct window, window, &solid_windows, link) {
		const size_t offset = (uintptr_t)address - (uintptr_t)window->address;

		if (offset < (size_t)window->size && size <= window->size - offset) {
			list_remove(&window->link);
			list_append(solid_windows.next, &window->link);
			return true;
		}
	}
	return false;
}

/* The kernel makes the copy, so a bad address gives EFAULT, not a signal. */
static bool copy_through_pipe(char *to, const char *from, size_t size)
{
	bool copied = true;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return false;
	for (size_t done = 0; copied && done < size; done += PAGE) {
		const ssize_t part = (ssize_t)Py_MIN(size - done, PAGE);

		copied = write(ends[1], from + done, part) == part &&
			 read(ends[0], to + done, part) == part;
	}
	close(ends[0]);
	close(ends[1]);
	return copied;
}

/* process_vm_readv is quicker, but sandboxes refuse it and it cannot reach device memory. */
static bool copy_checked(void *to, const void *from, size_t size)
{
	const struct iovec local = { to, size }, remote = { (void *)from, size };

	return !size || process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size ||
	       copy_through_pipe(to, from, size);
}

bool memory_is_readable(uint64_t address, size_t size)
{
	char byte;

	if (is_solid((void *)(uintptr_t)address, size))
		return true;
	if (address + size < address)
		return false;
	for (uint64_t at = address; at < address + size; at = (at | (PAGE - 1)) + 1)
		if (!copy_checked(&byte, (void *)(uintptr_t)at, 1))
			return false;
	return true;
}

static int address_from_python(PyObject *object, void *address)
{
	static const struct shape shape = { KIND_INTEGER, INTEGER_SHAPE(uintptr_t) };
	uint64_t value;

	if (integer_from_python(object, &shape, "the address", &value))
		return 0;
	*(void **)address = (void *)(uintptr_t)value;
	return 1;
}

static PyObject *read_memory(PyObject *module, PyObject *args)
{
	PyObject *bytes;
	Py_ssize_t size;
	void *address;

	if (!PyArg_ParseTuple(args, "O&n", address_from_python, &address, &size))
		return NULL;
	if (size < 0)
		return raise_misuse("the length is %zd; it cannot be negative", size);
	bytes = PyBytes_FromStringAndSize(NULL, size);
	if (bytes && is_solid(address, size)) {
		memcpy(PyBytes_AS_STRING(bytes), address, size);
		return bytes;
	}
	if (!bytes || copy_checked(PyBytes_AS_STRING(bytes), address, size))
		return bytes;
	Py_DECREF(bytes);
	return raise_misuse("the %zd bytes at %p are not readable", size, address);
}

static PyObject *write_memory(PyObject *module, PyObject *args)
{
	Py_buffer data;
	void *address;

	if (!PyArg_ParseTuple(args, "O&y*", address_from_python, &address, &data))
		return NULL;
	if (data.len && is_solid(address, data.len))
		memmove(address, data.buf, data.len);
	else if (!copy_checked(address, data.buf, data.len))
		raise_misuse("the %zd bytes at %p are not writable", data.len, address);
	PyBuffer_Release(&data);
	return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* A trial write would ring a doorbell twice, so this asks what is mapped. */
static bool is_mapped_writable(const void *address)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool writable = false;
	char *line = NULL, *rest;
	size_t room;

	while (maps && getline(&line, &room, maps) > 0) {
		const uintptr_t start = strtoul(line, &rest, 16),
				end = strtoul(rest + 1, &rest, 16);

		if ((uintptr_t)address >= start && (uintptr_t)address < end) {
			writable = rest[2] == 'w';
			break;
		}
	}
	free(line);
	if (maps)
		fclose(maps);
	return writable;
}

/* As one beyond the end of a file does. A device's pages give another error, and are taken. */
static bool page_faults(const void *address)
{
	const uintptr_t page = (uintptr_t)address & -(uintptr_t)getpagesize();

	return madvise((void *)page, 1, MADV_POPULATE_WRITE) && errno == EFAULT;
}

static PyObject *store_word(PyObject *module, PyObject *args)
{
	const char *bytes;
	Py_ssize_t size;
	void *address;

	if (!PyArg_ParseTuple(args, "O&y#", address_from_python, &address, &bytes, &size))
		return NULL;
	if ((size != 4 && size != 8) || (uintptr_t)address % size ||
	    !(is_solid(address, size) || (is_mapped_writable(address) && !page_faults(address))))
		return raise_misuse("%p is not an aligned, writable word of %zd bytes", address,
				    size);
	if (size == 4)
		*(volatile uint32_t *)address = integer_load(bytes, &(struct shape){ .width = 4 });
	else
		*(volatile uint64_t *)address = integer_load(bytes, &(struct shape){ .width = 8 });
	Py_RETURN_NONE;
}

static PyObject *address_of(PyObject *module, PyObject *object)
{
	PyObject *address;
	Py_buffer data;

	if (PyObject_GetBuffer(object, &data, PyBUF_SIMPLE))
		return NULL;
	address = PyLong_FromVoidPtr(data.buf);
	PyBuffer_Release(&data);
	return address;
}

PyMethodDef memory_methods[] = {
	{ "read_memory", read_memory, METH_VARARGS, "Copies from an address that may be bad." },
	{ "write_memory", write_memory, METH_VARARGS, "Copies to an address that may be bad." },
	{ "store_word", store_word, METH_VARARGS, "Writes 4 or 8 bytes with one store." },
	{ "address_of", address_of, METH_O, "Where a contiguous buffer lies." },
	{ 0 },
};

static PyObject *window_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	struct window *window = (struct window *)type->tp_alloc(type, 0);
	PyObject *release;
	int solid = 0;

	if (!window)
		return NULL;
	list_init(&window->link);
	if (!PyArg_ParseTuple(args, "O&nO|p", address_from_python, &window->address, &window->size,
			      &release, &solid)) {
		Py_DECREF(window);
		return NULL;
	}
	window->release = Py_NewRef(release);
	if (solid)
		list_append(solid_windows.next, &window->link);
	return (PyObject *)window;
}

static void window_dealloc(PyObject *self)
{
	PyObject *release = ((struct window *)self)->release;
	PyObject *type, *value, *traceback, *result;

	list_remove(&((struct window *)self)->link);
	Py_TYPE(self)->tp_free(self);
	if (!release)
		return;
	PyErr_Fetch(&type, &value, &traceback);
	result = PyObject_CallNoArgs(release);
	if (!result)
		PyErr_WriteUnraisable(release);
	Py_XDECREF(result);
	Py_DECREF(release);
	PyErr_Restore(type, value, traceback);
}

static int window_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
	const struct window *window = (struct window *)self;

	return PyBuffer_FillInfo(view, self, window->address, window->size, 0, flags);
}

PyTypeObject window_type = {
	.ob_base = { .ob_base = { .ob_refcnt = 1 } },
	.tp_name = "pyverbs._c.Window",
	.tp_doc =
		"Window(address, size, release, solid): a buffer that calls release when it ends.",
	.tp_basicsize = sizeof(struct window),
	.tp_flags = Py_TPFLAGS_DEFAULT,
	.tp_new = window_new,
	.tp_dealloc = window_dealloc,
	.tp_as_buffer = &(PyBufferProcs){ .bf_getbuffer = window_get_buffer },
};

/* The view holds what __buffer__ returned, not self. */
static int exporter_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
	PyObject *source = PyObject_CallMethod(self, "__buffer__", "i", flags);
	int status = source ? PyObject_GetBuffer(source, view, flags) : -1;

	Py_XDECREF(source);
	return status;
}

/*
 * NumPy gives a buffer back at once and keeps only its exporter, unless that has this slot: then
 * it holds a memoryview, which keeps the memory in place.
 */
static void exporter_release_buffer(PyObject *self, Py_buffer *view)
{
}

PyTypeObject exporter_type = {
	.ob_base = { .ob_base = { .ob_refcnt = 1 } },
	.tp_name = "pyverbs._c.Exporter",
	.tp_doc = "Makes __buffer__ work as it does from Python 3.12.",
	.tp_basicsize = sizeof(PyObject),
	.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	.tp_as_buffer = &(PyBufferProcs){ exporter_get_buffer, exporter_release_buffer },
};
