/* SPDX-License-Identifier: BSD-2-Clause */
/* Notices a process that has loaded two copies of one RDMA library. */
#ifndef PRELOAD_COPIES_H
#define PRELOAD_COPIES_H

void copies_check(void);

#endif
