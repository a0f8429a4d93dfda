/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The steps of both posting interfaces, which write a request straight into the send ring. The
 * adapter sees none of it until mlx5_sq_submit(). Errors are explained as call's.
 */
#ifndef PROVIDERS_MLX5_SEND_H
#define PROVIDERS_MLX5_SEND_H

#include "common/barrier.h"
#include "providers/mlx5/queues.h"

/* Ours alone: where the direct verbs' operations go among the opcodes. */
#define MLX5_WR_RAW_WQE IBV_WR_DRIVER1
#define MLX5_WR_COPY (MLX5_WR_RAW_WQE + 1)
#define MLX5_WR_LIST (MLX5_WR_RAW_WQE + 2)
#define MLX5_WR_INTERLEAVING (MLX5_WR_RAW_WQE + 3)
#define MLX5_WR_CONFIGURE (MLX5_WR_RAW_WQE + 4)
#define MLX5_WR_SET_PSV (MLX5_WR_RAW_WQE + 5) /* follows any of those three */
#define MLX5_WR_TAGS (MLX5_WR_RAW_WQE + 6)
#define MLX5_WR_COUNT (MLX5_WR_TAGS + 1)

static const struct mlx5_operation mlx5_operations[MLX5_WR_COUNT] = {
	[IBV_WR_SEND] = { MLX5_OPCODE_SEND, IBV_WC_SEND },
	[IBV_WR_SEND_WITH_IMM] = { MLX5_OPCODE_SEND_IMM, IBV_WC_SEND, IBV_WC_WITH_IMM },
	[IBV_WR_SEND_WITH_INV] = { MLX5_OPCODE_SEND_INVAL, IBV_WC_SEND },
	[IBV_WR_TSO] = { MLX5_OPCODE_TSO, IBV_WC_TSO },
	[IBV_WR_RDMA_WRITE] = { MLX5_OPCODE_RDMA_WRITE, IBV_WC_RDMA_WRITE },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { MLX5_OPCODE_RDMA_WRITE_IMM, IBV_WC_RDMA_WRITE,
					 IBV_WC_WITH_IMM },
	[IBV_WR_RDMA_READ] = { MLX5_OPCODE_RDMA_READ, IBV_WC_RDMA_READ },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { MLX5_OPCODE_ATOMIC_CS, IBV_WC_COMP_SWAP, 0, 8 },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { MLX5_OPCODE_ATOMIC_FA, IBV_WC_FETCH_ADD, 0, 8 },
	[IBV_WR_BIND_MW] = { MLX5_OPCODE_UMR, IBV_WC_BIND_MW },
	[IBV_WR_LOCAL_INV] = { MLX5_OPCODE_UMR, IBV_WC_LOCAL_INV },
	[MLX5_WR_RAW_WQE] = { MLX5_OPCODE_NOP, MLX5DV_WC_RAW_WQE },
	[MLX5_WR_COPY] = { MLX5_OPCODE_MMO, MLX5DV_WC_MEMCPY },
	[MLX5_WR_LIST] = { MLX5_OPCODE_UMR, MLX5DV_WC_UMR },
	[MLX5_WR_INTERLEAVING] = { MLX5_OPCODE_UMR, MLX5DV_WC_UMR },
	[MLX5_WR_CONFIGURE] = { MLX5_OPCODE_UMR, MLX5DV_WC_UMR },
	[MLX5_WR_SET_PSV] = { MLX5_OPCODE_SET_PSV, MLX5DV_WC_UMR },
	[MLX5_WR_TAGS] = { MLX5_OPCODE_TAG_MATCHING, IBV_WC_TM_SYNC },
};

/* Sets of opcodes. Their bits are those of enum ibv_qp_create_send_ops_flags too. */
enum {
	MLX5_SENDS = 1 << IBV_WR_SEND | 1 << IBV_WR_SEND_WITH_IMM,
	MLX5_WRITES = 1 << IBV_WR_RDMA_WRITE | 1 << IBV_WR_RDMA_WRITE_WITH_IMM,
	MLX5_ATOMICS = 1 << IBV_WR_ATOMIC_CMP_AND_SWP | 1 << IBV_WR_ATOMIC_FETCH_AND_ADD,
	MLX5_FETCHES = 1 << IBV_WR_RDMA_READ | MLX5_ATOMICS,
	MLX5_KEY_CHANGES = 1 << IBV_WR_BIND_MW | 1 << IBV_WR_LOCAL_INV,
	MLX5_KEY_LAYOUTS = 1 << MLX5_WR_LIST | 1 << MLX5_WR_INTERLEAVING | 1 << MLX5_WR_CONFIGURE,
};

