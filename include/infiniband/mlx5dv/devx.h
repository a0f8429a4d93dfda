/* SPDX-License-Identifier: BSD-2-Clause */
/* DevX: firmware commands from user space, and the resources that they name. */
#ifndef INFINIBAND_MLX5DV_DEVX_H
#define INFINIBAND_MLX5DV_DEVX_H

#include <infiniband/mlx5dv/base.h>

__VERBS_BEGIN_DECLS

/*
 * in and out are in the firmware's big-endian formats. EREMOTEIO means that the firmware refused;
 * out then has its status in byte 0 and its syndrome in bytes 4 to 7.
 */

/* A command that concerns no object, such as a query of capabilities. */
int mlx5dv_devx_general_cmd(struct ibv_context *context, const void *in, size_t in_size, void *out,
			    size_t out_size);

/* The kernel destroys an object that is left when its context closes. */
struct mlx5dv_devx_obj *mlx5dv_devx_obj_create(struct ibv_context *context, const void *in,
					       size_t in_size, void *out, size_t out_size);
int mlx5dv_devx_obj_destroy(struct mlx5dv_devx_obj *obj);

/* The command must name the object that is passed with it. */
int mlx5dv_devx_obj_modify(struct mlx5dv_devx_obj *obj, const void *in, size_t in_size, void *out,
			   size_t out_size);
int mlx5dv_devx_cq_modify(struct ibv_cq *cq, const void *in, size_t in_size, void *out,
			  size_t out_size);
int mlx5dv_devx_qp_modify(struct ibv_qp *qp, const void *in, size_t in_size, void *out,
			  size_t out_size);
int mlx5dv_devx_srq_modify(struct ibv_srq *srq, const void *in, size_t in_size, void *out,
			   size_t out_size);
int mlx5dv_devx_wq_modify(struct ibv_wq *wq, const void *in, size_t in_size, void *out,
			  size_t out_size);
int mlx5dv_devx_ind_tbl_modify(struct ibv_rwq_ind_table *table, const void *in, size_t in_size,
			       void *out, size_t out_size);
int mlx5dv_devx_obj_query(struct mlx5dv_devx_obj *obj, const void *in, size_t in_size, void *out,
			  size_t out_size);
int mlx5dv_devx_cq_query(struct ibv_cq *cq, const void *in, size_t in_size, void *out,
			 size_t out_size);
int mlx5dv_devx_qp_query(struct ibv_qp *qp, const void *in, size_t in_size, void *out,
			 size_t out_size);
int mlx5dv_devx_srq_query(struct ibv_srq *srq, const void *in, size_t in_size, void *out,
			  size_t out_size);
int mlx5dv_devx_wq_query(struct ibv_wq *wq, const void *in, size_t in_size, void *out,
			 size_t out_size);
int mlx5dv_devx_ind_tbl_query(struct ibv_rwq_ind_table *table, const void *in, size_t in_size,
			      void *out, size_t out_size);

/* A UMEM is pinned memory, which commands name by umem_id where they would list pages. */

struct mlx5dv_devx_umem {
	uint32_t umem_id;
};

enum mlx5dv_devx_umem_in_mask {
	MLX5DV_UMEM_MASK_DMABUF = 0x1,
};

struct mlx5dv_devx_umem_in {
	void *addr; /* or the offset in the dma-buf */
	size_t size;
	uint32_t access;      /* enum ibv_access_flags */
	uint64_t pgsz_bitmap; /* the page sizes that the objects built on it can use */
	uint64_t comp_mask;
	int dmabuf_fd;
};

struct mlx5dv_devx_umem *mlx5dv_devx_umem_reg(struct ibv_context *context, void *addr, size_t size,
					      uint32_t access);
struct mlx5dv_devx_umem *mlx5dv_devx_umem_reg_ex(struct ibv_context *context,
						 struct mlx5dv_devx_umem_in *attr);
int mlx5dv_devx_umem_dereg(struct mlx5dv_devx_umem *umem);

/* A UAR is a mapped page of doorbells. */

