/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The RDMA connection manager: from IP or InfiniBand addresses to connected QPs and multicast
 * groups. Link with -lrdmacm. See rdma_conn(3anyverbs) and docs/multicast.md.
 *
 * Unless noted, a call returns 0, or -1 with errno set. A call that "raises" an event does so on
 * the id's channel. On a synchronous id it waits instead, fails if the event reports a failure,
 * and leaves the event in id->event until the next such call.
 */
#ifndef RDMA_CMA_H
#define RDMA_CMA_H

#include <infiniband/sa.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <sys/socket.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices ---- */

/*
 * The contexts that id->verbs may point to, ending in NULL, so that a PD or CQ can be made before
 * any id. They belong to the library. A device that cannot be opened is left out, and tried again
 * by the next call. num_devices may be NULL.
 */
struct ibv_context **rdma_get_devices(int *num_devices);
void rdma_free_devices(struct ibv_context **list);

/* ---- Channels and ids ---- */

struct rdma_event_channel {
	int fd; /* readable while an event waits; takes O_NONBLOCK */
};

/* Each has its own 65,536 ports, which are not those of the sockets of the same name. */
enum rdma_port_space {
	RDMA_PS_IPOIB = 0x0002, /* datagrams, with the Q_Key and groups of IP over InfiniBand */
	RDMA_PS_TCP = 0x0106,	/* reliable connections */
	RDMA_PS_UDP = 0x0111,	/* datagrams */
	RDMA_PS_IB = 0x013F,	/* any QP type */
};

/* The Q_Key of datagram QPs and groups outside RDMA_PS_IPOIB. */
#define RDMA_UDP_QKEY 0x01234567

/* An InfiniBand service id (sockaddr_ib.sib_sid) is a port space above a 16-bit port. */
#define RDMA_IB_IP_PORT_MASK 0x000000000000FFFFULL
#define RDMA_IB_IP_PS_MASK 0xFFFFFFFFFFFF0000ULL
#define RDMA_IB_IP_PS_TCP 0x0000000001060000ULL
#define RDMA_IB_IP_PS_UDP 0x0000000001110000ULL
#define RDMA_IB_PS_IB 0x00000000013F0000ULL

struct rdma_ib_addr {
	union ibv_gid sgid, dgid;
	__be16 pkey;
};

struct rdma_addr {
	union { /* this end */
		struct sockaddr src_addr;
		struct sockaddr_in src_sin;
		struct sockaddr_in6 src_sin6;
		struct sockaddr_storage src_storage;
	};
	union { /* the peer */
		struct sockaddr dst_addr;
		struct sockaddr_in dst_sin;
		struct sockaddr_in6 dst_sin6;
		struct sockaddr_storage dst_storage;
	};
	union { /* both, as the fabric knows them */
		struct rdma_ib_addr ibaddr;
	} addr;
};

struct rdma_route {
	struct rdma_addr addr;
	struct ibv_sa_path_rec *path_rec; /* num_paths entries; iWARP has none */
	int num_paths;
};

/* One end of a conversation, as a socket is. */
struct rdma_cm_id {
	struct ibv_context *verbs; /* NULL until an address ties the id to a device */
	struct rdma_event_channel *channel;
	void *context;	   /* the caller's; a listener passes it on to its requests */
	struct ibv_qp *qp; /* the library moves this QP through its states */
	struct rdma_route route;
	enum rdma_port_space ps;
	uint8_t port_num;	     /* the device's port */
	struct rdma_cm_event *event; /* a synchronous id's latest; the library acknowledges it */
	/* The next four are set only where the library made the CQ. */
	struct ibv_comp_channel *send_cq_channel;
	struct ibv_cq *send_cq;
	struct ibv_comp_channel *recv_cq_channel;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
	struct ibv_pd *pd; /* of the QP or SRQ; before that, the device's default */
	enum ibv_qp_type qp_type;
};

/* Returns NULL with errno set on failure: ENODEV where there is no device. */
struct rdma_event_channel *rdma_create_event_channel(void);
/* Destroy its ids first. */
void rdma_destroy_event_channel(struct rdma_event_channel *channel);

/* With a NULL channel the id is synchronous, and costs a descriptor. */
int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		   enum rdma_port_space ps);
/* Cancels, disconnects and leaves groups. Waits until the id's events are acknowledged. */
int rdma_destroy_id(struct rdma_cm_id *id);
/* Moves the id with its unread events; NULL makes it synchronous. Waits as rdma_destroy_id(). */
int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel);

/* level */
enum {
	RDMA_OPTION_ID = 0,
	RDMA_OPTION_IB = 1
};

/* optname at RDMA_OPTION_ID */
enum {
	RDMA_OPTION_ID_TOS = 0,		/* uint8_t, the IP type of service */
	RDMA_OPTION_ID_REUSEADDR = 1,	/* int; ids that do not listen may share a port */
	RDMA_OPTION_ID_AFONLY = 2,	/* int; an IPv6 wildcard does not answer IPv4 */
	RDMA_OPTION_ID_ACK_TIMEOUT = 3, /* uint8_t n, for 4.096 us times 2 to the n */
};

