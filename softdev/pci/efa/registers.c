// SPDX-License-Identifier: BSD-2-Clause
/* The function's life, its registers, and the rings that they set up. */
#include <sys/mman.h>

#include "softdev/pci/efa/device.h"

enum efa_register {
	VERSION = 0x00,
	CONTROLLER_VERSION = 0x04,
	CAPABILITIES = 0x08,
	COMMANDS_LOW = 0x10,
	COMMANDS_HIGH = 0x14,
	COMMANDS_SHAPE = 0x18,
	ANSWERS_LOW = 0x20,
	ANSWERS_HIGH = 0x24,
	ANSWERS_SHAPE = 0x28,
	COMMAND_DOORBELL = 0x2c,
	EVENTS_SHAPE = 0x34,
	EVENTS_LOW = 0x38,
	EVENTS_HIGH = 0x3c,
	EVENTS_READ = 0x40,
	INTERRUPT_MASK = 0x4c,
	CONTROL = 0x54,
	STATUS = 0x58,
	READ_REQUEST = 0x5c,
	READ_ANSWER_LOW = 0x60,
	READ_ANSWER_HIGH = 0x64,
	EQ_DOORBELL = 0x68,
};

enum {
	/* 0.1. Later ones add checksums, and commands of 128 bytes. */
	INTERFACE_VERSION = 1,
	RESET_TIMEOUT = 31, /* in tenths of a second */

	CONTROL_RESET = 0x01,
	STATUS_READY = 0x01,
	STATUS_RESETTING = 0x08,
	STATUS_FATAL = 0x20,
};

#define EQ_DOORBELL_ARM UINT32_C(0x80000000)

static uint32_t stored(const struct efa_function *efa, enum efa_register offset)
{
	return efa->registers[offset / sizeof(uint32_t)];
}

static uint64_t stored_address(const struct efa_function *efa, enum efa_register low)
{
	return (uint64_t)stored(efa, low + sizeof(uint32_t)) << 32 | stored(efa, low);
}

/* ---- Rings ---- */

static uint64_t next_entry(struct efa_ring *ring, size_t size)
{
	return ring->address + ring->count++ % ring->depth * size;
}

void efa_ring_push(struct efa_function *efa, struct efa_ring *ring, const void *entry, size_t size,
		   size_t phase_at)
{
	const size_t rest = phase_at + sizeof(uint32_t);
	const uint64_t address = next_entry(ring, size);
	struct fab_guest *guest = &efa->pci->guest;
	const char *bytes = entry;

	if (phase_at)
		fab_guest_write(guest, address, bytes, phase_at);
	fab_guest_write(guest, address + rest, bytes + rest, size - rest);
	fab_guest_write(guest, address + phase_at, bytes + phase_at, sizeof(uint32_t));
}

/* A ring that it refuses is left with no depth. */
static struct efa_ring make_ring(struct efa_function *efa, const char *name, enum efa_register low,
				 uint32_t shape)
{
	const struct efa_ring ring = { stored_address(efa, low), (uint16_t)shape,
				       .vector = shape >> 24 };
	const uint8_t entry_size = shape >> 16;

	if (entry_size != EFA_ADMIN_ENTRY_SIZE || ring.vector >= pci_efa.vectors ||
	    ring.depth != round_up_to_power_of_two(ring.depth))
		vb_explain(efa, RULE_PCI_REGISTER,
			   "the guest's %s has %u entries of %u bytes, and vector %u; it needs a "
			   "power of two of %u bytes each, and a vector below %u",
			   name, ring.depth, entry_size, ring.vector, EFA_ADMIN_ENTRY_SIZE,
			   pci_efa.vectors);
	else if (ring.address % entry_size ||
		 !fab_guest_find(&efa->pci->guest, ring.address, (uint64_t)ring.depth * entry_size))
		vb_explain(efa, RULE_PCI_DMA_FAULT,
			   "the guest's %s is at %#" PRIx64 ", which is not aligned RAM", name,
			   ring.address);
	else
		return ring;
	return (struct efa_ring){ 0 };
}

