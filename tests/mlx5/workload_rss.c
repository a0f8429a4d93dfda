// SPDX-License-Identifier: BSD-2-Clause
/* Work queues and RSS. A flush makes the model read each receive, and the trace show it. */
#include <inttypes.h>
#include <stdio.h>

#include "work_queues.h"
#include "workload.h"

static struct ibv_wq *make_wq(const struct endpoint *e, struct ibv_wq_init_attr *attr,
			      struct mlx5dv_wq_init_attr *strides)
{
	struct ibv_wq *wq = own(try_wq(e, attr, strides));
	const struct mlx5dv_rwq layout = wq_layout(wq);

	printf("work queue ring=%ux%u granted=%u,%u\n", layout.wqe_cnt, layout.stride, attr->max_wr,
	       attr->max_sge);
	expect_ok(wq_try_enter(wq, IBV_WQS_RDY));
	return wq;
}

/* Twice round the ring, and then again after a reset. */
static void flush_receives(const struct endpoint *e, struct ibv_wq *wq, int most_sges)
{
	const struct mlx5dv_rwq layout = wq_layout(wq);
	struct ibv_sge sges[] = { endpoint_sge(e, 0, 64), endpoint_sge(e, 100, 0),
				  endpoint_sge(e, 200, 1400) };

	for (int round = 0; round < 2; round++) {
		expect_ok(wq_try_enter(wq, IBV_WQS_ERR));
		for (uint32_t id = 0; id < 2 * layout.wqe_cnt; id++) {
			expect_ok(wq_try_post(wq, id, sges, id % (most_sges + 1)));
			expect_completion(e->recv_cq, id, IBV_WC_WR_FLUSH_ERR);
		}
		printf("work queue record=%u\n", be32toh(*layout.dbrec));
		expect_ok(wq_try_enter(wq, IBV_WQS_RESET));
		expect_ok(ibv_modify_wq(
			wq, &(struct ibv_wq_attr){ IBV_WQ_ATTR_STATE | IBV_WQ_ATTR_CURR_STATE |
							   IBV_WQ_ATTR_FLAGS,
						   IBV_WQS_RDY, IBV_WQS_RESET,
						   .flags_mask = IBV_WQ_FLAGS_SCATTER_FCS }));
	}
}

static void print_capabilities(struct ibv_context *context)
{
	const struct ibv_device_attr_ex attr = device_attributes(context);
	struct mlx5dv_context dv = { .comp_mask = MLX5DV_CONTEXT_MASK_STRIDING_RQ };
	const struct mlx5dv_striding_rq_caps *strides = &dv.striding_rq_caps;

	expect_ok(mlx5dv_query_device(context, &dv));
	printf("wqs=%u tables=%ux%u hash=%u,%#" PRIx64 " for=%#x\n", attr.max_wq_type_rq,
	       attr.rss_caps.max_rwq_indirection_tables,
	       attr.rss_caps.max_rwq_indirection_table_size, attr.rss_caps.rx_hash_function,
	       attr.rss_caps.rx_hash_fields_mask, attr.rss_caps.supported_qpts);
	printf("strides=%u-%u of %u-%u for=%#x\n", strides->min_single_wqe_log_num_of_strides,
	       strides->max_single_wqe_log_num_of_strides,
	       strides->min_single_stride_log_num_of_bytes,
	       strides->max_single_stride_log_num_of_bytes, strides->supported_qpts);
	printf("rates=%u-%u for=%#x\n", attr.packet_pacing_caps.qp_rate_limit_min,
	       attr.packet_pacing_caps.qp_rate_limit_max, attr.packet_pacing_caps.supported_qpts);
}

void run_receive_scaling(struct ibv_pd *pd)
{
	struct mlx5dv_qp_init_attr dv = { MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
					  MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_UC };
	struct endpoint *e = endpoint_open(&(struct endpoint_options){ .pd = pd });
	struct ibv_qp_init_attr_ex attr;
	struct ibv_wq *wqs[4];

	print_capabilities(pd->context);
	wqs[0] = make_wq(e, WQ(.max_wr = 5, .max_sge = 3), NULL);
	wqs[1] = make_wq(e, WQ(.max_wr = 1, .max_sge = 1), NULL);
	wqs[2] = make_wq(e, WQ(.max_wr = 100, .comp_mask = IBV_WQ_INIT_ATTR_FLAGS), NULL);
	wqs[3] = wqs[0];
	make_wq(e, WQ(.max_wr = 3, .max_sge = 1), STRIDES(6, 9));
	make_wq(e, WQ(.max_wr = 1, .max_sge = 2), STRIDES(11, 4, 1));

	attr = rss_attr(pd, own(try_table(wqs, 2)), HASH_IPV4_UDP);
	add_flow(own(ibv_create_qp_ex(pd->context, &attr)));
	attr = rss_attr(pd, own(try_table(wqs, 0)), 0);
	printf("rss qp_num=%u\n", own(mlx5dv_create_qp(pd->context, &attr, &dv))->qp_num);
	flush_receives(e, wqs[0], 3);
	flush_receives(e, wqs[1], 1);
}
