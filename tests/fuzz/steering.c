// SPDX-License-Identifier: BSD-2-Clause
/*
 * Fuzzes flow steering on the mlx5 model: the firmware's commands, ibv_create_flow()'s specs, and
 * the frames that then meet those rules. Each starts valid. The first table of each direction gets
 * all.
 */
#include "tests/mlx5/steering.h"
#include "input.h"

enum {
	STEP_CREATE,
	STEP_MODIFY,
	STEP_DESTROY,
	STEP_SPECS,
	STEP_FRAME,
	STEP_KINDS
};

/* In an order in which each can depend on those before it. */
enum kind {
	FLOW_TABLE,
	GROUP,
	CHANGES,
	REFORMAT,
	COUNTER,
	SAMPLER,
	ENTRY,
	KINDS
};

enum {
	SLOTS = 24,
	COMMAND_SIZE = 1024,
	LIST_AT = 0x340 * 8,
};

struct command {
	uint8_t bytes[COMMAND_SIZE];
	uint16_t size;
};

static struct endpoint *sender, *taker;
static struct mlx5dv_flow_match_parameters *any;
static struct mlx5dv_flow_matcher *roots[2];
static uint32_t tir;

static struct scene {
	struct slot {
		struct mlx5dv_devx_obj *object;
		struct command made_by;
	} slots[SLOTS];
	struct ibv_flow *flows[SLOTS + 2];
	size_t count, flow_count;
	struct side {
		uint32_t newest[KINDS], older_table, entries;
		uint8_t level;
	} sides[2];
} scene;

void target_start(void)
{
	struct mlx5dv_qp layout = { .comp_mask = MLX5DV_QP_MASK_RAW_QP_HANDLES };

	sender = raw_station(NULL);
	taker = raw_station(NULL);
	any = MATCH_ANY;
	for (int egress = 0; egress < 2; egress++)
		roots[egress] = flow_matcher(taker->context, egress, 8, 0, any);
	expect_ok(mlx5dv_init_obj(&(struct mlx5dv_obj){ .qp = { taker->qp, &layout } },
				  MLX5DV_OBJ_QP));
	tir = layout.tirn;
	cleanup_forget_all();
}

/* The variant has a bit for each of several actions. */
static void write_entry(uint8_t *in, const struct side *side, bool egress, unsigned int variant)
{
	const bool counts = side->newest[COUNTER];
	const bool jumps = variant & 1 && side->older_table;
	const bool samples = variant & 2 && side->newest[SAMPLER];
	unsigned int action = counts ? 0x8 : 0, items = 0;

	if (variant & 4)
		action |= egress ? 0x100 : 0xa0; /* push; or decap and pop */
	if (variant & 8)
		action |= (side->newest[CHANGES] ? 0x40 : 0) | (side->newest[REFORMAT] ? 0x10 : 0);
	if (jumps)
		_devx_set(in, 1 << 24 | side->older_table, LIST_AT + 64 * items++, 32);
	if (samples)
		_devx_set(in, 6 << 24 | side->newest[SAMPLER], LIST_AT + 64 * items++, 32);
	if (!egress)
		_devx_set(in, 2 << 24 | tir, LIST_AT + 64 * items++, 32);
	_devx_set(in, side->newest[COUNTER], LIST_AT + 64 * items, 32);
	_devx_set(in, 1, 0xc0, 1); /* it ignores levels */
	_devx_set(in, side->entries, 0x100, 32);
	_devx_set(in, 0x81000005, 0x200, 32);
	_devx_set(in, side->newest[GROUP], 0x220, 32);
	_devx_set(in, action | (items ? 0x4 : 0x1), 0x270, 16);
	_devx_set(in, items, 0x288, 24);
	_devx_set(in, counts, 0x2a8, 24);
	_devx_set(in, side->newest[REFORMAT], 0x2c0, 32);
	_devx_set(in, side->newest[CHANGES], 0x2e0, 32);
}

static struct command creation(enum kind kind, bool egress, unsigned int variant)
{
	static const uint16_t opcodes[KINDS] = { 0x930, 0x933, 0x940, 0x93d, 0x939, 0xa00, 0x936 };
	const struct side *side = &scene.sides[egress];
	struct command command = { .size = COMMAND_SIZE };
	uint8_t *in = command.bytes;

