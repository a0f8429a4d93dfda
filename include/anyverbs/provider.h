/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The interface between libibverbs (the core) and a device's provider. See anyverbs-provider(7).
 *
 * It is append-only: a plugin built against this header loads in every later release.
 *
 * The core allocates and frees every object. A provider starts its own struct with the matching
 * vb_ one and states the size in its table:
 *
 *	struct foo_cq {
 *		struct vb_cq base;
 *		struct foo_ring ring;
 *	};
 *
 * A creating slot receives such an object, 64-byte aligned and zeroed but for the public fields
 * that follow from the caller's arguments. It sends the kernel command (anyverbs/command.h) and
 * sets up its own part; if it fails, it leaves nothing behind. A destroying slot sends the kernel
 * command first and, if that fails, leaves the object usable.
 *
 * Slots and vb_ calls return 0 or a positive errno, unless they say otherwise. A slot explains
 * what it refuses with vb_reject(); the core explains any failure that nobody else did.
 */
#ifndef ANYVERBS_PROVIDER_H
#define ANYVERBS_PROVIDER_H

#include <stdbool.h>

#include <anyverbs/command.h>
#include <anyverbs/diagnostics.h>
#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Objects. The room lets a public struct grow without moving the provider's fields. */

#define VB_WITH_ROOM(bytes, members)                                                               \
	union {                                                                                    \
		members;                                                                           \
		uint64_t room[(bytes) / 8];                                                        \
	}

struct vb_context {
	VB_WITH_ROOM(384, struct ibv_context ibv);
};

struct vb_pd {
	VB_WITH_ROOM(32, struct ibv_pd ibv);
};

struct vb_td {
	VB_WITH_ROOM(32, struct ibv_td ibv);
};

struct vb_mr {
	VB_WITH_ROOM(64, struct ibv_mr ibv);
};

struct vb_mw {
	VB_WITH_ROOM(64, struct ibv_mw ibv);
};

struct vb_dm {
	VB_WITH_ROOM(64, struct ibv_dm ibv);
};

struct vb_ah {
	VB_WITH_ROOM(32, struct ibv_ah ibv);
};

struct vb_cq {
	VB_WITH_ROOM(384, struct ibv_cq ibv; struct ibv_cq_ex ex);
};

struct vb_qp {
	VB_WITH_ROOM(512, struct ibv_qp ibv; struct ibv_qp_ex ex);
};

struct vb_srq {
	VB_WITH_ROOM(184, struct ibv_srq ibv);
	uint32_t number; /* for ibv_get_srq_num(); vb_cmd_create_srq() sets an XRC SRQ's */
};

struct vb_wq {
	VB_WITH_ROOM(192, struct ibv_wq ibv);
};

struct vb_counters {
	VB_WITH_ROOM(24, struct ibv_counters ibv);
	uint32_t handle;
};

struct vb_flow {
	VB_WITH_ROOM(32, struct ibv_flow ibv);
};

struct vb_flow_action {
	VB_WITH_ROOM(24, struct ibv_flow_action ibv);
	uint32_t handle;
};

struct vb_comp_cntr {
	VB_WITH_ROOM(32, struct ibv_comp_cntr ibv);
	/* By enum vb_cntr_entry. Where one is set, a read is a load of it and calls no slot. */
	const uint64_t *word[2];
};

/* Memory for buffers and queues. */

struct vb_memory {
	void *addr;
	size_t length;
	int dmabuf_fd;	  /* the dma-buf that addr maps from offset 0, or -1 */
	uint64_t core[5]; /* how to free it */
};

/*
 * Memory as the user asked for it on a parent domain: from its dma-heap, else from its allocator.
 * Returns 0 with memory->addr NULL if pd is NULL, is no parent domain, or leaves the choice open.
 */
int vb_memory_from_domain(struct vb_memory *memory, struct ibv_pd *pd, size_t size,
			  size_t alignment, uint64_t resource_type);
/* Whole zeroed pages, which a child of fork() does not inherit where that would harm DMA. */
int vb_memory_from_pages(struct vb_memory *memory, size_t size);
/* A mapped dma-buf of whole pages from /dev/dma_heap/heap. */
int vb_memory_from_heap(struct vb_memory *memory, const char *heap, size_t size);
/* Frees what one of the three gave, even after its domain has gone. Zeroed memory is ignored. */
void vb_memory_free(struct vb_memory *memory);

/* What a struct ibv_buf pointer points to. */
struct vb_buf {
	struct vb_memory memory;
	struct ibv_context *context;
};

static inline struct vb_buf *vb_buf_of(struct ibv_buf *buf)
{
	return (struct vb_buf *)buf;
}

