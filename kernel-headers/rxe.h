/* SPDX-License-Identifier: BSD-2-Clause */
/* The Soft-RoCE ABI that is newer than Linux 6.1's headers. */
#ifndef KERNEL_HEADERS_RXE_H
#define KERNEL_HEADERS_RXE_H

#include <assert.h>
#include <netinet/in.h> /* before the kernel's header, which then leaves the address types to libc */
#include <stddef.h>

#include <rdma/rdma_user_rxe.h>

/* A member of the union rxe_send_wr.wr, since Linux 6.2. */
struct kabi_rxe_flush {
	__aligned_u64 remote_addr;
	__u32 length;
	__u32 rkey;
	__u8 type;
	__u8 level;
};
static_assert(sizeof(struct kabi_rxe_flush) == 24, "kernel ABI");
static_assert(offsetof(struct kabi_rxe_flush, type) == 16, "kernel ABI");

#endif
