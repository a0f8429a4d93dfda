/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The tests' fake kernel. Linked into a program, it takes the libraries' open(), ioctl() and
 * write(), and puts their commands to the answers that a suite has set. Whatever has no answer
 * goes on to softdev or Linux.
 */
#ifndef TESTS_SUPPORT_KERNEL_H
#define TESTS_SUPPORT_KERNEL_H

#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdbool.h>
#include <stdint.h>

struct rdma_ucm_cmd_hdr;

/* An answer returns 0 or an errno value. */
typedef int kernel_function(int fd, struct ib_uverbs_ioctl_hdr *command);

extern struct fake_kernel {
	kernel_function *verbs;
	/* The file that is opened in place of a path. */
	const char *(*redirect)(const char *path);

	/* With this, an rdma_cm channel is an eventfd, which the answers make readable. */
	int (*cm)(int fd, const struct rdma_ucm_cmd_hdr *command);
	bool lacks_cm_node;

	/* With this, every dma-heap is the system's, or gives memfds where there is none. */
	bool has_heaps;
	int heap_error; /* what opening one gives, if not 0 */
	char opened_heap[64];
} kernel;

/* These set an answer until the test ends. */
void kernel_intercept(kernel_function *function);
void kernel_fake_heap(int error);

/* Passes a command on to softdev or Linux. */
int kernel_forward(int fd, struct ib_uverbs_ioctl_hdr *command);

bool command_is(const struct ib_uverbs_ioctl_hdr *command, uint16_t object, uint16_t method);
/* Whether it carries one of the numbered commands. */
bool command_is_numbered(struct ib_uverbs_ioctl_hdr *command, uint32_t number);
/* NULL if the command lacks it. */
struct ib_uverbs_attr *command_attr(struct ib_uverbs_ioctl_hdr *command, uint16_t id);
/* What an output, or an input of more than 8 bytes, points to. The command must have it. */
void *command_data(struct ib_uverbs_ioctl_hdr *command, uint16_t id);

#endif
