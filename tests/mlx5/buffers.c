// SPDX-License-Identifier: BSD-2-Clause
/* Each backing of a buffer, and of a queue. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"
#include "kernel-headers/mlx5.h"
#include "tests/support/kernel.h"

#define HUGE_PAGE ((size_t)2 << 20)

/* An allocator's record. Its memory is dirty, as a real one's may be. */
struct ledger {
	int live, calls;
	size_t size;
	void *last;
	unsigned int types; /* a bit for each resource type */
	void *answer;	    /* in place of memory, if refuses */
	bool refuses;
};

static void *context_alloc(size_t size, void *data)
{
	struct ledger *ledger = data;

	ledger->calls++;
	if (ledger->refuses)
		return ledger->answer;
	ledger->live++;
	ledger->size = size;
	expect_ok(posix_memalign(&ledger->last, PAGE, size));
	return memset(ledger->last, 0xee, size);
}

static void context_free(void *memory, void *data)
{
	((struct ledger *)data)->live--;
	free(memory);
}

static void *domain_alloc(struct ibv_pd *pd, void *data, size_t size, size_t alignment,
			  uint64_t type)
{
	struct ledger *ledger = data;
	void *memory = context_alloc(size, data);

	ledger->types |= 1U << (uint32_t)type;
	return ledger->refuses ? memory : memset(memory, 0, size); /* as the manual demands */
}

static void domain_free(struct ibv_pd *pd, void *data, void *memory, uint64_t type)
{
	context_free(memory, data);
}

static int check_all_freed(void *ledger)
{
	return ((struct ledger *)ledger)->live;
}

static struct ledger *new_ledger(void)
{
	return cleanup_add(test_memory(sizeof(struct ledger)), check_all_freed,
			   "an allocator's memory");
}

static struct ibv_pd *try_domain(struct ibv_context *context, struct ledger *ledger, uint32_t mask)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = own(ibv_alloc_pd(context)),
		.comp_mask = mask | IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = domain_alloc,
		.free = domain_free,
		.pd_context = ledger,
	};

	return ibv_alloc_parent_domain(context, &attr);
}

static struct ibv_context *open_with_allocator(struct ledger *ledger)
{
	struct mlx5dv_ctx_allocators allocators = { context_alloc, context_free, ledger };
	struct ibv_context *context = device_open();

	expect_ok(mlx5dv_set_context_attr(context, MLX5DV_CTX_ATTR_BUF_ALLOCATORS, &allocators));
	return context;
}

/* Asks for 100 bytes, of which usable can then be registered, and moves data into them. */
static uint8_t *check_buffer(struct ibv_pd *pd, size_t usable, struct ibv_buf **buf)
{
	struct endpoint *e = loopback(pd);
	uint8_t *memory = own_buffer(pd, 100, buf);
	struct ibv_mr *mr = own(ibv_reg_buf_mr(pd, *buf, memory, usable, FULL_ACCESS));
	struct request request;

	expect_not_created(ibv_reg_buf_mr(pd, *buf, memory, usable + 1, 0), EINVAL, "buf-range");
	assert_int_equal((uintptr_t)memory % PAGE, 0);
	memset(e->memory, 0x42, 100);
	request_init(&request, e, IBV_WR_RDMA_WRITE, 1, 0, 100);
	request_aim(&request, (uintptr_t)memory, mr->rkey);
	request_post(&request, e);
	expect_sent(e, 1);
	expect_filled(memory, 100, 0x42);
	return memory;
}

CASE(a_plain_buffer_is_whole_pages_and_never_empty)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_buf *buf;

	check_buffer(pd, PAGE, &buf);
	assert_int_equal(ibv_export_buf_dmabuf_fd(buf), -1);
	assert_int_equal(errno, ENODATA);
	expect_not_created(ibv_alloc_buf(pd, 0, &buf), EINVAL, "buf-size-range");
	expect_null(ibv_alloc_buf(pd, SIZE_MAX / 2, &buf), ENOMEM);
	where_rdma_core("rounds the size up to 0");
	expect_null(ibv_alloc_buf(pd, SIZE_MAX, &buf), ENOMEM);
}

