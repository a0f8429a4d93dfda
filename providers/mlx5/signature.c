// SPDX-License-Identifier: BSD-2-Clause
/* Block signatures: how a key is told to check and make them, and the errors that it reports. */
#include <inttypes.h>

#include "providers/mlx5/completion.h"
#include "providers/mlx5/mkey.h"

#define GENERAL_HAS_CRC64 0x147, 1
#define GENERAL_HAS_CRC32C 0x148, 1
#define GENERAL_HAS_4048 0x1f0, 1
#define GENERAL_SIGNS 0x217, 1
#define GENERAL_ERRORS_NAME_DOMAINS 0x480, 1

#define OPCODE_CREATE_PSV 0x600
#define IN_COUNT 0x40, 4
#define IN_PD 0x48, 24
#define OUT_PSV 0x88, 24

#define CRC(name) MLX5DV_SIG_CRC_TYPE_##name
#define DIF(name) MLX5DV_SIG_T10DIF_##name

static const char setter[] = "mlx5dv_wr_set_mkey_sig_block";

/* What a T10 domain's blocks carry. */
struct dif_format {
	__be16 flags, app_tag;
	__be32 ref_tag;
	uint8_t guard_type, guard_flags;
	uint8_t reserved[3];
	uint8_t checks;
	__be16 app_tag_mask;
};

struct signing_format {
	uint8_t size_and_flags, check_mask;
	uint8_t wire_block_size; /* or, with ONE_STRUCTURE, the bytes to copy */
	uint8_t memory_block_size;
	__be32 length;
	__be32 wire_psv, memory_psv; /* with a CRC's code in the top byte */
	uint8_t reserved[16];
	struct dif_format wire, memory;
};

enum {
	ONE_STRUCTURE = 0x10,
	DIF_VALID_AND_REFRESHED = 0xc000,
	DIF_GUARD_IS_CRC = 1,
	DIF_GUARD_IS_CHECKSUM = 2,
	DIF_EACH_BLOCK = 0x80,
	DIF_SEED_IS_ONES = 0x08,
	DIF_REF_TAG_COUNTS = 0x40,
	DIF_ESCAPES_BY_BOTH_TAGS = 0x02,
	DIF_ESCAPES_BY_APP_TAG = 0x01,
	CRC_SEED_IS_ZERO = 0x01,
};

struct error_entry {
	uint8_t reserved_0[16];
	__be32 expected, actual; /* a guard and an application tag, or the top of a CRC */
	__be32 expected_ref_tag, actual_ref_tag;
	__be16 syndrome;
	uint8_t kind, is_in_memory;
	__be32 key;
	__be64 offset;
	uint8_t reserved_48[16];
};

enum {
	BAD_REF_TAG = 1 << 11,
	BAD_APP_TAG = 1 << 12,
	BAD_GUARD = 1 << 13,
};

_Static_assert(sizeof(struct signing_format) == MLX5_SEND_WQE_BB, "the adapter's format");
_Static_assert(sizeof(struct error_entry) == sizeof(struct mlx5_cqe64), "the adapter's format");

struct mlx5dv_sig_caps mlx5_signature_caps(const struct mlx5_caps *general)
{
	const uint8_t *page = general->page;

	if (!_devx_get(page, GENERAL_SIGNS) || !_devx_get(page, GENERAL_ERRORS_NAME_DOMAINS))
		return (struct mlx5dv_sig_caps){ 0 };
	return (struct mlx5dv_sig_caps){
		.block_size = MLX5DV_BLOCK_SIZE_CAP_512 | MLX5DV_BLOCK_SIZE_CAP_520 |
			      MLX5DV_BLOCK_SIZE_CAP_4096 | MLX5DV_BLOCK_SIZE_CAP_4160 |
			      _devx_get(page, GENERAL_HAS_4048) << MLX5DV_BLOCK_SIZE_4048,
		.block_prot = MLX5DV_SIG_PROT_CAP_T10DIF | MLX5DV_SIG_PROT_CAP_CRC,
		.t10dif_bg = DIF(BG_CAP_CRC) | DIF(BG_CAP_CSUM),
		.crc_type = CRC(CAP_CRC32) | _devx_get(page, GENERAL_HAS_CRC32C) << CRC(CRC32C) |
			    _devx_get(page, GENERAL_HAS_CRC64) << CRC(CRC64_XP10),
	};
}

static int create_psv(const char *call, struct mlx5_domain *domain, struct ibv_pd *pd)
{
	__be32 in[4] = { htobe32(OPCODE_CREATE_PSV << 16) }, out[8] = { 0 };
	int err;

	_devx_set(in, 1, IN_COUNT);
	_devx_set(in, MLX5_OF(pd, pd)->number, IN_PD);
	err = mlx5_firmware_create(MLX5_COMMAND(call, in, out), pd->context, &domain->psv_handle);
	domain->has_psv = !err;
	domain->psv = _devx_get(out, OUT_PSV);
	return err;
}

