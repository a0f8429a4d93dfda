// SPDX-License-Identifier: BSD-2-Clause
/* The layouts of the commands that the device models take. */
#include "softdev/kernel/trace/layouts.h"

#include <rdma/mlx5_user_ioctl_cmds.h>

#include "common/util.h"
#include "kernel-headers/uverbs.h"

/* clang-format off */
#define FIELDS(...) (const struct trace_field[]){ __VA_ARGS__, { 0 } }
#define NAMED(name, type, member, kind) \
	{ name, offsetof(struct ib_uverbs_##type, member), \
	  sizeof(((struct ib_uverbs_##type *)0)->member), TRACE_##kind }
#define FIELD(type, member, kind) NAMED(#member, type, member, kind)
#define RESPONSE(type) FIELD(type, response, HIDDEN)
#define WRITE(number, type, ...) { number, { #type, FIELDS(__VA_ARGS__), sizeof(struct ib_uverbs_##type) } }
#define CMD(name) IB_USER_VERBS_CMD_##name
#define EX_CMD(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)

#define DEVX_METHOD(method, name) \
	METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_##method, name, \
	       DRIVER(0, handle, NUMBER), DRIVER(1, opcode, MAILBOX), DRIVER(2, out, OUTPUT))

#define CREATE_CQ_FIELDS(type) \
	FIELD(type, user_handle, HIDDEN), FIELD(type, cqe, NUMBER), \
	FIELD(type, comp_vector, NUMBER), FIELD(type, comp_channel, DESCRIPTOR)
#define CREATE_QP_FIELDS(type) \
	FIELD(type, user_handle, HIDDEN), FIELD(type, pd_handle, NUMBER), \
	FIELD(type, send_cq_handle, NUMBER), FIELD(type, recv_cq_handle, NUMBER), \
	FIELD(type, max_send_wr, NUMBER), FIELD(type, max_recv_wr, NUMBER), \
	FIELD(type, max_send_sge, NUMBER), FIELD(type, max_recv_sge, NUMBER), \
	FIELD(type, max_inline_data, NUMBER), FIELD(type, sq_sig_all, NUMBER), \
	FIELD(type, qp_type, NUMBER)
#define MODIFY_QP_FIELD(member, kind) FIELD(modify_qp, member, kind)
#define MODIFY_QP_FIELDS \
	MODIFY_QP_FIELD(qp_handle, NUMBER), MODIFY_QP_FIELD(attr_mask, BITS), \
	MODIFY_QP_FIELD(qp_state, NUMBER), MODIFY_QP_FIELD(qkey, BITS), \
	MODIFY_QP_FIELD(sq_psn, NUMBER), MODIFY_QP_FIELD(port_num, NUMBER), \
	MODIFY_QP_FIELD(rnr_retry, NUMBER), MODIFY_QP_FIELD(dest_qp_num, PEER_QP), \
	MODIFY_QP_FIELD(dest.dlid, PEER_LID), MODIFY_QP_FIELD(dest.dgid, PEER_GID)
#define CREATE_SRQ_FIELDS(type) \
	RESPONSE(type), FIELD(type, user_handle, HIDDEN), FIELD(type, pd_handle, NUMBER), \
	FIELD(type, max_wr, NUMBER), FIELD(type, max_sge, NUMBER)

static const struct {
	uint32_t command;
	struct trace_layout layout;
} writes[] = {
	WRITE(CMD(GET_CONTEXT), get_context, RESPONSE(get_context)),
	WRITE(CMD(QUERY_DEVICE), query_device, RESPONSE(query_device)),
	WRITE(EX_CMD(QUERY_DEVICE), ex_query_device, FIELD(ex_query_device, comp_mask, BITS)),
	WRITE(CMD(QUERY_PORT), query_port, RESPONSE(query_port), FIELD(query_port, port_num, NUMBER)),
	WRITE(CMD(ALLOC_PD), alloc_pd, RESPONSE(alloc_pd)),
	WRITE(CMD(DEALLOC_PD), dealloc_pd, FIELD(dealloc_pd, pd_handle, NUMBER)),
	WRITE(CMD(REG_MR), reg_mr, RESPONSE(reg_mr), FIELD(reg_mr, pd_handle, NUMBER),
	      FIELD(reg_mr, start, ADDRESS), FIELD(reg_mr, length, NUMBER),
	      FIELD(reg_mr, hca_va, ADDRESS), FIELD(reg_mr, access_flags, BITS)),
	WRITE(CMD(DEREG_MR), dereg_mr, FIELD(dereg_mr, mr_handle, NUMBER)),
	WRITE(CMD(CREATE_AH), create_ah, RESPONSE(create_ah), FIELD(create_ah, user_handle, HIDDEN),
	      FIELD(create_ah, pd_handle, NUMBER), NAMED("dgid", create_ah, attr.grh.dgid, GID),
	      NAMED("dlid", create_ah, attr.dlid, PEER_LID),
	      NAMED("is_global", create_ah, attr.is_global, NUMBER),
	      NAMED("port_num", create_ah, attr.port_num, NUMBER)),
	WRITE(CMD(DESTROY_AH), destroy_ah, FIELD(destroy_ah, ah_handle, NUMBER)),
	WRITE(CMD(CREATE_COMP_CHANNEL), create_comp_channel, RESPONSE(create_comp_channel)),
	WRITE(CMD(CREATE_CQ), create_cq, RESPONSE(create_cq), CREATE_CQ_FIELDS(create_cq)),
	WRITE(EX_CMD(CREATE_CQ), ex_create_cq, CREATE_CQ_FIELDS(ex_create_cq)),
	WRITE(CMD(RESIZE_CQ), resize_cq, RESPONSE(resize_cq), FIELD(resize_cq, cq_handle, NUMBER),
	      FIELD(resize_cq, cqe, NUMBER)),
	WRITE(CMD(DESTROY_CQ), destroy_cq, RESPONSE(destroy_cq), FIELD(destroy_cq, cq_handle, NUMBER)),
	WRITE(CMD(CREATE_QP), create_qp, RESPONSE(create_qp), CREATE_QP_FIELDS(create_qp)),
	WRITE(EX_CMD(CREATE_QP), ex_create_qp, CREATE_QP_FIELDS(ex_create_qp)),
	WRITE(CMD(QUERY_QP), query_qp, RESPONSE(query_qp), FIELD(query_qp, qp_handle, NUMBER),
	      FIELD(query_qp, attr_mask, BITS)),
	WRITE(CMD(MODIFY_QP), modify_qp, MODIFY_QP_FIELDS),
	WRITE(EX_CMD(MODIFY_QP), ex_modify_qp, MODIFY_QP_FIELDS,
	      FIELD(ex_modify_qp, rate_limit, NUMBER)),
	WRITE(CMD(DESTROY_QP), destroy_qp, RESPONSE(destroy_qp), FIELD(destroy_qp, qp_handle, NUMBER)),
	WRITE(CMD(OPEN_QP), open_qp, RESPONSE(open_qp), FIELD(open_qp, user_handle, HIDDEN),
	      FIELD(open_qp, pd_handle, NUMBER), FIELD(open_qp, qpn, PEER_QP)),
	WRITE(EX_CMD(MODIFY_CQ), ex_modify_cq, FIELD(ex_modify_cq, cq_handle, NUMBER)),
	WRITE(CMD(REREG_MR), rereg_mr, RESPONSE(rereg_mr), FIELD(rereg_mr, mr_handle, NUMBER),
	      FIELD(rereg_mr, flags, BITS), FIELD(rereg_mr, start, ADDRESS),
	      FIELD(rereg_mr, length, NUMBER), FIELD(rereg_mr, hca_va, ADDRESS),
	      FIELD(rereg_mr, pd_handle, NUMBER), FIELD(rereg_mr, access_flags, BITS)),
	WRITE(CMD(ALLOC_MW), alloc_mw, RESPONSE(alloc_mw), FIELD(alloc_mw, pd_handle, NUMBER),
	      FIELD(alloc_mw, mw_type, NUMBER)),
	WRITE(CMD(DEALLOC_MW), dealloc_mw, FIELD(dealloc_mw, mw_handle, NUMBER)),
	WRITE(CMD(CREATE_SRQ), create_srq, CREATE_SRQ_FIELDS(create_srq)),
	WRITE(CMD(CREATE_XSRQ), create_xsrq, CREATE_SRQ_FIELDS(create_xsrq)),
	WRITE(CMD(MODIFY_SRQ), modify_srq, FIELD(modify_srq, srq_handle, NUMBER),
	      FIELD(modify_srq, attr_mask, BITS), FIELD(modify_srq, srq_limit, NUMBER)),
	WRITE(CMD(QUERY_SRQ), query_srq, RESPONSE(query_srq), FIELD(query_srq, srq_handle, NUMBER)),
	WRITE(CMD(DESTROY_SRQ), destroy_srq, RESPONSE(destroy_srq),
	      FIELD(destroy_srq, srq_handle, NUMBER)),
	WRITE(CMD(OPEN_XRCD), open_xrcd, RESPONSE(open_xrcd), FIELD(open_xrcd, fd, DESCRIPTOR),
	      FIELD(open_xrcd, oflags, BITS)),
	WRITE(CMD(CLOSE_XRCD), close_xrcd, FIELD(close_xrcd, xrcd_handle, NUMBER)),
	WRITE(CMD(ATTACH_MCAST), attach_mcast, FIELD(attach_mcast, qp_handle, NUMBER),
	      FIELD(attach_mcast, gid, GID), FIELD(attach_mcast, mlid, BITS)),
	WRITE(CMD(DETACH_MCAST), detach_mcast, FIELD(detach_mcast, qp_handle, NUMBER),
	      FIELD(detach_mcast, gid, GID), FIELD(detach_mcast, mlid, BITS)),
	WRITE(EX_CMD(CREATE_FLOW), create_flow, FIELD(create_flow, qp_handle, NUMBER)),
	WRITE(EX_CMD(DESTROY_FLOW), destroy_flow, FIELD(destroy_flow, flow_handle, NUMBER)),
	WRITE(EX_CMD(MODIFY_WQ), ex_modify_wq, FIELD(ex_modify_wq, wq_handle, NUMBER),
	      FIELD(ex_modify_wq, attr_mask, BITS), FIELD(ex_modify_wq, wq_state, NUMBER),
	      FIELD(ex_modify_wq, curr_wq_state, NUMBER)),
	WRITE(EX_CMD(CREATE_RWQ_IND_TBL), ex_create_rwq_ind_table,
	      FIELD(ex_create_rwq_ind_table, log_ind_tbl_size, NUMBER)),
};

#define ATTR(id, name, kind) { #name, id, 0, TRACE_##kind }
#define CORE(id, name, kind) ATTR(UVERBS_ATTR_##id, name, kind)
#define NEWER(id, name, kind) ATTR(KABI_ATTR_##id, name, kind)
#define DRIVER(index, name, kind) ATTR((1 << UVERBS_ID_NS_SHIFT) + (index), name, kind)
#define DRIVER_DATA CORE(UHW_IN, driver, DRIVER), CORE(UHW_OUT, driver_out, OUTPUT)
#define METHOD(object, method, name, ...) { object, method, { #name, FIELDS(__VA_ARGS__), 0 } }
#define CORE_METHOD(object, method, ...) \
	METHOD(UVERBS_OBJECT_##object, UVERBS_METHOD_##method, __VA_ARGS__)

static const struct {
	uint16_t object, method;
	struct trace_layout layout;
} methods[] = {
	CORE_METHOD(DEVICE, INVOKE_WRITE, invoke_write, CORE(WRITE_CMD, command, BITS),
		    CORE(CORE_OUT, out, OUTPUT), DRIVER_DATA),
	CORE_METHOD(DEVICE, GET_CONTEXT, get_context,
		    CORE(GET_CONTEXT_NUM_COMP_VECTORS, vectors, OUTPUT),
		    CORE(GET_CONTEXT_CORE_SUPPORT, core_support, OUTPUT), DRIVER_DATA),
	CORE_METHOD(DEVICE, QUERY_CONTEXT, query_context,
		    CORE(QUERY_CONTEXT_NUM_COMP_VECTORS, vectors, OUTPUT),
		    CORE(QUERY_CONTEXT_CORE_SUPPORT, core_support, OUTPUT)),
	CORE_METHOD(DEVICE, QUERY_PORT, query_port, CORE(QUERY_PORT_PORT_NUM, port_num, NUMBER),
		    CORE(QUERY_PORT_RESP, out, OUTPUT)),
	CORE_METHOD(DEVICE, QUERY_GID_TABLE, query_gid_table,
		    CORE(QUERY_GID_TABLE_ENTRY_SIZE, entry_size, NUMBER),
		    CORE(QUERY_GID_TABLE_FLAGS, flags, BITS),
		    CORE(QUERY_GID_TABLE_RESP_ENTRIES, entries, OUTPUT),
		    CORE(QUERY_GID_TABLE_RESP_NUM_ENTRIES, count, OUTPUT)),
	CORE_METHOD(DEVICE, QUERY_GID_ENTRY, query_gid_entry,
		    CORE(QUERY_GID_ENTRY_PORT, port_num, NUMBER),
		    CORE(QUERY_GID_ENTRY_GID_INDEX, index, NUMBER),
		    CORE(QUERY_GID_ENTRY_FLAGS, flags, BITS),
		    CORE(QUERY_GID_ENTRY_RESP_ENTRY, out, OUTPUT)),
	METHOD(UVERBS_OBJECT_DEVICE, KABI_METHOD_QUERY_PORT_SPEED, query_port_speed,
	       NEWER(QUERY_PORT_SPEED_PORT_NUM, port_num, NUMBER),
	       NEWER(QUERY_PORT_SPEED_RESP, out, OUTPUT)),
	METHOD(UVERBS_OBJECT_DEVICE, KABI_METHOD_QUERY_COMP_CNTR_CAPS, query_comp_cntr_caps,
	       NEWER(QUERY_COMP_CNTR_CAPS_MAX_COUNTERS, max_counters, OUTPUT),
	       NEWER(QUERY_COMP_CNTR_CAPS_MAX_VALUE, max_value, OUTPUT),
	       NEWER(QUERY_COMP_CNTR_CAPS_SUPPORTED_QP_ATTACH_OPS, ops, OUTPUT)),
	CORE_METHOD(ASYNC_EVENT, ASYNC_EVENT_ALLOC, alloc_async_event,
		    CORE(ASYNC_EVENT_ALLOC_FD_HANDLE, fd, DESCRIPTOR)),
	CORE_METHOD(PD, PD_DESTROY, dealloc_pd, CORE(DESTROY_PD_HANDLE, pd_handle, NUMBER)),
	CORE_METHOD(AH, AH_DESTROY, destroy_ah, CORE(DESTROY_AH_HANDLE, ah_handle, NUMBER)),
	CORE_METHOD(MR, MR_DESTROY, dereg_mr, CORE(DESTROY_MR_HANDLE, mr_handle, NUMBER)),
	CORE_METHOD(MR, REG_DMABUF_MR, reg_dmabuf_mr, CORE(REG_DMABUF_MR_HANDLE, mr_handle, NUMBER),
		    CORE(REG_DMABUF_MR_PD_HANDLE, pd_handle, NUMBER),
		    CORE(REG_DMABUF_MR_OFFSET, offset, NUMBER),
		    CORE(REG_DMABUF_MR_LENGTH, length, NUMBER),
		    CORE(REG_DMABUF_MR_IOVA, iova, ADDRESS), CORE(REG_DMABUF_MR_FD, fd, DESCRIPTOR),
		    CORE(REG_DMABUF_MR_ACCESS_FLAGS, access_flags, BITS),
		    CORE(REG_DMABUF_MR_RESP_LKEY, lkey, OUTPUT),
		    CORE(REG_DMABUF_MR_RESP_RKEY, rkey, OUTPUT)),
	CORE_METHOD(CQ, CQ_CREATE, create_cq, CORE(CREATE_CQ_HANDLE, cq_handle, NUMBER),
		    CORE(CREATE_CQ_CQE, cqe, NUMBER), CORE(CREATE_CQ_USER_HANDLE, user_handle, HIDDEN),
		    CORE(CREATE_CQ_COMP_CHANNEL, comp_channel, DESCRIPTOR),
		    CORE(CREATE_CQ_COMP_VECTOR, comp_vector, NUMBER),
		    CORE(CREATE_CQ_FLAGS, flags, BITS), CORE(CREATE_CQ_RESP_CQE, out, OUTPUT),
		    CORE(CREATE_CQ_EVENT_FD, event_fd, DESCRIPTOR),
		    NEWER(CREATE_CQ_BUFFER_VA, buffer, ADDRESS),
		    NEWER(CREATE_CQ_BUFFER_LENGTH, buffer_length, NUMBER),
		    NEWER(CREATE_CQ_BUFFER_FD, buffer_fd, DESCRIPTOR),
		    NEWER(CREATE_CQ_BUFFER_OFFSET, buffer_offset, NUMBER),
		    NEWER(CREATE_CQ_BUF_UMEM, buffer, BUFFER), DRIVER(2, uar, NUMBER),
		    DRIVER(3, record, BUFFER), DRIVER_DATA),
	CORE_METHOD(CQ, CQ_DESTROY, destroy_cq, CORE(DESTROY_CQ_HANDLE, cq_handle, NUMBER),
		    CORE(DESTROY_CQ_RESP, out, OUTPUT)),
	CORE_METHOD(QP, QP_CREATE, create_qp, CORE(CREATE_QP_HANDLE, qp_handle, NUMBER),
		    CORE(CREATE_QP_PD_HANDLE, pd_handle, NUMBER),
		    CORE(CREATE_QP_XRCD_HANDLE, xrcd_handle, NUMBER),
		    NEWER(CREATE_QP_BUF_UMEM, buffer, BUFFER), DRIVER(2, record, BUFFER),
		    NEWER(CREATE_QP_RQ_BUF_UMEM, rq_buffer, BUFFER),
		    NEWER(CREATE_QP_SQ_BUF_UMEM, sq_buffer, BUFFER),
		    CORE(CREATE_QP_SRQ_HANDLE, srq_handle, NUMBER),
		    CORE(CREATE_QP_SEND_CQ_HANDLE, send_cq_handle, NUMBER),
		    CORE(CREATE_QP_RECV_CQ_HANDLE, recv_cq_handle, NUMBER),
		    CORE(CREATE_QP_IND_TABLE_HANDLE, table_handle, NUMBER),
		    CORE(CREATE_QP_USER_HANDLE, user_handle, HIDDEN), CORE(CREATE_QP_CAP, cap, BYTES),
		    CORE(CREATE_QP_TYPE, qp_type, NUMBER), CORE(CREATE_QP_FLAGS, flags, BITS),
		    CORE(CREATE_QP_EVENT_FD, event_fd, DESCRIPTOR),
		    CORE(CREATE_QP_RESP_CAP, cap_out, OUTPUT),
		    CORE(CREATE_QP_RESP_QP_NUM, qp_num, OUTPUT), DRIVER_DATA),
	CORE_METHOD(QP, QP_DESTROY, destroy_qp, CORE(DESTROY_QP_HANDLE, qp_handle, NUMBER),
		    CORE(DESTROY_QP_RESP, out, OUTPUT)),
	CORE_METHOD(SRQ, SRQ_CREATE, create_srq, CORE(CREATE_SRQ_HANDLE, srq_handle, NUMBER),
		    CORE(CREATE_SRQ_PD_HANDLE, pd_handle, NUMBER),
		    CORE(CREATE_SRQ_XRCD_HANDLE, xrcd_handle, NUMBER),
		    CORE(CREATE_SRQ_CQ_HANDLE, cq_handle, NUMBER),
		    CORE(CREATE_SRQ_USER_HANDLE, user_handle, HIDDEN),
		    CORE(CREATE_SRQ_MAX_WR, max_wr, NUMBER), CORE(CREATE_SRQ_MAX_SGE, max_sge, NUMBER),
		    CORE(CREATE_SRQ_LIMIT, limit, NUMBER), CORE(CREATE_SRQ_TYPE, srq_type, NUMBER),
		    CORE(CREATE_SRQ_EVENT_FD, event_fd, DESCRIPTOR), DRIVER_DATA),
	CORE_METHOD(SRQ, SRQ_DESTROY, destroy_srq, CORE(DESTROY_SRQ_HANDLE, srq_handle, NUMBER),
		    CORE(DESTROY_SRQ_RESP, out, OUTPUT)),
	CORE_METHOD(WQ, WQ_CREATE, create_wq, CORE(CREATE_WQ_HANDLE, wq_handle, NUMBER),
		    CORE(CREATE_WQ_PD_HANDLE, pd_handle, NUMBER),
		    CORE(CREATE_WQ_CQ_HANDLE, cq_handle, NUMBER),
		    CORE(CREATE_WQ_USER_HANDLE, user_handle, HIDDEN),
		    CORE(CREATE_WQ_TYPE, wq_type, NUMBER), CORE(CREATE_WQ_MAX_WR, max_wr, NUMBER),
		    CORE(CREATE_WQ_MAX_SGE, max_sge, NUMBER), CORE(CREATE_WQ_FLAGS, flags, BITS),
		    CORE(CREATE_WQ_EVENT_FD, event_fd, DESCRIPTOR), DRIVER_DATA),
	CORE_METHOD(WQ, WQ_DESTROY, destroy_wq, CORE(DESTROY_WQ_HANDLE, wq_handle, NUMBER),
		    CORE(DESTROY_WQ_RESP, out, OUTPUT)),
	CORE_METHOD(RWQ_IND_TBL, RWQ_IND_TBL_DESTROY, destroy_rwq_ind_table,
		    CORE(DESTROY_RWQ_IND_TBL_HANDLE, table_handle, NUMBER)),
	CORE_METHOD(MW, MW_DESTROY, dealloc_mw, CORE(DESTROY_MW_HANDLE, mw_handle, NUMBER)),
	CORE_METHOD(XRCD, XRCD_DESTROY, close_xrcd, CORE(DESTROY_XRCD_HANDLE, xrcd_handle, NUMBER)),
	CORE_METHOD(FLOW, FLOW_DESTROY, destroy_flow, CORE(DESTROY_FLOW_HANDLE, flow_handle, NUMBER)),
	CORE_METHOD(DM, DM_ALLOC, alloc_dm, CORE(ALLOC_DM_HANDLE, dm_handle, NUMBER),
		    CORE(ALLOC_DM_LENGTH, length, NUMBER), CORE(ALLOC_DM_ALIGNMENT, alignment, NUMBER)),
	CORE_METHOD(DM, DM_FREE, free_dm, CORE(FREE_DM_HANDLE, dm_handle, NUMBER)),
	CORE_METHOD(MR, DM_MR_REG, reg_dm_mr, CORE(REG_DM_MR_HANDLE, mr_handle, NUMBER),
		    CORE(REG_DM_MR_OFFSET, offset, NUMBER), CORE(REG_DM_MR_LENGTH, length, NUMBER),
		    CORE(REG_DM_MR_PD_HANDLE, pd_handle, NUMBER),
		    CORE(REG_DM_MR_ACCESS_FLAGS, access_flags, BITS),
		    CORE(REG_DM_MR_DM_HANDLE, dm_handle, NUMBER)),
	METHOD(UVERBS_OBJECT_MR, KABI_METHOD_REG_MR, reg_mr, NEWER(REG_MR_HANDLE, mr_handle, NUMBER),
	       NEWER(REG_MR_PD_HANDLE, pd_handle, NUMBER), NEWER(REG_MR_IOVA, iova, ADDRESS),
	       NEWER(REG_MR_ADDR, start, ADDRESS), NEWER(REG_MR_LENGTH, length, NUMBER),
	       NEWER(REG_MR_ACCESS_FLAGS, access_flags, BITS), NEWER(REG_MR_FD, fd, DESCRIPTOR),
	       NEWER(REG_MR_FD_OFFSET, offset, NUMBER)),
	METHOD(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC, alloc_uar,
	       DRIVER(0, uar_handle, NUMBER), DRIVER(1, type, NUMBER)),
	METHOD(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY, free_uar,
	       DRIVER(0, uar_handle, NUMBER)),
	METHOD(MLX5_IB_OBJECT_PP, MLX5_IB_METHOD_PP_OBJ_ALLOC, alloc_pp, DRIVER(0, pp_handle, NUMBER),
	       DRIVER(1, rate, BYTES), DRIVER(2, flags, BITS), DRIVER(3, index, OUTPUT)),
	METHOD(MLX5_IB_OBJECT_PP, MLX5_IB_METHOD_PP_OBJ_DESTROY, free_pp, DRIVER(0, pp_handle, NUMBER)),
	METHOD(MLX5_IB_OBJECT_FLOW_MATCHER, MLX5_IB_METHOD_FLOW_MATCHER_CREATE, create_matcher,
	       DRIVER(0, matcher_handle, NUMBER), DRIVER(1, mask, BYTES), DRIVER(2, priority, NUMBER),
	       DRIVER(3, sections, BITS), DRIVER(4, flags, BITS), DRIVER(5, ft_type, NUMBER)),
	METHOD(MLX5_IB_OBJECT_FLOW_MATCHER, MLX5_IB_METHOD_FLOW_MATCHER_DESTROY, destroy_matcher,
	       DRIVER(0, matcher_handle, NUMBER)),
	METHOD(UVERBS_OBJECT_FLOW, MLX5_IB_METHOD_CREATE_FLOW, create_matched_flow,
	       DRIVER(0, flow_handle, NUMBER), DRIVER(1, value, BYTES), DRIVER(2, qp_handle, NUMBER),
	       DRIVER(3, destination, NUMBER), DRIVER(4, matcher_handle, NUMBER),
	       DRIVER(5, actions, BYTES), DRIVER(6, tag, BITS), DRIVER(7, counters, BYTES),
	       DRIVER(8, offsets, BYTES), DRIVER(9, flags, BITS)),
	METHOD(UVERBS_OBJECT_FLOW_ACTION, MLX5_IB_METHOD_FLOW_ACTION_CREATE_MODIFY_HEADER,
	       create_modify_header, DRIVER(0, action_handle, NUMBER), DRIVER(1, changes, BYTES),
	       DRIVER(2, ft_type, NUMBER)),
	METHOD(UVERBS_OBJECT_FLOW_ACTION, MLX5_IB_METHOD_FLOW_ACTION_CREATE_PACKET_REFORMAT,
	       create_reformat, DRIVER(0, action_handle, NUMBER), DRIVER(1, type, NUMBER),
	       DRIVER(2, ft_type, NUMBER), DRIVER(3, header, BYTES)),
	CORE_METHOD(FLOW_ACTION, FLOW_ACTION_DESTROY, destroy_flow_action,
		    CORE(DESTROY_FLOW_ACTION_HANDLE, action_handle, NUMBER)),
	METHOD(MLX5_IB_OBJECT_STEERING_ANCHOR, MLX5_IB_METHOD_STEERING_ANCHOR_CREATE, create_anchor,
	       DRIVER(0, anchor_handle, NUMBER), DRIVER(1, ft_type, NUMBER),
	       DRIVER(2, priority, NUMBER), DRIVER(3, id, OUTPUT)),
	METHOD(MLX5_IB_OBJECT_STEERING_ANCHOR, MLX5_IB_METHOD_STEERING_ANCHOR_DESTROY, destroy_anchor,
	       DRIVER(0, anchor_handle, NUMBER)),
	METHOD(UVERBS_OBJECT_DM, MLX5_IB_METHOD_DM_MAP_OP_ADDR, map_dm_op, DRIVER(0, dm_handle, NUMBER),
	       DRIVER(1, op, NUMBER), DRIVER(2, start, OUTPUT), DRIVER(3, page, OUTPUT)),
	METHOD(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER, devx_command,
	       DRIVER(0, opcode, MAILBOX), DRIVER(1, out, OUTPUT)),
	DEVX_METHOD(CREATE, devx_create), DEVX_METHOD(MODIFY, devx_modify),
	DEVX_METHOD(QUERY, devx_query),
	METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY, devx_destroy,
	       DRIVER(0, handle, NUMBER)),
	METHOD(MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_REG, reg_umem,
	       DRIVER(0, umem_handle, NUMBER), DRIVER(1, start, ADDRESS), DRIVER(2, length, NUMBER),
	       DRIVER(3, access_flags, BITS), DRIVER(4, umem_id, OUTPUT),
	       DRIVER(5, page_sizes, BITS), DRIVER(6, fd, DESCRIPTOR)),
	METHOD(MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_DEREG, dereg_umem,
	       DRIVER(0, umem_handle, NUMBER)),
	METHOD(UVERBS_OBJECT_QP, KABI_METHOD_QP_ATTACH_COMP_CNTR, attach_comp_cntr,
	       NEWER(QP_ATTACH_COMP_CNTR_QP_HANDLE, qp_handle, NUMBER),
	       NEWER(QP_ATTACH_COMP_CNTR_CNTR_HANDLE, counter_handle, NUMBER),
	       NEWER(QP_ATTACH_COMP_CNTR_OP_MASK, op_mask, BITS)),
	METHOD(KABI_OBJECT_COMP_CNTR, KABI_METHOD_COMP_CNTR_CREATE, create_comp_cntr,
	       NEWER(CREATE_COMP_CNTR_HANDLE, counter_handle, NUMBER),
	       DRIVER(0, completions, BUFFER), DRIVER(1, errors, BUFFER)),
	METHOD(KABI_OBJECT_COMP_CNTR, KABI_METHOD_COMP_CNTR_DESTROY, destroy_comp_cntr,
	       NEWER(DESTROY_COMP_CNTR_HANDLE, counter_handle, NUMBER)),
	METHOD(KABI_OBJECT_COMP_CNTR, KABI_METHOD_COMP_CNTR_MODIFY, modify_comp_cntr,
	       NEWER(MODIFY_COMP_CNTR_HANDLE, counter_handle, NUMBER),
	       NEWER(MODIFY_COMP_CNTR_ENTRY, entry, NUMBER), NEWER(MODIFY_COMP_CNTR_OP, op, NUMBER),
	       NEWER(MODIFY_COMP_CNTR_VALUE, value, NUMBER)),
};
/* clang-format on */

const struct trace_layout *trace_layout_of_write(uint32_t command)
{
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++)
		if (writes[i].command == command)
			return &writes[i].layout;
	return NULL;
}

const struct trace_layout *trace_layout_of_method(uint16_t object, uint16_t method)
{
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (methods[i].object == object && methods[i].method == method)
			return &methods[i].layout;
	return NULL;
}
