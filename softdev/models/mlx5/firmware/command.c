// SPDX-License-Identifier: BSD-2-Clause
/* Finds a command's handler, and checks its fields. */
#include "softdev/models/mlx5/firmware/handlers.h"

static int do_nothing(struct fw_command *command)
{
	return 0;
}

/* clang-format off */
#define TRANSITION(name) MODIFY(name, fw_modify_qp, CREATE_QP, .min_in = QPC_AT + QPC_SIZE)

static const struct fw_operation operations[] = {
	GENERAL(NOP, do_nothing),
	GENERAL(QUERY_HCA_CAP, fw_query_capabilities),
	GENERAL(QUERY_ISSI, fw_query_issi),
	GENERAL(QUERY_LAG, fw_query_lag),
	GENERAL(QUERY_VPORT_STATE, fw_query_port_state),
	GENERAL(QUERY_HCA_VPORT_CONTEXT, fw_query_hca_port),
	GENERAL(QUERY_NIC_VPORT_CONTEXT, fw_query_nic_port),
	GENERAL(QUERY_ROCE_ADDRESS, fw_query_roce_address),

	CREATE(ALLOC_PD, fw_alloc_domain),
	CREATE(ALLOC_TRANSPORT_DOMAIN, fw_alloc_domain),
	CREATE(CREATE_GENERAL_OBJECT, fw_reserve_qp_numbers),
	CREATE(ALLOC_FLOW_COUNTER, fw_alloc_counters),
	QUERY(QUERY_FLOW_COUNTER, fw_query_counters, ALLOC_FLOW_COUNTER,
	      .min_in = COUNTER_QUERY_SIZE),

	CREATE(CREATE_MKEY, fw_create_mkey, .min_in = CREATE_SIZE, .umem = MKEY_IN_UMEM),
	QUERY(QUERY_MKEY, fw_query_mkey, CREATE_MKEY, .min_out = MKC_AT + MKC_SIZE),
	CREATE(CREATE_PSV, fw_create_psv, .min_out = PSV_OUT_SIZE),

	CREATE(CREATE_CQ, fw_create_cq, .min_in = CREATE_SIZE, .umem = CQ_IN_UMEM),
	QUERY(QUERY_CQ, fw_query_cq, CREATE_CQ, .min_out = CQC_AT + CQC_SIZE),
	MODIFY(MODIFY_CQ, fw_modify_cq, CREATE_CQ, .min_in = CQC_AT + CQC_SIZE),

	CREATE(CREATE_QP, fw_create_qp, .min_in = CREATE_SIZE, .umem = QP_IN_UMEM),
	QUERY(QUERY_QP, fw_query_qp, CREATE_QP, .min_out = QPC_AT + QPC_SIZE),
	TRANSITION(RST2INIT_QP),
	TRANSITION(INIT2INIT_QP),
	TRANSITION(INIT2RTR_QP),
	TRANSITION(RTR2RTS_QP),
	TRANSITION(RTS2RTS_QP),
	TRANSITION(SQERR2RTS_QP),
	TRANSITION(SQD2RTS_QP),
	MODIFY(2ERR_QP, fw_modify_qp, CREATE_QP),
	MODIFY(2RST_QP, fw_modify_qp, CREATE_QP),

	CREATE(CREATE_RMP, fw_create_rmp, .min_in = CREATE_SIZE,
	       .umem = FIELD_AT(RMPC_AT, RMPC_UMEM)),
	QUERY(QUERY_RMP, fw_query_rmp, CREATE_RMP, .min_out = RMPC_AT + RMPC_SIZE),
	MODIFY(MODIFY_RMP, fw_modify_rmp, CREATE_RMP, .min_in = CREATE_SIZE),

	CREATE(CREATE_DCT, fw_create_dct, .min_in = DCTC_AT + DCTC_SIZE),
	QUERY(QUERY_DCT, fw_query_dct, CREATE_DCT, .min_out = DCTC_AT + DCTC_SIZE),

	CREATE(CREATE_RQ, fw_create_rq, .min_in = CREATE_SIZE),
	QUERY(QUERY_RQ, fw_query_work_queue, CREATE_RQ, .min_out = CREATE_SIZE),
	MODIFY(MODIFY_RQ, fw_modify_work_queue, CREATE_RQ, .min_in = CREATE_SIZE),
	CREATE(CREATE_SQ, fw_create_sq, .min_in = CREATE_SIZE,
	       .umem = FIELD_AT(RMPC_AT, RMPC_UMEM)),
	QUERY(QUERY_SQ, fw_query_work_queue, CREATE_SQ, .min_out = CREATE_SIZE),
	MODIFY(MODIFY_SQ, fw_modify_work_queue, CREATE_SQ, .min_in = CREATE_SIZE),

	CREATE(CREATE_TIS, fw_create_tis, .min_in = PACKET_CONTEXT_AT + TISC_SIZE),
	QUERY(QUERY_TIS, fw_query_tis, CREATE_TIS, .min_out = TISC_QUERY_AT + TISC_SIZE),
	MODIFY(MODIFY_TIS, fw_modify_tis, CREATE_TIS, .min_in = PACKET_CONTEXT_AT + TISC_SIZE),
	CREATE(CREATE_TIR, fw_create_tir, .min_in = CREATE_SIZE),
	QUERY(QUERY_TIR, fw_query_tir, CREATE_TIR, .min_out = CREATE_SIZE),
	MODIFY(MODIFY_TIR, fw_modify_tir, CREATE_TIR, .min_in = CREATE_SIZE),
	CREATE(CREATE_RQT, fw_create_table, .min_in = CREATE_SIZE),
	QUERY(QUERY_RQT, fw_query_table, CREATE_RQT, .min_out = CREATE_SIZE),
	MODIFY(MODIFY_RQT, fw_modify_table, CREATE_RQT, .min_in = CREATE_SIZE),
};
/* clang-format on */

