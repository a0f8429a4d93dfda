/* SPDX-License-Identifier: BSD-2-Clause */
/* What every part of verbs.h starts from: system headers and the names of the structs. */
#ifndef INFINIBAND_VERBS_BASE_H
#define INFINIBAND_VERBS_BASE_H

/* Programs rely on getting all of these through verbs.h. */
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/types.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#include <infiniband/verbs_api.h>

#ifdef __cplusplus
/* The linkage is spelled out for programs that include verbs.h inside extern "C". */
extern "C++" {
#include <limits>
}
#define __VERBS_BEGIN_DECLS extern "C" {
#define __VERBS_END_DECLS }
#else
#define __VERBS_BEGIN_DECLS
#define __VERBS_END_DECLS
#endif

#define ETHERNET_LL_SIZE ETH_ALEN

/* Whether a struct of sz bytes, perhaps from an older release, reaches the field fld. */
#define vext_field_avail(type, fld, sz) (offsetof(type, fld) < (sz))

struct _compat_ibv_port_attr;
struct ibv_ah;
struct ibv_alloc_dm_attr;
struct ibv_buf;
struct ibv_context;
struct ibv_counter_attach_attr;
struct ibv_counters;
struct ibv_counters_init_attr;
struct ibv_cq;
struct ibv_cq_ex;
struct ibv_cq_init_attr_ex;
struct ibv_device;
struct ibv_device_attr;
struct ibv_device_attr_ex;
struct ibv_dm;
struct ibv_dmah;
struct ibv_dmah_init_attr;
struct ibv_flow;
struct ibv_flow_action;
struct ibv_flow_action_esp_attr;
struct ibv_flow_attr;
struct ibv_modify_cq_attr;
struct ibv_mr;
struct ibv_mr_init_attr;
struct ibv_mw;
struct ibv_mw_bind;
struct ibv_ops_wr;
struct ibv_parent_domain_init_attr;
struct ibv_pd;
struct ibv_port_attr;
struct ibv_qp;
struct ibv_qp_init_attr_ex;
struct ibv_qp_open_attr;
struct ibv_qp_rate_limit_attr;
struct ibv_query_device_ex_input;
struct ibv_recv_wr;
struct ibv_rwq_ind_table;
struct ibv_rwq_ind_table_init_attr;
struct ibv_send_wr;
struct ibv_sge;
struct ibv_srq;
struct ibv_srq_init_attr_ex;
struct ibv_td;
struct ibv_td_init_attr;
struct ibv_values_ex;
struct ibv_wc;
struct ibv_wq;
struct ibv_wq_attr;
struct ibv_wq_init_attr;
struct ibv_xrcd;
struct ibv_xrcd_init_attr;

#endif
