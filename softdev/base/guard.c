// SPDX-License-Identifier: BSD-2-Clause
/*
 * Our handler is installed with the program's own mask and flags. So the kernel prepares the stack
 * and the mask as the program asked, and passing a signal on is a plain call.
 */
#include "softdev/base/guard.h"

#include <errno.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "softdev/base/fork.h"
#include "softdev/base/lock.h"

/* libc's own, beneath the preload's and any sanitizer's. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

_Thread_local struct fab_guarded_copy *fab_guarded;

/* Between the outermost fab_signals_block() and its restore. */
static _Thread_local bool signals_blocked __attribute__((tls_model("initial-exec")));

/* What an inner call returns. It is no thread's mask, since SIGKILL cannot be blocked. */
#define NESTED UINT64_MAX

static struct {
	struct fab_lock lock; /* taken with signals blocked */
	_Atomic bool installed;
	bool (*_Atomic claim)(siginfo_t *info, void *context);
	struct disposition {
		/* The handler reads without the lock, so a change fills the other, then counts. */
		struct sigaction actions[2];
		_Atomic unsigned int changes;
	} segv, bus;
} guard;

static void handle(int number, siginfo_t *info, void *context);

static uint64_t bit_of(int signal)
{
	return UINT64_C(1) << (signal - 1);
}

static void set_mask(uint64_t mask, uint64_t *old)
{
	fab_own_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, (long)old, sizeof(mask), 0,
			0);
}

uint64_t fab_signals_block(void)
{
	uint64_t mask = ~(bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGILL) | bit_of(SIGFPE) |
			  bit_of(SIGTRAP) | bit_of(SIGSYS));

	if (signals_blocked)
		return NESTED;
	set_mask(mask, &mask);
	signals_blocked = true;
	return mask;
}

void fab_signals_restore(uint64_t mask)
{
	if (mask == NESTED)
		return;
	signals_blocked = false;
	set_mask(mask, NULL);
}

static uint64_t lock(void)
{
	uint64_t mask = 0;

	set_mask(UINT64_MAX, &mask);
	fab_lock_acquire(&guard.lock);
	return mask;
}

static void unlock(uint64_t mask)
{
	fab_lock_release(&guard.lock);
	set_mask(mask, NULL);
}

static struct disposition *disposition_of(int number)
{
	return number == SIGSEGV ? &guard.segv : &guard.bus;
}

static struct sigaction program_action(int number)
{
	struct disposition *disposition = disposition_of(number);
	struct sigaction action;
	unsigned int changes;

	do {
		changes = disposition->changes;
		action = disposition->actions[changes % 2];
		/* Pairs with the increment in set_program_action(). */
		atomic_thread_fence(memory_order_acquire);
	} while (changes != disposition->changes);
	return action;
}

