/* SPDX-License-Identifier: BSD-2-Clause */
/* An adapter's port: who it is, and its addresses. Only fab_port_refresh() waits or allocates. */
#ifndef ADAPTER_PORT_H
#define ADAPTER_PORT_H

#include <net/if.h>
#include <stdatomic.h>

#include "softdev/subnet/topology.h"
#include "softdev/transport/transport.h"

enum {
	PORT_NUMBER = 1,
	PORT_PKEY = 0xffff, /* the only one, at index 0 */
	PORT_SM_LID = 1,
	PORT_MAX_GIDS = 64,
	PORT_GIGABITS = 100, /* nominal: four EDR lanes */
	PORT_RATE = IBV_RATE_100_GBPS,
	PORT_LIFETIME = 16, /* of a packet on any path: 4.096 us times two to this power */
};

#define PORT_MAX_MTU IBV_MTU_4096

/* An address of the port. It never changes and is never freed, so readers take no lock. */
struct fab_gid {
	union ibv_gid gid; /* IPv4 comes as ::ffff:a.b.c.d */
	enum ibv_gid_type type;
	unsigned int ifindex; /* 0 on InfiniBand */
	char ifname[IF_NAMESIZE];
};

struct fab_ip;

/* It lasts as long as the process. Its adapter's user fills in the first part. */
struct fab_port {
	const struct fab_host *host;
	const char *device_name;
	unsigned int device_index;     /* by which netlink and rdma_cm name it */
	unsigned int gid_table_length; /* on InfiniBand */
	bool pads_gids;
	/* Among the run's adapters that share out the host's IP addresses. A count of 0 has none.
	 */
	unsigned int position, count;

	uint64_t guid;		/* of the adapter and the port, in host order */
	_Atomic uint16_t lid;	/* 0 on Ethernet. Attaching may change it */
	_Atomic fab_port_id id; /* 0 unless it is attached */
	bool ethernet;		/* RoCE v2 */
	_Atomic enum ibv_mtu active_mtu;

	/* The rest is addresses.c's. */
	_Atomic unsigned int gid_changes; /* a count */
	_Atomic unsigned int slots_used;
	const struct fab_gid *_Atomic slots[PORT_MAX_GIDS];
	struct fab_gid link_local;
	struct fab_ip *_Atomic ips;
	struct fab_given_ips given;
	unsigned int ifindex;	       /* that it follows, or 0 */
	_Atomic uint64_t refreshed_at; /* by monotonic_ns() */
	_Atomic pid_t refresher;       /* a lock that a forked child can take over */
};

/* ---- addresses.c ---- */

void port_init(struct fab_port *port);

/* From now on each refresh tells this subnet, or with NULL none. */
void port_set_subnet(struct fab_port *port, struct fab_subnet *subnet);

#pragma GCC visibility push(default)

/* Lists the host's IP addresses again. On Ethernet the GID table, state and MTU follow them. */
void fab_port_refresh(struct fab_port *port);

/* For a guest's port, whose addresses only the guest knows: all that it now has. */
void fab_port_publish_ips(const struct fab_port *port, const union ibv_gid *ips, size_t count);

/* For a guest's Ethernet port. The entry, or NULL, is the caller's, who excludes its readers. */
void fab_port_set_gid(struct fab_port *port, unsigned int index, const struct fab_gid *entry);

/* The slot that holds gid, or -1. */
int fab_port_find_gid(const struct fab_port *port, const union ibv_gid *gid);

/* Steps through the port's IP addresses as of the last refresh. It starts and ends with NULL. */
const struct fab_gid *fab_port_next_ip(const struct fab_port *port, const struct fab_gid *previous);

/* Whether the interface of such an address is up. */
bool fab_ip_is_up(const struct fab_gid *ip);

#pragma GCC visibility pop

/* ---- port.c ---- */

/*
 * Slot 0 is fe80::GUID. On Ethernet its IP addresses follow, IPv4 first, and each keeps its
 * slot while the port has it. NULL if the slot is empty or outside the table.
 */
const struct fab_gid *fab_port_gid(const struct fab_port *port, unsigned int index);
/* The same as queries show it: with pads_gids, an empty slot holds the bare subnet prefix. */
const struct fab_gid *fab_port_listed_gid(const struct fab_port *port, unsigned int index);

/* EINVAL, explained, unless number is this port's. */
int fab_port_check(const struct fab_port *port, const char *call, const char *field,
		   uint64_t number);

/*
 * Checks an address as the kernel and an adapter would. A failure is explained in the name of call.
 * An address that is well formed but nobody's is no failure.
 */
int fab_port_resolve(const struct fab_port *port, const char *call, const struct ibv_ah_attr *attr,
		     struct fab_address *address);

#endif