/*
 * A provider's slots. What an empty one means is noted beside it:
 *   [kernel]  the core sends the plain kernel command, and reports one that the kernel lacks
 *             as EOPNOTSUPP;
 *   [none]    nothing needs doing;
 *   otherwise the verb fails with EOPNOTSUPP and a diagnostic.
 *
 * driver_attr is NULL, unless the provider's own direct-verbs call passed one to a vb_ call below.
 */
struct vb_provider_ops {
	size_t size; /* sizeof(struct vb_provider_ops); new members go at the end */

	/* The size of the provider's struct for each object; 0 if it adds nothing. */
	size_t context_size, pd_size, td_size, mr_size, mw_size, dm_size, ah_size, cq_size, qp_size,
		srq_size, wq_size, counters_size, flow_size, comp_cntr_size, buf_size;

	/* The data path. Programs call these directly, so they keep the verbs' own conventions. */
	int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
	int (*post_recv)(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
	int (*post_srq_recv)(struct ibv_srq *srq, struct ibv_recv_wr *wr,
			     struct ibv_recv_wr **bad_wr);
	int (*post_srq_ops)(struct ibv_srq *srq, struct ibv_ops_wr *op, struct ibv_ops_wr **bad_op);
	int (*bind_mw)(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
	int (*poll_cq)(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc);
	int (*req_notify_cq)(struct ibv_cq *cq, int solicited_only); /* [kernel] */

	/* [kernel] cmd_fd is open. Calls vb_cmd_get_context() before any other command. */
	int (*open_context)(struct ibv_context *context, const void *driver_attr);
	/* Calls vb_cmd_query_context(). [kernel] if open_context is empty too. */
	int (*import_context)(struct ibv_context *context);
	/* [none] Undoes either. The core then closes the descriptors. */
	void (*close_context)(struct ibv_context *context);
	/* [none] Sees each event before ibv_get_async_event() returns it. */
	void (*async_event)(struct ibv_context *context, const struct ibv_async_event *event);

	/* [kernel] attr arrives zeroed. */
	int (*query_device)(struct ibv_context *context, struct ibv_device_attr_ex *attr);
	int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);
	int (*query_port_speed)(struct ibv_context *context, uint32_t port, uint64_t *speed);
	/* No default. */
	int (*query_rt_values)(struct ibv_context *context, struct ibv_values_ex *values);

	int (*alloc_pd)(struct ibv_pd *pd);	/* [kernel] */
	int (*dealloc_pd)(struct ibv_pd *pd);	/* [kernel] */
	int (*import_pd)(struct ibv_pd *pd);	/* [kernel] pd->handle is set */
	void (*unimport_pd)(struct ibv_pd *pd); /* [none] */

	/*
	 * [none] The core implements both kinds of domain; these slots may refuse one or add to
	 * it. A parent domain is pd_size bytes and has the handle of vb_pd_base().
	 */
	int (*alloc_td)(struct ibv_td *td);
	void (*dealloc_td)(struct ibv_td *td);
	int (*alloc_parent_domain)(struct ibv_pd *pd,
				   const struct ibv_parent_domain_init_attr *attr);
	void (*dealloc_parent_domain)(struct ibv_pd *pd);

	/*
	 * [kernel] Serves every ibv_reg_*mr* call but the two below. The mask always has IOVA, and
	 * either ADDR or both FD and FD_OFFSET. With BUF, the range lies inside attr->buf.
	 */
	int (*reg_mr)(struct ibv_mr *mr, const struct ibv_mr_init_attr *attr,
		      const void *driver_attr);
	int (*reg_dm_mr)(struct ibv_mr *mr, struct ibv_dm *dm, uint64_t offset,
			 unsigned int access);	 /* [kernel] mr->length is set */
	int (*alloc_null_mr)(struct ibv_mr *mr); /* sets the keys */
	int (*rereg_mr)(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
			int access);		/* [kernel] */
	int (*dereg_mr)(struct ibv_mr *mr);	/* [kernel] */
	int (*import_mr)(struct ibv_mr *mr);	/* [kernel] mr->handle is set */
	void (*unimport_mr)(struct ibv_mr *mr); /* [none] */
	int (*advise_mr)(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
			 struct ibv_sge *sg_list, uint32_t num_sge); /* [kernel] */

	int (*alloc_mw)(struct ibv_mw *mw);   /* [kernel] */
	int (*dealloc_mw)(struct ibv_mw *mw); /* [kernel] */

	/*
	 * Backs an ibv_alloc_buf() buffer for which vb_memory_from_domain() gave nothing, by
	 * setting buf->memory's addr and length, or through a vb_memory_from_ call. The default is
	 * vb_memory_from_pages(). free_buf is called for these buffers alone, once their MRs have
	 * gone, and defaults to vb_memory_free(). It may come after close_context: the context's
	 * memory is still there then, but its descriptors are not.
	 */
	int (*alloc_buf)(struct vb_buf *buf, struct ibv_pd *pd, size_t size);
	void (*free_buf)(struct vb_buf *buf);

	/* alloc_dm and import_dm (dm->handle is set) fill in the two memcpy members. */
	int (*alloc_dm)(struct ibv_dm *dm, const struct ibv_alloc_dm_attr *attr,
			const void *driver_attr);
	int (*free_dm)(struct ibv_dm *dm); /* [kernel] */
	int (*import_dm)(struct ibv_dm *dm);
	void (*unimport_dm)(struct ibv_dm *dm); /* [none] */
	int (*export_dm)(struct ibv_dm *dm, int *dmabuf_fd);

	/*
	 * Fills in the functions of vb_cq.ex. attr is the core's copy, which the slot may change.
	 * ibv_create_cq() arrives with IBV_WC_STANDARD_FLAGS. flags is 0 and parent_domain NULL
	 * unless the mask names them; a thread domain shows as IBV_CREATE_CQ_ATTR_SINGLE_THREADED.
	 */
	int (*create_cq)(struct ibv_cq *cq, struct ibv_cq_init_attr_ex *attr,
			 const void *driver_attr);
	int (*resize_cq)(struct ibv_cq *cq, int cqe);
	int (*modify_cq)(struct ibv_cq *cq, const struct ibv_modify_cq_attr *attr); /* [kernel] */
	int (*destroy_cq)(struct ibv_cq *cq);					    /* [kernel] */
	/* [none] Sees each event before ibv_get_cq_event() returns it. */
	void (*cq_event)(struct ibv_cq *cq);

	/*
	 * attr is the core's copy, with the members that the mask does not name zeroed. What the
	 * slot leaves in attr->attr goes back to the caller.
	 */
	int (*create_srq)(struct ibv_srq *srq, struct ibv_srq_init_attr_ex *attr);
	int (*modify_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask); /* [kernel] */
	int (*query_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr);	     /* [kernel] */
	int (*destroy_srq)(struct ibv_srq *srq);				     /* [kernel] */

	/*
	 * attr is the core's copy, with the members that the mask does not name zeroed. What the
	 * slot leaves in attr->cap goes back to the caller. With IBV_QP_INIT_ATTR_SEND_OPS_FLAGS it
	 * fills in the functions of vb_qp.ex.
	 */
	int (*create_qp)(struct ibv_qp *qp, struct ibv_qp_init_attr_ex *attr,
			 const void *driver_attr);
	/* [kernel] The other slots then see an XRC receive QP that create_qp never saw. */
	int (*open_qp)(struct ibv_qp *qp, const struct ibv_qp_open_attr *attr);
	/* [kernel] The core updates qp->state afterwards. */
	int (*modify_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
	int (*query_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init_attr); /* [kernel] */
	int (*destroy_qp)(struct ibv_qp *qp);		     /* [kernel] */
	/* [kernel] if only the rate is set. */
	int (*modify_qp_rate_limit)(struct ibv_qp *qp, const struct ibv_qp_rate_limit_attr *attr);
	/* Returns enum ibv_query_qp_data_in_order_caps bits; the default is none. */
	int (*query_qp_data_in_order)(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags);
	int (*set_ece)(struct ibv_qp *qp, struct ibv_ece *ece);
	int (*query_ece)(struct ibv_qp *qp, struct ibv_ece *ece);
	int (*attach_mcast)(struct ibv_qp *qp, const union ibv_gid *gid,
			    uint16_t lid); /* [kernel] */
	int (*detach_mcast)(struct ibv_qp *qp, const union ibv_gid *gid,
			    uint16_t lid); /* [kernel] */

	int (*create_ah)(struct ibv_ah *ah, struct ibv_ah_attr *attr); /* [kernel] */
	int (*destroy_ah)(struct ibv_ah *ah);			       /* [kernel] */

	/* Sets wq->post_recv. The caller sees what it leaves in attr->max_wr and max_sge. */
	int (*create_wq)(struct ibv_wq *wq, struct ibv_wq_init_attr *attr, const void *driver_attr);
	int (*modify_wq)(struct ibv_wq *wq, const struct ibv_wq_attr *attr); /* [kernel] */
	int (*destroy_wq)(struct ibv_wq *wq);				     /* [kernel] */

	/* [kernel], but for attach_counters_point. */
	int (*create_flow)(struct ibv_flow *flow, struct ibv_qp *qp,
			   const struct ibv_flow_attr *attr);
	int (*destroy_flow)(struct ibv_flow *flow);
	int (*create_counters)(struct ibv_counters *counters);
	int (*destroy_counters)(struct ibv_counters *counters);
	int (*read_counters)(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			     uint32_t flags);
	int (*attach_counters_point)(struct ibv_counters *counters,
				     const struct ibv_counter_attach_attr *attr,
				     struct ibv_flow *flow);

	/* [kernel], whose plain counter counts work requests. create may set vb_comp_cntr.word. */
	int (*query_comp_cntr_caps)(struct ibv_context *context, struct ibv_comp_cntr_caps *caps);
	int (*create_comp_cntr)(struct ibv_comp_cntr *cntr,
				const struct ibv_comp_cntr_init_attr *attr,
				const void *driver_attr);
	int (*destroy_comp_cntr)(struct ibv_comp_cntr *cntr);
	int (*modify_comp_cntr)(struct ibv_comp_cntr *cntr, enum vb_cntr_entry entry,
				enum vb_cntr_change change, uint64_t value);
	int (*read_comp_cntr)(struct ibv_comp_cntr *cntr, enum vb_cntr_entry entry,
			      uint64_t *value);
	int (*attach_comp_cntr)(struct ibv_qp *qp, struct ibv_comp_cntr *cntr, uint32_t op_mask);

	/* [kernel] */
	int (*alloc_dmah)(struct ibv_dmah *dmah, const struct ibv_dmah_init_attr *attr);

	/* [none] May refuse any ibv_alloc_buf(), whatever would have backed it. */
	int (*check_buf)(struct ibv_pd *pd, size_t size);
};

/*
 * The plugin NAME.so exports its table as vb_provider_NAME, and NAME.provider beside it says which
 * devices it drives:
 *
 *	VB_PROVIDER(foo) = { .size = sizeof(struct vb_provider_ops), ... };
 */
#define VB_PROVIDER(name)                                                                          \
	__attribute__((visibility("default"))) const struct vb_provider_ops vb_provider_##name

/* What the core knows. */

/* The version of the kernel driver's own ABI. */
uint32_t vb_device_abi_version(struct ibv_device *device);
/* The answer of query_device, asked once and kept. All zero if that failed. */
const struct ibv_device_attr_ex *vb_context_limits(struct ibv_context *context);
/* The protection domain under a parent domain; any other PD is its own base. */
struct ibv_pd *vb_pd_base(struct ibv_pd *pd);
/* Not NULL if the user promises that one thread at a time uses what is made on pd (or NULL). */
struct ibv_td *vb_pd_thread_domain(struct ibv_pd *pd);
/* Whether vb_memory_from_domain() gives dma-bufs. pd may be NULL. */
bool vb_pd_has_dma_heap(struct ibv_pd *pd);
/*
 * For alloc_parent_domain: takes the domain's memory from /dev/dma_heap/heap. The core has already
 * chosen system_cc_shared if the user allows it and the device has IBV_DEVICE_CC_DMA_BOUNCE.
 */
int vb_pd_use_dma_heap(struct ibv_pd *pd, const char *heap);

/* For direct-verbs libraries. */

/* The table that drives it; NULL for NULL, or for what another libibverbs made. */
const struct vb_provider_ops *vb_device_provider(struct ibv_device *device);
const struct vb_provider_ops *vb_context_provider(struct ibv_context *context);

/* Each is the verb of that name, with driver_attr passed to the slot: NULL and errno on failure. */
struct ibv_context *vb_open_device(struct ibv_device *device, const void *driver_attr);
struct ibv_cq_ex *vb_create_cq(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
			       const void *driver_attr);
struct ibv_qp *vb_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
			    const void *driver_attr);
struct ibv_wq *vb_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr,
			    const void *driver_attr);
