// SPDX-License-Identifier: BSD-2-Clause
/*
 * A port's IP addresses, and on Ethernet what follows from them: its GID table, state and MTU.
 *
 * A host's addresses come in groups: those of each interface, or each one that `--address` gives.
 * The groups are dealt to its adapters in turn, and dealt again if there are more adapters.
 * Loopback's addresses belong to all, as do those of an interface that has only link-local ones.
 */
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "softdev/adapter/adapter.h"
#include "softdev/subnet/member.h"

enum {
	/* What Linux leaves room for: IPv6, UDP, BTH, XRCETH, AtomicETH and ICRC. */
	ROCE_HEADER_BYTES = 40 + 8 + 12 + 4 + 28 + 4,
	NO_GROUP = -1,
};

/* An address that the host has, or had. */
struct fab_ip {
	struct fab_gid entry;
	struct fab_ip *_Atomic next;
	atomic_bool is_ours;
	_Atomic unsigned int flags; /* its interface's */

	/* For the refresh under way */
	bool is_listed;
	int group;
};

#define for_each_ip(ip, port) for (struct fab_ip * (ip) = (port)->ips; ip; (ip) = (ip)->next)

int fab_port_find_gid(const struct fab_port *port, const union ibv_gid *gid)
{
	for (unsigned int i = 0, used = port->slots_used; i < used; i++) {
		const struct fab_gid *entry = port->slots[i];

		if (entry && gid_equal(&entry->gid, gid))
			return (int)i;
	}
	return -1;
}

const struct fab_gid *fab_port_next_ip(const struct fab_port *port, const struct fab_gid *previous)
{
	const struct fab_ip *ip =
		previous ? container_of(previous, const struct fab_ip, entry)->next : port->ips;

	while (ip && !ip->is_ours)
		ip = ip->next;
	return ip ? &ip->entry : NULL;
}

bool fab_ip_is_up(const struct fab_gid *ip)
{
	return container_of(ip, const struct fab_ip, entry)->flags & IFF_UP;
}

/* ---- Listing the host's addresses ---- */

static void name_interface(struct fab_gid *entry, const char *label)
{
	/* An IPv4 alias has a label such as "eth0:1". */
	snprintf(entry->ifname, sizeof(entry->ifname), "%.*s", (int)strcspn(label, ":"), label);
	entry->ifindex = if_nametoindex(entry->ifname);
}

static void list_ip(struct fab_port *port, const union ibv_gid *gid, const char *interface,
		    unsigned int flags)
{
	struct fab_gid entry = { .gid = *gid, .type = IBV_GID_TYPE_ROCE_V2 };
	struct fab_ip *_Atomic *link = &port->ips;
	struct fab_ip *ip;

	name_interface(&entry, interface);
	while ((ip = *link) &&
	       (ip->entry.ifindex != entry.ifindex || !gid_equal(&ip->entry.gid, gid)))
		link = &ip->next;
	if (!ip) {
		ip = calloc(1, sizeof(*ip));
		if (!ip)
			return;
		ip->entry = entry;
		*link = ip; /* pairs with the readers' load: they see the whole entry */
	}
	ip->is_listed = true;
	ip->flags = flags;
}

static void start_listing(struct fab_port *port)
{
	for_each_ip(ip, port)
		ip->is_listed = false;
}

static bool list_namespace(struct fab_port *port)
{
	struct ifaddrs *addresses;

	/* A process that has moved since is still the same host's. */
	if (!fab_host_is_current(port->host) || getifaddrs(&addresses))
		return false;
	start_listing(port);
	for (const struct ifaddrs *at = addresses; at; at = at->ifa_next) {
		int family = at->ifa_addr ? at->ifa_addr->sa_family : AF_UNSPEC;
		union ibv_gid gid = { .raw[10] = 0xff, 0xff };

		if (family == AF_INET)
			memcpy(gid.raw + 12, &((struct sockaddr_in *)at->ifa_addr)->sin_addr, 4);
		else if (family == AF_INET6)
			memcpy(gid.raw, &((struct sockaddr_in6 *)at->ifa_addr)->sin6_addr, 16);
		else
			continue;
		list_ip(port, &gid, at->ifa_name, at->ifa_flags);
	}
	freeifaddrs(addresses);
	return true;
}

