/* SPDX-License-Identifier: BSD-2-Clause */
/* The set-up of an RC connection, for the small verbs programs among the tests and benchmarks. */
#ifndef TESTS_LINK_H
#define TESTS_LINK_H

#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>

enum {
	LINK_DEPTH = 256,
	LINK_INLINE = 64,
	LINK_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
};

/* Each ends the program if its call fails: one for calls that return an errno, one for pointers. */
#define MUST(call)                                                                                 \
	do {                                                                                       \
		int error_ = (call);                                                               \
		if (error_) {                                                                      \
			errno = error_;                                                            \
			err(1, "%s", #call);                                                       \
		}                                                                                  \
	} while (0)
#define MADE(call)                                                                                 \
	({                                                                                         \
		__typeof__(call) object_ = (call);                                                 \
		if (!object_)                                                                      \
			err(1, "%s", #call);                                                       \
		object_;                                                                           \
	})

/* What an end tells its peer. */
struct link_address {
	union ibv_gid gid;
	uint64_t buffer;
	uint32_t rkey, qp_num;
	uint16_t lid;
};

/* An RC QP with its CQ and a registered buffer from ibv_alloc_buf(). */
struct link_end {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_buf *buf;
	struct ibv_mr *mr;
	char *buffer;
	int gid_index; /* negative to address by LID */
	struct link_address self, peer;
};

/* All but the CQ and the QP. */
void link_prepare(struct link_end *end, const char *device, int gid_index, size_t size);
/* Makes end->qp, in RESET, on end->cq. */
void link_add_qp(struct link_end *end, uint32_t depth);
/* Both of those, with a CQ between. */
void link_open(struct link_end *end, const char *device, int gid_index, size_t size);
/* Takes the QP to RTS, once end->peer is filled in. */
void link_connect(struct link_end *end);
/* Destroys the counter too, if the QP has one. */
void link_close(struct link_end *end, struct ibv_comp_cntr *counter);
/* Counts the QP's work requests of the kinds in op_mask. Call it before link_connect(). */
struct ibv_comp_cntr *link_count(struct link_end *end, uint32_t op_mask);
/* Takes what completions there are, and returns how many. A failed one ends the program. */
int link_poll(struct link_end *end);

static inline void link_write(struct link_end *end, size_t from, size_t to, uint32_t length,
			      unsigned int flags)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer + from, length, end->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = flags,
		.wr.rdma = { end->peer.buffer + to, end->peer.rkey },
	};

	MUST(ibv_post_send(end->qp, &wr, &bad));
}

static inline uint64_t link_read_counter(struct ibv_comp_cntr *counter)
{
	uint64_t value;

	MUST(ibv_read_comp_cntr(counter, &value));
	return value;
}

#endif
