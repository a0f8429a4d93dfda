/* SPDX-License-Identifier: BSD-2-Clause */
/* EFA as a PCI function: the registers and the firmware in front of the model. */
#ifndef PCI_EFA_DEVICE_H
#define PCI_EFA_DEVICE_H

#include <errno.h>
#include <inttypes.h>

#include "softdev/base/os.h"
#include "softdev/models/efa/efa.h"
#include "softdev/pci/efa/admin.h"
#include "softdev/pci/function.h"
#include "softdev/subnet/counters.h"

enum {
	EFA_REGISTER_BAR = 0,
	EFA_SQ_BAR = 2,	      /* the send rings, each in a slot of the greatest size */
	EFA_DOORBELL_BAR = 4, /* a page for each CQ and then for each QP, so that none is shared */
	EFA_PAGE_SHIFT = 12,
	EFA_PAGE = 1 << EFA_PAGE_SHIFT,

	EFA_PCI_QPS = 1024,
	EFA_PCI_CQS = 3072,
	EFA_PCI_EQS = 32,
	EFA_PCI_MRS = 8192, /* an eighth of the short keys, which all hosts share */
	EFA_PCI_OF_A_KIND = 0xffff,
	EFA_PCI_EQ_DEPTH = 4096,    /* room for an event from every CQ */
	EFA_PCI_MR_PAGES = 1 << 25, /* over all MRs, since their lists take the server's memory */

	EFA_COUNTED_OPERATIONS = 6,

	/* In a queue's page. */
	EFA_SQ_DOORBELL_AT = 0x40,
	EFA_RQ_DOORBELL_AT = 0x80,
	EFA_CQ_DOORBELL_AT = 0x1c0,
};

/* Each uses only those after it. */
enum efa_kind {
	EFA_QP,
	EFA_COUNTER,
	EFA_CQ,
	EFA_MR,
	EFA_EQ,
	EFA_PD,
	EFA_UAR,
	EFA_KINDS
};

/* What a command has made. It is the first member of its kind's struct. */
struct efa_object {
	enum efa_kind kind;
	uint32_t number;
	uint32_t users;
	struct efa_object *used[4];
	void (*stop)(struct efa_object *object); /* set once there is something to stop */
	struct efa_function *efa;
};

struct efa_pd {
	struct efa_object object;
	uint32_t id; /* on the fabric */
};

struct efa_pci_qp {
	struct efa_object object;
	struct efa_qp model;
	uint32_t doorbells[2];

	/* For counter.c: what counts each event, and what the fabric has for each operation. */
	struct efa_counter *counters[EFA_COUNTER_EVENTS];
	struct fab_counter *pairs[EFA_COUNTED_OPERATIONS];
	uint64_t uncounted;
};

/* A ring in the guest's memory that the device writes, and the guest follows by its phase. */
struct efa_ring {
	uint64_t address;
	uint32_t depth; /* a power of two; 0 until it is set up */
	uint32_t count;
	uint8_t vector;
};

struct efa_function {
	struct pci_function *pci;
	struct efa_adapter adapter;
	struct fab_watcher watcher;

	uint32_t registers[0x80 / sizeof(uint32_t)]; /* as they were last written */
	struct efa_ring commands, answers;
	/* These are the model lock's. */
	struct efa_ring events;
	uint32_t enabled_groups;
	bool is_masked;

	struct efa_table {
		struct efa_object *objects[EFA_PCI_OF_A_KIND];
		uint32_t count, next;
	} tables[EFA_KINDS];
	uint64_t mr_pages;
	uint8_t last_tag;
	struct fab_counts counts;
};

struct efa_command {
	struct efa_function *efa;
	const struct efa_operation *operation;
	const char *name;
	struct efa_admin_request request;
	struct efa_admin_answer answer;
	struct efa_object *created; /* it is destroyed if the command fails */
};

/* Each gives 0, or an errno that it has explained. */
typedef int efa_handler(struct efa_command *command);

#define efa_refuse(command, error, rule, format, ...)                                              \
	vb_reject((command)->operation, error, rule, "%s: " format, (command)->name, ##__VA_ARGS__)

/* Runs one of the checks of common/rules/checks.h. */
#define efa_check(command, ...)                                                                    \
	rules_enforce((command)->operation, (command)->name,                                       \
		      (command)->efa->pci->device->adapter_name, __VA_ARGS__)

/* ---- registers.c ---- */

extern const struct pci_device pci_efa;

static inline bool efa_ring_phase(const struct efa_ring *ring)
{
	return !(ring->count & ring->depth);
}

/* Writes the next entry. The 4 bytes at phase_at, which hand it over, go last. */
void efa_ring_push(struct efa_function *efa, struct efa_ring *ring, const void *entry, size_t size,
		   size_t phase_at);

/* ---- admin.c ---- */

/* Gives the answer, but for its phase. */
struct efa_admin_answer efa_execute(struct efa_function *efa,
				    const struct efa_admin_request *request, bool phase);

int efa_check_range(struct efa_command *command, const char *field, uint64_t value, uint64_t low,
		    uint64_t high);
int efa_check_memory(struct efa_command *command, const char *what, uint64_t address, uint64_t size,
		     uint64_t alignment);

/* ---- object.c ---- */

uint32_t efa_limit(enum efa_kind kind);
void *efa_object_at(const struct efa_function *efa, enum efa_kind kind, uint64_t number);

/* These give NULL, explained. The first makes command->created; the last ties it to what it finds.
 */
void *efa_object_create(struct efa_command *command, enum efa_kind kind, size_t size);
void *efa_object_find(struct efa_command *command, enum efa_kind kind, uint32_t number);
void *efa_object_use(struct efa_command *command, enum efa_kind kind, uint32_t number);

void efa_object_destroy(struct efa_object *object);
int efa_destroy_by_handle(struct efa_command *command, enum efa_kind kind);
void efa_objects_destroy(struct efa_function *efa);

/* ---- queues.c, memory.c, counter.c and features.c ---- */

efa_handler efa_admin_create_eq, efa_admin_create_cq, efa_admin_create_qp, efa_admin_modify_qp,
	efa_admin_query_qp;
void efa_eq_arm(struct efa_function *efa, uint16_t number);

/* False if no queue has a doorbell there. */
bool efa_ring_doorbell(struct efa_function *efa, uint64_t offset, __le32 word);

efa_handler efa_admin_alloc_pd, efa_admin_alloc_uar, efa_admin_create_ah, efa_admin_destroy_ah,
	efa_admin_reg_mr, efa_admin_dereg_mr;

efa_handler efa_admin_create_counter, efa_admin_modify_counter, efa_admin_attach_counter,
	efa_admin_detach_counter;
void efa_release_counters(struct efa_pci_qp *qp); /* once it has stopped */

efa_handler efa_admin_get_feature, efa_admin_set_feature, efa_admin_get_stats;

#endif
