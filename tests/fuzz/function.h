/* SPDX-License-Identifier: BSD-2-Clause */
/* A PCI function with no socket, and RAM for its guest. Both last as long as the process. */
#ifndef TESTS_FUZZ_FUNCTION_H
#define TESTS_FUZZ_FUNCTION_H

#include <sys/mman.h>
#include <unistd.h>

#include "softdev/pci/function.h"
#include "tests/support/check.h"

static inline struct pci_function *function_open(const char *name)
{
	const struct pci_device *device = pci_device_find(name);
	static struct pci_function function;
	static struct fab_adapter adapter;
	static struct fab_host host;

	expect_ok(pci_adapter_init(&adapter, &host, device, fab_run_settings()));
	expect_ok(pci_function_open(&function, device, &adapter));
	return &function;
}

static inline char *ram_create(size_t size, int *fd)
{
	void *ram;

	*fd = memfd_create("ram", MFD_CLOEXEC);
	expect_ok(ftruncate(*fd, (off_t)size));
	ram = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	check(ram != MAP_FAILED, "mmap: %m");
	return ram;
}

#endif
