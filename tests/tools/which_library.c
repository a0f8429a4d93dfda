/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints the file of the libibverbs that it is linked to, then of the one that dlopen() gives. */
#include <dlfcn.h>
#include <stdio.h>

#include <infiniband/verbs.h>

static void print_file_of(void *symbol)
{
	Dl_info info;

	puts(symbol && dladdr(symbol, &info) ? info.dli_fname : "none");
}

int main(void)
{
	void *opened = dlopen("libibverbs.so", RTLD_NOW);

	print_file_of((void *)ibv_fork_init);
	print_file_of(opened ? dlsym(opened, "ibv_fork_init") : NULL);
	return 0;
}
