// SPDX-License-Identifier: BSD-2-Clause
/* Fuzzes the ConnectX function as a guest's kernel could: its commands, its BAR and its WQEs. */
#include <anyverbs/diagnostics.h>

#include "input.h"
#include "tests/mlx5-pci/driver.h"

enum {
	STEP_CREATE,
	STEP_COMMAND,
	STEP_ENTRY,
	STEP_REGISTER,
	STEP_REQUEST,
	STEP_KINDS
};

enum {
	SLOTS = 16,
	ENTRY_SIZE = 64,
	PRESENT = 3,
};

static struct driver *driver;

static struct scene {
	uint32_t numbers[SLOTS]; /* of the objects that were made, in a ring */
	size_t count;
	uint32_t rmp, xrcd, key;
	uint16_t user;
	bool is_unsound; /* the command queue may have been moved, or may be written over */
	struct queue qps[2];
} scene;

void target_start(void)
{
}

static struct box receive_queue_command(bool is_xrc, uint64_t ring)
{
	struct box in = command(is_xrc ? CREATE_XRC_SRQ : CREATE_RMP, 0);

	put(in.bytes, LIST_AT, 8, ring);
	if (is_xrc) {
		put(in.bytes, 20, 4, 1 << 24 | scene.xrcd);
		put(in.bytes, 25, 3, driver->cq.number);
		put(in.bytes, 41, 3, driver->pd);
		put(in.bytes, 56, 8, ring + PAGE);
		return in;
	}
	in.bytes[33] = 0x10; /* ready */
	put(in.bytes, 89, 3, driver->pd);
	put(in.bytes, 96, 8, ring + PAGE);
	in.bytes[113] = 5; /* the stride */
	return in;
}

static struct box creation(unsigned int kind)
{
	static const uint8_t services[] = { SERVICE_RC, 1, 2, 3, 5, 7, 8, SERVICE_UMR };
	static const enum opcode plain[] = { ALLOC_PD, ALLOC_UAR, CREATE_UCTX };
	const uint64_t ring = take_pages(driver, 2);
	struct box in = command(CREATE_DCT, 0);

	switch (kind % 8) {
	case 0:
		return qp_command(driver, ring, services[kind / 8 % ARRAY_SIZE(services)]);
	case 1:
		return kind & 8 ? cq_command(driver, ring) : eq_command(driver, ring, UINT32_MAX);
	case 2:
		return key_command(driver->pd, kind / 8 % 4, kind & 32 ? 4 : 8);
	case 3:
		return umem_command(ring);
	case 4:
		return receive_queue_command(kind & 8, ring);
	case 5:
		put(in.bytes, 25, 3, driver->cq.number);
		put(in.bytes, 37, 3, scene.rmp);
		put(in.bytes, 41, 3, driver->pd);
		put(in.bytes, 56, 2, IBV_MTU_1024 << 8 | 1);
		return in;
	default:
		return command(plain[kind / 8 % ARRAY_SIZE(plain)], 0);
	}
}

static uint64_t count_diagnostics(void)
{
	return vb_last_diagnostic() ? vb_last_diagnostic()->serial : 0;
}

/* The sizes are open to change too. Gives whether it succeeded. */
static bool send_spoiled(struct box in, struct bytes changes)
{
	const uint64_t before = count_diagnostics();
	struct {
		uint8_t bytes[BOX_SIZE];
		uint16_t in_size, out_size;
	} message = { .in_size = in.size, .out_size = BOX_SIZE };

	memcpy(message.bytes, in.bytes, BOX_SIZE);
	bytes_spoil(&message, sizeof(message), changes);
	memcpy(in.bytes, message.bytes, BOX_SIZE);
	in.size = message.in_size;
	command_post(driver, &in, message.out_size);
	if (!command_ring(driver) && !driver->out.bytes[0])
		return true;
	check(count_diagnostics() != before || scene.is_unsound,
	      "a command failed with no diagnostic");
	return false;
}

static void create_object(uint8_t choice, struct bytes changes)
{
	if (send_spoiled(for_user(creation(choice % 128), choice & 128 ? scene.user : 0), changes))
		scene.numbers[scene.count++ % SLOTS] = get(driver->out.bytes, 9, 3);
}

/* Any opcode, with a QP's context. The body starts with the opcode. */
static void use_object(uint8_t choice, struct bytes changes)
{
	const enum opcode opcode = bytes_take(&changes, 2) % 0xb00;
	struct box in = qp_step(driver, opcode, scene.numbers[choice % SLOTS]);

	if (choice & 64)
		in = command(opcode, scene.numbers[choice % SLOTS]);
	send_spoiled(for_user(in, choice & 128 ? scene.user : 0), changes);
}

static void spoil_entry(uint8_t choice, struct bytes changes)
{
	static const uint64_t places[] = { ENTRY_AT, INPUT_AT + 560, OUTPUT_AT + 560 };
	const struct box in = command(QUERY_HCA_CAP, 0);

	scene.is_unsound = true;
	command_post(driver, &in, BOX_SIZE);
	bytes_spoil(driver->ram + places[choice % ARRAY_SIZE(places)], ENTRY_SIZE, changes);
	command_ring(driver);
}

static void touch_register(uint8_t choice, struct bytes body)
{
	const uint64_t page = choice & 2 ? driver->uar : bytes_take(&body, 2) % 8192;
	const uint64_t offset = page * PAGE + bytes_take(&body, 2) % PAGE;
	uint8_t bytes[WQE_ROOM];
	const size_t size = MIN(body.size, sizeof(bytes));

	scene.is_unsound = true;
	if (size)
		memcpy(bytes, body.data, size);
	pci_bar_access(&driver->function, 0, offset, bytes, size, choice & 1);
}

static void post_request(uint8_t choice, struct bytes changes)
{
	const uint64_t page = take_pages(driver, 2);
	struct queue *qp = &scene.qps[choice % 2];
	struct wqe wqe =
		choice & 2 ? umr_wqe(scene.key, driver->pd, page | PRESENT, (page + PAGE) | PRESENT)
			   : write_wqe(driver->bus_key, page, scene.key, PAGE - 100, 200);

	scene.is_unsound = true;
	wqe_address(qp, &wqe);
	bytes_spoil(&wqe, sizeof(wqe), changes);
	wqe_post(driver, qp, &wqe, driver->uar);
}

void target_run(const struct step *steps, size_t count)
{
	static void (*const actions[STEP_KINDS])(uint8_t, struct bytes) = {
		create_object, use_object, spoil_entry, touch_register, post_request
	};

	driver = driver_start();
	scene = (struct scene){ .user = create(driver, command(CREATE_UCTX, 0)),
				.xrcd = create(driver, command(ALLOC_XRCD, 0)),
				.key = create(driver, key_command(driver->pd, KEY_OF_PAGES, 1))
				       << 8 };
	scene.rmp = create(driver, receive_queue_command(false, take_pages(driver, 2)));
	scene.qps[0] = qp_start(driver, qp_command(driver, take_pages(driver, 2), SERVICE_RC));
	scene.qps[1] = qp_start(driver, qp_command(driver, take_pages(driver, 2), SERVICE_UMR));
	memcpy(scene.numbers,
	       (uint32_t[]){ scene.qps[0].number, scene.qps[1].number, scene.rmp, scene.key >> 8,
			     driver->cq.number, driver->eq.number, driver->pd, driver->uar },
	       (scene.count = 8) * sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
		actions[steps[i].kind % STEP_KINDS](steps[i].choice, steps[i].body);
}
