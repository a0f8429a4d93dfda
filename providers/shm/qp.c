// SPDX-License-Identifier: BSD-2-Clause
/* The life of queue pairs and address handles. */
#include <inttypes.h>

#include "providers/shm/request.h"

enum {
	UC_OPCODES = SHM_SENDS | SHM_WRITES | SHM_LOCAL_OPCODES,
	RC_OPCODES = UC_OPCODES | SHM_OPCODE(SEND_WITH_INV) | SHM_OPCODE(RDMA_READ) |
		     SHM_OPCODE(ATOMIC_CMP_AND_SWP) | SHM_OPCODE(ATOMIC_FETCH_AND_ADD) |
		     SHM_OPCODE(FLUSH) | SHM_OPCODE(ATOMIC_WRITE),
};

static uint32_t opcodes_of_type(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
	case IBV_QPT_XRC_SEND:
		return RC_OPCODES;
	case IBV_QPT_UC:
		return UC_OPCODES;
	case IBV_QPT_UD:
		return SHM_SENDS;
	case IBV_QPT_RAW_PACKET:
		return SHM_OPCODE(SEND);
	default:
		return 0;
	}
}

/* Up to TSO, a flag's bit is its opcode's. An unknown flag gives an opcode that no QP has. */
static uint32_t opcodes_of_flags(uint64_t flags)
{
	return (flags & (IBV_QP_EX_WITH_FLUSH - 1)) |
	       (flags & IBV_QP_EX_WITH_FLUSH ? SHM_OPCODE(FLUSH) : 0) |
	       (flags & IBV_QP_EX_WITH_ATOMIC_WRITE ? SHM_OPCODE(ATOMIC_WRITE) : 0) |
	       (flags >= 2 * IBV_QP_EX_WITH_ATOMIC_WRITE ? SHM_OPCODE(DRIVER1) : 0);
}

static int create_rss_qp(struct ibv_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;
	struct shm_create_rss_request request = { hash->rx_hash_fields_mask,
						  hash->rx_hash_function };
	struct vb_attrs attrs = { 0 };

	if (hash->rx_hash_key) {
		request.key_size = hash->rx_hash_key_len;
		memcpy(request.key, hash->rx_hash_key, MIN(request.key_size, sizeof(request.key)));
	}
	return vb_cmd_create_qp(qp, attr,
				vb_attrs_driver_data(&attrs, &request, sizeof(request), NULL, 0));
}

int shm_create_qp(struct ibv_qp *ibv_qp, struct ibv_qp_init_attr_ex *attr, const void *driver_attr)
{
	struct shm_qp *qp = shm_qp_of(ibv_qp);
	struct shm_create_queue_response response;
	struct vb_attrs attrs = { 0 };
	int err;

	if (attr->rwq_ind_tbl)
		return create_rss_qp(ibv_qp, attr);
	qp->sq.opcodes = opcodes_of_type(attr->qp_type);
	qp->sq.built_opcodes = opcodes_of_flags(attr->send_ops_flags);
	if (qp->sq.built_opcodes & ~qp->sq.opcodes)
		return vb_reject(NULL, EOPNOTSUPP, RULE_QP_SEND_OPS,
				 "ibv_create_qp_ex: send_ops_flags is %#" PRIx64
				 ", which has operations that qp_type %d lacks on %s",
				 attr->send_ops_flags, attr->qp_type,
				 ibv_qp->context->device->name);
	err = vb_cmd_create_qp(ibv_qp, attr, shm_ask_object(&attrs, &response));
	if (err || attr->qp_type == IBV_QPT_XRC_RECV)
		return err;

	qp->fabric = u64_to_pointer(response.object);
	qp->sq.lock.single_threaded = vb_pd_thread_domain(ibv_qp->pd) ||
				      !(attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
	qp->sq.queue = fab_qp_send_queue(qp->fabric);
	qp->sq.max_sge = attr->cap.max_send_sge;
	qp->sq.max_inline = attr->cap.max_inline_data;
	if (fab_qp_rq(qp->fabric))
		shm_rq_init(&qp->rq, fab_qp_rq(qp->fabric), attr->cap.max_recv_sge);
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		shm_builder_init(&qp->base.ex);
	return 0;
}

int shm_create_ah(struct ibv_ah *ah, struct ibv_ah_attr *attr)
{
	struct shm_create_ah_response response;
	struct vb_attrs attrs = { 0 };
	int err;

	vb_attrs_driver_data(&attrs, NULL, 0, &response, sizeof(response));
	err = vb_cmd_create_ah(ah, attr, &attrs);
	if (!err)
		((struct shm_ah *)ah)->address = response.address;
	return err;
}
