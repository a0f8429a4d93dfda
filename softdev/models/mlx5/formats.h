/* SPDX-License-Identifier: BSD-2-Clause */
/* What a ConnectX adapter reads from and writes to its queues. Every field is big-endian. */
#ifndef MODELS_MLX5_FORMATS_H
#define MODELS_MLX5_FORMATS_H

#include <assert.h>
#include <endian.h>
#include <infiniband/verbs.h>
#include <linux/types.h>
#include <stddef.h>
#include <stdint.h>

enum {
	MLX5_SEGMENT = 16, /* a WQE is measured in these */
	MLX5_BLOCK = 64,   /* and a send queue in these */
	MLX5_NUMBER_MASK = 0xffffff,
};

/* The words of a doorbell record. */
enum {
	MLX5_RECORD_RECEIVE = 0,
	MLX5_RECORD_SEND = 1,
	MLX5_RECORD_CONSUMED = 0,
	MLX5_RECORD_ARM = 1,
	MLX5_RECORD_SIZE = 8,
};

/* ---- A UAR page ---- */

enum {
	MLX5_UAR_CQ_DOORBELL = 0x20,
	MLX5_UAR_BLUEFLAME = 0x800,
};

/* A request for an event: these, and the consumer index in the low 24 bits. */
#define MLX5_ARM_SEQUENCE(word) ((word) >> 28 & 3)
#define MLX5_ARM_SOLICITED UINT32_C(0x01000000)
#define MLX5_ARM_RESERVED UINT32_C(0xce000000)

/* ---- Send WQEs ---- */

enum mlx5_op {
	MLX5_OP_NOP = 0x00,
	MLX5_OP_SEND_INVALIDATE = 0x01,
	MLX5_OP_WRITE = 0x08,
	MLX5_OP_WRITE_IMMEDIATE = 0x09,
	MLX5_OP_SEND = 0x0a,
	MLX5_OP_SEND_IMMEDIATE = 0x0b,
	MLX5_OP_SEGMENT = 0x0e,
	MLX5_OP_READ = 0x10,
	MLX5_OP_COMPARE_SWAP = 0x11,
	MLX5_OP_FETCH_ADD = 0x12,
	MLX5_OP_SET_PSV = 0x20,
	MLX5_OP_UMR = 0x25,
	MLX5_OP_COPY = 0x2f,
};

struct mlx5_control {
	uint8_t modifier;
	__be16 index; /* of its first block, counted since the QP's reset */
	uint8_t op;
	__be32 qp_and_size; /* the low 6 bits count segments */
	uint8_t signature;
	__be16 stream;
	uint8_t flags;
	__be32 operand; /* immediate data, or a key */
} __attribute__((packed));

enum {
	MLX5_CONTROL_SIZE_MASK = 0x3f,
	MLX5_CONTROL_SOLICITED = 0x02,
	MLX5_CONTROL_SIGNALED = 0x08,
	MLX5_CONTROL_FENCE = 0xe0, /* a mode; each waits at least for reads and atomics */
};

/* Without MLX5_ADDRESS_LONG it ends after rlid. */
struct mlx5_address {
	__be64 key; /* a DC key, or a Q_Key in the high half */
	__be32 target;
	uint8_t rate_and_sl;
	uint8_t path_bits;
	__be16 rlid; /* or the UDP source port */
	uint8_t reserved[4];
	uint8_t mac[6];
	uint8_t traffic_class, hop_limit;
	__be32 route; /* MLX5_ROUTE_GLOBAL, the source GID's index in bits 20-27, a flow label */
	uint8_t gid[16];
};

#define MLX5_ADDRESS_LONG UINT32_C(0x80000000)
#define MLX5_ROUTE_GLOBAL UINT32_C(0x40000000)

struct mlx5_xrc {
	__be32 srq;
	uint8_t reserved[12];
};

struct mlx5_remote {
	__be64 address;
	__be32 key;
	uint8_t reserved[4];
};

struct mlx5_atomic {
	__be64 swap_or_add, compare;
};

/* With MLX5_DATA_INLINE in its length, the bytes follow the length, padded to a segment. */
struct mlx5_data {
	__be32 length; /* 0 stands for 2 GiB */
	__be32 key;
	__be64 address;
};

#define MLX5_DATA_INLINE UINT32_C(0x80000000)

/* The headers begin in its last two bytes, and go on in further segments. */
struct mlx5_ethernet {
	uint8_t own_parsing[4];
	uint8_t checksums;
	uint8_t own_parsing_flags;
	__be16 segment_size;
	__be32 metadata;
	__be16 header_size;
	uint8_t headers[2];
};

