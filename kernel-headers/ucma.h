/* SPDX-License-Identifier: BSD-2-Clause */
/* The commands of /dev/infiniband/rdma_cm that are newer than Linux 6.12. */
#ifndef KERNEL_HEADERS_UCMA_H
#define KERNEL_HEADERS_UCMA_H

#include <linux/types.h>
#include <stddef.h>

enum {
	VB_UCMA_CMD_RESOLVE_IB_SERVICE = 23,
	VB_UCMA_CMD_WRITE_CM_EVENT = 24,
};

enum {
	VB_UCMA_QUERY_IB_SERVICE = 3,
};

/* The only events that VB_UCMA_CMD_WRITE_CM_EVENT accepts. */
enum {
	VB_UCMA_EVENT_USER = 18,
	VB_UCMA_EVENT_INTERNAL = 19,
};

enum {
	VB_UCMA_SERVICE_BY_ID = 1,
	VB_UCMA_SERVICE_BY_NAME = 2,
};

struct vb_ucma_resolve_ib_service {
	__u32 id;
	__u32 reserved;
	__aligned_u64 service_id;
	char service_name[64];
	__u32 flags;
	__u32 reserved1;
};

struct vb_ucma_service_record {
	__aligned_be64 service_id;
	__u8 gid[16];
	__be16 pkey;
	__u8 reserved[2];
	__be32 lease;
	__u8 key[16];
	char name[64];
	__u8 data[64];
};

struct vb_ucma_query_ib_service_resp {
	__u32 count;
	__u32 reserved;
	struct vb_ucma_service_record records[];
};

/* The event reports arg in the first eight bytes of its parameters. */
struct vb_ucma_write_cm_event {
	__u32 id;
	__u32 reserved;
	__u32 event;
	__u32 status;
	__aligned_u64 arg;
	__u8 other_parameters[304];
};

_Static_assert(sizeof(struct vb_ucma_resolve_ib_service) == 88, "kernel ABI");
_Static_assert(sizeof(struct vb_ucma_service_record) == 176, "kernel ABI");
_Static_assert(offsetof(struct vb_ucma_query_ib_service_resp, records) == 8, "kernel ABI");
_Static_assert(sizeof(struct vb_ucma_write_cm_event) == 328, "kernel ABI");

#endif
