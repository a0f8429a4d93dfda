// SPDX-License-Identifier: BSD-2-Clause
/*
 * The table of ports, shared by the fabric's processes. It has no lock, so a process that is
 * stopped or killed at any step holds nobody up. A binder publishes its claim and then looks for
 * rivals; of two that race, at least one sees the other. Records are added to hash chains and never
 * unlinked: one whose owner has let go, or has died, is free for the next. Once the table is used
 * up, a free record may serve another chain's port. It is then unchained, and every search looks
 * for those too.
 *
 * Every atomic access here is sequentially consistent, which that argument needs.
 */
#include "softdev/cm/ports.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/address.h"
#include "common/rules/rules.h"
#include "softdev/subnet/cm.h"

enum {
	CHAINS = 1 << 14,
	FIRST_EPHEMERAL = 32768, /* as Linux has them by default */
	LAST_EPHEMERAL = 60999,
	RACE_ATTEMPTS = 16,
};

/* A claim is one word: the owner, a count of the record's uses, these and ucma_port_flag. */
enum {
	CLAIM_PUBLISHED = 1 << 6, /* the binding is written */
	CLAIM_TENTATIVE = 1 << 7, /* its owner is still looking for rivals */
	CLAIM_FLAGS = 0xff,
};

struct record {
	_Atomic uint64_t claim;
	uint32_t next;
	struct ucma_binding binding;
};

/* Change FAB_LAYOUT_VERSION with this or the records. */
struct ucma_port_index {
	_Atomic uint32_t last_record;
	_Atomic uint32_t last_unchained; /* no later record has ever been */
	_Atomic uint32_t rover;		 /* over the ephemeral ports */
	_Atomic uint32_t chains[CHAINS];
};

_Static_assert(sizeof(struct ucma_port_index) <= FAB_CM_PORT_INDEX_SIZE &&
		       sizeof(struct record) <= FAB_CM_PORT_SIZE,
	       "the subnet has room for them");

struct key {
	uint64_t service;
	fab_host_id host;
};

/* A copy of a record in use. */
struct holder {
	ucma_port port;
	fab_process_id process;
	unsigned int flags;
	struct ucma_binding binding;
	bool among_unchained; /* where next_holder() has got to */
};

/* Leaves values alone if the setting cannot be read. */
static void read_setting(const char *path, unsigned long *values, size_t count)
{
	char text[64] = "", *at = text;
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	if (read(fd, text, sizeof(text) - 1) > 0)
		for (size_t i = 0; i < count; i++)
			values[i] = strtoul(at, &at, 10);
	close(fd);
}

bool ucma_ports_one_family_by_default(sa_family_t family)
{
	unsigned long only = family == AF_INET;

	if (family == AF_INET6)
		read_setting("/proc/sys/net/ipv6/bindv6only", &only, 1);
	return only;
}

static int open_table(struct ucma_ports *ports)
{
	int err = fab_cm_ports_reserve(ports->adapter->subnet, 0);

	if (err)
		return err;
	ports->index = fab_cm_port_index(ports->adapter->subnet);
	ports->ephemeral[0] = FIRST_EPHEMERAL;
	ports->ephemeral[1] = LAST_EPHEMERAL;
	read_setting("/proc/sys/net/ipv4/ip_local_port_range", ports->ephemeral, 2);
	return 0;
}

static struct record *record_at(struct ucma_ports *ports, ucma_port port)
{
	return fab_cm_port_record(ports->adapter->subnet, port);
}

static struct key key_of(const struct ucma_binding *binding)
{
	return (struct key){ UCMA_SERVICE(binding->space, ucma_address_port(&binding->address)),
			     binding->host };
}

/* Every host may well listen on the same port. */
static _Atomic uint32_t *chain_of(struct ucma_ports *ports, struct key key)
{
	return &ports->index->chains[(key.service + key.host * UINT64_C(2531)) % CHAINS];
}

static bool read_holder(struct ucma_ports *ports, ucma_port port, struct holder *holder)
{
	struct record *record = record_at(ports, port);
	uint64_t claim;

	do {
		claim = record->claim;
		if (!(claim & CLAIM_PUBLISHED) ||
		    !fab_process_is_alive(ports->adapter->subnet, claim >> 32))
			return false;
		*holder =
			(struct holder){ port, claim >> 32, claim & CLAIM_FLAGS, record->binding };
		/* Pairs with the fence in publish(): a torn copy comes with a changed claim. */
		atomic_thread_fence(memory_order_acquire);
	} while (record->claim != claim);
	return true;
}

static bool holds(struct ucma_ports *ports, ucma_port port, struct key key, struct holder *holder)
{
	return read_holder(ports, port, holder) && holder->binding.host == key.host &&
	       key_of(&holder->binding).service == key.service;
}

