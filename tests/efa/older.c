// SPDX-License-Identifier: BSD-2-Clause
/* The first EFA on Linux 6.12: the test takes out of the device's answers what those lack. */
#include "cases.h"
#include "kernel-headers/efa.h"
#include "tests/support/kernel.h"

static void *driver_response(struct ib_uverbs_ioctl_hdr *command, size_t size)
{
	const struct ib_uverbs_attr *attr = command_attr(command, UVERBS_ATTR_UHW_OUT);

	return attr && attr->len == size ? u64_to_pointer(attr->data) : NULL;
}

static void edit_answer(struct ib_uverbs_ioctl_hdr *command)
{
	struct kabi_efa_context_resp *context = driver_response(command, sizeof(*context));
	struct kabi_efa_device_resp *device = driver_response(command, sizeof(*device));
	struct kabi_efa_cq_resp *cq = driver_response(command, sizeof(*cq));

	if (cq && command->object_id == UVERBS_OBJECT_CQ)
		cq->comp_mask = 0;
	if (command->object_id != UVERBS_OBJECT_DEVICE)
		return;
	if (context && command->method_id == UVERBS_METHOD_GET_CONTEXT)
		context->inline_buf_size_ex = 0;
	if (device && command->method_id == UVERBS_METHOD_INVOKE_WRITE)
		device->device_caps = KABI_EFA_CAP_CQ_WITH_SGID;
}

static int answer_as_older(int fd, struct ib_uverbs_ioctl_hdr *command)
{
	int err;

	if (command->object_id == KABI_OBJECT_COMP_CNTR)
		return EPROTONOSUPPORT;
	err = kernel_forward(fd, command);
	if (!err)
		edit_answer(command);
	return err;
}

/* Aimed at itself. */
static struct endpoint *open_older(void)
{
	struct endpoint *e;

	kernel_intercept(answer_as_older);
	e = endpoint_open(&(struct endpoint_options){ .type = IBV_QPT_UD, .inline_size = 32 });
	endpoint_aim(e, &e->local);
	endpoint_start(e);
	return e;
}

CASE(older_device_offers_nothing_new)
{
	struct endpoint *e = open_older();
	struct ibv_qp_init_attr_ex init = srd_attributes(e);
	struct efadv_device_attr attr = efa_attributes(e->context);
	struct efadv_cq_init_attr external = { .flags = EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF };
	struct ibv_comp_channel *channel = own(ibv_create_comp_channel(e->context));
	struct efadv_qp_init_attr dv = { 0 };

	assert_int_equal(attr.device_caps, EFADV_DEVICE_ATTR_CAPS_CQ_WITH_SGID);
	assert_int_equal(attr.inline_buf_size_ex, 32);
	expect_not_created(ibv_create_comp_cntr(e->context, &(struct ibv_comp_cntr_init_attr){ 0 }),
			   EPROTONOSUPPORT, "kernel-lacks-command");
	expect_not_created(ibv_create_cq(e->context, 8, NULL, channel, 0), EOPNOTSUPP,
			   "efa-no-cq-events");
	expect_not_created(efadv_create_qp_ex(e->context, &init, &dv, sizeof(dv)), EOPNOTSUPP,
			   "qp-send-ops");

	init.send_ops_flags = IBV_QP_EX_WITH_SEND;
	own(efadv_create_qp_ex(e->context, &init, &dv, sizeof(dv)));
	for (dv.flags = 1; dv.flags <= EFADV_QP_FLAGS_INLINE_WRITE; dv.flags <<= 1)
		expect_not_created(efadv_create_qp_ex(e->context, &init, &dv, sizeof(dv)),
				   EOPNOTSUPP, "unsupported-bits");
	dv.flags = 0;
	init.cap.max_inline_data = 33;
	expect_not_created(efadv_create_qp_ex(e->context, &init, &dv, sizeof(dv)), EINVAL,
			   "qp-cap-range");
	where_rdma_core("leaves it to the kernel");
	expect_not_created(efadv_create_cq(e->context, &(struct ibv_cq_init_attr_ex){ .cqe = 8 },
					   &external, sizeof(external)),
			   EOPNOTSUPP, "unsupported-bits");
}

CASE(older_device_moves_data_with_no_cq_doorbell)
{
	struct endpoint *e = open_older();
	struct efadv_wq_attr sq, rq;
	struct efadv_cq_attr cq;

	expect_ok(efadv_query_qp_wqs(e->qp, &sq, &rq, sizeof(sq)));
	assert_int_equal(sq.caps, 0);
	expect_ok(efadv_query_cq(e->send_cq, &cq, sizeof(cq)));
	assert_null(cq.doorbell);
	post_receive(e, 1, 0, 100);
	post(e, IBV_WR_SEND, UINT64_MAX, 200, 8);
	expect_sent(e, UINT64_MAX);
	expect_received(e, 1);
	where_rdma_core("crashes");
	expect_refusal(ibv_req_notify_cq(e->send_cq, 0), EOPNOTSUPP, "efa-no-cq-events");
}
