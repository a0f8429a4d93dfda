// SPDX-License-Identifier: BSD-2-Clause
/* The firmware that a test plays. What the model can answer, it still does. */
#include "played.h"

#include <stdio.h>

#include "fixture.h"
#include "kernel-headers/mlx5.h"
#include "tests/support/kernel.h"

enum {
	RTS2RTS_QP = 0x505,
	INIT2INIT_QP = 0x50e,
	CREATE_PSV = 0x600,
	QUERY_LAG = 0x842,
	MODIFY_SQ = 0x905,
	MODIFY_TIS = 0x913,
	QUERY_TIS = 0x915,
	CREATE_OBJECT = 0xa00,
	MODIFY_OBJECT = 0xa01,
	QUERY_OBJECT = 0xa02,
	RESERVED_QPNS = 0x2c, /* the type of object that the model has */
	QOS_PAGE = 0xc,
	CRYPTO_PAGE = 0x1a,
	PLAYED_HANDLE = 1 << 24, /* of a key; those of other objects follow */
	PLAYED_OBJECT = 0x5a654300,
	PLAYED_TIS = 0x77,
	PLAYED_SQ = 0x876543,
};

static struct firmware played;

/* A QP's number differs from run to run; the kernel checks it against the handle. */
static void print_command(const uint8_t *in, size_t size, size_t answer_size)
{
	const bool names_qp = _devx_get(in, 0, 8) == QUERY_QP >> 8;

	printf("firmware in[%zu] out[%zu]", size, answer_size);
	for (size_t bit = 0; bit < size * 8; bit += 32) {
		uint32_t word = _devx_get(in, bit, 32);

		if (names_qp && bit == 0x40)
			word = (word & 0xff000000) | !!(word & 0xffffff);
		if (word)
			printf(" %zx:%08x", bit, word);
	}
	printf("\n");
}

static void add_capabilities(uint8_t *page)
{
	_devx_set(page, played.log_longest_copy, 0x6b, 5);
	_devx_set(page, played.moves_in_rts, 0x152, 1);
	_devx_set(page, played.any_qp_copies, 0x153, 1);
	_devx_set(page, played.has_affinity, 0x278, 1);
	_devx_set(page, played.bond_ports, 0x27c, 4);
	_devx_set(page, played.enabled_qp_copies, 0x748, 1);
}

static void add_traffic_features(uint32_t page_number, uint8_t *page)
{
	static const struct {
		uint32_t page, bit;
	} features[] = {
		[CHANGES_SOURCE_PORTS] = { 0, 0x151 },
		[MAPS_AHS] = { 0, 0x405 },
		[EXTENDS_QPS] = { 0, 0x122 },
		[HAS_QOS] = { 0, 0x21b },
		[SCHEDULES_SQS] = { QOS_PAGE, 0x8 },
		[SHARES_BANDWIDTH] = { QOS_PAGE, 0x9 },
		[LIMITS_BANDWIDTH] = { QOS_PAGE, 0xa },
		[SCHEDULES_QPS] = { QOS_PAGE, 0x21 },
		[HAS_QUEUE_GROUPS] = { QOS_PAGE, 0x10b },
		[HAS_ARBITERS] = { QOS_PAGE, 0x10f },
		[HAS_ROUND_ROBIN] = { QOS_PAGE, 0x11f },
	};

	for (size_t i = 0; played.traffic && i < ARRAY_SIZE(features); i++)
		if (features[i].page == page_number)
			_devx_set(page, played.traffic >> i & 1, features[i].bit, 1);
}

