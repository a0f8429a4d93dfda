// SPDX-License-Identifier: BSD-2-Clause
/* Path records: what a subnet administrator, or on RoCE the IP stack, would answer. */
#include "common/address.h"
#include "softdev/kernel/ucma/commands.h"

enum {
	FLOW_LABEL_MASK = 0xfffff,
	SERVICE_LEVEL_MASK = 0xf,
};

struct ib_uverbs_ah_attr ucma_path_to_ah(const struct fab_port *port,
					 const struct ibv_path_record *path)
{
	uint32_t flow_and_hops = be32toh(path->flowlabel_hoplimit);
	struct ib_uverbs_ah_attr ah = {
		.dlid = be16toh(path->dlid),
		.sl = be16toh(path->qosclass_sl) & SERVICE_LEVEL_MASK,
		.static_rate = path->rate & UCMA_PATH_VALUE,
		.is_global = port->ethernet || flow_and_hops & UINT8_MAX,
		.port_num = PORT_NUMBER,
	};

	if (ah.is_global) {
		memcpy(ah.grh.dgid, &path->dgid, sizeof(ah.grh.dgid));
		ah.grh.sgid_index = ucma_gid_index(port, &path->sgid);
		ah.grh.flow_label = flow_and_hops >> 8 & FLOW_LABEL_MASK;
		ah.grh.hop_limit = flow_and_hops & UINT8_MAX;
		ah.grh.traffic_class = path->tclass;
	}
	return ah;
}

static uint32_t flow_info(const union ucma_address *address)
{
	if (address->family == AF_INET)
		return 0;
	return be32toh(address->family == AF_IB ? address->ib.sib_flowinfo
						: address->in6.sin6_flowinfo);
}

static void add_roce_fields(const struct ucma_id *id, struct ibv_path_record *path)
{
	uint32_t label = flow_info(&id->source) & FLOW_LABEL_MASK;

	if (!label)
		label = (ucma_address_port(&id->source) * 31 +
			 ucma_address_port(&id->destination)) &
			FLOW_LABEL_MASK;
	path->flowlabel_hoplimit = htobe32(label << 8 | UCMA_ROCE_HOP_LIMIT);
	path->tclass = id->tos;
	if (id->ack_timeout)
		path->packetlifetime = path_exactly(id->ack_timeout - 1);
}

static uint16_t remote_lid(const struct ucma_id *id)
{
	return fab_port_identity(id->service->adapter->subnet, id->remote_port).lid;
}

static struct ibv_path_record make_path(const struct ucma_id *id)
{
	const struct fab_port *port = id->port;
	struct ibv_path_record path = {
		.dgid = id->dgid,
		.sgid = id->sgid,
		.dlid = htobe16(port->ethernet ? 0 : remote_lid(id)),
		.slid = htobe16(port->lid),
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = htobe16(PORT_PKEY),
		.mtu = path_exactly(port->active_mtu),
		.rate = path_exactly(0),
		.packetlifetime = path_exactly(PORT_LIFETIME),
	};

	if (port->ethernet) {
		add_roce_fields(id, &path);
	} else {
		path.service_id = htobe64(ucma_id_service(id, &id->destination));
		path.tclass = flow_info(&id->source) >> 20;
		path.rate |= PORT_RATE;
	}
	return path;
}

int ucma_resolve_route(struct ucma_call *call)
{
	struct ucma_id *id = call->id;

	if (!call->resolve_route.timeout_ms)
		return vb_reject(NULL, EINVAL, RULE_CM_ROUTE_TIMEOUT,
				 "%s: timeout_ms is 0; it must be positive", call->name);
	if (id->state != UCMA_ADDRESS_RESOLVED)
		return ucma_wrong_state(call, "have resolved its address, and no route yet");
	if (id->port->ethernet && id->source.family == AF_IB)
		return vb_reject(
			NULL, ENODEV, RULE_CM_ROUTE_NEEDS_IP,
			"%s: the id's addresses are AF_IB; a route on Ethernet needs IP ones",
			call->name);
	if (id->source.family == AF_IB)
		id->remote_port = fab_address_port(id->service->adapter->subnet, 0, &id->dgid);
	if (!id->port->ethernet && !id->remote_port)
		return ucma_raise(id, UCMA_EVENT_ROUTE_ERROR, -EINVAL, UCMA_NO_PATH);
	/* RoCE works out its path without asking the subnet. */
	if (!id->port->ethernet && ucma_id_device_state(id).port_down)
		return ucma_raise(id, UCMA_EVENT_ROUTE_ERROR, -ETIMEDOUT, UCMA_PORT_DOWN);
	id->path = make_path(id);
	id->has_path = true;
	id->state = UCMA_ROUTE_RESOLVED;
	return ucma_raise(id, UCMA_EVENT_ROUTE_RESOLVED, 0, UCMA_NO_ERROR);
}

void ucma_set_path(struct ucma_id *id, const void *record)
{
	struct fab_subnet *subnet = id->service->adapter->subnet;

	memcpy(&id->path, record, sizeof(id->path));
	id->has_path = true;
	if (!id->port->ethernet)
		id->remote_port =
			id->path.dlid ? fab_address_port(subnet, be16toh(id->path.dlid), NULL) : 0;
	else if (!gid_equal(&id->path.dgid, &id->dgid))
		id->remote_port = fab_address_port(subnet, 0, &id->path.dgid);
}

/* Services are registered through subnet management, which software devices lack. */
int ucma_resolve_ib_service(struct ucma_call *call)
{
	if (call->id->state != UCMA_BOUND)
		return ucma_wrong_state(call, "be only bound");
	if (call->id->port->ethernet)
		return vb_reject(NULL, EOPNOTSUPP, RULE_CM_SERVICE_NEEDS_INFINIBAND,
				 "%s: %s is on Ethernet, which has no subnet administrator to ask",
				 call->name, call->id->port->device_name);
	return ucma_raise(call->id, UCMA_EVENT_ADDRINFO_ERROR, -ENODATA, UCMA_NO_SERVICE_RECORD);
}
