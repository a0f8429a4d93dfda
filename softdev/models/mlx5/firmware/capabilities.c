// SPDX-License-Identifier: BSD-2-Clause
/* QUERY_HCA_CAP. It claims only what the model executes; any other page reads as zeros. */
#include "softdev/memory/indirect.h"
#include "softdev/models/mlx5/firmware/handlers.h"
#include "softdev/models/mlx5/firmware/steering.h"

enum page {
	PAGE_GENERAL = 0,
	PAGE_ETHERNET = 1,
	PAGE_PAGING = 2,
	PAGE_ATOMICS = 3,
	PAGE_ROCE = 4,
	PAGE_FLOW_TABLES = 7,
	PAGE_SECOND_GENERAL = 0x20,
};

void fw_fill_capabilities(uint8_t *page, const struct fw_capability *capabilities, size_t count)
{
	for (size_t i = 0; i < count; i++)
		field_set(page, capabilities[i].field, capabilities[i].value);
}

/* The comments give the firmware's names. */
static void describe_limits(uint8_t *page, const struct fw_device *limits)
{
	const struct fw_capability capabilities[] = {
		{ FIELD(0x06b, 5), MLX5_LOG_MAX_COPY },		      /* log_dma_mmo_max_size */
		{ FIELD(0x080, 8), MLX5_LOG_MAX_SRQ_DEPTH },	      /* log_max_srq_sz */
		{ FIELD(0x088, 8), MLX5_LOG_MAX_QP_DEPTH },	      /* log_max_qp_sz */
		{ FIELD(0x09b, 5), MLX5_LOG_MAX_QP },		      /* log_max_qp */
		{ FIELD(0x0ab, 5), log2_of(limits->max_srq) },	      /* log_max_srq */
		{ FIELD(0x0c8, 8), MLX5_LOG_MAX_CQ_DEPTH },	      /* log_max_cq_sz */
		{ FIELD(0x0db, 5), log2_of(limits->max_cq) },	      /* log_max_cq */
		{ FIELD(0x0ea, 6), log2_of(limits->max_mr) },	      /* log_max_mkey */
		{ FIELD(0x100, 8), FAB_MAX_INDIRECTION },	      /* max_indirection */
		{ FIELD(0x109, 7), 64 },			      /* log_max_mrw_sz */
		{ FIELD(0x11a, 6), FW_LOG_MAX_KLM_LIST },	      /* log_max_klm_list_size */
		{ FIELD(0x12a, 6), log2_of(MLX5_MAX_READS) },	      /* log_max_ra_req_dc */
		{ FIELD(0x13a, 6), log2_of(MLX5_MAX_READS) },	      /* log_max_ra_res_dc */
		{ FIELD(0x14a, 6), log2_of(MLX5_MAX_READS) },	      /* log_max_ra_req_qp */
		{ FIELD(0x15a, 6), log2_of(MLX5_MAX_READS) },	      /* log_max_ra_res_qp */
		{ FIELD(0x1b8, 8), 1 },				      /* num_ports */
		{ FIELD(0x1c3, 5), log2_of(FAB_MAX_MESSAGE) },	      /* log_max_msg */
		{ FIELD(0x258, 8), log2_of(MLX5_UAR_SIZE) },	      /* log_pg_sz */
		{ FIELD(0x26b, 5), log2_of(MLX5_BLUEFLAME_SIZE) },    /* log_bf_reg_size */
		{ FIELD(0x290, 16), MLX5_MAX_SEND_WQE_SIZE },	      /* max_wqe_sz_sq */
		{ FIELD(0x2b0, 16), MLX5_MAX_RECEIVE_WQE_SIZE },      /* max_wqe_sz_rq */
		{ FIELD(0x2c0, 16), 1 << (FW_LOG_MAX_OBJECTS - 16) }, /* max_flow_counter_31_16 */
		{ FIELD(0x2d0, 16), MLX5_MAX_SEND_WQE_SIZE },	      /* max_wqe_sz_sq_dc */
		{ FIELD(0x310, 8), UINT8_MAX },			      /* flow_counter_bulk_alloc */
		{ FIELD(0x323, 5), FW_LOG_MAX_OBJECTS },	      /* log_max_transport_domain */
		{ FIELD(0x32b, 5), log2_of(limits->max_pd) },	      /* log_max_pd */
		{ FIELD(0x348, 8), FW_LOG_MAX_COUNTER_BULK },  /* log_max_flow_counter_bulk */
		{ FIELD(0x383, 5), log2_of(limits->max_srq) }, /* log_max_rmp */
		{ FIELD(0x3db, 5), MLX5_LOG_MAX_SRQ_DEPTH },   /* log_max_wq_sz */
		{ FIELD(0x463, 5), 16 },		       /* log_max_uctx */
		{ FIELD(0x46b, 5), FW_LOG_MAX_OBJECTS },       /* log_max_umem */
		{ FIELD(0x4c0, 32), MLX5_CLOCK_KHZ / 1000 },   /* device_frequency_mhz */
		{ FIELD(0x4e0, 32), MLX5_CLOCK_KHZ },	       /* device_frequency_khz */
		{ FIELD(0x520, 32), mlx5_uars_per_page() },    /* num_of_uars_per_page */
	};

	fw_fill_capabilities(page, capabilities, ARRAY_SIZE(capabilities));
}

