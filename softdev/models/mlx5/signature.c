// SPDX-License-Identifier: BSD-2-Clause
/*
 * Block signatures. A key's addresses count bytes as the wire has them. Data passes straight to or
 * from the key's layout, and when the end of a block passes, its signature is checked or made from
 * what is in memory. So a message may be cut anywhere.
 *
 * Here a signature is a word whose top bytes are those of the stream.
 */
#include "softdev/models/mlx5/engine.h"
#include "softdev/models/mlx5/mkey.h"

#define GUARD UINT64_C(0xffff000000000000)
#define APP_TAG UINT64_C(0x0000ffff00000000)
#define REF_TAG UINT64_C(0x00000000ffffffff)

enum {
	LARGEST_BLOCK = 4160,
	UNSIGNED_BLOCK = 1 << 30, /* any size would do */
};

/* ---- Decoding ---- */

static bool decode_domain(struct mlx5_domain *domain, uint8_t size_code, __be32 psv,
			  const struct mlx5_dif *dif)
{
	static const uint16_t sizes[] = { [1] = 512, 520, 4096, 4160, [6] = 4048 };
	const uint8_t code = be32toh(psv) >> 24;

	*domain = (struct mlx5_domain){ .block_size = UNSIGNED_BLOCK };
	if (!size_code)
		return true;
	if (size_code >= ARRAY_SIZE(sizes) || !sizes[size_code])
		return false;
	domain->block_size = sizes[size_code];
	if (be16toh(dif->flags) & MLX5_DIF_VALID) {
		domain->dif = *dif;
		domain->size = sizeof(uint64_t);
		return dif->guard_type == MLX5_DIF_CRC || dif->guard_type == MLX5_DIF_CHECKSUM;
	}
	domain->crc = code & ~MLX5_CRC_STARTS_AT_ONES;
	domain->crc_start = code & MLX5_CRC_STARTS_AT_ONES ? UINT64_MAX : 0;
	domain->size = domain->crc == MLX5_CRC_64 ? sizeof(uint64_t) : sizeof(uint32_t);
	return domain->crc == MLX5_CRC_32 || domain->crc == MLX5_CRC_32C ||
	       domain->crc == MLX5_CRC_64;
}

static uint64_t bytes_of(uint8_t mask)
{
	uint64_t bytes = 0;

	for (int i = 0; i < 8; i++)
		bytes |= (uint64_t)(mask >> i & 1 ? UINT8_MAX : 0) << 8 * i;
	return bytes;
}

bool mlx5_signing_decode(const struct mlx5_signing_format *format, struct mlx5_signing *signing)
{
	const bool is_one = format->size_and_flags & MLX5_SIGNING_ONE_STRUCTURE;

	*signing =
		(struct mlx5_signing){ .checked = bytes_of(format->check_mask),
				       .copied = is_one ? bytes_of(format->wire_block_size) : 0 };
	return (format->size_and_flags & ~MLX5_SIGNING_ONE_STRUCTURE) == MLX5_SIGNING_ALONE &&
	       decode_domain(&signing->memory, format->memory_block_size, format->memory_psv,
			     &format->memory) &&
	       decode_domain(&signing->wire,
			     is_one ? format->memory_block_size : format->wire_block_size,
			     format->wire_psv, &format->wire) &&
	       (!is_one || signing->memory.size == signing->wire.size);
}

/* ---- Places. Each domain has the same data, with a signature after each of its blocks. ---- */

static uint64_t place_of(const struct mlx5_domain *domain, uint64_t data_offset)
{
	return data_offset + data_offset / domain->block_size * domain->size;
}

static uint64_t data_before(const struct mlx5_domain *domain, uint64_t place)
{
	const uint64_t stride = domain->block_size + domain->size;

	return place / stride * domain->block_size + MIN(place % stride, domain->block_size);
}

uint64_t mlx5_signing_length(const struct mlx5_signing *signing, uint64_t layout_length)
{
	return place_of(&signing->wire, data_before(&signing->memory, layout_length));
}

/* ---- Computing ---- */

/* The polynomial, the start and the result are in the word's top bits. */
static uint64_t crc_high_bit_first(uint64_t crc, uint64_t polynomial, const uint8_t *data,
				   size_t size)
{
	for (size_t i = 0; i < size; i++) {
		crc ^= (uint64_t)data[i] << 56;
		for (int bit = 0; bit < 8; bit++)
			crc = crc << 1 ^ (crc >> 63 ? polynomial : 0);
	}
	return crc;
}

