// SPDX-License-Identifier: BSD-2-Clause
/* Creating, opening and destroying queue pairs. */
#include "common/rules/checks.h"
#include "softdev/kernel/uverbs/driver.h"

enum {
	RAW_PACKET_FLAGS = IB_UVERBS_QP_CREATE_SCATTER_FCS | IB_UVERBS_QP_CREATE_CVLAN_STRIPPING,
	KNOWN_FLAGS = RAW_PACKET_FLAGS | IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK |
		      IB_UVERBS_QP_CREATE_PCI_WRITE_END_PADDING,
	SOURCE_QPN_FLAG = IBV_QP_CREATE_SOURCE_QPN,
};

/* What each of the three creation commands boils down to. */
struct qp_request {
	uint64_t user_handle, type;
	int64_t async_fd;
	uint32_t flags;
	bool signal_all;
	struct ibv_qp_cap cap;
	struct uverbs_object *pd, *xrcd, *send_cq, *recv_cq, *srq, *table;
};

static int destroy_qp(struct uverbs_context *context, struct uverbs_object *object,
		      struct uverbs_removal *removal)
{
	struct uverbs_qp *qp = object->local;

	if (!removal->forced && qp->groups && !uverbs_context_is_removed(context))
		return vb_reject(object, EBUSY, RULE_OBJECT_BUSY,
				 "%s: QP %#x is attached to a multicast group; detach it first",
				 removal->call, fab_qp_number(qp->fabric));
	if (!removal->forced && qp->sink && qp->sink->users)
		return vb_reject(object, EBUSY, RULE_OBJECT_BUSY,
				 "%s: a flow rule leads to the QP; destroy that first",
				 removal->call);
	if (qp->fabric && qp->opened)
		fab_qp_destroy(qp->fabric);
	else if (qp->fabric)
		context->driver->destroy_qp(context, qp);
	uverbs_multicast_forget(qp);
	removal->async_events = uverbs_source_disconnect(&qp->async);
	return 0;
}

static const struct uverbs_kind kind = {
	.type = UVERBS_OBJECT_QP,
	.name = "QP",
	.user_names = "flows",
	.local_size = sizeof(struct uverbs_qp),
	.destroy = destroy_qp,
};

static void *local_of(const struct uverbs_object *object)
{
	return object ? object->local : NULL;
}

static int check_type(struct uverbs_call *call, uint64_t type)
{
	const struct uverbs_driver *driver = call->context->driver;
	int err = uverbs_check(call, rules_qp_type, type);

	if (err)
		return err;
	if (!(driver->qp_types & UVERBS_QP_TYPE(type)))
		return uverbs_reject(call, EOPNOTSUPP, RULE_VERB_UNSUPPORTED,
				     "qp_type is %s; %s has no such QPs", qp_type_name(type),
				     driver->device_name);
	return type == IBV_QPT_RAW_PACKET ? uverbs_require_ethernet(call, "a raw packet QP") : 0;
}

static int check_rss_parts(struct uverbs_call *call, const struct qp_request *request)
{
	const struct ibv_qp_cap *cap = &request->cap;

	if (request->type != IBV_QPT_RAW_PACKET || request->xrcd || request->recv_cq ||
	    request->srq || cap->max_send_wr || cap->max_recv_wr || cap->max_recv_sge)
		return uverbs_reject(
			call, EINVAL, RULE_QP_PART_FORBIDDEN,
			"a QP with rwq_ind_tbl is of type RAW_PACKET and has no queues: "
			"max_send_wr, max_recv_wr and max_recv_sge must be 0");
	if (!request->pd)
		return uverbs_reject(call, ENOENT, RULE_MISSING_ARGUMENT, "the QP needs a PD");
	return 0;
}

