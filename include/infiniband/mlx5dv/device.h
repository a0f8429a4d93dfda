/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening an adapter, and what it can do beyond the verbs. */
#ifndef INFINIBAND_MLX5DV_DEVICE_H
#define INFINIBAND_MLX5DV_DEVICE_H

#include <infiniband/mlx5dv/mkey.h>

__VERBS_BEGIN_DECLS

/* Whether libmlx5 drives the device. It need not be open. */
bool mlx5dv_is_supported(struct ibv_device *device);

enum mlx5dv_context_attr_flags {
	MLX5DV_CONTEXT_FLAGS_DEVX = 0x1, /* fail unless firmware commands are allowed */
};

enum mlx5dv_context_attr_comp_mask {
	MLX5DV_CONTEXT_ATTR_MASK_FD_ARRAY = 0x1,
};

struct mlx5dv_context_attr {
	uint32_t flags;
	uint64_t comp_mask;
	struct ibv_fd_arr *fds; /* open files that prove the caller's privileges */
};

/* attr may be NULL. */
struct ibv_context *mlx5dv_open_device(struct ibv_device *device, struct mlx5dv_context_attr *attr);

/* Capabilities. Each supported_qpts has a bit for each enum ibv_qp_type. */

struct mlx5dv_cqe_comp_caps {
	uint32_t max_num;	   /* completions in one compressed run */
	uint32_t supported_format; /* enum mlx5dv_cqe_comp_res_format */
};

enum mlx5dv_sw_parsing_offloads {
	MLX5DV_SW_PARSING = 0x1,
	MLX5DV_SW_PARSING_CSUM = 0x2,
	MLX5DV_SW_PARSING_LSO = 0x4,
};

struct mlx5dv_sw_parsing_caps {
	uint32_t sw_parsing_offloads, supported_qpts;
};

struct mlx5dv_striding_rq_caps {
	uint32_t min_single_stride_log_num_of_bytes, max_single_stride_log_num_of_bytes;
	uint32_t min_single_wqe_log_num_of_strides, max_single_wqe_log_num_of_strides;
	uint32_t supported_qpts;
};

struct mlx5dv_dci_streams_caps {
	uint8_t max_log_num_concurent, max_log_num_errored;
};

/* The deepest receive queue of each transport that may be consumed out of order. */
struct mlx5dv_ooo_recv_wrs_caps {
	uint32_t max_rc, max_xrc, max_dct, max_ud, max_uc;
};

enum mlx5dv_tunnel_offloads {
	MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_VXLAN = 0x01,
	MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_GRE = 0x02,
	MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_GENEVE = 0x04,
	MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_CW_MPLS_OVER_GRE = 0x08,
	MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_CW_MPLS_OVER_UDP = 0x10,
};

enum mlx5dv_flow_action_cap_flags {
	MLX5DV_FLOW_ACTION_FLAGS_ESP_AES_GCM = 0x01,
	MLX5DV_FLOW_ACTION_FLAGS_ESP_AES_GCM_REQ_METADATA = 0x02,
	MLX5DV_FLOW_ACTION_FLAGS_ESP_AES_GCM_SPI_STEERING = 0x04,
	MLX5DV_FLOW_ACTION_FLAGS_ESP_AES_GCM_FULL_OFFLOAD = 0x08,
	MLX5DV_FLOW_ACTION_FLAGS_ESP_AES_GCM_TX_IV_IS_ESN = 0x10,
};

enum mlx5dv_context_flags {
	MLX5DV_CONTEXT_FLAGS_CQE_V1 = 0x001, /* completions carry a user index */
	MLX5DV_CONTEXT_FLAGS_OBSOLETE = 0x002,
	MLX5DV_CONTEXT_FLAGS_MPW_ALLOWED = 0x004, /* several packets in one WQE */
	MLX5DV_CONTEXT_FLAGS_ENHANCED_MPW = 0x008,
	MLX5DV_CONTEXT_FLAGS_CQE_128B_COMP = 0x010,
	MLX5DV_CONTEXT_FLAGS_CQE_128B_PAD = 0x020,
	MLX5DV_CONTEXT_FLAGS_PACKET_BASED_CREDIT_MODE = 0x040,
	MLX5DV_CONTEXT_FLAGS_REAL_TIME_TS = 0x080,
	MLX5DV_CONTEXT_FLAGS_BLUEFLAME = 0x100,
};

