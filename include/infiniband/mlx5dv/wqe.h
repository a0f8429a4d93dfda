/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Work queue entries as the adapter reads them, for programs that fill a ring themselves.
 *
 * A send is a control segment, the segments of its transport and operation, then its data. Each is
 * a whole number of 16-byte units. The entry starts on a 64-byte block and may wrap round the ring.
 */
#ifndef INFINIBAND_MLX5DV_WQE_H
#define INFINIBAND_MLX5DV_WQE_H

#include <endian.h>
#ifdef __SSE3__
/* Programs get these through mlx5dv.h. */
#include <limits.h>
#include <tmmintrin.h>
#endif

#include <infiniband/verbs.h>

#ifndef MLX5DV_ALWAYS_INLINE
#define MLX5DV_ALWAYS_INLINE __attribute__((always_inline)) inline
#endif

__VERBS_BEGIN_DECLS

enum {
	MLX5_SEND_WQE_SHIFT = 6,
	MLX5_SEND_WQE_BB = 1 << MLX5_SEND_WQE_SHIFT,
};

/* The two words of a QP's doorbell record. */
enum {
	MLX5_RCV_DBR,
	MLX5_SND_DBR,
};

/* Control. */

enum {
	/* Messages. */
	MLX5_OPCODE_SEND = 0x0a,
	MLX5_OPCODE_SEND_IMM = 0x0b,
	MLX5_OPCODE_SEND_INVAL = 0x01,
	MLX5_OPCODE_TSO = 0x0e,
	/* Remote memory. */
	MLX5_OPCODE_RDMA_READ = 0x10,
	MLX5_OPCODE_RDMA_WRITE = 0x08,
	MLX5_OPCODE_RDMA_WRITE_IMM = 0x09,
	MLX5_OPCODE_ATOMIC_CS = 0x11,
	MLX5_OPCODE_ATOMIC_MASKED_CS = 0x14,
	MLX5_OPCODE_ATOMIC_FA = 0x12,
	MLX5_OPCODE_ATOMIC_MASKED_FA = 0x15,
	/* Local keys. */
	MLX5_OPCODE_UMR = 0x25,
	MLX5_OPCODE_FMR = 0x19,
	MLX5_OPCODE_LOCAL_INVAL = 0x1b,
	MLX5_OPCODE_SET_PSV = 0x20,
	/* Other work for this adapter. */
	MLX5_OPCODE_NOP = 0x00,
	MLX5_OPCODE_MMO = 0x2f,
	MLX5_OPCODE_TAG_MATCHING = 0x28,
	MLX5_OPCODE_FLOW_TBL_ACCESS = 0x2c,
	MLX5_OPCODE_CONFIG_CMD = 0x1f,
};

enum {
	MLX5_WQE_CTRL_SOLICITED = 0x02,
	MLX5_WQE_CTRL_CQ_UPDATE = 0x08,
	MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE = 0x20, /* waits for earlier changes to keys */
	MLX5_WQE_CTRL_FENCE = 0x80,		    /* and for earlier reads and atomics */
};

struct __attribute__((packed, aligned(4))) mlx5_wqe_ctrl_seg {
	__be32 opmod_idx_opcode; /* modifier (8 bits), block counter (16), MLX5_OPCODE_* (8) */
	__be32 qpn_ds;		 /* QP (24 bits), the entry's size in 16-byte units (8) */
	uint8_t signature;
	__be16 dci_stream_channel_id;
	uint8_t fm_ce_se; /* MLX5_WQE_CTRL_* */
	__be32 imm;	  /* immediate data, or the key to invalidate or change */
};

/* pi counts the blocks posted before this entry. imm alone is already big-endian. */
static MLX5DV_ALWAYS_INLINE void mlx5dv_set_ctrl_seg(struct mlx5_wqe_ctrl_seg *seg, uint16_t pi,
						     uint8_t opcode, uint8_t opmod, uint32_t qp_num,
						     uint8_t fm_ce_se, uint8_t ds,
						     uint8_t signature, uint32_t imm)
{
	uint32_t modifier_and_counter = (uint32_t)opmod << 16 | pi;

	seg->imm = imm;
	seg->signature = signature;
	seg->fm_ce_se = fm_ce_se;
	seg->qpn_ds = htobe32(qp_num << 8 | ds);
	seg->opmod_idx_opcode = htobe32(modifier_and_counter << 8 | opcode);
}

/* Transport: an address vector for UD and DC, or an Ethernet segment for raw packets. */

enum {
	MLX5_EXTENDED_UD_AV = 1U << 31, /* in dqp_dct: the vector goes on after rlid */
};

