// SPDX-License-Identifier: BSD-2-Clause
/* The attributes with which a library takes an id's QP from state to state. */
#include "softdev/kernel/ucma/commands.h"

uint32_t ucma_default_qkey(const struct ucma_id *id)
{
	return id->space == RDMA_PS_IPOIB ? FAB_BROADCAST_QKEY : FAB_RDMA_CM_QKEY;
}

/* Without a peer's word, and for datagrams, the kernel gives these whatever state is asked for. */
static void describe_port(struct ucma_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	attr->port_num = PORT_NUMBER;
	if (ucma_id_is_datagram(id)) {
		attr->qp_attr_mask |= IBV_QP_QKEY;
		attr->qkey = id->qkey = ucma_default_qkey(id);
	} else {
		attr->qp_attr_mask |= IBV_QP_ACCESS_FLAGS;
	}
}

static void describe_init(struct ucma_id *id, struct ib_uverbs_qp_attr *attr)
{
	describe_port(id, attr);
	attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->connection.responder_resources)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
}

static void describe_rtr(const struct ucma_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask =
		IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	attr->ah_attr = ucma_path_to_ah(id->port, &id->path);
	attr->path_mtu = id->path.mtu & UCMA_PATH_VALUE;
	attr->dest_qp_num = id->connection.remote_qp;
	if (id->qp_type == IBV_QPT_RC || id->qp_type == IBV_QPT_XRC_RECV) {
		attr->qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		attr->max_dest_rd_atomic = id->connection.responder_resources;
	}
}

static void describe_rts(const struct ucma_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
	attr->sq_psn = id->connection.remote_psn;
	if (id->qp_type == IBV_QPT_UC)
		return;
	attr->qp_attr_mask |= IBV_QP_TIMEOUT;
	attr->timeout = id->ack_timeout_set ? id->ack_timeout : ucma_path_timeout(&id->path);
	if (id->qp_type == IBV_QPT_XRC_RECV)
		return;
	attr->qp_attr_mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	attr->retry_cnt = id->connection.retry_count;
	attr->rnr_retry = id->connection.rnr_retry_count;
	attr->max_rd_atomic = id->connection.initiator_depth;
}

int ucma_init_qp_attr(struct ucma_call *call)
{
	uint32_t state = call->init_qp_attr.qp_state;
	struct ib_uverbs_qp_attr attr = { .qp_state = state };
	struct ucma_id *id = call->id;
	enum ucma_phase phase = id->connection.phase;
	bool has_peer = phase != UCMA_UNUSED && !ucma_id_is_datagram(id);

	if (has_peer ? state < IBV_QPS_INIT || state > IBV_QPS_RTS : state > IBV_QPS_ERR)
		return vb_reject(NULL, EINVAL, RULE_CM_QP_STATE,
				 "%s: qp_state is %u; there are attributes for INIT, RTR and RTS",
				 call->name, state);
	if (has_peer &&
	    (phase > UCMA_ESTABLISHED || (phase == UCMA_REQ_SENT && state != IBV_QPS_INIT)))
		return ucma_wrong_state(call, "have heard from a peer that is still there");

	if (!has_peer)
		describe_port(id, &attr);
	else if (state == IBV_QPS_INIT)
		describe_init(id, &attr);
	else if (state == IBV_QPS_RTR)
		describe_rtr(id, &attr);
	else
		describe_rts(id, &attr);
	if (state == IBV_QPS_RTR)
		attr.rq_psn = id->psn;
	return ucma_respond(call, call->init_qp_attr.response, &attr, sizeof(attr));
}
