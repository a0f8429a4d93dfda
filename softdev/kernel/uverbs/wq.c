// SPDX-License-Identifier: BSD-2-Clause
/* Work queues, indirection tables, and the hash that spreads frames over one. */
#include "softdev/kernel/uverbs/wq.h"

#include "softdev/transport/wire.h"

enum {
	KNOWN_FLAGS = IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING | IB_UVERBS_WQ_FLAGS_SCATTER_FCS |
		      IB_UVERBS_WQ_FLAGS_DELAY_DROP | IB_UVERBS_WQ_FLAGS_PCI_WRITE_END_PADDING,
	/* Linux ignores a change to the other two. */
	CHECKED_CHANGES =
		IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING | IB_UVERBS_WQ_FLAGS_PCI_WRITE_END_PADDING,
	KNOWN_ATTRIBUTES = IBV_WQ_ATTR_STATE | IBV_WQ_ATTR_CURR_STATE | IBV_WQ_ATTR_FLAGS,

	IPV4 = IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4,
	IPV6 = IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6,
	TCP = IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP,
	UDP = IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP,
};

/* ---- Work queues ---- */

static const char *const state_names[] = {
	[IBV_WQS_RESET] = "RESET",
	[IBV_WQS_RDY] = "RDY",
	[IBV_WQS_ERR] = "ERR",
};

static int destroy_wq(struct uverbs_context *context, struct uverbs_object *object,
		      struct uverbs_removal *removal)
{
	struct uverbs_wq *wq = object->local;
	int err = wq->fabric ? context->driver->wqs->destroy(wq, removal) : 0;

	if (!err)
		removal->async_events = uverbs_source_disconnect(&wq->async);
	return err;
}

static const struct uverbs_kind wq_kind = {
	.type = UVERBS_OBJECT_WQ,
	.name = "WQ",
	.user_names = "indirection tables",
	.local_size = sizeof(struct uverbs_wq),
	.destroy = destroy_wq,
};

static int check_offloads(struct uverbs_call *call, const char *field, uint32_t flags)
{
	const struct uverbs_driver *driver = call->context->driver;

	if (!(flags & ~driver->wqs->flags))
		return 0;
	return uverbs_reject(call, EOPNOTSUPP, RULE_VERB_UNSUPPORTED, "%s has %#x; %s supports %#x",
			     field, flags, driver->device_name, driver->wqs->flags);
}

static int check_wq(struct uverbs_call *call, const struct ibv_qp_cap *cap, uint32_t *flags)
{
	const struct uverbs_driver *driver = call->context->driver;
	const struct ib_uverbs_query_device_resp *limits = &driver->attr.base;
	const uint64_t type = uverbs_get(call, UVERBS_ATTR_CREATE_WQ_TYPE);
	int err = uverbs_require_ethernet(call, "a WQ");

	err = err ?: uverbs_get_flags(call, UVERBS_ATTR_CREATE_WQ_FLAGS, KNOWN_FLAGS, flags);
	err = err ?: uverbs_check_limit(call, RULE_MLX5_WQ_TYPE, "wq_type", type, IBV_WQT_RQ);
	err = err
		      ?: uverbs_check_limit(call, RULE_MLX5_WQ_SIZE_RANGE, "max_wr",
					    cap->max_recv_wr, limits->max_qp_wr);
	err = err
		      ?: uverbs_check_limit(call, RULE_MLX5_WQ_SIZE_RANGE, "max_sge",
					    cap->max_recv_sge,
					    driver->max_recv_sge ?: limits->max_sge);
	return err ?: check_offloads(call, "create_flags", *flags);
}

