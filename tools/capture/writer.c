// SPDX-License-Identifier: BSD-2-Clause
/*
 * --capture: the one process that writes the file. It has a session of its own, so whatever kills
 * or stops the command leaves it to finish. It ends when `anyverbs run` does.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "tools/capture/flows.h"
#include "tools/command.h"
#include "tools/run.h"

#define FOLDER_PREFIX "anyverbs.capture."
#define SOCKET_NAME "/writer"

enum {
	BATCH = 256 /* records between two looks at the reader and at the run */
};

static pid_t writer_pid;
static int lifeline; /* the writer ends when this is closed */

/* ---- The writer ---- */

/* Returns whether more may be waiting. */
static bool take_records(int socket_fd, struct flows *flows)
{
	static struct capture_record record;
	static uint8_t data[MAX_FRAGMENT];
	static bool has_complained;
	struct iovec parts[] = { { &record, sizeof(record) }, { data, sizeof(data) } };

	for (int i = 0; i < BATCH; i++) {
		struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
		ssize_t size = recvmsg(socket_fd, &message, MSG_DONTWAIT);

		if (size <= 0)
			return false;
		if (((size_t)size < sizeof(record) ||
		     !flows_take(flows, &record, data, size - sizeof(record))) &&
		    !has_complained) {
			fprintf(stderr,
				"anyverbs: --capture: %s lacks packets: a record was damaged, or "
				"memory ran out\n",
				flows->file->name);
			has_complained = true;
		}
	}
	return true;
}

static void remove_socket(struct sockaddr_un *address)
{
	unlink(address->sun_path);
	*strrchr(address->sun_path, '/') = '\0';
	rmdir(address->sun_path);
}

static _Noreturn void run_writer(struct pcapng *file, int socket_fd, struct sockaddr_un *address,
				 int run_fd)
{
	struct pollfd watched[] = { { run_fd, POLLIN }, { socket_fd, POLLIN }, { -1, POLLOUT } };
	struct flows flows = { file };
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	setsid();
	while (!watched[0].revents) {
		watched[2].fd = pcapng_flush(file) ? file->fd : -1;
		poll(watched, ARRAY_SIZE(watched), -1);
		take_records(socket_fd, &flows);
	}
	remove_socket(address);
	while (take_records(socket_fd, &flows))
		;
	close(socket_fd);
	flows_end(&flows);
	pcapng_end(file);
	_exit(EXIT_SUCCESS);
}

/* ---- The run's side ---- */

/* One with no name was handed to us, as by the shell that started sudo. */
static bool is_pipe(int fd)
{
	struct statfs filesystem;

	return !fstatfs(fd, &filesystem) && filesystem.f_type == PIPEFS_MAGIC;
}

/* The file will hold the program's data and its keys, so one that exists is made private too. */
static int open_file(const char *name)
{
	int fd = open(name, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC | O_NOCTTY, 0600);
	struct stat status;

	if (fd < 0 && errno == ENXIO && !stat(name, &status) && S_ISFIFO(status.st_mode)) {
		fprintf(stderr, "anyverbs: --capture: waiting for a reader of %s\n", name);
		fd = open(name, O_WRONLY | O_CLOEXEC);
	}
	if (fd < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) || fstat(fd, &status))
		die(EXIT_RUN_FAILED, "--capture: cannot write %s: %m", name);
	if (isatty(fd))
		die(EXIT_RUN_FAILED, "--capture: %s is a terminal; give a file or a FIFO", name);
	/* Two writers would garble it. The lock lasts as long as ours does. */
	if (!S_ISCHR(status.st_mode) && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		die(EXIT_RUN_FAILED,
		    "--capture: another run is writing %s; give each its own file, or start both "
		    "inside one run that captures",
		    name);
	if (status.st_uid != geteuid() && !S_ISCHR(status.st_mode) && !is_pipe(fd))
		die(EXIT_RUN_FAILED, "--capture: %s belongs to another user; give a new name",
		    name);
	if (!S_ISREG(status.st_mode))
		return fd;
	if (fchmod(fd, 0600) || ftruncate(fd, 0))
		die(EXIT_RUN_FAILED, "--capture: cannot make %s private and empty: %m", name);
	return fd;
}

/* False if it is too long. */
static bool name_socket(struct sockaddr_un *address, const char *parent, const char *folder)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return snprintf(address->sun_path, sizeof(address->sun_path), "%s/%s" SOCKET_NAME, parent,
			folder) < (int)sizeof(address->sun_path);
}

/* The socket of a writer that was killed refuses. */
static void sweep(const char *parent)
{
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	DIR *folder = opendir(parent);
	const struct dirent *entry;
	struct sockaddr_un address;
	struct stat status;

	while (folder && (entry = readdir(folder)))
		if (!strncmp(entry->d_name, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) &&
		    !fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
		    name_socket(&address, parent, entry->d_name) &&
		    connect(probe, (struct sockaddr *)&address, sizeof(address)) &&
		    errno == ECONNREFUSED)
			remove_socket(&address);
	if (folder)
		closedir(folder);
	close(probe);
}

static _Noreturn void die_for_socket(const char *parent, int err)
{
	die(EXIT_RUN_FAILED, "--capture needs a socket in %s: %s; set ANYVERBS_RUNTIME_DIR", parent,
	    strerror(err));
}

/* It has a path, so that a child in another network namespace reaches it. */
static int open_socket(struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	char parent[PATH_MAX], *slash;

	if (fd < 0 || !realpath(run_runtime_folder(), parent))
		die_for_socket(run_runtime_folder(), errno);
	if (!name_socket(address, parent, FOLDER_PREFIX "XXXXXX")) {
		strcpy(parent, "/tmp");
		name_socket(address, parent, FOLDER_PREFIX "XXXXXX");
	}
	sweep(parent);
	slash = strrchr(address->sun_path, '/');
	*slash = '\0';
	if (!mkdtemp(address->sun_path))
		die_for_socket(parent, errno);
	*slash = '/';
	if (bind(fd, (struct sockaddr *)address, sizeof(*address))) {
		int err = errno;

		remove_socket(address);
		die_for_socket(parent, err);
	}
	return fd;
}

void run_capture_start(const char *name, unsigned int snaplen)
{
	int fd = open_file(name), ends[2], socket_fd;
	struct sockaddr_un address;
	struct pcapng file;

	if (!pcapng_start(&file, name, fd, snaplen ?: FRAME_MAX_SIZE) || pipe2(ends, O_CLOEXEC))
		die(EXIT_RUN_FAILED, "--capture: cannot start: %m");
	socket_fd = open_socket(&address);
	writer_pid = setenv("ANYVERBS_CAPTURE", address.sun_path, 1) ? -1 : fork();
	if (writer_pid < 0) {
		int err = errno;

		remove_socket(&address);
		die(EXIT_RUN_FAILED, "--capture: cannot start its writer: %s", strerror(err));
	}
	if (!writer_pid) {
		close(ends[1]);
		run_writer(&file, socket_fd, &address, ends[0]);
	}
	lifeline = ends[1];
	free(file.queue);
	close(ends[0]);
	close(socket_fd);
	close(fd);
}

void run_capture_end(void)
{
	int status;

	close(lifeline);
	if (waitpid(writer_pid, &status, 0) == writer_pid && WIFSIGNALED(status))
		fprintf(stderr, "anyverbs: --capture: the file ends early: its writer was %s\n",
			WTERMSIG(status) == SIGKILL ? "killed" : "ended by a fault");
}
