// SPDX-License-Identifier: BSD-2-Clause
/* AES-XTS by the adapter: logins, data encryption keys, and how a memory key is told to use one. */
#include <inttypes.h>

#include "providers/mlx5/mkey.h"

#define GENERAL_ENCRYPTS_ONE_UNIT 0x3f1, 1
#define GENERAL_ENCRYPTS_MANY_UNITS 0x3f2, 1
#define GENERAL_HAS_CRYPTO 0x469, 1
#define CRYPTO_IS_OPERATIONAL 0x00, 1
#define CRYPTO_GOES_TO_COMMISSIONING 0x01, 1
#define CRYPTO_IMPORTS_WRAPPED 0x1d, 1
#define CRYPTO_LOG_MAX_DEKS 0x2b, 5
#define CRYPTO_FAILED_SELFTESTS 0x40, 16

#define OPCODE_QUERY_OBJECT 0xa02
#define OBJECT_DEK 0x0c
#define OBJECT_LOGIN 0x1f
#define OBJECT_WORDS 68 /* with the header */
#define IN_TYPE 0x30, 16
#define NUMBER 0x40, 32
#define SECRET_AT (0x280 / 8)
#define LOGIN_STATE 0x104, 4
#define LOGIN_CREDENTIAL 0x108, 24
#define LOGIN_KEK 0x128, 24
#define DEK_STATE 0xc0, 8
#define DEK_SIZE 0xd4, 4
#define DEK_HAS_TAG 0xd8, 1
#define DEK_PURPOSE 0xdc, 4
#define DEK_PD 0xe8, 24
#define DEK_OPAQUE_AT (0x200 / 8)
#define PURPOSE_AES_XTS 3

#define CREDENTIAL_SIZE sizeof(((struct mlx5dv_crypto_login_attr *)0)->credential)
#define CAP(name) MLX5DV_CRYPTO_CAPS_##name
#define ENGINE(name) MLX5DV_CRYPTO_ENGINES_CAP_AES_XTS_##name##_BLOCK

struct object {
	struct ibv_context *context;
	uint32_t handle, number;
	uint16_t type;
};

struct mlx5dv_crypto_login_obj {
	struct object object;
};

struct mlx5dv_dek {
	struct object object;
};

struct encryption_format {
	uint8_t size_and_kind, order;
	uint8_t reserved_2[2];
	__be32 length;
	uint8_t unit_size;
	uint8_t reserved_9[7];
	char tweak[16];
	__be32 dek;
	uint8_t reserved_36[4];
	char key_tag[8];
	uint8_t reserved_48[16];
};

#define KIND_ENCRYPTION 1

_Static_assert(sizeof(struct encryption_format) == MLX5_SEND_WQE_BB, "the adapter's format");

struct mlx5dv_crypto_caps mlx5_crypto_caps(struct ibv_context *context,
					   const struct mlx5_caps *general)
{
	struct mlx5dv_crypto_caps caps = { 0 };
	struct mlx5_caps crypto;

	if (_devx_get(general->page, GENERAL_ENCRYPTS_ONE_UNIT))
		caps.crypto_engines = ENGINE(SINGLE);
	if (_devx_get(general->page, GENERAL_ENCRYPTS_MANY_UNITS))
		caps.crypto_engines = ENGINE(SINGLE) | ENGINE(MULTI);
	if (!_devx_get(general->page, GENERAL_HAS_CRYPTO))
		return caps;
	caps.flags = CAP(CRYPTO);
	if (!mlx5_caps_ask(context, MLX5_CAPS_CRYPTO, &crypto))
		return caps;
	if (_devx_get(crypto.page, CRYPTO_IS_OPERATIONAL))
		caps.flags |= CAP(WRAPPED_CRYPTO_OPERATIONAL);
	if (_devx_get(crypto.page, CRYPTO_GOES_TO_COMMISSIONING))
		caps.flags |= CAP(WRAPPED_CRYPTO_GOING_TO_COMMISSIONING);
	caps.wrapped_import_method = _devx_get(crypto.page, CRYPTO_IMPORTS_WRAPPED);
	caps.log_max_num_deks = _devx_get(crypto.page, CRYPTO_LOG_MAX_DEKS);
	caps.failed_selftests = _devx_get(crypto.page, CRYPTO_FAILED_SELFTESTS);
	return caps;
}

