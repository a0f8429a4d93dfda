// SPDX-License-Identifier: BSD-2-Clause
/* What the model never does: PCI atomics, and receives that complete out of order. */
#include "kernel-headers/mlx5.h"
#include "pair.h"
#include "tests/support/kernel.h"

#define EXTENDED(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)

static struct {
	bool has_unordered_rc;
	struct ibv_pci_atomic_caps atomics;
	uint32_t unordered_requests;
} adapter;

static void add_capabilities(const uint8_t *in, uint8_t *page)
{
	if (_devx_get(in, 0, 16) != QUERY_HCA_CAP)
		return;
	if (_devx_get(in, 0x30, 15) == 0)
		_devx_set(page, adapter.has_unordered_rc, 0x334, 1);
	if (_devx_get(in, 0x30, 15) != 3)
		return;
	_devx_set(page, adapter.atomics.fetch_add, 0x280, 16);
	_devx_set(page, adapter.atomics.swap, 0x290, 16);
	_devx_set(page, adapter.atomics.compare_swap, 0x2a0, 16);
}

static int newer_adapter(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	int err;

	if (command_is_numbered(command, EXTENDED(MODIFY_QP))) {
		struct mlx5_ib_modify_qp *request = command_data(command, UVERBS_ATTR_UHW_IN);

		adapter.unordered_requests += request->comp_mask == KABI_MLX5_MODIFY_QP_OOO_DP;
		request->comp_mask = 0;
	}
	err = kernel_forward(fd, command);
	if (command_is_numbered(command, EXTENDED(QUERY_DEVICE)) && adapter.has_unordered_rc &&
	    command_attr(command, UVERBS_ATTR_UHW_OUT))
		((struct mlx5_ib_query_device_resp *)command_data(command, UVERBS_ATTR_UHW_OUT))
			->flags |= KABI_MLX5_DEVICE_OOO_DP;
	if (command_is(command, MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER))
		add_capabilities(command_data(command, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN),
				 (uint8_t *)command_data(command, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT) +
					 16);
	return err;
}

CASE(atomics_are_global_when_both_kinds_cross_pci)
{
	const uint16_t wide = IBV_PCI_ATOMIC_OPERATION_8_BYTE_SIZE_SUP;
	struct ibv_device_attr_ex attr;
	struct ibv_context *context;

	kernel_intercept(newer_adapter);
	adapter.atomics = (struct ibv_pci_atomic_caps){ wide, 4, 1 };
	attr = device_attributes(device_open());
	assert_memory_equal(&attr.pci_atomic_caps, &adapter.atomics, sizeof(adapter.atomics));
	assert_int_equal(attr.orig_attr.atomic_cap, IBV_ATOMIC_HCA);

	adapter.atomics.compare_swap |= wide;
	context = device_open();
	assert_int_equal(device_attributes(context).orig_attr.atomic_cap, IBV_ATOMIC_GLOB);
	expect_ok(ibv_query_device(context, &attr.orig_attr));
	assert_int_equal(attr.orig_attr.atomic_cap, IBV_ATOMIC_HCA);
}

static struct ibv_qp *try_unordered(struct endpoint *e, enum ibv_qp_type type, uint32_t depth)
{
	struct ibv_qp_init_attr_ex attr = { .send_cq = e->send_cq,
					    .recv_cq = e->recv_cq,
					    .cap = { 16, depth, 1, 1 },
					    .qp_type = type,
					    .comp_mask = IBV_QP_INIT_ATTR_PD,
					    .pd = e->pd };
	struct mlx5dv_qp_init_attr dv = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
					  .create_flags = MLX5DV_QP_CREATE_OOO_DP };

	return mlx5dv_create_qp(e->context, &attr, &dv);
}