struct ibv_mr *vb_reg_mr(struct ibv_pd *pd, const struct ibv_mr_init_attr *attr,
			 const void *driver_attr);
struct ibv_dm *vb_alloc_dm(struct ibv_context *context, const struct ibv_alloc_dm_attr *attr,
			   const void *driver_attr);
struct ibv_comp_cntr *vb_create_comp_cntr(struct ibv_context *context,
					  const struct ibv_comp_cntr_init_attr *attr,
					  const void *driver_attr);

/*
 * Each sends one of the driver's own methods, whose first attribute is the new handle. The usual
 * verb destroys what it gives. NULL and errno on failure, which they leave to the caller to
 * explain.
 */
struct ibv_flow *vb_create_flow(struct ibv_context *context, uint16_t method,
				struct vb_attrs *attrs);
struct ibv_flow_action *vb_create_flow_action(struct ibv_context *context, uint16_t method,
					      struct vb_attrs *attrs);

/* libibverbs exports these too, though verbs.h does not declare them. */

/* Counted by page, and free unless ibv_fork_init() has work to do. 0, or -1 and errno. */
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);
const char *ibv_get_sysfs_path(void);
/* Reads dir/file as a string without its last newline. Its length, or -1 and errno. */
int ibv_read_sysfs_file(const char *dir, const char *file, char *buf, size_t size);

#ifdef __cplusplus
}
#endif

#endif
