/* SPDX-License-Identifier: BSD-2-Clause */
/* How a vendor library's tests are written. One binary runs on anyverbs and on rdma-core. */
#ifndef TESTS_SUPPORT_CASES_H
#define TESTS_SUPPORT_CASES_H

#include "diagnostics.h"

/* The whole of main(). Runs the cases whose names contain argv[1], or all. */
int cases_run(const char *group, int argc, char **argv);

void cases_add(const char *name, CMUnitTestFunction function);

#define CASE(function)                                                                             \
	static void function(void **state);                                                        \
	__attribute__((constructor)) static void add_##function(void)                              \
	{                                                                                          \
		cases_add(#function, function);                                                    \
	}                                                                                          \
	static void function(void **state)

void skip_because(const char *reason);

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
