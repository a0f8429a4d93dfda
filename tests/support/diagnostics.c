// SPDX-License-Identifier: BSD-2-Clause
/* Checks on what the libraries explain. */
#include "diagnostics.h"

#include <anyverbs/diagnostics.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

static _Thread_local uint64_t marked_serial, serial_before_failure;
static bool required;
static int capture_fd = -1, saved_stderr = -1;

static const struct vb_diagnostic *latest(void)
{
	int saved_errno = errno;
	typeof(vb_last_diagnostic) *function = dlsym(RTLD_DEFAULT, "vb_last_diagnostic");

	errno = saved_errno;
	return function ? function() : NULL;
}

static const struct vb_diagnostic *since_mark(void)
{
	static const struct vb_diagnostic none = { .rule = "", .message = "" };
	const struct vb_diagnostic *diagnostic = latest();

	return diagnostic && diagnostic->serial != marked_serial ? diagnostic : &none;
}

bool running_on_anyverbs(void)
{
	return dlsym(RTLD_DEFAULT, "vb_open_device") && !getenv("TEST_DEVICE_IS_BRIDGED");
}

void diagnostics_require(void)
{
	required = running_on_anyverbs();
}

bool running_on_softdev(void)
{
	return getenv("ANYVERBS_DEVICE");
}

int kernel_version(void)
{
	struct utsname system;
	char *minor;
	int major;

	uname(&system);
	major = strtol(system.release, &minor, 10);
	return major * 100 + strtol(minor + 1, NULL, 10);
}

void failure_begin(void)
{
	if (required)
		serial_before_failure = latest()->serial;
}

void failure_end_at(struct place place, const char *call, bool explained)
{
	bool raised;

	if (!required)
		return;
	raised = latest()->serial != serial_before_failure;
	check_at(place, raised || !explained, "%s failed with no diagnostic", call);
	check_at(place, !raised || explained, "%s raised [%s]", call, latest()->rule);
	/* A kernel may have reasons hidden from the library; a software device knows its own. */
	if (!raised || !running_on_softdev())
		return;
	check_at(place, strcmp(latest()->rule, "call-failed") != 0, "no cause was found: %s",
		 latest()->message);
}

void diagnostics_mark(void)
{
	const struct vb_diagnostic *diagnostic = latest();

	marked_serial = diagnostic ? diagnostic->serial : 0;
}

const char *diagnostics_rule(void)
{
	return since_mark()->rule;
}

const char *diagnostics_message(void)
{
	return since_mark()->message;
}

void expect_diagnostic_at(struct place place, const char *const *words)
{
	check_at(place, *diagnostics_rule(), "no diagnostic was raised");
	for (; *words; words++)
		check_at(place, strstr(diagnostics_message(), *words),
			 "the diagnostic lacks \"%s\": [%s] %s", *words, diagnostics_rule(),
			 diagnostics_message());
	diagnostics_mark();
}

void stderr_capture_start(void)
{
	fflush(stderr);
	capture_fd = memfd_create("stderr", MFD_CLOEXEC);
	saved_stderr = dup(STDERR_FILENO);
	check(capture_fd >= 0 && saved_stderr >= 0, "cannot capture stderr: %m");
	dup2(capture_fd, STDERR_FILENO);
}

const char *stderr_captured(void)
{
	static char text[16384];
	ssize_t length = pread(capture_fd, text, sizeof(text) - 1, 0);

	text[MAX(length, 0)] = '\0';
	return text;
}

const char *stderr_capture_stop(void)
{
	const char *text = stderr_captured();

	dup2(saved_stderr, STDERR_FILENO);
	close(saved_stderr);
	close(capture_fd);
	return text;
}
