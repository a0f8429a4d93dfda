// SPDX-License-Identifier: BSD-2-Clause
/* Fuzzes the mlx5 model's WQEs, receive entries and doorbell records. Each starts well formed. */
#include <endian.h>
#include <infiniband/mlx5dv.h>

#include "input.h"
#include "tests/support/device.h"
#include "tests/support/random.h"

enum {
	STEP_SEND,
	STEP_RECEIVE,
	STEP_RECORD,
	STEP_SETTLE,
	STEP_MOVE,
	STEP_KINDS
};

enum {
	DEPTH = 8, /* so that the rings wrap */
	REGION = 16 << 10,
	FENCE = 4096, /* on each side of the region, where nothing may land */
	KEY = 0x1234, /* of UD and of DC */
	SEGMENT = 16,
	REMOTE = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
};

static struct {
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *idle_cq;
	struct ibv_qp *keeper;
	struct ibv_ah_attr path;
	struct mlx5_wqe_av address;
} adapter;

struct queues {
	struct ibv_qp *qp, *target;
	struct ibv_mw *windows[2];
	struct mlx5dv_mkey *indirect;
	struct mlx5dv_qp rings;
	struct mlx5dv_srq shared; /* buf is NULL if there is no SRQ */
	uint16_t sent, received;
};

struct wqe {
	_Alignas(8) uint8_t bytes[64 * SEGMENT];
	size_t size;
};

static void enable(struct ibv_qp *qp, bool dct)
{
	const int path = IBV_QP_PATH_MTU | IBV_QP_AV, peer = path | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	const int retries =
		IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	struct ibv_qp_attr attr = { .port_num = TEST_PORT,
				    .qkey = KEY,
				    .qp_access_flags = REMOTE,
				    .path_mtu = IBV_MTU_1024,
				    .dest_qp_num = qp->qp_num,
				    .ah_attr = adapter.path,
				    .max_rd_atomic = 1,
				    .max_dest_rd_atomic = 1,
				    .min_rnr_timer = 1,
				    .timeout = 1 };
	int masks[] = { [IBV_QPS_INIT] = IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS,
			[IBV_QPS_RTR] = peer,
			[IBV_QPS_RTS] = IBV_QP_SQ_PSN | retries };

	if (qp->qp_type == IBV_QPT_RC)
		masks[IBV_QPS_RTR] |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	if (qp->qp_type == IBV_QPT_UC || qp->qp_type == IBV_QPT_UD)
		masks[IBV_QPS_RTS] = IBV_QP_SQ_PSN;
	if (qp->qp_type == IBV_QPT_UD) {
		masks[IBV_QPS_INIT] ^= IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY;
		masks[IBV_QPS_RTR] = 0;
	}
	if (qp->qp_type == IBV_QPT_DRIVER) {
		masks[IBV_QPS_INIT] ^= dct ? 0 : IBV_QP_ACCESS_FLAGS;
		masks[IBV_QPS_RTR] = dct ? path | IBV_QP_MIN_RNR_TIMER : path;
	}
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= (dct ? IBV_QPS_RTR : IBV_QPS_RTS);
	     attr.qp_state++)
		expect_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]));
}

static struct ibv_qp *create_qp(enum ibv_qp_type type, enum mlx5dv_dc_type dc, struct ibv_cq *cq,
				struct ibv_srq *srq, bool pipelines)
{
	struct mlx5dv_qp_init_attr extra = { dc ? MLX5DV_QP_INIT_ATTR_MASK_DC
						: MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
					     pipelines ? MLX5DV_QP_CREATE_SIG_PIPELINING : 0,
					     .dc_init_attr.dc_type = dc };
	struct ibv_qp_init_attr_ex attr = { .send_cq = cq,
					    .recv_cq = cq,
					    .srq = srq,
					    .qp_type = type,
					    .comp_mask = IBV_QP_INIT_ATTR_PD,
					    .pd = adapter.pd };
	struct ibv_qp *qp;

	if (dc == MLX5DV_DCTYPE_DCT)
		extra.dc_init_attr.dct_access_key = KEY;
	else
		attr.cap =
			(struct ibv_qp_cap){ DEPTH, dc || srq ? 0 : DEPTH, 2, dc || srq ? 0 : 2 };
	qp = own(mlx5dv_create_qp(cq->context, &attr, &extra));
	enable(qp, dc == MLX5DV_DCTYPE_DCT);
	return qp;
}

