/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Everything that processes share. Change FAB_LAYOUT_VERSION with any of it. An update commits with
 * one store, so a process may be killed between any two instructions.
 */
#ifndef FABRIC_LAYOUT_H
#define FABRIC_LAYOUT_H

#include <pthread.h>
#include <stdatomic.h>

#include "softdev/fabric/control.h"
#include "softdev/fabric/stats.h"

enum {
	FAB_LAYOUT_VERSION = 4 << 8 | sizeof(void *),
	FAB_LINE = 64,
	FAB_LINE_PAIR = 128, /* CPUs fetch lines in pairs, so this keeps two writers apart */
	FAB_NODE_SIZE = 4096,
	FAB_ERRAND_BYTES = 2048,
	FAB_PACKET_BYTES = 16,
	FAB_MAX_FRAGMENT = 32 << 10,
	FAB_PSN_MASK = 0xffffff,
	FAB_CLAIM_CHAIN_BITS = 11,
	FAB_MLIDS = 0xffff - FAB_FIRST_MLID,
};

/* ---- The file "nodes": a header, then a slot for each process ---- */

/* Who takes a process's incoming packets. It is also the futex that its responder sleeps on. */
enum fab_attention {
	FAB_AWAKE,    /* the responder, which is running */
	FAB_SLEEPING, /* the responder, once woken */
	FAB_POLLED,   /* a thread that polls; the responder looks in at every tick */
};

enum fab_errand_kind {
	FAB_ERRAND_READ,
	FAB_ERRAND_WRITE,
	FAB_ERRAND_ADD,
	FAB_ERRAND_SWAP
};

/* A request that a region's owner touch it for us. */
struct fab_errand {
	_Atomic fab_node_id owner; /* not 0 while the request stands */
	enum fab_errand_kind kind;
	uint32_t key, size;
	uint64_t memory;
	bool succeeded;
	uint64_t data[FAB_ERRAND_BYTES / sizeof(uint64_t)];
};

struct fab_share_range {
	_Alignas(uint64_t) fab_node_id helper;
	uint16_t first, end; /* the blocks that nobody has claimed */
};

/* A long copy that a requester lets its target help with. */
struct fab_share {
	_Atomic struct fab_share_range left;
	_Atomic uint32_t helped; /* blocks that the helper has finished with */
	bool write, failed;
	uint32_t key, size;
	uint64_t local, remote; /* as the requester sees them */
};

/* Why a process works in another's slot. Different threads may do both at once. */
enum fab_visit {
	FAB_VISIT_SHARE,
	FAB_VISIT_ERRAND,
	FAB_VISIT_KINDS
};

enum fab_direction {
	FAB_SENT,
	FAB_RECEIVED
};

struct fab_node {
	_Alignas(FAB_NODE_SIZE) pthread_mutex_t life; /* robust; the responder holds it */
	_Atomic fab_node_id id;
	uint32_t generation;
	atomic_bool exiting;
	pid_t pid;
	char name[16];
	uint64_t cookie, cookie_address; /* whoever reads it there has found the right process */
	_Atomic uint64_t account;	 /* see fab_node_account() */

	_Alignas(FAB_LINE_PAIR) _Atomic uint32_t attention;
	atomic_bool new_links, new_errands;
	_Atomic fab_node_id offerer; /* the latest process to offer us a share */

	/* What this process is using of another's: a key's index << 32 | a QP number. */
	_Alignas(FAB_LINE_PAIR) _Atomic uint64_t holding;
	_Atomic uint32_t rounds; /* times that the responder has been through the lock */
	_Atomic uint32_t faults_seen;
	_Atomic fab_node_id visiting[FAB_VISIT_KINDS]; /* whose slot must not be reused yet */

	_Alignas(FAB_LINE_PAIR) struct fab_stats_stripe traffic[2]; /* by enum fab_direction */

	_Alignas(FAB_LINE_PAIR) struct fab_share share;

