/* SPDX-License-Identifier: BSD-2-Clause */
/* Lets a test stand between the library and the model, to play the parts that the model lacks. */
#ifndef TESTS_MLX5_KERNEL_H
#define TESTS_MLX5_KERNEL_H

#include <rdma/rdma_user_ioctl_cmds.h>

#include "fixture.h"
#include "kernel-headers/mlx5.h"

/* Returns 0 or an errno value. It sees every command until the test ends. */
typedef int kernel_function(int fd, struct ib_uverbs_ioctl_hdr *command);
void kernel_intercept(kernel_function *function);
int kernel_forward(int fd, struct ib_uverbs_ioctl_hdr *command);

/* Makes /dev/dma_heap/system_cc_shared give memfds; with an error, it fails to open. */
void kernel_fake_heap(int error);

bool command_is(const struct ib_uverbs_ioctl_hdr *command, uint16_t object, uint16_t method);
/* Whether it carries one of the numbered commands. */
bool command_is_numbered(struct ib_uverbs_ioctl_hdr *command, uint32_t number);
/* NULL if the command lacks it. */
struct ib_uverbs_attr *command_attr(struct ib_uverbs_ioctl_hdr *command, uint16_t id);
/* What an output, or an input of more than 8 bytes, points to. The command must have it. */
void *command_data(struct ib_uverbs_ioctl_hdr *command, uint16_t id);

#endif
