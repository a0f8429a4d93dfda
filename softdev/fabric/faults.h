/* SPDX-License-Identifier: BSD-2-Clause */
/* Injected faults, as this process has taken them in. All under the lock. */
#ifndef FABRIC_FAULTS_H
#define FABRIC_FAULTS_H

#include "softdev/fabric/qp.h"

/* Takes in the faults that stand when the process joins. They raise no event. */
void fab_faults_adopt(void);
void fab_faults_abandon(void); /* on leaving */

/* Acts on the faults that were injected since the last call. */
void fab_faults_notice(void);

/* What becomes of a QP's next request while fab.impaired is set. */
enum fab_fate {
	FAB_FATE_SENT,
	FAB_FATE_DELAYED,  /* the QP's pause timer is running */
	FAB_FATE_TOO_LATE, /* the delay outlasts the retries of a reliable QP */
	FAB_FATE_LOST,
	FAB_FATE_PORT_DOWN,
};

enum fab_fate fab_faults_decide(struct fab_qp *qp);

/* In a forked child. */
void fab_faults_forget(void);

#endif
