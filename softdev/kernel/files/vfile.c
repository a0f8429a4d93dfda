// SPDX-License-Identifier: BSD-2-Clause
/* The table from descriptors to softdev's files, their lifetimes, and our own descriptors. */
#include "softdev/kernel/files/table.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "softdev/base/fork.h"
#include "softdev/base/guard.h"

enum {
	PAGE_SLOTS = 4096,
	PAGES = 1024
};

struct page {
	struct vfile *_Atomic slots[PAGE_SLOTS];
	struct private_fd *_Atomic privates[PAGE_SLOTS];
	_Atomic uint8_t direct_reads[PAGE_SLOTS];
};

/* Read with no lock to tell that a descriptor is not ours; all else holds table_lock. */
static struct page *_Atomic pages[PAGES];
static _Atomic unsigned int slot_limit; /* above the highest slot ever used */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t adoption_lock = PTHREAD_MUTEX_INITIALIZER;

/* A vfork() child shares our memory but not our descriptors, so it must leave the table alone. */
static _Atomic pid_t table_owner;

static _Thread_local struct {
	unsigned int depth;
	int saved_errno, cancel_state;
	uint64_t signals;
} caller __attribute__((tls_model("initial-exec")));

/* Each change to the table is one store, so a fork needs no lock to copy it whole. */
static void start_child(void)
{
	pthread_mutex_init(&table_lock, NULL);
	pthread_mutex_init(&adoption_lock, NULL);
	table_owner = getpid();
}

__attribute__((constructor)) static void watch_forks(void)
{
	static struct fab_fork_steps steps = { .child = start_child };

	fab_fork_watch(FAB_FORK_DESCRIPTORS, &steps);
}

long kernel_call(long number, const long arguments[6])
{
	int saved_errno = errno;
	long result = fab_own_syscall(number, arguments[0], arguments[1], arguments[2],
				      arguments[3], arguments[4], arguments[5]);

	if (result == -1)
		result = -errno;
	errno = saved_errno;
	return result;
}

void vfile_enter(void)
{
	uint64_t signals = fab_signals_block();

	if (caller.depth++)
		return;
	caller.signals = signals;
	caller.saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
}

void vfile_leave(void)
{
	if (--caller.depth)
		return;
	pthread_setcancelstate(caller.cancel_state, NULL);
	errno = caller.saved_errno;
	fab_signals_restore(caller.signals);
}

static void lock_table(void)
{
	vfile_enter();
	pthread_mutex_lock(&table_lock);
}

static void unlock_table(void)
{
	pthread_mutex_unlock(&table_lock);
	vfile_leave();
}

static struct page *page_of(unsigned int fd)
{
	return fd < slot_limit ? pages[fd / PAGE_SLOTS] : NULL;
}

/* With the table locked. NULL if there is no memory, or the number is beyond the table. */
static struct page *make_page(unsigned int fd)
{
	if (fd >= PAGES * PAGE_SLOTS)
		return NULL;
	if (!table_owner)
		table_owner = getpid();
	if (!pages[fd / PAGE_SLOTS])
		pages[fd / PAGE_SLOTS] = fab_pages_alloc(sizeof(struct page));
	slot_limit = MAX(slot_limit, fd + 1);
	return pages[fd / PAGE_SLOTS];
}

static struct vfile *peek(unsigned int fd)
{
	struct page *page = page_of(fd);

	return page ? page->slots[fd % PAGE_SLOTS] : NULL;
}

bool vfile_may_be_ours(int fd)
{
	return peek(fd);
}

size_t vfile_direct_read(int fd)
{
	return peek(fd) ? page_of(fd)->direct_reads[fd % PAGE_SLOTS] : 0;
}

static int set_slot(unsigned int fd, struct vfile *file)
{
	struct vfile *old = NULL;
	struct page *page;

	lock_table();
	page = make_page(fd);
	if (page) {
		if (file)
			file->references++;
		page->direct_reads[fd % PAGE_SLOTS] = file ? file->direct_read : 0;
		old = atomic_exchange(&page->slots[fd % PAGE_SLOTS], file);
	}
	unlock_table();
	if (old)
		vfile_put(old);
	return page ? 0 : ENOMEM;
}

