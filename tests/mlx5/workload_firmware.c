// SPDX-License-Identifier: BSD-2-Clause
/* What the library builds on firmware commands. Those that are played, and entries, are printed. */
#include <stdio.h>

#include "played.h"
#include "workload.h"

#define LAYOUTS (MLX5DV_QP_EX_WITH_MR_LIST | MLX5DV_QP_EX_WITH_MR_INTERLEAVED)
#define PIECES 12

static const enum ibv_qp_type types[] = { IBV_QPT_RC,	    IBV_QPT_UC,		IBV_QPT_UD,
					  IBV_QPT_XRC_SEND, IBV_QPT_RAW_PACKET, IBV_QPT_DRIVER };

static struct firmware *played;

/* rdma-core asks for the capabilities as it opens a device. */
static struct ibv_pd *open_with(struct firmware firmware)
{
	expect_ok(cleanup_all(NULL));
	firmware.prints = true;
	played = play_firmware(firmware);
	return own(ibv_alloc_pd(device_open()));
}

static uint32_t blocks_posted(const struct endpoint *e)
{
	return be32toh(qp_layout(e->qp).dbrec[MLX5_SND_DBR]);
}

static void print_entry(const struct endpoint *e, uint32_t block)
{
	const struct mlx5dv_qp layout = qp_layout(e->qp);

	print_ring_entry(layout.sq.buf, layout.sq.wqe_cnt, block);
	printf(" completes as %d\n", complete_as_adapter(e).opcode);
}

#define SHOW(e, flags, call)                                                                       \
	do {                                                                                       \
		const uint32_t block = blocks_posted(e);                                           \
		const int err = POST_DIRECT(e, flags, call);                                       \
                                                                                                   \
		if (err)                                                                           \
			printf("refused %s: %d\n", #call, err);                                    \
		else                                                                               \
			print_entry(e, block);                                                     \
	} while (0)

static void print_sizes(struct ibv_pd *pd, uint64_t operations)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		const struct endpoint *e = try_direct_qp(pd, types[i], operations, 0);

		printf("type %d with %#x: errno %d, %u sends of %u bytes\n", types[i],
		       (unsigned int)operations, e ? 0 : errno, e ? e->cap.max_send_wr : 0,
		       e ? e->cap.max_inline_data : 0);
	}
}

static void run_copies(struct firmware firmware)
{
	struct mlx5dv_context attr = { .comp_mask = MLX5DV_CONTEXT_MASK_WR_MEMCPY_LENGTH };
	struct ibv_pd *pd = open_with(firmware);

	expect_ok(mlx5dv_query_device(pd->context, &attr));
	printf("longest copy %zu\n", attr.max_wr_memcpy_length);
	print_sizes(pd, MLX5DV_QP_EX_WITH_MEMCPY);
	for (int is_dc = 0; attr.max_wr_memcpy_length && is_dc <= 1; is_dc++) {
		const struct endpoint *e = try_direct_qp(pd, is_dc ? IBV_QPT_DRIVER : IBV_QPT_RC,
							 MLX5DV_QP_EX_WITH_MEMCPY, 0);
		const size_t lengths[] = {
			1, 0, 4097, 1 << 20, attr.max_wr_memcpy_length + 1, 64, 8
		};

		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
			SHOW(e, i % 2 ? IBV_SEND_FENCE : IBV_SEND_SIGNALED,
			     mlx5dv_wr_memcpy(dv, 0xd1, 0xd200000003, 0x51, 0x5200000003,
					      lengths[i]));
	}
}

