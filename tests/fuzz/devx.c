// SPDX-License-Identifier: BSD-2-Clause
/* Fuzzes the mlx5 model's firmware commands and libmlx5's import blobs. Each starts valid. */
#include <sys/mman.h>

#include "input.h"
#include "tests/mlx5-devx/firmware.h"

enum {
	STEP_CREATE,
	STEP_DESTROY,
	STEP_MODIFY,
	STEP_QUERY,
	STEP_GENERAL,
	STEP_IMPORT_OBJECT,
	STEP_IMPORT_MEMORY,
	STEP_KINDS
};

/* In an order in which each can depend on those before it. */
enum kind {
	CQ,
	RMP,
	QP,
	DCT,
	MKEY,
	COUNTER,
	PD,
	KINDS
};

enum {
	SLOTS = 16,
	BLOB_ROOM = 64,
	MORE_OPCODES = 13, /* from RST2INIT_QP to INIT2INIT_QP */
};

static struct adapter adapter;
static struct mlx5dv_devx_umem *umem;
static struct mlx5dv_var *var;
static struct ibv_ah_attr path;
static struct mlx5dv_export_sizes blob_sizes;

static struct scene {
	struct slot {
		struct object object;
		enum kind kind;
	} slots[SLOTS];
	size_t count;
	uint32_t newest[KINDS];
} scene;

void target_start(void)
{
	adapter = adapter_open();
	umem = rings_make(&adapter).umem;
	var = mlx5dv_alloc_var(adapter.context, 0);
	check(var, "mlx5dv_alloc_var failed: %m");
	path = port_address(adapter.context);
	mlx5dv_get_export_sizes(&blob_sizes);
	cleanup_forget_all();
}

/* With `shares`, a QP takes an RMP's receives, and a key other keys' memory. */
static struct box creation(enum kind kind, bool shares)
{
	struct box in;

	switch (kind) {
	case CQ:
		return cq_command(&adapter, umem->umem_id);
	case RMP:
		return rmp_command(&adapter, umem->umem_id);
	case QP:
		in = qp_command(&adapter, umem->umem_id, scene.newest[CQ]);
		put(in.bytes, QPC + 172, 4, shares ? 1 << 24 | scene.newest[RMP] : 0);
		return in;
	case DCT:
		in = command(CREATE_DCT, 0);
		put(in.bytes, DCTC + 9, 3, scene.newest[CQ]);
		put(in.bytes, DCTC + 21, 3, scene.newest[RMP]);
		put(in.bytes, DCTC + 25, 3, adapter.pdn);
		put(in.bytes, DCTC + 40, 2, IBV_MTU_1024 << 8 | TEST_PORT);
		return in;
	case MKEY:
		in = mkey_command(adapter.pdn, umem->umem_id, 0, QUEUE_MEMORY);
		if (shares) { /* a free key with room for a list */
			in.bytes[MKC] |= 0x40;
			in.bytes[MKC + 2] ^= 3;
			put(in.bytes, MKC + 52, 4, 8);
		}
		return in;
	default:
		return command(kind == COUNTER ? ALLOC_FLOW_COUNTER : ALLOC_PD, 0);
	}
}

static struct box modification(const struct slot *slot, unsigned int variant)
{
	struct box in = command(RST2INIT_QP + variant % MORE_OPCODES, slot->object.number);

	if (slot->kind != QP)
		return command(slot->kind == CQ ? MODIFY_CQ : MODIFY_RMP, slot->object.number);
	in.bytes[QPC + 8] = IBV_MTU_1024 << 5 | 30;
	put(in.bytes, QPC + 21, 3, slot->object.number);
	put(in.bytes, QPC + 30, 2, path.dlid);
	memcpy(in.bytes + QPC + 40, &path.grh.dgid, sizeof(path.grh.dgid));
	in.bytes[QPC + 61] = TEST_PORT;
	return in;
}

static struct box question(const struct slot *slot)
{
	static const enum opcode queries[KINDS] = { QUERY_CQ,  QUERY_RMP,  QUERY_QP,
						    QUERY_DCT, QUERY_MKEY, QUERY_FLOW_COUNTER,
						    QUERY_QP };

	return command(queries[slot->kind], slot->object.number);
}

/* The sizes are open to change too. Returns the size of the answer. */
static size_t spoil(struct box *in, struct bytes changes)
{
	struct {
		uint8_t bytes[BOX_SIZE];
		uint16_t in_size, out_size;
	} message = { .in_size = in->size, .out_size = BOX_SIZE };

	memcpy(message.bytes, in->bytes, BOX_SIZE);
	bytes_spoil(&message, sizeof(message), changes);
	memcpy(in->bytes, message.bytes, BOX_SIZE);
	in->size = message.in_size % sizeof(in->bytes);
	return message.out_size;
}

static void expect_explained(bool failed)
{
	check(!failed || *diagnostics_rule(), "a command failed with no diagnostic: %m");
}

static uint8_t answer[UINT16_MAX];

