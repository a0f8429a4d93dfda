// SPDX-License-Identifier: BSD-2-Clause
/* Tag matching and compressed CQs, which the model lacks. The test plays kernel and adapter. */
#include <inttypes.h>
#include <stdio.h>

#include "played.h"
#include "workload.h"

/* What a CQE says of tag matching, in app_op. */
enum {
	CONSUMED = 1,
	EXPECTED,
	UNEXPECTED,
	NO_TAG,
	APPEND,
	REMOVE,
	NOOP,
	CONSUMED_FOR_SOFTWARE = 9,
	CONSUMED_WITH_MESSAGE,
	CONSUMED_WITH_MESSAGE_FOR_SOFTWARE,
	MESSAGE_CANCELLED,
};

struct matcher {
	struct firmware *played;
	struct ibv_cq_ex *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct played_qp commands;
	uint32_t user_index; /* of the SRQ */
	uint32_t printed;
	uint16_t next_receive;
};

static void poll_one(struct matcher *m, struct mlx5_cqe64 cqe)
{
	struct ibv_cq_ex *cq = m->cq;
	struct ibv_wc_tm_info info = { 0 };

	cqe.app = 1;
	write_cqe(ibv_cq_ex_to_cq(cq), cqe);
	expect_ok(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));
	printf("tagged %u: status %d", cqe.app_op, cq->status);
	if (!cq->status || cq->status == IBV_WC_TM_ERR || cq->status == IBV_WC_TM_RNDV_INCOMPLETE)
		printf(" id %" PRIx64 " flags %#x", cq->wr_id, ibv_wc_read_wc_flags(cq));
	if (!cq->status)
		printf(" opcode %d", ibv_wc_read_opcode(cq));
	if (!cq->status && ibv_wc_read_opcode(cq) == IBV_WC_TM_RECV) {
		ibv_wc_read_tm_info(cq, &info);
		printf(" tag %" PRIx64 " %x length %u", info.tag, info.priv,
		       ibv_wc_read_byte_len(cq));
	}
	printf("\n");
	ibv_end_poll(cq);
}

static uint32_t change(struct matcher *m, struct ibv_ops_wr op)
{
	const uint16_t end_before = be32toh(m->commands.record[MLX5_SND_DBR]);
	struct ibv_ops_wr *refused = NULL;
	const int err = ibv_post_srq_ops(m->srq, &op, &refused);

	printf("operation %d with flags %d: errno %d, %s, handle %u\n", op.opcode, op.flags, err,
	       refused ? "refused" : "taken", op.tm.handle);
	if (end_before != be32toh(m->commands.record[MLX5_SND_DBR])) {
		m->printed += print_ring_entry(m->commands.ring, m->commands.blocks, m->printed);
		printf("\n");
	}
	return op.tm.handle;
}

static uint32_t add(struct matcher *m, uint64_t id, int flags, int sges)
{
	struct ibv_sge sge[2] = { { 0xa100000002, sges == 3 ? 0 : 0x300, 0xb4 } };

	return change(m, (struct ibv_ops_wr){ id,
					      NULL,
					      IBV_WR_TAG_ADD,
					      flags,
					      { 0,
						0,
						{ 0x100 + id, sge, sges == 3 ? 1 : sges,
						  0x1122334455667700 + id, ~id } } });
}

static void complete_change(struct matcher *m, uint8_t what, bool succeeds, uint16_t block)
{
	poll_one(m, (struct mlx5_cqe64){ .tm_cqe.success = succeeds ? htobe32(MLX5_TMC_SUCCESS) : 0,
					 .srqn_uidx = htobe32(m->user_index),
					 .app_op = what,
					 .sop_drop_qpn = htobe32(m->commands.number),
					 .wqe_counter = htobe16(block),
					 .op_own = MLX5_CQE_NO_PACKET << 4 });
}

static struct mlx5_cqe64 arrival(const struct matcher *m, uint8_t what, uint32_t handle,
				 uint8_t kind)
{
	return (struct mlx5_cqe64){ .tmh = { IBV_TMH_EAGER, .app_ctx = htobe32(0xc1c2c3c4),
					     htobe64(0xd1d2d3d4d5d6d7d8) },
				    .srqn_uidx = htobe32(m->played->user_index),
				    .app = 1,
				    .app_op = what,
				    .app_info = htobe16(handle),
				    .byte_cnt = htobe32(77),
				    .sop_drop_qpn = htobe32(m->qp->qp_num),
				    .wqe_counter = htobe16(m->next_receive),
				    .op_own = kind << 4 };
}

