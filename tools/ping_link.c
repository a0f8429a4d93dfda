/* SPDX-License-Identifier: BSD-2-Clause */
/* Connects two processes with an RC queue pair, and moves messages and blocks over it. */
#include "tools/ping_link.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/util.h"
#include "tools/command.h"
#include "tools/discovery.h"

enum {
	PATIENCE_SECONDS = 30,
	POLLS_BETWEEN_CHECKS = 4096
};

static void check(int err, const char *call)
{
	if (err)
		die(EXIT_FAILURE, "ping: %s: %s", call, strerror(err));
}

static void *check_made(void *object, const char *call)
{
	if (!object)
		die(EXIT_FAILURE, "ping: %s: %m", call);
	return object;
}

static _Noreturn void die_alone(void)
{
	die(EXIT_FAILURE, "ping: the other process ended early");
}

/* Returns once both ends have called it. */
static void swap_with_peer(struct ping_link *link, const void *ours, void *theirs, ssize_t size)
{
	if (send(link->socket, ours, size, MSG_NOSIGNAL) != size ||
	    recv(link->socket, theirs, size, MSG_WAITALL) != size)
		die_alone();
}

static void meet_peer(struct ping_link *link)
{
	char token = 0;

	swap_with_peer(link, &token, &token, sizeof(token));
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **list = discovery_list();
	struct ibv_context *context = NULL;

	for (struct ibv_device **device = list; *device && !context; device++)
		if (!strcmp((*device)->name, name))
			context = check_made(ibv_open_device(*device), "ibv_open_device");
	discovery_free(list);
	if (!context)
		die(EXIT_FAILURE, "ping: %s has gone", name);
	return context;
}

static void create_objects(struct ping_link *link)
{
	const int access =
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
	const size_t page = sysconf(_SC_PAGESIZE), size = align_up(sizeof(*link->memory), page);
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = PING_QUEUE_DEPTH, .max_recv_wr = 2, .max_send_sge = 1, .max_recv_sge = 1, .max_inline_data = sizeof(uint64_t), },
		.sq_sig_all = 1,
	};

	link->memory = memset(check_made(aligned_alloc(page, size), "aligned_alloc"), 0, size);
	link->pd = check_made(ibv_alloc_pd(link->context), "ibv_alloc_pd");
	link->mr = check_made(ibv_reg_mr(link->pd, link->memory, size, access), "ibv_reg_mr");
	link->cq = check_made(ibv_create_cq(link->context, 2 * PING_QUEUE_DEPTH, NULL, NULL, 0),
			      "ibv_create_cq");
	init.send_cq = init.recv_cq = link->cq;
	link->send_flags = IBV_SEND_INLINE;
	link->qp = ibv_create_qp(link->pd, &init);
	if (!link->qp && errno == EINVAL) { /* some devices have no inline data */
		link->send_flags = init.cap.max_inline_data = 0;
		link->qp = ibv_create_qp(link->pd, &init);
	}
	check_made(link->qp, "ibv_create_qp, for an RC queue pair");
}

static void connect_qp(struct ping_link *link, uint32_t own_psn)
{
	struct ibv_qp_attr attr = {
		.port_num = link->route.port,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
		.path_mtu = link->port.active_mtu,
		.dest_qp_num = link->peer.qp_num,
		.rq_psn = link->peer.psn,
		.sq_psn = own_psn,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 18, /* a second: software devices on a busy machine answer slowly */
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr = {
			.port_num = link->route.port,
			.dlid = link->peer.lid,
			.is_global = !link->peer.lid || (link->port.flags & IBV_QPF_GRH_REQUIRED),
			.grh = { .dgid = link->peer.gid, .sgid_index = link->route.gid_index, .hop_limit = 64 },
		},
	};

	attr.qp_state = IBV_QPS_INIT;
	check(ibv_modify_qp(link->qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
	      "ibv_modify_qp to INIT");
	attr.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(link->qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER),
	      "ibv_modify_qp to RTR");
	attr.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(link->qp, &attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
				    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY),
	      "ibv_modify_qp to RTS");
}

