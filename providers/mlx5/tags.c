// SPDX-License-Identifier: BSD-2-Clause
/*
 * An SRQ's list of tags, against which the adapter matches messages. The list is changed by entries
 * on a QP of its own, which is connected to itself. Its tail is always a free slot: a new tag takes
 * that one, and names the next.
 */
#include <stdlib.h>

#include "providers/mlx5/completion.h"
#include "providers/mlx5/receive.h"
#include "providers/mlx5/send.h"

#define NO_TAG UINT32_MAX
#define MOST_UNREPORTED 0x3fff /* unexpected messages: the adapter compares 16-bit counts */

enum {
	LIST_NOTHING = 0x00,
	LIST_APPEND = 0x10,
	LIST_REMOVE = 0x20,
	LIST_SIGNALED = 0x80,
	LIST_HAS_COUNT = 0x40,
};

/* A completion's app_op. */
enum event {
	MATCHED = 1,
	ARRIVED,
	UNEXPECTED,
	UNTAGGED,
	APPENDED,
	REMOVED,
	SYNCHRONIZED,
	MATCHED_FOR_SOFTWARE = 9, /* a rendezvous that the program must finish */
	MATCHED_AND_ARRIVED,
	MATCHED_AND_ARRIVED_FOR_SOFTWARE,
	ABANDONED,
	EVENT_COUNT
};

#define BOTH (IBV_WC_TM_MATCH | IBV_WC_TM_DATA_VALID)

static const struct meaning {
	uint8_t opcode, flags, status;
} meanings[EVENT_COUNT] = {
	[MATCHED] = { IBV_WC_TM_RECV, IBV_WC_TM_MATCH },
	[ARRIVED] = { IBV_WC_TM_RECV, IBV_WC_TM_DATA_VALID },
	[UNEXPECTED] = { IBV_WC_TM_RECV },
	[UNTAGGED] = { IBV_WC_TM_NO_TAG },
	[APPENDED] = { IBV_WC_TM_ADD },
	[REMOVED] = { IBV_WC_TM_DEL },
	[SYNCHRONIZED] = { IBV_WC_TM_SYNC },
	[MATCHED_FOR_SOFTWARE] = { IBV_WC_TM_RECV, IBV_WC_TM_MATCH, IBV_WC_TM_RNDV_INCOMPLETE },
	[MATCHED_AND_ARRIVED] = { IBV_WC_TM_RECV, BOTH },
	[MATCHED_AND_ARRIVED_FOR_SOFTWARE] = { IBV_WC_TM_RECV, BOTH, IBV_WC_TM_RNDV_INCOMPLETE },
	[ABANDONED] = { IBV_WC_TM_RECV, BOTH, IBV_WC_TM_RNDV_INCOMPLETE },
};

struct tag {
	uint64_t wr_id;
	struct ibv_sge buffer;
	uint32_t next;	   /* among the free */
	uint16_t reported; /* the list's, when it was added */
	uint32_t holds;	   /* its message, and each signaled operation on it */
};

/* Operations complete in order, and their entries do not say which they are. */
struct signaled {
	uint64_t wr_id;
	uint32_t tag, ordinal;
};

/* Under the SRQ's lock. */
struct mlx5_tags {
	struct mlx5_qp *qp;
	struct signaled *signaled; /* a ring */
	uint32_t oldest, signaled_count;
	uint32_t first_free, last_free, count;
	uint16_t unexpected,
		reported; /* how many came, and of how many the adapter has been told */
	struct tag tags[];
};

