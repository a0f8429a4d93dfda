// SPDX-License-Identifier: BSD-2-Clause
/*
 * The table of hosts. Those who change it exclude each other, and commit each change with one
 * store. Readers take no lock.
 */
#include <arpa/inet.h>
#include <stdio.h>

#include "common/address.h"
#include "softdev/subnet/faults.h"

static const char opening[] = "opening the device";

void topology_lock(struct fab_subnet *subnet)
{
	subnet_lock(&subnet->header->topology_lock, "table of hosts");
}

void topology_unlock(struct fab_subnet *subnet)
{
	pthread_mutex_unlock(&subnet->header->topology_lock);
}

/* ---- Looking ---- */

struct host_record *host_next(struct fab_subnet *subnet, fab_host_id *id)
{
	struct host_record *host;

	while ((host = host_at(subnet, ++*id)) && !host->is_listed)
		;
	return host;
}

struct port_record *port_next(struct fab_subnet *subnet, fab_port_id *id)
{
	struct host_record *host;

	while ((host = host_at(subnet, fab_port_host(++*id))))
		if (host->is_listed && host->ports[*id % FAB_HOST_PORTS].guid)
			return &host->ports[*id % FAB_HOST_PORTS];
	return NULL;
}

/* Whether a process has one of so many ports, from `first` on. */
static bool is_in_use(struct fab_subnet *subnet, fab_port_id first, unsigned int count)
{
	const struct process_record *record;

	for (uint32_t slot = 0; (record = process_at(subnet, slot)); slot++)
		if ((unsigned int)(record->port - first) < count &&
		    process_lives(record, process_id_in(record)))
			return true;
	return false;
}

bool host_is_up(struct fab_subnet *subnet, fab_host_id id)
{
	return is_in_use(subnet, id * FAB_HOST_PORTS, FAB_HOST_PORTS);
}

bool port_is_in_use(struct fab_subnet *subnet, fab_port_id id)
{
	return is_in_use(subnet, id, 1);
}

fab_host_id host_find(struct fab_subnet *subnet, const struct fab_host *wanted)
{
	const struct host_record *host;

	for (fab_host_id id = 0; (host = host_next(subnet, &id));)
		if (host_record_is(host, wanted))
			return id;
	return 0;
}

/* `--host` may choose a name that a namespace has already, and then it is the one meant. */
static fab_host_id find_by_name(struct fab_subnet *subnet, const char *name)
{
	const struct host_record *host;
	fab_host_id found = 0;

	for (fab_host_id id = 0; (host = host_next(subnet, &id));)
		if (!strcmp(host->name, name) && (!found || !host->namespace))
			found = id;
	return found;
}

fab_host_id fab_find_host(struct fab_subnet *subnet, const char *text)
{
	fab_host_id id = find_by_name(subnet, text);
	union ibv_gid ip;

	return id || !ip_parse(text, &ip) ? id : fab_ip_host(subnet, &ip);
}

fab_port_id fab_find_port(struct fab_subnet *subnet, fab_host_id host, const char *name)
{
	int slot = host_record_slot(host_entry(subnet, host), name);

	return slot < 0 ? 0 : host * FAB_HOST_PORTS + slot;
}

fab_port_id fab_process_port(struct fab_subnet *subnet, fab_process_id process)
{
	return process_record_of(subnet, process)->port;
}

struct fab_identity fab_port_identity(struct fab_subnet *subnet, fab_port_id id)
{
	const struct port_record *port = port_entry(subnet, id);

	return (struct fab_identity){ subnet->identity.ethernet, port->lid, port->guid };
}

uint32_t fab_qkey_violations(struct fab_subnet *subnet)
{
	return port_entry(subnet, subnet->port)->qkey_violations;
}

bool fab_next_host(struct fab_subnet *subnet, uint32_t *cursor, struct fab_host_view *view)
{
	fab_host_id id = *cursor;
	const struct host_record *host = host_next(subnet, &id);

	if (!host)
		return false;
	*cursor = id;
	*view = (struct fab_host_view){ id, "", !host->namespace, host_is_up(subnet, id) };
	memcpy(view->name, host->name, sizeof(view->name) - 1);
	return true;
}

bool fab_next_port(struct fab_subnet *subnet, uint32_t *cursor, struct fab_port_view *view)
{
	fab_port_id id = *cursor;
	const struct port_record *port = port_next(subnet, &id);
	const struct host_record *host;

	if (!port)
		return false;
	*cursor = id;
	*view = (struct fab_port_view){ id, fab_port_host(id), "", port->guid, port->lid };
	memcpy(view->name, port->name, sizeof(view->name) - 1);
	host = host_entry(subnet, view->host);
	for (size_t i = 0; i < FAB_HOST_IPS; i++)
		if (host->ip_ports[i] & port_bit(id))
			view->ips[view->ip_count++] = host->ips[i];
	return true;
}

/* ---- Adding ---- */

