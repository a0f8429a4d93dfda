/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The verbs API, source and binary compatible with rdma-core 65. Link with -libverbs.
 *
 * Unless its comment says otherwise, a call that returns a pointer fails with NULL and sets errno,
 * and a call that returns int gives 0 or a positive errno value. Set ANYVERBS_LOG=once to have
 * failures explained on stderr.
 *
 * A comp_mask field says which optional fields of its struct are valid; where no mask is defined,
 * it must be 0. The __be16, __be32 and __be64 types are in network byte order.
 *
 * Include this file, not its parts: other implementations do not have them.
 */
#ifndef INFINIBAND_VERBS_H
#define INFINIBAND_VERBS_H

#include <infiniband/verbs/ah.h>
#include <infiniband/verbs/context.h>
#include <infiniband/verbs/counters.h>
#include <infiniband/verbs/cq.h>
#include <infiniband/verbs/cq_ex.h>
#include <infiniband/verbs/device.h>
#include <infiniband/verbs/device_attr.h>
#include <infiniband/verbs/dm.h>
#include <infiniband/verbs/event.h>
#include <infiniband/verbs/flow.h>
#include <infiniband/verbs/mr.h>
#include <infiniband/verbs/mw.h>
#include <infiniband/verbs/pd.h>
#include <infiniband/verbs/port.h>
#include <infiniband/verbs/qp.h>
#include <infiniband/verbs/qp_ex.h>
#include <infiniband/verbs/srq.h>
#include <infiniband/verbs/wc.h>
#include <infiniband/verbs/wq.h>
#include <infiniband/verbs/wr.h>

#endif
