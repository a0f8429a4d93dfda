/* SPDX-License-Identifier: BSD-2-Clause */
/* The provider's queues. Every ring is host memory, and a doorbell record says how far it is. */
#ifndef PROVIDERS_MLX5_QUEUES_H
#define PROVIDERS_MLX5_QUEUES_H

#include "providers/mlx5/mlx5.h"

#define MLX5_NUMBER_MASK 0xffffffU /* of QPs, SRQs, user indexes and a CQ's counter */
#define MLX5_SEGMENT_SIZE 16U	   /* entries are measured in these */
#define MLX5_LONGEST_SEGMENT (1U << 31)

/* What one enum ibv_wr_opcode is to the adapter, and how it completes. */
struct mlx5_operation {
	uint8_t opcode;
	uint8_t wc_opcode, wc_flags;
	uint8_t result_size; /* of an atomic; 0 where the completion has the length */
};

/* What a send's completion needs. It is kept under the index of the entry's first block. */
struct mlx5_request {
	uint64_t wr_id;
	uint32_t ordinal; /* how many requests had been posted, with this one */
	struct mlx5_operation operation;
};

/* How far a send queue has been filled. The counters run freely. */
struct mlx5_cursor {
	uint32_t blocks, requests;
	uint32_t after_key_change; /* 0 or MLX5_AFTER_KEY_CHANGE */
};

/* With IBV_SEND_FENCE, _SIGNALED and _SOLICITED, this makes the index of mlx5_sq.control. */
#define MLX5_AFTER_KEY_CHANGE 8U

/* Which segment comes after an entry's control segment. */
enum mlx5_transport {
	MLX5_TRANSPORT_CONNECTED, /* none */
	MLX5_TRANSPORT_UD,
	MLX5_TRANSPORT_XRC,
	MLX5_TRANSPORT_DC,
	MLX5_TRANSPORT_ETHERNET,
};

/*
 * An entry may wrap round the ring. So that no segment need test for that, the ring is followed by
 * room for one more entry: each is written in one piece, and an overhang is copied to the start.
 */
struct mlx5_sq {
	struct queue_lock lock;
	uint8_t transport;   /* enum mlx5_transport */
	uint8_t header_size; /* the control segment, and the transport's */
	bool is_started;     /* the QP has reached RTS since it was last in RESET */
	uint8_t *ring, *ring_end;
	uint32_t block_mask;
	struct mlx5_cursor posted;
	_Atomic uint32_t completed; /* requests; the poller's to write */
	struct mlx5_request *requests;
	uint32_t max_requests, max_sge, max_inline;
	uint32_t opcodes; /* a bit for each enum ibv_wr_opcode that the entries were sized for */
	__be32 number;	  /* the control segment's qpn_ds, for a size of 0 */
	uint8_t control[2 * MLX5_AFTER_KEY_CHANGE]; /* its fm_ce_se, by the request's flags */
	__be32 *record;
	struct mlx5_bf *bf;
	uint32_t blueflame_limit[2]; /* the longest entry to go that way, by whether it is inline */

	uint32_t entry_size;	   /* the most that one request may take */
	uint16_t max_tso_header;   /* Ethernet */
	uint8_t min_inline_header; /* how much of a frame the adapter needs inside the entry */
	bool has_checksums;
};

/* Between mlx5dv_wr_mkey_configure() and its last setter. */
struct mlx5_key_edit {
	struct mlx5_mkey *mkey;
	const char *call;
	uint32_t access;
	uint8_t setters_left, parts;
};

/* Between ibv_wr_start() and ibv_wr_complete(). */
struct mlx5_batch {
	struct mlx5_cursor cursor;
	int error; /* the first */
	/* The newest entry, open until the next one starts. data is NULL if it takes none. */
	uint8_t *entry, *data, *end;
	bool is_incomplete; /* it still needs its address, or a setter of its key */
	bool has_inline;
	struct mlx5_key_edit key;
};

struct mlx5_rq {
	struct queue_lock lock;
	bool is_held;	   /* a raw packet QP must not show its receives before RTR */
	bool is_unordered; /* the adapter may take its receives in any order */
	uint8_t stride_shift;
	uint8_t first_segment; /* 1 in a striding queue, whose entries start with a link */
	uint8_t *ring;
	uint32_t depth, max_requests, max_sge;
	uint32_t posted;
	_Atomic uint32_t completed; /* the poller's to write */
	uint64_t *wr_ids;
	__be32 *record;
};

/* The queues that a completion with a given user index may be for. Any of them may be NULL. */
struct mlx5_owner {
	struct mlx5_sq *sq;
	struct mlx5_rq *rq;
	struct mlx5_srq *srq;
	bool reports_checksums;
	struct mlx5_table *table; /* NULL unless it is listed */
	uint32_t key;
};