static void post_receive(struct ping_link *link)
{
	struct ibv_sge sge = { (uintptr_t)&link->memory->incoming, sizeof(uint64_t),
			       link->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	check(ibv_post_recv(link->qp, &wr, &bad), "ibv_post_recv");
}

void ping_link_open(struct ping_link *link, const struct ping_route *route, int socket)
{
	struct ping_address own;

	*link = (struct ping_link){ .socket = socket, .route = *route };
	link->context = open_device(route->device);
	check(ibv_query_port(link->context, route->port, &link->port), "ibv_query_port");
	create_objects(link);

	own = (struct ping_address){
		.block = (uintptr_t)link->memory->block,
		.rkey = link->mr->rkey,
		.qp_num = link->qp->qp_num,
		.lid = link->port.lid,
		.psn = getpid() & 0xffffff,
	};
	if (ibv_query_gid(link->context, route->port, route->gid_index, &own.gid))
		die(EXIT_FAILURE, "ping: ibv_query_gid: %m");
	swap_with_peer(link, &own, &link->peer, sizeof(own));
	connect_qp(link, own.psn);
	post_receive(link);
	meet_peer(link);
}

void ping_link_close(struct ping_link *link)
{
	ping_link_drain(link);
	meet_peer(link); /* until then, the other end may need this QP to answer it */
	check(ibv_destroy_qp(link->qp), "ibv_destroy_qp");
	check(ibv_destroy_cq(link->cq), "ibv_destroy_cq");
	check(ibv_dereg_mr(link->mr), "ibv_dereg_mr");
	check(ibv_dealloc_pd(link->pd), "ibv_dealloc_pd");
	ibv_close_device(link->context);
	free(link->memory);
	close(link->socket);
}

/* Between empty polls: notices a dead or silent peer, and lets one on the same CPU run. */
static void check_on_peer(struct ping_link *link, uint64_t *deadline)
{
	struct pollfd peer = { .fd = link->socket, .events = POLLRDHUP };

	if (poll(&peer, 1, 0) > 0)
		die_alone();
	if (!*deadline)
		*deadline = monotonic_ns() + PATIENCE_SECONDS * NS_PER_SEC;
	if (monotonic_ns() > *deadline)
		die(EXIT_FAILURE, "ping: nothing completed in %d seconds", PATIENCE_SECONDS);
	sched_yield();
}

static void await_completion(struct ping_link *link)
{
	uint64_t deadline = 0;
	struct ibv_wc wc;
	int count;

	for (unsigned int polls = 1; !(count = ibv_poll_cq(link->cq, 1, &wc)); polls++)
		if (polls % POLLS_BETWEEN_CHECKS == 0)
			check_on_peer(link, &deadline);
	if (count < 0)
		die(EXIT_FAILURE, "ping: ibv_poll_cq failed");
	if (wc.status != IBV_WC_SUCCESS)
		die(EXIT_FAILURE, "ping: a request failed: %s", ibv_wc_status_str(wc.status));
	if (wc.opcode & IBV_WC_RECV)
		link->arrived++;
	else
		link->in_flight--;
}

static void post_send(struct ping_link *link, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	while (link->in_flight == PING_QUEUE_DEPTH)
		await_completion(link);
	check(ibv_post_send(link->qp, wr, &bad), "ibv_post_send");
	link->in_flight++;
}

void ping_link_send(struct ping_link *link, uint64_t message)
{
	struct ibv_sge sge = { (uintptr_t)&link->memory->outgoing, sizeof(message),
			       link->mr->lkey };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_SEND,
		.send_flags = link->send_flags,
		.sg_list = &sge,
		.num_sge = 1,
	};

	if (!(link->send_flags & IBV_SEND_INLINE))
		ping_link_drain(link); /* the device may still read the last message */
	link->memory->outgoing = message;
	post_send(link, &wr);
}

uint64_t ping_link_receive(struct ping_link *link)
{
	uint64_t message;

	while (!link->arrived)
		await_completion(link);
	link->arrived--;
	message = link->memory->incoming;
	post_receive(link);
	return message;
}

void ping_link_copy(struct ping_link *link, enum ibv_wr_opcode opcode)
{
	struct ibv_sge sge = { (uintptr_t)link->memory->block, PING_BLOCK_BYTES, link->mr->lkey };
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { .remote_addr = link->peer.block, .rkey = link->peer.rkey },
	};

	post_send(link, &wr);
}

void ping_link_drain(struct ping_link *link)
{
	while (link->in_flight)
		await_completion(link);
}
