// SPDX-License-Identifier: BSD-2-Clause
/* The mapping of RFC 4391 from IP groups to MGIDs, and rdma_cm's variations on it. */
#include "softdev/kernel/ucma/mgid.h"

#include <rdma/rdma_user_cm.h>

enum {
	TRANSIENT_LINK_LOCAL = 0x12, /* flags and scope, as in the IPoIB broadcast group */
	SIGNATURE_IPV4 = 0x40,
	SIGNATURE_IPV6 = 0x60,
	SIGNATURE_ASSIGNED = 0xa0,
	SIGNATURE_IPOIB = 0x1b,
	SIGNATURE_RDMA_CM = 0x01,
};

static bool names_no_group(const union ucma_address *group)
{
	return ucma_address_is_wildcard(group) || ucma_address_is_loopback(group);
}

static bool was_assigned(const union ibv_gid *gid)
{
	return gid->raw[0] == 0xff && gid->raw[1] >> 4 == 1 && gid->raw[2] == SIGNATURE_ASSIGNED &&
	       gid->raw[3] == SIGNATURE_IPOIB;
}

union ibv_gid ucma_mgid_on_infiniband(const union ucma_address *group, uint16_t port_space,
				      uint16_t pkey)
{
	union ibv_gid mgid = ucma_address_host(group);

	if (names_no_group(group))
		return (union ibv_gid){ 0 };
	if (group->family == AF_IB || was_assigned(&mgid))
		return mgid;
	if (group->family == AF_INET) {
		mgid.raw[10] = mgid.raw[11] = 0;
		mgid.raw[12] &= 0x0f;
	}
	mgid.raw[0] = 0xff;
	mgid.raw[1] = TRANSIENT_LINK_LOCAL;
	mgid.raw[2] = group->family == AF_INET ? SIGNATURE_IPV4 : SIGNATURE_IPV6;
	mgid.raw[3] = port_space == RDMA_PS_UDP ? SIGNATURE_RDMA_CM : SIGNATURE_IPOIB;
	mgid.raw[4] = pkey >> 8;
	mgid.raw[5] = pkey & 0xff;
	return mgid;
}

union ibv_gid ucma_mgid_on_roce(const union ucma_address *group)
{
	return names_no_group(group) ? (union ibv_gid){ 0 } : ucma_address_host(group);
}
