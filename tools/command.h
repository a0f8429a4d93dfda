/* SPDX-License-Identifier: BSD-2-Clause */
/* What a subcommand of `anyverbs` provides, and the tools that all of them share. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <getopt.h>

enum {
	EXIT_USAGE = 2
};

/* To add one: define it in a file of its own, and name it here and in main.c's table. */
struct command {
	const char *name;
	const char *summary; /* its line in `anyverbs --help` */
	const char *help;
	const char *repeatable;		    /* the codes of options whose values add up, or NULL */
	int (*main)(int argc, char **argv); /* argv[0] is name; returns the exit status */
};

extern const struct command command_run, command_devices, command_ping, command_mcast,
	command_doctor, command_status, command_fault, command_pci;

/* Runs command as the subject of the calls below. */
int command_start(const struct command *command, int argc, char **argv);

/* Each prints one line on stderr and exits. */
_Noreturn void die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void die_of_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * As getopt_long(), stopping at the first operand. It answers --help and bad options itself,
 * and refuses a second value for one option. Every table of options ends with OPTIONS_END.
 */
int next_option(int argc, char **argv, const struct option *options);
/* clang-format off */
#define OPTIONS_END { "help", no_argument, NULL, 'h' }, { NULL, 0, NULL, 0 }
/* clang-format on */

void refuse_operands(int argc, char **argv);
unsigned long parse_number(const char *option, const char *text, unsigned long min,
			   unsigned long max);

/* A new string for the caller to free. */
char *format_string(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Exits with status, or with a failure if stdout could not be written. */
_Noreturn void finish(int status);

#endif