CASE(the_contexts_allocator_backs_buffers_and_queues)
{
	struct ledger *ledger = new_ledger();
	struct ibv_pd *pd = own(ibv_alloc_pd(open_with_allocator(ledger)));
	struct ibv_buf *buf;
	uint8_t *memory;

	set_variable("MLX_MR_ALLOC_TYPE", "CONTIG");
	memory = check_buffer(pd, 100, &buf);
	assert_ptr_equal(memory, ledger->last);
	assert_int_equal(ledger->live, 5); /* two CQs, a QP, their page of records, the buffer */
	ledger->refuses = true;
	expect_not_created(ibv_alloc_buf(pd, 100, &buf), ENOMEM, "allocator-failed");
}

/* A store to a ring would fault, as in a GPU's memory, and one to a record would show. */
static void *unwritable_alloc(struct ibv_pd *pd, void *data, size_t size, size_t alignment,
			      uint64_t type)
{
	void *memory = test_memory(size);

	if (type == MLX5DV_RES_TYPE_DBR)
		return *(void **)data = memset(memory, 0xee, size);
	return mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void unwritable_free(struct ibv_pd *pd, void *data, void *memory, uint64_t type)
{
}

CASE(creating_a_qp_stores_nothing_in_a_domains_memory)
{
	struct endpoint *e = endpoint_open(NULL);
	uint8_t *record = NULL;
	struct ibv_parent_domain_init_attr domain = {
		.pd = e->pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = unwritable_alloc,
		.free = unwritable_free,
		.pd_context = &record,
	};
	struct ibv_qp_init_attr attr = { .send_cq = e->send_cq,
					 .recv_cq = e->recv_cq,
					 .cap = { 16, 16, 1, 1 },
					 .qp_type = IBV_QPT_RC };

	own(ibv_create_qp(own(ibv_alloc_parent_domain(e->context, &domain)), &attr));
	expect_filled(record, 8, 0xee);
}

CASE(a_domains_allocator_comes_before_the_contexts)
{
	struct ledger *of_context = new_ledger(), *of_domain = new_ledger();
	struct ibv_pd *pd = own(try_domain(open_with_allocator(of_context), of_domain, 0));
	struct ibv_buf *buf;
	uint8_t *memory = check_buffer(pd, 100, &buf);

	assert_ptr_equal(memory, of_domain->last);
	assert_int_equal(of_domain->types, 1 << 0 | 1 << (uint32_t)MLX5DV_RES_TYPE_QP |
						   1 << (uint32_t)MLX5DV_RES_TYPE_DBR);
	expect_not_created(ibv_alloc_buf(pd, 0, &buf), EINVAL, "buf-size-range");
	of_domain->refuses = true;
	expect_not_created(ibv_alloc_buf(pd, 100, &buf), ENOMEM, "allocator-failed");
}

CASE(a_domain_that_declines_gets_plain_pages)
{
	struct ledger *of_context = new_ledger(), *of_domain = new_ledger();
	struct ibv_pd *pd = own(try_domain(open_with_allocator(of_context), of_domain, 0));
	struct ibv_buf *buf;

	set_variable("MLX_MR_ALLOC_TYPE", "CONTIG");
	of_domain->refuses = true;
	of_domain->answer = IBV_ALLOCATOR_USE_DEFAULT;
	assert_ptr_not_equal(check_buffer(pd, PAGE, &buf), of_context->last);
}

static bool has_huge_page(void)
{
	void *page =
		mmap(NULL, HUGE_PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	return page != MAP_FAILED && !munmap(page, HUGE_PAGE);
}

CASE(the_environment_demands_or_prefers_special_pages)
{
	static const char *const plain[] = { "ANON", "nonsense", "prefer_contig" };
	static const char *const huge_if_any[] = { "Prefer_Huge", "ALL" };
	struct ibv_pd *pd = own(ibv_alloc_pd(device_open()));
	struct ibv_buf *buf;

	for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
		set_variable("MLX_MR_ALLOC_TYPE", plain[i]);
		check_buffer(pd, PAGE, &buf);
	}
	set_variable("MLX_MR_ALLOC_TYPE", "contig"); /* Linux has none */
	expect_null(ibv_alloc_buf(pd, 100, &buf), ENOMEM);

	where_rdma_core("takes huge pages from System V segments");
	for (size_t i = 0; i < ARRAY_SIZE(huge_if_any); i++) {
		set_variable("MLX_MR_ALLOC_TYPE", huge_if_any[i]);
		check_buffer(pd, has_huge_page() ? HUGE_PAGE : PAGE, &buf);
	}
	set_variable("MLX_MR_ALLOC_TYPE", "HUGE");
	if (has_huge_page())
		check_buffer(pd, HUGE_PAGE, &buf);
	else
		expect_not_created(ibv_alloc_buf(pd, 100, &buf), ENOMEM,
				   "mlx5-backing-unavailable");
	set_variable("MLX_CQ_ALLOC_TYPE", "CONTIG");
	expect_not_created(ibv_create_cq(pd->context, 8, NULL, NULL, 0), ENOMEM,
			   "mlx5-backing-unavailable");
}

/* What the newest CQ or QP said of its memory; type and length are 0 where it said nothing. */
static struct kabi_buffer_desc ring, record;

/* The model takes addresses, which the driver's data has too, so it must not see the descriptor. */
static void take_descriptor(struct ib_uverbs_ioctl_hdr *command, uint16_t id,
			    struct kabi_buffer_desc *desc)
{
	struct ib_uverbs_attr *attr = command_attr(command, id);

	*desc = (struct kabi_buffer_desc){ 0 };
	if (!attr)
		return;
	assert_int_equal(attr->len, sizeof(*desc));
	assert_true(attr->flags & UVERBS_ATTR_F_MANDATORY);
	memcpy(desc, u64_to_pointer(attr->data), sizeof(*desc));
	if (!running_on_softdev())
		return;
	attr->attr_id |= 0x0f00;
	attr->flags = 0;
}

static int confidential_guest(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	struct ib_uverbs_ex_query_device_resp *device;
	int err;

	if (command_is(command, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE)) {
		take_descriptor(command, KABI_ATTR_CREATE_CQ_BUF_UMEM, &ring);
		take_descriptor(command, KABI_MLX5_ATTR_CREATE_CQ_DBR_BUF_UMEM, &record);
	} else if (command_is(command, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE)) {
		take_descriptor(command, KABI_ATTR_CREATE_QP_BUF_UMEM, &ring);
		take_descriptor(command, KABI_MLX5_ATTR_CREATE_QP_DBR_BUF_UMEM, &record);
	}
	err = kernel_forward(fd, command);
	if (!err && command_is_numbered(command, IB_USER_VERBS_CMD_FLAG_EXTENDED |
							 IB_USER_VERBS_EX_CMD_QUERY_DEVICE)) {
		device = command_data(command, UVERBS_ATTR_CORE_OUT);
		device->device_cap_flags_ex |= IBV_DEVICE_CC_DMA_BOUNCE;
	}
	return err;
}

#define UNPROTECTED IBV_PARENT_DOMAIN_INIT_ATTR_ALLOW_CC_UNPROTECTED_ALLOC

static void enter_confidential_guest(void)
{
	where_rdma_core("may be built without dma-heaps, as conda-forge's is");
	if (!running_on_softdev() && kernel_version() < 703)
		skip_because("this Linux takes no queues in dma-bufs");
	kernel_intercept(confidential_guest);
}

static struct ibv_pd *heap_domain(struct ledger *ledger)
{
	enter_confidential_guest();
	kernel_fake_heap(0);
	return own(try_domain(device_open(), ledger, UNPROTECTED));
}

/* The descriptor and the pointer are two ways to the same bytes. */
static void expect_described(const struct kabi_buffer_desc *desc, void *memory, size_t size)
{
	uint8_t *last = (uint8_t *)memory + size - 1, saved = *last, seen;
	uint8_t *view = mmap(NULL, desc->addr + size, PROT_READ, MAP_SHARED, desc->fd, 0);

	assert_int_equal(desc->type, KABI_BUFFER_TYPE_DMABUF);
	assert_int_equal(desc->flags | desc->optional_flags, 0);
	assert_true(desc->length >= size);
	check(view != MAP_FAILED, "the descriptor does not map: %m");
	*last = 0xa5;
	seen = view[desc->addr + size - 1];
	munmap(view, desc->addr + size);
	*last = saved;
	assert_int_equal(seen, 0xa5);
}

CASE(the_confidential_heap_comes_before_the_domains_allocator)
{
	struct ledger *ledger = new_ledger();
	struct ibv_pd *pd = heap_domain(ledger);
	struct ibv_buf *buf;
	uint8_t *memory = check_buffer(pd, PAGE, &buf);
	int fd = ibv_export_buf_dmabuf_fd(buf);

	expect_described(&(struct kabi_buffer_desc){ .fd = fd, .length = PAGE }, memory, PAGE);
	close(fd);
	assert_int_equal(ledger->calls, 0);
}

CASE(queues_on_the_confidential_heap_are_described_to_the_kernel)
{
	struct ibv_pd *pd = heap_domain(new_ledger());
	struct ibv_cq_init_attr_ex attr = { .cqe = 200,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
					    .parent_domain = pd };
	struct ibv_cq *ordinary = own(ibv_create_cq(pd->context, 8, NULL, NULL, 0));
	struct mlx5dv_cq cq;
	struct mlx5dv_qp qp;

	assert_int_equal(ring.length | record.length, 0);
	cq = cq_layout(ibv_cq_ex_to_cq(own(ibv_create_cq_ex(pd->context, &attr))));
	expect_described(&ring, cq.buf, (size_t)cq.cqe_cnt * cq.cqe_size);
	expect_described(&record, cq.dbrec, 8);
	assert_int_not_equal((uintptr_t)cq.dbrec / PAGE,
			     (uintptr_t)cq_layout(ordinary).dbrec / PAGE);

	qp = qp_layout(endpoint_open(&(struct endpoint_options){ .pd = pd })->qp);
	expect_described(&ring, qp.rq.buf,
			 (size_t)qp.rq.wqe_cnt * qp.rq.stride +
				 (size_t)qp.sq.wqe_cnt * qp.sq.stride);
	assert_int_equal(record.length, 8);
	assert_int_equal(record.addr, (uintptr_t)qp.dbrec % PAGE);
	assert_int_equal((uintptr_t)qp.dbrec / PAGE, (uintptr_t)cq.dbrec / PAGE);
}

CASE(the_confidential_heap_serves_no_srq_and_no_resize)
{
	struct ibv_pd *pd = heap_domain(new_ledger());
	struct ibv_cq_init_attr_ex attr = { .cqe = 8,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
					    .parent_domain = pd };

	expect_null(ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { 8, 1 } }),
		    EOPNOTSUPP);
	expect_error(ibv_resize_cq(ibv_cq_ex_to_cq(own(ibv_create_cq_ex(pd->context, &attr))), 64),
		     EOPNOTSUPP);
}