static int check_parts(struct uverbs_call *call, const struct qp_request *request)
{
	const struct uverbs_srq *srq = local_of(request->srq);
	const char *type = qp_type_name(request->type);
	bool xrc_recv = request->type == IBV_QPT_XRC_RECV;
	bool xrc_send = request->type == IBV_QPT_XRC_SEND;

	if (request->table)
		return check_rss_parts(call, request);
	if (xrc_recv ? request->pd || request->send_cq || request->recv_cq || (srq && !srq->xrc)
		     : request->xrcd || (srq && (xrc_send || srq->xrc)))
		return uverbs_reject(call, EINVAL, RULE_QP_PART_FORBIDDEN,
				     "a QP of type %s cannot take the PD, XRCD, CQ or SRQ that it "
				     "was given; XRC objects go only with an XRC receive QP",
				     type);
	if (xrc_recv ? !request->xrcd
		     : !request->pd || !request->send_cq || (!xrc_send && !request->recv_cq))
		return uverbs_reject(call, ENOENT, RULE_MISSING_ARGUMENT,
				     "a QP of type %s needs %s", type,
				     xrc_recv ? "an XRCD" : "a PD, send_cq and recv_cq");
	return 0;
}

static int check_flags(struct uverbs_call *call, const struct qp_request *request)
{
	const struct uverbs_driver *driver = call->context->driver;
	uint32_t flags = request->flags & ~SOURCE_QPN_FLAG, allowed = 0;

	if (request->type == IBV_QPT_UD)
		allowed = KNOWN_FLAGS & ~RAW_PACKET_FLAGS;
	else if (request->type == IBV_QPT_RAW_PACKET || request->type == IBV_QPT_DRIVER)
		allowed = KNOWN_FLAGS;
	if (flags & ~allowed)
		return uverbs_reject(call, EINVAL, RULE_QP_FLAGS_FORBIDDEN,
				     "create_flags is %#x; a QP of type %s may have %#x", flags,
				     qp_type_name(request->type), allowed);
	if (request->flags & ~driver->qp_create_flags)
		return uverbs_reject(call, EOPNOTSUPP, RULE_VERB_UNSUPPORTED,
				     "create_flags is %#x; %s supports %#x", request->flags,
				     driver->device_name, driver->qp_create_flags);
	return 0;
}

static int check_cap(struct uverbs_call *call, const struct ibv_qp_cap *cap)
{
	const struct uverbs_driver *driver = call->context->driver;
	const struct ib_uverbs_query_device_resp *limits = &driver->attr.base;
	const struct ibv_qp_cap largest = {
		.max_send_wr = limits->max_qp_wr,
		.max_recv_wr = driver->max_recv_wr ?: limits->max_qp_wr,
		.max_send_sge = limits->max_sge,
		.max_recv_sge = driver->max_recv_sge ?: limits->max_sge,
		.max_inline_data = driver->max_inline,
	};

	return uverbs_check(call, rules_qp_cap, *cap, largest);
}

static enum fab_transport transport_of(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return FAB_RC;
	case IBV_QPT_UC:
		return FAB_UC;
	case IBV_QPT_XRC_SEND:
		return FAB_XRC_SEND;
	case IBV_QPT_XRC_RECV:
		return FAB_XRC_RECV;
	case IBV_QPT_RAW_PACKET:
		return FAB_RAW_PACKET;
	default:
		return FAB_UD;
	}
}

/* Makes call->created, with all that a QP has apart from the fabric's half. */
static int start_qp(struct uverbs_call *call, const struct qp_request *request)
{
	int err = uverbs_object_create(call, &kind, call->context->driver->attr.base.max_qp);
	struct uverbs_qp *qp;

	if (err)
		return err;
	qp = call->created->local;
	qp->type = qp->rules = request->type;
	qp->cap = qp_effective_cap(request->type, request->srq, request->cap);
	qp->create_flags = request->flags;
	qp->signal_all = request->signal_all;
	uverbs_object_use(call->created, request->pd ?: request->xrcd);
	/* The kernel ignores the send_cq of a QP that has a table. */
	uverbs_object_use(call->created, request->table ?: request->send_cq);
	qp->table = local_of(request->table);
	qp->send_cq = qp->table ? NULL : local_of(request->send_cq);
	if (qp->type != IBV_QPT_XRC_SEND && qp->type != IBV_QPT_XRC_RECV) {
		uverbs_object_use(call->created, request->recv_cq);
		uverbs_object_use(call->created, request->srq);
		qp->recv_cq = local_of(request->recv_cq);
		qp->srq = local_of(request->srq);
	}
	return uverbs_lock_memory(call, call->created, 0,
				  ((uint64_t)qp->cap.max_send_wr + qp->cap.max_recv_wr) *
					  UVERBS_LOCKED_ENTRY)
		       ?: uverbs_source_connect(call, &qp->async, UVERBS_ASYNC_EVENTS,
						request->async_fd, request->user_handle);
}

