// SPDX-License-Identifier: BSD-2-Clause
/* Joining and leaving groups. Whether a member also receives is up to its library's attach. */
#include <stdlib.h>

#include "softdev/kernel/ucma/commands.h"
#include "softdev/kernel/ucma/mgid.h"

enum {
	KERNEL_ENOTSUPP = 524 /* not meant for programs, but they get it */
};

static int check_join(const struct ucma_call *call, const union ucma_address *address)
{
	const struct ucma_id *id = call->id;

	if (id->state != UCMA_BOUND && id->state != UCMA_ADDRESS_RESOLVED)
		return ucma_wrong_state(call, "be bound or have resolved its address, and no more");
	if (!ucma_id_is_datagram(id))
		return vb_reject(
			NULL, EINVAL, RULE_CM_MULTICAST_QP_TYPE,
			"%s: qp_type is %u; groups need UD, as in RDMA_PS_UDP and RDMA_PS_IPOIB",
			call->name, id->qp_type);
	if (id->port->ethernet && ucma_address_is_wildcard(address))
		return vb_reject(NULL, EINVAL, RULE_CM_MULTICAST_WILDCARD,
				 "%s: addr is all zeros; only an InfiniBand subnet assigns groups",
				 call->name);
	if (id->port->ethernet && address->family != AF_INET)
		return vb_reject(NULL, KERNEL_ENOTSUPP, RULE_CM_MULTICAST_FAMILY,
				 "%s: addr is %s; RoCE v2 has IPv4 groups only", call->name,
				 ucma_address_format(address).text);
	return 0;
}

static int fail_join(struct ucma_event *event, int error, enum ucma_cause cause)
{
	event->response.event = UCMA_EVENT_MULTICAST_ERROR;
	event->response.status = -error;
	event->cause = cause;
	return 0;
}

/* Enters the group, and makes event say how that went. */
static int enter_group(struct ucma_group *group, struct ucma_event *event)
{
	struct rdma_ucm_ud_param *result = &event->response.param.ud;
	struct ucma_id *id = group->id;
	union ibv_gid mgid;

	if (id->port->ethernet) {
		mgid = ucma_mgid_on_roce(&group->address);
		result->ah_attr.grh.hop_limit = UCMA_ROCE_HOP_LIMIT;
	} else {
		int err;

		mgid = ucma_mgid_on_infiniband(&group->address, id->space, PORT_PKEY);
		if (mgid.raw[0] != 0xff && (mgid.global.subnet_prefix || mgid.global.interface_id))
			return fail_join(event, EINVAL, UCMA_MGID_NOT_MULTICAST);
		if (fab_mgid_is_ipoib(&mgid) && id->space != RDMA_PS_IPOIB)
			return fail_join(event, EINVAL, UCMA_MGID_OF_IPOIB);
		if (ucma_id_device_state(id).port_down)
			return fail_join(event, ETIMEDOUT, UCMA_PORT_DOWN);
		err = fab_group_join(fab_port_adapter(id->port)->subnet, &mgid,
				     &result->ah_attr.dlid, &group->claim);
		if (err)
			return err;
		group->claimed = true;
	}
	memcpy(result->ah_attr.grh.dgid, &mgid, sizeof(mgid));
	result->ah_attr.grh.sgid_index = ucma_gid_index(id->port, &id->sgid);
	result->ah_attr.is_global = true;
	result->ah_attr.port_num = PORT_NUMBER;
	result->qp_num = FAB_MULTICAST_QPN;
	result->qkey = id->qkey = ucma_default_qkey(id);
	return 0;
}

static int join(const struct ucma_call *call, const union ucma_address *address, uint64_t uid,
		uint64_t response_address)
{
	struct rdma_ucm_create_id_resp response;
	struct ucma_group *group;
	struct ucma_event *event;
	int err = check_join(call, address);

	if (err)
		return err;
	group = ucma_allocate(sizeof(*group));
	if (!group)
		return ENOMEM;
	group->id = call->id;
	group->address = *address;
	group->uid = uid;
	list_append(&call->id->groups, &group->in_id);
	ucma_index_add_next(&call->id->service->groups, &group->entry,
			    &call->id->service->next_group);

	event = ucma_event_create(call->id, UCMA_EVENT_MULTICAST_JOIN, 0, UCMA_NO_ERROR);
	if (!event) {
		ucma_group_leave(group);
		return ENOMEM;
	}
	event->group = group;
	event->response.uid = uid;
	event->response.id = response.id = group->entry.key;
	err = enter_group(group, event)
		      ?: ucma_respond(call, response_address, &response, sizeof(response));
	if (err)
		ucma_group_leave(group);
	else
		ucma_event_post(event);
	return err;
}

int ucma_join_ip_mcast(struct ucma_call *call)
{
	const struct rdma_ucm_join_ip_mcast *request = &call->join_ip_mcast;
	union ucma_address address;

	return ucma_read_ip_address(call, &address, &request->addr)
		       ?: join(call, &address, request->uid, request->response);
}

int ucma_join_mcast(struct ucma_call *call)
{
	const struct rdma_ucm_join_mcast *request = &call->join_mcast;
	union ucma_address address;

	if (request->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return vb_reject(NULL, EINVAL, RULE_CM_JOIN_FLAGS,
				 "%s: join_flags is %u; 0 is a full member and 1 a send-only one",
				 call->name, request->join_flags);
	return ucma_read_sized_address(call, &address, &request->addr, request->addr_size)
		       ?: join(call, &address, request->uid, request->response);
}

void ucma_group_leave(struct ucma_group *group)
{
	list_for_each(struct ucma_event, event, &group->id->events, in_id)
		if (event->group == group)
			ucma_event_free(event);
	if (group->claimed)
		fab_claim_release(group->id->service->adapter->subnet, group->claim);
	ucma_index_remove(&group->id->service->groups, &group->entry);
	list_remove(&group->in_id);
	free(group);
}

int ucma_leave_mcast(struct ucma_call *call)
{
	const struct rdma_ucm_destroy_id *request = &call->destroy_id;
	struct ucma_entry *entry = ucma_index_find(&call->channel->service->groups, request->id);
	struct ucma_group *group = entry ? container_of(entry, struct ucma_group, entry) : NULL;
	struct rdma_ucm_destroy_id_resp response;

	if (!group || group->id->channel != call->channel)
		return vb_reject(NULL, group ? EINVAL : ENOENT, RULE_CM_GROUP_UNKNOWN,
				 "%s: id is %u, which is not a membership on this channel",
				 call->name, request->id);
	response.events_reported = group->events_reported;
	ucma_group_leave(group);
	return ucma_respond(call, request->response, &response, sizeof(response));
}
