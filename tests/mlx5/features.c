// SPDX-License-Identifier: BSD-2-Clause
/* What adapters have and the model lacks. The test plays the kernel, and rdma-core 65 the judge. */
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"
#include "kernel-headers/mlx5.h"
#include "tests/support/kernel.h"

enum {
	HANDLE = 77,
	DMABUF_FD = 78,
	VIEW_START = 64,
};

#define STEERING_ADDRESS UINT64_C(0xabcd00000000)

/* The last command that was played. Its attributes' pointers may be stale. */
static union {
	struct ib_uverbs_ioctl_hdr command;
	uint8_t room[sizeof(struct ib_uverbs_ioctl_hdr) + 16 * sizeof(struct ib_uverbs_attr)];
} last;

static uint16_t page_of_view;

static void record(const struct ib_uverbs_ioctl_hdr *command)
{
	assert_in_range(command->length, 0, sizeof(last));
	memcpy(&last, command, command->length);
}

static uint64_t sent(uint16_t id)
{
	const struct ib_uverbs_attr *attr = command_attr(&last.command, id);

	check(attr, "the command lacks attribute %#x", id);
	return attr->data;
}

static void answer(struct ib_uverbs_ioctl_hdr *command, uint16_t id, const void *value, size_t size)
{
	void *room = command_data(command, id);

	assert_int_equal(command_attr(command, id)->len, size);
	memcpy(room, value, size);
}

#define ANSWER(command, id, type, value) answer(command, id, &(type){ value }, sizeof(type))

static int play(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	record(command);
	if (command_is(command, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC)) {
		command_attr(command, UVERBS_ATTR_ALLOC_DM_HANDLE)->data = HANDLE;
		ANSWER(command, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, uint64_t,
		       STEERING_ADDRESS);
	} else if (command_is(command, UVERBS_OBJECT_DM, MLX5_IB_METHOD_DM_MAP_OP_ADDR)) {
		ANSWER(command, MLX5_IB_ATTR_DM_MAP_OP_ADDR_RESP_START_OFFSET, uint64_t,
		       VIEW_START);
		ANSWER(command, MLX5_IB_ATTR_DM_MAP_OP_ADDR_RESP_PAGE_INDEX, uint16_t,
		       page_of_view);
	} else if (command_is(command, KABI_OBJECT_DMABUF, KABI_METHOD_DMABUF_ALLOC)) {
		command_attr(command, KABI_ATTR_ALLOC_DMABUF_HANDLE)->data = DMABUF_FD;
	} else if (command_is(command, KABI_OBJECT_DMAH, KABI_METHOD_DMAH_ALLOC)) {
		command_attr(command, KABI_ATTR_ALLOC_DMAH_HANDLE)->data = HANDLE;
	} else if (!command->num_attrs || command->attrs[0].data != HANDLE) {
		return kernel_forward(fd, command);
	}
	return 0;
}

CASE(steering_memory_has_an_address_only_on_the_adapter)
{
	struct mlx5dv_alloc_dm_attr dv = { .type = MLX5DV_DM_TYPE_STEERING_SW_ICM };
	struct mlx5dv_dm layout = { .comp_mask = MLX5DV_DM_MASK_REMOTE_VA };
	struct ibv_context *context = device_open();
	struct ibv_dm *dm;
	uint32_t word;

	kernel_intercept(play);
	dm = own(mlx5dv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 1 << 20 }, &dv));
	assert_int_equal(sent(MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE), dv.type);
	expect_ok(mlx5dv_init_obj(&(struct mlx5dv_obj){ .dm = { dm, &layout } }, MLX5DV_OBJ_DM));
	assert_null(layout.buf);
	assert_int_equal(layout.length, 1 << 20);
	assert_int_equal(layout.remote_va, STEERING_ADDRESS);
	where_rdma_core("has no function to copy with");
	expect_refusal(ibv_memcpy_from_dm(&word, dm, 0, 4), EINVAL, "mlx5-dm-not-mappable");
}

static int note_page(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	int err = kernel_forward(fd, command);

	if (!err && command_is(command, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC))
		memcpy(&page_of_view, command_data(command, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX),
		       sizeof(page_of_view));
	return err;
}

/* The model's own memory, after which the test plays the kernel. */
static struct ibv_dm *device_memory(struct ibv_context *context)
{
	struct ibv_dm *dm;

	kernel_intercept(note_page);
	own(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 64 }));
	dm = own(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 128 }));
	kernel_intercept(play);
	return dm;
}