void target_start(void)
{
	struct ibv_context *context = device_open();
	uint8_t *memory = test_memory(FENCE + REGION + FENCE);
	struct mlx5dv_ah ah = { 0 };
	struct mlx5dv_obj objects = { .ah.out = &ah };

	adapter.pd = own(ibv_alloc_pd(context));
	adapter.mr = own(ibv_reg_mr(adapter.pd, memory + FENCE, REGION,
				    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE));
	fill_pattern(adapter.mr->addr, REGION, 1);
	adapter.idle_cq = own(ibv_create_cq(context, 1, NULL, NULL, 0));
	adapter.path = port_address(context);
	objects.ah.in = own(ibv_create_ah(adapter.pd, &adapter.path));
	expect_ok(mlx5dv_init_obj(&objects, MLX5DV_OBJ_AH));
	adapter.address = *ah.av;
	cleanup_now(objects.ah.in);
	/* It keeps the model's thread running. */
	adapter.keeper = create_qp(IBV_QPT_RC, 0, adapter.idle_cq, NULL, false);
	cleanup_forget_all();
}

static void *add(struct wqe *wqe, size_t size)
{
	void *segment = wqe->bytes + wqe->size;

	wqe->size += align_up(size, SEGMENT);
	return segment;
}

static uint64_t place(size_t offset)
{
	return (uintptr_t)adapter.mr->addr + offset;
}

/* Binds a window, or frees it. Returns the window's key. */
static uint32_t add_umr(struct wqe *wqe, const struct queues *queues, uint8_t variant)
{
	const struct ibv_mw *window = queues->windows[variant % 2];
	struct mlx5_wqe_umr_ctrl_seg *umr = add(wqe, sizeof(*umr));
	struct mlx5_wqe_mkey_context_seg *key = add(wqe, sizeof(*key));
	uint64_t mask = MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE | MLX5_WQE_UMR_CTRL_MKEY_MASK_MKEY |
			(window->type == IBV_MW_TYPE_2 ? MLX5_WQE_UMR_CTRL_MKEY_MASK_QPN : 0);

	key->qpn_mkey = htobe32(queues->qp->qp_num << 8 | (window->rkey & 0xff));
	if (variant & 2) {
		key->free = MLX5_WQE_MKEY_CONTEXT_FREE;
	} else {
		mask |= MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN | MLX5_WQE_UMR_CTRL_MKEY_MASK_START_ADDR |
			MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_READ |
			MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE |
			MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_ATOMIC;
		umr->flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE;
		umr->klm_octowords = htobe16(4);
		key->access_flags = MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ |
				    MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE;
		key->start_addr = htobe64(place(0));
		key->len = htobe64(REGION);
		mlx5dv_set_data_seg(add(wqe, 4UL * SEGMENT), REGION, adapter.mr->lkey, place(0));
	}
	umr->mkey_mask = htobe64(mask);
	return window->rkey;
}

/* Gives the indirect key a list or an interleaving, and perhaps signatures on both sides. */
static void add_layout(struct wqe *wqe, const struct queues *queues, uint8_t variant)
{
	const bool signs = variant & 2;
	const uint32_t half = htobe32(REGION / 2), strand = htobe32(512 << 16 | 256);
	const uint32_t lkey = htobe32(adapter.mr->lkey);
	const __be32 rounds[] = { htobe32(512), htobe32(0x400), htobe32(16), htobe32(2) };
	/* CRC32C in memory, and T10 on the wire. */
	const __be32 format[16] = { htobe32(0x80ff0101), [3] = htobe32(0x42000000),
				    [8] = htobe32(0xc0000000), [10] = htobe32(0x01800000) };
	struct mlx5_wqe_umr_ctrl_seg *umr = add(wqe, sizeof(*umr));
	struct mlx5_wqe_mkey_context_seg *key = add(wqe, sizeof(*key));
	struct mlx5_wqe_umr_klm_seg *list = add(wqe, 4UL * SEGMENT);

	umr->flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE;
	umr->klm_octowords = htobe16(4);
	umr->bsf_octowords = htobe16(signs ? 4 : 0);
	umr->mkey_mask = htobe64(0x203c3201); /* state, rights, tag, signatures and length */
	key->access_flags = 0x78;
	key->qpn_mkey = htobe32(queues->indirect->lkey | 0xffffff00);
	key->flags_pd = htobe32(signs ? 0x44000000 : 0);
	key->len = htobe64(variant & 1 ? REGION / 2 : REGION);
	if (variant & 1)
		memcpy(list++, rounds, sizeof(rounds));
	for (size_t i = 0; i < 2; i++)
		list[i] = (struct mlx5_wqe_umr_klm_seg){ variant & 1 ? strand : half, lkey,
							 htobe64(place(i ? 0 : REGION / 2)) };
	if (signs)
		memcpy(add(wqe, sizeof(format)), format, sizeof(format));
}

static void add_copy(struct wqe *wqe, const struct queues *queues, uint8_t variant)
{
	mlx5dv_set_data_seg(add(wqe, SEGMENT), 0, adapter.mr->lkey, place(0));
	for (int side = 0; side < 2; side++) {
		const bool is_indirect = variant >> side & 1;

		mlx5dv_set_data_seg(add(wqe, SEGMENT), 5000,
				    is_indirect ? queues->indirect->lkey : adapter.mr->lkey,
				    is_indirect ? 0 : place(64));
	}
}