int mlx5_signer_open(const char *call, struct mlx5_signer *signer, struct ibv_pd *pd)
{
	struct mlx5_caps general;

	if (mlx5_caps_ask(pd->context, MLX5_CAPS_GENERAL, &general))
		signer->caps = mlx5_signature_caps(&general);
	if (!signer->caps.block_prot)
		return vb_reject(pd, EOPNOTSUPP, RULE_MLX5_MKEY_FLAGS,
				 "%s: %s has no block signatures, or this context has no DevX",
				 call, pd->context->device->name);
	signer->errors = 1; /* a new key reports none, as if it had had one */
	return create_psv(call, &signer->memory, pd) ?: create_psv(call, &signer->wire, pd);
}

void mlx5_signer_close(const char *call, struct mlx5_signer *signer, struct ibv_context *context)
{
	if (signer->memory.has_psv)
		mlx5_destroy(call, context, MLX5_IB_OBJECT_DEVX_OBJ, signer->memory.psv_handle);
	if (signer->wire.has_psv)
		mlx5_destroy(call, context, MLX5_IB_OBJECT_DEVX_OBJ, signer->wire.psv_handle);
}

/* ---- Configuring ---- */

static int check_offered(const struct mlx5_qp *qp, const char *side, const char *field,
			 unsigned int value, uint64_t offered)
{
	if (value < 64 && offered >> value & 1)
		return 0;
	return vb_reject(qp, EINVAL, RULE_MLX5_SIGNATURE,
			 "%s: %s's %s is %u; the adapter has a bit for each in %#" PRIx64, setter,
			 side, field, value, offered);
}

static int check_seed(const struct mlx5_qp *qp, const char *side, uint64_t seed, uint64_t ones)
{
	if (!seed || seed == ones)
		return 0;
	return vb_reject(qp, EINVAL, RULE_MLX5_SIGNATURE,
			 "%s: %s's seed is %#" PRIx64 "; it must be 0 or %#" PRIx64, setter, side,
			 seed, ones);
}

static int check_domain(const struct mlx5_qp *qp, const struct mlx5dv_sig_caps *caps,
			const char *side, const struct mlx5dv_sig_block_domain *domain)
{
	struct ibv_context *context = qp->base.ibv.context;
	const struct mlx5dv_sig_t10dif *dif;
	const struct mlx5dv_sig_crc *crc;
	int err;

	if (!domain)
		return 0;
	dif = domain->sig.dif;
	crc = domain->sig.crc;
	err = dv_check_bits(setter, context, EINVAL, "comp_mask", domain->comp_mask, 0);
	err = err ?: check_offered(qp, side, "block_size", domain->block_size, caps->block_size);
	err = err ?: check_offered(qp, side, "sig_type", domain->sig_type, caps->block_prot);
	err = err ?: mlx5_check_given(setter, "sig", dif);
	if (err)
		return err;
	if (domain->sig_type == MLX5DV_SIG_TYPE_CRC)
		return check_offered(qp, side, "CRC type", crc->type, caps->crc_type)
			       ?: check_seed(qp, side, crc->seed,
					     crc->type == CRC(CRC64_XP10) ? UINT64_MAX
									  : UINT32_MAX);
	err = check_offered(qp, side, "bg_type", dif->bg_type, caps->t10dif_bg);
	err = err ?: check_seed(qp, side, dif->bg, UINT16_MAX);
	return err
		       ?: dv_check_bits(setter, context, EINVAL, "flags", dif->flags,
					2 * DIF(FLAG_APP_REF_ESCAPE) - 1);
}

static void take_domain(struct mlx5_domain *domain, const struct mlx5dv_sig_block_domain *given)
{
	domain->is_signed = given;
	if (!given)
		return;
	domain->type = given->sig_type;
	domain->block_size = given->block_size;
	if (given->sig_type == MLX5DV_SIG_TYPE_CRC)
		domain->crc = *given->sig.crc;
	else
		domain->dif = *given->sig.dif;
}

static bool has_one_structure(const struct mlx5_signer *signer)
{
	const struct mlx5_domain *a = &signer->memory, *b = &signer->wire;

	return a->is_signed && b->is_signed && a->type == b->type &&
	       a->block_size == b->block_size &&
	       (a->type != MLX5DV_SIG_TYPE_CRC || a->crc.type == b->crc.type);
}