/* What a QP needs for mlx5dv_wr_memcpy(). */
struct mlx5_copier {
	uint32_t longest;
	bool needs_enabling; /* each time that the QP enters INIT */
	/* The adapter keeps a copy's progress here. */
	void *scratch;
	struct ibv_buf *buffer;
	struct ibv_mr *mr;
};

struct mlx5_qp {
	struct vb_qp base;
	struct mlx5_sq sq;
	struct mlx5_batch batch;
	struct mlx5_rq rq;
	struct mlx5_owner owner;
	struct mlx5dv_qp_ex dv;

	enum mlx5dv_dc_type dc_type; /* 0 for other transports */
	struct ibv_qp_cap cap;
	uint32_t ece_wanted;
	bool is_unordered;		       /* MLX5DV_QP_CREATE_OOO_DP */
	bool is_pipelining;		       /* MLX5DV_QP_CREATE_SIG_PIPELINING */
	bool is_rss;			       /* it has an indirection table, and no queues */
	struct mlx5_ib_create_qp_resp created; /* ece_options follows each agreement */
	/* One holds the receive ring and then the send ring; a raw packet QP has one for each. */
	struct mlx5_memory memory, raw_sq_memory;
	struct mlx5_dbrec dbrec;
	struct mlx5_copier copier;
};

struct mlx5_srq {
	struct vb_srq base;
	struct queue_lock lock;
	uint8_t stride_shift;
	bool has_spares;
	uint16_t posted;
	uint16_t head;			  /* the entry to post next, to which the newest links */
	uint16_t first_spare, last_spare; /* a list through the entries' own links */
	uint32_t free_count, free_words;
	uint64_t *free; /* a bit for each entry that may follow head */
	uint32_t max_wr, max_sge, number;
	uint8_t *ring;
	uint64_t *wr_ids;
	struct mlx5_dbrec dbrec;
	struct mlx5_memory memory;
	struct mlx5_owner owner; /* with XRC or tags its completions are its own, and go to cq */
	struct ibv_cq *cq;
	struct mlx5_tags *tags;
};

struct mlx5_wq {
	struct vb_wq base;
	struct mlx5_rq rq;
	struct mlx5_owner owner;
	struct mlx5_memory memory;
	struct mlx5_dbrec dbrec;
};

struct mlx5_cq_ring {
	uint8_t *first; /* the struct mlx5_cqe64 of entry 0 */
	uint32_t depth, depth_shift, entry_size;
};

/* The two words of a CQ's doorbell record. */
enum {
	MLX5_CQ_RECORD_CONSUMED,
	MLX5_CQ_RECORD_ARMED,
};

struct mlx5_cq {
	struct vb_cq base;
	struct queue_lock lock;
	struct mlx5_cq_ring ring;
	_Atomic uint32_t consumed, events; /* arming reads them without the lock */
	_Atomic uint32_t any_wanted_until; /* the count of events that ends such a request */
	struct mlx5_table *user_indexes;   /* NULL if the entries carry none */
	struct mlx5_dbrec dbrec;

	/* Where the last send came from, and its entry's srqn_uidx. Saves the next a look-up. */
	struct mlx5_sq *recent_sq;
	__be32 recent_index;

	/* Between ibv_start_poll() and ibv_end_poll(). */
	const struct mlx5_cqe64 *entry;
	struct mlx5_operation operation; /* a receive has one too */

	uint32_t number;
	struct mlx5_uar *uar;
	struct mlx5_memory memory;
	struct ibv_pd *parent_domain;
	bool has_real_time;
	bool is_users; /* since mlx5dv_init_obj(), the program consumes the entries itself */
};

static inline bool mlx5_is_single_threaded(struct ibv_context *context, struct ibv_pd *pd)
{
	return vb_pd_thread_domain(pd) || MLX5_OF(context, context)->settings.single_threaded;
}

static inline bool mlx5_has_ece(struct ibv_context *context)
{
	return MLX5_OF(context, context)->caps.comp_mask & MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_ECE;
}

/* owner.c */
/* Before the queue is created: gives it a user index, where the adapter has them. */
int mlx5_owner_reserve(struct mlx5_owner *owner, struct ibv_context *context, uint32_t *user_index);
/* Once it has its number: where the adapter has none, lists it in numbers instead. */
int mlx5_owner_list(struct mlx5_owner *owner, struct ibv_context *context,
		    struct mlx5_table *numbers, uint32_t number);
struct mlx5_owner *mlx5_owner_by_number(struct mlx5_cq *cq, const struct mlx5_cqe64 *cqe);
void mlx5_owner_remove(struct mlx5_owner *owner);
/*
 * These surround a queue's destruction and removal. The adapter may give its number to a new queue
 * at once, which must wait to be listed until the old one and its completions are gone.
 */
void mlx5_owner_begin_removal(struct ibv_context *context);
void mlx5_owner_end_removal(struct ibv_context *context);

