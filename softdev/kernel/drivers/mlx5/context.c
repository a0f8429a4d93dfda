// SPDX-License-Identifier: BSD-2-Clause
/* Opening, importing and closing a context, and finding its objects by their hardware numbers. */
#include <sys/mman.h>

#include "softdev/kernel/drivers/mlx5/driver.h"

enum {
	MAX_STATIC_BFREGS = 512,
	DYNAMIC_BFREGS = 1024,
	CACHE_LINE = 64,
};

static_assert(sizeof(struct mlx5_context) <= sizeof(((struct uverbs_shared *)0)->driver),
	      "it lies in the command fd");

static struct mlx5_ib_alloc_ucontext_resp describe(const struct uverbs_context *common, size_t room)
{
	const struct mlx5_context *context = mlx5_context_of(common);
	struct mlx5_ib_alloc_ucontext_resp response = {
		.qp_tab_size = 1 << MLX5_LOG_MAX_QP,
		.bf_reg_size = MLX5_BLUEFLAME_SIZE,
		.tot_bfregs = context->static_bfregs,
		.cache_line_size = CACHE_LINE,
		.max_sq_desc_sz = MLX5_MAX_SEND_WQE_SIZE,
		.max_rq_desc_sz = MLX5_MAX_RECEIVE_WQE_SIZE,
		.max_send_wqebb = 1 << MLX5_LOG_MAX_QP_DEPTH,
		.max_recv_wr = 1 << MLX5_LOG_MAX_QP_DEPTH,
		.max_srq_recv_wr = common->driver->attr.base.max_srq_wr + 1,
		.num_ports = 1,
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_MKEY_UPDATE_TAG |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_SQD2RTS |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_DUMP_FILL_MKEY |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_ECE,
		.response_length = MIN(room, sizeof(response)),
		.cqe_version = context->cqe_version,
		.cmds_supp_uhw =
			MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.eth_min_inline = common->port->ethernet ? MLX5_USER_INLINE_MODE_NONE : 0,
		.clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1,
		.hca_core_clock_offset = 0,
		.log_uar_size = __builtin_ctz(MLX5_UAR_SIZE),
		.num_uars_per_page = mlx5_uars_per_page(),
		.num_dyn_bfregs = context->dynamic_bfregs,
		.dump_fill_mkey = FAB_NULL_KEY,
	};

	return response;
}

static int read_request(struct uverbs_call *call, struct mlx5_ib_alloc_ucontext_req_v2 *request)
{
	size_t length = call->driver_request_length;

	if (length != sizeof(struct mlx5_ib_alloc_ucontext_req) &&
	    length < offsetof(struct mlx5_ib_alloc_ucontext_req_v2, max_cqe_version))
		return uverbs_reject(
			call, EINVAL, RULE_MLX5_CONTEXT_REQUEST,
			"the driver's request has %zu bytes; it needs 8, or 16 and more", length);
	/* This request alone may say more than the driver knows. */
	memcpy(request, call->driver_request, MIN(length, sizeof(*request)));
	if (request->flags & ~MLX5_IB_ALLOC_UCTX_DEVX || request->comp_mask || request->reserved0 ||
	    request->reserved1 || request->reserved2)
		return uverbs_reject(
			call, EOPNOTSUPP, RULE_MLX5_CONTEXT_REQUEST,
			"flags is %#x; only DEVX (1) is defined, and comp_mask and the "
			"reserved fields must be 0",
			request->flags);
	request->total_num_bfregs = align_up(
		request->total_num_bfregs,
		mlx5_bfregs_per_page(&(struct mlx5_context){ .lib_caps = request->lib_caps }));
	if (request->num_low_latency_bfregs > request->total_num_bfregs - 1)
		return uverbs_reject(call, EINVAL, RULE_MLX5_BFREG_COUNT,
				     "num_low_latency_bfregs is %u; it must be under "
				     "total_num_bfregs, which is %u",
				     request->num_low_latency_bfregs, request->total_num_bfregs);
	if (!(request->lib_caps & MLX5_LIB_CAP_DYN_UAR) &&
	    request->total_num_bfregs - 1 >= MAX_STATIC_BFREGS)
		return uverbs_reject(call, request->total_num_bfregs ? ENOMEM : EINVAL,
				     RULE_MLX5_BFREG_COUNT,
				     "total_num_bfregs is %u; it must be 1 to %d",
				     request->total_num_bfregs, MAX_STATIC_BFREGS);
	return 0;
}

