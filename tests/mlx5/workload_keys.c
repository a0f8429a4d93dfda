// SPDX-License-Identifier: BSD-2-Clause
/* Key configuration with signatures and crypto. The test is the firmware, and writes the CQEs. */
#include <inttypes.h>
#include <stdio.h>

#include "played.h"
#include "workload.h"

#define KEY(name) MLX5DV_MKEY_INIT_ATTR_FLAGS_##name
#define WITHOUT(feature) (ALL_KEY_FEATURES & ~(1U << (feature)))

static struct firmware *played;
static struct random draws = { 19 };

static uint64_t draw(uint64_t bound)
{
	return random_below(&draws, bound);
}

static struct ibv_pd *open_with(uint32_t features)
{
	expect_ok(cleanup_all(NULL));
	played = play_firmware(
		(struct firmware){ .keys = features, .holds_qps = true, .prints = true });
	return own(ibv_alloc_pd(device_open()));
}

/* Prints the entries from a block on, and completes the last. */
static void print_batch(const struct endpoint *e, uint32_t block, int err, const char *call)
{
	const struct mlx5dv_qp layout = qp_layout(e->qp);
	const uint16_t end = be32toh(layout.dbrec[MLX5_SND_DBR]);

	if (err)
		printf("refused %.60s: %d\n", call, err);
	while ((uint16_t)block != end) {
		struct mlx5_cqe64 cqe = { .wqe_counter = htobe16(block) };
		const uint8_t opcode = ring_opcode(layout.sq.buf, layout.sq.wqe_cnt, block);
		struct ibv_wc wc;

		block += print_ring_entry(layout.sq.buf, layout.sq.wqe_cnt, block);
		cqe.sop_drop_qpn = htobe32(opcode << 24 | e->qp->qp_num);
		cqe.srqn_uidx = htobe32(played->user_index);
		write_cqe(e->send_cq, cqe);
		wc = next_completion(e->send_cq);
		printf(" completes %" PRIu64 " as %d\n", wc.wr_id, wc.opcode);
	}
}

#define SHOW(e, flags, ...)                                                                        \
	do {                                                                                       \
		const uint32_t block = be32toh(qp_layout((e)->qp).dbrec[MLX5_SND_DBR]);            \
                                                                                                   \
		print_batch(e, block, POST_DIRECT(e, flags, (__VA_ARGS__)), #__VA_ARGS__);         \
	} while (0)

#define CONFIGURE(mkey, setters, flags)                                                            \
	mlx5dv_wr_mkey_configure(dv, mkey, setters, &(struct mlx5dv_mkey_conf_attr){ flags })
#define ACCESS(access) mlx5dv_wr_set_mkey_access_flags(dv, access)
#define LIST(count) mlx5dv_wr_set_mkey_layout_list(dv, count, pieces)
#define ROUNDS(count) mlx5dv_wr_set_mkey_layout_interleaved(dv, 7, count, strands)
#define SIGN(attr) mlx5dv_wr_set_mkey_sig_block(dv, attr)
#define ENCRYPT(attr) mlx5dv_wr_set_mkey_crypto(dv, attr)

static const struct ibv_sge pieces[9] = {
	{ 0xa100000001, 0x1001, 0xb1 }, { 0xa2, 0x2002, 0xb2 }, [4] = { 0xa5, 5, 0xb5 }
};
static const struct mlx5dv_mr_interleaved strands[9] = { { 0xc100000001, 512, 4, 0xd1 },
							 { 0xc2, 8, 0, 0xd2 } };

static struct endpoint *open_qp(struct ibv_pd *pd, uint32_t inline_size)
{
	return try_direct_qp(pd, IBV_QPT_RC, MLX5DV_QP_EX_WITH_MKEY_CONFIGURE, inline_size);
}

static void run_layouts(struct ibv_pd *pd, uint32_t inline_size, uint32_t flags)
{
	struct mlx5dv_mkey *mkey = own_mkey(pd, flags, 8);
	const struct endpoint *e = open_qp(pd, inline_size);

	printf("layouts with %u bytes and flags %#x\n", e->cap.max_inline_data, flags);
	if (flags & KEY(UPDATE_TAG))
		mkey->lkey = mkey->rkey |= 0x5a;
	SHOW(e, SIGNALED_INLINE, CONFIGURE(mkey, 0, 0));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), ACCESS(15));
	for (uint16_t count = 1; count <= 7; count += count < 3 ? 2 : 1) {
		SHOW(e, IBV_SEND_INLINE | IBV_SEND_FENCE, CONFIGURE(mkey, 1, 0), LIST(count));
		SHOW(e, SIGNALED_INLINE, CONFIGURE(mkey, 2, 0), ROUNDS(count), ACCESS(count));
	}
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), LIST(9));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, MLX5DV_MKEY_CONF_FLAG_RESET_SIG_ATTR));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), ACCESS(1), ibv_wr_send(ex),
	     ibv_wr_set_sge(ex, 1, 2, 3));
	SHOW(e, 0, CONFIGURE(mkey, 0, 0));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, 2));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 2, 0), ACCESS(1), ACCESS(1));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 2, 0), LIST(1), ROUNDS(1));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), ACCESS(IBV_ACCESS_MW_BIND));
}