static uint32_t reported_number(const struct uverbs_qp *qp)
{
	return qp->numbered_later ? 0 : fab_qp_number(qp->fabric);
}

static void describe_qp(const struct uverbs_object *object, struct ib_uverbs_create_qp_resp *out)
{
	const struct uverbs_qp *qp = object->local;

	out->qp_handle = object->handle;
	out->qpn = reported_number(qp);
	out->max_send_wr = qp->cap.max_send_wr;
	out->max_recv_wr = qp->cap.max_recv_wr;
	out->max_send_sge = qp->cap.max_send_sge;
	out->max_recv_sge = qp->cap.max_recv_sge;
	out->max_inline_data = qp->cap.max_inline_data;
}

uint32_t uverbs_domain_of(struct uverbs_context *context)
{
	if (!context->shared->domain)
		context->shared->domain = fab_unique_id(context->adapter->subnet);
	return context->shared->domain;
}

static int create_qp(struct uverbs_call *call, const struct qp_request *request)
{
	struct ibv_qp_cap cap = qp_effective_cap(request->type, request->srq, request->cap);
	int err = check_type(call, request->type);
	struct fab_qp_attr attr;
	struct uverbs_qp *qp;

	err = err ?: check_parts(call, request);
	err = err ?: check_flags(call, request);
	err = err ?: check_cap(call, &cap);
	err = err ?: start_qp(call, request);
	if (err)
		return err;
	qp = call->created->local;
	attr = (struct fab_qp_attr){
		.transport = transport_of(qp->type),
		.pd = request->pd ? request->pd->id : 0,
		.xrcd = request->xrcd ? request->xrcd->id : 0,
		.domain = qp->type == IBV_QPT_RAW_PACKET ? uverbs_domain_of(call->context) : 0,
		.send_cq = qp->send_cq ? qp->send_cq->fabric : NULL,
		.recv_cq = qp->recv_cq ? qp->recv_cq->fabric : NULL,
		.srq = qp->srq ? qp->srq->fabric : NULL,
		.cap = cap,
		.signal_all = qp->signal_all,
		.block_self_multicast =
			request->flags & IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK,
		.events = { uverbs_source_raise, qp },
	};
	return call->context->driver->create_qp(call, qp, &attr);
}

static int create_qp_method(struct uverbs_call *call)
{
	struct qp_request request = {
		.user_handle = uverbs_get(call, UVERBS_ATTR_CREATE_QP_USER_HANDLE),
		.type = uverbs_get(call, UVERBS_ATTR_CREATE_QP_TYPE),
		.async_fd = uverbs_get_event_fd(call, UVERBS_ATTR_CREATE_QP_EVENT_FD),
		.pd = uverbs_get_object(call, UVERBS_ATTR_CREATE_QP_PD_HANDLE),
		.xrcd = uverbs_get_object(call, UVERBS_ATTR_CREATE_QP_XRCD_HANDLE),
		.send_cq = uverbs_get_object(call, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE),
		.recv_cq = uverbs_get_object(call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE),
		.srq = uverbs_get_object(call, UVERBS_ATTR_CREATE_QP_SRQ_HANDLE),
		/* Only a driver that has such tables declares this attribute. */
		.table = uverbs_get_object(call, UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE),
	};
	int err = uverbs_get_flags(call, UVERBS_ATTR_CREATE_QP_FLAGS,
				   KNOWN_FLAGS | IB_UVERBS_QP_CREATE_SQ_SIG_ALL, &request.flags);
	const struct uverbs_qp *qp;

	uverbs_get_struct(call, UVERBS_ATTR_CREATE_QP_CAP, &request.cap, sizeof(request.cap));
	request.signal_all = request.flags & IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
	request.flags &= ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
	if (uverbs_attr(call, UVERBS_ATTR_CREATE_QP_SOURCE_QPN))
		request.flags |= SOURCE_QPN_FLAG;
	err = err ?: create_qp(call, &request);
	if (err)
		return err;
	qp = call->created->local;
	uverbs_put_struct(call, UVERBS_ATTR_CREATE_QP_RESP_CAP, &qp->cap, sizeof(qp->cap));
	uverbs_put_u32(call, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, reported_number(qp));
	return 0;
}

