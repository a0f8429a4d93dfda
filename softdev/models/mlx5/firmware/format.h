/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The firmware's mailboxes. They are big-endian, and a field is placed by its first bit, counted
 * from the top of byte 0. A field of up to 32 bits never crosses a word.
 */
#ifndef FIRMWARE_FORMAT_H
#define FIRMWARE_FORMAT_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define FIELD(first_bit, width) ((first_bit) << 8 | (width))
#define FIELD_AT(byte, field) ((field) + FIELD((byte)*8, 0)) /* of a context that starts there */

static inline uint32_t field_word(const uint8_t *box, unsigned int bit)
{
	uint32_t word;

	memcpy(&word, box + bit / 32 * sizeof(word), sizeof(word));
	return be32toh(word);
}

static inline uint64_t field_get(const uint8_t *box, unsigned int field)
{
	unsigned int bit = field >> 8, width = field & 0xff;

	if (width == 64)
		return (uint64_t)field_word(box, bit) << 32 | field_word(box, bit + 32);
	return field_word(box, bit) << bit % 32 >> (32 - width);
}

static inline void field_set(uint8_t *box, unsigned int field, uint64_t value)
{
	unsigned int bit = field >> 8, width = field & 0xff;
	uint32_t shift, mask, word;

	if (width == 64) {
		value = htobe64(value);
		memcpy(box + bit / 8, &value, sizeof(value));
		return;
	}
	shift = 32 - bit % 32 - width;
	mask = UINT32_MAX >> (32 - width) << shift;
	word = htobe32((field_word(box, bit) & ~mask) | (value << shift & mask));
	memcpy(box + bit / 32 * sizeof(word), &word, sizeof(word));
}

/* Sizes travel as logarithms. This rounds up, and gives 0 for 0. */
static inline unsigned int log2_of(uint64_t size)
{
	return size <= 1 ? 0 : 64 - __builtin_clzll(size - 1);
}

enum fw_opcode {
	OP_QUERY_HCA_CAP = 0x100,
	OP_QUERY_ISSI = 0x10a,
	OP_CREATE_MKEY = 0x200,
	OP_QUERY_MKEY = 0x201,
	OP_CREATE_EQ = 0x301,
	OP_CREATE_CQ = 0x400,
	OP_QUERY_CQ = 0x402,
	OP_MODIFY_CQ = 0x403,
	OP_CREATE_QP = 0x500,
	OP_RST2INIT_QP = 0x502,
	OP_INIT2RTR_QP = 0x503,
	OP_RTR2RTS_QP = 0x504,
	OP_RTS2RTS_QP = 0x505,
	OP_SQERR2RTS_QP = 0x506,
	OP_2ERR_QP = 0x507,
	OP_2RST_QP = 0x50a,
	OP_QUERY_QP = 0x50b,
	OP_INIT2INIT_QP = 0x50e,
	OP_CREATE_XRC_SRQ = 0x705,
	OP_CREATE_DCT = 0x710,
	OP_QUERY_DCT = 0x713,
	OP_QUERY_VPORT_STATE = 0x750,
	OP_QUERY_NIC_VPORT_CONTEXT = 0x754,
	OP_QUERY_ROCE_ADDRESS = 0x760,
	OP_QUERY_HCA_VPORT_CONTEXT = 0x762,
	OP_ALLOC_PD = 0x800,
	OP_NOP = 0x80d,
	OP_ALLOC_XRCD = 0x80e,
	OP_ALLOC_TRANSPORT_DOMAIN = 0x816,
	OP_QUERY_LAG = 0x842,
	OP_CREATE_RMP = 0x90c,
	OP_MODIFY_RMP = 0x90d,
	OP_QUERY_RMP = 0x90f,
	OP_ALLOC_FLOW_COUNTER = 0x939,
	OP_QUERY_FLOW_COUNTER = 0x93b,
	OP_CREATE_GENERAL_OBJECT = 0xa00,
};