struct mlx5dv_devx_uar {
	void *reg_addr;	 /* where a send queue rings */
	void *base_addr; /* the page */
	uint32_t page_id;
	off_t mmap_off; /* in cmd_fd */
	uint64_t comp_mask;
};

/* type is an MLX5DV_UAR_ALLOC_TYPE_. */
struct mlx5dv_devx_uar *mlx5dv_devx_alloc_uar(struct ibv_context *context, uint32_t type);
void mlx5dv_devx_free_uar(struct mlx5dv_devx_uar *uar);
/* Returns a descriptor for the caller to close, or -1 and sets errno. */
int mlx5dv_devx_uar_export_dmabuf_fd(struct mlx5dv_devx_uar *uar);

/* A VAR is a page of doorbells for emulated devices. The caller maps it from cmd_fd. */

struct mlx5dv_var {
	uint32_t page_id, length;
	off_t mmap_off;
	uint64_t comp_mask;
};

struct mlx5dv_var *mlx5dv_alloc_var(struct ibv_context *context, uint32_t flags);
void mlx5dv_free_var(struct mlx5dv_var *var);

/* Queries that finish later. fd can be polled, and made non-blocking. */

struct mlx5dv_devx_cmd_comp {
	int fd;
};

struct mlx5dv_devx_cmd_comp *mlx5dv_devx_create_cmd_comp(struct ibv_context *context);
void mlx5dv_devx_destroy_cmd_comp(struct mlx5dv_devx_cmd_comp *channel);
int mlx5dv_devx_obj_query_async(struct mlx5dv_devx_obj *obj, const void *in, size_t in_size,
				size_t out_size, uint64_t wr_id,
				struct mlx5dv_devx_cmd_comp *channel);
/* size counts the header and the out_size bytes after it. */
int mlx5dv_devx_get_async_cmd_comp(struct mlx5dv_devx_cmd_comp *channel,
				   struct mlx5dv_devx_async_cmd_hdr *answer, size_t size);

/* The firmware's events. An obj of NULL subscribes to those that concern no object. */

struct mlx5dv_devx_event_channel {
	int fd;
};

struct mlx5dv_devx_event_channel *
mlx5dv_devx_create_event_channel(struct ibv_context *context,
				 enum mlx5dv_devx_create_event_channel_flags flags);
void mlx5dv_devx_destroy_event_channel(struct mlx5dv_devx_event_channel *channel);
/* size is that of types, in bytes. */
int mlx5dv_devx_subscribe_devx_event(struct mlx5dv_devx_event_channel *channel,
				     struct mlx5dv_devx_obj *obj, uint16_t size, uint16_t types[],
				     uint64_t cookie);
/* Signals an eventfd, and queues nothing on the channel. */
int mlx5dv_devx_subscribe_devx_event_fd(struct mlx5dv_devx_event_channel *channel, int fd,
					struct mlx5dv_devx_obj *obj, uint16_t type);
/* Returns the bytes read, or -1 and sets errno. */
ssize_t mlx5dv_devx_get_event(struct mlx5dv_devx_event_channel *channel,
			      struct mlx5dv_devx_async_event_hdr *event, size_t size);

/* The event queue behind one of the context's completion vectors, for creating a CQ. */
int mlx5dv_devx_query_eqn(struct ibv_context *context, uint32_t vector, uint32_t *eqn);

/* Interrupts and event queues of a program's own exist only under VFIO. */

struct mlx5dv_devx_msi_vector {
	int vector, fd;
};

struct mlx5dv_devx_eq {
	void *vaddr;
};

struct mlx5dv_devx_msi_vector *mlx5dv_devx_alloc_msi_vector(struct ibv_context *context);
int mlx5dv_devx_free_msi_vector(struct mlx5dv_devx_msi_vector *vector);
struct mlx5dv_devx_eq *mlx5dv_devx_create_eq(struct ibv_context *context, const void *in,
					     size_t in_size, void *out, size_t out_size);
int mlx5dv_devx_destroy_eq(struct mlx5dv_devx_eq *eq);

__VERBS_END_DECLS

#endif