/* A named host has no interfaces of its own, and programs expect a GID to have one. */
static void list_given(struct fab_port *port, struct fab_subnet *subnet)
{
	static const union ibv_gid loopback[] = { { .raw[10] = 0xff, 0xff, 127, 0, 0, 1 },
						  { .raw[15] = 1 } };

	if (subnet)
		subnet_given_ips(subnet, &port->given);
	start_listing(port);
	for (uint32_t i = 0; i < port->given.count; i++)
		list_ip(port, &port->given.ips[i], "lo", IFF_UP);
	for (size_t i = 0; i < ARRAY_SIZE(loopback); i++)
		list_ip(port, &loopback[i], "lo", IFF_UP | IFF_LOOPBACK);
}

/* ---- Dealing them out ---- */

/* An interface keeps its group when its addresses go, so that the others' do not move. */
static unsigned int group_by_interface(struct fab_port *port)
{
	int count = 0;

	for_each_ip(ip, port)
		ip->group = NO_GROUP;
	for_each_ip(ip, port) {
		if (ip->group != NO_GROUP || ip->flags & IFF_LOOPBACK ||
		    gid_is_link_local(&ip->entry.gid))
			continue;
		for_each_ip(other, port)
			if (other->entry.ifindex == ip->entry.ifindex)
				other->group = count;
		count++;
	}
	return count;
}

static unsigned int group_by_order(struct fab_port *port, bool ipv4)
{
	int count = 0;

	for_each_ip(ip, port)
		if (gid_is_ipv4(&ip->entry.gid) == ipv4)
			ip->group =
				ip->is_listed && !(ip->flags & IFF_LOOPBACK) ? count++ : NO_GROUP;
	return count;
}

static bool is_dealt(const struct fab_port *port, int group, unsigned int groups)
{
	unsigned int round = MAX(MIN(groups, port->count), 1);

	return group == NO_GROUP || group % round == port->position % round;
}

static void deal(struct fab_port *port)
{
	unsigned int groups[2]; /* of IPv6, and of IPv4 */

	if (port->host->namespace) {
		groups[0] = groups[1] = group_by_interface(port);
	} else {
		groups[0] = group_by_order(port, false);
		groups[1] = group_by_order(port, true);
	}
	for_each_ip(ip, port)
		ip->is_ours = ip->is_listed &&
			      is_dealt(port, ip->group, groups[gid_is_ipv4(&ip->entry.gid)]);
}

/* If there are too many, link-local ones are left out first. */
static void publish(const struct fab_port *port, struct fab_subnet *subnet)
{
	struct host_ip ips[FAB_HOST_IPS];
	size_t count = 0;

	for (int link_local = 0; link_local < 2; link_local++)
		for_each_ip(ip, port)
			if (ip->is_listed && ip->flags & IFF_UP && count < ARRAY_SIZE(ips) &&
			    gid_is_link_local(&ip->entry.gid) == link_local)
				ips[count++] = (struct host_ip){ ip->entry.gid, ip->is_ours };
	subnet_publish_ips(subnet, ips, count);
}

void fab_port_publish_ips(const struct fab_port *port, const union ibv_gid *ips, size_t count)
{
	struct host_ip ours[FAB_HOST_IPS];

	count = MIN(count, ARRAY_SIZE(ours));
	for (size_t i = 0; i < count; i++)
		ours[i] = (struct host_ip){ ips[i], true };
	subnet_publish_ips(fab_port_adapter(port)->subnet, ours, count);
}

/* ---- The GID table ---- */

static void add_gid(struct fab_port *port, const struct fab_gid *entry)
{
	unsigned int index = 1;

	while (index < port->gid_table_length && port->slots[index])
		index++;
	if (index == port->gid_table_length || fab_port_find_gid(port, &entry->gid) >= 0)
		return;
	port->slots[index] = entry;
	port->slots_used = MAX(port->slots_used, index + 1);
	port->gid_changes++;
}

void fab_port_set_gid(struct fab_port *port, unsigned int index, const struct fab_gid *entry)
{
	port->slots[index] = entry || index ? entry : &port->link_local;
	port->slots_used = MAX(port->slots_used, index + 1);
}