#define MLX5_ENTRY_SIZE_BYTE (offsetof(struct mlx5_wqe_ctrl_seg, qpn_ds) + 3)
#define MLX5_XRC_SEGMENT_SIZE 16U
#define MLX5_INLINE_HEADER_SIZE sizeof(struct mlx5_wqe_inl_data_seg)
/* Two segments and a list of one piece, padded to a block. */
#define MLX5_BIND_SIZE                                                                             \
	(sizeof(struct mlx5_wqe_umr_ctrl_seg) + sizeof(struct mlx5_wqe_mkey_context_seg) +         \
	 MLX5_SEND_WQE_BB)

/* refusals.c: each explains, and returns the error. */
cold_path int mlx5_refuse_early(const struct mlx5_qp *qp, int error, const char *call);
cold_path int mlx5_refuse_full(const struct mlx5_qp *qp, const char *call);
cold_path int mlx5_refuse_sges(const struct mlx5_qp *qp, long count, const char *call);
cold_path int mlx5_refuse_length(const struct mlx5_qp *qp, uint32_t length, const char *call);
cold_path int mlx5_refuse_inline(const struct mlx5_qp *qp, size_t length, const char *call);
cold_path int mlx5_refuse_inline_fetch(const struct mlx5_qp *qp, const char *call);
cold_path int mlx5_refuse_ah(const struct mlx5_qp *qp, const char *call);
/* For an operation that the QP was not sized for: 0 if an entry of that size fits all the same. */
cold_path int mlx5_check_room(const struct mlx5_qp *qp, uint64_t size, const char *call);
/* The same for a request. Another transport's opcode is posted, for the adapter to fail. */
#define MLX5_FOREIGN_OPCODE (-1)
cold_path int mlx5_check_unplanned(const struct mlx5_qp *qp, const struct ibv_send_wr *wr);
/* The bytes between the control segment and the data, for the longest of the opcodes. */
uint32_t mlx5_operands_size(uint32_t opcodes);

static inline uint8_t mlx5_entry_opcode(const uint8_t *entry)
{
	return entry[offsetof(struct mlx5_wqe_ctrl_seg, opmod_idx_opcode) + 3];
}

static hot_inline bool mlx5_sq_is_full(struct mlx5_sq *sq, const struct mlx5_cursor *cursor)
{
	/* Pairs with the release in mlx5_sq_retire(): the poller has finished with the slots. */
	uint32_t completed = atomic_load_explicit(&sq->completed, memory_order_acquire);

	return cursor->requests - completed >= sq->max_requests;
}

/* Starts an entry with its control segment. The queue is not full. */
static hot_inline uint8_t *mlx5_sq_open(struct mlx5_sq *sq, struct mlx5_cursor *cursor,
					enum ibv_wr_opcode opcode, uint64_t wr_id,
					unsigned int flags, __be32 immediate)
{
	const unsigned int known = IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED;
	const struct mlx5_operation operation = mlx5_operations[opcode];
	const size_t block = cursor->blocks & sq->block_mask;
	uint8_t *entry = sq->ring + block * MLX5_SEND_WQE_BB;
	const __be32 control[] = {
		htobe32((uint16_t)cursor->blocks << 8 | operation.opcode),
		sq->number,
		htobe32(sq->control[(flags & known) | cursor->after_key_change]),
		immediate,
	};

	memcpy(entry, control, sizeof(control));
	sq->requests[block] = (struct mlx5_request){ wr_id, ++cursor->requests, operation };
	cursor->after_key_change = 0;
	return entry;
}

