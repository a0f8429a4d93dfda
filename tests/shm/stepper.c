// SPDX-License-Identifier: BSD-2-Clause
/*
 * Single-stepping every instruction would take hours. Instead the child's shared mappings are made
 * read-only, so that it stops at each store, and that one instruction is run with its page open.
 */
#include "stepper.h"

#include <dirent.h>
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	BEGIN_SIGNAL = SIGUSR1,
	END_SIGNAL = SIGUSR2,
	CALL_STOP = SIGTRAP | 0x80,
	COPY_STRIDES = 6, /* so many evenly spaced stores are a copy, whose rest is one step */
	MAX_THREADS = 8,
	OPEN = PROT_READ | PROT_WRITE,
};

#ifdef __x86_64__
#define ARCHITECTURE_IS_KNOWN true

/* A forked child has it at the same address. */
extern const char stepper_call_instruction[];
__asm__(".pushsection .text\nstepper_call_instruction: syscall\n.popsection");

static void prepare_mprotect(struct user_regs_struct *r, uintptr_t start, size_t size, int rights)
{
	r->rip = (uintptr_t)stepper_call_instruction;
	r->orig_rax = -1;
	r->rax = SYS_mprotect;
	r->rdi = start;
	r->rsi = size;
	r->rdx = rights;
}

static void prepare_repeat(struct user_regs_struct *r)
{
	r->rip = (uintptr_t)stepper_call_instruction;
	r->rax = r->orig_rax;
	r->orig_rax = -1;
}

#define CALL_RESULT(registers) ((registers).rax)
#define CALL_NUMBER(registers) ((long)(registers).orig_rax)
#define MMAP_FLAGS(registers) ((registers).r10)
#else
#define ARCHITECTURE_IS_KNOWN false
#define prepare_mprotect(...) abort()
#define prepare_repeat(...) abort()
#define CALL_RESULT(registers) (*(long *)&(registers))
#define CALL_NUMBER(registers) 0
#define MMAP_FLAGS(registers) 0
#endif

static struct peer *tracer; /* in the child */

/* Calls that change nothing outside the process. */
static const long private_calls[] = {
	SYS_brk,	SYS_clock_gettime, SYS_clock_nanosleep, SYS_fcntl,	 SYS_fstat,
	SYS_getdents64, SYS_getegid,	   SYS_geteuid,		SYS_getgid,	 SYS_getpid,
	SYS_gettid,	SYS_getuid,	   SYS_madvise,		SYS_mprotect,	 SYS_pread64,
	SYS_read,	SYS_rt_sigaction,  SYS_rt_sigprocmask,	SYS_sched_yield, SYS_tgkill,
};

static long trace(enum __ptrace_request request, pid_t thread, uintptr_t address, uintptr_t data)
{
	return ptrace(request, thread, address, data);
}

static void transfer_registers(enum __ptrace_request request, pid_t thread,
			       struct user_regs_struct *registers)
{
	struct iovec area = { registers, sizeof(*registers) };

	check(!trace(request, thread, NT_PRSTATUS, (uintptr_t)&area), "ptrace: %m");
}

/* Returns false if the instruction faulted. */
static bool run_instruction(pid_t thread)
{
	int status;

	do {
		check(!trace(PTRACE_SINGLESTEP, thread, 0, 0), "ptrace: %m");
		check(waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status),
		      "the child has ended");
	} while (status >> 16 == PTRACE_EVENT_STOP);
	return WSTOPSIG(status) == SIGTRAP;
}

static void protect(pid_t thread, uintptr_t start, size_t size, int rights)
{
	struct user_regs_struct saved, call;

	transfer_registers(PTRACE_GETREGSET, thread, &saved);
	call = saved;
	prepare_mprotect(&call, start, size, rights);
	transfer_registers(PTRACE_SETREGSET, thread, &call);
	check(run_instruction(thread), "the child could not call mprotect()");
	transfer_registers(PTRACE_SETREGSET, thread, &saved);
}

static void protect_shared(struct stepper *s, int rights)
{
	char *line = NULL, path[32];
	size_t room = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", s->stopped);
	maps = fopen(path, "r");
	check(maps, "%s: %m", path);
	while (getline(&line, &room, maps) > 0) {
		char *rest;
		uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);

		if (!strncmp(rest, rights == OPEN ? " r--s" : " rw-s", 5) &&
		    strstr(rest, "anyverbs"))
			protect(s->stopped, start, end - start, rights);
	}
	free(line);
	fclose(maps);
	s->open_page = 0;
	s->guarded = rights != OPEN;
}

static step_site run_store(struct stepper *s)
{
	struct __ptrace_syscall_info place;
	uintptr_t address, page, size = getpagesize();
	siginfo_t fault;

	check(!trace(PTRACE_GETSIGINFO, s->stopped, 0, (uintptr_t)&fault), "ptrace: %m");
	trace(PTRACE_GET_SYSCALL_INFO, s->stopped, sizeof(place), (uintptr_t)&place);
	check(fault.si_code == SEGV_ACCERR, "the child has crashed at %p", fault.si_addr);
	address = (uintptr_t)fault.si_addr;
	page = align_down(address, size);
	if (s->open_page)
		protect(s->stopped, s->open_page, size, PROT_READ);
	s->strides = s->stride && address - s->last_store == s->stride ? s->strides + 1 : 0;
	s->stride = address - s->last_store;
	s->last_store = address;
	s->open_page = s->strides >= COPY_STRIDES ? page : 0;

	protect(s->stopped, page, size, OPEN);
	if (!run_instruction(s->stopped)) {
		/* The store reaches into another page. */
		protect_shared(s, OPEN);
		check(run_instruction(s->stopped), "the child has crashed near %p", fault.si_addr);
		protect_shared(s, PROT_READ);
	} else if (!s->open_page) {
		protect(s->stopped, page, size, PROT_READ);
	}
	return place.instruction_pointer;
}