struct mlx5_wqe_av {
	union {
		struct {
			__be32 qkey;
			__be32 reserved;
		} qkey;
		__be64 dc_key;
	} key;
	__be32 dqp_dct;
	uint8_t stat_rate_sl; /* static rate (4 bits), then SL or Ethernet priority */
	uint8_t fl_mlid;      /* force loopback (1 bit), source path bits */
	__be16 rlid;	      /* on RoCE v2, the UDP source port */
	uint8_t reserved0[4];
	uint8_t rmac[ETHERNET_LL_SIZE];
	uint8_t tclass;
	uint8_t hop_limit;
	__be32 grh_gid_fl; /* has a GRH (bit 30), source GID index (27-20), flow label */
	uint8_t rgid[16];
};

struct mlx5_wqe_datagram_seg {
	struct mlx5_wqe_av av;
};

/* key is a DC key, or a Q_Key in its upper half. ext is 1 for MLX5_EXTENDED_UD_AV. */
static MLX5DV_ALWAYS_INLINE void
mlx5dv_set_dgram_seg(struct mlx5_wqe_datagram_seg *seg, uint64_t key, uint32_t dqp_dct, uint8_t ext,
		     uint8_t stat_rate_sl, uint8_t fl_mlid, uint16_t rlid, uint8_t *rmac,
		     uint8_t tclass, uint8_t hop_limit, uint32_t grh_gid_fi, uint8_t *rgid)
{
	struct mlx5_wqe_av *av = &seg->av;

	av->key.dc_key = htobe64(key);
	av->dqp_dct = htobe32(ext & 1 ? dqp_dct | MLX5_EXTENDED_UD_AV : dqp_dct);
	av->rlid = htobe16(rlid);
	av->fl_mlid = fl_mlid;
	av->stat_rate_sl = stat_rate_sl;

	av->grh_gid_fl = htobe32(grh_gid_fi);
	av->hop_limit = hop_limit;
	av->tclass = tclass;
	memcpy(av->rgid, rgid, sizeof(av->rgid));
	memcpy(av->rmac, rmac, sizeof(av->rmac));
}

enum {
	MLX5_ETH_WQE_L3_CSUM = 0x40,
	MLX5_ETH_WQE_L4_CSUM = 0x80,
};

/* The packet's first inline_hdr_sz bytes begin at inline_hdr_start, and may run past the struct. */
struct mlx5_wqe_eth_seg {
	__be32 rsvd0;
	uint8_t cs_flags; /* MLX5_ETH_WQE_* */
	uint8_t rsvd1;
	__be16 mss; /* 0 unless the opcode is MLX5_OPCODE_TSO */
	__be32 rsvd2;
	__be16 inline_hdr_sz;
	uint8_t inline_hdr_start[2];
	uint8_t inline_hdr[16];
};

static MLX5DV_ALWAYS_INLINE void mlx5dv_set_eth_seg(struct mlx5_wqe_eth_seg *seg, uint8_t cs_flags,
						    uint16_t mss, uint16_t inline_hdr_sz,
						    uint8_t *inline_hdr_start)
{
	uint8_t *headers = (uint8_t *)seg + offsetof(struct mlx5_wqe_eth_seg, inline_hdr_start);

	memcpy(headers, inline_hdr_start, inline_hdr_sz);
	seg->inline_hdr_sz = htobe16(inline_hdr_sz);
	seg->mss = htobe16(mss);
	seg->cs_flags = cs_flags;
}

/* Operation: remote memory, an atomic's operands after it, or a tag-matching list operation. */

struct mlx5_wqe_raddr_seg {
	__be64 raddr;
	__be32 rkey;
	__be32 reserved;
};

struct mlx5_wqe_atomic_seg {
	__be64 swap_add;
	__be64 compare;
};

struct mlx5_wqe_tm_seg {
	uint8_t opcode;
	uint8_t flags;
	__be16 index;
	uint8_t rsvd0[2];
	__be16 sw_cnt;
	uint8_t rsvd1[8];
	__be64 append_tag;
	__be64 append_mask;
};

/* Data: pointers to registered memory, or the bytes themselves. */

/* To the adapter, a byte_count of 0 means 2 GiB. */
struct mlx5_wqe_data_seg {
	__be32 byte_count;
	__be32 lkey;
	__be64 addr;
};

enum {
	MLX5_INVALID_LKEY = 256, /* ends a receive's list before its entry does */
};

/* Big-endian, with MLX5_INLINE_SEG set. The bytes follow. */
struct mlx5_wqe_inl_data_seg {
	uint32_t byte_count;
};

enum {
	MLX5_INLINE_SEG = 1U << 31,
};

static MLX5DV_ALWAYS_INLINE void mlx5dv_set_data_seg(struct mlx5_wqe_data_seg *seg, uint32_t length,
						     uint32_t lkey, uintptr_t address)
{
	seg->addr = htobe64(address);
	seg->lkey = htobe32(lkey);
	seg->byte_count = htobe32(length);
}

#ifdef __SSE3__
/* The same segments, each in one aligned 16-byte store. The stream is set to 0. */

