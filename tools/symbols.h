/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef TOOLS_SYMBOLS_H
#define TOOLS_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Prints a line for each function, inlined or not, at an address in a file. True if one is main. */
bool symbols_print_frame(FILE *out, const char *file, uint64_t address);

#endif
