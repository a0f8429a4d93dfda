/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The kernel's connection manager, a function per command. Each returns 0 or an errno that has been
 * explained. The kernel's header and <rdma/rdma_cma.h> define the same names, so neither is seen
 * here.
 */
#ifndef LIBRDMACM_UCMA_H
#define LIBRDMACM_UCMA_H

#include "librdmacm/address.h"

#include <infiniband/sa.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#define UCMA_PRIVATE_DATA_MAX 255
#define UCMA_PATHS_MAX 2 /* a primary and an alternate */
#define UCMA_SERVICE_NAME_MAX 63

/* An id or a group, as the kernel names it. */
struct ucma_handle {
	int fd;
	uint32_t number;
};

/* What one end tells the other while connecting. */
struct ucma_offer {
	uint32_t qp_num;
	uint8_t responder_resources, initiator_depth, flow_control, retry_count, rnr_retry_count;
	uint8_t srq;
	uint8_t private_data_len;
	uint8_t private_data[UCMA_PRIVATE_DATA_MAX];
};

struct ucma_datagram_peer {
	uint32_t qp_num, qkey;
	struct ibv_ah_attr ah_attr;
	uint8_t private_data_len;
	uint8_t private_data[UCMA_PRIVATE_DATA_MAX];
};

/* The kernel sends one of offer, datagram and arg. Only the owner's type says which. */
struct ucma_event {
	void *owner;	 /* as given to create, accept or join; for a request, the listener's */
	uint32_t number; /* for a request, the new id's */
	uint32_t type;
	int status;
	struct ucma_offer offer;
	struct ucma_datagram_peer datagram;
	uint64_t arg;
	struct ibv_ece ece;
};

struct ucma_binding {
	struct sockaddr_storage source, destination;
	uint8_t port_num; /* 0 while there is no device, and then the rest is unset */
	__be64 node_guid;
	uint32_t device_index;
	union ibv_gid sgid, dgid;
	__be16 pkey;
};

int ucma_open(int *fd);
int ucma_get_event(int fd, struct ucma_event *event);
int ucma_write_event(struct ucma_handle id, uint32_t type, int status, uint64_t arg);
/* Fails, blaming call, on a kernel that can neither write events nor look up services. */
int ucma_require_recent_kernel(int fd, const char *call);

/* reported is how many of the object's events have been read, ever. */
int ucma_create_id(int fd, void *owner, uint16_t port_space, uint8_t qp_type, uint32_t *number);
int ucma_destroy_id(struct ucma_handle id, uint32_t *reported);
int ucma_migrate_id(struct ucma_handle id, int new_fd, uint32_t *reported);
int ucma_set_option(struct ucma_handle id, int level, int name, const void *value, size_t size);

int ucma_bind(struct ucma_handle id, const struct sockaddr *address);
int ucma_resolve_address(struct ucma_handle id, const struct sockaddr *source,
			 const struct sockaddr *destination, int timeout_ms);
int ucma_resolve_route(struct ucma_handle id, int timeout_ms);
/* By name, or by service_id if name is NULL. */
int ucma_resolve_service(struct ucma_handle id, const char *name, uint64_t service_id);
int ucma_query_binding(struct ucma_handle id, struct ucma_binding *binding);
int ucma_query_paths(struct ucma_handle id, struct ibv_sa_path_rec paths[UCMA_PATHS_MAX],
		     int *count);
/* The caller frees *services. */
int ucma_query_services(struct ucma_handle id, struct sockaddr_ib **services, size_t *count);
int ucma_query_qp_attr(struct ucma_handle id, enum ibv_qp_state state, struct ibv_qp_attr *attr,
		       int *mask);

int ucma_listen(struct ucma_handle id, int backlog);
int ucma_connect(struct ucma_handle id, const struct ucma_offer *offer, const struct ibv_ece *ece);
int ucma_accept(struct ucma_handle id, void *owner, const struct ucma_offer *offer,
		const struct ibv_ece *ece);
int ucma_establish(struct ucma_handle id, const struct ibv_ece *ece);
int ucma_reject(struct ucma_handle id, uint8_t reason, const void *data, uint8_t size);
int ucma_notify(struct ucma_handle id, enum ibv_event_type event);
int ucma_disconnect(struct ucma_handle id);

int ucma_join(struct ucma_handle id, void *owner, const struct sockaddr *address, bool send_only,
	      uint32_t *number);
int ucma_leave(struct ucma_handle group, uint32_t *reported);

/* refusals.c: says what error most likely means for call. address may be NULL. */
void ucma_explain_refusal(const char *call, const struct sockaddr *address, int error);

#endif
