/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Answers for the fake kernel, which record the latest command. They show the devices mock0, old0,
 * broken0 and orphan_0 through sysfs. Tests spell out the kernel's numbers on purpose: a name would
 * share any mistake with the library.
 */
#ifndef TESTS_UNIT_MOCK_H
#define TESTS_UNIT_MOCK_H

#include <anyverbs/provider.h>

#include "tests/support/diagnostics.h"
#include "tests/support/kernel.h"

struct mock_attr {
	struct ib_uverbs_attr sent;
	uint8_t bytes[512]; /* the start of what it holds or points to */
};

extern struct mock {
	/* The latest command. */
	struct mock_command {
		uint32_t driver_id;
		uint16_t object, method, count;
		struct mock_attr attr[2 * VB_ATTRS_MAX];
	} last;
	unsigned int commands;

	struct ib_uverbs_ex_query_device_resp device;
	struct ib_uverbs_query_port_resp port;
	uint64_t core_support;
	int async_writer;    /* the other end of the newest context's async_fd */
	int netlink;	     /* what the next RDMA netlink socket is; with 0, there is none */
	const char *release; /* NULL: one that does not copy pinned pages at fork */

	/* What the setup of each test makes on mock0. */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
} mock;

void mock_start(void);
void mock_stop(void);
int mock_setup(void **state);
int mock_teardown(void **state);
struct ibv_context *mock_open(const char *name);
struct ibv_qp *mock_create_qp(enum ibv_qp_type type);
void mock_set_present(const char *name, bool present);

/* The next command fails. */
void mock_refuse(int error);
/* The next command that has this output attribute gets these bytes, which must last until then. */
void mock_reply(uint16_t id, const void *bytes, size_t size);

/* An attribute of the latest command; the test fails if there is none. */
const struct mock_attr *mock_attr(uint16_t id);

struct expected_attr {
	uint16_t id, length;
	bool has_value;
	uint64_t value;
};

#define VALUE(id, length, value)                                                                   \
	{                                                                                          \
		id, length, true, (uint64_t)(value)                                                \
	}
#define HANDLE(id, handle) VALUE(id, 0, handle)
#define NEW(id) VALUE(id, 0, 0)
#define POINTER(id, length)                                                                        \
	{                                                                                          \
		id, length                                                                         \
	}

/* The latest command was this method, with just these attributes. */
void expect_method_at(struct place place, uint16_t object, uint16_t method,
		      const struct expected_attr *attrs, size_t count);
#define expect_method(object, method, ...)                                                         \
	expect_method_at(HERE, object, method, (struct expected_attr[]){ __VA_ARGS__ },            \
			 ARRAY_SIZE(((struct expected_attr[]){ __VA_ARGS__ })))

/* The latest command was this numbered one, whose request has these 32-bit words. */
void expect_words_at(struct place place, uint32_t command, const uint32_t *words, size_t count);
#define expect_words(command, ...)                                                                 \
	expect_words_at(HERE, command, (uint32_t[]){ __VA_ARGS__ },                                \
			ARRAY_SIZE(((uint32_t[]){ __VA_ARGS__ })))
#define EX(command) (0x80000000U | (command))

#define expect_rule(rule) assert_string_equal(diagnostics_rule(), rule)

#define MOCK_TEST(test) cmocka_unit_test_setup_teardown(test, mock_setup, mock_teardown)

/* Each runs one file's tests and counts the failures. */
int test_buffers(void);
int test_commands(void);
int test_explanations(void);
int test_flows(void);
int test_fork(void);
int test_loading(void);
int test_netlink(void);

#endif