/* optname at RDMA_OPTION_IB */
enum {
	RDMA_OPTION_IB_PATH = 1, /* array of ibv_path_data; replaces rdma_resolve_route() */
};

int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen);

/* ---- Events ---- */

enum rdma_cm_event_type {
	RDMA_CM_EVENT_ADDR_RESOLVED = 0,
	RDMA_CM_EVENT_ADDR_ERROR = 1,
	RDMA_CM_EVENT_ROUTE_RESOLVED = 2,
	RDMA_CM_EVENT_ROUTE_ERROR = 3,
	RDMA_CM_EVENT_CONNECT_REQUEST = 4,  /* id is new, and the caller's to destroy */
	RDMA_CM_EVENT_CONNECT_RESPONSE = 5, /* only without id->qp; see rdma_establish() */
	RDMA_CM_EVENT_CONNECT_ERROR = 6,
	RDMA_CM_EVENT_UNREACHABLE = 7,
	RDMA_CM_EVENT_REJECTED = 8,
	RDMA_CM_EVENT_ESTABLISHED = 9,
	RDMA_CM_EVENT_DISCONNECTED = 10,
	RDMA_CM_EVENT_DEVICE_REMOVAL = 11, /* destroy the id and all else on its device */
	RDMA_CM_EVENT_MULTICAST_JOIN = 12,
	RDMA_CM_EVENT_MULTICAST_ERROR = 13,
	RDMA_CM_EVENT_ADDR_CHANGE = 14,
	RDMA_CM_EVENT_TIMEWAIT_EXIT = 15, /* no packet of the old connection is left in flight */
	RDMA_CM_EVENT_ADDRINFO_RESOLVED = 16,
	RDMA_CM_EVENT_ADDRINFO_ERROR = 17,
	RDMA_CM_EVENT_USER = 18,
	RDMA_CM_EVENT_INTERNAL = 19, /* never delivered */
};

/* "as many as the device and the peer allow" */
enum {
	RDMA_MAX_RESP_RES = 0xFF,
	RDMA_MAX_INIT_DEPTH = 0xFF
};

struct rdma_conn_param {
	const void *private_data; /* arrives padded with zeros to the transport's limit */
	uint8_t private_data_len;
	uint8_t responder_resources; /* reads and atomics that this end serves at once */
	uint8_t initiator_depth;     /* reads and atomics that this end issues at once */
	uint8_t flow_control;
	uint8_t retry_count;	 /* 0 to 7; the connecting end chooses for both */
	uint8_t rnr_retry_count; /* 0 to 7, for the peer's sends; 7 is for ever */
	uint8_t srq;		 /* these two describe a QP that the caller manages */
	uint32_t qp_num;
};

/* Where to send datagrams. After a join, private_data is the join's context. */
struct rdma_ud_param {
	const void *private_data;
	uint8_t private_data_len;
	struct ibv_ah_attr ah_attr;
	uint32_t qp_num, qkey;
};

struct rdma_cm_event {
	struct rdma_cm_id *id;
	struct rdma_cm_id *listen_id; /* for a request */
	enum rdma_cm_event_type event;
	int status; /* 0, a negative errno, or the transport's positive reason */
	union {
		struct rdma_conn_param conn;
		struct rdma_ud_param ud;
		uint64_t arg; /* of RDMA_CM_EVENT_USER */
	} param;
};

/* Waits for an event, or fails with EAGAIN if the channel is non-blocking. */
int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event);
/* Frees an event and its private data. Each event needs this once. */
int rdma_ack_cm_event(struct rdma_cm_event *event);
/* Raises RDMA_CM_EVENT_USER, to wake a reader for instance. Needs a kernel newer than 6.12. */
int rdma_write_cm_event(struct rdma_cm_id *id, enum rdma_cm_event_type event, int status,
			uint64_t arg);
const char *rdma_event_str(enum rdma_cm_event_type event);

/* ---- Addresses ---- */

/* Takes a port (any free one for 0) and, unless addr is a wildcard, the address's device. */
int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr);
/* Finds the device that reaches dst_addr. src_addr may be NULL. Raises ADDR_RESOLVED or _ERROR. */
int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
		      int timeout_ms);
/* Finds a path to the resolved address. Raises ROUTE_RESOLVED or ROUTE_ERROR. */
int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms);

/* In network order, or 0 while there is none. */
__be16 rdma_get_src_port(struct rdma_cm_id *id);
__be16 rdma_get_dst_port(struct rdma_cm_id *id);

static inline struct sockaddr *rdma_get_local_addr(struct rdma_cm_id *id)
{
	return (struct sockaddr *)&id->route.addr.src_storage;
}

static inline struct sockaddr *rdma_get_peer_addr(struct rdma_cm_id *id)
{
	return (struct sockaddr *)&id->route.addr.dst_storage;
}