static void run_layouts(struct ibv_pd *pd, uint32_t inline_size)
{
	const struct endpoint *e = try_direct_qp(pd, IBV_QPT_RC, LAYOUTS, inline_size);
	struct mlx5dv_mkey *mkey = own_mkey(pd, 0, 16), *small = own_mkey(pd, 0, 1);
	struct mlx5dv_mr_interleaved rounds[PIECES];
	struct ibv_sge pieces[PIECES];

	for (uint32_t i = 0; i < PIECES; i++) {
		pieces[i] = (struct ibv_sge){ 0xa000000000 + i, 0x70000000 + i, 0xb0 + i };
		rounds[i] =
			(struct mlx5dv_mr_interleaved){ pieces[i].addr, 0xf000 + i, i, 0xb0 + i };
	}
	for (uint16_t count = 1; count < PIECES; count++) {
		SHOW(e, IBV_SEND_INLINE | IBV_SEND_SIGNALED,
		     mlx5dv_wr_mr_list(dv, mkey, count, count, pieces));
		SHOW(e, IBV_SEND_INLINE | (count % 3 ? 0 : IBV_SEND_FENCE),
		     mlx5dv_wr_mr_interleaved(dv, mkey, 15 - count, count * 1000, count, rounds));
	}
	SHOW(e, 0, mlx5dv_wr_mr_list(dv, mkey, 1, 1, pieces));
	SHOW(e, IBV_SEND_INLINE, mlx5dv_wr_mr_list(dv, mkey, IBV_ACCESS_MW_BIND, 1, pieces));
	SHOW(e, IBV_SEND_INLINE, mlx5dv_wr_mr_list(dv, small, 1, 5, pieces));
}

static void run_keys(void)
{
	struct ibv_pd *pd = open_with((struct firmware){ 0 });
	struct mlx5dv_mkey_init_attr attr = { pd, 0, 4 };

	own_mkey(pd, MLX5DV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE, 5);
	print_sizes(pd, MLX5DV_QP_EX_WITH_MR_LIST);
	print_sizes(pd, MLX5DV_QP_EX_WITH_MR_INTERLEAVED);
	run_layouts(pd, 0);
	run_layouts(pd, 70);
	expect_null(mlx5dv_create_mkey(&attr), EOPNOTSUPP);
	attr.create_flags = MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT;
	played->prints = false;
	printf("errno by status");
	for (played->status = 1; played->status < 0x60; played->status++) {
		assert_null(mlx5dv_create_mkey(&attr));
		printf(" %x:%d", played->status, errno);
	}
	printf("\n");
	played->status = 0;
}

static void print_bond_port(struct ibv_qp *qp)
{
	uint8_t given = 0, active = 0;
	int err = mlx5dv_query_qp_lag_port(qp, &given, &active);

	printf("type %d: errno %d, port %u on %u\n", qp->qp_type, err, err ? 0 : given, active);
	printf("moved: errno %d\n", mlx5dv_modify_qp_lag_port(qp, 2));
}

static void run_bond(struct firmware firmware)
{
	struct ibv_pd *pd = open_with(firmware);

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		print_bond_port(try_direct_qp(pd, types[i], 0, 0)->qp);
	print_bond_port(endpoint_open(&(struct endpoint_options){ .pd = pd })->qp); /* in RESET */
	print_bond_port(PAIR(.pd = pd, .type = IBV_QPT_DRIVER, .send_ops = SEND_OPS).b->qp);
}

/* The model executes these. The last two blocks are left for the context's end. */
static void run_reserved_numbers(void)
{
	struct ibv_context *context = open_with((struct firmware){ 0 })->context;
	uint32_t numbers[10];

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		expect_ok(mlx5dv_reserved_qpn_alloc(context, &numbers[i]));
		printf("reserved %u of its block\n", numbers[i] % 4);
		if (i != 5)
			expect_ok(mlx5dv_reserved_qpn_dealloc(context, numbers[i]));
	}
}

void run_firmware_features(void)
{
	run_reserved_numbers();
	run_bond((struct firmware){ .bond_ports = 2, 1, .is_bonded = true, .moves_in_rts = true });
	run_bond((struct firmware){ .bond_ports = 2, 2, .has_affinity = true });
	run_bond((struct firmware){ .bond_ports = 2, 0, .is_bonded = true, .moves_in_rts = true });
	run_bond((struct firmware){ .bond_ports = 2, 1 });
	run_bond((struct firmware){ .bond_ports = 4, 3, .is_bonded = true, .moves_in_rts = true });
	run_copies((struct firmware){ 20, .any_qp_copies = true });
	run_copies((struct firmware){ 0, .enabled_qp_copies = true });
	run_copies((struct firmware){ 20 });
	run_keys();
	/* Each lacks one feature, but for the last. */
	for (int lacking = 0; lacking <= TRAFFIC_FEATURES; lacking++)
		run_traffic(open_with(
			(struct firmware){ .traffic = ALL_TRAFFIC_FEATURES & ~(1U << lacking) }));
}
