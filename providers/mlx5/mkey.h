/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Indirect keys. The firmware makes one empty, and a UMR entry gives it pieces of other keys. After
 * the pieces the entry may say how the bytes are signed and encrypted on their way.
 */
#ifndef PROVIDERS_MLX5_MKEY_H
#define PROVIDERS_MLX5_MKEY_H

#include "providers/mlx5/devx.h"
#include "providers/mlx5/send.h"

#define MLX5_PIECES_PER_BLOCK (MLX5_SEND_WQE_BB / MLX5_SEGMENT_SIZE)

/* One side of a key that signs. The adapter computes its signatures in a PSV. */
struct mlx5_domain {
	uint32_t psv, psv_handle;
	bool has_psv, is_signed;
	enum mlx5dv_sig_type type;
	enum mlx5dv_block_size block_size;
	struct mlx5dv_sig_t10dif dif;
	struct mlx5dv_sig_crc crc;
};

struct mlx5_signer {
	struct mlx5dv_sig_caps caps;
	struct mlx5_domain memory, wire;
	uint8_t check_mask, copy_mask;
	/* After an error the adapter reports no other, until a UMR has this count's low bit. */
	_Atomic uint32_t errors;
	uint32_t errors_told;
	/* The last, until it is checked. Under the lock of the context's signing_keys. */
	bool has_error;
	struct mlx5_cqe64 error;
};

struct mlx5_encrypter {
	bool is_set, takes_one_unit;
	struct mlx5dv_crypto_attr attr;
	uint32_t dek;
};

struct mlx5_mkey {
	struct mlx5dv_mkey base;
	struct ibv_context *context;
	uint32_t handle;
	uint16_t max_entries;
	bool signs, encrypts;
	uint64_t length;
	struct mlx5_signer signer;
	struct mlx5_encrypter encrypter;
};

/* How the adapter names a block size, which is valid. */
static inline uint8_t mlx5_block_size_code(enum mlx5dv_block_size size)
{
	return (const uint8_t[]){ 1, 2, 6, 3, 4 }[size];
}

/* In the first byte of a format: how many blocks the key's formats have together. */
#define MLX5_FORMAT_SIZE(count) ((count) == 2 ? 0xc0 : 0x80)

/* signature.c */
struct mlx5dv_sig_caps mlx5_signature_caps(const struct mlx5_caps *general);
/* Before the key is made. Closing suits a zeroed one, and one that failed to open. */
int mlx5_signer_open(const char *call, struct mlx5_signer *signer, struct ibv_pd *pd);
void mlx5_signer_close(const char *call, struct mlx5_signer *signer, struct ibv_context *context);
int mlx5_signer_set(const struct mlx5_qp *qp, struct mlx5_signer *signer,
		    const struct mlx5dv_sig_block_attr *attr);
/* Each writes one block, and the last one segment. They return its end. */
uint8_t *mlx5_put_signing(uint8_t *place, const struct mlx5_signer *signer, unsigned int formats);
uint8_t *mlx5_put_first_signature(uint8_t *place, const struct mlx5_domain *domain);

/* crypto.c */
struct mlx5dv_crypto_caps mlx5_crypto_caps(struct ibv_context *context,
					   const struct mlx5_caps *general);
int mlx5_encrypter_open(const char *call, struct mlx5_encrypter *encrypter,
			struct ibv_context *context);
int mlx5_encrypter_set(const struct mlx5_qp *qp, struct mlx5_encrypter *encrypter,
		       const struct mlx5dv_crypto_attr *attr);
int mlx5_encrypter_check_length(const struct mlx5_qp *qp, const struct mlx5_encrypter *encrypter,
				uint64_t length);
uint8_t *mlx5_put_encryption(uint8_t *place, const struct mlx5_encrypter *encrypter,
			     unsigned int formats);

#endif
