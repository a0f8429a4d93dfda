/* SPDX-License-Identifier: BSD-2-Clause */
/* What shm0 and mlx5_0 have alike, since the fabric and the common code set it. */
#ifndef DRIVERS_LIMITS_H
#define DRIVERS_LIMITS_H

#include "softdev/kernel/uverbs/driver.h"

enum {
	LIMIT_OF_A_KIND = 1 << 19,
	LIMIT_READS = 16,
	LIMIT_SGES = 30,
	DATAGRAM_ODP = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV,
	RELIABLE_ODP = DATAGRAM_ODP | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
		       IBV_ODP_SUPPORT_ATOMIC,
	COMMON_DEVICE_FLAGS = IB_UVERBS_DEVICE_BAD_QKEY_CNTR | IB_UVERBS_DEVICE_SYS_IMAGE_GUID |
			      IB_UVERBS_DEVICE_RC_RNR_NAK_GEN | IB_UVERBS_DEVICE_XRC |
			      IB_UVERBS_DEVICE_MEM_WINDOW | IB_UVERBS_DEVICE_MEM_WINDOW_TYPE_2B |
			      IB_UVERBS_DEVICE_MEM_MGT_EXTENSIONS,
	COMMON_QP_TYPES = UVERBS_QP_TYPE(IBV_QPT_RC) | UVERBS_QP_TYPE(IBV_QPT_UC) |
			  UVERBS_QP_TYPE(IBV_QPT_UD) | UVERBS_QP_TYPE(IBV_QPT_XRC_SEND) |
			  UVERBS_QP_TYPE(IBV_QPT_XRC_RECV) | UVERBS_QP_TYPE(IBV_QPT_RAW_PACKET),
};

/* Members of a struct uverbs_driver. reliable_odp is what RC and XRC can do on demand. */
/* clang-format off */
#define COMMON_LIMITS(reliable_odp) \
	.attr.base.page_size_cap = ~UINT64_C(0xfff), \
	.attr.base.max_qp = FAB_MAX_QP, \
	.attr.base.max_sge = LIMIT_SGES, \
	.attr.base.max_sge_rd = LIMIT_SGES, \
	.attr.base.max_cq = LIMIT_OF_A_KIND, \
	.attr.base.max_mr = LIMIT_OF_A_KIND, \
	.attr.base.max_pd = LIMIT_OF_A_KIND, \
	.attr.base.max_mw = LIMIT_OF_A_KIND, \
	.attr.base.max_ah = LIMIT_OF_A_KIND, \
	.attr.base.max_srq = FAB_MAX_QP, \
	.attr.base.max_qp_rd_atom = LIMIT_READS, \
	.attr.base.max_qp_init_rd_atom = LIMIT_READS, \
	.attr.base.max_res_rd_atom = LIMIT_READS * FAB_MAX_QP, \
	.attr.base.max_mcast_grp = 0xffff - FAB_FIRST_MLID, \
	.attr.base.max_mcast_qp_attach = FAB_MAX_QP, \
	.attr.base.max_total_mcast_qp_attach = FAB_MAX_CLAIMS, \
	.attr.base.local_ca_ack_delay = 16, \
	.attr.odp_caps = { \
		.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT, \
		.per_transport_caps = { reliable_odp, DATAGRAM_ODP | IBV_ODP_SUPPORT_WRITE, \
					DATAGRAM_ODP }, \
	}, \
	.attr.xrc_odp_caps = (reliable_odp), \
	.attr.cq_moderation_caps = { UINT16_MAX, 4095 }, \
	.attr.max_dm_size = UVERBS_DM_SIZE, \
	.comp_vectors = 4, \
	.gid_table_length = 8, \
	.cq_create_flags = IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | \
			   IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN, \
	.has_cm = true, \
	.can_rereg = true
/* clang-format on */

#endif
