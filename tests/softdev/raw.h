/* SPDX-License-Identifier: BSD-2-Clause */
/* Speaks to /dev/infiniband/uverbs0 with no library between, so that commands can be malformed. */
#ifndef TESTS_SOFTDEV_RAW_H
#define TESTS_SOFTDEV_RAW_H

#include <fcntl.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <unistd.h>

#include "kernel-headers/uverbs.h"
#include "tests/support/check.h"
#include "tests/support/diagnostics.h"

#define DEVICE_PATH "/dev/infiniband/uverbs0"

struct method {
	struct ib_uverbs_ioctl_hdr header;
	struct ib_uverbs_attr attrs[16];
};

void method_start(struct method *method, uint16_t object, uint16_t id);
struct ib_uverbs_attr *method_add(struct method *method, uint16_t id, uint16_t length,
				  uint64_t data);

/* Each returns 0 or the errno. */
int method_send(int fd, struct method *method);
int raw_write(int fd, const void *data, size_t size);

/* Writes a plain command. With a response, request must begin with room for its address. */
int raw_command(int fd, uint32_t number, const void *request, size_t size, void *response,
		size_t response_size);

/* A descriptor that has had GET_CONTEXT. */
int raw_open(void);
uint32_t raw_alloc_pd(int fd);
int raw_dealloc_pd(int fd, uint32_t pd);
int raw_reg_mr(int fd, uint32_t pd, void *memory, size_t length, uint32_t access, uint32_t *mr);
uint32_t raw_count_objects(int fd, uint16_t object);

/* A page that can be neither read nor written. */
void *forbidden_page(void);

#define expect_refusal(call, error, rule)                                                          \
	do {                                                                                       \
		diagnostics_mark();                                                                \
		expect_error(call, error);                                                         \
		assert_string_equal(diagnostics_rule(), rule);                                     \
	} while (0)

#endif
