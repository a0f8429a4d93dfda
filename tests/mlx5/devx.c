// SPDX-License-Identifier: BSD-2-Clause
/* Firmware commands, and the resources that they name. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"

#define STATUS_BAD_OPCODE 2
#define EVENT_PORT_CHANGE 9

CASE(a_key_on_a_umem_takes_writes_at_its_offset)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	uint8_t *memory = test_memory(2 * PAGE);
	struct mlx5dv_devx_umem *umem = own_umem(
		mlx5dv_devx_umem_reg(pd->context, memory, 2 * PAGE, IBV_ACCESS_LOCAL_WRITE));
	struct mkey mkey = mkey_create(pd, umem->umem_id, PAGE);

	expect_ok(mkey_try_query(own_obj(mkey.obj), mkey.rkey, pd));
	write_through(pd, mkey.rkey, 0x5a);
	expect_filled(memory, PAGE, 0);
	expect_filled(memory + PAGE, PAGE, 0x5a);

	/* A refused deregistration leaves it usable. */
	assert_int_not_equal(mlx5dv_devx_umem_dereg(umem), 0);
	own_obj(mkey_create(pd, umem->umem_id, 0).obj);
}

CASE(a_umem_can_lie_in_a_dmabuf)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct dmabuf *dmabuf = own_dmabuf(2 * PAGE);
	struct mlx5dv_devx_umem_in attr = { .addr = u64_to_pointer(PAGE),
					    .size = PAGE,
					    .access = IBV_ACCESS_LOCAL_WRITE,
					    .pgsz_bitmap = PAGE,
					    .comp_mask = MLX5DV_UMEM_MASK_DMABUF,
					    .dmabuf_fd = dmabuf->fd };
	struct mkey mkey =
		mkey_create(pd, own_umem(mlx5dv_devx_umem_reg_ex(pd->context, &attr))->umem_id, 0);

	own_obj(mkey.obj);
	write_through(pd, mkey.rkey, 0x3c);
	expect_filled(dmabuf->view + PAGE, PAGE, 0x3c);
	attr.pgsz_bitmap = 1;
	expect_null(mlx5dv_devx_umem_reg_ex(pd->context, &attr), EINVAL);
}

CASE(the_firmwares_refusal_is_in_the_answer)
{
	struct box in = command_on(0x827 /* ADD_VXLAN_UDP_DPORT */, 0), out = { 0 };

	expect_null(mlx5dv_devx_obj_create(device_open(), &in, sizeof(in), &out, sizeof(out)),
		    EREMOTEIO);
	assert_int_equal(out.bytes[0], STATUS_BAD_OPCODE);
}

CASE(verbs_objects_answer_commands_that_name_them)
{
	struct endpoint *e = loopback(own(ibv_alloc_pd(device_open())));
	struct box in = command_on(QUERY_QP, e->qp->qp_num), out = { 0 };
	struct ibv_cq *cq = own(ibv_create_cq(e->context, 100, NULL, NULL, 0));

	expect_ok(mlx5dv_devx_qp_query(e->qp, &in, sizeof(in), &out, sizeof(out)));
	assert_int_equal(_devx_get(&out, 0xc0, 4), 3); /* ready to send */
	in = command_on(QUERY_QP, e->qp->qp_num + 1);
	expect_error(mlx5dv_devx_qp_query(e->qp, &in, sizeof(in), &out, sizeof(out)), EINVAL);

	in = command_on(QUERY_CQ, cq_layout(cq).cqn);
	expect_ok(mlx5dv_devx_cq_query(cq, &in, sizeof(in), &out, sizeof(out)));
	assert_int_equal(1 << _devx_get(&out, 0x80 + 0x63, 5), cq_layout(cq).cqe_cnt);
}

CASE(a_qp_that_the_firmware_resets_starts_afresh)
{
	struct endpoint *e = loopback(own(ibv_alloc_pd(device_open())));
	struct box in = command_on(QP_TO_RESET, e->qp->qp_num), out;

	post(e, IBV_WR_RDMA_WRITE, 1, 0, 8);
	expect_sent(e, 1);
	post_receive(e, 2, 0, 8);
	expect_ok(mlx5dv_devx_qp_modify(e->qp, &in, 16, &out, 16));
	where_rdma_core("does not follow the change");
	assert_int_equal(e->qp->state, IBV_QPS_RESET);
	assert_int_equal(qp_layout(e->qp).dbrec[MLX5_RCV_DBR], 0);
	assert_int_equal(qp_layout(e->qp).dbrec[MLX5_SND_DBR], 0);
}

