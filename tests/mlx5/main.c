// SPDX-License-Identifier: BSD-2-Clause
/* mlx5-tests [PATTERN]: the mlx5 provider and mlx5dv.h, on the first device. */
#include "fixture.h"

int main(int argc, char **argv)
{
	return cases_run("mlx5", argc, argv);
}