static int create_wq(struct uverbs_call *call)
{
	struct uverbs_object *pd = uverbs_get_object(call, UVERBS_ATTR_CREATE_WQ_PD_HANDLE);
	struct uverbs_object *cq = uverbs_get_object(call, UVERBS_ATTR_CREATE_WQ_CQ_HANDLE);
	const struct fab_qp_attr attr = {
		.transport = FAB_RAW_PACKET,
		.pd = pd->id,
		.domain = uverbs_domain_of(call->context),
		.recv_cq = ((struct uverbs_cq *)cq->local)->fabric,
		.cap = { .max_recv_wr = uverbs_get(call, UVERBS_ATTR_CREATE_WQ_MAX_WR),
			 .max_recv_sge = uverbs_get(call, UVERBS_ATTR_CREATE_WQ_MAX_SGE) },
	};
	struct uverbs_wq *wq;
	uint32_t flags = 0;
	int err = check_wq(call, &attr.cap, &flags)
			  ?: uverbs_object_create(call, &wq_kind, UVERBS_MAX_WQS);

	if (err)
		return err;
	uverbs_object_use(call->created, pd);
	uverbs_object_use(call->created, cq);
	wq = call->created->local;
	wq->cq = cq;
	wq->flags = flags;
	err = uverbs_source_connect(call, &wq->async, UVERBS_ASYNC_EVENTS,
				    uverbs_get_event_fd(call, UVERBS_ATTR_CREATE_WQ_EVENT_FD),
				    uverbs_get(call, UVERBS_ATTR_CREATE_WQ_USER_HANDLE));
	err = err ?: call->context->driver->wqs->create(call, wq, &attr);
	if (err)
		return err;
	call->created->id = fab_qp_number(wq->fabric);
	/* As in Linux, the sizes come back as they were asked for. */
	uverbs_put_u32(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_WR, attr.cap.max_recv_wr);
	uverbs_put_u32(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_SGE, attr.cap.max_recv_sge);
	uverbs_put_u32(call, UVERBS_ATTR_CREATE_WQ_RESP_WQ_NUM, call->created->id);
	return 0;
}

static int check_change(struct uverbs_call *call, const struct uverbs_wq *wq,
			const struct ib_uverbs_ex_modify_wq *change, uint32_t to)
{
	int err = 0;

	if (!change->attr_mask || change->attr_mask & ~KNOWN_ATTRIBUTES)
		return uverbs_reject(call, EINVAL, RULE_UNKNOWN_MASK_BITS,
				     "attr_mask is %#x; it needs some of %#x, and no other",
				     change->attr_mask, KNOWN_ATTRIBUTES);
	if (change->attr_mask & IBV_WQ_ATTR_FLAGS)
		err = check_offloads(call, "flags_mask", change->flags_mask & CHECKED_CHANGES);
	err = err ?: uverbs_check_limit(call, RULE_MLX5_WQ_STATE, "wq_state", to, IBV_WQS_ERR);
	if (err)
		return err;
	if (change->attr_mask & IBV_WQ_ATTR_CURR_STATE && change->curr_wq_state != wq->state)
		return uverbs_reject(call, EINVAL, RULE_MLX5_WQ_STATE,
				     "curr_wq_state is %u; WQ %#x is in %s (%u)",
				     change->curr_wq_state, fab_qp_number(wq->fabric),
				     state_names[wq->state], wq->state);
	if (!fab_wq_may_enter(wq->state, to))
		return uverbs_reject(call, EINVAL, RULE_MLX5_WQ_STATE,
				     "WQ %#x cannot go from %s to %s", fab_qp_number(wq->fabric),
				     state_names[wq->state], state_names[to]);
	return 0;
}

static int modify_wq(struct uverbs_call *call, const void *in, void *out)
{
	const struct ib_uverbs_ex_modify_wq *change = in;
	struct uverbs_object *object;
	struct uverbs_wq *wq;
	uint32_t to;
	int err = uverbs_object_find(call, wq_kind.type, change->wq_handle, &object);

	if (err)
		return err;
	wq = object->local;
	to = change->attr_mask & IBV_WQ_ATTR_STATE ? change->wq_state : wq->state;
	err = check_change(call, wq, change, to)
		      ?: call->context->driver->wqs->modify(call, wq, to, change);
	if (!err)
		wq->state = to;
	return err;
}

/* ---- Indirection tables ---- */

static int destroy_table(struct uverbs_context *context, struct uverbs_object *object,
			 struct uverbs_removal *removal)
{
	struct uverbs_table *table = object->local;

	if (table && table->driver)
		context->driver->wqs->destroy_table(table);
	for (uint32_t i = 0; table && i < table->size; i++)
		table->wqs[i]->users--;
	return 0;
}

static const struct uverbs_kind table_kind = {
	.type = UVERBS_OBJECT_RWQ_IND_TBL,
	.name = "indirection table",
	.user_names = "QPs",
	.destroy = destroy_table,
};