static struct mlx5dv_crypto_caps ask_caps(struct ibv_context *context)
{
	struct mlx5_caps general;

	if (!mlx5_caps_ask(context, MLX5_CAPS_GENERAL, &general))
		return (struct mlx5dv_crypto_caps){ 0 };
	return mlx5_crypto_caps(context, &general);
}

/* ---- What logins and DEKs have in common ---- */

/* NULL and errno on failure. Either way it wipes the command, which holds a secret. */
static void *create(const char *call, struct ibv_context *context, uint16_t type,
		    __be32 in[OBJECT_WORDS])
{
	const size_t size = OBJECT_WORDS * sizeof(*in);
	struct object *object = mlx5_new(call, sizeof(*object));
	__be32 out[4] = { 0 };
	int err = ENOMEM;

	in[0] = htobe32(MLX5_OPCODE_CREATE_OBJECT << 16);
	_devx_set(in, type, IN_TYPE);
	if (object)
		err = mlx5_firmware_create(
			&(struct mlx5_command){ call, in, size, out, sizeof(out) }, context,
			&object->handle);
	explicit_bzero(in, size);
	if (err) {
		free(object);
		errno = err;
		return NULL;
	}
	*object = (struct object){ context, object->handle, _devx_get(out, NUMBER), type };
	return object;
}

/* Both have a state of 0 while they are usable, and of 1 once they are not. */
static int query(const char *call, const struct object *object, __be32 out[OBJECT_WORDS],
		 size_t state_bit, size_t state_width, bool *is_usable)
{
	__be32 in[4] = { htobe32(OPCODE_QUERY_OBJECT << 16) };
	uint32_t state;
	int err;

	_devx_set(in, object->type, IN_TYPE);
	_devx_set(in, object->number, NUMBER);
	err = mlx5_firmware_query(
		&(struct mlx5_command){ call, in, sizeof(in), out, OBJECT_WORDS * sizeof(*out) },
		object->context, object->handle);
	if (err)
		return err;
	state = _devx_get(out, state_bit, state_width);
	if (state > 1)
		return vb_reject(object, EINVAL, RULE_MLX5_CRYPTO,
				 "%s: the firmware gives state %u, which means nothing", call,
				 state);
	*is_usable = !state;
	return 0;
}

static int destroy(const char *call, struct object *object)
{
	int err = mlx5_destroy(call, object->context, MLX5_IB_OBJECT_DEVX_OBJ, object->handle);

	if (!err)
		free(object);
	return err;
}

/* ---- Logins ---- */

static int check_login(const char *call, struct ibv_context *context,
		       const struct mlx5dv_crypto_login_attr_ex *attr)
{
	const uint32_t needed = CAP(CRYPTO) | CAP(WRAPPED_CRYPTO_OPERATIONAL);
	int err = mlx5_require_cap(call, context, MLX5_GENERAL_HAS_OBJECT(OBJECT_LOGIN), "log in");

	if (err)
		return err;
	if ((ask_caps(context).flags & needed) != needed)
		return vb_reject(context, EOPNOTSUPP, RULE_VERB_UNSUPPORTED,
				 "%s: %s is not ready for wrapped keys", call,
				 context->device->name);
	if ((attr->credential_id | attr->import_kek_id) > MLX5_NUMBER_MASK ||
	    attr->credential_len > CREDENTIAL_SIZE)
		return vb_reject(
			context, EINVAL, RULE_MLX5_CRYPTO,
			"%s: credential_id is %#x, import_kek_id %#x and credential_len %zu; "
			"an id has 24 bits, and a credential up to %zu bytes",
			call, attr->credential_id, attr->import_kek_id, attr->credential_len,
			CREDENTIAL_SIZE);
	return dv_check_bits(call, context, EINVAL, "comp_mask", attr->comp_mask, 0)
		       ?: mlx5_check_given(call, "credential", attr->credential);
}

