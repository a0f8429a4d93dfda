// SPDX-License-Identifier: BSD-2-Clause
/* Block signatures on the model, and the QP that stops after a wrong one. */
#include "played.h"

#define CONFIGURE MLX5DV_QP_EX_WITH_MKEY_CONFIGURE
#define SIGNS MLX5DV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE
#define BLOCK ((size_t)512)

static const struct mlx5dv_sig_t10dif counting = { MLX5DV_SIG_T10DIF_CRC, 0, 0x5678, 0xf0debc9a,
						   MLX5DV_SIG_T10DIF_FLAG_REF_REMAP };
static const struct mlx5dv_sig_block_domain t10 = { MLX5DV_SIG_TYPE_T10DIF, .sig.dif = &counting };

/* The first endpoint's memory lies behind the key. The second's is what the wire has. */
static struct pair open_pair(uint32_t flags)
{
	return direct_pair(own(ibv_alloc_pd(device_open())), CONFIGURE, flags);
}

static void sign(struct endpoint *e, struct mlx5dv_mkey *mkey, uint32_t length,
		 struct mlx5dv_sig_block_attr attr)
{
	const struct ibv_sge pieces[] = { endpoint_sge(e, 0, length / 3),
					  endpoint_sge(e, length / 3, length - length / 3) };

	expect_ok(POST_DIRECT(
		e, SIGNALED_INLINE,
		(mlx5dv_wr_mkey_configure(dv, mkey, 3, &(struct mlx5dv_mkey_conf_attr){ 0 }),
		 mlx5dv_wr_set_mkey_sig_block(dv, &attr),
		 mlx5dv_wr_set_mkey_access_flags(dv, FULL_ACCESS),
		 mlx5dv_wr_set_mkey_layout_list(dv, 2, pieces))));
	assert_int_equal(expect_sent(e, 1).opcode, MLX5DV_WC_UMR);
}

static void start_transfer(struct endpoint *e, const struct mlx5dv_mkey *mkey,
			   enum ibv_wr_opcode opcode, size_t offset, uint32_t length)
{
	struct request request;

	request_init(&request, e, opcode, 2, offset, length);
	request.sge = (struct ibv_sge){ offset, length, mkey->lkey };
	request_post(&request, e);
}

static void transfer(struct endpoint *e, const struct mlx5dv_mkey *mkey, enum ibv_wr_opcode opcode,
		     size_t offset, uint32_t length)
{
	start_transfer(e, mkey, opcode, offset, length);
	expect_sent(e, 2);
}

static struct mlx5dv_sig_err expect_verdict(struct mlx5dv_mkey *mkey,
					    enum mlx5dv_mkey_err_type type)
{
	struct mlx5dv_mkey_err found;

	expect_ok(mlx5dv_mkey_check(mkey, &found));
	assert_int_equal(found.err_type, type);
	return found.err.sig;
}

/* All but the checksum are what Mellanox's ibverbs-tests expect of an adapter, for this block. */
CASE(each_kind_of_signature_has_its_published_value)
{
	static const struct {
		struct mlx5dv_sig_crc crc;
		struct mlx5dv_sig_t10dif dif;
		size_t size;
		uint64_t value;
	} kinds[] = {
		{ { MLX5DV_SIG_CRC_TYPE_CRC32, UINT32_MAX }, .size = 4, 0x699aca2100000000 },
		{ { MLX5DV_SIG_CRC_TYPE_CRC32C, UINT32_MAX }, .size = 4, 0x4207e6b400000000 },
		{ { MLX5DV_SIG_CRC_TYPE_CRC64_XP10, UINT64_MAX }, .size = 8, 0x8c8adb450cce85aa },
		{ .dif = { MLX5DV_SIG_T10DIF_CRC, 0, 0x5678, 0xf0debc9a }, 8, 0x9ec65678f0debc9a },
		{ .dif = { MLX5DV_SIG_T10DIF_CRC, 0xffff, 0x5678, 0xf0debc9a },
		  8,
		  0xec7d5678f0debc9a },
		{ .dif = { MLX5DV_SIG_T10DIF_CSUM, 0, 0x5678, 0xf0debc9a }, 8, 0x5a5a5678f0debc9a },
	};
	const struct pair pair = open_pair(0);
	struct mlx5dv_mkey *mkey = own_mkey(pair.a->pd, SIGNS, 4);

	memset(pair.a->memory, 0xa5, BLOCK);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct mlx5dv_sig_block_domain wire = { MLX5DV_SIG_TYPE_CRC,
							.sig.crc = &kinds[i].crc };
		const __be64 expected = htobe64(kinds[i].value);

		if (kinds[i].dif.app_tag)
			wire = (struct mlx5dv_sig_block_domain){ .sig.dif = &kinds[i].dif };
		sign(pair.a, mkey, BLOCK, (struct mlx5dv_sig_block_attr){ .wire = &wire });
		transfer(pair.a, mkey, IBV_WR_RDMA_WRITE, 0, BLOCK + kinds[i].size);
		assert_memory_equal(pair.b->memory, pair.a->memory, BLOCK);
		assert_memory_equal(pair.b->memory + BLOCK, &expected, kinds[i].size);
	}
}

