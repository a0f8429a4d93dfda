// SPDX-License-Identifier: BSD-2-Clause
/* Commands written straight to /dev/infiniband/rdma_cm. */
#include "raw.h"

#include <fcntl.h>
#include <unistd.h>

int raw_open(void)
{
	int channel = open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC | O_NONBLOCK);

	check(channel >= 0, "cannot open rdma_cm: %s; use `anyverbs run`", strerror(errno));
	return channel;
}

int raw_write(int channel, uint32_t command, const void *request, size_t size, size_t out)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		char request[512];
	} message = { { command, size, out } };

	memcpy(message.request, request, size);
	return write(channel, &message, sizeof(message.header) + size) < 0 ? errno : 0;
}

static struct sockaddr_in6 loopback(uint16_t port)
{
	struct sockaddr_in ipv4 = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 room = { 0 };

	memcpy(&room, &ipv4, sizeof(ipv4));
	return room;
}

int raw_bind(int channel, uint32_t id, uint16_t port)
{
	return raw(channel, BIND_IP, 0, bind_ip, .id = id, .addr = loopback(port));
}

int raw_accept(int channel, uint32_t id, bool with_terms)
{
	return raw(channel, ACCEPT, 0, accept, .id = id, .uid = 1, .conn_param.valid = with_terms);
}

uint32_t raw_create(int channel, uint16_t space)
{
	uint32_t id = 0;

	expect_ok(raw(channel, CREATE_ID, sizeof(id), create_id, .uid = 1, .ps = space,
		      .response = (uintptr_t)&id));
	return id;
}

void raw_destroy(int channel, uint32_t id)
{
	uint32_t events;

	expect_ok(raw(channel, DESTROY_ID, sizeof(events), destroy_id, .id = id,
		      .response = (uintptr_t)&events));
}

uint16_t raw_port(int channel, uint32_t id)
{
	struct rdma_ucm_query_route_resp route = { 0 };

	expect_ok(raw(channel, QUERY_ROUTE, sizeof(route), query, .id = id,
		      .response = (uintptr_t)&route));
	return ntohs(route.src_addr.sin6_port);
}

uint16_t raw_listen(int channel, uint32_t id, unsigned int backlog)
{
	expect_ok(raw(channel, LISTEN, 0, listen, .id = id, .backlog = backlog));
	return raw_port(channel, id);
}

uint32_t raw_resolve(int channel, uint16_t space, uint16_t port)
{
	uint32_t id = raw_create(channel, space);

	expect_ok(raw(channel, RESOLVE_IP, 0, resolve_ip, .id = id, .dst_addr = loopback(port)));
	raw_expect(channel, EVENT_ADDR_RESOLVED, 0);
	expect_ok(raw(channel, RESOLVE_ROUTE, 0, resolve_route, .id = id, .timeout_ms = 1));
	raw_expect(channel, EVENT_ROUTE_RESOLVED, 0);
	return id;
}

void raw_connect(int channel, uint32_t id)
{
	expect_ok(raw(channel, CONNECT, 0, connect, .id = id, .conn_param.valid = true));
}

uint32_t raw_expect_at(struct place place, int channel, uint32_t type, uint32_t status)
{
	struct rdma_ucm_event_resp event = { 0 };

	check_at(place, is_readable(channel, patience_ms), "no event %u came", type);
	expect_ok(raw(channel, GET_EVENT, sizeof(event), get_event, .response = (uintptr_t)&event));
	check_at(place, event.event == type && event.status == status,
		 "got event %u with status %d, not %u with %d", event.event, (int)event.status,
		 type, (int)status);
	return event.id;
}