/* A record that has never served, or else the next in turn whose host has no process. */
static int take_record(struct fab_subnet *subnet, fab_host_id *id)
{
	struct table_header *table = &subnet->header->tables[TABLE_HOSTS];
	const struct host_record *host;

	for (*id = 1; *id <= FAB_MAX_HOSTS; ++*id) {
		while (!(host = host_at(subnet, *id))) {
			int err = *id < table->capacity
					  ? ENOMEM
					  : table_grow(subnet, TABLE_HOSTS, table->capacity);

			if (err)
				return subnet_explain(subnet->settings, err, opening);
		}
		if (!host->is_listed)
			return 0;
	}
	for (int tried = 0; tried < FAB_MAX_HOSTS; tried++) {
		*id = 1 + table->cursor++ % FAB_MAX_HOSTS;
		if (!host_is_up(subnet, *id))
			return 0;
	}
	return vb_reject(NULL, EUSERS, RULE_FABRIC_HOST_LIMIT,
			 "%s: fabric \"%s\" has %d hosts with a process, which is its limit",
			 opening, subnet->settings->fabric, FAB_MAX_HOSTS);
}

/* Containers may well share a hostname. */
static void name_namespace(struct fab_subnet *subnet, char name[FAB_HOST_NAME_SIZE])
{
	size_t length;

	namespace_name(name);
	length = strlen(name);
	for (int number = 2; find_by_name(subnet, name); number++)
		snprintf(name + length, FAB_HOST_NAME_SIZE - length, "-%d", number);
}

int host_add(struct fab_subnet *subnet, const struct fab_host *wanted, fab_host_id *id)
{
	struct host_record *host;
	int err;

	*id = host_find(subnet, wanted);
	if (*id)
		return 0;
	err = take_record(subnet, id);
	if (err)
		return err;
	host = host_entry(subnet, *id);
	host->is_listed = false;
	memset(host, 0, sizeof(*host));
	host->namespace = wanted->namespace;
	if (wanted->namespace)
		name_namespace(subnet, host->name);
	else
		memcpy(host->name, wanted->name, sizeof(host->name));
	faults_start_host(subnet, *id);
	host->is_listed = true; /* pairs with the load in host_next() */
	return 0;
}

static uint16_t find_free_lid(struct fab_subnet *subnet, uint16_t lid)
{
	while (lid && fab_address_port(subnet, lid, NULL))
		lid = lid + 1 < FAB_FIRST_MLID ? lid + 1 : FIRST_LID;
	return lid;
}

int port_add(struct fab_subnet *subnet, fab_host_id host_id, const char *name,
	     const struct fab_identity *identity, fab_port_id *id)
{
	struct host_record *host = host_entry(subnet, host_id);

	*id = fab_find_port(subnet, host_id, name);
	if (*id)
		return 0;
	for (unsigned int slot = 0; slot < FAB_HOST_PORTS; slot++) {
		struct port_record *port = &host->ports[slot];

		if (port->guid)
			continue;
		snprintf(port->name, sizeof(port->name), "%s", name);
		port->lid = find_free_lid(subnet, identity->lid);
		port->faults = host->faults;
		port->guid = identity->guid; /* pairs with the load in port_next() */
		*id = host_id * FAB_HOST_PORTS + slot;
		return 0;
	}
	return vb_reject(NULL, ENOSPC, RULE_HOST_ADAPTER_LIMIT,
			 "%s: host %s has had %d adapters on this link, which is its limit",
			 opening, host->name, FAB_HOST_PORTS);
}

/* ---- IP addresses ---- */

static void withdraw_ips(struct host_record *host)
{
	for (size_t i = 0; i < FAB_HOST_IPS; i++)
		host->ip_ports[i] = 0;
}

static int refuse_ip(const union ibv_gid *ip, const struct host_record *holder)
{
	char text[INET6_ADDRSTRLEN];

	inet_ntop(gid_is_ipv4(ip) ? AF_INET : AF_INET6, &ip->raw[gid_is_ipv4(ip) ? 12 : 0], text,
		  sizeof(text));
	return vb_reject(NULL, EADDRINUSE, RULE_HOST_ADDRESS_TAKEN,
			 "%s: --address %s belongs to host %s, which is running", opening, text,
			 holder->name);
}

/* A host with no process gives up its addresses to another that wants one of them. */
static int take_from_others(struct fab_subnet *subnet, fab_host_id taker, const union ibv_gid *ip)
{
	struct host_record *host;

	for (fab_host_id id = 0; (host = host_next(subnet, &id));) {
		if (id == taker || !fab_given_ips_have(&host->given, ip))
			continue;
		if (host_is_up(subnet, id))
			return refuse_ip(ip, host);
		withdraw_ips(host);
		host->given.count = 0;
	}
	return 0;
}