/* Room for both kinds of signature, and the domain that names one. */
struct domain {
	struct mlx5dv_sig_block_domain domain;
	struct mlx5dv_sig_t10dif dif;
	struct mlx5dv_sig_crc crc;
};

/* With few values in each field, so that the two domains often agree. */
static const struct mlx5dv_sig_block_domain *draw_domain(struct domain *room)
{
	room->dif.bg_type = draw(2);
	room->dif.bg = draw(2) ? UINT16_MAX : 0;
	room->dif.app_tag = 0xab00 + draw(2);
	room->dif.ref_tag = 0x12345600 + draw(2);
	room->dif.flags = draw(8);
	room->crc.type = draw(3);
	room->crc.seed =
		draw(2) ? UINT64_MAX >> (room->crc.type == MLX5DV_SIG_CRC_TYPE_CRC64_XP10 ? 0 : 32)
			: 0;
	room->domain.sig_type = draw(2);
	room->domain.block_size = draw(3) ? MLX5DV_BLOCK_SIZE_512 : draw(5);
	if (room->domain.sig_type == MLX5DV_SIG_TYPE_CRC)
		room->domain.sig.crc = &room->crc;
	else
		room->domain.sig.dif = &room->dif;
	return draw(5) ? &room->domain : NULL;
}

static void print_domain(const char *name, const struct mlx5dv_sig_block_domain *domain)
{
	const struct domain *room = (const struct domain *)domain;

	if (domain && domain->sig_type == MLX5DV_SIG_TYPE_CRC)
		printf(" %s crc%d seed=%d size=%d", name, room->crc.type, !!room->crc.seed,
		       domain->block_size);
	else if (domain)
		printf(" %s dif%d %x %x %x flags=%x size=%d", name, room->dif.bg_type, room->dif.bg,
		       room->dif.app_tag, room->dif.ref_tag, room->dif.flags, domain->block_size);
}

static void print_check(struct mlx5dv_mkey *mkey)
{
	struct mlx5dv_mkey_err found = { 0 };
	const int err = mlx5dv_mkey_check(mkey, &found);

	printf("check: errno %d, type %d", err, found.err_type);
	if (found.err_type)
		printf(" actual %" PRIx64 " expected %" PRIx64 " at %" PRIx64,
		       found.err.sig.actual_value, found.err.sig.expected_value,
		       found.err.sig.offset);
	printf("\n");
}

