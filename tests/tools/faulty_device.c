/* SPDX-License-Identifier: BSD-2-Clause */
/* A preload that gives the device the fault named in FAULT, for `anyverbs ping` to find. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include <infiniband/verbs.h>

static int (*real_post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
static pid_t initiator;

__attribute__((constructor)) static void note_initiator(void)
{
	initiator = getpid();
}

static bool fault_is(const char *name)
{
	return !strcmp(getenv("FAULT") ?: "", name);
}

static int faulty_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	if (fault_is(getpid() == initiator ? "initiator-dies" : "responder-dies"))
		raise(SIGKILL);
	if ((wr->opcode == IBV_WR_SEND && fault_is("send")) ||
	    (wr->opcode == IBV_WR_RDMA_WRITE && fault_is("write")) ||
	    (wr->opcode == IBV_WR_RDMA_READ && fault_is("read")))
		wr->sg_list->length -= 4;
	return real_post_send(qp, wr, bad);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	__typeof__(ibv_create_qp) *real_create_qp = dlsym(RTLD_NEXT, "ibv_create_qp");
	struct ibv_qp *qp = real_create_qp(pd, qp_init_attr);

	if (qp) {
		real_post_send = qp->context->ops.post_send;
		qp->context->ops.post_send = faulty_post_send;
	}
	return qp;
}
