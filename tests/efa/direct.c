// SPDX-License-Identifier: BSD-2-Clause
/*
 * The queues themselves: a program that posts and polls without the library, and CQs in the
 * caller's memory, where a test can write entries that no healthy device would.
 */
#include <endian.h>

#include "cases.h"
#include "common/barrier.h"

enum {
	CQE_SIZE = 32,
	CQ_DEPTH = 32,
	MOST_SUB_CQS = 4,  /* so that the CQ fits one page, which is contiguous */
	CQ_OFFSET = 65536, /* whole pages, whatever their size */
	CQ_BYTES = MOST_SUB_CQS * CQ_DEPTH * CQE_SIZE,
};

/* Entries are spelled out by offset, so that they share nothing with the provider's structs. */
static void put(uint8_t *entry, size_t offset, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		entry[offset + i] = value >> 8 * i;
}

CASE(queue_layouts_follow_the_request)
{
	struct endpoint *e = srd_open(SRD(.depth = 100));
	struct efadv_wq_attr sq, rq;
	struct efadv_cq_attr cq;

	expect_ok(efadv_query_qp_wqs(e->qp, &sq, &rq, sizeof(sq)));
	assert_int_equal(sq.entry_size, 64);
	assert_int_equal(sq.num_entries, 128);
	assert_in_range(sq.max_batch, 1, UINT16_MAX);
	assert_int_equal(rq.entry_size, 16);
	assert_int_equal(rq.num_entries, 128 * SRD_SGES);
	assert_int_equal(rq.caps, 0);
	expect_refusal(efadv_query_qp_wqs(e->qp, &sq, &rq, 8), EINVAL, "struct-size");
	expect_ok(efadv_query_cq(e->send_cq, &cq, sizeof(cq)));
	assert_int_equal(cq.entry_size, CQE_SIZE);
	assert_int_equal(cq.num_entries, 512);
	expect_refusal(efadv_query_cq(e->send_cq, &cq, 8), EINVAL, "struct-size");

	need_wide_entries();
	expect_ok(efadv_query_qp_wqs(srd_open(SRD(.inline_size = 33))->qp, &sq, &rq, sizeof(sq)));
	assert_int_equal(sq.entry_size, 128);
}

CASE(program_posts_through_the_raw_queues)
{
	struct pair p = srd_pair(SRD(.inline_size = 32));
	struct efadv_wq_attr sq, rq, unused;
	uint8_t wqe[64] = { 0 };
	struct efadv_ah_attr ah;

	expect_ok(efadv_query_qp_wqs(p.a->qp, &sq, &unused, sizeof(sq)));
	expect_ok(efadv_query_qp_wqs(p.b->qp, &unused, &rq, sizeof(rq)));
	expect_ok(efadv_query_ah(p.a->ah, &ah, sizeof(ah)));

	put(rq.buffer, 0, 8, (uintptr_t)p.b->memory);
	put(rq.buffer, 10, 2, 32);
	put(rq.buffer, 12, 4, p.b->mr->lkey | 3U << 30);
	barrier_before_doorbell(); /* pairs with the device's read of the descriptor */
	mmio_write_le32(rq.doorbell, 1);

	put(wqe, 2, 2, 0x1ca0); /* an inline send */
	put(wqe, 4, 2, p.b->qp->qp_num);
	put(wqe, 6, 2, 32);
	put(wqe, 12, 2, ah.ahn);
	put(wqe, 16, 4, TEST_QKEY);
	fill_pattern(wqe + 32, 32, 5);
	mmio_copy_lines(sq.buffer, wqe, sizeof(wqe));
	barrier_flush_wc_writes(); /* pairs with the device's read of the entry */
	mmio_write_le32(sq.doorbell, 1);

	wait_until(__atomic_load_n(&p.b->memory[31], __ATOMIC_ACQUIRE));
	expect_pattern(p.b->memory, 32, 5);
}

static struct ibv_cq *try_external_cq(struct ibv_context *context, const struct dmabuf *dmabuf,
				      uint8_t *view, uint64_t length)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = CQ_DEPTH, .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct efadv_cq_init_attr dv = {
		.flags = EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF,
		.ext_mem_dmabuf = { view, length, CQ_OFFSET, dmabuf->fd },
	};

	return ibv_cq_ex_to_cq(efadv_create_cq(context, &attr, &dv, sizeof(dv)));
}

/* An endpoint aimed at itself, whose receives complete into *ring. */
static struct endpoint *open_with_external_cq(uint8_t **ring, bool tell_library)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct dmabuf *dmabuf = own_dmabuf(CQ_OFFSET + CQ_BYTES);
	struct endpoint *e;
	struct ibv_cq *cq;

	need_capability(CQ_WITH_EXT_MEM_DMABUF);
	*ring = dmabuf->view + CQ_OFFSET;
	cq = own(try_external_cq(pd->context, dmabuf, tell_library ? *ring : NULL, CQ_BYTES));
	e = srd_open(SRD(.pd = pd, .recv_cq = cq));
	endpoint_aim(e, &e->local);
	endpoint_start(e);
	return e;
}

CASE(external_cq_is_polled_like_any_other)
{
	uint8_t *ring;
	struct endpoint *e = open_with_external_cq(&ring, true);
	struct efadv_cq_attr attr;

	expect_ok(efadv_query_cq(e->recv_cq, &attr, sizeof(attr)));
	assert_ptr_equal(attr.buffer, ring);
	for (int i = 0; i < 3 * CQ_DEPTH; i++) {
		post_receive(e, i, 0, 100);
		post(e, IBV_WR_SEND, i, 100, i);
		expect_sent(e, i);
		assert_int_equal(expect_received(e, i).byte_len, i);
	}
	expect_zeros(ring - CQ_OFFSET, CQ_OFFSET);
}