/* The older commands put an XRCD in the PD's field, and junk in those that a type ignores. */
static int find_parts(struct uverbs_call *call, const struct ib_uverbs_ex_create_qp *command,
		      struct qp_request *request)
{
	int err;

	if (command->qp_type == IBV_QPT_XRC_RECV)
		return uverbs_object_find(call, UVERBS_OBJECT_XRCD, command->pd_handle,
					  &request->xrcd);
	err = uverbs_object_find(call, UVERBS_OBJECT_PD, command->pd_handle, &request->pd);
	err = err
		      ?: uverbs_object_find(call, UVERBS_OBJECT_CQ, command->send_cq_handle,
					    &request->send_cq);
	if (err || command->qp_type == IBV_QPT_XRC_SEND)
		return err;
	if (command->is_srq)
		err = uverbs_object_find(call, UVERBS_OBJECT_SRQ, command->srq_handle,
					 &request->srq);
	return err
		       ?: uverbs_object_find(call, UVERBS_OBJECT_CQ, command->recv_cq_handle,
					     &request->recv_cq);
}

static int create_from_command(struct uverbs_call *call,
			       const struct ib_uverbs_ex_create_qp *command,
			       struct ib_uverbs_create_qp_resp *response)
{
	struct qp_request request = {
		.user_handle = command->user_handle,
		.type = command->qp_type,
		.async_fd = -1,
		.flags = command->create_flags,
		.signal_all = command->sq_sig_all,
		.cap = { command->max_send_wr, command->max_recv_wr, command->max_send_sge,
			 command->max_recv_sge, command->max_inline_data },
	};
	int err = find_parts(call, command, &request) ?: create_qp(call, &request);

	if (!err)
		describe_qp(call->created, response);
	return err;
}

static int create_qp_command(struct uverbs_call *call, const void *in, void *out)
{
	const struct ib_uverbs_create_qp *command = in;
	struct ib_uverbs_ex_create_qp extended = { 0 };

	/* The extended command begins with the same fields. */
	memcpy(&extended, (const char *)command + offsetof(struct ib_uverbs_create_qp, user_handle),
	       SIZE_THROUGH(struct ib_uverbs_ex_create_qp, is_srq));
	return create_from_command(call, &extended, out);
}

static int create_qp_extended(struct uverbs_call *call, const void *in, void *out)
{
	const struct ib_uverbs_ex_create_qp *command = in;
	struct ib_uverbs_ex_create_qp_resp *response = out;

	if (command->comp_mask || command->reserved)
		return uverbs_reject(call, EINVAL, RULE_COMMAND_RESERVED,
				     "comp_mask and reserved must be 0");
	response->response_length = call->response_length;
	return create_from_command(call, command, &response->base);
}

static int open_qp(struct uverbs_call *call, const void *in, void *out)
{
	const struct ib_uverbs_open_qp *command = in;
	struct qp_request request = { command->user_handle, command->qp_type, -1 };
	int err = uverbs_object_find(call, UVERBS_OBJECT_XRCD, command->pd_handle, &request.xrcd);
	struct uverbs_qp *qp;

	if (!err && request.type != IBV_QPT_XRC_RECV)
		err = uverbs_reject(call, EINVAL, RULE_QP_NOT_OPENABLE,
				    "qp_type is %s; only an XRC receive QP can be opened",
				    qp_type_name(request.type));
	err = err ?: start_qp(call, &request);
	if (err)
		return err;
	qp = call->created->local;
	qp->opened = true;
	err = fab_qp_open(call->context->adapter->lanes, request.xrcd->id, command->qpn,
			  &(struct fab_events){ uverbs_source_raise, qp }, &qp->fabric);
	if (!err)
		describe_qp(call->created, out);
	return err;
}

