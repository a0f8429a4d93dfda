// SPDX-License-Identifier: BSD-2-Clause
/* efa-tests [PATTERN]: the EFA provider and efadv.h, on the first device. */
#include <stdio.h>
#include <stdlib.h>

#include "cases.h"

static struct CMUnitTest cases[128];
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

void need_wide_entries(void)
{
	struct efadv_device_attr attr = efa_attributes(device_open());

	if (attr.inline_buf_size_ex <= attr.inline_buf_size)
		skip_because("the device lacks 128-byte send entries");
}

void expect_rule_at(struct place place, const char *rule)
{
	check_at(place, !running_on_anyverbs() || !strcmp(diagnostics_rule(), rule),
		 "the rule is \"%s\", not \"%s\": %s", diagnostics_rule(), rule,
		 diagnostics_message());
}

int main(int argc, char **argv)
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
		fprintf(stderr, "efa-tests: no case's name contains \"%s\"\n", pattern);
		return 2;
	}
	printf("on %s\n", running_on_anyverbs() ? "anyverbs" : "rdma-core");
	return _cmocka_run_group_tests("efa", cases, chosen, NULL, NULL) ? EXIT_FAILURE : 0;
}