/* Steps to the next living holder of a key; one may come twice. Start with holder->port 0. */
static bool next_holder(struct ucma_ports *ports, struct key key, struct holder *holder)
{
	ucma_port port = holder->port;

	if (!port || !holder->among_unchained)
		for (port = port ? record_at(ports, port)->next : *chain_of(ports, key); port;
		     port = record_at(ports, port)->next)
			if (holds(ports, port, key, holder))
				return true;
	while (++port <= ports->index->last_unchained)
		if (holds(ports, port, key, holder)) {
			holder->among_unchained = true;
			return true;
		}
	return false;
}

static bool claim_if_free(struct ucma_ports *ports, ucma_port port)
{
	uint64_t claim = record_at(ports, port)->claim,
		 owner = (uint64_t)ports->adapter->self << 32;

	return !fab_process_is_alive(ports->adapter->subnet, claim >> 32) &&
	       atomic_compare_exchange_strong(&record_at(ports, port)->claim, &claim,
					      owner | (uint32_t)((claim | CLAIM_FLAGS) + 1));
}

static int claim_unchained(struct ucma_ports *ports, const char *call, ucma_port *port)
{
	uint32_t last = ports->index->last_record, seen = 0;
	int err = fab_cm_ports_reserve(ports->adapter->subnet, last);

	if (err)
		return err;
	for (*port = 1; *port <= last; ++*port) {
		/* One that was never claimed is about to be, by whoever is adding it. */
		if (!record_at(ports, *port)->claim || !claim_if_free(ports, *port))
			continue;
		while (seen < *port &&
		       !atomic_compare_exchange_weak(&ports->index->last_unchained, &seen, *port))
			;
		return 0;
	}
	return vb_reject(NULL, ENOMEM, RULE_CM_PORT_TABLE_FULL,
			 "%s: the fabric has %u bound ids, which is its limit", call, last);
}

static int claim_record(struct ucma_ports *ports, const char *call, struct key key, ucma_port *port)
{
	_Atomic uint32_t *chain = chain_of(ports, key);
	struct record *record;
	int err;

	for (*port = *chain; *port; *port = record_at(ports, *port)->next)
		if (claim_if_free(ports, *port))
			return 0;
	if (ports->index->last_record >= FAB_CM_PORTS - FAB_MAX_PROCESSES)
		return claim_unchained(ports, call, port);
	*port = ++ports->index->last_record;
	err = fab_cm_ports_reserve(ports->adapter->subnet, *port);
	if (err)
		return err;
	record = record_at(ports, *port);
	record->claim = (uint64_t)ports->adapter->self << 32 | (CLAIM_FLAGS + 1);
	record->next = *chain;
	while (!atomic_compare_exchange_weak(chain, &record->next, *port))
		;
	return 0;
}

static void store_flags(struct ucma_ports *ports, ucma_port port, unsigned int flags)
{
	struct record *record = record_at(ports, port);

	record->claim = (record->claim & ~(uint64_t)CLAIM_FLAGS) | flags;
}

static int publish(struct ucma_ports *ports, const char *call, const struct ucma_binding *binding,
		   ucma_port *port)
{
	int err = claim_record(ports, call, key_of(binding), port);

	if (err)
		return err;
	/* Pairs with the fence in read_holder(). */
	atomic_thread_fence(memory_order_release);
	record_at(ports, *port)->binding = *binding;
	return 0;
}

void ucma_port_set_flags(struct ucma_ports *ports, ucma_port port, unsigned int flags)
{
	store_flags(ports, port, CLAIM_PUBLISHED | flags);
}

void ucma_port_release(struct ucma_ports *ports, ucma_port port)
{
	record_at(ports, port)->claim &= UINT32_MAX & ~CLAIM_FLAGS;
}

static int conflict(const struct ucma_binding *binding, unsigned int flags,
		    const struct holder *rival)
{
	const union ucma_address *ours = &binding->address, *theirs = &rival->binding.address;
	unsigned int both = flags & rival->flags;

	if (both & UCMA_PORT_REUSE ||
	    (both & UCMA_PORT_ONE_FAMILY && ours->family != theirs->family))
		return 0;
	if (ucma_address_is_wildcard(ours) || ucma_address_is_wildcard(theirs))
		return EADDRNOTAVAIL;
	return ucma_address_same_host(ours, theirs) ? EADDRINUSE : 0;
}

static int find_conflict(struct ucma_ports *ports, ucma_port port, unsigned int flags,
			 struct holder *rival)
{
	const struct ucma_binding *binding = &record_at(ports, port)->binding;
	int err = 0;

	rival->port = 0;
	while (!err && next_holder(ports, key_of(binding), rival))
		if (rival->port != port)
			err = conflict(binding, flags, rival);
	return err;
}

/* Gives the record flags if nobody objects, and otherwise the flags that it had. */
static int contend(struct ucma_ports *ports, ucma_port port, unsigned int flags,
		   struct holder *rival)
{
	unsigned int before = record_at(ports, port)->claim & CLAIM_FLAGS;

	for (int attempt = 1;; attempt++) {
		int err;

		ucma_port_set_flags(ports, port, (flags & ~UCMA_PORT_LISTENING) | CLAIM_TENTATIVE);
		err = find_conflict(ports, port, flags, rival);
		store_flags(ports, port, err ? before : CLAIM_PUBLISHED | flags);
		if (!err || !(rival->flags & CLAIM_TENTATIVE) || attempt == RACE_ATTEMPTS)
			return err;
		/* Both may have stepped back. The same one always returns first. */
		usleep(ports->adapter->self < rival->process ? 1 : 200);
	}
}

