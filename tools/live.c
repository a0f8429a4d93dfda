/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses a fabric through the environment, as `anyverbs run` does for its command. */
#include "tools/live.h"

#include <anyverbs/diagnostics.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/run.h"

static const char *setting(const char *variable, const char *fallback)
{
	const char *value = getenv(variable);

	return value && *value ? value : fallback;
}

const char *live_fabric(void)
{
	return setting("ANYVERBS_FABRIC", "default");
}

const char *live_device(void)
{
	return setting("ANYVERBS_DEVICE", "shm");
}

const char *live_link(void)
{
	return strcmp(setting("ANYVERBS_LINK", ""), "ethernet") ? "infiniband" : "ethernet";
}

static bool link_is_chosen;

void live_take_option(int option)
{
	link_is_chosen |= option == 'l';
	if (option == 'd' && !run_find_device(optarg)->name)
		die_of_usage("--device is '%s', which has no fabric", optarg);
	if (option == 'l')
		run_check_link(optarg);
	if (option == 'f')
		run_check_fabric(optarg);
	setenv(option == 'd'   ? "ANYVERBS_DEVICE"
	       : option == 'l' ? "ANYVERBS_LINK"
			       : "ANYVERBS_FABRIC",
	       optarg, 1);
}

static void suggest(const char *folder)
{
	const char *link = strrchr(folder, '.');
	const char *device = link ? memrchr(folder, '.', link - folder) : NULL;

	if (device)
		fprintf(stderr, "anyverbs: running: --fabric %.*s --device %.*s%s\n",
			(int)(device - folder), folder, (int)(link - device - 1), device + 1,
			strcmp(link, ".eth") ? "" : " --link ethernet");
}

void live_join(bool may_start)
{
	if (!run_find_device(live_device())->has_link_choice) {
		if (link_is_chosen)
			die_of_usage("--link does not apply to --device %s", live_device());
		unsetenv("ANYVERBS_LINK"); /* an outer run's */
	}
	if (!may_start && !fab_is_running()) {
		fprintf(stderr,
			"anyverbs: no process is on fabric '%s' with device %s and link %s\n",
			live_fabric(), live_device(), live_link());
		fab_list_running(suggest);
		exit(EXIT_FAILURE);
	}
	if (fab_attach())
		die(EXIT_FAILURE, "%s", vb_last_diagnostic()->message);
}
