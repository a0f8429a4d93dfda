// SPDX-License-Identifier: BSD-2-Clause
/* Builds and sends uverbs commands by hand. */
#include "tests/softdev/raw.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

void method_start(struct method *method, uint16_t object, uint16_t id)
{
	memset(method, 0, sizeof(*method));
	method->header.length = sizeof(method->header);
	method->header.object_id = object;
	method->header.method_id = id;
}

struct ib_uverbs_attr *method_add(struct method *method, uint16_t id, uint16_t length,
				  uint64_t data)
{
	struct ib_uverbs_attr *attr = &method->attrs[method->header.num_attrs++];

	*attr = (struct ib_uverbs_attr){
		.attr_id = id, .len = length, .flags = UVERBS_ATTR_F_MANDATORY, .data = data
	};
	method->header.length += sizeof(*attr);
	return attr;
}

int method_send(int fd, struct method *method)
{
	return ioctl(fd, RDMA_VERBS_IOCTL, method) ? errno : 0;
}

int raw_write(int fd, const void *data, size_t size)
{
	return write(fd, data, size) < 0 ? errno : 0;
}

int raw_command(int fd, uint32_t number, const void *request, size_t size, void *response,
		size_t response_size)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t body[32];
	} command = { { number, (sizeof(command.header) + size) / 4, response_size / 4 } };

	memcpy(command.body, request, size);
	if (response)
		command.body[0] = (uintptr_t)response;
	return raw_write(fd, &command, sizeof(command.header) + size);
}

int raw_open(void)
{
	int fd = open(DEVICE_PATH, O_RDWR | O_CLOEXEC);
	struct method method;

	check(fd >= 0, "cannot open " DEVICE_PATH ": %m");
	method_start(&method, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT);
	expect_ok(method_send(fd, &method));
	return fd;
}

uint32_t raw_alloc_pd(int fd)
{
	struct ib_uverbs_alloc_pd request = { 0 };
	struct ib_uverbs_alloc_pd_resp response = { 0 };

	expect_ok(raw_command(fd, IB_USER_VERBS_CMD_ALLOC_PD, &request, sizeof(request), &response,
			      sizeof(response)));
	return response.pd_handle;
}

int raw_dealloc_pd(int fd, uint32_t pd)
{
	struct method method;

	method_start(&method, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY);
	method_add(&method, UVERBS_ATTR_DESTROY_PD_HANDLE, 0, pd);
	return method_send(fd, &method);
}

int raw_reg_mr(int fd, uint32_t pd, void *memory, size_t length, uint32_t access, uint32_t *mr)
{
	struct ib_uverbs_reg_mr request = { .start = (uintptr_t)memory,
					    .length = length,
					    .hca_va = (uintptr_t)memory,
					    .pd_handle = pd,
					    .access_flags = access };
	struct ib_uverbs_reg_mr_resp response = { 0 };
	int err = raw_command(fd, IB_USER_VERBS_CMD_REG_MR, &request, sizeof(request), &response,
			      sizeof(response));

	*mr = response.mr_handle;
	return err;
}

uint32_t raw_count_objects(int fd, uint16_t object)
{
	uint32_t handles[1024], count = 0;
	struct method method;

	method_start(&method, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INFO_HANDLES);
	method_add(&method, UVERBS_ATTR_INFO_OBJECT_ID, sizeof(uint64_t), object);
	method_add(&method, UVERBS_ATTR_INFO_TOTAL_HANDLES, sizeof(count), (uintptr_t)&count);
	method_add(&method, UVERBS_ATTR_INFO_HANDLES_LIST, sizeof(handles), (uintptr_t)handles);
	expect_ok(method_send(fd, &method));
	return count;
}

void *forbidden_page(void)
{
	static void *page;

	if (!page)
		page = mmap(NULL, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return page;
}
