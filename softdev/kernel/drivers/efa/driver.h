/* SPDX-License-Identifier: BSD-2-Clause */
/* efa_0: the kernel's driver for the EFA model. */
#ifndef DRIVERS_EFA_DRIVER_H
#define DRIVERS_EFA_DRIVER_H

#include "kernel-headers/efa.h"
#include "softdev/kernel/uverbs/driver.h"
#include "softdev/models/efa/efa.h"

extern const struct uverbs_driver efa_driver;

/* ---- device.c ---- */

/* What every process of a context shares. It lies in the command fd. */
struct efa_context {
	uint64_t areas_size;
	bool cqs_stay_armed;
};

static inline struct efa_context *efa_context_of(const struct uverbs_context *context)
{
	return (struct efa_context *)context->shared->driver;
}

/* What one process keeps for a context. */
struct efa_local {
	struct efa_adapter adapter;
	struct list pages; /* that the program may map */
};

int efa_local_get(struct uverbs_context *context, struct efa_local **local);

uint32_t efa_capabilities(void); /* KABI_EFA_CAP_* */
uint32_t efa_sub_cqs(void);

/* As uverbs_get_driver_data(), but this driver answers EINVAL to what it does not know. */
int efa_get_request(struct uverbs_call *call, void *request, size_t min, size_t size);

/* ---- area.c: pages that the device shares with the program ---- */

/* What the program gets from one mmap(). */
struct efa_pages {
	size_t size;		     /* the caller's; it is rounded up. 0 if there are none. */
	struct trace_doorbell *trap; /* the caller's, for a doorbell at doorbell_offset */
	uint32_t doorbell_offset;
	uint64_t key; /* the offset that the program gives to mmap() */
	char *memory;
	struct list entry;
};

/* All the pages of one queue. */
struct efa_area {
	struct efa_pages pages[4];
	char *memory;
	size_t size;
};

int efa_area_create(struct uverbs_call *call, struct efa_area *area);
void efa_area_destroy(struct efa_area *area); /* harmless on one that was not made */
int efa_area_map(struct uverbs_call *call, struct vfile_mapping *mapping);

static inline struct model_memory efa_pages_at(const struct efa_pages *pages, size_t offset)
{
	return model_own_memory(pages->memory ? pages->memory + offset : NULL, true);
}

/* ---- cq.c, qp.c and counter.c: the driver's hooks ---- */

int efa_create_cq(struct uverbs_call *call, struct uverbs_cq *cq, struct fab_cq_attr *attr);
void efa_destroy_cq(struct uverbs_context *context, struct uverbs_cq *cq);

struct efa_kernel_cq {
	struct efa_cq device;
	struct efa_area area;
	struct uverbs_dmabuf external;
};

int efa_create_qp(struct uverbs_call *call, struct uverbs_qp *qp, struct fab_qp_attr *attr);
void efa_destroy_qp(struct uverbs_context *context, struct uverbs_qp *qp);
int efa_check_modify(struct uverbs_call *call, struct uverbs_qp *qp, const struct ibv_qp_attr *attr,
		     int *mask);
int efa_modify_qp(struct uverbs_call *call, struct uverbs_qp *qp, const struct ibv_qp_attr *attr,
		  int mask, const struct fab_address *path);

int efa_create_counter(struct uverbs_call *call, struct uverbs_counter *counter,
		       struct fab_counter_attr *attr);
void efa_destroy_counter(struct uverbs_context *context, struct uverbs_counter *counter);

#endif