static void receive(struct matcher *m, uint8_t what, uint32_t handle, uint8_t kind)
{
	poll_one(m, arrival(m, what, handle, kind));
}

static void receive_untagged(struct matcher *m, uint8_t what)
{
	struct ibv_recv_wr *refused, wr = { .wr_id = 0x200 + m->next_receive };

	expect_ok(ibv_post_srq_recv(m->srq, &wr, &refused));
	receive(m, what, 0, MLX5_CQE_RESP_SEND);
	m->next_receive++;
}

static bool open_matcher(struct matcher *m, struct ibv_pd *pd, uint32_t tags, uint32_t operations)
{
	struct ibv_cq_init_attr_ex cq = { 64, .wc_flags = IBV_WC_STANDARD_FLAGS |
							  IBV_WC_EX_WITH_TM_INFO };
	struct ibv_srq_init_attr_ex srq = {
		.attr = { 63, 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_CQ |
			     IBV_SRQ_INIT_ATTR_TM,
		.srq_type = IBV_SRQT_TM,
		.pd = pd,
		.tm_cap = { tags, operations },
	};
	struct ibv_qp_init_attr qp = { .qp_type = IBV_QPT_RC };
	uint32_t number;

	m->cq = ibv_create_cq_ex(pd->context, &cq);
	assert_non_null(m->cq);
	qp.send_cq = qp.recv_cq = srq.cq = own(ibv_cq_ex_to_cq(m->cq));
	m->srq = ibv_create_srq_ex(pd->context, &srq);
	printf("%u tags, %u operations: errno %d, max_wr %u\n", tags, operations,
	       m->srq ? 0 : errno, srq.attr.max_wr);
	if (!m->srq)
		return false;
	qp.srq = own(m->srq);
	printf("number: errno %d\n", ibv_get_srq_num(m->srq, &number));
	m->commands = m->played->last_qp;
	m->user_index = m->played->srq_user_index;
	m->qp = own(ibv_create_qp(pd, &qp));
	return true;
}

static void run_list(struct matcher *m)
{
	const int signaled = IBV_OPS_SIGNALED;
	uint32_t handles[6];

	for (uint32_t i = 0; i < 6; i++)
		handles[i] = add(m, i, i % 2 ? signaled : 0, i == 4 ? 3 : i != 2);
	add(m, 6, 0, 1); /* there is no tag left */
	for (uint16_t i = 1; i < 6; i += 2)
		complete_change(m, APPEND, true, i);
	receive(m, CONSUMED_WITH_MESSAGE, handles[3], MLX5_CQE_RESP_SEND);
	receive(m, CONSUMED, handles[1], MLX5_CQE_NO_PACKET);
	receive(m, EXPECTED, handles[1], MLX5_CQE_RESP_SEND);
	receive(m, CONSUMED_WITH_MESSAGE_FOR_SOFTWARE, handles[5], MLX5_CQE_RESP_SEND);
	receive(m, CONSUMED_FOR_SOFTWARE, handles[4], MLX5_CQE_RESP_SEND);
	receive(m, MESSAGE_CANCELLED, handles[4], MLX5_CQE_NO_PACKET);
	for (int succeeds = 0; succeeds <= 1; succeeds++) {
		change(m, (struct ibv_ops_wr){ 8,
					       NULL,
					       IBV_WR_TAG_DEL,
					       signaled,
					       { .handle = handles[2 * succeeds] } });
		complete_change(m, REMOVE, succeeds, m->printed - 1);
	}
	receive(m, CONSUMED_WITH_MESSAGE, handles[0], MLX5_CQE_RESP_SEND);
	change(m, (struct ibv_ops_wr){ .opcode = 3 });
	for (uint32_t i = 0; i < 7; i++) {
		add(m, 10 + i, signaled, 1);
	}
}

/* Only some events free a tag, as the handles that follow show. */
static void run_every_event(struct matcher *m)
{
	static const uint8_t events[] = { EXPECTED, CONSUMED_FOR_SOFTWARE, CONSUMED_WITH_MESSAGE,
					  CONSUMED_WITH_MESSAGE_FOR_SOFTWARE };

	receive(m, CONSUMED, add(m, 9, 0, 1), MLX5_CQE_NO_PACKET);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(events); i++)
		receive(m, events[i / 2], add(m, i, 0, 1),
			i % 2 ? MLX5_CQE_RESP_SEND_IMM : MLX5_CQE_RESP_SEND);
	for (int i = 0; i < 10; i++)
		add(m, i, 0, 1);
}

