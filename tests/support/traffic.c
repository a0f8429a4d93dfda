// SPDX-License-Identifier: BSD-2-Clause
/* Work requests on an endpoint's memory, and checks on their completions. */
#include "traffic.h"

#include <endian.h>
#include <inttypes.h>

struct ibv_sge endpoint_sge(const struct endpoint *e, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)e->memory + offset, length, e->mr->lkey };
}

void request_init(struct request *request, const struct endpoint *e, enum ibv_wr_opcode opcode,
		  uint64_t id, size_t offset, uint32_t length)
{
	struct ibv_send_wr *wr = &request->wr;

	request->sge = endpoint_sge(e, offset, length);
	*wr = (struct ibv_send_wr){
		.wr_id = id,
		.sg_list = &request->sge,
		.num_sge = length ? 1 : 0, /* to some adapters, an SGE of length 0 means 2 GiB */
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(TEST_IMMEDIATE),
	};
	if (e->ah) {
		wr->wr.ud.ah = e->ah;
		wr->wr.ud.remote_qpn = e->remote.qp_num;
		wr->wr.ud.remote_qkey = TEST_QKEY;
		return;
	}
	if (opcode_is_atomic(opcode))
		wr->wr.atomic.compare_add = 1;
	request_aim(request, e->remote.memory + offset, e->remote.rkey);
}

void request_aim(struct request *request, uint64_t remote_address, uint32_t rkey)
{
	struct ibv_send_wr *wr = &request->wr;

	if (opcode_is_atomic(wr->opcode)) {
		wr->wr.atomic.remote_addr = remote_address;
		wr->wr.atomic.rkey = rkey;
	} else {
		wr->wr.rdma.remote_addr = remote_address;
		wr->wr.rdma.rkey = rkey;
	}
}

int request_try_post(struct request *request, struct endpoint *e)
{
	struct ibv_send_wr *bad = NULL;
	int error = ibv_post_send(e->qp, &request->wr, &bad);

	check(!error || bad == &request->wr, "bad_wr does not name the refused request");
	return error;
}

void post(struct endpoint *e, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
	  uint32_t length)
{
	struct request request;

	request_init(&request, e, opcode, id, offset, length);
	request_post(&request, e);
}

int try_post_receive(struct endpoint *e, uint64_t id, struct ibv_sge *sges, int count)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = sges, .num_sge = count }, *bad = NULL;
	int error = e->srq ? ibv_post_srq_recv(e->srq, &wr, &bad) : ibv_post_recv(e->qp, &wr, &bad);

	check(!error || bad == &wr, "bad_wr does not name the refused request");
	return error;
}

void post_receive(struct endpoint *e, uint64_t id, size_t offset, uint32_t length)
{
	struct ibv_sge sge = endpoint_sge(e, offset, length);

	expect_ok(try_post_receive(e, id, &sge, length ? 1 : 0));
}

void (*completion_observer)(struct place place, const struct ibv_wc *wc);

struct ibv_wc next_completion_at(struct place place, struct ibv_cq *cq)
{
	uint64_t start = monotonic_ns();
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc)))
		keep_waiting_at(place, start, "a completion");
	check_at(place, count == 1, "ibv_poll_cq gave %d", count);
	if (completion_observer)
		completion_observer(place, &wc);
	return wc;
}

struct ibv_wc expect_completion_at(struct place place, struct ibv_cq *cq, uint64_t id,
				   enum ibv_wc_status status)
{
	struct ibv_wc wc = next_completion_at(place, cq);

	check_at(place, wc.wr_id == id && wc.status == status,
		 "request %" PRIu64 " ended with \"%s\"; expected request %" PRIu64 " with \"%s\"",
		 wc.wr_id, ibv_wc_status_str(wc.status), id, ibv_wc_status_str(status));
	return wc;
}

void expect_no_completion_at(struct place place, struct ibv_cq *cq)
{
	struct ibv_wc wc = { 0 };

	sleep_ms(QUIET_MS);
	check_at(place, !ibv_poll_cq(cq, 1, &wc),
		 "request %" PRIu64 " ended unexpectedly, with \"%s\"", wc.wr_id,
		 ibv_wc_status_str(wc.status));
}