/* For one structure: the bytes that would come out the same. */
static uint8_t common_bytes(const struct mlx5_signer *signer)
{
	const struct mlx5dv_sig_t10dif *a = &signer->memory.dif, *b = &signer->wire.dif;

	if (signer->wire.type == MLX5DV_SIG_TYPE_CRC)
		return signer->wire.crc.type == CRC(CRC64_XP10) ? MLX5DV_SIG_MASK_CRC64_XP10
								: MLX5DV_SIG_MASK_CRC32;
	return (a->bg_type == b->bg_type && a->bg == b->bg ? MLX5DV_SIG_MASK_T10DIF_GUARD : 0) |
	       (a->app_tag == b->app_tag ? MLX5DV_SIG_MASK_T10DIF_APPTAG : 0) |
	       (a->ref_tag == b->ref_tag ? MLX5DV_SIG_MASK_T10DIF_REFTAG : 0);
}

int mlx5_signer_set(const struct mlx5_qp *qp, struct mlx5_signer *signer,
		    const struct mlx5dv_sig_block_attr *attr)
{
	const bool names_copies = attr->flags & MLX5DV_SIG_BLOCK_ATTR_FLAG_COPY_MASK;
	struct ibv_context *context = qp->base.ibv.context;
	int err = mlx5_check_given(setter, "each of mem and wire", attr->mem ?: attr->wire);

	err = err ?: dv_check_bits(setter, context, EINVAL, "comp_mask", attr->comp_mask, 0);
	err = err ?: dv_check_bits(setter, context, EINVAL, "flags", attr->flags, names_copies);
	err = err ?: check_domain(qp, &signer->caps, "mem", attr->mem);
	err = err ?: check_domain(qp, &signer->caps, "wire", attr->wire);
	if (err)
		return err;
	take_domain(&signer->memory, attr->mem);
	take_domain(&signer->wire, attr->wire);
	if (names_copies && attr->wire && !has_one_structure(signer))
		return vb_reject(qp, EINVAL, RULE_MLX5_SIGNATURE,
				 "%s: copy_mask needs mem and wire to have one block size and one "
				 "kind of signature",
				 setter);
	signer->check_mask = attr->check_mask;
	signer->copy_mask = names_copies ? attr->copy_mask : common_bytes(signer);
	return 0;
}

static struct dif_format describe_dif(const struct mlx5dv_sig_t10dif *dif)
{
	uint8_t escape = dif->flags & DIF(FLAG_APP_ESCAPE) ? DIF_ESCAPES_BY_APP_TAG : 0;

	if (dif->flags & DIF(FLAG_APP_REF_ESCAPE))
		escape = DIF_ESCAPES_BY_BOTH_TAGS;
	return (struct dif_format){
		.flags = htobe16(DIF_VALID_AND_REFRESHED),
		.app_tag = htobe16(dif->app_tag),
		.ref_tag = htobe32(dif->ref_tag),
		.guard_type = dif->bg_type == DIF(CRC) ? DIF_GUARD_IS_CRC : DIF_GUARD_IS_CHECKSUM,
		.guard_flags = DIF_EACH_BLOCK | (dif->bg ? DIF_SEED_IS_ONES : 0),
		.checks = escape | (dif->flags & DIF(FLAG_REF_REMAP) ? DIF_REF_TAG_COUNTS : 0),
		.app_tag_mask = UINT16_MAX,
	};
}

static void describe_domain(const struct mlx5_domain *domain, uint8_t *block_size, __be32 *psv,
			    struct dif_format *dif)
{
	static const uint8_t codes[] = { [CRC(CRC32)] = 0x22,
					 [CRC(CRC32C)] = 0x42,
					 [CRC(CRC64_XP10)] = 0x52 };
	uint32_t code = 0;

	if (!domain->is_signed)
		return;
	if (domain->type == MLX5DV_SIG_TYPE_CRC)
		code = codes[domain->crc.type] | (domain->crc.seed ? 0 : CRC_SEED_IS_ZERO);
	else
		*dif = describe_dif(&domain->dif);
	*block_size = mlx5_block_size_code(domain->block_size);
	*psv = htobe32(code << 24 | domain->psv);
}

uint8_t *mlx5_put_signing(uint8_t *place, const struct mlx5_signer *signer, unsigned int formats)
{
	struct signing_format format = { MLX5_FORMAT_SIZE(formats), .length = UINT32_MAX };

	if (signer->memory.is_signed || signer->wire.is_signed)
		format.check_mask = signer->check_mask;
	describe_domain(&signer->memory, &format.memory_block_size, &format.memory_psv,
			&format.memory);
	describe_domain(&signer->wire, &format.wire_block_size, &format.wire_psv, &format.wire);
	if (has_one_structure(signer)) {
		format.size_and_flags |= ONE_STRUCTURE;
		format.wire_block_size = signer->copy_mask;
	}
	return mempcpy(place, &format, sizeof(format));
}