/* Gives the entry its size, and moves past it. */
static hot_inline void mlx5_sq_close(struct mlx5_sq *sq, struct mlx5_cursor *cursor, uint8_t *entry,
				     const uint8_t *end)
{
	const size_t size = end - entry;

	entry[MLX5_ENTRY_SIZE_BYTE] = size / MLX5_SEGMENT_SIZE;
	cursor->blocks += (size + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB;
	if (unlikely(end > sq->ring_end))
		memcpy(sq->ring, sq->ring_end, end - sq->ring_end);
}

/*
 * Hands the adapter the entries up to the cursor, of which last is the newest. If that is the only
 * one and is short enough, it goes whole through BlueFlame, and the adapter need not fetch
 * it. Else its first eight bytes are the doorbell.
 */
static hot_inline void mlx5_sq_submit(struct mlx5_sq *sq, const struct mlx5_cursor *cursor,
				      const uint8_t *last, bool has_inline)
{
	const size_t size = last[MLX5_ENTRY_SIZE_BYTE] * (size_t)MLX5_SEGMENT_SIZE;
	const bool is_alone = cursor->requests - sq->posted.requests == 1;
	struct mlx5_bf *bf = sq->bf;
	uint64_t doorbell;
	uint8_t *half;

	sq->posted = *cursor;
	/* Pairs with the adapter's read of the entries, which follows its read of the record. */
	barrier_before_doorbell();
	record_write_be32(sq->record, (uint16_t)cursor->blocks);

	queue_lock(&bf->lock);
	half = bf->reg + bf->offset;
	bf->offset ^= bf->size;
	/* Pairs with the adapter's read of the record, which the doorbell sets off. */
	barrier_before_wc_writes();
	if (is_alone && size > MLX5_SEGMENT_SIZE && size <= sq->blueflame_limit[has_inline]) {
		mmio_copy_lines(half, last, align_up(size, MLX5_SEND_WQE_BB));
	} else {
		memcpy(&doorbell, last, sizeof(doorbell));
		mmio_write_64(half, doorbell);
	}
	/* Pairs with the next holder's barrier_before_wc_writes(): its stores follow ours. */
	barrier_flush_wc_writes();
	queue_unlock(&bf->lock);
}

/* Transports. Their segment is always within the entry's first block. */

static hot_inline bool mlx5_ah_is_usable(const struct mlx5_qp *qp, const struct ibv_ah *ah)
{
	return ah && ah->context->device == qp->base.ibv.context->device;
}

/* key is a DC key, or a Q_Key in its upper half. */
static hot_inline void mlx5_entry_set_address(uint8_t *entry, struct ibv_ah *ah, uint32_t number,
					      uint64_t key)
{
	struct mlx5_wqe_av *av = (void *)(entry + sizeof(struct mlx5_wqe_ctrl_seg));

	*av = MLX5_OF(ah, ah)->av;
	av->key.dc_key = htobe64(key);
	av->dqp_dct = htobe32(number | MLX5_EXTENDED_UD_AV);
}

static hot_inline void mlx5_entry_set_srq(uint8_t *entry, uint32_t number)
{
	const __be32 segment[MLX5_XRC_SEGMENT_SIZE / sizeof(__be32)] = { htobe32(number) };

	memcpy(entry + sizeof(struct mlx5_wqe_ctrl_seg), segment, sizeof(segment));
}

/* Each of the rest writes at a place, and returns the end of what it wrote; NULL if it refused. */

static hot_inline uint8_t *mlx5_put_remote(uint8_t *place, uint32_t rkey, uint64_t address)
{
	struct mlx5_wqe_raddr_seg *segment = (void *)place;

	*segment = (struct mlx5_wqe_raddr_seg){ .raddr = htobe64(address), .rkey = htobe32(rkey) };
	return place + sizeof(*segment);
}

static hot_inline uint8_t *mlx5_put_operands(uint8_t *place, uint64_t swap_or_add, uint64_t compare)
{
	struct mlx5_wqe_atomic_seg *segment = (void *)place;

	*segment = (struct mlx5_wqe_atomic_seg){ htobe64(swap_or_add), htobe64(compare) };
	return place + sizeof(*segment);
}

/* Leaves an empty SGE out: to the adapter, 0 means 2 GiB, and the bit for that means inline. */
static hot_inline uint8_t *mlx5_put_sge(uint8_t *place, uint32_t lkey, uint64_t address,
					uint32_t length)
{
	if (unlikely((int32_t)length <= 0)) {
		if (length != MLX5_LONGEST_SEGMENT)
			return length ? NULL : place;
		length = 0;
	}
	mlx5dv_set_data_seg((void *)place, length, lkey, address);
	return place + sizeof(struct mlx5_wqe_data_seg);
}

static hot_inline uint8_t *mlx5_put_sges(const struct mlx5_qp *qp, uint8_t *place,
					 const struct ibv_sge *sge, size_t count, int *err,
					 const char *call)
{
	if (unlikely(count > qp->sq.max_sge)) {
		*err = mlx5_refuse_sges(qp, count, call);
		return NULL;
	}
	for (; count; count--, sge++) {
		place = mlx5_put_sge(place, sge->lkey, sge->addr, sge->length);
		if (unlikely(!place)) {
			*err = mlx5_refuse_length(qp, sge->length, call);
			return NULL;
		}
	}
	return place;
}

/* Adds to the length bytes that an inline segment has so far. False if there is no room. */
static hot_inline bool mlx5_inline_append(const struct mlx5_sq *sq, uint8_t *place, size_t length,
					  const void *data, size_t more)
{
	if (unlikely(more > sq->max_inline - length))
		return false;
	if (likely(more))
		memcpy(place + MLX5_INLINE_HEADER_SIZE + length, data, more);
	return true;
}

static hot_inline uint8_t *mlx5_inline_finish(uint8_t *place, size_t length)
{
	const __be32 header = htobe32(length | MLX5_INLINE_SEG);

	if (unlikely(!length))
		return place;
	memcpy(place, &header, sizeof(header));
	return place + align_up(sizeof(header) + length, MLX5_SEGMENT_SIZE);
}

/* builder.c: closes the open entry and starts another. NULL, with the batch failed, if it cannot.
 */
uint8_t *mlx5_batch_open(struct mlx5_qp *qp, enum ibv_wr_opcode opcode, const char *call);
/* The open entry is whole, or is refused with err if end is NULL. The next request waits for it. */
void mlx5_batch_end_key_change(struct mlx5_qp *qp, uint8_t *end, int err);

/* configure.c: fills in the calls on indirect keys. */
void mlx5_builder_install_keys(struct mlx5_qp *qp);

/* unbuilt.c: fills in the calls for operations that no QP can ask for. */
void mlx5_builder_install_unbuilt(struct mlx5_qp *qp);

/* Keeps a batch's first error, which ibv_wr_complete() will return. */
static inline void mlx5_batch_fail(struct mlx5_batch *batch, int err)
{
	batch->error = batch->error ?: err;
	batch->entry = batch->data = NULL;
}

/* A UMR entry, which rewrites a key. Its list, if it has one, fills whole blocks. */
struct mlx5_key_change {
	struct mlx5_wqe_ctrl_seg control;
	struct mlx5_wqe_umr_ctrl_seg what;
	uint8_t context[sizeof(struct mlx5_wqe_mkey_context_seg)];
	struct mlx5_wqe_umr_klm_seg list[];
};

#define MLX5_KEY_ACCESS_MASK                                                                       \
	(MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_LOCAL_WRITE |                                          \
	 MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_READ |                                          \
	 MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE |                                         \
	 MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_ATOMIC)

uint8_t mlx5_key_access(unsigned int access); /* from enum ibv_access_flags */

/* window.c and copy.c: each fills an entry that has only its control segment. */
uint8_t *mlx5_put_bind(const struct mlx5_qp *qp, uint8_t *entry, const struct ibv_mw *mw,
		       uint32_t rkey, const struct ibv_mw_bind_info *range, int *err,
		       const char *call);
uint8_t *mlx5_put_invalidation(uint8_t *entry, uint32_t rkey);
uint8_t *mlx5_put_copy(const struct mlx5_qp *qp, uint8_t *entry, uint32_t to_lkey, uint64_t to,
		       uint32_t from_lkey, uint64_t from, size_t length, int *err);

/* ethernet.c */

/* A frame's pieces: either SGEs or, for inline data, plain buffers. */
struct mlx5_frame {
	union {
		const struct ibv_sge *sges;
		const struct ibv_data_buf *buffers;
	};
	size_t count;
	bool has_buffers, is_inline;
};

/* Starts the Ethernet segment. headers is NULL, or what goes before each piece of mss bytes. */
uint8_t *mlx5_put_ethernet(const struct mlx5_qp *qp, uint8_t *entry, unsigned int flags,
			   const void *headers, uint16_t size, uint16_t mss, int *err,
			   const char *call);
/* Follows it, but moves the frame's first bytes into it if the adapter wants them there. */
uint8_t *mlx5_put_frame(const struct mlx5_qp *qp, uint8_t *entry, const struct mlx5_frame *frame,
			int *err, const char *call);

#endif
