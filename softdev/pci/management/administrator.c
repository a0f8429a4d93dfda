// SPDX-License-Identifier: BSD-2-Clause
/*
 * The built-in subnet administrator (IBTA chapter 15), as far as Linux's clients need one: paths
 * and multicast groups. It answers from the fabric's tables, so it agrees with the preloaded
 * rdma_cm.
 */
#include <arpa/inet.h>
#include <infiniband/sa.h>
#include <stdlib.h>

#include "softdev/pci/management/port.h"
#include "softdev/subnet/control.h"

enum {
	SA_VERSION = 2,
	RMPP_VERSION = BYTES(24, 1),
	RMPP_TYPE = BYTES(25, 1),
	RMPP_FLAGS = BITS(26, 5, 3),
	RMPP_SEGMENT = BYTES(28, 4),
	RMPP_LENGTH = BYTES(32, 4), /* from the end of that header */
	RMPP_END = 36,
	SA_RECORD_WORDS = BYTES(44, 2), /* of eight bytes */
	SA_COMPONENTS = BYTES(48, 8),
	SA_RECORD_AT = 56,

	RMPP_DATA = 1,
	RMPP_ACTIVE = 1,
	RMPP_ONLY_SEGMENT = 7, /* active, first and last */

	SERVICE_RECORD = 0x31,
	PATH_RECORD = 0x35,
	MEMBER_RECORD = 0x38,
	HAS_MULTICAST = 1 << 9,
	HAS_SEND_ONLY_FULL_MEMBERS = 1 << 12,
};

/* A request says which of its record's components count, by their order there. */
#define HAS(components, component) ((components) >> (component)&1)

/* ---- MTUs, rates and lifetimes: each has a selector in its top bits, as the component before ----
 */

enum selector {
	MORE_THAN,
	LESS_THAN,
	EXACTLY,
	BEST
};

static bool suits(uint64_t components, unsigned int component, uint8_t asked, unsigned int value,
		  unsigned int (*measure)(unsigned int value))
{
	enum selector selector = HAS(components, component - 1) ? asked >> 6 : EXACTLY;
	unsigned int ours = measure(value), theirs = measure(asked & UCMA_PATH_VALUE);

	return !HAS(components, component) || selector == BEST ||
	       selector == (ours > theirs   ? MORE_THAN
			    : ours < theirs ? LESS_THAN
					    : EXACTLY);
}

static unsigned int as_it_is(unsigned int value)
{
	return value;
}

/* Rates were numbered as they were invented. */
static unsigned int gigabits(unsigned int rate)
{
	static const uint16_t rates[] = { 0,  0,   2,	10, 30,	 5,   20,  40, 60, 80,	120, 14,
					  56, 112, 168, 25, 100, 200, 300, 28, 50, 400, 600 };

	return rate < ARRAY_SIZE(rates) ? rates[rate] : UINT16_MAX;
}

static bool is_our_partition(uint16_t pkey)
{
	return (pkey | 0x8000) == PORT_PKEY;
}

struct gid_text {
	char text[INET6_ADDRSTRLEN];
};

static struct gid_text gid_text(const union ibv_gid *gid)
{
	struct gid_text result;

	inet_ntop(AF_INET6, gid, result.text, sizeof(result.text));
	return result;
}

/* ---- Paths ---- */

enum path_component {
	PATH_SERVICE = 1,
	PATH_DGID,
	PATH_SGID,
	PATH_DLID,
	PATH_SLID,
	PATH_TRAFFIC_CLASS = 10,
	PATH_PKEY = 13,
	PATH_SL = 15,
	PATH_MTU = 17,
	PATH_RATE = 19,
	PATH_LIFETIME = 21,
};

static bool find_end(struct mad_port *port, bool has_lid, __be16 lid, const union ibv_gid *gid,
		     struct fab_identity *end)
{
	fab_port_id id = 0;

	if (!has_lid || lid)
		id = fab_address_port(port->subnet, has_lid ? be16toh(lid) : 0, gid);
	if (id)
		*end = fab_port_identity(port->subnet, id);
	return id;
}

static enum mad_status find_path(struct mad_port *port, uint64_t components, uint8_t *record)
{
	struct fab_identity source, target;
	struct ibv_path_record asked, path;
	unsigned int mtu = PORT_MAX_MTU;