/* The poll keeps such an entry to itself. */
static void report_error(const struct endpoint *e, struct mlx5dv_mkey *mkey, uint16_t syndrome,
			 uint8_t type, uint8_t domain)
{
	__be32 words[16] = { [4] = htobe32(0xe1e2e3e4),
			     htobe32(0xa1a2a3a4),
			     htobe32(0xe5e6e7e8),
			     htobe32(0xa5a6a7a8),
			     htobe32(syndrome << 16 | type << 8 | domain),
			     htobe32(mkey->lkey),
			     htobe32(0x11),
			     htobe32(0x2200),
			     [14] = htobe32(e->qp->qp_num),
			     htobe32(MLX5_CQE_SIG_ERR << 4) };
	struct mlx5_cqe64 cqe;
	struct ibv_wc wc;

	memcpy(&cqe, words, sizeof(cqe));
	write_cqe(e->send_cq, cqe);
	printf("error %#x of type %u in domain %u: %d completions\n", syndrome, type, domain,
	       ibv_poll_cq(e->send_cq, 1, &wc));
}

static void run_random_signatures(const struct endpoint *e, struct mlx5dv_mkey *mkey)
{
	for (int round = 0; round < 300; round++) {
		struct domain memory = { 0 }, wire = { 0 };
		struct mlx5dv_sig_block_attr attr = { .mem = draw_domain(&memory) };

		attr.wire = draw_domain(&wire);
		attr.flags = !draw(6);
		attr.check_mask = draw(256);
		attr.copy_mask = draw(256);
		printf("sign flags=%u check=%x copy=%x", attr.flags, attr.check_mask,
		       attr.copy_mask);
		print_domain("memory", attr.mem);
		print_domain("wire", attr.wire);
		printf("\n");
		SHOW(e, SIGNALED_INLINE, CONFIGURE(mkey, 1, 0), SIGN(&attr));
	}
}

static void run_signatures(struct ibv_pd *pd)
{
	struct mlx5dv_mkey *plain = own_mkey(pd, 0, 4);
	struct mlx5dv_mkey *mkey = own_mkey(pd, KEY(BLOCK_SIGNATURE), 8);
	struct mlx5dv_sig_t10dif dif = { .bg = UINT16_MAX,
					 .app_tag = 0xabcd,
					 .ref_tag = 0x1234567 };
	struct mlx5dv_sig_crc crc = { MLX5DV_SIG_CRC_TYPE_CRC64_XP10, UINT64_MAX };
	struct mlx5dv_sig_block_domain memory = { MLX5DV_SIG_TYPE_CRC, .sig.crc = &crc };
	struct mlx5dv_sig_block_domain wire = { MLX5DV_SIG_TYPE_T10DIF, .sig.dif = &dif };
	struct mlx5dv_sig_block_attr attr = { &memory, &wire, .check_mask = 0xff };
	const struct endpoint *e = open_qp(pd, 256);

	print_check(plain);
	print_check(mkey);
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(plain, 1, 0), SIGN(&attr));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), LIST(2));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 2, 0), SIGN(&attr), LIST(5), ibv_wr_send(ex),
	     ibv_wr_set_sge(ex, 1, 2, 3));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), ACCESS(3));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), ROUNDS(2));
	SHOW(e, IBV_SEND_INLINE | IBV_SEND_FENCE | IBV_SEND_SOLICITED, CONFIGURE(mkey, 1, 0),
	     SIGN(&attr));
	for (uint8_t i = 0; i < 24; i++) {
		crc.type = i < 12 ? MLX5DV_SIG_CRC_TYPE_CRC64_XP10 : MLX5DV_SIG_CRC_TYPE_CRC32C;
		crc.seed = i < 12 ? UINT64_MAX : UINT32_MAX;
		report_error(e, mkey, 1 << (11 + i % 3), i / 3 % 2, i / 6 % 2);
		if (i == 5 || i == 11)
			report_error(e, mkey, (i == 5 ? 7 : 6) << 11, 0, 0);
		print_check(mkey);
		print_check(mkey);
		SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, i % 4 > 0, 0),
		     i % 4 ? SIGN(&attr) : (void)0);
	}
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, MLX5DV_MKEY_CONF_FLAG_RESET_SIG_ATTR));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, 0));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, MLX5DV_MKEY_CONF_FLAG_RESET_SIG_ATTR),
	     SIGN(&attr));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 2, 0), SIGN(&attr), SIGN(&attr));
	run_random_signatures(e, mkey);
	crc.seed = 1;
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), SIGN(&attr));
	crc.seed = UINT64_MAX;
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), SIGN(&attr));
	crc.seed = 0;
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), SIGN(&attr));
	dif.bg = 1;
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), SIGN(&attr));
}

