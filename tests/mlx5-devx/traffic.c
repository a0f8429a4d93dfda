// SPDX-License-Identifier: BSD-2-Clause
/* Queues that firmware commands made in UMEMs move verified data, and raise their events. */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <sys/mman.h>

#include "firmware.h"
#include "tests/support/lives.h"

enum {
	SIZE = 5000,
	IOVA = 0x70000000,
	RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
	SERVICE_UC = 1,
	SERVICE_UD = 2,
	QKEY = 0x11223344,
	COOKIE = 0x600d,
	EVENT_COMPLETION = 0,
	EVENT_LAST_WQE = 0x13,
	EVENT_SRQ_LIMIT = 0x14,
};

struct end {
	struct adapter adapter;
	struct rings rings;
	struct object cq, rmp, qp, mkey;
	uint8_t *data;
	struct ibv_sge buffer;
};

static void make_end(struct end *end, bool with_rmp)
{
	struct adapter *adapter = &end->adapter;
	uint32_t data_umem, umem;
	struct box in;

	*adapter = adapter_open();
	end->data = test_memory(SIZE);
	data_umem = umem_register(adapter, end->data, SIZE)->umem_id;
	end->mkey = create(adapter, mkey_command(adapter->pdn, data_umem, IOVA, SIZE));
	end->buffer = (struct ibv_sge){ IOVA, SIZE, end->mkey.number << 8 | KEY_TAG };
	end->rings = rings_make(adapter);
	umem = end->rings.umem->umem_id;
	end->cq = create(adapter, cq_command(adapter, umem));
	in = qp_command(adapter, umem, end->cq.number);
	if (with_rmp) {
		end->rings.shared_receives = true;
		end->rmp = create(adapter, rmp_command(adapter, umem));
		put(in.bytes, QPC + 172, 4, 1 << 24 | end->rmp.number);
		put(in.bytes, 256, 8, SEND_RING);
	}
	end->qp = create(adapter, in);
}

static void make_pair(struct end *client, struct end *server, bool with_rmp)
{
	make_end(client, false);
	make_end(server, with_rmp);
	qp_connect(&client->adapter, client->qp, server->qp.number);
	qp_connect(&server->adapter, server->qp, client->qp.number);
}

static void send_one(struct end *client, struct end *server, uint64_t seed)
{
	struct mlx5_cqe64 cqe;

	fill_pattern(client->data, SIZE, seed);
	post_receive(&server->rings, server->buffer);
	post_request(&client->rings, client->qp.number, MLX5_OPCODE_SEND, client->buffer, NULL);
	cqe = await_cqe(&server->rings, MLX5_CQE_RESP_SEND);
	assert_int_equal(be32toh(cqe.byte_cnt), SIZE);
	assert_int_equal(be32toh(cqe.srqn_uidx) & 0xffffff, USER_INDEX);
	assert_int_equal(be32toh(cqe.sop_drop_qpn) & 0xffffff, server->qp.number);
	expect_pattern(server->data, SIZE, seed);
	cqe = await_cqe(&client->rings, MLX5_CQE_REQ);
	assert_int_equal(be16toh(cqe.wqe_counter), client->rings.sent - 1);
}

static void rdma(struct end *client, uint8_t opcode, struct ibv_sge remote, uint8_t outcome)
{
	struct ibv_sge local = { client->buffer.addr, remote.length, client->buffer.lkey };

	post_request(&client->rings, client->qp.number, opcode, local, &remote);
	await_cqe(&client->rings, outcome);
}

static void sends_wrap_around_every_ring(void **state)
{
	for (int with_rmp = 0; with_rmp < 2; with_rmp++) {
		struct end client, server;

		make_pair(&client, &server, with_rmp);
		for (int i = 0; i < 3 * DEPTH; i++)
			send_one(&client, &server, i);
		assert_int_equal(get(query(server.cq, QUERY_CQ).bytes, CQC + 45, 3), 3 * DEPTH);
	}
}

static void an_mkey_serves_rdma_until_it_is_destroyed(void **state)
{
	struct end client, server;

	make_pair(&client, &server, false);
	fill_pattern(client.data, SIZE, 1);
	rdma(&client, MLX5_OPCODE_RDMA_WRITE, server.buffer, MLX5_CQE_REQ);
	expect_pattern(server.data, SIZE, 1);
	fill_pattern(server.data, SIZE, 2);
	rdma(&client, MLX5_OPCODE_RDMA_READ, server.buffer, MLX5_CQE_REQ);
	expect_pattern(client.data, SIZE, 2);

	cleanup_now(server.mkey.handle);
	fill_pattern(client.data, SIZE, 3);
	rdma(&client, MLX5_OPCODE_RDMA_WRITE, server.buffer, MLX5_CQE_REQ_ERR);
	expect_pattern(server.data, SIZE, 2);
	assert_int_equal(qp_state(client.qp), 6);
}