	memcpy(&asked, record, sizeof(asked));
	if (!HAS(components, PATH_DGID) && !HAS(components, PATH_DLID))
		return mad_refuse(port, SA_TOO_FEW_COMPONENTS, RULE_MAD_ADMINISTRATOR,
				  "PathRecord: the query needs a DGID or a DLID");
	if (!find_end(port, HAS(components, PATH_SLID), asked.slid,
		      HAS(components, PATH_SGID) ? &asked.sgid : NULL, &source) ||
	    !find_end(port, HAS(components, PATH_DLID), asked.dlid,
		      HAS(components, PATH_DGID) ? &asked.dgid : NULL, &target))
		return mad_refuse(port, SA_NO_RECORDS, RULE_MAD_ADMINISTRATOR,
				  "PathRecord: no port has %s (LID %u), or none has the source",
				  gid_text(&asked.dgid).text, be16toh(asked.dlid));
	/* A path may use less than its links offer. */
	while (mtu && !suits(components, PATH_MTU, asked.mtu, mtu, as_it_is))
		mtu--;
	if (!mtu || !suits(components, PATH_RATE, asked.rate, PORT_RATE, gigabits) ||
	    !suits(components, PATH_LIFETIME, asked.packetlifetime, PORT_LIFETIME, as_it_is) ||
	    (HAS(components, PATH_PKEY) && !is_our_partition(be16toh(asked.pkey))))
		return mad_refuse(port, SA_NO_RECORDS, RULE_MAD_ADMINISTRATOR,
				  "PathRecord: no path has that P_Key, MTU, rate and lifetime");
	path = (struct ibv_path_record){
		.service_id = HAS(components, PATH_SERVICE) ? asked.service_id : 0,
		.dgid = fab_link_local_gid(target.guid),
		.sgid = fab_link_local_gid(source.guid),
		.dlid = htobe16(target.lid),
		.slid = htobe16(source.lid),
		.tclass = HAS(components, PATH_TRAFFIC_CLASS) ? asked.tclass : 0,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = htobe16(PORT_PKEY),
		.qosclass_sl = HAS(components, PATH_SL) ? asked.qosclass_sl & htobe16(0xf) : 0,
		.mtu = path_exactly(mtu),
		.rate = path_exactly(PORT_RATE),
		.packetlifetime = path_exactly(PORT_LIFETIME),
	};
	memcpy(record, &path, sizeof(path));
	return MAD_DONE;
}

/* ---- Multicast groups ---- */

struct member_record {
	union ibv_gid mgid, port_gid;
	__be32 qkey;
	__be16 mlid;
	uint8_t mtu, traffic_class;
	__be16 pkey;
	uint8_t rate, lifetime;
	__be32 sl_flow_hops;
	uint8_t scope_and_kinds;
	uint8_t reserved[7];
};

enum member_component {
	MEMBER_MGID,
	MEMBER_PORT_GID,
	MEMBER_QKEY,
	MEMBER_MTU = 5,
	MEMBER_TRAFFIC_CLASS,
	MEMBER_PKEY,
	MEMBER_RATE = 9,
	MEMBER_LIFETIME = 11,
	MEMBER_SL,
	MEMBER_FLOW,
	MEMBER_KINDS = 16,
};

enum {
	/* A port may be several kinds of member at once. Only full ones make a group. */
	KINDS = 0xf,
	FULL_KINDS = 0x9,
	TO_MAKE_A_GROUP = 1 << MEMBER_QKEY | 1 << MEMBER_TRAFFIC_CLASS | 1 << MEMBER_PKEY |
			  1 << MEMBER_SL | 1 << MEMBER_FLOW,
	MAX_MEMBERSHIPS = 4096, /* so that one guest cannot take every MLID */
};

struct membership {
	struct list in_port;
	union ibv_gid mgid;
	uint32_t qkey;
	uint16_t mlid;
	uint8_t kinds;
	fab_claim claim;
};

static struct membership *find_membership(struct mad_port *port, const union ibv_gid *mgid)
{
	list_for_each(struct membership, membership, &port->memberships, in_port)
		if (gid_equal(&membership->mgid, mgid))
			return membership;
	return NULL;
}

static void end_membership(struct mad_port *port, struct membership *membership)
{
	fab_claim_release(port->subnet, membership->claim);
	list_remove(&membership->in_port);
	port->membership_count--;
	free(membership);
}

void administrator_forget(struct mad_port *port)
{
	list_for_each(struct membership, membership, &port->memberships, in_port)
		end_membership(port, membership);
}

static bool group_exists(struct mad_port *port, const union ibv_gid *mgid)
{
	struct fab_member_view member;

	if (fab_mgid_is_broadcast(mgid))
		return true;
	for (uint32_t cursor = 0; fab_next_member(port->subnet, &cursor, &member);)
		if (member.mlid && gid_equal(&member.mgid, mgid))
			return true;
	return false;
}

static void describe_membership(const struct mad_port *port, const struct membership *membership,
				struct member_record *record)
{
	*record = (struct member_record){
		.mgid = membership->mgid,
		.port_gid = port->own->link_local.gid,
		.qkey = htobe32(membership->qkey),
		.mlid = htobe16(membership->mlid),
		.mtu = path_exactly(PORT_MAX_MTU),
		.pkey = htobe16(PORT_PKEY),
		.rate = path_exactly(PORT_RATE),
		.lifetime = path_exactly(PORT_LIFETIME),
		.scope_and_kinds = membership->mgid.raw[1] << 4 | membership->kinds,
	};
}