	_devx_set(in, opcodes[kind], 0, 16);
	if (kind == FLOW_TABLE || kind == GROUP || kind == ENTRY) {
		_devx_set(in, egress, 0x80, 8);
		_devx_set(in, side->newest[FLOW_TABLE], 0xa8, 24);
	}
	if (kind == FLOW_TABLE) {
		_devx_set(in, 0xc0000008 | (100 + side->level) << 16, 0xc0, 32); /* 256 entries */
	} else if (kind == GROUP) {
		_devx_set(in, side->entries, 0xe0, 32);
		_devx_set(in, side->entries + 3, 0x120, 32);
		_devx_set(in, 0x1f, 0x1f8, 8);
		_devx_set(in, variant, 0x200 + 0xf0, 16);
	} else if (kind == CHANGES) {
		_devx_set(in, egress << 24 | 3, 0x60, 32);
		for (unsigned int i = 0; i < 3; i++)
			_devx_set64(in,
				    (uint64_t)((i + 1) << 12 | (1 + variant + 4 * i)) << 48 |
					    0x510000,
				    0x80 + 64 * i);
	} else if (kind == REFORMAT) {
		_devx_set(in, egress ? (2 + variant % 2 * 2) << 24 | TUNNEL_SIZE : 3 << 24 | 14,
			  0xe0, 32);
		write_tunnel(in + 34, 1, 0);
	} else if (kind == SAMPLER) {
		_devx_set(in, 0x20, 0x30, 16);
		_devx_set64(in, UINT64_C(1) << 32 | (1 + variant), 0xc0);
		_devx_set(in, side->older_table, 0x108, 24);
		_devx_set(in, side->newest[FLOW_TABLE], 0x128, 24);
	} else if (kind == ENTRY) {
		write_entry(in, side, egress, variant);
	}
	return command;
}

static void spoil(struct command *command, struct bytes changes)
{
	bytes_spoil(command, sizeof(*command), changes);
	command->size = MIN(command->size, COMMAND_SIZE);
}

static void expect_explained(bool failed)
{
	check(!failed || *diagnostics_rule(), "a command failed with no diagnostic: %m");
}

static void keep_flow(struct ibv_flow *flow)
{
	expect_explained(!flow);
	if (flow)
		scene.flows[scene.flow_count++] = flow;
}

static void create_object(uint8_t choice, struct bytes changes)
{
	const enum kind kind = choice % 8 % KINDS;
	const bool egress = choice & 8;
	struct side *side = &scene.sides[egress];
	struct slot *slot = &scene.slots[scene.count];
	uint8_t out[16];

	slot->made_by = creation(kind, egress, choice >> 4);
	spoil(&slot->made_by, changes);
	slot->object = mlx5dv_devx_obj_create(taker->context, slot->made_by.bytes,
					      slot->made_by.size, out, sizeof(out));
	expect_explained(!slot->object);
	if (!slot->object)
		return;
	scene.count++;
	side->entries += kind == ENTRY;
	if (kind == FLOW_TABLE) {
		side->older_table = side->newest[FLOW_TABLE];
		_devx_set(slot->made_by.bytes, _devx_get(out, 0x48, 24), 0xa8, 24);
		if (!side->level++)
			keep_flow(TRY_FLOW(roots[egress], any, DO(DEST_DEVX, .obj = slot->object)));
	}
	side->newest[kind] = _devx_get(out, 0x40, 32);
}

/* A table misses to the newest. Anything else is set again, as an entry can be. */
static void modify_object(const struct slot *slot, struct bytes changes)
{
	struct command command = slot->made_by;
	uint8_t *in = command.bytes, out[16];

	if (_devx_get(in, 0, 16) == 0x930) {
		_devx_set(in, 0x93c, 0, 16);
		_devx_set(in, 1, 0x70, 16);
		_devx_set(in, 1, 0xc4, 4);
		_devx_set(in, scene.sides[in[0x10] % 2].newest[FLOW_TABLE], 0xe8, 24);
	} else {
		_devx_set(in, 1, 0x30, 16);
		_devx_set(in, 0xf, 0xd8, 8);
	}
	spoil(&command, changes);
	expect_explained(mlx5dv_devx_obj_modify(slot->object, in, command.size, out, sizeof(out)));
}