#define RAI_PASSIVE 0x00000001	   /* the result is an address to listen on */
#define RAI_NUMERICHOST 0x00000002 /* node is not a name */
#define RAI_NOROUTE 0x00000004	   /* look for no path */
#define RAI_FAMILY 0x00000008	   /* read node as ai_family; for AF_IB it is a GID */
#define RAI_SA 0x00000010	   /* ask the subnet administrator for service */
#define RAI_DNS 0x00000020	   /* ask getaddrinfo(), which is the default */

struct rdma_addrinfo {
	int ai_flags, ai_family, ai_qp_type, ai_port_space;
	socklen_t ai_src_len, ai_dst_len;
	struct sockaddr *ai_src_addr, *ai_dst_addr;
	char *ai_src_canonname, *ai_dst_canonname;
	size_t ai_route_len;
	void *ai_route; /* array of ibv_path_data */
	size_t ai_connect_len;
	void *ai_connect; /* goes ahead of the private data of rdma_connect() */
	struct rdma_addrinfo *ai_next;
};

/* As getaddrinfo(). Returns 0, an EAI_ code, or -1 with errno set. */
int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **res);
void rdma_freeaddrinfo(struct rdma_addrinfo *res);
/* The same lookup in the background. Raises ADDRINFO_RESOLVED or ADDRINFO_ERROR. */
int rdma_resolve_addrinfo(struct rdma_cm_id *id, const char *node, const char *service,
			  const struct rdma_addrinfo *hints);
/* A copy of that lookup's result, for rdma_freeaddrinfo(). */
int rdma_query_addrinfo(struct rdma_cm_id *id, struct rdma_addrinfo **info);

/* ---- Queue pairs ---- */

/*
 * Makes id->qp, ready for receives, and for sends too if it is UD. A NULL pd means id->pd. A
 * missing CQ is made, with a completion channel, and stored in qp_init_attr: clear it before
 * reusing the attributes. The id needs a device.
 */
int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr);
int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr);
/* Also destroys the CQs that were made for it. */
void rdma_destroy_qp(struct rdma_cm_id *id);

/* For a QP that the caller manages: what ibv_modify_qp() needs to enter qp_attr->qp_state. */
int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask);
/* For such a QP: the vendor options to offer the peer, and those that the peer offered. */
int rdma_set_local_ece(struct rdma_cm_id *id, struct ibv_ece *ece);
int rdma_get_remote_ece(struct rdma_cm_id *id, struct ibv_ece *ece);

/* ---- Connections ---- */

/* Each request raises CONNECT_REQUEST. backlog bounds the unread ones; 0 is the system's limit. */
int rdma_listen(struct rdma_cm_id *id, int backlog);
/* Waits for a synchronous listener's next request, which (*id)->event describes. */
int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id);
/*
 * Connects over a resolved route or, for a datagram id, asks for the listener's QP. Raises
 * ESTABLISHED, CONNECT_RESPONSE, REJECTED, UNREACHABLE or CONNECT_ERROR. conn_param may be NULL.
 */
int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param);
/* Answers a request, on the request's id. Raises ESTABLISHED unless it is a datagram id. */
int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param);
int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len);
/* Rejects with the reason "vendor option not supported". */
int rdma_reject_ece(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len);
/* Answers CONNECT_RESPONSE once the caller's QP is ready, which gives the peer ESTABLISHED. */
int rdma_establish(struct rdma_cm_id *id);
/* Pass on IBV_EVENT_COMM_EST: data came before the peer's confirmation, which may be lost. */
int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event);
/* Flushes id->qp. Both ends call it, and both get DISCONNECTED. */
int rdma_disconnect(struct rdma_cm_id *id);

/*
 * A synchronous id for res: bound if res is passive, otherwise resolved and ready to connect. With
 * qp_init_attr it has a QP, or gives one to each id that rdma_get_request() returns.
 */
int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *qp_init_attr);
/* Destroys the id with its QP and SRQ. */
void rdma_destroy_ep(struct rdma_cm_id *id);

/* ---- Multicast ---- */

enum rdma_cm_mc_join_flags {
	RDMA_MC_JOIN_FLAG_FULLMEMBER = 0,
	RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER = 1, /* may create the group, and hears nothing */
	RDMA_MC_JOIN_FLAG_RESERVED = 2,
};

enum rdma_cm_join_mc_attr_mask {
	RDMA_CM_JOIN_MC_ATTR_ADDRESS = 0x1,
	RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS = 0x2,
	RDMA_CM_JOIN_MC_ATTR_RESERVED = 0x4,
};

struct rdma_cm_join_mc_attr_ex {
	uint32_t comp_mask;  /* both ADDRESS and JOIN_FLAGS */
	uint32_t join_flags; /* one value, not a set */
	struct sockaddr *addr;
};

/*
 * For a datagram id that has a device. Raises MULTICAST_JOIN or MULTICAST_ERROR. Reading the join
 * event attaches id->qp, so create the QP before that.
 */
int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, void *context);
int rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *mc_join_attr,
			   void *context);
/* Undoes the newest join of exactly addr. Waits until that join's events are acknowledged. */
int rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr);

#ifdef __cplusplus
}
#endif

#endif
