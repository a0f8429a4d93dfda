// SPDX-License-Identifier: BSD-2-Clause
/* TIRs, which spread frames over receive queues, and their tables. */
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <stdlib.h>

#include "softdev/models/mlx5/engine.h"
#include "softdev/models/mlx5/ethernet.h"

/* ---- The hash ---- */

struct hash_input {
	uint8_t bytes[MLX5_HASH_KEY_SIZE];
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

static uint8_t add_transport(struct hash_input *input, const struct mlx5_hash *hash,
			     const struct fab_frame *frame)
{
	const struct fab_layers *layers = &frame->outer;
	const uint8_t *header = frame->bytes + layers->l4;
	unsigned int ports = hash->fields / MLX5_HASH_SOURCE_PORT & 3;

	if (!layers->l4 || layers->fragment || layers->l4 + sizeof(uint32_t) > frame->length)
		return 0;
	if (ports && layers->protocol == (hash->of_udp ? IPPROTO_UDP : IPPROTO_TCP)) {
		add_pair(input, header, sizeof(uint16_t), ports, hash->is_symmetric);
		return hash->of_udp ? MLX5_CQE_HASHED_UDP : MLX5_CQE_HASHED_TCP;
	}
	if (!(hash->fields & MLX5_HASH_SPI) || layers->protocol != IPPROTO_ESP)
		return 0;
	add_pair(input, header, sizeof(uint32_t), 1, false);
	return MLX5_CQE_HASHED_SPI;
}

static struct mlx5_arrival hash_frame(const struct mlx5_hash *hash, const struct fab_frame *frame)
{
	const uint8_t *ip = frame->bytes + frame->outer.l3;
	struct hash_input input = { 0 };
	uint8_t kind = 0;

	if (!hash->fields || frame->outer.ip_version != (hash->of_ipv6 ? 6 : 4))
		return (struct mlx5_arrival){ 0 };
	if (hash->of_ipv6)
		add_pair(&input, ip + offsetof(struct ip6_hdr, ip6_src), sizeof(struct in6_addr),
			 hash->fields, hash->is_symmetric);
	else
		add_pair(&input, ip + offsetof(struct iphdr, saddr), sizeof(struct in_addr),
			 hash->fields, hash->is_symmetric);
	if (input.size)
		kind = hash->of_ipv6 ? MLX5_CQE_HASHED_IPV6 : MLX5_CQE_HASHED_IPV4;
	kind |= add_transport(&input, hash, frame);
	return (struct mlx5_arrival){ .hash = toeplitz(hash->key, &input), .hash_kind = kind };
}

/* ---- Tables ---- */

struct mlx5_qp *mlx5_rq_find(const struct mlx5_adapter *adapter, uint32_t number)
{
	struct mlx5_qp *rq = mlx5_qp_find(adapter, number);

	return rq && rq->raw.takes_frames ? rq : NULL;
}

static void count_listings(const struct mlx5_table *table, int change)
{
	for (uint32_t i = 0; i < table->size; i++) {
		struct mlx5_qp *rq = mlx5_rq_find(table->adapter, table->rqs[i]);

		if (rq && (change > 0 || rq->raw.listings))
			rq->raw.listings += change;
	}
}

void mlx5_table_fill(struct mlx5_table *table, uint32_t *rqs, uint32_t size)
{
	struct model *model = &table->adapter->model;
	uint32_t *old = table->rqs;

	fab_lanes_catch_up(model->adapter->lanes);
	model_lock(model);
	count_listings(table, -1);
	table->rqs = rqs;
	table->size = size;
	count_listings(table, 1);
	model_unlock(model);
	free(old);
}

void mlx5_table_empty(struct mlx5_table *table)
{
	if (table->rqs)
		mlx5_table_fill(table, NULL, 0);
}

/* ---- TIRs ---- */

static bool blocks(const struct mlx5_tir *tir, const struct fab_frame *frame)
{
	const struct mlx5_tir_choices *choices = &tir->choices;

	if (!tir->adapter->hears_itself && mlx5_qp_find(tir->adapter, frame->sender))
		return true;
	return fab_frame_domain(frame) == tir->domain &&
	       !(fab_frame_is_multicast(frame) ? choices->loops_multicast : choices->loops_unicast);
}

static void take(struct fab_flow_sink *sink, const struct fab_frame *frame)
{
	const struct mlx5_tir *tir = container_of(sink, struct mlx5_tir, sink);
	const struct mlx5_table *table = tir->table;
	struct mlx5_arrival arrival;
	struct mlx5_qp *rq;

	if (blocks(tir, frame))
		return;
	arrival = hash_frame(&tir->choices.hash, frame);
	rq = table && table->size
		     ? mlx5_rq_find(tir->adapter, table->rqs[arrival.hash % table->size])
		     : tir->rq;
	if (rq && rq->raw.takes_frames)
		mlx5_rq_take_frame(rq, frame, arrival);
}

void mlx5_tir_start(struct mlx5_adapter *adapter, struct mlx5_tir *tir)
{
	tir->sink.take = take;
	tir->adapter = adapter;
	tir->number = mlx5_new_number(adapter);
	list_append(&adapter->tirs, &tir->in_adapter);
}

void mlx5_tir_stop(struct mlx5_tir *tir)
{
	if (!tir->adapter)
		return;
	list_remove(&tir->in_adapter);
	/* A context that is closing may still have rules that lead here. */
	model_lock(&tir->adapter->model);
	tir->rq = NULL;
	tir->table = NULL;
	model_unlock(&tir->adapter->model);
}

struct fab_flow_sink *mlx5_tir_find(struct mlx5_adapter *adapter, uint32_t number)
{
	list_for_each(struct mlx5_tir, tir, &adapter->tirs, in_adapter)
		if (tir->number == number)
			return &tir->sink;
	return NULL;
}

void mlx5_tir_change(struct mlx5_tir *tir, const struct mlx5_tir_choices *choices)
{
	struct model *model = &tir->adapter->model;

	fab_lanes_catch_up(model->adapter->lanes);
	model_lock(model);
	tir->choices = *choices;
	model_unlock(model);
}