/* And here in its low bits. */
static uint64_t crc_low_bit_first(uint64_t crc, uint64_t polynomial, const uint8_t *data,
				  size_t size)
{
	for (size_t i = 0; i < size; i++) {
		crc ^= data[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
	}
	return crc;
}

static uint64_t internet_checksum(const uint8_t *data, size_t size)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < size; i += 2)
		sum += data[i] << 8 | data[i + 1];
	while (sum >> 16)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint64_t)~sum << 48;
}

static uint64_t compute_dif(const struct mlx5_dif *dif, const uint8_t *data, size_t size,
			    uint64_t block)
{
	const uint64_t start = dif->guard_flags & MLX5_DIF_STARTS_AT_ONES ? GUARD : 0;
	const uint32_t ref_tag =
		be32toh(dif->ref_tag) + (dif->checks & MLX5_DIF_REF_TAG_COUNTS ? block : 0);

	return (dif->guard_type == MLX5_DIF_CRC
			? crc_high_bit_first(start, UINT64_C(0x8bb7) << 48, data, size)
			: internet_checksum(data, size)) |
	       (uint64_t)be16toh(dif->app_tag) << 32 | ref_tag;
}

static uint64_t compute(const struct mlx5_domain *domain, const uint8_t *data, uint64_t block)
{
	const uint64_t start = domain->crc_start, top = ~REF_TAG;
	const size_t size = domain->block_size;

	switch (domain->crc) {
	case MLX5_CRC_32:
		return crc_high_bit_first(start & top, UINT64_C(0x04c11db7) << 32, data, size) ^
		       top;
	case MLX5_CRC_32C:
		return __builtin_bswap64(
			       crc_low_bit_first((uint32_t)start, 0x82f63b78, data, size)) ^
		       top;
	case MLX5_CRC_64:
		return ~__builtin_bswap64(crc_low_bit_first(start, 0x9a6c9329ac4bc9b5, data, size));
	default:
		return compute_dif(&domain->dif, data, size, block);
	}
}

/* ---- Passing bytes through ---- */

struct transfer {
	struct mlx5_mkey *mkey;
	struct mlx5_signing *signing;
	const struct fab_reach *reach;
};

/* What a block of either domain should carry, by the data that is in memory. */
static bool sign(const struct transfer *t, const struct mlx5_domain *domain, uint64_t block,
		 uint64_t *signature)
{
	const struct mlx5_domain *memory = &t->signing->memory;
	uint8_t data[LARGEST_BLOCK];

	for (size_t done = 0, size; done < domain->block_size; done += size) {
		const uint64_t offset = block * domain->block_size + done;

		size = MIN(domain->block_size - done,
			   memory->block_size - offset % memory->block_size);
		if (!mlx5_mkey_touch_layout(t->mkey, t->reach, MEMORY_READ,
					    place_of(memory, offset), data + done, size))
			return false;
	}
	*signature = compute(domain, data, block);
	return true;
}

/* Reads or writes the signature that follows a block in memory. */
static bool touch_stored(const struct transfer *t, enum memory_op op, uint64_t block,
			 uint64_t *signature)
{
	const struct mlx5_domain *memory = &t->signing->memory;
	__be64 bytes = op == MEMORY_READ ? 0 : htobe64(*signature);
	const bool done = mlx5_mkey_touch_layout(
		t->mkey, t->reach, op,
		place_of(memory, (block + 1) * memory->block_size) - memory->size, &bytes,
		memory->size);

	*signature = be64toh(bytes);
	return done;
}

static uint16_t syndrome_of(const struct mlx5_domain *domain, uint64_t checked, uint64_t found,
			    uint64_t computed)
{
	const struct mlx5_dif *dif = &domain->dif;
	uint64_t wrong = (found ^ computed) & checked;

	if (domain->crc)
		return wrong ? MLX5_BAD_GUARD : 0;
	if ((dif->checks & MLX5_DIF_ESCAPES_BY_APP_TAG && !(~found & APP_TAG)) ||
	    (dif->checks & MLX5_DIF_ESCAPES_BY_BOTH_TAGS && !(~found & (APP_TAG | REF_TAG))))
		wrong &= ~GUARD;
	if (wrong & GUARD)
		return MLX5_BAD_GUARD;
	if (wrong & (uint64_t)be16toh(dif->app_tag_mask) << 32)
		return MLX5_BAD_APP_TAG;
	return wrong & REF_TAG ? MLX5_BAD_REF_TAG : 0;
}