static void add_key_features(uint32_t page_number, uint8_t *page)
{
	static const struct {
		uint32_t page, bit;
	} features[] = {
		[SIGNS] = { 0, 0x217 },
		[NAMES_DOMAINS] = { 0, 0x480 },
		[HAS_CRC32C] = { 0, 0x148 },
		[HAS_CRC64] = { 0, 0x147 },
		[HAS_4048] = { 0, 0x1f0 },
		[DRAINS] = { 0, 0x20f },
		[HAS_CRYPTO] = { 0, 0x469 },
		[ENCRYPTS_ONE_BLOCK] = { 0, 0x3f1 },
		[ENCRYPTS_MANY_BLOCKS] = { 0, 0x3f2 },
		[HAS_DEKS] = { 0, 0x43f - 0xc },
		[HAS_LOGINS] = { 0, 0x43f - 0x1f },
		[IS_OPERATIONAL] = { CRYPTO_PAGE, 0 },
		[IS_COMMISSIONED] = { CRYPTO_PAGE, 1 },
		[IMPORTS_WRAPPED] = { CRYPTO_PAGE, 0x1d },
	};

	for (size_t i = 0; played.keys && i < ARRAY_SIZE(features); i++)
		if (features[i].page == page_number)
			_devx_set(page, played.keys >> i & 1, features[i].bit, 1);
	if (played.keys && page_number == CRYPTO_PAGE)
		_devx_set(page, 17, 0x2b, 5);
}

static bool create_object(struct ib_uverbs_ioctl_hdr *command, uint8_t *out)
{
	static uint32_t serial;

	if (_devx_get(command_data(command, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN), 0x30, 16) ==
	    RESERVED_QPNS)
		return false;
	command_attr(command, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE)->data = PLAYED_HANDLE + ++serial;
	_devx_set(out, PLAYED_OBJECT + serial, 0x40, 32);
	played.objects++;
	return true;
}

static int destroy_object(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	const uint64_t handle = command->attrs[0].data;

	if (handle <= PLAYED_HANDLE)
		return handle == PLAYED_HANDLE ? 0 : kernel_forward(fd, command);
	if (played.prints)
		printf("firmware destroys object %u\n", (unsigned int)(handle - PLAYED_HANDLE));
	played.objects--;
	return 0;
}

/* False leaves the command to the model. */
static bool answer(uint16_t opcode, struct ib_uverbs_ioctl_hdr *command, uint8_t *out)
{
	switch (opcode) {
	case CREATE_MKEY:
		command_attr(command, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE)->data = PLAYED_HANDLE;
		_devx_set(out, PLAYED_KEY >> 8, 0x48, 24);
		return true;
	case CREATE_OBJECT:
		return create_object(command, out);
	case CREATE_PSV:
		create_object(command, out);
		_devx_set(out, _devx_get(out, 0x48, 24), 0x88, 24);
		return true;
	case QUERY_OBJECT:
		_devx_set(out, played.object_state, 0xc0, 8);  /* a DEK's */
		_devx_set(out, played.object_state, 0x104, 4); /* a login's */
		if (command_attr(command, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT)->len >= 0x48)
			memset(out + 0x40, 'o', 8);
		return true;
	case QUERY_LAG:
		_devx_set(out, played.is_bonded, 0x5d, 3);
		_devx_set(out, 0x102, 0x70, 16);
		return true;
	case QUERY_QP:
		_devx_set(out, played.qp_state, 0xc0, 4);
		_devx_set(out, played.given_port, 0xc4, 4);
		_devx_set(out, played.next_block, 0xc0 + 0x5a0, 16);
		return true;
	case QUERY_TIS:
		_devx_set(out, played.given_port, 0x84, 4);
		return true;
	default:
		return opcode == RTS2RTS_QP || opcode == INIT2INIT_QP || opcode == MODIFY_TIS ||
		       opcode == MODIFY_SQ || opcode == MODIFY_OBJECT;
	}
}