static struct mlx5dv_crypto_login_obj *log_in(const char *call, struct ibv_context *context,
					      const struct mlx5dv_crypto_login_attr_ex *attr)
{
	__be32 in[OBJECT_WORDS] = { 0 };
	int err = check_login(call, context, attr);

	if (err) {
		errno = err;
		return NULL;
	}
	_devx_set(in, attr->credential_id, LOGIN_CREDENTIAL);
	_devx_set(in, attr->import_kek_id, LOGIN_KEK);
	memcpy((char *)in + SECRET_AT, attr->credential, attr->credential_len);
	return create(call, context, OBJECT_LOGIN, in);
}

static int query_login(const char *call, const struct mlx5dv_crypto_login_obj *login,
		       enum mlx5dv_crypto_login_state *state)
{
	__be32 out[OBJECT_WORDS] = { 0 };
	bool is_valid = false;
	int err = query(call, &login->object, out, LOGIN_STATE, &is_valid);

	if (!err)
		*state = is_valid ? MLX5DV_CRYPTO_LOGIN_STATE_VALID
				  : MLX5DV_CRYPTO_LOGIN_STATE_INVALID;
	return err;
}

struct mlx5dv_crypto_login_obj *mlx5dv_crypto_login_create(struct ibv_context *context,
							   struct mlx5dv_crypto_login_attr_ex *attr)
{
	BRIDGE_DIRECT(NULL, mlx5dv_crypto_login_create, context, attr);
	if (mlx5_check_device(__func__, context) || mlx5_check_given(__func__, "attr", attr))
		return NULL;
	return log_in(__func__, context, attr);
}

int mlx5dv_crypto_login_query(struct mlx5dv_crypto_login_obj *login,
			      struct mlx5dv_crypto_login_query_attr *attr)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_crypto_login_query, login, attr);

	int err = mlx5_check_given(__func__, "login", login);

	err = err ?: mlx5_check_given(__func__, "attr", attr);
	err = err
		      ?: dv_check_bits(__func__, login->object.context, EINVAL, "comp_mask",
				       attr->comp_mask, 0);
	return err ?: query_login(__func__, login, &attr->state);
}

int mlx5dv_crypto_login_destroy(struct mlx5dv_crypto_login_obj *login)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_crypto_login_destroy, login);
	return mlx5_check_given(__func__, "login", login) ?: destroy(__func__, &login->object);
}

/* The older calls keep one login in the context. */

int mlx5dv_crypto_login(struct ibv_context *ibv, struct mlx5dv_crypto_login_attr *attr)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_crypto_login, ibv, attr);

	int err = mlx5_check_device(__func__, ibv) ?: mlx5_check_given(__func__, "attr", attr);
	struct mlx5_context *context;

	if (err)
		return err;
	context = MLX5_OF(context, ibv);
	pthread_mutex_lock(&context->lock);
	if (context->login) {
		err = vb_reject(ibv, EEXIST, RULE_MLX5_CRYPTO_LOGIN,
				"%s: the context is logged in already", __func__);
	} else {
		context->login =
			log_in(__func__, ibv,
			       &(struct mlx5dv_crypto_login_attr_ex){
				       attr->credential_id, attr->import_kek_id, attr->credential,
				       CREDENTIAL_SIZE, attr->comp_mask });
		err = context->login ? 0 : errno;
	}
	pthread_mutex_unlock(&context->lock);
	return err;
}

int mlx5dv_crypto_login_query_state(struct ibv_context *ibv, enum mlx5dv_crypto_login_state *state)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_crypto_login_query_state, ibv, state);

	int err = mlx5_check_device(__func__, ibv) ?: mlx5_check_given(__func__, "state", state);
	struct mlx5_context *context;

	if (err)
		return err;
	context = MLX5_OF(context, ibv);
	pthread_mutex_lock(&context->lock);
	if (context->login)
		err = query_login(__func__, context->login, state);
	else
		*state = MLX5DV_CRYPTO_LOGIN_STATE_NO_LOGIN;
	pthread_mutex_unlock(&context->lock);
	return err;
}

int mlx5dv_crypto_logout(struct ibv_context *ibv)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_crypto_logout, ibv);

	int err = mlx5_check_device(__func__, ibv);
	struct mlx5_context *context;

	if (err)
		return err;
	context = MLX5_OF(context, ibv);
	pthread_mutex_lock(&context->lock);
	err = context->login ? destroy(__func__, &context->login->object)
			     : vb_reject(ibv, ENOENT, RULE_MLX5_CRYPTO_LOGIN,
					 "%s: the context is not logged in", __func__);
	if (!err)
		context->login = NULL;
	pthread_mutex_unlock(&context->lock);
	return err;
}

