// SPDX-License-Identifier: BSD-2-Clause
/* --check: takes the findings of the run's processes from a FIFO, and prints each once. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/rules/rules.h"
#include "common/util.h"
#include "softdev/check/check.h"
#include "tools/command.h"
#include "tools/run.h"
#include "tools/symbols.h"

#define FIFO_PREFIX "anyverbs.check."

static const char *const rules[] = {
	RULE_CHECK_SEND_BUFFER,	 RULE_CHECK_RECEIVE_BUFFER, RULE_CHECK_EARLY_USE,
	RULE_CHECK_POSTED_TWICE, RULE_CHECK_MR_IN_FLIGHT,   RULE_CHECK_FREED_IN_FLIGHT,
	RULE_CHECK_STALE_KEY,	 RULE_CHECK_WRITE_TO_FREED, RULE_CHECK_MISSING_FENCE,
	RULE_CHECK_CQ_SIZE,
};

static char *path;
static FILE *fifo;
static int fifo_fd; /* the reader has the stream locked */
static pthread_t reader;
static void *seen; /* a tree of each finding's rule and first stack */
static unsigned int findings;

void run_check_ignore(struct run_choices *choices, const char *id)
{
	char *earlier = choices->ignored_rules;
	size_t i = 0;

	while (i < ARRAY_SIZE(rules) && strcmp(id, rules[i]) != 0)
		i++;
	if (i == ARRAY_SIZE(rules))
		die_of_usage("--ignore is '%s'; it takes the id of a rule of --check, such as %s",
			     id, rules[0]);
	choices->ignored_rules = format_string("%s%s,", earlier ?: "", id);
	free(earlier);
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Other processes, such as MPI's ranks, find the same. */
static bool is_new(const char *rule, const char *stacks)
{
	const char *second = *stacks ? strstr(stacks, (char[]){ '\n', CHECK_TITLE, '\0' }) : NULL;
	char *key =
		format_string("%s %.*s", rule,
			      (int)(second ? (size_t)(second - stacks) : strlen(stacks)), stacks);
	char **found = tsearch(key, &seen, compare_keys);

	if (found && *found == key)
		return true;
	free(key);
	return !found;
}

static bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* The frames of a stack that lie in the checker or on the way to it. */
static bool is_ours(const char *file)
{
	const char *name = basename(file);

	return has_prefix(name, "libanyverbs") || has_prefix(name, "libibverbs") ||
	       has_prefix(name, "libmlx5") || has_prefix(name, "libefa") ||
	       has_prefix(name, "libasan") || strstr(file, ANYVERBS_PRIVATE_DIR "/providers/");
}

/* A finding is too dear to lose with the library that names its frames. */
static bool print_frame(FILE *out, const char *file, uint64_t address)
{
	static typeof(symbols_print_frame) *print_named;
	static bool has_tried;

	if (!has_tried) {
		void *library = dlopen("libanyverbs-symbols.so", RTLD_NOW);

		print_named = library ? dlsym(library, "symbols_print_frame") : NULL;
		if (!print_named)
			fprintf(stderr, "anyverbs: --check cannot name frames: %s\n", dlerror());
		has_tried = true;
	}
	if (print_named)
		return print_named(out, file, address);
	fprintf(out, "    %s+%#" PRIx64 "\n", file, address);
	return false;
}

static void print_stacks(FILE *out, char *lines)
{
	bool is_in_program = false, is_past_main = false;
	const char *file = "";

	for (char *line, *name; (line = strsep(&lines, "\n")) && *line;) {
		uint64_t address = strtoull(line, &name, 16);

		if (*line == CHECK_TITLE) {
			fprintf(out, "  %s at:\n", line + 1);
			is_in_program = is_past_main = false;
			continue;
		}
		if (*name && name[1])
			file = name + 1;
		is_in_program |= !is_ours(file);
		if (is_in_program && !is_past_main)
			is_past_main = print_frame(out, file, address);
	}
}

/* In one write, since the program shares our stderr. */
static void print_finding(char *text)
{
	const char *rule = strsep(&text, "\n"), *message = strsep(&text, "\n");
	char *report = NULL;
	size_t size;
	FILE *out;

	if (!text || !is_new(rule, text))
		return;
	findings++;
	out = open_memstream(&report, &size);
	fprintf(out ?: stderr, "anyverbs: [%s] %s\n", rule, message);
	print_stacks(out ?: stderr, text);
	if (out && !fclose(out))
		fputs(report, stderr);
	free(report);
}

/* An empty one ends them. */
static void *read_findings(void *unused)
{
	char *text = NULL;
	size_t size = 0;

	while (getdelim(&text, &size, '\0', fifo) > 1)
		print_finding(text);
	free(text);
	return NULL;
}

static void remove_fifo(void)
{
	if (path)
		unlink(path);
	free(path);
	path = NULL;
}

/* One that has no reader was left by a run that was killed, unless it has only just been made. */
static void sweep(const char *folder)
{
	char *pattern = format_string("%s/" FIFO_PREFIX "*", folder);
	glob_t found = { 0 };

	glob(pattern, GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct stat status;
		int fd;

		if (lstat(found.gl_pathv[i], &status) || !S_ISFIFO(status.st_mode) ||
		    status.st_uid != geteuid() || time(NULL) - status.st_mtime < 60)
			continue;
		fd = open(found.gl_pathv[i], O_WRONLY | O_NONBLOCK | O_CLOEXEC);
		if (fd >= 0)
			close(fd);
		else if (errno == ENXIO)
			unlink(found.gl_pathv[i]);
	}
	globfree(&found);
	free(pattern);
}

void run_check_start(const struct run_choices *choices)
{
	char *folder = realpath(run_runtime_folder(), NULL);
	sigset_t all, before;

	if (folder) {
		sweep(folder);
		path = format_string("%s/" FIFO_PREFIX "%d.%llx", folder, getpid(),
				     (unsigned long long)monotonic_ns());
	}
	free(folder);
	if (path && !mkfifo(path, 0600)) {
		atexit(remove_fifo);
		fifo = fopen(path, "r+e");
	}
	if (!path || !fifo || setenv("ANYVERBS_CHECK", path, 1) ||
	    setenv("ANYVERBS_IGNORE", choices->ignored_rules ?: "", 1))
		die(EXIT_RUN_FAILED, "--check needs a FIFO in %s: %m; set ANYVERBS_RUNTIME_DIR",
		    run_runtime_folder());
	fifo_fd = fileno(fifo);
	/* Signals are for the thread that passes them on. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	errno = pthread_create(&reader, NULL, read_findings, NULL);
	if (errno)
		die(EXIT_RUN_FAILED, "--check cannot start a thread: %m");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Not if it never started, or was told to end. */
static bool may_be_our_doing(int wait_status)
{
	if (WIFSIGNALED(wait_status))
		return WTERMSIG(wait_status) != SIGINT && WTERMSIG(wait_status) != SIGTERM;
	return wait_status && WEXITSTATUS(wait_status) != EXIT_NOT_FOUND &&
	       WEXITSTATUS(wait_status) != EXIT_CANNOT_EXECUTE;
}

int run_check_end(int wait_status)
{
	remove_fifo();
	if (write(fifo_fd, "", 1) == 1)
		pthread_join(reader, NULL);
	if (findings)
		fprintf(stderr, "anyverbs: --check made %u finding%s\n", findings,
			findings == 1 ? "" : "s");
	else if (may_be_our_doing(wait_status))
		fputs("anyverbs: --check made no finding. If the program fails only with it, it "
		      "may use data before polling its completion; AddressSanitizer or Valgrind "
		      "then shows where\n",
		      stderr);
	return findings && !wait_status ? W_EXITCODE(EXIT_FINDINGS, 0) : wait_status;
}
