// SPDX-License-Identifier: BSD-2-Clause
/* What the adapter and its ports can do. */
#include "providers/mlx5/mkey.h"

/* QUERY_HCA_CAP. Each field is its first bit in the page and its width, for _devx_get(). */
#define OPCODE_QUERY_HCA_CAP 0x100
#define CAPS_IN_FORCE 1

#define GENERAL_LOG_MAX_DC_READS_SENT 0x12a, 6
#define GENERAL_LOG_MAX_DC_READS_SERVED 0x13a, 6
#define GENERAL_HAS_PAGING 0x227, 1
#define GENERAL_UNORDERED_UD 0x330, 1
#define GENERAL_UNORDERED_UC 0x331, 1
#define GENERAL_UNORDERED_XRC 0x332, 1
#define GENERAL_UNORDERED_DC 0x333, 1
#define GENERAL_UNORDERED_RC 0x334, 1
#define ATOMICS_PCI_FETCH_ADD 0x280, 16
#define ATOMICS_PCI_SWAP 0x290, 16
#define ATOMICS_PCI_COMPARE_SWAP 0x2a0, 16
#define PAGING_FAULTS_BY_MEMORY 0x600, 1
#define PAGING_DC_BY_TRANSPORT 0x100 /* each starts a bit for each operation */
#define PAGING_DC_BY_MEMORY 0x300

static struct ibv_pci_atomic_caps ask_pci_atomics(struct ibv_context *context)
{
	struct mlx5_caps answer;

	if (!mlx5_caps_ask(context, MLX5_CAPS_ATOMICS, &answer))
		return (struct ibv_pci_atomic_caps){ 0 };
	return (struct ibv_pci_atomic_caps){
		.fetch_add = _devx_get(answer.page, ATOMICS_PCI_FETCH_ADD),
		.swap = _devx_get(answer.page, ATOMICS_PCI_SWAP),
		.compare_swap = _devx_get(answer.page, ATOMICS_PCI_COMPARE_SWAP),
	};
}

int mlx5_device_query(struct ibv_context *ibv, struct ibv_device_attr_ex *attr)
{
	struct mlx5_context *context = MLX5_OF(context, ibv);
	union kabi_mlx5_device_resp resp;
	const struct mlx5_ib_query_device_resp *caps = &resp.caps;
	struct vb_attrs extra = { 0 };
	int err;

	memset(&resp, 0, sizeof(resp));
	err = vb_cmd_query_device(ibv, attr,
				  vb_attrs_driver_data(&extra, NULL, 0, &resp, sizeof(resp)));
	if (err)
		return err;
	attr->tso_caps.max_tso = caps->tso_caps.max_tso;
	attr->tso_caps.supported_qpts = caps->tso_caps.supported_qpts;
	attr->rss_caps.rx_hash_fields_mask = caps->rss_caps.rx_hash_fields_mask;
	attr->rss_caps.rx_hash_function = caps->rss_caps.rx_hash_function;
	attr->packet_pacing_caps.qp_rate_limit_min = caps->packet_pacing_caps.qp_rate_limit_min;
	attr->packet_pacing_caps.qp_rate_limit_max = caps->packet_pacing_caps.qp_rate_limit_max;
	attr->packet_pacing_caps.supported_qpts = caps->packet_pacing_caps.supported_qpts;

	pthread_mutex_lock(&context->lock);
	if (!context->knows_device) {
		context->device = resp;
		context->pci_atomics = ask_pci_atomics(ibv);
	}
	context->knows_device = true;
	pthread_mutex_unlock(&context->lock);

	attr->pci_atomic_caps = context->pci_atomics;
	/* What the adapter does as a PCI atomic is atomic for the CPUs too. */
	if (attr->orig_attr.atomic_cap == IBV_ATOMIC_HCA &&
	    context->pci_atomics.fetch_add & context->pci_atomics.compare_swap &
		    IBV_PCI_ATOMIC_OPERATION_8_BYTE_SIZE_SUP)
		attr->orig_attr.atomic_cap = IBV_ATOMIC_GLOB;
	return 0;
}

const struct mlx5_ib_query_device_resp *mlx5_device_caps(struct ibv_context *context)
{
	vb_context_limits(context); /* calls mlx5_device_query() the first time */
	return &MLX5_OF(context, context)->device.caps;
}

