/* SPDX-License-Identifier: BSD-2-Clause */
/* Encryption by the adapter: logins, keys and their use. */
#ifndef INFINIBAND_MLX5DV_CRYPTO_H
#define INFINIBAND_MLX5DV_CRYPTO_H

#include <infiniband/mlx5dv/base.h>

__VERBS_BEGIN_DECLS

/* What a device offers. */

enum mlx5dv_crypto_caps_flags {
	MLX5DV_CRYPTO_CAPS_CRYPTO = 0x1,
	MLX5DV_CRYPTO_CAPS_WRAPPED_CRYPTO_OPERATIONAL = 0x2,
	MLX5DV_CRYPTO_CAPS_WRAPPED_CRYPTO_GOING_TO_COMMISSIONING = 0x4,
};

enum mlx5dv_crypto_engines_caps {
	MLX5DV_CRYPTO_ENGINES_CAP_AES_XTS = 0x1,
	MLX5DV_CRYPTO_ENGINES_CAP_AES_XTS_SINGLE_BLOCK = 0x2,
	MLX5DV_CRYPTO_ENGINES_CAP_AES_XTS_MULTI_BLOCK = 0x4,
};

enum mlx5dv_crypto_wrapped_import_method_caps {
	MLX5DV_CRYPTO_WRAPPED_IMPORT_METHOD_CAP_AES_XTS = 0x1,
};

struct mlx5dv_crypto_caps {
	uint16_t failed_selftests; /* 0 on a healthy adapter */
	uint8_t crypto_engines, wrapped_import_method, log_max_num_deks;
	uint32_t flags;
};

/* A login lets a program load wrapped keys. It is the context's, or an object of its own. */

enum mlx5dv_crypto_login_state {
	MLX5DV_CRYPTO_LOGIN_STATE_VALID = 0,
	MLX5DV_CRYPTO_LOGIN_STATE_NO_LOGIN = 1,
	MLX5DV_CRYPTO_LOGIN_STATE_INVALID = 2,
};

struct mlx5dv_crypto_login_attr {
	uint32_t credential_id, import_kek_id;
	char credential[48];
	uint64_t comp_mask;
};

int mlx5dv_crypto_login(struct ibv_context *context, struct mlx5dv_crypto_login_attr *attr);
int mlx5dv_crypto_logout(struct ibv_context *context);
int mlx5dv_crypto_login_query_state(struct ibv_context *context,
				    enum mlx5dv_crypto_login_state *state);

struct mlx5dv_crypto_login_obj;

struct mlx5dv_crypto_login_attr_ex {
	uint32_t credential_id, import_kek_id;
	const void *credential;
	size_t credential_len;
	uint64_t comp_mask;
};

struct mlx5dv_crypto_login_query_attr {
	enum mlx5dv_crypto_login_state state;
	uint64_t comp_mask;
};

struct mlx5dv_crypto_login_obj *
mlx5dv_crypto_login_create(struct ibv_context *context, struct mlx5dv_crypto_login_attr_ex *attr);
int mlx5dv_crypto_login_destroy(struct mlx5dv_crypto_login_obj *login);
int mlx5dv_crypto_login_query(struct mlx5dv_crypto_login_obj *login,
			      struct mlx5dv_crypto_login_query_attr *attr);

/* A DEK is a data encryption key, held by the adapter. */

enum mlx5dv_crypto_key_purpose {
	MLX5DV_CRYPTO_KEY_PURPOSE_AES_XTS = 0,
};

enum mlx5dv_crypto_key_size {
	MLX5DV_CRYPTO_KEY_SIZE_128 = 0,
	MLX5DV_CRYPTO_KEY_SIZE_256 = 1,
};

enum mlx5dv_dek_init_attr_mask {
	MLX5DV_DEK_INIT_ATTR_CRYPTO_LOGIN = 0x1,
};

struct mlx5dv_dek_init_attr {
	enum mlx5dv_crypto_key_size key_size;
	bool has_keytag;
	enum mlx5dv_crypto_key_purpose key_purpose;
	struct ibv_pd *pd;
	char opaque[8], key[128];
	uint64_t comp_mask;
	struct mlx5dv_crypto_login_obj *crypto_login;
};

enum mlx5dv_dek_state {
	MLX5DV_DEK_STATE_READY = 0,
	MLX5DV_DEK_STATE_ERROR = 1,
};

struct mlx5dv_dek_attr {
	enum mlx5dv_dek_state state;
	char opaque[8]; /* as given at creation */
	uint64_t comp_mask;
};

struct mlx5dv_dek *mlx5dv_dek_create(struct ibv_context *context,
				     struct mlx5dv_dek_init_attr *attr);
int mlx5dv_dek_destroy(struct mlx5dv_dek *dek);
int mlx5dv_dek_query(struct mlx5dv_dek *dek, struct mlx5dv_dek_attr *attr);

/* How a memory key encrypts. */

/* In bytes. Signatures count in the same blocks. */
enum mlx5dv_block_size {
	MLX5DV_BLOCK_SIZE_512 = 0,
	MLX5DV_BLOCK_SIZE_520 = 1,
	MLX5DV_BLOCK_SIZE_4048 = 2,
	MLX5DV_BLOCK_SIZE_4096 = 3,
	MLX5DV_BLOCK_SIZE_4160 = 4,
};

enum mlx5dv_crypto_standard {
	MLX5DV_CRYPTO_STANDARD_AES_XTS = 0,
};

enum mlx5dv_signature_crypto_order {
	MLX5DV_SIGNATURE_CRYPTO_ORDER_SIGNATURE_AFTER_CRYPTO_ON_TX = 0,
	MLX5DV_SIGNATURE_CRYPTO_ORDER_SIGNATURE_BEFORE_CRYPTO_ON_TX = 1,
};

struct mlx5dv_crypto_attr {
	enum mlx5dv_crypto_standard crypto_standard;
	bool encrypt_on_tx; /* else memory holds the ciphertext */
	enum mlx5dv_signature_crypto_order signature_crypto_order;
	enum mlx5dv_block_size data_unit_size;
	char initial_tweak[16];
	struct mlx5dv_dek *dek;
	char keytag[8];
	uint64_t comp_mask;
};

__VERBS_END_DECLS

#endif