static void describe_features(uint8_t *page, const struct fw_command *command)
{
	const struct fw_capability capabilities[] = {
		{ FIELD(0x020, 1), 1 }, /* hca_cap_2 */
		{ FIELD(0x0a3, 1), 1 }, /* ece_support */
		{ FIELD(0x108, 1), 1 }, /* fixed_buffer_size: KSM keys */
		{ FIELD(0x147, 2), 3 }, /* signatures by CRC64 and CRC32C */
		{ FIELD(0x153, 1), 1 }, /* dma_mmo_sq */
		{ FIELD(0x1a6, 1), fw_port(command)->ethernet }, /* nic_flow_table */
		{ FIELD(0x1b6, 2), fw_port(command)->ethernet }, /* port_type */
		{ FIELD(0x1f0, 1), 1 }, /* signatures on blocks of 4048 bytes */
		{ FIELD(0x1fc, 4), 1 }, /* cqe_version */
		{ FIELD(0x200, 1), 1 }, /* compact_address_vector */
		{ FIELD(0x20c, 1), 1 }, /* dc_req_scat_data_cqe */
		{ FIELD(0x20f, 1), 1 }, /* drain_sigerr */
		{ FIELD(0x212, 1), 1 }, /* sigerr_cqe */
		{ FIELD(0x215, 1), 1 }, /* sctr_data_cqe */
		{ FIELD(0x217, 1), 1 }, /* sho: block signatures */
		{ FIELD(0x21a, 1), 1 }, /* dct */
		{ FIELD(0x21d, 1), fw_port(command)->ethernet }, /* roce */
		{ FIELD(0x21e, 1), 1 },				 /* atomic */
		{ FIELD(0x220, 1), 1 },				 /* cq_oi */
		{ FIELD(0x222, 1), 1 },				 /* cq_moderation */
		{ FIELD(0x227, 1),
		  command->device->paging.general_caps & IBV_ODP_SUPPORT }, /* pg */
		{ FIELD(0x228, 1), 1 },					    /* block_lb_mc */
		{ FIELD(0x23c, 4), 0xf },				    /* xrc, ud, uc, rc */
		{ FIELD(0x240, 1), 1 },					    /* uar_4k */
		{ FIELD(0x260, 1), 1 },					    /* bf */
		{ FIELD(0x380, 1), 1 },				 /* basic_cyclic_rcv_wqe */
		{ FIELD(0x41f, 1), fw_port(command)->ethernet }, /* general_obj_types: samplers */
		{ FIELD(0x413, 1), 1 }, /* general_obj_types: reserved QP numbers */
		{ FIELD(0x480, 1), 1 }, /* a signature error names its domain */
		{ FIELD(0x5bd, 1), 1 }, /* cqe_128_always */
	};

	fw_fill_capabilities(page, capabilities, ARRAY_SIZE(capabilities));
}

static void describe_packet_queues(uint8_t *page)
{
	static const struct fw_capability capabilities[] = {
		{ FIELD(0x201, 1), 1 },			      /* striding_rq */
		{ FIELD(0x21c, 1), 1 },			      /* eth_net_offloads */
		{ FIELD(0x262, 1), 1 },			      /* pad_tx_eth_packet */
		{ FIELD(0x363, 5), MLX5_LOG_MAX_QP },	      /* log_max_rq */
		{ FIELD(0x36b, 5), MLX5_LOG_MAX_QP },	      /* log_max_sq */
		{ FIELD(0x373, 5), MLX5_LOG_MAX_QP },	      /* log_max_tir */
		{ FIELD(0x37b, 5), MLX5_LOG_MAX_QP },	      /* log_max_tis */
		{ FIELD(0x38b, 5), MLX5_LOG_MAX_QP },	      /* log_max_rqt */
		{ FIELD(0x393, 5), MLX5_LOG_MAX_TABLE_SIZE }, /* log_max_rqt_size */
		{ FIELD(0x3a0, 1), 1 },			      /* ext_stride_num_range */
		{ FIELD(0x3a3, 5), MLX5_LOG_MAX_STRIDE },     /* log_max_stride_sz_rq */
		{ FIELD(0x3ab, 5), MLX5_LOG_MIN_STRIDE },     /* log_min_stride_sz_rq */
	};

	fw_fill_capabilities(page, capabilities, ARRAY_SIZE(capabilities));
}