CASE(receives_go_out_of_order_only_where_the_adapter_offers_it)
{
	struct mlx5dv_context dv = { .comp_mask = MLX5DV_CONTEXT_MASK_OOO_RECV_WRS };
	struct endpoint *e = endpoint_open(NULL);
	const uint32_t most = 1 << 14; /* half of the largest ring */

	expect_ok(mlx5dv_query_device(e->context, &dv));
	assert_int_equal(dv.comp_mask, 0);
	expect_not_created(try_unordered(e, IBV_QPT_RC, 4), EOPNOTSUPP, "unsupported-bits");

	kernel_intercept(newer_adapter);
	adapter.has_unordered_rc = true;
	e = endpoint_open(NULL);
	dv.comp_mask = MLX5DV_CONTEXT_MASK_OOO_RECV_WRS;
	expect_ok(mlx5dv_query_device(e->context, &dv));
	assert_int_equal(dv.comp_mask, MLX5DV_CONTEXT_MASK_OOO_RECV_WRS);
	assert_int_equal(dv.ooo_recv_wrs_caps.max_rc, most);
	assert_int_equal(dv.ooo_recv_wrs_caps.max_ud, 0);
	own(try_unordered(e, IBV_QPT_RC, most));
	expect_not_created(try_unordered(e, IBV_QPT_RC, most + 1), EINVAL, "qp-cap-range");
	expect_not_created(try_unordered(e, IBV_QPT_UD, 4), EOPNOTSUPP, "unsupported-bits");
}

/* Sends a byte for each receive, and makes the completions name them in this order. */
static void complete_in_order(struct endpoint *e, const uint16_t order[4])
{
	const struct mlx5dv_cq cq = cq_layout(e->recv_cq);
	struct mlx5_cqe64 *cqes = cq.buf;

	for (int i = 0; i < 4; i++) {
		e->memory[100] = 'a' + i;
		post(e, IBV_WR_SEND, 9, 100, 1);
		expect_sent(e, 9);
		wait_until(__atomic_load_n(&cqes[i].op_own, __ATOMIC_ACQUIRE) >> 4 !=
			   MLX5_CQE_INVALID);
		cqes[i].wqe_counter = htobe16(order[i]);
	}
	for (int i = 0; i < 4; i++) {
		expect_received(e, order[i]);
		assert_int_equal(e->memory[order[i]], 'a' + i);
	}
}

CASE(an_unordered_qp_completes_the_receive_that_the_adapter_names)
{
	struct ibv_sge sge;
	struct endpoint *e;

	kernel_intercept(newer_adapter);
	adapter.has_unordered_rc = true;
	adapter.unordered_requests = 0;
	e = endpoint_open(NULL);
	e->qp = own(try_unordered(e, IBV_QPT_RC, 4));
	e->local.qp_num = e->qp->qp_num;
	endpoint_aim(e, &e->local);
	endpoint_start(e);
	assert_int_equal(adapter.unordered_requests, 1);
	assert_int_equal(qp_layout(e->qp).rq.wqe_cnt, 8);
	for (int i = 0; i < 4; i++)
		post_receive(e, i, i, 1);
	sge = endpoint_sge(e, 0, 1);
	expect_refusal(try_post_receive(e, 4, &sge, 1), ENOMEM, "post-queue-full");
	complete_in_order(e, (const uint16_t[]){ 2, 0, 3, 1 });
}

CASE(an_srq_reuses_its_entries_in_index_order_however_they_completed)
{
	struct endpoint *e =
		endpoint_open(&(struct endpoint_options){ .with_srq = true, .depth = 7 });
	struct mlx5dv_srq srq = { 0 };

	endpoint_aim(e, &e->local);
	endpoint_start(e);
	expect_ok(mlx5dv_init_obj(&(struct mlx5dv_obj){ .srq = { e->srq, &srq } }, MLX5DV_OBJ_SRQ));
	assert_int_equal(srq.head, 0);
	assert_int_equal(srq.tail, 7);
	for (int i = 0; i < 4; i++)
		post_receive(e, i, i, 1);
	complete_in_order(e, (const uint16_t[]){ 2, 0, 3, 1 });
	for (int i = 0; i < 7; i++)
		post_receive(e, i, 0, 1);
	for (size_t i = 0; i < 8; i++) {
		const struct mlx5_wqe_srq_next_seg *entry =
			(void *)((char *)srq.buf + i * srq.stride);

		assert_int_equal(be16toh(entry->next_wqe_index), (i + 1) % 8);
	}
}