static int check_table(struct uverbs_call *call,
		       const struct ib_uverbs_ex_create_rwq_ind_table *request)
{
	const char *handles = call->request_tail;
	size_t size;
	char none;
	int err = uverbs_check_limit(call, RULE_IND_TABLE_SIZE_RANGE, "log_ind_tbl_size",
				     request->log_ind_tbl_size, UVERBS_LOG_MAX_TABLE_SIZE);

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

static int fill_table(struct uverbs_call *call, struct uverbs_table *table, uint32_t size)
{
	const struct uverbs_wq_hooks *hooks = call->context->driver->wqs;

	for (; table->size < size; table->size++) {
		uint32_t handle;
		int err;

		memcpy(&handle, (const char *)call->request_tail + table->size * sizeof(handle),
		       sizeof(handle));
		err = uverbs_object_find(call, UVERBS_OBJECT_WQ, handle, &table->wqs[table->size]);
		if (err)
			return err;
		table->wqs[table->size]->users++;
	}
	call->created->id = call->created->handle;
	return hooks->create_table ? hooks->create_table(call, table) : 0;
}

static int create_table(struct uverbs_call *call, const void *in, void *out)
{
	const struct ib_uverbs_ex_create_rwq_ind_table *request = in;
	struct ib_uverbs_ex_create_rwq_ind_table_resp *response = out;
	int err =
		uverbs_require_ethernet(call, "an indirection table") ?: check_table(call, request);
	uint32_t size;

	err = err ?: uverbs_object_create(call, &table_kind, UVERBS_MAX_TABLES);
	if (err)
		return err;
	size = 1U << request->log_ind_tbl_size;
	err = uverbs_object_add_local(call->context, call->created,
				      sizeof(struct uverbs_table) +
					      size * sizeof(struct uverbs_object *));
	err = err ?: fill_table(call, call->created->local, size);
	if (err)
		return err;
	response->response_length = call->response_length;
	response->ind_tbl_handle = call->created->handle;
	response->ind_tbl_num = call->created->id;
	return 0;
}

/* ---- Hashes ---- */

static int check_hash(struct uverbs_call *call, const struct ibv_rx_hash_conf *request,
		      const struct uverbs_table *table)
{
	const uint64_t fields = request->rx_hash_fields_mask;

	if (fields & IBV_RX_HASH_INNER)
		return uverbs_reject(
			call, EOPNOTSUPP, RULE_VERB_UNSUPPORTED,
			"IBV_RX_HASH_INNER is set; the device does not look into tunnels");
	if (request->rx_hash_function != IBV_RX_HASH_FUNC_TOEPLITZ)
		return uverbs_reject(call, EOPNOTSUPP, RULE_VERB_UNSUPPORTED,
				     "rx_hash_function is %u; the device has only Toeplitz (1)",
				     request->rx_hash_function);
	if (request->rx_hash_key_len != FAB_HASH_KEY_SIZE)
		return uverbs_reject(call, EINVAL, RULE_MLX5_HASH_KEY,
				     "rx_hash_key_len is %u; it must be %d",
				     request->rx_hash_key_len, FAB_HASH_KEY_SIZE);
	if (!fields && table->size > 1)
		return uverbs_reject(call, EINVAL, RULE_MLX5_HASH_FIELDS,
				     "rx_hash_fields_mask is 0; nothing would choose among the "
				     "table's %u entries",
				     table->size);
	if ((fields & IPV4 && fields & IPV6) ||
	    !!(fields & TCP) + !!(fields & UDP) + !!(fields & IBV_RX_HASH_IPSEC_SPI) > 1)
		return uverbs_reject(call, EINVAL, RULE_MLX5_HASH_FIELDS,
				     "rx_hash_fields_mask is %#" PRIx64
				     "; it may have IPv4 or IPv6, and one of TCP, UDP and IPsec",
				     fields);
	return 0;
}

static void decode_hash(const struct ibv_rx_hash_conf *request, struct fab_hash *hash)
{
	static const struct {
		uint32_t asked;
		enum fab_hash_field field;
	} fields[] = {
		{ IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_SRC_IPV6, FAB_HASH_SOURCE_IP },
		{ IBV_RX_HASH_DST_IPV4 | IBV_RX_HASH_DST_IPV6, FAB_HASH_TARGET_IP },
		{ IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_SRC_PORT_UDP, FAB_HASH_SOURCE_PORT },
		{ IBV_RX_HASH_DST_PORT_TCP | IBV_RX_HASH_DST_PORT_UDP, FAB_HASH_TARGET_PORT },
		{ IBV_RX_HASH_IPSEC_SPI, FAB_HASH_SPI },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (request->rx_hash_fields_mask & fields[i].asked)
			hash->fields |= fields[i].field;
	hash->of_ipv6 = request->rx_hash_fields_mask & IPV6;
	hash->of_udp = request->rx_hash_fields_mask & UDP;
	memcpy(hash->key, request->rx_hash_key, sizeof(hash->key));
}

int uverbs_decode_hash(struct uverbs_call *call, const struct ibv_rx_hash_conf *asked,
		       const struct uverbs_table *table, struct fab_hash *hash)
{
	int err = check_hash(call, asked, table);

	if (!err)
		decode_hash(asked, hash);
	return err;
}

static const struct uverbs_method methods[] = {
	{ UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_CREATE, "ibv_create_wq", create_wq,
	  ATTRS(ATTR_NEW_HANDLE(UVERBS_ATTR_CREATE_WQ_HANDLE),
		ATTR_HANDLE(UVERBS_ATTR_CREATE_WQ_PD_HANDLE, UVERBS_OBJECT_PD, REQUIRED),
		ATTR_HANDLE(UVERBS_ATTR_CREATE_WQ_CQ_HANDLE, UVERBS_OBJECT_CQ, REQUIRED),
		ATTR_CONST(UVERBS_ATTR_CREATE_WQ_TYPE, REQUIRED),
		ATTR_IN(UVERBS_ATTR_CREATE_WQ_USER_HANDLE, uint64_t, REQUIRED),
		ATTR_IN(UVERBS_ATTR_CREATE_WQ_MAX_WR, uint32_t, REQUIRED),
		ATTR_IN(UVERBS_ATTR_CREATE_WQ_MAX_SGE, uint32_t, REQUIRED),
		ATTR_FLAGS(UVERBS_ATTR_CREATE_WQ_FLAGS, REQUIRED),
		ATTR_RAW_HANDLE(UVERBS_ATTR_CREATE_WQ_EVENT_FD, OPTIONAL),
		ATTR_OUT(UVERBS_ATTR_CREATE_WQ_RESP_MAX_WR, uint32_t, REQUIRED),
		ATTR_OUT(UVERBS_ATTR_CREATE_WQ_RESP_MAX_SGE, uint32_t, REQUIRED),
		ATTR_OUT(UVERBS_ATTR_CREATE_WQ_RESP_WQ_NUM, uint32_t, OPTIONAL),
		ATTR_DRIVER_DATA) },
	{ UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_DESTROY, "ibv_destroy_wq", uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(UVERBS_ATTR_DESTROY_WQ_HANDLE, REQUIRED),
		ATTR_OUT(UVERBS_ATTR_DESTROY_WQ_RESP, uint32_t, REQUIRED)) },
	{ UVERBS_OBJECT_RWQ_IND_TBL, UVERBS_METHOD_RWQ_IND_TBL_DESTROY, "ibv_destroy_rwq_ind_table",
	  uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(UVERBS_ATTR_DESTROY_RWQ_IND_TBL_HANDLE, REQUIRED)) },
	{ 0 },
};

static const struct uverbs_command commands[] = {
	{ UVERBS_EXTENDED(MODIFY_WQ), "ibv_modify_wq", modify_wq,
	  sizeof(struct ib_uverbs_ex_modify_wq),
	  .min_request = SIZE_THROUGH(struct ib_uverbs_ex_modify_wq, curr_wq_state) },
	{ UVERBS_EXTENDED(CREATE_RWQ_IND_TBL), "ibv_create_rwq_ind_table", create_table,
	  sizeof(struct ib_uverbs_ex_create_rwq_ind_table),
	  sizeof(struct ib_uverbs_ex_create_rwq_ind_table_resp),
	  .min_request = sizeof(struct ib_uverbs_ex_create_rwq_ind_table),
	  .min_response = sizeof(struct ib_uverbs_ex_create_rwq_ind_table_resp), .has_tail = true },
	{ 0 },
};

const struct uverbs_interface uverbs_wq_interface = { KINDS(&wq_kind, &table_kind), methods,
						      commands };
