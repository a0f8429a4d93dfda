// SPDX-License-Identifier: BSD-2-Clause
/* The set-up and the posts that the gallery's programs share. */
#include "pair.h"

#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	DEPTH = 64,
	QKEY = 0x1234,
	ACCESS = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ
};

/* In one write, which a finding cannot split. */
#define fail(format, ...) (dprintf(STDERR_FILENO, format "\n", ##__VA_ARGS__), exit(1))

static bool uses_builder;

static void *created(const char *what, void *object)
{
	if (!object)
		fail("%s: %m", what);
	return object;
}

static void checked(const char *what, int error)
{
	if (error)
		fail("%s: %s", what, strerror(error));
}

#define CREATE(call) created(#call, call)
#define CHECK(call) checked(#call, call)

char *map_pages(void *address, size_t size)
{
	void *pages = mmap(address, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

	return created("mmap", pages == MAP_FAILED ? NULL : pages);
}

struct ibv_mr *register_memory(const struct side *side, void *memory, size_t size)
{
	return CREATE(ibv_reg_mr(side->pd, memory, size, IBV_ACCESS_LOCAL_WRITE | ACCESS));
}

static void create_qp(struct side *side, struct pair_options options)
{
	const bool datagrams = options.datagrams;
	struct ibv_context *context = side->pd->context;
	struct efadv_qp_init_attr srd = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };
	struct mlx5dv_qp_init_attr copier = { .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
					      .send_ops_flags = MLX5DV_QP_EX_WITH_MEMCPY };
	struct ibv_qp_init_attr_ex init = {
		.send_cq = ibv_cq_ex_to_cq(side->cq),
		.recv_cq = ibv_cq_ex_to_cq(side->cq),
		.srq = side->srq,
		.cap = { DEPTH, DEPTH, 1, 1, 32 },
		.qp_type = datagrams ? IBV_QPT_UD : IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = side->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};

	if (!datagrams)
		init.send_ops_flags |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ;
	if (options.with_memcpy) {
		side->qp = CREATE(mlx5dv_create_qp(context, &init, &copier));
	} else if (datagrams || strncmp(ibv_get_device_name(context->device), "efa", 3) != 0) {
		side->qp = CREATE(ibv_create_qp_ex(context, &init));
	} else {
		init.qp_type = IBV_QPT_DRIVER;
		side->qp = CREATE(efadv_create_qp_ex(context, &init, &srd, sizeof(srd)));
	}
}

static void connect_qp(struct side *side, uint32_t peer)
{
	static const int masks[][3] = {
		{ IBV_QP_QKEY, 0, 0 },
		{ IBV_QP_ACCESS_FLAGS,
		  IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		  IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC },
	};
	const bool is_rc = side->qp->qp_type == IBV_QPT_RC;
	struct ibv_port_attr port;
	struct ibv_qp_attr attr = { .qkey = QKEY,
				    .dest_qp_num = side->peer = peer,
				    .qp_access_flags = ACCESS,
				    .path_mtu = IBV_MTU_1024,
				    .max_rd_atomic = 4,
				    .max_dest_rd_atomic = 4,
				    .min_rnr_timer = 12,
				    .port_num = 1,
				    .timeout = 18,
				    .retry_cnt = 7,
				    .rnr_retry = 7 };

	CHECK(ibv_query_port(side->pd->context, 1, &port));
	attr.ah_attr = (struct ibv_ah_attr){ .dlid = port.lid, .port_num = 1 };
	attr.ah_attr.is_global = port.link_layer != IBV_LINK_LAYER_INFINIBAND;
	CHECK(ibv_query_gid(side->pd->context, 1, 0, &attr.ah_attr.grh.dgid));
	side->ah = is_rc ? NULL : CREATE(ibv_create_ah(side->pd, &attr.ah_attr));

	attr.qp_state = IBV_QPS_INIT;
	CHECK(ibv_modify_qp(side->qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | masks[is_rc][0]));
	attr.qp_state = IBV_QPS_RTR;
	CHECK(ibv_modify_qp(side->qp, &attr, IBV_QP_STATE | masks[is_rc][1]));
	attr.qp_state = IBV_QPS_RTS;
	CHECK(ibv_modify_qp(side->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | masks[is_rc][2]));
}

static void open_side(struct side *side, struct ibv_context *context, struct pair_options options)
{
	struct ibv_cq_init_attr_ex cq = { .cqe = options.cq_size ?: 4 * DEPTH };
	struct ibv_srq_init_attr srq = { .attr = { DEPTH, 1 } };

	*side = (struct side){ .pd = CREATE(ibv_alloc_pd(context)) };
	side->cq = CREATE(ibv_create_cq_ex(context, &cq));
	if (options.with_srq)
		side->srq = CREATE(ibv_create_srq(side->pd, &srq));
	side->memory = map_pages(NULL, SIDE_MEMORY);
	side->mr = register_memory(side, side->memory, SIDE_MEMORY);
	create_qp(side, options);
}

static struct ibv_context *open_device(void)
{
	struct ibv_device **devices = CREATE(ibv_get_device_list(NULL));
	struct ibv_context *context = CREATE(ibv_open_device(created("a device", devices[0])));

	ibv_free_device_list(devices);
	return context;
}