static int execute(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	const bool has_handle = command->object_id == MLX5_IB_OBJECT_DEVX_OBJ;
	const uint16_t id = MLX5_IB_ATTR_DEVX_OTHER_CMD_IN + has_handle;
	const size_t answer_size = command_attr(command, id + 1)->len;
	const uint8_t *in = command_data(command, id);
	const uint16_t opcode = _devx_get(in, 0, 16);
	uint8_t *out = command_data(command, id + 1);
	int err;

	if (opcode == QUERY_HCA_CAP) {
		const uint32_t page = _devx_get(in, 0x30, 15);

		memset(out, 0, answer_size);
		err = page == QOS_PAGE && played.traffic ? 0 : kernel_forward(fd, command);
		if (!page)
			add_capabilities(out + 16);
		add_traffic_features(page, out + 16);
		add_key_features(page, out + 16);
		return err;
	}
	if (played.prints)
		print_command(in, command_attr(command, id)->len, answer_size);
	memset(out, 0, answer_size);
	if (has_handle && played.status) {
		out[0] = played.status;
		return EREMOTEIO;
	}
	return answer(opcode, command, out) ? 0 : kernel_forward(fd, command);
}

/* The model makes a plain SRQ of one that matches tags, and a plain CQ of a compressed one. */
static void hide_offloads(struct ib_uverbs_ioctl_hdr *command)
{
	if (command_is(command, UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE) &&
	    command_attr(command, UVERBS_ATTR_CREATE_SRQ_TYPE)->data == IBV_SRQT_TM) {
		const struct mlx5_ib_create_srq *request =
			command_data(command, UVERBS_ATTR_UHW_IN);

		played.srq_user_index = request->uidx;
		command_attr(command, UVERBS_ATTR_CREATE_SRQ_TYPE)->data = IBV_SRQT_BASIC;
	} else if (command_is(command, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE)) {
		struct mlx5_ib_create_cq *request = command_data(command, UVERBS_ATTR_UHW_IN);

		if (request->cqe_comp_en)
			printf("compressed %u in format %u\n", request->cqe_comp_en,
			       request->cqe_comp_res_format);
		request->cqe_comp_en = request->cqe_comp_res_format = 0;
	}
}

static void claim_tag_matching(struct ib_uverbs_ioctl_hdr *command)
{
	struct ib_uverbs_ex_query_device_resp *attr = command_data(command, UVERBS_ATTR_CORE_OUT);

	attr->tm_caps = (struct ib_uverbs_tm_caps){ 64, 127, IBV_TM_CAP_RC, 32768, 1 };
	if (command_attr(command, UVERBS_ATTR_UHW_OUT))
		((struct mlx5_ib_query_device_resp *)command_data(command, UVERBS_ATTR_UHW_OUT))
			->cqe_comp_caps = (struct mlx5_ib_cqe_comp_caps){ 64, 3 };
}

static void choose_driver_features(struct mlx5_ib_alloc_ucontext_resp *resp)
{
	resp->comp_mask |= MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_SQD2RTS;
	if (!(played.keys >> DRAINS & 1))
		resp->comp_mask &= ~(MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_SQD2RTS |
				     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_MKEY_UPDATE_TAG);
}

static void note_qp(struct ib_uverbs_ioctl_hdr *command)
{
	const struct mlx5_ib_create_qp *request = command_data(command, UVERBS_ATTR_UHW_IN);

	played.user_index = request->uidx;
	played.last_qp =
		(struct played_qp){ u64_to_pointer(request->buf_addr),
				    u64_to_pointer(request->db_addr), request->sq_wqe_count,
				    *(uint32_t *)command_data(command,
							      UVERBS_ATTR_CREATE_QP_RESP_QP_NUM) };
}

static bool holds_back(struct ib_uverbs_ioctl_hdr *command)
{
	const struct ib_uverbs_modify_qp *request;

	if (!played.holds_qps || !command_is_numbered(command, IB_USER_VERBS_CMD_MODIFY_QP))
		return false;
	request = command_data(command, UVERBS_ATTR_CORE_IN);
	if (request->qp_state != IBV_QPS_RTS)
		return false;
	printf("held back from RTS: mask %#x, timeout %u, retries %u and %u, %u reads, PSN %d\n",
	       request->attr_mask, request->timeout, request->retry_cnt, request->rnr_retry,
	       request->max_rd_atomic, !!request->sq_psn);
	return true;
}

