/* SPDX-License-Identifier: BSD-2-Clause */
/* The provider of shm0. Commands go to softdev as to a kernel; post and poll call the fabric. */
#ifndef PROVIDERS_SHM_H
#define PROVIDERS_SHM_H

#include <anyverbs/provider.h>

#include "common/lock.h"
#include "common/rules/rules.h"
#include "softdev/adapter/shm-abi.h"
#include "softdev/transport/queues.h"

struct shm_cq {
	struct vb_cq base;
	struct fab_cq *fabric;

	/* Between ibv_start_poll() and ibv_end_poll(), when the lane's lock cannot be kept */
	struct queue_lock lock;
	struct fab_completion current;
};

struct shm_sq {
	struct fab_work_queue *queue;
	uint32_t max_sge, max_inline;
	uint32_t opcodes; /* that the QP's type has, a bit for each */

	/* Between ibv_wr_start() and ibv_wr_complete(), when the lane's lock cannot be kept */
	struct queue_lock lock;
	uint32_t built;
	uint32_t built_opcodes;	      /* those that the QP was created with */
	struct fab_request *building; /* NULL after an error */
	bool addressed;
	int error;
};

struct shm_rq {
	struct fab_rq *fabric;
	struct fab_work_queue *queue;
	uint32_t max_sge;
	enum {
		SHM_OF_QP,
		SHM_OF_SRQ,
		SHM_OF_WQ
	} kind;
};

struct shm_qp {
	struct vb_qp base;
	struct fab_qp *fabric; /* NULL for an XRC receive or RSS QP, which has no queues */
	struct shm_sq sq;
	struct shm_rq rq;
};

struct shm_srq {
	struct vb_srq base;
	struct shm_rq rq;
};

struct shm_wq {
	struct vb_wq base;
	struct shm_rq rq;
};

struct shm_ah {
	struct vb_ah base;
	struct fab_address address;
};

struct shm_dm {
	struct vb_dm base;
	char *memory;
	uint64_t length;
};

struct shm_buf {
	struct vb_buf base;
	pid_t sharer; /* the process whose fabric has the memory, or 0 */
};

struct shm_counter {
	struct vb_comp_cntr base;
	_Alignas(64) uint64_t words[2];
};

static inline struct shm_cq *shm_cq_of(struct ibv_cq *cq)
{
	return (struct shm_cq *)cq;
}

static inline struct shm_qp *shm_qp_of(struct ibv_qp *qp)
{
	return (struct shm_qp *)qp;
}

static inline struct shm_srq *shm_srq_of(struct ibv_srq *srq)
{
	return (struct shm_srq *)srq;
}

static inline bool shm_has_slot(const struct fab_work_queue *queue, uint32_t index)
{
	/* Pairs with the release in work_queue_free_slot(). */
	return index - atomic_load_explicit(&queue->polled, memory_order_acquire) <
	       queue->ring.depth;
}

/* Field by field: the caller has just stored them so, and one wide load would stall on that. */
static inline uint32_t shm_copy_sge(struct ibv_sge *to, const volatile struct ibv_sge *from)
{
	to->addr = from->addr;
	to->lkey = from->lkey;
	return to->length = from->length;
}

/* Returns their total length. One entry, as most lists have, is spared the loop. */
static inline uint64_t shm_copy_sges(struct ibv_sge *to, const struct ibv_sge *from, size_t count)
{
	uint64_t length = 0;

	if (likely(count == 1))
		return shm_copy_sge(to, from);
	for (size_t i = 0; i < count; i++)
		length += shm_copy_sge(&to[i], &from[i]);
	return length;
}

/* Driver data that receives the address of the fabric's object. */
static inline struct vb_attrs *shm_ask_object(struct vb_attrs *attrs,
					      struct shm_create_queue_response *response)
{
	return vb_attrs_driver_data(attrs, NULL, 0, response, sizeof(*response));
}

/* cq.c */
int shm_create_cq(struct ibv_cq *cq, struct ibv_cq_init_attr_ex *attr, const void *driver_attr);
int shm_resize_cq(struct ibv_cq *cq, int cqe);
int shm_poll_cq(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc);
int shm_req_notify_cq(struct ibv_cq *cq, int solicited_only);

/* qp.c */
int shm_create_qp(struct ibv_qp *qp, struct ibv_qp_init_attr_ex *attr, const void *driver_attr);
int shm_create_ah(struct ibv_ah *ah, struct ibv_ah_attr *attr);

/* send.c and builder.c */
int shm_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int shm_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
void shm_builder_init(struct ibv_qp_ex *qp);

/* receive.c */
void shm_rq_init(struct shm_rq *rq, struct fab_rq *fabric, uint32_t max_sge);
int shm_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int shm_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int shm_create_srq(struct ibv_srq *srq, struct ibv_srq_init_attr_ex *attr);
int shm_create_wq(struct ibv_wq *wq, struct ibv_wq_init_attr *attr, const void *driver_attr);
int shm_reject_inherited(const void *queue, const char *call);

/* memory.c */
int shm_import_pd(struct ibv_pd *pd);
int shm_alloc_null_mr(struct ibv_mr *mr);
int shm_alloc_buf(struct vb_buf *buf, struct ibv_pd *pd, size_t size);
void shm_free_buf(struct vb_buf *buf);
int shm_alloc_dm(struct ibv_dm *dm, const struct ibv_alloc_dm_attr *attr, const void *driver_attr);
int shm_import_dm(struct ibv_dm *dm);
int shm_free_dm(struct ibv_dm *dm);
void shm_unimport_dm(struct ibv_dm *dm);

#endif