uint8_t *mlx5_put_first_signature(uint8_t *place, const struct mlx5_domain *domain)
{
	const struct mlx5dv_sig_t10dif *dif = &domain->dif;
	uint64_t first = (uint64_t)dif->bg << 48 | (uint64_t)dif->app_tag << 32 | dif->ref_tag;

	if (domain->type == MLX5DV_SIG_TYPE_CRC)
		first = domain->crc.seed << (domain->crc.type == CRC(CRC64_XP10) ? 0 : 32);
	return mempcpy(place, (__be64[]){ htobe64((uint64_t)domain->psv << 32), htobe64(first) },
		       MLX5_SEGMENT_SIZE);
}

/* ---- Errors ---- */

void mlx5_note_signature_error(struct mlx5_cq *cq, const struct mlx5_cqe64 *cqe)
{
	struct mlx5_table *keys = &MLX5_OF(context, cq->base.ibv.context)->signing_keys;
	struct error_entry entry;
	struct mlx5_mkey *mkey;

	memcpy(&entry, cqe, sizeof(entry));
	queue_lock(&keys->lock); /* the key cannot be destroyed meanwhile */
	mkey = mlx5_table_find(keys, be32toh(entry.key) >> 8);
	if (mkey) {
		mkey->signer.error = *cqe;
		mkey->signer.has_error = true;
		mkey->signer.errors++;
	}
	queue_unlock(&keys->lock);
}

/* The part of a signature that is wrong. `top` and `bottom` are its two words. */
static uint64_t wrong_part(const struct mlx5_domain *domain, enum mlx5dv_mkey_err_type type,
			   __be32 top, __be32 bottom)
{
	if (type == MLX5DV_MKEY_SIG_BLOCK_BAD_REFTAG)
		return be32toh(bottom);
	if (type == MLX5DV_MKEY_SIG_BLOCK_BAD_APPTAG)
		return (uint16_t)be32toh(top);
	if (domain->type == MLX5DV_SIG_TYPE_T10DIF)
		return be32toh(top) >> 16;
	if (domain->crc.type == CRC(CRC64_XP10))
		return (uint64_t)be32toh(top) << 32 | be32toh(bottom);
	return be32toh(top);
}

/* With the lock. */
static int take_error(struct mlx5_signer *signer, struct mlx5dv_mkey_err *error)
{
	const struct mlx5_domain *domain;
	struct error_entry entry;
	uint16_t syndrome;

	if (!signer->has_error)
		return 0;
	memcpy(&entry, &signer->error, sizeof(entry));
	syndrome = be16toh(entry.syndrome);
	if (entry.kind || !(syndrome & (BAD_REF_TAG | BAD_APP_TAG | BAD_GUARD)))
		return vb_reject(signer, EINVAL, RULE_MLX5_SIGNATURE,
				 "mlx5dv_mkey_check: the adapter has reported an error of kind %u "
				 "with syndrome %#x, which is no block's",
				 entry.kind, syndrome);
	domain = entry.is_in_memory ? &signer->memory : &signer->wire;
	error->err_type = syndrome & BAD_REF_TAG   ? MLX5DV_MKEY_SIG_BLOCK_BAD_REFTAG
			  : syndrome & BAD_APP_TAG ? MLX5DV_MKEY_SIG_BLOCK_BAD_APPTAG
						   : MLX5DV_MKEY_SIG_BLOCK_BAD_GUARD;
	error->err.sig = (struct mlx5dv_sig_err){
		wrong_part(domain, error->err_type, entry.actual, entry.actual_ref_tag),
		wrong_part(domain, error->err_type, entry.expected, entry.expected_ref_tag),
		be64toh(entry.offset),
	};
	signer->has_error = false;
	return 0;
}

int _mlx5dv_mkey_check(struct mlx5dv_mkey *dv, struct mlx5dv_mkey_err *error, size_t size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, _mlx5dv_mkey_check, dv, error, size);

	static const char call[] = "mlx5dv_mkey_check";
	struct mlx5_mkey *mkey = (struct mlx5_mkey *)dv;
	struct mlx5dv_mkey_err found = { MLX5DV_MKEY_NO_ERR };
	int err = mlx5_check_given(call, "mkey", dv) ?: mlx5_check_given(call, "error", error);
	struct mlx5_table *keys;

	if (err)
		return err;
	if (!mkey->signs)
		return vb_reject(mkey, EINVAL, RULE_MLX5_MKEY_FLAGS,
				 "%s: the key was created without "
				 "MLX5DV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE",
				 call);
	keys = &MLX5_OF(context, mkey->context)->signing_keys;
	queue_lock(&keys->lock);
	err = take_error(&mkey->signer, &found);
	queue_unlock(&keys->lock);
	if (!err)
		memcpy(error, &found, MIN(size, sizeof(found)));
	return err;
}