/* Slot 1 starts as the first real IPv4 address, as on an adapter, or else as 127.0.0.1. */
static void update_gid_table(struct fab_port *port)
{
	static const struct {
		bool ipv4;
		unsigned int flags;
	} order[] = { { true, IFF_UP },
		      { true, IFF_UP | IFF_LOOPBACK },
		      { false, IFF_UP },
		      { false, IFF_UP | IFF_LOOPBACK } };

	for (unsigned int i = 1; i < port->slots_used; i++) {
		const struct fab_gid *entry = port->slots[i];

		if (entry && !container_of(entry, const struct fab_ip, entry)->is_ours) {
			port->slots[i] = NULL;
			port->gid_changes++;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		for_each_ip(ip, port)
			if (ip->is_ours && gid_is_ipv4(&ip->entry.gid) == order[i].ipv4 &&
			    (ip->flags & (IFF_UP | IFF_LOOPBACK)) == order[i].flags)
				add_gid(port, &ip->entry);
}

/* ---- The interface that an Ethernet port follows ---- */

struct interface {
	bool is_running;
	enum ibv_mtu mtu;
	uint32_t link_mtu;
};

/* ENODEV if there is no such interface. */
static int read_interface(unsigned int ifindex, struct interface *interface)
{
	struct ifreq flags = { .ifr_ifindex = (int)ifindex }, mtu;
	int err = 0, fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return errno;
	if (ioctl(fd, SIOCGIFNAME, &flags))
		err = errno;
	mtu = flags;
	if (!err && (ioctl(fd, SIOCGIFFLAGS, &flags) || ioctl(fd, SIOCGIFMTU, &mtu)))
		err = errno;
	file_close(fd);
	if (err)
		return err;
	*interface = (struct interface){ flags.ifr_flags & IFF_RUNNING, IBV_MTU_4096, mtu.ifr_mtu };
	while (interface->mtu > IBV_MTU_256 &&
	       (128 << interface->mtu) + ROCE_HEADER_BYTES > mtu.ifr_mtu)
		interface->mtu--;
	return 0;
}

/* Only one that works, or a machine that is offline would lose 127.0.0.1 too. */
static unsigned int choose_interface(const struct fab_port *port)
{
	for_each_ip(ip, port)
		if (ip->is_ours && ip->group != NO_GROUP && ip->flags & IFF_RUNNING)
			return ip->entry.ifindex;
	return 0;
}

/* The port keeps its interface for as long as that exists, and its processes agree on it. */
static void follow_interface(struct fab_port *port, struct fab_subnet *subnet)
{
	struct interface interface = { true, IBV_MTU_4096 };
	int err = ENODEV;

	if (subnet)
		port->ifindex = port_entry(subnet, subnet->port)->ifindex ?: port->ifindex;
	if (port->ifindex)
		err = read_interface(port->ifindex, &interface);
	if (err == ENODEV) {
		port->ifindex = choose_interface(port);
		err = port->ifindex ? read_interface(port->ifindex, &interface) : 0;
	}
	if (err)
		return;
	port->active_mtu = interface.mtu;
	if (subnet)
		subnet_publish_interface(subnet, port->ifindex, interface.is_running,
					 128U << interface.mtu, interface.link_mtu);
}

/* ---- Refreshing ---- */

static void lock(struct fab_port *port)
{
	pid_t self = getpid();

	for (unsigned int steps = 0; atomic_exchange(&port->refresher, self) == self;)
		fab_back_off(&steps);
}

static void refresh(struct fab_port *port)
{
	struct fab_subnet *subnet = port->id ? fab_port_adapter(port)->subnet : NULL;

	if (!port->count)
		return;
	if (!port->host->namespace)
		list_given(port, subnet);
	else if (!list_namespace(port))
		return;
	deal(port);
	if (subnet)
		publish(port, subnet);
	if (port->ethernet)
		update_gid_table(port);
	if (port->ethernet && port->host->namespace)
		follow_interface(port, subnet);
	port->refreshed_at = monotonic_ns();
}

void fab_port_refresh(struct fab_port *port)
{
	lock(port);
	refresh(port);
	port->refresher = 0;
}

void port_set_subnet(struct fab_port *port, struct fab_subnet *subnet)
{
	lock(port);
	port->id = subnet ? subnet->port : 0;
	if (subnet) {
		port->lid = subnet->identity.lid;
		refresh(port);
	}
	port->refresher = 0;
}

void port_init(struct fab_port *port)
{
	struct fab_identity identity =
		fab_identify(fab_port_adapter(port)->settings, port->host, port->device_name);
	struct fab_gid *first = &port->link_local;

	port->guid = identity.guid;
	port->lid = identity.lid;
	port->ethernet = identity.ethernet;
	port->active_mtu = IBV_MTU_4096;
	port->given = port->host->given;
	first->gid = fab_link_local_gid(port->guid);
	first->type = port->ethernet ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_IB;
	port->slots[0] = first;
	port->slots_used = 1;
	if (port->ethernet) {
		port->gid_table_length = PORT_MAX_GIDS;
		fab_port_refresh(port);
		name_interface(first, port->slots[1] ? port->slots[1]->ifname : "lo");
	}
}
