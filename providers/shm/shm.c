// SPDX-License-Identifier: BSD-2-Clause
/* The provider's table, and what concerns the device as a whole. */
#include "providers/shm/shm.h"

static int check_abi(struct ibv_context *context)
{
	uint32_t version = vb_device_abi_version(context->device);

	if (version == SHM_ABI_VERSION)
		return 0;
	return vb_reject(
		NULL, EPROTO, RULE_DRIVER_ABI,
		"ibv_open_device: %s has ABI %u and its provider %u; use one anyverbs for both",
		context->device->name, version, SHM_ABI_VERSION);
}

static int open_context(struct ibv_context *context, const void *driver_attr)
{
	return check_abi(context) ?: vb_cmd_get_context(context, NULL);
}

static int import_context(struct ibv_context *context)
{
	return check_abi(context) ?: vb_cmd_query_context(context, NULL);
}

static int query_device(struct ibv_context *context, struct ibv_device_attr_ex *attr)
{
	int err = vb_cmd_query_device(context, attr, NULL);

	if (!err && attr->rss_caps.supported_qpts) {
		attr->rss_caps.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ;
		attr->rss_caps.rx_hash_fields_mask = (IBV_RX_HASH_IPSEC_SPI << 1) - 1;
	}
	return err;
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return vb_reject(
			context, EINVAL, RULE_UNKNOWN_MASK_BITS,
			"ibv_query_rt_values_ex: comp_mask is %#x; only RAW_CLOCK is known",
			values->comp_mask);
	/* Adapters put the whole count of cycles in tv_nsec. */
	if (values->comp_mask)
		values->raw_clock = (struct timespec){ .tv_nsec = monotonic_ns() };
	return 0;
}

static int create_counter(struct ibv_comp_cntr *cntr, const struct ibv_comp_cntr_init_attr *attr,
			  const void *driver_attr)
{
	struct shm_counter *counter = (struct shm_counter *)cntr;
	struct vb_attrs attrs = { 0 };

	counter->base.word[VB_CNTR_COMPLETIONS] = &counter->words[0];
	counter->base.word[VB_CNTR_ERRORS] = &counter->words[1];
	vb_attrs_u64(&attrs, SHM_ATTR_COUNTER_WORDS, (uintptr_t)counter->words);
	vb_attrs_u32(&attrs, SHM_ATTR_COUNTER_TYPE, attr->type);
	return vb_cmd_create_comp_cntr(cntr, &attrs);
}

VB_PROVIDER(shm) = {
	.size = sizeof(struct vb_provider_ops),
	.dm_size = sizeof(struct shm_dm),
	.ah_size = sizeof(struct shm_ah),
	.cq_size = sizeof(struct shm_cq),
	.qp_size = sizeof(struct shm_qp),
	.srq_size = sizeof(struct shm_srq),
	.wq_size = sizeof(struct shm_wq),
	.comp_cntr_size = sizeof(struct shm_counter),
	.buf_size = sizeof(struct shm_buf),

	.post_send = shm_post_send,
	.post_recv = shm_post_recv,
	.post_srq_recv = shm_post_srq_recv,
	.bind_mw = shm_bind_mw,
	.poll_cq = shm_poll_cq,
	.req_notify_cq = shm_req_notify_cq,

	.open_context = open_context,
	.import_context = import_context,
	.query_rt_values = query_rt_values,
	.import_pd = shm_import_pd,
	.alloc_null_mr = shm_alloc_null_mr,
	.alloc_buf = shm_alloc_buf,
	.free_buf = shm_free_buf,
	.alloc_dm = shm_alloc_dm,
	.free_dm = shm_free_dm,
	.import_dm = shm_import_dm,
	.unimport_dm = shm_unimport_dm,
	.create_cq = shm_create_cq,
	.resize_cq = shm_resize_cq,
	.create_srq = shm_create_srq,
	.create_qp = shm_create_qp,
	.create_wq = shm_create_wq,
	.query_device = query_device,
	.create_ah = shm_create_ah,
	.create_comp_cntr = create_counter,
};
