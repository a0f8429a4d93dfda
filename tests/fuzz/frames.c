// SPDX-License-Identifier: BSD-2-Clause
/*
 * Fuzzes a frame's way through the mlx5 model: the commands on its objects, the WQE, the frame
 * itself and the receive. An input first builds the way, and then uses and changes it.
 */
#include "input.h"
#include "tests/mlx5-devx/packets.h"
#include "tests/support/frame_bytes.h"

enum {
	STEP_BUILD,
	STEP_MODIFY,
	STEP_QUERY,
	STEP_RECEIVE,
	STEP_SEND_FRAME,
	STEP_SEND_REQUEST,
	STEP_KINDS
};

/* In the order of building. */
enum part {
	RQ,
	RQT,
	TIR,
	TIS,
	SQ,
	PARTS
};

static const int creators[PARTS] = { CREATE_RQ, CREATE_RQT, CREATE_TIR, CREATE_TIS, CREATE_SQ };

enum {
	GUARD = 4096,
	REGION = 16384, /* frames leave its first half, and arrive in its second */
};

static struct adapter adapter;
static struct rings receives, sends;
static uint8_t *region;
static uint32_t domain, key;

static struct scene {
	struct object parts[PARTS];
	enum part built;
	uint32_t receive_cq, send_cq;
} scene;

void target_start(void)
{
	adapter = adapter_open();
	enable_loopback(&adapter);
	receives = rings_make(&adapter);
	sends = rings_make(&adapter);
	region = (uint8_t *)test_memory(REGION + 2 * GUARD) + GUARD;
	key = own(ibv_reg_mr(adapter.pd, region, REGION, IBV_ACCESS_LOCAL_WRITE))->lkey;
	domain = create(&adapter, command(ALLOC_TRANSPORT_DOMAIN, 0)).number;
	cleanup_forget_all();
}

static uint32_t open_cq(struct rings *rings)
{
	struct box in = cq_command(&adapter, rings->umem->umem_id);

	memset(rings->memory, 0, QUEUE_MEMORY);
	rings->sent = rings->received = 0;
	in.bytes[CQC + 1] |= 2; /* nobody reads it, so it ignores overruns */
	return create(&adapter, in).number;
}

static struct box creation(enum part part, uint8_t choice)
{
	const uint32_t rqs[] = { scene.parts[RQ].number, scene.parts[RQ].number };
	struct box in;

	switch (part) {
	case RQ:
		in = rq_command(&adapter, receives.umem->umem_id, scene.receive_cq);
		if (choice & 1) { /* 8 strides of 256 bytes */
			in.bytes[RMP_QUEUE] = 3 << 4;
			put(in.bytes, RMP_QUEUE + 38, 2, 10 << 8 | 2);
		}
		return in;
	case RQT:
		return rqt_command(rqs, ARRAY_SIZE(rqs));
	case TIR:
		return tir_command(domain, scene.parts[choice & 1 ? RQ : RQT].number,
				   !(choice & 1));
	case TIS:
		return tis_command(domain);
	default:
		return sq_command(&adapter, sends.umem->umem_id, scene.send_cq,
				  scene.parts[TIS].number);
	}
}

static void expect_explained(bool failed)
{
	check(!failed || *diagnostics_rule(), "a command failed with no diagnostic: %m");
}

static int destroy(void *object)
{
	return mlx5dv_devx_obj_destroy(object);
}

/* A spoilt command may make another kind of object, which then serves as no part. */
static void build_next(uint8_t choice, struct bytes changes)
{
	const enum part part = scene.built;
	struct box in = creation(part, choice), out = { 0 };
	struct mlx5dv_devx_obj *made;

	bytes_spoil(in.bytes, in.size, changes);
	made = mlx5dv_devx_obj_create(adapter.context, in.bytes, in.size, out.bytes, BOX_SIZE);
	expect_explained(!made);
	check(made || changes.size, "a sound command failed");
	if (made)
		cleanup_add(made, destroy, "a DevX object");
	if (!made || get(in.bytes, 0, 2) != (uint64_t)creators[part])
		return;
	scene.parts[scene.built++] = (struct object){ made, get(out.bytes, 9, 3) };
	if (part == RQ || part == SQ)
		modify(scene.parts[part],
		       state_command(creators[part], scene.parts[part].number, RST, RDY));
	if (part == TIR)
		steer_to_tir(&adapter, scene.parts[TIR]);
}