/* The number may be another thread's by now. A raw call keeps ThreadSanitizer from objecting. */
static bool is_behind(const struct vfile *file, int fd)
{
	struct stat status = { 0 };

	if (file->position && KERNEL_CALL(lseek, fd, 0, SEEK_CUR) == file->position)
		return true;
	return !KERNEL_CALL(fstat, fd, (long)&status) && status.st_dev == file->device &&
	       status.st_ino == file->inode;
}

int vfile_install(struct vfile *file, int fd)
{
	struct stat status = { 0 };
	int err = (int)-KERNEL_CALL(fstat, fd, (long)&status);

	if (err)
		return err;
	if (!file->inode) {
		file->device = status.st_dev;
		file->inode = status.st_ino;
		file->first_fd = fd;
		/* No ordinary file is at such a position, and reading one takes half as long. */
		if (status.st_size >= VFILE_HUGE_SIZE)
			file->position =
				MAX(KERNEL_CALL(lseek, fd, (long)status.st_ino, SEEK_END), 0);
	}
	return set_slot(fd, file);
}

int vfile_descriptor(const struct vfile *file)
{
	if (is_behind(file, file->first_fd))
		return file->first_fd;
	for (unsigned int fd = 0; fd < slot_limit; fd++)
		if (peek(fd) == file && is_behind(file, (int)fd))
			return (int)fd;
	return -1;
}