/* As UCX makes one: its entry starts before the MR, and the key's addresses are shifted. */
static struct box list_command(const struct end *end, uint32_t key, const void *start)
{
	struct box in = mkey_command(end->adapter.pdn, 0, IOVA, SIZE);

	in.bytes[MKC + 2] |= 3;	 /* entries of one size, */
	in.bytes[MKC + 59] = 31; /* 2 GiB */
	put(in.bytes, 96, 4, 1);
	put(in.bytes, BOX_SIZE + 4, 4, key);
	put(in.bytes, BOX_SIZE + 8, 8, (uintptr_t)start);
	in.size += 16;
	return in;
}

/* Both keys are made after other memory has taken the address. */
static void an_mkey_reaches_the_pages_that_were_registered(void **state)
{
	uint8_t *memory = test_memory(SIZE);
	struct mlx5dv_devx_umem *umem;
	struct end client, server;
	struct ibv_mr *mr;
	struct box in[2];

	make_pair(&client, &server, false);
	fill_pattern(memory, SIZE, 5);
	umem = umem_register(&server.adapter, memory, SIZE);
	mr = own(ibv_reg_mr(server.adapter.pd, memory, SIZE, RIGHTS));
	assert_ptr_equal(mmap(memory, SIZE, PROT_READ | PROT_WRITE,
			      MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			 memory);
	in[0] = mkey_command(server.adapter.pdn, umem->umem_id, IOVA, SIZE);
	in[1] = list_command(&server, mr->lkey, memory);
	for (int i = 0; i < 2; i++) {
		struct ibv_sge remote = { IOVA, SIZE,
					  create(&server.adapter, in[i]).number << 8 | KEY_TAG };

		rdma(&client, MLX5_OPCODE_RDMA_READ, remote, MLX5_CQE_REQ);
		expect_pattern(client.data, SIZE, 5 + i);
		fill_pattern(client.data, SIZE, 6 + i);
		rdma(&client, MLX5_OPCODE_RDMA_WRITE, remote, MLX5_CQE_REQ);
		memset(client.data, 0, SIZE);
	}
	expect_zeros(memory, SIZE);
}

static void an_indirect_mkey_reaches_only_its_mr(void **state)
{
	struct end client, server;
	struct ibv_sge remote;
	struct ibv_mr *mr;
	struct box in;

	make_pair(&client, &server, false);
	mr = own(ibv_reg_mr(server.adapter.pd, server.data + 64, 1000, RIGHTS));
	in = list_command(&server, mr->lkey, server.data);
	remote = (struct ibv_sge){ IOVA + 64, 1000,
				   create(&server.adapter, in).number << 8 | KEY_TAG };

	fill_pattern(client.data, SIZE, 4);
	rdma(&client, MLX5_OPCODE_RDMA_WRITE, remote, MLX5_CQE_REQ);
	expect_pattern(server.data + 64, 1000, 4);
	remote.addr--;
	rdma(&client, MLX5_OPCODE_RDMA_WRITE, remote, MLX5_CQE_REQ_ERR);
	expect_zeros(server.data, 64);
}

static void a_qp_can_be_reset_and_connected_again(void **state)
{
	struct end ends[2];

	make_pair(&ends[0], &ends[1], false);
	send_one(&ends[0], &ends[1], 1);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(modify(ends[i].qp, command(TO_RST_QP, ends[i].qp.number)), 0);
		memset(ends[i].rings.memory + QUEUE_RECORD, 0, 8);
		ends[i].rings.sent = ends[i].rings.received = 0;
	}
	for (int i = 0; i < 2; i++)
		qp_connect(&ends[i].adapter, ends[i].qp, ends[!i].qp.number);
	send_one(&ends[0], &ends[1], 2);
}

static int destroy_channel(void *channel)
{
	mlx5dv_devx_destroy_event_channel(channel);
	return 0;
}

static struct mlx5dv_devx_event_channel *subscribe(struct end *end, struct object object,
						   uint16_t event, unsigned int flags)
{
	struct mlx5dv_devx_event_channel *channel =
		mlx5dv_devx_create_event_channel(end->adapter.context, flags);

	assert_non_null(channel);
	expect_ok(mlx5dv_devx_subscribe_devx_event(channel, object.handle, sizeof(event), &event,
						   COOKIE));
	return cleanup_add(channel, destroy_channel, "an event channel");
}

/* size is 8, or 72 with the event's entry. Returns the object that the entry names. */
static uint32_t await_event(struct mlx5dv_devx_event_channel *channel, uint8_t type, size_t size)
{
	uint64_t event[9] = { 0 };

	assert_true(is_readable(channel->fd, patience_ms));
	assert_int_equal(mlx5dv_devx_get_event(channel, (void *)event, sizeof(event)), size);
	assert_int_equal(event[0], COOKIE);
	assert_int_equal(get(&event[1], 1, 1), type);
	assert_false(is_readable(channel->fd, 0));
	return get(&event[1], 56, 4);
}

