// SPDX-License-Identifier: BSD-2-Clause
/*
 * Sends findings to `anyverbs run`, which names their frames. So the program loads no debugging
 * library, and may crash at once without losing one.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "softdev/check/checker.h"

/* These are too large for the program's stack, and the lock guards them. */
static char text[PIPE_BUF], program[PATH_MAX];
static size_t used;
static const char *last_file;

/* A part that does not fit is left out whole. */
static __attribute__((format(printf, 1, 0))) bool append_list(const char *format, va_list arguments)
{
	size_t length = vsnprintf(text + used, sizeof(text) - used, format, arguments);
	bool fits = length < sizeof(text) - used;

	used += fits ? length : 0;
	text[used] = '\0';
	return fits;
}

static __attribute__((format(printf, 1, 2))) bool append(const char *format, ...)
{
	va_list arguments;
	bool fits;

	va_start(arguments, format);
	fits = append_list(format, arguments);
	va_end(arguments);
	return fits;
}

static int append_frame(struct dl_phdr_info *file, size_t size, void *argument)
{
	const uintptr_t address = *(uintptr_t *)argument - file->dlpi_addr;
	const char *path = *file->dlpi_name ? file->dlpi_name : program;

	for (int i = 0; i < file->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &file->dlpi_phdr[i];

		if (segment->p_type != PT_LOAD || address - segment->p_vaddr >= segment->p_memsz)
			continue;
		if (append("%" PRIxPTR " %s\n", address, path == last_file ? "" : path))
			last_file = path;
		return true;
	}
	return false;
}

static void append_stack(const char *title, const struct place *place)
{
	append("%c%s\n", CHECK_TITLE, title);
	for (uint32_t i = 0; i < place->depth; i++) {
		uintptr_t call = place->frames[i] - 1;

		dl_iterate_phdr(append_frame, &call);
	}
}

static bool is_new(struct place *place, const char *rule)
{
	for (size_t i = 0; i < ARRAY_SIZE(place->reported); i++) {
		if (!place->reported[i]) {
			place->reported[i] = rule;
			return true;
		}
		if (!strcmp(place->reported[i], rule))
			break;
	}
	return false;
}

/* Opening it to read too spares us SIGPIPE. A descriptor that we kept could be closed. */
static bool send_to_command(void)
{
	long fd = fab_own_syscall(SYS_openat, AT_FDCWD, (long)checker.settings->check,
				  O_RDWR | O_NONBLOCK | O_CLOEXEC, 0, 0, 0);
	bool sent =
		fd >= 0 && fab_own_syscall(SYS_write, fd, (long)text, (long)used + 1, 0, 0, 0) > 0;

	if (fd >= 0)
		fab_own_syscall(SYS_close, fd, 0, 0, 0, 0, 0);
	return sent;
}

/* No rule's id is part of another's. */
bool rule_is_ignored(const char *rule)
{
	return checker.settings->ignored && strstr(checker.settings->ignored, rule);
}

void report(struct finding finding, const char *format, ...)
{
	static struct place nowhere;
	const struct request *request = finding.request;
	int saved_errno = errno;
	size_t message, stacks;
	va_list arguments;

	if (!is_new(request ? request->place : finding.place ?: &nowhere, finding.rule) ||
	    rule_is_ignored(finding.rule))
		return;
	fab_own_syscall(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)program,
			sizeof(program) - 1, 0, 0);
	used = 0;
	last_file = NULL;
	append("%s\n", finding.rule);
	message = used;
	if (request && request->qp)
		append("QP %#x: ", request->qp->number);
	if (request)
		append("%s with wr_id %#" PRIx64 ": ", request_name(request), request->wr_id);
	va_start(arguments, format);
	append_list(format, arguments);
	va_end(arguments);
	append("\n");
	stacks = used;
	if (request)
		append_stack("It was posted", request->place);
	if (finding.place)
		append_stack(finding.title, finding.place);
	/* The process has outlived the command, or can no longer reach its FIFO. */
	if (!send_to_command())
		vb_explain(finding.place, finding.rule, "%.*s", (int)(stacks - message - 1),
			   text + message);
	errno = saved_errno;
}
