/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of `anyverbs doctor`. */
#ifndef TOOLS_DOCTOR_H
#define TOOLS_DOCTOR_H

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* some programs will fail */
	VERDICT_PROBLEM,
};

struct finding {
	enum verdict verdict;
	const char *check; /* a stable name */
	const char *subject;
	const char *fix; /* NULL if it is ok */
	int gid_index;	 /* of the check "gid", if it is ok */
};

void doctor_report(struct finding finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* doctor_devices.c: from the kernel's modules to each port's GIDs. */
void doctor_check_devices(void);

#endif
