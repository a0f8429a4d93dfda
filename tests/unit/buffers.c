// SPDX-License-Identifier: BSD-2-Clause
/* The backings of buffers, and the order in which things are freed. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/random.h"
#include "tests/unit/mock.h"

static struct ibv_pd *parent_domain(struct ibv_parent_domain_init_attr attr)
{
	struct ibv_pd *domain = ibv_alloc_parent_domain(attr.pd->context, &attr);

	check(domain, "no parent domain: %s", strerror(errno));
	return domain;
}

static void heap_buffer_registers_and_exports_its_dmabuf(void **state)
{
	struct ibv_pd *domain = parent_domain((struct ibv_parent_domain_init_attr){
		mock.pd, .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.pd_context = "system" });
	struct ibv_buf *buf;
	char *memory = ibv_alloc_buf(domain, 5000, &buf), *view;
	struct ibv_mr *mr = ibv_reg_buf_mr(domain, buf, memory + 100, 200, 1);
	int registered_fd = mock_attr(5)->sent.data, fd = ibv_export_buf_dmabuf_fd(buf);
	struct ibv_mr_init_attr with_iova = { .length = 1, .addr = memory, .buf = buf };

	assert_string_equal(kernel.opened_heap, "/dev/dma_heap/system");
	expect_method(7, 4, NEW(0), HANDLE(1, mock.pd->handle), VALUE(2, 8, 100), VALUE(3, 8, 200),
		      VALUE(4, 8, (uintptr_t)memory + 100), VALUE(5, 4, registered_fd),
		      VALUE(6, 4, 1), POINTER(7, 4), POINTER(8, 4));
	assert_ptr_equal(mr->addr, 100);
	assert_int_equal(lseek(registered_fd, 0, SEEK_END), align_up(5000, sysconf(_SC_PAGESIZE)));
	with_iova.comp_mask = IBV_REG_MR_MASK_BUF | IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_IOVA;
	expect_null(ibv_reg_mr_ex(domain, &with_iova), EINVAL);

	fill_pattern(memory, 5000, 1);
	expect_ok(ibv_dereg_mr(mr));
	ibv_free_buf(buf);
	assert_int_equal(fcntl(registered_fd, F_GETFD), -1);
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	view = mmap(NULL, 5000, PROT_READ, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(view, MAP_FAILED);
	expect_pattern(view, 5000, 1);
	expect_ok(munmap(view, 5000) || close(fd) || ibv_dealloc_pd(domain));
}

static void confidential_heap_serves_only_a_device_that_bounces(void **state)
{
	for (int bounces = 0; bounces < 2; bounces++) {
		struct ibv_context *context = mock_open("mock0");
		struct ibv_parent_domain_init_attr attr = { ibv_alloc_pd(context), .comp_mask = 4 };
		struct ibv_pd *domain;
		struct ibv_buf *buf;
		int fd;

		mock.device.device_cap_flags_ex = (uint64_t)bounces << 41;
		kernel.opened_heap[0] = '\0';
		domain = parent_domain(attr);
		assert_string_equal(kernel.opened_heap,
				    bounces ? "/dev/dma_heap/system_cc_shared" : "");
		assert_non_null(ibv_alloc_buf(domain, 1, &buf));
		fd = ibv_export_buf_dmabuf_fd(buf);
		expect_error(fd < 0 ? errno : close(fd), bounces ? 0 : ENODATA);
		ibv_free_buf(buf);

		if (bounces) {
			kernel.heap_error = ENOENT;
			expect_null(ibv_alloc_parent_domain(context, &attr), ENOENT);
			expect_diagnostic("system_cc_shared");
		}
		expect_ok(ibv_dealloc_pd(domain) || ibv_dealloc_pd(attr.pd) ||
			  ibv_close_device(context));
	}
}

static void *count_alloc(struct ibv_pd *pd, void *live, size_t size, size_t alignment,
			 uint64_t type)
{
	if (size < 3)
		return size == 1 ? NULL : IBV_ALLOCATOR_USE_DEFAULT;
	++*(int *)live;
	return aligned_alloc(alignment, align_up(size, alignment));
}

static void count_free(struct ibv_pd *pd, void *live, void *memory, uint64_t type)
{
	assert_string_equal(pd->context->device->name, "mock0");
	--*(int *)live;
	free(memory);
}

static struct ibv_pd *counting_domain(struct ibv_pd *pd, int *live)
{
	return parent_domain((struct ibv_parent_domain_init_attr){
		pd, .comp_mask = 3, .alloc = count_alloc, .free = count_free, .pd_context = live });
}

static void allocator_may_refuse_or_leave_the_choice(void **state)
{
	int live = 0;
	struct ibv_pd *domain = counting_domain(mock.pd, &live);
	struct ibv_buf *buf;

	expect_null(ibv_alloc_buf(domain, 1, &buf), ENOMEM);
	assert_non_null(ibv_alloc_buf(domain, 2, &buf));
	ibv_free_buf(buf);
	assert_int_equal(live, 0);
	expect_null(ibv_alloc_buf(mock.pd, SIZE_MAX, &buf), ENOMEM);
	expect_error(ibv_dealloc_pd(mock.pd), EBUSY);
	expect_ok(ibv_dealloc_pd(domain));
}

/* The buffer goes before its MR, or after its domain, its PD or its context. */
static void buffer_can_be_freed_at_any_step(void **state)
{
	for (int when = 0; when <= 4; when++) {
		int live = 0;
		struct ibv_context *context = mock_open("mock0");
		struct ibv_pd *pd = ibv_alloc_pd(context), *domain = counting_domain(pd, &live);
		struct ibv_buf *buf;
		void *memory = ibv_alloc_buf(domain, 64, &buf);
		struct ibv_mr *mr = ibv_reg_buf_mr(domain, buf, memory, 64, 0);

		for (int step = 0; step <= 4; step++) {
			if (step == when)
				ibv_free_buf(buf);
			assert_int_equal(live, step < MAX(when, 1));
			if (step == 0)
				expect_ok(ibv_dereg_mr(mr));
			else if (step < 3)
				expect_ok(ibv_dealloc_pd(step == 1 ? domain : pd));
			else if (step == 3)
				expect_ok(ibv_close_device(context));
		}
	}
}

static void just_the_ranges_inside_a_buffer_register(void **state)
{
	struct random random = { random_seed() };
	struct ibv_buf *buf;
	uintptr_t base = (uintptr_t)ibv_alloc_buf(mock.pd, 10, &buf);

	for (int i = 0; i < 500; i++) {
		long start = (long)random_below(&random, 16) - 3;
		long length = (long)random_below(&random, 16) - 3; /* negative is huge */
		struct ibv_mr *mr =
			ibv_reg_buf_mr(mock.pd, buf, u64_to_pointer(base + start), length, 0);

		expect_error(mr ? ibv_dereg_mr(mr) : errno,
			     start >= 0 && length >= 0 && start + length <= 10 ? 0 : EINVAL);
	}
	ibv_free_buf(buf);
}

int test_buffers(void)
{
	const struct CMUnitTest buffers[] = {
		MOCK_TEST(heap_buffer_registers_and_exports_its_dmabuf),
		MOCK_TEST(confidential_heap_serves_only_a_device_that_bounces),
		MOCK_TEST(allocator_may_refuse_or_leave_the_choice),
		MOCK_TEST(buffer_can_be_freed_at_any_step),
		MOCK_TEST(just_the_ranges_inside_a_buffer_register),
	};

	return cmocka_run_group_tests(buffers, NULL, NULL);
}
