// SPDX-License-Identifier: BSD-2-Clause
/*
 * Every opcode on every transport through both interfaces, round each ring more than once, with
 * the data checked. test_comparison.py runs it on our provider and on rdma-core's.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "workload.h"

#define DEPTH 8
#define SGES 3
#define INLINE_SIZE 100
#define SLOT ((size_t)1024)

struct step {
	enum ibv_wr_opcode opcode;
	uint32_t length, sges;
	unsigned int flags;
};

static const struct step steps[] = {
	{ IBV_WR_SEND, 8, 1 },
	{ IBV_WR_SEND, 0, 0 },
	{ IBV_WR_SEND, 50, 2, IBV_SEND_SOLICITED },
	{ IBV_WR_SEND, 900, 3, IBV_SEND_FENCE },
	{ IBV_WR_SEND, 12, 1, IBV_SEND_INLINE },
	{ IBV_WR_SEND_WITH_IMM, 32, 1 },
	{ IBV_WR_SEND_WITH_IMM, INLINE_SIZE, 3, IBV_SEND_INLINE },
	{ IBV_WR_RDMA_WRITE, 700, 3 },
	{ IBV_WR_RDMA_WRITE, 61, 2, IBV_SEND_INLINE },
	{ IBV_WR_RDMA_WRITE_WITH_IMM, 0, 0 },
	{ IBV_WR_RDMA_WRITE_WITH_IMM, 300, 1, IBV_SEND_SOLICITED },
	{ IBV_WR_RDMA_READ, 30, 3 },
	{ IBV_WR_RDMA_READ, 64, 2, IBV_SEND_FENCE },
	{ IBV_WR_RDMA_READ, 800, 1 },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 1 },
	{ IBV_WR_ATOMIC_CMP_AND_SWP, 8, 1 },
	{ IBV_WR_SEND, 64, 1 },
};

static uint64_t next_id;

static void print_completion(const struct ibv_wc *wc, enum ibv_wr_opcode opcode)
{
	const bool is_receive = wc->opcode & IBV_WC_RECV;

	printf("completion %" PRIu64 " opcode=%d flags=%#x", wc->wr_id, wc->opcode, wc->wc_flags);
	if (is_receive || opcode_returns_data(opcode))
		printf(" length=%u", wc->byte_len);
	if (is_receive && wc->wc_flags & IBV_WC_WITH_IMM)
		printf(" imm=%#x", be32toh(wc->imm_data));
	printf("\n");
}

static void cut(struct ibv_sge *sges, uint32_t count, const struct endpoint *e, size_t offset,
		uint32_t length)
{
	for (uint32_t i = 0, from = 0; i < count; from += sges[i++].length)
		sges[i] = endpoint_sge(e, offset + from, (length - from) / (count - i));
}

struct flight {
	const struct step *step;
	struct request request;
	struct ibv_sge sges[SGES];
	size_t offset;
};

static void prepare(const struct pair *pair, struct flight *flight)
{
	const struct step *step = flight->step;
	struct ibv_send_wr *wr = &flight->request.wr;
	uint8_t *local = pair->a->memory + flight->offset,
		*remote = pair->b->memory + flight->offset;
	struct ibv_sge buffers[2];

	request_init(&flight->request, pair->a, step->opcode, ++next_id, flight->offset, 0);
	cut(flight->sges, step->sges, pair->a, flight->offset, step->length);
	wr->sg_list = flight->sges;
	wr->num_sge = step->sges;
	wr->send_flags |= step->flags;
	memset(local, 0, SLOT);
	memset(remote, 0, SLOT);
	fill_pattern(opcode_returns_data(step->opcode) ? remote : local, step->length, next_id);
	if (step->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		wr->wr.atomic.swap = next_id;
	if (!opcode_takes_receive(step->opcode))
		return;
	buffers[0] = endpoint_sge(pair->b, flight->offset, 20);
	buffers[1] = endpoint_sge(pair->b, flight->offset + 20, SLOT - 20);
	expect_ok(try_post_receive(pair->b, next_id, buffers, ARRAY_SIZE(buffers)));
}

static void land(const struct pair *pair, const struct flight *flight)
{
	const struct ibv_send_wr *wr = &flight->request.wr;
	const struct endpoint *destination = opcode_returns_data(wr->opcode) ? pair->a : pair->b;
	const size_t header = pair->a->qp->qp_type == IBV_QPT_UD ? GRH_SIZE : 0;
	struct ibv_wc wc = expect_sent(pair->a, wr->wr_id);

	print_completion(&wc, wr->opcode);
	if (opcode_takes_receive(wr->opcode)) {
		wc = expect_received(pair->b, wr->wr_id);
		assert_int_equal(wc.qp_num, pair->b->qp->qp_num);
		print_completion(&wc, wr->opcode);
	}
	/* Nothing tells when an unreliable write has landed. */
	if (wr->opcode != IBV_WR_RDMA_WRITE || pair->a->qp->qp_type != IBV_QPT_UC)
		expect_pattern(destination->memory + flight->offset + header, flight->step->length,
			       wr->wr_id);
}

