// SPDX-License-Identifier: BSD-2-Clause
/* Gathers and runs the cases of a vendor library. */
#include "cases.h"

#include <stdio.h>
#include <stdlib.h>

#include "cleanup.h"

static struct CMUnitTest cases[256];
static size_t case_count;

void cases_add(const char *name, CMUnitTestFunction function)
{
	if (case_count == ARRAY_SIZE(cases))
		abort();
	cases[case_count++] = (struct CMUnitTest){ .name = name,
						   .test_func = function,
						   .teardown_func = cleanup_all };
}

void skip_because(const char *reason)
{
	printf("skipped: %s\n", reason);
	skip();
}

void expect_rule_at(struct place place, const char *rule)
{
	check_at(place, !running_on_anyverbs() || !strcmp(diagnostics_rule(), rule),
		 "the rule is \"%s\", not \"%s\": %s", diagnostics_rule(), rule,
		 diagnostics_message());
}

int cases_run(const char *group, int argc, char **argv)
{
	const char *pattern = argc > 1 ? argv[1] : "";
	bool foreign = strstr(pattern, FOREIGN_CASES);
	size_t chosen = 0;

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (size_t i = 0; i < case_count; i++)
		if (strstr(cases[i].name, pattern) &&
		    foreign == !!strstr(cases[i].name, FOREIGN_CASES))
			cases[chosen++] = cases[i];
	if (!chosen) {
		fprintf(stderr, "%s: no case's name contains \"%s\"\n", group, pattern);
		return 2;
	}
	printf("on %s\n", running_on_anyverbs() ? "anyverbs" : "rdma-core");
	return _cmocka_run_group_tests(group, cases, chosen, NULL, NULL) ? EXIT_FAILURE : 0;
}
