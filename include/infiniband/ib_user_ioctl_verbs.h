/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The system's <rdma/ib_user_ioctl_verbs.h>, and what that header gained after Linux 6.1.
 *
 * The preprocessor cannot tell which of the additions the system has. So each is a macro, defined
 * after the system's header has been read, and hides a declaration that has the same meaning.
 */
#ifndef INFINIBAND_IB_USER_IOCTL_VERBS_H
#define INFINIBAND_IB_USER_IOCTL_VERBS_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>

#define IB_UVERBS_ACCESS_FLUSH_GLOBAL (1 << 8)
#define IB_UVERBS_ACCESS_FLUSH_PERSISTENT (1 << 9)
#define IB_UVERBS_CORE_SUPPORT_ROBUST_UDATA (1 << 1)
#define RDMA_DRIVER_MANA ((enum rdma_driver_id)20)
#define RDMA_DRIVER_IONIC ((enum rdma_driver_id)21)

#define ib_uverbs_query_port_resp_ex __verbs_query_port_resp_ex
struct ib_uverbs_query_port_resp_ex {
	struct ib_uverbs_query_port_resp legacy_resp;
	__u16 port_cap_flags2;
	__u8 reserved[2];
	__u32 active_speed_ex;
};

#define ib_uverbs_buffer_desc __verbs_buffer_desc
struct ib_uverbs_buffer_desc {
	__u32 type; /* enum ib_uverbs_buffer_type */
	__s32 fd;
	__u32 flags;
	__u32 optional_flags;
	__aligned_u64 addr; /* an address, or an offset in the dma-buf */
	__aligned_u64 length;
};

#define ib_uverbs_buffer_type __verbs_buffer_type
#define IB_UVERBS_BUFFER_TYPE_DMABUF __VERBS_BUFFER_TYPE_DMABUF
#define IB_UVERBS_BUFFER_TYPE_VA __VERBS_BUFFER_TYPE_VA
enum ib_uverbs_buffer_type {
	IB_UVERBS_BUFFER_TYPE_DMABUF,
	IB_UVERBS_BUFFER_TYPE_VA,
};

#define ib_uverbs_comp_cntr_entry __verbs_comp_cntr_entry
#define IB_UVERBS_COMP_CNTR_ENTRY_COMP __VERBS_COMP_CNTR_ENTRY_COMP
#define IB_UVERBS_COMP_CNTR_ENTRY_ERR __VERBS_COMP_CNTR_ENTRY_ERR
enum ib_uverbs_comp_cntr_entry {
	IB_UVERBS_COMP_CNTR_ENTRY_COMP,
	IB_UVERBS_COMP_CNTR_ENTRY_ERR,
};

#define ib_uverbs_comp_cntr_modify_op __verbs_comp_cntr_modify_op
#define IB_UVERBS_COMP_CNTR_MODIFY_OP_SET __VERBS_COMP_CNTR_MODIFY_OP_SET
#define IB_UVERBS_COMP_CNTR_MODIFY_OP_INC __VERBS_COMP_CNTR_MODIFY_OP_INC
enum ib_uverbs_comp_cntr_modify_op {
	IB_UVERBS_COMP_CNTR_MODIFY_OP_SET,
	IB_UVERBS_COMP_CNTR_MODIFY_OP_INC,
};

#define ib_uverbs_qp_attach_comp_cntr_op __verbs_qp_attach_comp_cntr_op
#define IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_SEND __VERBS_QP_ATTACH_COMP_CNTR_OP_SEND
#define IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_RECV __VERBS_QP_ATTACH_COMP_CNTR_OP_RECV
#define IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_RDMA_READ __VERBS_QP_ATTACH_COMP_CNTR_OP_RDMA_READ
#define IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_READ                                          \
	__VERBS_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_READ
#define IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE __VERBS_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE
#define IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE                                         \
	__VERBS_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE
enum ib_uverbs_qp_attach_comp_cntr_op {
	IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_SEND = 1 << 0,
	IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_RECV = 1 << 1,
	IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_RDMA_READ = 1 << 2,
	IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_READ = 1 << 3,
	IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE = 1 << 4,
	IB_UVERBS_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE = 1 << 5,
};

#endif
