/* SPDX-License-Identifier: BSD-2-Clause */
/* For a direct-verbs library that rdma-core has too. See anyverbs-provider(7). */
#ifndef ANYVERBS_BRIDGE_H
#define ANYVERBS_BRIDGE_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether ANYVERBS_BRIDGE gives this provider's devices to rdma-core. The answer never changes. */
bool vb_is_bridged(const char *provider);

/*
 * A call of rdma-core's libPROVIDER.so.1, in its default version if version is NULL. If there is
 * none: NULL, EOPNOTSUPP and a diagnostic.
 */
void *vb_bridged_call(const char *provider, const char *name, const char *version);

#ifdef __cplusplus
}
#endif

#endif
