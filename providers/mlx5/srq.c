// SPDX-License-Identifier: BSD-2-Clause
/*
 * Shared receive queues. The adapter follows a link from each posted entry to the next, and entries
 * complete in any order. Free ones are taken in the order of their indexes, not of their return:
 * the adapter fetches neighbours together, and a shuffled ring can cost most of its bandwidth.
 */
#include <stdlib.h>

#include "providers/mlx5/receive.h"

static struct mlx5_wqe_srq_next_seg *entry_at(const struct mlx5_srq *srq, size_t index)
{
	return (void *)(srq->ring + (index << srq->stride_shift));
}

static struct mlx5_wqe_data_seg *segments_at(const struct mlx5_srq *srq, size_t index)
{
	return (void *)(entry_at(srq, index) + 1);
}

static void set_link(struct mlx5_srq *srq, uint16_t from, uint16_t to)
{
	entry_at(srq, from)->next_wqe_index = htobe16(to);
}

static void set_free(struct mlx5_srq *srq, uint16_t index)
{
	const uint64_t bit = UINT64_C(1) << index % 64;

	/* A count above the truth, from an entry that completed twice, would hang a post. */
	srq->free_count += !(srq->free[index / 64] & bit);
	srq->free[index / 64] |= bit;
}

/* Returns head, having linked it to the next free entry round the ring. There must be one. */
static hot_inline uint16_t take_head(struct mlx5_srq *srq)
{
	const uint16_t index = srq->head;
	uint32_t word = index / 64;
	uint64_t bits = srq->free[word] & UINT64_MAX << index % 64;

	while (unlikely(!bits)) {
		word = (word + 1) & (srq->free_words - 1);
		bits = srq->free[word];
	}
	srq->free[word] ^= bits & -bits;
	srq->free_count--;
	srq->head = word * 64 + __builtin_ctzll(bits);
	set_link(srq, index, srq->head);
	return index;
}

uint16_t mlx5_srq_tail(const struct mlx5_srq *srq)
{
	uint16_t index = srq->head;

	while (srq->free_count) {
		index = (index - 1) & (srq->free_words * 64 - 1);
		if (srq->free[index / 64] >> index % 64 & 1)
			break;
	}
	return index;
}

static cold_path int refuse(const struct mlx5_srq *srq, const struct ibv_recv_wr *wr)
{
	if ((uint32_t)wr->num_sge > srq->max_sge)
		return vb_reject(srq, EINVAL, RULE_POST_TOO_MANY_SGES,
				 "ibv_post_srq_recv: num_sge is %d; the max_sge of SRQ %#x is %u",
				 wr->num_sge, srq->number, srq->max_sge);
	return vb_reject(srq, ENOMEM, RULE_POST_QUEUE_FULL,
			 "ibv_post_srq_recv: SRQ %#x is full, at %u requests", srq->number,
			 srq->max_wr);
}

int mlx5_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mlx5_srq *srq = MLX5_OF(srq, ibv);

	queue_lock(&srq->lock);
	for (; wr; wr = wr->next, srq->posted++) {
		uint16_t index;

		if (unlikely(!srq->free_count || (uint32_t)wr->num_sge > srq->max_sge))
			break;
		index = take_head(srq);
		mlx5_receive_write(segments_at(srq, index), srq->max_sge, wr);
		srq->wr_ids[index] = wr->wr_id;
	}
	mlx5_receive_publish(srq->dbrec.record, srq->posted);
	queue_unlock(&srq->lock);
	if (likely(!wr))
		return 0;
	*bad_wr = wr;
	return refuse(srq, wr);
}

uint64_t mlx5_srq_retire(struct mlx5_srq *srq, uint16_t index)
{
	uint64_t wr_id;

	queue_lock(&srq->lock);
	wr_id = srq->wr_ids[index];
	set_free(srq, index);
	queue_unlock(&srq->lock);
	return wr_id;
}

void mlx5_srq_repost(struct mlx5_srq *srq, uint16_t index)
{
	uint16_t freed = index, copy;

	queue_lock(&srq->lock);
	/* The kernel reads the entry to learn which pages to bring in, so it rests as a spare. */
	if (srq->has_spares) {
		set_link(srq, srq->last_spare, index);
		srq->last_spare = index;
		freed = srq->first_spare;
		srq->first_spare = be16toh(entry_at(srq, freed)->next_wqe_index);
	}
	set_free(srq, freed);
	copy = take_head(srq);
	memcpy(segments_at(srq, copy), segments_at(srq, index),
	       srq->max_sge * sizeof(struct mlx5_wqe_data_seg));
	srq->wr_ids[copy] = srq->wr_ids[index];
	mlx5_receive_publish(srq->dbrec.record, ++srq->posted);
	queue_unlock(&srq->lock);
}

/* Returns the depth of the ring, with as many spare entries as usable ones if there is room. */
static uint32_t plan(struct mlx5_srq *srq, const struct ibv_srq_attr *attr)
{
	const struct mlx5_ib_alloc_ucontext_resp *caps =
		&MLX5_OF(context, srq->base.ibv.context)->caps;
	const uint64_t segments = (uint64_t)MAX(attr->max_sge, 1) + 1;
	const uint64_t stride = round_up_to_power_of_two(segments * MLX5_SEGMENT_SIZE);
	const uint64_t usable = round_up_to_power_of_two((uint64_t)MAX(attr->max_wr, 1) + 1);
	const uint32_t deepest = MIN(caps->max_srq_recv_wr, UINT16_MAX + 1);

	if (usable > deepest || stride > caps->max_rq_desc_sz)
		return 0;
	srq->stride_shift = __builtin_ctzll(stride);
	srq->max_sge = stride / MLX5_SEGMENT_SIZE - 1;
	srq->max_wr = usable - 1;
	srq->has_spares = 2 * usable <= deepest;
	return srq->has_spares ? 2 * usable : usable;
}

