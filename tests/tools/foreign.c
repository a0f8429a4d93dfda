/* SPDX-License-Identifier: BSD-2-Clause */
/* Stands for another libibverbs, to which a program carries an RPATH. */
#include <infiniband/verbs.h>

int ibv_fork_init(void)
{
	return ENOSYS;
}
