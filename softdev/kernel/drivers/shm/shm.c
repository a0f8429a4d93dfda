// SPDX-License-Identifier: BSD-2-Clause
/* shm0's limits, and its few hooks: each queue is handed to the provider as the fabric made it. */
#include "softdev/kernel/drivers/shm/shm.h"

#include "softdev/adapter/shm-abi.h"
#include "softdev/kernel/drivers/limits.h"
#include "softdev/kernel/uverbs/flow.h"
#include "softdev/transport/wire.h"

enum {
	/* The locally administered bit is set, so the IEEE will give this to no vendor. */
	VENDOR_ID = 0x02a0e5,
	PART_ID = 0x5348,
	MAX_DEPTH = 1 << 15,
};

int shm_hand_over(struct uverbs_call *call, void *object)
{
	struct shm_create_queue_response response = { .object = (uintptr_t)object };

	uverbs_put_driver_data(call, &response, sizeof(response));
	return 0;
}

/* An adapter's ring keeps one entry free, and programs must not assume what they asked for. */
static uint32_t cq_depth_for(uint32_t entries)
{
	return round_up_to_power_of_two(entries + 1) - 1;
}

static int create_cq(struct uverbs_call *call, struct uverbs_cq *cq, struct fab_cq_attr *attr)
{
	cq->depth = attr->depth = cq_depth_for(attr->depth);
	return fab_cq_create(call->context->adapter->lanes, attr, &cq->fabric)
		       ?: shm_hand_over(call, cq->fabric);
}

static int resize_cq(struct uverbs_call *call, struct uverbs_cq *cq, uint32_t entries)
{
	int err = fab_cq_resize(cq->fabric, cq_depth_for(entries));

	if (!err)
		cq->depth = cq_depth_for(entries);
	return err;
}

static void destroy_cq(struct uverbs_context *context, struct uverbs_cq *cq)
{
	fab_cq_destroy(cq->fabric);
}

static int create_srq(struct uverbs_call *call, struct uverbs_srq *srq, struct fab_srq_attr *attr)
{
	return fab_srq_create(call->context->adapter->lanes, attr, &srq->fabric)
		       ?: shm_hand_over(call, srq->fabric);
}

static void destroy_srq(struct uverbs_context *context, struct uverbs_srq *srq)
{
	fab_srq_destroy(srq->fabric);
}

static int create_qp(struct uverbs_call *call, struct uverbs_qp *qp, struct fab_qp_attr *attr)
{
	/* As on adapters, a gather list's room can hold inline data. Programs count on it. */
	uint32_t room = MIN(attr->cap.max_send_sge * sizeof(struct ibv_sge),
			    call->context->driver->max_inline);
	int err;

	attr->cap.max_inline_data = MAX(attr->cap.max_inline_data, room);
	qp->cap = attr->cap;
	err = fab_qp_create(call->context->adapter->lanes, attr, &qp->fabric);
	if (!err && qp->table)
		return shm_create_spreader(call, qp);
	if (!err && qp->type == IBV_QPT_RAW_PACKET)
		qp->sink = fab_qp_sink(qp->fabric);
	return err ?: shm_hand_over(call, qp->fabric);
}

static void destroy_qp(struct uverbs_context *context, struct uverbs_qp *qp)
{
	fab_qp_destroy(qp->fabric);
	free(qp->driver);
}

static int create_ah(struct uverbs_call *call, struct uverbs_object *ah,
		     const struct uverbs_object *pd, const struct fab_address *address)
{
	struct shm_create_ah_response response = { .address = *address };

	uverbs_put_driver_data(call, &response, sizeof(response));
	return 0;
}

static int create_counter(struct uverbs_call *call, struct uverbs_counter *counter,
			  struct fab_counter_attr *attr)
{
	uint64_t address = uverbs_get(call, SHM_ATTR_COUNTER_WORDS);
	uint64_t type = uverbs_get(call, SHM_ATTR_COUNTER_TYPE);
	uint64_t *words = u64_to_pointer(address);

	if (type > IBV_COMP_CNTR_TYPE_BYTES)
		return uverbs_reject(
			call, EOPNOTSUPP, RULE_CNTR_TYPE,
			"type is %" PRIu64 "; the device counts work requests or bytes", type);
	if (address % sizeof(*words))
		return uverbs_reject(call, EINVAL, RULE_CNTR_WORD_ALIGNMENT,
				     "the counter is at %#" PRIx64 "; it must be 8-byte aligned",
				     address);
	attr->words[FAB_COMPLETIONS] = &words[0];
	attr->words[FAB_ERRORS] = &words[1];
	attr->counts_bytes = type == IBV_COMP_CNTR_TYPE_BYTES;
	return uverbs_pin(call, address, 2 * sizeof(*words), true);
}

static int describe_dm(struct uverbs_call *call, struct uverbs_object *dm)
{
	uverbs_put_u64(call, SHM_ATTR_DM_MMAP_OFFSET, dm->dm.offset);
	uverbs_put_u64(call, SHM_ATTR_DM_LENGTH, dm->dm.length);
	return 0;
}

static int query_dm(struct uverbs_call *call)
{
	return describe_dm(call, uverbs_get_object(call, SHM_ATTR_QUERY_HANDLE));
}

