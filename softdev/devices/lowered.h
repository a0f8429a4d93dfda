/* SPDX-License-Identifier: BSD-2-Clause */
/* The limits that `anyverbs run --limit` lowers. ANYVERBS_LIMITS is NAME=VALUE,NAME=VALUE,... */
#ifndef DEVICES_LOWERED_H
#define DEVICES_LOWERED_H

#include <stdint.h>

/* clang-format off */
/* Fields of struct ibv_device_attr. */
#define LOWERED_DEVICE_LIMITS(X) \
	X(max_mr_size) X(max_qp) X(max_qp_wr) X(max_sge) X(max_cq) X(max_cqe) X(max_mr) X(max_pd) \
	X(max_qp_rd_atom) X(max_qp_init_rd_atom) X(max_mw) X(max_ah) X(max_srq) X(max_srq_wr) \
	X(max_srq_sge)
#define LOWERED_LIMITS(X) LOWERED_DEVICE_LIMITS(X) X(max_inline_data) X(memlock) X(cm_timeout_ms)
/* clang-format on */

struct uverbs_driver;

void lowered_apply(struct uverbs_driver *driver);

/* The largest power of two within limit, but not below least. */
uint32_t lowered_to_ring(uint32_t limit, uint32_t least);

/* In bytes, once a driver is chosen. UINT64_MAX if there is none. */
uint64_t lowered_memlock(void);

/* The longest that rdma_cm waits for an answer, likewise. */
uint64_t lowered_cm_timeout_ms(void);

#endif