const struct mlx5_port *mlx5_port_of(struct ibv_context *context, uint8_t number)
{
	struct mlx5_port *port = &MLX5_OF(context, context)->ports[number];
	struct ibv_port_attr attr = { 0 };
	int err;

	if (port->link_layer)
		return port;
	err = vb_cmd_query_port(context, number, &attr);
	if (err) {
		errno = err;
		return NULL;
	}
	port->flags = attr.flags;
	port->link_layer = attr.link_layer ?: IBV_LINK_LAYER_INFINIBAND; /* last: it says "known" */
	return port;
}

bool mlx5_caps_ask(struct ibv_context *context, enum mlx5_caps_page page, struct mlx5_caps *answer)
{
	__be16 command[8] = { htobe16(OPCODE_QUERY_HCA_CAP), [3] = htobe16(page << 1 |
									   CAPS_IN_FORCE) };
	struct vb_attrs attrs = { 0 };

	memset(answer, 0, sizeof(*answer));
	vb_attrs_in(&attrs, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, command, sizeof(command));
	vb_attrs_out(&attrs, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT, answer, sizeof(*answer));
	return MLX5_OF(context, context)->may_have_devx &&
	       !vb_cmd_method(context, MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER, &attrs);
}

int mlx5_require_cap(const char *call, struct ibv_context *context, size_t bit, size_t width,
		     const char *what)
{
	struct mlx5_caps caps;

	if (mlx5_caps_ask(context, MLX5_CAPS_GENERAL, &caps) && _devx_get(caps.page, bit, width))
		return 0;
	return vb_reject(context, EOPNOTSUPP, RULE_VERB_UNSUPPORTED,
			 "%s: %s cannot %s, or this context has no DevX", call,
			 context->device->name, what);
}

static uint32_t dc_paging(struct ibv_context *context)
{
	static const uint32_t operations[] = { IBV_ODP_SUPPORT_SEND,   IBV_ODP_SUPPORT_RECV,
					       IBV_ODP_SUPPORT_WRITE,  IBV_ODP_SUPPORT_READ,
					       IBV_ODP_SUPPORT_ATOMIC, IBV_ODP_SUPPORT_SRQ_RECV };
	struct mlx5_caps answer;
	uint32_t supported = 0;
	size_t first;

	if (!mlx5_caps_ask(context, MLX5_CAPS_PAGING, &answer))
		return 0;
	first = _devx_get(answer.page, PAGING_FAULTS_BY_MEMORY) ? PAGING_DC_BY_MEMORY
								: PAGING_DC_BY_TRANSPORT;
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (_devx_get(answer.page, first + i, 1))
			supported |= operations[i];
	return supported;
}

struct mlx5dv_ooo_recv_wrs_caps mlx5_unordered_caps(struct ibv_context *context)
{
	const struct mlx5_ib_alloc_ucontext_resp *caps = &MLX5_OF(context, context)->caps;
	const uint32_t own = caps->max_recv_wr / 2; /* such a queue's ring is doubled */
	struct mlx5_caps general;

	if (!(mlx5_device_caps(context)->flags & KABI_MLX5_DEVICE_OOO_DP) ||
	    !mlx5_caps_ask(context, MLX5_CAPS_GENERAL, &general))
		return (struct mlx5dv_ooo_recv_wrs_caps){ 0 };
	return (struct mlx5dv_ooo_recv_wrs_caps){
		.max_rc = _devx_get(general.page, GENERAL_UNORDERED_RC) * own,
		.max_uc = _devx_get(general.page, GENERAL_UNORDERED_UC) * own,
		.max_ud = _devx_get(general.page, GENERAL_UNORDERED_UD) * own,
		.max_xrc = _devx_get(general.page, GENERAL_UNORDERED_XRC) * caps->max_srq_recv_wr,
		.max_dct = _devx_get(general.page, GENERAL_UNORDERED_DC) * caps->max_srq_recv_wr,
	};
}

/* An older program's struct ends early, so a field is written only if wanted names it. */
#define ANSWER(bit, field, ...)                                                                    \
	do {                                                                                       \
		if (wanted & MLX5DV_CONTEXT_MASK_##bit) {                                          \
			attr->field = (__typeof__(attr->field)){ __VA_ARGS__ };                    \
			attr->comp_mask |= MLX5DV_CONTEXT_MASK_##bit;                              \
		}                                                                                  \
	} while (0)

