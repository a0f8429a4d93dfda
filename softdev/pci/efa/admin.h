/* SPDX-License-Identifier: BSD-2-Clause */
/* The admin commands of an EFA device, in version 0.1 of its interface. All is little-endian. */
#ifndef PCI_EFA_ADMIN_H
#define PCI_EFA_ADMIN_H

#include <assert.h>
#include <endian.h>
#include <linux/types.h>
#include <stdint.h>

enum efa_admin_opcode {
	EFA_CREATE_QP = 1,
	EFA_MODIFY_QP,
	EFA_QUERY_QP,
	EFA_DESTROY_QP,
	EFA_CREATE_AH,
	EFA_DESTROY_AH,
	EFA_REG_MR,
	EFA_DEREG_MR,
	EFA_CREATE_CQ,
	EFA_DESTROY_CQ,
	EFA_GET_FEATURE,
	EFA_SET_FEATURE,
	EFA_GET_STATS,
	EFA_ALLOC_PD,
	EFA_DEALLOC_PD,
	EFA_ALLOC_UAR,
	EFA_DEALLOC_UAR,
	EFA_CREATE_EQ,
	EFA_DESTROY_EQ,
	EFA_CREATE_COUNTER = 25,
	EFA_DESTROY_COUNTER,
	EFA_ATTACH_COUNTER,
	EFA_MODIFY_COUNTER,
	EFA_DETACH_COUNTER,
	EFA_OPCODES
};

enum efa_admin_status {
	EFA_ADMIN_OK,
	EFA_ADMIN_NO_RESOURCE,
	EFA_ADMIN_BAD_OPCODE,
	EFA_ADMIN_UNSUPPORTED,
	EFA_ADMIN_MALFORMED,
	EFA_ADMIN_BAD_PARAMETER,
	EFA_ADMIN_FAILED,
	EFA_ADMIN_BUSY,
};

enum {
	EFA_ADMIN_ENTRY_SIZE = 64, /* of commands, answers and asynchronous events */
	EFA_ADMIN_ID = 0xfff,

	EFA_ADMIN_PHASE = 0x01,
	EFA_ADMIN_HAS_BUFFER = 0x02,
	EFA_ADMIN_CHAINED = 0x04,
};

#pragma pack(push, 1)

struct efa_admin_buffer {
	__le32 length;
	__le64 address;
};

/* ---- Queues ---- */

enum {
	EFA_QP_UD = 1,
	EFA_QP_SRD = 2,

	EFA_QP_VIRTUAL_RINGS = 0x03,
	EFA_QP_UNSOLICITED_WRITES = 0x04,
	EFA_QP_LONG_IDS = 0x08,
};

struct efa_create_qp {
	__le16 pd;
	uint8_t type, flags;
	__le64 sq_address, rq_address;
	__le32 send_cq, recv_cq;
	__le32 sq_key, rq_key;
	__le32 sq_size, sq_depth, rq_size, rq_depth;
	__le16 uar;
	uint8_t service_level, reserved_59;
	__le32 reserved_60;
};

struct efa_qp_created {
	__le32 handle;
	__le16 number, reserved;
	__le16 send_sub_cq, recv_sub_cq;
	__le32 sq_doorbell, rq_doorbell, sq_offset;
};

enum {
	EFA_SETS_STATE = 0x01,
	EFA_SETS_CURRENT_STATE = 0x02,
	EFA_SETS_QKEY = 0x04,
	EFA_SETS_PSN = 0x08,
	EFA_SETS_DRAIN_EVENT = 0x10,
	EFA_SETS_RNR_RETRY = 0x20,
	EFA_SETS_ALL = 0x3f,
};

/* States have the numbers of enum ibv_qp_state. */
struct efa_modify_qp {
	__le32 mask, handle;
	__le32 state, current_state, qkey, psn;
	uint8_t drain_event, rnr_retry;
	__le16 reserved;
};

struct efa_qp_state {
	__le32 state, qkey, psn;
	uint8_t is_draining, rnr_retry;
};

enum {
	EFA_CQ_INTERRUPTS = 0x20, /* in flags */
	EFA_CQ_VIRTUAL_RING = 0x40,

	EFA_ENTRY_WORDS = 0x1f, /* in the format of a CQ or an EQ */
	EFA_CQ_REPORTS_GID = 0x20,
	EFA_CQ_LONG_IDS = 0x40,
};

struct efa_create_cq {
	uint8_t flags, format;
	__le16 depth, eq, reserved;
	__le64 address;
	__le32 key;
	__le16 sub_cqs, uar;
};

struct efa_cq_created {
	__le16 number, depth;
	__le32 doorbell, has_doorbell;
};

enum {
	EFA_EQ_COMPLETIONS = 1
};

struct efa_create_eq {
	__le16 depth;
	uint8_t vector, format;
	__le64 address;
	__le32 events, reserved;
};

struct efa_eqe {
	__le32 phase_and_type; /* type 0 is a completion */
	__le32 reserved_4;
	__le16 cq;
	uint8_t reserved_10[6];
};

/* ---- Addresses and memory ---- */

struct efa_create_ah {
	uint8_t gid[16];
	__le16 pd, reserved;
};

struct efa_destroy_ah {
	__le16 ah, pd;
};

enum {
	EFA_MR_PAGE_SHIFT = 0x3f,
	EFA_MR_PHYSICAL = 0x80,
	EFA_MR_RIGHTS = 0x07, /* the first three of IBV_ACCESS_* */

	/* A chained list's chunk points to so many blocks of page addresses, and then to the next.
	 */
	EFA_CHUNK_BLOCKS = 510,
	EFA_BLOCK_PAGES = 512,
};