static int map_dm(struct uverbs_call *call, struct vfile_mapping *mapping)
{
	if (!range_within(mapping->offset, mapping->length, UVERBS_DM_OFFSET, UVERBS_DM_SIZE))
		return uverbs_reject(call, EINVAL, RULE_MMAP_OFFSET_UNKNOWN,
				     "%zu bytes at offset %#" PRIx64 " are not device memory",
				     mapping->length, mapping->offset);
	return uverbs_map_file(call->fd, mapping, mapping->offset);
}

static int prepare_region(struct uverbs_call *call, struct fab_region_attr *attr)
{
	if (call->method && call->method->id == KABI_METHOD_REG_MR)
		attr->null = uverbs_get(call, SHM_ATTR_MR_NULL);
	return 0;
}

/* For questions that the decoder has answered by accepting the handle or the descriptor. */
static int confirm(struct uverbs_call *call)
{
	return 0;
}

static const struct uverbs_method methods[] = {
	{ UVERBS_OBJECT_PD, SHM_METHOD_PD_QUERY, "ibv_import_pd", confirm,
	  ATTRS(ATTR_HANDLE(SHM_ATTR_QUERY_HANDLE, UVERBS_OBJECT_PD, REQUIRED)) },
	{ UVERBS_OBJECT_DM, SHM_METHOD_DM_QUERY, "ibv_import_dm", query_dm,
	  ATTRS(ATTR_HANDLE(SHM_ATTR_QUERY_HANDLE, UVERBS_OBJECT_DM, REQUIRED),
		ATTR_OUT(SHM_ATTR_DM_MMAP_OFFSET, uint64_t, REQUIRED),
		ATTR_OUT(SHM_ATTR_DM_LENGTH, uint64_t, REQUIRED)) },
	{ UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE,
	  .attrs = ATTRS(ATTR_HANDLE(UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE,
				     UVERBS_OBJECT_RWQ_IND_TBL, OPTIONAL)) },
	{ UVERBS_OBJECT_MR, KABI_METHOD_REG_MR,
	  .attrs = ATTRS(ATTR_IN(SHM_ATTR_MR_NULL, uint32_t, OPTIONAL)) },
	{ UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC,
	  .attrs = ATTRS(ATTR_OUT(SHM_ATTR_DM_MMAP_OFFSET, uint64_t, REQUIRED)) },
	{ KABI_OBJECT_COMP_CNTR, KABI_METHOD_COMP_CNTR_CREATE,
	  .attrs = ATTRS(ATTR_IN(SHM_ATTR_COUNTER_WORDS, uint64_t, REQUIRED),
			 ATTR_IN(SHM_ATTR_COUNTER_TYPE, uint32_t, REQUIRED)) },
	{ 0 },
};

static const struct uverbs_interface *const extensions[] = { &uverbs_flow_interface,
							     &uverbs_wq_interface, NULL };

const struct uverbs_driver shm_driver = {
	.name = "shm",
	.device_name = "shm",
	.node_type = "1: CA",
	.id = RDMA_DRIVER_UNKNOWN,
	.abi_version = SHM_ABI_VERSION,
	.pci = { (uint16_t)VENDOR_ID, PART_ID, "shm" },

	COMMON_LIMITS(RELIABLE_ODP | IBV_ODP_SUPPORT_FLUSH | IBV_ODP_SUPPORT_ATOMIC_WRITE),
	.attr.base.fw_ver = UINT64_C(1) << 32,
	.attr.base.vendor_id = VENDOR_ID,
	.attr.base.vendor_part_id = PART_ID,
	.attr.base.max_mr_size = UINT64_C(1) << 56,
	.attr.base.max_qp_wr = MAX_DEPTH,
	.attr.base.max_cqe = (1 << 22) - 1,
	.attr.base.max_srq_wr = MAX_DEPTH,
	.attr.base.max_srq_sge = LIMIT_SGES,
	.attr.base.atomic_cap = IBV_ATOMIC_GLOB,
	.attr.device_cap_flags_ex = COMMON_DEVICE_FLAGS | IB_UVERBS_DEVICE_CURR_QP_STATE_MOD |
				    KABI_DEVICE_FLUSH_GLOBAL | KABI_DEVICE_FLUSH_PERSISTENT |
				    KABI_DEVICE_ATOMIC_WRITE,
	.attr.timestamp_mask = UINT64_MAX,
	.attr.hca_core_clock = NS_PER_SEC / 1000, /* kHz */
	.max_inline = FAB_MAX_INLINE,
	.qp_types = COMMON_QP_TYPES,
	.qp_create_flags = IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK,
	.counters = {
		.max_value = UINT64_MAX,
		.max_counters = 1 << 16,
		.supported_qp_attach_ops = (IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE << 1) - 1,
	},

	.interface.methods = methods,
	.extensions = extensions,
	.wqs = &shm_wq_hooks,
	.create_cq = create_cq,
	.resize_cq = resize_cq,
	.destroy_cq = destroy_cq,
	.create_srq = create_srq,
	.destroy_srq = destroy_srq,
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	.prepare_region = prepare_region,
	.create_ah = create_ah,
	.create_counter = create_counter,
	.alloc_dm = describe_dm,
	.query_context = confirm,
	.mmap = map_dm,
};
