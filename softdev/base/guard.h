/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * softdev's one handler of SIGSEGV and SIGBUS. A fault in one of our copies makes that copy fail.
 * Any other goes where the program's own disposition would have sent it.
 */
#ifndef BASE_GUARD_H
#define BASE_GUARD_H

#include <setjmp.h>
#include <signal.h>

#include "common/util.h"

/* While fab_guarded points to one, a fault on either side of that copy jumps to `escape`. */
struct fab_guarded_copy {
	sigjmp_buf escape;
	const void *to, *from;
	size_t size;
};

extern _Thread_local struct fab_guarded_copy *fab_guarded
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/*
 * The text of an `asm goto` that goes to its label `fault` if one of the instructions faults. That
 * costs nothing until it happens. The handler knows the table of its own library only.
 */
#define FAB_GUARDED(instructions)                                                                  \
	"1:" instructions "\n2:\n"                                                                 \
	".pushsection fab_fixups, \"a\"\n"                                                         \
	".balign 4\n"                                                                              \
	".long 1b - ., 2b - 1b, %l[fault] - .\n"                                                   \
	".popsection"

#pragma GCC visibility push(default)

/* Until the first call, the process has no handler of ours. */
void fab_guard_install(void);

/* Installs the handler, which then offers each SIGSEGV to `claim` before the program gets it. */
void fab_guard_share(bool (*claim)(siginfo_t *info, void *context));

/* sigaction() for SIGSEGV or SIGBUS. It calls `next` if our handler is not installed. */
int fab_guard_sigaction(int number, const struct sigaction *action, struct sigaction *old,
			typeof(sigaction) *next);

/*
 * Blocks every signal but those that an instruction raises, which it unblocks. Returns what to
 * restore. Pairs nest, and only the outermost makes system calls.
 */
uint64_t fab_signals_block(void);
void fab_signals_restore(uint64_t mask);

#pragma GCC visibility pop

#endif