/* ---- DEKs ---- */

/* An adapter takes either wrapped keys, which need a login, or plain ones, which must say so. */
static int check_import(const char *call, struct ibv_context *context,
			const struct mlx5dv_dek_init_attr *attr)
{
	const bool names_login = attr->comp_mask & MLX5DV_DEK_INIT_ATTR_CRYPTO_LOGIN;
	const bool is_plain = names_login && !attr->crypto_login;

	if (!ask_caps(context).wrapped_import_method)
		return is_plain ? 0
				: vb_reject(context, EINVAL, RULE_MLX5_CRYPTO_LOGIN,
					    "%s: the adapter takes plaintext keys, for which "
					    "comp_mask "
					    "names a crypto_login that is NULL",
					    call);
	if (names_login ? attr->crypto_login : MLX5_OF(context, context)->login)
		return 0;
	return vb_reject(context, EINVAL, RULE_MLX5_CRYPTO_LOGIN,
			 "%s: the adapter takes wrapped keys, which need a login", call);
}

static int check_dek(const char *call, struct ibv_context *context,
		     const struct mlx5dv_dek_init_attr *attr)
{
	int err = mlx5_check_device(call, context) ?: mlx5_check_given(call, "attr", attr);

	err = err ?: mlx5_check_given(call, "pd", attr->pd);
	err = err
		      ?: mlx5_require_cap(call, context, MLX5_GENERAL_HAS_OBJECT(OBJECT_DEK),
					  "hold DEKs");
	err = err
		      ?: dv_check_bits(call, context, EINVAL, "comp_mask", attr->comp_mask,
				       MLX5DV_DEK_INIT_ATTR_CRYPTO_LOGIN);
	if (err)
		return err;
	if (attr->pd->context != context)
		return vb_reject(context, EINVAL, RULE_WRONG_CONTEXT, "%s: pd is another context's",
				 call);
	if (attr->key_size > MLX5DV_CRYPTO_KEY_SIZE_256 ||
	    attr->key_purpose != MLX5DV_CRYPTO_KEY_PURPOSE_AES_XTS)
		return vb_reject(
			context, EINVAL, RULE_MLX5_CRYPTO,
			"%s: key_size is %u and key_purpose %u; a key has 128 or 256 bits, "
			"for AES-XTS",
			call, attr->key_size, attr->key_purpose);
	return check_import(call, context, attr);
}

struct mlx5dv_dek *mlx5dv_dek_create(struct ibv_context *context, struct mlx5dv_dek_init_attr *attr)
{
	BRIDGE_DIRECT(NULL, mlx5dv_dek_create, context, attr);

	__be32 in[OBJECT_WORDS] = { 0 };
	int err = check_dek(__func__, context, attr);

	if (err) {
		errno = err;
		return NULL;
	}
	_devx_set(in, attr->key_size, DEK_SIZE);
	_devx_set(in, attr->has_keytag, DEK_HAS_TAG);
	_devx_set(in, PURPOSE_AES_XTS, DEK_PURPOSE);
	_devx_set(in, MLX5_OF(pd, attr->pd)->number, DEK_PD);
	memcpy((char *)in + DEK_OPAQUE_AT, attr->opaque, sizeof(attr->opaque));
	memcpy((char *)in + SECRET_AT, attr->key, sizeof(attr->key));
	return create(__func__, context, OBJECT_DEK, in);
}

int mlx5dv_dek_query(struct mlx5dv_dek *dek, struct mlx5dv_dek_attr *attr)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dek_query, dek, attr);

	int err =
		mlx5_check_given(__func__, "dek", dek) ?: mlx5_check_given(__func__, "attr", attr);
	__be32 out[OBJECT_WORDS] = { 0 };
	bool is_ready = false;

	err = err
		      ?: dv_check_bits(__func__, dek->object.context, EINVAL, "comp_mask",
				       attr->comp_mask, 0);
	err = err ?: query(__func__, &dek->object, out, DEK_STATE, &is_ready);
	if (err)
		return err;
	attr->state = is_ready ? MLX5DV_DEK_STATE_READY : MLX5DV_DEK_STATE_ERROR;
	memcpy(attr->opaque, (char *)out + DEK_OPAQUE_AT, sizeof(attr->opaque));
	return 0;
}

