// SPDX-License-Identifier: BSD-2-Clause
/* efa_0's identity and limits, and the commands for contexts, PDs, MRs and AHs. */
#include "softdev/base/settings.h"
#include "softdev/kernel/drivers/efa/driver.h"

enum {
	OLDER_PART_ID = 0xefa0,
	MAX_OF_A_KIND = 0xffff, /* the device numbers them in 16 bits */
	MR_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
		    IBV_ACCESS_OPTIONAL_RANGE,
};

static const char *id_bits(void)
{
	return fab_run_settings()->efa_id_bits ?: "64";
}

/* A provider uses long ids whenever it can, so only an older device shows its short ones. */
static bool is_older(void)
{
	return !strcmp(id_bits(), "16");
}

/* libfabric reads one ring on any device but the first. */
uint32_t efa_sub_cqs(void)
{
	return is_older() ? EFA_MAX_SUB_CQS : 1;
}

uint32_t efa_capabilities(void)
{
	return KABI_EFA_CAP_RDMA_READ | KABI_EFA_CAP_RNR_RETRY | KABI_EFA_CAP_CQ_NOTIFICATIONS |
	       KABI_EFA_CAP_CQ_WITH_SGID | KABI_EFA_CAP_RDMA_WRITE |
	       KABI_EFA_CAP_UNSOLICITED_WRITE_RECV | KABI_EFA_CAP_CQ_WITH_EXT_MEM |
	       KABI_EFA_CAP_COMP_CNTR | (is_older() ? 0 : KABI_EFA_CAP_SQ_64_BIT_REQ_ID);
}

int efa_get_request(struct uverbs_call *call, void *request, size_t min, size_t size)
{
	return uverbs_get_driver_data(call, request, min, size) ? EINVAL : 0;
}

static int expect_no_request(struct uverbs_call *call)
{
	char none;

	return efa_get_request(call, &none, 0, 0);
}

static int open_context(struct uverbs_call *call)
{
	const uint32_t needed = KABI_EFA_KEEPS_TX_BATCH | KABI_EFA_KEEPS_MIN_SQ_WR;
	struct kabi_efa_context request = { 0 };
	struct kabi_efa_context_resp response = {
		.cmds_supp_udata_mask = KABI_EFA_ANSWERS_QUERY_DEVICE | KABI_EFA_ANSWERS_CREATE_AH,
		.sub_cqs_per_cq = efa_sub_cqs(),
		.inline_buf_size = EFA_INLINE_SMALL,
		.inline_buf_size_ex = EFA_INLINE_LARGE,
		.max_llq_size = EFA_MAX_SQ_BYTES,
		.max_tx_batch = EFA_MAX_BATCH,
		.min_sq_wr = EFA_MIN_SQ_DEPTH,
	};

	if (strcmp(id_bits(), "16") != 0 && strcmp(id_bits(), "64") != 0)
		return uverbs_reject(call, EINVAL, RULE_EFA_ID_BITS,
				     "ANYVERBS_EFA_ID_BITS is '%s'; it must be 16 or 64",
				     id_bits());
	/* This request alone may say more than the driver knows. */
	if (call->driver_request_length)
		memcpy(&request, call->driver_request,
		       MIN(call->driver_request_length, sizeof(request)));
	if (~request.supported_caps & needed)
		return uverbs_reject(call, EOPNOTSUPP, RULE_EFA_HANDSHAKE,
				     "supported_caps is %#x; the provider must promise to keep "
				     "max_tx_batch (1) and min_sq_wr (2)",
				     request.supported_caps);
	efa_context_of(call->context)->cqs_stay_armed =
		request.supported_caps & KABI_EFA_KEEPS_CQ_ARMED;
	uverbs_put_driver_data(call, &response, sizeof(response));
	return 0;
}

int efa_local_get(struct uverbs_context *context, struct efa_local **result)
{
	struct efa_local *local = context->driver_local;

	if (!local) {
		local = calloc(1, sizeof(*local));
		if (!local)
			return ENOMEM;
		efa_adapter_open(&local->adapter, context->port);
		list_init(&local->pages);
	}
	*result = context->driver_local = local;
	return 0;
}

static void close_context(struct uverbs_context *context)
{
	struct efa_local *local = context->driver_local;

	if (local)
		efa_adapter_close(&local->adapter);
	free(local);
	context->driver_local = NULL;
}

