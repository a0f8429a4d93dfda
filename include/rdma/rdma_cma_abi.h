/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The commands of /dev/infiniband/rdma_cm under rdma-core's names, for programs that write them
 * themselves. Unlike the kernel's <rdma/rdma_user_cm.h>, this can be included beside
 * <rdma/rdma_cma.h>, and each request contains its header.
 */
#ifndef RDMA_CMA_ABI_H
#define RDMA_CMA_ABI_H

#include <infiniband/sa.h>
#include <netinet/in.h>
#include <rdma/ib_user_sa.h>
#include <rdma/ib_user_verbs.h>

#define RDMA_MAX_PRIVATE_DATA 256
#define UCMA_IB_SERVICE_NAME_SIZE 64

/* What /sys/class/misc/rdma_cm/abi_version may say. */
#define RDMA_USER_CM_MAX_ABI_VERSION 4
#define RDMA_USER_CM_MIN_ABI_VERSION 3

/* in counts the bytes after the header, and out the room at the request's response address. */
#define VB_UCMA_HEADER                                                                             \
	__u32 cmd;                                                                                 \
	__u16 in, out

struct ucma_abi_cmd_hdr {
	VB_UCMA_HEADER;
};

/* Ids */

enum {
	UCMA_CMD_CREATE_ID = 0,
	UCMA_CMD_DESTROY_ID = 1,
	UCMA_CMD_GET_OPTION = 13,
	UCMA_CMD_SET_OPTION = 14,
	UCMA_CMD_MIGRATE_ID = 18,
};

struct ucma_abi_create_id {
	VB_UCMA_HEADER;
	__u64 uid; /* returned in the id's events */
	__u64 response;
	__u16 ps;
	__u8 qp_type, reserved[5];
};

struct ucma_abi_create_id_resp {
	__u32 id;
};

struct ucma_abi_destroy_id {
	VB_UCMA_HEADER;
	__u64 response;
	__u32 id, reserved;
};

struct ucma_abi_destroy_id_resp {
	__u32 events_reported;
};

struct ucma_abi_set_option {
	VB_UCMA_HEADER;
	__u64 optval;
	__u32 id, level, optname, optlen;
};

/* Written to the new channel; fd is the old one. */
struct ucma_abi_migrate_id {
	VB_UCMA_HEADER;
	__u64 response;
	__u32 id, fd;
};

struct ucma_abi_migrate_resp {
	__u32 events_reported;
};

/* Addresses and routes. The _IP commands are older, and have no room for AF_IB. */

enum {
	UCMA_CMD_BIND_IP = 2,
	UCMA_CMD_RESOLVE_IP = 3,
	UCMA_CMD_RESOLVE_ROUTE = 4,
	UCMA_CMD_BIND = 20,
	UCMA_CMD_RESOLVE_ADDR = 21,
	UCMA_CMD_RESOLVE_IB_SERVICE = 23,
};

struct ucma_abi_bind_ip {
	VB_UCMA_HEADER;
	__u64 response;
	struct sockaddr_in6 addr;
	__u32 id;
};

struct ucma_abi_bind {
	VB_UCMA_HEADER;
	__u32 id;
	__u16 addr_size, reserved;
	struct sockaddr_storage addr;
};

struct ucma_abi_resolve_ip {
	VB_UCMA_HEADER;
	struct sockaddr_in6 src_addr, dst_addr;
	__u32 id, timeout_ms;
};

struct ucma_abi_resolve_addr {
	VB_UCMA_HEADER;
	__u32 id, timeout_ms;
	__u16 src_size, dst_size;
	__u32 reserved;
	struct sockaddr_storage src_addr, dst_addr;
};

struct ucma_abi_resolve_route {
	VB_UCMA_HEADER;
	__u32 id, timeout_ms;
};

enum {
	UCMA_IB_SERVICE_FLAG_ID = 1,
	UCMA_IB_SERVICE_FLAG_NAME = 2,
};

struct ucma_abi_ib_service {
	__u64 service_id;
	__u8 service_name[UCMA_IB_SERVICE_NAME_SIZE];
	__u32 flags, reserved;
};

struct ucma_abi_resolve_ib_service {
	VB_UCMA_HEADER;
	__u32 id;
	struct ucma_abi_ib_service ibs;
};

/* Queries */

enum {
	UCMA_CMD_QUERY_ROUTE = 5,
	UCMA_CMD_INIT_QP_ATTR = 11,
	UCMA_CMD_QUERY = 19,
};

/* The option of a UCMA_CMD_QUERY, which chooses its response. */
enum {
	UCMA_QUERY_ADDR = 0,
	UCMA_QUERY_PATH = 1,
	UCMA_QUERY_GID = 2,
	UCMA_QUERY_IB_SERVICE = 3,
};

struct ucma_abi_query {
	VB_UCMA_HEADER;
	__u64 response;
	__u32 id, option;
};

