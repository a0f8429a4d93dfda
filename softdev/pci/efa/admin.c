// SPDX-License-Identifier: BSD-2-Clause
/* What every admin command goes through: its opcode, its reserved bits and its status. */
#include "softdev/pci/efa/device.h"

#define ALL_8 UINT8_MAX
#define ALL_16 UINT16_MAX
#define ALL_32 UINT32_MAX
/* A constant, in the device's byte order. */
#define LE32(value) (__BYTE_ORDER == __LITTLE_ENDIAN ? (uint32_t)(value) : __builtin_bswap32(value))

struct efa_operation {
	const char *name;
	efa_handler *handle; /* or NULL to destroy one of that kind */
	enum efa_kind destroys;
	bool makes;			   /* so it fails while the device is removed */
	struct efa_admin_request reserved; /* the bits that must be 0 */
};

static const struct efa_operation operations[EFA_OPCODES] = {
	[EFA_CREATE_QP] = { "CREATE_QP", efa_admin_create_qp, .makes = true,
			    .reserved.create_qp = { .flags = 0xf0,
						    .reserved_59 = ALL_8,
						    .reserved_60 = ALL_32 } },
	[EFA_MODIFY_QP] = { "MODIFY_QP", efa_admin_modify_qp,
			    .reserved.modify_qp = { .mask = LE32(~EFA_SETS_ALL),
						    .reserved = ALL_16 } },
	[EFA_QUERY_QP] = { "QUERY_QP", efa_admin_query_qp },
	[EFA_DESTROY_QP] = { "DESTROY_QP", .destroys = EFA_QP },
	[EFA_CREATE_AH] = { "CREATE_AH", efa_admin_create_ah, .makes = true,
			    .reserved.create_ah.reserved = ALL_16 },
	[EFA_DESTROY_AH] = { "DESTROY_AH", efa_admin_destroy_ah },
	[EFA_REG_MR] = { "REG_MR", efa_admin_reg_mr, .makes = true,
			 .reserved.reg_mr = { .reserved_6 = ALL_16,
					      .flags = 0x40,
					      .rights = ALL_8 & ~EFA_MR_RIGHTS,
					      .reserved_50 = ALL_16 } },
	[EFA_DEREG_MR] = { "DEREG_MR", efa_admin_dereg_mr },
	[EFA_CREATE_CQ] = { "CREATE_CQ", efa_admin_create_cq, .makes = true,
			    .reserved.create_cq = { .flags = 0x9f,
						    .format = 0x80,
						    .reserved = ALL_16 } },
	[EFA_DESTROY_CQ] = { "DESTROY_CQ", .destroys = EFA_CQ },
	[EFA_GET_FEATURE] = { "GET_FEATURE", efa_admin_get_feature,
			      .reserved.feature = { .reserved_16 = ALL_8, .reserved_18 = ALL_16 } },
	[EFA_SET_FEATURE] = { "SET_FEATURE", efa_admin_set_feature,
			      .reserved.feature = { .reserved_16 = ALL_8, .reserved_18 = ALL_16 } },
	[EFA_GET_STATS] = { "GET_STATS", efa_admin_get_stats },
	[EFA_ALLOC_PD] = { "ALLOC_PD", efa_admin_alloc_pd, .makes = true },
	[EFA_DEALLOC_PD] = { "DEALLOC_PD", .destroys = EFA_PD },
	[EFA_ALLOC_UAR] = { "ALLOC_UAR", efa_admin_alloc_uar, .makes = true },
	[EFA_DEALLOC_UAR] = { "DEALLOC_UAR", .destroys = EFA_UAR },
	[EFA_CREATE_EQ] = { "CREATE_EQ", efa_admin_create_eq,
			    .reserved.create_eq = { .format = 0xe0,
						    .events = LE32(~EFA_EQ_COMPLETIONS),
						    .reserved = ALL_32 } },
	[EFA_DESTROY_EQ] = { "DESTROY_EQ", .destroys = EFA_EQ },
	[EFA_CREATE_COUNTER] = { "CREATE_EVENT_COUNTER", efa_admin_create_counter, .makes = true,
				 .reserved.create_counter.reserved = ALL_16 },
	[EFA_DESTROY_COUNTER] = { "DESTROY_EVENT_COUNTER", .destroys = EFA_COUNTER },
	[EFA_ATTACH_COUNTER] = { "ATTACH_EVENT_COUNTER", efa_admin_attach_counter,
				 .reserved.attach_counter = { .kind = ALL_32,
							      .events = LE32(
								      ALL_32
								      << EFA_COUNTER_EVENTS) } },
	[EFA_MODIFY_COUNTER] = { "MODIFY_EVENT_COUNTER", efa_admin_modify_counter },
	[EFA_DETACH_COUNTER] = { "DETACH_EVENT_COUNTER", efa_admin_detach_counter,
				 .reserved.attach_counter = { .kind = ALL_32,
							      .events = LE32(
								      ALL_32
								      << EFA_COUNTER_EVENTS) } },
};

