/* SPDX-License-Identifier: BSD-2-Clause */
/* `anyverbs doctor`: checks what RDMA needs of this machine, and says how to mend it. */
#include "tools/doctor.h"

#include <linux/capability.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/command.h"
#include "tools/discovery.h"
#include "tools/json.h"

enum {
	AMPLE_MEMLOCK = 1 << 30,
	AMPLE_STORAGE = 8 << 20,
};

static const char *const verdicts[] = { "ok", "warning", "problem" };

static bool as_json, has_problem;

static void json_member(const char *separator, const char *key, const char *value)
{
	printf("%s\"%s\": ", separator, key);
	if (value)
		json_string(value);
	else
		printf("null");
}

void doctor_report(struct finding finding, const char *format, ...)
{
	static const char *separator = "\n  {";
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	has_problem |= finding.verdict == VERDICT_PROBLEM;
	if (!as_json) {
		printf("%-8s %s: %s\n", verdicts[finding.verdict], finding.subject, text);
		if (finding.fix)
			printf("%-8s fix: %s\n", "", finding.fix);
		return;
	}
	json_member(separator, "verdict", verdicts[finding.verdict]);
	json_member(", ", "check", finding.check);
	json_member(", ", "subject", finding.subject);
	json_member(", ", "text", text);
	json_member(", ", "fix", finding.fix);
	if (!strcmp(finding.check, "gid") && !finding.fix)
		printf(", \"gid_index\": %d", finding.gid_index);
	putchar('}');
	separator = ",\n  {";
}

/* The kernel asks for the capability in the first user namespace, which maps every user. */
static bool is_exempt_from_memlock(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	FILE *map = fopen("/proc/self/uid_map", "re");
	char line[64] = "";

	if (map && !fgets(line, sizeof(line), map))
		*line = '\0';
	if (map)
		fclose(map);
	return (!map || strstr(line, "4294967295")) && !syscall(SYS_capget, &header, sets) &&
	       sets[0].effective & 1U << CAP_IPC_LOCK;
}

static void check_memlock(void)
{
	struct finding finding = { VERDICT_OK, "memlock", "locked memory" };
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || is_exempt_from_memlock()) {
		doctor_report(finding, "no limit applies");
		return;
	}
	if (limit.rlim_cur < AMPLE_MEMLOCK) {
		finding.verdict = VERDICT_WARNING;
		finding.fix = limit.rlim_max == RLIM_INFINITY
				      ? "run `ulimit -l unlimited`"
				      : "add `* - memlock unlimited` to /etc/security/limits.conf "
					"and log in "
					"again; a service needs LimitMEMLOCK=infinity, and a "
					"container `--ulimit memlock=-1`";
	}
	doctor_report(finding, "a process may register %llu KiB, queues included",
		      (unsigned long long)limit.rlim_cur >> 10);
}

static void check_storage(void)
{
	const char *folder = getenv("ANYVERBS_RUNTIME_DIR");
	struct finding finding = { VERDICT_PROBLEM, "storage",
				   folder && *folder ? folder : "/dev/shm",
				   "enlarge or mount it (`docker run --shm-size`), or name another "
				   "folder in ANYVERBS_RUNTIME_DIR" };
	struct statvfs space;
	unsigned long long free_bytes;

	if (access(finding.subject, W_OK | X_OK) || statvfs(finding.subject, &space)) {
		doctor_report(finding, "fabrics cannot live there: %m");
		return;
	}
	free_bytes = (unsigned long long)space.f_bavail * space.f_frsize;
	finding.verdict = free_bytes < AMPLE_STORAGE ? VERDICT_WARNING : VERDICT_OK;
	if (finding.verdict == VERDICT_OK)
		finding.fix = NULL;
	doctor_report(finding, "%llu MiB are free for fabrics", free_bytes >> 20);
}

static int doctor_main(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' }, OPTIONS_END };

	while (next_option(argc, argv, options) == 'j')
		as_json = true;
	refuse_operands(argc, argv);
	setenv("ANYVERBS_LOG", "off", 1); /* the findings quote what the library has to say */

	if (as_json)
		putchar('[');
	doctor_check_devices();
	if (discovery_is_software())
		check_storage();
	else
		check_memlock();
	if (as_json)
		puts("]");
	return has_problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_doctor = {
	.name = "doctor",
	.summary = "check this machine's RDMA set-up, and say how to mend it",
	.help = "Usage: anyverbs doctor [--json]\n"
		"Checks modules, device nodes, providers, ports, GIDs and the memlock limit, and\n"
		"gives a fix for each problem. The exit status is 1 if there is a problem.\n"
		"\n"
		"  --json  print an array with an object for each finding\n",
	.main = doctor_main,
};
