// SPDX-License-Identifier: BSD-2-Clause
/* A guest's side of EFA's registers, admin queue and work queues. */
#include "efa_driver.h"

static void put(struct driver *driver, uint32_t offset, uint32_t value)
{
	driver->write(driver->bus, REGISTERS, offset, value);
}

static void set_ring(struct driver *driver, uint32_t low, uint32_t shape, uint32_t address)
{
	memset(ram_at(driver, address), 0, GUEST_PAGE);
	put(driver, low, address);
	put(driver, shape, ADMIN_VECTOR << 24 | EFA_ADMIN_ENTRY_SIZE << 16 | RING_DEPTH);
}

uint32_t driver_read(struct driver *driver, uint16_t offset)
{
	const uint32_t request = offset << 16 | ++driver->reads, *answer = ram_at(driver, WORDS_AT);

	put(driver, 0x60, WORDS_AT);
	put(driver, 0x5c, request);
	assert_int_equal(answer[0], request);
	return answer[1];
}

void driver_probe(struct driver *driver)
{
	put(driver, REG_CONTROL, 1);
	check(driver_read(driver, REG_STATUS) & 8, "the device is not resetting");
	put(driver, REG_CONTROL, 0);
	check((driver_read(driver, REG_STATUS) & 9) == 1, "the device is not ready");
	set_ring(driver, 0x10, REG_COMMAND_SHAPE, COMMANDS_AT);
	set_ring(driver, 0x20, 0x28, ANSWERS_AT);
	set_ring(driver, 0x38, 0x34, EVENTS_AT);
	put(driver, 0x4c, 0);
	driver->commands = 0;
}

struct efa_admin_answer driver_try(struct driver *driver, struct efa_admin_request request)
{
	struct efa_admin_request *requests = ram_at(driver, COMMANDS_AT);
	const struct efa_admin_answer *answers = ram_at(driver, ANSWERS_AT);
	const uint16_t index = driver->commands++, slot = index % RING_DEPTH;
	const bool phase = !(index & RING_DEPTH);

	request.id = index & EFA_ADMIN_ID;
	request.flags ^= phase;
	requests[slot] = request;
	put(driver, REG_COMMAND_DOORBELL, driver->commands);
	return answers[slot];
}

struct efa_admin_answer driver_do_at(struct place place, struct driver *driver,
				     struct efa_admin_request request)
{
	const uint16_t index = driver->commands;
	const struct efa_admin_answer answer = driver_try(driver, request);

	check_at(place,
		 answer.id == (index & EFA_ADMIN_ID) && answer.flags == !(index & RING_DEPTH),
		 "command %u has no answer", request.opcode);
	check_at(place, !answer.status, "command %u has status %u", request.opcode, answer.status);
	return answer;
}

struct efa_admin_request driver_eq_request(void)
{
	return COMMAND(EFA_CREATE_EQ,
		       .create_eq = { RING_DEPTH, EQ_VECTOR, sizeof(struct efa_eqe) / 4, EQ_AT,
				      EFA_EQ_COMPLETIONS });
}

struct efa_admin_request driver_cq_request(const struct driver *driver)
{
	return COMMAND(EFA_CREATE_CQ,
		       .create_cq = { .flags = EFA_CQ_INTERRUPTS,
				      .format = EFA_CQE_LARGE / 4 | EFA_CQ_REPORTS_GID,
				      .depth = RING_DEPTH,
				      .eq = driver->eq,
				      .address = CQ_AT,
				      .sub_cqs = 1,
				      .uar = driver->uar });
}

struct efa_admin_request driver_qp_request(const struct driver *driver)
{
	return COMMAND(EFA_CREATE_QP, .create_qp = { .pd = driver->pd,
						     .type = EFA_QP_SRD,
						     .rq_address = RQ_AT,
						     .send_cq = driver->cq.number,
						     .recv_cq = driver->cq.number,
						     .sq_size = RING_DEPTH * EFA_WQE_SMALL,
						     .sq_depth = RING_DEPTH,
						     .rq_size = RING_DEPTH * sizeof(struct efa_rqe),
						     .rq_depth = RING_DEPTH,
						     .uar = driver->uar });
}

struct efa_admin_request driver_state_request(const struct driver *driver, uint32_t state)
{
	const uint32_t needed = state == 1 ? EFA_SETS_QKEY : state == 3 ? EFA_SETS_PSN : 0;

	return COMMAND(EFA_MODIFY_QP, .modify_qp = { EFA_SETS_STATE | needed, driver->qp.handle,
						     state, .qkey = DRIVER_QKEY });
}