static void transfer_in_pieces(struct endpoint *e, const struct mlx5dv_mkey *mkey,
			       enum ibv_wr_opcode opcode, uint32_t length, struct random *random)
{
	for (uint32_t done = 0, size; done < length; done += size) {
		/* Half of the cuts fall near the end of a block on the wire. */
		size = random_below(random, 2)
			       ? 520 - done % 520 - random_below(random, 8) % (520 - done % 520)
			       : 1 + random_below(random, 3000);
		size = MIN(size, length - done);
		transfer(e, mkey, opcode, done, size);
	}
}

CASE(blocks_of_two_sizes_survive_a_round_trip_that_is_cut_anywhere)
{
	const struct mlx5dv_sig_crc crc = { MLX5DV_SIG_CRC_TYPE_CRC32C };
	const struct mlx5dv_sig_block_domain large = { MLX5DV_SIG_TYPE_CRC, .sig.crc = &crc,
						       MLX5DV_BLOCK_SIZE_4096 };
	const uint32_t data = 2 * 4096, in_memory = data + 2 * 4, on_wire = data + 16 * 8;
	const struct pair pair = open_pair(0);
	struct mlx5dv_mkey *mkey = own_mkey(pair.a->pd, SIGNS, 4);
	struct random random = { random_seed() };
	static uint8_t wire[DEFAULT_SIZE];

	fill_pattern(pair.a->memory, data, 1);
	sign(pair.a, mkey, data, (struct mlx5dv_sig_block_attr){ .wire = &t10 });
	transfer(pair.a, mkey, IBV_WR_RDMA_WRITE, 0, on_wire);
	memcpy(wire, pair.b->memory, on_wire);
	assert_int_equal(wire[on_wire - 1], 0x9a + 15);

	sign(pair.a, mkey, in_memory,
	     (struct mlx5dv_sig_block_attr){ &large, &t10, .check_mask = 0xff });
	for (int round = 0; round < 4; round++) {
		memset(pair.a->memory, 0, in_memory);
		transfer_in_pieces(pair.a, mkey, IBV_WR_RDMA_READ, on_wire, &random);
		assert_memory_equal(pair.a->memory + 4096 + 4, wire + 8 * (BLOCK + 8), BLOCK);
		memset(pair.b->memory, 0, on_wire);
		transfer_in_pieces(pair.a, mkey, IBV_WR_RDMA_WRITE, on_wire, &random);
		assert_memory_equal(pair.b->memory, wire, on_wire);
		expect_verdict(mkey, MLX5DV_MKEY_NO_ERR);
	}
}

CASE(a_key_reports_its_first_wrong_signature_until_it_is_configured_again)
{
	static const struct {
		size_t byte; /* of the second block's signature, or before it */
		uint8_t check_mask;
		enum mlx5dv_mkey_err_type type;
		uint64_t expected, actual;
	} faults[] = {
		{ 1, 0xff, MLX5DV_MKEY_SIG_BLOCK_BAD_GUARD, 0x9ec7, 0x9ec6 },
		{ 3, 0xff, MLX5DV_MKEY_SIG_BLOCK_BAD_APPTAG, 0x5679, 0x5678 },
		{ 7, 0xff, MLX5DV_MKEY_SIG_BLOCK_BAD_REFTAG, 0xf0debc9a, 0xf0debc9b },
		{ 7, 0xfe, MLX5DV_MKEY_NO_ERR },
	};
	const struct pair pair = open_pair(0);
	struct mlx5dv_mkey *mkey = own_mkey(pair.a->pd, SIGNS, 4);

	memset(pair.a->memory, 0xa5, 2 * BLOCK);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		struct mlx5dv_sig_err found;

		sign(pair.a, mkey, 2 * BLOCK,
		     (struct mlx5dv_sig_block_attr){ .wire = &t10,
						     .check_mask = faults[i].check_mask });
		transfer(pair.a, mkey, IBV_WR_RDMA_WRITE, 0, 2 * (BLOCK + 8));
		pair.b->memory[2 * BLOCK + 8 + faults[i].byte] ^= 1;
		transfer(pair.a, mkey, IBV_WR_RDMA_READ, 0, 2 * (BLOCK + 8));
		found = expect_verdict(mkey, faults[i].type);
		if (faults[i].type) {
			assert_int_equal(found.expected_value, faults[i].expected);
			assert_int_equal(found.actual_value, faults[i].actual);
			assert_int_equal(found.offset, BLOCK + 8);
		}
		transfer(pair.a, mkey, IBV_WR_RDMA_READ, 0, 2 * (BLOCK + 8));
		expect_verdict(mkey, MLX5DV_MKEY_NO_ERR);
	}
}

