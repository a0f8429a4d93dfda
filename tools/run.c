/* SPDX-License-Identifier: BSD-2-Clause */
/* `anyverbs run`: starts a program on our libraries, with a software device. */
#include "tools/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "softdev/subnet/topology.h"
#include "tools/command.h"

/* The first is the default. Each name lacks the number that tells devices of one model apart. */
static const struct run_device models[] = {
	{ .option = "shm", .name = "shm", .has_link_choice = true },
	{ .option = "efa", .name = "efa_", .has_rdma_core_provider = true, .can_reorder = true },
	{ .option = "mlx5",
	  .name = "mlx5_",
	  .has_link_choice = true,
	  .has_rdma_core_provider = true,
	  .hides_inline_size = true },
};

static size_t find_model(const char *list, const char *word, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (strlen(models[i].option) == length && !memcmp(word, models[i].option, length))
			return i;
	if (!strncmp(word, "kernel", strlen("kernel")) && strchr(list, ','))
		die_of_usage("--device is '%s'; kernel cannot be in a list", list);
	die_of_usage("--device names '%.*s'; it takes shm, efa, mlx5 or kernel", (int)length, word);
}

struct run_device run_find_device(const char *option)
{
	static char names[FAB_MAX_ADAPTERS * FAB_PORT_NAME_SIZE];
	struct run_device all = { .option = option, .has_rdma_core_provider = true };
	unsigned int units[ARRAY_SIZE(models)] = { 0 }, count = 0;
	char *end = names;

	if (!strcmp(option, "kernel"))
		return all;
	for (const char *at = option; !count || *at++; at += strcspn(at, ",")) {
		size_t i = find_model(option, at, strcspn(at, ","));

		if (count == FAB_MAX_ADAPTERS)
			die_of_usage("--device lists more than %d devices, which is the limit",
				     FAB_MAX_ADAPTERS);
		end += sprintf(end, "%s%s%u", count++ ? "," : "", models[i].name, units[i]++);
		all.has_link_choice |= models[i].has_link_choice;
		all.has_rdma_core_provider &= models[i].has_rdma_core_provider;
		all.can_reorder |= models[i].can_reorder;
		all.hides_inline_size |= models[i].hides_inline_size;
	}
	all.name = names;
	return all;
}

void run_check_link(const char *link)
{
	if (strcmp(link, "infiniband") != 0 && strcmp(link, "ethernet") != 0)
		die_of_usage("--link is '%s'; it takes infiniband or ethernet", link);
}

static void check_name(const char *option, const char *name)
{
	if (!fab_name_is_valid(name))
		die_of_usage("%s is '%s'; it takes 1 to 48 letters, digits, '_', '-' or '.', not "
			     "starting with '.'",
			     option, name);
}

void run_check_fabric(const char *name)
{
	check_name("--fabric", name);
}

void run_check_host(const char *name)
{
	check_name("--host", name);
}

static void add_address(struct run_choices *choices, const char *text)
{
	static struct fab_given_ips given;
	const char *trouble = fab_given_ips_add(&given, text);
	char *before = choices->addresses;

	if (trouble)
		die_of_usage("--address '%s' %s", text, trouble);
	choices->addresses = format_string("%s%s%s", before ?: "", before ? "," : "", text);
	free(before);
}

static struct run_choices parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "link", required_argument, NULL, 'l' },
		{ "fabric", required_argument, NULL, 'f' },
		{ "host", required_argument, NULL, 'H' },
		{ "address", required_argument, NULL, 'a' },
		{ "system-libs", no_argument, NULL, 'L' },
		{ "system-python", no_argument, NULL, 'P' },
		{ "stats", no_argument, NULL, 's' },
		{ "check", no_argument, NULL, 'k' },
		{ "ignore", required_argument, NULL, 'i' },
		{ "trace", required_argument, NULL, 't' },
		{ "capture", required_argument, NULL, 'w' },
		{ "snaplen", required_argument, NULL, 'n' },
		{ "reorder", required_argument, NULL, 'r' },
		{ "limit", required_argument, NULL, 'm' },
		OPTIONS_END,
	};
	struct run_choices choices = { .device = run_find_device(models[0].option) };

	for (;;) {
		switch (next_option(argc, argv, options)) {
		case 'd':
			choices.device = run_find_device(optarg);
			break;
		case 'l':
			choices.link = optarg;
			break;
		case 'f':
			choices.fabric = optarg;
			break;
		case 'H':
			run_check_host(optarg);
			choices.host = optarg;
			break;
		case 'a':
			add_address(&choices, optarg);
			break;
		case 'L':
			choices.system_libs = true;
			break;
		case 'P':
			choices.system_python = true;
			break;
		case 's':
			choices.stats = true;
			break;
		case 'k':
			choices.check = true;
			break;
		case 'i':
			run_check_ignore(&choices, optarg);
			break;
		case 't':
			choices.trace = optarg;
			break;
		case 'w':
			choices.capture = optarg;
			break;
		case 'n':
			choices.snaplen = parse_number("--snaplen", optarg, 1, 262144);
			break;
		case 'r':
			parse_number("--reorder", optarg, 0, UINT32_MAX);
			choices.reorder_seed = optarg;
			break;
		case 'm':
			run_add_limit(&choices, optarg);
			break;
		default:
			return choices;
		}
	}
}