/* The view that the test gives out is the memory itself, from VIEW_START on. */
CASE(an_atomic_view_of_device_memory_is_mapped_anew_where_the_kernel_says)
{
	struct ibv_dm *dm = device_memory(device_open());
	uint32_t *view = mlx5dv_dm_map_op_addr(dm, 1), word;

	assert_non_null(view);
	assert_int_equal(sent(MLX5_IB_ATTR_DM_MAP_OP_ADDR_REQ_HANDLE), dm->handle);
	assert_int_equal(sent(MLX5_IB_ATTR_DM_MAP_OP_ADDR_REQ_OP), 1);
	*view = 0x600d;
	expect_ok(ibv_memcpy_from_dm(&word, dm, VIEW_START, sizeof(word)));
	assert_int_equal(word, 0x600d);
	expect_ok(munmap((uint8_t *)view - VIEW_START, VIEW_START));
	view = mlx5dv_dm_map_op_addr(dm, 1);
	assert_int_equal(*view, 0x600d);
	expect_ok(munmap((uint8_t *)view - VIEW_START, VIEW_START));
}

CASE(a_dmabuf_is_asked_for_by_its_mmap_offset_in_bytes)
{
	struct ibv_context *context = device_open();
	struct mlx5dv_devx_uar *uar = mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_BF);
	struct ibv_dm *dm = device_memory(context);

	assert_int_equal(ibv_dm_export_dmabuf_fd(dm), DMABUF_FD);
	assert_int_equal(sent(KABI_ATTR_ALLOC_DMABUF_PGOFF),
			 (uint64_t)(MLX5_IB_MMAP_DEVICE_MEM << 8 | page_of_view) * getpagesize());
	assert_non_null(uar);
	assert_int_equal(mlx5dv_devx_uar_export_dmabuf_fd(uar), DMABUF_FD);
	assert_int_equal(sent(KABI_ATTR_ALLOC_DMABUF_PGOFF), uar->mmap_off);
	mlx5dv_devx_free_uar(uar);
}

CASE(a_dma_handle_carries_its_hints)
{
	struct ibv_dmah_init_attr attr = { .comp_mask = IBV_DMAH_INIT_ATTR_MASK_CPU_ID |
							IBV_DMAH_INIT_ATTR_MASK_PH |
							IBV_DMAH_INIT_ATTR_MASK_TPH_MEM_TYPE,
					   .cpu_id = 5,
					   .ph = 2,
					   .tph_mem_type = IBV_TPH_MEM_TYPE_PM };
	struct ibv_context *context = device_open();
	struct ibv_dmah *dmah;

	kernel_intercept(play);
	assert_non_null(dmah = ibv_alloc_dmah(context, &attr));
	assert_int_equal(sent(KABI_ATTR_ALLOC_DMAH_CPU_ID), 5);
	assert_int_equal(sent(KABI_ATTR_ALLOC_DMAH_PH), 2);
	assert_int_equal(command_attr(&last.command, KABI_ATTR_ALLOC_DMAH_TPH_MEM_TYPE)
				 ->attr_data.enum_data.elem_id,
			 IBV_TPH_MEM_TYPE_PM);
	expect_ok(ibv_dealloc_dmah(dmah));
	assert_true(command_is(&last.command, KABI_OBJECT_DMAH, KABI_METHOD_DMAH_FREE));
	assert_int_equal(sent(KABI_ATTR_FREE_DMAH_HANDLE), HANDLE);
}

CASE(event_queues_and_interrupts_are_only_for_vfio)
{
	struct box in = command_on(0x301 /* CREATE_EQ */, 0), out;
	struct ibv_context *context = device_open();

	expect_null(mlx5dv_devx_alloc_msi_vector(context), EOPNOTSUPP);
	expect_null(mlx5dv_devx_create_eq(context, &in, sizeof(in), &out, sizeof(out)), EOPNOTSUPP);
}

/* As in many virtual machines. */
static int without_write_combining(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	struct mlx5_ib_alloc_ucontext_resp *resp;
	int err;

	if (command_is(command, MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC) &&
	    command_attr(command, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE)->data ==
		    MLX5DV_UAR_ALLOC_TYPE_BF)
		return EOPNOTSUPP;
	err = kernel_forward(fd, command);
	if (!err && command_is(command, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT)) {
		resp = command_data(command, UVERBS_ATTR_UHW_OUT);
		resp->bf_reg_size = 0;
	}
	return err;
}

CASE(a_host_without_write_combining_rings_doorbells)
{
	struct endpoint *e;

	kernel_intercept(without_write_combining);
	e = loopback(own(ibv_alloc_pd(device_open())));
	assert_int_equal(qp_layout(e->qp).bf.size, 0);
	post(e, IBV_WR_RDMA_WRITE, 1, 0, 8);
	expect_sent(e, 1);
	expect_null(mlx5dv_devx_alloc_uar(e->context, MLX5DV_UAR_ALLOC_TYPE_BF), EOPNOTSUPP);
}