CASE(the_heap_is_needed_only_in_a_confidential_guest)
{
	struct ledger *ledger = new_ledger();
	struct ibv_buf *buf;

	kernel_fake_heap(EACCES);
	own_buffer(own(try_domain(device_open(), ledger, UNPROTECTED)), 100, &buf);
	assert_int_equal(ledger->live, 1);
	enter_confidential_guest();
	expect_not_created(try_domain(device_open(), ledger, UNPROTECTED), EACCES,
			   "dma-heap-unusable");
}

CASE(doorbell_records_never_share_a_cache_line)
{
	struct ibv_context *context = device_open();
	struct ibv_cq *cqs[150];
	uintptr_t lines[ARRAY_SIZE(cqs)];

	/* The second round replaces every third, so that pages have holes. */
	for (size_t step = 1; step <= 3; step += 2) {
		for (size_t i = 0; i < ARRAY_SIZE(cqs); i += step) {
			if (step > 1)
				cleanup_now(cqs[i]);
			cqs[i] = own(ibv_create_cq(context, 1, NULL, NULL, 0));
			lines[i] = (uintptr_t)cq_layout(cqs[i]).dbrec / 64;
		}
		for (size_t i = 0; i < ARRAY_SIZE(cqs); i++)
			for (size_t j = 0; j < i; j++)
				assert_int_not_equal(lines[i], lines[j]);
	}
}