enum {
	MLX5_ETHERNET_IP_CHECKSUM = 0x40,
	MLX5_ETHERNET_L4_CHECKSUM = 0x80,
};

/* MLX5_OP_COPY has this modifier, and these after its control segment. */
#define MLX5_COPY_MODIFIER 1

struct mlx5_copy {
	struct mlx5_data scratch, from, to;
};

/* An MKEY's context, as CREATE_MKEY and a UMR both carry it. */
struct mlx5_key_context {
	uint8_t state, ordering, rights;
	uint8_t reserved_3;
	__be32 qp_and_tag;
	uint8_t reserved_8[4];
	uint8_t options, pd[3];
	__be64 start, length;
	__be32 format_segments; /* the room for block signatures and encryption */
	uint8_t reserved_36[16];
	__be32 table_segments;
	uint8_t reserved_56[3];
	uint8_t log_entry_size;
	uint8_t reserved_60[4];
};

enum {
	/* state */
	MLX5_KEY_FREE = 0x40,
	MLX5_KEY_MODE_HIGH = 0x1c,
	/* ordering */
	MLX5_KEY_RELAXED_WRITES = 0x04,
	MLX5_KEY_SMALL_FENCE = 0x01,
	/* rights */
	MLX5_KEY_TAKES_UMR = 0x80,
	MLX5_KEY_REMOTE_ATOMIC = 0x40,
	MLX5_KEY_REMOTE_WRITE = 0x20,
	MLX5_KEY_REMOTE_READ = 0x10,
	MLX5_KEY_LOCAL_WRITE = 0x08,
	MLX5_KEY_LOCAL_READ = 0x04,
	MLX5_KEY_MODE_LOW = 0x03,
	/* options */
	MLX5_KEY_HAS_FORMATS = 0x40,
	MLX5_KEY_ERRORS_ARE_ODD = 0x04, /* as the program has counted its signature errors */
	MLX5_KEY_REMOTE_INVALIDATION = 0x01,
	/* log_entry_size */
	MLX5_KEY_RELAXED_READS = 0x40,
	MLX5_KEY_LOG_SIZE = 0x3f,
};

enum mlx5_key_mode {
	MLX5_KEY_OF_BUS = 0,	   /* PA: its addresses are the bus's */
	MLX5_KEY_OF_PAGES = 1,	   /* MTT. Through DevX, those of a UMEM */
	MLX5_KEY_OF_LIST = 2,	   /* KLM: each entry is a struct mlx5_data */
	MLX5_KEY_OF_EVEN_LIST = 3, /* KSM: the same, but the context has their one length */
	MLX5_KEY_OF_DEVICE_MEMORY = 5,
};

/* Below the address of a page, in a key's table. */
enum {
	MLX5_PAGE_READABLE = 1,
	MLX5_PAGE_WRITABLE = 2,
};

/*
 * In place of a list's first entry: the strands after it are taken in turn, `count` times. A
 * strand's length field has its stride, and then its length.
 */
struct mlx5_rounds {
	__be32 length, mark, count;
	uint8_t reserved[2];
	__be16 strands;
};

#define MLX5_ROUNDS_MARK 0x400

struct mlx5_umr {
	uint8_t flags;
	uint8_t reserved_1[3];
	__be16 list_segments;
	__be16 list_offset; /* without MLX5_UMR_HAS_OFFSET, the segments of formats after the list
			     */
	__be64 changes;
	__be32 list_offset_high;
	uint8_t reserved_20[28];
	struct mlx5_key_context key;
};

enum {
	MLX5_UMR_INLINE = 0x80,
	MLX5_UMR_FAILS_IF_FREE = 0x40,
	MLX5_UMR_FAILS_IF_VALID = 0x20,
	MLX5_UMR_HAS_OFFSET = 0x10,
	MLX5_UMR_CHANGES_TAG = 1 << 13,
	MLX5_UMR_CHANGES_QP = 1 << 14,
	MLX5_UMR_CHANGES_STATE = 1 << 29,
	MLX5_UMR_CHANGES_RANGE = 1 << 0 | 1 << 6,
	MLX5_UMR_CHANGES_RIGHTS = 1 << 19 | 1 << 20 | 1 << 21,
	MLX5_UMR_CHANGES_LOCAL_RIGHTS = 1 << 17 | 1 << 18,
};

/* T10's protection information: a guard, an application tag and a reference tag for each block. */
struct mlx5_dif {
	__be16 flags, app_tag;
	__be32 ref_tag;
	uint8_t guard_type, guard_flags;
	uint8_t reserved[3];
	uint8_t checks;
	__be16 app_tag_mask;
};