/* For a system call that had to store to the shared memory itself. */
static void repeat_call(struct stepper *s, struct user_regs_struct *registers)
{
	struct user_regs_struct call = *registers;

	protect_shared(s, OPEN);
	prepare_repeat(&call);
	transfer_registers(PTRACE_SETREGSET, s->stopped, &call);
	check(run_instruction(s->stopped), "the child could not repeat a system call");
	transfer_registers(PTRACE_GETREGSET, s->stopped, &call);
	CALL_RESULT(*registers) = CALL_RESULT(call);
	transfer_registers(PTRACE_SETREGSET, s->stopped, registers);
	protect_shared(s, PROT_READ);
}

static bool finish_call(struct stepper *s, step_site *site)
{
	struct __ptrace_syscall_info call;
	struct user_regs_struct registers;

	trace(PTRACE_GET_SYSCALL_INFO, s->stopped, sizeof(call), (uintptr_t)&call);
	if (call.op != PTRACE_SYSCALL_INFO_EXIT)
		return false;
	transfer_registers(PTRACE_GETREGSET, s->stopped, &registers);
	*site = CALL_NUMBER(registers);
	if (*site == SYS_futex && call.exit.rval == -EFAULT) {
		repeat_call(s, &registers);
		return true;
	}
	if (*site == SYS_mmap && !(MMAP_FLAGS(registers) & MAP_SHARED))
		return false;
	if (*site == SYS_mmap)
		protect_shared(s, PROT_READ);
	for (size_t i = 0; i < ARRAY_SIZE(private_calls); i++)
		if (*site == (step_site)private_calls[i])
			return false;
	return !call.exit.is_error;
}

/* Waits until one of the child's threads stops, and returns its status. */
static int await_stop(struct stepper *s)
{
	for (;;) {
		int status;
		pid_t thread = waitpid(-s->child.pid, &status, __WALL);

		check(thread > 0, "waitpid: %m");
		s->stopped = WIFSTOPPED(status) ? thread : 0;
		if (s->stopped || thread == s->child.pid)
			return status;
	}
}

static void resume(struct stepper *s, int signal)
{
	if (s->stopped)
		trace(s->stepping ? PTRACE_SYSCALL : PTRACE_CONT, s->stopped, 0, signal);
	s->stopped = 0;
}

static void begin_stepping(struct stepper *s)
{
	struct dirent *entry;
	char path[32];
	DIR *threads;

	snprintf(path, sizeof(path), "/proc/%d/task", s->child.pid);
	threads = opendir(path);
	check(threads, "%s: %m", path);
	while ((entry = readdir(threads))) {
		pid_t thread = strtol(entry->d_name, NULL, 10);

		if (thread)
			check(!trace(PTRACE_SEIZE, thread, 0,
				     PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE) &&
				      !trace(PTRACE_INTERRUPT, thread, 0, 0),
			      "ptrace: %m");
	}
	closedir(threads);
	s->stepping = true;
	peer_send(&s->child, "", 1);
}

bool stepper_next(struct stepper *s, step_site *site)
{
	if (!s->stepping) {
		char token;

		peer_receive(&s->child, &token, 1);
		begin_stepping(s);
	}
	for (int signal = 0;;) {
		int status;

		resume(s, signal);
		status = await_stop(s);
		check(s->stopped, "the child has ended with wait status %#x", status);
		signal = status >> 16 ? 0 : WSTOPSIG(status);
		if (signal == END_SIGNAL)
			return false;
		if (signal == SIGSEGV) {
			*site = run_store(s);
			return true;
		}
		if (signal == CALL_STOP && s->guarded && finish_call(s, site))
			return true;
		if (signal == BEGIN_SIGNAL)
			protect_shared(s, PROT_READ);
		if (signal == CALL_STOP || signal == BEGIN_SIGNAL)
			signal = 0;
	}
}

void stepper_kill(struct stepper *s)
{
	int status;

	/* The kernel must be able to mark the robust mutexes that the child holds. */
	protect_shared(s, OPEN);
	expect_ok(kill(s->child.pid, SIGKILL));
	do
		status = await_stop(s);
	while (s->stopped);
	close(s->child.fd);
	check(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "wait status %#x", status);
}

void stepper_release(struct stepper *s)
{
	int status, signal = 0, stale_faults = 0;

	protect_shared(s, OPEN);
	s->stepping = false;
	do {
		resume(s, signal);
		status = await_stop(s);
		signal = status >> 16 ? 0 : WSTOPSIG(status);
		if (signal == CALL_STOP || signal == END_SIGNAL ||
		    (signal == SIGSEGV && ++stale_faults < MAX_THREADS))
			signal = 0;
	} while (s->stopped);
	close(s->child.fd);
	check(!status, "the child ended with wait status %#x", status);
}

static void run_child(struct peer *parent, void *stepper)
{
	const struct stepper *s = stepper;

	setpgid(0, 0); /* so that its threads can be awaited as one */
	tracer = parent;
	s->function(parent, s->argument);
}

void stepper_fork(struct stepper *s, peer_function *function, void *argument)
{
	*s = (struct stepper){ .function = function, .argument = argument };
	peer_fork(&s->child, run_child, s);
}

void stepper_begin(void)
{
	peer_meet(tracer);
	raise(BEGIN_SIGNAL);
}

void stepper_end(void)
{
	raise(END_SIGNAL);
}

bool stepper_is_usable(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(trace(PTRACE_TRACEME, 0, 0, 0) != 0);
	return waitpid(child, &status, 0) == child && !status && ARCHITECTURE_IS_KNOWN;
}