static void create_object(uint8_t choice, struct bytes changes)
{
	enum kind kind = choice % 8 % KINDS;
	struct box in = creation(kind, choice & 8);
	size_t room = spoil(&in, changes);
	struct slot *slot = &scene.slots[scene.count];

	if (scene.count == SLOTS)
		return;
	slot->object.handle =
		mlx5dv_devx_obj_create(adapter.context, in.bytes, in.size, answer, room);
	expect_explained(!slot->object.handle);
	if (!slot->object.handle)
		return;
	slot->kind = kind;
	slot->object.number = scene.newest[kind] = get(answer, 8, 4);
	scene.count++;
}

static void use_object(struct mlx5dv_devx_obj *handle, bool modifies, struct box in,
		       struct bytes changes)
{
	size_t room = spoil(&in, changes);

	expect_explained(modifies ? mlx5dv_devx_obj_modify(handle, in.bytes, in.size, answer, room)
				  : mlx5dv_devx_obj_query(handle, in.bytes, in.size, answer, room));
}

static void ask_adapter(uint8_t choice, struct bytes changes)
{
	static const uint16_t opcodes[] = { QUERY_HCA_CAP,   QUERY_VPORT_STATE,
					    QUERY_NIC_VPORT, QUERY_ROCE_ADDRESS,
					    QUERY_HCA_VPORT, 0x10a,
					    0x80d,	     0x842 };
	struct box in = command(opcodes[choice % 8], 0);
	size_t room;

	in.bytes[7] = choice / 8; /* op_mod */
	room = spoil(&in, changes);
	expect_explained(mlx5dv_devx_general_cmd(adapter.context, in.bytes, in.size, answer, room));
}

static void import_object(const struct slot *slot, struct bytes changes)
{
	struct mlx5dv_devx_obj *twin;
	uint8_t blob[BLOB_ROOM];

	expect_ok(mlx5dv_devx_obj_export(slot->object.handle, blob));
	bytes_spoil(blob, blob_sizes.devx_obj_attrs_size, changes);
	twin = mlx5dv_devx_obj_import(adapter.context, blob);
	expect_explained(!twin);
	if (!twin)
		return;
	use_object(twin, false, question(slot), (struct bytes){ 0 });
	use_object(twin, true, modification(slot, 0), (struct bytes){ 0 });
	expect_ok(mlx5dv_devx_obj_export(twin, blob));
	mlx5dv_devx_obj_unimport(twin);
}

static void import_umem(struct bytes changes)
{
	struct mlx5dv_devx_umem *original = umem, *twin;
	uint8_t blob[BLOB_ROOM];

	expect_ok(mlx5dv_devx_umem_export(original, blob));
	bytes_spoil(blob, blob_sizes.devx_umem_attrs_size, changes);
	twin = mlx5dv_devx_umem_import(adapter.context, blob);
	expect_explained(!twin);
	if (!twin)
		return;
	umem = twin;
	create_object(MKEY, (struct bytes){ 0 });
	umem = original;
	mlx5dv_devx_umem_unimport(twin);
}

static void import_var(struct bytes changes)
{
	struct mlx5dv_var *twin;
	uint8_t blob[BLOB_ROOM];
	void *page;

	expect_ok(mlx5dv_var_export(var, blob));
	bytes_spoil(blob, blob_sizes.var_attrs_size, changes);
	twin = mlx5dv_var_import(adapter.context, blob);
	expect_explained(!twin);
	if (!twin)
		return;
	page = mmap(NULL, twin->length, PROT_WRITE, MAP_SHARED, adapter.context->cmd_fd,
		    twin->mmap_off);
	if (page != MAP_FAILED)
		munmap(page, twin->length);
	mlx5dv_var_unimport(twin);
}

/* choice has the object in its low four bits, and a variant of the command above them. */
static void run_step(struct step step)
{
	struct slot *slot = &scene.slots[step.choice % SLOTS % MAX(scene.count, 1)];
	unsigned int kind = step.kind % STEP_KINDS;

	diagnostics_mark();
	if (kind == STEP_CREATE)
		create_object(step.choice, step.body);
	else if (kind == STEP_GENERAL)
		ask_adapter(step.choice, step.body);
	else if (kind == STEP_IMPORT_MEMORY)
		(step.choice % 2 ? import_var : import_umem)(step.body);
	else if (!slot->object.handle)
		return;
	else if (kind == STEP_MODIFY)
		use_object(slot->object.handle, true, modification(slot, step.choice / SLOTS),
			   step.body);
	else if (kind == STEP_QUERY)
		use_object(slot->object.handle, false, question(slot), step.body);
	else if (kind == STEP_IMPORT_OBJECT)
		import_object(slot, step.body);
	else if (!mlx5dv_devx_obj_destroy(slot->object.handle))
		slot->object.handle = NULL;
}

void target_run(const struct step *steps, size_t count)
{
	scene = (struct scene){ 0 };
	for (size_t i = 0; i < count; i++)
		run_step(steps[i]);
	while (scene.count--)
		if (scene.slots[scene.count].object.handle)
			expect_ok(mlx5dv_devx_obj_destroy(scene.slots[scene.count].object.handle));
}
