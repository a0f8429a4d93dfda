// SPDX-License-Identifier: BSD-2-Clause
/* Indirection tables, and the hash that spreads frames over one. */
#include "softdev/kernel/drivers/mlx5/driver.h"

enum {
	IPV4 = MLX5_RX_HASH_SRC_IPV4 | MLX5_RX_HASH_DST_IPV4,
	IPV6 = MLX5_RX_HASH_SRC_IPV6 | MLX5_RX_HASH_DST_IPV6,
	TCP = MLX5_RX_HASH_SRC_PORT_TCP | MLX5_RX_HASH_DST_PORT_TCP,
	UDP = MLX5_RX_HASH_SRC_PORT_UDP | MLX5_RX_HASH_DST_PORT_UDP,
	ALLOWED_FLAGS = MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_UC | MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_MC,
};

const struct mlx5_ib_rss_caps mlx5_hash_caps = { .rx_hash_fields_mask = IPV4 | IPV6 | TCP | UDP |
									MLX5_RX_HASH_IPSEC_SPI,
						 .rx_hash_function = MLX5_RX_HASH_FUNC_TOEPLITZ };

static int destroy_table(struct uverbs_context *context, struct uverbs_object *object,
			 struct uverbs_removal *removal)
{
	mlx5_table_empty(object->local);
	return 0;
}

static const struct uverbs_kind kind = {
	.type = UVERBS_OBJECT_RWQ_IND_TBL,
	.name = "indirection table",
	.user_names = "QPs and TIRs",
	.local_size = sizeof(struct mlx5_table),
	.destroy = destroy_table,
};

static int check_request(struct uverbs_call *call,
			 const struct ib_uverbs_ex_create_rwq_ind_table *request)
{
	const char *handles = call->request_tail;
	size_t size;
	char none;
	int err = uverbs_check_limit(call, RULE_IND_TABLE_SIZE_RANGE, "log_ind_tbl_size",
				     request->log_ind_tbl_size, MLX5_LOG_MAX_TABLE_SIZE);

	if (err)
		return err;
	size = sizeof(uint32_t) << request->log_ind_tbl_size;
	if (call->request_tail_length < size)
		return uverbs_reject(call, ENOSPC, RULE_COMMAND_SHORT,
				     "the WQs' handles have %zu bytes; they need %zu",
				     call->request_tail_length, size);
	if (request->comp_mask || !uverbs_is_zero(handles + size, call->request_tail_length - size))
		return uverbs_reject(call, EOPNOTSUPP, RULE_COMMAND_RESERVED,
				     "comp_mask, and whatever follows the WQs' handles, must be 0");
	return uverbs_get_driver_data(call, &none, 0, 0);
}

static int fill_table(struct uverbs_call *call, struct mlx5_table *table, uint32_t size)
{
	uint32_t *list = calloc(size, sizeof(*list));
	int err = list ? mlx5_adapter_get(call, &table->adapter) : ENOMEM;

	if (!err)
		memcpy(list, call->request_tail, size * sizeof(*list));
	for (uint32_t i = 0; !err && i < size; i++) {
		struct uverbs_object *wq;

		err = uverbs_object_find(call, UVERBS_OBJECT_WQ, list[i], &wq);
		if (!err)
			list[i] = wq->id;
	}
	if (err) {
		free(list);
		return err;
	}
	mlx5_table_fill(table, list, size);
	call->created->id = table->number = mlx5_new_number(table->adapter);
	return 0;
}

static int create_table(struct uverbs_call *call, const void *in, void *out)
{
	const struct ib_uverbs_ex_create_rwq_ind_table *request = in;
	struct ib_uverbs_ex_create_rwq_ind_table_resp *response = out;
	const struct mlx5_ib_create_rwq_ind_tbl_resp own = { sizeof(own.response_length) };
	int err = uverbs_require_ethernet(call, "an indirection table")
			  ?: check_request(call, request);

	err = err ?: uverbs_object_create(call, &kind, MLX5_MAX_TABLES);
	err = err ?: fill_table(call, call->created->local, 1U << request->log_ind_tbl_size);
	if (err)
		return err;
	response->response_length = call->response_length;
	response->ind_tbl_handle = call->created->handle;
	response->ind_tbl_num = call->created->id;
	uverbs_put_driver_data(call, &own, own.response_length);
	return 0;
}