static void describe_offloads(uint8_t *page)
{
	static const struct fw_capability capabilities[] = {
		{ FIELD(0x00, 1), 1 },			    /* csum_cap */
		{ FIELD(0x01, 1), 1 },			    /* vlan_cap */
		{ FIELD(0x08, 1), 1 },			    /* self_lb_en_modifiable */
		{ FIELD(0x0b, 5), MLX5_LOG_MAX_SEGMENTED }, /* max_lso_cap */
		{ FIELD(0x12, 2), 2 }, /* wqe_inline_mode: no header need be inline */
		{ FIELD(0x14, 4), MLX5_LOG_MAX_TABLE_SIZE }, /* rss_ind_tbl_cap */
	};

	fw_fill_capabilities(page, capabilities, ARRAY_SIZE(capabilities));
}

/* Each service has a word whose bits, from the top, are verbs' own from the bottom. */
static void describe_paging(uint8_t *page, const struct fw_device *device)
{
	enum {
		FIRST_WORD = 0x80,
		OPERATIONS = 6
	};
	const uint32_t rc = device->paging.per_transport_caps.rc_odp_caps;
	const uint32_t services[] = { rc, device->paging.per_transport_caps.uc_odp_caps,
				      device->paging.per_transport_caps.ud_odp_caps,
				      device->xrc_paging, rc /* DC */ };

	for (unsigned int i = 0; i < ARRAY_SIZE(services); i++)
		for (unsigned int bit = 0; bit < OPERATIONS; bit++)
			field_set(page, FIELD(FIRST_WORD + i * 32 + bit, 1), services[i] >> bit);
}

static void describe_atomics(uint8_t *page)
{
	static const struct fw_capability capabilities[] = {
		{ FIELD(0x40, 2), 1 },	/* atomic_req_8B_endianness_mode: the host's */
		{ FIELD(0x46, 1), 1 },	/* supported_atomic_req_8B_endianness_mode_1 */
		{ FIELD(0x90, 16), 3 }, /* atomic_operations: compare and swap, fetch and add */
		{ FIELD(0xb0, 16), sizeof(uint64_t) }, /* atomic_size_qp */
		{ FIELD(0xd0, 16), sizeof(uint64_t) }, /* atomic_size_dc */
	};

	fw_fill_capabilities(page, capabilities, ARRAY_SIZE(capabilities));
}

static void describe_roce(uint8_t *page, const struct fw_command *command)
{
	const struct fw_capability capabilities[] = {
		{ FIELD(0x8c, 4), 3 << 1 },  /* l3_type: IPv4 and IPv6 */
		{ FIELD(0x98, 8), 1 << 2 },  /* roce_version: 2 */
		{ FIELD(0xb0, 16), 4791 },   /* r_roce_dest_udp_port */
		{ FIELD(0xc0, 16), 0xffff }, /* r_roce_max_src_udp_port */
		{ FIELD(0xd0, 16), 0xc000 }, /* r_roce_min_src_udp_port */
		{ FIELD(0xf0, 16),
		  fw_port(command)->gid_table_length }, /* roce_address_table_size */
	};

	fw_fill_capabilities(page, capabilities, ARRAY_SIZE(capabilities));
}

/* The modifier's low bit chooses between the most and the current, which are the same here. */
int fw_query_capabilities(struct fw_command *command)
{
	uint8_t *page = command->out + HEADER_SIZE;

	switch (field_get(command->in, IN_MODIFIER) >> 1) {
	case PAGE_GENERAL:
		describe_limits(page, command->device);
		describe_features(page, command);
		if (fw_port(command)->ethernet)
			describe_packet_queues(page);
		break;
	case PAGE_ETHERNET:
		if (fw_port(command)->ethernet)
			describe_offloads(page);
		break;
	case PAGE_PAGING:
		describe_paging(page, command->device);
		break;
	case PAGE_ATOMICS:
		describe_atomics(page);
		break;
	case PAGE_ROCE:
		if (fw_port(command)->ethernet)
			describe_roce(page, command);
		break;
	case PAGE_FLOW_TABLES:
		if (fw_port(command)->ethernet)
			fw_describe_flow_tables(page);
		break;
	case PAGE_SECOND_GENERAL:
		field_set(page, FIELD(0x253, 5),
			  FW_LOG_MAX_COUNTER_BULK); /* flow_counter_bulk_log_max_alloc */
		field_set(page, FIELD(0x93, 5), FW_LOG_QPN_BLOCK); /* its granularity */
		break;
	default:
		break;
	}
	return 0;
}
