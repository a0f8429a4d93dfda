// SPDX-License-Identifier: BSD-2-Clause
/* Names the frames of a call stack, from the debugging information of their files. */
#include "tools/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct line {
	const char *file;
	int number;
};

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
	return value;
}

/*
 * Prints the functions that were inlined at the address, and leaves `line` in their caller. Gives
 * that one's name in the source, or NULL: its symbol may be mangled, or have a compiler's suffix.
 */
static const char *print_inlined(FILE *out, Dwfl_Module *module, uint64_t address,
				 struct line *line)
{
	Dwarf_Die *innermost = NULL, *scopes = NULL;
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias);
	const char *caller = NULL;
	Dwarf_Files *files;
	int count = 0;

	/* The first call leaves an inlined function for its definition, and not for its caller. */
	if (unit && !dwarf_getsrcfiles(unit, &files, NULL) &&
	    dwarf_getscopes(unit, address - bias, &innermost) > 0)
		count = dwarf_getscopes_die(innermost, &scopes);
	for (int i = 0; i < count && !caller; i++) {
		Dwarf_Die *scope = &scopes[i];

		if (dwarf_tag(scope) == DW_TAG_subprogram)
			caller = dwarf_diename(scope);
		if (dwarf_tag(scope) != DW_TAG_inlined_subroutine)
			continue;
		fprintf(out, "    %s %s:%d\n", dwarf_diename(scope) ?: "?", line->file,
			line->number);
		line->file =
			dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL) ?: "?";
		line->number = (int)number_of(scope, DW_AT_call_line);
	}
	free(scopes);
	free(innermost);
	return caller;
}

/* It keeps the last file open, since frames come in runs. */
static Dwfl_Module *open_module(const char *file)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	static Dwfl_Module *module;
	static char *open_file;
	static Dwfl *session;

	if (open_file && !strcmp(open_file, file))
		return module;
	dwfl_end(session);
	free(open_file);
	open_file = strdup(file);
	session = dwfl_begin(&callbacks);
	module = dwfl_report_elf(session, file, file, -1, 0, true);
	if (module)
		dwfl_report_end(session, NULL, NULL);
	return module;
}

bool symbols_print_frame(FILE *out, const char *file, uint64_t address)
{
	Dwfl_Module *module = open_module(file);
	const char *function = module ? dwfl_module_addrname(module, address) : NULL;
	Dwfl_Line *source = module ? dwfl_module_getsrc(module, address) : NULL;
	struct line line = { 0 };

	if (source)
		line.file = dwfl_lineinfo(source, NULL, &line.number, NULL, NULL, NULL);
	if (line.file) {
		function = print_inlined(out, module, address, &line) ?: function;
		fprintf(out, "    %s %s:%d\n", function ?: "?", line.file, line.number);
	} else {
		fprintf(out, "    %s%s%s+%#" PRIx64 "\n", function ?: "", function ? " " : "", file,
			address);
	}
	return function && !strcmp(function, "main");
}
