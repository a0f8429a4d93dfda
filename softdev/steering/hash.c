// SPDX-License-Identifier: BSD-2-Clause
/* The Toeplitz hash of a frame's addresses and ports. */
#include "softdev/steering/hash.h"

#include <limits.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

struct hash_input {
	uint8_t bytes[FAB_HASH_KEY_SIZE];
	size_t size;
};

/* Adds a source and the target that follows it, or whichever of them the low two bits choose. */
static void add_pair(struct hash_input *input, const uint8_t *source, size_t size,
		     unsigned int which, bool is_symmetric)
{
	const uint8_t *target = source + size;

	for (size_t i = 0; which & 1 && i < size; i++)
		input->bytes[input->size++] = is_symmetric ? source[i] | target[i] : source[i];
	for (size_t i = 0; which & 2 && i < size; i++)
		input->bytes[input->size++] = is_symmetric ? source[i] ^ target[i] : target[i];
}

static uint32_t toeplitz(const uint8_t *key, const struct hash_input *input)
{
	uint64_t window = 0;
	uint32_t hash = 0;

	for (size_t i = 0; i < sizeof(hash); i++)
		window = window << CHAR_BIT | key[i];
	for (size_t i = 0; i < input->size; i++) {
		window = window << CHAR_BIT | key[i + sizeof(hash)];
		for (unsigned int bits = input->bytes[i]; bits; bits &= bits - 1)
			hash ^= window >> (__builtin_ctz(bits) + 1);
	}
	return hash;
}

static uint8_t add_transport(struct hash_input *input, const struct fab_hash *hash,
			     const struct fab_frame *frame)
{
	const struct fab_layers *layers = &frame->outer;
	const uint8_t *header = frame->bytes + layers->l4;
	unsigned int ports = hash->fields / FAB_HASH_SOURCE_PORT & 3;

	if (!layers->l4 || layers->fragment || layers->l4 + sizeof(uint32_t) > frame->length)
		return 0;
	if (ports && layers->protocol == (hash->of_udp ? IPPROTO_UDP : IPPROTO_TCP)) {
		add_pair(input, header, sizeof(uint16_t), ports, hash->is_symmetric);
		return layers->protocol;
	}
	if (!(hash->fields & FAB_HASH_SPI) || layers->protocol != IPPROTO_ESP)
		return 0;
	add_pair(input, header, sizeof(uint32_t), 1, false);
	return layers->protocol;
}

struct fab_hash_result fab_frame_hash(const struct fab_hash *hash, const struct fab_frame *frame)
{
	const uint8_t *ip = frame->bytes + frame->outer.l3;
	struct hash_input input = { 0 };
	struct fab_hash_result result = { 0 };

	if (!hash->fields || frame->outer.ip_version != (hash->of_ipv6 ? 6 : 4))
		return result;
	if (hash->of_ipv6)
		add_pair(&input, ip + offsetof(struct ip6_hdr, ip6_src), sizeof(struct in6_addr),
			 hash->fields, hash->is_symmetric);
	else
		add_pair(&input, ip + offsetof(struct iphdr, saddr), sizeof(struct in_addr),
			 hash->fields, hash->is_symmetric);
	result.has_addresses = input.size;
	result.protocol = add_transport(&input, hash, frame);
	result.value = toeplitz(hash->key, &input);
	return result;
}