/* In the order of the fields that they name. */
enum mlx5dv_context_comp_mask {
	MLX5DV_CONTEXT_MASK_CQE_COMPRESION = 0x00001,
	MLX5DV_CONTEXT_MASK_SWP = 0x00002,
	MLX5DV_CONTEXT_MASK_STRIDING_RQ = 0x00004,
	MLX5DV_CONTEXT_MASK_TUNNEL_OFFLOADS = 0x00008,
	MLX5DV_CONTEXT_MASK_DYN_BFREGS = 0x00010,
	MLX5DV_CONTEXT_MASK_CLOCK_INFO_UPDATE = 0x00020,
	MLX5DV_CONTEXT_MASK_FLOW_ACTION_FLAGS = 0x00040,
	MLX5DV_CONTEXT_MASK_DC_ODP_CAPS = 0x00080,
	MLX5DV_CONTEXT_MASK_HCA_CORE_CLOCK = 0x00100,
	MLX5DV_CONTEXT_MASK_NUM_LAG_PORTS = 0x00200,
	MLX5DV_CONTEXT_MASK_SIGNATURE_OFFLOAD = 0x00400,
	MLX5DV_CONTEXT_MASK_DCI_STREAMS = 0x00800,
	MLX5DV_CONTEXT_MASK_WR_MEMCPY_LENGTH = 0x01000,
	MLX5DV_CONTEXT_MASK_CRYPTO_OFFLOAD = 0x02000,
	MLX5DV_CONTEXT_MASK_MAX_DC_RD_ATOM = 0x04000, /* two fields */
	MLX5DV_CONTEXT_MASK_REG_C0 = 0x08000,
	MLX5DV_CONTEXT_MASK_OOO_RECV_WRS = 0x10000,
};

struct mlx5dv_context {
	uint8_t version;
	uint64_t flags;
	uint64_t comp_mask; /* going in, the fields wanted; coming out, those filled in */
	struct mlx5dv_cqe_comp_caps cqe_comp_caps;
	struct mlx5dv_sw_parsing_caps sw_parsing_caps;
	struct mlx5dv_striding_rq_caps striding_rq_caps;
	uint32_t tunnel_offloads_caps;
	uint32_t max_dynamic_bfregs;
	uint64_t max_clock_info_update_nsec; /* how long a struct mlx5dv_clock_info stays good */
	uint32_t flow_action_flags;
	uint32_t dc_odp_caps; /* enum ibv_odp_transport_cap_bits */
	void *hca_core_clock; /* a big-endian 64-bit register */
	uint8_t num_lag_ports;
	struct mlx5dv_sig_caps sig_caps;
	struct mlx5dv_dci_streams_caps dci_streams_caps;
	size_t max_wr_memcpy_length;
	struct mlx5dv_crypto_caps crypto_caps;
	uint64_t max_dc_rd_atom, max_dc_init_rd_atom; /* as target, and as initiator */
	struct mlx5dv_reg reg_c0;
	struct mlx5dv_ooo_recv_wrs_caps ooo_recv_wrs_caps;
};

int mlx5dv_query_device(struct ibv_context *context, struct mlx5dv_context *attr);

int _mlx5dv_query_port(struct ibv_context *context, uint32_t port, struct mlx5dv_port *attr,
		       size_t size);

/* The port's place in the adapter's embedded switch. */
static inline int mlx5dv_query_port(struct ibv_context *context, uint32_t port,
				    struct mlx5dv_port *attr)
{
	return _mlx5dv_query_port(context, port, attr, sizeof(*attr));
}

/* Driving an adapter through VFIO, with no kernel driver. Declared, but not built. */

enum mlx5dv_vfio_context_attr_flags {
	MLX5DV_VFIO_CTX_FLAGS_INIT_LINK_DOWN = 0x1,
};

struct mlx5dv_vfio_context_attr {
	const char *pci_name;
	uint32_t flags;
	uint64_t comp_mask;
};

struct ibv_device **mlx5dv_get_vfio_device_list(struct mlx5dv_vfio_context_attr *attr);
int mlx5dv_vfio_process_events(struct ibv_context *context);
int mlx5dv_vfio_get_events_fd(struct ibv_context *context);

__VERBS_END_DECLS

#endif