/* Each two bits of pieces, until they are all zero, add inline data or a pointer. */
static void add_data(struct wqe *wqe, uint8_t pieces, uint32_t length)
{
	do {
		if (pieces % 4 == 3)
			*(__be32 *)add(wqe, sizeof(__be32) + length % 128) =
				htobe32(MLX5_INLINE_SEG | length % 128);
		else
			mlx5dv_set_data_seg(add(wqe, SEGMENT), length, adapter.mr->lkey,
					    place(REGION - length));
	} while (pieces /= 4);
}

static void add_transfer(struct wqe *wqe, const struct queues *queues, uint8_t op, uint32_t rkey,
			 struct bytes *body)
{
	bool atomic = op == MLX5_OPCODE_ATOMIC_CS || op == MLX5_OPCODE_ATOMIC_FA;
	uint32_t length = bytes_take(body, 2) % REGION;

	if (queues->qp->qp_type == IBV_QPT_UD || queues->qp->qp_type == IBV_QPT_DRIVER) {
		struct mlx5_wqe_av *address = add(wqe, sizeof(*address));

		*address = adapter.address;
		address->key.dc_key =
			htobe64(queues->qp->qp_type == IBV_QPT_UD ? (uint64_t)KEY << 32 : KEY);
		address->dqp_dct = htobe32(MLX5_EXTENDED_UD_AV | queues->target->qp_num);
	}
	if (atomic || op == MLX5_OPCODE_RDMA_READ || op == MLX5_OPCODE_RDMA_WRITE ||
	    op == MLX5_OPCODE_RDMA_WRITE_IMM)
		*(struct mlx5_wqe_raddr_seg *)add(wqe, SEGMENT) = (struct mlx5_wqe_raddr_seg){
			htobe64(rkey == queues->indirect->rkey ? 0 : place(0)), htobe32(rkey)
		};
	if (atomic)
		add(wqe, sizeof(struct mlx5_wqe_atomic_seg));
	add_data(wqe, bytes_take(body, 1), atomic || !length ? 8 : length);
}

static void publish(__be32 *record, uint32_t count)
{
	__atomic_store_n(record, htobe32(count),
			 __ATOMIC_RELEASE); /* pairs with the adapter's read */
}

/* choice has the opcode in its low four bits, and above them which key it uses, and how. */
static void post_send(struct queues *queues, uint8_t choice, struct bytes body)
{
	static const uint8_t ops[] = { MLX5_OPCODE_SEND,
				       MLX5_OPCODE_SEND_IMM,
				       MLX5_OPCODE_SEND_INVAL,
				       MLX5_OPCODE_RDMA_WRITE,
				       MLX5_OPCODE_RDMA_WRITE_IMM,
				       MLX5_OPCODE_RDMA_READ,
				       MLX5_OPCODE_ATOMIC_CS,
				       MLX5_OPCODE_ATOMIC_FA,
				       MLX5_OPCODE_UMR,
				       MLX5_OPCODE_NOP,
				       MLX5_OPCODE_MMO,
				       MLX5_OPCODE_SET_PSV };
	uint8_t op = ops[choice % 16 % ARRAY_SIZE(ops)], variant = choice / 16;
	uint32_t key = variant & 2 ? queues->windows[variant % 2]->rkey : adapter.mr->rkey;
	struct wqe wqe = { 0 };
	struct mlx5_wqe_ctrl_seg *control = add(&wqe, sizeof(*control));

	if (variant & 4)
		key = queues->indirect->rkey;
	if (op == MLX5_OPCODE_UMR && variant & 4)
		add_layout(&wqe, queues, variant);
	else if (op == MLX5_OPCODE_UMR)
		key = add_umr(&wqe, queues, variant);
	else if (op == MLX5_OPCODE_MMO)
		add_copy(&wqe, queues, variant);
	else if (op != MLX5_OPCODE_NOP && op != MLX5_OPCODE_SET_PSV)
		add_transfer(&wqe, queues, op, key, &body);
	mlx5dv_set_ctrl_seg(control, queues->sent, op, op == MLX5_OPCODE_MMO, queues->qp->qp_num,
			    MLX5_WQE_CTRL_CQ_UPDATE, wqe.size / SEGMENT, 0, htobe32(key));
	bytes_spoil(wqe.bytes, wqe.size, body);
	for (size_t at = 0; at < wqe.size; at += MLX5_SEND_WQE_BB)
		memcpy((char *)queues->rings.sq.buf +
			       (size_t)(queues->sent++ % queues->rings.sq.wqe_cnt) *
				       MLX5_SEND_WQE_BB,
		       wqe.bytes + at, MLX5_SEND_WQE_BB);
	publish(&queues->rings.dbrec[MLX5_SND_DBR], queues->sent);
}