/* Only the filters change. The uverbs targets have the specs' own headers. */
static void add_specs(uint8_t choice, struct bytes changes)
{
#define SPEC(type, name)                                                                           \
	{                                                                                          \
		IBV_FLOW_SPEC_##type, sizeof(struct ibv_flow_spec_##name)                          \
	}
	static const struct {
		uint32_t type;
		uint16_t size;
	} specs[] = { SPEC(ETH, eth),	  SPEC(IPV4_EXT, ipv4_ext), SPEC(IPV6, ipv6),
		      SPEC(UDP, tcp_udp), SPEC(TCP, tcp_udp),	    SPEC(VXLAN_TUNNEL, tunnel),
		      SPEC(GRE, gre),	  SPEC(MPLS, mpls) };
	const uint8_t inner = bytes_take(&changes, 1), options = bytes_take(&changes, 1);
	struct {
		struct ibv_flow_attr attr;
		uint8_t specs[256];
	} rule = { { .type = options % 4,
		     .priority = options >> 4,
		     .port = TEST_PORT,
		     .flags = options >> 1 & 6 } };
	uint8_t *next = rule.specs;

	bytes_spoil(rule.specs, sizeof(rule.specs), changes);
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		uint32_t type = specs[i].type | (inner >> i & 1 ? IBV_FLOW_SPEC_INNER : 0);

		if (!(choice >> i & 1))
			continue;
		memcpy(mempcpy(next, &type, sizeof(type)), &specs[i].size, sizeof(specs[i].size));
		next += specs[i].size;
		rule.attr.num_of_specs++;
	}
	rule.attr.size = next - (uint8_t *)&rule;
	keep_flow(ibv_create_flow(taker->qp, &rule.attr));
}

/* The frame's first header chooses its tunnel. An inner frame follows as if that were VXLAN. */
static void send_frame(uint8_t choice, struct bytes changes)
{
	static const struct {
		uint8_t protocol;
		uint16_t port;
	} kinds[] = { { IPPROTO_UDP, 4789 }, { IPPROTO_UDP, 4790 }, { IPPROTO_UDP, 6081 },
		      { IPPROTO_UDP, 6635 }, { IPPROTO_UDP, 4791 }, { IPPROTO_GRE, 0x6558 },
		      { IPPROTO_IPIP },	     { IPPROTO_TCP } };
	struct endpoint *e = choice & 0x20 ? taker : sender;
	const size_t offset = e->size - FRAME_MAX;
	uint8_t *bytes = e->memory + offset;
	uint32_t length =
		frame_write(bytes, FRAME(.vlan = choice & 8, .source = choice & 0x10 ? "::1" : NULL,
					 .target = choice & 0x10 ? "::2" : NULL,
					 .protocol = kinds[choice % 8].protocol,
					 .target_port = kinds[choice % 8].port, .payload_size = 8));
	struct request request;
	struct ibv_wc wc;

	memset(bytes + length - 8, 0, 8);
	length += frame_write(bytes + length, FRAME(.protocol = IPPROTO_TCP, .payload_size = 8));
	bytes_spoil(bytes, length, (struct bytes){ changes.data, changes.size / 3 * 3 });
	if (changes.size % 3)
		length = MAX(length - changes.data[changes.size - 1] % length, FRAME_IP_AT);
	request_init(&request, e, IBV_WR_SEND, 1, offset, length);
	request_post(&request, e);
	expect_sent(e, 1);
	while (ibv_poll_cq(taker->recv_cq, 1, &wc) == 1)
		post_receive(taker, 0, 0, FRAME_MAX);
}

static void run_step(struct step step)
{
	struct slot *slot = &scene.slots[step.choice % MAX(scene.count, 1)];
	unsigned int kind = step.kind % STEP_KINDS;

	diagnostics_mark();
	if (kind == STEP_CREATE && scene.count < SLOTS)
		create_object(step.choice, step.body);
	else if (kind == STEP_SPECS && scene.flow_count < SLOTS)
		add_specs(step.choice, step.body);
	else if (kind == STEP_FRAME)
		send_frame(step.choice, step.body);
	else if (kind == STEP_MODIFY && slot->object)
		modify_object(slot, step.body);
	else if (kind == STEP_DESTROY && slot->object && !mlx5dv_devx_obj_destroy(slot->object))
		slot->object = NULL;
}

/* A modification may have made an object use a younger one, so it can take several rounds. */
void target_run(const struct step *steps, size_t count)
{
	size_t left, before = SIZE_MAX;

	memset(&scene, 0, sizeof(scene));
	for (size_t i = 0; i < count; i++)
		run_step(steps[i]);
	while (scene.flow_count)
		expect_ok(ibv_destroy_flow(scene.flows[--scene.flow_count]));
	for (; before; before = left) {
		left = 0;
		for (struct slot *slot = scene.slots + scene.count; slot-- > scene.slots;) {
			if (slot->object && !mlx5dv_devx_obj_destroy(slot->object))
				slot->object = NULL;
			left += !!slot->object;
		}
		check(left < before, "%zu objects cannot be destroyed", left);
	}
}