/* The format (BSF) of a key that signs its blocks. */
struct mlx5_signing_format {
	uint8_t size_and_flags, check_mask;
	uint8_t wire_block_size; /* with MLX5_SIGNING_ONE_STRUCTURE, the bytes to copy */
	uint8_t memory_block_size;
	__be32 length;
	__be32 wire_psv, memory_psv; /* with MLX5_CRC_* in the top byte */
	uint8_t reserved[16];
	struct mlx5_dif wire, memory;
};

enum {
	MLX5_SIGNING_ALONE = 0x80, /* one block, with no format for encryption after it */
	MLX5_SIGNING_ONE_STRUCTURE = 0x10,
	MLX5_DIF_VALID = 0x8000,
	MLX5_DIF_CRC = 1,
	MLX5_DIF_CHECKSUM = 2,
	MLX5_DIF_STARTS_AT_ONES = 0x08,
	MLX5_DIF_REF_TAG_COUNTS = 0x40,
	MLX5_DIF_ESCAPES_BY_BOTH_TAGS = 0x02,
	MLX5_DIF_ESCAPES_BY_APP_TAG = 0x01,
	MLX5_CRC_32 = 0x22,
	MLX5_CRC_32C = 0x42,
	MLX5_CRC_64 = 0x52,
	MLX5_CRC_STARTS_AT_ONES = 0x01,
};

/* ---- Receive WQEs: data segments, which in an SRQ follow a head ---- */

struct mlx5_srq_head {
	uint8_t reserved_0[2];
	__be16 next;
	uint8_t signature;
	uint8_t reserved_5[11];
};

enum {
	MLX5_END_OF_LIST_KEY = 0x100
};

/* ---- CQEs. In a 128-byte entry this is the second half. ---- */

struct mlx5_cqe_frame {
	uint8_t reserved_0[2];
	__be16 receive_index; /* if it is striding; `index` then has the first stride */
	uint8_t reserved_4[8];
	__be32 hash;
	uint8_t hash_kind;
	uint8_t reserved_17[3];
	__be16 sum;
	uint8_t reserved_22[6];
	uint8_t soundness, headers;
	__be16 vlan;
};

enum {
	MLX5_CQE_HASHED_IPV4 = 1 << 2,
	MLX5_CQE_HASHED_IPV6 = 2 << 2,
	MLX5_CQE_HASHED_TCP = 1 << 6,
	MLX5_CQE_HASHED_UDP = 2 << 6,
	MLX5_CQE_HASHED_SPI = 3 << 6,

	MLX5_CQE_L2_SOUND = 1 << 0,
	MLX5_CQE_L3_SOUND = 1 << 1,
	MLX5_CQE_L4_SOUND = 1 << 2,

	MLX5_CQE_VLAN_STRIPPED = 1 << 0,
	MLX5_CQE_IPV6 = 1 << 2,
	MLX5_CQE_IPV4 = 2 << 2,
	MLX5_CQE_TCP = 1 << 4,
	MLX5_CQE_UDP = 2 << 4,
	MLX5_CQE_TCP_BARE_ACK = 3 << 4,
	MLX5_CQE_TCP_ACK_WITH_DATA = 4 << 4,
	MLX5_CQE_FRAGMENT = 1 << 7,

	MLX5_CQE_STRIDES_SHIFT = 16, /* in a striding receive's length */
};

#define MLX5_CQE_FILLER UINT32_C(0x80000000)

struct mlx5_cqe {
	union {
		uint8_t payload[32];
		struct mlx5_cqe_frame frame;
		struct {
			uint8_t reserved_0[22];
			__be16 slid;
			__be32 source; /* bits 28-29: a GRH came; 24-27: the SL; then the QP */
		};
	};
	__be32 user_index;
	__be32 operand; /* immediate data, or the key that was invalidated */
	uint8_t reserved_40[4];
	__be32 length;
	union {
		__be64 timestamp;
		struct {
			uint8_t reserved_48[6];
			uint8_t vendor_syndrome, syndrome;
		};
	};
	__be32 op_and_qp; /* of a frame, its flow tag */
	__be16 index;
	uint8_t signature;
	uint8_t kind_and_flags;
};

/* In the place of a CQE. */
struct mlx5_signature_error {
	uint8_t reserved_0[16];
	__be32 found, computed, found_low, computed_low;
	__be16 syndrome;
	uint8_t reserved_34, is_in_memory;
	__be32 key;
	__be64 offset;
	uint8_t reserved_48[8];
	__be32 qp;
	uint8_t reserved_60[3];
	uint8_t kind_and_flags;
};

