// SPDX-License-Identifier: BSD-2-Clause
/*
 * The shared file. It is sparse, and reached through mappings alone, so a process that closes every
 * descriptor, drops its privileges or enters a chroot keeps all of it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "softdev/base/checkers.h"
#include "softdev/subnet/faults.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
	FEWEST_LINKS = 256
};

static const char joining[] = "joining the fabric";

int subnet_explain(const struct fab_settings *settings, int error, const char *purpose)
{
	if (error == ENOSPC)
		return vb_reject(NULL, ENOMEM, RULE_FABRIC_STORAGE_FULL,
				 "%s: %s is full; free or enlarge it, or set ANYVERBS_RUNTIME_DIR",
				 purpose, settings->runtime_dir);
	if (error == ENOMEM)
		return vb_reject(NULL, ENOMEM, RULE_PROCESS_LIMIT,
				 "%s: no memory or address space for a mapping; check `ulimit -v` "
				 "and vm.max_map_count",
				 purpose);
	if (error == EFBIG)
		return vb_reject(
			NULL, EFBIG, RULE_PROCESS_LIMIT,
			"%s: RLIMIT_FSIZE leaves no room for the fabric's sparse file; raise "
			"`ulimit -f`",
			purpose);
	if (error == EMFILE)
		return vb_reject(NULL, EMFILE, RULE_NO_DESCRIPTORS,
				 "%s: the process has no free file descriptor; raise `ulimit -n`",
				 purpose);
	return vb_reject(NULL, error, RULE_FABRIC_STORAGE,
			 "%s: cannot use %s: %s; ANYVERBS_RUNTIME_DIR can name another folder",
			 purpose, settings->runtime_dir, strerror(error));
}

void subnet_lock(pthread_mutex_t *lock, const char *name)
{
	struct timespec deadline;
	int err;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += 5;
	err = pthread_mutex_timedlock(lock, &deadline);
	if (err == ETIMEDOUT) {
		vb_explain(NULL, RULE_FABRIC_LOCKED,
			   "still waiting for a process that has locked the fabric's %s; it may be "
			   "stopped, or in a debugger",
			   name);
		err = pthread_mutex_lock(lock);
	}
	/* A change commits with one store, so a killed holder leaves nothing to mend. */
	if (err == EOWNERDEAD)
		pthread_mutex_consistent(lock);
}

int subnet_reserve(void *memory, size_t size)
{
	if (!fab_madvise(memory, size, MADV_POPULATE_WRITE))
		return 0;
	if (errno != EINVAL)
		return errno == EFAULT ? ENOSPC : errno;
	/* Before Linux 5.14: have the kernel add nothing to a word of each page. */
	for (char *page = memory; page < (char *)memory + size; page += getpagesize())
		if (syscall(SYS_futex, page, FUTEX_WAKE_OP, 0, NULL, page,
			    FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) < 0)
			return errno == EFAULT ? ENOSPC : errno;
	return 0;
}

/* Stretches the links' first page until it covers the range, and moves that to `place`. */
static int cut_from_links(struct fab_subnet *subnet, size_t offset, size_t size, void *place)
{
	/* A fork meanwhile finds NULL, and not an address that has moved. */
	char *first = atomic_exchange(&subnet->links_page, NULL), *all;
	size_t page = getpagesize();
	int err = 0;

	munlock(first, page); /* or mlockall() would count the whole stretch against the limit */
	all = fab_mremap(first, page, offset + size, MREMAP_MAYMOVE, NULL);
	if (all == MAP_FAILED) {
		subnet->links_page = first;
		return ENOMEM;
	}
	if (fab_mremap(all + offset, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) ==
	    MAP_FAILED)
		err = ENOMEM;
	fab_munmap(all + page, offset - page + (err ? size : 0));
	subnet->links_page = all;
	return err;
}

int subnet_map_link(struct fab_subnet *subnet, uint32_t index, size_t size, void **memory)
{
	void *place = fab_mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int err;

	if (place == MAP_FAILED)
		return ENOMEM;
	fab_lock_acquire(&subnet->links_lock);
	err = cut_from_links(subnet, (size_t)index * LINK_SPAN, size, place);
	fab_lock_release(&subnet->links_lock);
	if (err || fab_madvise(place, size, MADV_DONTFORK) ||
	    fab_mprotect(place, size, PROT_READ | PROT_WRITE)) {
		fab_munmap(place, size);
		return ENOMEM;
	}
	*memory = place;
	return 0;
}