static void run_batch(const struct pair *pair, const struct step **chosen, size_t count)
{
	struct flight flights[DEPTH - 1];

	for (size_t i = 0; i < count; i++) {
		flights[i] = (struct flight){ .step = chosen[i],
					      .offset = next_id % (DEFAULT_SIZE / SLOT) * SLOT };
		prepare(pair, &flights[i]);
		if (i)
			flights[i - 1].request.wr.next = &flights[i].request.wr;
	}
	expect_ok(pair_try_post(pair, &flights->request.wr));
	for (size_t i = 0; i < count; i++)
		land(pair, &flights[i]);
}

/* Each step alone, which goes through BlueFlame, and then in batches, which ring. */
static void run_steps(const struct pair *pair, uint64_t operations)
{
	static const size_t batch_sizes[] = { 1, 3, DEPTH - 1, 2, 1, 5 };
	const struct step *batch[DEPTH - 1];
	size_t count = 0;

	printf("type %d, send_ops %d: %u sends of %u SGEs or %u bytes\n", pair->a->qp->qp_type,
	       !!pair->builder, pair->a->cap.max_send_wr, pair->a->cap.max_send_sge,
	       pair->a->cap.max_inline_data);
	for (size_t round = 0; round < ARRAY_SIZE(batch_sizes); round++)
		for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
			if (operations & UINT64_C(1) << steps[i].opcode)
				batch[count++] = &steps[i];
			if (count >= batch_sizes[round]) {
				run_batch(pair, batch, count);
				count = 0;
			}
		}
}

static void post_and_print(const struct pair *pair, struct ibv_send_wr *wr)
{
	expect_ok(pair_try_post(pair, wr));
	for (; wr; wr = wr->next) {
		struct ibv_wc wc = expect_sent(pair->a, wr->wr_id);

		print_completion(&wc, wr->opcode);
	}
}

/* a lends a window, and b writes through it. */
static void use_window(const struct pair *pair, uint64_t address, uint32_t rkey)
{
	struct request request;

	fill_pattern(pair->b->memory, 100, ++next_id);
	request_init(&request, pair->b, IBV_WR_RDMA_WRITE, next_id, 0, 100);
	request_aim(&request, address, rkey);
	request_post(&request, pair->b);
	expect_sent(pair->b, next_id);
	expect_pattern(pair->a->memory + SLOT, 100, next_id);
}

static void run_windows(const struct pair *pair)
{
	struct endpoint *a = pair->a;
	const struct ibv_mw_bind_info range = { a->mr, (uintptr_t)a->memory + SLOT, SLOT,
						REMOTE_ACCESS };
	struct ibv_mw *first = own(ibv_alloc_mw(a->pd, IBV_MW_TYPE_1));
	struct ibv_mw *second = own(ibv_alloc_mw(a->pd, IBV_MW_TYPE_2));
	struct ibv_mw_bind bind = { ++next_id, IBV_SEND_SIGNALED, range };
	struct request binding, after;

	expect_ok(ibv_bind_mw(a->qp, first, &bind));
	expect_sent(a, bind.wr_id);
	use_window(pair, range.addr, first->rkey);
	bind.bind_info = (struct ibv_mw_bind_info){ 0 };
	expect_ok(ibv_bind_mw(a->qp, first, &bind));
	expect_sent(a, bind.wr_id);

	for (int round = 0; round < 12; round++) {
		const uint32_t rkey = ibv_inc_rkey(second->rkey);

		request_init(&binding, a, IBV_WR_BIND_MW, ++next_id, 0, 0);
		request_init(&after, a, IBV_WR_RDMA_WRITE, ++next_id, 0, 8);
		binding.wr.bind_mw = (typeof(binding.wr.bind_mw)){ second, rkey, range };
		if (round % 3 == 1)
			binding.wr.bind_mw.bind_info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
		binding.wr.next = round % 2 ? &after.wr : NULL;
		post_and_print(pair, &binding.wr);
		second->rkey = rkey;
		use_window(pair, round % 3 == 1 ? 0 : range.addr, rkey);

		request_init(&after, round % 4 ? a : pair->b,
			     round % 4 ? IBV_WR_LOCAL_INV : IBV_WR_SEND_WITH_INV, ++next_id, 0, 0);
		after.wr.invalidate_rkey = rkey;
		if (round % 4) {
			post_and_print(pair, &after.wr);
			continue;
		}
		post_receive(a, next_id, 0, 8);
		post_and_print(
			&(struct pair){ .a = pair->b, .builder = ibv_qp_to_qp_ex(pair->b->qp) },
			&after.wr);
		assert_int_equal(expect_received(a, next_id).invalidated_rkey, rkey);
	}
}

