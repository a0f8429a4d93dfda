// SPDX-License-Identifier: BSD-2-Clause
/* Event queues, through which the adapter tells the driver of all that happens, and interrupts. */
#include "softdev/pci/mlx5/connectx.h"

enum {
	EQC_LOG_SIZE = FIELD(0xe3, 5),
	EQC_UAR = FIELD(0xe8, 24),
	EQC_VECTOR = FIELD(0x134, 12),
	EQC_LOG_PAGE_SIZE = FIELD(0x143, 5),
	EQ_IN_EVENTS = FIELD(0x2c0, 64),
	EQE_LAP = FIELD(0x1ff, 1),
};

int connectx_create_eq(struct fw_command *command)
{
	static const struct fw_rule rules[] = {
		{ "log_eq_size", EQC_LOG_SIZE, 0, LOG_MAX_EQ_DEPTH },
		{ "intr", EQC_VECTOR, 0, VECTORS - 1 },
		{ 0 },
	};
	const uint8_t *in = command->in;
	struct connectx *device = connectx_command_of(command)->device;
	struct connectx_eq eq = { .depth = UINT32_C(1) << field_get(in, EQC_LOG_SIZE),
				  .uar = field_get(in, EQC_UAR),
				  .vector = field_get(in, EQC_VECTOR),
				  .events = field_get(in, EQ_IN_EVENTS) };
	const struct fw_pages pages = {
		.list = in + CREATE_SIZE,
		.count = (command->in_length - CREATE_SIZE) / sizeof(uint64_t),
		.shift = FW_LOG_PAGE + field_get(in, EQC_LOG_PAGE_SIZE),
		.length = (uint64_t)eq.depth * EQE_SIZE,
	};
	struct connectx_command kernel = { .device = device };
	int err = fw_check_fields(command, in, rules);

	/* Even an EQ that contexts share has the kernel's own UAR. */
	if (!err && !connectx_find(&kernel, OP_ALLOC_UAR, eq.uar))
		err = fw_check_uar(command, eq.uar);
	err = err ?: connectx_create_numbered(command, FW_FIRST_EQ, ARRAY_SIZE(device->eqs));
	err = err ?: command->host->use_pages(command, &pages, &eq.entries);
	if (err)
		return err;
	connectx_command_of(command)->object->eq = &device->eqs[command->object.number];
	pthread_mutex_lock(&device->eq_lock);
	device->eqs[command->object.number] = eq;
	pthread_mutex_unlock(&device->eq_lock);
	return 0;
}

void connectx_stop_eq(struct connectx *device, struct connectx_eq *eq)
{
	pthread_mutex_lock(&device->eq_lock);
	*eq = (struct connectx_eq){ 0 };
	pthread_mutex_unlock(&device->eq_lock);
	vb_forget(eq);
}

static uint32_t count_unread(const struct connectx_eq *eq)
{
	return (eq->produced - eq->consumed) & MLX5_NUMBER_MASK;
}

static void interrupt_if_due(struct connectx *device, struct connectx_eq *eq)
{
	if (!eq->is_armed || !count_unread(eq))
		return;
	eq->is_armed = false;
	pci_interrupt(device->function, eq->vector);
}

/* The word has the EQ's number in its top byte, and then how many entries have been read. */
void connectx_ring_eq(struct connectx *device, uint32_t uar, uint32_t word, bool arms)
{
	const uint32_t number = word >> 24;
	struct connectx_eq *eq = number < ARRAY_SIZE(device->eqs) ? &device->eqs[number] : NULL;

	if (!eq || eq->uar != uar) {
		vb_explain(device, RULE_MLX5_UAR_WRONG,
			   "a doorbell in UAR %u names EQ %u; that UAR has no such queue", uar,
			   number);
		return;
	}
	pthread_mutex_lock(&device->eq_lock);
	eq->consumed = word;
	eq->is_armed |= arms;
	interrupt_if_due(device, eq);
	pthread_mutex_unlock(&device->eq_lock);
}

static void put(struct connectx *device, struct connectx_eq *eq, uint8_t eqe[EQE_SIZE])
{
	if (count_unread(eq) >= eq->depth) {
		vb_explain(eq, RULE_MLX5_EQ_OVERRUN,
			   "EQ %td is full, with %u entries; event %#x is lost", eq - device->eqs,
			   eq->depth, (unsigned int)field_get(eqe, EQE_TYPE));
		return;
	}
	field_set(eqe, EQE_LAP, !!(eq->produced & eq->depth));
	/* Its last word, with the lap, lands last. That pairs with the driver's dma_rmb(). */
	model_write(&eq->entries, (uint64_t)(eq->produced % eq->depth) * EQE_SIZE, eqe, EQE_SIZE);
	eq->produced++;
	interrupt_if_due(device, eq);
}

/* Only the server's thread changes what an EQ takes. */
bool connectx_is_awaited(struct connectx *device, enum fw_event event)
{
	for (size_t i = 0; i < ARRAY_SIZE(device->eqs); i++)
		if (device->eqs[i].events >> event & 1)
			return true;
	return false;
}

void connectx_announce(struct connectx *device, uint8_t eqe[EQE_SIZE])
{
	const unsigned int event = field_get(eqe, EQE_TYPE);

	pthread_mutex_lock(&device->eq_lock);
	for (size_t i = 0; i < ARRAY_SIZE(device->eqs); i++)
		if (device->eqs[i].events >> event & 1)
			put(device, &device->eqs[i], eqe);
	pthread_mutex_unlock(&device->eq_lock);
}

void connectx_raise(void *cookie, enum ibv_event_type type)
{
	const struct connectx_object *object = cookie;
	const enum fw_event event = fw_event_of(type);
	uint8_t eqe[EQE_SIZE] = { 0 };

	/* A DCT is no QP to the driver, and has events of its own. */
	if (!event || object->fw.creator == OP_CREATE_DCT)
		return;
	fw_describe_event(eqe, event, object->fw.creator, object->fw.number);
	connectx_announce(object->device, eqe);
}

void connectx_raise_completion(void *cookie)
{
	const struct connectx_object *cq = cookie;
	uint8_t eqe[EQE_SIZE] = { 0 };

	fw_describe_event(eqe, EVENT_COMPLETION, cq->fw.creator, cq->fw.number);
	pthread_mutex_lock(&cq->device->eq_lock);
	put(cq->device, cq->eq, eqe);
	pthread_mutex_unlock(&cq->device->eq_lock);
}

void connectx_raise_port(struct connectx *device, unsigned int change)
{
	uint8_t eqe[EQE_SIZE] = { 0 };

	fw_describe_port_event(eqe, change);
	connectx_announce(device, eqe);
}