/* A run that gives no address has those of the host's earlier runs. */
static int give_ips(struct fab_subnet *subnet, fab_host_id id, const struct fab_given_ips *given)
{
	struct host_record *host = host_entry(subnet, id);
	size_t size = given->count * sizeof(given->ips[0]);

	if (!given->count ||
	    (given->count == host->given.count && !memcmp(given->ips, host->given.ips, size)))
		return 0;
	if (host->given.count && host_is_up(subnet, id))
		return vb_reject(NULL, EINVAL, RULE_HOST_ADDRESSES_DIFFER,
				 "%s: host %s is running with other addresses; give the same "
				 "--address options in the same order, or none",
				 opening, host->name);
	for (uint32_t i = 0; i < given->count; i++) {
		int err = take_from_others(subnet, id, &given->ips[i]);

		if (err)
			return err;
	}
	if (host->given.count)
		withdraw_ips(host);
	host->given.count = 0;
	memcpy(host->given.ips, given->ips, size);
	/* Pairs with the fence in subnet_given_ips(). */
	atomic_thread_fence(memory_order_release);
	host->given.count = given->count;
	return 0;
}

void subnet_given_ips(struct fab_subnet *subnet, struct fab_given_ips *given)
{
	const struct host_record *host = host_entry(subnet, fab_port_host(subnet->port));

	given->count = host->given.count;
	/* Pairs with the fence in give_ips(). They do not change again while the host is up. */
	atomic_thread_fence(memory_order_acquire);
	memcpy(given->ips, host->given.ips, given->count * sizeof(given->ips[0]));
}

static bool is_among(const union ibv_gid *ip, const struct host_ip *ips, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (gid_equal(&ips[i].ip, ip))
			return true;
	return false;
}

/* Where the host has the address, or else a free place, or else -1. */
static int place_of(const struct host_record *host, const union ibv_gid *ip)
{
	int vacant = -1;

	for (int i = FAB_HOST_IPS; i--;)
		if (!host->ip_ports[i])
			vacant = i;
		else if (gid_equal(&host->ips[i], ip))
			return i;
	return vacant;
}

enum {
	IPS_ADDED = 1,
	IPS_REMOVED = 2
};

/* Gives what is to change. It changes it only if told to. */
static unsigned int update_ips(struct fab_subnet *subnet, const struct host_ip *ips, size_t count,
			       bool may_write)
{
	struct host_record *host = host_entry(subnet, fab_port_host(subnet->port));
	uint16_t bit = port_bit(subnet->port);
	unsigned int changes = 0;

	for (size_t i = 0; i < FAB_HOST_IPS; i++) {
		if (!host->ip_ports[i] || is_among(&host->ips[i], ips, count))
			continue;
		changes |= IPS_REMOVED;
		if (may_write)
			host->ip_ports[i] = 0;
	}
	for (size_t i = 0; i < count; i++) {
		int place = ips[i].is_ours ? place_of(host, &ips[i].ip) : -1;

		if (place < 0 || host->ip_ports[place] & bit)
			continue;
		changes |= IPS_ADDED;
		if (may_write && !host->ip_ports[place])
			host->ips[place] = ips[i].ip;
		if (may_write)
			host->ip_ports[place] |= bit; /* pairs with the load in ports_with() */
	}
	return changes;
}

void subnet_publish_ips(struct fab_subnet *subnet, const struct host_ip *ips, size_t count)
{
	unsigned int changes;

	if (!update_ips(subnet, ips, count, false))
		return;
	topology_lock(subnet);
	changes = update_ips(subnet, ips, count, true);
	topology_unlock(subnet);
	/* As after a fault, every QP checks its path again. */
	if (changes & IPS_REMOVED)
		faults_publish(subnet);
}

void subnet_publish_interface(struct fab_subnet *subnet, uint32_t ifindex, bool is_running,
			      uint32_t active_mtu, uint32_t link_mtu)
{
	struct port_record *port = port_entry(subnet, subnet->port);
	uint32_t changes = port->carrier_changes;

	port->ifindex = ifindex;
	subnet->active_mtu = active_mtu;
	subnet->link_mtu = link_mtu;
	/* Each of the port's processes sees the change, and one of them counts it. */
	if (changes % 2 == is_running &&
	    atomic_compare_exchange_strong(&port->carrier_changes, &changes, changes + 1))
		faults_publish(subnet);
}

/* ---- Joining ---- */

/* Its next process may share the addresses out among other adapters. */
static void forget_addresses(struct fab_subnet *subnet, fab_port_id id)
{
	struct host_record *host = host_entry(subnet, fab_port_host(id));

	for (size_t i = 0; i < FAB_HOST_IPS; i++)
		host->ip_ports[i] &= ~port_bit(id);
	port_entry(subnet, id)->ifindex = 0;
}

int subnet_take_port(struct fab_subnet *subnet, const struct fab_host *host, const char *name,
		     const struct fab_identity *identity)
{
	fab_host_id host_id;
	fab_port_id id;
	int err;

	topology_lock(subnet);
	err = host_add(subnet, host, &host_id);
	err = err ?: give_ips(subnet, host_id, &host->given);
	err = err ?: port_add(subnet, host_id, name, identity, &id);
	if (!err) {
		if (!port_is_in_use(subnet, id))
			forget_addresses(subnet, id);
		port_entry(subnet, id)->was_used = true;
		subnet->identity = fab_port_identity(subnet, id);
		subnet->active_mtu = FAB_MTU;
		subnet->record->port = subnet->port = id;
	}
	topology_unlock(subnet);
	return err;
}
