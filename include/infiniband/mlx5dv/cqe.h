/* SPDX-License-Identifier: BSD-2-Clause */
/* Completion entries as the adapter writes them, for programs that read a CQ's ring themselves. */
#ifndef INFINIBAND_MLX5DV_CQE_H
#define INFINIBAND_MLX5DV_CQE_H

#include <infiniband/tm_types.h>
#include <infiniband/verbs.h>

#ifndef MLX5DV_ALWAYS_INLINE
#define MLX5DV_ALWAYS_INLINE __attribute__((always_inline)) inline
#endif

__VERBS_BEGIN_DECLS

/* An entry's last byte, op_own: kind (4 bits), format (2), solicited (1), owner (1). */

enum {
	/* The entry is the program's when this bit equals the parity of its lap of the ring. */
	MLX5_CQE_OWNER_MASK = 1,

	/* The kinds. REQ is the send queue's side, RESP the receive queue's. */
	MLX5_CQE_REQ = 0x0,
	MLX5_CQE_RESP_WR_IMM = 0x1,
	MLX5_CQE_RESP_SEND = 0x2,
	MLX5_CQE_RESP_SEND_IMM = 0x3,
	MLX5_CQE_RESP_SEND_INV = 0x4,
	MLX5_CQE_RESIZE_CQ = 0x5, /* the last entry of a ring that has been replaced */
	MLX5_CQE_NO_PACKET = 0x6,
	MLX5_CQE_SIG_ERR = 0xc,
	MLX5_CQE_REQ_ERR = 0xd,
	MLX5_CQE_RESP_ERR = 0xe,
	MLX5_CQE_INVALID = 0xf, /* never written */
};

/* Formats in which the payload is in the entry, and has yet to reach its buffer. */
enum {
	MLX5_INLINE_SCATTER_32 = 1 << 2, /* over the start of struct mlx5_cqe64 */
	MLX5_INLINE_SCATTER_64 = 1 << 3, /* in the first half of a 128-byte entry */
};

/* A successful completion. */

struct mlx5_tm_cqe {
	__be32 success; /* MLX5_TMC_SUCCESS */
	__be16 hw_phase_cnt;
	uint8_t rsvd0[12];
};

enum {
	MLX5_TMC_SUCCESS = 1U << 31,
};

/* All of a 64-byte entry, or the second half of a 128-byte one. */
struct mlx5_cqe64 {
	union {
		struct {
			uint8_t rsvd0[2];
			__be16 wqe_id;
			uint8_t rsvd4[13];
			uint8_t ml_path; /* the destination LID's path bits */
			uint8_t rsvd20[4];
			__be16 slid;
			__be32 flags_rqpn;	 /* GRH (bits 29-28), SL (27-24), source QP */
			uint8_t hds_ip_ext;	 /* MLX5_CQE_L*_OK */
			uint8_t l4_hdr_type_etc; /* MLX5_CQE_L3_HDR_TYPE_* in bits 3-2 */
			__be16 vlan_info;
		};
		struct mlx5_tm_cqe tm_cqe;
		struct ibv_tmh tmh;
	};
	__be32 srqn_uidx; /* with MLX5DV_CONTEXT_FLAGS_CQE_V1 the user index, else the SRQ */
	__be32 imm_inval_pkey;
	uint8_t app;
	uint8_t app_op;
	__be16 app_info;
	__be32 byte_cnt;
	__be64 timestamp;
	__be32 sop_drop_qpn; /* a send's MLX5_OPCODE_* (bits 31-24), and the QP */
	__be16 wqe_counter;  /* where the request is in its queue */
	uint8_t signature;
	uint8_t op_own;
};

enum {
	MLX5_CQE_L2_OK = 0x1,
	MLX5_CQE_L3_OK = 0x2,
	MLX5_CQE_L4_OK = 0x4,
};

enum {
	MLX5_CQE_L3_HDR_TYPE_NONE,
	MLX5_CQE_L3_HDR_TYPE_IPV6,
	MLX5_CQE_L3_HDR_TYPE_IPV4,
};

static MLX5DV_ALWAYS_INLINE uint8_t mlx5dv_get_cqe_opcode(struct mlx5_cqe64 *cqe)
{
	return (uint8_t)((cqe->op_own & 0xf0) >> 4);
}

static MLX5DV_ALWAYS_INLINE uint8_t mlx5dv_get_cqe_format(struct mlx5_cqe64 *cqe)
{
	return (uint8_t)((cqe->op_own & 0x0c) >> 2);
}

static MLX5DV_ALWAYS_INLINE uint8_t mlx5dv_get_cqe_se(struct mlx5_cqe64 *cqe)
{
	return (cqe->op_own & 0x02) != 0;
}

static MLX5DV_ALWAYS_INLINE uint8_t mlx5dv_get_cqe_owner(struct mlx5_cqe64 *cqe)
{
	return cqe->op_own & MLX5_CQE_OWNER_MASK;
}

static MLX5DV_ALWAYS_INLINE void mlx5dv_set_cqe_owner(struct mlx5_cqe64 *cqe, uint8_t val)
{
	cqe->op_own ^= (cqe->op_own ^ val) & MLX5_CQE_OWNER_MASK;
}

/* A failed one: the same 64 bytes, when the kind is an error. Its words are big-endian too. */

struct mlx5_err_cqe {
	uint8_t rsvd0[32];
	uint32_t srqn;
	uint8_t rsvd1[18];
	uint8_t vendor_err_synd; /* ibv_wc.vendor_err */
	uint8_t syndrome;	 /* MLX5_CQE_SYNDROME_* */
	uint32_t s_wqe_opcode_qpn;
	uint16_t wqe_counter;
	uint8_t signature;
	uint8_t op_own;
};

enum {
	/* Found by this adapter. */
	MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR = 1,
	MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR = 2,
	MLX5_CQE_SYNDROME_LOCAL_PROT_ERR = 4,
	MLX5_CQE_SYNDROME_WR_FLUSH_ERR = 5,
	MLX5_CQE_SYNDROME_MW_BIND_ERR = 6,
	MLX5_CQE_SYNDROME_BAD_RESP_ERR = 16,
	MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR = 17,
	/* The peer refused, or never answered. */
	MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR = 18,
	MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR = 19,
	MLX5_CQE_SYNDROME_REMOTE_OP_ERR = 20,
	MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR = 21,
	MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR = 22,
	MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR = 34,
};

enum {
	MLX5_CQE_VENDOR_SYNDROME_ODP_PFAULT = 0x93,
};

/* Asking for an event: where the register is in mlx5dv_cq.cq_uar, and the two commands. */

enum {
	MLX5_CQ_DOORBELL = 32,
};

enum {
	MLX5_CQ_DB_REQ_NOT = 0,
	MLX5_CQ_DB_REQ_NOT_SOL = 0x01000000,
};

__VERBS_END_DECLS

#endif