struct ucma_abi_query_route_resp {
	__be64 node_guid;
	struct ib_user_path_rec ib_route[2];
	struct sockaddr_in6 src_addr, dst_addr;
	__u32 num_paths;
	__u8 port_num, reserved[3];
	__u32 ibdev_index, reserved1;
};

/* Also answers UCMA_QUERY_GID, with AF_IB addresses. */
struct ucma_abi_query_addr_resp {
	__be64 node_guid;
	__u8 port_num, reserved;
	__be16 pkey;
	__u16 src_size, dst_size;
	struct sockaddr_storage src_addr, dst_addr;
	__u32 ibdev_index, reserved1;
};

struct ucma_abi_query_path_resp {
	__u32 num_paths, reserved;
	struct ibv_path_data path_data[0];
};

struct ucma_user_service_rec {
	__be64 id;
	__u8 gid[16];
	__be16 pkey;
	__u8 reserved[2];
	__be32 lease;
	__u8 key[16], name[64], data_8[16];
	__be16 data_16[8];
	__be32 data_32[4];
	__be64 data_64[2];
};

struct ucma_abi_query_ib_service_resp {
	__u32 num_service_recs;
	struct ucma_user_service_rec recs[];
};

/* The response is a struct ib_uverbs_qp_attr. */
struct ucma_abi_init_qp_attr {
	VB_UCMA_HEADER;
	__u64 response;
	__u32 id, qp_state;
};

/* Connections */

enum {
	UCMA_CMD_CONNECT = 6,
	UCMA_CMD_LISTEN = 7,
	UCMA_CMD_ACCEPT = 8,
	UCMA_CMD_REJECT = 9,
	UCMA_CMD_DISCONNECT = 10,
	UCMA_CMD_NOTIFY = 15,
};

struct ucma_abi_conn_param {
	__u32 qp_num, reserved;
	__u8 private_data[RDMA_MAX_PRIVATE_DATA], private_data_len;
	__u8 srq, responder_resources, initiator_depth;
	__u8 flow_control, retry_count, rnr_retry_count;
	__u8 valid; /* 0 in the accept with which a client confirms its connection */
};

struct ucma_abi_ece {
	__u32 vendor_id, attr_mod;
};

struct ucma_abi_connect {
	VB_UCMA_HEADER;
	struct ucma_abi_conn_param conn_param;
	__u32 id, reserved;
	struct ucma_abi_ece ece;
};

struct ucma_abi_listen {
	VB_UCMA_HEADER;
	__u32 id, backlog;
};

struct ucma_abi_accept {
	VB_UCMA_HEADER;
	__u64 uid;
	struct ucma_abi_conn_param conn_param;
	__u32 id, reserved;
	struct ucma_abi_ece ece;
};

struct ucma_abi_reject {
	VB_UCMA_HEADER;
	__u32 id;
	__u8 private_data_len, reason, reserved[2];
	__u8 private_data[RDMA_MAX_PRIVATE_DATA];
};

struct ucma_abi_disconnect {
	VB_UCMA_HEADER;
	__u32 id;
};

struct ucma_abi_notify {
	VB_UCMA_HEADER;
	__u32 id, event;
};

/* Groups. A join is answered as a new id is, and a leave has the form of a destroy. */

enum {
	UCMA_CMD_JOIN_IP_MCAST = 16,
	UCMA_CMD_LEAVE_MCAST = 17,
	UCMA_CMD_JOIN_MCAST = 22,
};

struct ucma_abi_join_ip_mcast {
	VB_UCMA_HEADER;
	__u64 response, uid;
	struct sockaddr_in6 addr;
	__u32 id;
};

struct ucma_abi_join_mcast {
	VB_UCMA_HEADER;
	__u64 response, uid;
	__u32 id;
	__u16 addr_size, join_flags;
	struct sockaddr_storage addr;
};

/* Events */

enum {
	UCMA_CMD_GET_EVENT = 12,
	UCMA_CMD_WRITE_CM_EVENT = 24,
};

struct ucma_abi_ud_param {
	__u32 qp_num, qkey;
	struct ib_uverbs_ah_attr ah_attr;
	__u8 private_data[RDMA_MAX_PRIVATE_DATA], private_data_len;
	__u8 reserved[7], reserved2[4];
};

struct ucma_abi_get_event {
	VB_UCMA_HEADER;
	__u64 response;
};

struct ucma_abi_event_resp {
	__u64 uid; /* the group's, in a multicast event */
	__u32 id, event, status;
	union {
		struct ucma_abi_conn_param conn;
		struct ucma_abi_ud_param ud;
		__u32 arg32[2];
	} param;
	struct ucma_abi_ece ece;
};

struct ucma_abi_write_cm_event {
	VB_UCMA_HEADER;
	__u32 id, reserved, event, status;
	union {
		struct ucma_abi_conn_param conn;
		struct ucma_abi_ud_param ud;
		__u64 arg;
	} param;
};

#undef VB_UCMA_HEADER

#endif
