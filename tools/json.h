/* SPDX-License-Identifier: BSD-2-Clause */
/* What the subcommands' --json output shares. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <stdio.h>

static inline void json_string(const char *text)
{
	putchar('"');
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		printf(*at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
	putchar('"');
}

#endif
