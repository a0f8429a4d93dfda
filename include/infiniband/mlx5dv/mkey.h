/* SPDX-License-Identifier: BSD-2-Clause */
/* Indirect memory keys, and the block signatures that they can check. */
#ifndef INFINIBAND_MLX5DV_MKEY_H
#define INFINIBAND_MLX5DV_MKEY_H

#include <infiniband/mlx5dv/base.h>
#include <infiniband/mlx5dv/crypto.h>

__VERBS_BEGIN_DECLS

struct mlx5dv_mkey {
	uint32_t lkey, rkey;
};

enum mlx5dv_mkey_init_attr_flags {
	MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT = 0x01,
	MLX5DV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE = 0x02,
	MLX5DV_MKEY_INIT_ATTR_FLAGS_CRYPTO = 0x04,
	MLX5DV_MKEY_INIT_ATTR_FLAGS_UPDATE_TAG = 0x08,
	MLX5DV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE = 0x10,
};

struct mlx5dv_mkey_init_attr {
	struct ibv_pd *pd;
	uint32_t create_flags;
	uint16_t max_entries; /* the longest list that the key will describe */
};

struct mlx5dv_mkey *mlx5dv_create_mkey(struct mlx5dv_mkey_init_attr *attr);
int mlx5dv_destroy_mkey(struct mlx5dv_mkey *mkey);

enum mlx5dv_mkey_conf_flags {
	MLX5DV_MKEY_CONF_FLAG_RESET_SIG_ATTR = 0x1,
};

struct mlx5dv_mkey_conf_attr {
	uint32_t conf_flags;
	uint64_t comp_mask;
};

/* One strand of a repeating layout: take bytes_count, then pass over bytes_skip. */
struct mlx5dv_mr_interleaved {
	uint64_t addr;
	uint32_t bytes_count, bytes_skip;
	uint32_t lkey;
};

/* T10 protection information. "bg" is the block guard. */

enum mlx5dv_sig_t10dif_bg_type {
	MLX5DV_SIG_T10DIF_CRC = 0,
	MLX5DV_SIG_T10DIF_CSUM = 1,
};

enum mlx5dv_sig_t10dif_flags {
	MLX5DV_SIG_T10DIF_FLAG_REF_REMAP = 0x1,
	MLX5DV_SIG_T10DIF_FLAG_APP_ESCAPE = 0x2,
	MLX5DV_SIG_T10DIF_FLAG_APP_REF_ESCAPE = 0x4,
};

struct mlx5dv_sig_t10dif {
	enum mlx5dv_sig_t10dif_bg_type bg_type;
	uint16_t bg, app_tag;
	uint32_t ref_tag;
	uint16_t flags;
};

/* A plain CRC after each block. */

enum mlx5dv_sig_crc_type {
	MLX5DV_SIG_CRC_TYPE_CRC32 = 0,
	MLX5DV_SIG_CRC_TYPE_CRC32C = 1,
	MLX5DV_SIG_CRC_TYPE_CRC64_XP10 = 2,
};

struct mlx5dv_sig_crc {
	enum mlx5dv_sig_crc_type type;
	uint64_t seed;
};

/* How blocks are signed on one side of the adapter: in memory, or on the wire. */

enum mlx5dv_sig_type {
	MLX5DV_SIG_TYPE_T10DIF = 0,
	MLX5DV_SIG_TYPE_CRC = 1,
};

struct mlx5dv_sig_block_domain {
	enum mlx5dv_sig_type sig_type; /* picks the member of sig */
	union {
		const struct mlx5dv_sig_t10dif *dif;
		const struct mlx5dv_sig_crc *crc;
	} sig;
	enum mlx5dv_block_size block_size;
	uint64_t comp_mask;
};

/* A bit for each byte of a signature. */
enum mlx5dv_sig_mask {
	MLX5DV_SIG_MASK_CRC32 = 0xf0,
	MLX5DV_SIG_MASK_CRC32C = 0xf0,
	MLX5DV_SIG_MASK_CRC64_XP10 = 0xff,
	MLX5DV_SIG_MASK_T10DIF_APPTAG = 0x30,
	MLX5DV_SIG_MASK_T10DIF_GUARD = 0xc0,
	MLX5DV_SIG_MASK_T10DIF_REFTAG = 0x0f,
};

enum mlx5dv_sig_block_attr_flags {
	MLX5DV_SIG_BLOCK_ATTR_FLAG_COPY_MASK = 0x1,
};

struct mlx5dv_sig_block_attr {
	const struct mlx5dv_sig_block_domain *mem, *wire; /* NULL where blocks are unsigned */
	uint32_t flags;
	uint8_t check_mask, copy_mask; /* enum mlx5dv_sig_mask */
	uint64_t comp_mask;
};

/* The first signature that failed its check. */

enum mlx5dv_mkey_err_type {
	MLX5DV_MKEY_NO_ERR = 0,
	MLX5DV_MKEY_SIG_BLOCK_BAD_GUARD = 1,
	MLX5DV_MKEY_SIG_BLOCK_BAD_REFTAG = 2,
	MLX5DV_MKEY_SIG_BLOCK_BAD_APPTAG = 3,
};

struct mlx5dv_sig_err {
	uint64_t actual_value, expected_value, offset;
};

struct mlx5dv_mkey_err {
	enum mlx5dv_mkey_err_type err_type;
	union {
		struct mlx5dv_sig_err sig;
	} err;
};

int _mlx5dv_mkey_check(struct mlx5dv_mkey *mkey, struct mlx5dv_mkey_err *error, size_t size);

static inline int mlx5dv_mkey_check(struct mlx5dv_mkey *mkey, struct mlx5dv_mkey_err *error)
{
	return _mlx5dv_mkey_check(mkey, error, sizeof(*error));
}

/* What a device offers: each of these has a bit for each value of the enum that it is named for. */

enum mlx5dv_block_size_caps {
	MLX5DV_BLOCK_SIZE_CAP_512 = 0x01,
	MLX5DV_BLOCK_SIZE_CAP_520 = 0x02,
	MLX5DV_BLOCK_SIZE_CAP_4048 = 0x04,
	MLX5DV_BLOCK_SIZE_CAP_4096 = 0x08,
	MLX5DV_BLOCK_SIZE_CAP_4160 = 0x10,
};

enum mlx5dv_sig_prot_caps {
	MLX5DV_SIG_PROT_CAP_T10DIF = 0x1,
	MLX5DV_SIG_PROT_CAP_CRC = 0x2,
};

enum mlx5dv_sig_t10dif_bg_caps {
	MLX5DV_SIG_T10DIF_BG_CAP_CRC = 0x1,
	MLX5DV_SIG_T10DIF_BG_CAP_CSUM = 0x2,
};

enum mlx5dv_sig_crc_type_caps {
	MLX5DV_SIG_CRC_TYPE_CAP_CRC32 = 0x1,
	MLX5DV_SIG_CRC_TYPE_CAP_CRC32C = 0x2,
	MLX5DV_SIG_CRC_TYPE_CAP_CRC64_XP10 = 0x4,
};

struct mlx5dv_sig_caps {
	uint64_t block_size;
	uint32_t block_prot;
	uint16_t t10dif_bg, crc_type;
};

__VERBS_END_DECLS

#endif