static int connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_port_attr port;
	int err = ibv_query_port(qp->context, attr.port_num, &port);

	if (!err && port.link_layer == IBV_LINK_LAYER_ETHERNET)
		return vb_reject(qp->context, EINVAL, RULE_SRQ_TYPE,
				 "ibv_create_srq: tag matching needs InfiniBand");
	err = err
		      ?: ibv_modify_qp(qp, &attr,
				       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
					       IBV_QP_ACCESS_FLAGS);
	if (err)
		return err;
	attr.qp_state = IBV_QPS_RTR;
	attr.path_mtu = IBV_MTU_256;
	attr.dest_qp_num = qp->qp_num;
	attr.ah_attr = (struct ibv_ah_attr){ .dlid = port.lid, .port_num = attr.port_num };
	err = ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER);
	attr.qp_state = IBV_QPS_RTS;
	return err
		       ?: ibv_modify_qp(qp, &attr,
					IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
						IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
						IBV_QP_MAX_QP_RD_ATOMIC);
}

int mlx5_tags_open(struct mlx5_srq *srq, const struct ibv_tm_cap *cap)
{
	struct ibv_qp_init_attr init = { .send_cq = srq->cq,
					 .recv_cq = srq->cq,
					 .srq = &srq->base.ibv,
					 .cap = { .max_send_wr = MAX(cap->max_ops, 1),
						  .max_send_sge = 1 },
					 .qp_type = IBV_QPT_RC };
	const size_t count = (size_t)cap->max_num_tags + 1;
	struct mlx5_tags *tags = calloc(1, sizeof(*tags) + count * sizeof(*tags->tags));
	struct ibv_qp *qp;

	if (!tags)
		return ENOMEM;
	for (uint32_t i = 0; i < count; i++)
		tags->tags[i].next = i + 1 < count ? i + 1 : NO_TAG;
	tags->count = count;
	tags->last_free = count - 1;
	srq->tags = tags;
	qp = ibv_create_qp(srq->base.ibv.pd, &init);
	if (!qp)
		return errno;
	tags->qp = MLX5_OF(qp, qp);
	tags->signaled = calloc(tags->qp->sq.max_requests, sizeof(*tags->signaled));
	return tags->signaled ? connect_to_itself(qp) : ENOMEM;
}

int mlx5_tags_stop(struct mlx5_tags *tags)
{
	int err = tags && tags->qp ? ibv_destroy_qp(&tags->qp->base.ibv) : 0;

	if (tags && !err)
		tags->qp = NULL;
	return err;
}

void mlx5_tags_free(struct mlx5_tags *tags)
{
	if (tags)
		free(tags->signaled);
	free(tags);
}

static void release(struct mlx5_tags *tags, uint32_t index)
{
	struct tag *tag = &tags->tags[index];

	if (!tag->holds || --tag->holds)
		return;
	tag->next = NO_TAG;
	tags->tags[tags->last_free].next = index;
	tags->last_free = index;
}

/* ---- Changing the list ---- */

static int check_operation(struct mlx5_srq *srq, const struct mlx5_cursor *cursor,
			   const struct ibv_ops_wr *op)
{
	static const char call[] = "ibv_post_srq_ops";
	struct mlx5_tags *tags = srq->tags;

	if (!tags || !tags->qp)
		return vb_reject(srq, EINVAL, RULE_SRQ_TYPE, "%s: SRQ %#x does not match tags",
				 call, srq->number);
	if (op->opcode > IBV_WR_TAG_SYNC)
		return vb_reject(srq, EINVAL, RULE_MLX5_TAG, "%s: opcode is %d", call, op->opcode);
	if (mlx5_sq_is_full(&tags->qp->sq, cursor))
		return vb_reject(
			srq, ENOMEM, RULE_POST_QUEUE_FULL,
			"%s: SRQ %#x has %u operations whose completions have not been polled",
			call, srq->number, tags->qp->sq.max_requests);
	if (op->opcode == IBV_WR_TAG_DEL &&
	    (op->tm.handle >= tags->count || !tags->tags[op->tm.handle].holds))
		return vb_reject(srq, EINVAL, RULE_MLX5_TAG,
				 "%s: SRQ %#x has no tag with handle %u", call, srq->number,
				 op->tm.handle);
	if (op->opcode != IBV_WR_TAG_ADD)
		return 0;
	if ((unsigned int)op->tm.add.num_sge > 1)
		return vb_reject(srq, EINVAL, RULE_POST_TOO_MANY_SGES,
				 "%s: num_sge is %d; a tag has one buffer", call,
				 op->tm.add.num_sge);
	if (tags->first_free == tags->last_free)
		return vb_reject(srq, ENOMEM, RULE_POST_QUEUE_FULL,
				 "%s: SRQ %#x is full, at %u tags", call, srq->number,
				 tags->count - 1);
	return 0;
}