static int play(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	struct mlx5_ib_create_qp_resp *created;
	int err;

	if (command_is(command, MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY))
		return destroy_object(fd, command);
	if (command->object_id == MLX5_IB_OBJECT_DEVX_OBJ ||
	    command_is(command, MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER))
		return execute(fd, command);
	if (holds_back(command))
		return 0;
	if (played.matches_tags)
		hide_offloads(command);
	err = kernel_forward(fd, command);
	if (!err && played.keys &&
	    command_is(command, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT))
		choose_driver_features(command_data(command, UVERBS_ATTR_UHW_OUT));
	if (!err && command_is(command, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE))
		note_qp(command);
	if (!err && played.matches_tags &&
	    command_is_numbered(command, IB_USER_VERBS_CMD_FLAG_EXTENDED |
						 IB_USER_VERBS_EX_CMD_QUERY_DEVICE))
		claim_tag_matching(command);
	if (!err && command_is(command, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE) &&
	    command_attr(command, UVERBS_ATTR_CREATE_QP_TYPE)->data == IBV_QPT_RAW_PACKET) {
		created = command_data(command, UVERBS_ATTR_UHW_OUT);
		created->comp_mask |=
			MLX5_IB_CREATE_QP_RESP_MASK_TISN | MLX5_IB_CREATE_QP_RESP_MASK_SQN;
		created->tisn = PLAYED_TIS;
		created->sqn = PLAYED_SQ;
	}
	if (!err && played.traffic >> RESETS_STREAMS & 1 &&
	    command_attr(command, UVERBS_ATTR_UHW_OUT) &&
	    command_is_numbered(command, IB_USER_VERBS_CMD_FLAG_EXTENDED |
						 IB_USER_VERBS_EX_CMD_QUERY_DEVICE))
		((struct mlx5_ib_query_device_resp *)command_data(command, UVERBS_ATTR_UHW_OUT))
			->dci_streams_caps = (struct mlx5_ib_dci_streams_caps){ 4, 2 };
	return err;
}

struct firmware *play_firmware(struct firmware firmware)
{
	played = firmware;
	kernel_intercept(play);
	return &played;
}

