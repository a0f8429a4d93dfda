// SPDX-License-Identifier: BSD-2-Clause
/* XRC: one connection reaches the SRQs of every process in a domain. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suite.h"

enum {
	LENGTH = 20000
};

static struct ibv_xrcd *try_open_domain(struct ibv_context *context, int fd, int flags)
{
	struct ibv_xrcd_init_attr init = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd,
					   flags };

	return ibv_open_xrcd(context, &init);
}

static void need_xrc(void)
{
	need(adapter.attr.device_cap_flags & IBV_DEVICE_XRC, "XRC");
}

/* An endpoint whose receives go to an XRC SRQ. Its own QP is not used. */
static uint32_t add_srq(struct endpoint *e, struct ibv_xrcd *domain)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { DEFAULT_DEPTH, 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = e->pd,
		.xrcd = domain,
		.cq = e->recv_cq,
	};
	uint32_t number = 0;

	e->srq = own(ibv_create_srq_ex(e->context, &init));
	expect_ok(ibv_get_srq_num(e->srq, &number));
	return number;
}

static void replace_qp(struct endpoint *e, struct ibv_qp_init_attr_ex *init)
{
	cleanup_now(e->qp);
	e->qp = own(ibv_create_qp_ex(e->context, init));
	e->local.qp_num = e->qp->qp_num;
}

static void become_sender(struct endpoint *e)
{
	replace_qp(e, &(struct ibv_qp_init_attr_ex){
			      .send_cq = e->send_cq,
			      .cap = { .max_send_wr = DEFAULT_DEPTH, .max_send_sge = 1 },
			      .qp_type = IBV_QPT_XRC_SEND,
			      .comp_mask = IBV_QP_INIT_ATTR_PD,
			      .pd = e->pd });
}

static void become_receiver(struct endpoint *e, struct ibv_xrcd *domain)
{
	replace_qp(e, &(struct ibv_qp_init_attr_ex){ .qp_type = IBV_QPT_XRC_RECV,
						     .comp_mask = IBV_QP_INIT_ATTR_XRCD,
						     .xrcd = domain });
}

/* Returns b's domain, and gives both sides the number of b's SRQ. */
static struct ibv_xrcd *begin_xrc(struct scene *s, int fd, uint32_t *srq_number)
{
	struct ibv_xrcd *domain = NULL;

	need_xrc();
	scene_open(s, NULL);
	if (s->a)
		become_sender(s->a);
	if (s->b) {
		domain = own(try_open_domain(s->b->context, fd, O_CREAT));
		*srq_number = add_srq(s->b, domain);
		become_receiver(s->b, domain);
	}
	tell_a(s, srq_number, sizeof(*srq_number));
	scene_connect(s);
	return domain;
}

static void post_to(struct endpoint *a, uint32_t srq_number, enum ibv_wr_opcode opcode,
		    size_t offset, uint32_t length)
{
	struct request request;

	request_init(&request, a, opcode, 1, offset, length);
	request.wr.qp_type.xrc.remote_srqn = srq_number;
	request_post(&request, a);
}

CASE(every_operation_reaches_the_srqs_domain, .places = EACH_PATH)
{
	uint32_t srq = 0;

	begin_xrc(s, -1, &srq);
	if (s->b) {
		fill_pattern(s->b->memory + 2 * LENGTH, LENGTH, 3);
		post_receive(s->b, 2, 0, LENGTH);
	}
	meet(s);
	if (s->a) {
		fill_pattern(s->a->memory, 2 * LENGTH, 1);
		post_to(s->a, srq, IBV_WR_RDMA_WRITE, LENGTH, LENGTH);
		post_to(s->a, srq, IBV_WR_RDMA_READ, 2 * LENGTH, LENGTH);
		post_to(s->a, srq, IBV_WR_ATOMIC_FETCH_AND_ADD, 3 * LENGTH, 8);
		post_to(s->a, srq, IBV_WR_SEND, 0, LENGTH);
		for (int i = 0; i < 4; i++)
			expect_sent(s->a, 1);
		expect_pattern(s->a->memory + 2 * LENGTH, LENGTH, 3);
	}
	if (s->b) {
		assert_int_equal(expect_received(s->b, 2).byte_len, LENGTH);
		expect_pattern(s->b->memory, 2 * LENGTH, 1);
		assert_int_equal(*word_at(s->b, 3 * LENGTH), 1);
	}
}

