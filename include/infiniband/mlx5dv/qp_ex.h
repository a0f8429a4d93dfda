/* SPDX-License-Identifier: BSD-2-Clause */
/* The adapter's own requests, posted between ibv_wr_start() and ibv_wr_complete(). */
#ifndef INFINIBAND_MLX5DV_QP_EX_H
#define INFINIBAND_MLX5DV_QP_EX_H

#include <infiniband/verbs.h>

__VERBS_BEGIN_DECLS

struct mlx5dv_crypto_attr;
struct mlx5dv_mkey;
struct mlx5dv_mkey_conf_attr;
struct mlx5dv_mr_interleaved;
struct mlx5dv_sig_block_attr;

/* What a QP asks for when it is created. */
enum mlx5dv_qp_create_send_ops_flags {
	MLX5DV_QP_EX_WITH_MR_INTERLEAVED = 0x01,
	MLX5DV_QP_EX_WITH_MR_LIST = 0x02,
	MLX5DV_QP_EX_WITH_MKEY_CONFIGURE = 0x04,
	MLX5DV_QP_EX_WITH_RAW_WQE = 0x08,
	MLX5DV_QP_EX_WITH_MEMCPY = 0x10,
};

/* How they complete. */
enum mlx5dv_wc_opcode {
	MLX5DV_WC_UMR = IBV_WC_DRIVER1,
	MLX5DV_WC_RAW_WQE = IBV_WC_DRIVER2,
	MLX5DV_WC_MEMCPY = IBV_WC_DRIVER3,
};

struct mlx5dv_qp_ex {
	uint64_t comp_mask;
	void (*wr_set_dc_addr)(struct mlx5dv_qp_ex *qp, struct ibv_ah *ah, uint32_t dctn,
			       uint64_t dc_key);
	void (*wr_mr_interleaved)(struct mlx5dv_qp_ex *qp, struct mlx5dv_mkey *mkey,
				  uint32_t access, uint32_t repeats, uint16_t count,
				  struct mlx5dv_mr_interleaved *pieces);
	void (*wr_mr_list)(struct mlx5dv_qp_ex *qp, struct mlx5dv_mkey *mkey, uint32_t access,
			   uint16_t count, struct ibv_sge *pieces);
	void (*wr_mkey_configure)(struct mlx5dv_qp_ex *qp, struct mlx5dv_mkey *mkey,
				  uint8_t setters, struct mlx5dv_mkey_conf_attr *attr);
	void (*wr_set_mkey_access_flags)(struct mlx5dv_qp_ex *qp, uint32_t access);
	void (*wr_set_mkey_layout_list)(struct mlx5dv_qp_ex *qp, uint16_t count,
					const struct ibv_sge *pieces);
	void (*wr_set_mkey_layout_interleaved)(struct mlx5dv_qp_ex *qp, uint32_t repeats,
					       uint16_t count,
					       const struct mlx5dv_mr_interleaved *pieces);
	void (*wr_set_mkey_sig_block)(struct mlx5dv_qp_ex *qp,
				      const struct mlx5dv_sig_block_attr *attr);
	void (*wr_raw_wqe)(struct mlx5dv_qp_ex *qp, const void *wqe);
	void (*wr_set_dc_addr_stream)(struct mlx5dv_qp_ex *qp, struct ibv_ah *ah, uint32_t dctn,
				      uint64_t dc_key, uint16_t stream);
	void (*wr_memcpy)(struct mlx5dv_qp_ex *qp, uint32_t to_lkey, uint64_t to,
			  uint32_t from_lkey, uint64_t from, size_t length);
	void (*wr_set_mkey_crypto)(struct mlx5dv_qp_ex *qp, const struct mlx5dv_crypto_attr *attr);
};

struct mlx5dv_qp_ex *mlx5dv_qp_ex_from_ibv_qp_ex(struct ibv_qp_ex *qp);

/* Each request on a DC initiator needs one of these two. */