static int map_range(int fd, size_t offset, size_t size, void **memory)
{
	void *mapping = fab_mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, (off_t)offset);

	if (mapping == MAP_FAILED)
		return errno;
	fab_madvise(mapping, size, MADV_DONTDUMP);
	*memory = mapping;
	return 0;
}

/* The mapping keeps an open file of its own, and with it the lock. A forked child shares both. */
static int pin(struct fab_subnet *subnet, const char *path)
{
	int err, fd = file_open(AT_FDCWD, path, O_RDONLY);
	void *page = NULL;

	if (fd < 0)
		return errno;
	err = flock(fd, LOCK_SH) ? errno : map_range(fd, 0, getpagesize(), &page);
	subnet->pin = page;
	file_close(fd);
	return err;
}

static int map_tables(struct fab_subnet *subnet, int fd)
{
	void *tables = NULL, *links = NULL;
	int err = map_range(fd, 0, table_offset(TABLE_COUNT), &tables);

	if (err)
		return err;
	subnet->header = tables;
	for (int name = 0; name < TABLE_COUNT; name++)
		subnet->tables[name].entries = (char *)tables + table_offset(name);
	if (fab_mprotect(tables, sizeof(*subnet->header), PROT_READ | PROT_WRITE))
		return errno;
	err = map_range(fd, table_offset(TABLE_COUNT), getpagesize(), &links);
	subnet->links_page = links;
	return err;
}

/* Past RLIMIT_FSIZE, ftruncate() would kill the program with SIGXFSZ. */
static uint32_t count_links_allowed(void)
{
	size_t start = table_offset(TABLE_COUNT);
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit))
		return MAX_LINKS;
	return limit.rlim_cur < start ? 0 : MIN((limit.rlim_cur - start) / LINK_SPAN, MAX_LINKS);
}

static int start_fabric(struct fab_subnet *subnet, int fd)
{
	struct subnet_header *header = subnet->header;
	uint32_t links = count_links_allowed();
	pthread_mutexattr_t attr;
	struct statfs space;
	int err;

	if (links < FEWEST_LINKS)
		return EFBIG;
	if (fstatfs(fd, &space) ||
	    ftruncate(fd, (off_t)(table_offset(TABLE_COUNT) + (uint64_t)links * LINK_SPAN)))
		return errno;
	err = subnet_reserve(header, sizeof(*header));
	if (err)
		return err;
	header->max_links = links;
	/* A tmpfs with no size reports no blocks. */
	header->space = space.f_blocks ? (uint64_t)space.f_bavail * space.f_bsize : UINT64_MAX;
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&header->topology_lock, &attr);
	pthread_mutex_init(&header->claims_lock, &attr);
	pthread_mutexattr_destroy(&attr);
	/* Pairs with the read in open_file(), after a kill: the version commits the rest. */
	__atomic_store_n(&header->version, FAB_LAYOUT_VERSION, __ATOMIC_RELEASE);
	return 0;
}

/* With the root folder locked. */
static int open_file(struct fab_subnet *subnet)
{
	char path[FOLDER_PATH_SIZE + sizeof(SHARED_FILE)];
	uint32_t version = 0;
	int fd, err;

	snprintf(path, sizeof(path), "%s/" SHARED_FILE, subnet->folder);
	fd = file_open(AT_FDCWD, path, O_RDWR | O_CREAT);
	if (fd < 0)
		return subnet_explain(subnet->settings, errno, joining);
	if (syscall(SYS_read, fd, &version, sizeof(version)) > 0 && version &&
	    version != FAB_LAYOUT_VERSION) {
		file_close(fd);
		return vb_reject(NULL, EPROTO, RULE_FABRIC_LAYOUT,
				 "%s: \"%s\" has layout %#x and this build %#x; end its processes, "
				 "or choose another --fabric",
				 joining, subnet->settings->fabric, version, FAB_LAYOUT_VERSION);
	}
	err = map_tables(subnet, fd);
	if (!err && !version)
		err = start_fabric(subnet, fd);
	file_close(fd);
	if (!err)
		err = pin(subnet, path);
	return err ? subnet_explain(subnet->settings, err, joining) : 0;
}

