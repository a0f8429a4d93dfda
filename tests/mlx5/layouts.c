// SPDX-License-Identifier: BSD-2-Clause
/* Data through indirect keys, and copies by the adapter. The model executes all of it. */
#include "played.h"

#define LAYOUTS (MLX5DV_QP_EX_WITH_MR_LIST | MLX5DV_QP_EX_WITH_MR_INTERLEAVED)
#define HALF (DEFAULT_SIZE / 2) /* layouts lie in the first, and messages in the second */

static struct endpoint *open_for(uint64_t operations)
{
	return direct_pair(own(ibv_alloc_pd(device_open())), operations, 0).a;
}

static void set_list(struct endpoint *e, struct mlx5dv_mkey *mkey, uint32_t access, uint16_t count,
		     struct ibv_sge *pieces)
{
	expect_ok(POST_DIRECT(e, SIGNALED_INLINE,
			      mlx5dv_wr_mr_list(dv, mkey, access, count, pieces)));
	assert_int_equal(expect_sent(e, 1).opcode, MLX5DV_WC_UMR);
}

/* Between the second half and the key, which is the remote one. */
static void access_key(struct endpoint *e, enum ibv_wr_opcode opcode, uint32_t rkey,
		       uint64_t offset, uint32_t length, enum ibv_wc_status status)
{
	struct request request;

	request_init(&request, e, opcode, 2, HALF, length);
	request_aim(&request, offset, rkey);
	request_post(&request, e);
	expect_completion(e->send_cq, 2, status);
}

/* places[i] is where the key's byte i is. Any range must land there, and be read from there. */
static void expect_layout(struct endpoint *e, const struct mlx5dv_mkey *mkey,
			  const uint16_t *places, uint32_t size, struct random *random)
{
	const uint32_t offset = random_below(random, size);
	const uint32_t length = 1 + random_below(random, size - offset);
	uint8_t expected[HALF] = { 0 };

	memset(e->memory, 0, HALF);
	fill_pattern(e->memory + HALF, length, size);
	for (uint32_t i = 0; i < length; i++)
		expected[places[offset + i]] = e->memory[HALF + i];
	access_key(e, IBV_WR_RDMA_WRITE, mkey->rkey, offset, length, IBV_WC_SUCCESS);
	assert_memory_equal(e->memory, expected, HALF);
	memset(e->memory + HALF, 0, length);
	access_key(e, IBV_WR_RDMA_READ, mkey->rkey, offset, length, IBV_WC_SUCCESS);
	expect_pattern(e->memory + HALF, length, size);
}

CASE(random_lists_and_interleavings_lead_each_byte_to_its_place)
{
	struct endpoint *e = open_for(LAYOUTS);
	struct mlx5dv_mkey *mkey = own_mkey(e->pd, 0, 16);
	struct random random = { random_seed() };
	static uint16_t places[HALF];

	for (int round = 0; round < 40; round++) {
		const uint32_t count = 1 + random_below(&random, 8), share = HALF / count;
		const uint32_t repeats = round % 2 ? 1 + random_below(&random, 20) : 1;
		struct mlx5dv_mr_interleaved strands[8];
		struct ibv_sge pieces[8];
		uint32_t size = 0;

		for (uint32_t i = 0; i < count; i++) {
			const uint32_t stride = 1 + random_below(&random, share / repeats);

			pieces[i] = endpoint_sge(e, (size_t)(count - 1 - i) * share,
						 1 + random_below(&random, stride));
			strands[i] =
				(struct mlx5dv_mr_interleaved){ pieces[i].addr, pieces[i].length,
								stride - pieces[i].length,
								pieces[i].lkey };
		}
		for (uint32_t turn = 0; turn < repeats; turn++)
			for (uint32_t i = 0; i < count; i++)
				for (uint32_t byte = 0; byte < pieces[i].length; byte++)
					places[size++] = (count - 1 - i) * share + byte +
							 turn * (strands[i].bytes_count +
								 strands[i].bytes_skip);
		/* Unsignaled: the write that follows must find the key changed. */
		expect_ok(POST_DIRECT(
			e, IBV_SEND_INLINE,
			round % 2 ? mlx5dv_wr_mr_interleaved(dv, mkey, FULL_ACCESS, repeats, count,
							     strands)
				  : mlx5dv_wr_mr_list(dv, mkey, FULL_ACCESS, count, pieces)));
		expect_layout(e, mkey, places, size, &random);
	}
}

CASE(a_change_of_layout_waits_for_the_requests_before_it)
{
	struct endpoint *e = open_for(LAYOUTS);
	struct mlx5dv_mkey *mkey = own_mkey(e->pd, 0, 4);
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(e->qp);

	fill_pattern(e->memory, 64, 1);
	fill_pattern(e->memory + 64, 64, 2);
	ibv_wr_start(ex);
	for (size_t offset = 0; offset < 128; offset += 64) {
		struct ibv_sge piece = endpoint_sge(e, offset, 64);

		ex->wr_flags = IBV_SEND_INLINE;
		mlx5dv_wr_mr_list(mlx5dv_qp_ex_from_ibv_qp_ex(ex), mkey, 0, 1, &piece);
		ex->wr_id = offset;
		ex->wr_flags = offset ? IBV_SEND_SIGNALED : 0;
		ibv_wr_rdma_write(ex, e->mr->rkey, (uintptr_t)e->memory + HALF + offset);
		ibv_wr_set_sge(ex, mkey->lkey, 0, 64);
	}
	expect_ok(ibv_wr_complete(ex));
	expect_sent(e, 64);
	assert_memory_equal(e->memory + HALF, e->memory, 128);
}