static void send_command(bool modifies, uint8_t choice, struct bytes changes)
{
	const enum part part = choice % 8 % PARTS;
	const struct object object = scene.parts[part];
	struct box in = creation(part, 0), out;

	put(in.bytes, 0, 2, creators[part] + (modifies ? TO_MODIFY : TO_QUERY));
	put(in.bytes, 9, 3, object.number);
	put(in.bytes, MODIFY_MASK, 8, choice >> 3);
	if (modifies && (part == RQ || part == SQ))
		in = state_command(creators[part], object.number, choice >> 3 & 3, choice >> 5 & 3);
	bytes_spoil(in.bytes, in.size, changes);
	expect_explained((modifies ? mlx5dv_devx_obj_modify : mlx5dv_devx_obj_query)(
		object.handle, in.bytes, in.size, out.bytes, sizeof(out.bytes)));
}

static void receive(uint8_t choice, struct bytes changes)
{
	uint8_t *wqe = receives.memory + (size_t)(receives.received % DEPTH) * RECEIVE_STRIDE;

	post_receive(&receives,
		     (struct ibv_sge){ (uintptr_t)region + REGION / 2, 32 * (choice + 1), key });
	bytes_spoil(wqe, RECEIVE_STRIDE, changes);
}

/* The model has finished with a frame once commands on both its queues have returned. */
static void send_frame(bool spoils_frame, uint8_t choice, struct bytes changes)
{
	const struct frame frame = { .vlan = choice & 1,
				     .source = choice & 2 ? "::1" : NULL,
				     .target = choice & 2 ? "::2" : NULL,
				     .protocol = choice & 4 ? IPPROTO_TCP : IPPROTO_UDP,
				     .payload_size = (choice >> 3 & 7) * (choice >> 3 & 7) * 40 };
	const struct ibv_sge where = { (uintptr_t)region, frame_write(region, &frame), key };
	uint8_t *wqe;

	if (spoils_frame)
		bytes_spoil(region, MIN(where.length, 128), changes);
	wqe = write_frame_request(&sends, scene.parts[SQ].number, choice & 0xc0, region, where);
	if (!spoils_frame)
		bytes_spoil(wqe, MLX5_SEND_WQE_BB, changes);
	ring_doorbell(&sends, wqe, 1);
	modify(scene.parts[SQ], state_command(CREATE_SQ, scene.parts[SQ].number, RDY, RDY));
	modify(scene.parts[RQ], state_command(CREATE_RQ, scene.parts[RQ].number, RDY, RDY));
}

static void run_step(struct step step)
{
	const unsigned int kind = step.kind % STEP_KINDS;

	diagnostics_mark();
	if (kind == STEP_BUILD) {
		if (scene.built < PARTS)
			build_next(step.choice, step.body);
		return;
	}
	while (scene.built < PARTS)
		build_next(0, (struct bytes){ 0 });
	if (kind == STEP_MODIFY || kind == STEP_QUERY)
		send_command(kind == STEP_MODIFY, step.choice, step.body);
	else if (kind == STEP_RECEIVE)
		receive(step.choice, step.body);
	else
		send_frame(kind == STEP_SEND_FRAME, step.choice, step.body);
}

void target_run(const struct step *steps, size_t count)
{
	scene = (struct scene){ .receive_cq = open_cq(&receives), .send_cq = open_cq(&sends) };
	for (size_t i = 0; i < count; i++)
		run_step(steps[i]);
	cleanup_all(NULL);
	expect_zeros(region - GUARD, GUARD);
	expect_zeros(region + REGION, GUARD);
}