struct efa_reg_mr {
	__le16 pd, reserved_6;
	union {
		__le64 pages[4];
		struct efa_admin_buffer list;
	};
	__le64 length;
	uint8_t flags, rights;
	__le16 reserved_50;
	__le32 page_count; /* Linux leaves it 0 */
	__le64 iova;
};

struct efa_mr_registered {
	__le32 lkey, rkey;
};

/* ---- Counters ---- */

/* Bits of a mask. The first eight are a success and an error of sends, receives, reads and writes.
 */
enum {
	EFA_COUNTER_EVENTS = 10
};

struct efa_create_counter {
	__le16 uar, reserved;
	__le64 address;
};

struct efa_attach_counter {
	__le32 handle;
	__le32 kind; /* 0, for a QP's events */
	__le32 qp, events;
};

struct efa_modify_counter {
	__le32 handle;
	__le64 adds; /* or else 0, to set */
	__le64 value;
};

/* ---- Features and statistics ---- */

enum efa_feature {
	EFA_FEATURE_DEVICE = 1,
	EFA_FEATURE_EVENT_GROUPS,
	EFA_FEATURE_NETWORK,
	EFA_FEATURE_QUEUES,
	EFA_FEATURE_HINTS,
	EFA_FEATURE_HOST,
	EFA_FEATURE_EQS,
	EFA_FEATURE_MORE_QUEUES = 9,
};

enum {
	EFA_CAN_READ = 0x001,
	EFA_CAN_RETRY_RNR = 0x002,
	EFA_CAN_WRITE = 0x008,
	EFA_CAN_WRITE_UNSOLICITED = 0x010,
	EFA_CAN_COUNT = 0x020,
	EFA_CAN_LONG_IDS = 0x400,

	EFA_GROUP_FATAL = 1,
	EFA_ALL_GROUPS = 0x1e, /* with warnings, notifications and signs of life */
};

struct efa_event_groups {
	__le32 supported, enabled;
};

struct efa_feature_request {
	struct efa_admin_buffer buffer;
	uint8_t reserved_16, feature;
	__le16 reserved_18;
	struct efa_event_groups groups;
};

struct efa_device_feature {
	__le64 features, page_sizes;
	__le32 firmware_version, admin_version, device_version;
	__le16 doorbell_bar;
	uint8_t physical_bits, virtual_bits;
	__le32 capabilities, max_rdma_size;
	__be64 guid;
	__le16 gigabits;
};

struct efa_queues_feature {
	__le32 max_qp, max_sq_depth, max_inline, max_rq_depth, max_cq, max_cq_depth;
	__le16 sub_cqs, min_sq_depth, max_send_sges, max_receive_sges;
	__le32 max_mr, max_mr_pages, max_pd, max_ah, max_sq_size;
	__le16 max_rdma_sges, max_batch;
};

struct efa_more_queues_feature {
	__le16 max_inline;
	uint8_t reserved[6];
	__le32 counter_events, max_counters;
	__le64 max_count;
};

struct efa_eqs_feature {
	__le32 max_eq, max_depth, events;
};

struct efa_network_feature {
	uint8_t gid[16];
	__le32 mtu;
};

/* In milliseconds. 0 leaves the driver's own. */
struct efa_hints_feature {
	__le16 register_timeout, watchdog_timeout, command_timeout, poll_interval;
};

enum efa_statistics {
	EFA_STATS_BASIC,
	EFA_STATS_MESSAGES,
	EFA_STATS_READS,
	EFA_STATS_WRITES,
	EFA_STATS_NETWORK,
};

struct efa_get_stats {
	struct efa_admin_buffer buffer;
	uint8_t kind, scope; /* scope 0 is the whole device */
	__le16 queue;
};

/* ---- Entries ---- */

struct efa_admin_request {
	__le16 id;
	uint8_t opcode, flags;
	union {
		uint8_t bytes[EFA_ADMIN_ENTRY_SIZE - 4];
		__le32 handle; /* a 16-bit number is followed by zeros */
		struct efa_create_qp create_qp;
		struct efa_modify_qp modify_qp;
		struct efa_create_cq create_cq;
		struct efa_create_eq create_eq;
		struct efa_create_ah create_ah;
		struct efa_destroy_ah destroy_ah;
		struct efa_reg_mr reg_mr;
		struct efa_create_counter create_counter;
		struct efa_attach_counter attach_counter;
		struct efa_modify_counter modify_counter;
		struct efa_feature_request feature;
		struct efa_get_stats get_stats;
	};
};

struct efa_admin_answer {
	__le16 id;
	uint8_t status, flags;
	__le32 reserved;
	union {
		__le64 counts[7];
		__le32 handle;
		struct efa_qp_created qp;
		struct efa_qp_state qp_state;
		struct efa_cq_created cq;
		struct efa_mr_registered mr;
		struct efa_device_feature device;
		struct efa_queues_feature queues;
		struct efa_more_queues_feature more_queues;
		struct efa_eqs_feature eqs;
		struct efa_network_feature network;
		struct efa_hints_feature hints;
		struct efa_event_groups groups;
	};
};

struct efa_async_event {
	__le16 group, syndrome;
	__le32 phase;
	uint8_t rest[EFA_ADMIN_ENTRY_SIZE - 8];
};

#pragma pack(pop)

static_assert(sizeof(struct efa_admin_request) == EFA_ADMIN_ENTRY_SIZE, "device format");
static_assert(sizeof(struct efa_admin_answer) == EFA_ADMIN_ENTRY_SIZE, "device format");
static_assert(sizeof(struct efa_create_qp) == 60 && sizeof(struct efa_reg_mr) == 60,
	      "device format");
static_assert(sizeof(struct efa_queues_feature) == 56 && sizeof(struct efa_eqe) == 16,
	      "device format");

#endif