/* A wrong signature fails nothing. The QP that configured the key hears of the first. */
static void check(const struct transfer *t, const struct mlx5_domain *domain, uint64_t block,
		  uint64_t found, uint64_t computed)
{
	struct mlx5_mkey *mkey = t->mkey;
	struct mlx5_qp *qp = mlx5_qp_find(mkey->adapter, mkey->configured_by);
	const struct mlx5_signature_error error = {
		.found = htobe32(found >> 32),
		.computed = htobe32(computed >> 32),
		.found_low = htobe32(found),
		.computed_low = htobe32(computed),
		.syndrome = htobe16(syndrome_of(domain, t->signing->checked, found, computed)),
		.is_in_memory = domain == &t->signing->memory,
		.key = htobe32(mkey->base.key),
		.offset = htobe64(place_of(domain, block * domain->block_size)),
		.qp = htobe32(mkey->configured_by),
		.kind_and_flags = MLX5_CQE_OF_SIGNATURE_ERROR << MLX5_CQE_KIND_SHIFT,
	};

	if (!error.syndrome || !mkey->reports_errors || !qp || !qp->send_cq)
		return;
	mkey->reports_errors = false;
	mlx5_cq_report(qp->send_cq, &error);
	if (qp->base.sq.is_stepwise)
		model_qp_drain(&qp->base);
}

/* The last byte of a block's data has been read or written. */
static bool end_memory_block(const struct transfer *t, enum memory_op op, uint64_t block)
{
	uint64_t computed, found = 0;

	if (!sign(t, &t->signing->memory, block, &computed))
		return false;
	if (op == MEMORY_WRITE)
		return touch_stored(t, op, block, &computed);
	if (!touch_stored(t, op, block, &found))
		return false;
	check(t, &t->signing->memory, block, found, computed);
	return true;
}

static bool send_signature(const struct transfer *t, uint64_t block, size_t first, void *bytes,
			   size_t size)
{
	const uint64_t copied = t->signing->copied;
	uint64_t computed, stored = 0;
	__be64 signature;

	if (!sign(t, &t->signing->wire, block, &computed) ||
	    (copied && !touch_stored(t, MEMORY_READ, block, &stored)))
		return false;
	signature = htobe64((stored & copied) | (computed & ~copied));
	memcpy(bytes, (char *)&signature + first, size);
	return true;
}

static bool receive_signature(const struct transfer *t, uint64_t block, size_t first,
			      const void *bytes, size_t size)
{
	struct mlx5_signing *signing = t->signing;
	uint64_t computed, found, stored = 0;

	memcpy((char *)&signing->arriving + first, bytes, size);
	if (first + size < signing->wire.size)
		return true;
	if (!sign(t, &signing->wire, block, &computed))
		return false;
	found = be64toh(signing->arriving);
	check(t, &signing->wire, block, found, computed);
	if (!signing->copied)
		return true;
	if (!touch_stored(t, MEMORY_READ, block, &stored))
		return false;
	stored = (found & signing->copied) | (stored & ~signing->copied);
	return touch_stored(t, MEMORY_WRITE, block, &stored);
}

/* Passes bytes up to the next end of a block or a signature. Gives how many, or 0 if it fails. */
static size_t pass(const struct transfer *t, enum memory_op op, uint64_t place, void *bytes,
		   size_t size)
{
	const struct mlx5_domain *wire = &t->signing->wire, *memory = &t->signing->memory;
	const uint64_t stride = wire->block_size + wire->size, data = data_before(wire, place);
	const uint64_t within = place % stride;
	const uint64_t left_in_memory = memory->block_size - data % memory->block_size;

	if (within >= wire->block_size) {
		size = MIN(size, stride - within);
		if (op == MEMORY_READ)
			return send_signature(t, place / stride, within - wire->block_size, bytes,
					      size)
				       ? size
				       : 0;
		return receive_signature(t, place / stride, within - wire->block_size, bytes, size)
			       ? size
			       : 0;
	}
	size = MIN(size, MIN(wire->block_size - within, left_in_memory));
	if (!mlx5_mkey_touch_layout(t->mkey, t->reach, op, place_of(memory, data), bytes, size))
		return 0;
	if (size == left_in_memory && memory->size &&
	    !end_memory_block(t, op, data / memory->block_size))
		return 0;
	return size;
}

bool mlx5_mkey_touch_signed(struct mlx5_mkey *mkey, const struct fab_reach *reach,
			    enum memory_op op, uint64_t offset, void *bytes, size_t size)
{
	const struct transfer transfer = { mkey, &mkey->signing, reach };

	if (op > MEMORY_WRITE)
		return vb_reject(reach->subject, false, RULE_MKEY_LIST_ATOMIC,
				 "indirect key %#x: it has block signatures", mkey->base.key);
	for (size_t done = 0, part; done < size; done += part) {
		part = pass(&transfer, op, offset + done, (char *)bytes + done, size - done);
		if (!part)
			return false;
	}
	return true;
}
