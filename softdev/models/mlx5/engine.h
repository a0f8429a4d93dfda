/* SPDX-License-Identifier: BSD-2-Clause */
/* What the files of the queue engine call in each other. */
#ifndef MODELS_MLX5_ENGINE_H
#define MODELS_MLX5_ENGINE_H

#include <errno.h>
#include <string.h>

#include "common/rules/rules.h"
#include "common/util.h"
#include "softdev/models/mlx5/wqe.h"
#include "softdev/models/trace/trace.h"

/* The fabric's wr_id holds what a CQE must repeat. */
enum {
	MLX5_ID_INDEX = 0xffff,
	MLX5_ID_OP_SHIFT = 16,
	MLX5_ID_OF_SRQ = 1 << 24, /* the completion's `driver` is an SRQ, not a QP */
};

static inline struct model_memory mlx5_record_word(struct model_memory record, unsigned int word)
{
	return model_memory_at(record, word * sizeof(uint32_t));
}

static inline uint32_t mlx5_record_read(const struct model_memory *record, unsigned int word)
{
	return be32toh(model_load(record, word * sizeof(uint32_t)));
}

/* ---- adapter.c ---- */

/* Gives the time, which the clock's page then shows too. */
uint64_t mlx5_clock_advance(const struct mlx5_adapter *adapter);

static inline struct mlx5_qp *mlx5_qp_find(const struct mlx5_adapter *adapter, uint32_t number)
{
	return number < ARRAY_SIZE(adapter->qps) ? adapter->qps[number] : NULL;
}

/* ---- cq.c and cqe.c ---- */

/* These need the model locked. The request for an event is one that came through a UAR. */
struct mlx5_cq *mlx5_cq_find(struct mlx5_adapter *adapter, uint32_t number);
void mlx5_cq_take_request(struct mlx5_cq *cq, uint32_t request);

/* It raises no event. In a full CQ it is lost, and the next completion overruns that. */
void mlx5_cq_report(struct mlx5_cq *cq, const struct mlx5_signature_error *error);

void mlx5_cqe_encode(const struct mlx5_adapter *adapter, const struct fab_completion *completion,
		     struct mlx5_cqe *cqe);

/* ---- sq.c and rq.c ---- */

extern const struct model_qp_format mlx5_qp_format;
extern const struct model_rq_format mlx5_rq_format;

/* Executes a WQE that never leaves the adapter, when its turn has come. */
enum ibv_wc_status mlx5_qp_execute(void *cookie, const struct fab_request *request,
				   const struct fab_reach *reach);

/* Copies the WQE that starts in a block, or as much as is announced. Returns that size. */
size_t mlx5_qp_read_wqe(const struct mlx5_qp *qp, uint16_t index, unsigned int announced,
			uint8_t bytes[MLX5_MAX_SEND_WQE_SIZE]);

/* ---- ethernet.c, with the model locked ---- */

/* `arrival` has only the hash. */
void mlx5_rq_take_frame(struct mlx5_qp *rq, const struct fab_frame *frame,
			struct mlx5_arrival arrival);

/* Narrows a striding receive to the strides of the arrival. True if they are its last. */
bool mlx5_rq_cut_strides(struct mlx5_qp *rq, struct fab_receive *receive);
void mlx5_cqe_add_frame(const struct mlx5_qp *rq, struct mlx5_cqe *cqe);

/* ---- segments.c ---- */

/* Cuts the request of an LSO WQE down to its next frame. False, explained, if it cannot. */
bool mlx5_take_segment(struct mlx5_qp *qp, const uint8_t *wqe, struct fab_request *request);

/* ---- describe.c: the model's lines in a trace ---- */

void mlx5_describe_wqe(const struct mlx5_qp *qp, uint16_t index, const uint8_t *bytes, size_t size);
void mlx5_describe_receive(struct trace_line *line, const struct mlx5_data *list, size_t count);
void mlx5_describe_cqe(const struct mlx5_cq *cq, const struct mlx5_cqe *cqe, const void *payload);

/* ---- uar.c ---- */

/* Whether every store to a UAR is seen, so that a queue need not act on its record alone. */
bool mlx5_uars_are_trapped(const struct mlx5_adapter *adapter);
void mlx5_uars_forget(struct mlx5_adapter *adapter);

#endif
