// SPDX-License-Identifier: BSD-2-Clause
/* open() and fopen(), in all their spellings. */
#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#include "softdev/preload/copies.h"
#include "softdev/preload/libc.h"
#include "softdev/preload/view.h"

static void release_plain(struct vfile *file)
{
	free(file);
}

static int read_folder(struct vfile *file, int fd, void *buffer, size_t size, size_t *done)
{
	return EISDIR;
}

/* A descriptor that only names its node, for openat() and fstat(). */
static int open_name(struct vfile **file, int *fd)
{
	static const struct vfile_ops ops = { .read = read_folder, .release = release_plain };

	*file = calloc(1, sizeof(**file));
	if (!*file)
		return ENOMEM;
	*fd = memfd_create("anyverbs-folder", MFD_CLOEXEC);
	if (*fd < 0) {
		int err = errno;

		free(*file);
		return err ?: EMFILE;
	}
	(*file)->ops = &ops;
	return 0;
}

/* A sealed copy of the text, which stdio and every other reader can use with no help. */
static int open_text(const struct vnode *node, int *fd)
{
	char text[VIEW_TEXT_MAX + 1];
	size_t length;
	int err = 0;

	if (node->show)
		err = node->show(node->index, text);
	else
		memcpy(text, node->text, sizeof(node->text));
	if (err)
		return err;
	length = strlen(text);
	text[length++] = '\n';

	*fd = memfd_create(node->name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0)
		return errno;
	if (pwrite(*fd, text, length, 0) < 0 ||
	    REAL(fcntl)(*fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)) {
		err = errno;
		REAL(close)(*fd);
	}
	return err;
}

static int open_tracked(const struct vnode *node, int flags, int *fd)
{
	bool is_device = node->type == VNODE_DEVICE && !(flags & O_PATH);
	struct vfile *file;
	int err = is_device ? node->device->open(&file, fd) : open_name(&file, fd);

	if (err)
		return err;
	copies_check();
	file->node = node;
	err = vfile_install(file, *fd);
	if (err) {
		REAL(close)(*fd);
		file->ops->release(file);
	}
	return err;
}

static int check_flags(const struct vnode *node, int flags)
{
	bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;

	if (flags & O_CREAT && flags & O_EXCL)
		return EEXIST;
	if (flags & O_DIRECTORY && node->type != VNODE_FOLDER)
		return ENOTDIR;
	if (flags & O_PATH || node->type == VNODE_DEVICE)
		return 0;
	if (node->type == VNODE_LINK)
		return ELOOP;
	if (writes)
		return node->type == VNODE_FOLDER ? EISDIR : EACCES;
	return 0;
}

int view_open(const struct vnode *node, int flags, int *fd)
{
	int saved_errno = errno, cancel_state;
	int err = check_flags(node, flags);

	if (err)
		return err;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (node->type == VNODE_FILE && !(flags & O_PATH))
		err = open_text(node, fd);
	else
		err = open_tracked(node, flags, fd);
	if (!err && !(flags & O_CLOEXEC))
		REAL(fcntl)(*fd, F_SETFD, 0);
	if (!err && flags & O_NONBLOCK)
		REAL(fcntl)(*fd, F_SETFL, O_NONBLOCK);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return err;
}

static bool look_up(struct view_lookup *lookup, int folder, const char *path, int flags)
{
	return view_lookup(lookup, folder, path, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0);
}

static int open_found(const struct view_lookup *lookup, int flags)
{
	int fd = -1;

	return libc_result(lookup->error ?: view_open(lookup->node, flags, &fd)) ?: fd;
}

static mode_t mode_argument(int flags, va_list arguments)
{
	return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

INTERPOSE(int, open, const char *path, int flags, ...)
{
	struct view_lookup lookup;
	va_list arguments;
	mode_t mode;

	if (look_up(&lookup, AT_FDCWD, path, flags))
		return open_found(&lookup, flags);
	va_start(arguments, flags);
	mode = mode_argument(flags, arguments);
	va_end(arguments);
	return REAL(open)(lookup.path, flags, mode);
}
ALSO_NAMED(open, open64);

INTERPOSE(int, openat, int folder, const char *path, int flags, ...)
{
	struct view_lookup lookup;
	va_list arguments;
	mode_t mode;

	if (look_up(&lookup, folder, path, flags))
		return open_found(&lookup, flags);
	va_start(arguments, flags);
	mode = mode_argument(flags, arguments);
	va_end(arguments);
	return REAL(openat)(lookup.folder, lookup.path, flags, mode);
}
ALSO_NAMED(openat, openat64);

INTERPOSE(int, __open_2, const char *path, int flags)
{
	struct view_lookup lookup;

	if (look_up(&lookup, AT_FDCWD, path, flags))
		return open_found(&lookup, flags);
	return REAL(__open_2)(lookup.path, flags);
}
ALSO_NAMED(__open_2, __open64_2);

INTERPOSE(int, __openat_2, int folder, const char *path, int flags)
{
	struct view_lookup lookup;

	if (look_up(&lookup, folder, path, flags))
		return open_found(&lookup, flags);
	return REAL(__openat_2)(lookup.folder, lookup.path, flags);
}
ALSO_NAMED(__openat_2, __openat64_2);

INTERPOSE(FILE *, fopen, const char *path, const char *mode)
{
	struct view_lookup lookup;
	FILE *stream;
	int flags, fd;

	if (!view_lookup(&lookup, AT_FDCWD, path, 0))
		return REAL(fopen)(lookup.path, mode);
	flags = *mode == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR;
	fd = open_found(&lookup, strchr(mode, 'e') ? flags | O_CLOEXEC : flags);
	if (fd < 0)
		return NULL;
	stream = fdopen(fd, mode);
	if (!stream)
		close(fd);
	return stream;
}
ALSO_NAMED(fopen, fopen64);