enum {
	MLX5_BAD_REF_TAG = 1 << 11,
	MLX5_BAD_APP_TAG = 1 << 12,
	MLX5_BAD_GUARD = 1 << 13,
};

enum mlx5_cqe_kind {
	MLX5_CQE_OF_REQUEST = 0,
	MLX5_CQE_OF_WRITE_IMMEDIATE = 1,
	MLX5_CQE_OF_SEND = 2,
	MLX5_CQE_OF_SEND_IMMEDIATE = 3,
	MLX5_CQE_OF_SEND_INVALIDATE = 4,
	MLX5_CQE_OF_RESIZE = 5,
	MLX5_CQE_OF_SIGNATURE_ERROR = 12,
	MLX5_CQE_OF_FAILED_REQUEST = 13,
	MLX5_CQE_OF_FAILED_RECEIVE = 14,
};

enum {
	MLX5_CQE_KIND_SHIFT = 4,
	MLX5_CQE_LAP = 0x01,
	MLX5_CQE_SOLICITED = 0x02,
	MLX5_CQE_PAYLOAD_INSIDE = 0x04,
	MLX5_CQE_PAYLOAD_BEFORE = 0x08,
	MLX5_CQE_GRH_IN_BUFFER = 2 << 28,
};

static_assert(sizeof(struct mlx5_control) == MLX5_SEGMENT, "the adapter's format");
static_assert(sizeof(struct mlx5_address) == 3 * MLX5_SEGMENT, "the adapter's format");
static_assert(sizeof(struct mlx5_umr) == 7 * MLX5_SEGMENT, "the adapter's format");
static_assert(sizeof(struct mlx5_cqe) == MLX5_BLOCK, "the adapter's format");
static_assert(sizeof(struct mlx5_signing_format) == MLX5_BLOCK, "the adapter's format");
static_assert(sizeof(struct mlx5_signature_error) == MLX5_BLOCK, "the adapter's format");
static_assert(offsetof(struct mlx5_cqe, syndrome) == 55, "the adapter's format");

static inline uint32_t mlx5_control_qp(const struct mlx5_control *control)
{
	return be32toh(control->qp_and_size) >> 8;
}

static inline unsigned int mlx5_control_size(const struct mlx5_control *control)
{
	return (be32toh(control->qp_and_size) & MLX5_CONTROL_SIZE_MASK) * MLX5_SEGMENT;
}

static inline uint32_t mlx5_data_length(const struct mlx5_data *data)
{
	return be32toh(data->length) & ~MLX5_DATA_INLINE ?: UINT32_C(1) << 31;
}

static inline uint32_t mlx5_strand_stride(const struct mlx5_data *strand)
{
	return be32toh(strand->length) >> 16;
}

static inline uint32_t mlx5_strand_length(const struct mlx5_data *strand)
{
	return be32toh(strand->length) & UINT16_MAX;
}

static inline enum mlx5_key_mode mlx5_key_mode(const struct mlx5_key_context *key)
{
	return (key->state & MLX5_KEY_MODE_HIGH) | (key->rights & MLX5_KEY_MODE_LOW);
}

static inline uint32_t mlx5_key_pd(const struct mlx5_key_context *key)
{
	return key->pd[0] << 16 | key->pd[1] << 8 | key->pd[2];
}

static inline uint32_t mlx5_key_qp(const struct mlx5_key_context *key)
{
	return be32toh(key->qp_and_tag) >> 8;
}

static inline uint8_t mlx5_key_tag(const struct mlx5_key_context *key)
{
	return be32toh(key->qp_and_tag);
}

static inline unsigned int mlx5_key_access(const struct mlx5_key_context *key)
{
	return (key->rights & MLX5_KEY_LOCAL_WRITE ? IBV_ACCESS_LOCAL_WRITE : 0) |
	       (key->rights & MLX5_KEY_REMOTE_READ ? IBV_ACCESS_REMOTE_READ : 0) |
	       (key->rights & MLX5_KEY_REMOTE_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0) |
	       (key->rights & MLX5_KEY_REMOTE_ATOMIC ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

/* In segments. */
static inline uint64_t mlx5_umr_list_offset(const struct mlx5_umr *umr)
{
	if (!(umr->flags & MLX5_UMR_HAS_OFFSET))
		return 0;
	return (uint64_t)be32toh(umr->list_offset_high) << 16 | be16toh(umr->list_offset);
}

#endif
