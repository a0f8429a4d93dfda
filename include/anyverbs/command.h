/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Kernel commands, for providers. Part of anyverbs/provider.h, and append-only like it.
 *
 * Commands return 0 or a positive errno and explain nothing, so a provider may probe with them.
 * The kernel answers EPROTONOSUPPORT to a method or a mandatory attribute that it does not know.
 */
#ifndef ANYVERBS_COMMAND_H
#define ANYVERBS_COMMAND_H

#include <infiniband/verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VB_ATTRS_MAX 32

/*
 * The attributes of one command. Start from { 0 }. Adding never fails: one too many, or one too
 * long, makes the command fail with EINVAL. What they point to must last until it is sent.
 */
struct vb_attrs {
	uint32_t count;
	uint32_t invalid;
	struct ib_uverbs_attr attr[VB_ATTRS_MAX];
};

/* Each adds a mandatory attribute and returns it, so that its result can be read afterwards. */

/* Up to 8 bytes are copied at once; longer data is pointed to. */
struct ib_uverbs_attr *vb_attrs_in(struct vb_attrs *attrs, uint16_t id, const void *data,
				   size_t length);
struct ib_uverbs_attr *vb_attrs_out(struct vb_attrs *attrs, uint16_t id, void *data, size_t length);
struct ib_uverbs_attr *vb_attrs_u32(struct vb_attrs *attrs, uint16_t id, uint32_t value);
/* Also for what the kernel calls a constant. */
struct ib_uverbs_attr *vb_attrs_u64(struct vb_attrs *attrs, uint16_t id, uint64_t value);
struct ib_uverbs_attr *vb_attrs_enum(struct vb_attrs *attrs, uint16_t id, uint8_t choice,
				     const void *data, size_t length);
struct ib_uverbs_attr *vb_attrs_handle(struct vb_attrs *attrs, uint16_t id, uint32_t handle);
struct ib_uverbs_attr *vb_attrs_fd(struct vb_attrs *attrs, uint16_t id, int fd);
/* An object or descriptor that the command creates. It comes back in the attribute's data. */
struct ib_uverbs_attr *vb_attrs_new(struct vb_attrs *attrs, uint16_t id);

/* Lets a kernel that does not know the attribute ignore it. */
static inline struct ib_uverbs_attr *vb_attr_optional(struct ib_uverbs_attr *attr)
{
	attr->flags &= ~UVERBS_ATTR_F_MANDATORY;
	return attr;
}

/* Adds the driver's private request and response; a size of 0 leaves one out. Returns attrs. */
struct vb_attrs *vb_attrs_driver_data(struct vb_attrs *attrs, const void *request,
				      size_t request_size, void *response, size_t response_size);

/* Sends any ioctl method, such as a driver's own. */
int vb_cmd_method(struct ibv_context *context, uint16_t object, uint16_t method,
		  struct vb_attrs *attrs);
/* Sends a method whose one attribute is the handle to destroy. */
int vb_cmd_destroy(struct ibv_context *context, uint16_t object, uint16_t method, uint16_t attr_id,
		   uint32_t handle);
/* Sends any command of the older, numbered kind: IB_USER_VERBS_CMD_ and IB_USER_VERBS_EX_CMD_. */
int vb_cmd_write(struct ibv_context *context, uint32_t command, const void *request,
		 size_t request_size, void *response, size_t response_size, struct vb_attrs *extra);

/*
 * The standard commands. Each takes what it can from the object's public fields, and stores the
 * handle, keys, numbers and granted sizes that come back. extra is NULL, or holds the driver's data
 * and any further attributes; it can be sent again. Those marked (numbered) take driver data only.
 */

int vb_cmd_get_context(struct ibv_context *context, struct vb_attrs *extra);
int vb_cmd_query_context(struct ibv_context *context, struct vb_attrs *extra);
int vb_cmd_query_device(struct ibv_context *context, struct ibv_device_attr_ex *attr,
			struct vb_attrs *extra); /* (numbered) */
int vb_cmd_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);
int vb_cmd_query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *speed);

int vb_cmd_alloc_pd(struct ibv_pd *pd, struct vb_attrs *extra); /* (numbered) */
int vb_cmd_dealloc_pd(struct ibv_pd *pd);

/* (numbered) for an address with no DMA handle, unless extra holds more than driver data. */
int vb_cmd_reg_mr(struct ibv_mr *mr, const struct ibv_mr_init_attr *attr, struct vb_attrs *extra);
int vb_cmd_reg_dm_mr(struct ibv_mr *mr, struct ibv_dm *dm, uint64_t offset, unsigned int access,
		     struct vb_attrs *extra);
int vb_cmd_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		    int access, struct vb_attrs *extra); /* (numbered) */
int vb_cmd_query_mr(struct ibv_mr *mr);
/* Sends nothing for a null MR that no command registered. */
int vb_cmd_dereg_mr(struct ibv_mr *mr);
int vb_cmd_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		     const struct ibv_sge *sg_list, uint32_t num_sge);