static int query_device(struct uverbs_call *call, struct ib_uverbs_ex_query_device_resp *attr)
{
	const struct uverbs_driver *driver = call->context->driver;
	struct kabi_efa_device_resp response = {
		.max_sq_wr = attr->base.max_qp_wr,
		.max_rq_wr = driver->max_recv_wr,
		.max_sq_sge = attr->base.max_sge,
		.max_rq_sge = driver->max_recv_sge,
		.max_rdma_size = EFA_MAX_RDMA_SIZE,
		.device_caps = efa_capabilities(),
	};

	/* Even if it is lowered: providers size their table of QP numbers by it. */
	attr->base.max_qp = FAB_MAX_QP;
	uverbs_put_driver_data(call, &response, sizeof(response));
	return expect_no_request(call);
}

static void describe_port(struct ib_uverbs_query_port_resp *port)
{
	port->link_layer = IBV_LINK_LAYER_UNSPECIFIED;
	port->max_msg_sz = EFA_MTU;
	port->lmc = 1;
	port->lid = port->sm_lid = port->subnet_timeout = 0;
}

static int alloc_pd(struct uverbs_call *call, struct uverbs_object *pd)
{
	struct kabi_efa_pd_resp response = { .pdn = pd->id };

	uverbs_put_driver_data(call, &response, sizeof(response));
	return expect_no_request(call);
}

static int check_region(struct uverbs_call *call, struct fab_region_attr *attr)
{
	if (attr->access & ~MR_ACCESS)
		return uverbs_reject(call, EOPNOTSUPP, RULE_MR_ACCESS_UNSUPPORTED,
				     "access is %#x; the model does not support %#x", attr->access,
				     attr->access & ~MR_ACCESS);
	return expect_no_request(call);
}

/* The model has no interconnects to prefer, so none of the ids is valid. */
static int query_mr(struct uverbs_call *call)
{
	const uint16_t none = 0;

	for (int id = KABI_EFA_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY;
	     id <= KABI_EFA_ATTR_QUERY_MR_RESP_RDMA_RECV_IC_ID; id++)
		uverbs_put(call, id, &none, sizeof(none));
	return 0;
}

static int create_ah(struct uverbs_call *call, struct uverbs_object *ah,
		     const struct uverbs_object *pd, const struct fab_address *address)
{
	struct kabi_efa_ah_resp response = { 0 };
	struct efa_local *local;
	int err = expect_no_request(call) ?: efa_local_get(call->context, &local);

	if (!err && !address->global)
		err = uverbs_reject(call, EINVAL, RULE_GRH_REQUIRED,
				    "is_global is 0; EFA knows a destination only by its GID");
	err = err
		      ?: efa_ah_get(&local->adapter, pd->id, &address->dgid,
				    &response.efa_address_handle);
	if (err)
		return err;
	ah->id = response.efa_address_handle;
	uverbs_put_driver_data(call, &response, sizeof(response));
	return 0;
}

static void destroy_ah(struct uverbs_context *context, struct uverbs_object *ah)
{
	struct efa_local *local = context->driver_local;

	efa_ah_put(&local->adapter, ah->id);
}

static const struct uverbs_method methods[] = {
	{ UVERBS_OBJECT_MR, KABI_EFA_METHOD_MR_QUERY, "efadv_query_mr", query_mr,
	  ATTRS(ATTR_HANDLE(KABI_EFA_ATTR_QUERY_MR_HANDLE, UVERBS_OBJECT_MR, REQUIRED),
		ATTR_OUT(KABI_EFA_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY, uint16_t, REQUIRED),
		ATTR_OUT(KABI_EFA_ATTR_QUERY_MR_RESP_RECV_IC_ID, uint16_t, REQUIRED),
		ATTR_OUT(KABI_EFA_ATTR_QUERY_MR_RESP_RDMA_READ_IC_ID, uint16_t, REQUIRED),
		ATTR_OUT(KABI_EFA_ATTR_QUERY_MR_RESP_RDMA_RECV_IC_ID, uint16_t, REQUIRED)) },
	{ UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE,
	  .attrs = ATTRS(ATTR_IN(KABI_ATTR_CREATE_CQ_BUFFER_LENGTH, uint64_t, OPTIONAL),
			 ATTR_RAW_HANDLE(KABI_ATTR_CREATE_CQ_BUFFER_FD, OPTIONAL),
			 ATTR_IN(KABI_ATTR_CREATE_CQ_BUFFER_OFFSET, uint64_t, OPTIONAL)) },
	{ KABI_OBJECT_COMP_CNTR, KABI_METHOD_COMP_CNTR_CREATE,
	  .attrs = ATTRS(ATTR_IN(KABI_EFA_ATTR_CREATE_COMP_CNTR_COMP_BUFFER,
				 struct kabi_buffer_desc, REQUIRED),
			 ATTR_IN(KABI_EFA_ATTR_CREATE_COMP_CNTR_ERR_BUFFER, struct kabi_buffer_desc,
				 REQUIRED)) },
	{ 0 },
};

