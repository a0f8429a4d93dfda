/* SPDX-License-Identifier: BSD-2-Clause */
/* Calls each UNSUPPORTED_*() line of the vendor libraries, through its exported symbol. */
#include <dlfcn.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <anyverbs/diagnostics.h>
#include <cmocka.h>

struct library {
	const char *file, *source;
};

static void check_call(void *call, const char *convention, const char *name)
{
	const struct vb_diagnostic *diagnostic = vb_last_diagnostic();
	const uint64_t serial = diagnostic->serial;

	errno = 0;
	if (!strcmp(convention, "NULL"))
		assert_null(((void *(*)(void))call)());
	else if (!strcmp(convention, "ERRNO"))
		assert_int_equal(((int (*)(void))call)(), EOPNOTSUPP);
	else if (!strcmp(convention, "NEGATIVE_ERRNO"))
		assert_int_equal(((int (*)(void))call)(), -EOPNOTSUPP);
	else if (!strcmp(convention, "MINUS_ONE"))
		assert_int_equal(((ssize_t(*)(void))call)(), -1);
	else
		((void (*)(void))call)();
	assert_int_equal(errno, EOPNOTSUPP);

	assert_int_equal(diagnostic->serial, serial + 1);
	assert_string_equal(diagnostic->rule, "call-not-built");
	assert_memory_equal(diagnostic->message, name, strlen(name));
}

static void calls_fail_and_say_why(void **state)
{
	const struct library *library = *state;
	void *handle = dlopen(library->file, RTLD_NOW);
	FILE *source = fopen(library->source, "re");
	char line[256], convention[32], name[128];
	int called = 0;

	assert_non_null(handle);
	assert_non_null(source);
	while (fgets(line, sizeof(line), source)) {
		void *call;

		if (sscanf(line, "UNSUPPORTED_%31[A-Z_](%127[^)]", convention, name) != 2)
			continue;
		call = dlsym(handle, name);
		if (call) { /* an old version of a call is exported under that call's name */
			check_call(call, convention, name);
			called++;
		}
	}
	assert_true(called > 0);
	fclose(source);
}

int main(void)
{
	struct library mlx5 = { LIB_DIR "/libmlx5.so.1",
				SOURCE_DIR "/providers/mlx5/unsupported.c" };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(calls_fail_and_say_why, &mlx5),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
