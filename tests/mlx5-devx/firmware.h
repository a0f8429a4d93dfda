/* SPDX-License-Identifier: BSD-2-Clause */
/* A small DevX driver for the tests. It places fields by byte, sharing nothing with the model. */
#ifndef TESTS_MLX5_DEVX_FIRMWARE_H
#define TESTS_MLX5_DEVX_FIRMWARE_H

#include <infiniband/mlx5dv.h>

#include "tests/support/device.h"
#include "tests/support/diagnostics.h"
#include "tests/support/random.h"

#define DEVX_TEST(function) cmocka_unit_test_teardown(function, cleanup_all)

enum opcode {
	QUERY_HCA_CAP = 0x100,
	CREATE_MKEY = 0x200,
	QUERY_MKEY = 0x201,
	CREATE_CQ = 0x400,
	QUERY_CQ = 0x402,
	MODIFY_CQ = 0x403,
	CREATE_QP = 0x500,
	RST2INIT_QP = 0x502,
	INIT2RTR_QP = 0x503,
	RTR2RTS_QP = 0x504,
	TO_ERR_QP = 0x507,
	TO_RST_QP = 0x50a,
	QUERY_QP = 0x50b,
	CREATE_DCT = 0x710,
	QUERY_DCT = 0x713,
	QUERY_VPORT_STATE = 0x750,
	QUERY_NIC_VPORT = 0x754,
	QUERY_ROCE_ADDRESS = 0x760,
	QUERY_HCA_VPORT = 0x762,
	ALLOC_PD = 0x800,
	ALLOC_TRANSPORT_DOMAIN = 0x816,
	ADD_VXLAN_PORT = 0x827,
	CREATE_TIR = 0x900,
	CREATE_RMP = 0x90c,
	MODIFY_RMP = 0x90d,
	QUERY_RMP = 0x90f,
	ALLOC_FLOW_COUNTER = 0x939,
	QUERY_FLOW_COUNTER = 0x93b,
};

enum status {
	BAD_OPCODE = 2,
	BAD_PARAMETER = 3,
	BAD_RESOURCE = 5,
	BAD_RESOURCE_STATE = 9,
	BAD_QP_STATE = 0x10,
	BAD_INPUT_LENGTH = 0x50,
	BAD_OUTPUT_LENGTH = 0x51,
};

/* Where the contexts start, in a command and in its answer. */
enum {
	MKC = 16,
	CQC = 16,
	DCTC = 16,
	QPC = 24,
	RMPC = 32,
	RMP_QUEUE = RMPC + 48,
	BOX_SIZE = 272,
};

/* A queue's UMEM: a send ring after a receive ring, a completion ring, and their records. */
enum {
	DEPTH = 16,
	RECEIVE_STRIDE = 32,
	SEND_RING = DEPTH * RECEIVE_STRIDE,
	COMPLETION_RING = 4096,
	QUEUE_RECORD = 8192,
	COMPLETION_RECORD = QUEUE_RECORD + 64,
	RMP_RECORD = QUEUE_RECORD + 128,
	QUEUE_MEMORY = 12288,
	USER_INDEX = 0x123456,
	KEY_TAG = 0x5a,
};

struct box {
	uint8_t bytes[BOX_SIZE + 64];
	size_t size;
};

/* Big-endian numbers of 1 to 8 bytes. */
void put(void *bytes, size_t offset, size_t size, uint64_t value);
uint64_t get(const void *bytes, size_t offset, size_t size);

struct box command(enum opcode opcode, uint32_t number);

struct object {
	struct mlx5dv_devx_obj *handle;
	uint32_t number;
};

/* What every queue needs. */
struct adapter {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct mlx5dv_devx_uar *uar;
	uint32_t pdn, eqn;
};

/* The test owns all that these make. */
struct adapter adapter_open(void);
struct adapter adapter_of(struct ibv_context *context);
struct mlx5dv_devx_umem *umem_register(const struct adapter *adapter, void *memory, size_t size);
struct object create(const struct adapter *adapter, struct box in);

void expect_refusal_at(struct place place, const struct adapter *adapter, struct box in,
		       enum status status, const char *rule);
#define expect_refusal(...) expect_refusal_at(HERE, __VA_ARGS__)

struct box query(struct object object, enum opcode opcode);
enum status modify(struct object object, struct box in); /* 0 on success */

struct box mkey_command(uint32_t pdn, uint32_t umem, uint64_t iova, uint64_t length);
struct box cq_command(const struct adapter *adapter, uint32_t umem);
struct box rmp_command(const struct adapter *adapter, uint32_t umem);
struct box qp_command(const struct adapter *adapter, uint32_t umem, uint32_t cqn);

/* From RESET to RTS, with every remote right. */
void qp_connect(const struct adapter *adapter, struct object qp, uint32_t remote);
unsigned int qp_state(struct object qp);

/* The rings of one QP and its CQ, as the process that holds their memory drives them. */
struct rings {
	uint8_t *memory;
	struct mlx5dv_devx_umem *umem;
	struct mlx5dv_devx_uar *uar;
	uint32_t sent, received, completed;
	bool shared_receives; /* the receive ring is an RMP's */
};

struct rings rings_in(const struct adapter *adapter, void *memory);
#define rings_make(adapter) rings_in(adapter, test_memory(QUEUE_MEMORY))

/* The steps of a request: its zeroed first block, a data segment, and the doorbell. */
uint8_t *start_request(struct rings *rings, uint32_t qpn, uint8_t opcode, size_t segments);
void put_segment(uint8_t *segment, struct ibv_sge sge);
void ring_doorbell(struct rings *rings, const uint8_t *wqe, unsigned int blocks);

/* remote is for RDMA, and otherwise NULL. */
void post_request(struct rings *rings, uint32_t qpn, uint8_t opcode, struct ibv_sge local,
		  const struct ibv_sge *remote);
/* Unsignaled, and to the same QP. Its two blocks must not wrap. */
void post_datagram(struct rings *rings, uint32_t qpn, struct mlx5_wqe_av address, uint32_t qkey,
		   struct ibv_sge local);
void post_receive(struct rings *rings, struct ibv_sge buffer);

/* Waits for the next CQE, which must have this MLX5_CQE_* opcode. */
struct mlx5_cqe64 await_cqe(struct rings *rings, uint8_t opcode);

#endif