static void execute_commands(struct efa_function *efa, uint16_t produced)
{
	struct efa_ring *commands = &efa->commands;
	uint16_t waiting = produced - commands->count;

	if (!efa->answers.depth || waiting > commands->depth) {
		vb_explain(
			efa, RULE_PCI_REGISTER,
			"the admin doorbell announces %u commands; their ring holds %u, and that "
			"of the answers %u",
			waiting, commands->depth, efa->answers.depth);
		return;
	}
	for (; waiting; waiting--) {
		const bool phase = efa_ring_phase(commands);
		struct efa_admin_request request;
		struct efa_admin_answer answer;

		fab_guest_read(&efa->pci->guest, next_entry(commands, sizeof(request)), &request,
			       sizeof(request));
		answer = efa_execute(efa, &request, phase);
		answer.flags = efa_ring_phase(&efa->answers);
		efa_ring_push(efa, &efa->answers, &answer, sizeof(answer), 0);
		if (!efa->is_masked)
			pci_interrupt(efa->pci, efa->answers.vector);
	}
}

/* EFA has no events of a port. */
static void report_fault(void *cookie, enum ibv_event_type type)
{
	struct efa_async_event event = { htole16(EFA_GROUP_FATAL) };
	struct efa_function *efa = cookie;

	model_lock(&efa->adapter.model);
	if (type == IBV_EVENT_DEVICE_FATAL && efa->events.depth &&
	    efa->enabled_groups & 1 << EFA_GROUP_FATAL) {
		event.phase = htole32(efa_ring_phase(&efa->events));
		efa_ring_push(efa, &efa->events, &event, sizeof(event),
			      offsetof(struct efa_async_event, phase));
		if (!efa->is_masked)
			pci_interrupt(efa->pci, efa->events.vector);
	}
	model_unlock(&efa->adapter.model);
}

/* ---- Life ---- */

/* It is zeroed. */
static void power_on(struct efa_function *efa, struct pci_function *pci)
{
	efa->pci = pci;
	efa->is_masked = true;
	efa_adapter_open(&efa->adapter, &pci->adapter->port);
	efa->watcher.events = (struct fab_events){ report_fault, efa };
	fab_watch(pci->adapter, &efa->watcher);
}

static void power_off(struct efa_function *efa)
{
	fab_unwatch(&efa->watcher);
	efa_objects_destroy(efa);
	efa_adapter_close(&efa->adapter);
	vb_forget(efa);
}

static void reset(struct efa_function *efa)
{
	struct pci_function *pci = efa->pci;

	power_off(efa);
	/* Its pages are zero again, and its large tables take no memory until they are used. */
	fab_madvise(efa, sizeof(*efa), MADV_DONTNEED);
	power_on(efa, pci);
}

static int start(struct pci_function *pci)
{
	pci->state = fab_pages_alloc(sizeof(struct efa_function));
	if (!pci->state)
		return vb_reject(NULL, ENOMEM, RULE_OUT_OF_MEMORY, "the server is out of memory");
	power_on(pci->state, pci);
	return 0;
}

static void stop(struct pci_function *pci)
{
	power_off(pci->state);
	fab_pages_free(pci->state, sizeof(struct efa_function));
}

/* ---- Registers ---- */

static uint32_t read_register(const struct efa_function *efa, uint64_t offset)
{
	switch (offset) {
	case VERSION:
	case CONTROLLER_VERSION:
		return INTERFACE_VERSION;
	case CAPABILITIES:
		/* The driver takes no width below 32. */
		return MAX(efa->pci->guest.address_bits, 32U) << 8 | RESET_TIMEOUT << 1;
	case STATUS:
		return (stored(efa, CONTROL) & CONTROL_RESET ? STATUS_RESETTING : STATUS_READY) |
		       (fab_device_state(efa->pci->adapter).removed ? STATUS_FATAL : 0);
	default:
		return offset < sizeof(efa->registers) ? stored(efa, offset) : 0;
	}
}

