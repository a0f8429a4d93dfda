// SPDX-License-Identifier: BSD-2-Clause
/* What each refusal means. */
#include "softdev/transport/operations.h"

const char *const refusal_texts[] = {
	[REFUSAL_NO_ROUTE] = "no port of this fabric has ah_attr's dlid and dgid",
	[REFUSAL_OTHER_PORT] = "it is on another port than ah_attr's dlid or dgid names",
	[REFUSAL_NO_QP] = "it does not exist, or is of another type",
	[REFUSAL_PROCESS_GONE] = "its process has ended",
	[REFUSAL_NOT_READY] = "it has not reached RTR",
	[REFUSAL_QP_FAILED] = "it is in ERR",
	[REFUSAL_OTHER_PEER] = "its dest_qp_num names another QP",
	[REFUSAL_NO_ROUTE_BACK] = "its ah_attr's dlid or dgid is not the sender's port",
	[REFUSAL_PSN] = "its rq_psn does not match the sender's sq_psn",
	[REFUSAL_QKEY] = "its Q_Key is not the request's",
	[REFUSAL_DC_KEY] = "its DC access key is not the request's",
	[REFUSAL_MTU] = "its path_mtu differs from the sender's",
	[REFUSAL_QP_RIGHTS] = "its qp_access_flags do not allow that",
	[REFUSAL_NO_RESOURCES] = "its max_dest_rd_atomic is 0",
	[REFUSAL_TOO_LONG] = "its receive is shorter than the message",
	[REFUSAL_MISALIGNED] = "remote_addr is not 8-byte aligned",
	[REFUSAL_NO_SRQ] = "its XRC domain has no SRQ numbered remote_srqn",
	[REFUSAL_INVALIDATE] = "invalidate_rkey is no window or key that it may invalidate",
	[REFUSAL_NO_LINK] = "a link to its process could not be made",
	[REFUSAL_PORT_DOWN] = "`anyverbs fault` has taken the port down",
	[REFUSAL_FAR_PORT_DOWN] = "`anyverbs fault` has taken the target's port down",
	[REFUSAL_NO_CARRIER] = "the network interface of one of the two ports is down",
	[REFUSAL_PARTITION] = "`anyverbs fault partition` has cut the two hosts apart",
	[REFUSAL_DELAY] = "`anyverbs fault` has set a delay that outlasts timeout and retry_cnt",
};
