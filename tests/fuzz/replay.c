// SPDX-License-Identifier: BSD-2-Clause
/* replay FILE...: stands in for libFuzzer, and runs each file through the target once. */
#include <stdio.h>
#include <stdlib.h>

#include "input.h"

static void replay(const char *path)
{
	static uint8_t buffer[UINT16_MAX];
	FILE *file = fopen(path, "re");
	uint8_t *exact; /* so that a sanitizer sees a read past the end */
	size_t size;

	check(file, "cannot open %s: %m", path);
	size = fread(buffer, 1, sizeof(buffer), file);
	check(feof(file), "cannot read all of %s", path);
	fclose(file);
	exact = malloc(size ?: 1);
	check(exact, "out of memory");
	fprintf(stderr, "%s\n", basename(path));
	LLVMFuzzerTestOneInput(memcpy(exact, buffer, size), size);
	free(exact);
}

int main(int argc, char **argv)
{
	abort_on_failure();
	check(argc > 1, "usage: %s FILE...", argv[0]);
	for (int i = 1; i < argc; i++)
		replay(argv[i]);
	printf("%d inputs ran\n", argc - 1);
	return 0;
}
