// SPDX-License-Identifier: BSD-2-Clause
/* shm0's work queues, and the QPs that spread frames over them. */
#include "softdev/adapter/shm-abi.h"
#include "softdev/kernel/drivers/shm/shm.h"
#include "softdev/transport/wire.h"

static int modify_wq(struct uverbs_call *call, struct uverbs_wq *wq, enum ibv_wq_state state,
		     const struct ib_uverbs_ex_modify_wq *change)
{
	return fab_qp_modify(wq->fabric,
			     &(struct ibv_qp_attr){ .qp_state = fab_wq_qp_state(state) },
			     IBV_QP_STATE, NULL);
}

static int create_wq(struct uverbs_call *call, struct uverbs_wq *wq, const struct fab_qp_attr *attr)
{
	int err = fab_qp_create(call->context->adapter->lanes, attr, &wq->fabric);

	if (err)
		return err;
	wq->driver = fab_qp_sink(wq->fabric);
	return shm_hand_over(call, wq->fabric);
}

static int destroy_wq(struct uverbs_wq *wq, const struct uverbs_removal *removal)
{
	fab_qp_destroy(wq->fabric);
	return 0;
}

const struct uverbs_wq_hooks shm_wq_hooks = { .create = create_wq,
					      .destroy = destroy_wq,
					      .modify = modify_wq };

struct spreader {
	struct fab_flow_sink sink;
	struct fab_hash hash;
	uint32_t size;
	struct fab_flow_sink *wqs[];
};

static void spread(struct fab_flow_sink *sink, const struct fab_frame *frame)
{
	const struct spreader *spreader = container_of(sink, struct spreader, sink);
	struct fab_flow_sink *wq =
		spreader->wqs[fab_frame_hash(&spreader->hash, frame).value % spreader->size];

	wq->take(wq, frame);
}

int shm_create_spreader(struct uverbs_call *call, struct uverbs_qp *qp)
{
	const struct uverbs_table *table = qp->table;
	struct shm_create_rss_request request;
	struct fab_hash hash = { 0 };
	struct spreader *spreader;
	int err = uverbs_get_driver_data(call, &request, sizeof(request), sizeof(request));

	err = err
		      ?: uverbs_decode_hash(
				 call,
				 &(struct ibv_rx_hash_conf){ request.function, request.key_size,
							     request.key, request.fields },
				 table, &hash);
	if (err)
		return err;
	spreader = malloc(sizeof(*spreader) + table->size * sizeof(struct fab_flow_sink *));
	if (!spreader)
		return ENOMEM;
	*spreader = (struct spreader){ .sink.take = spread, .hash = hash, .size = table->size };
	for (uint32_t i = 0; i < table->size; i++)
		spreader->wqs[i] = ((struct uverbs_wq *)table->wqs[i]->local)->driver;
	qp->driver = spreader;
	qp->sink = &spreader->sink;
	return 0;
}
