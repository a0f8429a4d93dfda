/* SPDX-License-Identifier: BSD-2-Clause */
/* Channels, ids and events, and what their files offer each other. All need the service locked. */
#ifndef UCMA_CM_H
#define UCMA_CM_H

#include "softdev/cm/address.h" /* libc's <netinet/in.h> must come before the kernel's */

#include <errno.h>
#include <rdma/rdma_user_cm.h>

#include "common/rules/rules.h"
#include "kernel-headers/ucma.h"
#include "softdev/kernel/files/event_file.h"
#include "softdev/kernel/ucma/peers.h"

/* The kernel's numbers. Its UAPI lacks them, and librdmacm's header clashes with its UAPI. */
enum ucma_event_type {
	UCMA_EVENT_ADDR_RESOLVED = 0,
	UCMA_EVENT_ADDR_ERROR = 1,
	UCMA_EVENT_ROUTE_RESOLVED = 2,
	UCMA_EVENT_ROUTE_ERROR = 3,
	UCMA_EVENT_CONNECT_REQUEST = 4,
	UCMA_EVENT_CONNECT_RESPONSE = 5,
	UCMA_EVENT_UNREACHABLE = 7,
	UCMA_EVENT_REJECTED = 8,
	UCMA_EVENT_ESTABLISHED = 9,
	UCMA_EVENT_DISCONNECTED = 10,
	UCMA_EVENT_DEVICE_REMOVAL = 11,
	UCMA_EVENT_MULTICAST_JOIN = 12,
	UCMA_EVENT_MULTICAST_ERROR = 13,
	UCMA_EVENT_TIMEWAIT_EXIT = 15,
	UCMA_EVENT_ADDRINFO_ERROR = 17,
};

enum {
	UCMA_24_BITS = 0xffffff, /* QP numbers, PSNs and vendor ids */
	UCMA_ROCE_HOP_LIMIT = 64,
	UCMA_PATH_FLAGS = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL,
};

/* An open /dev/infiniband/rdma_cm. */
struct ucma_channel {
	struct event_file base;
	struct ucma_service *service;
	struct list in_service;
	struct list ids, events;
	size_t event_count;
	struct event token; /* raised for each event, which a command then fetches */
	size_t tokens;
};

enum ucma_state {
	UCMA_IDLE,
	UCMA_BOUND,
	UCMA_LISTENING,
	UCMA_RESOLVING,
	UCMA_ADDRESS_RESOLVED,
	UCMA_ROUTE_RESOLVED,
	UCMA_CONNECTING, /* and connected */
	UCMA_DISCONNECTED,
};

/* Where the exchange with the peer stands. */
enum ucma_phase {
	UCMA_UNUSED,
	UCMA_REQ_SENT,
	UCMA_REQ_RECEIVED,
	UCMA_REP_SENT,
	UCMA_REP_RECEIVED,
	UCMA_ESTABLISHED,
	UCMA_DREQ_SENT,
	UCMA_DREQ_RECEIVED,
	UCMA_TIMEWAIT,
	UCMA_CLOSED,
};

struct ucma_connection {
	enum ucma_phase phase;
	struct ucma_peer *peer; /* NULL once the peer's process has gone */
	struct list in_peer;
	struct ucma_entry entry; /* the peer's number, then the connection's */
	struct fab_timer timer;
	struct ucma_message question; /* the REQ, REP or DREQ that the phase awaits an answer to */
	uint64_t deadline;	      /* for that answer, or 0 */
	bool requester;
	bool at_risk;	  /* a message to it or from it may have been lost on its path */
	bool was_cut_off; /* these two as of the last look at that path */
	uint32_t path_changes;
	uint32_t remote_qp, remote_psn;
	uint8_t responder_resources, initiator_depth, retry_count, rnr_retry_count;
};

struct ucma_id {
	struct ucma_entry entry; /* its handle */
	struct fab_port *port;	 /* the service's first, until it has a device */
	fab_port_id remote_port; /* where its messages go; 0 if nowhere */
	struct ucma_service *service;
	struct ucma_channel *channel;
	struct list in_channel;
	struct list events, groups;
	uint64_t uid; /* 0 until a request is accepted: the program is told nothing meanwhile */
	uint32_t events_reported;
	uint32_t resource; /* its entry in the fabric's list */