/* An SRQ's entry starts with the link to the next, which is open to change too. */
static void post_receive(struct queues *queues, uint8_t choice, struct bytes body)
{
	const struct mlx5dv_srq *srq = &queues->shared;
	size_t stride = srq->buf ? srq->stride : queues->rings.rq.stride;
	uint8_t *entry =
		(uint8_t *)(srq->buf ?: queues->rings.rq.buf) + queues->received % DEPTH * stride;
	struct mlx5_wqe_data_seg *list = (void *)(entry + (srq->buf ? SEGMENT : 0));

	for (size_t i = 0; (uint8_t *)&list[i] < entry + stride; i++)
		mlx5dv_set_data_seg(&list[i], 1 + choice * 32, adapter.mr->lkey,
				    place(i % 2 * REGION / 2));
	bytes_spoil(entry, stride, body);
	publish(srq->buf ? srq->dbrec : &queues->rings.dbrec[MLX5_RCV_DBR], ++queues->received);
}

/* Before it resizes a CQ, the model answers every doorbell. Then the responder needs a moment. */
static void settle(void)
{
	expect_ok(ibv_resize_cq(adapter.idle_cq, adapter.idle_cq->cqe > 1 ? 1 : 3));
	nanosleep(&(struct timespec){ .tv_nsec = 200 * NS_PER_US }, NULL);
}

static void run_step(struct queues *queues, struct step step)
{
	__be32 *records[] = { &queues->rings.dbrec[MLX5_SND_DBR],
			      queues->shared.dbrec ?: &queues->rings.dbrec[MLX5_RCV_DBR] };

	switch (step.kind % STEP_KINDS) {
	case STEP_SEND:
		post_send(queues, step.choice, step.body);
		break;
	case STEP_RECEIVE:
		post_receive(queues, step.choice, step.body);
		break;
	case STEP_RECORD:
		publish(records[step.choice % 2], bytes_take(&step.body, 4));
		break;
	case STEP_SETTLE:
		settle();
		break;
	default:
		ibv_modify_qp(queues->qp, &(struct ibv_qp_attr){ .qp_state = step.choice % 8 },
			      IBV_QP_STATE);
	}
}

static int destroy_mkey(void *mkey)
{
	return mlx5dv_destroy_mkey(mkey);
}

static void create_queues(struct queues *queues, uint8_t choice)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD,
						  IBV_QPT_DRIVER };
	enum ibv_qp_type type = types[choice % 4];
	struct ibv_cq *cq =
		own(ibv_create_cq(adapter.pd->context, choice & 8 ? 3 : 127, NULL, NULL, 0));
	struct mlx5dv_obj objects = { .qp.out = &queues->rings, .srq.out = &queues->shared };
	struct ibv_srq_init_attr srq = { .attr = { DEPTH, 2 } };

	if (type == IBV_QPT_DRIVER || (choice & 4 && type != IBV_QPT_UC))
		objects.srq.in = own(ibv_create_srq(adapter.pd, &srq));
	queues->windows[0] = own(ibv_alloc_mw(adapter.pd, IBV_MW_TYPE_1));
	queues->windows[1] = own(ibv_alloc_mw(adapter.pd, IBV_MW_TYPE_2));
	queues->indirect = mlx5dv_create_mkey(&(struct mlx5dv_mkey_init_attr){
		adapter.pd,
		MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT | MLX5DV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE |
			MLX5DV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE,
		8 });
	check(queues->indirect, "mlx5dv_create_mkey failed: %m");
	cleanup_add(queues->indirect, destroy_mkey, "an indirect key");
	if (type == IBV_QPT_DRIVER) {
		queues->target = create_qp(type, MLX5DV_DCTYPE_DCT, cq, objects.srq.in, false);
		queues->qp = create_qp(type, MLX5DV_DCTYPE_DCI, cq, NULL, false);
	} else {
		queues->target = queues->qp = create_qp(type, 0, cq, objects.srq.in, choice & 16);
	}
	objects.qp.in = queues->qp;
	expect_ok(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | (objects.srq.in ? MLX5DV_OBJ_SRQ : 0)));
}

/* The first step chooses the kind of QP. */
void target_run(const struct step *steps, size_t count)
{
	const uint8_t *region = adapter.mr->addr;
	struct queues queues = { 0 };

	create_queues(&queues, count ? steps[0].choice : 0);
	for (size_t i = 1; i < count; i++)
		run_step(&queues, steps[i]);
	settle();
	cleanup_all(NULL);
	expect_zeros(region - FENCE, FENCE);
	expect_zeros(region + REGION, FENCE);
}
