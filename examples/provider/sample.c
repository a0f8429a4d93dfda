// SPDX-License-Identifier: BSD-2-Clause
/*
 * A provider that lives outside the tree: see anyverbs-provider(7). It drives EFA, because
 * `anyverbs run --device efa` gives everybody one, as far as protection domains and memory regions.
 */
#include <anyverbs/provider.h>
#include <rdma/efa-abi.h>

struct sample_pd {
	struct vb_pd base; /* first */
	uint16_t number;   /* the device's name for it, which a queue entry would carry */
};

static int sample_open(struct ibv_context *context, const void *driver_attr)
{
	const struct efa_ibv_alloc_ucontext_cmd request = {
		.comp_mask = EFA_ALLOC_UCONTEXT_CMD_COMP_TX_BATCH |
			     EFA_ALLOC_UCONTEXT_CMD_COMP_MIN_SQ_WR,
	};
	struct efa_ibv_alloc_ucontext_resp response = { 0 };
	uint32_t version = vb_device_abi_version(context->device);
	struct vb_attrs extra = { 0 };

	if (version != EFA_UVERBS_ABI_VERSION)
		return vb_reject(context->device, EPROTO, "driver-abi",
				 "ibv_open_device: the driver has ABI %u; sample knows %d", version,
				 EFA_UVERBS_ABI_VERSION);
	vb_attrs_driver_data(&extra, &request, sizeof(request), &response, sizeof(response));
	return vb_cmd_get_context(context, &extra);
}

/* Promise only what works: this provider has no queues. */
static int sample_query_device(struct ibv_context *context, struct ibv_device_attr_ex *attr)
{
	int err = vb_cmd_query_device(context, attr, NULL);

	attr->orig_attr.max_cq = 0;
	attr->orig_attr.max_qp = 0;
	return err;
}

static int sample_alloc_pd(struct ibv_pd *pd)
{
	struct efa_ibv_alloc_pd_resp response = { 0 };
	struct vb_attrs extra = { 0 };
	int err;

	vb_attrs_driver_data(&extra, NULL, 0, &response, sizeof(response));
	err = vb_cmd_alloc_pd(pd, &extra);
	((struct sample_pd *)pd)->number = response.pdn;
	return err;
}

/* The slots left empty get the plain kernel command, or fail with EOPNOTSUPP. */
VB_PROVIDER(sample) = {
	.size = sizeof(struct vb_provider_ops),
	.pd_size = sizeof(struct sample_pd),
	.open_context = sample_open,
	.query_device = sample_query_device,
	.alloc_pd = sample_alloc_pd,
};
