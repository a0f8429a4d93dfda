// SPDX-License-Identifier: BSD-2-Clause
/*
 * Configuring an indirect key. mlx5dv_wr_mkey_configure() opens a UMR entry, the setters fill it in
 * any order, and the last of them ends it. The calls that take a whole layout are the same steps.
 */
#include <inttypes.h>

#include "providers/mlx5/mkey.h"

#define QP_OF_DV(pointer) container_of(pointer, struct mlx5_qp, dv)
#define MASK(name) MLX5_WQE_UMR_CTRL_MKEY_MASK_##name
#define REPEAT_OPERATION 0x400
/* In the context's flags_pd. */
#define HAS_FORMATS (1U << 30)
#define ERROR_COUNT_IS_ODD (1U << 26)

enum part {
	ACCESS = 1 << 0,
	LAYOUT = 1 << 1,
	SIGNATURE = 1 << 2,
	ENCRYPTION = 1 << 3,
	SIGNATURE_RESET = 1 << 4, /* no setter's */
};

static struct mlx5_key_change *change_of(const struct mlx5_qp *qp)
{
	return (void *)qp->batch.entry;
}

/* After a UMR that changes them, or after an error, the signatures start afresh. */
static void restart_signatures(struct mlx5_qp *qp, const struct mlx5_signer *signer)
{
	const struct mlx5_domain *domains[] = { &signer->memory, &signer->wire };
	const bool signals_all = qp->sq.control[0] & MLX5_WQE_CTRL_CQ_UPDATE;

	for (size_t i = 0; i < ARRAY_SIZE(domains) && qp->batch.entry; i++) {
		uint8_t *entry;

		if (!domains[i]->is_signed)
			continue;
		/* The request completes once, with its last entry. */
		if (!signals_all)
			change_of(qp)->control.fm_ce_se &= ~MLX5_WQE_CTRL_CQ_UPDATE;
		entry = mlx5_batch_open(qp, MLX5_WR_SET_PSV, "mlx5dv_wr_mkey_configure");
		if (entry)
			mlx5_batch_end_key_change(
				qp,
				mlx5_put_first_signature(entry + sizeof(struct mlx5_wqe_ctrl_seg),
							 domains[i]),
				0);
	}
}

/* How many blocks of formats the entry needs. One that changes any must carry all. */
static unsigned int count_formats(const struct mlx5_key_edit *edit)
{
	const struct mlx5_mkey *mkey = edit->mkey;
	const bool resets = edit->parts & SIGNATURE_RESET && mkey->signs && mkey->encrypts;

	if (!(edit->parts & (SIGNATURE | ENCRYPTION)) && !resets)
		return 0;
	return mkey->signs + mkey->encrypter.is_set;
}

static void finish(struct mlx5_qp *qp)
{
	struct mlx5_key_edit *edit = &qp->batch.key;
	struct mlx5_key_change *change = change_of(qp);
	struct mlx5_mkey *mkey = edit->mkey;
	struct mlx5_signer *signer = &mkey->signer;
	const uint32_t errors = signer->errors, formats = count_formats(edit);
	const bool is_signed = signer->memory.is_signed || signer->wire.is_signed;
	const bool restarts = edit->parts & SIGNATURE || errors != signer->errors_told;
	uint8_t *end = (uint8_t *)(change->list + be16toh(change->what.klm_octowords));
	uint64_t mask = MASK(FREE) | MASK(MKEY);
	uint32_t flags = formats ? HAS_FORMATS : 0;
	int err = mlx5_check_room(qp, end - qp->batch.entry + (size_t)formats * MLX5_SEND_WQE_BB,
				  "mlx5dv_wr_mkey_configure")
			  ?: mlx5_encrypter_check_length(qp, &mkey->encrypter, mkey->length);

	if (err) {
		mlx5_batch_fail(&qp->batch, err);
		return;
	}
	if (formats && mkey->signs)
		end = mlx5_put_signing(end, signer, formats);
	if (formats && mkey->encrypter.is_set)
		end = mlx5_put_encryption(end, &mkey->encrypter, formats);
	/* A key that could sign and does not must have its formats turned off. */
	if (formats || (mkey->signs && !mkey->encrypts && !is_signed))
		mask |= MASK(BSF_ENABLE);
	if (errors != signer->errors_told) {
		mask |= MASK(SIG_ERR);
		flags |= errors & 1 ? ERROR_COUNT_IS_ODD : 0;
		signer->errors_told = errors;
	}
	mask |= (edit->parts & ACCESS ? MLX5_KEY_ACCESS_MASK : 0) |
		(edit->parts & LAYOUT ? MASK(LEN) : 0);
	change->what.bsf_octowords = htobe16(formats * MLX5_PIECES_PER_BLOCK);
	change->what.mkey_mask = htobe64(mask);
	memcpy(change->context,
	       &(struct mlx5_wqe_mkey_context_seg){
		       .access_flags = mlx5_key_access(edit->access),
		       .qpn_mkey = htobe32(MLX5_NUMBER_MASK << 8 | (uint8_t)mkey->base.lkey),
		       .flags_pd = htobe32(flags),
		       .len = edit->parts & LAYOUT ? htobe64(mkey->length) : 0 },
	       sizeof(change->context));
	mlx5_batch_end_key_change(qp, end, 0);
	if (restarts)
		restart_signatures(qp, signer);
}

