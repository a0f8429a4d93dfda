/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The fabric moves data between the processes of one user, as one shared adapter would. This is
 * its control interface, for softdev; queues.h is its data path. docs/architecture.md explains it.
 *
 * Calls that return int give 0 or a positive errno, and have explained the failure. The caller has
 * already checked arguments against the device's limits and keeps objects alive while others use
 * them. Every call is thread safe. Callbacks run on any thread with the fabric locked: they must
 * not block and must not call the fabric.
 */
#ifndef FABRIC_FABRIC_H
#define FABRIC_FABRIC_H

#include <infiniband/verbs.h> /* for its types alone */
#include <stdbool.h>
#include <stdint.h>

#include "common/list.h"

#pragma GCC visibility push(default)

enum {
	FAB_MAX_NODES = 1024,
	FAB_FIRST_QPN = 16,
	FAB_MAX_QP = 0xffff - FAB_FIRST_QPN, /* with XRC SRQs, over all processes */
	FAB_MAX_KEYS = 1 << 21,		     /* regions and windows, over all processes */
	FAB_MAX_CLAIMS = 1 << 16,	     /* multicast joins and attachments, and XRC handles */
	FAB_MAX_SGE = 30,
	FAB_MAX_INLINE = 512,
	FAB_MAX_MESSAGE = 1 << 30,
	FAB_MTU = 4096,
	FAB_JUMBO_MTU = 8928,
	FAB_MULTICAST_QPN = 0xffffff,
	FAB_FIRST_MLID = 0xc000,
};

/* ---- Which fabric. These work before fab_attach(). ---- */

struct fab_identity {
	bool ethernet; /* RoCE v2, not InfiniBand */
	uint16_t lid;  /* 0 on Ethernet */
	uint64_t guid; /* host order */
};

/* From the environment, the user and this boot of the machine; the same for all who meet. */
const struct fab_identity *fab_identity(void);

/* 1 to 48 letters, digits, '_', '-' or '.', not starting with '.'. */
bool fab_name_is_valid(const char *name);

/* Removes what this user's killed processes left of fabrics that nobody uses now. */
void fab_sweep(void);

/* What `anyverbs fault` has done to the device. */
struct fab_device_state {
	bool port_down, removed; /* removal takes the port down too */
	uint32_t removals;
};

struct fab_device_state fab_device_state(void);

/* ---- Membership. Everything below needs an attached process. ---- */

/*
 * Counted: the first call joins the fabric and starts the responder thread, the last detach leaves.
 * A forked child starts detached. Objects that it inherited refuse work and must not be destroyed.
 */
int fab_attach(void);
void fab_detach(void);

/* A process on the fabric. An id is not reused; id % FAB_MAX_NODES is unique among the living. */
typedef uint32_t fab_node_id;

/* 0 while detached. */
fab_node_id fab_self(void);

/* Two loads. False after exit, exec, kill or the last detach. */
bool fab_node_is_alive(fab_node_id node);

/* A word that all may change. It outlasts the node, so its value must say whose it is. */
_Atomic uint64_t *fab_node_account(fab_node_id node);

/* The fabric's folder, which only its user can enter. Its files go with the last process. */
const char *fab_folder(void);

/* A number that no other call on this fabric gives, never 0: names a PD, for one. */
uint32_t fab_unique_id(void);

/* For `anyverbs run --stats`: one end of an rdma_cm connection is established. */
void fab_count_connection(void);

enum fab_drop {
	FAB_DROP_NO_RECEIVE, /* an unreliable message found no posted receive */
	FAB_DROP_STALLED,    /* its target process was not taking messages */
	FAB_DROP_BAD_QKEY,
	FAB_DROP_INJECTED,
	FAB_DROP_OTHER, /* no such QP, a QP not ready, a bad key */
	FAB_DROP_KINDS
};

/* Unreliable messages lost on the whole fabric so far. Gives 0 while detached. */
uint64_t fab_dropped(enum fab_drop kind);

/* ---- Memory. A key works in every process, until it is freed or its maker dies. ---- */