CASE(keys_nest_four_deep_and_no_deeper)
{
	struct endpoint *e = open_for(LAYOUTS);
	struct ibv_sge piece = endpoint_sge(e, 0, 64);

	for (int depth = 1; depth <= 5; depth++) {
		struct mlx5dv_mkey *mkey = own_mkey(e->pd, 0, 1);

		set_list(e, mkey, FULL_ACCESS, 1, &piece);
		piece = (struct ibv_sge){ 8, piece.length - 8, mkey->lkey };
		access_key(e, IBV_WR_ATOMIC_FETCH_AND_ADD, mkey->rkey, 0, 8,
			   depth <= 4 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(((uint64_t *)e->memory)[depth - 1], depth <= 4);
	}
}

CASE(a_key_grants_no_more_than_itself_and_its_pieces_do)
{
	enum {
		FREE,
		INVALIDATED,
		TOO_FAR,
		NO_RIGHT,
		READ_ONLY_PIECE,
		GONE_PIECE,
		SPLIT_WORD,
		FAULTS
	};

	for (int fault = 0; fault < FAULTS; fault++) {
		struct endpoint *e = open_for(LAYOUTS);
		struct mlx5dv_mkey *mkey = own_mkey(e->pd, 0, 4);
		struct ibv_mr *mr = own(ibv_reg_mr(e->pd, e->memory, 64,
						   fault == READ_ONLY_PIECE ? 0 : FULL_ACCESS));
		struct ibv_sge pieces[] = { { (uintptr_t)e->memory, 4, mr->lkey },
					    { (uintptr_t)e->memory + 32, 4, mr->lkey } };

		if (fault != FREE)
			set_list(e, mkey, fault == NO_RIGHT ? IBV_ACCESS_LOCAL_WRITE : FULL_ACCESS,
				 2, pieces);
		if (fault == INVALIDATED)
			expect_ok(POST_DIRECT(e, 0, ibv_wr_local_inv(ex, mkey->rkey)));
		if (fault == GONE_PIECE)
			cleanup_now(mr);
		fill_pattern(e->memory + HALF, 16, 3);
		access_key(e, fault == SPLIT_WORD ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_RDMA_WRITE,
			   mkey->rkey, 0, 8 + (fault == TOO_FAR), IBV_WC_REM_ACCESS_ERR);
		expect_zeros(e->memory, 64);
	}
}

CASE(a_peer_invalidates_only_a_key_that_allows_it)
{
	for (int allows = 0; allows <= 1; allows++) {
		struct endpoint *e = open_for(LAYOUTS);
		const struct pair pair = PAIR(.pd = e->pd);
		struct mlx5dv_mkey *mkey = own_mkey(
			e->pd, allows ? MLX5DV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE : 0, 4);
		struct ibv_sge piece = endpoint_sge(e, 0, 64);
		struct request request;

		set_list(e, mkey, FULL_ACCESS, 1, &piece);
		post_receive(pair.b, 1, 0, 8);
		request_init(&request, pair.a, IBV_WR_SEND_WITH_INV, 1, 0, 8);
		request.wr.invalidate_rkey = mkey->rkey;
		request_post(&request, pair.a);
		expect_completion(pair.a->send_cq, 1,
				  allows ? IBV_WC_SUCCESS : IBV_WC_REM_INV_REQ_ERR);
		access_key(e, IBV_WR_RDMA_WRITE, mkey->rkey, 0, 8,
			   allows ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
	}
}

CASE(a_qp_cannot_change_the_key_of_another_pd)
{
	struct endpoint *e = open_for(LAYOUTS);
	struct mlx5dv_mkey *mkey = own_mkey(own(ibv_alloc_pd(e->context)), 0, 4);
	struct ibv_sge piece = endpoint_sge(e, 0, 64);

	expect_ok(POST_DIRECT(e, SIGNALED_INLINE, mlx5dv_wr_mr_list(dv, mkey, 0, 1, &piece)));
	expect_completion(e->send_cq, 1, IBV_WC_MW_BIND_ERR);
}

CASE(the_adapter_copies_between_keys_and_checks_both)
{
	struct endpoint *e = open_for(LAYOUTS | MLX5DV_QP_EX_WITH_MEMCPY);
	struct mlx5dv_mkey *mkey = own_mkey(e->pd, 0, 4);
	struct ibv_sge pieces[] = { endpoint_sge(e, 20000, 5001), endpoint_sge(e, 0, 5002) };
	const uintptr_t to = (uintptr_t)e->memory + HALF;

	fill_pattern(e->memory, HALF, 4);
	set_list(e, mkey, 0, 2, pieces);
	expect_ok(POST_DIRECT(e, IBV_SEND_SIGNALED,
			      mlx5dv_wr_memcpy(dv, e->mr->lkey, to, mkey->lkey, 1, 10002)));
	assert_int_equal(expect_sent(e, 1).opcode, MLX5DV_WC_MEMCPY);
	assert_memory_equal(e->memory + HALF, e->memory + 20001, 5000);
	assert_memory_equal(e->memory + HALF + 5000, e->memory, 5002);
	expect_zeros(e->memory + HALF + 10002, 64);

	expect_ok(POST_DIRECT(e, IBV_SEND_SIGNALED,
			      mlx5dv_wr_memcpy(dv, mkey->lkey, 0, e->mr->lkey, to, 8)));
	expect_completion(e->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_pattern(e->memory, HALF, 4);
}