int efa_check_range(struct efa_command *command, const char *field, uint64_t value, uint64_t low,
		    uint64_t high)
{
	return efa_check(command, rules_range, RULE_EFA_ADMIN_FIELD, field, value, low, high);
}

int efa_check_memory(struct efa_command *command, const char *what, uint64_t address, uint64_t size,
		     uint64_t alignment)
{
	if (address % alignment)
		return efa_refuse(command, EINVAL, RULE_EFA_ADMIN_FIELD,
				  "%s is at %#" PRIx64 "; it must be aligned to %" PRIu64, what,
				  address, alignment);
	if (!fab_guest_find(&command->efa->pci->guest, address, size))
		return efa_refuse(command, EINVAL, RULE_PCI_DMA_FAULT,
				  "%s has %" PRIu64 " bytes at %#" PRIx64
				  ", outside the guest's RAM",
				  what, size, address);
	return 0;
}

static int check_framing(struct efa_command *command, bool phase)
{
	const struct efa_admin_request *request = &command->request;
	const uint8_t *reserved = command->operation->reserved.bytes;

	if ((request->flags & EFA_ADMIN_PHASE) != phase)
		return efa_refuse(command, EBADMSG, RULE_EFA_ADMIN_FRAMING,
				  "its phase is %d, on a lap that needs %d; is the doorbell ahead?",
				  !phase, phase);
	if (request->flags & ~(EFA_ADMIN_PHASE | EFA_ADMIN_HAS_BUFFER | EFA_ADMIN_CHAINED))
		return efa_refuse(command, EBADMSG, RULE_EFA_ADMIN_FRAMING,
				  "its flags are %#x; only the first three bits mean anything",
				  request->flags);
	for (size_t i = 0; i < sizeof(request->bytes); i++)
		if (request->bytes[i] & reserved[i])
			return efa_refuse(command, EBADMSG, RULE_EFA_ADMIN_FRAMING,
					  "byte %zu is %#x; its bits %#x are reserved",
					  offsetof(struct efa_admin_request, bytes) + i,
					  request->bytes[i], reserved[i]);
	return 0;
}

static int run(struct efa_command *command, bool phase)
{
	const struct efa_operation *operation = command->operation;
	int err;

	if (!operation->name)
		return vb_reject(operation, ENOSYS, RULE_EFA_ADMIN_OPCODE,
				 "the device has no admin command %u", command->request.opcode);
	err = check_framing(command, phase);
	if (err)
		return err;
	if (operation->makes && fab_device_state(command->efa->pci->adapter).removed)
		return efa_refuse(command, EIO, RULE_DEVICE_GONE,
				  "`anyverbs fault` has removed the device");
	return operation->handle ? operation->handle(command)
				 : efa_destroy_by_handle(command, operation->destroys);
}

static enum efa_admin_status status_of(int error)
{
	switch (error) {
	case 0:
		return EFA_ADMIN_OK;
	case ENOMEM:
		return EFA_ADMIN_NO_RESOURCE;
	case ENOSYS:
		return EFA_ADMIN_BAD_OPCODE;
	case EOPNOTSUPP:
		return EFA_ADMIN_UNSUPPORTED;
	case EBADMSG:
		return EFA_ADMIN_MALFORMED;
	case EINVAL:
		return EFA_ADMIN_BAD_PARAMETER;
	case EBUSY:
		return EFA_ADMIN_BUSY;
	default:
		return EFA_ADMIN_FAILED;
	}
}

struct efa_admin_answer efa_execute(struct efa_function *efa,
				    const struct efa_admin_request *request, bool phase)
{
	const struct efa_operation *operation =
		&operations[request->opcode < EFA_OPCODES ? request->opcode : 0];
	struct efa_command command = { efa, operation, operation->name, *request };
	int err = run(&command, phase);

	if (err && command.created)
		efa_object_destroy(command.created);
	if (err)
		command.answer = (struct efa_admin_answer){ .status = status_of(err) };
	command.answer.id = request->id & htole16(EFA_ADMIN_ID);
	return command.answer;
}