static int check_hash(struct uverbs_call *call, const struct mlx5_ib_create_qp_rss *request,
		      const struct mlx5_table *table)
{
	const uint64_t fields = request->rx_hash_fields_mask;

	if (fields & (uint32_t)MLX5_RX_HASH_INNER)
		return uverbs_reject(
			call, EOPNOTSUPP, RULE_VERB_UNSUPPORTED,
			"IBV_RX_HASH_INNER is set; the model does not look into tunnels");
	if (request->rx_hash_function != MLX5_RX_HASH_FUNC_TOEPLITZ)
		return uverbs_reject(call, EOPNOTSUPP, RULE_VERB_UNSUPPORTED,
				     "rx_hash_function is %u; the model has only Toeplitz (1)",
				     request->rx_hash_function);
	if (request->rx_key_len != MLX5_HASH_KEY_SIZE)
		return uverbs_reject(call, EINVAL, RULE_MLX5_HASH_KEY,
				     "rx_hash_key_len is %u; it must be %d", request->rx_key_len,
				     MLX5_HASH_KEY_SIZE);
	if (!fields && table->size > 1)
		return uverbs_reject(call, EINVAL, RULE_MLX5_HASH_FIELDS,
				     "rx_hash_fields_mask is 0; nothing would choose among the "
				     "table's %u entries",
				     table->size);
	if ((fields & IPV4 && fields & IPV6) ||
	    !!(fields & TCP) + !!(fields & UDP) + !!(fields & MLX5_RX_HASH_IPSEC_SPI) > 1)
		return uverbs_reject(call, EINVAL, RULE_MLX5_HASH_FIELDS,
				     "rx_hash_fields_mask is %#" PRIx64
				     "; it may have IPv4 or IPv6, and one of TCP, UDP and IPsec",
				     fields);
	return 0;
}

static void decode_hash(const struct mlx5_ib_create_qp_rss *request, struct mlx5_hash *hash)
{
	static const struct {
		uint32_t asked;
		enum mlx5_hash_field field;
	} fields[] = {
		{ MLX5_RX_HASH_SRC_IPV4 | MLX5_RX_HASH_SRC_IPV6, MLX5_HASH_SOURCE_IP },
		{ MLX5_RX_HASH_DST_IPV4 | MLX5_RX_HASH_DST_IPV6, MLX5_HASH_TARGET_IP },
		{ MLX5_RX_HASH_SRC_PORT_TCP | MLX5_RX_HASH_SRC_PORT_UDP, MLX5_HASH_SOURCE_PORT },
		{ MLX5_RX_HASH_DST_PORT_TCP | MLX5_RX_HASH_DST_PORT_UDP, MLX5_HASH_TARGET_PORT },
		{ MLX5_RX_HASH_IPSEC_SPI, MLX5_HASH_SPI },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (request->rx_hash_fields_mask & fields[i].asked)
			hash->fields |= fields[i].field;
	hash->of_ipv6 = request->rx_hash_fields_mask & IPV6;
	hash->of_udp = request->rx_hash_fields_mask & UDP;
	memcpy(hash->key, request->rx_hash_key, sizeof(hash->key));
}

int mlx5_read_rss_qp(struct uverbs_call *call, const struct uverbs_qp *qp, struct mlx5_tir *tir)
{
	struct mlx5_ib_create_qp_rss request;

	if (uverbs_get_driver_data(call, &request, sizeof(request), sizeof(request)))
		return EINVAL;
	if (request.flags & ~ALLOWED_FLAGS || qp->create_flags)
		return uverbs_reject(
			call, EINVAL, RULE_MLX5_QP_FLAGS,
			"the driver's flags are %#x and create_flags is %#x; a QP with "
			"rwq_ind_tbl on the model may have %#x and 0",
			request.flags, qp->create_flags, ALLOWED_FLAGS);
	if (request.comp_mask)
		return uverbs_reject(call, EOPNOTSUPP, RULE_COMMAND_RESERVED,
				     "the driver's comp_mask must be 0");
	tir->table = qp->table;
	decode_hash(&request, &tir->choices.hash);
	mlx5_choose_loopback(tir, request.flags);
	return check_hash(call, &request, qp->table);
}

static const struct uverbs_method methods[] = {
	{ UVERBS_OBJECT_RWQ_IND_TBL, UVERBS_METHOD_RWQ_IND_TBL_DESTROY, "ibv_destroy_rwq_ind_table",
	  uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(UVERBS_ATTR_DESTROY_RWQ_IND_TBL_HANDLE, REQUIRED)) },
	{ 0 },
};

static const struct uverbs_command commands[] = {
	{ UVERBS_EXTENDED(CREATE_RWQ_IND_TBL), "ibv_create_rwq_ind_table", create_table,
	  sizeof(struct ib_uverbs_ex_create_rwq_ind_table),
	  sizeof(struct ib_uverbs_ex_create_rwq_ind_table_resp),
	  .min_request = sizeof(struct ib_uverbs_ex_create_rwq_ind_table),
	  .min_response = sizeof(struct ib_uverbs_ex_create_rwq_ind_table_resp), .has_tail = true },
	{ 0 },
};

const struct uverbs_interface mlx5_rss_interface = { KINDS(&kind), methods, commands };
