// SPDX-License-Identifier: BSD-2-Clause
/* A folder for the test's fabrics that nothing else uses. */
#include "runtime.h"

#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

char runtime_folder[] = "/tmp/anyverbs-test-XXXXXX";

static int entries;

void runtime_create(void)
{
	check(mkdtemp(runtime_folder), "mkdtemp: %m");
	setenv("ANYVERBS_RUNTIME_DIR", runtime_folder, 1);
}

static bool write_map(const char *path, unsigned int id)
{
	int fd = open(path, O_WRONLY);

	return fd >= 0 && dprintf(fd, "%u %u 1", id, id) > 0 && !close(fd);
}

static bool enter_user_namespace(void)
{
	unsigned int user = geteuid(), group = getegid();
	FILE *groups;

	if (unshare(CLONE_NEWUSER | CLONE_NEWNS))
		return false;
	groups = fopen("/proc/self/setgroups", "w");
	return groups && fputs("deny", groups) >= 0 && !fclose(groups) &&
	       write_map("/proc/self/uid_map", user) && write_map("/proc/self/gid_map", group);
}

void runtime_mount_or_skip(void)
{
	if ((!unshare(CLONE_NEWNS) || enter_user_namespace()) &&
	    !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	    !mount("tmpfs", runtime_folder, "tmpfs", 0, "size=64m"))
		return;
	printf("skipped: cannot mount a private tmpfs: %m\n");
	runtime_remove();
	exit(EXIT_SKIPPED);
}

void runtime_remove(void)
{
	umount2(runtime_folder, MNT_DETACH);
	rmdir(runtime_folder);
}

const char *runtime_root(void)
{
	static char root[sizeof(runtime_folder) + 32];

	snprintf(root, sizeof(root), "%s/anyverbs-%u", runtime_folder, geteuid());
	return root;
}

static int count_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
	entries += position->level > 0;
	return 0;
}

int runtime_entries(void)
{
	entries = 0;
	expect_ok(nftw(runtime_folder, count_entry, 8, FTW_PHYS));
	return entries;
}

uint64_t runtime_bytes(void)
{
	struct statfs space;

	expect_ok(statfs(runtime_folder, &space));
	return (uint64_t)(space.f_blocks - space.f_bfree) * space.f_bsize;
}