enum fw_status {
	STATUS_BAD_OPCODE = 0x02,
	STATUS_BAD_PARAMETER = 0x03,
	STATUS_BAD_RESOURCE = 0x05,
	STATUS_LIMIT_EXCEEDED = 0x08,
	STATUS_BAD_RESOURCE_STATE = 0x09,
	STATUS_NO_RESOURCES = 0x0f,
	STATUS_BAD_QP_STATE = 0x10,
	STATUS_BAD_INPUT_LENGTH = 0x50,
	STATUS_BAD_OUTPUT_LENGTH = 0x51,
};

/* ---- What every command has ---- */

enum {
	HEADER_SIZE = 16,
	CREATE_SIZE = 272,  /* of a command that carries a context, without its list */
	LOG_PAGE_PARTS = 6, /* a queue's offset in its first page counts these */

	IN_OPCODE = FIELD(0x00, 16),
	IN_TUNNEL = FIELD(0x20, 16),
	IN_MODIFIER = FIELD(0x30, 16),
	IN_NUMBER = FIELD(0x48, 24),
	OUT_STATUS = FIELD(0x00, 8),
	OUT_SYNDROME = FIELD(0x20, 32),
	OUT_NUMBER = FIELD(0x48, 24),
};

/* ---- Flow counters ---- */

enum {
	GENERAL_IN_TYPE = FIELD(0x30, 16),
	GENERAL_IN_LOG_RANGE = FIELD(0x63, 5),
	GENERAL_RESERVED_QPN = 0x2c,
};

enum {
	COUNTER_IN_LOG_BULK = FIELD(0x73, 5),
	COUNTER_IN_BULK = FIELD(0x78, 8), /* in units of COUNTER_BULK_UNIT */
	COUNTER_OUT_ID = FIELD(0x40, 32),
	COUNTER_QUERY_COUNT = FIELD(0xd0, 16),
	COUNTER_QUERY_ID = FIELD(0xe0, 32),
	COUNTER_QUERY_SIZE = 32,
	COUNTER_SIZE = 16,
	COUNTER_BULK_UNIT = 128,
};

/* ---- Memory keys ---- */

enum {
	MKC_AT = 16,
	MKC_SIZE = 64,
	MKC_FREE = FIELD(0x01, 1),
	MKC_MODE_HIGH = FIELD(0x03, 3),
	MKC_ATOMIC = FIELD(0x11, 1),
	MKC_REMOTE_WRITE = FIELD(0x12, 1),
	MKC_REMOTE_READ = FIELD(0x13, 1),
	MKC_LOCAL_WRITE = FIELD(0x14, 1),
	MKC_MODE_LOW = FIELD(0x16, 2),
	MKC_TAG = FIELD(0x38, 8),
	MKC_WHOLE_SPACE = FIELD(0x60, 1),
	MKC_SIGNATURE = FIELD(0x61, 1),
	MKC_PD = FIELD(0x68, 24),
	MKC_START = FIELD(0x80, 64),
	MKC_LENGTH = FIELD(0xc0, 64),
	MKC_LOG_ENTRY_SIZE = FIELD(0x1da, 6),

	MKEY_IN_ENTRIES = FIELD(0x300, 32),
	MKEY_IN_UMEM = FIELD(0x320, 32),
	MKEY_IN_UMEM_OFFSET = FIELD(0x340, 64),

	KLM_SIZE = 16,
	KLM_LENGTH = FIELD(0x00, 32),
	KLM_KEY = FIELD(0x20, 32),
	KLM_ADDRESS = FIELD(0x40, 64),
};

enum fw_mkey_mode {
	MKEY_OF_UMEM = 1,
	MKEY_OF_LIST = 2,     /* KLM: each entry has a length */
	MKEY_OF_EVEN_LIST = 3 /* KSM: all entries have one length */
};

/* ---- Completion queues ---- */