static void check_choices(const struct run_choices *choices)
{
	const struct run_device *device = &choices->device;
	const char *link = choices->link;

	if (link)
		run_check_link(link);
	if (link && !device->has_link_choice)
		die_of_usage("--link does not apply to --device %s", device->option);
	if (choices->fabric)
		run_check_fabric(choices->fabric);
	if (choices->limits && !device->name)
		die_of_usage("--limit does not apply to --device %s", device->option);
	if (choices->limits && device->hides_inline_size &&
	    strstr(choices->limits, "max_inline_data="))
		die_of_usage("--limit max_inline_data does not apply to --device %s",
			     device->option);
	if (choices->fabric && !device->name)
		die_of_usage("--fabric does not apply to --device %s", device->option);
	if (choices->host && !device->name)
		die_of_usage("--host does not apply to --device %s", device->option);
	if (choices->addresses && !choices->host)
		die_of_usage("--address needs --host");
	if (choices->trace && !device->name)
		die_of_usage("--trace does not apply to --device %s", device->option);
	if (choices->capture && !device->name)
		die_of_usage("--capture does not apply to --device %s", device->option);
	if (choices->snaplen && !choices->capture)
		die_of_usage("--snaplen needs --capture");
	if (choices->check && !device->name)
		die_of_usage("--check does not apply to --device %s", device->option);
	if (choices->ignored_rules && !choices->check)
		die_of_usage("--ignore needs --check");
	if (choices->reorder_seed && !device->can_reorder && !choices->check)
		die_of_usage("--reorder does not apply to --device %s%s", device->option,
			     device->name ? " without --check" : "");
	if (choices->system_libs && !device->has_rdma_core_provider)
		die(EXIT_USAGE,
		    "rdma-core has no provider for shm0, so with --system-libs the program "
		    "would not find it; leave it out, or choose another --device");
}

static int run_main(int argc, char **argv)
{
	struct run_choices choices = parse_options(argc, argv);
	const char *software_device = choices.device.name;
	char **command = argv + optind;
	int status;

	check_choices(&choices);
	if (!*command)
		die_of_usage("no command to run");
	if (choices.stats && !software_device)
		run_counters_start(); /* first: it looks at what an outer run has set */
	run_set_environment(&choices);
	if (choices.capture)
		run_capture_start(choices.capture, choices.snaplen);
	if (software_device) {
		fab_run_settings_forget();
		fab_sweep(fab_run_settings());
		run_stats_sweep();
		if (choices.stats)
			run_stats_start();
		if (choices.check)
			run_check_start(&choices);
		run_sysfs_start();
	} else {
		run_sysfs_unset();
	}
	if (!choices.capture && !choices.check && !choices.stats)
		run_exec(command);

	if (software_device) {
		status = run_supervise(command);
		if (choices.capture)
			run_capture_end();
		if (choices.check)
			status = run_check_end(status);
		if (choices.stats)
			run_stats_report(software_device);
		run_sysfs_end();
	} else {
		status = run_supervise(command);
		run_counters_report();
	}
	run_exit_like(status);
}

const struct command command_run = {
	.name = "run",
	.summary = "run a program on anyverbs' libraries, with a software device",
	.help = "Usage: anyverbs run [OPTION]... -- COMMAND [ARGUMENT]...\n"
		"Runs COMMAND and its children on anyverbs' libraries, with a software device.\n"
		"\n"
		"  --device DEVICE  shm (the default) gives shm0 and hides the kernel's devices;\n"
		"                   efa gives efa_0, a model of AWS's adapter, in the same way;\n"
		"                   mlx5 gives mlx5_0, a model of a ConnectX adapter;\n"
		"                   kernel gives the machine's own. A list such as mlx5,mlx5 "
		"gives\n"
		"                   up to 8 adapters\n"
		"  --link LINK      infiniband (the default) or ethernet\n"
		"  --fabric NAME    join another network; by default one user's runs share one\n"
		"  --host NAME      be that host of the fabric, and not the network namespace\n"
		"  --address IP     give that host an address, such as 127.0.0.2; repeatable\n"
		"  --system-libs    keep the program's own rdma-core and pyverbs\n"
		"  --system-python  keep the program's own pyverbs, on anyverbs' libraries\n"
		"  --stats          end with a line on stderr that counts the traffic\n"
		"  --trace FILE     record the commands, queue entries and doorbells in FILE\n"
		"  --capture FILE   write the packets to FILE or a FIFO, as pcapng for Wireshark\n"
		"  --snaplen BYTES  with --capture, keep only so much of each packet\n"
		"  --check          report misuse of buffers, keys and queues, with call stacks\n"
		"  --ignore RULE    with --check, do not report that rule; repeatable\n"
		"  --reorder SEED   execute SRD requests, and with --check those of different "
		"QPs,\n"
		"                   in an order drawn from SEED\n"
		"  --limit NAME=N   lower one of the device's limits, such as max_qp_wr=64, or\n"
		"                   enforce a limit on pinned memory, such as memlock=64K\n"
		"\n"
		"The exit status is COMMAND's; or 2 for a bad option, 125 if set-up failed, 126 "
		"if\n"
		"COMMAND cannot be executed and 127 if it was not found. If --check found\n"
		"anything, 99 takes the place of 0.\n",
	.repeatable = "ima",
	.main = run_main,
};
