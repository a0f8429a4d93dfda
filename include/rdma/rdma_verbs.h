/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Shorthand for the verbs on an rdma_cm id's own PD, QP, SRQ and CQs. Calls that return int give
 * -1 with errno set on failure. A request's context comes back as its completion's wr_id.
 */
#ifndef RDMA_VERBS_H
#define RDMA_VERBS_H

#include <assert.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Turns a verb's result, 0 or an errno, into this library's. */
static inline int rdma_seterrno(int error)
{
	if (!error)
		return 0;
	errno = error;
	return -1;
}

/* Makes id->srq, which a later id->qp uses. A NULL pd means id->pd. */
int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr);
int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr);
void rdma_destroy_srq(struct rdma_cm_id *id);

/* Memory to send from and receive into. */
static inline struct ibv_mr *rdma_reg_msgs(struct rdma_cm_id *id, void *addr, size_t length)
{
	return ibv_reg_mr(id->pd, addr, length, IBV_ACCESS_LOCAL_WRITE);
}

/* Memory that the peer may also read. */
static inline struct ibv_mr *rdma_reg_read(struct rdma_cm_id *id, void *addr, size_t length)
{
	return ibv_reg_mr(id->pd, addr, length, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_LOCAL_WRITE);
}

/* Memory that the peer may also write. */
static inline struct ibv_mr *rdma_reg_write(struct rdma_cm_id *id, void *addr, size_t length)
{
	return ibv_reg_mr(id->pd, addr, length, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE);
}

static inline int rdma_dereg_mr(struct ibv_mr *mr)
{
	return rdma_seterrno(ibv_dereg_mr(mr));
}

/* Names that start with vb_cm_ serve the calls in this file, and are not for programs. */

static inline struct ibv_sge vb_cm_sge(void *addr, size_t length, const struct ibv_mr *mr)
{
	struct ibv_sge sge = { (uintptr_t)addr, (uint32_t)length, mr ? mr->lkey : 0 };

	return sge;
}

static inline void vb_cm_prepare(struct ibv_send_wr *request, enum ibv_wr_opcode opcode,
				 void *context, struct ibv_sge *sgl, int nsge, int flags)
{
	memset(request, 0, sizeof(*request));
	request->opcode = opcode;
	request->send_flags = (unsigned int)flags;
	request->wr_id = (uintptr_t)context;
	request->num_sge = nsge;
	request->sg_list = sgl;
}

static inline int vb_cm_post(struct rdma_cm_id *id, struct ibv_send_wr *request)
{
	struct ibv_send_wr *refused;

	return rdma_seterrno(ibv_post_send(id->qp, request, &refused));
}

static inline int vb_cm_post_rdma(struct rdma_cm_id *id, enum ibv_wr_opcode opcode, void *context,
				  struct ibv_sge *sgl, int nsge, int flags, uint64_t remote_addr,
				  uint32_t rkey)
{
	struct ibv_send_wr request;

	vb_cm_prepare(&request, opcode, context, sgl, nsge, flags);
	request.wr.rdma.rkey = rkey;
	request.wr.rdma.remote_addr = remote_addr;
	return vb_cm_post(id, &request);
}

/* Polls once more after arming, since an entry that came before then raises no event. */
static inline int vb_cm_wait(struct ibv_cq *cq, struct ibv_comp_channel *channel, struct ibv_wc *wc)
{
	int armed = 0, count;

	while ((count = ibv_poll_cq(cq, 1, wc)) == 0) {
		struct ibv_cq *signalled;
		void *context;

		if (!armed) {
			if (rdma_seterrno(ibv_req_notify_cq(cq, 0)))
				return -1;
		} else {
			if (ibv_get_cq_event(channel, &signalled, &context))
				return -1;
			ibv_ack_cq_events(signalled, 1);
		}
		armed = !armed;
	}
	return count > 0 ? count : rdma_seterrno(-count);
}

/* Requests with a scatter list. flags are IBV_SEND_ bits. */

