// SPDX-License-Identifier: BSD-2-Clause
/* Reads the ANYVERBS_ variables. */
#include "softdev/base/settings.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"

#define DEFAULTS                                                                                   \
	.runtime_dir = "/dev/shm", .fabric = "default", .device = "shm", .link = "infiniband"

static struct fab_settings run = { DEFAULTS };

static const struct {
	const char *name;
	const char **value;
} variables[] = {
	{ "ANYVERBS_RUNTIME_DIR", &run.runtime_dir },
	{ "ANYVERBS_FABRIC", &run.fabric },
	{ "ANYVERBS_DEVICE", &run.device },
	{ "ANYVERBS_LINK", &run.link },
	{ "ANYVERBS_HOST", &run.host },
	{ "ANYVERBS_ADDRESSES", &run.addresses },
	{ "ANYVERBS_SHM_PATH", &run.shm_path },
	{ "ANYVERBS_LANES", &run.lanes },
	{ "ANYVERBS_STATS", &run.stats },
	{ "ANYVERBS_TRACE", &run.trace },
	{ "ANYVERBS_CAPTURE", &run.capture },
	{ "ANYVERBS_LIMITS", &run.limits },
	{ "ANYVERBS_REORDER", &run.reorder },
	{ "ANYVERBS_EFA_ID_BITS", &run.efa_id_bits },
	{ "ANYVERBS_CHECK", &run.check },
	{ "ANYVERBS_IGNORE", &run.ignored },
	{ "ANYVERBS_BRIDGE", &run.bridge },
	{ "ANYVERBS_SYSFS", &run.sysfs },
	{ "ANYVERBS_SYSFS_FD", &run.sysfs_fd },
};

static bool is_fixed;

/*
 * It keeps copies, because a daemon may write its title over its environment. They are not on the
 * heap, of which a child forked after ibv_fork_init() may lack any page.
 */
__attribute__((constructor)) static void read_environment(void)
{
	static char copies[ARRAY_SIZE(variables)][PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(variables) && !is_fixed; i++) {
		const char *value = getenv(variables[i].name);

		if (value && *value) {
			snprintf(copies[i], sizeof(copies[i]), "%s", value);
			*variables[i].value = copies[i];
		}
	}
}

void fab_run_settings_forget(void)
{
	if (!is_fixed)
		run = (struct fab_settings){ DEFAULTS };
}

static void fix(void)
{
	read_environment();
	is_fixed = true;
}

const struct fab_settings *fab_run_settings(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, fix);
	return &run;
}

const char *fab_settings_link_type(const struct fab_settings *settings)
{
	if (!strncmp(settings->device, "efa", strlen("efa")))
		return "efa";
	return strcmp(settings->link, "ethernet") ? "ib" : "eth";
}

bool fab_settings_ethernet(const struct fab_settings *settings)
{
	return !strcmp(fab_settings_link_type(settings), "eth");
}
