// SPDX-License-Identifier: BSD-2-Clause
/* Completion counters, with each word in each kind of memory. */
#include "cases.h"

enum home {
	LIBRARY,
	ADDRESS,
	DMABUF,
	UNMAPPED_DMABUF,
	HOMES,
};

enum {
	DMABUF_SIZE = 65536,
	WORD_OFFSET = 4104,
};

/* Returns where the test can see the word; NULL if it is the library's. */
static const uint64_t *locate(enum home home, struct efadv_memory_location *location)
{
	struct dmabuf *dmabuf;

	if (home == LIBRARY)
		return NULL;
	if (home == ADDRESS) {
		location->type = EFADV_MEMORY_LOCATION_VA;
		location->ptr = (uint8_t *)test_memory(DMABUF_SIZE) + WORD_OFFSET;
		return (uint64_t *)location->ptr;
	}
	dmabuf = own_dmabuf(DMABUF_SIZE);
	location->type = EFADV_MEMORY_LOCATION_DMABUF;
	location->dmabuf.fd = dmabuf->fd;
	location->dmabuf.offset = WORD_OFFSET;
	location->ptr = home == DMABUF ? dmabuf->view + WORD_OFFSET : NULL;
	return (uint64_t *)(dmabuf->view + WORD_OFFSET);
}

static struct ibv_comp_cntr *create(struct ibv_context *context,
				    struct efadv_comp_cntr_init_attr *dv)
{
	return efadv_create_comp_cntr(context, &(struct ibv_comp_cntr_init_attr){ 0 }, dv,
				      sizeof(*dv));
}

static void expect_count(int (*read)(struct ibv_comp_cntr *, uint64_t *),
			 struct ibv_comp_cntr *counter, enum home home, const uint64_t *word,
			 uint64_t expected)
{
	uint64_t value;

	if (word)
		wait_until(__atomic_load_n(word, __ATOMIC_ACQUIRE) == expected);
	if (home == UNMAPPED_DMABUF)
		expect_refusal(read(counter, &value), EOPNOTSUPP, "cntr-word-unmapped");
	else
		wait_until(!read(counter, &value) && value == expected);
}

static void count_writes(enum home good_home, enum home bad_home)
{
	struct ibv_qp_attach_comp_cntr_attr attach = {
		.op_mask = IBV_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE
	};
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct efadv_comp_cntr_init_attr dv = { 0 };
	const uint64_t *good = locate(good_home, &dv.comp_cntr_ext_mem);
	const uint64_t *bad = locate(bad_home, &dv.err_cntr_ext_mem);
	struct ibv_comp_cntr_caps caps;
	struct ibv_comp_cntr *counter;
	struct endpoint *e;

	expect_ok(ibv_query_comp_cntr_caps(pd->context, &caps));
	dv.flags = (good ? EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM : 0) |
		   (bad ? EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM : 0);
	counter = own(create(pd->context, &dv));
	e = srd_open(SRD(.pd = pd));
	expect_ok(ibv_qp_attach_comp_cntr(e->qp, counter, &attach));
	endpoint_aim(e, &e->local);
	endpoint_start(e);

	expect_ok(ibv_set_comp_cntr(counter, caps.max_value));
	expect_ok(ibv_inc_err_comp_cntr(counter, 10));
	for (int i = 0; i < 3; i++) {
		post_built(e, i == 1 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, i, 0, 8);
		expect_sent(e, i);
	}
	e->remote.memory += e->size;
	post_built(e, IBV_WR_RDMA_WRITE, 3, 0, 8);
	expect_completion(e->send_cq, 3, IBV_WC_REM_ACCESS_ERR);

	expect_count(ibv_read_comp_cntr, counter, good_home, good, 1);
	expect_count(ibv_read_err_comp_cntr, counter, bad_home, bad, 11);
	expect_error(ibv_destroy_comp_cntr(counter), EBUSY);
}

CASE(each_word_counts_in_each_kind_of_memory)
{
	need_capability(COMP_CNTR);
	for (enum home good = 0; good < HOMES; good++) {
		for (enum home bad = 0; bad < HOMES; bad++) {
			count_writes(good, bad);
			cleanup_all(NULL);
		}
	}
}

/* The device has no event for it. */
CASE(a_refused_write_is_no_error_at_its_target)
{
	struct ibv_qp_attach_comp_cntr_attr attach = {
		.op_mask = IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE
	};
	struct ibv_comp_cntr *counter;
	struct ibv_pd *pd;
	struct endpoint *e;

	need_capability(COMP_CNTR);
	pd = own(ibv_alloc_pd(device_open()));
	counter = own(create(pd->context, &(struct efadv_comp_cntr_init_attr){ 0 }));
	e = srd_open(SRD(.pd = pd));
	expect_ok(ibv_qp_attach_comp_cntr(e->qp, counter, &attach));
	endpoint_aim(e, &e->local);
	endpoint_start(e);
	post_built(e, IBV_WR_RDMA_WRITE, 1, 0, 8);
	expect_sent(e, 1);
	e->remote.memory += e->size;
	post_built(e, IBV_WR_RDMA_WRITE, 2, 0, 8);
	expect_completion(e->send_cq, 2, IBV_WC_REM_ACCESS_ERR);
	expect_count(ibv_read_comp_cntr, counter, LIBRARY, NULL, 1);
	expect_count(ibv_read_err_comp_cntr, counter, LIBRARY, NULL, 0);
}

CASE(counter_refuses_bad_attributes)
{
	struct ibv_comp_cntr_init_attr bytes = { .type = IBV_COMP_CNTR_TYPE_BYTES }, plain = { 0 };
	struct efadv_comp_cntr_init_attr dv = { .comp_mask = 1 };
	struct ibv_context *context = device_open();

	expect_not_created(ibv_create_comp_cntr(context, &bytes), EOPNOTSUPP, "cntr-type");
	expect_not_created(efadv_create_comp_cntr(context, &plain, &dv, 8), EINVAL, "struct-size");
	expect_not_created(create(context, &dv), EOPNOTSUPP, "unsupported-bits");
	dv = (struct efadv_comp_cntr_init_attr){ .flags = 4 };
	expect_not_created(create(context, &dv), EOPNOTSUPP, "unsupported-bits");
	dv = (struct efadv_comp_cntr_init_attr){ .err_cntr_ext_mem.type = 2 };
	expect_not_created(create(context, &dv), EOPNOTSUPP, "cntr-word-location");

	need_capability(COMP_CNTR);
	dv = (struct efadv_comp_cntr_init_attr){
		.flags = EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM
	};
	dv.err_cntr_ext_mem.ptr = (uint8_t *)test_memory(16) + 4;
	expect_not_created(create(context, &dv), EINVAL, "cntr-word-alignment");
	dv.err_cntr_ext_mem = (struct efadv_memory_location){ .type = EFADV_MEMORY_LOCATION_DMABUF,
							      .dmabuf.fd = context->async_fd };
	expect_not_created(create(context, &dv), EINVAL, "dmabuf-fd-wrong");
}