int mlx5dv_dek_destroy(struct mlx5dv_dek *dek)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_dek_destroy, dek);
	return mlx5_check_given(__func__, "dek", dek) ?: destroy(__func__, &dek->object);
}

/* ---- Memory keys ---- */

int mlx5_encrypter_open(const char *call, struct mlx5_encrypter *encrypter,
			struct ibv_context *context)
{
	const uint8_t engines = ask_caps(context).crypto_engines;

	encrypter->takes_one_unit = !(engines & ENGINE(MULTI));
	if (engines)
		return 0;
	return vb_reject(context, EOPNOTSUPP, RULE_MLX5_MKEY_FLAGS,
			 "%s: %s does not encrypt, or this context has no DevX", call,
			 context->device->name);
}

int mlx5_encrypter_set(const struct mlx5_qp *qp, struct mlx5_encrypter *encrypter,
		       const struct mlx5dv_crypto_attr *attr)
{
	static const char call[] = "mlx5dv_wr_set_mkey_crypto";
	int err = mlx5_check_given(call, "dek", attr->dek)
			  ?: dv_check_bits(call, qp->base.ibv.context, EINVAL, "comp_mask",
					   attr->comp_mask, 0);

	if (err)
		return err;
	if (attr->crypto_standard != MLX5DV_CRYPTO_STANDARD_AES_XTS ||
	    attr->signature_crypto_order >
		    MLX5DV_SIGNATURE_CRYPTO_ORDER_SIGNATURE_BEFORE_CRYPTO_ON_TX ||
	    attr->data_unit_size > MLX5DV_BLOCK_SIZE_4160)
		return vb_reject(qp, EINVAL, RULE_MLX5_CRYPTO,
				 "%s: crypto_standard is %u, signature_crypto_order %u and "
				 "data_unit_size %u; one is outside its enum",
				 call, attr->crypto_standard, attr->signature_crypto_order,
				 attr->data_unit_size);
	encrypter->is_set = true;
	encrypter->attr = *attr;
	encrypter->dek = attr->dek->object.number & MLX5_NUMBER_MASK;
	return 0;
}

int mlx5_encrypter_check_length(const struct mlx5_qp *qp, const struct mlx5_encrypter *encrypter,
				uint64_t length)
{
	static const uint16_t sizes[] = { 512, 520, 4048, 4096, 4160 };
	const uint16_t unit = sizes[encrypter->attr.data_unit_size];

	if (!encrypter->is_set || !encrypter->takes_one_unit || length <= unit)
		return 0;
	return vb_reject(qp, EINVAL, RULE_MLX5_CRYPTO,
			 "mlx5dv_wr_mkey_configure: the key has %" PRIu64
			 " bytes; this adapter encrypts one data unit, of %u",
			 length, unit);
}

uint8_t *mlx5_put_encryption(uint8_t *place, const struct mlx5_encrypter *encrypter,
			     unsigned int formats)
{
	/* By signature_crypto_order, and then by encrypt_on_tx. */
	static const uint8_t orders[2][2] = { { 1, 2 }, { 3, 0 } };
	const struct mlx5dv_crypto_attr *attr = &encrypter->attr;
	struct encryption_format format = {
		.size_and_kind = MLX5_FORMAT_SIZE(formats) | KIND_ENCRYPTION,
		.order = orders[attr->signature_crypto_order][attr->encrypt_on_tx],
		.length = UINT32_MAX,
		.unit_size = mlx5_block_size_code(attr->data_unit_size),
		.dek = htobe32(encrypter->dek),
	};

	/* The engine for many units counts the tweak up as a big-endian number. */
	for (size_t i = 0; i < sizeof(format.tweak); i++)
		format.tweak[encrypter->takes_one_unit ? i : sizeof(format.tweak) - 1 - i] =
			attr->initial_tweak[i];
	memcpy(format.key_tag, attr->keytag, sizeof(format.key_tag));
	return mempcpy(place, &format, sizeof(format));
}
