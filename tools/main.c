/* SPDX-License-Identifier: BSD-2-Clause */
/* The `anyverbs` command: finds the subcommand and starts it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tools/command.h"

static const struct command *const commands[] = {
	&command_run,	&command_devices, &command_doctor, &command_ping,
	&command_mcast, &command_status,  &command_fault,  &command_pci,
};

static void print_help(void)
{
	puts("Usage: anyverbs COMMAND [OPTION]...\n"
	     "Runs RDMA programs, with or without RDMA hardware.\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
	puts("\n"
	     "  --help     show this, or after a command, its options\n"
	     "  --version  show the version\n");
	printf("To start: %s run -- %s ping\n", program_invocation_name, program_invocation_name);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		die_of_usage("no command given");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
		print_help();
		finish(EXIT_SUCCESS);
	}
	if (!strcmp(argv[1], "--version")) {
		puts("anyverbs " ANYVERBS_VERSION);
		finish(EXIT_SUCCESS);
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i]->name))
			finish(command_start(commands[i], argc - 1, argv + 1));
	die_of_usage("unknown %s '%s'", argv[1][0] == '-' ? "option" : "command", argv[1]);
}