	_Alignas(FAB_LINE_PAIR) char stats_path[FAB_STATS_PATH_MAX];
	struct fab_errand errand;
};

struct fab_table_header {
	_Atomic uint32_t capacity; /* entries that have storage */
	_Atomic uint32_t cursor;
};

/* What `anyverbs fault` has set. A count of changes is odd while the fault stands. */
struct fab_faults {
	_Atomic uint32_t generation; /* moves on after every injection */
	_Atomic uint32_t port_changes, device_changes;
	_Atomic uint32_t loss_ppm, loss_seed, loss_changes;
	_Atomic uint32_t delay_us;
};

struct fab_shared {
	uint32_t version;	     /* first in every layout */
	_Atomic uint32_t node_count; /* slots that have storage */
	_Atomic uint32_t claims_generation;
	struct fab_table_header endpoints, keys, claims;
	struct fab_faults faults;
	_Alignas(FAB_LINE_PAIR) pthread_mutex_t claims_lock; /* robust */
	_Atomic uint32_t last_id;
	_Atomic uint64_t dropped[FAB_DROP_KINDS];
	/* Both under claims_lock. */
	_Atomic uint32_t claim_chains[1 << FAB_CLAIM_CHAIN_BITS];
	_Atomic uint64_t mlids_used[(FAB_MLIDS + 63) / 64]; /* some by groups that have ended */
	struct fab_node nodes[];
};

/* ---- The tables. An entry starts with its owner, and is free once that process is gone. ---- */

enum {
	FAB_XRC_SRQ = UINT8_MAX
};

/* The file "endpoints": what peers need to know of a QP or an XRC SRQ, indexed by its number. */
struct fab_endpoint {
	_Alignas(FAB_LINE_PAIR) _Atomic fab_node_id owner;
	uint8_t kind;		  /* enum fab_transport, or FAB_XRC_SRQ */
	_Atomic uint8_t state;	  /* enum ibv_qp_state */
	_Atomic uint8_t injected; /* enum fab_injection, until the owner has acted */

	bool answers; /* its own path leads back to this port */
	uint8_t path_mtu, min_rnr_timer, responder_resources;
	/* Odd while the peer may reach memory directly. It moves on when these fields change. */
	_Atomic uint32_t direct_ticket;
	uint32_t domain; /* the PD, or the XRC domain */
	uint32_t access;
	uint32_t peer_qpn, first_psn;
	void *local; /* the owner's struct fab_qp or struct fab_rq */

	_Alignas(FAB_LINE) uint32_t next_psn; /* a PSN counts messages */
	uint32_t next_offset;
	bool established;
};

enum fab_key_kind {
	FAB_REGION,
	FAB_NULL_REGION,
	FAB_WINDOW_1,
	FAB_WINDOW_2
};

/* The file "keys". A key is an index << 8 | a tag. */
struct fab_key {
	_Alignas(FAB_LINE) _Atomic fab_node_id owner;
	_Atomic uint32_t key; /* 0 unless valid */
	uint32_t pd, access;
	uint8_t kind;		  /* enum fab_key_kind */
	bool ordinary;		  /* a region that is neither null nor paged on demand */
	uint8_t tag;		  /* the latest, so that the entry's next key differs */
	_Atomic uint32_t windows; /* bound to this region */
	uint64_t iova, length;
	uint64_t memory; /* in the region's owner */
	union {
		struct fab_backing {
			uint64_t base; /* 0 unless the region lies in a buffer */
			int32_t fd;
			uint32_t inode;
		} buffer;
		struct {
			uint32_t region_key; /* 0 unless bound */
			uint32_t qpn;	     /* of a type 2 window */
		} window;
	};
};

enum fab_claim_kind {
	FAB_CLAIM_NONE,
	FAB_CLAIM_GROUP,      /* name: an MGID; value: its MLID */
	FAB_CLAIM_ATTACHMENT, /* name: an MGID */
	FAB_CLAIM_XRCD,	      /* name: a file; value: the domain's id */
	FAB_CLAIM_XRC_QP,     /* value: the QP's number */
};

