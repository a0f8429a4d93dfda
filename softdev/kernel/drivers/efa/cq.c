// SPDX-License-Identifier: BSD-2-Clause
/* Creating and destroying CQs, with the checks of the kernel's driver and of the device. */
#include <unistd.h>

#include "softdev/kernel/drivers/efa/driver.h"

/* Not 0, so that a provider which ignores it fails here as it would on hardware. */
enum {
	DOORBELL_OFFSET = 0x1c0
};

enum pages {
	ENTRIES,
	DOORBELL
};

static int check_request(struct uverbs_call *call, const struct kabi_efa_cq *request)
{
	uint32_t known = KABI_EFA_CQ_WITH_CHANNEL | KABI_EFA_CQ_WITH_SGID;

	if (efa_capabilities() & KABI_EFA_CAP_SQ_64_BIT_REQ_ID)
		known |= KABI_EFA_CQ_WITH_64_BIT_REQ_ID;
	if (request->comp_mask || !uverbs_is_zero(request->reserved, sizeof(request->reserved)))
		return uverbs_reject(call, EINVAL, RULE_COMMAND_RESERVED,
				     "the driver data's comp_mask and reserved bytes must be 0");
	if (request->flags & ~known)
		return uverbs_reject(call, EOPNOTSUPP, RULE_EFA_CQ_FLAGS,
				     "the driver's flags are %#x; the model supports %#x",
				     request->flags, known);
	return 0;
}

static int take_external_memory(struct uverbs_call *call, struct efa_kernel_cq *cq, size_t size)
{
	uint64_t offset = uverbs_get(call, KABI_ATTR_CREATE_CQ_BUFFER_OFFSET);
	uint64_t length = uverbs_get(call, KABI_ATTR_CREATE_CQ_BUFFER_LENGTH);
	int fd = (int)uverbs_get(call, KABI_ATTR_CREATE_CQ_BUFFER_FD);
	int err;

	if (length < size || offset % cq->device.entry_size)
		return uverbs_reject(call, EINVAL, RULE_EFA_CQ_BUFFER,
				     "the buffer has %" PRIu64 " bytes at offset %" PRIu64
				     "; the CQ needs %zu, at a multiple of %u",
				     length, offset, size, cq->device.entry_size);
	err = uverbs_dmabuf_map(call, fd, offset, length, true, &cq->external);
	if (!err && cq->external.is_scattered)
		return uverbs_reject(call, EINVAL, RULE_EFA_CQ_SCATTERED,
				     "the buffer spans several pages of a memfd; it must be "
				     "physically contiguous, so within one page or one huge page");
	cq->device.entries = model_own_memory(cq->external.memory, true);
	return err;
}

static int find_memory(struct uverbs_call *call, struct efa_kernel_cq *cq)
{
	struct efa_cq *device = &cq->device;
	struct efa_pages *pages = cq->area.pages;
	size_t size = (size_t)device->depth * device->entry_size * device->sub_cqs;
	bool external = uverbs_attr(call, KABI_ATTR_CREATE_CQ_BUFFER_FD);
	int err;

	pages[ENTRIES].size = external ? 0 : size;
	pages[DOORBELL] = (struct efa_pages){ getpagesize(), &device->trap, DOORBELL_OFFSET };
	err = efa_area_create(call, &cq->area);
	device->entries = efa_pages_at(&pages[ENTRIES], 0);
	device->doorbell = efa_pages_at(&pages[DOORBELL], DOORBELL_OFFSET);
	return !err && external ? take_external_memory(call, cq, size) : err;
}

static void free_cq(struct efa_kernel_cq *cq)
{
	efa_area_destroy(&cq->area);
	uverbs_dmabuf_unmap(&cq->external);
	free(cq);
}

static void respond(struct uverbs_call *call, const struct efa_kernel_cq *cq)
{
	struct kabi_efa_cq_resp response = {
		.comp_mask = KABI_EFA_CQ_RESP_HAS_DOORBELL,
		.q_mmap_key = cq->area.pages[ENTRIES].key,
		.q_mmap_size = cq->area.pages[ENTRIES].size,
		.cq_idx = cq->device.number,
		.db_off = DOORBELL_OFFSET,
		.db_mmap_key = cq->area.pages[DOORBELL].key,
	};

	uverbs_put_driver_data(call, &response, sizeof(response));
}

int efa_create_cq(struct uverbs_call *call, struct uverbs_cq *common, struct fab_cq_attr *attr)
{
	struct kabi_efa_cq request;
	struct efa_kernel_cq *cq;
	struct efa_local *local;
	int err = efa_get_request(call, &request, SIZE_THROUGH(struct kabi_efa_cq, num_sub_cqs),
				  sizeof(request));

	err = err ?: check_request(call, &request);
	err = err ?: efa_local_get(call->context, &local);
	if (err)
		return err;
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return ENOMEM;
	cq->device.long_ids = request.flags & KABI_EFA_CQ_WITH_64_BIT_REQ_ID;
	cq->device.depth = attr->depth;
	cq->device.entry_size = request.cq_entry_size;
	cq->device.reports_gid = request.flags & KABI_EFA_CQ_WITH_SGID;
	cq->device.sub_cqs = request.num_sub_cqs;
	cq->device.stays_armed = efa_context_of(call->context)->cqs_stay_armed;
	cq->device.base.events.cookie = attr->events.cookie; /* but this driver reports no errors */
	cq->device.base.notify = request.flags & KABI_EFA_CQ_WITH_CHANNEL ? attr->notify : NULL;
	err = uverbs_check(call, efa_rules_cq, &cq->device, efa_sub_cqs()) ?: find_memory(call, cq);
	err = err ?: efa_cq_start(&local->adapter, &cq->device);
	if (err) {
		free_cq(cq);
		return err;
	}
	common->driver = cq;
	common->fabric = cq->device.base.fabric;
	respond(call, cq);
	return 0;
}

void efa_destroy_cq(struct uverbs_context *context, struct uverbs_cq *common)
{
	struct efa_kernel_cq *cq = common->driver;

	efa_cq_stop(&cq->device);
	free_cq(cq);
}