/* Providers round a request up, which must not take it past the limit that they were told. */
static void fit_limits(struct uverbs_driver *driver)
{
	struct ib_uverbs_query_device_resp *limits = &driver->attr.base;

	limits->max_qp_wr = uverbs_fit_ring(limits->max_qp_wr, EFA_MIN_SQ_DEPTH);
	driver->max_recv_wr = uverbs_fit_ring(driver->max_recv_wr, EFA_MIN_SQ_DEPTH);
	limits->max_cqe = uverbs_fit_ring(limits->max_cqe, 1);
	if (is_older())
		driver->pci.device = limits->vendor_part_id = limits->hw_ver = OLDER_PART_ID;
}

const struct uverbs_driver efa_driver = {
	.name = "efa",
	.device_name = "efa_",
	.node_type = "7: unspecified",
	.id = RDMA_DRIVER_EFA,
	.abi_version = KABI_EFA_ABI_VERSION,
	.pci = { EFA_VENDOR_ID, EFA_PART_ID, "efa" },

	.attr.base = {
		.max_mr_size = UINT64_C(1) << 40,
		.page_size_cap = EFA_PAGE_SIZES,
		.vendor_id = EFA_VENDOR_ID,
		.vendor_part_id = EFA_PART_ID,
		.hw_ver = EFA_PART_ID,
		/* Providers find a QP by its number modulo this, rounded up to a power of two. */
		.max_qp = FAB_MAX_QP,
		.max_qp_wr = EFA_MAX_SQ_DEPTH,
		.max_sge = EFA_SEND_SGES,
		.max_sge_rd = EFA_RDMA_SGES,
		.max_cq = MAX_OF_A_KIND,
		.max_cqe = EFA_MAX_CQ_DEPTH,
		.max_mr = MAX_OF_A_KIND,
		.max_pd = MAX_OF_A_KIND,
		.max_ah = EFA_MAX_AH,
	},
	.max_recv_wr = EFA_MAX_RQ_DEPTH,
	.max_recv_sge = EFA_RECEIVE_SGES,
	.max_inline = EFA_INLINE_LARGE,
	.max_key = EFA_LKEY_MASK,
	.comp_vectors = 4,
	.gid_table_length = 1,
	.qp_types = UVERBS_QP_TYPE(IBV_QPT_UD) | UVERBS_QP_TYPE(IBV_QPT_DRIVER),
	.qp_query_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY |
			 IBV_QP_SQ_PSN | IBV_QP_CAP | IBV_QP_RNR_RETRY,
	.counters = {
		.max_value = EFA_MAX_COUNT,
		.max_counters = MAX_OF_A_KIND,
		.supported_qp_attach_ops = (IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE << 1) - 1,
	},
	.takes_memfd_as_dmabuf = true,
	.attaches_in_any_state = true,

	.interface.methods = methods,
	.fit_limits = fit_limits,
	.open_context = open_context,
	.close_context = close_context,
	.query_device = query_device,
	.describe_port = describe_port,
	.alloc_pd = alloc_pd,
	.prepare_region = check_region,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
	.create_cq = efa_create_cq,
	.destroy_cq = efa_destroy_cq,
	.create_qp = efa_create_qp,
	.check_modify_qp = efa_check_modify,
	.modify_qp = efa_modify_qp,
	.destroy_qp = efa_destroy_qp,
	.create_counter = efa_create_counter,
	.destroy_counter = efa_destroy_counter,
	.mmap = efa_area_map,
};
