/* SPDX-License-Identifier: BSD-2-Clause */
/* The formats of management datagrams (IBTA chapters 13 and 14). */
#ifndef CM_MAD_H
#define CM_MAD_H

#include <stdbool.h>

#include "softdev/base/fields.h"

#define BYTES(first, count) FIELD((first)*8, (count)*8)
#define BITS(byte, first, width) FIELD((byte)*8 + (first), width)

/* The header of every class */
enum {
	MAD_BASE_VERSION = BYTES(0, 1),
	MAD_CLASS = BYTES(1, 1),
	MAD_CLASS_VERSION = BYTES(2, 1),
	MAD_IS_RESPONSE = BITS(3, 0, 1),
	MAD_METHOD = BITS(3, 1, 7),
	MAD_STATUS = BYTES(4, 2),
	MAD_TRANSACTION = BYTES(8, 8),
	MAD_ATTRIBUTE = BYTES(16, 2),
	MAD_MODIFIER = BYTES(20, 4),
	MAD_HEADER_SIZE = 24,
	MAD_SIZE = 256,
};

enum mad_class {
	MAD_SUBNET = 0x01,
	MAD_ADMINISTRATION = 0x03,
	MAD_PERFORMANCE = 0x04,
	MAD_CONNECTIONS = 0x07,
	MAD_SUBNET_DIRECTED = 0x81,
};

enum mad_method {
	MAD_GET = 0x01, /* which also answers a Set */
	MAD_SET = 0x02,
	MAD_SEND = 0x03,
	MAD_GET_TABLE = 0x12,
	MAD_DELETE = 0x15,
};

enum mad_status {
	MAD_DONE,
	MAD_BAD_VERSION = 1 << 2,
	MAD_BAD_METHOD = 2 << 2,
	MAD_BAD_ATTRIBUTE = 3 << 2, /* for that method */
	MAD_BAD_VALUE = 7 << 2,

	/* The administrator's */
	SA_NO_RESOURCES = 1 << 8,
	SA_INVALID = 2 << 8,
	SA_NO_RECORDS = 3 << 8,
	SA_INVALID_GID = 5 << 8,
	SA_TOO_FEW_COMPONENTS = 6 << 8,
};

/* Every class but subnet management has it. */
enum {
	CLASS_PORT_INFO = 0x01,
	CLASS_BASE_VERSION = BYTES(0, 1),
	CLASS_VERSION = BYTES(1, 1),
	CLASS_CAPABILITIES = BYTES(2, 2),
	CLASS_CAPABILITIES_2 = BITS(4, 0, 27),
	CLASS_RESPONSE_TIME = BITS(7, 3, 5),
};

/* Subnet management. A directed route lists the port by which it leaves each node, from 1. */
enum {
	SMP_IS_RETURNING = BITS(4, 0, 1),
	SMP_HOP = BYTES(6, 1),
	SMP_HOP_COUNT = BYTES(7, 1),
	SMP_SOURCE_LID = BYTES(32, 2),
	SMP_TARGET_LID = BYTES(34, 2),
	SMP_DATA_AT = 64,
	SMP_DATA_SIZE = 64,
	SMP_PATH_AT = 128,
	SMP_RETURN_PATH_AT = 192,
	PERMISSIVE_LID = 0xffff,
};

enum smp_attribute {
	SMP_NOTICE = 0x02,
	SMP_NODE_DESCRIPTION = 0x10,
	SMP_NODE_INFO = 0x11,
	SMP_SWITCH_INFO = 0x12,
	SMP_GUID_INFO = 0x14,
	SMP_PORT_INFO = 0x15,
	SMP_PKEY_TABLE = 0x16,
	SMP_SL_TO_VL = 0x17,
	SMP_LINEAR_ROUTES = 0x19,
	SMP_MULTICAST_ROUTES = 0x1b,
	SMP_SM_INFO = 0x20,
	SMP_VENDOR_SPEEDS = 0xff90, /* OpenSM asks every ConnectX */
};

static inline bool mad_is_smp(const uint8_t *mad)
{
	return field_get(mad, MAD_CLASS) == MAD_SUBNET ||
	       field_get(mad, MAD_CLASS) == MAD_SUBNET_DIRECTED;
}

/* Turns a request into its response, where it lies. */
static inline void mad_make_response(uint8_t *mad, enum mad_status status)
{
	if (field_get(mad, MAD_METHOD) == MAD_SET)
		field_set(mad, MAD_METHOD, MAD_GET);
	field_set(mad, MAD_IS_RESPONSE, true);
	field_set(mad, MAD_STATUS, status);
	if (field_get(mad, MAD_CLASS) == MAD_SUBNET_DIRECTED)
		field_set(mad, SMP_IS_RETURNING, true);
}

#endif
