/* SPDX-License-Identifier: BSD-2-Clause */
/* An id's addresses, the device that they select, and the path between them. */
#include "librdmacm/cm.h"

int cm_route_refresh_addresses(struct cm_id *id)
{
	struct rdma_addr *addresses = &id->id.route.addr;
	struct ucma_binding binding;
	int error = ucma_query_binding(cm_id_handle(id), &binding);

	if (error)
		return error;
	addresses->src_storage = binding.source;
	addresses->dst_storage = binding.destination;
	if (!binding.port_num)
		return 0;
	addresses->addr.ibaddr = (struct rdma_ib_addr){ binding.sgid, binding.dgid, binding.pkey };
	if (id->device)
		return 0;

	error = cm_device_acquire(binding.node_guid, binding.device_index, &id->device, &id->id.pd);
	if (error)
		return error;
	id->id.verbs = id->device->verbs;
	id->id.port_num = binding.port_num;
	return 0;
}

int cm_route_refresh_paths(struct cm_id *id)
{
	struct rdma_route *route = &id->id.route;
	int error = ucma_query_paths(cm_id_handle(id), id->paths, &route->num_paths);

	route->path_rec = route->num_paths ? id->paths : NULL;
	return error;
}

int rdma_bind_addr(struct rdma_cm_id *cm_id, struct sockaddr *addr)
{
	struct cm_id *id = cm_id_of(cm_id);
	int error = address_check("rdma_bind_addr", "addr", addr);

	if (!error)
		error = ucma_bind(cm_id_handle(id), addr);
	if (!error)
		error = cm_route_refresh_addresses(id);
	return rdma_seterrno(error);
}

int rdma_resolve_addr(struct rdma_cm_id *cm_id, struct sockaddr *src_addr,
		      struct sockaddr *dst_addr, int timeout_ms)
{
	struct cm_id *id = cm_id_of(cm_id);
	int error = address_check("rdma_resolve_addr", "dst_addr", dst_addr);

	/* Programs pass a zeroed source to mean none. */
	if (!error && src_addr && src_addr->sa_family != AF_UNSPEC)
		error = address_check("rdma_resolve_addr", "src_addr", src_addr);
	if (error)
		return rdma_seterrno(error);

	/* Under the lock, so that the event's reader finds the destination set. */
	pthread_mutex_lock(&id->lock);
	error = ucma_resolve_address(cm_id_handle(id), src_addr, dst_addr, timeout_ms);
	if (!error)
		memmove(&cm_id->route.addr.dst_storage, dst_addr, address_size(dst_addr));
	return rdma_seterrno(cm_id_unlock_and_finish(id, "rdma_resolve_addr", error));
}

int rdma_resolve_route(struct rdma_cm_id *cm_id, int timeout_ms)
{
	struct cm_id *id = cm_id_of(cm_id);
	int error;

	pthread_mutex_lock(&id->lock);
	error = ucma_resolve_route(cm_id_handle(id), timeout_ms);
	return rdma_seterrno(cm_id_unlock_and_finish(id, "rdma_resolve_route", error));
}

__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
	return address_port(rdma_get_local_addr(id));
}

__be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
	return address_port(rdma_get_peer_addr(id));
}
