// SPDX-License-Identifier: BSD-2-Clause
/* Reads the shared tables for `anyverbs status`. */
#include "softdev/fabric/control.h"
#include "softdev/fabric/folder.h"
#include "softdev/fabric/qp.h"

bool fab_is_running(void)
{
	uint32_t version;

	return fab_folder_peek(&version, sizeof(version));
}

static struct fab_traffic read_traffic(const struct fab_stats_stripe *count)
{
	return (struct fab_traffic){ count->messages, count->bytes };
}

bool fab_next_process(uint32_t *cursor, struct fab_process_view *process)
{
	while (*cursor < fab.shared->node_count) {
		const struct fab_node *node = &fab.shared->nodes[(*cursor)++];

		*process = (struct fab_process_view){
			.id = node->id,
			.pid = node->pid,
			.sent = read_traffic(&node->traffic[FAB_SENT]),
			.received = read_traffic(&node->traffic[FAB_RECEIVED]),
			.lags = node->faults_seen != fab.shared->faults.generation,
		};
		memcpy(process->name, node->name, sizeof(process->name) - 1);
		if (process->id != fab.id && fab_node_is_alive(process->id))
			return true;
	}
	return false;
}

bool fab_next_qp(uint32_t *cursor, struct fab_qp_view *qp)
{
	const struct fab_endpoint *endpoint;

	while ((endpoint = fab_endpoint_of((*cursor)++))) {
		fab_node_id owner = endpoint->owner;
		bool shared = owner == FAB_OWNER_SHARED;

		*qp = (struct fab_qp_view){ *cursor - 1, endpoint->peer_qpn, shared ? 0 : owner,
					    endpoint->kind, fab_state_of(endpoint) };
		if (qp->state < IBV_QPS_RTR)
			qp->peer = 0;
		if (qp->transport <= FAB_DC_TARGET &&
		    (shared ? fab.endpoints.kind->is_shared_in_use(qp->number)
			    : fab_node_is_alive(owner)))
			return true;
	}
	return false;
}

bool fab_next_member(uint32_t *cursor, struct fab_member_view *member)
{
	const struct fab_claim_entry *claims = fab.claims.entries;

	while (*cursor < fab_table_capacity(&fab.claims)) {
		const struct fab_claim_entry *claim = &claims[(*cursor)++];
		uint32_t kind = claim->kind;

		*member = (struct fab_member_view){ claim->name, claim->value, claim->owner };
		if ((kind == FAB_CLAIM_GROUP || kind == FAB_CLAIM_ATTACHMENT) &&
		    fab_node_is_alive(member->owner))
			return true;
	}
	return false;
}

uint32_t fab_count_regions(fab_node_id owner)
{
	const struct fab_key *keys = fab.keys.entries;
	uint32_t count = 0;

	for (uint32_t i = 0; i < fab_table_capacity(&fab.keys); i++)
		count += keys[i].owner == owner && keys[i].kind <= FAB_NULL_REGION;
	return count;
}

bool fab_was_unused(void)
{
	return fab.shared->node_count == 1;
}