	enum ucma_state state;
	uint16_t space;
	uint8_t qp_type;
	bool has_device, has_path;
	bool hides_device; /* while it is only bound; see weigh_localhost() */
	bool removed;	   /* with its device; it can only be destroyed */
	union ucma_address source, destination;
	union ibv_gid sgid, dgid;
	struct ibv_path_record path;
	ucma_port bound_port;
	uint32_t psn, qkey;
	uint32_t lookup_pause_ms;

	bool reuse_address, one_family, one_family_set, ack_timeout_set;
	uint8_t tos, ack_timeout;

	unsigned int backlog;	    /* of a listener: room for more unread requests */
	struct list overflow;	    /* of a listener: request events that wait for that room */
	struct ucma_event *request; /* the event that brings this id, until it is read */
	struct ucma_connection connection;
};

struct ucma_group {
	struct ucma_entry entry; /* its handle */
	struct ucma_id *id;
	struct list in_id;
	union ucma_address address;
	uint64_t uid;
	uint32_t events_reported;
	bool claimed;
	bool lost; /* with the port, and reported so */
	fab_claim claim;
};

struct ucma_event {
	struct list in_queue, in_id;
	struct ucma_id *id;
	struct ucma_id *newcomer; /* of a request */
	struct ucma_group *group;
	bool posted;
	enum ucma_cause cause;
	struct rdma_ucm_event_resp response;
};

/* ---- events.c ---- */

/* NULL if memory has run out, which is explained. status is 0, -errno or the peer's. */
struct ucma_event *ucma_event_create(struct ucma_id *id, unsigned int type, int status,
				     enum ucma_cause cause);
void ucma_event_post(struct ucma_event *event);
void ucma_event_free(struct ucma_event *event);
void ucma_event_move(struct ucma_event *event, struct ucma_channel *from, struct ucma_channel *to);

/* Posts an event that has no parameters. */
int ucma_raise(struct ucma_id *id, unsigned int type, int status, enum ucma_cause cause);

/* Makes fd, a descriptor of channel, unreadable if events have been taken and none is left. */
void ucma_channel_settle(struct ucma_channel *channel, int fd);

/* ---- ids.c ---- */

/* Zeroed memory, or NULL, which is explained. */
void *ucma_allocate(size_t size);

struct ucma_id *ucma_id_create(struct ucma_channel *channel, uint16_t space, uint8_t qp_type);
void ucma_id_destroy(struct ucma_id *id);
struct ucma_id *ucma_id_find(struct ucma_service *service, uint32_t handle);
const char *ucma_id_describe(const struct ucma_id *id); /* completes "the id ..." */

/* For `rdma resource`: the id may have changed. */
void ucma_id_list(struct ucma_id *id);

/* Frees an inherited id without a word to anyone. */
void ucma_id_abandon(struct ucma_id *id);

static inline bool ucma_id_is_datagram(const struct ucma_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}

static inline struct fab_device_state ucma_id_device_state(const struct ucma_id *id)
{
	return fab_device_state(fab_port_adapter(id->port));
}

static inline bool ucma_id_is_cut_off(const struct ucma_id *id)
{
	return ucma_messages_are_lost(id->service, id->port->id, id->remote_port);
}

/* ---- binding.c ---- */

unsigned int ucma_id_port_flags(const struct ucma_id *id);
uint64_t ucma_id_service(const struct ucma_id *id, const union ucma_address *address);

/* ---- local.c ---- */

void ucma_refresh_ips(struct ucma_service *service);

/*
 * The port that has an IP address or a GID, or NULL if it is not this host's. Of several it gives
 * `preferred`, or else the first. A link-local address with no scope gets its interface's.
 */
struct fab_port *ucma_local_port(struct ucma_service *service, union ucma_address *address,
				 struct fab_port *preferred);