static void an_armed_cq_signals_channels_and_eventfds(void **state)
{
	struct mlx5dv_devx_event_channel *full, *brief;
	int fd = eventfd(0, EFD_CLOEXEC);
	struct end client, server;
	uint8_t doorbell[8];

	make_pair(&client, &server, false);
	full = subscribe(&server, server.cq, EVENT_COMPLETION, 0);
	brief = subscribe(&server, server.cq, EVENT_COMPLETION,
			  MLX5DV_DEVX_CREATE_EVENT_CHANNEL_FLAGS_OMIT_EV_DATA);
	expect_ok(
		mlx5dv_devx_subscribe_devx_event_fd(full, fd, server.cq.handle, EVENT_COMPLETION));
	sweep_descriptors(SWEEP_CLOSE_RANGE,
			  (int[]){ fd, full->fd, brief->fd, client.adapter.context->cmd_fd,
				   client.adapter.context->async_fd, server.adapter.context->cmd_fd,
				   server.adapter.context->async_fd },
			  7);
	send_one(&client, &server, 1);
	assert_int_equal(poll(&(struct pollfd){ full->fd, POLLIN | POLLOUT }, 1, QUIET_MS), 0);

	put(doorbell, 0, 4, MLX5_CQ_DB_REQ_NOT | server.rings.completed);
	put(doorbell, 4, 4, server.cq.number);
	memcpy(server.rings.memory + COMPLETION_RECORD + 4, doorbell, 4);
	memcpy((char *)server.adapter.uar->base_addr + MLX5_CQ_DOORBELL, doorbell, 8);
	send_one(&client, &server, 2);
	assert_int_equal(await_event(full, EVENT_COMPLETION, 72), server.cq.number);
	await_event(brief, 0, 8);
	assert_true(is_readable(fd, patience_ms));
	expect_sockets_untouched();
	close(fd);
}

static void an_rmp_tells_of_its_limit_and_a_qp_of_its_last_wqe(void **state)
{
	struct mlx5dv_devx_event_channel *limit, *last;
	struct end client, server;
	struct box in;

	make_pair(&client, &server, true);
	limit = subscribe(&server, server.rmp, EVENT_SRQ_LIMIT, 0);
	last = subscribe(&server, server.qp, EVENT_LAST_WQE, 0);
	in = command(MODIFY_RMP, server.rmp.number);
	in.bytes[8] = in.bytes[RMPC + 1] = 1 << 4; /* from ready to ready */
	in.bytes[23] = 1;
	put(in.bytes, RMP_QUEUE + 6, 2, 1);
	assert_int_equal(modify(server.rmp, in), 0);
	assert_int_equal(get(query(server.rmp, QUERY_RMP).bytes, RMP_QUEUE + 6, 2), 1);
	send_one(&client, &server, 1);
	assert_int_equal(await_event(limit, EVENT_SRQ_LIMIT, 72), server.rmp.number);

	assert_int_equal(modify(server.qp, command(TO_ERR_QP, server.qp.number)), 0);
	assert_true(is_readable(last->fd, patience_ms));
	cleanup_now(server.qp.handle); /* its event outlives it */
	assert_int_equal(await_event(last, EVENT_LAST_WQE, 72), server.qp.number);
}

static void change_service(struct end *end, uint8_t service)
{
	struct box in = qp_command(&end->adapter, end->rings.umem->umem_id, end->cq.number);

	cleanup_now(end->qp.handle);
	in.bytes[QPC + 1] = service;
	end->qp = create(&end->adapter, in);
}

static void uc_qps_send_and_write_but_do_not_read(void **state)
{
	struct end ends[2];

	for (int i = 0; i < 2; i++) {
		make_end(&ends[i], false);
		change_service(&ends[i], SERVICE_UC);
	}
	for (int i = 0; i < 2; i++)
		qp_connect(&ends[i].adapter, ends[i].qp, ends[!i].qp.number);
	send_one(&ends[0], &ends[1], 1);
	rdma(&ends[0], MLX5_OPCODE_RDMA_WRITE, ends[1].buffer, MLX5_CQE_REQ);
	rdma(&ends[0], MLX5_OPCODE_RDMA_READ, ends[1].buffer, MLX5_CQE_REQ_ERR);
}

