/* SPDX-License-Identifier: BSD-2-Clause */
/* shm0: the device whose queues are the fabric's own. */
#ifndef DRIVERS_SHM_H
#define DRIVERS_SHM_H

#include "softdev/kernel/uverbs/wq.h"

extern const struct uverbs_driver shm_driver;

/* Gives the provider the address of one of the fabric's objects. */
int shm_hand_over(struct uverbs_call *call, void *object);

/* ---- wq.c ---- */

extern const struct uverbs_wq_hooks shm_wq_hooks;

/* Sets the sink of a QP that has a table, and qp->driver, which the caller frees. */
int shm_create_spreader(struct uverbs_call *call, struct uverbs_qp *qp);

#endif