CASE(an_asynchronous_query_answers_on_its_descriptor)
{
	struct ibv_context *context = device_open();
	struct mlx5dv_devx_cmd_comp *channel = mlx5dv_devx_create_cmd_comp(context);
	struct mlx5dv_devx_async_cmd_hdr *answer = test_memory(PAGE);
	struct box query;
	struct mlx5dv_devx_obj *counter = own_counter(context, &query);

	assert_non_null(channel);
	expect_ok(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	diagnostics_mark();
	expect_error(mlx5dv_devx_get_async_cmd_comp(channel, answer, PAGE), EAGAIN);
	assert_string_equal(diagnostics_rule(), "");

	memset(answer, 0xee, PAGE);
	expect_ok(
		mlx5dv_devx_obj_query_async(counter, &query, 32, 32, 0x1122334455667788, channel));
	assert_true(is_readable(channel->fd, patience_ms));
	expect_ok(mlx5dv_devx_get_async_cmd_comp(channel, answer, PAGE));
	assert_int_equal(answer->wr_id, 0x1122334455667788);
	expect_filled(answer->out_data, 32, 0);
	mlx5dv_devx_destroy_cmd_comp(channel);
}

/* A CQ of 64 entries with its doorbell record behind them. */
static struct mlx5dv_devx_obj *create_cq(struct ibv_context *context, uint32_t uar)
{
	uint32_t umem = own_umem(mlx5dv_devx_umem_reg(context, test_memory(2 * PAGE), 2 * PAGE,
						      IBV_ACCESS_LOCAL_WRITE))
				->umem_id;
	struct box in = command_on(0x400 /* CREATE_CQ */, 0), out = { 0 };
	uint8_t *cqc = in.bytes + 16;
	uint32_t eqn;

	expect_ok(mlx5dv_devx_query_eqn(context, 0, &eqn));
	_devx_set(cqc, umem, 0x20, 32);
	_devx_set(cqc, 6, 0x63, 5);
	_devx_set(cqc, uar, 0x68, 24);
	_devx_set(cqc, eqn, 0xa0, 32);
	_devx_set64(cqc, PAGE, 0x1c0);
	_devx_set(&in, umem, 0x2c0, 32);
	return own_obj(mlx5dv_devx_obj_create(context, &in, sizeof(in), &out, sizeof(out)));
}

CASE(events_can_be_subscribed_to_by_cookie_and_by_eventfd)
{
	struct ibv_context *context = device_open();
	struct mlx5dv_devx_event_channel *channel = mlx5dv_devx_create_event_channel(context, 0);
	struct mlx5dv_devx_uar *uar = mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_NC);
	uint16_t completion = 0, port_change = EVENT_PORT_CHANGE;
	int fd = eventfd(0, EFD_CLOEXEC);
	struct mlx5dv_devx_obj *cq;

	assert_non_null(channel);
	assert_non_null(uar);
	cq = create_cq(context, uar->page_id);
	expect_ok(
		mlx5dv_devx_subscribe_devx_event(channel, cq, sizeof(completion), &completion, 7));
	expect_ok(mlx5dv_devx_subscribe_devx_event_fd(channel, fd, cq, completion));
	expect_ok(mlx5dv_devx_subscribe_devx_event(channel, NULL, 2, &port_change, 8));
	expect_error(mlx5dv_devx_subscribe_devx_event(channel, NULL, 2, &completion, 9), EINVAL);

	expect_ok(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	assert_int_equal(mlx5dv_devx_get_event(channel, test_memory(PAGE), PAGE), -1);
	assert_int_equal(errno, EAGAIN);
	mlx5dv_devx_destroy_event_channel(channel);
	mlx5dv_devx_free_uar(uar);
	close(fd);
}

CASE(an_uncached_page_has_four_registers)
{
	struct ibv_context *context = device_open();
	struct mlx5dv_devx_uar *uars[5];

	for (int i = 0; i < 5; i++) {
		uars[i] = mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_NC_DEDICATED);
		assert_non_null(uars[i]);
		assert_int_equal(uars[i]->page_id == uars[0]->page_id, i < 4);
		assert_int_equal((char *)uars[i]->reg_addr - (char *)uars[i]->base_addr,
				 0x800 + i % 4 * 0x100);
	}
	for (int i = 0; i < 5; i++)
		mlx5dv_devx_free_uar(uars[i]);
}

CASE(uars_are_shared_or_dedicated_as_asked)
{
	static const uint32_t types[] = { MLX5DV_UAR_ALLOC_TYPE_NC, MLX5DV_UAR_ALLOC_TYPE_BF,
					  MLX5DV_UAR_ALLOC_TYPE_NC_DEDICATED };
	struct ibv_context *context = device_open();
	uint32_t pages[ARRAY_SIZE(types)];

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct mlx5dv_devx_uar *first = mlx5dv_devx_alloc_uar(context, types[i]);
		struct mlx5dv_devx_uar *second = mlx5dv_devx_alloc_uar(context, types[i]);

		check(first && second, "no UAR of type %#x: %m", types[i]);
		assert_int_equal(first->reg_addr == second->reg_addr,
				 types[i] == MLX5DV_UAR_ALLOC_TYPE_NC);
		assert_in_range((char *)first->reg_addr - (char *)first->base_addr, 0x800, 0xa00);
		pages[i] = first->page_id;
		cleanup_now(create_cq(context, pages[i]));
		mlx5dv_devx_free_uar(second);
		mlx5dv_devx_free_uar(first);
	}
	assert_int_not_equal(pages[0], pages[2]);
	expect_not_created(mlx5dv_devx_alloc_uar(context, 4), EOPNOTSUPP, "unsupported-bits");
}

CASE(a_var_can_be_mapped)
{
	struct ibv_context *context = device_open();
	struct mlx5dv_var *var = mlx5dv_alloc_var(context, 0);
	void *page;

	assert_non_null(var);
	page = mmap(NULL, var->length, PROT_WRITE, MAP_SHARED, context->cmd_fd, var->mmap_off);
	assert_ptr_not_equal(page, MAP_FAILED);
	munmap(page, var->length);
	mlx5dv_free_var(var);
}

CASE(fields_are_set_without_touching_their_neighbours)
{
	for (size_t width = 1; width <= 32; width++) {
		for (size_t start = 32; start + width <= 64; start++) {
			uint32_t words[3];
			uint64_t mask = (UINT64_C(1) << width) - 1, value = 0x9e3779b8 & mask;
			size_t shift = 64 - start - width;

			memset(words, 0xff, sizeof(words));
			_devx_set(words, 0x9e3779b8, start, width);
			assert_int_equal(_devx_get(words, start, width), value);
			assert_int_equal(be32toh(words[1]), (uint32_t) ~((mask ^ value) << shift));
			assert_int_equal(words[0] & words[2], UINT32_MAX);
		}
	}
}