static int destroy_dek(void *dek)
{
	return mlx5dv_dek_destroy(dek);
}

static struct mlx5dv_dek *try_dek(struct mlx5dv_dek_init_attr attr)
{
	struct mlx5dv_dek_attr found = { 0 };
	struct mlx5dv_dek *dek;

	fill_pattern(attr.opaque, sizeof(attr.opaque), 1);
	fill_pattern(attr.key, sizeof(attr.key), 2);
	dek = mlx5dv_dek_create(attr.pd->context, &attr);
	printf("dek of size %d, tag %d, mask %d: errno %d\n", attr.key_size, attr.has_keytag,
	       (int)attr.comp_mask, dek ? 0 : errno);
	if (!dek)
		return NULL;
	cleanup_add(dek, destroy_dek, "a DEK");
	for (played->object_state = 0; played->object_state < 3; played->object_state++) {
		const int err = mlx5dv_dek_query(dek, &found);

		printf("dek: errno %d, state %d, %.8s\n", err, found.state, found.opaque);
	}
	played->object_state = 0;
	return dek;
}

static void print_session(struct ibv_context *context)
{
	enum mlx5dv_crypto_login_state state = 9;
	const int err = mlx5dv_crypto_login_query_state(context, &state);

	printf("session: errno %d, state %d\n", err, state);
}

static void run_logins(struct ibv_pd *pd)
{
	struct mlx5dv_crypto_login_attr old = { 0x123456, 0x654321 };
	struct mlx5dv_crypto_login_attr_ex attr = { 7, 8, old.credential, 48 };
	struct mlx5dv_dek_init_attr dek = { .pd = pd };
	struct ibv_context *context = pd->context;

	fill_pattern(old.credential, sizeof(old.credential), 3);
	print_session(context);
	try_dek(dek);
	for (int i = 0; i < 2; i++)
		printf("login: errno %d\n", mlx5dv_crypto_login(context, &old));
	for (played->object_state = 0; played->object_state < 3; played->object_state++)
		print_session(context);
	played->object_state = 0;
	try_dek(dek);
	for (int i = 0; i < 2; i++)
		printf("logout: errno %d\n", mlx5dv_crypto_logout(context));
	dek.comp_mask = MLX5DV_DEK_INIT_ATTR_CRYPTO_LOGIN;
	for (int i = 0; i < 6; i++) {
		dek.key_size = i / 2;
		dek.has_keytag = i % 2;
		try_dek(dek);
	}
	dek.key_size = MLX5DV_CRYPTO_KEY_SIZE_256;
	for (int i = 0; i < 4; i++) {
		struct mlx5dv_crypto_login_query_attr found = { 9 };

		attr.credential_len = 48 - 8 * (i == 1);
		attr.credential_id = i == 2 ? 1 << 24 : 7;
		attr.import_kek_id = i == 3 ? 1 << 24 : 8;
		dek.crypto_login = mlx5dv_crypto_login_create(context, &attr);
		printf("login object %d: errno %d\n", i, dek.crypto_login ? 0 : errno);
		if (!dek.crypto_login)
			continue;
		try_dek(dek);
		printf("query: errno %d", mlx5dv_crypto_login_query(dek.crypto_login, &found));
		printf(", state %d\n", found.state);
		expect_ok(mlx5dv_crypto_login_destroy(dek.crypto_login));
	}
}

