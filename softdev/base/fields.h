/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fields of big-endian structures. A field is placed by its first bit, counted from the top of
 * byte 0. A field of up to 32 bits never crosses a word.
 */
#ifndef BASE_FIELDS_H
#define BASE_FIELDS_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define FIELD(first_bit, width) ((first_bit) << 8 | (width))
#define FIELD_AT(byte, field) ((field) + FIELD((byte)*8, 0)) /* of a context that starts there */

static inline uint32_t field_word(const uint8_t *box, unsigned int bit)
{
	uint32_t word;

	memcpy(&word, box + bit / 32 * sizeof(word), sizeof(word));
	return be32toh(word);
}

static inline uint64_t field_get(const uint8_t *box, unsigned int field)
{
	unsigned int bit = field >> 8, width = field & 0xff;

	if (width == 64)
		return (uint64_t)field_word(box, bit) << 32 | field_word(box, bit + 32);
	return field_word(box, bit) << bit % 32 >> (32 - width);
}

static inline void field_set(uint8_t *box, unsigned int field, uint64_t value)
{
	unsigned int bit = field >> 8, width = field & 0xff;
	uint32_t shift, mask, word;

	if (width == 64) {
		value = htobe64(value);
		memcpy(box + bit / 8, &value, sizeof(value));
		return;
	}
	shift = 32 - bit % 32 - width;
	mask = UINT32_MAX >> (32 - width) << shift;
	word = htobe32((field_word(box, bit) & ~mask) | (value << shift & mask));
	memcpy(box + bit / 32 * sizeof(word), &word, sizeof(word));
}

#endif