static enum mad_status check_member(struct mad_port *port, uint64_t components,
				    const struct member_record *asked)
{
	static const union ibv_gid unassigned;

	if (!HAS(components, MEMBER_PORT_GID) || !HAS(components, MEMBER_KINDS))
		return mad_refuse(port, SA_TOO_FEW_COMPONENTS, RULE_MAD_ADMINISTRATOR,
				  "MCMemberRecord: the request needs a PortGID and a JoinState");
	if (!gid_equal(&asked->port_gid, &port->own->link_local.gid))
		return mad_refuse(port, SA_INVALID_GID, RULE_MAD_ADMINISTRATOR,
				  "MCMemberRecord: PortGID is %s, which is not the sender's",
				  gid_text(&asked->port_gid).text);
	if (!(asked->scope_and_kinds & KINDS) ||
	    (asked->mgid.raw[0] != 0xff && !gid_equal(&asked->mgid, &unassigned)))
		return mad_refuse(port, SA_INVALID, RULE_MAD_ADMINISTRATOR,
				  "MCMemberRecord: %s is not an MGID, or JoinState is 0",
				  gid_text(&asked->mgid).text);
	return MAD_DONE;
}

static enum mad_status check_terms(struct mad_port *port, uint64_t components,
				   const struct member_record *asked, uint32_t qkey)
{
	if (HAS(components, MEMBER_QKEY) && be32toh(asked->qkey) != qkey)
		return mad_refuse(port, SA_INVALID, RULE_MAD_ADMINISTRATOR,
				  "MCMemberRecord: Q_Key is %#x; %s has %#x", be32toh(asked->qkey),
				  gid_text(&asked->mgid).text, qkey);
	if ((HAS(components, MEMBER_PKEY) && !is_our_partition(be16toh(asked->pkey))) ||
	    !suits(components, MEMBER_MTU, asked->mtu, PORT_MAX_MTU, as_it_is) ||
	    !suits(components, MEMBER_RATE, asked->rate, PORT_RATE, gigabits) ||
	    !suits(components, MEMBER_LIFETIME, asked->lifetime, PORT_LIFETIME, as_it_is))
		return mad_refuse(
			port, SA_INVALID, RULE_MAD_ADMINISTRATOR,
			"MCMemberRecord: %s cannot have that P_Key, MTU, rate and lifetime",
			gid_text(&asked->mgid).text);
	return MAD_DONE;
}

static enum mad_status add_membership(struct mad_port *port, const struct member_record *asked,
				      uint32_t qkey, struct membership **added)
{
	struct membership *membership;

	if (port->membership_count == MAX_MEMBERSHIPS)
		return mad_refuse(port, SA_NO_RESOURCES, RULE_MCAST_GROUP_LIMIT,
				  "MCMemberRecord: the guest is in %d groups, which is its limit",
				  MAX_MEMBERSHIPS);
	membership = malloc(sizeof(*membership));
	if (!membership)
		return mad_refuse(port, SA_NO_RESOURCES, RULE_OUT_OF_MEMORY,
				  "MCMemberRecord: cannot keep a membership");
	*membership = (struct membership){ .mgid = asked->mgid, .qkey = qkey };
	if (fab_group_join(port->subnet, &membership->mgid, &membership->mlid,
			   &membership->claim)) {
		free(membership);
		return SA_NO_RESOURCES;
	}
	list_append(&port->memberships, &membership->in_port);
	port->membership_count++;
	*added = membership;
	return MAD_DONE;
}

/* The fabric keeps no Q_Key for a group, so outside IPoIB's each port has the one that it asks for.
 */
static uint32_t first_qkey(uint64_t components, const struct member_record *asked)
{
	if (fab_mgid_is_ipoib(&asked->mgid))
		return FAB_BROADCAST_QKEY;
	return HAS(components, MEMBER_QKEY) ? be32toh(asked->qkey) : FAB_RDMA_CM_QKEY;
}

static enum mad_status join(struct mad_port *port, uint64_t components,
			    struct member_record *record)
{
	struct membership *membership = find_membership(port, &record->mgid);
	uint32_t qkey = membership ? membership->qkey : first_qkey(components, record);
	bool could_make = record->scope_and_kinds & FULL_KINDS &&
			  (components & TO_MAKE_A_GROUP) == TO_MAKE_A_GROUP;
	enum mad_status status = check_terms(port, components, record, qkey);