enum {
	CQC_AT = 16,
	CQC_SIZE = 64,
	CQC_STATUS = FIELD(0x00, 4),
	CQC_HAS_RECORD_UMEM = FIELD(0x06, 1),
	CQC_ENTRY_SIZE = FIELD(0x08, 3), /* 64 bytes, 128, or 128 that are all written */
	CQC_COLLAPSED = FIELD(0x0b, 1),
	CQC_IGNORE_OVERRUN = FIELD(0x0e, 1),
	CQC_COMPRESSION = FIELD(0x11, 1),
	CQC_RECORD_UMEM = FIELD(0x20, 32),
	CQC_PAGE_OFFSET = FIELD(0x54, 6),
	CQC_LOG_SIZE = FIELD(0x63, 5),
	CQC_UAR = FIELD(0x68, 24),
	CQC_PERIOD = FIELD(0x84, 12),
	CQC_MAX_COUNT = FIELD(0x90, 16),
	CQC_EQ = FIELD(0xa0, 32),
	CQC_LOG_PAGE_SIZE = FIELD(0xc3, 5),
	CQC_CONSUMED = FIELD(0x148, 24),
	CQC_PRODUCED = FIELD(0x168, 24),
	CQC_RECORD_OFFSET = FIELD(0x1c0, 64),

	CQ_IN_SELECT = FIELD(0x60, 32),
	CQ_IN_UMEM_OFFSET = FIELD(0x280, 64),
	CQ_IN_UMEM = FIELD(0x2c0, 32),
	CQ_IN_HAS_UMEM = FIELD(0x2e0, 1),
	CQ_RESIZE = 1, /* a modifier */
	CQ_SELECT_PERIOD = 1 << 0,
	CQ_SELECT_MAX_COUNT = 1 << 1,
};

/* ---- Queue pairs ---- */

enum {
	QPC_AT = 24,
	QPC_SIZE = 232,
	QPC_STATE = FIELD(0x00, 4),
	QPC_SERVICE = FIELD(0x08, 8),
	QPC_SIGNATURE = FIELD(0x20, 1),
	QPC_BLOCK_SELF_MULTICAST = FIELD(0x21, 1),
	QPC_PD = FIELD(0x28, 24),
	QPC_MTU = FIELD(0x40, 3),
	QPC_LOG_MAX_MESSAGE = FIELD(0x43, 5),
	QPC_LOG_RQ_SIZE = FIELD(0x49, 4),
	QPC_LOG_RQ_STRIDE = FIELD(0x4d, 3), /* 16 << this */
	QPC_NO_SQ = FIELD(0x50, 1),
	QPC_LOG_SQ_SIZE = FIELD(0x51, 4),
	QPC_UAR = FIELD(0x68, 24),
	QPC_USER_INDEX = FIELD(0x88, 24),
	QPC_LOG_PAGE_SIZE = FIELD(0xa3, 5),
	QPC_REMOTE_QPN = FIELD(0xa8, 24),

	/* The primary path */
	QPC_PKEY_INDEX = FIELD(0xd0, 16),
	QPC_GLOBAL = FIELD(0xe8, 1),
	QPC_REMOTE_LID = FIELD(0xf0, 16),
	QPC_ACK_TIMEOUT = FIELD(0x100, 5),
	QPC_GID_INDEX = FIELD(0x108, 8),
	QPC_HOP_LIMIT = FIELD(0x118, 8),
	QPC_TRAFFIC_CLASS = FIELD(0x124, 8),
	QPC_FLOW_LABEL = FIELD(0x12c, 20),
	QPC_REMOTE_GID_AT = 0x140 / 8,
	QPC_DSCP = FIELD(0x1ca, 6),
	QPC_PRIORITY = FIELD(0x1e1, 3),
	QPC_SL = FIELD(0x1e4, 4),
	QPC_PORT = FIELD(0x1e8, 8),

