/* SPDX-License-Identifier: BSD-2-Clause */
/* How an EFA test is written. */
#ifndef TESTS_EFA_CASES_H
#define TESTS_EFA_CASES_H

#include "fixture.h"

void cases_add(const char *name, CMUnitTestFunction function);

#define CASE(function)                                                                             \
	static void function(void **state);                                                        \
	__attribute__((constructor)) static void add_##function(void)                              \
	{                                                                                          \
		cases_add(#function, function);                                                    \
	}                                                                                          \
	static void function(void **state)

void skip_because(const char *reason);

/* Skips unless the device has an EFADV_DEVICE_ATTR_CAPS_ bit. */
#define need_capability(name)                                                                      \
	((efa_attributes(device_open()).device_caps & EFADV_DEVICE_ATTR_CAPS_##name)               \
		 ? (void)0                                                                         \
		 : skip_because("the device lacks " #name))

void need_wide_entries(void);

/* Ends a run on rdma-core, which does something else from here on. */
#define where_rdma_core(difference)                                                                \
	(running_on_anyverbs() ? (void)0 : skip_because("rdma-core " difference))

/* The last failure was explained under this rule. rdma-core explains nothing. */
void expect_rule_at(struct place place, const char *rule);
#define expect_refusal(call, error, rule)                                                          \
	(diagnostics_mark(), expect_error(call, error), expect_rule_at(HERE, rule))
#define expect_not_created(call, error, rule)                                                      \
	(diagnostics_mark(), expect_null(call, error), expect_rule_at(HERE, rule))

/* Cases that need a device from another vendor, and only those, have this in their names. */
#define FOREIGN_CASES "another_vendor"

#endif
