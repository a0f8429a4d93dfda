// SPDX-License-Identifier: BSD-2-Clause
/* Gives an input to the target, which it starts the first time. */
#include <dlfcn.h>

#include "input.h"

static void tell_leak_checker(const char *name)
{
	void (*call)(void) = dlsym(RTLD_DEFAULT, name);

	if (call)
		call();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct step steps[MAX_STEPS];
	static bool started;

	if (!started) {
		abort_on_failure();
		tell_leak_checker(
			"__lsan_disable"); /* what it makes lasts as long as the process */
		target_start();
		tell_leak_checker("__lsan_enable");
		started = true;
	}
	target_run(steps, steps_split((struct bytes){ data, size }, steps));
	return 0;
}
