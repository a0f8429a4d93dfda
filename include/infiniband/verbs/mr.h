/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory regions, and buffers that the provider allocates for them. */
#ifndef INFINIBAND_VERBS_MR_H
#define INFINIBAND_VERBS_MR_H

#include <infiniband/verbs/pd.h>

__VERBS_BEGIN_DECLS

/* Local reads are always allowed. REMOTE_WRITE and REMOTE_ATOMIC need LOCAL_WRITE too. */
enum ibv_access_flags {
	IBV_ACCESS_LOCAL_WRITE = 1,
	IBV_ACCESS_REMOTE_WRITE = 1 << 1,
	IBV_ACCESS_REMOTE_READ = 1 << 2,
	IBV_ACCESS_REMOTE_ATOMIC = 1 << 3,
	IBV_ACCESS_MW_BIND = 1 << 4,
	IBV_ACCESS_ZERO_BASED = 1 << 5,
	IBV_ACCESS_ON_DEMAND = 1 << 6,
	IBV_ACCESS_HUGETLB = 1 << 7,
	IBV_ACCESS_FLUSH_GLOBAL = 1 << 8,
	IBV_ACCESS_FLUSH_PERSISTENT = 1 << 9,
	IBV_ACCESS_RELAXED_ORDERING = IBV_ACCESS_OPTIONAL_FIRST,
};

struct ibv_mr {
	struct ibv_context *context;
	struct ibv_pd *pd;
	void *addr;
	size_t length;
	uint32_t handle; /* what ibv_import_mr() takes */
	uint32_t lkey;	 /* for this process's struct ibv_sge */
	uint32_t rkey;	 /* for peers' RDMA and atomic requests */
};

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access);
/* Work requests name the first byte iova instead of addr. */
struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access);
/* The same, and it accepts the flags in IBV_ACCESS_OPTIONAL_RANGE. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access);

/*
 * Old libraries lack ibv_reg_mr_iova2(). A program imports it only if the compiler cannot rule out
 * an optional flag.
 */
#define __VERBS_ACCESS_IS_KNOWN(access)                                                            \
	__builtin_constant_p(!((int)(access)&IBV_ACCESS_OPTIONAL_RANGE))

__attribute__((__always_inline__)) static inline struct ibv_mr *
__ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, unsigned int access, int is_access_const)
{
	return !is_access_const || (access & IBV_ACCESS_OPTIONAL_RANGE)
		       ? ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access)
		       : ibv_reg_mr(pd, addr, length, (int)access);
}

__attribute__((__always_inline__)) static inline struct ibv_mr *
__ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned int access,
		  int is_access_const)
{
	return !is_access_const || (access & IBV_ACCESS_OPTIONAL_RANGE)
		       ? ibv_reg_mr_iova2(pd, addr, length, iova, access)
		       : ibv_reg_mr_iova(pd, addr, length, iova, (int)access);
}

#define ibv_reg_mr(pd, addr, length, access)                                                       \
	__ibv_reg_mr(pd, addr, length, access, __VERBS_ACCESS_IS_KNOWN(access))
#define ibv_reg_mr_iova(pd, addr, length, iova, access)                                            \
	__ibv_reg_mr_iova(pd, addr, length, iova, access, __VERBS_ACCESS_IS_KNOWN(access))

/* iova and offset must have the same offset in a page. */
struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int fd, int access);

enum ibv_mr_init_attr_mask {
	IBV_REG_MR_MASK_IOVA = 1 << 0,
	IBV_REG_MR_MASK_ADDR = 1 << 1,
	IBV_REG_MR_MASK_FD = 1 << 2,
	IBV_REG_MR_MASK_FD_OFFSET = 1 << 3,
	IBV_REG_MR_MASK_DMAH = 1 << 4,
	IBV_REG_MR_MASK_BUF = 1 << 5,
};

/* Give ADDR, with or without IOVA; or FD, FD_OFFSET and IOVA. */
struct ibv_mr_init_attr {
	size_t length;
	int access; /* enum ibv_access_flags */
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd; /* a dma-buf */
	uint64_t fd_offset;
	struct ibv_dmah *dmah;
	struct ibv_buf *buf;
};

struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct ibv_mr_init_attr *mr_init_attr);

/* A region that discards writes and reads as zeros. It has only an lkey. */
static inline struct ibv_mr *ibv_alloc_null_mr(struct ibv_pd *pd)
{
	return __VERBS_CREATE(pd->context, alloc_null_mr, pd);
}

/* EBUSY while a memory window is bound to the region. */
int ibv_dereg_mr(struct ibv_mr *mr);
struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle);
void ibv_unimport_mr(struct ibv_mr *mr);

enum ibv_rereg_mr_flags {
	IBV_REREG_MR_CHANGE_TRANSLATION = 1 << 0,
	IBV_REREG_MR_CHANGE_PD = 1 << 1,
	IBV_REREG_MR_CHANGE_ACCESS = 1 << 2,
	IBV_REREG_MR_FLAGS_SUPPORTED = ((IBV_REREG_MR_CHANGE_ACCESS << 1) - 1),
};

enum ibv_rereg_mr_err_code {
	IBV_REREG_MR_ERR_INPUT = -1,		   /* the region is as it was */
	IBV_REREG_MR_ERR_DONT_FORK_NEW = -2,	   /* the region is as it was */
	IBV_REREG_MR_ERR_DO_FORK_OLD = -3,	   /* the region has changed */
	IBV_REREG_MR_ERR_CMD = -4,		   /* only deregister the region */
	IBV_REREG_MR_ERR_CMD_AND_DO_FORK_NEW = -5, /* likewise */
};

/* Returns 0 or an enum ibv_rereg_mr_err_code. */
int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access);

/* Prefetches pages of on-demand regions. */
static inline int ibv_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
				struct ibv_sge *sg_list, uint32_t num_sge)
{
	return __VERBS_CALL(pd->context, advise_mr, pd, advice, flags, sg_list, num_sge);
}

/* Memory of the kind that suits the device. Returns its address, and its handle in *buf. */
void *ibv_alloc_buf(struct ibv_pd *pd, size_t size, struct ibv_buf **buf);
void ibv_free_buf(struct ibv_buf *buf);
/* pd is the one that allocated buf, and the range lies inside buf. */
struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, struct ibv_buf *buf, void *addr, size_t length,
			      int access);
/* Returns a descriptor for the caller to close, or -1 and sets errno. */
int ibv_export_buf_dmabuf_fd(struct ibv_buf *buf);

/* A DMA handle carries PCIe processing hints (TPH) for the regions registered with it. */
struct ibv_dmah {
	struct ibv_context *context;
};

enum ibv_tph_mem_type {
	IBV_TPH_MEM_TYPE_VM, /* volatile */
	IBV_TPH_MEM_TYPE_PM, /* persistent */
};

enum ibv_dmah_init_attr_mask {
	IBV_DMAH_INIT_ATTR_MASK_CPU_ID = 1 << 0,
	IBV_DMAH_INIT_ATTR_MASK_PH = 1 << 1,
	IBV_DMAH_INIT_ATTR_MASK_TPH_MEM_TYPE = 1 << 2,
};

struct ibv_dmah_init_attr {
	uint32_t comp_mask;
	uint32_t cpu_id;
	uint8_t ph;	      /* 0 to 3 */
	uint8_t tph_mem_type; /* enum ibv_tph_mem_type */
};

struct ibv_dmah *ibv_alloc_dmah(struct ibv_context *context, struct ibv_dmah_init_attr *attr);
int ibv_dealloc_dmah(struct ibv_dmah *dmah);

__VERBS_END_DECLS

#endif
