/* SPDX-License-Identifier: BSD-2-Clause */
/* Claims: multicast groups, XRC domains and XRC QPs last while a living process holds one. */
#ifndef FABRIC_CLAIMS_H
#define FABRIC_CLAIMS_H

#include "softdev/fabric/node.h"

/* A set of node slots. */
struct fab_node_set {
	uint64_t words[FAB_MAX_NODES / 64];
};

int fab_claim_attachment(const union ibv_gid *mgid, fab_claim *claim);

/* Who has a QP attached. It takes no lock, and may include a process that just left. */
void fab_attached_nodes(const union ibv_gid *mgid, struct fab_node_set *nodes);

/* With `existing`, EINVAL unless another handle keeps the QP alive. */
int fab_claim_xrc_qp(uint32_t qpn, bool existing, fab_claim *claim);
bool fab_xrc_qp_is_claimed(uint32_t qpn);
void fab_claim_release_xrc_qp(fab_claim claim, struct fab_endpoint *endpoint);

static inline size_t fab_mgid_hash(const union ibv_gid *mgid, unsigned int bits)
{
	uint64_t key = be64toh(mgid->global.interface_id) + be64toh(mgid->global.subnet_prefix);

	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

#endif