	if (status)
		return status;
	if (!membership && !could_make && !group_exists(port, &record->mgid))
		return mad_refuse(port, SA_TOO_FEW_COMPONENTS, RULE_MAD_ADMINISTRATOR,
				  "MCMemberRecord: there is no %s, and the request cannot make it",
				  gid_text(&record->mgid).text);
	if (!membership)
		status = add_membership(port, record, qkey, &membership);
	if (status)
		return status;
	if (fab_mgid_is_broadcast(&membership->mgid))
		arp_start(port);
	membership->kinds |= record->scope_and_kinds & KINDS;
	describe_membership(port, membership, record);
	return MAD_DONE;
}

static enum mad_status leave(struct mad_port *port, struct member_record *record)
{
	struct membership *membership = find_membership(port, &record->mgid);
	uint8_t kinds = record->scope_and_kinds & KINDS;

	/* No news: a kernel leaves the groups that it lost with its port, too. */
	if (!membership || !(membership->kinds & kinds))
		return SA_INVALID;
	membership->kinds &= ~kinds;
	describe_membership(port, membership, record);
	if (!membership->kinds)
		end_membership(port, membership);
	return MAD_DONE;
}

static enum mad_status change_membership(struct mad_port *port, enum mad_method method,
					 uint64_t components, uint8_t *bytes)
{
	struct member_record record;
	enum mad_status status;

	memcpy(&record, bytes, sizeof(record));
	if (!HAS(components, MEMBER_MGID))
		record.mgid = (union ibv_gid){ 0 };
	status = check_member(port, components, &record);
	if (!status)
		status = method == MAD_SET ? join(port, components, &record) : leave(port, &record);
	memcpy(bytes, &record, sizeof(record));
	return status;
}

/* ---- Requests ---- */

static enum mad_status describe_class(uint8_t *record)
{
	memset(record, 0, MAD_SIZE - SA_RECORD_AT);
	field_set(record, CLASS_BASE_VERSION, 1);
	field_set(record, CLASS_VERSION, SA_VERSION);
	field_set(record, CLASS_CAPABILITIES, HAS_MULTICAST);
	field_set(record, CLASS_CAPABILITIES_2, HAS_SEND_ONLY_FULL_MEMBERS);
	field_set(record, CLASS_RESPONSE_TIME, RESPONSE_TIME);
	return MAD_DONE;
}

/* No table here has more than one record, so each is one segment. */
static enum mad_status make_table(uint8_t *mad, enum mad_status status, size_t record_size)
{
	size_t size = status ? 0 : record_size;

	field_set(mad, RMPP_VERSION, 1);
	field_set(mad, RMPP_TYPE, RMPP_DATA);
	field_set(mad, RMPP_FLAGS, RMPP_ONLY_SEGMENT);
	field_set(mad, RMPP_SEGMENT, 1);
	field_set(mad, RMPP_LENGTH, SA_RECORD_AT - RMPP_END + size);
	field_set(mad, SA_RECORD_WORDS, size / 8);
	return status == SA_NO_RECORDS ? MAD_DONE : status;
}

static enum mad_status answer(struct mad_port *port, uint8_t *mad)
{
	unsigned int attribute = field_get(mad, MAD_ATTRIBUTE);
	uint64_t components = field_get(mad, SA_COMPONENTS);
	enum mad_method method = field_get(mad, MAD_METHOD);
	uint8_t *record = mad + SA_RECORD_AT;

	if (field_get(mad, MAD_BASE_VERSION) != 1 ||
	    field_get(mad, MAD_CLASS_VERSION) != SA_VERSION)
		return MAD_BAD_VERSION;
	if (attribute == CLASS_PORT_INFO && method == MAD_GET)
		return describe_class(record);
	if (attribute == PATH_RECORD && method == MAD_GET)
		return find_path(port, components, record);
	if (attribute == PATH_RECORD && method == MAD_GET_TABLE)
		return make_table(mad, find_path(port, components, record),
				  sizeof(struct ibv_path_record));
	if (attribute == SERVICE_RECORD && method == MAD_GET_TABLE)
		return make_table(mad, SA_NO_RECORDS, 0);
	if (attribute == MEMBER_RECORD && (method == MAD_SET || method == MAD_DELETE))
		return change_membership(port, method, components, record);
	return mad_refuse(
		port, MAD_BAD_ATTRIBUTE, RULE_MAD_ADMINISTRATOR,
		"the built-in administrator lacks method %#x of attribute %#x; run OpenSM", method,
		attribute);
}

bool administrator_answer(struct mad_port *port, uint8_t *mad)
{
	/* An acknowledgement of a table needs no answer. */
	if (field_get(mad, MAD_IS_RESPONSE) ||
	    (field_get(mad, RMPP_FLAGS) & RMPP_ACTIVE && field_get(mad, RMPP_TYPE) != RMPP_DATA))
		return false;
	memset(mad + MAD_HEADER_SIZE, 0, RMPP_END - MAD_HEADER_SIZE);
	mad_make_response(mad, answer(port, mad));
	return true;
}