static void answer_from_firmware(struct ibv_context *context, struct mlx5dv_context *attr,
				 uint64_t wanted)
{
	struct mlx5_caps general;

	wanted &= MLX5DV_CONTEXT_MASK_DC_ODP_CAPS | MLX5DV_CONTEXT_MASK_NUM_LAG_PORTS |
		  MLX5DV_CONTEXT_MASK_MAX_DC_RD_ATOM | MLX5DV_CONTEXT_MASK_WR_MEMCPY_LENGTH |
		  MLX5DV_CONTEXT_MASK_SIGNATURE_OFFLOAD | MLX5DV_CONTEXT_MASK_CRYPTO_OFFLOAD;
	ANSWER(SIGNATURE_OFFLOAD, sig_caps, 0);
	ANSWER(CRYPTO_OFFLOAD, crypto_caps, 0);
	ANSWER(WR_MEMCPY_LENGTH, max_wr_memcpy_length, 0);
	if (!wanted || !mlx5_caps_ask(context, MLX5_CAPS_GENERAL, &general))
		return;
	ANSWER(WR_MEMCPY_LENGTH, max_wr_memcpy_length, mlx5_longest_copy(&general));
	if (wanted & MLX5DV_CONTEXT_MASK_SIGNATURE_OFFLOAD)
		attr->sig_caps = mlx5_signature_caps(&general);
	if (wanted & MLX5DV_CONTEXT_MASK_CRYPTO_OFFLOAD)
		attr->crypto_caps = mlx5_crypto_caps(context, &general);
	ANSWER(DC_ODP_CAPS, dc_odp_caps,
	       _devx_get(general.page, GENERAL_HAS_PAGING) ? dc_paging(context) : 0);
	if (_devx_get(general.page, MLX5_GENERAL_LAG_PORTS))
		ANSWER(NUM_LAG_PORTS, num_lag_ports,
		       _devx_get(general.page, MLX5_GENERAL_LAG_PORTS));
	ANSWER(MAX_DC_RD_ATOM, max_dc_rd_atom,
	       UINT64_C(1) << _devx_get(general.page, GENERAL_LOG_MAX_DC_READS_SERVED));
	ANSWER(MAX_DC_RD_ATOM, max_dc_init_rd_atom,
	       UINT64_C(1) << _devx_get(general.page, GENERAL_LOG_MAX_DC_READS_SENT));
}

static void answer_from_driver(struct mlx5_context *context, struct mlx5dv_context *attr,
			       uint64_t wanted)
{
	const struct mlx5_ib_query_device_resp *caps = mlx5_device_caps(&context->base.ibv);
	const struct mlx5_ib_striding_rq_caps *strides = &caps->striding_rq_caps;

	ANSWER(CQE_COMPRESION, cqe_comp_caps, caps->cqe_comp_caps.max_num,
	       caps->cqe_comp_caps.supported_format);
	ANSWER(SWP, sw_parsing_caps, caps->sw_parsing_caps.sw_parsing_offloads,
	       caps->sw_parsing_caps.supported_qpts);
	ANSWER(STRIDING_RQ, striding_rq_caps, strides->min_single_stride_log_num_of_bytes,
	       strides->max_single_stride_log_num_of_bytes,
	       strides->min_single_wqe_log_num_of_strides,
	       strides->max_single_wqe_log_num_of_strides, strides->supported_qpts);
	ANSWER(TUNNEL_OFFLOADS, tunnel_offloads_caps, caps->tunnel_offloads_caps);
	ANSWER(DCI_STREAMS, dci_streams_caps, caps->dci_streams_caps.max_log_num_concurent,
	       caps->dci_streams_caps.max_log_num_errored);
	ANSWER(DYN_BFREGS, max_dynamic_bfregs, context->caps.num_dyn_bfregs);
	ANSWER(FLOW_ACTION_FLAGS, flow_action_flags, context->caps.flow_action_flags);
	if (wanted & MLX5DV_CONTEXT_MASK_OOO_RECV_WRS && caps->flags & KABI_MLX5_DEVICE_OOO_DP) {
		attr->ooo_recv_wrs_caps = mlx5_unordered_caps(&context->base.ibv);
		attr->comp_mask |= MLX5DV_CONTEXT_MASK_OOO_RECV_WRS;
	}
	if (context->device.reg_c0_mask)
		ANSWER(REG_C0, reg_c0, context->device.reg_c0_value, context->device.reg_c0_mask);
}

