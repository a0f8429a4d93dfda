/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of `anyverbs run`. */
#ifndef TOOLS_RUN_H
#define TOOLS_RUN_H

#include <stdbool.h>

/* As env(1) has them, so that they stand apart from the command's own statuses. */
enum {
	EXIT_FINDINGS = 99,
	EXIT_RUN_FAILED = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127
};

/* One device, or a list of them taken together. */
struct run_device {
	const char *option; /* the value of --device and of ANYVERBS_DEVICE */
	const char *name;   /* what programs see; NULL for the kernel's devices */
	bool has_link_choice;
	bool has_rdma_core_provider;
	bool can_reorder;
	bool hides_inline_size; /* its provider tells the device only a rounded WQE size */
};

struct run_choices {
	struct run_device device;
	const char *link;
	const char *fabric;
	const char *host;
	char *addresses; /* the value of ANYVERBS_ADDRESSES */
	const char *trace;
	const char *capture;
	unsigned int snaplen; /* 0 for whole packets */
	const char *reorder_seed;
	char *limits; /* the value of ANYVERBS_LIMITS */
	bool system_libs;
	bool system_python;
	bool stats;
	bool check;
	char *ignored_rules;
};

/* run.c: each dies of a bad value. */
struct run_device run_find_device(const char *option);
void run_check_link(const char *link);
void run_check_fabric(const char *name);
void run_check_host(const char *name);

/* run_limits.c: takes one --limit. */
void run_add_limit(struct run_choices *choices, const char *setting);

/* run_environment.c: makes this process's environment the one that the command gets. */
void run_set_environment(const struct run_choices *choices);
char *run_softdev_path(void); /* after that; the caller frees it */

/* run_sysfs.c. The folder lasts while any of the run's processes does. */
void run_sysfs_start(void);
void run_sysfs_unset(void);
void run_sysfs_end(void); /* this process lets go of it */

/* run_process.c */
_Noreturn void run_exec(char **command);
/* Runs command as a child and passes signals on to it. Returns its wait status. */
int run_supervise(char **command);
_Noreturn void run_exit_like(int wait_status);

/* run_check.c */
void run_check_ignore(struct run_choices *choices, const char *id); /* dies of a bad one */
void run_check_start(const struct run_choices *choices);
int run_check_end(int wait_status); /* gives the status to end with */

/* run_stats.c: counts a software device's traffic. */
const char *run_runtime_folder(void);
void run_stats_sweep(void); /* removes the files of runs that were killed */
void run_stats_start(void);
void run_stats_report(const char *device_name);

/* capture/writer.c. The second returns once the file is whole. */
void run_capture_start(const char *name, unsigned int snaplen);
void run_capture_end(void);

/* run_counters.c: the same for the kernel's devices, from their ports' counters. */
void run_counters_start(void);
void run_counters_report(void);

#endif
