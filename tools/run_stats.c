/* SPDX-License-Identifier: BSD-2-Clause */
/* --stats on a software device: makes the file that the fabric counts into, and sums it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "softdev/subnet/stats.h"
#include "tools/command.h"
#include "tools/run.h"

#define FILE_PREFIX "anyverbs.stats."

static char *path;
static struct fab_stats *own;
static struct fab_stats *outer; /* of a run around this one, which counts our traffic too */

/* Closes fd. NULL if it is not a file of the right size. */
static struct fab_stats *map_stats(int fd)
{
	void *map = MAP_FAILED;
	struct stat status;

	if (fd < 0)
		return NULL;
	if (!fstat(fd, &status) && status.st_size == sizeof(struct fab_stats))
		map = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	return map == MAP_FAILED ? NULL : map;
}

static void remove_file(void)
{
	if (path)
		unlink(path);
	free(path);
	path = NULL;
}

const char *run_runtime_folder(void)
{
	const char *wanted = getenv("ANYVERBS_RUNTIME_DIR");

	return wanted && *wanted ? wanted : "/dev/shm";
}

/* A run locks its file before it gives it a size, and its mapping keeps the lock. */
static void remove_if_abandoned(int folder, const char *name)
{
	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return;
	if (!fstat(fd, &status) && status.st_uid == geteuid() &&
	    status.st_size == sizeof(struct fab_stats) && !flock(fd, LOCK_EX | LOCK_NB))
		unlinkat(folder, name, 0);
	close(fd);
}

void run_stats_sweep(void)
{
	DIR *folder = opendir(run_runtime_folder());
	const struct dirent *entry;

	if (!folder)
		return;
	while ((entry = readdir(folder)))
		if (!strncmp(entry->d_name, FILE_PREFIX, strlen(FILE_PREFIX)))
			remove_if_abandoned(dirfd(folder), entry->d_name);
	closedir(folder);
}

void run_stats_start(void)
{
	const char *outer_path = getenv("ANYVERBS_STATS");
	const char *wanted = run_runtime_folder();
	char *folder;
	int fd;

	if (outer_path)
		outer = map_stats(open(outer_path, O_RDWR | O_CLOEXEC));
	folder = realpath(wanted, NULL);
	if (!folder)
		die(EXIT_RUN_FAILED, "--stats needs a file in %s: %m; set ANYVERBS_RUNTIME_DIR",
		    wanted);
	path = format_string("%s/" FILE_PREFIX "XXXXXX", folder);
	free(folder);

	errno = ENAMETOOLONG;
	fd = strlen(path) < FAB_STATS_PATH_MAX ? mkostemp(path, O_CLOEXEC) : -1;
	if (fd >= 0) {
		atexit(remove_file);
		errno = flock(fd, LOCK_SH) ? errno : posix_fallocate(fd, 0, sizeof(*own));
		own = errno ? NULL : map_stats(fd);
	}
	if (!own || setenv("ANYVERBS_STATS", path, 1))
		die(EXIT_RUN_FAILED, "--stats needs a file in %s: %m; set ANYVERBS_RUNTIME_DIR",
		    wanted);
}

void run_stats_report(const char *device_name)
{
	uint64_t messages = 0, bytes = 0, connections = 0;

	for (int i = 0; i < FAB_STATS_STRIPES; i++) {
		messages += own->stripes[i].messages;
		bytes += own->stripes[i].bytes;
		connections += own->stripes[i].connections;
	}
	if (outer) {
		outer->stripes[0].messages += messages;
		outer->stripes[0].bytes += bytes;
		outer->stripes[0].connections += connections;
	}
	remove_file(); /* now: dying of the command's signal runs no exit handlers */
	/* Apart, and first, because scripts match the last line. */
	if (connections)
		fprintf(stderr, "anyverbs: %s: %" PRIu64 " rdma_cm connections\n", device_name,
			connections);
	fprintf(stderr, "anyverbs: %s: %" PRIu64 " messages, %" PRIu64 " bytes\n", device_name,
		messages, bytes);
}
