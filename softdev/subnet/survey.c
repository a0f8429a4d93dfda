// SPDX-License-Identifier: BSD-2-Clause
/* Reads the shared tables for `anyverbs status`. */
#include "softdev/subnet/faults.h"

static void add_traffic(struct fab_traffic *sum, const struct traffic *traffic)
{
	sum->messages += traffic->messages;
	sum->bytes += traffic->bytes;
}

bool fab_next_process(struct fab_subnet *subnet, uint32_t *cursor, struct fab_process_view *process)
{
	const struct process_record *record;

	while ((record = process_at(subnet, (*cursor)++))) {
		*process = (struct fab_process_view){
			.id = process_id_in(record),
			.pid = record->pid,
			.port = record->port,
			.lags = process_lags(record, fab_faults_generation(subnet)),
		};
		memcpy(process->name, record->name, sizeof(process->name) - 1);
		for (uint32_t lane = 0; lane < record->lane_count; lane++) {
			add_traffic(&process->sent, &record->lanes[lane].sent);
			add_traffic(&process->received, &record->lanes[lane].received);
		}
		if (process->id != subnet->self && process_lives(record, process->id))
			return true;
	}
	return false;
}

bool fab_next_qp(struct fab_subnet *subnet, uint32_t *cursor, struct fab_qp_view *qp)
{
	const struct endpoint *endpoint;

	while ((endpoint = endpoint_at(subnet, (*cursor)++))) {
		lane_id owner = endpoint->owner;
		bool shared = owner == OWNER_SHARED;

		*qp = (struct fab_qp_view){
			*cursor - 1,	endpoint->peer_qpn, shared ? 0 : process_of(owner),
			endpoint->port, endpoint->kind,	    endpoint_state(endpoint)
		};
		if (qp->state < IBV_QPS_RTR)
			qp->peer = 0;
		if (qp->transport <= FAB_RAW_PACKET &&
		    (shared ? xrc_qp_is_claimed(subnet, qp->number)
			    : fab_process_is_alive(subnet, owner)))
			return true;
	}
	return false;
}

bool fab_next_member(struct fab_subnet *subnet, uint32_t *cursor, struct fab_member_view *member)
{
	const struct claim_entry *claim;

	while ((claim = claim_at(subnet, (*cursor)++))) {
		uint32_t kind = claim->kind;

		*member = (struct fab_member_view){ claim->name,
						    kind == CLAIM_GROUP ? claim->value : 0,
						    claim->owner };
		if ((kind == CLAIM_GROUP || kind == CLAIM_ATTACHMENT) &&
		    fab_process_is_alive(subnet, member->owner))
			return true;
	}
	return false;
}

uint32_t fab_count_regions(struct fab_subnet *subnet, fab_process_id owner)
{
	const struct key_entry *entry;
	uint32_t count = 0;

	for (uint32_t i = 0; (entry = key_at(subnet, i)); i++)
		count += entry->owner == owner && entry->kind < KEY_WINDOW_1;
	return count;
}

bool fab_was_unused(const struct fab_subnet *subnet)
{
	return subnet->header->tables[TABLE_PROCESSES].capacity == 1;
}

bool fab_next_place(struct fab_subnet *subnet, struct fab_place *place)
{
	fab_port_id port = place->port ?: place->host * FAB_HOST_PORTS - 1;

	if (place->host && port_next(subnet, &port) && fab_port_host(port) == place->host) {
		place->port = port;
		return true;
	}
	place->port = 0;
	return host_next(subnet, &place->host);
}

bool fab_place_was_used(struct fab_subnet *subnet, struct fab_place place)
{
	const struct port_record *port;

	for (fab_port_id id = 0; (port = port_next(subnet, &id));)
		if (port->was_used &&
		    place_contains(place, (struct fab_place){ fab_port_host(id), id }))
			return true;
	return false;
}