/* The driver reads no register itself: it asks for the value to be written to its memory. */
static void answer_read(struct efa_function *efa, uint32_t request)
{
	const __le32 answer[] = { htole32(request), htole32(read_register(efa, request >> 16)) };
	struct efa_ring once = { stored_address(efa, READ_ANSWER_LOW), 1 };

	efa_ring_push(efa, &once, answer, sizeof(answer), 0);
}

static void set_up_events(struct efa_function *efa, uint32_t shape)
{
	const struct efa_ring ring = make_ring(efa, "ring of events", EVENTS_LOW, shape);

	model_lock(&efa->adapter.model);
	efa->events = ring;
	model_unlock(&efa->adapter.model);
}

/* False if there is no such register, or it cannot be written. */
static bool write_register(struct efa_function *efa, uint64_t offset, uint32_t value)
{
	switch (offset) {
	case COMMANDS_SHAPE:
		efa->commands = make_ring(efa, "admin queue", COMMANDS_LOW, value);
		break;
	case ANSWERS_SHAPE:
		efa->answers = make_ring(efa, "ring of admin answers", ANSWERS_LOW, value);
		break;
	case EVENTS_SHAPE:
		set_up_events(efa, value);
		break;
	case COMMAND_DOORBELL:
		execute_commands(efa, value);
		break;
	case INTERRUPT_MASK:
		model_lock(&efa->adapter.model);
		efa->is_masked = value & 1;
		model_unlock(&efa->adapter.model);
		break;
	case CONTROL:
		if (value & CONTROL_RESET)
			reset(efa);
		break;
	case READ_REQUEST:
		answer_read(efa, value);
		break;
	case EQ_DOORBELL:
		if (value & EQ_DOORBELL_ARM)
			efa_eq_arm(efa, value);
		break;
	case COMMANDS_LOW:
	case COMMANDS_HIGH:
	case ANSWERS_LOW:
	case ANSWERS_HIGH:
	case EVENTS_LOW:
	case EVENTS_HIGH:
	case EVENTS_READ:
	case READ_ANSWER_LOW:
	case READ_ANSWER_HIGH:
		break;
	default:
		return false;
	}
	efa->registers[offset / sizeof(uint32_t)] = value;
	return true;
}

static void read_bar(struct pci_function *pci, unsigned int bar, uint64_t offset, void *zeroed,
		     size_t size)
{
	const __le32 word = htole32(read_register(pci->state, offset));

	if (bar == EFA_REGISTER_BAR && size == sizeof(word))
		memcpy(zeroed, &word, sizeof(word));
}

static void write_bar(struct pci_function *pci, unsigned int bar, uint64_t offset,
		      const void *bytes, size_t size)
{
	__le32 word;

	if (size == sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		if (bar == EFA_REGISTER_BAR ? write_register(pci->state, offset, le32toh(word))
					    : efa_ring_doorbell(pci->state, offset, word))
			return;
	}
	vb_explain(pci->state, RULE_PCI_REGISTER,
		   "the guest wrote %zu bytes at %#" PRIx64 " of BAR %u, where the device has no "
		   "register or doorbell of that size",
		   size, offset, bar);
}

const struct pci_device pci_efa = {
	.name = "efa",
	.adapter_name = "efa_0",
	.gid_table_length = 1,
	.vendor_id = EFA_VENDOR_ID,
	.device_id = EFA_PART_ID,
	.class_code = 0x020000, /* Ethernet, although it has no interface */
	.vectors = 1 + EFA_PCI_EQS,
	.bars = {
		[EFA_REGISTER_BAR] = { 16 << 10 },
		[EFA_SQ_BAR] = { (uint64_t)EFA_PCI_QPS * EFA_MAX_SQ_BYTES,
				 (uint64_t)EFA_PCI_QPS * EFA_MAX_SQ_BYTES },
		[EFA_DOORBELL_BAR] = { (uint64_t)(EFA_PCI_CQS + EFA_PCI_QPS) * EFA_PAGE },
	},
	.start = start,
	.stop = stop,
	.read = read_bar,
	.write = write_bar,
};
