// SPDX-License-Identifier: BSD-2-Clause
/* Completion queues, with both ways of polling them. */
#include "providers/shm/shm.h"

#define SUPPORTED_FIELDS                                                                           \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_FLOW_TAG | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |   \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

int shm_poll_cq(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc)
{
	return fab_cq_poll(shm_cq_of(cq)->fabric, num_entries, wc);
}

static inline struct shm_cq *cq_of(struct ibv_cq_ex *cq)
{
	return shm_cq_of(ibv_cq_ex_to_cq(cq));
}

static inline int take(struct ibv_cq_ex *ibv_cq, bool may_work)
{
	struct shm_cq *cq = cq_of(ibv_cq);

	if (!fab_cq_take(cq->fabric, may_work, &cq->current))
		return ENOENT;
	ibv_cq->wr_id = cq->current.wc.wr_id;
	ibv_cq->status = cq->current.wc.status;
	return 0;
}

static int next_poll(struct ibv_cq_ex *cq)
{
	return take(cq, false);
}

static int start_poll(struct ibv_cq_ex *ibv_cq, struct ibv_poll_cq_attr *attr)
{
	struct shm_cq *cq = cq_of(ibv_cq);
	int err;

	if (unlikely(attr && attr->comp_mask))
		return vb_reject(ibv_cq, EINVAL, RULE_UNKNOWN_MASK_BITS,
				 "ibv_start_poll: comp_mask is %#x; it must be 0", attr->comp_mask);
	queue_lock(&cq->lock);
	err = take(ibv_cq, true);
	if (err)
		queue_unlock(&cq->lock);
	return err;
}

static void end_poll(struct ibv_cq_ex *cq)
{
	queue_unlock(&cq_of(cq)->lock);
}

#define DEFINE_READER(type, name, field)                                                           \
	static type read_##name(struct ibv_cq_ex *cq)                                              \
	{                                                                                          \
		return cq_of(cq)->current.field;                                                   \
	}

DEFINE_READER(enum ibv_wc_opcode, opcode, wc.opcode)
DEFINE_READER(uint32_t, vendor_err, wc.vendor_err)
DEFINE_READER(uint32_t, byte_len, wc.byte_len)
DEFINE_READER(__be32, imm_data, wc.imm_data)
DEFINE_READER(uint32_t, qp_num, wc.qp_num)
DEFINE_READER(uint32_t, src_qp, wc.src_qp)
DEFINE_READER(unsigned int, wc_flags, wc.wc_flags)
DEFINE_READER(uint32_t, slid, wc.slid)
DEFINE_READER(uint8_t, sl, wc.sl)
DEFINE_READER(uint8_t, dlid_path_bits, wc.dlid_path_bits)
DEFINE_READER(uint32_t, flow_tag, wc.imm_data)
DEFINE_READER(uint64_t, completion_ts, timestamp)

static uint64_t read_completion_wallclock_ns(struct ibv_cq_ex *cq)
{
	uint64_t age = monotonic_ns() - cq_of(cq)->current.timestamp;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec - age;
}

static void set_polling_functions(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_vendor_err = read_vendor_err;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_src_qp = read_src_qp;
	cq->read_wc_flags = read_wc_flags;
	cq->read_slid = read_slid;
	cq->read_sl = read_sl;
	cq->read_dlid_path_bits = read_dlid_path_bits;
	cq->read_flow_tag = read_flow_tag;
	cq->read_completion_ts = read_completion_ts;
	cq->read_completion_wallclock_ns = read_completion_wallclock_ns;
}

int shm_create_cq(struct ibv_cq *ibv_cq, struct ibv_cq_init_attr_ex *attr, const void *driver_attr)
{
	struct shm_cq *cq = shm_cq_of(ibv_cq);
	struct shm_create_queue_response response;
	struct vb_attrs attrs = { 0 };
	int err;

	if (attr->wc_flags & ~(uint64_t)SUPPORTED_FIELDS)
		return vb_reject(NULL, EOPNOTSUPP, RULE_CQ_WC_FLAGS,
				 "ibv_create_cq_ex: wc_flags is %#llx; %s has the fields %#x",
				 (unsigned long long)attr->wc_flags, ibv_cq->context->device->name,
				 SUPPORTED_FIELDS);
	if (attr->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)
		attr->wc_flags |= IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
	err = vb_cmd_create_cq(ibv_cq, attr, shm_ask_object(&attrs, &response));
	if (err)
		return err;
	cq->lock.single_threaded = attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
	cq->fabric = u64_to_pointer(response.object);
	set_polling_functions(&cq->base.ex);
	return 0;
}

int shm_resize_cq(struct ibv_cq *cq, int cqe)
{
	return vb_cmd_resize_cq(cq, cqe, NULL);
}

int shm_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	fab_cq_arm(shm_cq_of(cq)->fabric, solicited_only);
	return 0;
}