static int destroy_qp_command(struct uverbs_call *call, const void *in, void *out)
{
	const struct ib_uverbs_destroy_qp *request = in;
	struct ib_uverbs_destroy_qp_resp *response = out;
	struct uverbs_removal removal = { 0 };
	int err = uverbs_destroy_handle(call, kind.type, request->qp_handle, &removal);

	response->events_reported = removal.async_events;
	return err;
}

static const struct uverbs_method methods[] = {
	{ UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE, "ibv_create_qp", create_qp_method,
	  ATTRS(ATTR_NEW_HANDLE(UVERBS_ATTR_CREATE_QP_HANDLE),
		ATTR_HANDLE(UVERBS_ATTR_CREATE_QP_XRCD_HANDLE, UVERBS_OBJECT_XRCD, OPTIONAL),
		ATTR_HANDLE(UVERBS_ATTR_CREATE_QP_PD_HANDLE, UVERBS_OBJECT_PD, OPTIONAL),
		ATTR_HANDLE(UVERBS_ATTR_CREATE_QP_SRQ_HANDLE, UVERBS_OBJECT_SRQ, OPTIONAL),
		ATTR_HANDLE(UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, UVERBS_OBJECT_CQ, OPTIONAL),
		ATTR_HANDLE(UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, UVERBS_OBJECT_CQ, OPTIONAL),
		ATTR_IN(UVERBS_ATTR_CREATE_QP_USER_HANDLE, uint64_t, REQUIRED),
		ATTR_IN_STRUCT(UVERBS_ATTR_CREATE_QP_CAP, sizeof(struct ib_uverbs_qp_cap),
			       struct ib_uverbs_qp_cap, REQUIRED),
		ATTR_CONST(UVERBS_ATTR_CREATE_QP_TYPE, REQUIRED),
		ATTR_FLAGS(UVERBS_ATTR_CREATE_QP_FLAGS, OPTIONAL),
		ATTR_IN(UVERBS_ATTR_CREATE_QP_SOURCE_QPN, uint32_t, OPTIONAL),
		ATTR_RAW_HANDLE(UVERBS_ATTR_CREATE_QP_EVENT_FD, OPTIONAL),
		ATTR_OUT_MIN(UVERBS_ATTR_CREATE_QP_RESP_CAP, sizeof(struct ib_uverbs_qp_cap),
			     REQUIRED),
		ATTR_OUT(UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, uint32_t, REQUIRED),
		ATTR_DRIVER_DATA) },
	{ UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY, "ibv_destroy_qp", uverbs_destroy_method,
	  ATTRS(ATTR_RAW_HANDLE(UVERBS_ATTR_DESTROY_QP_HANDLE, REQUIRED),
		ATTR_OUT(UVERBS_ATTR_DESTROY_QP_RESP, struct ib_uverbs_destroy_qp_resp,
			 REQUIRED)) },
	{ 0 },
};

static const struct uverbs_command commands[] = {
	{ IB_USER_VERBS_CMD_CREATE_QP, "ibv_create_qp", create_qp_command,
	  sizeof(struct ib_uverbs_create_qp), sizeof(struct ib_uverbs_create_qp_resp),
	  .driver_data = true },
	{ UVERBS_EXTENDED(CREATE_QP), "ibv_create_qp_ex", create_qp_extended,
	  sizeof(struct ib_uverbs_ex_create_qp), sizeof(struct ib_uverbs_ex_create_qp_resp),
	  .min_request = SIZE_THROUGH(struct ib_uverbs_ex_create_qp, comp_mask),
	  .min_response = sizeof(struct ib_uverbs_ex_create_qp_resp) },
	{ IB_USER_VERBS_CMD_OPEN_QP, "ibv_open_qp", open_qp, sizeof(struct ib_uverbs_open_qp),
	  sizeof(struct ib_uverbs_create_qp_resp), .driver_data = true },
	{ IB_USER_VERBS_CMD_DESTROY_QP, "ibv_destroy_qp", destroy_qp_command,
	  sizeof(struct ib_uverbs_destroy_qp), sizeof(struct ib_uverbs_destroy_qp_resp) },
	{ 0 },
};

const struct uverbs_interface uverbs_qp_interface = { KINDS(&kind), methods, commands };