CASE(srq_of_another_domain_is_out_of_reach)
{
	struct endpoint *stranger;
	uint32_t srq = 0;

	begin_xrc(s, -1, &srq);
	stranger = open_endpoint(OPTIONS(.pd = s->b->pd));
	srq = add_srq(stranger, own(try_open_domain(stranger->context, -1, O_CREAT)));
	post_receive(stranger, 2, 0, 8);
	post_to(s->a, srq, IBV_WR_SEND, 0, 8);
	expect_completion(s->a->send_cq, 1, IBV_WC_REM_INV_REQ_ERR);
	expect_no_completion(stranger->recv_cq);
}

CASE(domain_belongs_to_its_file_and_is_busy_while_used)
{
	struct endpoint *e;
	struct ibv_xrcd *domain;
	int fd = memfd_create("xrc", MFD_CLOEXEC);

	need_xrc();
	e = open_endpoint(NULL);
	assert_null(try_open_domain(e->context, fd, 0));
	domain = own(try_open_domain(e->context, fd, O_CREAT | O_EXCL));
	assert_null(try_open_domain(e->context, fd, O_CREAT | O_EXCL));
	cleanup_now(own(try_open_domain(e->context, fd, 0)));
	add_srq(e, domain);
	expect_error(ibv_close_xrcd(domain), EBUSY);
	cleanup_now(e->srq);
	cleanup_now(domain);
	assert_null(try_open_domain(e->context, fd, 0));
}

static struct ibv_qp *try_open_qp(struct ibv_xrcd *domain, uint32_t number)
{
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = number,
		.xrcd = domain,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	return ibv_open_qp(domain->context, &attr);
}

/* Joins the domain, holds the receiving QP, and takes one message. */
static void join_domain(struct peer *parent, void *fd)
{
	struct endpoint *e = open_endpoint(NULL);
	struct ibv_xrcd *domain;
	uint32_t number;

	peer_receive(parent, &number, sizeof(number));
	domain = own(try_open_domain(e->context, *(int *)fd, 0));
	assert_int_equal(own(try_open_qp(domain, number))->qp_num, number);
	number = add_srq(e, domain);
	post_receive(e, 2, 0, LENGTH);
	peer_send(parent, &number, sizeof(number));
	expect_received(e, 2);
	expect_pattern(e->memory, LENGTH, 1);
	peer_meet(parent);
}

CASE(receiving_qp_serves_two_processes_and_lasts_while_one_holds_it)
{
	int fd = memfd_create("xrc", MFD_CLOEXEC);
	uint32_t own_srq = 0, members_srq, qp_num;
	struct ibv_xrcd *domain;
	struct peer member;

	need_xrc();
	peer_fork(&member, join_domain, &fd);
	domain = begin_xrc(s, fd, &own_srq);
	qp_num = s->b->qp->qp_num;
	peer_send(&member, &qp_num, sizeof(qp_num));
	peer_receive(&member, &members_srq, sizeof(members_srq));
	cleanup_now(s->b->qp);

	fill_pattern(s->a->memory, LENGTH, 1);
	post_receive(s->b, 2, 0, LENGTH);
	post_to(s->a, members_srq, IBV_WR_SEND, 0, LENGTH);
	post_to(s->a, own_srq, IBV_WR_SEND, 0, LENGTH);
	expect_sent(s->a, 1);
	expect_sent(s->a, 1);
	expect_received(s->b, 2);
	expect_pattern(s->b->memory, LENGTH, 1);
	peer_meet(&member);
	peer_join(&member);
	assert_null(try_open_qp(domain, qp_num));
}