/* The blocks lie in reverse order, so that only their pointers can lead to them. */
static struct efa_admin_buffer write_chain(struct driver *driver, const uint64_t *pages,
					   size_t count)
{
	const size_t blocks = align_up(count, EFA_BLOCK_PAGES) / EFA_BLOCK_PAGES;
	struct efa_admin_buffer first, *link = &first;
	uint64_t *chunk = NULL;

	for (size_t i = 0; i < blocks; i++) {
		const uint64_t block = DATA_AT - (i + 1) * GUEST_PAGE, done = i * EFA_BLOCK_PAGES;

		if (i % EFA_CHUNK_BLOCKS == 0) {
			*link = (struct efa_admin_buffer){
				MIN(blocks - i, (size_t)EFA_CHUNK_BLOCKS) * sizeof(*chunk) +
					sizeof(*link),
				LISTS_AT + i / EFA_CHUNK_BLOCKS * 2 * GUEST_PAGE
			};
			chunk = ram_at(driver, link->address);
			link = (void *)&chunk[EFA_CHUNK_BLOCKS];
		}
		chunk[i % EFA_CHUNK_BLOCKS] = block;
		memcpy(ram_at(driver, block), pages + done,
		       MIN(count - done, (uint64_t)EFA_BLOCK_PAGES) * sizeof(*pages));
	}
	return first;
}

struct efa_admin_request driver_mr_request(struct driver *driver, const uint64_t *pages,
					   size_t count, enum list_form form, uint64_t iova,
					   uint64_t length)
{
	struct efa_admin_request request = COMMAND(EFA_REG_MR, .reg_mr = { .pd = driver->pd,
									   .length = length,
									   .flags = 12,
									   .rights = EFA_MR_RIGHTS,
									   .iova = iova });

	if (form == LIST_INLINE) {
		memcpy(request.reg_mr.pages, pages,
		       MIN(count * sizeof(*pages), sizeof(request.reg_mr.pages)));
	} else if (form == LIST_DIRECT) {
		request.flags = EFA_ADMIN_HAS_BUFFER;
		request.reg_mr.list = (struct efa_admin_buffer){ count * sizeof(*pages), LISTS_AT };
		memcpy(ram_at(driver, LISTS_AT), pages, count * sizeof(*pages));
	} else {
		request.flags = EFA_ADMIN_HAS_BUFFER | EFA_ADMIN_CHAINED;
		request.reg_mr.list = write_chain(driver, pages, count);
	}
	return request;
}

void driver_open(struct driver *driver)
{
	struct efa_admin_answer network;

	driver_probe(driver);
	memset(ram_at(driver, EQ_AT), 0, LISTS_AT - EQ_AT);
	network =
		driver_do(driver, COMMAND(EFA_GET_FEATURE, .feature.feature = EFA_FEATURE_NETWORK));
	memcpy(driver->gid, network.network.gid, sizeof(driver->gid));
	driver->uar = driver_do(driver, COMMAND(EFA_ALLOC_UAR)).handle;
	driver->pd = driver_do(driver, COMMAND(EFA_ALLOC_PD)).handle;
	driver->eq = driver_do(driver, driver_eq_request()).handle;
	driver->cq = driver_do(driver, driver_cq_request(driver)).cq;
	driver->qp = driver_do(driver, driver_qp_request(driver)).qp;
	driver->sent = driver->received = driver->completed = 0;
	for (uint32_t state = 1; state <= 3; state++)
		driver_do(driver, driver_state_request(driver, state));
}

struct efa_wqe driver_send_wqe(uint16_t ah, uint16_t qp, struct efa_buffer buffer)
{
	return (struct efa_wqe){ .ctrl1 = EFA_CTRL1_META | EFA_OP_SEND,
				 .ctrl2 = EFA_CTRL2_FIRST | EFA_CTRL2_LAST | EFA_CTRL2_COMPLETION,
				 .dest_qp = qp,
				 .count = 1,
				 .ah = ah,
				 .qkey = DRIVER_QKEY,
				 .gather = { buffer } };
}

void driver_post_send(struct driver *driver, struct efa_wqe wqe)
{
	const size_t slot = driver->sent % RING_DEPTH;

	wqe.id = driver->sent;
	wqe.ctrl2 ^= !!(driver->sent & RING_DEPTH);
	memcpy(driver->send_rings + driver->qp.sq_offset + slot * EFA_WQE_SMALL, &wqe,
	       EFA_WQE_SMALL);
	driver->write(driver->bus, DOORBELLS, driver->qp.sq_doorbell, ++driver->sent);
}

void driver_post_receive(struct driver *driver, struct efa_buffer buffer)
{
	struct efa_rqe *ring = ram_at(driver, RQ_AT);

	ring[driver->received % RING_DEPTH] =
		(struct efa_rqe){ buffer.address, driver->received, buffer.length,
				  buffer.key | EFA_RQE_FIRST | EFA_RQE_LAST };
	driver->write(driver->bus, DOORBELLS, driver->qp.rq_doorbell, ++driver->received);
}

struct efa_cqe driver_wait(struct driver *driver)
{
	const struct efa_cqe *ring = ram_at(driver, CQ_AT),
			     *cqe = &ring[driver->completed % RING_DEPTH];
	const bool phase = !(driver->completed++ & RING_DEPTH);

	/* Pairs with the device's store of the entry's first word. */
	wait_until((__atomic_load_n(&cqe->flags, __ATOMIC_ACQUIRE) & EFA_CQE_PHASE) == phase);
	driver->write(driver->bus, DOORBELLS, driver->cq.doorbell, driver->completed);
	return *cqe;
}