static int check_start(const struct mlx5_qp *qp, const struct mlx5dv_mkey *mkey,
		       const struct mlx5dv_mkey_conf_attr *attr, const char *call)
{
	struct ibv_context *context = qp->base.ibv.context;

	if (!mkey || !attr)
		return vb_reject(qp, EINVAL, RULE_MISSING_ARGUMENT, "%s: %s is NULL", call,
				 mkey ? "attr" : "mkey");
	if (!(qp->base.ex.wr_flags & IBV_SEND_INLINE))
		return vb_reject(qp, EOPNOTSUPP, RULE_MLX5_MKEY_INLINE,
				 "%s: wr_flags is %#x; it needs IBV_SEND_INLINE", call,
				 qp->base.ex.wr_flags);
	return dv_check_bits(call, context, EOPNOTSUPP, "comp_mask", attr->comp_mask, 0)
		       ?: dv_check_bits(call, context, EOPNOTSUPP, "conf_flags", attr->conf_flags,
					MLX5DV_MKEY_CONF_FLAG_RESET_SIG_ATTR);
}

static void start(struct mlx5_qp *qp, enum ibv_wr_opcode opcode, struct mlx5dv_mkey *dv,
		  uint8_t setters, const struct mlx5dv_mkey_conf_attr *attr, const char *call)
{
	struct mlx5_key_change *change = (void *)mlx5_batch_open(qp, opcode, call);
	struct mlx5_mkey *mkey = (struct mlx5_mkey *)dv;
	int err = change ? check_start(qp, dv, attr, call) : 0;

	if (err)
		mlx5_batch_fail(&qp->batch, err);
	if (err || !change)
		return;
	qp->batch.key = (struct mlx5_key_edit){ mkey, call, .setters_left = setters };
	qp->batch.data = NULL;
	qp->batch.end = (uint8_t *)change->list;
	qp->batch.is_incomplete = true;
	change->control.imm = htobe32(dv->lkey);
	change->what = (struct mlx5_wqe_umr_ctrl_seg){ .flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE };
	if (attr->conf_flags & MLX5DV_MKEY_CONF_FLAG_RESET_SIG_ATTR) {
		qp->batch.key.parts = SIGNATURE_RESET;
		mkey->signer.memory.is_signed = mkey->signer.wire.is_signed = false;
	}
	if (!setters)
		finish(qp);
}

/* NULL, with the batch failed, unless a configuration is open and still lacks that part. */
static struct mlx5_key_edit *begin_part(struct mlx5_qp *qp, enum part part, const char *call)
{
	struct mlx5_batch *batch = &qp->batch;

	if (batch->entry && batch->is_incomplete && qp->sq.transport == MLX5_TRANSPORT_CONNECTED &&
	    !(batch->key.parts & part))
		return &batch->key;
	if (!batch->error)
		mlx5_batch_fail(
			batch, vb_reject(qp, EINVAL, RULE_POST_SETTER,
					 "%s: no mlx5dv_wr_mkey_configure() on QP %#x awaits this; "
					 "each takes its number of setters, and one of a kind",
					 call, qp->base.ibv.qp_num));
	return NULL;
}