static int explain_conflict(struct ucma_ports *ports, const char *call, int error,
			    const struct ucma_binding *binding, const struct holder *rival)
{
	return vb_reject(NULL, error, RULE_CM_PORT_IN_USE,
			 "%s: %s is in use: an id of %s process %s %s; sharing needs REUSEADDR on "
			 "both and no listener",
			 call, ucma_address_format(&binding->address).text,
			 rival->process == ports->adapter->self ? "this" : "another",
			 rival->flags & UCMA_PORT_LISTENING ? "listens on" : "holds",
			 ucma_address_format(&rival->binding.address).text);
}

int ucma_port_tighten(struct ucma_ports *ports, const char *call, ucma_port port,
		      unsigned int flags)
{
	struct holder rival;
	int err = contend(ports, port, flags, &rival);

	return err ? explain_conflict(ports, call, err, &record_at(ports, port)->binding, &rival)
		   : 0;
}

static int take_ephemeral(struct ucma_ports *ports, const char *call, struct ucma_binding *binding,
			  unsigned int flags, ucma_port *port)
{
	unsigned long count = ports->ephemeral[1] - ports->ephemeral[0] + 1;

	for (unsigned long tried = 0; tried < count; tried++) {
		uint64_t turn = (ports->adapter->port.guid & UINT16_MAX) + ports->index->rover++;
		struct holder rival = { 0 };
		int err;

		ucma_address_set_port(&binding->address, ports->ephemeral[0] + turn % count);
		if (next_holder(ports, key_of(binding), &rival))
			continue;
		err = publish(ports, call, binding, port);
		if (err || !contend(ports, *port, flags, &rival))
			return err;
		ucma_port_release(ports, *port);
	}
	return vb_reject(NULL, EADDRNOTAVAIL, RULE_CM_PORTS_EXHAUSTED,
			 "%s: every port from %lu to %lu is in use; destroy ids, or widen "
			 "net.ipv4.ip_local_port_range",
			 call, ports->ephemeral[0], ports->ephemeral[1]);
}

static bool may_use_reserved_ports(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       sets[0].effective & CAP_TO_MASK(CAP_NET_BIND_SERVICE);
}

int ucma_port_take(struct ucma_ports *ports, const char *call, struct ucma_binding *binding,
		   unsigned int flags, ucma_port *port)
{
	uint16_t number = ucma_address_port(&binding->address);
	int err = ports->index ? 0 : open_table(ports);

	if (err)
		return err;
	if (!number)
		return take_ephemeral(ports, call, binding, flags, port);
	if (number < IPPORT_RESERVED && !may_use_reserved_ports())
		return vb_reject(NULL, EACCES, RULE_CM_PORT_RESERVED,
				 "%s: port is %u; those below %d need CAP_NET_BIND_SERVICE", call,
				 number, IPPORT_RESERVED);
	err = publish(ports, call, binding, port);
	if (err)
		return err;
	err = ucma_port_tighten(ports, call, *port, flags);
	if (err)
		ucma_port_release(ports, *port);
	return err;
}

/* The destination's family is AF_IB if the request has no IP address. */
static bool serves(const struct holder *listener, const union ibv_gid *dgid,
		   const union ucma_address *destination)
{
	const union ucma_address *address = &listener->binding.address;
	union ibv_gid gid = ucma_address_host(address);

	/* One on AF_IB hears all that come to its GID; one on IP hears only IP. */
	if (address->family == AF_IB)
		return ucma_address_is_wildcard(address) || ucma_address_is_loopback(address) ||
		       gid_equal(&gid, dgid);
	if (destination->family == AF_IB)
		return false;
	if (!ucma_address_is_wildcard(address))
		return ucma_address_same_host(address, destination);
	return address->family == destination->family || !(listener->flags & UCMA_PORT_ONE_FAMILY);
}

enum ucma_cause ucma_port_find_listener(struct ucma_ports *ports, fab_host_id host,
					struct ucma_message *request, fab_process_id *process)
{
	const struct key key = { be64toh(request->path.service_id), host };
	union ucma_address source, destination = { .ib.sib_family = AF_IB };
	enum ucma_cause cause = UCMA_NO_LISTENER;
	struct holder holder = { 0 };

	if (!ports->index && open_table(ports))
		return cause;
	/* A request from AF_IB reaches an IP listener if the program wrote the header itself. */
	ucma_request_read_header(request, &source, &destination);
	while (next_holder(ports, key, &holder)) {
		if (!(holder.flags & UCMA_PORT_LISTENING))
			continue;
		if (serves(&holder, &request->path.dgid, &destination)) {
			*process = holder.process;
			request->listener = holder.binding.id;
			return UCMA_NO_ERROR;
		}
		cause = UCMA_LISTENER_ELSEWHERE;
	}
	return cause;
}