static int allocate(struct mlx5_srq *srq, uint32_t depth)
{
	struct ibv_srq *ibv = &srq->base.ibv;
	int err = mlx5_memory_alloc(&srq->memory, ibv->context, ibv->pd,
				    (size_t)depth << srq->stride_shift, MLX5DV_RES_TYPE_SRQ)
			  ?: mlx5_dbrec_alloc(&srq->dbrec, ibv->context, ibv->pd);

	if (err)
		return err;
	srq->ring = srq->memory.vb.addr;
	srq->free_words = align_up(depth, 64) / 64;
	srq->free = calloc(srq->free_words, sizeof(*srq->free));
	srq->wr_ids = calloc(depth, sizeof(*srq->wr_ids));
	if (!srq->free || !srq->wr_ids)
		return ENOMEM;
	/* A program that takes the ring over, through mlx5dv_init_obj(), expects it linked. */
	for (uint32_t i = 0; i < depth - 1; i++)
		set_link(srq, i, i == srq->max_wr ? 0 : i + 1);
	for (uint32_t i = 1; i <= srq->max_wr; i++)
		set_free(srq, i);
	srq->first_spare = srq->max_wr + 1;
	srq->last_spare = depth - 1;
	return 0;
}

static int create_in_kernel(struct mlx5_srq *srq, struct ibv_srq_init_attr_ex *attr, uint32_t depth)
{
	struct ibv_srq *ibv = &srq->base.ibv;
	struct mlx5_ib_create_srq request = { .buf_addr = (uintptr_t)srq->ring,
					      .db_addr = (uintptr_t)srq->dbrec.record };
	struct mlx5_ib_create_srq_resp resp = { 0 };
	struct vb_attrs extra = { 0 };
	int err = srq->cq ? mlx5_owner_reserve(&srq->owner, ibv->context, &request.uidx) : 0;

	if (err)
		return err;
	/* The driver works the ring's size out from these. */
	attr->attr.max_wr = depth - 1;
	attr->attr.max_sge = srq->max_sge;
	vb_attrs_driver_data(&extra, &request, sizeof(request), &resp, sizeof(resp));
	err = vb_cmd_create_srq(ibv, attr, &extra);
	if (err)
		return err;
	attr->attr.max_wr = srq->max_wr;
	srq->base.number = srq->number = resp.srqn;
	if (srq->cq)
		err = mlx5_owner_list(&srq->owner, ibv->context,
				      &MLX5_OF(context, ibv->context)->srq_numbers, srq->number);
	if (!err && attr->srq_type == IBV_SRQT_TM)
		err = mlx5_tags_open(srq, &attr->tm_cap);
	if (err && !mlx5_tags_stop(srq->tags))
		vb_cmd_destroy_srq(ibv);
	return err;
}

static void release(struct mlx5_srq *srq)
{
	mlx5_owner_remove(&srq->owner);
	mlx5_tags_free(srq->tags);
	free(srq->wr_ids);
	free(srq->free);
	mlx5_dbrec_free(&srq->dbrec, srq->base.ibv.context);
	mlx5_memory_free(&srq->memory);
}

int mlx5_srq_create(struct ibv_srq *ibv, struct ibv_srq_init_attr_ex *attr)
{
	struct mlx5_srq *srq = MLX5_OF(srq, ibv);
	const uint32_t depth = plan(srq, &attr->attr);
	int err;

	if (vb_pd_has_dma_heap(ibv->pd))
		return vb_reject(ibv->context, EOPNOTSUPP, RULE_MLX5_QUEUE_ON_HEAP,
				 "ibv_create_srq: the kernel cannot put an SRQ on a dma-heap");
	if (!depth)
		return EINVAL; /* the core names the range */
	srq->lock.single_threaded = mlx5_is_single_threaded(ibv->context, ibv->pd);
	srq->owner.srq = srq;
	srq->cq = attr->srq_type == IBV_SRQT_BASIC ? NULL : attr->cq;
	err = allocate(srq, depth) ?: create_in_kernel(srq, attr, depth);
	if (err)
		release(srq);
	return err;
}

int mlx5_srq_modify(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	/* The kernel would count the spares too. The core names the range. */
	if (mask & IBV_SRQ_LIMIT && attr->srq_limit > MLX5_OF(srq, srq)->max_wr)
		return EINVAL;
	return vb_cmd_modify_srq(srq, attr, mask, NULL);
}

int mlx5_srq_query(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	int err = vb_cmd_query_srq(srq, attr);

	if (!err)
		attr->max_wr = MLX5_OF(srq, srq)->max_wr; /* the kernel counts the spares too */
	return err;
}

int mlx5_srq_destroy(struct ibv_srq *ibv)
{
	struct mlx5_srq *srq = MLX5_OF(srq, ibv);
	int err = mlx5_tags_stop(srq->tags);

	if (err)
		return err;
	mlx5_owner_begin_removal(ibv->context);
	err = vb_cmd_destroy_srq(ibv);
	if (!err) {
		mlx5_cq_forget(srq->cq, &srq->owner);
		release(srq);
	}
	mlx5_owner_end_removal(ibv->context);
	return err;
}