static void answer_about_clock(struct ibv_context *context, struct mlx5dv_context *attr,
			       uint64_t wanted)
{
	if (wanted & MLX5DV_CONTEXT_MASK_CLOCK_INFO_UPDATE && mlx5_clock_info_page(context))
		ANSWER(CLOCK_INFO_UPDATE, max_clock_info_update_nsec,
		       mlx5_clock_info_page(context)->overflow_period);
	if (wanted & MLX5DV_CONTEXT_MASK_HCA_CORE_CLOCK && mlx5_clock_register(context))
		ANSWER(HCA_CORE_CLOCK, hca_core_clock, mlx5_clock_register(context));
}

static uint64_t device_flags(struct mlx5_context *context)
{
	const struct mlx5_ib_query_device_resp *caps = mlx5_device_caps(&context->base.ibv);
	const uint32_t packing = caps->mlx5_ib_support_multi_pkt_send_wqes;
	const struct {
		uint64_t flag;
		bool is_set;
	} flags[] = {
		{ MLX5DV_CONTEXT_FLAGS_CQE_V1, context->caps.cqe_version == 1 },
		{ MLX5DV_CONTEXT_FLAGS_MPW_ALLOWED, packing & MLX5_IB_ALLOW_MPW },
		{ MLX5DV_CONTEXT_FLAGS_ENHANCED_MPW, packing & MLX5_IB_SUPPORT_EMPW },
		{ MLX5DV_CONTEXT_FLAGS_CQE_128B_COMP,
		  caps->flags & MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_COMP },
		{ MLX5DV_CONTEXT_FLAGS_CQE_128B_PAD,
		  caps->flags & MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_PAD },
		{ MLX5DV_CONTEXT_FLAGS_PACKET_BASED_CREDIT_MODE,
		  caps->flags & MLX5_IB_QUERY_DEV_RESP_PACKET_BASED_CREDIT_MODE },
		{ MLX5DV_CONTEXT_FLAGS_REAL_TIME_TS,
		  context->caps.comp_mask & MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_REAL_TIME_TS },
		{ MLX5DV_CONTEXT_FLAGS_BLUEFLAME, context->caps.bf_reg_size },
	};
	uint64_t set = 0;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		set |= flags[i].is_set ? flags[i].flag : 0;
	return set;
}

int mlx5dv_query_device(struct ibv_context *context, struct mlx5dv_context *attr)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_query_device, context, attr);
	if (vb_context_provider(context) != &vb_provider_mlx5)
		return mlx5_refuse_probe(__func__, context ? context->device : NULL);

	int err = mlx5_check_given(__func__, "attr", attr);
	uint64_t wanted;

	if (err)
		return err;
	wanted = attr->comp_mask;
	attr->comp_mask = 0;
	attr->version = 0;
	attr->flags = device_flags(MLX5_OF(context, context));
	answer_from_driver(MLX5_OF(context, context), attr, wanted);
	answer_from_firmware(context, attr, wanted);
	answer_about_clock(context, attr, wanted);
	return 0;
}

int _mlx5dv_query_port(struct ibv_context *context, uint32_t port, struct mlx5dv_port *attr,
		       size_t size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, _mlx5dv_query_port, context, port, attr, size);

	const char *call = "mlx5dv_query_port";
	struct vb_attrs attrs = { 0 };

	vb_attrs_u32(&attrs, MLX5_IB_ATTR_QUERY_PORT_PORT_NUM, port);
	vb_attrs_out(&attrs, MLX5_IB_ATTR_QUERY_PORT, attr, size);
	return mlx5_check_device(call, context)
		       ?: mlx5_method(call, context, UVERBS_OBJECT_DEVICE,
				      MLX5_IB_METHOD_QUERY_PORT, &attrs);
}

int mlx5dv_get_data_direct_sysfs_path(struct ibv_context *context, char *path, size_t size)
{
	BRIDGE_DIRECT(EOPNOTSUPP, mlx5dv_get_data_direct_sysfs_path, context, path, size);

	uint64_t serial = vb_last_diagnostic()->serial;
	int err = mlx5_check_device(__func__, context);
	struct vb_attrs attrs = { 0 };

	if (err)
		return err;
	vb_attrs_out(&attrs, KABI_MLX5_ATTR_GET_DATA_DIRECT_SYSFS_PATH, path,
		     MIN(size, UINT16_MAX));
	err = vb_cmd_method(context, UVERBS_OBJECT_DEVICE,
			    KABI_MLX5_METHOD_GET_DATA_DIRECT_SYSFS_PATH, &attrs);
	/* Programs ask this of every adapter, and few have the function. */
	if (err == ENODEV || err == EPROTONOSUPPORT)
		return errno = err;
	return mlx5_explain(__func__, context, serial, err);
}