static uint8_t *put_addition(struct mlx5_tags *tags, struct ibv_ops_wr *op,
			     struct mlx5_wqe_tm_seg *segment)
{
	const bool has_buffer = op->tm.add.num_sge && op->tm.add.sg_list->length;
	struct tag *tag = &tags->tags[tags->first_free];
	struct mlx5_wqe_data_seg *data = (void *)(segment + 1);

	op->tm.handle = tags->first_free;
	tags->first_free = tag->next;
	*tag = (struct tag){ op->tm.add.recv_wr_id,
			     has_buffer ? *op->tm.add.sg_list
					: (struct ibv_sge){ .lkey = MLX5_INVALID_LKEY },
			     NO_TAG, tags->reported, .holds = 1 };
	segment->opcode = LIST_APPEND;
	segment->index = htobe16(tags->first_free);
	segment->append_tag = htobe64(op->tm.add.tag);
	segment->append_mask = htobe64(op->tm.add.mask);
	mlx5dv_set_data_seg(data, tag->buffer.length, tag->buffer.lkey, tag->buffer.addr);
	return (uint8_t *)(data + 1);
}

static uint8_t *put_operation(struct mlx5_tags *tags, struct mlx5_cursor *cursor,
			      struct ibv_ops_wr *op)
{
	struct mlx5_sq *sq = &tags->qp->sq;
	uint8_t *entry = mlx5_sq_open(sq, cursor, MLX5_WR_TAGS, op->wr_id, 0, 0);
	struct mlx5_wqe_tm_seg *segment = (void *)(entry + sizeof(struct mlx5_wqe_ctrl_seg));
	uint8_t *end = (uint8_t *)(segment + 1);

	*segment = (struct mlx5_wqe_tm_seg){ .opcode = LIST_NOTHING };
	if (op->flags & IBV_OPS_TM_SYNC) {
		tags->reported = op->tm.unexpected_cnt;
		segment->flags = LIST_HAS_COUNT;
		segment->sw_cnt = htobe16(tags->reported);
	}
	if (op->opcode == IBV_WR_TAG_ADD)
		end = put_addition(tags, op, segment);
	if (op->opcode == IBV_WR_TAG_DEL) {
		segment->opcode = LIST_REMOVE;
		segment->index = htobe16(op->tm.handle);
	}
	if (op->flags & IBV_OPS_SIGNALED) {
		const uint32_t tag = op->opcode == IBV_WR_TAG_SYNC ? NO_TAG : op->tm.handle;

		segment->flags |= LIST_SIGNALED;
		tags->signaled[(tags->oldest + tags->signaled_count++) % sq->max_requests] =
			(struct signaled){ op->wr_id, tag, cursor->requests };
		if (tag != NO_TAG)
			tags->tags[tag].holds++;
	}
	mlx5_sq_close(sq, cursor, entry, end);
	return entry;
}

int mlx5_post_srq_ops(struct ibv_srq *ibv, struct ibv_ops_wr *op, struct ibv_ops_wr **bad_op)
{
	struct mlx5_srq *srq = MLX5_OF(srq, ibv);
	struct mlx5_sq *sq = srq->tags && srq->tags->qp ? &srq->tags->qp->sq : NULL;
	struct mlx5_cursor cursor = { 0 };
	const uint8_t *last = NULL;
	int err = 0;

	queue_lock(&srq->lock);
	if (sq)
		cursor = sq->posted;
	for (; op && !(err = check_operation(srq, &cursor, op)); op = op->next)
		last = put_operation(srq->tags, &cursor, op);
	if (last)
		mlx5_sq_submit(sq, &cursor, last, false);
	queue_unlock(&srq->lock);
	if (err)
		*bad_op = op;
	return err;
}