	QPC_LOG_SEND_READS = FIELD(0x388, 3),
	QPC_RETRY_COUNT = FIELD(0x38d, 3),
	QPC_RNR_RETRY = FIELD(0x390, 3),
	QPC_SEND_PSN = FIELD(0x3c8, 24),
	QPC_SEND_CQ = FIELD(0x3e8, 24),
	QPC_LOG_RECEIVE_READS = FIELD(0x488, 3),
	QPC_REMOTE_READ = FIELD(0x490, 1),
	QPC_REMOTE_WRITE = FIELD(0x491, 1),
	QPC_REMOTE_ATOMIC = FIELD(0x492, 1),
	QPC_PAGE_OFFSET = FIELD(0x494, 6),
	QPC_RNR_TIMER = FIELD(0x4a3, 5),
	QPC_RECEIVE_PSN = FIELD(0x4a8, 24),
	QPC_XRCD = FIELD(0x4c8, 24),
	QPC_RECEIVE_CQ = FIELD(0x4e8, 24),
	QPC_RECORD_OFFSET = FIELD(0x500, 64),
	QPC_QKEY = FIELD(0x540, 32),
	QPC_RQ_TYPE = FIELD(0x565, 3),
	QPC_SRQ = FIELD(0x568, 24),
	QPC_SCATTER_REQUESTS = FIELD(0x630, 8),
	QPC_SCATTER_RESPONSES = FIELD(0x638, 8),
	QPC_HAS_RECORD_UMEM = FIELD(0x683, 1),
	QPC_RECORD_UMEM = FIELD(0x720, 32),

	SCATTER_STEP = 32, /* bytes, for each step of those two fields */
	SCATTER_REQUESTS_STEP = 0x11,
	LOG_SEGMENT = 4,

	QP_RESET = 0,
	QP_IN_OPTIONS = FIELD(0x80, 32),
	QP_IN_ECE = FIELD(0xa0, 32), /* a query answers there too */
	QP_IN_UMEM_OFFSET = FIELD(0x800, 64),
	QP_IN_UMEM = FIELD(0x840, 32),
	QP_IN_HAS_UMEM = FIELD(0x860, 1),
	QP_OUT_ECE = FIELD(0x60, 32),
};

enum fw_qp_option {
	OPTION_REMOTE_READ = 1 << 1,
	OPTION_REMOTE_ATOMIC = 1 << 2,
	OPTION_REMOTE_WRITE = 1 << 3,
	OPTION_PKEY_INDEX = 1 << 4,
	OPTION_QKEY = 1 << 5,
	OPTION_RNR_TIMER = 1 << 6,
	OPTION_PORT = 1 << 16,
};

enum fw_service {
	SERVICE_RC = 0,
	SERVICE_UC = 1,
	SERVICE_UD = 2,
	SERVICE_XRC = 3,
	SERVICE_DCI = 5,
	SERVICE_QP0 = 7,
	SERVICE_QP1 = 8,
	SERVICE_UMR = 0xc,
};

enum fw_rq_type {
	RQ_OWN = 0,
	RQ_SHARED = 1,
	RQ_OF_OTHER_QP = 2,
	RQ_NONE = 3
};

/* ---- Receive memory pools, which verbs call SRQs ---- */

enum {
	RMPC_AT = 32,
	RMPC_SIZE = 240,
	RMPC_STATE = FIELD(0x08, 4),
	RMPC_TYPE = FIELD(0x180, 4),
	RMPC_PAGE_OFFSET = FIELD(0x1ab, 5),
	RMPC_LIMIT = FIELD(0x1b0, 16),
	RMPC_PD = FIELD(0x1c8, 24),
	RMPC_RECORD_OFFSET = FIELD(0x200, 64),
	RMPC_LOG_STRIDE = FIELD(0x28c, 4),
	RMPC_LOG_PAGE_SIZE = FIELD(0x293, 5),
	RMPC_LOG_SIZE = FIELD(0x29b, 5),
	RMPC_HAS_RECORD_UMEM = FIELD(0x2a0, 1),
	RMPC_HAS_UMEM = FIELD(0x2a1, 1),
	RMPC_RECORD_UMEM = FIELD(0x2c0, 32),
	RMPC_UMEM = FIELD(0x2e0, 32),
	RMPC_UMEM_OFFSET = FIELD(0x300, 64),

	RMP_IN_STATE = FIELD(0x40, 4),
	RMP_IN_SELECT = FIELD(0x80, 64),
	RMP_SELECT_LIMIT = 1,
	RMP_READY = 1,
	RMP_LINKED = 0,
	RMP_CYCLIC = 1,
};

/* ---- The SRQs of XRC, which only a kernel makes ---- */

