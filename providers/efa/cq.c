// SPDX-License-Identifier: BSD-2-Clause
/* Creating and destroying completion queues. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/observer.h"
#include "providers/efa/efa.h"

static size_t entry_count(const struct efa_cq *cq)
{
	return (size_t)cq->sub_cq_count * cq->depth;
}

static int check(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr)
{
	static const char call[] = "ibv_create_cq";

	if (attr->wc_flags & ~(uint64_t)IBV_WC_STANDARD_FLAGS)
		return vb_reject(context, EOPNOTSUPP, RULE_CQ_WC_FLAGS,
				 "%s: wc_flags is %#" PRIx64 "; %s has only IBV_WC_STANDARD_FLAGS",
				 call, attr->wc_flags, context->device->name);
	if (attr->channel && !efa_device_has(context, KABI_EFA_CAP_CQ_NOTIFICATIONS))
		return vb_reject(context, EOPNOTSUPP, RULE_EFA_NO_CQ_EVENTS,
				 "%s: channel is set; %s raises no completion events", call,
				 context->device->name);
	if (!attr->cqe || attr->cqe > EFA_OF(context, context)->max_cqe)
		return EINVAL; /* the core names the range */
	return dv_check_bits(call, context, EOPNOTSUPP, "flags", attr->flags,
			     IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
}

static int check_external(const struct efa_cq *cq, const struct efadv_cq_init_attr *dv)
{
	size_t needed = entry_count(cq) * sizeof(struct efa_cqe);

	if (dv->ext_mem_dmabuf.length >= needed)
		return 0;
	return vb_reject(cq->base.ibv.context, EINVAL, RULE_EFA_CQ_MEMORY_SIZE,
			 "efadv_create_cq: ext_mem_dmabuf.length is %" PRIu64
			 "; %u rings of %u entries need %zu",
			 dv->ext_mem_dmabuf.length, cq->sub_cq_count, cq->depth, needed);
}

static void explain_external(const struct efa_cq *cq, const struct efadv_cq_init_attr *dv,
			     int error)
{
	const uint64_t offset = dv->ext_mem_dmabuf.offset, length = dv->ext_mem_dmabuf.length;

	if (error == EINVAL && offset % getpagesize() + length > (uint64_t)getpagesize())
		vb_explain(
			cq->base.ibv.context, RULE_EFA_CQ_SCATTERED,
			"efadv_create_cq: the driver refuses %" PRIu64 " bytes at offset %" PRIu64
			"; they must lie within the dma-buf and be physically contiguous, as in a "
			"huge page or a GPU's memory",
			length, offset);
	else
		efa_explain_dmabuf("efadv_create_cq", cq->base.ibv.context, dv->ext_mem_dmabuf.fd,
				   offset, length, error);
}

static int create_in_kernel(struct efa_cq *cq, struct ibv_cq_init_attr_ex *attr,
			    const struct efadv_cq_init_attr *dv, struct kabi_efa_cq_resp *resp)
{
	struct kabi_efa_cq request = { .cq_entry_size = sizeof(struct efa_cqe),
				       .num_sub_cqs = cq->sub_cq_count };
	const uint64_t serial = vb_last_diagnostic()->serial;
	struct vb_attrs extra = { 0 };
	int err;

	if (attr->channel)
		request.flags |= KABI_EFA_CQ_WITH_CHANNEL;
	if (cq->has_sgid)
		request.flags |= KABI_EFA_CQ_WITH_SGID;
	if (efa_device_has(cq->base.ibv.context, KABI_EFA_CAP_SQ_64_BIT_REQ_ID))
		request.flags |= KABI_EFA_CQ_WITH_64_BIT_REQ_ID;
	vb_attrs_driver_data(&extra, &request, sizeof(request), resp, sizeof(*resp));
	if (cq->is_external) {
		vb_attrs_u64(&extra, KABI_ATTR_CREATE_CQ_BUFFER_LENGTH, dv->ext_mem_dmabuf.length);
		vb_attrs_u64(&extra, KABI_ATTR_CREATE_CQ_BUFFER_OFFSET, dv->ext_mem_dmabuf.offset);
		vb_attrs_fd(&extra, KABI_ATTR_CREATE_CQ_BUFFER_FD, dv->ext_mem_dmabuf.fd);
	}
	attr->cqe = cq->depth;
	err = vb_cmd_create_cq(&cq->base.ibv, attr, &extra);
	if (err && cq->is_external && vb_last_diagnostic()->serial == serial)
		explain_external(cq, dv, err);
	return err;
}

static int map(struct efa_cq *cq, const struct efadv_cq_init_attr *dv,
	       const struct kabi_efa_cq_resp *resp)
{
	struct ibv_context *context = cq->base.ibv.context;
	int err = 0;

	if (cq->is_external)
		cq->ring.start = dv->ext_mem_dmabuf.buffer;
	else
		err = efa_map(&cq->ring, context, resp->q_mmap_key, 0, resp->q_mmap_size,
			      PROT_READ);
	if (!err && resp->comp_mask & KABI_EFA_CQ_RESP_HAS_DOORBELL)
		err = efa_map_doorbell(&cq->doorbell, context, resp->db_mmap_key, resp->db_off);
	return err;
}