static bool has_handler(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void set_program_action(int number, const struct sigaction *action)
{
	struct disposition *disposition = disposition_of(number);
	struct sigaction ours = { .sa_flags = SA_ONSTACK | SA_RESTART };

	/* A program that asked the kernel directly may give us back our own. */
	if (action->sa_sigaction == handle)
		return;
	disposition->actions[(disposition->changes + 1) % 2] = *action;
	disposition->changes++;
	if (has_handler(action))
		ours = *action;
	ours.sa_sigaction = handle;
	ours.sa_flags = (int)((ours.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
	/* An alternate stack is sized for the program's handler, not for a device's model. */
	if (guard.claim)
		ours.sa_flags &= ~SA_ONSTACK;
	__sigaction(number, &ours, NULL);
}

#ifdef __x86_64__
/* What FAB_GUARDED() writes. The linker names the ends of the section. */
extern const struct fixup {
	int32_t start; /* from this entry */
	uint32_t size;
	int32_t target; /* from this field: the compiler may move it to a cold section */
} __start_fab_fixups[] __attribute__((visibility("hidden"))),
	__stop_fab_fixups[] __attribute__((visibility("hidden")));

static bool fix_up(ucontext_t *context)
{
	greg_t *next = &context->uc_mcontext.gregs[REG_RIP];

	for (const struct fixup *fixup = __start_fab_fixups; fixup < __stop_fab_fixups; fixup++) {
		greg_t start = (greg_t)fixup + fixup->start;

		if ((uint64_t)*next - start < fixup->size) {
			*next = (greg_t)&fixup->target + fixup->target;
			return true;
		}
	}
	return false;
}
#else
static bool fix_up(ucontext_t *context)
{
	return false;
}
#endif

/* Some CPUs report only the page. */
static bool touches(const void *fault, const void *memory, size_t size)
{
	uint64_t start = align_down((uintptr_t)memory, getpagesize());

	return (uintptr_t)fault - start < (uintptr_t)memory + size - start;
}

/*
 * The address tells the copy's own fault from that of a handler that interrupted it. With signals
 * blocked there is no such handler, and the fault of a wild pointer may come with no address.
 */
static void escape_copy(const siginfo_t *info, const ucontext_t *context)
{
	struct fab_guarded_copy *copy = fab_guarded;

	if (!copy || !(signals_blocked || touches(info->si_addr, copy->to, copy->size) ||
		       touches(info->si_addr, copy->from, copy->size)))
		return;
	set_mask(*(const uint64_t *)&context->uc_sigmask, NULL);
	siglongjmp(copy->escape, 1);
}

/* The instruction faults again where it can, so that a core shows the fault itself. */
static void die(int number, const siginfo_t *info)
{
	__sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	if (info->si_code <= 0 || info->si_code == SI_KERNEL ||
	    (number == SIGBUS && info->si_code == BUS_MCEERR_AO))
		raise(number);
}

/* Of threads that fault at once, only one gets a handler with SA_RESETHAND. */
static struct sigaction take_once(int number)
{
	uint64_t mask = lock();
	struct sigaction action = program_action(number), reset = action;

	reset.sa_handler = SIG_DFL;
	if (has_handler(&action) && action.sa_flags & SA_RESETHAND)
		set_program_action(number, &reset);
	unlock(mask);
	return action;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
	struct sigaction action = program_action(number);

	if (action.sa_flags & SA_RESETHAND)
		action = take_once(number);
	/* The kernel passes all three arguments whatever the flags, and old handlers rely on it. */
	if (has_handler(&action))
		action.sa_sigaction(number, info, context);
	else if (action.sa_handler == SIG_DFL || info->si_code > 0)
		die(number, info);
}

static void handle(int number, siginfo_t *info, void *context)
{
	bool (*claim)(siginfo_t *, void *) = guard.claim;

	if (info->si_code > 0) {
		if (fix_up(context))
			return;
		escape_copy(info, context);
		if (number == SIGSEGV && claim && claim(info, context))
			return;
	}
	pass_on(number, info, context);
}

static void take_over(int number)
{
	struct sigaction action;

	__sigaction(number, NULL, &action);
	if (action.sa_sigaction == handle)
		action = program_action(number);
	set_program_action(number, &action);
}

static void install(void)
{
	uint64_t mask = lock();

	take_over(SIGSEGV);
	take_over(SIGBUS);
	guard.installed = true;
	unlock(mask);
}

void fab_guard_install(void)
{
	if (!guard.installed)
		install();
}

void fab_guard_share(bool (*claim)(siginfo_t *info, void *context))
{
	if (atomic_exchange(&guard.claim, claim) != claim)
		install();
}

int fab_guard_sigaction(int number, const struct sigaction *action, struct sigaction *old,
			typeof(sigaction) *next)
{
	struct sigaction wanted = action ? *action : (struct sigaction){ 0 }, before = { 0 };
	uint64_t mask;
	int result = 0;

	/* `next` is a sanitizer's, which has called back. */
	if (fab_lock_is_mine(&guard.lock))
		return __sigaction(number, action, old);
	mask = lock();
	if (guard.installed) {
		before = program_action(number);
		if (action)
			set_program_action(number, &wanted);
	} else {
		result = next(number, action ? &wanted : NULL, &before);
	}
	unlock(mask);
	if (old && !result)
		*old = before;
	return result;
}

static void free_lock(void)
{
	guard.lock = (struct fab_lock){ 0 };
}

__attribute__((constructor)) static void watch_forks(void)
{
	static struct fab_fork_steps steps = { .child = free_lock };

	fab_fork_watch(FAB_FORK_BASE, &steps);
}