/* The file "claims". */
struct fab_claim_entry {
	_Alignas(32) _Atomic fab_node_id owner;
	_Atomic uint32_t kind;
	uint32_t value;
	_Atomic uint32_t next; /* in the chain of its name, which only groups are on */
	union ibv_gid name;
};

/* ---- A link: the file "link.CONSUMER.PRODUCER", unlinked once both have mapped it ---- */

/* The responder's answer. It is written only on refusal, so success dirties no cache line. */
enum fab_verdict {
	FAB_ACCEPTED,
	FAB_NO_RECEIVE,	     /* detail: the RNR timer */
	FAB_NO_ANSWER,	     /* hardware would drop it; detail: enum fab_reason */
	FAB_INVALID_REQUEST, /* detail: enum fab_reason */
	FAB_ACCESS_ERROR,    /* detail: enum fab_fault */
	FAB_OPERATION_ERROR,
};

enum fab_packet_flags {
	FAB_PACKET_LAST = 1 << 0,
	FAB_PACKET_SOLICITED = 1 << 1,
	FAB_PACKET_WAKE = 1 << 2,    /* the producer waits to see this consumed */
	FAB_PACKET_SPILLED = 1 << 3, /* the payload is in the link's data area */
	FAB_PACKET_GLOBAL = 1 << 4,  /* a struct fab_address precedes the payload */
	FAB_PACKET_ACKNOWLEDGES = 1 << 5,
	FAB_PACKET_IN_STREAM = 1 << 6, /* many before it are unanswered, so more will follow */
};

/* A request. A read's or an atomic's response returns in the same place. */
struct fab_packet {
	_Alignas(FAB_LINE) uint16_t stamp; /* atomic: its index + 1, stored last */
	uint8_t opcode;			   /* enum ibv_wr_opcode */
	uint8_t flags;
	uint8_t verdict, detail;
	uint8_t transport;
	union {
		uint8_t path_mtu;
		uint8_t sl; /* of a datagram */
	};
	uint32_t dest_qpn;
	uint16_t src_qpn, srqn;
	union {
		uint32_t psn;
		uint32_t qkey; /* UD and SRD */
	};
	uint32_t length;      /* of the message */
	uint32_t size;	      /* of this fragment; 0 if the requester has placed the data itself */
	uint32_t immediate;   /* or the key to invalidate, or a flush's rights */
	uint64_t remote_addr; /* of the message */
	uint32_t rkey;
	uint32_t acknowledged; /* packets consumed from the opposite link */
	union {
		uint8_t bytes[FAB_PACKET_BYTES];
		struct {
			uint32_t at;	 /* in the data area */
			uint32_t offset; /* in the message */
		} spilled;
		uint64_t operands[2]; /* an atomic's compare or add, and swap */
	};
};

/* The packets follow, then the producer's notes on them, then the data area. */
struct fab_link_header {
	/*
	 * Both count packets consumed, which returns their slots and acknowledges them. The
	 * producer spins on the first, so storing it costs a cache miss, and it may lag. The
	 * second is exact, and is read only when the first has been still for a while.
	 */
	_Alignas(FAB_LINE_PAIR) _Atomic uint32_t announced;
	_Alignas(FAB_LINE_PAIR) _Atomic uint32_t consumed;
	/* While this stands still, the producer need not fetch its packets for verdicts. */
	_Alignas(FAB_LINE_PAIR) _Atomic uint32_t refusals;
};

_Static_assert(sizeof(struct fab_node) == FAB_NODE_SIZE, "a node fills its slot");
_Static_assert(sizeof(struct fab_key) == FAB_LINE, "a key check reads one line");
_Static_assert(sizeof(struct fab_packet) == FAB_LINE, "a small message crosses in one line");

#endif