static void end_part(struct mlx5_qp *qp, enum part part, int err)
{
	qp->batch.key.parts |= part;
	if (err)
		mlx5_batch_fail(&qp->batch, err);
	else if (!--qp->batch.key.setters_left)
		finish(qp);
}

static void set_access(struct mlx5dv_qp_ex *dv, uint32_t access)
{
	const uint32_t known = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			       IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	struct mlx5_qp *qp = QP_OF_DV(dv);
	struct mlx5_key_edit *edit = begin_part(qp, ACCESS, "mlx5dv_wr_set_mkey_access_flags");

	if (!edit)
		return;
	edit->access = access;
	end_part(qp, ACCESS,
		 dv_check_bits(edit->call, qp->base.ibv.context, EINVAL, "access", access, known));
}

/* The list travels in the entry, in the room that the QP has for inline data, or in one block. */
static int make_room(const struct mlx5_qp *qp, uint32_t entries)
{
	const uint32_t room = MAX(qp->sq.max_inline + MLX5_INLINE_HEADER_SIZE, MLX5_SEND_WQE_BB) /
			      MLX5_SEGMENT_SIZE;
	const uint32_t padded = align_up(entries, MLX5_PIECES_PER_BLOCK);
	const struct mlx5_key_edit *edit = &qp->batch.key;
	struct mlx5_key_change *change = change_of(qp);

	if (entries > MIN(room, edit->mkey->max_entries))
		return vb_reject(qp, ENOMEM, RULE_MLX5_MKEY_ENTRIES,
				 "%s: the layout takes %u entries; the key has %u, and the QP's "
				 "max_inline_data holds %u",
				 edit->call, entries, edit->mkey->max_entries, room);
	change->what.klm_octowords = htobe16(padded);
	memset(change->list + entries, 0, (padded - entries) * sizeof(*change->list));
	edit->mkey->length = 0;
	return 0;
}

static void set_list(struct mlx5dv_qp_ex *dv, uint16_t count, const struct ibv_sge *pieces)
{
	struct mlx5_qp *qp = QP_OF_DV(dv);
	struct mlx5_key_edit *edit = begin_part(qp, LAYOUT, "mlx5dv_wr_set_mkey_layout_list");
	int err;

	if (!edit)
		return;
	err = make_room(qp, count);
	for (size_t i = 0; !err && i < count; i++) {
		change_of(qp)->list[i] =
			(struct mlx5_wqe_umr_klm_seg){ .byte_count = htobe32(pieces[i].length),
						       .mkey = htobe32(pieces[i].lkey),
						       .address = htobe64(pieces[i].addr) };
		edit->mkey->length += pieces[i].length;
	}
	end_part(qp, LAYOUT, err);
}

/* The first entry says how often the others repeat. */
static int put_strands(struct mlx5_qp *qp, uint32_t repeats, uint16_t count,
		       const struct mlx5dv_mr_interleaved *pieces)
{
	struct mlx5_wqe_umr_klm_seg *list = change_of(qp)->list;
	struct mlx5_wqe_umr_repeat_block_seg header = { .op = htobe32(REPEAT_OPERATION),
							.repeat_count = htobe32(repeats),
							.num_ent = htobe16(count) };
	uint32_t round = 0;

	for (size_t i = 0; i < count; i++) {
		const uint64_t stride = (uint64_t)pieces[i].bytes_count + pieces[i].bytes_skip;
		const struct mlx5_wqe_umr_repeat_ent_seg piece = {
			.stride = htobe16(stride),
			.byte_count = htobe16(pieces[i].bytes_count),
			.memkey = htobe32(pieces[i].lkey),
			.va = htobe64(pieces[i].addr),
		};

		if (stride > UINT16_MAX)
			return vb_reject(qp, EINVAL, RULE_MLX5_MKEY_STRIDE,
					 "%s: bytes_count and bytes_skip of piece %zu make %" PRIu64
					 "; the limit is %d",
					 qp->batch.key.call, i, stride, UINT16_MAX);
		memcpy(&list[1 + i], &piece, sizeof(piece));
		round += pieces[i].bytes_count;
	}
	header.byte_count = htobe32(round);
	memcpy(list, &header, sizeof(header));
	qp->batch.key.mkey->length = (uint64_t)round * repeats;
	return 0;
}