int vb_cmd_alloc_mw(struct ibv_mw *mw, struct vb_attrs *extra); /* (numbered) */
int vb_cmd_dealloc_mw(struct ibv_mw *mw);

int vb_cmd_alloc_dm(struct ibv_dm *dm, const struct ibv_alloc_dm_attr *attr,
		    struct vb_attrs *extra);
int vb_cmd_free_dm(struct ibv_dm *dm);
/* Makes a dma-buf of what mmap() would map at that offset, which is in bytes. */
int vb_cmd_export_dmabuf(struct ibv_context *context, uint64_t mmap_offset, int *dmabuf_fd);
int vb_cmd_alloc_dmah(struct ibv_dmah *dmah, const struct ibv_dmah_init_attr *attr);

/* Destroying a CQ, SRQ, QP or WQ also waits until the user has acknowledged its events. */

int vb_cmd_create_cq(struct ibv_cq *cq, const struct ibv_cq_init_attr_ex *attr,
		     struct vb_attrs *extra);
int vb_cmd_resize_cq(struct ibv_cq *cq, int cqe, struct vb_attrs *extra); /* (numbered) */
int vb_cmd_modify_cq(struct ibv_cq *cq, const struct ibv_modify_cq_attr *attr);
int vb_cmd_req_notify_cq(struct ibv_cq *cq, int solicited_only);
int vb_cmd_destroy_cq(struct ibv_cq *cq);

int vb_cmd_create_srq(struct ibv_srq *srq, struct ibv_srq_init_attr_ex *attr,
		      struct vb_attrs *extra);
int vb_cmd_modify_srq(struct ibv_srq *srq, const struct ibv_srq_attr *attr, int mask,
		      struct vb_attrs *extra); /* (numbered) */
int vb_cmd_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr);
int vb_cmd_destroy_srq(struct ibv_srq *srq);

int vb_cmd_create_qp(struct ibv_qp *qp, struct ibv_qp_init_attr_ex *attr, struct vb_attrs *extra);
int vb_cmd_open_qp(struct ibv_qp *qp, const struct ibv_qp_open_attr *attr);
/* (numbered) The extended command if the mask has IBV_QP_RATE_LIMIT or extra is not NULL. */
int vb_cmd_modify_qp(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
		     struct vb_attrs *extra);
int vb_cmd_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		    struct ibv_qp_init_attr *init_attr);
int vb_cmd_destroy_qp(struct ibv_qp *qp);
int vb_cmd_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
int vb_cmd_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);

int vb_cmd_create_ah(struct ibv_ah *ah, const struct ibv_ah_attr *attr,
		     struct vb_attrs *extra); /* (numbered) */
int vb_cmd_destroy_ah(struct ibv_ah *ah);

int vb_cmd_create_wq(struct ibv_wq *wq, struct ibv_wq_init_attr *attr, struct vb_attrs *extra);
int vb_cmd_modify_wq(struct ibv_wq *wq, const struct ibv_wq_attr *attr,
		     struct vb_attrs *extra); /* (numbered) */
int vb_cmd_destroy_wq(struct ibv_wq *wq);

int vb_cmd_create_flow(struct ibv_flow *flow, struct ibv_qp *qp, const struct ibv_flow_attr *attr,
		       struct vb_attrs *extra); /* (numbered) */
int vb_cmd_destroy_flow(struct ibv_flow *flow);
int vb_cmd_create_counters(struct ibv_counters *counters, struct vb_attrs *extra);
int vb_cmd_read_counters(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			 uint32_t flags);
int vb_cmd_destroy_counters(struct ibv_counters *counters);

/* Both have the kernel's values. */
enum vb_cntr_entry {
	VB_CNTR_COMPLETIONS,
	VB_CNTR_ERRORS,
};

enum vb_cntr_change {
	VB_CNTR_SET,
	VB_CNTR_ADD,
};

int vb_cmd_query_comp_cntr_caps(struct ibv_context *context, struct ibv_comp_cntr_caps *caps);
/* The kernel has no attribute for a counter's type: a driver that has several adds its own. */
int vb_cmd_create_comp_cntr(struct ibv_comp_cntr *cntr, struct vb_attrs *extra);
int vb_cmd_modify_comp_cntr(struct ibv_comp_cntr *cntr, enum vb_cntr_entry entry,
			    enum vb_cntr_change change, uint64_t value);
int vb_cmd_read_comp_cntr(struct ibv_comp_cntr *cntr, enum vb_cntr_entry entry, uint64_t *value);
int vb_cmd_attach_comp_cntr(struct ibv_qp *qp, struct ibv_comp_cntr *cntr, uint32_t op_mask);
int vb_cmd_destroy_comp_cntr(struct ibv_comp_cntr *cntr);

#ifdef __cplusplus
}
#endif

#endif