CASE(external_cq_must_be_physically_contiguous)
{
	const size_t length = 4 * (size_t)getpagesize();

	need_capability(CQ_WITH_EXT_MEM_DMABUF);
	expect_not_created(try_external_cq(device_open(), own_scattered_dmabuf(CQ_OFFSET + length),
					   NULL, length),
			   EINVAL, "efa-cq-scattered");
}

static bool any_entry_has_length(const uint8_t *ring, uint8_t length)
{
	for (size_t offset = 0; offset < CQ_BYTES; offset += CQE_SIZE)
		if (__atomic_load_n(&ring[offset + 3], __ATOMIC_ACQUIRE) & 1 &&
		    ring[offset + 6] == length)
			return true;
	return false;
}

CASE(external_cq_needs_no_mapping_unless_the_library_polls)
{
	uint8_t *ring;
	struct endpoint *e = open_with_external_cq(&ring, false);
	struct ibv_wc wc;

	post_receive(e, 1, 0, 100);
	post(e, IBV_WR_SEND, 2, 100, 99);
	wait_until(any_entry_has_length(ring, 99));
	expect_not_created(
		try_external_cq(e->context, own_dmabuf(CQ_OFFSET + CQ_BYTES), NULL, CQE_SIZE),
		EINVAL, "efa-cq-memory-size");
	where_rdma_core("crashes");
	expect_refusal(-ibv_poll_cq(e->recv_cq, 1, &wc), EOPNOTSUPP, "efa-cq-unmapped");
}

/* Posts a receive, and returns the id that the device was given for it. */
static uint16_t post_and_read_id(struct endpoint *e, uint32_t index, uint64_t wr_id)
{
	struct efadv_wq_attr sq, rq;
	uint16_t id;

	post_receive(e, wr_id, 0, 8);
	expect_ok(efadv_query_qp_wqs(e->qp, &sq, &rq, sizeof(rq)));
	memcpy(&id, rq.buffer + (size_t)index * rq.entry_size + 8, sizeof(id));
	return le16toh(id);
}

static void forge_receive(uint8_t *ring, size_t index, uint16_t qpn, uint16_t id, uint8_t status)
{
	uint8_t *cqe = ring + index * CQE_SIZE;

	put(cqe, 0, 2, id);
	put(cqe, 2, 1, status);
	put(cqe, 4, 2, qpn);
	put(cqe, 3, 1, 0x05); /* of the receive queue, on the first lap */
}

CASE(each_device_status_has_its_meaning)
{
	static const enum ibv_wc_status meanings[] = {
		IBV_WC_SUCCESS,		  IBV_WC_WR_FLUSH_ERR,
		IBV_WC_LOC_QP_OP_ERR,	  IBV_WC_LOC_QP_OP_ERR,
		IBV_WC_LOC_QP_OP_ERR,	  IBV_WC_LOC_PROT_ERR,
		IBV_WC_LOC_LEN_ERR,	  IBV_WC_REM_ACCESS_ERR,
		IBV_WC_REM_ABORT_ERR,	  IBV_WC_REM_INV_RD_REQ_ERR,
		IBV_WC_RNR_RETRY_EXC_ERR, IBV_WC_REM_INV_REQ_ERR,
		IBV_WC_BAD_RESP_ERR,	  IBV_WC_RESP_TIMEOUT_ERR,
		IBV_WC_REM_OP_ERR,	  IBV_WC_RESP_TIMEOUT_ERR,
		IBV_WC_GENERAL_ERR,	  IBV_WC_GENERAL_ERR,
		IBV_WC_REM_INV_REQ_ERR,	  IBV_WC_GENERAL_ERR,
	};
	uint8_t *ring;
	struct endpoint *e = open_with_external_cq(&ring, true);
	size_t first = 0;

	/* A real completion shows which of the CQ's rings this queue uses. */
	post_receive(e, 0, 0, 8);
	post(e, IBV_WR_SEND, 0, 8, 8);
	expect_received(e, 0);
	while (!ring[first * CQE_SIZE + 3])
		first += CQ_DEPTH;

	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++) {
		forge_receive(ring, first + 1 + i, e->qp->qp_num,
			      post_and_read_id(e, 1 + i, 50 + i), i);
		assert_int_equal(expect_completion(e->recv_cq, 50 + i, meanings[i]).vendor_err, i);
	}
}

CASE(completion_of_no_request_is_dropped)
{
	uint8_t *ring;
	struct endpoint *e = open_with_external_cq(&ring, true);
	uint16_t qpn = e->qp->qp_num, before_reset = post_and_read_id(e, 0, 1), first, second;

	where_rdma_core("fails the poll that meets one");
	endpoint_enter(e, IBV_QPS_RESET);
	endpoint_start(e);
	first = post_and_read_id(e, 0, 2);
	second = post_and_read_id(e, 1, 3);
	forge_receive(ring, 0, qpn + 1, first, 0);
	forge_receive(ring, 1, qpn, before_reset, 0);
	forge_receive(ring, 2, qpn, second, 0);
	forge_receive(ring, 3, qpn, second, 0);
	forge_receive(ring, 4, qpn, first, 0);
	forge_receive(ring, 5, qpn, first, 0);

	diagnostics_mark();
	expect_received(e, 3);
	expect_rule_at(HERE, "efa-completion-dropped");
	expect_received(e, 2);
	expect_no_completion(e->recv_cq);
}