static void set_interleaving(struct mlx5dv_qp_ex *dv, uint32_t repeats, uint16_t count,
			     const struct mlx5dv_mr_interleaved *pieces)
{
	struct mlx5_qp *qp = QP_OF_DV(dv);

	if (begin_part(qp, LAYOUT, "mlx5dv_wr_set_mkey_layout_interleaved"))
		end_part(qp, LAYOUT,
			 make_room(qp, count + 1) ?: put_strands(qp, repeats, count, pieces));
}

static int check_offload(const struct mlx5_qp *qp, bool has_it, const void *attr, const char *flag,
			 const char *call)
{
	if (!has_it)
		return vb_reject(qp, EINVAL, RULE_MLX5_MKEY_FLAGS,
				 "%s: the key was created without MLX5DV_MKEY_INIT_ATTR_FLAGS_%s",
				 call, flag);
	return mlx5_check_given(call, "attr", attr);
}

static void set_signature(struct mlx5dv_qp_ex *dv, const struct mlx5dv_sig_block_attr *attr)
{
	static const char call[] = "mlx5dv_wr_set_mkey_sig_block";
	struct mlx5_qp *qp = QP_OF_DV(dv);
	struct mlx5_key_edit *edit = begin_part(qp, SIGNATURE, call);

	if (edit)
		end_part(qp, SIGNATURE,
			 check_offload(qp, edit->mkey->signs, attr, "BLOCK_SIGNATURE", call)
				 ?: mlx5_signer_set(qp, &edit->mkey->signer, attr));
}

static void set_encryption(struct mlx5dv_qp_ex *dv, const struct mlx5dv_crypto_attr *attr)
{
	static const char call[] = "mlx5dv_wr_set_mkey_crypto";
	struct mlx5_qp *qp = QP_OF_DV(dv);
	struct mlx5_key_edit *edit = begin_part(qp, ENCRYPTION, call);

	if (edit)
		end_part(qp, ENCRYPTION,
			 check_offload(qp, edit->mkey->encrypts, attr, "CRYPTO", call)
				 ?: mlx5_encrypter_set(qp, &edit->mkey->encrypter, attr));
}

static void wr_configure(struct mlx5dv_qp_ex *dv, struct mlx5dv_mkey *mkey, uint8_t setters,
			 struct mlx5dv_mkey_conf_attr *attr)
{
	start(QP_OF_DV(dv), MLX5_WR_CONFIGURE, mkey, setters, attr, "mlx5dv_wr_mkey_configure");
}

static const struct mlx5dv_mkey_conf_attr no_options;

static void wr_list(struct mlx5dv_qp_ex *dv, struct mlx5dv_mkey *mkey, uint32_t access,
		    uint16_t count, struct ibv_sge *pieces)
{
	start(QP_OF_DV(dv), MLX5_WR_LIST, mkey, 2, &no_options, "mlx5dv_wr_mr_list");
	set_list(dv, count, pieces);
	set_access(dv, access);
}

static void wr_interleaving(struct mlx5dv_qp_ex *dv, struct mlx5dv_mkey *mkey, uint32_t access,
			    uint32_t repeats, uint16_t count, struct mlx5dv_mr_interleaved *pieces)
{
	start(QP_OF_DV(dv), MLX5_WR_INTERLEAVING, mkey, 2, &no_options, "mlx5dv_wr_mr_interleaved");
	set_interleaving(dv, repeats, count, pieces);
	set_access(dv, access);
}

void mlx5_builder_install_keys(struct mlx5_qp *qp)
{
	qp->dv.wr_mr_list = wr_list;
	qp->dv.wr_mr_interleaved = wr_interleaving;
	qp->dv.wr_mkey_configure = wr_configure;
	qp->dv.wr_set_mkey_access_flags = set_access;
	qp->dv.wr_set_mkey_layout_list = set_list;
	qp->dv.wr_set_mkey_layout_interleaved = set_interleaving;
	qp->dv.wr_set_mkey_sig_block = set_signature;
	qp->dv.wr_set_mkey_crypto = set_encryption;
}