static void exchange(int fd, const void *ours, void *theirs, ssize_t size)
{
	if (write(fd, ours, size) != size || read(fd, theirs, size) != size)
		fail("the peer has gone");
}

bool pair_fork(struct side *side, struct ibv_mr *peer_mr)
{
	uint32_t peer;
	bool is_child;
	int ends[2];

	CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) ? errno : 0);
	is_child = !fork();
	close(ends[!is_child]);
	open_side(side, open_device(), (struct pair_options){ 0 });
	exchange(ends[is_child], &side->qp->qp_num, &peer, sizeof(peer));
	connect_qp(side, peer);
	exchange(ends[is_child], side->mr, peer_mr, sizeof(*peer_mr));
	return is_child;
}

void pair_open(struct side *a, struct side *b, struct pair_options options)
{
	struct ibv_context *context = open_device();

	open_side(a, context, options);
	open_side(b, context, options);
	connect_qp(a, b->qp->qp_num);
	connect_qp(b, a->qp->qp_num);
}

void pair_add(const struct side *a, const struct side *b, struct side *a2, struct side *b2)
{
	*a2 = *a;
	*b2 = *b;
	create_qp(a2, (struct pair_options){ 0 });
	create_qp(b2, (struct pair_options){ 0 });
	connect_qp(a2, b2->qp->qp_num);
	connect_qp(b2, a2->qp->qp_num);
}

static uint64_t address_of(struct bytes bytes)
{
	return (uintptr_t)bytes.mr->addr + bytes.offset;
}

static void build(struct side *side, const struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(side->qp);

	ibv_wr_start(qp);
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
	if (wr->opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	if (side->ah)
		ibv_wr_set_ud_addr(qp, side->ah, side->peer, QKEY);
	if (wr->send_flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data(qp, (void *)(uintptr_t)wr->sg_list->addr,
				       wr->sg_list->length);
	else
		ibv_wr_set_sge_list(qp, 1, wr->sg_list);
	CHECK(ibv_wr_complete(qp));
}

static void post(struct side *side, enum ibv_wr_opcode opcode, uint64_t wr_id, struct bytes local,
		 const struct bytes *remote, unsigned int flags)
{
	struct ibv_sge sge = { address_of(local), local.length, local.mr->lkey };
	struct ibv_send_wr *bad,
		wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1, .opcode = opcode };

	wr.send_flags = flags & UNSIGNALED ? flags & ~UNSIGNALED : flags | IBV_SEND_SIGNALED;
	if (remote) {
		wr.wr.rdma.remote_addr = address_of(*remote);
		wr.wr.rdma.rkey = remote->mr->rkey;
	} else {
		wr.wr.ud.ah = side->ah;
		wr.wr.ud.remote_qpn = side->peer;
		wr.wr.ud.remote_qkey = QKEY;
	}
	/* SRD has reads and writes only in the builder. */
	if (uses_builder || (side->ah && remote))
		build(side, &wr);
	else
		CHECK(ibv_post_send(side->qp, &wr, &bad));
}

void post_send(struct side *side, uint64_t wr_id, struct bytes from, unsigned int flags)
{
	post(side, IBV_WR_SEND, wr_id, from, NULL, flags);
}

void post_write(struct side *side, uint64_t wr_id, struct bytes from, struct bytes to,
		unsigned int flags)
{
	post(side, IBV_WR_RDMA_WRITE, wr_id, from, &to, flags);
}

void post_read(struct side *side, uint64_t wr_id, struct bytes from, struct bytes to,
	       unsigned int flags)
{
	post(side, IBV_WR_RDMA_READ, wr_id, to, &from, flags);
}

void post_receive(struct side *side, uint64_t wr_id, struct bytes to)
{
	struct ibv_sge sge = { address_of(to), to.length, to.mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };

	CHECK(side->srq ? ibv_post_srq_recv(side->srq, &wr, &bad)
			: ibv_post_recv(side->qp, &wr, &bad));
}

bool poll_once(struct side *side, uint64_t *wr_id)
{
	struct ibv_wc wc = { 0 };
	int count;

	if (uses_builder) {
		int error = ibv_start_poll(side->cq, &(struct ibv_poll_cq_attr){ 0 });

		count = !error ? 1 : error == ENOENT ? 0 : -1;
		if (!error) {
			wc = (struct ibv_wc){ side->cq->wr_id, side->cq->status };
			ibv_end_poll(side->cq);
		}
	} else {
		count = ibv_poll_cq(ibv_cq_ex_to_cq(side->cq), 1, &wc);
	}
	if (count < 0)
		fail("a poll failed");
	if (count && wc.status)
		fail("a request failed: %s", ibv_wc_status_str(wc.status));
	*wr_id = wc.wr_id;
	return count;
}

void await(struct side *side, int completions)
{
	uint64_t wr_id;

	while (completions)
		completions -= poll_once(side, &wr_id);
}

void expect_text(const char *memory, const char *text)
{
	for (size_t i = 0; text[i]; i++)
		if (memory[i] != text[i])
			fail("wrong data: byte %zu of \"%s\"", i, text);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		fail("usage: PROGRAM buggy|fixed post|builder");
	uses_builder = !strcmp(argv[2], "builder");
	program(!strcmp(argv[1], "fixed"));
	return 0;
}
