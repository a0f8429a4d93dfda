/* SPDX-License-Identifier: BSD-2-Clause */
/* The calls of libefa that are not built. docs/compatibility.md lists them. */
#include "common/unsupported.h"

UNSUPPORTED_NULL(efadv_cq_from_ibv_cq_ex)
UNSUPPORTED_NULL(efadv_create_comp_cntr)
UNSUPPORTED_NULL(efadv_create_cq)
UNSUPPORTED_NULL(efadv_create_driver_qp)
UNSUPPORTED_NULL(efadv_create_qp_ex)
UNSUPPORTED_NEGATIVE_ERRNO(efadv_get_max_rq_depth)
UNSUPPORTED_NEGATIVE_ERRNO(efadv_get_max_sq_depth)
UNSUPPORTED_NULL(efadv_qp_from_ibv_qp_ex)
UNSUPPORTED_ERRNO(efadv_query_ah)
UNSUPPORTED_ERRNO(efadv_query_cq)
UNSUPPORTED_ERRNO(efadv_query_device)
UNSUPPORTED_ERRNO(efadv_query_mr)
UNSUPPORTED_ERRNO(efadv_query_qp_wqs)