struct fab_region_attr {
	uint32_t pd;
	unsigned int access; /* IBV_ACCESS_*; with ON_DEMAND the memory need not be mapped */
	bool null;	     /* reads give zeros, writes vanish */
	void *memory;
	uint64_t length;
	uint64_t iova; /* the address by which work requests name memory[0] */
};

/* The key serves as lkey and rkey. */
int fab_region_register(const struct fab_region_attr *attr, uint32_t *key);

/* For a caller that chooses the key's low byte. */
int fab_region_register_tagged(const struct fab_region_attr *attr, uint8_t tag, uint32_t *key);

/* Any process may call. On return nothing touches the memory. EBUSY while a window is bound. */
int fab_region_deregister(uint32_t key);

/* Changes a region of this process, and keeps its key. EBUSY while a window is bound. */
int fab_region_replace(uint32_t key, const struct fab_region_attr *attr);

int fab_window_alloc(uint32_t pd, enum ibv_mw_type type, uint32_t *key);
void fab_window_free(uint32_t key); /* the key that fab_window_alloc() gave */

/*
 * Memory that peers map, so that RDMA on any region inside it is a plain copy. It is zeroed, and
 * costs a descriptor. The caller explains a failure, since other memory may serve instead.
 */
int fab_buffer_alloc(size_t size, void **memory);
void fab_buffer_free(void *memory); /* it lasts until its regions are gone */

/* ---- Addresses ---- */

struct fab_address {
	union ibv_gid sgid, dgid; /* if global */
	uint32_t flow_label;
	uint16_t dlid;
	uint8_t sl, hop_limit, traffic_class;
	bool global;
	bool multicast;
	bool reachable; /* multicast, or the LID and GID are this port's own */
};

/* ---- Queues ---- */

struct fab_events {
	void (*raise)(void *cookie, enum ibv_event_type event);
	void *cookie;
};

/* Hears IBV_EVENT_PORT_ERR, _PORT_ACTIVE and _DEVICE_FATAL. A forked child has no watchers. */
struct fab_watcher {
	struct fab_events events;
	struct list entry;
};

void fab_watch(struct fab_watcher *watcher);
void fab_unwatch(struct fab_watcher *watcher);

struct fab_completion;
struct fab_cq;
struct fab_rq;
struct fab_qp;

struct fab_cq_attr {
	uint32_t depth;
	bool ignore_overrun;
	bool timestamps; /* CLOCK_MONOTONIC, in nanoseconds */
	struct fab_events events;
	void (*notify)(void *cookie); /* the completion event; gets events.cookie; may be NULL */
	/* For a model that writes its own entries: takes the ring's place. False if it is full. */
	bool (*deliver)(void *cookie, const struct fab_completion *completion);
};

int fab_cq_create(const struct fab_cq_attr *attr, struct fab_cq **cq);
void fab_cq_destroy(struct fab_cq *cq);

/* The consumer must keep out meanwhile. EINVAL if more than depth completions wait. */
int fab_cq_resize(struct fab_cq *cq, uint32_t depth);
void fab_cq_moderate(struct fab_cq *cq, uint16_t count, uint16_t period_us);

struct fab_srq_attr {
	uint32_t pd;
	uint32_t depth, max_sge;
	struct fab_events events;
	uint32_t xrcd;		      /* 0, or an XRC domain's id */
	struct fab_cq *cq;	      /* with xrcd */
	void (*refill)(void *cookie); /* as a QP's */
};

int fab_srq_create(const struct fab_srq_attr *attr, struct fab_rq **srq);
void fab_srq_destroy(struct fab_rq *srq);
uint32_t fab_srq_number(const struct fab_rq *srq); /* of an XRC SRQ */
void fab_srq_set_limit(struct fab_rq *srq, uint32_t limit);
uint32_t fab_srq_limit(const struct fab_rq *srq); /* 0 once it has fired */