enum {
	XRCC_AT = 16,
	XRCC_SIZE = 64,
	XRCC_LOG_SIZE = FIELD(0x04, 4),
	XRCC_LOG_STRIDE = FIELD(0x25, 3), /* 16 << this */
	XRCC_XRCD = FIELD(0x28, 24),
	XRCC_PAGE_OFFSET = FIELD(0x40, 6),
	XRCC_HAS_RECORD_UMEM = FIELD(0x47, 1),
	XRCC_CQ = FIELD(0x48, 24),
	XRCC_RECORD_UMEM = FIELD(0x60, 32),
	XRCC_LOG_PAGE_SIZE = FIELD(0x82, 6),
	XRCC_USER_INDEX = FIELD(0x88, 24),
	XRCC_PD = FIELD(0xc8, 24),
	XRCC_LIMIT = FIELD(0xe0, 16),
	XRCC_RECORD_OFFSET = FIELD(0x140, 64),

	XRC_IN_LIMIT = FIELD(0x70, 16),
	XRC_IN_UMEM_OFFSET = FIELD(0x280, 64),
	XRC_IN_UMEM = FIELD(0x2c0, 32),
	XRC_IN_HAS_UMEM = FIELD(0x2e0, 1),
};

/* ---- Dynamically connected targets ---- */

enum {
	DCTC_AT = 16,
	DCTC_SIZE = 64,
	DCTC_STATE = FIELD(0x04, 4),
	DCTC_USER_INDEX = FIELD(0x28, 24),
	DCTC_CQ = FIELD(0x48, 24),
	DCTC_REMOTE_READ = FIELD(0x6c, 1),
	DCTC_REMOTE_WRITE = FIELD(0x6d, 1),
	DCTC_REMOTE_ATOMIC = FIELD(0x6e, 1),
	DCTC_SCATTER_RESPONSES = FIELD(0x88, 8),
	DCTC_RNR_TIMER = FIELD(0x93, 5),
	DCTC_SRQ = FIELD(0xa8, 24),
	DCTC_PD = FIELD(0xc8, 24),
	DCTC_KEY = FIELD(0x100, 64),
	DCTC_MTU = FIELD(0x145, 3),
	DCTC_PORT = FIELD(0x148, 8),
	DCTC_PKEY_INDEX = FIELD(0x150, 16),
	DCTC_ECE = FIELD(0x1e0, 32),
	DCT_ACTIVE = 0,
	DCT_DRAINED = 2,
};

/* ---- Events ---- */

enum fw_event {
	EVENT_COMPLETION = 0x00,
	EVENT_PATH_MIGRATED = 0x01,
	EVENT_ESTABLISHED = 0x02,
	EVENT_SQ_DRAINED = 0x03,
	EVENT_CQ_ERROR = 0x04,
	EVENT_QUEUE_FATAL = 0x05,
	EVENT_MIGRATION_FAILED = 0x07,
	EVENT_PORT_CHANGE = 0x09,
	EVENT_COMMANDS = 0x0a,
	EVENT_BAD_REQUEST = 0x10,
	EVENT_BAD_ACCESS = 0x11,
	EVENT_SRQ_FATAL = 0x12,
	EVENT_LAST_WQE = 0x13,
	EVENT_SRQ_LIMIT = 0x14,
	EVENT_XRQ_ERROR = 0x18,
	EVENT_DCT_DRAINED = 0x1c,
	EVENT_DCT_BAD_KEY = 0x1d,
};

enum {
	EQE_SIZE = 64,
	EQE_TYPE = FIELD(0x08, 8),
	EQE_PORT_CHANGE = FIELD(0x18, 8),
	EQE_PORT = FIELD(0x140, 4),
	EQE_FAILED_CQ = FIELD(0x100, 32),
	EQE_CQ_SYNDROME = FIELD(0x158, 8),
	EQE_QUEUE_TYPE = FIELD(0x1a0, 8),
	EQE_NUMBER = FIELD(0x1c0, 32),
	EQE_PORT_DOWN = 1,
	EQE_PORT_ACTIVE = 4,
	EQE_CQ_OVERRUN = 1,
	EQE_QUEUE_IS_RMP = 1,
};

#endif
