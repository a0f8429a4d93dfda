/* SPDX-License-Identifier: BSD-2-Clause */
/* Which multicast group an address names. These functions keep no state. */
#ifndef UCMA_MGID_H
#define UCMA_MGID_H

#include "softdev/cm/address.h"

/* All zeros asks the subnet administrator to choose one. */
union ibv_gid ucma_mgid_on_infiniband(const union ucma_address *group, uint16_t port_space,
				      uint16_t pkey);

/* RoCE v2 has IPv4 groups alone, and they are the same in every port space. */
union ibv_gid ucma_mgid_on_roce(const union ucma_address *group);

#endif
