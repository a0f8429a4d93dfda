/* SPDX-License-Identifier: BSD-2-Clause */
/* Decodes send WQEs. It takes any bytes, keeps no state and calls nothing but the diagnostics. */
#ifndef MODELS_MLX5_WQE_H
#define MODELS_MLX5_WQE_H

#include "softdev/models/mlx5/formats.h"
#include "softdev/models/mlx5/mlx5.h"
#include "softdev/transport/wire.h"

/* A WQE's segments. Those that it lacks are zero. */
struct mlx5_wqe {
	struct mlx5_control control;
	struct mlx5_address address;
	struct mlx5_xrc xrc;
	struct mlx5_remote remote;
	struct mlx5_atomic atomic;
	struct mlx5_umr umr;
	struct mlx5_copy copy;
	const uint8_t *ethernet; /* the segment with its headers */
	size_t ethernet_size;
	bool has_address, has_xrc, has_remote, has_atomic, has_umr;

	const uint8_t *data, *end; /* the data segments, or a UMR's list */
};

/* One data segment. */
struct mlx5_piece {
	const uint8_t *bytes; /* NULL unless it is inline */
	struct ibv_sge sge;
};

const char *mlx5_op_name(uint8_t op); /* NULL unless the model executes it */

/* Finds the segments among size bytes, at least a control segment. False if some are missing. */
bool mlx5_wqe_split(enum mlx5_service service, const uint8_t *bytes, size_t size,
		    struct mlx5_wqe *wqe);

/* Takes the next bytes. False if the WQE ends before. */
bool mlx5_wqe_take(struct mlx5_wqe *wqe, void *segment, size_t size);

/* Takes the next data segment. False at the end, or if inline data runs past it. */
bool mlx5_wqe_take_piece(struct mlx5_wqe *wqe, struct mlx5_piece *piece);

enum {
	/* What a request needs after its struct: a gather list, and inline data that it names. */
	MLX5_REQUEST_ROOM = FAB_MAX_SGE * sizeof(struct ibv_sge) + MLX5_MAX_SEND_WQE_SIZE,
};

/*
 * Fills request, which is zeroed and has MLX5_REQUEST_ROOM, from the WQE in block `index`. size is
 * how many bytes the doorbell has announced, from a block to MLX5_MAX_SEND_WQE_SIZE. For UD and DC,
 * path receives the address. Returns false for a WQE that the adapter refuses, and explains.
 */
bool mlx5_wqe_decode(const struct mlx5_qp *qp, uint16_t index, const uint8_t *bytes, size_t size,
		     bool ethernet, struct fab_request *request, struct ibv_ah_attr *path);

/* A request with FAB_WR_MODELS holds its WQE. */
void mlx5_wqe_of_request(const struct mlx5_qp *qp, const struct fab_request *request,
			 struct mlx5_wqe *wqe);

/* For one that has been decoded. Explains, and gives the result. */
#define mlx5_wqe_refuse(qp, wqe, result, rule, format, ...)                                        \
	vb_reject(qp, result, rule, "QP %#x: the WQE in block %u: " format, (qp)->base.number,     \
		  be16toh((wqe)->control.index), ##__VA_ARGS__)

#endif
