// SPDX-License-Identifier: BSD-2-Clause
/* The tables of opcodes and of reasons. */
#include "softdev/fabric/operations.h"

#define SEND FAB_OP_SEND, IBV_WC_SEND, FAB_COUNT_SEND, FAB_COUNT_NOTHING, 0
#define WRITE FAB_COUNT_WRITE, FAB_COUNT_REMOTE_WRITE, IBV_ACCESS_REMOTE_WRITE
#define UNCOUNTED FAB_COUNT_NOTHING, FAB_COUNT_NOTHING

const struct fab_operation fab_operations[] = {
	[IBV_WR_SEND] = { "send", SEND },
	[IBV_WR_SEND_WITH_IMM] = { "send", SEND, .immediate = true },
	[IBV_WR_SEND_WITH_INV] = { "send with invalidate", SEND },
	[IBV_WR_RDMA_WRITE] = { "RDMA write", FAB_OP_WRITE, IBV_WC_RDMA_WRITE, WRITE },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { "RDMA write", FAB_OP_WRITE, IBV_WC_RDMA_WRITE, WRITE,
					 .immediate = true },
	[IBV_WR_ATOMIC_WRITE] = { "atomic write", FAB_OP_ATOMIC_WRITE, IBV_WC_ATOMIC_WRITE, WRITE },
	[IBV_WR_RDMA_READ] = { "RDMA read", FAB_OP_READ, IBV_WC_RDMA_READ, FAB_COUNT_READ,
			       FAB_COUNT_REMOTE_READ, IBV_ACCESS_REMOTE_READ },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { "compare and swap", FAB_OP_ATOMIC, IBV_WC_COMP_SWAP,
					UNCOUNTED, IBV_ACCESS_REMOTE_ATOMIC },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { "fetch and add", FAB_OP_ATOMIC, IBV_WC_FETCH_ADD,
					  UNCOUNTED, IBV_ACCESS_REMOTE_ATOMIC },
	[IBV_WR_FLUSH] = { "flush", FAB_OP_FLUSH, IBV_WC_FLUSH, UNCOUNTED },
	[IBV_WR_BIND_MW] = { "bind", FAB_OP_LOCAL, IBV_WC_BIND_MW, UNCOUNTED },
	[FAB_WR_NOTHING] = { "no-op", FAB_OP_LOCAL, IBV_WC_DRIVER1, UNCOUNTED },
	[IBV_WR_LOCAL_INV] = { "local invalidate", FAB_OP_LOCAL, IBV_WC_LOCAL_INV, UNCOUNTED },
};

const char *const fab_reasons[] = {
	[FAB_REASON_NO_ROUTE] = "ah_attr's dlid or dgid is not this fabric's port",
	[FAB_REASON_NO_QP] = "it does not exist, or is of another type",
	[FAB_REASON_PROCESS_GONE] = "its process has ended",
	[FAB_REASON_NOT_READY] = "it has not reached RTR",
	[FAB_REASON_QP_FAILED] = "it is in ERR",
	[FAB_REASON_OTHER_PEER] = "its dest_qp_num names another QP",
	[FAB_REASON_NO_ROUTE_BACK] = "its ah_attr's dlid or dgid is not this fabric's port",
	[FAB_REASON_PSN] = "its rq_psn does not match the sender's sq_psn",
	[FAB_REASON_QKEY] = "its Q_Key is not the request's",
	[FAB_REASON_DC_KEY] = "its DC access key is not the request's",
	[FAB_REASON_MTU] = "its path_mtu differs from the sender's",
	[FAB_REASON_QP_RIGHTS] = "its qp_access_flags do not allow that",
	[FAB_REASON_NO_RESOURCES] = "its max_dest_rd_atomic is 0",
	[FAB_REASON_TOO_LONG] = "its receive is shorter than the message",
	[FAB_REASON_MISALIGNED] = "remote_addr is not 8-byte aligned",
	[FAB_REASON_NO_SRQ] = "its XRC domain has no SRQ numbered remote_srqn",
	[FAB_REASON_INVALIDATE] = "invalidate_rkey is not a type 2 window bound through it",
	[FAB_REASON_NO_LINK] = "a link to its process could not be made",
	[FAB_REASON_PORT_DOWN] = "`anyverbs fault` has taken the port down",
	[FAB_REASON_DELAY] = "`anyverbs fault` has set a delay that outlasts timeout and retry_cnt",
};
