// SPDX-License-Identifier: BSD-2-Clause
/*
 * The direct path: the requester copies to or from the target's memory itself. It takes only
 * requests that are sure to succeed. The responder is the reference, and gives every error.
 */
#include "softdev/fabric/buffer.h"
#include "softdev/fabric/remote.h"
#include "softdev/fabric/requester.h"

bool fab_direct_is_likely(const struct fab_qp *qp, const struct fab_peer *peer)
{
	return !fab.responder_only && !fab_lands_on_link(qp->init.transport) &&
	       peer->reach != FAB_REACH_REFUSED &&
	       fab_endpoint_of(qp->attr.dest_qp_num)->direct_ticket % 2;
}

static inline bool would_accept(const struct fab_endpoint *target, const struct fab_qp *qp,
				const struct fab_peer *peer, const struct fab_operation *operation)
{
	return target->owner == peer->id && target->kind == qp->init.transport &&
	       target->peer_qpn == qp->number && target->answers &&
	       target->first_psn == qp->attr.sq_psn && target->path_mtu == qp->attr.path_mtu &&
	       target->access & operation->right &&
	       (target->responder_resources || !fab_expects_response(operation));
}

/* Lists the request's own memory. Returns 0 unless all of it is valid and ordinary. */
static inline unsigned int find_local(const struct fab_qp *qp, const struct fab_request *request,
				      bool written, struct iovec *parts)
{
	unsigned int count = 0;

	if (request->flags & IBV_SEND_INLINE) {
		parts[0] = (struct iovec){ (void *)request->sge, request->length };
		return 1;
	}
	for (const struct ibv_sge *sge = request->sge; sge < request->sge + request->num_sge;
	     sge++) {
		struct fab_access access = { sge->addr, sge->length, sge->lkey, qp->init.pd,
					     written ? IBV_ACCESS_LOCAL_WRITE : 0 };
		struct fab_span span;

		if (!sge->length)
			continue;
		if (fab_resolve_region(&access, &span) || !fab_span_is_plain(&span))
			return 0;
		parts[count++] = (struct iovec){ u64_to_pointer(span.memory), sge->length };
	}
	return count;
}

static inline bool run_on_mapping(const struct fab_request *request, char *remote,
				  const struct iovec *parts, unsigned int count)
{
	enum fab_operation_kind kind = fab_operations[request->opcode].kind;
	uint64_t operands[2];

	if (kind == FAB_OP_ATOMIC) {
		if ((request->remote_addr | (uintptr_t)remote) % sizeof(uint64_t))
			return false;
		operands[0] = request->atomic.compare_add;
		operands[1] = request->atomic.swap;
		fab_apply_atomic(remote, request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP, operands);
		remote = (char *)operands;
	}
	for (unsigned int i = 0; i < count; remote += parts[i++].iov_len) {
		if (kind == FAB_OP_WRITE)
			fab_place(remote, parts[i].iov_base, parts[i].iov_len);
		else
			fab_place(parts[i].iov_base, remote, parts[i].iov_len);
	}
	return true;
}

static inline bool run_held(struct fab_qp *qp, struct fab_peer *peer,
			    const struct fab_request *request)
{
	const struct fab_operation *operation = &fab_operations[request->opcode];
	const struct fab_endpoint *target = fab_endpoint_of(qp->attr.dest_qp_num);
	struct fab_access access = { request->remote_addr, request->length, request->rkey, 0,
				     operation->right };
	struct iovec parts[FAB_MAX_SGE + 1];
	struct fab_span span;
	unsigned int count;
	char *mapped;
	/* Pairs with the store in issue_ticket(), and so with fab_wait_for_holders(). */
	uint32_t ticket = atomic_load(&target->direct_ticket);

	if (ticket % 2 == 0 || !would_accept(target, qp, peer, operation))
		return false;
	access.pd = target->domain;
	if (fab_resolve_region(&access, &span) || span.region->owner != peer->id ||
	    !span.region->ordinary)
		return false;
	count = find_local(qp, request, fab_expects_response(operation), parts);
	if (!count)
		return false;
	mapped = peer->id == fab.id ? u64_to_pointer(span.memory) : fab_buffer_reach(peer, &span);
	if (mapped && span.region->buffer.base && operation->kind == FAB_OP_WRITE) {
		qp->express.write_ticket = ticket;
		qp->express.target = target;
	}
	if (mapped)
		return run_on_mapping(request, mapped, parts, count);
	return operation->kind != FAB_OP_ATOMIC && fab_peer_is_in_reach(peer) &&
	       fab_peer_copy(peer, parts, count, &span, request->length,
			     operation->kind == FAB_OP_WRITE);
}

FAB_HOT_PATH bool fab_direct_execute(struct fab_qp *qp, struct fab_peer *peer,
				     const struct fab_request *request)
{
	bool done;

	if (fab.responder_only || !request->length || fab_lands_on_link(qp->init.transport) ||
	    request->opcode == IBV_WR_ATOMIC_WRITE || request->flags & FAB_SEND_SCATTER_TO_CQ)
		return false;
	fab_hold(request->rkey, qp->attr.dest_qp_num);
	done = run_held(qp, peer, request);
	fab_unhold();
	return done;
}
