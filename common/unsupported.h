/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Defines a call that is exported, because programs bind to it at load time, but is not built. The
 * definition reads no arguments, so its file must not include the header that declares the call.
 */
#ifndef COMMON_UNSUPPORTED_H
#define COMMON_UNSUPPORTED_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "common/direct_verbs.h"
#include "common/rules/rules.h"
#include "common/words.h"

/* name is a literal: its address makes the line print once for each call. */
static inline void explain_unsupported(const char *name)
{
	vb_explain(name, RULE_CALL_NOT_BUILT,
		   "%s: anyverbs does not implement this call; see docs/compatibility.md", name);
	errno = EOPNOTSUPP;
}

/* clang-format off */
#ifdef PROVIDER_NAME /* a direct verb, which rdma-core may stand in for */
#define UNSUPPORTED_CALL(name, type, result) \
	type name(WORD_PARAMETERS); \
	type name(WORD_PARAMETERS) \
	{ \
		BRIDGE_DIRECT(result, name, WORD_ARGUMENTS); \
		explain_unsupported(#name); \
		return result; \
	}
#else
#define UNSUPPORTED_CALL(name, type, result) \
	type name(void); \
	type name(void) { explain_unsupported(#name); return result; }
#endif

/* One for each way that a call reports failure. All of them set errno. */
#define UNSUPPORTED_NULL(name)      UNSUPPORTED_CALL(name, void *, NULL)
#define UNSUPPORTED_ERRNO(name)     UNSUPPORTED_CALL(name, int, EOPNOTSUPP)
#define UNSUPPORTED_MINUS_ONE(name) UNSUPPORTED_CALL(name, ssize_t, -1)
/* clang-format on */

#endif