static MLX5DV_ALWAYS_INLINE void mlx5dv_x86_set_ctrl_seg(struct mlx5_wqe_ctrl_seg *seg, uint16_t pi,
							 uint8_t opcode, uint8_t opmod,
							 uint32_t qp_num, uint8_t fm_ce_se,
							 uint8_t ds, uint8_t signature,
							 uint32_t imm)
{
	struct mlx5_wqe_ctrl_seg built;
	void *to = seg;

	built.dci_stream_channel_id = 0;
	mlx5dv_set_ctrl_seg(&built, pi, opcode, opmod, qp_num, fm_ce_se, ds, signature, imm);
	_mm_store_si128((__m128i *)to,
			_mm_setr_epi32((int)built.opmod_idx_opcode, (int)built.qpn_ds,
				       (int)((uint32_t)built.fm_ce_se << 24 | built.signature),
				       (int)built.imm));
}

static MLX5DV_ALWAYS_INLINE void mlx5dv_x86_set_data_seg(struct mlx5_wqe_data_seg *seg,
							 uint32_t length, uint32_t lkey,
							 uintptr_t address)
{
	uint64_t length_and_key = (uint64_t)length << 32 | lkey;
	void *to = seg;

	_mm_store_si128((__m128i *)to, _mm_set_epi64x((long long)htobe64(address),
						      (long long)htobe64(length_and_key)));
}
#endif

/* Receives are data segments alone, except where the entries form a list. */

struct mlx5_wqe_srq_next_seg {
	uint8_t rsvd0[2];
	__be16 next_wqe_index;
	uint8_t signature;
	uint8_t rsvd1[11];
};

/* An entry of a striding receive queue. */
struct mlx5_mprq_wqe {
	struct mlx5_wqe_srq_next_seg nseg;
	struct mlx5_wqe_data_seg dseg;
};

/* MLX5_OPCODE_UMR changes a key: what to change, the new values, then the memory behind it. */

enum {
	MLX5_WQE_UMR_CTRL_FLAG_CHECK_QPN = 0x08,
	MLX5_WQE_UMR_CTRL_FLAG_TRNSLATION_OFFSET = 0x10,
	MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE = 0x20,
	MLX5_WQE_UMR_CTRL_FLAG_INLINE = 0x80,
};

enum {
	MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN = 0x00000001,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_START_ADDR = 0x00000040,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_SIG_ERR = 0x00000200,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_BSF_ENABLE = 0x00001000,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_MKEY = 0x00002000,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_QPN = 0x00004000,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_LOCAL_WRITE = 0x00040000,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_READ = 0x00080000,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE = 0x00100000,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_ATOMIC = 0x00200000,
	MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE = 0x20000000,
};

struct mlx5_wqe_umr_ctrl_seg {
	uint8_t flags; /* MLX5_WQE_UMR_CTRL_FLAG_* */
	uint8_t rsvd0[3];
	__be16 klm_octowords; /* the size of the list, in 16-byte units */
	union {
		__be16 translation_offset;
		__be16 bsf_octowords;
	};
	__be64 mkey_mask; /* MLX5_WQE_UMR_CTRL_MKEY_MASK_* */
	uint8_t rsvd1[32];
};

/* A piece of another key's memory. */
struct mlx5_wqe_umr_klm_seg {
	__be32 byte_count;
	__be32 mkey;
	__be64 address;
};

union mlx5_wqe_umr_inline_seg {
	struct mlx5_wqe_umr_klm_seg klm;
};

enum {
	MLX5_WQE_MKEY_CONTEXT_FREE = 0x40,
};

enum {
	MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_LOCAL_READ = 0x04,
	MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_LOCAL_WRITE = 0x08,
	MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ = 0x10,
	MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE = 0x20,
	MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_ATOMIC = 0x40,
};

struct mlx5_wqe_mkey_context_seg {
	uint8_t free; /* MLX5_WQE_MKEY_CONTEXT_FREE, if the key is to be invalid */
	uint8_t reserved1;
	uint8_t access_flags; /* MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_* */
	uint8_t sf;
	__be32 qpn_mkey; /* the only QP that may use it, or 0xffffff; then the key's low byte */
	__be32 reserved2;
	__be32 flags_pd;
	__be64 start_addr;
	__be64 len;
	__be32 bsf_octword_size;
	__be32 reserved3[4];
	__be32 translations_octword_size;
	uint8_t reserved4[3];
	uint8_t log_page_size;
	__be32 reserved;
	union mlx5_wqe_umr_inline_seg inseg[0];
};

/* In place of a list: pieces taken in turn, repeat_count times, each advancing by its stride. */

struct mlx5_wqe_umr_repeat_ent_seg {
	__be16 stride;
	__be16 byte_count;
	__be32 memkey;
	__be64 va;
};

struct mlx5_wqe_umr_repeat_block_seg {
	__be32 byte_count; /* of one turn */
	__be32 op;
	__be32 repeat_count;
	__be16 reserved;
	__be16 num_ent;
	struct mlx5_wqe_umr_repeat_ent_seg entries[0];
};

__VERBS_END_DECLS

#endif