const struct fw_operation *fw_operation_of(const uint8_t *in, enum fw_method method)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (operations[i].opcode == field_get(in, IN_OPCODE) &&
		    operations[i].method == method)
			return &operations[i];
	return NULL;
}

/* The syndrome is a hash of the rule, so that a program's own report tells causes apart. */
int fw_set_status(struct fw_command *command, enum fw_status status, const char *rule)
{
	uint32_t syndrome = 0;

	for (; *rule; rule++)
		syndrome = syndrome * 31 + *rule;
	memset(command->out, 0, command->out_length);
	field_set(command->out, OUT_STATUS, status);
	field_set(command->out, OUT_SYNDROME, syndrome % 0xffffff + 1);
	return EREMOTEIO;
}

int fw_check_range(struct fw_command *command, const char *field, uint64_t value, uint64_t min,
		   uint64_t max)
{
	if (value >= min && value <= max)
		return 0;
	if (min == max)
		return fw_fail(command, STATUS_BAD_PARAMETER, RULE_DEVX_FIELD_RANGE,
			       "%s is %" PRIu64 "; it must be %" PRIu64, field, value, min);
	return fw_fail(command, STATUS_BAD_PARAMETER, RULE_DEVX_FIELD_RANGE,
		       "%s is %" PRIu64 "; it must be %" PRIu64 " to %" PRIu64, field, value, min,
		       max);
}

int fw_check_fields(struct fw_command *command, const uint8_t *box, const struct fw_rule *rules)
{
	int err = 0;

	for (; !err && rules->name; rules++)
		err = fw_check_range(command, rules->name, field_get(box, rules->field), rules->min,
				     rules->max);
	return err;
}

int fw_check_unused(struct fw_command *command, const char *field, uint64_t value)
{
	if (!value)
		return 0;
	return fw_fail(command, STATUS_BAD_PARAMETER, RULE_DEVX_FIELD_UNSUPPORTED,
		       "%s is %#" PRIx64 "; the model executes only 0", field, value);
}

int fw_require_ethernet(struct fw_command *command)
{
	if (fw_port(command)->ethernet)
		return 0;
	return fw_fail(command, STATUS_BAD_OPCODE, RULE_DEVX_BAD_OPCODE,
		       "it needs an Ethernet port; use --link ethernet");
}

static int check_lengths(struct fw_command *command, const struct fw_operation *operation)
{
	if (command->in_length < operation->min_in)
		return fw_fail(command, STATUS_BAD_INPUT_LENGTH, RULE_DEVX_INPUT_SHORT,
			       "the input has %u bytes; it needs %u", command->in_length,
			       operation->min_in);
	if (command->out_length < operation->min_out)
		return fw_fail(command, STATUS_BAD_OUTPUT_LENGTH, RULE_DEVX_OUTPUT_SHORT,
			       "the output has %u bytes; it needs %u", command->out_length,
			       operation->min_out);
	return 0;
}

int fw_execute(struct fw_command *command, const struct fw_operation *operation)
{
	int err;

	command->name = operation->name;
	err = check_lengths(command, operation) ?: operation->handler(command);
	if (!err && operation->method == FW_CREATE)
		field_set(command->out,
			  operation->opcode == OP_ALLOC_FLOW_COUNTER ? COUNTER_OUT_ID : OUT_NUMBER,
			  command->object.number);
	return err;
}
