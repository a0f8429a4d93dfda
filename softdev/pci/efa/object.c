// SPDX-License-Identifier: BSD-2-Clause
/* The objects that admin commands make: their numbers, and which uses which. */
#include <stdlib.h>

#include "softdev/pci/efa/device.h"

static const struct {
	const char *name;
	uint32_t limit;
} kinds[EFA_KINDS] = {
	[EFA_QP] = { "QP", EFA_PCI_QPS },	  [EFA_COUNTER] = { "counter", EFA_PCI_OF_A_KIND },
	[EFA_CQ] = { "CQ", EFA_PCI_CQS },	  [EFA_MR] = { "MR", EFA_PCI_MRS },
	[EFA_EQ] = { "EQ", EFA_PCI_EQS },	  [EFA_PD] = { "PD", EFA_PCI_OF_A_KIND },
	[EFA_UAR] = { "UAR", EFA_PCI_OF_A_KIND },
};

uint32_t efa_limit(enum efa_kind kind)
{
	return kinds[kind].limit;
}

void *efa_object_at(const struct efa_function *efa, enum efa_kind kind, uint64_t number)
{
	return number < efa_limit(kind) ? efa->tables[kind].objects[number] : NULL;
}

/* Numbers go round, so that a program's stale mapping of a queue stays harmless for long. */
void *efa_object_create(struct efa_command *command, enum efa_kind kind, size_t size)
{
	struct efa_table *table = &command->efa->tables[kind];
	struct efa_object *object;

	if (table->count == efa_limit(kind))
		return efa_refuse(command, NULL, RULE_OBJECT_LIMIT,
				  "the guest has %u %ss, which is the limit", table->count,
				  kinds[kind].name);
	object = calloc(1, size);
	if (!object)
		return efa_refuse(command, NULL, RULE_OUT_OF_MEMORY, "the server is out of memory");
	*object = (struct efa_object){ .kind = kind, .efa = command->efa };
	do {
		object->number = table->next;
		table->next = (table->next + 1) % efa_limit(kind);
	} while (table->objects[object->number]);
	table->count++;
	return command->created = table->objects[object->number] = object;
}

void *efa_object_find(struct efa_command *command, enum efa_kind kind, uint32_t number)
{
	return efa_object_at(command->efa, kind, number)
		       ?: efa_refuse(command, NULL, RULE_EFA_ADMIN_HANDLE, "there is no %s %u",
				     kinds[kind].name, number);
}

void *efa_object_use(struct efa_command *command, enum efa_kind kind, uint32_t number)
{
	struct efa_object *object = efa_object_find(command, kind, number);
	struct efa_object **slot = command->created->used;

	if (!object)
		return NULL;
	while (*slot)
		slot++;
	object->users++;
	return *slot = object;
}

void efa_object_destroy(struct efa_object *object)
{
	struct efa_table *table = &object->efa->tables[object->kind];

	if (object->stop)
		object->stop(object);
	for (size_t i = 0; i < ARRAY_SIZE(object->used) && object->used[i]; i++)
		object->used[i]->users--;
	table->objects[object->number] = NULL;
	table->count--;
	free(object);
}

int efa_destroy_by_handle(struct efa_command *command, enum efa_kind kind)
{
	struct efa_object *object =
		efa_object_find(command, kind, le32toh(command->request.handle));

	if (!object)
		return EINVAL;
	if (object->users)
		return efa_refuse(command, EBUSY, RULE_OBJECT_BUSY, "%s %u still has %u users",
				  kinds[kind].name, object->number, object->users);
	efa_object_destroy(object);
	return 0;
}

void efa_objects_destroy(struct efa_function *efa)
{
	for (struct efa_table *table = efa->tables; table < efa->tables + EFA_KINDS; table++)
		for (uint32_t number = 0; table->count; number++)
			if (table->objects[number])
				efa_object_destroy(table->objects[number]);
}
