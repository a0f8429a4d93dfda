// SPDX-License-Identifier: BSD-2-Clause
/* The few instructions with which compilers write a doorbell, on x86-64 and aarch64. */
#include "softdev/trace/store.h"

#include <string.h>

#include "common/util.h"

#if defined(__x86_64__)

enum {
	REX = 0x40,
	REX_WIDE = 0x08,
	REX_HIGH_REGISTER = 0x04,
	MOV_FROM_REGISTER = 0x89,
	MOV_IMMEDIATE = 0xc7,
};

/* The ModRM byte, and the SIB byte and displacement that it calls for. */
static size_t operand_size(const uint8_t *modrm)
{
	unsigned int mode = *modrm >> 6;
	bool has_sib = (*modrm & 7) == 4, has_no_base = !mode && (modrm[has_sib] & 7) == 5;

	return 1 + has_sib + (mode == 1) + (mode == 2 || has_no_base ? 4 : 0);
}

bool trace_store_skip(ucontext_t *context, uint64_t *value)
{
	static const int by_encoding[16] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
					     REG_RSI, REG_RDI, REG_R8,	REG_R9,	 REG_R10, REG_R11,
					     REG_R12, REG_R13, REG_R14, REG_R15 };
	greg_t *registers = context->uc_mcontext.gregs;
	const uint8_t *code = u64_to_pointer(registers[REG_RIP]);
	uint8_t rex = (*code & 0xf0) == REX ? *code++ : 0, opcode = *code++;
	int32_t immediate;

	if (opcode == MOV_FROM_REGISTER) {
		*value = registers[by_encoding[(*code >> 3 & 7) +
					       (rex & REX_HIGH_REGISTER ? 8 : 0)]];
		code += operand_size(code);
	} else if (opcode == MOV_IMMEDIATE) {
		code += operand_size(code);
		memcpy(&immediate, code, sizeof(immediate));
		*value = (int64_t)immediate;
		code += sizeof(immediate);
	} else {
		return false;
	}
	if (!(rex & REX_WIDE))
		*value = (uint32_t)*value;
	registers[REG_RIP] = (uintptr_t)code;
	return true;
}

#elif defined(__aarch64__)

#define WIDE 0x40000000U

enum {
	ZERO_REGISTER = 31
};

bool trace_store_skip(ucontext_t *context, uint64_t *value)
{
	/* None of them changes its base register. */
	static const struct {
		uint32_t mask, bits;
	} stores[] = {
		{ 0xbfc00000, 0xb9000000 }, /* STR, with an offset */
		{ 0xbfe00c00, 0xb8200800 }, /* STR, with an index register */
		{ 0xbfe00c00, 0xb8000000 }, /* STUR */
		{ 0xbffffc00, 0x889ffc00 }, /* STLR */
	};
	mcontext_t *machine = &context->uc_mcontext;
	uint32_t code = *(const uint32_t *)u64_to_pointer(machine->pc), source = code & 31;

	for (size_t i = 0; i < ARRAY_SIZE(stores); i++) {
		if ((code & stores[i].mask) != stores[i].bits)
			continue;
		*value = source == ZERO_REGISTER ? 0 : machine->regs[source];
		if (!(code & WIDE))
			*value = (uint32_t)*value;
		machine->pc += sizeof(code);
		return true;
	}
	return false;
}

#else

bool trace_store_skip(ucontext_t *context, uint64_t *value)
{
	return false;
}

#endif
