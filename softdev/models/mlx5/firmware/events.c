// SPDX-License-Identifier: BSD-2-Clause
/* How the fabric's events become the entries of an event queue. */
#include "softdev/models/mlx5/firmware/firmware.h"

enum fw_event fw_event_of(enum ibv_event_type type)
{
	static const uint8_t events[] = {
		[IBV_EVENT_CQ_ERR] = EVENT_CQ_ERROR,
		[IBV_EVENT_QP_FATAL] = EVENT_QUEUE_FATAL,
		[IBV_EVENT_QP_REQ_ERR] = EVENT_BAD_REQUEST,
		[IBV_EVENT_QP_ACCESS_ERR] = EVENT_BAD_ACCESS,
		[IBV_EVENT_COMM_EST] = EVENT_ESTABLISHED,
		[IBV_EVENT_SQ_DRAINED] = EVENT_SQ_DRAINED,
		[IBV_EVENT_SRQ_ERR] = EVENT_SRQ_FATAL,
		[IBV_EVENT_SRQ_LIMIT_REACHED] = EVENT_SRQ_LIMIT,
		[IBV_EVENT_QP_LAST_WQE_REACHED] = EVENT_LAST_WQE,
	};

	return type < ARRAY_SIZE(events) ? events[type] : 0;
}

void fw_describe_event(uint8_t eqe[EQE_SIZE], enum fw_event event, uint16_t creator,
		       uint32_t number)
{
	field_set(eqe, EQE_TYPE, event);
	if (event == EVENT_CQ_ERROR) {
		field_set(eqe, EQE_FAILED_CQ, number);
		field_set(eqe, EQE_CQ_SYNDROME, EQE_CQ_OVERRUN);
		return;
	}
	field_set(eqe, EQE_NUMBER, number);
	if (creator == OP_CREATE_RMP)
		field_set(eqe, EQE_QUEUE_TYPE, EQE_QUEUE_IS_RMP);
}

void fw_describe_port_event(uint8_t eqe[EQE_SIZE], unsigned int change)
{
	field_set(eqe, EQE_TYPE, EVENT_PORT_CHANGE);
	field_set(eqe, EQE_PORT_CHANGE, change);
	field_set(eqe, EQE_PORT, PORT_NUMBER);
}
