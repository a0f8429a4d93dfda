/* SPDX-License-Identifier: BSD-2-Clause */
/* The ordinary verbs set-up that the examples share. Any failure ends the program. */
#ifndef EXAMPLES_SETUP_H
#define EXAMPLES_SETUP_H

#include <infiniband/verbs.h>

/* For a call that returns a pointer, and for one that returns an errno value. */
#define CREATE(call) created(#call, call)
#define CHECK(call) checked(#call, call)
void *created(const char *call, void *object);
void checked(const char *call, int error);

struct ibv_context *open_first_device(void);

/* An RC QP in RESET, with a CQ of its own. */
struct ibv_qp *create_qp(struct ibv_pd *pd);
void destroy_qp(struct ibv_qp *qp);

/* Connects to a QP on the same port. */
void connect_qp(struct ibv_qp *qp, uint32_t remote_qp_num);

void post_write(struct ibv_qp *qp, struct ibv_sge source, uint64_t address, uint32_t rkey,
		unsigned int flags);
void wait_for_completion(struct ibv_qp *qp);

#endif