static void run_encryption(struct ibv_pd *pd, uint32_t flags)
{
	struct mlx5dv_mkey *mkey = own_mkey(pd, flags, 4);
	struct mlx5dv_crypto_attr attr = { .dek = try_dek((struct mlx5dv_dek_init_attr){
						   .pd = pd, .comp_mask = 1 }) };
	struct mlx5dv_sig_crc crc = { 0 };
	struct mlx5dv_sig_block_domain wire = { MLX5DV_SIG_TYPE_CRC, .sig.crc = &crc };
	struct mlx5dv_sig_block_attr signature = { .wire = &wire, .check_mask = 0xf0 };
	const struct endpoint *e = open_qp(pd, 256);

	fill_pattern(attr.initial_tweak, sizeof(attr.initial_tweak), 4);
	fill_pattern(attr.keytag, sizeof(attr.keytag), 5);
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), LIST(1));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, MLX5DV_MKEY_CONF_FLAG_RESET_SIG_ATTR));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, 0));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), SIGN(&signature));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, 0));
	for (int i = 0; i < 6; i++) {
		attr.data_unit_size = i;
		attr.encrypt_on_tx = i & 1;
		attr.signature_crypto_order = i >> 1 & 1;
		SHOW(e, SIGNALED_INLINE, CONFIGURE(mkey, 2, 0), ENCRYPT(&attr), LIST(2));
	}
	attr.data_unit_size = MLX5DV_BLOCK_SIZE_520;
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), ACCESS(1));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), SIGN(&signature));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 1, 0), ENCRYPT(&attr));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 3, 0), ENCRYPT(&attr), SIGN(&signature), LIST(1));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, MLX5DV_MKEY_CONF_FLAG_RESET_SIG_ATTR));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, 0));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 0, MLX5DV_MKEY_CONF_FLAG_RESET_SIG_ATTR));
	SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 2, 0), ENCRYPT(&attr), ENCRYPT(&attr));
}

/* Without the engine for many, the key may have only one data unit. */
static void run_one_block(struct ibv_pd *pd)
{
	struct mlx5dv_crypto_attr attr = { .dek = try_dek((struct mlx5dv_dek_init_attr){
						   .pd = pd, .comp_mask = 1 }) };
	const struct endpoint *e = open_qp(pd, 256);

	fill_pattern(attr.initial_tweak, sizeof(attr.initial_tweak), 4);
	for (uint32_t length = 511; length <= 521; length += length == 513 ? 7 : 1) {
		struct mlx5dv_mkey *mkey = own_mkey(pd, KEY(CRYPTO), 4);
		const struct ibv_sge piece = { .length = length };

		attr.data_unit_size = length > 513;
		SHOW(e, IBV_SEND_INLINE, CONFIGURE(mkey, 2, 0), ENCRYPT(&attr),
		     mlx5dv_wr_set_mkey_layout_list(dv, 1, &piece));
	}
}