int mlx5_open_context(struct uverbs_call *call)
{
	struct mlx5_context *context = mlx5_context_of(call->context);
	struct mlx5_ib_alloc_ucontext_req_v2 request = { 0 };
	struct mlx5_ib_alloc_ucontext_resp response;
	struct mlx5_adapter *adapter;
	int err = read_request(call, &request);

	if (err)
		return err;
	*context = (struct mlx5_context){ .lib_caps = request.lib_caps,
					  .cqe_version = MIN(request.max_cqe_version, 1),
					  .devx = request.flags & MLX5_IB_ALLOC_UCTX_DEVX };
	if (!(request.lib_caps & MLX5_LIB_CAP_DYN_UAR)) {
		context->static_bfregs = request.total_num_bfregs;
		context->dynamic_bfregs = DYNAMIC_BFREGS;
	}
	for (uint32_t page = 0; page < context->static_bfregs / mlx5_bfregs_per_page(context);
	     page++)
		mlx5_uar_page_mark(context, MLX5_FIRST_UAR_PAGE + page, true);
	err = mlx5_adapter_get(call, &adapter);
	if (err)
		return err;
	response = describe(call->context, call->driver_response.length);
	uverbs_put_driver_data(call, &response, sizeof(response));
	return 0;
}

int mlx5_query_context(struct uverbs_call *call)
{
	const uint16_t id = MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX;
	struct mlx5_adapter *adapter;
	struct mlx5_ib_alloc_ucontext_resp response =
		describe(call->context, uverbs_attr(call, id)->length);

	uverbs_put_struct(call, id, &response, sizeof(response));
	return mlx5_adapter_get(call, &adapter); /* the clock must tick for an importer too */
}

static int open_adapter(struct uverbs_call *call)
{
	struct mlx5_local *local = calloc(1, sizeof(*local));
	int err = local ? mlx5_clock_pages_fill(call, &local->clock_page) : ENOMEM;

	if (err)
		goto free_local;
	err = mlx5_adapter_open(&local->adapter, call->context->port, local->clock_page);
	if (err)
		goto unmap_clock;
	local->adapter.hears_itself = false; /* until a QP asks; see qp.c */
	call->context->driver_local = local;
	return 0;

unmap_clock:
	munmap(local->clock_page, getpagesize());
free_local:
	free(local);
	return err;
}

int mlx5_adapter_get(struct uverbs_call *call, struct mlx5_adapter **adapter)
{
	int err = mlx5_local_of(call->context) ? 0 : open_adapter(call);

	if (!err)
		*adapter = &mlx5_local_of(call->context)->adapter;
	return err;
}

void mlx5_close_context(struct uverbs_context *context)
{
	struct mlx5_local *local = mlx5_local_of(context);

	if (!local)
		return;
	mlx5_adapter_close(&local->adapter);
	munmap(local->clock_page, getpagesize());
	free(local);
	context->driver_local = NULL;
}

struct uverbs_object *mlx5_object_by_number(struct uverbs_context *context, uint16_t type,
					    uint32_t number)
{
	for (uint32_t handle = 0; handle < context->shared->slots_used; handle++) {
		struct uverbs_object *object = &context->objects[handle];

		if (object->state == UVERBS_LIVE && object->type == type && object->id == number)
			return object;
	}
	return NULL;
}

int mlx5_find_user_index(struct uverbs_call *call, const uint32_t *given, uint32_t *index)
{
	bool used = mlx5_context_of(call->context)->cqe_version;

	*index = given ? *given : MLX5_NO_USER_INDEX;
	if (used && !given)
		return uverbs_reject(call, EINVAL, RULE_MLX5_USER_INDEX,
				     "the driver's request has no uidx; CQE version 1 needs one");
	if (!used && *index != MLX5_NO_USER_INDEX)
		return uverbs_reject(call, EINVAL, RULE_MLX5_USER_INDEX,
				     "uidx is %#x; with CQE version 0 it must be %#x", *index,
				     MLX5_NO_USER_INDEX);
	return uverbs_check_limit(call, RULE_MLX5_USER_INDEX, "uidx", *index, MLX5_NO_USER_INDEX);
}