/* Prints only the first completion that asks to be synchronized. */
static void run_flood(struct matcher *m)
{
	for (uint32_t count = 1; count < 20000; count++) {
		struct ibv_recv_wr *refused, wr = { 0 };
		unsigned int flags;

		expect_ok(ibv_post_srq_recv(m->srq, &wr, &refused));
		write_cqe(ibv_cq_ex_to_cq(m->cq), arrival(m, UNEXPECTED, 0, MLX5_CQE_RESP_SEND));
		m->next_receive = (m->next_receive + 1) % 64;
		expect_ok(ibv_start_poll(m->cq, &(struct ibv_poll_cq_attr){ 0 }));
		flags = ibv_wc_read_wc_flags(m->cq);
		ibv_end_poll(m->cq);
		if (flags) {
			printf("flags %#x after %u more unexpected messages\n", flags, count);
			return;
		}
	}
}

/* The program must tell the adapter how many unexpected messages it has seen. */
static void run_synchronization(struct matcher *m)
{
	receive_untagged(m, NO_TAG);
	for (uint32_t i = 1; i <= 3; i++) {
		receive_untagged(m, UNEXPECTED);
		for (enum ibv_ops_wr_opcode opcode = 0; opcode <= IBV_WR_TAG_SYNC; opcode++) {
			change(m, (struct ibv_ops_wr){ i,
						       NULL,
						       opcode,
						       IBV_OPS_SIGNALED |
							       (i < 3 ? IBV_OPS_TM_SYNC : 0),
						       { i, i - 1, { .num_sge = 0 } } });
			poll_one(m, (struct mlx5_cqe64){
					    .tm_cqe = { htobe32(MLX5_TMC_SUCCESS), htobe16(2) },
					    .srqn_uidx = htobe32(m->user_index),
					    .app_op = APPEND + opcode,
					    .op_own = MLX5_CQE_NO_PACKET << 4 });
		}
	}
	run_flood(m);
	for (int i = 0; i < 40; i++)
		change(m, (struct ibv_ops_wr){ .opcode = IBV_WR_TAG_SYNC,
					       .flags = i % 8 ? 0 : IBV_OPS_SIGNALED });
}

static void run_compression(struct ibv_context *context)
{
	struct mlx5dv_context caps = { .comp_mask = MLX5DV_CONTEXT_MASK_CQE_COMPRESION };

	expect_ok(mlx5dv_query_device(context, &caps));
	printf("compression: %u entries, formats %#x\n", caps.cqe_comp_caps.max_num,
	       caps.cqe_comp_caps.supported_format);
	for (uint8_t format = 0; format <= 8; format++) {
		struct mlx5dv_cq_init_attr dv = { MLX5DV_CQ_INIT_ATTR_MASK_COMPRESSED_CQE, format };
		struct ibv_cq_ex *cq =
			mlx5dv_create_cq(context, &(struct ibv_cq_init_attr_ex){ 8 }, &dv);

		printf("format %u: errno %d\n", format, cq ? 0 : errno);
		if (cq)
			own(ibv_cq_ex_to_cq(cq));
	}
}

void run_tag_matching(void)
{
	struct ibv_device_attr_ex attr;
	struct firmware *played;
	struct matcher m;
	struct ibv_pd *pd;

	expect_ok(cleanup_all(NULL));
	played = play_firmware(
		(struct firmware){ .matches_tags = true, .holds_qps = true, .prints = true });
	pd = own(ibv_alloc_pd(device_open()));
	expect_ok(ibv_query_device_ex(pd->context, NULL, &attr));
	printf("tags %u, operations %u, flags %#x\n", attr.tm_caps.max_num_tags,
	       attr.tm_caps.max_ops, attr.tm_caps.flags);
	m = (struct matcher){ played };
	check(open_matcher(&m, pd, 6, 10), "no SRQ");
	run_list(&m);
	m = (struct matcher){ played };
	check(open_matcher(&m, pd, 63, 32), "no SRQ");
	run_synchronization(&m);
	m = (struct matcher){ played };
	check(open_matcher(&m, pd, 12, 32), "no SRQ");
	run_every_event(&m);
	run_compression(pd->context);
}