static inline int rdma_post_recvv(struct rdma_cm_id *id, void *context, struct ibv_sge *sgl,
				  int nsge)
{
	struct ibv_recv_wr request = { (uintptr_t)context, NULL, sgl, nsge }, *refused;

	return rdma_seterrno(id->srq ? ibv_post_srq_recv(id->srq, &request, &refused)
				     : ibv_post_recv(id->qp, &request, &refused));
}

static inline int rdma_post_sendv(struct rdma_cm_id *id, void *context, struct ibv_sge *sgl,
				  int nsge, int flags)
{
	struct ibv_send_wr request;

	vb_cm_prepare(&request, IBV_WR_SEND, context, sgl, nsge, flags);
	return vb_cm_post(id, &request);
}

static inline int rdma_post_readv(struct rdma_cm_id *id, void *context, struct ibv_sge *sgl,
				  int nsge, int flags, uint64_t remote_addr, uint32_t rkey)
{
	return vb_cm_post_rdma(id, IBV_WR_RDMA_READ, context, sgl, nsge, flags, remote_addr, rkey);
}

static inline int rdma_post_writev(struct rdma_cm_id *id, void *context, struct ibv_sge *sgl,
				   int nsge, int flags, uint64_t remote_addr, uint32_t rkey)
{
	return vb_cm_post_rdma(id, IBV_WR_RDMA_WRITE, context, sgl, nsge, flags, remote_addr, rkey);
}

/* Requests with one buffer. mr may be NULL with IBV_SEND_INLINE. */

static inline int rdma_post_recv(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				 struct ibv_mr *mr)
{
	struct ibv_sge buffer = vb_cm_sge(addr, length, mr);

	return rdma_post_recvv(id, context, &buffer, 1);
}

static inline int rdma_post_send(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				 struct ibv_mr *mr, int flags)
{
	struct ibv_sge buffer = vb_cm_sge(addr, length, mr);

	return rdma_post_sendv(id, context, &buffer, 1, flags);
}

static inline int rdma_post_read(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				 struct ibv_mr *mr, int flags, uint64_t remote_addr, uint32_t rkey)
{
	struct ibv_sge buffer = vb_cm_sge(addr, length, mr);

	return rdma_post_readv(id, context, &buffer, 1, flags, remote_addr, rkey);
}

static inline int rdma_post_write(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				  struct ibv_mr *mr, int flags, uint64_t remote_addr, uint32_t rkey)
{
	struct ibv_sge buffer = vb_cm_sge(addr, length, mr);

	return rdma_post_writev(id, context, &buffer, 1, flags, remote_addr, rkey);
}

static inline int rdma_post_ud_send(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				    struct ibv_mr *mr, int flags, struct ibv_ah *ah,
				    uint32_t remote_qpn)
{
	struct ibv_sge buffer = vb_cm_sge(addr, length, mr);
	struct ibv_send_wr request;

	vb_cm_prepare(&request, IBV_WR_SEND, context, &buffer, 1, flags);
	/* The subnet chooses IPoIB's Q_Key. A request with the top bit set takes the QP's own. */
	request.wr.ud.remote_qkey = id->ps == RDMA_PS_IPOIB ? 0x80000000U : RDMA_UDP_QKEY;
	request.wr.ud.remote_qpn = remote_qpn;
	request.wr.ud.ah = ah;
	return vb_cm_post(id, &request);
}

/* These sleep until a CQ that the library made has an entry, and return 1. */

static inline int rdma_get_send_comp(struct rdma_cm_id *id, struct ibv_wc *wc)
{
	return vb_cm_wait(id->send_cq, id->send_cq_channel, wc);
}

static inline int rdma_get_recv_comp(struct rdma_cm_id *id, struct ibv_wc *wc)
{
	return vb_cm_wait(id->recv_cq, id->recv_cq_channel, wc);
}

#ifdef __cplusplus
}
#endif

#endif
