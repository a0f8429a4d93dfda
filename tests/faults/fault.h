/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs `anyverbs fault` on the test's own fabric. */
#ifndef TESTS_FAULTS_FAULT_H
#define TESTS_FAULTS_FAULT_H

#include "tests/cm/fixture.h"

#define fault(...) run_fault((char *[]){ "anyverbs", "fault", __VA_ARGS__, NULL })
#define FAULT_TEST(function) cmocka_unit_test_teardown(function, mend)

void run_fault(char **arguments);

/* Ends the faults that stand. */
int mend(void **state);

/* The first argument is the path of anyverbs. */
int run_fault_tests(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

#endif