static int copy_above_stdio(int fd)
{
	return (int)KERNEL_CALL(fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

int vfile_leave_stdio(int *fd)
{
	int low = *fd;

	if (low > STDERR_FILENO)
		return 0;
	*fd = copy_above_stdio(low);
	KERNEL_CALL(close, low);
	return *fd < 0 ? -*fd : 0;
}

struct vfile *vfile_get(int fd, const struct vfile_ops *ops)
{
	struct vfile *file;

	if (likely(!peek(fd)))
		return NULL;
	lock_table();
	file = peek(fd);
	if (file)
		file->references++;
	unlock_table();
	if (!file)
		return NULL;

	/* fclose() and raw system calls close descriptors unseen, and the number may be reused. */
	if (!is_behind(file, fd))
		vfile_sweep(fd, fd);
	else if (!ops || file->ops == ops)
		return file;
	vfile_put(file);
	return NULL;
}

void vfile_put(struct vfile *file)
{
	if (--file->references)
		return;
	vfile_enter();
	file->ops->release(file);
	vfile_leave();
}

void vfile_sweep(unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < slot_limit; fd++) {
		struct vfile *file;

		if (likely(!peek(fd)) || getpid() != table_owner)
			continue;
		/* Another thread may have been given the number already, for a file of ours. */
		lock_table();
		file = peek(fd);
		if (file && is_behind(file, (int)fd))
			file = NULL;
		else
			pages[fd / PAGE_SLOTS]->slots[fd % PAGE_SLOTS] = NULL;
		unlock_table();
		if (file)
			vfile_put(file);
	}
}

void vfile_duplicate(int fd, int copy)
{
	struct vfile *file;

	if (likely(!peek(fd) && !peek(copy)) || fd == copy || getpid() != table_owner)
		return;
	file = vfile_get(fd, NULL);
	set_slot(copy, file);
	if (file)
		vfile_put(file);
}

/* A process may receive a file that it already has. Both descriptors must lead to one vfile. */
static struct vfile *find_twin(int fd, const struct chardev *node)
{
	for (unsigned int other = 0; other < slot_limit; other++) {
		struct vfile *file = vfile_get(other, NULL);

		if (file && file->node == node && is_behind(file, fd))
			return file;
		if (file)
			vfile_put(file);
	}
	return NULL;
}

int vfile_adopt(int fd, struct chardev *node)
{
	struct vfile *file;
	int err = 0;

	vfile_enter();
	pthread_mutex_lock(&adoption_lock);
	file = find_twin(fd, node);
	if (!file) {
		err = node->adopt(node, fd, &file);
		if (err)
			goto unlock;
		file->node = node;
		file->references = 1;
	}
	err = vfile_install(file, fd);
	vfile_put(file);
unlock:
	pthread_mutex_unlock(&adoption_lock);
	vfile_leave();
	return err;
}

/*
 * Our own descriptors are marked with a signal for O_ASYNC, which none of them uses and no program
 * would choose. An inode would not do, since all eventfds share one.
 */
#define PRIVATE_MARK SIGSTOP

static bool is_marked(int fd)
{
	return fd > 0 && KERNEL_CALL(fcntl, fd, F_GETSIG) == PRIVATE_MARK;
}

static struct private_fd *peek_private(unsigned int fd)
{
	struct page *page = page_of(fd);

	return page ? page->privates[fd % PAGE_SLOTS] : NULL;
}

/* With the table locked. fd 0 stands for none. */
static bool renumber(struct private_fd *private, int fd)
{
	struct page *page = fd ? make_page(fd) : NULL;
	int old = atomic_exchange(&private->number, page ? fd : 0);
	struct private_fd *lost;

	if (old)
		page_of(old)->privates[old % PAGE_SLOTS] = NULL;
	if (!page)
		return false;
	lost = atomic_exchange(&page->privates[fd % PAGE_SLOTS], private);
	if (lost) /* it was closed unseen */
		lost->number = 0;
	return true;
}

int private_fd_keep(struct private_fd *private, int fd)
{
	int err = vfile_leave_stdio(&fd);

	if (err)
		return err;
	lock_table();
	err = renumber(private, fd) ? (int)-KERNEL_CALL(fcntl, fd, F_SETSIG, PRIVATE_MARK) : ENOMEM;
	if (err) {
		renumber(private, 0);
		KERNEL_CALL(close, fd);
	}
	unlock_table();
	return err;
}

int private_fd_copy(struct private_fd *private, int fd)
{
	int copy = copy_above_stdio(fd);

	return copy < 0 ? -copy : private_fd_keep(private, copy);
}

void private_fd_close(struct private_fd *private)
{
	int fd;

	if (!private->number)
		return;
	lock_table();
	fd = private_fd_number(private);
	renumber(private, 0);
	if (fd >= 0)
		KERNEL_CALL(close, fd);
	unlock_table();
}

int private_fd_number(const struct private_fd *private)
{
	int fd = private->number;

	return is_marked(fd) ? fd : -1;
}

long private_fd_call(struct private_fd *private, long call, long a, long b, long c)
{
	long result = -EBADF;
	int fd;

	private->users++; /* pairs with the wait in move_private() */
	fd = private_fd_number(private);
	if (fd >= 0)
		result = kernel_call(call, (const long[6]){ fd, a, b, c });
	private->users--;
	return result;
}

/* A user that takes longer is asleep in its call, past the number, or is this very thread. */
static void move_private(struct private_fd *private, int fd)
{
	uint64_t deadline = monotonic_ns() + 100 * NS_PER_MS;
	int copy = copy_above_stdio(fd);

	renumber(private, MAX(copy, 0));
	for (unsigned int steps = 0; private->users && monotonic_ns() < deadline;)
		fab_back_off(&steps);
	KERNEL_CALL(close, fd);
}

static void flush(int fd)
{
	struct vfile *file;

	if (likely(!peek(fd)) || getpid() != table_owner)
		return;
	vfile_enter();
	file = vfile_get(fd, NULL);
	if (file && file->ops->flush)
		file->ops->flush(file, fd);
	if (file)
		vfile_put(file);
	vfile_leave();
}

int vfile_before_close(unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < slot_limit; fd++) {
		if (peek_private(fd) && is_marked((int)fd))
			return (int)fd;
		flush((int)fd);
	}
	return -1;
}

void vfile_before_replace(int fd)
{
	struct private_fd *private;

	flush(fd);
	if (likely(!peek_private(fd)) || getpid() != table_owner)
		return;
	lock_table();
	private = peek_private(fd);
	if (private && is_marked(fd))
		move_private(private, fd);
	unlock_table();
}