static void run_cancelling(struct ibv_pd *pd)
{
	struct ibv_qp_init_attr_ex init = { .send_cq = own(
						    ibv_create_cq(pd->context, 1, NULL, NULL, 0)),
					    .cap = { 4, 4, 1, 1 },
					    .qp_type = IBV_QPT_RC,
					    .comp_mask = IBV_QP_INIT_ATTR_PD,
					    .pd = pd };
	struct mlx5dv_qp_init_attr direct = { MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
					      MLX5DV_QP_CREATE_SIG_PIPELINING };
	struct mlx5dv_qp_ex *stopped;
	struct ibv_qp *qp;
	struct pair pair;

	init.recv_cq = init.send_cq;
	qp = mlx5dv_create_qp(pd->context, &init, &direct);
	printf("pipelining: errno %d\n", qp ? 0 : errno);
	if (!qp)
		return;
	own(qp);
	pair = direct_pair(pd, MLX5DV_QP_EX_WITH_MKEY_CONFIGURE, MLX5DV_QP_CREATE_SIG_PIPELINING);
	stopped = mlx5dv_qp_ex_from_ibv_qp_ex(ibv_qp_to_qp_ex(pair.a->qp));
	for (uint64_t id = 0; id < 6; id++)
		expect_ok(POST_DIRECT(pair.a, id % 4 ? IBV_SEND_SIGNALED | IBV_SEND_FENCE : 0,
				      (ex->wr_id = id % 3, ibv_wr_rdma_write_imm(ex, 1, 2, 3),
				       ibv_wr_set_inline_data(ex, pair.a->memory, 8 + 30 * id))));
	played->next_block = 3; /* the third request */
	for (played->qp_state = 3; played->qp_state <= 5; played->qp_state++)
		for (uint64_t id = 1; id <= 3; id++)
			printf("cancelled %d\n", mlx5dv_qp_cancel_posted_send_wrs(stopped, id));
	print_batch(pair.a, 0, 0, "");
}

static void print_capabilities(struct ibv_pd *pd)
{
	struct mlx5dv_context attr = { .comp_mask = MLX5DV_CONTEXT_MASK_SIGNATURE_OFFLOAD |
						    MLX5DV_CONTEXT_MASK_CRYPTO_OFFLOAD };
	const struct mlx5dv_crypto_caps *crypto = &attr.crypto_caps;

	expect_ok(mlx5dv_query_device(pd->context, &attr));
	printf("signatures %" PRIx64 " %x %x %x; crypto %x %x %x %x %x\n", attr.sig_caps.block_size,
	       attr.sig_caps.block_prot, attr.sig_caps.t10dif_bg, attr.sig_caps.crc_type,
	       crypto->flags, crypto->crypto_engines, crypto->wrapped_import_method,
	       crypto->log_max_num_deks, crypto->failed_selftests);
	for (uint32_t flags = KEY(BLOCK_SIGNATURE); flags <= 2 * KEY(REMOTE_INVALIDATE);
	     flags *= 2) {
		struct mlx5dv_mkey_init_attr init = { pd, KEY(INDIRECT) | flags, 1 };
		struct mlx5dv_mkey *mkey = mlx5dv_create_mkey(&init);

		printf("key with %#x: errno %d\n", flags, mkey ? 0 : errno);
		if (mkey)
			expect_ok(mlx5dv_destroy_mkey(mkey));
	}
}

void run_key_configuration(void)
{
	struct ibv_pd *pd = open_with(ALL_KEY_FEATURES);

	run_layouts(pd, 0, 0);
	run_layouts(pd, 100, KEY(UPDATE_TAG));
	run_layouts(pd, 200, KEY(BLOCK_SIGNATURE));
	run_signatures(pd);
	for (uint32_t flags = 0; flags <= (KEY(BLOCK_SIGNATURE) | KEY(CRYPTO)); flags += 2)
		run_encryption(open_with(WITHOUT(IMPORTS_WRAPPED)), flags);
	run_one_block(open_with(WITHOUT(IMPORTS_WRAPPED) & ~(1U << ENCRYPTS_MANY_BLOCKS)));
	print_capabilities(open_with(WITHOUT(ENCRYPTS_ONE_BLOCK) & ~(1U << ENCRYPTS_MANY_BLOCKS)));
	/* Each lacks one feature, but for the last. */
	for (int lacking = 0; lacking <= KEY_FEATURES; lacking++) {
		printf("lacking %d\n", lacking);
		pd = open_with(WITHOUT(lacking));
		print_capabilities(pd);
		run_logins(pd);
		run_cancelling(pd);
	}
}