/* The entries alone, on the transports whose peers run_windows() cannot drive. */
static void bind_and_invalidate(const struct pair *pair)
{
	struct ibv_mw *window = own(ibv_alloc_mw(pair->a->pd, IBV_MW_TYPE_2));
	const struct ibv_mw_bind_info range = { pair->a->mr, (uintptr_t)pair->a->memory, SLOT,
						IBV_ACCESS_REMOTE_WRITE };
	struct request request;

	request_init(&request, pair->a, IBV_WR_BIND_MW, ++next_id, 0, 0);
	request.wr.bind_mw =
		(typeof(request.wr.bind_mw)){ window, ibv_inc_rkey(window->rkey), range };
	post_and_print(pair, &request.wr);
	request_init(&request, pair->a, IBV_WR_LOCAL_INV, ++next_id, 0, 0);
	request.wr.invalidate_rkey = ibv_inc_rkey(window->rkey);
	post_and_print(pair, &request.wr);
}

static void run_transport(struct ibv_pd *pd, enum ibv_qp_type type, uint64_t operations,
			  bool use_builder)
{
	struct pair pair =
		PAIR(.pd = pd, .type = type, .depth = DEPTH, .sges = SGES,
		     .inline_size = INLINE_SIZE, .send_ops = use_builder ? operations : 0,
		     .extra_access = IBV_ACCESS_MW_BIND, .signal_all = use_builder);

	run_steps(&pair, operations);
	if (type == IBV_QPT_RC)
		run_windows(&pair);
	else if (operations & IBV_QP_EX_WITH_BIND_MW)
		bind_and_invalidate(&pair);
	/* On rdma-core it holds a doorbell register, which would change those of later QPs. */
	if (type == IBV_QPT_XRC_SEND)
		cleanup_now(pair.b->qp);
}

static void run_wide_entries_and_srq(struct ibv_pd *pd)
{
	struct ibv_cq *send_cq = ibv_cq_ex_to_cq(wide_cq(pd->context, 15, IBV_WC_STANDARD_FLAGS));
	struct ibv_cq *recv_cq = ibv_cq_ex_to_cq(wide_cq(pd->context, 15, IBV_WC_STANDARD_FLAGS));
	struct pair pair =
		PAIR(.pd = pd, .depth = DEPTH, .sges = SGES, .inline_size = INLINE_SIZE,
		     .send_cq = send_cq, .recv_cq = recv_cq, .with_srq = true, .signal_all = true);

	run_steps(&pair, SEND_OPS | WRITE_OPS | FETCH_OPS);
	expect_ok(ibv_resize_cq(send_cq, 100));
	expect_ok(ibv_resize_cq(recv_cq, 7));
	run_steps(&pair, SEND_OPS | FETCH_OPS);
	expect_ok(ibv_modify_srq(pair.b->srq, &(struct ibv_srq_attr){ .srq_limit = 0 },
				 IBV_SRQ_LIMIT));
}

static void run_events_and_reset(struct ibv_pd *pd)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = pd, .td = own(ibv_alloc_td(pd->context, &(struct ibv_td_init_attr){ 0 }))
	};
	struct pair pair = PAIR(.pd = own(ibv_alloc_parent_domain(pd->context, &attr)),
				.depth = DEPTH, .sges = SGES, .with_channel = true);
	const struct step *solicited = &steps[2];
	struct ibv_cq *cq;
	void *cq_context;

	for (int round = 0; round < 6; round++) {
		expect_ok(ibv_req_notify_cq(pair.b->recv_cq, round % 2));
		run_batch(&pair, &solicited, 1);
		expect_ok(ibv_get_cq_event(pair.b->channel, &cq, &cq_context));
		ibv_ack_cq_events(cq, 1);
	}
	endpoint_enter(pair.a, IBV_QPS_RESET);
	endpoint_enter(pair.b, IBV_QPS_RESET);
	endpoint_connect(pair.a, pair.b);
	run_batch(&pair, &solicited, 1);
	printf("state %d\n", qp_state(pair.a->qp));
}