int subnet_open(const struct fab_settings *settings, struct fab_subnet **result)
{
	struct fab_subnet *subnet = fab_pages_alloc(sizeof(*subnet));
	int lock, err;

	if (!subnet)
		return subnet_explain(settings, ENOMEM, joining);
	subnet->settings = settings;
	subnet->identity.ethernet = fab_settings_ethernet(settings);
	err = folder_enter(settings, subnet->folder, &lock);
	if (err) {
		fab_pages_free(subnet, sizeof(*subnet));
		return err < 0 ? subnet_explain(settings, -err, joining) : err;
	}
	fab_hide_begin();
	err = open_file(subnet);
	fab_hide_end();
	fab_folder_unlock(settings, lock);
	if (err)
		subnet_close(subnet);
	else
		*result = subnet;
	return err;
}

void subnet_unpin(struct fab_subnet *subnet)
{
	void *page = atomic_exchange(&subnet->pin, NULL);

	if (page)
		fab_munmap(page, getpagesize());
	if (!fab_is_running(subnet->settings))
		fab_sweep(subnet->settings);
}

void subnet_close(struct fab_subnet *subnet)
{
	stats_unmap(subnet->stats);
	if (subnet->links_page)
		fab_munmap(subnet->links_page, getpagesize());
	if (subnet->header)
		fab_munmap(subnet->header, table_offset(TABLE_COUNT));
	subnet_unpin(subnet);
	fab_pages_free(subnet, sizeof(*subnet));
}

bool subnet_inherit(struct fab_subnet *subnet)
{
	subnet->self = 0;
	subnet->record = NULL;
	subnet->port = 0;
	subnet->links_lock = (struct fab_lock){ 0 };
	return subnet->links_page && subnet->pin;
}

bool fab_is_running(const struct fab_settings *settings)
{
	int fd = folder_open_running(settings);

	if (fd >= 0)
		file_close(fd);
	return fd >= 0;
}

static bool read_at(int fd, size_t offset, void *bytes, size_t size)
{
	return lseek(fd, (off_t)offset, SEEK_SET) >= 0 &&
	       syscall(SYS_read, fd, bytes, size) == (long)size;
}

static struct place_faults read_faults(int fd, const struct fab_host *host, const char *adapter)
{
	struct table_header hosts;
	struct host_record record;
	struct faults faults;
	uint32_t version;

	if (!read_at(fd, 0, &version, sizeof(version)) || version != FAB_LAYOUT_VERSION ||
	    !read_at(fd, offsetof(struct subnet_header, faults), &faults, sizeof(faults)) ||
	    !faults.generation ||
	    !read_at(fd, offsetof(struct subnet_header, tables[TABLE_HOSTS]), &hosts,
		     sizeof(hosts)))
		return (struct place_faults){ 0 };
	for (uint32_t id = 1; id < hosts.capacity; id++) {
		int slot;

		if (!read_at(fd, table_offset(TABLE_HOSTS) + id * sizeof(record), &record,
			     sizeof(record)) ||
		    !host_record_is(&record, host))
			continue;
		slot = host_record_slot(&record, adapter);
		return slot < 0 ? record.faults : record.ports[slot].faults;
	}
	return faults.everywhere;
}

struct place_faults faults_peek(const struct fab_settings *settings, const struct fab_host *host,
				const char *adapter)
{
	int saved_errno = errno, fd = folder_open_running(settings);
	struct place_faults faults = { 0 };

	if (fd >= 0) {
		faults = read_faults(fd, host, adapter);
		file_close(fd);
	}
	errno = saved_errno;
	return faults;
}

uint32_t fab_unique_ids_pass(struct fab_subnet *subnet, uint32_t least)
{
	uint32_t last = subnet->header->last_id;

	while (last < least &&
	       !atomic_compare_exchange_weak(&subnet->header->last_id, &last, least))
		;
	return MAX(last, least);
}

uint32_t fab_unique_id(struct fab_subnet *subnet)
{
	uint32_t id;

	do
		id = ++subnet->header->last_id;
	while (!id);
	return id;
}

uint64_t fab_dropped(const struct fab_subnet *subnet, enum fab_drop kind)
{
	return subnet->header->dropped[kind];
}
