// SPDX-License-Identifier: BSD-2-Clause
/* The checker's start, and what becomes of it over fork(). */
#include "softdev/base/fork.h"
#include "softdev/check/checker.h"

struct checker checker;

/* Another thread may have had the lock, so nothing that it guards is kept. */
static void start_afresh(void)
{
	checker.lock = (struct fab_lock){ 0 };
	checker.generation++;
	checker.sources = checker.targets = (struct pieces){ 0 };
	checker.withheld = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(checker.qps); i++)
		if (checker.qps[i])
			checker.qps[i] = NULL;
	regions_forget();
	pace_forget();
}

static void start(void)
{
	static struct fab_fork_steps steps = { .child = start_afresh };

	checker.settings = fab_run_settings();
	checker.places_late = !rule_is_ignored(RULE_CHECK_EARLY_USE);
	checker.forbids_access = !rule_is_ignored(RULE_CHECK_RECEIVE_BUFFER);
	pace_start();
	fab_fork_watch(FAB_FORK_ADAPTER, &steps);
	region_watcher = &checker_region_watcher;
	tap_add(&checker_tap);
}

void check_start(const struct fab_settings *settings)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (settings->check)
		pthread_once(&once, start);
}
