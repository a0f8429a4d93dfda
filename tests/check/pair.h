/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Two connected QPs in one thread, for the programs of the gallery: RC, or SRD on EFA. Each program
 * takes "buggy" or "fixed", and then "post" or "builder" for the calls that post and poll.
 * Any failure ends it with status 1.
 */
#ifndef TESTS_CHECK_PAIR_H
#define TESTS_CHECK_PAIR_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
	SIDE_MEMORY = 1 << 20
};

struct side {
	struct ibv_pd *pd;
	struct ibv_cq_ex *cq; /* for both queues */
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	uint32_t peer;
	char *memory; /* zeroed */
	struct ibv_mr *mr;
};

struct pair_options {
	uint32_t cq_size;
	bool with_srq, datagrams;
	bool with_memcpy; /* for mlx5 */
};

/* Each file of the gallery has one. */
void program(bool fixed);

void pair_open(struct side *a, struct side *b, struct pair_options options);

/* The same for two processes, and true in the child. `peer_mr` is a copy of the other's. */
bool pair_fork(struct side *side, struct ibv_mr *peer_mr);

/* Another connection between the same two, with their memory and CQs. */
void pair_add(const struct side *a, const struct side *b, struct side *a2, struct side *b2);

struct ibv_mr *register_memory(const struct side *side, void *memory, size_t size);

/* Fresh pages, in place of those at `address` unless that is NULL. */
char *map_pages(void *address, size_t size);

/* Registered bytes, of either side. */
struct bytes {
	const struct ibv_mr *mr;
	size_t offset;
	uint32_t length;
};

#define BYTES(...) ((struct bytes){ __VA_ARGS__ })

/* Each is signaled, unless its flags have UNSIGNALED. */
#define UNSIGNALED (1U << 30)

void post_send(struct side *side, uint64_t wr_id, struct bytes from, unsigned int flags);
void post_write(struct side *side, uint64_t wr_id, struct bytes from, struct bytes to,
		unsigned int flags);
void post_read(struct side *side, uint64_t wr_id, struct bytes from, struct bytes to,
	       unsigned int flags);
void post_receive(struct side *side, uint64_t wr_id, struct bytes to);

/* Polls once. The completion must be a success. */
bool poll_once(struct side *side, uint64_t *wr_id);
void await(struct side *side, int completions);

void expect_text(const char *memory, const char *text);

#endif