static void a_ud_qp_sends_a_datagram_to_itself(void **state)
{
	struct mlx5dv_ah layout = { 0 };
	struct mlx5dv_obj objects = { .ah.out = &layout };
	struct ibv_ah_attr path;
	struct end end;

	make_end(&end, false);
	change_service(&end, SERVICE_UD);
	for (enum opcode step = RST2INIT_QP; step <= RTR2RTS_QP; step++) {
		struct box in = command(step, end.qp.number);

		in.bytes[QPC + 8] = IBV_MTU_4096 << 5 | 12;
		in.bytes[QPC + 61] = TEST_PORT;
		put(in.bytes, QPC + 168, 4, QKEY);
		assert_int_equal(modify(end.qp, in), 0);
	}
	path = port_address(end.adapter.context);
	objects.ah.in = own(ibv_create_ah(end.adapter.pd, &path));
	expect_ok(mlx5dv_init_obj(&objects, MLX5DV_OBJ_AH));

	fill_pattern(end.data, 100, 6);
	post_receive(&end.rings, (struct ibv_sge){ IOVA + 1000, 200, end.buffer.lkey });
	post_datagram(&end.rings, end.qp.number, *layout.av, QKEY,
		      (struct ibv_sge){ IOVA, 100, end.buffer.lkey });
	assert_int_equal(be32toh(await_cqe(&end.rings, MLX5_CQE_RESP_SEND).byte_cnt),
			 sizeof(struct ibv_grh) + 100);
	expect_pattern(end.data + 1000 + sizeof(struct ibv_grh), 100, 6);
}

static void a_dct_takes_a_send_from_a_verbs_dci(void **state)
{
	const uint64_t key = 0x1122334455667788;
	struct mlx5dv_qp_init_attr dc = { MLX5DV_QP_INIT_ATTR_MASK_DC,
					  .dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI };
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_DRIVER,
		.cap = { .max_send_wr = 4, .max_send_sge = 1 },
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct box in = command(CREATE_DCT, 0);
	struct ibv_ah_attr path;
	struct ibv_qp_ex *dci;
	struct object dct, qp;
	struct ibv_ah *ah;
	struct end end;

	make_end(&end, true);
	put(in.bytes, DCTC + 9, 3, end.cq.number);
	put(in.bytes, DCTC + 21, 3, end.rmp.number);
	put(in.bytes, DCTC + 25, 3, end.adapter.pdn);
	put(in.bytes, DCTC + 32, 8, key);
	put(in.bytes, DCTC + 40, 2, IBV_MTU_1024 << 8 | TEST_PORT);
	dct = create(&end.adapter, in);
	assert_int_equal(get(query(dct, QUERY_DCT).bytes, DCTC + 32, 8), key);

	init.pd = end.adapter.pd;
	init.send_cq = init.recv_cq = own(ibv_create_cq(end.adapter.context, 4, NULL, NULL, 0));
	dci = ibv_qp_to_qp_ex(own(mlx5dv_create_qp(end.adapter.context, &init, &dc)));
	qp.number = dci->qp_base.qp_num;
	for (enum opcode step = RST2INIT_QP; step <= RTR2RTS_QP; step++) {
		uint8_t out[16];

		in = command(step, qp.number);
		in.bytes[QPC + 8] = IBV_MTU_1024 << 5;
		in.bytes[QPC + 61] = TEST_PORT;
		expect_ok(
			mlx5dv_devx_qp_modify(&dci->qp_base, in.bytes, in.size, out, sizeof(out)));
	}
	path = port_address(end.adapter.context);
	ah = own(ibv_create_ah(end.adapter.pd, &path));

	fill_pattern(end.data, 100, 5);
	post_receive(&end.rings, (struct ibv_sge){ IOVA + 1000, 100, end.buffer.lkey });
	ibv_wr_start(dci);
	dci->wr_flags = 0;
	ibv_wr_send(dci);
	mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(dci), ah, dct.number, key);
	ibv_wr_set_sge(dci, end.buffer.lkey, IOVA, 100);
	expect_ok(ibv_wr_complete(dci));
	await_cqe(&end.rings, MLX5_CQE_RESP_SEND);
	expect_pattern(end.data + 1000, 100, 5);
}

int main(int argc, char **argv)
{
	static const struct CMUnitTest tests[] = {
		DEVX_TEST(sends_wrap_around_every_ring),
		DEVX_TEST(an_mkey_serves_rdma_until_it_is_destroyed),
		DEVX_TEST(an_mkey_reaches_the_pages_that_were_registered),
		DEVX_TEST(an_indirect_mkey_reaches_only_its_mr),
		DEVX_TEST(a_qp_can_be_reset_and_connected_again),
		DEVX_TEST(an_armed_cq_signals_channels_and_eventfds),
		DEVX_TEST(an_rmp_tells_of_its_limit_and_a_qp_of_its_last_wqe),
		DEVX_TEST(uc_qps_send_and_write_but_do_not_read),
		DEVX_TEST(a_ud_qp_sends_a_datagram_to_itself),
		DEVX_TEST(a_dct_takes_a_send_from_a_verbs_dci),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