enum fab_transport {
	FAB_RC,
	FAB_UC,
	FAB_UD,
	FAB_XRC_SEND,
	FAB_XRC_RECV,
	/*
	 * Reliable, with no connection: each send, write or read names its target. An error fails
	 * the request and neither QP. A target that is missing, is not ready or has another Q_Key
	 * gives IBV_WC_REM_INV_RD_REQ_ERR; an address elsewhere gives IBV_WC_RESP_TIMEOUT_ERR.
	 */
	FAB_SRD,
	/*
	 * Dynamic connection. An initiator behaves as an RC requester, but each request names its
	 * target in remote_number and the target's key in qkey; `address` is not used. A target has
	 * an SRQ and a recv_cq, works from RTR on, has its key in qkey, and outlives bad requests.
	 */
	FAB_DC_INITIATOR,
	FAB_DC_TARGET,
};

/* The remote_number of a DC request whose address is not this port's. */
#define FAB_UNREACHABLE UINT32_MAX

/* A packet has room for 32 bits of a DC key, so it carries a digest. */
static inline uint32_t fab_dc_key(uint64_t key)
{
	return (uint32_t)key + (uint32_t)(key >> 32) * UINT32_C(0x9e3779b1);
}

struct fab_qp_attr {
	enum fab_transport transport;
	uint32_t pd;
	uint32_t xrcd; /* FAB_XRC_RECV, which has no PD, CQs or queues */
	struct fab_cq *send_cq, *recv_cq;
	struct fab_rq *srq;
	struct ibv_qp_cap cap;
	bool signal_all;
	bool block_self_multicast;
	bool jumbo_datagrams;	 /* up to FAB_JUMBO_MTU bytes, not FAB_MTU */
	bool unsolicited_writes; /* a write's immediate data completes with no receive */
	/* If recv_cq has `deliver`, sends this short arrive in the completion. Not on UD. */
	uint8_t scatter_limit;
	struct fab_events events;
	/* If set, lets a model advance `posted` when a message or a flush finds no receive. */
	void (*refill)(void *cookie);
};

int fab_qp_create(const struct fab_qp_attr *attr, struct fab_qp **qp);

/* Another handle to a FAB_XRC_RECV QP of any process. The QP ends with its last handle. */
int fab_qp_open(uint32_t xrcd, uint32_t number, const struct fab_events *events,
		struct fab_qp **qp);

/* On return no callback runs for it and no peer reaches memory through it. */
void fab_qp_destroy(struct fab_qp *qp);
uint32_t fab_qp_number(const struct fab_qp *qp);

/*
 * Applies a transition that the caller has checked; path goes with IBV_QP_AV. EINVAL if the QP
 * has meanwhile failed and cannot make it.
 */
int fab_qp_modify(struct fab_qp *qp, const struct ibv_qp_attr *attr, int mask,
		  const struct fab_address *path);
void fab_qp_query(struct fab_qp *qp, struct ibv_qp_attr *attr);

/* Attaching twice is one attachment. Detach gives EINVAL if there is none. */
int fab_qp_attach_multicast(struct fab_qp *qp, const union ibv_gid *mgid);
int fab_qp_detach_multicast(struct fab_qp *qp, const union ibv_gid *mgid);

/* ---- Completion counters. The caller owns the struct and its two words. ---- */

struct fab_counter {
	_Atomic uint64_t *completions, *errors;
	bool counts_bytes;
};

/* ops is IBV_QP_ATTACH_COMP_CNTR_OP_*. EBUSY if one has a counter. It lasts as long as the QP. */
int fab_qp_attach_counter(struct fab_qp *qp, const struct fab_counter *counter, unsigned int ops);

/* Changes a counter's word without losing a concurrent count. */
void fab_counter_set(_Atomic uint64_t *word, uint64_t value);
void fab_counter_add(_Atomic uint64_t *word, uint64_t amount);

/* ---- Claims: shared things that exist while a living process holds one on them ---- */

typedef uint32_t fab_claim;

/* Joins a multicast group, as the subnet administrator would. An all-zero MGID is assigned one. */
int fab_group_join(union ibv_gid *mgid, uint16_t *mlid, fab_claim *claim);

/* The XRC domain of a file, or a private one if fd is -1. Honours O_CREAT and O_EXCL. */
int fab_xrcd_open(int fd, int open_flags, uint32_t *xrcd, fab_claim *claim);

void fab_claim_release(fab_claim claim);

#pragma GCC visibility pop

#endif