CASE(copied_bytes_pass_unchanged_and_an_escape_spares_the_guard)
{
	const struct mlx5dv_sig_t10dif escaping = { .app_tag = 0xffff,
						    .flags = MLX5DV_SIG_T10DIF_FLAG_APP_ESCAPE };
	const struct mlx5dv_sig_block_domain domain = { .sig.dif = &escaping };
	const uint8_t stored[] = { 1, 2, 0xff, 0xff, 3, 4, 5, 6 };
	const uint8_t sent[] = { 0x9e, 0xc6, 0xff, 0xff, 0, 0, 5, 6 };
	const struct pair pair = open_pair(0);
	struct mlx5dv_mkey *mkey = own_mkey(pair.a->pd, SIGNS, 4);

	memset(pair.a->memory, 0xa5, BLOCK);
	memcpy(pair.a->memory + BLOCK, stored, 8);
	sign(pair.a, mkey, BLOCK + 8,
	     (struct mlx5dv_sig_block_attr){ &domain, &domain, MLX5DV_SIG_BLOCK_ATTR_FLAG_COPY_MASK,
					     0xf0, 0x03 });
	transfer(pair.a, mkey, IBV_WR_RDMA_WRITE, 0, BLOCK + 8);
	assert_memory_equal(pair.b->memory + BLOCK, sent, 8);
	memset(pair.a->memory + BLOCK, 0, 8);
	transfer(pair.a, mkey, IBV_WR_RDMA_READ, 0, BLOCK + 8);
	assert_memory_equal(pair.a->memory + BLOCK, sent, 8);
	expect_verdict(mkey, MLX5DV_MKEY_NO_ERR);
}

CASE(a_pipelining_qp_stops_after_a_wrong_signature_so_that_its_answer_can_be_cancelled)
{
	const struct pair pair = open_pair(MLX5DV_QP_CREATE_SIG_PIPELINING);
	struct mlx5dv_qp_ex *stopped = mlx5dv_qp_ex_from_ibv_qp_ex(ibv_qp_to_qp_ex(pair.a->qp));
	struct mlx5dv_mkey *mkey = own_mkey(pair.a->pd, SIGNS, 4);
	struct ibv_async_event event;
	struct request answer;

	diagnostics_mark();
	assert_int_equal(mlx5dv_qp_cancel_posted_send_wrs(stopped, 3), -EINVAL);
	expect_rule_at(HERE, "mlx5-cancel-state");
	sign(pair.a, mkey, BLOCK + 8, (struct mlx5dv_sig_block_attr){ &t10, .check_mask = 0xff });
	post_receive(pair.b, 5, 0, 64);
	start_transfer(pair.a, mkey, IBV_WR_RDMA_WRITE, 0, BLOCK);
	for (uint64_t id = 3; id <= 4; id++) {
		request_init(&answer, pair.a, IBV_WR_SEND, id, 0, id);
		answer.wr.send_flags |= IBV_SEND_FENCE;
		request_post(&answer, pair.a);
	}
	assert_true(is_readable(pair.a->context->async_fd, patience_ms));
	expect_ok(ibv_get_async_event(pair.a->context, &event));
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, IBV_EVENT_SQ_DRAINED);
	assert_int_equal(qp_state(pair.a->qp), IBV_QPS_SQD);
	expect_sent(pair.a, 2);
	expect_no_completion(pair.a->send_cq);
	expect_verdict(mkey, MLX5DV_MKEY_SIG_BLOCK_BAD_APPTAG);

	assert_int_equal(mlx5dv_qp_cancel_posted_send_wrs(stopped, 2), 0);
	assert_int_equal(mlx5dv_qp_cancel_posted_send_wrs(stopped, 3), 1);
	expect_ok(ibv_modify_qp(pair.a->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RTS },
				IBV_QP_STATE));
	expect_sent(pair.a, 3);
	expect_sent(pair.a, 4);
	assert_int_equal(expect_received(pair.b, 5).byte_len, 4);
}

