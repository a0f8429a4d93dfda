/* SPDX-License-Identifier: BSD-2-Clause */
/* What the generated tables and the hand-written parts of pyverbs._c share. */
#ifndef PYVERBS_NATIVE_H
#define PYVERBS_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/list.h"

#define MAX_PARAMETERS 12

enum kind {
	KIND_VOID,
	KIND_INTEGER,
	KIND_POINTER, /* to a struct that has a layout */
	KIND_ADDRESS, /* any other pointer */
	KIND_STRING,
	KIND_STRUCT,
	KIND_TEXT, /* an array of char */
	KIND_BYTES,
};

/* A C type, as far as conversion needs to know it. */
struct shape {
	enum kind kind;
	uint8_t width;
	bool is_signed;
	bool nullable;
	struct layout *layout;
};

#define IS_SIGNED(type) ((type)-1 < (type)1)
#define IS_NEGATIVE(value)                                                                         \
	((int64_t)(value) < 0 && _Generic((value), int : 1, long : 1, default : 0))
#define INTEGER_SHAPE(type) .width = sizeof(type), .is_signed = IS_SIGNED(type)
#define MEMBER_PLACE(type, name) offsetof(type, name), sizeof(((type *)0)->name)

struct member {
	const char *name;
	struct layout *parent;
	size_t offset;
	size_t size;
	struct shape shape;
};

struct layout {
	const char *name;
	size_t size; /* 0 if the struct is opaque */
	const struct member *members;
	PyTypeObject *type; /* what C's structs become: the public class, once there is one */
	PyObject *title;    /* the class that stands for it, for messages, or NULL */
};

struct parameter {
	const char *name;
	struct shape shape;
	bool output;
};

/* How a call stands to the polls and batches of its first argument: see generate.py. */
enum turn {
	TURN_IDLE = 1 << 0,
	TURN_PURGES = 1 << 1,
	TURN_BEGINS = 1 << 2,
	TURN_ADDS = 1 << 3,
	TURN_READS = 1 << 4,
	TURN_RINGS = 1 << 5,
};

struct function {
	PyMethodDef method;
	const char *failure;
	uint64_t (*call)(const uint64_t *arguments);
	const struct parameter *parameters;
	int inputs;
	struct shape result;
	enum {
		FAILS_NEVER,
		FAILS_IF_NULL,
		FAILS_IF_NEGATIVE,
		FAILS_UNLESS_ZERO
	} fails;
	bool blocks;
	bool destroys;
	unsigned int turn;
	size_t needed_slot; /* the offset of a function pointer in the first argument, or 0 */
};

struct constant {
	const char *name;
	uint64_t value;
	bool is_negative;
};

#define FASTCALL(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL
#define FUNCTION_ENTRY FASTCALL(function_call)

extern struct function native_functions[];
extern struct layout *const native_layouts[];
extern const struct constant native_constants[];

/* Why a queue's lock cannot be taken. */
enum section {
	SECTION_NONE,
	SECTION_CALL,
	SECTION_POLL,
	SECTION_PAUSED_POLL, /* the lock was given up, and poll_next() takes it again */
	SECTION_BATCH,
	SECTION_REQUEST, /* a batch that has an operation */
};

/* A C struct: Python's own, the library's, or a part of either. */
struct record {
	PyObject ob_base;
	char *data;
	struct layout *layout;
	size_t count;	     /* how many lie at data */
	struct record *root; /* whose life this one shares: itself, or one that it holds */
	/* The rest counts only in a root. */
	PyObject *kept; /* a pointer member's address -> (what was assigned, what it points into) */
	PyObject *users;      /* a set; while it has members the struct cannot be destroyed */
	struct record *maker; /* the root that this was just made on, which it keeps busy */
	unsigned int busy;    /* calls in progress */
	enum section section;
	uint64_t thread;	 /* the one that opened the section */
	unsigned int waiters;	 /* threads that want the next section */
	struct list link;	 /* among the open polls */
	unsigned int generation; /* of the only process that may use the queue, or 0 */
	bool has_completion;	 /* outlasts end_poll(), after which programs still read */
	bool owns_data;
	bool ended;
};

/* The base of the classes that stand for one of the library's objects. */
struct holder {
	PyObject ob_base;
	struct record *handle;
};

extern PyTypeObject record_type, holder_type, exporter_type, window_type;

/* record.c */
int record_add_types(PyObject *module);
struct record *record_new(PyTypeObject *type, struct layout *layout, size_t count);
PyObject *record_view(struct layout *layout, void *data, struct record *source);
/* The live record that object is or holds, of any layout if that is NULL. Borrowed. */
struct record *record_of(PyObject *object, const struct layout *layout, const char *name);

/* Raises EBUSY if a call or another object still uses the record. */
int record_check_unused(const struct record *record);

/* member.c */
PyObject *member_get(PyObject *self, void *closure);
int member_set(PyObject *self, PyObject *value, void *closure);
int record_copy(struct record *to, char *place, struct record *from);
/* Fails if something that the record points to has been closed. */
int record_check_targets(struct record *record, const struct layout *unfollowed);
/* The record that was assigned to the pointer at place, if it still points there. Borrowed. */
struct record *record_target(struct record *record, const void *place);

/* convert.c */
int integer_from_python(PyObject *object, const struct shape *shape, const char *name,
			uint64_t *value);
/* Sets *pin to a new reference that keeps the memory in place, or to NULL. */
int pointer_from_python(PyObject *object, const struct shape *shape, const char *name,
			void **pointer, PyObject **pin);
PyObject *value_to_python(const struct shape *shape, uint64_t value);
uint64_t integer_load(const void *place, const struct shape *shape);
void integer_store(void *place, const struct shape *shape, uint64_t value);

/* call.c */
PyObject *function_call(PyObject *self, PyObject *const *args, Py_ssize_t count);
int function_add_all(PyObject *module);
bool expect_arguments(const char *name, Py_ssize_t given, Py_ssize_t wanted);

/* module.c. Both return NULL. serial is that of the last diagnostic before the call. */
PyObject *raise_failure(const char *message, int error, uint64_t serial);
PyObject *raise_misuse(const char *format, ...);

/* memory.c */
extern PyMethodDef memory_methods[];
bool memory_is_readable(uint64_t address, size_t size);

/* sections.c */
extern PyMethodDef section_methods[];
/* Counts the forks between the first process and this one, from 1. */
extern unsigned int process_generation;
int section_init(void);
int section_refuse(const struct record *root, const char *call);
/* Sleeps, without the GIL, until the queue is idle. Returns its record, as record_of() does. */
struct record *section_wait(PyObject *queue, const struct layout *layout, const char *call);
/* Raises unless it is the function's turn. */
int section_check(const struct function *function, const struct record *root);
void section_before_call(const struct function *function, struct record *root);
void section_after_call(const struct function *function, struct record *root);
/* Ends a poll or discards a batch. */
void section_end(struct record *root);

static inline bool section_is_inherited(const struct record *root)
{
	return root->generation && root->generation != process_generation;
}

static inline bool section_is_idle(const struct record *root)
{
	return !root->section && !section_is_inherited(root);
}

/* As record_of(), but first lets other threads have their turn, so Python code may run. */
static inline struct record *section_idle_record(PyObject *queue, const struct layout *layout,
						 const char *call)
{
	struct record *record = record_of(queue, layout, "queue");

	if (!record || (section_is_idle(record->root) && !record->root->waiters))
		return record;
	return section_wait(queue, layout, call);
}

/* queues.c, allocators.c */
extern PyMethodDef queue_methods[], allocator_methods[];
extern unsigned int callbacks_running;

#endif
