/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts of what this process holds, to compare before and after. */
#ifndef TESTS_SUPPORT_RESOURCES_H
#define TESTS_SUPPORT_RESOURCES_H

#include <dirent.h>

#include "tests/support/check.h"

static inline int count_listed(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	check(folder, "%s: %m", path);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static inline int count_descriptors(void)
{
	return count_listed("/proc/self/fd");
}

static inline int count_threads(void)
{
	return count_listed("/proc/self/task");
}

#endif
