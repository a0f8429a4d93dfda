// SPDX-License-Identifier: BSD-2-Clause
/* Builds firmware commands and queue entries, byte by byte. */
#include "firmware.h"

void put(void *bytes, size_t offset, size_t size, uint64_t value)
{
	for (; size; size--, value >>= 8)
		((uint8_t *)bytes)[offset + size - 1] = value;
}

uint64_t get(const void *bytes, size_t offset, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value = value << 8 | ((const uint8_t *)bytes)[offset + i];
	return value;
}

struct box command(enum opcode opcode, uint32_t number)
{
	struct box box = { .size = BOX_SIZE };

	put(box.bytes, 0, 2, opcode);
	if (opcode == QUERY_FLOW_COUNTER)
		put(box.bytes, 28, 4, number);
	else
		put(box.bytes, 9, 3, number);
	return box;
}

static int free_uar(void *uar)
{
	mlx5dv_devx_free_uar(uar);
	return 0;
}

static int deregister_umem(void *umem)
{
	return mlx5dv_devx_umem_dereg(umem);
}

static int destroy_object(void *object)
{
	return mlx5dv_devx_obj_destroy(object);
}

struct adapter adapter_of(struct ibv_context *context)
{
	struct adapter adapter = { context, own(ibv_alloc_pd(context)) };
	struct mlx5dv_pd pd = { 0 };
	struct mlx5dv_obj objects = { .pd = { adapter.pd, &pd } };

	expect_ok(mlx5dv_init_obj(&objects, MLX5DV_OBJ_PD));
	adapter.pdn = pd.pdn;
	expect_ok(mlx5dv_devx_query_eqn(context, 0, &adapter.eqn));
	adapter.uar = mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_NC);
	assert_non_null(adapter.uar);
	cleanup_add(adapter.uar, free_uar, "a UAR");
	return adapter;
}

struct adapter adapter_open(void)
{
	struct mlx5dv_context_attr attr = { .flags = MLX5DV_CONTEXT_FLAGS_DEVX };
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;

	check(devices && devices[0], "there is no device");
	context = own(mlx5dv_open_device(devices[0], &attr));
	ibv_free_device_list(devices);
	return adapter_of(context);
}

struct mlx5dv_devx_umem *umem_register(const struct adapter *adapter, void *memory, size_t size)
{
	struct mlx5dv_devx_umem *umem =
		mlx5dv_devx_umem_reg(adapter->context, memory, size, IBV_ACCESS_LOCAL_WRITE);

	check(umem, "mlx5dv_devx_umem_reg failed: %m");
	return cleanup_add(umem, deregister_umem, "a UMEM");
}

struct object create(const struct adapter *adapter, struct box in)
{
	uint8_t out[16] = { 0 };
	struct mlx5dv_devx_obj *handle =
		mlx5dv_devx_obj_create(adapter->context, in.bytes, in.size, out, sizeof(out));

	check(handle, "opcode %#x failed with status %#x: %m", (int)get(in.bytes, 0, 2), out[0]);
	cleanup_add(handle, destroy_object, "a DevX object");
	return (struct object){ handle, get(out, 8, 4) };
}

void expect_refusal_at(struct place place, const struct adapter *adapter, struct box in,
		       enum status status, const char *rule)
{
	uint8_t out[16] = { 0 };

	diagnostics_mark();
	check_at(place,
		 !mlx5dv_devx_obj_create(adapter->context, in.bytes, in.size, out, sizeof(out)),
		 "the command succeeded");
	check_at(place, out[0] == status && get(out, 4, 4), "the status is %#x, not %#x", out[0],
		 status);
	check_at(place, !strcmp(diagnostics_rule(), rule), "the rule is \"%s\", not %s",
		 diagnostics_rule(), rule);
}

struct box query(struct object object, enum opcode opcode)
{
	struct box in = command(opcode, object.number), out = { .size = BOX_SIZE };

	expect_ok(mlx5dv_devx_obj_query(object.handle, in.bytes, in.size, out.bytes, out.size));
	return out;
}

enum status modify(struct object object, struct box in)
{
	uint8_t out[16] = { 0 };
	int err = mlx5dv_devx_obj_modify(object.handle, in.bytes, in.size, out, sizeof(out));

	check(!err == !out[0], "the result is %d, and the status %#x", err, out[0]);
	return out[0];
}

struct box mkey_command(uint32_t pdn, uint32_t umem, uint64_t iova, uint64_t length)
{
	struct box in = command(CREATE_MKEY, 0);

