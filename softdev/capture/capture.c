// SPDX-License-Identifier: BSD-2-Clause
/* Sends records to the capture's writer, as datagrams: a kill cannot leave half of one. */
#include "softdev/capture/capture.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "softdev/base/checkers.h"
#include "softdev/subnet/member.h"

enum {
	/* The writer never waits for a reader, so only a stuck disk takes this long. */
	PATIENCE_SECONDS = 10,
	DEFAULT_HOP_LIMIT = 64,
};

/* There is one environment, and so one writer, for all of a process's subnets. */
static atomic_bool has_given_up;

bool fab_capture_is_on(const struct fab_subnet *subnet)
{
	return subnet->settings->capture;
}

bool fab_capture_includes(struct fab_subnet *subnet, lane_id other)
{
	const struct process_record *record = process_record_of(subnet, other);

	return process_id_in(record) == process_of(other) &&
	       record->capture == subnet->record->capture;
}

/* ---- Addresses ---- */

static bool gid_is_zero(const union ibv_gid *gid)
{
	return !gid->global.subnet_prefix && !gid->global.interface_id;
}

static bool is_alike(const union ibv_gid *a, const union ibv_gid *b)
{
	return gid_is_ipv4(a) == gid_is_ipv4(b) && gid_is_loopback(a) == gid_is_loopback(b) &&
	       gid_is_link_local(a) == gid_is_link_local(b);
}

/* The address from which a port would talk to `other`. */
static union ibv_gid choose_gid(struct fab_subnet *subnet, fab_port_id port,
				const union ibv_gid *other)
{
	const struct host_record *host = host_entry(subnet, fab_port_host(port));
	const union ibv_gid *found = NULL;

	for (size_t i = 0; subnet->identity.ethernet && !gid_is_zero(other) && i < FAB_HOST_IPS;
	     i++)
		if (host->ip_ports[i] & port_bit(port) && is_alike(&host->ips[i], other) &&
		    (!found || gid_is_localhost(found)))
			found = &host->ips[i];
	return found ? *found : fab_link_local_gid(port_entry(subnet, port)->guid);
}

static void complete_end(struct fab_subnet *subnet, struct capture_end *end, fab_port_id port,
			 const struct capture_end *other)
{
	if (!port)
		return;
	end->guid = port_entry(subnet, port)->guid;
	end->lid = end->lid ?: port_entry(subnet, port)->lid;
	if (gid_is_zero(&end->gid))
		end->gid = choose_gid(subnet, port, &other->gid);
}

void fab_capture_complete_path(struct fab_subnet *subnet, struct capture_path *path,
			       fab_port_id requester, fab_port_id responder)
{
	complete_end(subnet, &path->responder, responder, &path->requester);
	complete_end(subnet, &path->requester, requester, &path->responder);
	/* EFA's framing is not public, and its addresses are IPv6's. */
	path->is_ethernet = strcmp(fab_settings_link_type(subnet->settings), "ib") != 0;
	if (path->is_ethernet && !path->hop_limit)
		path->hop_limit = DEFAULT_HOP_LIMIT;
}

/* ---- Sending ---- */

static int send_message(int fd, const struct msghdr *message)
{
	struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	int flags = MSG_NOSIGNAL | MSG_DONTWAIT;

	while (fab_own_syscall(SYS_sendmsg, fd, (long)message, flags, 0, 0, 0) < 0) {
		if (errno == EINTR)
			continue;
		if (errno != EAGAIN || !(flags & MSG_DONTWAIT))
			return errno;
		setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
		flags = MSG_NOSIGNAL;
	}
	return 0;
}

/* A socket for each record: one that we kept, the program might close or reuse. */
static int send_parts(const char *path, struct iovec *parts, size_t count)
{
	struct sockaddr_un writer = { .sun_family = AF_UNIX };
	struct msghdr message = { .msg_name = &writer,
				  .msg_namelen = sizeof(writer),
				  .msg_iov = parts,
				  .msg_iovlen = count };
	long fd = fab_own_syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, 0, 0, 0);
	int err;

	if (fd < 0)
		return errno;
	memcpy(writer.sun_path, path, strnlen(path, sizeof(writer.sun_path) - 1));
	err = send_message((int)fd, &message);
	fab_own_syscall(SYS_close, fd, 0, 0, 0, 0, 0);
	return err;
}

static cold_path void explain(const char *path, int err)
{
	bool has_ended = err == ENOENT || err == ECONNREFUSED || err == EPIPE;

	if (!has_ended && err != EAGAIN) {
		vb_explain(NULL, RULE_CAPTURE_WRITE, "--capture: a packet is missing: %s: %s", path,
			   strerror(err));
		return;
	}
	has_given_up = true;
	vb_explain(NULL, RULE_CAPTURE_WRITE,
		   "--capture: this process's later packets are missing: the writer at %s %s", path,
		   has_ended ? "has ended, or is out of reach" : "is stuck");
}

void fab_capture_write(struct fab_subnet *subnet, struct capture_record *record, const void *data)
{
	struct iovec parts[] = { { record, sizeof(*record) },
				 { (void *)data, data ? record->packet.size : 0 } };
	int saved_errno = errno, err;
	struct timespec now;

	if (has_given_up)
		return;
	clock_gettime(CLOCK_REALTIME, &now);
	record->time_ns = now.tv_sec * NS_PER_SEC + now.tv_nsec;
	/* A wire, too, carries bytes that the program never set. */
	fab_excuse_begin();
	err = send_parts(subnet->settings->capture, parts, ARRAY_SIZE(parts));
	fab_excuse_end();
	/* EFAULT: the program has lost the pages, and the request is about to fail for that. */
	if (err && err != EFAULT)
		explain(subnet->settings->capture, err);
	errno = saved_errno;
}