static void print_sizes(struct ibv_pd *pd, enum ibv_qp_type type, struct ibv_qp_cap cap)
{
	struct ibv_cq *cq = own(ibv_create_cq(pd->context, cap.max_send_wr + 1, NULL, NULL, 0));
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = cap, .qp_type = type
	};
	struct ibv_qp *qp = own(ibv_create_qp(pd, &init));
	struct mlx5dv_qp layout = qp_layout(qp);

	printf("sizes cq=%d sq=%u,%u,%u rq=%u,%u rings=%ux%u,%ux%u at %td blueflame=%u\n", cq->cqe,
	       init.cap.max_send_wr, init.cap.max_send_sge, init.cap.max_inline_data,
	       init.cap.max_recv_wr, init.cap.max_recv_sge, layout.sq.wqe_cnt, layout.sq.stride,
	       layout.rq.wqe_cnt, layout.rq.stride, (char *)layout.sq.buf - (char *)layout.rq.buf,
	       layout.bf.size);
	cleanup_now(qp);
	cleanup_now(cq);
}

static void run_sizes(struct ibv_pd *pd)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct random random = { 1 };

	for (size_t i = 0; i < 24; i++) {
		struct ibv_qp_cap cap;

		cap.max_send_wr = 1 + random_below(&random, 1 << i / 3);
		cap.max_recv_wr = random_below(&random, 1 << i / 3);
		cap.max_send_sge = 1 + random_below(&random, 16);
		cap.max_recv_sge = random_below(&random, 17);
		cap.max_inline_data = i % 2 ? random_below(&random, 300) : 0;
		print_sizes(pd, types[i % ARRAY_SIZE(types)], cap);
	}
}

static void run_pacing_entries(struct ibv_context *context)
{
	const __be32 rate[12] = { htobe32(1000), htobe32(9000), htobe32(1500) };
	struct mlx5dv_pp *entries[3];

	entries[0] = mlx5dv_pp_alloc(context, sizeof(rate), rate, 0);
	entries[1] = mlx5dv_pp_alloc(context, sizeof(rate[0]), rate, 0);
	entries[2] =
		mlx5dv_pp_alloc(context, sizeof(rate), rate, MLX5DV_PP_ALLOC_FLAGS_DEDICATED_INDEX);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		assert_non_null(entries[i]);
		printf("pacing index=%u\n", entries[i]->index);
		mlx5dv_pp_free(entries[i]);
	}
}

/* The model refuses, but its trace has the commands. features.c plays an adapter that agrees. */
static void ask_for_atomic_views(struct ibv_context *context)
{
	struct ibv_dm *dm = own(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 64 }));

	for (uint8_t operation = 0; operation < 2; operation++)
		expect_null(mlx5dv_dm_map_op_addr(dm, operation), EOPNOTSUPP);
}

int main(void)
{
	const uint64_t reliable = SEND_OPS | WRITE_OPS | FETCH_OPS | KEY_OPS;
	struct ibv_pd *pd;
	Dl_info library;

	abort_on_failure();
	dladdr(dlsym(RTLD_DEFAULT, "mlx5dv_query_device"), &library);
	printf("%s\n", library.dli_fname);
	if (getenv("ONLY_OFFLOADS")) {
		claim_offloads();
		run_raw_packets(own(ibv_alloc_pd(device_open())));
		return cleanup_all(NULL);
	}
	if (getenv("ONLY_FIRMWARE")) {
		run_firmware_features();
		return cleanup_all(NULL);
	}
	if (getenv("ONLY_KEYS")) {
		run_key_configuration();
		run_tag_matching();
		return cleanup_all(NULL);
	}
	pd = own(ibv_alloc_pd(device_open()));

	run_sizes(pd);
	for (int use_builder = 0; use_builder <= 1; use_builder++) {
		run_transport(pd, IBV_QPT_RC, reliable, use_builder);
		run_transport(pd, IBV_QPT_UC, SEND_OPS | WRITE_OPS | KEY_OPS, use_builder);
		run_transport(pd, IBV_QPT_UD, SEND_OPS, use_builder);
		run_transport(pd, IBV_QPT_XRC_SEND, reliable, use_builder);
	}
	run_transport(pd, IBV_QPT_DRIVER, reliable, true);
	run_wide_entries_and_srq(pd);
	run_events_and_reset(pd);
	run_pacing_entries(pd->context);
	ask_for_atomic_views(pd->context);
	if (port_attributes(pd->context).link_layer == IBV_LINK_LAYER_ETHERNET) {
		run_raw_packets(pd);
		run_receive_scaling(pd);
		run_steering(pd);
	}
	return cleanup_all(NULL);
}