	in.bytes[MKC + 2] = 0x7d; /* every right, and pages of a UMEM */
	put(in.bytes, MKC + 4, 4, 0xffffff00 | KEY_TAG);
	put(in.bytes, MKC + 13, 3, pdn);
	put(in.bytes, MKC + 16, 8, iova);
	put(in.bytes, MKC + 24, 8, length);
	put(in.bytes, 100, 4, umem);
	return in;
}

struct box cq_command(const struct adapter *adapter, uint32_t umem)
{
	struct box in = command(CREATE_CQ, 0);

	put(in.bytes, CQC + 4, 4, umem);
	in.bytes[CQC + 12] = __builtin_ctz(DEPTH);
	put(in.bytes, CQC + 13, 3, adapter->uar->page_id);
	put(in.bytes, CQC + 20, 4, adapter->eqn);
	put(in.bytes, CQC + 56, 8, COMPLETION_RECORD);
	put(in.bytes, 80, 8, COMPLETION_RING);
	put(in.bytes, 88, 4, umem);
	return in;
}

/* Cyclic, in the place of the QP's own receive ring. */
struct box rmp_command(const struct adapter *adapter, uint32_t umem)
{
	struct box in = command(CREATE_RMP, 0);

	in.bytes[RMPC + 1] = 1 << 4; /* ready */
	in.bytes[RMP_QUEUE] = 1 << 4;
	put(in.bytes, RMP_QUEUE + 9, 3, adapter->pdn);
	put(in.bytes, RMP_QUEUE + 16, 8, RMP_RECORD);
	in.bytes[RMP_QUEUE + 33] = __builtin_ctz(RECEIVE_STRIDE);
	in.bytes[RMP_QUEUE + 35] = __builtin_ctz(DEPTH);
	put(in.bytes, RMP_QUEUE + 40, 4, umem);
	put(in.bytes, RMP_QUEUE + 44, 4, umem);
	return in;
}

struct box qp_command(const struct adapter *adapter, uint32_t umem, uint32_t cqn)
{
	struct box in = command(CREATE_QP, 0);

	put(in.bytes, QPC + 5, 3, adapter->pdn);
	in.bytes[QPC + 9] = __builtin_ctz(DEPTH) << 3 | __builtin_ctz(RECEIVE_STRIDE / 16);
	in.bytes[QPC + 10] = __builtin_ctz(DEPTH) << 3;
	put(in.bytes, QPC + 13, 3, adapter->uar->page_id);
	put(in.bytes, QPC + 17, 3, USER_INDEX);
	put(in.bytes, QPC + 125, 3, cqn);
	put(in.bytes, QPC + 157, 3, cqn);
	put(in.bytes, QPC + 160, 8, QUEUE_RECORD);
	put(in.bytes, QPC + 228, 4, umem);
	put(in.bytes, 264, 4, umem);
	return in;
}

void qp_connect(const struct adapter *adapter, struct object qp, uint32_t remote)
{
	struct ibv_ah_attr path = port_address(adapter->context);
	struct box in = command(RST2INIT_QP, qp.number);

	in.bytes[QPC + 61] = TEST_PORT;
	in.bytes[QPC + 146] = 0xe0; /* read, write and atomic */
	assert_int_equal(modify(qp, in), 0);

	in = command(INIT2RTR_QP, qp.number);
	in.bytes[QPC + 8] = IBV_MTU_1024 << 5 | 30;
	put(in.bytes, QPC + 21, 3, remote);
	put(in.bytes, QPC + 30, 2, path.dlid);
	in.bytes[QPC + 33] = path.grh.sgid_index;
	in.bytes[QPC + 35] = 64;
	memcpy(in.bytes + QPC + 40, &path.grh.dgid, sizeof(path.grh.dgid));
	in.bytes[QPC + 148] = 1; /* the RNR timer */
	assert_int_equal(modify(qp, in), 0);

	in = command(RTR2RTS_QP, qp.number);
	in.bytes[QPC + 32] = 14 << 3;		      /* the timeout */
	put(in.bytes, QPC + 113, 2, 7 << 8 | 7 << 5); /* both kinds of retry */
	assert_int_equal(modify(qp, in), 0);
}

unsigned int qp_state(struct object qp)
{
	return query(qp, QUERY_QP).bytes[QPC] >> 4;
}

struct rings rings_in(const struct adapter *adapter, void *memory)
{
	struct rings rings = { memory, .uar = adapter->uar };

