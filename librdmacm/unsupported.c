/* SPDX-License-Identifier: BSD-2-Clause */
/* Exported, so that programs load, but not built yet: rsockets. */
#include <anyverbs/diagnostics.h>
#include <rdma/rsocket.h>

static int unsupported(const char *call)
{
	errno = vb_reject(call, EOPNOTSUPP, "call-not-built",
			  "%s: anyverbs has no rsockets yet; see docs/compatibility.md", call);
	return -1;
}

int rsocket(int family, int type, int protocol)
{
	return unsupported(__func__);
}

int rbind(int fd, const struct sockaddr *local, socklen_t size)
{
	return unsupported(__func__);
}

int rconnect(int fd, const struct sockaddr *peer, socklen_t size)
{
	return unsupported(__func__);
}

int rlisten(int fd, int backlog)
{
	return unsupported(__func__);
}

int raccept(int fd, struct sockaddr *peer, socklen_t *size)
{
	return unsupported(__func__);
}

int rshutdown(int fd, int how)
{
	return unsupported(__func__);
}

int rclose(int fd)
{
	return unsupported(__func__);
}

int rgetsockopt(int fd, int level, int option, void *value, socklen_t *size)
{
	return unsupported(__func__);
}

int rsetsockopt(int fd, int level, int option, const void *value, socklen_t size)
{
	return unsupported(__func__);
}

int rgetsockname(int fd, struct sockaddr *local, socklen_t *size)
{
	return unsupported(__func__);
}

int rgetpeername(int fd, struct sockaddr *peer, socklen_t *size)
{
	return unsupported(__func__);
}

int rfcntl(int fd, int command, ...)
{
	return unsupported(__func__);
}

ssize_t rwrite(int fd, const void *data, size_t length)
{
	return unsupported(__func__);
}

ssize_t rwritev(int fd, const struct iovec *pieces, int count)
{
	return unsupported(__func__);
}

ssize_t rsend(int fd, const void *data, size_t length, int flags)
{
	return unsupported(__func__);
}

ssize_t rsendto(int fd, const void *data, size_t length, int flags, const struct sockaddr *peer,
		socklen_t size)
{
	return unsupported(__func__);
}

ssize_t rsendmsg(int fd, const struct msghdr *message, int flags)
{
	return unsupported(__func__);
}

ssize_t rread(int fd, void *data, size_t length)
{
	return unsupported(__func__);
}

ssize_t rreadv(int fd, const struct iovec *pieces, int count)
{
	return unsupported(__func__);
}

ssize_t rrecv(int fd, void *data, size_t length, int flags)
{
	return unsupported(__func__);
}

ssize_t rrecvfrom(int fd, void *data, size_t length, int flags, struct sockaddr *peer,
		  socklen_t *size)
{
	return unsupported(__func__);
}

ssize_t rrecvmsg(int fd, struct msghdr *message, int flags)
{
	return unsupported(__func__);
}

int rpoll(struct pollfd *watched, nfds_t count, int timeout_ms)
{
	return unsupported(__func__);
}

int rselect(int count, fd_set *readable, fd_set *writable, fd_set *failed, struct timeval *timeout)
{
	return unsupported(__func__);
}

int repoll_create(int flags)
{
	return unsupported(__func__);
}

int repoll_ctl(int set, int operation, int fd, struct epoll_event *event)
{
	return unsupported(__func__);
}

int repoll_wait(int set, struct epoll_event *ready, int capacity, int timeout_ms)
{
	return unsupported(__func__);
}

off_t riomap(int fd, void *data, size_t length, int protection, int flags, off_t offset)
{
	return unsupported(__func__);
}

int riounmap(int fd, void *data, size_t length)
{
	return unsupported(__func__);
}

size_t riowrite(int fd, const void *data, size_t length, off_t offset, int flags)
{
	return unsupported(__func__);
}
