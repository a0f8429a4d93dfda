// SPDX-License-Identifier: BSD-2-Clause
/* Finds the functions that the preload replaces. */
#include "softdev/preload/libc.h"

#include <dlfcn.h>

void *_Atomic libc_functions[LIBC_FUNCTION_COUNT];

static const char names[][24] = {
#define X(name) #name,
	LIBC_FUNCTIONS(X)
#undef X
};

void *libc_resolve(enum libc_function function)
{
	int saved_errno = errno;
	void *address = dlsym(RTLD_NEXT, names[function]);

	atomic_store_explicit(&libc_functions[function], address, memory_order_relaxed);
	errno = saved_errno;
	return address;
}

/* dlsym() is unsafe in a signal handler or a vfork() child, so only earlier constructors use it. */
__attribute__((constructor)) static void resolve_all(void)
{
	for (int function = 0; function < LIBC_FUNCTION_COUNT; function++)
		libc_function(function);
}