static inline void mlx5dv_wr_set_dc_addr(struct mlx5dv_qp_ex *qp, struct ibv_ah *ah, uint32_t dctn,
					 uint64_t dc_key)
{
	qp->wr_set_dc_addr(qp, ah, dctn, dc_key);
}

/* Requests keep their order within a stream only. */
static inline void mlx5dv_wr_set_dc_addr_stream(struct mlx5dv_qp_ex *qp, struct ibv_ah *ah,
						uint32_t dctn, uint64_t dc_key, uint16_t stream)
{
	qp->wr_set_dc_addr_stream(qp, ah, dctn, dc_key, stream);
}

/* Posts a whole entry that the program built. The library sets its block counter. */
static inline void mlx5dv_wr_raw_wqe(struct mlx5dv_qp_ex *qp, const void *wqe)
{
	qp->wr_raw_wqe(qp, wqe);
}

/* The adapter copies local memory, up to mlx5dv_context.max_wr_memcpy_length bytes. */
static inline void mlx5dv_wr_memcpy(struct mlx5dv_qp_ex *qp, uint32_t to_lkey, uint64_t to,
				    uint32_t from_lkey, uint64_t from, size_t length)
{
	qp->wr_memcpy(qp, to_lkey, to, from_lkey, from, length);
}

/* Pointing an indirect key at memory, in one call. access is a set of enum ibv_access_flags. */

static inline void mlx5dv_wr_mr_list(struct mlx5dv_qp_ex *qp, struct mlx5dv_mkey *mkey,
				     uint32_t access, uint16_t count, struct ibv_sge *pieces)
{
	qp->wr_mr_list(qp, mkey, access, count, pieces);
}

static inline void mlx5dv_wr_mr_interleaved(struct mlx5dv_qp_ex *qp, struct mlx5dv_mkey *mkey,
					    uint32_t access, uint32_t repeats, uint16_t count,
					    struct mlx5dv_mr_interleaved *pieces)
{
	qp->wr_mr_interleaved(qp, mkey, access, repeats, count, pieces);
}

/* Or in steps: this, then as many mlx5dv_wr_set_mkey_*() calls as setters says. */
static inline void mlx5dv_wr_mkey_configure(struct mlx5dv_qp_ex *qp, struct mlx5dv_mkey *mkey,
					    uint8_t setters, struct mlx5dv_mkey_conf_attr *attr)
{
	qp->wr_mkey_configure(qp, mkey, setters, attr);
}

static inline void mlx5dv_wr_set_mkey_access_flags(struct mlx5dv_qp_ex *qp, uint32_t access)
{
	qp->wr_set_mkey_access_flags(qp, access);
}

static inline void mlx5dv_wr_set_mkey_layout_list(struct mlx5dv_qp_ex *qp, uint16_t count,
						  const struct ibv_sge *pieces)
{
	qp->wr_set_mkey_layout_list(qp, count, pieces);
}

static inline void mlx5dv_wr_set_mkey_layout_interleaved(struct mlx5dv_qp_ex *qp, uint32_t repeats,
							 uint16_t count,
							 const struct mlx5dv_mr_interleaved *pieces)
{
	qp->wr_set_mkey_layout_interleaved(qp, repeats, count, pieces);
}

static inline void mlx5dv_wr_set_mkey_sig_block(struct mlx5dv_qp_ex *qp,
						const struct mlx5dv_sig_block_attr *attr)
{
	qp->wr_set_mkey_sig_block(qp, attr);
}

static inline void mlx5dv_wr_set_mkey_crypto(struct mlx5dv_qp_ex *qp,
					     const struct mlx5dv_crypto_attr *attr)
{
	qp->wr_set_mkey_crypto(qp, attr);
}

/* For signature pipelining. Returns how many requests it cancelled, or a negative errno. */
int mlx5dv_qp_cancel_posted_send_wrs(struct mlx5dv_qp_ex *qp, uint64_t wr_id);

__VERBS_END_DECLS

#endif