/*
 * Gives a wildcard the address from which to reach another host or a group, and returns its port.
 * NULL if the host has only loopback's addresses of that family.
 */
struct fab_port *ucma_choose_source(struct ucma_service *service, union ucma_address *source,
				    const union ucma_address *destination);

/* The GID that stands for a local address. */
union ibv_gid ucma_local_gid(const struct fab_port *port, const union ucma_address *address);
uint8_t ucma_gid_index(const struct fab_port *port, const union ibv_gid *gid);

/* ---- route.c ---- */

/* Takes a path that the program has made, and finds the port at its far end. */
void ucma_set_path(struct ucma_id *id, const void *record);

struct ib_uverbs_ah_attr ucma_path_to_ah(const struct fab_port *port,
					 const struct ibv_path_record *path);

/* The path's round trip, rounded as the kernel rounds it. */
static inline uint64_t ucma_round_trip_ms(const struct ibv_path_record *path)
{
	return UINT64_C(1) << MAX(ucma_path_timeout(path) - 8, 0);
}

/* ---- qp_attr.c ---- */

uint32_t ucma_default_qkey(const struct ucma_id *id);

/* ---- connection.c ---- */

/* Sends the id's request again, to whoever listens now. */
void ucma_request_repeat(struct ucma_id *id);

/* ---- retry.c ---- */

/* The connection's question has just been sent, or lost. Starts its timeout, if it needs one. */
void ucma_await_answer(struct ucma_id *id);

/* An obstacle on its path has come or gone. It takes no other lock. */
void ucma_retry_soon(struct ucma_id *id);

/* ---- handshake.c ---- */

void ucma_connection_open(struct ucma_id *id, struct ucma_peer *peer, uint32_t number);
void ucma_connection_send(struct ucma_id *id, struct ucma_message *message);
void ucma_connection_enter(struct ucma_id *id, enum ucma_phase phase);

void ucma_connection_report_end(struct ucma_id *id, int status, enum ucma_cause cause);

/* Tells the peer whatever the phase calls for. */
void ucma_connection_close(struct ucma_id *id);

void ucma_connection_receive(struct ucma_id *id, const struct ucma_message *message);

/* The same, for what the peer's kernel would have sent where there is no process to. */
void ucma_connection_assume(struct ucma_id *id, const struct ucma_message *message);

/* Takes the peer's terms from its REQ or REP, and reports them in event. */
void ucma_connection_learn(struct ucma_id *id, const struct ucma_message *message,
			   struct ucma_event *event);
void ucma_event_set_data(struct ucma_event *event, const uint8_t *data, size_t size);

/* ---- request.c ---- */

void ucma_request_write_header(const struct ucma_id *id, struct ucma_message *request);

void ucma_request_receive(struct ucma_peer *peer, const struct ucma_message *request);

/* ---- capture.c: each does nothing without `anyverbs run --capture` ---- */

void ucma_capture(const struct ucma_id *id, const struct ucma_message *message, bool is_outgoing);

/* Unless its sender has recorded it. `id` is NULL if it is for none. */
void ucma_capture_arrival(const struct ucma_peer *peer, const struct ucma_id *id,
			  const struct ucma_message *message);
void ucma_capture_answer(const struct ucma_peer *peer, const struct ucma_message *question,
			 const struct ucma_message *answer);

/* ---- multicast.c ---- */

void ucma_group_leave(struct ucma_group *group);

/* ---- outage.c ---- */

void ucma_outage_watch(struct ucma_service *service);

/* Why nothing passes between two ports, or UCMA_NO_ERROR. */
enum ucma_cause ucma_path_trouble(const struct ucma_service *service, fab_port_id from,
				  fab_port_id to);

/* Looks at an id's path: before its first message, and after each fault. */
void ucma_path_note(struct ucma_id *id);

/* Whether that path has had an obstacle at any time since the last look. */
bool ucma_path_may_have_lost(const struct ucma_id *id);

/* Tells the ids of what has happened to their devices and paths since the last call. */
void ucma_outage_report(struct ucma_service *service);

/* ---- channel.c ---- */

extern const struct vfile_ops ucma_channel_ops;

#endif