/* ---- Completions. Each is false for an entry that nothing posted explains. ---- */

static bool complete_operation(struct mlx5_tags *tags, const struct mlx5_cqe64 *cqe,
			       struct ibv_wc *wc)
{
	struct signaled op;

	if (!tags->signaled_count || !tags->qp)
		return false;
	op = tags->signaled[tags->oldest];
	tags->oldest = (tags->oldest + 1) % tags->qp->sq.max_requests;
	tags->signaled_count--;
	tags->qp->sq.completed = op.ordinal;
	wc->wr_id = op.wr_id;
	/* A removal fails if a message has matched the tag, and that will complete it. */
	if (cqe->app_op == REMOVED && !(be32toh(cqe->tm_cqe.success) & MLX5_TMC_SUCCESS))
		wc->status = IBV_WC_TM_ERR;
	if (op.tag == NO_TAG)
		return true;
	if (be16toh(cqe->tm_cqe.hw_phase_cnt) != tags->tags[op.tag].reported)
		wc->wc_flags |= IBV_WC_TM_SYNC_REQ;
	release(tags, op.tag);
	if (cqe->app_op == REMOVED && !wc->status)
		release(tags, op.tag);
	return true;
}

static bool complete_match(struct mlx5_cq *cq, struct mlx5_tags *tags, const struct mlx5_cqe64 *cqe,
			   struct ibv_wc *wc)
{
	const uint32_t index = be16toh(cqe->app_info);

	if (index >= tags->count || !tags->tags[index].holds)
		return false;
	wc->wr_id = tags->tags[index].wr_id;
	if (cq && cqe->op_own & MLX5_CQE_FORMAT_MASK)
		wc->status = mlx5_scatter_to(cq, &tags->tags[index].buffer, cqe) ?: wc->status;
	if (wc->wc_flags & IBV_WC_TM_DATA_VALID)
		release(tags, index);
	return true;
}

bool mlx5_tags_complete(struct mlx5_cq *cq, const struct mlx5_owner *owner,
			const struct mlx5_cqe64 *cqe, struct ibv_wc *wc)
{
	struct mlx5_srq *srq = owner->srq;
	struct mlx5_tags *tags = srq->tags;
	const enum event event = cqe->app_op;
	bool is_known = true;

	if (event >= EVENT_COUNT || !meanings[event].opcode)
		return false;
	wc->opcode = meanings[event].opcode;
	wc->wc_flags = meanings[event].flags;
	wc->status = meanings[event].status;
	wc->byte_len = be32toh(cqe->byte_cnt);
	if (mlx5_cqe_kind(cqe) == MLX5_CQE_RESP_SEND_IMM)
		wc->wc_flags |= IBV_WC_WITH_IMM;
	if (event == UNEXPECTED || event == UNTAGGED) {
		if (cq && cqe->op_own & MLX5_CQE_FORMAT_MASK)
			wc->status = mlx5_scatter_message(cq, owner, cqe);
		wc->wr_id = mlx5_owner_retire_receive(owner, cqe);
	}
	queue_lock(&srq->lock);
	if (event >= APPENDED && event <= SYNCHRONIZED)
		is_known = complete_operation(tags, cqe, wc);
	else if (meanings[event].flags)
		is_known = complete_match(cq, tags, cqe, wc);
	else if (event == UNEXPECTED &&
		 (uint16_t)(++tags->unexpected - tags->reported) > MOST_UNREPORTED)
		wc->wc_flags |= IBV_WC_TM_SYNC_REQ;
	queue_unlock(&srq->lock);
	return is_known;
}