	memset(rings.memory + COMPLETION_RING, 0xff, DEPTH * sizeof(struct mlx5_cqe64));
	rings.umem = umem_register(adapter, rings.memory, QUEUE_MEMORY);
	return rings;
}

static void publish(struct rings *rings, size_t record, uint32_t count)
{
	/* Pairs with the adapter's read of the record. */
	__atomic_store_n((uint32_t *)(rings->memory + record), htobe32(count), __ATOMIC_RELEASE);
}

void put_segment(uint8_t *segment, struct ibv_sge sge)
{
	put(segment, 0, 4, sge.length);
	put(segment, 4, 4, sge.lkey);
	put(segment, 8, 8, sge.addr);
}

uint8_t *start_request(struct rings *rings, uint32_t qpn, uint8_t opcode, size_t segments)
{
	uint8_t *wqe = rings->memory + SEND_RING + (size_t)(rings->sent % DEPTH) * MLX5_SEND_WQE_BB;

	memset(wqe, 0, MLX5_SEND_WQE_BB);
	put(wqe, 1, 3, rings->sent << 8 | opcode);
	put(wqe, 4, 4, qpn << 8 | segments);
	return wqe;
}

void ring_doorbell(struct rings *rings, const uint8_t *wqe, unsigned int blocks)
{
	rings->sent += blocks;
	publish(rings, QUEUE_RECORD + 4, rings->sent & 0xffff);
	__atomic_store_n((uint64_t *)rings->uar->reg_addr, *(const uint64_t *)wqe,
			 __ATOMIC_RELEASE);
}

void post_request(struct rings *rings, uint32_t qpn, uint8_t opcode, struct ibv_sge local,
		  const struct ibv_sge *remote)
{
	size_t segments = remote ? 3 : 2;
	uint8_t *wqe = start_request(rings, qpn, opcode, segments);

	wqe[11] = MLX5_WQE_CTRL_CQ_UPDATE;
	if (remote) {
		put(wqe, 16, 8, remote->addr);
		put(wqe, 24, 4, remote->lkey);
	}
	put_segment(wqe + (segments - 1) * 16, local);
	ring_doorbell(rings, wqe, 1);
}

void post_datagram(struct rings *rings, uint32_t qpn, struct mlx5_wqe_av address, uint32_t qkey,
		   struct ibv_sge local)
{
	uint8_t *wqe = start_request(rings, qpn, MLX5_OPCODE_SEND, 5);

	memcpy(wqe + 16, &address, sizeof(address));
	put(wqe, 16, 4, qkey);
	put(wqe, 24, 4, MLX5_EXTENDED_UD_AV | qpn);
	put_segment(wqe + MLX5_SEND_WQE_BB, local);
	ring_doorbell(rings, wqe, 2);
}

/* An RMP's entry starts with a head. The QP's own has room for two halves of the buffer. */
void post_receive(struct rings *rings, struct ibv_sge buffer)
{
	uint8_t *wqe = rings->memory + (size_t)(rings->received++ % DEPTH) * RECEIVE_STRIDE;
	struct ibv_sge first = buffer;

	if (!rings->shared_receives) {
		first.length = buffer.length / 2;
		buffer.addr += first.length;
		buffer.length -= first.length;
		put_segment(wqe, first);
	}
	put_segment(wqe + 16, buffer);
	publish(rings, rings->shared_receives ? RMP_RECORD : QUEUE_RECORD,
		rings->received & 0xffff);
}

static bool is_ours(const struct mlx5_cqe64 *cqe, uint32_t index)
{
	/* Pairs with the adapter's last store to the CQE. */
	uint8_t last = __atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE);

	return last >> 4 != MLX5_CQE_INVALID && (last & MLX5_CQE_OWNER_MASK) == index / DEPTH % 2;
}

struct mlx5_cqe64 await_cqe(struct rings *rings, uint8_t opcode)
{
	const struct mlx5_cqe64 *ring = (void *)(rings->memory + COMPLETION_RING);
	struct mlx5_cqe64 cqe;

	wait_until(is_ours(&ring[rings->completed % DEPTH], rings->completed));
	cqe = ring[rings->completed % DEPTH];
	publish(rings, COMPLETION_RECORD, ++rings->completed);
	check(cqe.op_own >> 4 == opcode, "the CQE has opcode %u and syndrome %#x, not opcode %u",
	      cqe.op_own >> 4, (int)get(&cqe, 55, 1), opcode);
	return cqe;
}