/* cq.c */
int mlx5_cq_create(struct ibv_cq *cq, struct ibv_cq_init_attr_ex *attr, const void *driver_attr);
int mlx5_cq_resize(struct ibv_cq *cq, int cqe);
int mlx5_cq_destroy(struct ibv_cq *cq);
/* Drops the owner's unread completions. No poller of cq (or NULL) is using it when this returns. */
void mlx5_cq_forget(struct ibv_cq *cq, const struct mlx5_owner *owner);

/* poll.c */
int mlx5_cq_poll(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc);
int mlx5_cq_arm(struct ibv_cq *cq, int solicited_only);
void mlx5_cq_count_event(struct ibv_cq *cq);
void mlx5_cq_install_polling(struct mlx5_cq *cq);

/* qp_plan.c: checks a new QP and sizes its queues. Leaves the driver's flags in request. */
int mlx5_qp_plan(struct mlx5_qp *qp, const struct ibv_qp_init_attr_ex *attr,
		 const struct mlx5dv_qp_init_attr *dv, struct mlx5_ib_create_qp *request);
/* The opcodes that a QP of this type has, whether or not it asked for them. */
uint32_t mlx5_qp_type_opcodes(enum ibv_qp_type type);

/* qp.c */
int mlx5_qp_create(struct ibv_qp *qp, struct ibv_qp_init_attr_ex *attr, const void *driver_attr);
int mlx5_qp_destroy(struct ibv_qp *qp);
void mlx5_qp_forget_completions(struct mlx5_qp *qp);

/* qp_state.c */
int mlx5_qp_modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
/* Follows a change of state that the adapter has made. */
void mlx5_qp_enter_state(struct mlx5_qp *qp, enum ibv_qp_state state);
int mlx5_qp_modify_rate_limit(struct ibv_qp *qp, const struct ibv_qp_rate_limit_attr *attr);
int mlx5_qp_query(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr);
int mlx5_qp_set_ece(struct ibv_qp *qp, struct ibv_ece *ece);
int mlx5_qp_query_ece(struct ibv_qp *qp, struct ibv_ece *ece);

/* send.c, window.c, builder.c */
int mlx5_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int mlx5_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
void mlx5_builder_install(struct mlx5_qp *qp);

/* receive.c */
/* Sizes a queue for requests within the limits. False if they are not; it explains nothing. */
bool mlx5_rq_plan(struct mlx5_rq *rq, struct ibv_context *context, uint32_t max_wr,
		  uint32_t max_sge);
/* Once the adapter has stopped using it, and its completions are forgotten. */
void mlx5_rq_reset(struct mlx5_rq *rq);
/* Shows the adapter what was posted while the queue was held. */
void mlx5_rq_release(struct mlx5_rq *rq);
int mlx5_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int mlx5_post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

static inline size_t mlx5_rq_size(const struct mlx5_rq *rq)
{
	return (size_t)rq->depth << rq->stride_shift;
}

static inline size_t mlx5_sq_size(const struct mlx5_sq *sq)
{
	return sq->max_requests ? ((size_t)sq->block_mask + 1) * MLX5_SEND_WQE_BB : 0;
}

/* srq.c */
int mlx5_srq_create(struct ibv_srq *srq, struct ibv_srq_init_attr_ex *attr);
int mlx5_srq_modify(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
int mlx5_srq_query(struct ibv_srq *srq, struct ibv_srq_attr *attr);
int mlx5_srq_destroy(struct ibv_srq *srq);
int mlx5_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
/* Frees a completed entry, and returns its request's id. */
uint64_t mlx5_srq_retire(struct mlx5_srq *srq, uint16_t index);
/* Posts a request again, after the adapter gave it up for a page fault. */
void mlx5_srq_repost(struct mlx5_srq *srq, uint16_t index);
/* The free entry that would be posted last. */
uint16_t mlx5_srq_tail(const struct mlx5_srq *srq);

/* tags.c. The last two take NULL, and what failed to open. */
int mlx5_tags_open(struct mlx5_srq *srq, const struct ibv_tm_cap *cap);
int mlx5_post_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *op, struct ibv_ops_wr **bad_op);
int mlx5_tags_stop(struct mlx5_tags *tags); /* before the kernel's SRQ goes */
void mlx5_tags_free(struct mlx5_tags *tags);

/* pipelining.c: each time that such a QP enters INIT. */
int mlx5_pipelining_enable(struct ibv_qp *qp);

/* wq.c */
int mlx5_wq_create(struct ibv_wq *wq, struct ibv_wq_init_attr *attr, const void *driver_attr);
int mlx5_wq_modify(struct ibv_wq *wq, const struct ibv_wq_attr *attr);
int mlx5_wq_destroy(struct ibv_wq *wq);

/* copy.c */
int mlx5_copier_open(struct mlx5_copier *copier, struct ibv_pd *pd);
void mlx5_copier_close(struct mlx5_copier *copier); /* also after a failure, or on a zeroed one */
int mlx5_copier_enable(struct ibv_qp *qp);

#endif