void endpoint_step(struct endpoint *e, enum ibv_qp_state state)
{
	const enum ibv_qp_type type = e->qp->qp_type;
	const int of_dci[] = { [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
			       [IBV_QPS_RTR] = IBV_QP_PATH_MTU,
			       [IBV_QPS_RTS] = qp_required_mask(IBV_QPT_RC, IBV_QPS_RTS) };
	int mask = state == IBV_QPS_INIT ? IBV_QP_PORT : 0;

	if (type != IBV_QPT_RAW_PACKET)
		mask = type == IBV_QPT_DRIVER ? of_dci[state] : qp_required_mask(type, state);
	e->attr.qp_state = state;
	expect_ok(ibv_modify_qp(e->qp, &e->attr, IBV_QP_STATE | mask));
}

static void bring_up(struct endpoint *e)
{
	e->local.qp_num = e->qp->qp_num;
	endpoint_aim(e, &e->local);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		endpoint_step(e, state);
}

struct endpoint *try_direct_qp(struct ibv_pd *pd, enum ibv_qp_type type, uint64_t operations,
			       uint32_t inline_size)
{
	struct endpoint *e = endpoint_open(&(struct endpoint_options){ .pd = pd });
	struct ibv_qp_init_attr_ex init = {
		.send_cq = e->send_cq,
		.recv_cq = e->recv_cq,
		.cap = { .max_send_wr = 4, .max_send_sge = 1, .max_inline_data = inline_size },
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct mlx5dv_qp_init_attr dv = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS |
			     (type == IBV_QPT_DRIVER ? MLX5DV_QP_INIT_ATTR_MASK_DC : 0),
		.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI,
		.send_ops_flags = operations,
	};
	struct ibv_qp *qp;

	cleanup_now(e->qp);
	qp = mlx5dv_create_qp(e->context, &init, &dv);
	if (!qp)
		return NULL;
	e->qp = own(qp);
	e->cap = init.cap;
	bring_up(e);
	return e;
}

struct pair direct_pair(struct ibv_pd *pd, uint64_t operations, uint32_t flags)
{
	const struct endpoint_options options = { .pd = pd };
	struct endpoint *a = endpoint_open(&options);
	struct ibv_qp_init_attr_ex init = {
		.send_cq = a->send_cq,
		.recv_cq = a->recv_cq,
		.cap = { DEFAULT_DEPTH, DEFAULT_DEPTH, 1, 1, 512 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = SEND_OPS | WRITE_OPS | FETCH_OPS | KEY_OPS,
	};
	/* Scatter to CQE would take an offset in an indirect key for an address. */
	struct mlx5dv_qp_init_attr dv = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS |
			     MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
		.create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE | flags,
		.send_ops_flags = operations,
	};
	struct pair pair = { a, endpoint_open(&options) };

	cleanup_now(a->qp);
	a->qp = own(mlx5dv_create_qp(a->context, &init, &dv));
	a->cap = init.cap;
	a->local.qp_num = a->qp->qp_num;
	endpoint_connect(a, pair.b);
	return pair;
}

static int destroy_mkey(void *mkey)
{
	return mlx5dv_destroy_mkey(mkey);
}

struct mlx5dv_mkey *own_mkey(struct ibv_pd *pd, uint32_t flags, uint16_t entries)
{
	struct mlx5dv_mkey_init_attr attr = { pd, MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT | flags,
					      entries };
	struct mlx5dv_mkey *mkey = mlx5dv_create_mkey(&attr);

	check(mkey, "mlx5dv_create_mkey failed: %m");
	cleanup_add(mkey, destroy_mkey, "an indirect key");
	assert_int_equal(attr.max_entries, align_up(entries, 4));
	assert_int_equal(mkey->rkey, mkey->lkey);
	return mkey;
}

struct ibv_wc complete_as_adapter(const struct endpoint *e)
{
	const struct mlx5dv_cq cq = cq_layout(e->send_cq);
	struct mlx5_cqe64 *cqe = (struct mlx5_cqe64 *)cq.buf + be32toh(*cq.dbrec) % cq.cqe_cnt;

	wait_until(__atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE) >> 4 == MLX5_CQE_REQ_ERR);
	cqe->op_own &= MLX5_CQE_OWNER_MASK;
	return expect_sent(e, 1);
}

void write_cqe(struct ibv_cq *cq, struct mlx5_cqe64 cqe)
{
	const struct mlx5dv_cq layout = cq_layout(cq);
	const uint32_t position = be32toh(*layout.dbrec);

	cqe.op_own |= !!(position & layout.cqe_cnt);
	((struct mlx5_cqe64 *)layout.buf)[position % layout.cqe_cnt] = cqe;
}

static uint32_t ring_word(const __be32 *ring, uint32_t blocks, uint32_t block, size_t word)
{
	return be32toh(ring[((size_t)block * 16 + word) % ((size_t)blocks * 16)]);
}

uint8_t ring_opcode(const void *ring, uint32_t blocks, uint32_t block)
{
	return ring_word(ring, blocks, block, 0);
}

/*
 * All but the QP's number, the key and address of a copy's scratch memory, and an immediate field
 * that the opcode does not use.
 */
uint32_t print_ring_entry(const void *ring, uint32_t blocks, uint32_t block)
{
	const uint8_t opcode = ring_opcode(ring, blocks, block);
	const uint8_t segments = ring_word(ring, blocks, block, 1);
	const bool has_immediate = opcode != MLX5_OPCODE_SEND && opcode != MLX5_OPCODE_SET_PSV;

	printf("entry slot=%u segments=%u", block % blocks, segments);
	for (size_t i = 0; i < (size_t)segments * 4; i++) {
		const uint32_t word = ring_word(ring, blocks, block, i);
		const bool is_scratch = opcode == MLX5_OPCODE_MMO && i >= 5 && i < 8;

		if (is_scratch && i != 6)
			assert_int_not_equal(word, 0);
		else if (word && i != 1 && (i != 3 || has_immediate) && !is_scratch)
			printf(" %zx:%08x", i * 32, word);
	}
	return howmany(segments, 4);
}