static int divide_ring(struct efa_cq *cq)
{
	const struct efa_cqe *ring = cq->ring.start;
	bool *stale;

	cq->sub_cqs = calloc(1, cq->sub_cq_count * sizeof(*cq->sub_cqs) + entry_count(cq));
	if (!cq->sub_cqs)
		return ENOMEM;
	stale = (bool *)(cq->sub_cqs + cq->sub_cq_count);
	for (size_t i = 0; ring && i < cq->sub_cq_count; i++) {
		cq->sub_cqs[i].ring = ring + i * cq->depth;
		cq->sub_cqs[i].stale = stale + i * cq->depth;
		cq->sub_cqs[i].next = &cq->sub_cqs[(i + 1) % cq->sub_cq_count];
	}
	cq->turn = cq->sub_cqs;
	return 0;
}

static void release(struct efa_cq *cq)
{
	free(cq->sub_cqs);
	efa_unmap(&cq->doorbell);
	efa_unmap(&cq->ring);
}

int efa_cq_create(struct ibv_cq *ibv, struct ibv_cq_init_attr_ex *attr, const void *driver_attr)
{
	static const struct efadv_cq_init_attr plain;
	const struct efadv_cq_init_attr *dv = driver_attr ?: &plain;
	struct efa_context *context = EFA_OF(context, ibv->context);
	struct efa_cq *cq = EFA_OF(cq, ibv);
	struct kabi_efa_cq_resp resp = { 0 };
	int err = check(ibv->context, attr);

	if (err)
		return err;
	cq->depth = round_up_to_power_of_two(attr->cqe);
	cq->depth_log = __builtin_ctz(cq->depth);
	cq->mask = cq->depth - 1;
	cq->sub_cq_count = context->queues.sub_cqs_per_cq;
	cq->qp_numbers = context->qp_numbers;
	cq->has_sgid = dv->wc_flags & EFADV_WC_EX_WITH_SGID;
	cq->is_external = dv->flags & EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF;
	cq->is_readable = !cq->is_external;
	cq->lock.single_threaded = attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
	efa_cq_install_polling(cq);

	err = cq->is_external ? check_external(cq, dv) : 0;
	if (!err)
		err = create_in_kernel(cq, attr, dv, &resp);
	if (err)
		return err;
	err = map(cq, dv, &resp) ?: divide_ring(cq);
	if (err) {
		release(cq);
		vb_cmd_destroy_cq(ibv);
	}
	return err;
}

int efa_cq_destroy(struct ibv_cq *cq)
{
	int err = vb_cmd_destroy_cq(cq);

	if (!err)
		release(EFA_OF(cq, cq));
	return err;
}

static int check_direct(const char *call, struct ibv_context *context,
			const struct efadv_cq_init_attr *dv)
{
	uint64_t wc_flags = 0, flags = 0;

	if (efa_device_has(context, KABI_EFA_CAP_CQ_WITH_SGID))
		wc_flags |= EFADV_WC_EX_WITH_SGID;
	if (efa_device_has(context, KABI_EFA_CAP_UNSOLICITED_WRITE_RECV))
		wc_flags |= EFADV_WC_EX_WITH_IS_UNSOLICITED;
	if (efa_device_has(context, KABI_EFA_CAP_CQ_WITH_EXT_MEM))
		flags |= EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF;
	return dv_check_bits(call, context, EINVAL, "comp_mask", dv->comp_mask, 0) ?:
	       dv_check_bits(call, context, EOPNOTSUPP, "wc_flags", dv->wc_flags, wc_flags) ?:
	       dv_check_bits(call, context, EOPNOTSUPP, "flags", dv->flags, flags);
}

struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr_ex,
				  struct efadv_cq_init_attr *efa_attr, uint32_t inlen)
{
	BRIDGE_DIRECT(NULL, efadv_create_cq, context, attr_ex, efa_attr, inlen);

	struct efadv_cq_init_attr dv;

	if (efa_check_device(__func__, context) ||
	    efa_struct_in(__func__, &dv, sizeof(dv), END_OF(struct efadv_cq_init_attr, wc_flags),
			  efa_attr, inlen) ||
	    check_direct(__func__, context, &dv))
		return NULL;
	return vb_create_cq(context, attr_ex, &dv);
}

struct efadv_cq *efadv_cq_from_ibv_cq_ex(struct ibv_cq_ex *cq)
{
	BRIDGE_DIRECT(NULL, efadv_cq_from_ibv_cq_ex, cq);
	return efa_check_device(__func__, cq->context) ? NULL : &EFA_OF(cq, cq)->dv;
}

int efadv_query_cq(struct ibv_cq *ibv, struct efadv_cq_attr *attr, uint32_t inlen)
{
	BRIDGE_DIRECT(EOPNOTSUPP, efadv_query_cq, ibv, attr, inlen);

	struct efadv_cq_attr answer = { .entry_size = sizeof(struct efa_cqe) };
	int err = efa_check_device(__func__, ibv->context);

	if (err)
		return err;
	observe(VB_CQ_EXPOSED, ibv);
	answer.buffer = EFA_OF(cq, ibv)->ring.start;
	answer.num_entries = EFA_OF(cq, ibv)->depth;
	answer.doorbell = EFA_OF(cq, ibv)->doorbell.start;
	return efa_struct_out(__func__, &answer, sizeof(answer),
			      END_OF(struct efadv_cq_attr, num_entries), attr, inlen);
}
