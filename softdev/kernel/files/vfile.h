/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Open files that softdev serves in the kernel's place. Each stands behind a real descriptor, so
 * poll, epoll, fcntl and O_NONBLOCK need no help; the calls in vfile_ops come here instead.
 */
#ifndef FILES_VFILE_H
#define FILES_VFILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "softdev/base/os.h"

struct vfile;
struct chardev;

struct vfile_mapping {
	void *address; /* the caller's wish, then the result */
	size_t length;
	int protection, flags;
	uint64_t offset;
};

/*
 * Each returns 0 or a positive errno, and need not keep errno. fd is the descriptor that the
 * program used. A missing call fails as it does on a kernel device that lacks it.
 *
 * They run on any thread, several at once, with no lock held, inside vfile_enter(). A forked child
 * has copies of the files, and its calls come here too, release included.
 */
struct vfile_ops {
	int (*read)(struct vfile *file, int fd, void *buffer, size_t size, size_t *done);
	int (*write)(struct vfile *file, int fd, const void *buffer, size_t size); /* takes all */
	int (*ioctl)(struct vfile *file, int fd, unsigned long request, void *argument);
	int (*mmap)(struct vfile *file, int fd, struct vfile_mapping *mapping);

	/* Optional. The program is about to close fd. */
	void (*flush)(struct vfile *file, int fd);

	/* The process has closed its last descriptor, and the last call has returned. */
	void (*release)(struct vfile *file);
};

enum {
	/*
	 * From a read or a write: run me again once fd, a socket, is readable. Nothing is held
	 * during that wait, so a signal handler or a cancellation may end it as it would a system
	 * call.
	 */
	VFILE_WAIT = -1
};

/* A sparse file of at least this size is given a position by which it can be recognised. */
#define VFILE_HUGE_SIZE ((off_t)1 << 59)

/* Embed it, zeroed, and set ops. From references on it is the descriptor table's. */
struct vfile {
	const struct vfile_ops *ops;
	uint8_t direct_read; /* if set, a read with this much room may go straight to the kernel */
	const struct chardev *node; /* what fstat() reports; NULL leaves it to the kernel */
	_Atomic unsigned int references;
	int first_fd;
	dev_t device; /* with inode, the identity of the real file */
	ino_t inode;
	off_t position; /* 0, or one beyond its end that tells it from all other files */
};

/* From now on fd and its duplicates lead to file. On failure the caller still owns both. */
int vfile_install(struct vfile *file, int fd);

/*
 * Moves a new, close-on-exec descriptor off 0, 1 and 2, or closes it and fails. stdio writes to
 * those unseen, even in a daemon that has closed them.
 */
int vfile_leave_stdio(int *fd);

/* The file behind fd, with a reference, or NULL. With ops, only a file of that kind. */
struct vfile *vfile_get(int fd, const struct vfile_ops *ops);
void vfile_put(struct vfile *file);

/* One of the program's descriptors that leads to file, or -1. */
int vfile_descriptor(const struct vfile *file);

/*
 * Between these, as in a system call, no signal handler runs on this thread and it cannot be
 * cancelled. So a handler that forks, jumps or calls us finds none of our locks held. They nest,
 * and the outer pair keeps errno.
 */
void vfile_enter(void);
void vfile_leave(void);

/*
 * A descriptor of our own, which the program does not know. The hooks keep it from being closed and
 * move it out of dup2()'s way. A call that no hook sees can still close it, so each use checks that
 * the number is still ours. Zeroed, it is closed. It must stay in one place.
 */
struct private_fd {
	_Atomic int number;
	_Atomic unsigned int users;
};

/* The first takes fd, even if it fails; the second leaves it. Neither calls malloc(). */
int private_fd_keep(struct private_fd *private, int fd);
int private_fd_copy(struct private_fd *private, int fd);
void private_fd_close(struct private_fd *private);

/* -1 if it is closed. */
int private_fd_number(const struct private_fd *private);

/* Makes a system call on it, as KERNEL_CALL() does. -EBADF if it is closed. */
long private_fd_call(struct private_fd *private, long call, long a, long b, long c);

/* A system call that passes every hook by, and is no cancellation point. It gives -errno. */
#define KERNEL_CALL(name, ...) kernel_call(SYS_##name, (const long[6]){ __VA_ARGS__ })
long kernel_call(long number, const long arguments[6]);

/* A character device: /dev/infiniband/NAME. kernel/registry.c lists them. */
struct chardev {
	const char *name;
	unsigned int major, minor;

	/* If set, /sys/class/misc/NAME shows the device and this abi_version. */
	unsigned int misc_abi_version;

	/*
	 * Makes a file and a real, close-on-exec descriptor for it. The caller applies the flags of
	 * open() and installs them; if that fails, it closes fd and releases file.
	 */
	int (*open)(struct chardev *device, struct vfile **file, int *fd);

	/* Optional, for a device whose descriptors may arrive over exec() or SCM_RIGHTS. */
	int (*adopt)(struct chardev *device, int fd, struct vfile **file);
};

/* Copy from and to the program's memory. They give EFAULT, unexplained, where the kernel would. */
int copy_from_user(void *to, uint64_t from, size_t size);
int copy_to_user(uint64_t to, const void *from, size_t size);

#endif