CASE(a_signature_error_outlasts_another_qp_on_its_cq)
{
	struct endpoint *first = endpoint_open(NULL); /* its user index is 0 */
	const struct pair pair = direct_pair(first->pd, CONFIGURE, 0);
	struct ibv_qp_init_attr init = { .send_cq = pair.a->send_cq,
					 .recv_cq = pair.a->send_cq,
					 .cap = { 1, 1, 1, 1 },
					 .qp_type = IBV_QPT_RC };
	struct mlx5dv_mkey *mkey = own_mkey(first->pd, SIGNS, 4);
	struct request request;

	where_rdma_core("takes a part of the error for a user index, and drops it");
	cleanup_now(first->qp);
	first->qp = own(ibv_create_qp(first->pd, &init));
	sign(pair.a, mkey, BLOCK,
	     (struct mlx5dv_sig_block_attr){ .wire = &t10, .check_mask = 0xff });
	request_init(&request, pair.b, IBV_WR_RDMA_WRITE, 1, 0, BLOCK + 8);
	request_aim(&request, 0, mkey->rkey);
	request_post(&request, pair.b);
	expect_sent(pair.b, 1);
	cleanup_now(first->qp);
	expect_no_completion(pair.a->send_cq);
	expect_verdict(mkey, MLX5DV_MKEY_SIG_BLOCK_BAD_APPTAG);
}

CASE(a_configuration_needs_exactly_its_setters)
{
	struct endpoint *e = open_pair(0).a;
	struct mlx5dv_mkey *mkey = own_mkey(e->pd, MLX5DV_MKEY_INIT_ATTR_FLAGS_UPDATE_TAG, 4);
	const struct ibv_sge piece = endpoint_sge(e, 0, 64);
	struct mlx5dv_mkey_conf_attr attr = { 0 };

	mkey->lkey = mkey->rkey |= 0x77;
	expect_ok(POST_DIRECT(e, IBV_SEND_INLINE,
			      (mlx5dv_wr_mkey_configure(dv, mkey, 1, &attr),
			       mlx5dv_wr_set_mkey_layout_list(dv, 1, &piece))));
	transfer(e, mkey, IBV_WR_RDMA_WRITE, 0, 64);
	expect_refusal(POST_DIRECT(e, IBV_SEND_INLINE,
				   (mlx5dv_wr_mkey_configure(dv, mkey, 1, &attr),
				    mlx5dv_wr_set_mkey_sig_block(
					    dv, &(struct mlx5dv_sig_block_attr){ &t10 }))),
		       EINVAL, "mlx5-mkey-flags");

	where_rdma_core("posts half an entry");
	expect_refusal(
		POST_DIRECT(e, IBV_SEND_INLINE, mlx5dv_wr_mkey_configure(dv, mkey, 1, &attr)),
		EINVAL, "post-setter");
	expect_refusal(POST_DIRECT(e, IBV_SEND_INLINE,
				   (mlx5dv_wr_mkey_configure(dv, mkey, 0, &attr),
				    mlx5dv_wr_set_mkey_access_flags(dv, 0))),
		       EINVAL, "post-setter");
	transfer(e, mkey, IBV_WR_RDMA_WRITE, 0, 64);
}

CASE(the_model_neither_encrypts_nor_matches_tags)
{
	struct mlx5dv_context caps = { .comp_mask = MLX5DV_CONTEXT_MASK_CRYPTO_OFFLOAD };
	struct endpoint *e = endpoint_open(NULL);
	struct mlx5dv_mkey_init_attr attr = {
		e->pd, MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT | MLX5DV_MKEY_INIT_ATTR_FLAGS_CRYPTO, 4
	};
	struct ibv_device_attr_ex device;

	expect_ok(mlx5dv_query_device(e->context, &caps));
	assert_int_equal(caps.crypto_caps.flags | caps.crypto_caps.crypto_engines, 0);
	expect_not_created(mlx5dv_create_mkey(&attr), EOPNOTSUPP, "mlx5-mkey-flags");
	expect_not_created(
		mlx5dv_dek_create(e->context, &(struct mlx5dv_dek_init_attr){ .pd = e->pd }),
		EOPNOTSUPP, "verb-unsupported");
	expect_refusal(mlx5dv_crypto_login(e->context, &(struct mlx5dv_crypto_login_attr){ 0 }),
		       EOPNOTSUPP, "verb-unsupported");
	expect_refusal(mlx5dv_crypto_logout(e->context), ENOENT, "mlx5-crypto-login");
	expect_ok(ibv_query_device_ex(e->context, NULL, &device));
	assert_int_equal(device.tm_caps.max_num_tags, 0);
}
